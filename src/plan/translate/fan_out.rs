//! The nodes that make several rows of one: values, expands and table functions.

use std::collections::HashMap;

use serde::Deserialize;

use super::calc::{Item, check_inputs, null};
use super::{FlinkNode, Flow, Translator};
use crate::column::same_logical_type;
use crate::error::{Error, Result};
use crate::function::{Expression, Literal, SqlType, TypeKind};
use crate::plan::graph::{Reads, StepId};
use crate::plan::job::{Changelog, Column, FanOut, NodeKind, Stream};
use crate::plan::names::Names;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Values {
    tuples: Vec<Vec<Expression>>,
}

impl FlinkNode for Values {
    fn translate(mut self, translator: &mut Translator) -> Result<Flow> {
        let [] = translator.inputs()?;
        let rows = self.tuples.len().min(1);
        if rows == 0 {
            self.tuples.push(translator.node.output.iter().map(|(_, it)| null(it)).collect());
        }
        let columns = vec![Column::typed("row".into(), &TypeKind::Boolean.into())?];
        let output = Stream { columns, changelog: Changelog::Append, upsert_keys: Vec::new() };
        let row = translator.add_node(NodeKind::Values { rows }, &[], output, Reads::All);
        translator.expand(row, self.tuples, "value").map(Flow::Rows)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Expand {
    projects: Vec<Vec<Expression>>,
}

impl FlinkNode for Expand {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        translator.expand(translator.input()?, self.projects, "grouping_set").map(Flow::Rows)
    }
}

impl Translator<'_> {
    /// Emits each of `copies` for each row. A column that holds only constants is called `label`.
    fn expand(
        &mut self,
        input: StepId,
        copies: Vec<Vec<Expression>>,
        label: &str,
    ) -> Result<StepId> {
        self.check_changelog(input, Changelog::Retract)?;
        let (fields, columns) = (self.node.output.clone(), self.columns(input));
        if copies.is_empty() || copies.iter().any(|copy| copy.len() != fields.len()) {
            return Err(Error::invalid_data("its rows do not have the columns of its outputType"));
        }
        // A calc makes the constants, so that no engine has to read a literal.
        let (mut constants, mut places) = (Vec::new(), HashMap::new());
        let mut place_of = |mut value: Expression, sql_type: &SqlType| {
            check_inputs(&value, columns)?;
            if matches!(value, Expression::Literal { value: Literal::Null, .. }) {
                return Ok(None);
            }
            if !same_logical_type(&value.sql_type().arrow_type()?, &sql_type.arrow_type()?) {
                value = value.cast(sql_type.clone());
            }
            Ok(value.as_input().or_else(|| {
                Some(*places.entry(format!("{value:?}")).or_insert_with(|| {
                    constants.push(Item::computed(value));
                    columns.len() + constants.len() - 1
                }))
            }))
        };
        let copies = copies.into_iter().map(|copy| {
            let places = copy.into_iter().zip(&fields).map(|(value, (_, it))| place_of(value, it));
            places.collect::<Result<Vec<_>>>()
        });
        let (copies, width) = (copies.collect::<Result<Vec<_>>>()?, columns.len());
        let input = self.extend(input, constants)?;

        let (from, mut names) = (self.columns(input), Names::beside([]));
        let columns = fields.iter().enumerate().map(|(index, (_, sql_type))| {
            let origin = copies.iter().find_map(|copy| copy[index].filter(|&place| place < width));
            Column::typed(names.fresh(origin.map_or(label, |place| &from[place].name)), sql_type)
        });
        let columns = columns.collect::<Result<_>>()?;
        let name = |place: &Option<usize>| place.map(|place| from[place].name.clone());
        let copies =
            Vec::from_iter(copies.iter().map(|copy| Vec::from_iter(copy.iter().map(name))));
        let reads = Reads::Only(copies.iter().flatten().flatten().cloned().collect());
        let changelog = self.stream(input).changelog;
        let output = Stream { columns, changelog, upsert_keys: Vec::new() };
        Ok(self.add_node(NodeKind::Expand { copies }, &[input], output, reads))
    }

    /// Adds the columns of each element of `collection` behind those of `input`.
    fn unnest(
        &mut self,
        input: StepId,
        collection: Expression,
        join_type: FanOut,
    ) -> Result<StepId> {
        self.check_changelog(input, Changelog::Retract)?;
        let parts: Vec<(String, SqlType)> = match &collection.sql_type().kind {
            TypeKind::Array(row) if matches!(row.kind, TypeKind::Row(_)) => row.fields().to_vec(),
            TypeKind::Multiset(row) if matches!(row.kind, TypeKind::Row(_)) => {
                return Err(Error::unsupported("UNNEST of a multiset of rows is not supported"));
            }
            TypeKind::Array(it) | TypeKind::Multiset(it) => vec![("element".into(), *it.clone())],
            TypeKind::Map(key, value) => {
                vec![("key".into(), *key.clone()), ("value".into(), *value.clone())]
            }
            _ => {
                return Err(Error::invalid_data(format!("it unnests a {}", collection.sql_type())));
            }
        };
        check_inputs(&collection, self.columns(input))?;
        let width = self.columns(input).len();
        let (input, place) = match collection.as_input() {
            Some(place) => (input, place),
            None => (self.extend(input, vec![Item::computed(collection)])?, width),
        };
        let (column, mut output) = (self.name(input, place)?, self.stream(input).clone());
        let (mut taken, mut names) = (Names::beside(&output.columns), Vec::new());
        let first = output.columns.len();
        for (part, sql_type) in &parts {
            let name = taken.fresh(&format!("{column}[].{part}"));
            output.columns.push(Column::typed(name.clone(), sql_type)?);
            names.push(name);
        }
        output.upsert_keys.clear();
        let reads = Reads::PassingOn(vec![column.clone()]);
        let step =
            self.add_node(NodeKind::Unnest { column, names, join_type }, &[input], output, reads);
        self.pick(step, (0..width).chain(first..first + parts.len()))
    }

    /// Emits each row `count` times, with `values` behind it.
    fn replicate(
        &mut self,
        input: StepId,
        count: &Expression,
        values: &[Expression],
    ) -> Result<StepId> {
        let boolean = SqlType::from(TypeKind::Boolean).not_null();
        let element = Expression::literal(Literal::Boolean(true), boolean.clone());
        let count = count.clone().cast(TypeKind::Int.into());
        let counts = TypeKind::Map(Box::new(boolean.clone()), Box::new(TypeKind::Int.into()));
        let counts = Expression::call("MAP", vec![element, count], counts.into());
        let width = self.columns(input).len();
        // In Arrow, a multiset is a map to counts.
        let counted = self.extend(input, vec![Item::computed(counts)])?;
        let multiset = Expression::input(width, TypeKind::Multiset(Box::new(boolean)).into());
        let copies = self.unnest(counted, multiset, FanOut::Inner)?;
        let items = (0..width).map(Item::column).chain(values.iter().cloned().map(Item::computed));
        self.calc(copies, None, items)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Correlate {
    join_type: FanOut,
    function_call: Expression,
    /// Its inputs are the function's columns.
    condition: Option<Expression>,
}

/// Turns the fields of the correlation variable, which stands for the input's row, into inputs.
fn decorrelate(expression: &mut Expression) {
    expression.rewrite(&mut |part| {
        if let Expression::Field { row, name, sql_type } = part
            && let Expression::Correlation { sql_type: row_type, .. } = &**row
            && let Some(index) = row_type.fields().iter().position(|(field, _)| field == name)
        {
            *part = Expression::input(index, sql_type.clone());
        }
    });
}

impl FlinkNode for Correlate {
    fn translate(mut self, translator: &mut Translator) -> Result<Flow> {
        let input = translator.input()?;
        if self.join_type == FanOut::Left && self.condition.is_some() {
            return Err(Error::unsupported(
                "a LEFT JOIN to a table function cannot have a condition",
            ));
        }
        decorrelate(&mut self.function_call);
        check_inputs(&self.function_call, translator.columns(input))?;
        let step = match (self.function_call.as_call(), self.join_type) {
            (Some(("UNNEST_ROWS", [collection])), join_type) => {
                translator.unnest(input, collection.clone(), join_type)?
            }
            (Some(("REPLICATE_ROWS", [count, values @ ..])), FanOut::Inner) => {
                translator.replicate(input, count, values)?
            }
            _ => {
                let cause = format!("the table function {} is not supported", self.function_call);
                return Err(Error::unsupported(cause));
            }
        };
        if let Some(condition) = &mut self.condition {
            let width = translator.columns(input).len();
            condition.renumber(|index| width.saturating_add(index));
            decorrelate(condition);
        }
        translator.filter(step, self.condition).map(Flow::Rows)
    }
}

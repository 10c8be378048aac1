//! The nodes that make several rows of one: values, expands, table functions and lookup joins.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::calc::{Item, all_of, check_inputs, input_ref, null};
use super::source::{Ability, TableSource};
use super::{FlinkNode, Flow, Translator, column_at};
use crate::column::same_logical_type;
use crate::error::{Error, Result};
use crate::function::{Expression, Literal, SqlType, TypeKind};
use crate::plan::graph::{Reads, StepId, Work};
use crate::plan::job::{Changelog, Column, FanOut, LookupKey, NodeKind, Stream};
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "some fields only tell Flink how to spread or to order its requests")]
pub(super) struct LookupJoin {
    join_type: FanOut,
    temporal_table: TemporalTable,
    /// By the index of the table's column.
    lookup_keys: BTreeMap<usize, KeyValue>,
    projection_on_temporal_table: Option<Vec<Expression>>,
    filter_on_temporal_table: Option<Expression>,
    /// It reads only the input.
    pre_filter_condition: Option<Expression>,
    join_condition: Option<Expression>,
    #[serde(default)]
    require_upsert_materialize: bool,
    retry_options: Option<IgnoredAny>,
    async_options: Option<IgnoredAny>,
    prefer_custom_shuffle: Option<bool>,
    lookup_key_contains_primary_key: Option<bool>,
    input_changelog_mode: Option<IgnoredAny>,
    input_upsert_key: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TemporalTable {
    lookup_table_source: TableSource,
    output_type: SqlType,
}

#[derive(Deserialize)]
#[serde(tag = "type", deny_unknown_fields)]
enum KeyValue {
    FieldRef {
        index: usize,
    },
    Constant {
        literal: Expression,
        #[serde(rename = "sourceType")]
        _source_type: IgnoredAny,
    },
}

impl LookupJoin {
    fn check(&self) -> Result<()> {
        for ability in self.temporal_table.lookup_table_source.abilities.iter().flatten() {
            ability.check()?;
            if matches!(ability, Ability::FilterPushDown { predicates } if !predicates.is_empty()) {
                return Err(Error::unsupported("a filter is pushed down into its connector"));
            }
            if matches!(ability, Ability::ReadingMetadata { metadata_keys, .. } if !metadata_keys.is_empty())
            {
                return Err(Error::unsupported("a lookup cannot read metadata columns"));
            }
        }
        let cause = match self {
            Self { retry_options: Some(_), .. } => "a lookup that is retried is not supported",
            Self { require_upsert_materialize: true, .. } => {
                "a lookup that keeps its results for later retractions is not supported"
            }
            _ if self.lookup_keys.is_empty() => "it has no key",
            _ => return Ok(()),
        };
        Err(Error::unsupported(cause))
    }
}

impl FlinkNode for LookupJoin {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        self.check()?;
        let input = translator.input()?;
        let fields = self.temporal_table.output_type.fields();
        let table = self.temporal_table.lookup_table_source.table.with_columns(fields)?;

        // Each part of the key gets a column of its own, with the table's type.
        let (width, mut key_items) = (translator.columns(input).len(), Vec::new());
        for (&place, value) in &self.lookup_keys {
            let wanted = input_ref(&table.columns, place)?.sql_type().clone();
            key_items.push(match value {
                KeyValue::FieldRef { index } => {
                    Item::converted(translator.columns(input), *index, &wanted)?
                }
                KeyValue::Constant { literal, .. } => Item::computed(literal.clone().cast(wanted)),
            });
        }
        let keyed = translator.extend(input, key_items)?;
        let mut output = translator.stream(keyed).clone();
        let keys = self.lookup_keys.keys().zip(&output.columns[width..]).map(|(&place, column)| {
            let table_column = column_at(&table.columns, place)?.name.clone();
            Ok(LookupKey { column: column.name.clone(), table_column })
        });
        let keys = keys.collect::<Result<Vec<_>>>()?;

        let items: Vec<_> = match self.projection_on_temporal_table {
            Some(projection) => projection.into_iter().map(Item::computed).collect(),
            None => (0..fields.len()).map(Item::column).collect(),
        };
        let (table_calc, found) =
            translator.select(&table.columns, self.filter_on_temporal_table, items)?;
        let (first_found, mut names) = (output.columns.len(), Names::beside(&output.columns));
        for mut column in found {
            column.name = names.fresh(&format!("{}.{}", table.name, column.name));
            output.columns.push(column);
        }
        output.upsert_keys.clear();

        let mut condition =
            all_of(self.pre_filter_condition.into_iter().chain(self.join_condition));
        if let Some(condition) = &mut condition {
            condition.renumber(|index| {
                if index < width { index } else { index.saturating_add(keys.len()) }
            });
        }
        let condition = translator.condition(&output.columns, condition)?;
        let by_condition = condition.iter().flat_map(|condition| &condition.inputs);
        let reads = Reads::PassingOn(
            keys.iter().map(|key| &key.column).chain(by_condition).cloned().collect(),
        );
        let (join_type, columns) =
            (self.join_type, (0..width).chain(first_found..output.columns.len()));
        let kind = NodeKind::Lookup {
            table: String::new(),
            keys,
            join_type,
            table_calc: Box::new(table_calc),
            condition,
        };
        let step = translator.add(Work::Node(kind, Some(Box::new(table))), &[keyed], output, reads);
        translator.pick(step, columns).map(Flow::Rows)
    }
}

//! Calcs, which most other nodes need too, and unions.

use std::collections::HashSet;

use serde::Deserialize;

use super::{FlinkNode, Flow, Translator, column_at};
use crate::column::same_logical_type;
use crate::error::{Error, Result};
use crate::function::{Evaluator, Expression, Literal, SqlType, TypeKind};
use crate::plan::graph::{Reads, StepId, Work};
use crate::plan::job::{Calc, Changelog, Column, Formula, NodeKind, Projection, Stream};
use crate::plan::names::Names;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FlinkCalc {
    projection: Vec<Expression>,
    condition: Option<Expression>,
}

impl FlinkNode for FlinkCalc {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        let items = self.projection.into_iter().map(Item::computed);
        translator.calc(translator.input()?, self.condition, items).map(Flow::Rows)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Union {}

impl FlinkNode for Union {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        let inputs = translator.all_inputs()?;
        if inputs.is_empty() {
            return Err(Error::invalid_data("it has no input"));
        }
        let fields = translator.node.output.clone();
        let inputs = inputs.iter().map(|&input| translator.convert(input, &fields));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let mut taken = Names::beside([]);
        let names = Vec::from_iter((0..fields.len()).map(|index| {
            let names = inputs.iter().map(|&input| translator.columns(input)[index].name.as_str());
            let mut names = Vec::from_iter(names);
            names.dedup();
            taken.fresh(&names.join(" | "))
        }));
        let alike = inputs.iter().map(|&input| translator.rename(input, &names));
        let alike = alike.collect::<Result<Vec<_>>>()?;
        let output = Stream {
            columns: translator.columns(alike[0]).to_vec(),
            changelog: translator.common_changelog(&alike),
            upsert_keys: Vec::new(),
        };
        Ok(Flow::Rows(translator.add_node(NodeKind::Union, &alike, output, Reads::All)))
    }
}

/// One column of a calc that is to be made.
pub(super) struct Item {
    value: ItemValue,
    name: Option<String>,
}

enum ItemValue {
    Column(usize),
    Computed(Expression),
}

impl Item {
    pub fn column(index: usize) -> Self {
        Self { value: ItemValue::Column(index), name: None }
    }

    pub fn computed(expression: Expression) -> Self {
        Self { value: ItemValue::Computed(expression), name: None }
    }

    /// A column of the input, cast if Arrow has another type for `sql_type`.
    pub fn converted(columns: &[Column], index: usize, sql_type: &SqlType) -> Result<Self> {
        if same_logical_type(&column_at(columns, index)?.data_type, &sql_type.arrow_type()?) {
            return Ok(Self::column(index));
        }
        Ok(Self::computed(input_ref(columns, index)?.cast(sql_type.clone())))
    }

    /// Without this, a column keeps its name, and a computed one is named by its SQL.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }
}

pub(super) fn input_ref(columns: &[Column], index: usize) -> Result<Expression> {
    let sql_type = column_at(columns, index)?.sql_type.clone();
    let sql_type =
        sql_type.ok_or_else(|| Error::unsupported("it reads a column of unknown type"))?;
    Ok(Expression::input(index, sql_type))
}

pub(super) fn null(sql_type: &SqlType) -> Expression {
    Expression::literal(Literal::Null, SqlType { nullable: true, ..sql_type.clone() })
}

pub(super) fn predicate(name: &str, operands: Vec<Expression>) -> Expression {
    Expression::call(name, operands, TypeKind::Boolean.into())
}

/// None if there are no conditions.
pub(super) fn all_of(conditions: impl IntoIterator<Item = Expression>) -> Option<Expression> {
    let mut conditions = Vec::from_iter(conditions);
    if conditions.len() > 1 { Some(predicate("AND", conditions)) } else { conditions.pop() }
}

/// Refuses an expression whose inputs are not those of `columns`.
pub(super) fn check_inputs(expression: &Expression, columns: &[Column]) -> Result<()> {
    for part in expression.walk() {
        let Some(index) = part.as_input() else { continue };
        let (column, sql_type) = (column_at(columns, index)?, part.sql_type());
        if !same_logical_type(&column.data_type, &sql_type.arrow_type()?) {
            let cause = format!("it is read as {sql_type}, but is {}", column.data_type);
            return Err(Error::invalid_data(cause).in_column(&column.name));
        }
    }
    Ok(())
}

/// The input column that an expression gives unchanged, as a cast to a longer string does.
pub(in crate::plan) fn plain_column(expression: &Expression) -> Option<usize> {
    use TypeKind::{Char, VarChar};
    let Some(("CAST", [operand])) = expression.as_call() else { return expression.as_input() };
    let keeps_values = match (&operand.sql_type().kind, &expression.sql_type().kind) {
        (Char(from) | VarChar(from), VarChar(to)) => from <= to,
        (from, to) => from == to,
    };
    plain_column(operand).filter(|_| keeps_values)
}

/// As in Flink, a processing time is null until `PROCTIME_MATERIALIZE` reads the clock for it.
fn without_processing_times(mut expression: Expression) -> Expression {
    expression.rewrite(&mut |part| match part.as_call() {
        Some(("PROCTIME", [])) => *part = null(part.sql_type()),
        Some((name @ "PROCTIME_MATERIALIZE", [time])) => {
            *part = Expression::call(name, vec![null(time.sql_type())], part.sql_type().clone());
        }
        _ => {}
    });
    expression
}

impl Translator<'_> {
    /// Notes each function in it that cannot run.
    pub(super) fn formula(
        &mut self,
        columns: &[Column],
        expression: Expression,
    ) -> Result<Formula> {
        check_inputs(&expression, columns)?;
        let mut expression = without_processing_times(expression);
        let read = expression.inputs();
        expression.renumber(|index| read.partition_point(|&other| other < index));
        let inputs = Vec::from_iter(read.iter().map(|&index| columns[index].name.clone()));
        let settings = self.settings.expressions.clone();
        if let Err(refusals) = Evaluator::new(&expression, &settings, &self.functions) {
            refusals.0.into_iter().for_each(|reason| self.refuse(reason));
        }
        Ok(Formula { text: expression.sql(&inputs), inputs, expression, settings })
    }

    pub(super) fn condition(
        &mut self,
        columns: &[Column],
        condition: Option<Expression>,
    ) -> Result<Option<Formula>> {
        let Some(condition) = condition else { return Ok(None) };
        if condition.sql_type().kind != TypeKind::Boolean {
            let cause = format!("its condition has the type {}", condition.sql_type());
            return Err(Error::invalid_data(cause));
        }
        self.formula(columns, condition).map(Some)
    }

    /// A calc over `input`, and its columns.
    pub(super) fn select(
        &mut self,
        input: &[Column],
        condition: Option<Expression>,
        items: impl IntoIterator<Item = Item>,
    ) -> Result<(Calc, Vec<Column>)> {
        let mut calc =
            Calc { condition: self.condition(input, condition)?, projections: Vec::new() };
        let (mut columns, mut names) = (Vec::new(), Names::beside(input));
        let mut used = HashSet::new();
        for Item { value, name } in items {
            let plain = |index| {
                let column = column_at(input, index)?;
                Ok::<_, Error>((Projection::Column(column.name.clone()), column.clone()))
            };
            let (projection, mut column) = match value {
                ItemValue::Column(index) => plain(index)?,
                ItemValue::Computed(expression) => match plain_column(&expression) {
                    Some(index) => check_inputs(&expression, input).and_then(|()| plain(index))?,
                    None => {
                        let is_proctime = matches!(expression.as_call(), Some(("PROCTIME", [])));
                        let formula = self.formula(input, expression)?;
                        let name =
                            names.fresh(if is_proctime { "PROCTIME()" } else { &formula.text });
                        let column = Column::typed(name, formula.expression.sql_type())?;
                        (Projection::Formula(Box::new(formula)), column)
                    }
                },
            };
            column.name = name.unwrap_or(column.name);
            while !used.insert(column.name.clone()) {
                column.name = names.fresh(&column.name);
            }
            calc.projections.push(projection);
            columns.push(column);
        }
        if columns.is_empty() {
            return Err(Error::unsupported("it has no columns"));
        }
        Ok((calc, columns))
    }

    pub(super) fn calc(
        &mut self,
        input: StepId,
        condition: Option<Expression>,
        items: impl IntoIterator<Item = Item>,
    ) -> Result<StepId> {
        let Stream { columns, changelog, upsert_keys } = self.stream(input).clone();
        let (calc, columns) = self.select(&columns, condition, items)?;
        let new_names = calc.new_names(&columns);
        let renamed = |key: &Vec<String>| {
            key.iter().map(|name| Some(new_names.get(name)?.to_string())).collect()
        };
        let upsert_keys = upsert_keys.iter().filter_map(renamed).collect();
        let output = Stream { columns, changelog, upsert_keys };
        Ok(self.add_node(NodeKind::Calc(calc), &[input], output, Reads::All))
    }

    /// Every column of `step`, as it is.
    pub(super) fn all_columns(&self, step: StepId) -> impl Iterator<Item = Item> + use<> {
        (0..self.columns(step).len()).map(Item::column)
    }

    pub(super) fn filter(
        &mut self,
        input: StepId,
        condition: Option<Expression>,
    ) -> Result<StepId> {
        if condition.is_none() {
            return Ok(input);
        }
        self.calc(input, condition, self.all_columns(input))
    }

    /// Adds columns behind those of `input`.
    pub(super) fn extend(&mut self, input: StepId, items: Vec<Item>) -> Result<StepId> {
        self.calc(input, None, self.all_columns(input).chain(items))
    }

    pub(super) fn pick(
        &mut self,
        input: StepId,
        columns: impl IntoIterator<Item = usize>,
    ) -> Result<StepId> {
        self.calc(input, None, columns.into_iter().map(Item::column))
    }

    /// Puts a calc behind a step that may end its stage, so that no unread column goes over the edge.
    pub(super) fn prunable(&mut self, step: StepId) -> Result<StepId> {
        match &self.graph.steps[step].work {
            Work::Exchange(_) | Work::Source(_) | Work::Node(NodeKind::Calc(_), _) => Ok(step),
            _ => self.calc(step, None, self.all_columns(step)),
        }
    }

    /// Gives the columns of `input` the types of `fields`.
    pub(super) fn convert(
        &mut self,
        input: StepId,
        fields: &[(String, SqlType)],
    ) -> Result<StepId> {
        let columns = self.columns(input);
        if columns.len() != fields.len() {
            let (given, wanted) = (columns.len(), fields.len());
            return Err(Error::invalid_data(format!(
                "it takes {wanted} columns, but gets {given}"
            )));
        }
        let items =
            fields.iter().zip(0..).map(|((_, it), index)| Item::converted(columns, index, it));
        self.calc(input, None, items.collect::<Result<Vec<_>>>()?)
    }

    pub(super) fn rename<'a>(
        &mut self,
        input: StepId,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<StepId> {
        let items = self.all_columns(input).zip(names).map(|(item, name)| item.named(name));
        self.calc(input, None, items)
    }

    /// That of the rows of all `steps` together.
    pub(super) fn common_changelog(&self, steps: &[StepId]) -> Changelog {
        Changelog::of_all(steps.iter().map(|&step| self.stream(step).changelog))
    }
}

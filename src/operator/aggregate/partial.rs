//! The rows between the two phases of an aggregate, and how the global one takes them in.
//!
//! A *partial row* stands for the rows that one record has of a group. It has the key columns, each other
//! column that the calls read, the weight, and the *intermediate results* from which the calls' results follow.
//! The columns that the calls read are null: they give the global aggregate the types, so that both phases have
//! the same spec.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};
use serde::{Deserialize, Serialize};

use super::accumulator::Accumulator;
use super::call_spec::{CallSpec, Function};
use super::shortcuts::{Reach, Shortcut};
use super::sums;
use crate::column::{logical_name, same_logical_type, value_type};
use crate::error::{Error, Result};
use crate::operator::description::{Changelog, InputDescription};
use crate::operator::keyed::Plan;
use crate::operator::output::{Output, Source};
use crate::state::group::{Group, GroupRef, Operand, Partial, Span};
use crate::state::{Columns, ListState, OwnedRow, Row, SkippedNulls};

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::operator) enum Phase {
    Local,
    Global,
}

impl Phase {
    /// The input of an aggregate in the global phase or in none, from what it is in none.
    pub fn describe(phase: Option<Self>, input: InputDescription) -> InputDescription {
        match phase {
            Some(_) => {
                InputDescription { changelog: Changelog::Append, read_columns: None, ..input }
            }
            None => input,
        }
    }
}

/// The column with the number of rows that a partial row stands for, less its retractions.
pub(super) fn weight_field() -> FieldRef {
    Arc::new(Field::new("$rows", DataType::Int64, true))
}

pub(super) fn weights(plan: &mut Plan) -> Result<Columns> {
    find(plan, &[weight_field()])
}

/// Has the plan read these columns of the partial rows.
fn find(plan: &mut Plan, fields: &[FieldRef]) -> Result<Columns> {
    const ADVICE: &str = "the global phase takes the output of a local one with the same spec";
    let find = |field: &FieldRef| {
        let column = plan.setup.column(0, ADVICE, field.name())?;
        let given = plan.setup.inputs[0].field(column).data_type();
        if same_logical_type(given, field.data_type()) {
            return Ok(column);
        }
        let [wanted, given] = [field.data_type(), given].map(logical_name);
        let cause = format!("must be {wanted}, but is {given}");
        Err(Error::invalid_argument(cause).in_column(field.name()).within(ADVICE))
    };
    let columns = fields.iter().map(find).collect::<Result<Vec<_>>>()?;
    Ok(plan.columns(0, &columns))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// The state of a count or a sum, as BIGINTs.
    Sum,
    /// The least or the greatest value, where none is retracted.
    Extreme,
    /// Each different value, with its copies less its retractions.
    Counted,
    /// Each value and each retraction, in their order.
    Listed,
}

/// What a partial row has for a call. Calls that need the values of the same operand share one.
pub(super) struct Intermediate {
    pub name: String,
    pub form: Form,
}

impl Intermediate {
    /// That of a call, which is one of `all`.
    pub fn of(call: &CallSpec, all: &[CallSpec], is_append_only: bool) -> Result<Self> {
        use Function::*;
        let values_of = |call: &CallSpec| {
            let nulls = match call.skipped_nulls() {
                SkippedNulls::None => " with nulls",
                _ => "",
            };
            format!("$values({}){nulls}{}", call.argument_list(), call.filter_clause())
        };
        let needs_order = |other: &CallSpec| {
            matches!(other.function, Listagg | ArrayAgg | SingleValue | JsonObjectagg)
                && values_of(other) == values_of(call)
        };
        let own = |form| Self { name: format!("${}", call.name()), form };
        Ok(match call.function {
            FirstValue | LastValue | JsonArrayagg | WelfordM2 => {
                let function = call.function.name();
                let cause = format!("{function} cannot be merged, so it runs only in one phase");
                return Err(Error::invalid_argument(cause));
            }
            Count | Sum | Sum0 | Avg if !call.distinct => own(Form::Sum),
            Min | Max if is_append_only => own(Form::Extreme),
            _ if all.iter().any(needs_order) => Self { name: values_of(call), form: Form::Listed },
            _ => Self { name: values_of(call), form: Form::Counted },
        })
    }

    pub fn fields(&self, call: &CallSpec, operand: &Operand) -> Vec<FieldRef> {
        let field = |name: &str, data_type| Arc::new(Field::new(name, data_type, true));
        match self.form {
            Form::Sum => (0..sums::partial_columns(call.function, operand.data_type()))
                .map(|at| field(&format!("{}#{at}", self.name), DataType::Int64))
                .collect(),
            Form::Extreme => vec![field(&self.name, operand.data_type().clone())],
            Form::Counted | Form::Listed => {
                let types = operand.values.layout().fields().map(|it| value_type(it.data_type()));
                let names = &["key", "value"][2 - types.len()..];
                let values = names.iter().zip(types).map(|(name, it)| field(name, it.clone()));
                let item =
                    DataType::Struct(values.chain([field("copies", DataType::Int64)]).collect());
                vec![field(&self.name, DataType::new_list(item, true))]
            }
        }
    }

    /// Has the plan of a global aggregate read it.
    pub fn read(&self, plan: &mut Plan, call: &CallSpec, operand: &Operand) -> Result<Partial> {
        let columns = find(plan, &self.fields(call, operand))?;
        Ok(match self.form {
            Form::Sum => Partial::State(columns),
            Form::Extreme => Partial::Value(columns),
            Form::Counted | Form::Listed => Partial::List(columns),
        })
    }
}

/// The values of an operand in an intermediate result that is a list, each with its copies.
pub(super) fn values_in<'a>(
    operand: &'a Operand,
    list: Row<'a>,
) -> impl Iterator<Item = (OwnedRow, i64)> {
    let items = operand.values.layout().counted_items(list);
    items.filter(|(value, copies)| *copies != 0 && !operand.skipped.skips(value.get()))
}

/// Makes an accumulator take intermediate results in place of values, if its operand has them.
pub(super) fn merging(
    accumulator: Box<dyn Accumulator>,
    operand: Operand,
) -> (Box<dyn Accumulator>, Operand) {
    let Some(partial) = &operand.partial else { return (accumulator, operand) };
    let (values, skipped) = (partial.columns().clone(), SkippedNulls::OfFirst);
    let intermediates =
        Operand { values, filter: None, skipped, order: operand.order, partial: None };
    match partial {
        Partial::Value(_) => (accumulator, intermediates),
        Partial::State(_) => (Box::new(Merging { accumulator, listed: None }), intermediates),
        Partial::List(_) => {
            (Box::new(Merging { accumulator, listed: Some(operand) }), intermediates)
        }
    }
}

struct Merging {
    accumulator: Box<dyn Accumulator>,
    /// The operand whose values the intermediate results list, unless they are counts or sums.
    listed: Option<Operand>,
}

impl Accumulator for Merging {
    #[inline]
    fn accumulate(&self, group: &mut Group, intermediate: Row) -> bool {
        let Some(operand) = &self.listed else {
            self.accumulator.merge_state(group, intermediate);
            return true;
        };
        values_in(operand, intermediate).fold(false, |has_changed, (value, copies)| {
            has_changed | self.accumulator.add_copies(group, value.get(), copies)
        })
    }

    /// Partial rows are never retracted.
    fn retract(&self, _: &mut Group, _: Row) -> bool {
        false
    }

    fn merge(&self, group: &mut Group, other: GroupRef) {
        self.accumulator.merge(group, other);
    }

    fn add_up_values(&self, total: &mut Group, slices: Span) -> bool {
        self.accumulator.add_up_values(total, slices)
    }

    fn shortcut(&self) -> Shortcut {
        self.accumulator.shortcut()
    }

    fn reach(&self, slice: GroupRef) -> Reach {
        self.accumulator.reach(slice)
    }

    fn slide(&self, total: &mut Group, slice: GroupRef, sign: i64) {
        self.accumulator.slide(total, slice, sign);
    }

    fn clear(&self, group: &mut Group) {
        self.accumulator.clear(group);
    }

    fn result(&self, group: GroupRef, out: &mut Output) -> Result<()> {
        self.accumulator.result(group, out)
    }

    fn sources(&self) -> Vec<Source> {
        self.accumulator.sources()
    }

    fn list(&self) -> Option<ListState> {
        self.accumulator.list()
    }
}

//! An aggregate call as a spec gives it.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};
use serde::{Deserialize, Serialize};

use super::json::JsonType;
use super::sums;
use crate::changelog::ROW_KIND_COLUMN;
use crate::column::{logical_name, value_type};
use crate::error::{Error, Result};
use crate::operator::keyed::Plan;
use crate::operator::saved_schema::quoted;
use crate::state::group::Operand;
use crate::state::{Order, SkippedNulls, is_ordered};

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(in crate::operator) enum Function {
    Count,
    Sum,
    #[serde(rename = "$SUM0")]
    Sum0,
    Avg,
    WelfordM2,
    Min,
    Max,
    FirstValue,
    LastValue,
    Listagg,
    SingleValue,
    Collect,
    ArrayAgg,
    JsonArrayagg,
    JsonObjectagg,
    Lag,
    RowNumber,
    Rank,
    DenseRank,
}

impl Function {
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().into()
    }

    /// Whether it goes by the place of a row among others, and not by a group of rows.
    pub fn is_positional(self) -> bool {
        matches!(self, Self::Lag | Self::RowNumber | Self::Rank | Self::DenseRank)
    }

    fn can_ignore_nulls(self) -> bool {
        matches!(self, Self::ArrayAgg | Self::JsonArrayagg | Self::JsonObjectagg)
    }
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct CallSpec {
    pub function: Function,
    pub column: Option<String>,
    /// The key and the value of JSON_OBJECTAGG.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<[String; 2]>,
    #[serde(default)]
    pub distinct: bool,
    /// A boolean column. The call skips the rows where it is false or null.
    pub filter: Option<String>,
    /// What LISTAGG puts between values.
    pub separator: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_nulls: bool,
    /// Whether the strings that a JSON function gets are JSON already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub format_json: bool,
    /// How many rows LAG looks back, and what it gives where there is no such row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_column: Option<String>,
    pub output: Option<String>,
}

impl CallSpec {
    /// The call as SQL would spell it, which names its state in a snapshot.
    pub fn name(&self) -> String {
        let distinct = if self.distinct && !self.is_extreme() { "DISTINCT " } else { "" };
        let columns = self.argument_list();
        let nulls = if self.ignore_nulls { " IGNORE NULLS" } else { "" };
        let json = if self.format_json { " FORMAT JSON" } else { "" };
        format!(
            "{}({distinct}{columns}{json}){nulls}{}",
            self.function.name(),
            self.filter_clause()
        )
    }

    pub fn argument_list(&self) -> String {
        let columns = Vec::from_iter(self.arguments().map(|column| quoted(column)));
        if columns.is_empty() { "*".into() } else { columns.join(", ") }
    }

    fn arguments(&self) -> impl Iterator<Item = &String> {
        self.column.iter().chain(self.columns.iter().flatten())
    }

    pub fn is_extreme(&self) -> bool {
        matches!(self.function, Function::Min | Function::Max)
    }

    /// The names of the columns that it reads.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.arguments().chain(&self.filter).chain(&self.default_column).map(String::as_str)
    }

    pub fn filter_clause(&self) -> String {
        self.filter
            .as_ref()
            .map(|filter| format!(" FILTER (WHERE {})", quoted(filter)))
            .unwrap_or_default()
    }

    /// Refuses a field that the function does not have.
    pub fn check_fields(&self) -> Result<()> {
        use Function::*;
        let function = self.function;
        let is_rank = function.is_positional() && function != Lag;
        let needs_column =
            !is_rank && function != JsonObjectagg && (function != Count || self.distinct);
        let cause =
            if function == JsonObjectagg && (self.columns.is_none() || self.column.is_some()) {
                "JSON_OBJECTAGG takes its key and its value as columns, and has no column"
            } else if self.columns.is_some() && function != JsonObjectagg {
                "only JSON_OBJECTAGG may have columns"
            } else if self.column.is_none() && needs_column {
                "only COUNT without DISTINCT may have no column"
            } else if self.column.is_some() && is_rank {
                "ROW_NUMBER, RANK and DENSE_RANK have no column"
            } else if self.separator.is_some() && function != Listagg {
                "only LISTAGG may have a separator"
            } else if self.ignore_nulls && !function.can_ignore_nulls() {
                "only ARRAY_AGG, JSON_ARRAYAGG and JSON_OBJECTAGG may have ignore_nulls"
            } else if self.format_json && !matches!(function, JsonArrayagg | JsonObjectagg) {
                "only JSON_ARRAYAGG and JSON_OBJECTAGG may have format_json"
            } else if (self.offset.is_some() || self.default_column.is_some()) && function != Lag {
                "only LAG may have an offset or a default_column"
            } else if self.distinct && (function.is_positional() || self.must_be_unique()) {
                &format!("{} cannot be distinct", function.name())
            } else if self.filter.is_some() && function.is_positional() {
                &format!("{} cannot have a filter", function.name())
            } else {
                return Ok(());
            };
        Err(Error::invalid_argument(cause))
    }

    /// Whether a group may have only one row, or one for each key.
    pub fn must_be_unique(&self) -> bool {
        matches!(self.function, Function::SingleValue | Function::JsonObjectagg)
    }

    pub fn skipped_nulls(&self) -> SkippedNulls {
        match self.function {
            Function::JsonObjectagg if self.ignore_nulls => SkippedNulls::OfSecond,
            Function::SingleValue => SkippedNulls::None,
            function if function.can_ignore_nulls() && !self.ignore_nulls => SkippedNulls::None,
            _ => SkippedNulls::OfFirst,
        }
    }

    /// Has the plan read what the call does. COUNT(*) has no operand, unless it has a filter, which it then counts.
    pub fn operand(&self, plan: &mut Plan) -> Result<Option<Operand>> {
        let (setup, schema) = (plan.setup, &plan.setup.inputs[0]);
        if self.function.is_positional() {
            let function = self.function.name();
            let cause = format!("{function} is only for over_aggregate with an unbounded frame");
            return Err(Error::invalid_argument(cause));
        }
        let field = if self.columns.is_some() { "columns" } else { "column" };
        let columns = self.arguments().map(|name| setup.column(0, field, name));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        let filter =
            self.filter.as_ref().map(|name| setup.column(0, "filter", name)).transpose()?;
        if let Some(field) = filter.map(|filter| schema.field(filter))
            && value_type(field.data_type()) != &DataType::Boolean
        {
            let cause = format!("must be a boolean, but is {}", logical_name(field.data_type()));
            return Err(Error::invalid_argument(cause).in_column(field.name()).within("filter"));
        }
        columns.extend(filter.filter(|_| self.arguments().next().is_none()));
        let Some(&first) = columns.first() else { return Ok(None) };
        let (values, filter) =
            (plan.columns(0, &columns), filter.map(|filter| plan.columns(0, &[filter])));
        let (skipped, order) = (self.skipped_nulls(), Order::of(schema.field(first).data_type()));
        Ok(Some(Operand { values, filter, skipped, order, partial: None }))
    }

    /// The call's field in the output, where it is column number `index`.
    pub fn output_field(&self, index: usize, data_type: DataType) -> Result<FieldRef> {
        let name = self.output.clone().unwrap_or_else(|| format!("EXPR${index}"));
        if name == ROW_KIND_COLUMN {
            return Err(Error::invalid_argument(format!("the output name {name} is reserved")));
        }
        Ok(Arc::new(Field::new(name, data_type, true)))
    }

    /// The type of the call's result, or an error if the function does not take its operand.
    pub fn result_type(&self, operand: &Operand) -> Result<DataType> {
        use DataType::{LargeUtf8, Utf8, Utf8View};
        let (data_type, layout) = (operand.data_type(), operand.values.layout());
        let is_string = matches!(data_type, Utf8 | LargeUtf8 | Utf8View);
        let wanted = match self.function {
            Function::Min | Function::Max if !is_ordered(data_type) => {
                "a number, boolean, string, binary, date or time"
            }
            Function::Listagg if !is_string => "a string",
            Function::JsonObjectagg if !is_string => "a string as its key",
            Function::JsonArrayagg | Function::JsonObjectagg => {
                let value = layout.field(layout.fields().len() - 1);
                let wanted = "a string, a boolean, a signed integer, a float or a decimal";
                let json = JsonType::of(value.data_type());
                return json.map(|_| Utf8).ok_or_else(|| self.wrong_type(value, wanted));
            }
            Function::WelfordM2 if data_type != &DataType::Float64 => "a double",
            Function::ArrayAgg => return Ok(DataType::new_list(data_type.clone(), true)),
            Function::Collect if data_type.is_null() => "a type that has values",
            Function::Collect => {
                let key = Field::new("key", data_type.clone(), false);
                let count = Field::new("value", DataType::Int32, true);
                let entries = Field::new_struct("entries", vec![key, count], false);
                return Ok(DataType::Map(Arc::new(entries), false));
            }
            Function::Count | Function::Sum | Function::Sum0 | Function::Avg => {
                match sums::of_call(self.function, data_type) {
                    Some((_, result)) => return Ok(result),
                    None => "a signed integer, a float or a decimal of up to 38 digits",
                }
            }
            _ => return Ok(data_type.clone()),
        };
        Err(self.wrong_type(operand.field(), wanted))
    }

    /// The error for a column that is not what the function takes.
    fn wrong_type(&self, field: &Field, wanted: &str) -> Error {
        let function = serde_json::json!(self.function);
        let cause = format!("{function} takes {wanted}, not {}", logical_name(field.data_type()));
        Error::invalid_argument(cause).in_column(field.name())
    }
}

//! Reads an operator's JSON spec, and resolves the columns that it names.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use arrow_schema::SchemaRef;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::column_changes::ColumnChanges;
use super::condition::JoinCondition;
use super::logic::Built;
use super::saved_condition::ConditionCheck;
use super::spec_condition::ConditionSpec;
use crate::changelog::without_kind_column;
use crate::column::{logical_name, same_logical_type};
use crate::error::{Error, Result};
use crate::key::check_max_parallelism;

/// The fields of one operator's spec, beside those that all have. A snapshot holds the fields that
/// serialize, which must be enough to build the operator again, and is restored only where they are
/// equal or may change. A field serializes always or never: a restore ignores one that the present spec omits.
pub(super) trait Spec: DeserializeOwned + Serialize {
    /// The number of inputs.
    const INPUTS: usize = 1;

    /// The fields that may change at a restore, beside `generate_update_before` and the TTLs. The
    /// names in the operator's `StateFormat` then decide what is refused.
    const MAY_CHANGE: &[&str] = &[];

    fn build(&self, setup: &Setup) -> Result<Built>;
}

/// The default of a spec's flags that are on unless switched off.
pub(super) fn on() -> bool {
    true
}

/// The TTL that a spec's `field` gives. As in Flink, 0 means none.
pub(super) fn ttl_ms(field: &str, value: Option<i64>) -> Result<Option<i64>> {
    match value {
        Some(ttl @ ..0) => {
            Err(Error::invalid_argument(format!("{field} must not be negative, but is {ttl}")))
        }
        _ => Ok(value.filter(|&ttl| ttl > 0)),
    }
}

/// What every operator is built from.
pub(super) struct Setup {
    /// The data columns of each input.
    pub inputs: Vec<SchemaRef>,
    /// The number of key groups.
    pub max_parallelism: u32,
    /// The key groups that the operator owns, if the spec says so.
    pub key_groups: Option<RangeInclusive<u16>>,
    pub spill_directory: Option<PathBuf>,
    /// The format version whose state the operator declares. An older one is only built to read a snapshot.
    pub version: u64,
    /// For each input of a join, the columns that its condition reads, unless that may be all.
    condition_columns: [Option<Vec<usize>>; 2],
    /// For each input, the column of each name, or none if there are several.
    columns: Vec<HashMap<String, Option<usize>>>,
}

impl Setup {
    /// The index in `input` of the column `name`, which the spec's `field` gave.
    pub fn column(&self, input: usize, field: &str, name: &str) -> Result<usize> {
        let cause = match self.columns[input].get(name) {
            Some(&Some(index)) => return Ok(index),
            Some(None) => format!("the input has more than one column '{name}'"),
            None => {
                let fields = self.inputs[input].fields();
                let known: Vec<_> =
                    fields.iter().take(50).map(|field| field.name().as_str()).collect();
                let more = if fields.len() > known.len() { ", …" } else { "" };
                format!("unknown column '{name}'; the input has [{}{more}]", known.join(", "))
            }
        };
        Err(Error::invalid_argument(cause).within(field))
    }

    /// As [`Self::column`], for each of `names`.
    pub fn columns(&self, input: usize, field: &str, names: &[String]) -> Result<Vec<usize>> {
        names.iter().map(|name| self.column(input, field, name)).collect()
    }

    /// The columns of `input` that are not among `keys`, and how many of them are among `leading`.
    /// Those come first.
    pub fn other_columns(
        &self,
        input: usize,
        keys: &[usize],
        leading: &[usize],
    ) -> (Vec<usize>, usize) {
        let mut is_leading = vec![Some(false); self.inputs[input].fields().len()];
        leading.iter().for_each(|&column| is_leading[column] = Some(true));
        keys.iter().for_each(|&column| is_leading[column] = None);
        let is_leading = &is_leading;
        let those = |wanted| {
            (0..is_leading.len()).filter(move |&column| is_leading[column] == Some(wanted))
        };
        (those(true).chain(those(false)).collect(), those(true).count())
    }

    /// The columns of one input that a join's condition gets.
    pub fn condition_columns(&self, input: usize) -> Vec<usize> {
        let all = || Vec::from_iter(0..self.inputs[input].fields().len());
        self.condition_columns[input].clone().unwrap_or_else(all)
    }

    /// The key columns of a join's two inputs, which must have the same types.
    pub fn join_keys(&self, left: &[String], right: &[String]) -> Result<[Vec<usize>; 2]> {
        let keys = [
            self.columns(0, "left_key_columns", left)?,
            self.columns(1, "right_key_columns", right)?,
        ];
        if left.len() != right.len() {
            let (left, right) = (left.len(), right.len());
            let cause =
                format!("left_key_columns has {left} columns, but right_key_columns has {right}");
            return Err(Error::invalid_argument(cause));
        }
        for (&left, &right) in keys[0].iter().zip(&keys[1]) {
            let (left, right) = (self.inputs[0].field(left), self.inputs[1].field(right));
            if !same_logical_type(left.data_type(), right.data_type()) {
                let [left, right] = [left, right]
                    .map(|f| format!("'{}' ({})", f.name(), logical_name(f.data_type())));
                return Err(Error::invalid_argument(format!(
                    "the key columns {left} and {right} differ in type"
                )));
            }
        }
        Ok(keys)
    }
}

/// An operator, and its own fields of the spec with their defaults.
pub(super) struct Configured {
    pub built: Built,
    pub fields: Map<String, Value>,
    pub may_change: &'static [&'static str],
}

pub(super) type Builder = fn(Map<String, Value>, &Setup) -> Result<Configured>;

/// The [`Builder`] of the operator whose spec is `S`.
pub(super) fn build<S: Spec>(fields: Map<String, Value>, setup: &Setup) -> Result<Configured> {
    let spec: S = read_fields(fields)?;
    if setup.inputs.len() != S::INPUTS {
        let (wanted, given) = (S::INPUTS, setup.inputs.len());
        let cause = format!("takes {wanted} input schema(s), but {given} were given");
        return Err(Error::invalid_argument(cause));
    }
    match serde_json::to_value(&spec) {
        Ok(Value::Object(fields)) => {
            Ok(Configured { built: spec.build(setup)?, fields, may_change: S::MAY_CHANGE })
        }
        _ => Err(Error::internal("a spec does not serialize as an object")),
    }
}

/// The fields that every spec has.
#[derive(Deserialize)]
struct Common {
    operator: String,
    max_parallelism: Option<u32>,
    memory_limit_bytes: Option<u64>,
    max_output_rows: Option<NonZeroUsize>,
    key_groups: Option<[i64; 2]>,
    spill_directory: Option<PathBuf>,
    #[serde(default)]
    renamed_columns: BTreeMap<String, String>,
    #[serde(default)]
    dropped_columns: Vec<String>,
    condition: Option<ConditionSpec>,
    condition_text: Option<String>,
    #[serde(default)]
    allow_changed_condition: bool,
    left_condition_columns: Option<Vec<String>>,
    right_condition_columns: Option<Vec<String>>,
}

const COMMON_FIELDS: [&str; 13] = [
    "operator",
    "max_parallelism",
    "memory_limit_bytes",
    "max_output_rows",
    "key_groups",
    "spill_directory",
    "renamed_columns",
    "dropped_columns",
    "condition",
    "condition_text",
    "allow_changed_condition",
    "left_condition_columns",
    "right_condition_columns",
];

/// An operator as its spec describes it.
pub(super) struct Parsed {
    pub name: &'static str,
    pub setup: Setup,
    pub memory_limit_bytes: Option<u64>,
    pub max_output_rows: usize,
    pub configured: Configured,
    pub column_changes: ColumnChanges,
    /// None unless the operator is a join.
    pub condition: Option<ConditionCheck>,
    /// The condition, if the spec has it as an expression.
    pub test: Option<JoinCondition>,
}

/// Builds the one of `operators` that a spec names.
pub(super) fn parse(
    operators: &[(&'static str, Builder)],
    mut fields: Map<String, Value>,
    inputs: &[SchemaRef],
    version: u64,
) -> Result<Parsed> {
    let common: Common =
        read_fields(COMMON_FIELDS.iter().filter_map(|f| fields.remove_entry(*f)).collect())
            .map_err(|error| error.within("operator spec"))?;
    let Some(&(name, builder)) = operators.iter().find(|(name, _)| *name == common.operator) else {
        let known: Vec<_> = operators.iter().map(|(name, _)| *name).collect();
        let (given, known) = (common.operator, known.join(", "));
        let cause = format!("unknown operator '{given}'; expected one of {known}");
        return Err(Error::invalid_argument(cause));
    };
    let named = |error: Error| error.within(name);
    let max_parallelism = common.max_parallelism.unwrap_or(128);
    check_max_parallelism(max_parallelism.into()).map_err(named)?;
    let key_groups =
        common.key_groups.map(|[first, last]| key_group_range(first, last, max_parallelism));
    let key_groups = key_groups.transpose().map_err(|error| named(error.within("key_groups")))?;
    if common.spill_directory.as_ref().is_some_and(|path| path.as_os_str().is_empty()) {
        return Err(named(Error::invalid_argument("spill_directory must not be empty")));
    }
    let column_changes =
        ColumnChanges::new(common.renamed_columns, common.dropped_columns).map_err(named)?;
    let is_join = inputs.len() == 2;
    if !is_join && (common.condition_text.is_some() || common.allow_changed_condition) {
        let cause = "condition_text and allow_changed_condition are only for a join";
        return Err(named(Error::invalid_argument(cause)));
    }
    let condition_columns = [common.left_condition_columns, common.right_condition_columns];
    if !is_join && condition_columns.iter().any(Option::is_some) {
        let cause = "left_condition_columns and right_condition_columns are only for a join";
        return Err(named(Error::invalid_argument(cause)));
    }
    let describes_callback =
        common.condition_text.is_some() || condition_columns.iter().any(Option::is_some);
    if common.condition.is_some() && (!is_join || describes_callback) {
        let cause = "condition is only for a join, and takes the place of condition_text, \
                     left_condition_columns and right_condition_columns";
        return Err(named(Error::invalid_argument(cause)));
    }
    let inputs: Vec<_> = inputs.iter().map(without_kind_column).collect::<Result<_>>()?;
    let columns = inputs.iter().map(columns_by_name).collect();
    let mut setup = Setup {
        inputs,
        max_parallelism,
        key_groups,
        spill_directory: common.spill_directory,
        version,
        condition_columns: [None, None],
        columns,
    };
    for (side, names) in condition_columns.iter().enumerate() {
        let field = ["left_condition_columns", "right_condition_columns"][side];
        let found = names.as_ref().map(|names| setup.columns(side, field, names));
        setup.condition_columns[side] = found.transpose().map_err(named)?;
    }
    let (mut text, mut test) = (common.condition_text, None);
    if let Some(spec) = common.condition {
        let bound = spec.bind(&setup.inputs).map_err(|error| named(error.within("condition")))?;
        setup.condition_columns = bound.columns.map(Some);
        (text, test) = (Some(bound.text), Some(bound.test));
    }
    let condition = is_join.then(|| ConditionCheck::new(text, common.allow_changed_condition));
    Ok(Parsed {
        name,
        configured: builder(fields, &setup).map_err(named)?,
        setup,
        column_changes,
        condition,
        test,
        memory_limit_bytes: common.memory_limit_bytes,
        max_output_rows: common.max_output_rows.map_or(1 << 16, NonZeroUsize::get),
    })
}

/// An inclusive range among `count` key groups.
pub(super) fn key_group_range(first: i64, last: i64, count: u32) -> Result<RangeInclusive<u16>> {
    if 0 <= first && first <= last && last < count.into() {
        return Ok(first as u16..=last as u16);
    }
    let top = count - 1;
    Err(Error::invalid_argument(format!(
        "key groups {first} to {last} are not a range within 0 to {top}"
    )))
}

fn columns_by_name(schema: &SchemaRef) -> HashMap<String, Option<usize>> {
    let mut columns = HashMap::new();
    for (index, field) in schema.fields().iter().enumerate() {
        columns
            .entry(field.name().clone())
            .and_modify(|known| *known = None)
            .or_insert(Some(index));
    }
    columns
}

fn read_fields<T: DeserializeOwned>(fields: Map<String, Value>) -> Result<T> {
    serde_path_to_error::deserialize(Value::Object(fields))
        .map_err(|error| Error::invalid_argument(error.to_string()))
}

//! Reads an operator's JSON spec.

mod setup;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use arrow_schema::SchemaRef;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(super) use setup::Setup;
use setup::columns_by_name;

use super::OPERATORS;
use super::column_changes::ColumnChanges;
use super::condition::{ConditionCheck, ConditionSpec, JoinCondition};
use super::effect::{Effect, Rows};
use super::logic::Built;
use crate::changelog::without_kind_column;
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

    /// By default each row of the output is one of the input's, and leaves in time.
    fn effect(&self) -> Effect {
        Effect::of(Rows::Kept)
    }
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

/// An operator, and its own fields of the spec with their defaults.
pub(super) struct Configured {
    pub built: Built,
    pub effect: Effect,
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
            let (built, effect) = (spec.build(setup)?, spec.effect());
            Ok(Configured { built, effect, fields, may_change: S::MAY_CHANGE })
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

/// Builds the operator that a spec names.
pub(super) fn parse(
    mut fields: Map<String, Value>,
    inputs: &[SchemaRef],
    version: u64,
) -> Result<Parsed> {
    let common: Common =
        read_fields(COMMON_FIELDS.iter().filter_map(|f| fields.remove_entry(*f)).collect())
            .map_err(|error| error.within("operator spec"))?;
    let Some(&(name, builder)) = OPERATORS.iter().find(|(name, _)| *name == common.operator) else {
        let known: Vec<_> = OPERATORS.iter().map(|(name, _)| *name).collect();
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

fn read_fields<T: DeserializeOwned>(fields: Map<String, Value>) -> Result<T> {
    serde_path_to_error::deserialize(Value::Object(fields))
        .map_err(|error| Error::invalid_argument(error.to_string()))
}

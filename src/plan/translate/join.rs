//! The four joins of two streams.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::calc::{Item, check_inputs};
use super::window::Windowing;
use super::{FlinkNode, Flow, Translator};
use crate::error::{Error, Result};
use crate::function::Expression;
use crate::plan::graph::StepId;
use crate::plan::job::Changelog;
use crate::plan::names::Names;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct JoinSpec {
    join_type: String,
    left_keys: Vec<usize>,
    right_keys: Vec<usize>,
    /// For each pair of keys, true for SQL's `=`.
    filter_nulls: Vec<bool>,
    non_equi_condition: Option<Expression>,
}

impl JoinSpec {
    fn null_safe(&self) -> Vec<bool> {
        self.filter_nulls.iter().map(|filters| !filters).collect()
    }
}

impl Translator<'_> {
    /// The two inputs, of which the right one has no name of the left.
    fn sides(&mut self) -> Result<[StepId; 2]> {
        let [left, right] = self.inputs()?;
        let right = self.unshuffled(right);
        // In a self-join all names get a mark, so that none depends on which columns the left side has.
        let is_self_join = !self.node.tables[0].is_disjoint(&self.node.tables[1]);
        let taken: HashSet<_> = self.graph.steps[left].column_names().collect();
        let mut names = Names::beside(self.columns(left).iter().chain(self.columns(right)));
        let items =
            self.columns(right).iter().enumerate().map(|(index, column)| {
                match is_self_join || taken.contains(&column.name) {
                    true => Item::column(index).named(names.fresh(&format!("{}'", column.name))),
                    false => Item::column(index),
                }
            });
        let items = Vec::from_iter(items);
        Ok([left, self.calc(right, None, items)?])
    }

    /// Completes `spec` with what all joins have.
    fn join(
        &mut self,
        mut spec: Value,
        join: JoinSpec,
        [left, right]: [StepId; 2],
    ) -> Result<Flow> {
        spec["left_key_columns"] = self.names(left, &join.left_keys)?.into();
        spec["right_key_columns"] = self.names(right, &join.right_keys)?.into();
        spec["join_type"] = json!(join.join_type);
        let mut filter = None;
        match join.non_equi_condition {
            // An operator does not call the host's functions.
            Some(condition) if !condition.host_functions().is_empty() => {
                if join.join_type != "INNER" {
                    let cause = "only the condition of an inner join can call a user's function";
                    return Err(Error::unsupported(cause));
                }
                filter = Some(condition);
            }
            Some(condition) => {
                let columns = [self.columns(left), self.columns(right)].concat();
                check_inputs(&condition, &columns)?;
                let settings = &self.settings.expressions;
                spec["condition"] = json!({
                    "expression": condition,
                    "time_zone": settings.time_zone,
                    "legacy_cast": settings.legacy_cast,
                });
            }
            None => {}
        }
        let step = self.operator(spec, &[left, right])?;
        self.filter(step, filter).map(Flow::Rows)
    }

    /// The upsert key by which a side of a regular join best finds its rows.
    fn unique_key(
        &self,
        input: StepId,
        upsert_keys: Option<&[Vec<usize>]>,
        join_key: &[usize],
    ) -> Result<Option<Vec<String>>> {
        let join_key: HashSet<_> = join_key.iter().collect();
        let takes_upserts = |key: &[usize]| join_key.is_subset(&key.iter().collect());
        let usable = upsert_keys.into_iter().flatten().filter(|key| !key.is_empty());
        let best = match self.stream(input).changelog {
            // Nothing has to find these rows, and they are stored faster with no key.
            Changelog::Append => None,
            Changelog::Retract => usable.min_by_key(|key| (key.len(), *key)),
            Changelog::Upsert => usable.min_by_key(|key| (!takes_upserts(key), key.len(), *key)),
        };
        best.map(|key| self.names(input, key)).transpose()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct RegularJoin {
    join_spec: JoinSpec,
    left_upsert_keys: Option<Vec<Vec<usize>>>,
    right_upsert_keys: Option<Vec<Vec<usize>>>,
}

impl FlinkNode for RegularJoin {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        let ([left, right], join) = (translator.sides()?, self.join_spec);
        let (left_keys, right_keys) =
            (self.left_upsert_keys.as_deref(), self.right_upsert_keys.as_deref());
        let spec = json!({
            "operator": "join",
            "null_safe": join.null_safe(),
            "left_unique_key": translator.unique_key(left, left_keys, &join.left_keys)?,
            "right_unique_key": translator.unique_key(right, right_keys, &join.right_keys)?,
            "left_input_changelog": translator.input_changelog(left),
            "right_input_changelog": translator.input_changelog(right),
            "left_state_ttl_ms": translator.ttl_ms(0)?,
            "right_state_ttl_ms": translator.ttl_ms(1)?,
        });
        translator.join(spec, join, [left, right])
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct IntervalJoin {
    interval_join_spec: IntervalJoinSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct IntervalJoinSpec {
    join_spec: JoinSpec,
    window_bounds: Bounds,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Bounds {
    is_event_time: bool,
    left_lower_bound: i64,
    left_upper_bound: i64,
    left_time_index: usize,
    right_time_index: usize,
}

impl FlinkNode for IntervalJoin {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        let IntervalJoinSpec { join_spec: join, window_bounds: bounds } = self.interval_join_spec;
        let [left, right] = translator.sides()?;
        let time =
            |input, index| bounds.is_event_time.then(|| translator.name(input, index)).transpose();
        let spec = json!({
            "operator": "interval_join",
            "null_safe": join.null_safe(),
            "left_time": time(left, bounds.left_time_index)?,
            "right_time": time(right, bounds.right_time_index)?,
            "lower_bound_ms": bounds.left_lower_bound,
            "upper_bound_ms": bounds.left_upper_bound,
        });
        translator.join(spec, join, [left, right])
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct TemporalJoin {
    join_spec: JoinSpec,
    left_time_attribute_index: usize,
    /// Negative on processing time.
    right_time_attribute_index: i64,
    #[serde(rename = "isTemporalFunctionJoin")]
    _is_written_as_a_function: bool,
}

impl FlinkNode for TemporalJoin {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        let right_time = usize::try_from(self.right_time_attribute_index).map_err(|_| {
            Error::unsupported("a temporal join on processing time is not supported")
        })?;
        if self.join_spec.filter_nulls.contains(&false) {
            return Err(Error::unsupported("the keys of a temporal join must be compared with ="));
        }
        let [left, right] = translator.sides()?;
        let spec = json!({
            "operator": "temporal_join",
            "left_time": translator.name(left, self.left_time_attribute_index)?,
            "right_time": translator.name(right, right_time)?,
            "state_ttl_ms": translator.ttl_ms(0)?,
        });
        translator.join(spec, self.join_spec, [left, right])
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WindowJoin {
    join_spec: JoinSpec,
    left_windowing: Windowing,
    right_windowing: Windowing,
}

impl FlinkNode for WindowJoin {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        let [left, right] = translator.sides()?;
        let spec = json!({
            "operator": "window_join",
            "null_safe": self.join_spec.null_safe(),
            "left_window_end": self.left_windowing.end_column(translator, left)?,
            "right_window_end": self.right_windowing.end_column(translator, right)?,
            "time_zone": self.left_windowing.time_zone(translator),
        });
        translator.join(spec, self.join_spec, [left, right])
    }
}

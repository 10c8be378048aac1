//! Flink's OverAggregate: emits each row with the results of some calls over its *frame*, which is the rows of
//! its key up to itself, or the last of those.
//!
//! A key is a group, from which a row is retracted when it leaves the frame.

mod arrival;
mod positional;
mod waiting;

use positional::Positional;
use serde::{Deserialize, Serialize};

use super::call_spec::CallSpec;
use super::calls::{Calls, StoredOperands};
use super::planner::Planner;
use crate::error::{Error, Result};
use crate::operator::description::{Changelog, Description, InputDescription, Origin};
use crate::operator::effect::{self, Effect};
use crate::operator::event_time::TimeColumn;
use crate::operator::keyed::Plan;
use crate::operator::logic::Built;
use crate::operator::output::{Output, Source};
use crate::operator::spec::{Setup, Spec, ttl_ms};
use crate::state::group::{Group, GroupFormat, GroupRef};
use crate::state::{Columns, Deadline, Key, ListState, Pick, Position, Row, Rows};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct OverAggregateSpec {
    #[serde(default)]
    key_columns: Vec<String>,
    time_column: Option<String>,
    frame: Extent,
    #[serde(default)]
    aggregates: Vec<CallSpec>,
    state_ttl_ms: Option<i64>,
}

/// How far a frame reaches back. Without a number it is unbounded.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
enum Extent {
    Rows { preceding: Option<i64> },
    Range { preceding_ms: Option<i64> },
}

impl Extent {
    fn is_bounded(self) -> bool {
        let (Self::Rows { preceding } | Self::Range { preceding_ms: preceding }) = self;
        preceding.is_some()
    }

    fn check(self) -> Result<()> {
        let (field, value) = match self {
            Self::Rows { preceding: Some(rows @ ..0) } => ("preceding", rows),
            Self::Range { preceding_ms: Some(ms @ ..0) } => ("preceding_ms", ms),
            _ => return Ok(()),
        };
        Err(Error::invalid_argument(format!("{field} must not be negative, but is {value}")))
    }
}

/// The picks of a change name its key, its other columns, and its results.
const RESULTS: usize = 2;

impl Spec for OverAggregateSpec {
    const MAY_CHANGE: &[&str] = &["aggregates"];

    fn build(&self, setup: &Setup) -> Result<Built> {
        self.frame.check().map_err(|error| error.within("frame"))?;
        let (schema, keys) =
            (&setup.inputs[0], setup.columns(0, "key_columns", &self.key_columns)?);
        let time = TimeColumn::if_named(setup, 0, "time_column", &self.time_column)?;
        let ttl = ttl_ms("state_ttl_ms", self.state_ttl_ms)?;
        let is_bounded_range = matches!(self.frame, Extent::Range { preceding_ms: Some(_) });
        let (waits, time_index) =
            (time.is_some() || is_bounded_range, time.as_ref().map(TimeColumn::index));

        // The planner refuses the names that are not those of one column.
        let names = self.aggregates.iter().flat_map(CallSpec::columns);
        let read = in_order(names.filter_map(|name| setup.column(0, "", name).ok()));
        let others = setup.other_columns(0, &keys, &[]).0;
        let all = in_order(others.into_iter().chain(read.iter().copied()));
        let mut plan = Plan::new(setup, &[&keys])?;
        let (key, payload) = (plan.key(0), plan.columns(0, &all));
        let sources = [plan.output.source(&key, 0), plan.output.source(&payload, 1)];
        plan.output.show_input(schema, 0..schema.fields().len(), &sources, false);
        plan.output.metadata = schema.metadata().clone();
        let stored = if waits { payload.clone() } else { plan.columns(0, &read) };

        // Only this frame has the TTL of other operators, under which distinct values expire one by one.
        let has_usual_ttl = !waits && !self.frame.is_bounded();
        plan.state.ttl_ms = ttl.filter(|_| has_usual_ttl);
        let (rows, mut positional) = (plan.state.values.add("the number of rows"), Vec::new());
        let plan_positional = |plan: &mut Plan, call: &CallSpec| {
            let (new, origin) = Positional::new(plan, call, stored.layout(), &positional)?;
            positional.push(new);
            Ok(origin)
        };
        let is_append_only = !self.frame.is_bounded();
        let planned =
            Planner::new(&mut plan, &mut GroupFormat::of_keys(), rows, is_append_only, RESULTS)
                .plan_over(&self.aggregates, is_append_only.then_some(plan_positional))?;
        let deadline = (!has_usual_ttl)
            .then(|| plan.state.expire_at_deadline(ttl.filter(|_| !is_bounded_range)));

        let compared = planned.compared.into_iter().chain(time_index);
        let input = InputDescription::keyed(&keys, compared, Changelog::Append);
        let description = Description {
            inputs: vec![InputDescription { time_column: time_index, ..input }],
            changelog: Changelog::Append,
            unique_key: None,
            origins: Origin::all(0, schema).chain(planned.origins).collect(),
        };
        let frame = Frame {
            extent: self.frame,
            operands: planned.calls.operands_in(stored.layout()),
            calls: planned.calls,
            positional,
            deadline,
            copy: Rows::new(stored.layout().size()),
            stored,
        };
        if waits {
            return waiting::build(plan, frame, time, sources, description);
        }
        if all.len() > read.len() {
            plan.only_carry(&payload);
        }
        arrival::build(plan, frame, description)
    }

    fn effect(&self) -> Effect {
        Effect { computes_times: false, ..Effect::of(effect::Rows::Kept) }
    }
}

fn in_order(columns: impl Iterator<Item = usize>) -> Vec<usize> {
    Vec::from_iter(std::collections::BTreeSet::from_iter(columns))
}

/// The sources of a row's key and of its other columns.
type Sources = [Source; 2];

/// The calls over the frame of a key.
struct Frame {
    extent: Extent,
    /// The columns of the rows that it gets.
    stored: Columns,
    operands: StoredOperands,
    calls: Calls,
    positional: Vec<Positional>,
    /// None under the TTL of other operators.
    deadline: Option<Deadline>,
    /// A stored row, while its key changes. Scratch space.
    copy: Rows,
}

impl Frame {
    #[inline(always)]
    fn renew(&self, key: &mut Key) {
        match self.deadline {
            Some(deadline) => key.put_off(deadline),
            None => key.renew(),
        }
    }

    /// Whether a frame of rows has no room for another.
    #[inline(always)]
    fn is_full(&self, key: &Key) -> bool {
        matches!(self.extent, Extent::Rows { preceding: Some(rows) } if key[self.calls.rows] > rows as u64)
    }

    #[inline(always)]
    fn update(&self, key: &mut Key, row: Row, leaves: bool) {
        self.calls.update_stored(&mut Group::of_key(key.reborrow()), (&self.operands, row), leaves);
    }

    /// Lets a row in one of the key's lists enter the frame, or leave it.
    #[inline(always)]
    fn update_at(&mut self, key: &mut Key, list: ListState, at: Position, leaves: bool) {
        let Some(entry) = key.list(list).get(at) else { return };
        self.copy.clear();
        self.copy.push(entry.row);
        self.update(key, self.copy.get(0), leaves);
    }

    /// Copies the results of the next row to be emitted, and returns their pick. `ties` says that it has the
    /// time of the row before.
    #[inline(always)]
    fn results(&self, key: &mut Key, row: Row, ties: bool, out: &mut Output) -> Result<Pick> {
        self.calls.results(GroupRef::of_key(key.read()), out)?;
        self.positional.iter().for_each(|call| call.next(key, row, ties, out));
        Ok(out.next_copy())
    }
}

//! Flink's operators on tumbling, hopping, cumulating and session windows, and here its window aggregation.
//!
//! Each row is added to one *slice* of time. A tumbling window is one slice, which has a table of its own.
//! Hopping and cumulating windows share theirs, which are entries of their key; so is each session. Slices and
//! timers are in local time, and so is the progress that the watermark or the clock is turned into.

mod assign;
mod assign_sessions;
mod bounds;
mod deduplicate;
mod sessions;
mod shape;
mod shared_slices;
mod totals;
mod tumbling;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, TimeUnit};
pub(super) use assign::WindowAssignSpec;
use bounds::{Bounds, ShownBounds};
pub(super) use deduplicate::WindowDeduplicateSpec;
use serde::{Deserialize, Serialize};
use shape::{Slicing, WindowShape, WindowSpec};

use super::aggregate::{CallSpec, Calls, Local, LocalWindows, Phase, Planner};
use super::clock::{self, Clock, Zone};
use super::context::{Context, Counters};
use super::description::{Changelog, Description, InputChangelog, InputDescription, Origin};
use super::effect::{Effect, Rows};
use super::event_time::{TimeColumn, read_times};
use super::keyed::Plan;
use super::logic::Built;
use super::output::{Output, Source};
use super::spec::{Setup, Spec};
use crate::error::{Error, Result};
use crate::kind::RowKind;
use crate::state::group::{Group, GroupFormat, GroupRef};
use crate::state::{InputRow, Key, Row, Timer, Value};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WindowAggregateSpec {
    #[serde(default)]
    key_columns: Vec<String>,
    time_column: Option<String>,
    window_end_column: Option<String>,
    window: WindowSpec,
    time_zone: Option<String>,
    #[serde(default)]
    input_changelog: InputChangelog,
    #[serde(default)]
    aggregates: Vec<CallSpec>,
    phase: Option<Phase>,
    #[serde(skip_serializing)]
    window_time_column: Option<String>,
}

const ROWS: &str = "the number of rows";

impl Spec for WindowAggregateSpec {
    const MAY_CHANGE: &[&str] = &["aggregates"];

    fn build(&self, setup: &Setup) -> Result<Built> {
        let plan = Plan::new(setup, &[&setup.columns(0, "key_columns", &self.key_columns)?])?;
        let is_assigned = self.window_end_column.is_some();
        if is_assigned && self.time_column.is_some() {
            return Err(Error::invalid_argument(
                "give time_column or window_end_column, but not both",
            ));
        }
        let shape = if is_assigned { self.window.any_shape() } else { self.window.shape() };
        match shape.map_err(|error| error.within("window"))? {
            WindowShape::Session { .. } if self.phase.is_some() => Err(Error::invalid_argument(
                "session windows have no slices, so they run only in one phase",
            )),
            _ if self.phase.is_some() && !is_assigned && self.time_column.is_none() => {
                Err(Error::invalid_argument("windows on processing time run only in one phase"))
            }
            WindowShape::Sliced(slicing) if self.phase == Some(Phase::Local) => {
                let windows = self.local_windows(setup, slicing)?;
                Local::build(plan, &self.aggregates, self.input_changelog, windows)
            }
            WindowShape::Sliced(slicing)
                if is_assigned || matches!(self.window, WindowSpec::Tumble { .. }) =>
            {
                tumbling::build(self, plan, slicing)
            }
            WindowShape::Sliced(slicing) => shared_slices::build(self, plan, slicing),
            WindowShape::Session { .. } if is_assigned => Err(Error::invalid_argument(
                "window_end_column does not tell where a session starts: give time_column instead",
            )),
            WindowShape::Session { gap } => sessions::build(self, plan, gap),
        }
    }

    fn effect(&self) -> Effect {
        let starts_differ = !matches!(self.window, WindowSpec::Cumulate { .. });
        Effect {
            window_ends: [self.window_end_column.clone(), None],
            ..Effect::of(Rows::Windows { starts_differ })
        }
    }
}

impl WindowAggregateSpec {
    fn local_windows(&self, setup: &Setup, slicing: Slicing) -> Result<Option<LocalWindows>> {
        let time = LocalTime::new(setup, &self.time_column, &self.time_zone)?;
        let ends = TimeColumn::if_named(setup, 0, "window_end_column", &self.window_end_column)?;
        let column = time.index().or(ends.as_ref().map(TimeColumn::index));
        let read_slices =
            Box::new(move |record: &_, context: &_, times: &mut Vec<i64>| match &ends {
                Some(ends) => {
                    ends.read_window_ends(record, times).and_then(|()| slicing.check_starts(times))
                }
                None => time
                    .read(WindowShape::Sliced(slicing), record, context, times)
                    .map(|()| slicing.turn_into_slices(times, 0)),
            });
        Ok(column.map(|column| LocalWindows { column, read_slices }))
    }

    /// Declares the calls, for groups that count their rows in `rows`, and the output.
    fn plan(
        &self,
        plan: &mut Plan,
        groups: &mut GroupFormat,
        rows: Value<u64>,
    ) -> Result<(Windows, Description)> {
        let (setup, keys) = (plan.setup, Vec::from_iter(plan.key(0).layout().columns()));
        let time = LocalTime::new(setup, &self.time_column, &self.time_zone)?;
        let end_column =
            TimeColumn::if_named(setup, 0, "window_end_column", &self.window_end_column)?;
        let (time_index, end_index) = (time.index(), end_column.as_ref().map(TimeColumn::index));
        plan.options.clock =
            Some(Clock::new(time_index.or(end_index).is_some(), time.zone.clone()));

        let (key, is_append_only) =
            (plan.show_key(0), self.input_changelog == InputChangelog::Append);
        let planned = Planner::new(plan, groups, rows, is_append_only, 0)
            .plan(&self.aggregates, self.phase)?;
        let first_bound = plan.output.width();
        let instant =
            DataType::Timestamp(TimeUnit::Millisecond, time.zone.as_ref().map(|_| "UTC".into()));
        let time_type =
            time_index.map_or(&instant, |column| setup.inputs[0].field(column).data_type());
        let bounds = Bounds::new(
            self.window_time_column.as_deref().map(|name| (name, time_type)),
            time.zone.clone(),
        );
        bounds.check_time_name(plan.output.fields().iter())?;
        let computed = vec![None; bounds.fields.len()];
        let bounds = bounds.show(&mut plan.output, 0);
        let compared = planned.compared.into_iter().chain(time_index).chain(end_index);
        let described = InputDescription::keyed(&keys, compared, self.input_changelog.into())
            .reading_only(&setup.inputs[0], self.aggregates.iter().flat_map(CallSpec::columns));
        let description = Description {
            inputs: vec![InputDescription {
                time_column: time_index,
                ..Phase::describe(self.phase, described)
            }],
            changelog: Changelog::Append,
            unique_key: Some((0..keys.len()).chain([first_bound, first_bound + 1]).collect()),
            origins: Origin::of(0, &keys).chain(planned.origins).chain(computed).collect(),
        };
        Ok((Windows { time, end_column, calls: planned.calls, key, bounds }, description))
    }
}

/// Whether the window that ends at `end` is over.
#[inline(always)]
fn is_over(end: i64, progress: i64) -> bool {
    end.wrapping_sub(1) <= progress
}

/// Where the times of rows come from.
struct LocalTime {
    /// None on processing time.
    column: Option<TimeColumn>,
    zone: Option<Zone>,
}

impl LocalTime {
    fn new(setup: &Setup, column: &Option<String>, zone: &Option<String>) -> Result<Self> {
        let zone = zone.as_deref().map(Zone::named).transpose()?;
        Ok(Self { column: TimeColumn::if_named(setup, 0, "time_column", column)?, zone })
    }

    fn index(&self) -> Option<usize> {
        self.column.as_ref().map(TimeColumn::index)
    }

    fn clock(&self) -> Clock {
        Clock::new(self.column.is_some(), self.zone.clone())
    }

    /// Makes `times` the local time of each row, and refuses one whose windows overflow.
    fn read(
        &self,
        shape: WindowShape,
        record: &RecordBatch,
        context: &Context,
        times: &mut Vec<i64>,
    ) -> Result<()> {
        read_times(self.column.as_ref(), record, context.now, times)?;
        self.zone.iter().try_for_each(|zone| zone.make_local(times))?;
        shape.check_bounds(times)
    }
}

/// What the aggregation of all types of window has.
struct Windows {
    time: LocalTime,
    /// It stands in for the time, if rows carry their window.
    end_column: Option<TimeColumn>,
    calls: Calls,
    key: Source,
    bounds: ShownBounds,
}

impl Windows {
    /// Adds a row to a slice or a session, or retracts it.
    #[inline(always)]
    fn add(&self, group: &mut Group, row: InputRow, counters: &mut Counters) {
        counters.unmatched_retractions += u64::from(self.calls.update(group, row));
    }

    /// Emits the row of a window, unless it has none, and returns whether it did.
    #[inline(always)]
    fn emit(&self, key: Row, group: GroupRef, bounds: [i64; 2], out: &mut Output) -> Result<bool> {
        self.emit_with(
            key,
            group,
            bounds,
            out,
            #[inline(always)]
            |out| self.calls.results(group, out),
        )
    }

    /// The same where `results` copies the results of the calls.
    #[inline(always)]
    fn emit_with(
        &self,
        key: Row,
        group: GroupRef,
        bounds: [i64; 2],
        out: &mut Output,
        results: impl FnOnce(&mut Output) -> Result<()>,
    ) -> Result<bool> {
        if group[self.calls.rows] == 0 {
            return Ok(false);
        }
        results(out)?;
        self.bounds.copy(out, bounds);
        let key = out.copy(self.key, key);
        out.push(RowKind::Insert, [key]);
        Ok(true)
    }
}

/// For a key whose one timer is the last millisecond of its next window: makes that no later than `end`.
#[inline(always)]
fn fire_by(key: &mut Key, end: i64, context: &mut Context) {
    clock::fire_by(key, end.wrapping_sub(1), context);
}

/// Moves the timer of such a key on to the window with this end, or else drops the key.
#[inline(always)]
fn fire_next(key: &mut Key, fired: Timer, end: Option<i64>) {
    match end.map(|end| Timer { time: end.wrapping_sub(1), ..fired }).filter(|&next| next > fired) {
        Some(next) => key.set_timer(Some(next)),
        None => key.clear(),
    }
}

//! Adds its session to each row. A key keeps just its rows, by their times: a session is a run of them
//! that are at most a gap apart.
//!
//! A key's timer is the last millisecond that its first session is known to reach. It is put off when it
//! comes due, and is not moved when a row extends that session.

use arrow_array::RecordBatch;

use super::bounds::{Bounds, ShownBounds};
use super::shape::WindowShape;
use super::{LocalTime, fire_by, fire_next, is_over};
use crate::error::Result;
use crate::kind::RowKind;
use crate::operator::context::Context;
use crate::operator::description::Description;
use crate::operator::keyed::{Firing, Plan, Rule, Step};
use crate::operator::logic::Built;
use crate::operator::output::Flow;
use crate::operator::spec::Setup;
use crate::operator::split::Split;
use crate::state::{
    Batch, InOrderOf, List, ListFormat, ListState, Retraction, Timers, Value, sort_key,
};

struct AssignSessions {
    time: LocalTime,
    gap: i64,
    split: Split,
    bounds: ShownBounds,
    /// The rows that wait, each with its number in the order of arrival and its kind.
    waiting: ListState,
    arrival: Value<u64>,
    kind: Value<u64>,
    due_rows: InOrderOf,
}

pub(super) fn build(
    setup: &Setup,
    keys: &[usize],
    time: LocalTime,
    gap: i64,
    bounds: Bounds,
    description: Description,
) -> Result<Built> {
    let mut plan = Plan::new(setup, &[keys])?;
    (plan.state.timers, plan.options.clock) = (Timers::OfStoredRows, Some(time.clock()));
    let (split, bounds) = (Split::new(&mut plan, &[]), bounds.show(&mut plan.output, 2));
    let mut rows = ListFormat::sorted("waiting rows", &split.payload);
    rows.feed.retraction = Retraction::Adds;
    let (arrival, kind) = (rows.values.add("arrival"), rows.values.add("kind"));
    let (waiting, due_rows) = (plan.state.list(rows), InOrderOf::default());
    plan.build(
        AssignSessions { time, gap, split, bounds, waiting, arrival, kind, due_rows },
        description,
    )
}

/// The end of the session that reaches at least to `end`.
fn session_end(rows: List, gap: i64, mut end: i64) -> i64 {
    let last_by = |time| rows.last_up_to(sort_key(time));
    while let Some(later) =
        last_by(end).map(|row| row.time().saturating_add(gap)).filter(|&it| it > end)
    {
        end = later;
    }
    end
}

impl Rule for AssignSessions {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, context: &Context) -> Result<()> {
        batch.store_where(|_, _| true);
        self.time.read(WindowShape::Session { gap: self.gap }, record, context, &mut batch.times)
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(|row, mut key, _, context| {
            let (time, end) = (row.time(), row.time() + self.gap);
            if key.list(self.waiting).at_times(time.saturating_sub(self.gap)..=end).next().is_none()
            {
                if is_over(end, context.progress) {
                    context.counters.late_rows += 1;
                    return Ok(());
                }
                fire_by(&mut key, end, context);
            }
            let (mut rows, time) = (key.list_mut(self.waiting), sort_key(time));
            rows.insert(rows.read().end_of(time), time, row.get(&self.split.payload), |values| {
                (values[self.arrival], values[self.kind]) =
                    (context.next_sequence(), row.kind() as u64)
            });
            Ok(())
        })
    }

    fn on_timers(&mut self, firing: Firing) -> Flow {
        firing.each_key(|mut key, timer, out, _| {
            let rows = key.list(self.waiting);
            let end = session_end(rows, self.gap, timer.time.saturating_add(1));
            let Some(first) = rows.first().filter(|_| is_over(end, timer.time)) else {
                fire_next(&mut key, timer, Some(end));
                return Ok(());
            };
            out.scan_while(|out, index| {
                let Some(entry) = self.due_rows.nth(rows, sort_key(end), self.arrival, index)
                else {
                    return Ok(false);
                };
                let [key, row] = self.split.copy(out, key.read(), entry.row);
                let window = self.bounds.copy(out, [first.time(), end]);
                out.push(RowKind::from_checked(entry[self.kind] as i8), [key, row, window]);
                Ok(true)
            })?;
            let mut rows = key.list_mut(self.waiting);
            rows.remove_before(rows.read().end_of(sort_key(end)));
            let next = rows.read().first().map(|first| first.time().saturating_add(self.gap));
            fire_next(&mut key, timer, next);
            Ok(())
        })
    }
}

//! OVER where a row waits for its time: on event time, and in a bounded range of processing time.
//!
//! A key has one list in the order of time: the rows of its frame if that is bounded, and then those that wait.
//! Its timer is the first that waits. With none, it is the time at which a bounded range is forgotten.

use arrow_array::RecordBatch;

use super::{Extent, Frame, Sources};
use crate::error::Result;
use crate::kind::RowKind;
use crate::operator::clock::{Clock, fire_by};
use crate::operator::context::Context;
use crate::operator::description::Description;
use crate::operator::event_time::{TimeColumn, read_times};
use crate::operator::keyed::{Firing, Plan, Rule, Step};
use crate::operator::logic::Built;
use crate::operator::output::{Flow, Output, Stop};
use crate::state::{
    Batch, InputRow, Key, ListFormat, ListState, Position, Rows, Timer, Timers, Value, sort_key,
    sorted_number,
};

/// How far the firing of a key has got in its list, which stays as it is until that is over.
#[derive(Clone, Copy)]
struct Walk {
    /// The first row of the frame, and the next row to emit.
    oldest: Position,
    next: Position,
    /// How many rows from `next` on have entered the frame.
    entered: usize,
}

struct OverWaiting {
    frame: Frame,
    /// None on processing time.
    time: Option<TimeColumn>,
    sources: Sources,
    rows: ListState,
    /// The sort key of the time of the last row that the key has emitted.
    last: Value<u64>,
    paused: Option<Walk>,
    /// The row that is being emitted. Scratch space.
    current: Rows,
}

pub(super) fn build(
    mut plan: Plan,
    frame: Frame,
    time: Option<TimeColumn>,
    sources: Sources,
    description: Description,
) -> Result<Built> {
    let state = &mut plan.state;
    let rows = state.list(ListFormat::sorted("the rows", &frame.stored));
    let last = state.values.add("the time of the last row");
    (state.timers, state.timer_keeps_key, state.waiting) = (Timers::OfStoredRows, true, Some(rows));
    plan.options.clock = Some(Clock::new(time.is_some(), None));
    let current = Rows::new(frame.stored.layout().size());
    plan.build(OverWaiting { frame, time, sources, rows, last, paused: None, current }, description)
}

impl OverWaiting {
    /// Keeps a row for its time. Gives nothing if it is late.
    #[inline(always)]
    fn store(&self, row: InputRow, key: &mut Key, context: &mut Context) -> Option<()> {
        let last = row.stores().then(|| key[self.last])?;
        let place = match self.time {
            Some(_) => Some(sort_key(row.time())).filter(|&place| place > last)?,
            // The clock of a restored job may be behind.
            None => sort_key(row.time()).max(last.saturating_add(1)),
        };
        let mut rows = key.list_mut(self.rows);
        rows.insert(rows.read().end_of(place), place, row.get(&self.frame.stored), |_| {});
        fire_by(key, sorted_number(place), context);
        Some(())
    }

    /// Moves the frame on to the next row, and in a range to all others of its time. As in Flink, rows leave
    /// before others enter, which shows in a sum of floats.
    #[inline(always)]
    fn advance(&mut self, key: &mut Key, walk: &mut Walk, time: i64) {
        let (rows, extent) = (self.rows, self.frame.extent);
        let time_at = |key: &Key, at| key.list(rows).get(at).map(|entry| entry.time());
        while let Some(oldest) = time_at(key, walk.oldest)
            && match extent {
                Extent::Range { preceding_ms: Some(ms) } => oldest < time.saturating_sub(ms),
                _ => self.frame.is_full(key) && walk.oldest != walk.next,
            }
        {
            self.frame.update_at(key, rows, walk.oldest, true);
            walk.oldest = key.list(rows).next(walk.oldest);
        }
        let mut at = walk.next;
        while walk.entered == 0
            || matches!(extent, Extent::Range { .. }) && time_at(key, at) == Some(time)
        {
            self.frame.update_at(key, rows, at, false);
            (at, walk.entered) = (key.list(rows).next(at), walk.entered + 1);
        }
    }

    /// Emits the rows of a key up to `until`, and returns the time of the first that still waits.
    #[inline(always)]
    fn emit(&mut self, key: &mut Key, until: i64, out: &mut Output) -> Flow<Option<i64>> {
        let mut walk = self.paused.take().unwrap_or_else(|| {
            let next = key.list(self.rows).end_of(key[self.last]);
            Walk { oldest: Position::FIRST, next, entered: 0 }
        });
        let given_key = out.copy(self.sources[0], key.read().columns());
        while let Some(entry) = key.list(self.rows).get(walk.next).filter(|it| it.time() <= until) {
            if out.is_full() && out.has_changes() {
                self.paused = Some(walk);
                return Err(Stop::Paused);
            }
            let (time, payload) = (entry.time(), out.copy(self.sources[1], entry.row));
            self.current.clear();
            self.current.push(entry.row);
            if walk.entered == 0 {
                self.advance(key, &mut walk, time);
            }
            let ties = std::mem::replace(&mut key[self.last], sort_key(time)) == sort_key(time);
            let results = self.frame.results(key, self.current.get(0), ties, out)?;
            out.push(RowKind::Insert, [given_key, payload, results]);
            (walk.next, walk.entered) = (key.list(self.rows).next(walk.next), walk.entered - 1);
        }
        let waiting = key.list(self.rows).get(walk.next).map(|entry| entry.time());
        let kept = if self.frame.extent.is_bounded() { walk.oldest } else { walk.next };
        key.list_mut(self.rows).remove_before(kept);
        Ok(waiting)
    }
}

impl Rule for OverWaiting {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, context: &Context) -> Result<()> {
        read_times(self.time.as_ref(), record, context.now, &mut batch.times)?;
        if !self.frame.extent.is_bounded() {
            batch.store_where(|batch, row| batch.times[row] > context.progress);
        }
        Ok(())
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(|row, mut key, _, context| {
            let is_late = self.store(row, &mut key, context).is_none();
            context.counters.late_rows += u64::from(is_late);
            if key.read().exists() {
                self.frame.renew(&mut key);
            }
            Ok(())
        })
    }

    fn on_timers(&mut self, firing: Firing) -> Flow {
        let (extent, watermark) = (self.frame.extent, firing.until);
        firing.each_key(|mut key, timer, out, _| {
            // As in Flink, the rows of bounded frames come in the order of time across keys too.
            let until = if extent.is_bounded() { timer.time } else { watermark };
            let waiting = self.emit(&mut key, until, out)?;
            self.frame.renew(&mut key);
            let forgotten = match extent {
                Extent::Range { preceding_ms: Some(ms) } => {
                    Some(sorted_number(key[self.last]).saturating_add(ms).saturating_add(1))
                }
                _ => None,
            };
            match waiting.or(forgotten) {
                Some(time) if time <= timer.time => key.clear(),
                next => key.set_timer(next.map(|time| Timer { time, ..timer })),
            }
            Ok(())
        })
    }
}

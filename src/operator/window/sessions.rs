//! Session windows, each of which is an entry of its key, in the order of their starts.
//!
//! A key's timer is not moved when a row extends its first session, which most rows do; it is put off when
//! it comes due.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::shape::WindowShape;
use super::{ROWS, WindowAggregateSpec, Windows, fire_by, fire_next, is_over};
use crate::error::Result;
use crate::operator::context::Context;
use crate::operator::keyed::{Firing, Plan, Rule, Step};
use crate::operator::logic::Built;
use crate::operator::output::Flow;
use crate::state::group::{Group, GroupFormat, Slices};
use crate::state::{
    Batch, InputRow, Key, List, ListFormat, Position, Row, Timers, Value, sort_key,
};

/// The values of a session.
#[derive(Clone, Copy)]
struct Session {
    end: Value<i64>,
    id: Value<u64>,
    /// How many rows and retractions it has had, which bounds the number of its values.
    weight: Value<u64>,
}

impl Session {
    /// Counts a row that reaches to `end`, which becomes the end of its session.
    #[inline(always)]
    fn extend(self, group: &mut Group, end: &mut i64) {
        *end = group[self.end].max(*end);
        (group[self.end], group[self.weight]) = (*end, group[self.weight].wrapping_add(1));
    }

    /// The last session that touches the time from `start` to `end`, or else where that one belongs.
    #[inline(always)]
    fn last_touched(self, sessions: List, start: i64, end: i64) -> Result<Position, Position> {
        let after = sessions.end_of(sort_key(end));
        let Some(at) = sessions.previous(after) else { return Err(after) };
        if sessions.get(at).is_some_and(|session| session[self.end] >= start) {
            Ok(at)
        } else {
            Err(after)
        }
    }
}

struct Sessions {
    windows: Windows,
    gap: i64,
    session: Session,
    sessions: Slices,
    /// Counts up in each key, and gives the ids.
    arrivals: Value<u64>,
}

pub(super) fn build(spec: &WindowAggregateSpec, mut plan: Plan, gap: i64) -> Result<Built> {
    let mut list = ListFormat::of_values("sessions", 0);
    let (rows, values) = (list.values.add(ROWS), &mut list.values);
    let session =
        Session { end: values.add("end"), id: values.add("id"), weight: values.add("weight") };
    let find = move |sessions: List, time: i64| {
        Some(sessions.get(session.last_touched(sessions, time, time + gap).ok()?)?[session.id])
    };
    // Rows that are less than a gap apart are in one session.
    let mut groups =
        GroupFormat::of_entries(&mut plan.state, list, Some(session.id), gap, Arc::new(find));
    let arrivals = groups.arrivals(&mut plan.state);
    plan.state.timers = Timers::OfStoredRows;
    let (windows, description) = spec.plan(&mut plan, &mut groups, rows)?;
    let sessions = groups.slices(&plan.state);
    plan.build(Sessions { windows, gap, session, sessions, arrivals }, description)
}

impl Sessions {
    /// Adds a row to the session that it opens or touches. Gives nothing if it is late.
    #[inline(always)]
    fn add(&mut self, row: InputRow, key: &mut Key, context: &mut Context) -> Option<()> {
        let (session, time) = (self.session, row.time());
        let mut end = time + self.gap;
        if !self.sessions.change_last(
            key,
            |start, last| (start..=last[session.end]).contains(&time),
            #[inline(always)]
            |group| {
                session.extend(group, &mut end);
                self.windows.add(group, row, &mut context.counters);
            },
        ) {
            let at = self.session_of(key, time, context.progress)?;
            self.sessions.change(
                key,
                at,
                #[inline(always)]
                |group| {
                    session.extend(group, &mut end);
                    self.windows.add(group, row, &mut context.counters);
                },
            );
        }
        fire_by(key, end, context);
        Some(())
    }

    /// Finds, opens or extends the session of a row at `time`, unless it is late.
    #[inline(always)]
    fn session_of(&mut self, key: &mut Key, time: i64, progress: i64) -> Option<Position> {
        let (list, session) = (self.sessions.list(), self.session);
        let (start, end) = (sort_key(time), time + self.gap);
        Some(match session.last_touched(key.list(list), time, end) {
            Ok(at) if key.list(list).get(at)?.time() <= time => at,
            Ok(at) => self.extend_backwards(key, at, time)?,
            Err(_) if is_over(end, progress) => return None,
            Err(at) => {
                key[self.arrivals] = key[self.arrivals].wrapping_add(1);
                let id = key[self.arrivals];
                key.list_mut(list).insert(at, start, Row::NONE, |values| {
                    (values[session.end], values[session.id]) = (end, id)
                });
                key.list(list).start_of(start)
            }
        })
    }

    /// Makes the session at `at` reach back to `time`, which may join it to the one before. Returns
    /// where it is then.
    fn extend_backwards(&mut self, key: &mut Key, mut at: Position, time: i64) -> Option<Position> {
        let (list, session, calls) = (self.sessions.list(), self.session, &self.windows.calls);
        let (sessions, mut start) = (key.list(list), time);
        let later = sessions.get(at)?;
        let earlier = sessions.previous(at).and_then(|at| Some((at, sessions.get(at)?)));
        if let Some((before, earlier)) = earlier.filter(|(_, earlier)| earlier[session.end] >= time)
        {
            let (end, weight) =
                (later[session.end], later[session.weight].wrapping_add(earlier[session.weight]));
            // The values of the lighter one move, so that none moves often.
            let (into, from) = if earlier[session.weight] >= later[session.weight] {
                (before, at)
            } else {
                (at, before)
            };
            start = earlier.time();
            self.sessions.merge(key, into, from, |group, other| {
                calls.merge(group, other);
                (group[session.end], group[session.weight]) = (end, weight);
            });
            at = key.list(list).start_of(sort_key(start));
        }
        Some(self.sessions.move_to(key, at, sort_key(start)))
    }
}

impl Rule for Sessions {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, context: &Context) -> Result<()> {
        self.windows.time.read(
            WindowShape::Session { gap: self.gap },
            record,
            context,
            &mut batch.times,
        )?;
        // A late row still counts if it touches a session.
        batch.store_where(|_, _| true);
        Ok(())
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(|row, mut key, _, context| {
            let is_late = self.add(row, &mut key, context).is_none();
            context.counters.late_rows += u64::from(is_late);
            Ok(())
        })
    }

    fn on_timers(&mut self, firing: Firing) -> Flow {
        let (list, end) = (self.sessions.list(), self.session.end);
        firing.each_key(|mut key, timer, out, _| {
            if let Some(first) =
                key.list(list).first().filter(|first| is_over(first[end], timer.time))
            {
                let group = self.sessions.reader().group(key.read(), first);
                self.windows.emit(key.read().columns(), group, [first.time(), first[end]], out)?;
                self.sessions.remove(&mut key, Position::FIRST);
            }
            let next = key.list(list).first().map(|first| first[end]);
            fire_next(&mut key, timer, next);
            Ok(())
        })
    }
}

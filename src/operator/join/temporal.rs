//! Flink's event-time temporal join: each left row meets the version of its key on the right that
//! held at the left row's time, once the watermark shows that no older version can still come.
//!
//! A key's timer is its earliest row, on either side, that has not been dealt with. A deleted key
//! that has no such row has a timer for the time at which it is forgotten.

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::pairs::{Half, Pair, Pairs};
use super::{JoinType, LEFT, NullSafe, RIGHT};
use crate::error::Result;
use crate::kind::RowKind;
use crate::operator::clock::Clock;
use crate::operator::condition::{Answers, Candidates};
use crate::operator::context::Context;
use crate::operator::description::{Changelog, Description, InputDescription};
use crate::operator::effect::{self, Effect};
use crate::operator::event_time::TimeColumn;
use crate::operator::keyed::{Firing, Plan, Rule, Step};
use crate::operator::logic::Built;
use crate::operator::output::{Flow, Output};
use crate::operator::spec::{Setup, Spec, on, ttl_ms};
use crate::state::{
    Batch, Columns, Deadline, Entry, EntryPer, InOrderOf, InputRow, Key, KeyRef, List, ListFormat,
    ListState, Loader, NullTest, OwnedRow, Position, Reader, Retraction, Row, Rows, StateFormat,
    Timer, Timers, Value, damaged, sort_key,
};

/// For this much event time a deleted key's marker stays, to hide older versions that arrive late.
const MARKER_LIFE_MS: i64 = 24 * 60 * 60 * 1000;

const FEW_VERSIONS: usize = 4;

#[derive(Clone, Copy, Default, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum TemporalJoinType {
    #[default]
    Inner,
    Left,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct TemporalJoinSpec {
    left_key_columns: Vec<String>,
    right_key_columns: Vec<String>,
    left_time: String,
    right_time: String,
    #[serde(default)]
    join_type: TemporalJoinType,
    #[serde(default)]
    drop_late_rows: bool,
    #[serde(default = "on", skip_serializing)]
    drop_update_before: bool,
    state_ttl_ms: Option<i64>,
}

impl Spec for TemporalJoinSpec {
    const INPUTS: usize = 2;

    fn build(&self, setup: &Setup) -> Result<Built> {
        let keys = setup.join_keys(&self.left_key_columns, &self.right_key_columns)?;
        let times = [
            TimeColumn::new(setup, LEFT, "left_time", &self.left_time)?,
            TimeColumn::new(setup, RIGHT, "right_time", &self.right_time)?,
        ];
        let is_padded = self.join_type == TemporalJoinType::Left;
        let join_type = if is_padded { JoinType::Left } else { JoinType::Inner };
        let mut plan = Plan::new(setup, &[&keys[LEFT], &keys[RIGHT]])?;
        let pairs = Pairs::new(&mut plan, join_type, [&[]; 2])?;
        let (state, rows) = (State::new(&mut plan.state, &pairs.rows), pairs.rows.clone());
        let deadline = plan.state.expire_at_deadline(ttl_ms("state_ttl_ms", self.state_ttl_ms)?);
        plan.state.only_retractions_empty_keys = true;
        plan.options.clock = Some(Clock::new(true, None));
        plan.options.read_version_1 =
            Some(Box::new(move |reader, loader| state.read_version_1(&rows, reader, loader)));
        let input = |side: usize| InputDescription {
            time_column: Some(times[side].index()),
            upsert_key: (side == RIGHT).then(|| keys[side].clone()),
            takes_update_before: side == LEFT || self.drop_update_before,
            only_looked_up: side == RIGHT,
            ..InputDescription::keyed(&keys[side], [times[side].index()], Changelog::Upsert)
        };
        let description = Description {
            inputs: vec![input(LEFT), input(RIGHT)],
            changelog: Changelog::Input,
            unique_key: None,
            origins: Pairs::origins(setup, join_type),
        };
        let rule = TemporalJoin {
            time_columns: times,
            is_padded,
            drop_late_rows: self.drop_late_rows,
            drop_update_before: self.drop_update_before,
            state,
            deadline,
            strict_nulls: NullSafe::default().strict_nulls(&plan.key(LEFT))?,
            no_version: pairs.rows[RIGHT].layout().vacant(),
            pairs,
            due_rows: InOrderOf::default(),
        };
        plan.build(rule, description)
    }

    fn effect(&self) -> Effect {
        let keys_are_equal = self.join_type != TemporalJoinType::Left;
        Effect {
            holds_rows: [false, true],
            ..Effect::of(effect::Rows::Joined(effect::Join::OfLeftRows { keys_are_equal }))
        }
    }
}

/// What a key keeps. Both lists are sorted by time.
#[derive(Clone, Copy)]
struct State {
    /// The left rows that wait, each with its number in the order of arrival and its kind.
    waiting: ListState,
    arrival: Value<u64>,
    kind: Value<u64>,
    /// The right rows, each at the time from which it holds. A retraction is a *marker*, with no row.
    versions: ListState,
}

/// The position of the version that holds at a time.
#[inline(always)]
fn version_at(versions: List, time: i64) -> Option<Position> {
    versions.previous(versions.end_of(sort_key(time)))
}

impl State {
    fn new(state: &mut StateFormat, rows: &[Columns; 2]) -> Self {
        let mut waiting = ListFormat::sorted("left rows", &rows[LEFT]);
        let mut versions = ListFormat::sorted("versions", &rows[RIGHT]);
        let (arrival, kind) = (waiting.values.add("arrival"), waiting.values.add("kind"));
        (waiting.feed.retraction, versions.feed.retraction) = (Retraction::Adds, Retraction::Adds);
        (versions.has_vacant_rows, versions.feed.entry_per) = (true, EntryPer::Time(1));
        state.timers = Timers::OfStoredRows;
        Self { waiting: state.list(waiting), arrival, kind, versions: state.list(versions) }
    }

    /// Drops the left rows of a key that have been joined, and the versions that have expired.
    #[inline(always)]
    fn drop_due_rows(&self, key: &mut Key, fired: Timer, until: i64) {
        let waiting = key.list(self.waiting);
        let first_kept = waiting.end_of(sort_key(until));
        let next = waiting.get(first_kept);
        let next = next.map(|next| Timer { time: next.time(), sequence: next[self.arrival] });
        key.list_mut(self.waiting).remove_before(first_kept);

        let (mut held, mut last) = (Position::FIRST, None);
        let versions = key.list(self.versions);
        // A few versions are more quickly read once than searched twice.
        for (index, (at, version)) in versions.iter().enumerate() {
            if index == FEW_VERSIONS {
                (held, last) = (version_at(versions, until).unwrap_or(held), versions.last());
                break;
            }
            (held, last) = (if version.time() <= until { at } else { held }, Some(version));
        }
        let marker = last.filter(|last| last.row.is_vacant());
        let expiry = marker.map(|marker| marker.time().saturating_add(MARKER_LIFE_MS));
        if expiry.is_some_and(|expiry| expiry <= until) {
            key.list_mut(self.versions).clear();
        } else if held != Position::FIRST {
            key.list_mut(self.versions).remove_before(held);
        }
        let cleanup = expiry.filter(|&time| time > until).map(|time| fired.cleanup_at(time));
        key.set_timer(next.filter(|timer| timer.time > until && timer.sequence > 0).or(cleanup));
    }

    fn read_version_1(
        &self,
        rows: &[Columns; 2],
        reader: &mut Reader,
        loader: &mut Loader,
    ) -> Result<()> {
        let (mut timer, mut left, mut versions) =
            (reader.section()?, reader.section()?, reader.section()?);
        if !timer.is_empty() {
            loader.timer(Timer { time: timer.i64()?, sequence: timer.u64()? })?;
        }
        let (mut buffer, marker) = (Rows::default(), rows[RIGHT].layout().vacant());
        while !left.is_empty() {
            let (time, arrival, kind) = (left.i64()?, left.u64()?, left.u64()?);
            if kind > RowKind::Delete as u64 {
                return Err(damaged("a left row has no valid kind"));
            }
            let row = rows[LEFT].layout().read(&mut left, &mut buffer)?;
            loader.entry(self.waiting, sort_key(time), row, |it| {
                (it[self.arrival], it[self.kind]) = (arrival, kind)
            })?;
        }
        while !versions.is_empty() {
            let time = versions.i64()?;
            let row = match versions.u64()? {
                0 => marker.get(),
                _ => rows[RIGHT].layout().read(&mut versions, &mut buffer)?,
            };
            loader.entry(self.versions, sort_key(time), row, |_| {})?;
        }
        Ok(())
    }
}

struct TemporalJoin {
    time_columns: [TimeColumn; 2],
    is_padded: bool,
    drop_late_rows: bool,
    drop_update_before: bool,
    state: State,
    deadline: Deadline,
    strict_nulls: NullTest,
    /// The row of a marker.
    no_version: OwnedRow,
    pairs: Pairs,
    due_rows: InOrderOf,
}

impl TemporalJoin {
    #[inline(always)]
    fn store(&self, row: InputRow, key: &mut Key, sequence: u64) {
        let (state, timer, time) =
            (&self.state, Timer { time: row.time(), sequence }, sort_key(row.time()));
        // A marker's timer gives way to any row, so that it has no part in the order of the keys.
        if key.timer().is_none_or(|earliest| timer < earliest || earliest.is_cleanup()) {
            key.set_timer(Some(timer));
        }
        let given = row.get(&self.pairs.rows[row.input()]);
        if row.input() == LEFT {
            let mut list = key.list_mut(state.waiting);
            return list.insert(list.read().end_of(time), time, given, |values| {
                (values[state.arrival], values[state.kind]) = (sequence, row.kind() as u64);
            });
        }
        let (mut list, version) = (
            key.list_mut(state.versions),
            if row.retracts() { self.no_version.get() } else { given },
        );
        // A later version with the same time replaces the earlier.
        match list.read().find(time) {
            Ok(at) => list.replace(at, version, |_| {}),
            Err(at) => list.insert(at, time, version, |_| {}),
        }
    }

    /// The pair that a left row makes with its version, and whether it has one. As with SQL's `=`, a key
    /// with a null has none, although restored state may.
    #[inline(always)]
    fn pair<'a>(&self, key: Row<'a>, versions: List<'a>, left: Entry<'a>) -> (Pair<'a>, bool) {
        let version = versions.last_up_to(sort_key(left.time()));
        let version = version.filter(|it| !it.row.is_vacant() && !self.strict_nulls.has_null(key));
        let other = version.map_or(Half::Nulls, |version| Half::Stored(version.row));
        let (key, own) = (Half::Stored(key), Half::Leaving(left.row));
        (Pair { key, side: LEFT, own, other }, version.is_some())
    }

    #[inline(always)]
    fn join_row(
        &self,
        key: KeyRef,
        versions: List,
        left: Entry,
        out: &mut Output,
        context: &mut Context,
    ) {
        let (pair, has_version) = self.pair(key.columns(), versions, left);
        let kind = RowKind::from_checked(left[self.state.kind] as i8);
        if has_version && context.answers.as_mut().is_none_or(Answers::next) {
            self.pairs.push(out, kind, pair);
        } else if self.is_padded {
            self.pairs.push(out, kind, Pair { other: Half::Nulls, ..pair });
        }
    }

    /// Joins the due left rows of a key, in the order of their arrival.
    #[inline(always)]
    fn join(&mut self, key: KeyRef, until: i64, out: &mut Output, context: &mut Context) -> Flow {
        let State { waiting, arrival, versions, .. } = self.state;
        let (waiting, versions) = (key.list(waiting), key.list(versions));
        let Some(first) = waiting.first().filter(|left| left.time() <= until) else {
            return Ok(());
        };
        if waiting.get(waiting.next(Position::FIRST)).is_none_or(|second| second.time() > until) {
            self.join_row(key, versions, first, out, context);
            return Ok(());
        }
        out.scan_while(|out, index| {
            let left = self.due_rows.nth(waiting, sort_key(until), arrival, index);
            Ok(left.map(|left| self.join_row(key, versions, left, out, context)).is_some())
        })
    }
}

impl Rule for TemporalJoin {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, context: &Context) -> Result<()> {
        self.time_columns[batch.input].read(record, &mut batch.times)?;
        batch.store_where(|batch, row| match batch.input {
            LEFT => !self.drop_late_rows || batch.times[row] > context.watermark,
            _ if self.strict_nulls.has_null(batch.keys().get(row)) => false,
            _ => !self.drop_update_before || batch.kind(row) != RowKind::UpdateBefore,
        });
        Ok(())
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        let list = if step.batch.input == LEFT { self.state.waiting } else { self.state.versions };
        step.each_row_using(Some(list), |row, mut key, _, context| {
            let is_late = row.time() <= context.watermark;
            context.counters.late_rows += u64::from(is_late && row.input() == LEFT);
            if row.stores() {
                context.counters.late_versions += u64::from(is_late && row.input() == RIGHT);
                self.store(row, &mut key, context.next_sequence());
                key.put_off(self.deadline);
            }
            Ok(())
        })
    }

    fn check_timer(&mut self, key: KeyRef, until: i64, candidates: &mut Candidates) -> Result<()> {
        let State { waiting, arrival, versions, .. } = self.state;
        let (waiting, versions, last) = (key.list(waiting), key.list(versions), sort_key(until));
        for index in 0.. {
            let Some(left) = self.due_rows.nth(waiting, last, arrival, index) else { break };
            if let (pair, true) = self.pair(key.columns(), versions, left) {
                self.pairs.ask(candidates, pair)?;
            }
        }
        Ok(())
    }

    fn on_timers(&mut self, firing: Firing) -> Flow {
        let until = firing.until;
        firing.each_key(|mut key, timer, out, context| {
            self.join(key.read(), until, out, context)?;
            self.state.drop_due_rows(&mut key, timer, until);
            key.put_off(self.deadline);
            Ok(())
        })
    }
}

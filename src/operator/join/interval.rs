//! Flink's IntervalJoin: joins the rows of a key whose times differ by no more than some bounds.
//!
//! A row is joined at once to the kept rows of the other side. It is then kept until its *last chance*,
//! the latest time that a match could have. Sums of times and bounds have 128 bits, and so are exact.

use std::ops::RangeInclusive;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::pairs::{Half, Pair, Pairs};
use super::{JoinType, LEFT, LIST_NAMES, NullSafe, RIGHT, other_side};
use crate::error::{Error, Result};
use crate::kind::RowKind::Insert;
use crate::operator::clock::{Clock, fire_by};
use crate::operator::condition::Answers;
use crate::operator::context::Context;
use crate::operator::description::{Changelog, Description, InputDescription};
use crate::operator::effect::Effect;
use crate::operator::event_time::{TimeColumn, read_times};
use crate::operator::keyed::{Check, Firing, Plan, Rule, Step};
use crate::operator::logic::Built;
use crate::operator::output::{Flow, Output};
use crate::operator::spec::{Setup, Spec};
use crate::state::{
    Batch, InputRow, Key, ListFormat, ListState, NullTest, Timer, Timers, Value, sort_key,
};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct IntervalJoinSpec {
    #[serde(default)]
    join_type: JoinType,
    left_key_columns: Vec<String>,
    right_key_columns: Vec<String>,
    #[serde(default)]
    null_safe: NullSafe,
    left_time: Option<String>,
    right_time: Option<String>,
    lower_bound_ms: i64,
    upper_bound_ms: i64,
}

impl IntervalJoinSpec {
    fn check(&self) -> Result<()> {
        let (lower, upper) = (self.lower_bound_ms, self.upper_bound_ms);
        let cause = if lower > upper {
            format!(
                "lower_bound_ms must not be above upper_bound_ms, but they are {lower} and {upper}"
            )
        } else if self.left_time.is_some() != self.right_time.is_some() {
            "give both left_time and right_time, or neither for processing time".into()
        } else if self.join_type.emits_left_alone() {
            "join_type must be INNER, LEFT, RIGHT or FULL".into()
        } else {
            return Ok(());
        };
        Err(Error::invalid_argument(cause))
    }
}

impl Spec for IntervalJoinSpec {
    const INPUTS: usize = 2;

    fn build(&self, setup: &Setup) -> Result<Built> {
        self.check()?;
        let keys = setup.join_keys(&self.left_key_columns, &self.right_key_columns)?;
        let times = [
            TimeColumn::if_named(setup, LEFT, "left_time", &self.left_time)?,
            TimeColumn::if_named(setup, RIGHT, "right_time", &self.right_time)?,
        ];
        let [lower, upper] = [self.lower_bound_ms, self.upper_bound_ms].map(i128::from);
        let (is_event_time, mut plan) =
            (self.left_time.is_some(), Plan::new(setup, &[&keys[LEFT], &keys[RIGHT]])?);
        plan.state.timers = Timers::OfStoredRows;
        plan.options.clock = Some(Clock::new(is_event_time, None));
        if is_event_time {
            plan.options.watermark_delay = upper.max(-lower) as u64;
        }
        let pairs = Pairs::new(&mut plan, self.join_type, [&[]; 2])?;
        let sides = [(LEFT, [-upper, -lower]), (RIGHT, [lower, upper])].map(|(side, reach)| {
            let mut list = ListFormat::sorted(LIST_NAMES[side], &pairs.rows[side]);
            let is_outer = self.join_type.is_outer(side);
            Side {
                has_match: is_outer.then(|| list.values.add("whether it has a match")),
                list: plan.state.list(list),
                reach,
                // The progress of a clock is 1 ms behind it.
                lifetime: reach[1] + i128::from(is_event_time),
                grace: if is_outer { 0 } else { (upper - lower) / 2 },
            }
        });
        let input = |side: usize| {
            let time_column = times[side].as_ref().map(TimeColumn::index);
            let keyed = InputDescription::keyed(&keys[side], time_column, Changelog::Append);
            InputDescription { time_column, ..keyed }
        };
        let description = Description {
            inputs: vec![input(LEFT), input(RIGHT)],
            changelog: Changelog::Append,
            unique_key: None,
            origins: Pairs::origins(setup, self.join_type),
        };
        let strict_nulls = self.null_safe.strict_nulls(&plan.key(LEFT))?;
        plan.build(IntervalJoin { times, sides, pairs, strict_nulls }, description)
    }

    fn effect(&self) -> Effect {
        self.join_type.effect()
    }
}

/// The times from one bound to another, both included.
#[inline(always)]
fn times_between(first: i128, last: i128) -> RangeInclusive<i64> {
    let [first, last] = [first.max(i64::MIN.into()), last.min(i64::MAX.into())];
    if first <= last { first as i64..=last as i64 } else { RangeInclusive::new(1, 0) }
}

struct Side {
    /// The kept rows, by their times.
    list: ListState,
    /// That of each row, if the side is outer.
    has_match: Option<Value<u64>>,
    /// From a row's time to the earliest and to the latest time of a match.
    reach: [i128; 2],
    /// From a row's time to the progress at which it goes.
    lifetime: i128,
    /// Rows that go without output are freed up to this much later, so that one timer frees several.
    grace: i128,
}

impl Side {
    /// The latest time of the rows that have gone at this progress.
    #[inline(always)]
    fn last_gone(&self, progress: i64) -> i128 {
        if progress == i64::MAX { i64::MAX.into() } else { i128::from(progress) - self.lifetime }
    }

    /// Whether a row that comes now has its last chance after the watermark or the clock.
    #[inline(always)]
    fn keeps(&self, time: i64, progress: i64) -> bool {
        i128::from(time) > self.last_gone(progress) + 1
    }

    /// When a row of this time is freed at the latest.
    #[inline(always)]
    fn timer(&self, time: i64) -> i64 {
        (i128::from(time) + self.lifetime + self.grace).clamp(i64::MIN.into(), i64::MAX.into())
            as i64
    }
}

struct IntervalJoin {
    /// None on processing time.
    times: [Option<TimeColumn>; 2],
    sides: [Side; 2],
    pairs: Pairs,
    strict_nulls: NullTest,
}

impl IntervalJoin {
    /// The times of the kept rows that a row is paired with.
    #[inline(always)]
    fn times_of_matches(&self, row: InputRow, progress: i64) -> RangeInclusive<i64> {
        if self.strict_nulls.has_null(row.key()) {
            return times_between(1, 0);
        }
        let [first, last] = self.sides[row.input()].reach.map(|it| it + i128::from(row.time()));
        times_between(first.max(self.sides[other_side(row.input())].last_gone(progress) + 1), last)
    }

    #[inline(always)]
    fn on_row(
        &self,
        row: InputRow,
        key: &mut Key,
        out: &mut Output,
        context: &mut Context,
    ) -> Flow {
        let (side, other) = (&self.sides[row.input()], &self.sides[other_side(row.input())]);
        let (own, times) = (Half::Input(row.index), self.times_of_matches(row, context.progress));
        let alone = Pair { key: own, side: row.input(), own, other: Half::Nulls };
        let holds =
            |index| context.answers.as_ref().is_none_or(|answers: &Answers| answers.get(index));
        let matches = out.scan_times(
            key.list(other.list),
            times.clone(),
            #[inline(always)]
            |out, index, entry| {
                let pair = holds(index).then_some(Pair { other: Half::Stored(entry.row), ..alone });
                Ok(pair.map(|pair| self.pairs.push(out, Insert, pair)).is_some().into())
            },
        )?;
        if let Some(has_match) = other.has_match.filter(|_| matches > 0) {
            key.list_mut(other.list).update_times(times.clone(), |index, values| {
                values[has_match] |= u64::from(holds(index))
            });
        }
        if let Some(answers) = &mut context.answers {
            answers.pass(key.list(other.list).at_times(times).count());
        }

        let is_late = self.times[LEFT].is_some() && row.time() <= context.progress;
        context.counters.late_rows += u64::from(is_late);
        if row.stores() {
            let (mut list, time) = (key.list_mut(side.list), sort_key(row.time()));
            let kept = row.get(&self.pairs.rows[row.input()]);
            list.insert(list.read().end_of(time), time, kept, |values| {
                side.has_match.into_iter().for_each(|it| values[it] = u64::from(matches > 0))
            });
            fire_by(key, side.timer(row.time()), context);
        } else if side.has_match.is_some() && matches == 0 {
            self.pairs.push(out, Insert, alone);
        }
        Ok(())
    }

    /// Emits the rows of an outer side that go without a match.
    #[inline(always)]
    fn pad(&self, key: &Key, side: usize, progress: i64, out: &mut Output) -> Flow {
        let (rows, key) = (&self.sides[side], key.read());
        let Some(has_match) = rows.has_match else { return Ok(()) };
        let gone = times_between(i128::MIN, rows.last_gone(progress));
        let scanned = out.scan_times(key.list(rows.list), gone, |out, _, entry| {
            if entry[has_match] == 0 {
                let (key, own) = (Half::Stored(key.columns()), Half::Leaving(entry.row));
                self.pairs.push(out, Insert, Pair { key, side, own, other: Half::Nulls });
            }
            Ok(0)
        });
        scanned.map(drop)
    }
}

impl Rule for IntervalJoin {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, context: &Context) -> Result<()> {
        read_times(self.times[batch.input].as_ref(), record, context.now, &mut batch.times)?;
        let side = &self.sides[batch.input];
        batch.store_where(|batch, row| {
            side.keeps(batch.times[row], context.progress)
                && (side.has_match.is_some() || !self.strict_nulls.has_null(batch.keys().get(row)))
        });
        Ok(())
    }

    /// Asks the condition. That can be done ahead, since a record adds no row to the other side.
    fn check(&mut self, Check { batch, table, mut candidates, .. }: Check) -> Result<()> {
        if !candidates.are_wanted() {
            return Ok(());
        }
        let (side, progress) = (batch.input, candidates.context.progress);
        for (row, key) in table.rows_of(batch) {
            let (own, others) =
                (Half::Input(row.index), key.list(self.sides[other_side(side)].list));
            for (_, entry) in others.at_times(self.times_of_matches(row, progress)) {
                let pair = Pair { key: own, side, own, other: Half::Stored(entry.row) };
                self.pairs.ask(&mut candidates, pair)?;
            }
        }
        Ok(())
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(
            #[inline(always)]
            |row, mut key, out, context| self.on_row(row, &mut key, out, context),
        )
    }

    fn on_timers(&mut self, firing: Firing) -> Flow {
        let progress = firing.until;
        firing.each_key(|mut key, fired, out, _| {
            [LEFT, RIGHT].into_iter().try_for_each(|side| self.pad(&key, side, progress, out))?;
            let free = |side: &Side| {
                let (mut list, gone) =
                    (key.list_mut(side.list), times_between(i128::MIN, side.last_gone(progress)));
                if !gone.is_empty() {
                    list.remove_before(list.read().end_of(sort_key(*gone.end())));
                }
                list.read().first().map(|first| side.timer(first.time()))
            };
            let next = self.sides.iter().filter_map(free).min();
            key.set_timer(next.map(|time| Timer { time, ..fired }));
            Ok(())
        })
    }
}

//! Flink's WindowJoin: joins the rows of one key and one window, once that window is over.

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::pairs::{Half, Pair, Pairs};
use super::{JoinType, LEFT, LIST_NAMES, NullSafe, RIGHT, other_side};
use crate::error::Result;
use crate::kind::RowKind::Insert;
use crate::operator::condition::{Answers, Candidates};
use crate::operator::context::Context;
use crate::operator::description::{Changelog, Description, InputDescription};
use crate::operator::effect::Effect;
use crate::operator::event_time::TimeColumn;
use crate::operator::keyed::{Firing, Plan, Rule, Step};
use crate::operator::logic::Built;
use crate::operator::output::{Flow, Output};
use crate::operator::spec::{Setup, Spec};
use crate::state::{Batch, KeyRef, List, ListFormat, ListState, NullTest};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct WindowJoinSpec {
    #[serde(default)]
    join_type: JoinType,
    left_key_columns: Vec<String>,
    right_key_columns: Vec<String>,
    #[serde(default)]
    null_safe: NullSafe,
    left_window_end: String,
    right_window_end: String,
    time_zone: Option<String>,
}

impl Spec for WindowJoinSpec {
    const INPUTS: usize = 2;

    fn build(&self, setup: &Setup) -> Result<Built> {
        let keys = setup.join_keys(&self.left_key_columns, &self.right_key_columns)?;
        let ends = [
            TimeColumn::new(setup, LEFT, "left_window_end", &self.left_window_end)?,
            TimeColumn::new(setup, RIGHT, "right_window_end", &self.right_window_end)?,
        ];
        let mut plan = Plan::new(setup, &[&keys[LEFT], &keys[RIGHT]])?;
        plan.keep_state_by_window(self.time_zone.as_deref())?;
        let pairs = Pairs::new(&mut plan, self.join_type, [&[]; 2])?;
        let lists = [LEFT, RIGHT]
            .map(|side| plan.state.list(ListFormat::appended(LIST_NAMES[side], &pairs.rows[side])));
        let input = |side: usize| {
            InputDescription::keyed(&keys[side], [ends[side].index()], Changelog::Append)
        };
        let description = Description {
            inputs: vec![input(LEFT), input(RIGHT)],
            changelog: Changelog::Append,
            unique_key: None,
            origins: Pairs::origins(setup, self.join_type),
        };
        let strict_nulls = self.null_safe.strict_nulls(&plan.key(LEFT))?;
        plan.build(
            WindowJoin { join_type: self.join_type, ends, pairs, lists, strict_nulls },
            description,
        )
    }

    fn effect(&self) -> Effect {
        let window_ends =
            [&self.left_window_end, &self.right_window_end].map(|it| Some(it.clone()));
        Effect { window_ends, ..self.join_type.effect() }
    }
}

struct WindowJoin {
    join_type: JoinType,
    ends: [TimeColumn; 2],
    pairs: Pairs,
    lists: [ListState; 2],
    strict_nulls: NullTest,
}

impl WindowJoin {
    /// The side whose rows are taken one by one, each with all rows of the other.
    fn first_side(&self) -> usize {
        if self.join_type == JoinType::Right { RIGHT } else { LEFT }
    }

    /// The rows of the first side and of the other, unless there are no pairs.
    #[inline(always)]
    fn candidates<'a>(&self, key: KeyRef<'a>) -> Option<[List<'a>; 2]> {
        let side = self.first_side();
        let lists = [key.list(self.lists[side]), key.list(self.lists[other_side(side)])];
        let has_pairs = !lists[0].is_empty() && !lists[1].is_empty();
        (has_pairs && !self.strict_nulls.has_null(key.columns())).then_some(lists)
    }

    /// Emits alone each row of a side that is `wanted`.
    #[inline(always)]
    fn emit_alone(
        &self,
        key: KeyRef,
        side: usize,
        out: &mut Output,
        wanted: impl Fn(usize) -> bool,
    ) -> Flow {
        let scanned = out.scan(key.list(self.lists[side]), |out, index, entry| {
            if wanted(index) {
                let (key, own) = (Half::Stored(key.columns()), Half::Stored(entry.row));
                self.pairs.push(out, Insert, Pair { key, side, own, other: Half::Nulls });
            }
            Ok(0)
        });
        scanned.map(drop)
    }

    fn emit_without_pairs(&self, key: KeyRef, out: &mut Output) -> Flow {
        let emits = |&side: &usize| {
            self.join_type.is_outer(side) || side == LEFT && self.join_type == JoinType::Anti
        };
        [LEFT, RIGHT]
            .into_iter()
            .filter(emits)
            .try_for_each(|side| self.emit_alone(key, side, out, |_| true))
    }

    fn emit_pairs(
        &self,
        key: KeyRef,
        lists: [List; 2],
        out: &mut Output,
        answers: &mut Option<Answers>,
    ) -> Flow {
        // Without a condition all pairs hold, and one stands for them all.
        let [firsts, others] = if answers.is_some() { lists.map(List::len) } else { [1; 2] };
        let holds = |first: usize, other: usize| {
            answers.as_ref().is_none_or(|it| it.get(first * others + other))
        };
        if self.join_type == JoinType::Inner
            && self.pairs.push_product(out, key.columns(), lists, holds)
        {
            answers.iter_mut().for_each(|answers| answers.pass(firsts * others));
            return Ok(());
        }
        if self.join_type.emits_left_alone() {
            let has_match = |first| (0..others).any(|other| holds(first, other));
            self.emit_alone(key, LEFT, out, |first| {
                has_match(first) == (self.join_type == JoinType::Semi)
            })?;
        } else {
            out.scan(lists[0], |out, first, entry| {
                let (key, own) = (Half::Stored(key.columns()), Half::Stored(entry.row));
                let alone = Pair { key, side: self.first_side(), own, other: Half::Nulls };
                let matches = out.scan(lists[1], |out, other, entry| {
                    let pair = holds(first, other)
                        .then_some(Pair { other: Half::Stored(entry.row), ..alone });
                    Ok(pair.map(|pair| self.pairs.push(out, Insert, pair)).is_some().into())
                })?;
                if matches == 0 && self.join_type != JoinType::Inner {
                    self.pairs.push(out, Insert, alone);
                }
                Ok(0)
            })?;
        }
        if self.join_type == JoinType::Full {
            self.emit_alone(key, RIGHT, out, |other| {
                !(0..firsts).any(|first| holds(first, other))
            })?;
        }
        answers.iter_mut().for_each(|answers| answers.pass(firsts * others));
        Ok(())
    }
}

impl Rule for WindowJoin {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, _: &Context) -> Result<()> {
        self.ends[batch.input].read_window_ends(record, &mut batch.times)
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        let list = self.lists[step.batch.input];
        step.each_row_using(Some(list), |row, mut key, _, _| {
            key.list_mut(list).push(row.get(&self.pairs.rows[row.input()]), |_| {});
            Ok(())
        })
    }

    fn check_timer(&mut self, key: KeyRef, _: i64, candidates: &mut Candidates) -> Result<()> {
        let Some([firsts, others]) = self.candidates(key) else { return Ok(()) };
        let (key, side) = (Half::Stored(key.columns()), self.first_side());
        for own in firsts.iter().map(|(_, own)| Half::Stored(own.row)) {
            for other in others.iter().map(|(_, other)| Half::Stored(other.row)) {
                self.pairs.ask(candidates, Pair { key, side, own, other })?;
            }
        }
        Ok(())
    }

    fn on_timers(&mut self, firing: Firing) -> Flow {
        firing.each_key(|key, _, out, context| match self.candidates(key.read()) {
            Some(lists) => self.emit_pairs(key.read(), lists, out, &mut context.answers),
            None => self.emit_without_pairs(key.read(), out),
        })
    }
}

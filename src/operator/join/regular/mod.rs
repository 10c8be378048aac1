//! Flink's regular join of two changelogs: each side keeps its rows, and each row that comes or goes
//! is joined to those of the other side.

mod change;
mod side;
mod spec;
mod summary;
mod versions;

use arrow_array::RecordBatch;
use change::Change;
use side::Side;
pub(in crate::operator) use spec::JoinSpec;
use summary::{SavedSummary, Summary};
use versions::Versions;

use super::pairs::{Half, Pair, Pairs};
use super::{JoinType, RIGHT, other_side};
use crate::error::Result;
use crate::kind::RowKind;
use crate::operator::condition::{Answers, Candidates};
use crate::operator::context::Context;
use crate::operator::keyed::{Check, Rule, Step};
use crate::operator::output::{Flow, Output};
use crate::state::{Batch, InputRow, Key, List, NullTest, OlderEntries, Value};

struct Join {
    join_type: JoinType,
    pairs: Pairs,
    sides: [Side; 2],
    strict_nulls: NullTest,
    /// That of each key in a semi or anti join.
    summary: Option<Value<SavedSummary>>,
    /// For the record that is being checked against the condition, if its side has a unique key.
    versions: Option<Versions>,
}

/// What a row does about the stored row with its unique key.
#[derive(Clone, Copy, PartialEq)]
enum StoredRow {
    Ignored,
    /// It is retracted first.
    Replaced,
    /// It is joined in place of a delete that has only its keys, which could not pass a condition.
    StandsIn,
}

impl Join {
    #[inline(always)]
    fn can_match(&self, row: InputRow) -> bool {
        !self.strict_nulls.has_null(row.key())
    }

    /// A row that can never match is only kept if it was emitted and a later row may replace it.
    #[inline(always)]
    fn is_kept(&self, side: usize, can_match: bool) -> bool {
        let side = &self.sides[side];
        side.spec.keeps_rows && can_match
            || side.is_unique() && side.counts_matches() && self.join_type != JoinType::Semi
    }

    /// What a row does if there is a stored row with its identity.
    #[inline(always)]
    fn use_of_stored_row(&self, row: InputRow, has_condition: bool) -> StoredRow {
        let (side, columns) = (&self.sides[row.input()], &self.pairs.rows[row.input()]);
        let Some(unique_columns) = side.unique_columns else { return StoredRow::Ignored };
        let has_only_keys = || {
            columns.layout().values(row.get(columns)).skip(unique_columns).all(|it| it.is_none())
        };
        match row.kind() {
            RowKind::Insert | RowKind::UpdateAfter
                if has_condition || !self.passes_upserts_on() =>
            {
                StoredRow::Replaced
            }
            RowKind::Delete if has_condition && has_only_keys() => StoredRow::StandsIn,
            _ => StoredRow::Ignored,
        }
    }

    /// Whether a joined row replaces the one with the same unique keys, as in Flink. Any other join
    /// has rows that no later one would replace, and so retracts them.
    #[inline(always)]
    fn passes_upserts_on(&self) -> bool {
        self.join_type == JoinType::Inner && self.sides.iter().all(Side::is_unique)
    }

    /// Asks the condition about one half of a pair with each of the other side's rows, on disk and in memory.
    #[inline(always)]
    fn ask_about(
        &self,
        pair: Pair,
        (older, others): (Option<OlderEntries>, List),
        candidates: &mut Candidates,
    ) -> Result<()> {
        if let Some(older) = older {
            older.try_for_each(|entry| {
                self.pairs.ask(candidates, Pair { other: Half::Leaving(entry.row), ..pair })
            })?;
        }
        for (_, entry) in others.iter() {
            self.pairs.ask(candidates, Pair { other: Half::Stored(entry.row), ..pair })?;
        }
        Ok(())
    }

    /// Whether it is an inner join of rows that are only ever added, each of which is an entry of its own.
    fn only_adds(&self) -> bool {
        self.join_type == JoinType::Inner
            && self.sides.iter().all(|it| it.spec.is_append_only && !it.is_unique())
    }

    /// [`Self::on_row`] for such a join, which needs little of it while all rows of its keys are in memory.
    #[inline(always)]
    fn on_added_row(
        &self,
        side: usize,
        row: InputRow,
        key: &mut Key,
        out: &mut Output,
        context: &mut Context,
    ) -> Flow {
        if !self.can_match(row) {
            return Ok(());
        }
        let (own, others) = (Half::Input(row.index), key.list(self.sides[other_side(side)].list));
        let mut holds = || context.answers.as_mut().is_none_or(Answers::next);
        if !others.is_empty() && !self.pairs.push_with_few(out, row, others, &mut holds) {
            out.only_scan(
                others,
                #[inline(always)]
                |out, entry| {
                    if holds() {
                        let other = Half::Stored(entry.row);
                        self.pairs.push(out, RowKind::Insert, Pair { key: own, side, own, other });
                    }
                },
            )?;
        }
        if self.sides[side].spec.keeps_rows {
            key.list_mut(self.sides[side].list).push(row.get(&self.pairs.rows[side]), |_| {});
        }
        Ok(())
    }

    /// The row's own side changes last, so all that is read here is the same in a replay.
    #[inline(always)]
    fn on_row(
        &self,
        row: InputRow,
        key: &mut Key,
        out: &mut Output,
        context: &mut Context,
    ) -> Flow {
        let (input, answers, can_match) =
            (row.input(), context.answers.as_ref(), self.can_match(row));
        let (side, given) = (
            &self.sides[input],
            self.is_kept(input, can_match).then(|| row.get(&self.pairs.rows[input])),
        );
        let stored = given.and_then(|given| key.read().find(side.list, given));
        let candidates = match answers.is_some() && can_match {
            true => {
                let others = self.sides[other_side(input)].list;
                key.list(others).len() + key.older_entries(others).map_or(0, OlderEntries::len)
            }
            false => 0,
        };
        let saved_summary = self.summary.filter(|_| can_match && key.read().exists());
        let mut summary = saved_summary.map_or_else(Summary::default, |saved| {
            Summary::load(key, saved, &self.sides, answers.is_none())
        });

        let own = Half::Input(row.index);
        let alone = Pair { key: own, side: input, own, other: Half::Nulls };
        let mut change =
            Change { kind: row.kind(), alone, can_match, answers, first_answer: 0, except: None };
        let use_of_stored =
            stored.map_or(StoredRow::Ignored, |_| self.use_of_stored_row(row, answers.is_some()));
        let old = stored.filter(|_| use_of_stored != StoredRow::Ignored);
        let old = old.and_then(|at| Some(key.list(side.list).get(at)?.row.to_owned()));
        if let Some(old) = &old {
            let alone = Pair { own: Half::Leaving(old.get()), ..alone };
            let mut retraction = Change { kind: RowKind::Delete, alone, ..change };
            if use_of_stored == StoredRow::StandsIn {
                change = retraction;
            } else {
                change.first_answer = candidates;
                match self.passes_upserts_on() {
                    true => retraction.except = Some(candidates),
                    false => change.kind = RowKind::Insert,
                }
                self.emit(&retraction, key, &mut summary, out)?;
            }
        }
        let matches = self.emit(&change, key, &mut summary, out)?;
        let used_answers = change.first_answer + candidates;
        context.answers.iter_mut().for_each(|answers| answers.pass(used_answers));

        let mut added_rows = 0;
        match (given, stored) {
            (None, _) => {}
            (Some(given), _) if !row.retracts() => {
                side.add(key, stored, given, matches.wrapping_sub(summary.shift));
                added_rows = i64::from(stored.is_none() || !side.is_unique());
            }
            (_, Some(at)) => {
                side.retract(key, at);
                added_rows = -1;
            }
            (_, None) => context.counters.count_unmatched(1),
        }
        if let Some(saved) = saved_summary {
            summary.count_change(input, added_rows, (!row.retracts()).then_some(matches));
            summary.save(key, saved, &self.sides);
        }
        Ok(())
    }
}

impl Rule for Join {
    fn read(&mut self, batch: &mut Batch, _: &RecordBatch, _: &Context) -> Result<()> {
        if !self.is_kept(batch.input, true) {
            batch.store_where(|_, _| false);
        } else if !self.is_kept(batch.input, false) && self.strict_nulls.any_has_null(batch.keys())
        {
            batch.store_where(|batch, index| {
                !batch.retracts(index) && self.can_match(InputRow { batch, index })
            });
        }
        Ok(())
    }

    /// Asks the condition. That can be done ahead, since a record leaves the other side's rows be.
    fn check(&mut self, Check { batch, table, mut candidates, .. }: Check) -> Result<()> {
        if !candidates.are_wanted() {
            return Ok(());
        }
        let (side, columns) = (&self.sides[batch.input], &self.pairs.rows[batch.input]);
        let mut versions = match batch.first_row {
            0 => side.unique_columns.map(|unique| Versions::new(batch, columns, unique)),
            _ => self.versions.take(),
        };
        for (row, key) in table.rows_of(batch) {
            let list = self.sides[other_side(batch.input)].list;
            let (others, older) =
                (key.list(list), table.older_entries(batch.key_index(row.index), list));
            if others.is_empty() || !self.can_match(row) {
                continue;
            }
            let stored = versions.as_mut().and_then(|versions| {
                let given = row.get(columns);
                let entry = key.find(side.list, given).and_then(|at| key.list(side.list).get(at));
                if batch.first_row > 0 {
                    candidates.hold(row.key(), given);
                }
                versions.advance(row.key(), given, row.retracts(), entry.map(|it| it.row))
            });
            let own = Half::Input(row.index);
            let pair = Pair { key: own, side: batch.input, own, other: Half::Nulls };
            let use_of_stored =
                stored.map_or(StoredRow::Ignored, |_| self.use_of_stored_row(row, true));
            if let Some(stored) = stored.filter(|_| use_of_stored != StoredRow::Ignored) {
                self.ask_about(
                    Pair { own: Half::Leaving(stored), ..pair },
                    (older, others),
                    &mut candidates,
                )?;
            }
            let mut is_asked = use_of_stored == StoredRow::StandsIn;
            if !is_asked && older.is_none() {
                candidates.add(
                    #[inline(always)]
                    |out| is_asked = self.pairs.push_with_few(out, row, others, || true),
                )?;
            }
            if !is_asked {
                self.ask_about(pair, (older, others), &mut candidates)?;
            }
        }
        self.versions = versions.filter(|_| !batch.is_last_of_record());
        Ok(())
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        let side = step.batch.input.min(RIGHT);
        if self.only_adds() && !step.table.has_overflow() {
            return step.each_row(
                #[inline(always)]
                |row, mut key, out, context| self.on_added_row(side, row, &mut key, out, context),
            );
        }
        step.each_row(
            #[inline(always)]
            |row, mut key, out, context| self.on_row(row, &mut key, out, context),
        )
    }
}

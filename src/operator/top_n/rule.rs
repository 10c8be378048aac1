//! Applies each input row to the ranking of its key: finds its places, emits, and then stores it.

use arrow_array::RecordBatch;

use super::Input;
use super::emitter::{Emitter, Move, UNRANKED};
use super::ranking::Ties;
use super::sort_order::SortOrder;
use crate::error::{Error, Result};
use crate::kind::RowKind;
use crate::operator::context::Context;
use crate::operator::keyed::{Rule, Step};
use crate::operator::output::{Flow, Output};
use crate::state::{Batch, Columns, InputRow, Key, KeyRef, ListState, Pick, Position, Row, Value};

pub(super) struct TopN {
    pub ranker: Ranker,
    pub emitter: Emitter,
    /// The columns outside the key.
    pub payload: Columns,
}

/// Reads and changes the lists of a key.
pub(super) struct Ranker {
    pub input: Input,
    pub order: SortOrder,
    /// A key's rows in the order of their ranks.
    pub ranked: ListState,
    /// None for append-only input.
    pub copies: Option<Copies>,
    /// Whether an upsert of the first row is dropped if its sort columns are unchanged.
    pub ignores_tied_leader: bool,
}

/// Copies of some ranked rows, to be found by their identity, and the value by which each names its copy.
#[derive(Clone, Copy)]
pub(super) struct Copies {
    pub list: ListState,
    pub number: Value<u64>,
}

/// Where an input row takes effect in a ranking that it has not changed yet.
struct Places {
    /// That of the row that it retracts or replaces.
    old: Option<Position>,
    new: Option<NewPlace>,
    sort_key: u64,
}

#[derive(Clone, Copy)]
enum NewPlace {
    OfOldRow,
    Before { at: Position, needs_copy: bool },
}

impl Ranker {
    #[inline(always)]
    fn locate(&self, key: KeyRef, row: Row, retracts: bool) -> Places {
        let ranked = key.list(self.ranked);
        let ties = Ties::new(ranked, &self.order, row);
        let by_copy = |copies: Copies| {
            let copy = key.list(copies.list).get(key.find(copies.list, row)?)?;
            Ties::new(ranked, &self.order, copy.row).find_by_copy(copies, copy.sort_key())
        };
        let before = |(at, needs_copy)| Some(NewPlace::Before { at, needs_copy });
        let (old, new) = match (self.copies, self.input, retracts) {
            (None, ..) => (None, before((ties.end(), false))),
            (Some(copies), Input::Retract, false) => (None, before(ties.place(copies))),
            (Some(copies), Input::Retract, true) => {
                (ties.find_without_copy(copies).or_else(|| by_copy(copies)), None)
            }
            (Some(copies), _, true) => (by_copy(copies), None),
            (Some(copies), _, false) => match by_copy(copies) {
                Some(old) if ranked.get(old).is_some_and(|old| ties.includes(old)) => {
                    (Some(old), Some(NewPlace::OfOldRow))
                }
                old => (old, before((ties.end(), true))),
            },
        };
        Places { old, new, sort_key: ties.sort_key }
    }

    /// Makes the change in a ranking whose rows can go.
    #[inline]
    fn change(&self, key: &mut Key, copies: Copies, row: Row, places: Places) {
        let number = places
            .old
            .and_then(|old| key.list(self.ranked).get(old))
            .map_or(0, |old| copies.number_of(old));
        let copy = (number != 0).then(|| key.list(copies.list).find(number).ok()).flatten();
        if let (Some(old), Some(NewPlace::OfOldRow)) = (places.old, places.new) {
            key.list_mut(self.ranked).replace(old, row, |_| {});
            return copy
                .into_iter()
                .for_each(|copy| key.list_mut(copies.list).replace(copy, row, |_| {}));
        }
        places.old.into_iter().for_each(|old| key.list_mut(self.ranked).remove(old));
        copy.into_iter().for_each(|copy| key.list_mut(copies.list).remove(copy));
        let Some(NewPlace::Before { mut at, needs_copy }) = places.new else { return };
        if places.old.is_some() {
            at = Ties::new(key.list(self.ranked), &self.order, row).end();
        }
        let (mut list, mut number) = (key.list_mut(copies.list), 0);
        if needs_copy {
            number = list.read().last().map_or(0, |last| last.sort_key()).saturating_add(1);
            list.insert(list.read().end(), number, row, |_| {});
        }
        key.list_mut(self.ranked)
            .insert(at, places.sort_key, row, |values| values[copies.number] = number);
    }
}

impl Places {
    /// The ranks of the old row and of the new one, given how many rows come before a position. That
    /// number need not be exact above `limit`.
    #[inline(always)]
    fn ranks(&self, limit: usize, rows_before: impl Fn(Position) -> usize) -> (usize, usize) {
        let from = self.old.map_or(UNRANKED, &rows_before);
        let to = match self.new {
            None => UNRANKED,
            Some(NewPlace::OfOldRow) => from,
            Some(NewPlace::Before { at, .. }) => {
                rows_before(at) - usize::from(self.old.is_some_and(|old| old < at))
            }
        };
        let within_limit = |rank| if rank < limit { rank } else { UNRANKED };
        (within_limit(from), within_limit(to))
    }
}

impl TopN {
    #[inline(always)]
    fn on_row(
        &self,
        given: InputRow,
        key: &mut Key,
        out: &mut Output,
        context: &mut Context,
    ) -> Flow {
        let (ranker, row, retracts) = (&self.ranker, given.get(&self.payload), given.retracts());
        let (ranked, limit) = (key.list(ranker.ranked), self.emitter.range.end);
        let places = ranker.locate(key.read(), row, retracts);
        if retracts && places.old.is_none() {
            context.counters.count_unmatched(1);
            return Ok(());
        }
        let (from, to) = places.ranks(limit, |at| ranked.count_before(at, limit + 1));
        let is_tied_leader = to == 0 && matches!(places.new, Some(NewPlace::OfOldRow));
        if ranker.input == Input::Append && to == UNRANKED
            || is_tied_leader && ranker.ignores_tied_leader
        {
            return Ok(());
        }
        self.emitter.emit(Move { given: Pick::input(given.index), from, to }, ranked, out)?;
        if let Some(copies) = ranker.copies {
            ranker.change(key, copies, row, places);
        } else if let Some(NewPlace::Before { at, .. }) = places.new {
            key.list_mut(ranker.ranked).insert_within(limit, at, places.sort_key, row);
        }
        key.renew();
        Ok(())
    }
}

impl Rule for TopN {
    fn read(&mut self, batch: &mut Batch, _: &RecordBatch, _: &Context) -> Result<()> {
        if self.ranker.input == Input::Upsert
            && let Some(row) =
                (0..batch.len()).find(|&row| batch.kind(row) == RowKind::UpdateBefore)
        {
            let cause =
                "a -U comes, but input_changelog is 'upsert'; declare 'retract' for such input";
            return Err(Error::invalid_data(cause).at_row(row));
        }
        Ok(())
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(
            #[inline(always)]
            |row, mut key, out, context| self.on_row(row, &mut key, out, context),
        )
    }
}

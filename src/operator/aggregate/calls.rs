//! All calls of one operator. They take a row at a time for any group, or a column at a time for groups that
//! are keys.

use std::cell::LazyCell;

use smallvec::SmallVec;

use super::accumulator::{Accumulator, Column};
use super::comparisons::Comparisons;
use super::ordered::JoinedLimit;
use super::unique::UniqueCheck;
use crate::error::Result;
use crate::operator::keyed::Check;
use crate::operator::output::{Output, Source};
use crate::select::keep;
use crate::state::group::{DistinctValues, Group, GroupRef, Operand, Span, Update};
use crate::state::{
    Batch, Columns, InputRow, KeyIndex, Pick, Projection, Row, RowLayout, Scalar, Table, Value,
};

/// An accumulator, and where its values come from.
pub(super) struct Call {
    pub accumulator: Box<dyn Accumulator>,
    operand: Operand,
    /// The set that tells which values are new, and its bit there.
    distinct: Option<(usize, u32)>,
    sources: Vec<Source>,
    /// Whether its results vary in length. They may then be so long that a step must end early, and one is
    /// copied only once for as long as it stays the same.
    varies: bool,
    /// As [`Column::passes`].
    passes: Vec<bool>,
    /// If it varies: the key whose present results are its last copies, and the copies before and after each
    /// comparison.
    last_key: Option<KeyIndex>,
    picks: Vec<[Pick; 2]>,
    copies: usize,
}

impl Call {
    pub fn new(
        accumulator: Box<dyn Accumulator>,
        operand: Operand,
        distinct: Option<(usize, u32)>,
        varies: impl Fn(Source) -> bool,
    ) -> Self {
        let (sources, passes, picks) = (accumulator.sources(), Vec::new(), Vec::new());
        let varies = sources.iter().copied().any(varies);
        Self {
            accumulator,
            operand,
            distinct,
            sources,
            varies,
            passes,
            last_key: None,
            picks,
            copies: 0,
        }
    }

    #[inline(always)]
    fn column<'a>(&'a self, batch: &'a Batch, updates: &'a [Update]) -> Column<'a> {
        let (values, skipped) = (batch.rows(&self.operand.values), self.operand.skipped);
        Column { batch, updates, values, skipped, passes: &self.passes, wants_before: true }
    }

    #[inline(always)]
    fn result(&mut self, table: &Table, key: KeyIndex, out: &mut Output) -> Result<Pick> {
        if self.last_key.replace(key) != Some(key) {
            self.accumulator.result(GroupRef::of_key(table.key(key)), out)?;
            self.copies += 1;
        }
        Ok(Pick::copy(self.copies - 1))
    }

    /// Makes one comparison of a call that varies.
    #[inline]
    fn compare(
        &mut self,
        table: &mut Table,
        batch: &Batch,
        (key, updates): (KeyIndex, &[Update]),
        skips_before: bool,
        out: &mut Output,
    ) -> Result<()> {
        let before = if skips_before { Pick::default() } else { self.result(table, key, out)? };
        let (column, mut has_changed) = (self.column(batch, updates), false);
        table.each_group((batch, updates), self.accumulator.list(), |group, update| {
            has_changed |= self.accumulator.update(group, column, update);
        });
        self.last_key.take_if(|_| has_changed);
        let after = self.result(table, key, out)?;
        self.picks.push([before, after]);
        Ok(())
    }
}

pub(in crate::operator) struct Calls {
    /// The rows of a group, less its retractions.
    pub rows: Value<u64>,
    /// Behind a local aggregate: how many rows each one stands for, less its retractions.
    pub(super) weights: Option<Columns>,
    /// The source of COUNT(*).
    pub(super) row_count: Option<Source>,
    pub(super) calls: Vec<Call>,
    pub(super) distinct: Vec<DistinctValues>,
    pub(super) limits: Vec<JoinedLimit>,
    pub(super) unique: Vec<UniqueCheck>,
}

/// Finds the values and the filter of each call in a stored row.
pub(super) struct StoredOperands(Vec<(Projection, Option<Projection>)>);

impl Calls {
    /// No calls yet, for groups that count their rows in `rows`.
    pub(super) fn new(rows: Value<u64>) -> Self {
        let (calls, distinct, limits, unique) = Default::default();
        Self { rows, weights: None, row_count: None, calls, distinct, limits, unique }
    }

    /// Refuses a batch that would leave a group that is a key without a result.
    pub fn check(&mut self, mut check: Check) -> Result<()> {
        self.limits.iter_mut().try_for_each(|limit| limit.check(check.batch, check.table))?;
        self.unique.iter_mut().try_for_each(|unique| unique.check(&mut check))
    }

    /// For rows of a layout that has all columns which the calls read.
    pub(super) fn operands_in(&self, stored: &RowLayout) -> StoredOperands {
        let of_call = |Call { operand, .. }: &Call| {
            let filter = operand.filter.as_ref().map(|filter| stored.projection(filter.layout()));
            (stored.projection(operand.values.layout()), filter)
        };
        StoredOperands(self.calls.iter().map(of_call).collect())
    }

    /// As [`Self::update`] for a stored row.
    #[inline(always)]
    pub(super) fn update_stored(
        &self,
        group: &mut Group,
        (operands, row): (&StoredOperands, Row),
        retracts: bool,
    ) {
        for (call, (values, filter)) in self.calls.iter().zip(&operands.0) {
            if filter.as_ref().is_none_or(|filter| filter.read(row, |it| it.is_true())) {
                values.read(row, |value| match retracts {
                    _ if call.operand.skipped.skips(value) => false,
                    true => call.accumulator.retract(group, value),
                    false => call.accumulator.accumulate(group, value),
                });
            }
        }
        count_row(&mut group[self.rows], retracts);
    }

    /// Adds a row to a window's group or retracts it, and returns whether that leaves fewer than no rows.
    #[inline(always)]
    pub fn update(&self, group: &mut Group, row: InputRow) -> bool {
        for Call { accumulator, operand, .. } in &self.calls {
            match operand.value(row) {
                Some(value) if row.retracts() => accumulator.retract(group, value),
                Some(value) => accumulator.accumulate(group, value),
                None => continue,
            };
        }
        match &self.weights {
            Some(weights) => count_rows(&mut group[self.rows], row.get(weights)),
            None => count_row(&mut group[self.rows], row.retracts()),
        }
    }

    /// As [`Self::update`] for a batch of groups that are keys. Returns how many rows left fewer than none.
    pub fn update_all(
        &mut self,
        table: &mut Table,
        batch: &Batch,
        updates: &mut Vec<Update>,
    ) -> Result<u64> {
        let mut rows = table.column(self.rows);
        let keys = batch.key_indices().enumerate();
        let unmatched = match &self.weights {
            Some(weights) => keys
                .map(|(row, key)| u64::from(count_rows(rows.at(key), batch.get(weights, row))))
                .sum(),
            None => {
                keys.map(|(row, key)| u64::from(count_row(rows.at(key), batch.retracts(row)))).sum()
            }
        };
        if !self.calls.is_empty() {
            let update = |(row, key)| Update {
                row: row as u32,
                key,
                retracts: batch.retracts(row),
                ends_group: false,
            };
            updates.clear();
            updates.extend(batch.key_indices().enumerate().map(update));
            self.select_values(table, batch)?;
            self.calls
                .iter()
                .for_each(|call| call.accumulator.update_all(table, call.column(batch, updates)));
        }
        Ok(unmatched)
    }

    #[inline]
    pub fn merge(&self, group: &mut Group, other: GroupRef) {
        group[self.rows] = group[self.rows].wrapping_add(other[self.rows]);
        self.calls.iter().for_each(|call| call.accumulator.merge(group, other));
    }

    /// As [`Accumulator::add_up`].
    #[inline(always)]
    pub fn add_up(&self, total: &mut Group, slices: Span) {
        let groups = LazyCell::new(|| SmallVec::<[_; 16]>::from_iter(slices.groups()));
        total[self.rows] = slices.fold(self.rows, 0, u64::wrapping_add);
        for Call { accumulator, .. } in &self.calls {
            if !accumulator.add_up_values(total, slices) {
                accumulator.add_up(total, &groups);
            }
        }
    }

    /// Adds one copy to the source of each call.
    #[inline(always)]
    pub fn results(&self, group: GroupRef, out: &mut Output) -> Result<()> {
        self.copy_row_count(group, out);
        self.calls.iter().try_for_each(|call| call.accumulator.result(group, out))
    }

    #[inline(always)]
    pub(super) fn copy_row_count(&self, group: GroupRef, out: &mut Output) {
        if let Some(source) = self.row_count {
            out.copy_scalar(source, Some(group[self.rows]));
        }
    }

    /// As [`Self::results`] for groups that are keys, if no result varies in length.
    pub fn results_of_keys(
        &self,
        table: &mut Table,
        keys: &[KeyIndex],
        out: &mut Output,
    ) -> Result<()> {
        if let Some(source) = self.row_count {
            let (results, mut rows) =
                (out.copies(source).extend_scalars::<u64>(keys.len()), table.column(self.rows));
            results
                .iter_mut()
                .zip(keys)
                .for_each(|(result, &key)| *result = Scalar::row(Some(*rows.at(key))));
        }
        self.calls.iter().try_for_each(|call| call.accumulator.results(table, keys, out))
    }

    /// Whether any result varies in length.
    pub fn vary(&self) -> bool {
        self.calls.iter().any(|call| call.varies)
    }

    /// Works out which values of a batch pass each call's filter and DISTINCT.
    pub(super) fn select_values(&mut self, table: &mut Table, batch: &Batch) -> Result<()> {
        self.distinct.iter_mut().try_for_each(|distinct| distinct.add(table, batch))?;
        for Call { operand, distinct, passes, .. } in &mut self.calls {
            passes.clear();
            if let Some((set, bit)) = *distinct {
                passes.resize(batch.len(), false);
                let (rows, passes) = (self.distinct[set].new_rows(bit), &mut passes[..]);
                rows.for_each(|(row, is_new)| passes[row as usize] = is_new);
            } else if let Some(filter) =
                operand.filter.as_ref().and_then(|filter| batch.rows(filter).scalars())
            {
                passes.extend((0..batch.len()).map(|row| filter(row).is_true()));
            }
        }
        Ok(())
    }

    /// Runs every call through the next comparisons, and returns how many those were. The sources then have
    /// the results that [`Comparisons::results_of`] numbers.
    pub(super) fn compare(
        &mut self,
        table: &mut Table,
        batch: &Batch,
        comparisons: &Comparisons,
        out: &mut Output,
    ) -> Result<usize> {
        let count = if self.vary() {
            self.compare_varying(table, batch, comparisons, out)?
        } else {
            comparisons.len()
        };
        let updates = &comparisons.updates[..comparisons.updates_in(count)];
        for call in self.calls.iter().filter(|call| !call.varies) {
            let (accumulator, column) = (&call.accumulator, call.column(batch, updates));
            if comparisons.is_mini_batch {
                accumulator.results(table, &comparisons.keys[..count], out)?;
                // Few values are new, and with no retractions the other rows do nothing.
                let new_rows = call.distinct.filter(|_| updates.len() == batch.len());
                let new_rows = new_rows.map(|(set, bit)| {
                    let key = |row| batch.key_index(row as usize);
                    let update = |row| Update { row, key: key(row), ..Update::default() };
                    let rows = self.distinct[set].new_rows(bit);
                    let mut updates = Vec::from_iter(rows.map(|(row, _)| update(row)));
                    keep(&mut updates, |update| call.passes[update.row as usize]);
                    updates
                });
                accumulator.update_all(
                    table,
                    Column { updates: new_rows.as_deref().unwrap_or(updates), ..column },
                );
                accumulator.results(table, &comparisons.keys[..count], out)?;
            } else {
                accumulator.update_each(
                    table,
                    Column { wants_before: !comparisons.skips_before, ..column },
                    out,
                )?;
            }
        }
        Ok(count)
    }

    fn compare_varying(
        &mut self,
        table: &mut Table,
        batch: &Batch,
        comparisons: &Comparisons,
        out: &mut Output,
    ) -> Result<usize> {
        for call in &mut self.calls {
            (call.last_key, call.copies) = (None, 0);
            call.picks.clear();
        }
        let mut count = 0;
        for comparison in comparisons.iter() {
            let mut calls = self.calls.iter_mut().filter(|call| call.varies);
            calls.try_for_each(|call| {
                call.compare(table, batch, comparison, comparisons.skips_before, out)
            })?;
            count += 1;
            if out.is_full() {
                break;
            }
        }
        for Call { sources, picks, .. } in self.calls.iter().filter(|call| call.varies) {
            let end = |end: usize| picks.iter().map(move |picks| picks[end]);
            sources.iter().for_each(|&source| match comparisons.is_mini_batch {
                true => out.renumber(source, end(0).chain(end(1))),
                false if comparisons.skips_before => out.renumber(source, end(1)),
                false => out.renumber(source, picks.iter().flatten().copied()),
            });
        }
        Ok(count)
    }
}

#[inline(always)]
fn count_row(rows: &mut u64, retracts: bool) -> bool {
    *rows = rows.wrapping_add_signed(1 - 2 * i64::from(retracts));
    retracts & ((*rows as i64) < 0)
}

/// The same for the row of a local aggregate, which has this weight.
#[inline(always)]
fn count_rows(rows: &mut u64, weight: Row) -> bool {
    *rows = rows.wrapping_add(weight.bits());
    (weight.bits() as i64) < 0 && (*rows as i64) < 0
}

//! The rows of a batch that count for a group aggregate, and the results that it compares.
//!
//! It compares a group's results before and after each row or, in a mini-batch, before and after all rows
//! of its key.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::calls::Calls;
use crate::state::group::Update;
use crate::state::{Batch, KeyIndex, Table, Value};

#[derive(Default)]
pub(super) struct Comparisons {
    pub is_mini_batch: bool,
    /// Whether each row of this batch is sure to be emitted by itself, so that no earlier result is needed.
    pub skips_before: bool,
    /// Those that have not been applied by all calls.
    pub updates: Vec<Update>,
    /// In a mini-batch, the first row of each key, and that key.
    key_rows: Vec<u32>,
    pub keys: Vec<KeyIndex>,
    /// For each comparison, the rows that its group has before it and after it.
    pub row_counts: Vec<[u64; 2]>,
}

impl Comparisons {
    /// Applies a batch to the groups' counts of rows. As in Flink, a retraction that finds its group empty
    /// is dropped.
    pub fn count_rows(&mut self, batch: &Batch, table: &mut Table, calls: &Calls) {
        match &calls.weights {
            Some(weights) => self.count_with(batch, table, calls.rows, |row, before| {
                let weight = batch.get(weights, row).bits() as i64;
                (before > 0 || weight >= 0).then(|| before.saturating_add_signed(weight))
            }),
            None => self.count_with(
                batch,
                table,
                calls.rows,
                #[inline(always)]
                |row, before| {
                    let retracts = u64::from(batch.retracts(row));
                    // One comparison, not two: whether a row retracts is as good as random.
                    (before >= retracts).then(|| before.wrapping_add(1).wrapping_sub(2 * retracts))
                },
            ),
        }
    }

    /// `after` gives the count of a group after a row, unless that is dropped.
    #[inline(always)]
    fn count_with(
        &mut self,
        batch: &Batch,
        table: &mut Table,
        rows: Value<u64>,
        after: impl Fn(usize, u64) -> Option<u64>,
    ) {
        self.keys.clear();
        if self.is_mini_batch {
            batch.find_rows_with_key(&mut self.key_rows);
            table.keep_first_of_each(batch, &mut self.key_rows);
        }
        self.updates.resize(batch.len(), Update::default());
        self.row_counts.resize(batch.len(), [0; 2]);
        let (mut groups, updates, counts) =
            (table.column(rows), &mut self.updates[..], &mut self.row_counts[..]);
        if self.is_mini_batch {
            self.keys.extend(self.key_rows.iter().zip(&mut *counts).map(|(&row, counts)| {
                let key = batch.key_index(row as usize);
                counts[0] = *groups.at(key);
                key
            }));
        }
        let mut len = 0;
        for (row, key) in batch.key_indices().enumerate().filter(|(_, key)| key.exists()) {
            let (retracts, count) = (batch.retracts(row), groups.at(key));
            let before = *count;
            let Some(after) = after(row, before) else { continue };
            *count = after;
            updates[len] = Update { row: row as u32, key, retracts, ends_group: *count == 0 };
            if !self.is_mini_batch {
                counts[len] = [before, *count];
            }
            len += 1;
        }
        counts.iter_mut().zip(&self.keys).for_each(|(counts, &key)| counts[1] = *groups.at(key));
        self.updates.truncate(len);
        self.row_counts.truncate(if self.is_mini_batch { self.keys.len() } else { len });
    }

    /// Puts the updates of a mini-batch in the order of its keys, so that a step can end after any key.
    pub fn group_by_key(&mut self) {
        let comparisons: HashMap<_, _, RandomState> = self.keys.iter().zip(0..).collect();
        let numbers = Vec::from_iter(self.updates.iter().map(|update| comparisons[&update.key]));
        let mut ends = vec![0; self.keys.len()];
        numbers.iter().for_each(|&number: &usize| ends[number] += 1);
        (1..ends.len()).for_each(|number| ends[number] += ends[number - 1]);
        for (update, number) in self.updates.clone().into_iter().zip(numbers).rev() {
            ends[number] -= 1;
            self.updates[ends[number]] = update;
        }
    }

    /// The number of comparisons that are still to be made.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.row_counts.len()
    }

    /// A row of the batch that has the key of a comparison.
    #[inline(always)]
    pub fn key_row(&self, comparison: usize) -> usize {
        (if self.is_mini_batch { self.key_rows[comparison] } else { self.updates[comparison].row })
            as usize
    }

    /// The key and the updates of each comparison. In a mini-batch they must be grouped by key.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (KeyIndex, &[Update])> {
        let mut rest = &self.updates[..];
        (0..self.len()).map(move |comparison| {
            let key = self.keys.get(comparison).copied().unwrap_or_else(|| rest[0].key);
            let len = if self.is_mini_batch {
                rest.iter().take_while(|it| it.key == key).count()
            } else {
                1
            };
            (key, rest.split_off(..len).unwrap_or_default())
        })
    }

    /// The number of updates in the first `count` comparisons.
    #[inline]
    pub fn updates_in(&self, count: usize) -> usize {
        match count == self.len() {
            true => self.updates.len(),
            false => self.iter().take(count).map(|(_, updates)| updates.len()).sum(),
        }
    }

    /// Gives the numbers of the results before and after a comparison, in a step that makes `count` of them.
    #[inline(always)]
    pub fn results_of(&self, count: usize) -> impl Fn(usize) -> [usize; 2] + Copy + use<> {
        let (stride, gap) = match (self.is_mini_batch, self.skips_before) {
            (true, _) => (1, count),
            (false, true) => (1, 0),
            (false, false) => (2, 1),
        };
        move |comparison| [stride * comparison, stride * comparison + gap]
    }

    /// Forgets the first `count` comparisons, and their updates.
    pub fn drop_first(&mut self, count: usize) {
        self.updates.drain(..self.updates_in(count));
        self.row_counts.drain(..count);
        if self.is_mini_batch {
            self.key_rows.drain(..count);
            self.keys.drain(..count);
        }
    }
}

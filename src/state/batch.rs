//! Some rows of one input, in the form in which the state keeps rows.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::keys::{KeyEncoder, Lookup};
use super::row::{Row, RowLayout, Rows};
use super::slab::{ABSENT, Slot};
use crate::error::Result;
use crate::kind::RowKind;
use crate::select::rows_where;

/// Stands for some columns of one input, which each of its batches has as [`Rows`].
#[derive(Clone)]
pub(crate) struct Columns {
    input: usize,
    /// Its place among the rows of a batch, or [`KEY`].
    index: usize,
    layout: Arc<RowLayout>,
}

const KEY: usize = usize::MAX;

impl Columns {
    /// The `index`th that are read from `input`.
    pub fn new(input: usize, index: usize, layout: RowLayout) -> Self {
        Self { input, index, layout: Arc::new(layout) }
    }

    /// The key columns of `input`.
    pub fn of_key(input: usize, layout: RowLayout) -> Self {
        Self::new(input, KEY, layout)
    }

    pub(super) fn none() -> Self {
        Self::of_key(0, RowLayout::new(std::iter::empty()))
    }

    pub fn input(&self) -> usize {
        self.input
    }

    pub fn is_key(&self) -> bool {
        self.index == KEY
    }

    pub fn is(&self, other: &Self) -> bool {
        (self.input, self.index) == (other.input, other.index)
    }

    pub fn layout(&self) -> &RowLayout {
        &self.layout
    }
}

/// Stands for a key while its batch is applied, or while its timer fires.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct KeyIndex(pub(super) Slot);

impl KeyIndex {
    /// Whether the table has the key. It lacks one that no row has stored.
    #[inline(always)]
    pub fn exists(self) -> bool {
        self.0 != ABSENT
    }

    /// Keys are numbered from 0 without gaps.
    #[inline(always)]
    pub fn number(self) -> usize {
        self.0 as usize
    }
}

/// Some consecutive rows of a record, or of that record in the order of its keys, or those of them that
/// lie in one slice. Rows are numbered from 0 within it.
#[derive(Default)]
pub(crate) struct Batch {
    pub input: usize,
    /// The code of each row's kind.
    pub kinds: Vec<i8>,
    /// False if all are `+I`.
    pub may_retract: bool,
    /// Each row's time, if the rule gives one. In a table with slices it is the time at which the
    /// row's slice fires.
    pub times: Vec<i64>,
    /// The number of its first row in its record, and how many rows that has.
    pub first_row: usize,
    pub record_rows: usize,
    /// In the order of keys: whether its first key has rows in the batch before, and whether its last
    /// key has rows in the batch after.
    pub continues_key: bool,
    pub leaves_key_open: bool,
    /// Its own Arrow columns, where the output may share them.
    pub arrays: Option<RecordBatch>,
    pub(super) columns: Vec<Rows>,
    pub(super) lookup: Lookup,
    /// Empty where a row stores unless it is a retraction.
    stores: Vec<bool>,
    /// The slice that all rows lie in.
    pub(super) slice: i64,
}

impl Batch {
    /// Reads the keys, of at most `max_bytes`, and returns how many bytes they take.
    #[inline]
    pub fn read_keys(
        &mut self,
        encoder: &KeyEncoder,
        record: &RecordBatch,
        max_bytes: usize,
    ) -> Result<usize> {
        self.stores.clear();
        encoder.read(record, &mut self.lookup, max_bytes).map(|()| self.lookup.keys.bytes())
    }

    /// As [`Self::read_keys`] for other columns.
    #[inline]
    pub fn read(&mut self, of: &Columns, record: &RecordBatch, max_bytes: usize) -> Result<usize> {
        if of.index >= self.columns.len() {
            self.columns.resize_with(of.index + 1, Rows::default);
        }
        let rows = &mut self.columns[of.index];
        of.layout.encode(record, rows, max_bytes).map(|()| rows.bytes())
    }

    /// Leaves some columns unread, which only the output needs and finds in [`Self::arrays`].
    pub fn skip(&mut self, of: &Columns) {
        self.columns.resize_with(self.columns.len().max(of.index + 1), Rows::default);
        self.columns[of.index].reset(of.layout.size());
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    #[inline(always)]
    pub fn kind(&self, row: usize) -> RowKind {
        RowKind::from_checked(self.kinds[row])
    }

    #[inline(always)]
    pub fn retracts(&self, row: usize) -> bool {
        self.kind(row).is_retraction()
    }

    pub fn is_last_of_record(&self) -> bool {
        self.first_row + self.len() == self.record_rows
    }

    #[inline(always)]
    pub fn rows(&self, of: &Columns) -> &Rows {
        self.columns.get(of.index).unwrap_or(&self.lookup.keys)
    }

    pub fn rows_mut(&mut self, of: &Columns) -> &mut Rows {
        self.columns.get_mut(of.index).unwrap_or(&mut self.lookup.keys)
    }

    #[inline(always)]
    pub fn get(&self, of: &Columns, row: usize) -> Row<'_> {
        self.rows(of).get(row)
    }

    pub fn keys(&self) -> &Rows {
        &self.lookup.keys
    }

    /// The key group of each row.
    pub fn key_groups(&self) -> &[u16] {
        &self.lookup.groups
    }

    /// Each row's key, once the table has looked for them.
    #[inline(always)]
    pub fn key_indices(&self) -> impl ExactSizeIterator<Item = KeyIndex> + Clone {
        self.lookup.slots.iter().map(|&slot| KeyIndex(slot))
    }

    #[inline(always)]
    pub fn key_index(&self, row: usize) -> KeyIndex {
        KeyIndex(self.lookup.slots[row])
    }

    /// The rows whose key the table lacks, in order.
    #[inline]
    pub fn rows_without_key(&self) -> impl Iterator<Item = usize> {
        let missed = self.lookup.missing.iter().map(|&row| row as usize);
        missed.filter(|&row| !self.key_index(row).exists())
    }

    /// Fills `rows` with the others.
    #[inline]
    pub fn find_rows_with_key(&self, rows: &mut Vec<u32>) {
        let slots = &self.lookup.slots[..];
        if self.rows_without_key().next().is_some() {
            return rows_where(rows, slots.len(), |row| slots[row] != ABSENT);
        }
        rows.clear();
        rows.extend(0..slots.len() as u32);
    }

    /// Says which rows may add to the state, and so need their key. Unless this is called, all do
    /// but the retractions.
    #[inline]
    pub fn store_where(&mut self, stores: impl Fn(&Self, usize) -> bool) {
        let mut flags = std::mem::take(&mut self.stores);
        flags.clear();
        flags.extend((0..self.len()).map(|row| stores(self, row)));
        self.stores = flags;
    }

    #[inline(always)]
    pub fn stores(&self, row: usize) -> bool {
        self.stores.get(row).copied().unwrap_or_else(|| !self.retracts(row))
    }

    pub(super) fn stored_count(&self) -> usize {
        match (self.stores.is_empty(), self.may_retract) {
            (false, _) => self.stores.iter().filter(|&&stores| stores).count(),
            (true, true) => (0..self.len()).filter(|&row| !self.retracts(row)).count(),
            (true, false) => self.len(),
        }
    }

    /// Gives the time at which the slice of all its rows fires, in a table with slices.
    pub fn set_slice(&mut self, slice: i64) {
        self.slice = slice;
    }

    pub fn slice(&self) -> i64 {
        self.slice
    }

    /// The number here of a row in the batch of one of its slices, which may be this very batch.
    pub fn row_from(&self, slice: &Self, row: usize) -> usize {
        let rows = (0..self.times.len()).filter(|&own| self.times[own] == slice.slice).nth(row);
        rows.filter(|_| slice.len() < self.len()).unwrap_or(row)
    }

    /// Becomes these rows of another batch, whose keys have not been looked for.
    pub fn pick(&mut self, from: &Self, rows: &[u32]) {
        fn pick<T: Copy>(to: &mut Vec<T>, from: &[T], rows: &[u32]) {
            to.clear();
            to.extend(rows.iter().filter_map(|&row| from.get(row as usize)));
        }
        (self.input, self.may_retract) = (from.input, from.may_retract);
        (self.first_row, self.record_rows) = (from.first_row, from.record_rows);
        pick(&mut self.kinds, &from.kinds, rows);
        pick(&mut self.times, &from.times, rows);
        pick(&mut self.stores, &from.stores, rows);
        pick(&mut self.lookup.groups, &from.lookup.groups, rows);
        (self.lookup.is_stamped, self.lookup.is_one_key) = (false, from.lookup.is_one_key);
        self.lookup.slots.clear();
        self.lookup.keys.pick(&from.lookup.keys, rows);
        self.columns.resize_with(from.columns.len(), Rows::default);
        // The last columns may be those of another input, with other rows.
        let read = self.columns.iter_mut().zip(&from.columns).filter(|it| it.1.len() == from.len());
        read.for_each(|(to, from)| to.pick(from, rows));
    }
}

/// One row of a [`Batch`].
#[derive(Clone, Copy)]
pub(crate) struct InputRow<'a> {
    pub batch: &'a Batch,
    pub index: usize,
}

impl<'a> InputRow<'a> {
    #[inline(always)]
    pub fn get(self, of: &Columns) -> Row<'a> {
        self.batch.get(of, self.index)
    }

    #[inline(always)]
    pub fn key(self) -> Row<'a> {
        self.batch.lookup.keys.get(self.index)
    }

    #[inline(always)]
    pub fn input(self) -> usize {
        self.batch.input
    }

    #[inline(always)]
    pub fn kind(self) -> RowKind {
        self.batch.kind(self.index)
    }

    #[inline(always)]
    pub fn retracts(self) -> bool {
        self.batch.retracts(self.index)
    }

    #[inline(always)]
    pub fn stores(self) -> bool {
        self.batch.stores(self.index)
    }

    #[inline(always)]
    pub fn time(self) -> i64 {
        self.batch.times[self.index]
    }
}

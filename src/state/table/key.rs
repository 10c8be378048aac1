//! What a rule sees of one key, through the handles that its declarations gave it.

use std::ops::{Index, IndexMut};

use bytemuck::Pod;

use super::namespace::Namespace;
use super::{OlderEntries, Table};
use crate::state::batch::{Batch, InputRow, KeyIndex};
use crate::state::format::{Deadline, ListState, RowState, Value, Values};
use crate::state::list::{List, ListMut, Position, Timer};
use crate::state::row::{Row, RowSize};
use crate::state::slab::{ABSENT, KEY, Slot, Strided};

/// A key, to read. One that the table lacks reads as empty.
#[derive(Clone, Copy)]
pub(crate) struct KeyRef<'a> {
    pub(super) namespace: &'a Namespace,
    pub(super) slot: Slot,
}

impl<'a> KeyRef<'a> {
    #[inline(always)]
    pub fn exists(self) -> bool {
        self.slot != ABSENT
    }

    /// The key's own columns. This row equals only the keys of the table's batches.
    #[inline(always)]
    pub fn columns(self) -> Row<'a> {
        self.namespace.keys.slab.row(self.slot, KEY)
    }

    #[inline(always)]
    pub fn get<T: Pod>(self, value: Value<T>) -> T {
        if self.exists() { self.values()[value] } else { T::zeroed() }
    }

    /// The plain values of a key that exists.
    #[inline(always)]
    pub fn values(self) -> &'a Values {
        self.namespace.words(self.slot)
    }

    #[inline(always)]
    pub fn row(self, row: RowState) -> Option<Row<'a>> {
        let row = self.namespace.row(self.exists().then_some(self.slot)?, row.0);
        (!row.is_vacant()).then_some(row)
    }

    /// As [`Self::row`] for one column of up to 8 bytes in a key that exists, which is quicker.
    #[inline(always)]
    pub fn narrow_row(self, row: RowState) -> Option<Row<'a>> {
        let row = self.namespace.keys.slab.row_sized(RowSize::words(2), self.slot, row.0 + 1);
        (!row.is_vacant()).then_some(row)
    }

    #[inline(always)]
    pub fn list(self, list: ListState) -> List<'a> {
        self.namespace.list(self.slot, list.0)
    }

    #[inline(always)]
    pub(in crate::state) fn list_count(self) -> usize {
        self.namespace.lists.len()
    }

    /// The first entry of a list whose row has the identity of `row`.
    #[inline(always)]
    pub fn find(self, list: ListState, row: Row) -> Option<Position> {
        self.namespace.lists[list.0].find(self.namespace.list_ref(self.slot, list.0), row)
    }

    #[inline(always)]
    pub fn timer(self) -> Option<Timer> {
        self.exists().then(|| self.namespace.timer(self.slot)).flatten()
    }
}

/// A key, to change. Only a row that [stores](Batch::stores) is sure to find its key there.
pub(crate) struct Key<'a> {
    pub(super) table: &'a mut Table,
    pub(super) slot: Slot,
}

impl Key<'_> {
    #[inline(always)]
    pub fn read(&self) -> KeyRef<'_> {
        KeyRef { namespace: &self.table.current, slot: self.slot }
    }

    /// The same key, for a shorter time.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Key<'_> {
        Key { table: self.table, slot: self.slot }
    }

    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut Values {
        self.table.words_mut(self.slot)
    }

    #[inline(always)]
    pub fn row(&self, row: RowState) -> Option<Row<'_>> {
        self.read().row(row)
    }

    #[inline(always)]
    pub fn set_row(&mut self, state: RowState, row: Row) {
        self.table.set_row(self.slot, state.0, row);
    }

    #[inline(always)]
    pub fn clear_row(&mut self, row: RowState) {
        self.table.vacate(self.slot, row.0);
    }

    #[inline(always)]
    pub fn list(&self, list: ListState) -> List<'_> {
        self.read().list(list)
    }

    /// What a list that may overflow has on disk.
    #[inline(always)]
    pub fn older_entries(&self, list: ListState) -> Option<OlderEntries<'_>> {
        self.table.older_entries(KeyIndex(self.slot), list)
    }

    #[inline(always)]
    pub fn list_mut(&mut self, list: ListState) -> ListMut<'_> {
        self.table.list_mut(self.slot, list.0)
    }

    #[inline(always)]
    pub fn timer(&self) -> Option<Timer> {
        self.read().timer()
    }

    #[inline(always)]
    pub fn set_timer(&mut self, timer: Option<Timer>) {
        self.table.set_timer(self.slot, timer);
    }

    /// Counts as a write of the whole key, and so puts off its expiry.
    #[inline(always)]
    pub fn renew(&mut self) {
        self.table.renew(self.slot);
    }

    /// Gives the key a new deadline, if its own is less than one TTL away.
    #[inline(always)]
    pub fn put_off(&mut self, deadline: Deadline) {
        let age = || self.table.expiry.now.saturating_sub(self.table.write_time(self.slot));
        if deadline.slack_ms.is_some_and(|slack| age() > slack) {
            self.renew();
        }
    }

    /// Makes the key empty.
    pub fn clear(&mut self) {
        _ = self.table.drop_overflow(self.slot, None);
        self.table.clear(self.slot);
    }
}

impl<T: Pod> Index<Value<T>> for Key<'_> {
    type Output = T;

    #[inline(always)]
    fn index(&self, value: Value<T>) -> &T {
        &self.read().values()[value]
    }
}

impl<T: Pod> IndexMut<Value<T>> for Key<'_> {
    #[inline(always)]
    fn index_mut(&mut self, value: Value<T>) -> &mut T {
        &mut self.values_mut()[value]
    }
}

/// One value of every key, for a loop over many rows.
pub(crate) struct ValueColumn<'a, T> {
    words: Strided<'a>,
    marker: std::marker::PhantomData<T>,
}

impl<T: Pod> ValueColumn<'_, T> {
    #[inline(always)]
    pub fn at(&mut self, key: KeyIndex) -> &mut T {
        &mut bytemuck::cast_slice_mut(self.words.get(key.0, Value::<T>::WORDS))[0]
    }
}

impl Table {
    #[inline(always)]
    pub fn key(&self, key: KeyIndex) -> KeyRef<'_> {
        KeyRef { namespace: &self.current, slot: key.0 }
    }

    #[inline(always)]
    pub fn key_mut(&mut self, key: KeyIndex) -> Key<'_> {
        Key { table: self, slot: key.0 }
    }

    #[inline(always)]
    pub fn column<T: Pod>(&mut self, value: Value<T>) -> ValueColumn<'_, T> {
        let words = self.current.keys.slab.strided(self.current.at.words + value.offset);
        ValueColumn { words, marker: std::marker::PhantomData }
    }

    /// As [`Self::rows_of`], for one of several batches that lie in different slices.
    pub fn rows_of_slice<'a>(
        &'a mut self,
        batch: &'a Batch,
    ) -> impl Iterator<Item = (InputRow<'a>, KeyRef<'a>)> {
        self.select(batch.slice);
        self.rows_of(batch)
    }

    /// The two words of a row of one narrow column, in every key.
    #[inline(always)]
    pub(in crate::state) fn narrow_rows(&mut self, row: RowState) -> ValueColumn<'_, [u64; 2]> {
        let slab = &mut self.current.keys.slab;
        ValueColumn {
            words: slab.strided(slab.start_of(row.0 + 1)),
            marker: std::marker::PhantomData,
        }
    }

    /// Each row of a batch with its key. What the next keys keep is loaded meanwhile.
    #[inline(always)]
    pub fn rows_of<'a>(
        &'a self,
        batch: &'a Batch,
    ) -> impl Iterator<Item = (InputRow<'a>, KeyRef<'a>)> {
        batch.key_indices().enumerate().map(move |(index, key)| {
            self.prefetch_after(batch, index);
            (InputRow { batch, index }, self.key(key))
        })
    }
}

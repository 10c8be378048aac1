//! Works out at most how much a batch adds to the table, from what the operator has declared.
//!
//! A *bound* takes each row as if it added all that it can, and costs next to nothing. Near the limit
//! the rows are counted one by one instead, which costs a hash table of no more than the growth itself.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use foldhash::fast::SeedableRandomState;

use super::Table;
use super::namespace::SLICE_BYTES;
use crate::kind::RowKind;
use crate::state::batch::Batch;
use crate::state::blobs::Blobs;
use crate::state::feed::{EntryPer, Feed, Retraction};
use crate::state::format::Timers;
use crate::state::list::TimerList;
use crate::state::row::{Row, seeded_hasher};
use crate::state::slab::ABSENT;

/// What has been counted for one item, such as a key or a stored row.
#[derive(Default)]
struct Counted {
    bytes: u32,
    copies: u32,
}

/// Tells apart the items that are counted for one key.
#[derive(Clone, Copy, Hash)]
enum Item {
    Key,
    Timer,
    Row(usize),
    Tree(usize),
    /// With the hash of what the entry is for.
    Entry(usize, u64),
    RetractedEntry(usize, u64),
    InSet(usize, u64),
}

/// The growth of a record so far, over all its batches.
pub(crate) struct Growth {
    /// False if it is as after a reset, which is all that a call without a limit needs.
    is_used: bool,
    bytes: usize,
    /// The most that `bytes` has been.
    peak: usize,
    new_keys: usize,
    new_keys_by_group: Vec<u32>,
    groups_with_new_keys: Vec<u16>,
    new_keys_by_slice: BTreeMap<i64, usize>,
    /// For each set, its new values and the bytes of their blobs.
    new_values: Vec<(usize, usize)>,
    /// By the hash of each item, if rows are counted one by one.
    counted: Option<HashMap<u64, Counted, SeedableRandomState>>,
    hasher: SeedableRandomState,
}

impl Default for Growth {
    fn default() -> Self {
        Self {
            is_used: false,
            bytes: 0,
            peak: 0,
            new_keys: 0,
            new_keys_by_group: Vec::new(),
            groups_with_new_keys: Vec::new(),
            new_keys_by_slice: BTreeMap::new(),
            new_values: Vec::new(),
            counted: None,
            hasher: seeded_hasher(),
        }
    }
}

/// The value that a row gives to a part of the state, unless it gives none.
#[inline]
fn value_of<'a>(feed: &Feed, batch: &'a Batch, row: usize) -> Option<Row<'a>> {
    let value = feed.columns.as_ref().map_or(Row::NONE, |columns| batch.get(columns, row));
    let passes = feed.filter.as_ref().is_none_or(|filter| batch.get(filter, row).is_true());
    (passes && !(feed.skips_nulls && value.is_null())).then_some(value)
}

fn blob_bytes(feed: &Feed, batch: &Batch) -> usize {
    feed.columns.as_ref().map_or(0, |columns| batch.rows(columns).blob_bytes())
}

impl Growth {
    /// Starts again from nothing.
    #[inline]
    pub fn reset(&mut self, row_by_row: bool) {
        if !row_by_row && !std::mem::take(&mut self.is_used) {
            return;
        }
        (self.bytes, self.peak, self.new_keys, self.is_used) = (0, 0, 0, row_by_row);
        for group in self.groups_with_new_keys.drain(..) {
            self.new_keys_by_group[usize::from(group)] = 0;
        }
        if !self.new_keys_by_slice.is_empty() {
            self.new_keys_by_slice.clear();
        }
        self.new_values.clear();
        self.counted = row_by_row.then(|| HashMap::with_hasher(self.hasher.clone()));
    }

    pub fn is_row_by_row(&self) -> bool {
        self.counted.is_some()
    }

    pub fn total(&self, table: &Table) -> usize {
        let sets = table.current.sets.iter().zip(&self.new_values);
        let sets =
            sets.filter_map(|(set, &(values, bytes))| Some(set.as_ref()?.growth(values, bytes)));
        let indexes = self.groups_with_new_keys.iter().map(|&group| {
            table
                .current
                .keys
                .index_growth(group, self.new_keys_by_group[usize::from(group)] as usize)
        });
        let others = table.slot_growth(self.new_keys) + sets.chain(indexes).sum::<usize>();
        self.peak.saturating_add(others + table.growth_at_timers())
    }

    /// Counts what a batch adds, whose keys have been looked for.
    pub fn add(&mut self, table: &mut Table, batch: &Batch) {
        table.select(batch.slice);
        self.is_used = true;
        self.new_values.resize(table.current.sets.len(), (0, 0));
        self.add_keys(table, batch);
        if self.is_row_by_row() { self.count_rows(table, batch) } else { self.bound(table, batch) }
    }

    /// Adds bytes that belong to no key, such as a bitmap that lasts as long as the call.
    #[inline]
    pub fn add_bytes(&mut self, bytes: usize) {
        (self.bytes, self.is_used) = (self.bytes.saturating_add(bytes), true);
        self.peak = self.peak.max(self.bytes);
    }

    fn add_keys(&mut self, table: &Table, batch: &Batch) {
        let (keys, lookup, mut new_keys) = (&table.current.keys, &batch.lookup, 0);
        self.new_keys_by_group.resize(table.group_count, 0);
        let (is_sliced, is_row_by_row, mut bytes) = (table.is_sliced(), self.is_row_by_row(), 0);
        for row in lookup.missing.iter().map(|&row| row as usize).filter(|&row| batch.stores(row)) {
            if is_row_by_row && self.count(batch, row, Item::Key, 1).is_some() {
                continue;
            }
            new_keys += 1;
            if lookup.keys.size().has_blob {
                bytes += Blobs::charge(lookup.keys.get(row).blob.len());
            }
            if !is_sliced {
                let group = lookup.groups[row];
                let count = &mut self.new_keys_by_group[usize::from(group)];
                if *count == 0 {
                    self.groups_with_new_keys.push(group);
                }
                *count += 1;
            }
        }
        self.add_bytes(bytes);
        if !table.is_sliced() {
            self.new_keys += new_keys;
        } else if new_keys > 0 {
            let growth = |count| {
                let slice = if count > 0 && keys.len() == 0 { SLICE_BYTES } else { 0 };
                let timers = if table.can_spill() { count * TimerList::TIMER_BYTES } else { 0 };
                table.slot_growth(count) + keys.hashed_index_growth(count) + slice + timers
            };
            let count = self.new_keys_by_slice.entry(batch.slice).or_default();
            let before = std::mem::replace(count, *count + new_keys);
            self.add_bytes(growth(before + new_keys).saturating_sub(growth(before)));
        }
    }

    fn bound(&mut self, table: &Table, batch: &Batch) {
        let (state, current, stored) = (&table.format.state, &table.current, batch.stored_count());
        for row in state.rows.iter().filter(|row| row.feed.input == batch.input && stored > 0) {
            if row.layout.size().has_blob {
                self.add_bytes(Blobs::charge_all(blob_bytes(&row.feed, batch), stored));
            }
        }
        for (list, store) in state.lists.iter().zip(&current.lists) {
            let feed = &list.feed;
            let rows = if feed.retraction == Retraction::Cancels { batch.len() } else { stored };
            if feed.input != batch.input || rows == 0 {
                continue;
            }
            let bytes = blob_bytes(feed, batch);
            let items = |row| value_of(feed, batch, row).map_or(0, Row::item_count);
            let rows = if feed.has_items { (0..batch.len()).map(items).sum() } else { rows };
            if let Some((set, bit)) = list.in_set.filter(|(set, _)| current.sets[set.0].is_some()) {
                // The lists of a set differ only in their filters, so the first counts for all.
                if bit == 1 || feed.has_items {
                    self.new_values[set.0].0 += rows;
                    self.new_values[set.0].1 += bytes;
                }
                continue;
            }
            // The rows that move here from their keys were counted, but at a lower rate.
            let moved =
                feed.takes_over.map_or(0, |row| current.keys.slab.most_bytes(row.0 + 1, rows));
            self.add_bytes(store.bound(rows, bytes + moved / 4 + rows * feed.extra_bytes));
        }
        let timers = match state.timers {
            Timers::OfStoredRows => stored,
            Timers::OfUpdateBefore => batch.len() - stored,
            Timers::None | Timers::OfSlices => 0,
        };
        self.add_bytes(timers * TimerList::TIMER_BYTES);
    }

    fn count_rows(&mut self, table: &Table, batch: &Batch) {
        let state = &table.format.state;
        let has_stored = batch.first_row > 0 || batch.stored_count() > 0;
        for row in 0..batch.len() {
            let key = table.key(batch.key_index(row));
            if !batch.stores(row) && !(batch.retracts(row) && (key.exists() || has_stored)) {
                continue;
            }
            // A list may take over the row that this one replaces, so lists come first.
            for which in
                (0..state.lists.len()).filter(|&at| state.lists[at].feed.input == batch.input)
            {
                self.count_entry(table, batch, row, which);
            }
            for (which, format) in state.rows.iter().enumerate() {
                let feed = &format.feed;
                if feed.input == batch.input
                    && !batch.retracts(row)
                    && let Some(value) = value_of(feed, batch, row)
                    && !feed.has_entry.as_ref().is_some_and(|has| has(key, value, 0))
                {
                    let before = self.longest_row(table, batch, row, which).unwrap_or(0);
                    self.count(batch, row, Item::Row(which), value.blob.len());
                    let bytes = Blobs::charge(value.blob.len());
                    self.add_bytes(bytes.saturating_sub(Blobs::charge(before)));
                }
            }
            let sets_timer = match state.timers {
                Timers::OfStoredRows => batch.stores(row),
                Timers::OfUpdateBefore => {
                    let is_completed =
                        batch.kinds.get(row + 1) == Some(&(RowKind::UpdateAfter as i8));
                    batch.kind(row) == RowKind::UpdateBefore && !is_completed
                }
                Timers::None | Timers::OfSlices => false,
            };
            if sets_timer && key.timer().is_none() {
                self.at_most(batch, row, Item::Timer, TimerList::TIMER_BYTES);
            }
        }
    }

    /// The longest blob that a row of the key has had so far, if it has had any.
    fn longest_row(&self, table: &Table, batch: &Batch, row: usize, which: usize) -> Option<usize> {
        let slot = batch.lookup.slots[row];
        let stored = (slot != ABSENT).then(|| table.current.row(slot, which).blob.len());
        let counted = self.counted.as_ref()?.get(&self.hash(batch, row, Item::Row(which)));
        counted.map(|counted| counted.bytes as usize).max(stored)
    }

    fn count_entry(&mut self, table: &Table, batch: &Batch, row: usize, which: usize) {
        let (list, store) = (&table.format.state.lists[which], &table.current.lists[which]);
        let (feed, slot) = (&list.feed, batch.lookup.slots[row]);
        let Some(value) = value_of(feed, batch, row) else { return };
        if feed.has_items {
            let (list_ref, items) = (table.current.list_ref(slot, which), value.item_count());
            self.at_most(batch, row, Item::Tree(which), store.tree_charge(list_ref));
            let blob_len = value.blob.len().div_ceil(items.max(1)) + feed.extra_bytes + 8;
            return self.add_bytes(items * store.entry_charge(list_ref, blob_len));
        }
        let time = batch.times.get(row).copied().unwrap_or(0);
        if let Some((set, _)) = list.in_set
            && let Some(values) = &table.current.sets[set.0]
        {
            let item = Item::InSet(set.0, self.hasher.hash_one(value));
            if self.count(batch, row, item, 0).is_none()
                && !values.contains(table.current.set_ref(slot, set.0), value)
            {
                self.new_values[set.0].0 += 1;
                self.new_values[set.0].1 += value.blob.len();
            }
            return;
        }
        let identity = match feed.entry_per {
            EntryPer::Row | EntryPer::Value => store.hash_identity(value, &self.hasher),
            EntryPer::Time(unit) => self.hasher.hash_one(time.div_euclid(unit)),
            EntryPer::TimeAndValue(unit) => self.hasher.hash_one((time.div_euclid(unit), value)),
        };
        let mut item = Item::Entry(which, identity);
        match feed.retraction {
            Retraction::Adds if !batch.stores(row) => return,
            Retraction::Adds => {}
            _ if !batch.retracts(row) => {}
            Retraction::Removes => {
                self.take_back(batch, row, item);
                return;
            }
            Retraction::Cancels if self.take_back(batch, row, item) => return,
            Retraction::Cancels => item = Item::RetractedEntry(which, identity),
        }
        let key = table.key(batch.key_index(row));
        if feed.has_entry.as_ref().is_some_and(|has_entry| has_entry(key, value, time)) {
            return;
        }
        let taken_over = feed.takes_over.map(|taken| self.longest_row(table, batch, row, taken.0));
        let Some(taken_over) = taken_over.unwrap_or(Some(0)) else { return };
        let list_ref = table.current.list_ref(slot, which);
        self.at_most(batch, row, Item::Tree(which), store.tree_charge(list_ref));
        let bytes =
            store.entry_charge(list_ref, value.blob.len().max(taken_over) + feed.extra_bytes);
        if feed.entry_per != EntryPer::Row {
            return self.at_most(batch, row, item, bytes);
        }
        if feed.retraction == Retraction::Removes && batch.may_retract {
            self.count(batch, row, item, bytes);
        }
        self.add_bytes(bytes);
    }

    fn hash(&self, batch: &Batch, row: usize, item: Item) -> u64 {
        self.hasher.hash_one((batch.lookup.keys.get(row), batch.slice, item))
    }

    /// Counts one more copy of a item, and returns its greatest size before, if that is known.
    #[inline]
    fn count(&mut self, batch: &Batch, row: usize, item: Item, bytes: usize) -> Option<usize> {
        let hash = self.is_row_by_row().then(|| self.hash(batch, row, item))?;
        let counted = self.counted.as_mut()?.entry(hash).or_default();
        let before = (counted.copies > 0).then_some(counted.bytes as usize);
        counted.copies = counted.copies.saturating_add(1);
        counted.bytes = counted.bytes.max(bytes.try_into().unwrap_or(u32::MAX));
        before
    }

    fn at_most(&mut self, batch: &Batch, row: usize, item: Item, bytes: usize) {
        if bytes > 0 {
            let before = self.count(batch, row, item, bytes).unwrap_or(0);
            self.add_bytes(bytes.saturating_sub(before));
        }
    }

    /// Takes back one copy of an entry, and returns whether there was one. Its bytes are free once the
    /// last has been taken back.
    fn take_back(&mut self, batch: &Batch, row: usize, item: Item) -> bool {
        let hash = self.hash(batch, row, item);
        let Some(counted) = &mut self.counted else { return false };
        let Some(known) = counted.get_mut(&hash) else { return false };
        known.copies -= 1;
        if known.copies == 0 {
            self.bytes = self.bytes.saturating_sub(known.bytes as usize);
            counted.remove(&hash);
        }
        true
    }
}

impl Table {
    /// At most what the rows that wait add to the other parts of the state. Nothing can be refused when their
    /// timers fire, so that room is kept free. Each part takes less of a row than the list in which it waits.
    #[inline]
    fn growth_at_timers(&self) -> usize {
        let state = &self.format.state;
        let Some(waiting) = state.waiting else { return 0 };
        let indexes = state.lists.iter().filter(|list| list.identity_columns.is_some()).count();
        let rows = state.rows.iter().filter(|row| row.layout.size().has_blob).count();
        (state.lists.len() - 1 + indexes + rows) * self.current.lists[waiting.0].memory_bytes()
    }

    /// At most what the slots of so many more keys add to the current namespace.
    #[inline]
    pub(super) fn slot_growth(&self, keys: usize) -> usize {
        let marks = if self.journal.has_marks() { self.current.marks.growth(keys) } else { 0 };
        self.current.keys.slab.growth(keys) + marks
    }
}

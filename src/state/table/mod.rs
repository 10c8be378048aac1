//! The table: the keys in memory, and what each of them keeps.
//!
//! A call goes through it in three steps. [`Table::find`] looks keys up, loads those that are on disk
//! and drops what has expired, none of which shows. [`Table::open`] adds the missing keys, after which
//! the call can no longer be refused. [`Table::close`] removes the keys that became empty, and sweeps
//! a few others for expiry. Slots keep their numbers from `open` to `close`.

mod census;
mod cleanups;
mod expiry;
mod firing;
mod growth;
mod key;
mod loader;
mod migration;
mod namespace;
mod overflow;
mod patches;
mod prefetch;
mod records;
mod replace;
mod sets;
mod spill;
mod stored;
mod totals;
mod version_2;

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

use cleanups::Cleanups;
use expiry::Expiry;
pub(crate) use firing::DueKeys;
pub(crate) use growth::Growth;
pub(super) use key::ValueColumn;
pub(crate) use key::{Key, KeyRef};
pub(crate) use loader::Loader;
pub(super) use migration::Migration;
use namespace::{Namespace, OtherSlices};
use overflow::Overflow;
pub(crate) use overflow::{OlderEntries, PieceBuffer};
pub(super) use records::RecordFormat;
pub(crate) use totals::KeyTotals;
pub(super) use version_2::SlicesOfVersion2;

use super::batch::{Batch, KeyIndex};
use super::budget::Budget;
use super::disk::Disk;
use super::format::StateFormat;
use super::journal::Journal;
use super::keys::Lookup;
use super::list::{Due, ListMut, Timer, TimerList};
use super::row::{Row, RowLayout};
use super::slab::{ABSENT, Slot};
use crate::error::Result;
use crate::select::{keep, rows_where};

/// Keys are removed in blocks, so that their cache misses overlap.
const REMOVED_TOGETHER: usize = 32;

/// What a table has counted since it was made.
#[derive(Clone, Copy, Default)]
pub(crate) struct TableCounters {
    pub expired_keys: u64,
    /// Entries of lists that expire one by one.
    pub expired_rows: u64,
    pub spilled_keys: u64,
    pub spilled_bytes: u64,
}

pub(crate) struct Table {
    format: Arc<RecordFormat>,
    group_count: usize,
    current: Namespace,
    others: OtherSlices,
    timers: TimerList,
    cleanups: Cleanups,
    /// While due keys are open, their timers change in their slots alone.
    is_firing: bool,
    expiry: Expiry,
    pub(super) journal: Journal,
    disk: Option<Box<Disk>>,
    overflow: Overflow,
    totals: Option<Box<Table>>,
    /// The slot at which the search for cold keys goes on.
    next_victim: Slot,
    /// How many keys the sweep of the disk is behind by.
    owed_disk_visits: usize,
    /// A key that is open beside those of the batch.
    also_open: Option<Slot>,
    /// Slots that are about to be removed. Scratch space.
    leaving: Vec<Slot>,
    counters: TableCounters,
}

impl Table {
    pub fn new(key: &RowLayout, state: StateFormat, max_parallelism: u32) -> Self {
        let expiry = Expiry::new(&state);
        Self::empty(
            Arc::new(RecordFormat { key: key.clone(), state }),
            expiry,
            max_parallelism as usize,
        )
    }

    fn empty(format: Arc<RecordFormat>, expiry: Expiry, group_count: usize) -> Self {
        Self {
            current: Namespace::new(&format, &expiry, group_count),
            // The slots of several slices have no blocks in common.
            cleanups: Cleanups::listed_until(if format.state.is_sliced() {
                i64::MAX
            } else {
                i64::MIN
            }),
            format,
            group_count,
            others: OtherSlices::default(),
            timers: TimerList::default(),
            is_firing: false,
            expiry,
            journal: Journal::default(),
            disk: None,
            overflow: Overflow::default(),
            totals: None,
            next_victim: 0,
            owed_disk_visits: 0,
            also_open: None,
            leaving: Vec::new(),
            counters: TableCounters::default(),
        }
    }

    /// A table with one key and no more, in which an operator can add up the state of others.
    pub fn scratch(state: StateFormat) -> (Self, KeyIndex) {
        let mut table = Self::new(&RowLayout::new(std::iter::empty()), state, 1);
        let key = table.current.keys.insert(Row { words: &[Row::VALUE], blob: &[] });
        (table, KeyIndex(key))
    }

    pub(super) fn format(&self) -> &Arc<RecordFormat> {
        &self.format
    }

    /// Whether anything in the table has a TTL.
    pub fn expires(&self) -> bool {
        self.format.state.expires()
    }

    /// Finds the keys of a batch. Nothing changes that an operator could see.
    #[inline]
    pub fn find(&mut self, batch: &mut Batch, budget: &mut Budget) -> Result<()> {
        self.select(batch.slice);
        self.current.keys.look_up(&mut batch.lookup)?;
        self.load_missing(&mut batch.lookup, budget)?;
        self.drop_expired(&batch.lookup.slots)
    }

    /// Adds the missing key of each row that stores. All keys that were found may be changed now. The
    /// new keys of a slice draw their places in its order from `sequence`.
    #[inline]
    pub fn open(&mut self, batch: &mut Batch, sequence: &mut u64) {
        self.select(batch.slice);
        let old_keys = self.current.keys.len();
        if !batch.lookup.missing.is_empty() {
            let mut lookup = std::mem::take(&mut batch.lookup);
            self.current.keys.add_missing(&mut lookup, |row| batch.stores(row));
            batch.lookup = lookup;
            self.journal.grow_to(&mut self.current.marks, self.current.keys.len());
            if self.is_sliced() {
                self.time_new_keys(old_keys as Slot, sequence);
            }
        }
        self.mark_changed(&batch.lookup.slots);
        self.start_clock_of_new_keys(old_keys, batch.len());
    }

    fn time_new_keys(&mut self, old_keys: Slot, sequence: &mut u64) {
        if old_keys == 0 {
            // The disk may have other keys of this slice.
            self.current.has_listed_timers = self.used_disk().is_some();
        }
        for slot in old_keys..self.current.keys.len() as Slot {
            *sequence += 1;
            self.set_timer(slot, Some(Timer { time: self.current.slice, sequence: *sequence }));
        }
    }

    #[inline]
    fn mark_changed(&mut self, slots: &[Slot]) {
        self.journal.mark_changed(&mut self.current.marks, slots);
    }

    /// Removes those of a batch's keys that are empty, and sweeps a few others for expiry.
    #[inline]
    pub fn close(&mut self, batch: &Batch) -> Result<()> {
        // The keys of a slice have their timers until it fires.
        if self.is_sliced() {
            return Ok(());
        }
        let Lookup { slots, missing, .. } = &batch.lookup;
        if !self.format.state.only_retractions_empty_keys || self.expires() {
            return self.close_slots(slots);
        }
        let rows = if batch.may_retract { batch.len() } else { 0 };
        rows_where(&mut self.leaving, rows, |row| batch.retracts(row));
        self.leaving.extend_from_slice(missing);
        self.leaving.iter_mut().for_each(|row| *row = slots[*row as usize]);
        self.close_leaving()
    }

    fn close_slots(&mut self, slots: &[Slot]) -> Result<()> {
        self.leaving.clear();
        self.leaving.extend_from_slice(slots);
        self.close_leaving()
    }

    fn close_leaving(&mut self) -> Result<()> {
        let mut leaving = std::mem::take(&mut self.leaving);
        leaving.extend(self.also_open.take());
        if self.current.keys.len() > 0 {
            // Most keys that stay show it in their first word, and which ones do is as good as random.
            let (first_words, last) = (self.current.at.words, self.current.keys.len() as Slot - 1);
            let slab = &self.current.keys.slab;
            keep(&mut leaving, |slot| {
                (slot != ABSENT) & (slab.word(slot.min(last), first_words) == 0)
            });
            leaving.retain(|&slot| self.current.is_empty(slot));
            if !leaving.is_empty() {
                self.remove_all(&mut leaving)?;
            }
        }
        self.leaving = leaving;
        self.sweep()
    }

    /// Keeps of some `rows` of a batch, whose keys are all there, only the first of each key.
    pub fn keep_first_of_each(&mut self, batch: &Batch, rows: &mut Vec<u32>) {
        self.current.keys.keep_first_of_each(&batch.lookup.slots, rows);
    }

    #[inline(always)]
    fn words_mut(&mut self, slot: Slot) -> &mut [u64] {
        self.current.keys.slab.words_mut(slot, self.current.at.words, self.current.at.word_count)
    }

    #[inline(always)]
    fn set_row(&mut self, slot: Slot, which: usize, row: Row) {
        self.current.keys.slab.set(slot, which + 1, row);
    }

    #[inline(always)]
    fn vacate(&mut self, slot: Slot, which: usize) {
        self.current.keys.slab.vacate(slot, which + 1);
    }

    #[inline(always)]
    fn list_mut(&mut self, slot: Slot, which: usize) -> ListMut<'_> {
        let refs = self.current.keys.slab.strided(self.current.at.lists + which);
        ListMut::new(&mut self.current.lists[which], refs, slot, self.expiry.now)
    }

    #[inline(always)]
    fn set_timer(&mut self, slot: Slot, timer: Option<Timer>) {
        if !self.is_firing && self.current.has_listed_timers {
            self.list_timer(slot, timer);
        }
        let words = timer.map_or([0; 2], |timer| [timer.time as u64, timer.sequence]);
        self.current.keys.slab.words_mut(slot, self.current.at.timer, 2).copy_from_slice(&words);
    }

    fn list_timer(&mut self, slot: Slot, timer: Option<Timer>) {
        let old = self.current.timer(slot);
        if old != timer {
            let (hash, group) = (self.current.keys.hash_of(slot), self.current.keys.group_of(slot));
            if let Some(timer) = old {
                self.remove_timer(Due { timer, group }, hash);
            }
            if let Some(timer) = timer {
                self.add_timer(slot, Due { timer, group }, hash);
            }
        }
    }

    /// Makes a key empty.
    fn clear(&mut self, slot: Slot) {
        self.words_mut(slot).fill(0);
        (0..self.format.state.rows.len()).for_each(|which| self.vacate(slot, which));
        (0..self.current.lists.len()).for_each(|which| self.list_mut(slot, which).clear());
        for (which, set) in self.current.sets.iter_mut().enumerate() {
            let set_ref =
                &mut self.current.keys.slab.words_mut(slot, self.current.at.sets + which, 1)[0];
            set.iter_mut().for_each(|set| set.clear(set_ref));
        }
        if self.format.state.has_timer() {
            self.set_timer(slot, None);
        }
    }

    /// Removes the empty keys in `slots`, which may repeat, from memory and from disk.
    fn remove_all(&mut self, slots: &mut Vec<Slot>) -> Result<()> {
        // From the top down, so that no key which is still to go gets a new number.
        slots.sort_unstable();
        slots.dedup();
        if self.journal.has_marks() {
            slots.iter().try_for_each(|&slot| self.record_removal(slot))?;
        }
        for block in slots.rchunks(REMOVED_TOGETHER) {
            // The last keys move into the freed slots.
            for (&slot, moving) in block.iter().zip((0..self.current.keys.len() as Slot).rev()) {
                self.current.keys.prefetch_bucket(slot);
                self.current.keys.prefetch_bucket(moving);
                self.prefetch_lists(moving, 0..self.current.lists.len());
            }
            block.iter().rev().for_each(|&slot| self.drop_slot(slot));
        }
        self.forget_outgrown_journal();
        Ok(())
    }

    /// Makes the next checkpoint whole once the changes since the last have outgrown the state.
    fn forget_outgrown_journal(&mut self) {
        if self.journal.log.is_some() {
            self.journal.forget_if_larger_than(self.serialized_bytes());
        }
    }

    /// Frees the memory in which removed keys are remembered, and returns whether there was any. The
    /// next checkpoint is then whole.
    pub fn drop_removal_log(&mut self) -> bool {
        let has_log = self.journal.memory_bytes() > 0;
        if has_log {
            self.journal.forget();
        }
        has_log
    }

    /// Starts to track changes for deltas, if there is the memory. Returns whether they are tracked.
    pub(super) fn start_journal(&mut self, budget: &mut Budget) -> bool {
        if self.journal.has_marks() {
            return true;
        }
        let growth = self.namespaces().map(|it| it.marks.growth(it.keys.len())).sum();
        let is_admitted = budget.admit(self.memory_bytes(), growth).is_ok();
        if is_admitted {
            self.journal.start_marking();
            self.each_namespace(|it| _ = it.marks.extend(it.keys.len()));
        }
        is_admitted
    }

    /// Tells the journal of a checkpoint, which may become the base of deltas.
    pub(super) fn end_interval(&mut self, id: i64, chain_bytes: u64) -> Result<()> {
        let lost = self.journal.end_interval(id, chain_bytes, self.state_memory_bytes())?;
        self.each_namespace(|it| it.marks.iter_mut().for_each(|mark| *mark &= !lost));
        Ok(())
    }

    /// The memory that a restore of its present state takes.
    pub(super) fn state_memory_bytes(&self) -> usize {
        self.memory_bytes() - self.journal.memory_bytes() - self.totals_bytes()
    }

    fn each_namespace(&mut self, mut change: impl FnMut(&mut Namespace)) {
        let Ok(()) = self.visit_namespaces(|table| {
            change(&mut table.current);
            Ok::<_, Infallible>(true)
        });
    }

    /// Drops the slot of an empty key, and moves the last key into it.
    #[inline]
    fn drop_slot(&mut self, slot: Slot) {
        let last = self.current.keys.len() as Slot - 1;
        for which in 0..self.current.lists.len() {
            self.current.lists[which]
                .move_to(self.current.keys.slab.word(last, self.current.at.lists + which), slot);
        }
        self.move_cleanup(last, slot);
        self.journal.swap_remove(&mut self.current.marks, slot);
        self.current.keys.swap_remove(slot);
    }

    /// The number of keys, in memory and on disk.
    pub fn key_count(&self) -> u64 {
        self.keys_in_memory() as u64 + self.disk.as_ref().map_or(0, |disk| disk.key_count())
    }

    /// The first row of a batch whose key has the most bytes in its lists and sets, and those bytes.
    pub fn largest_key(&self, batch: &Batch) -> Option<(usize, usize)> {
        let of = self.namespace(batch.slice)?;
        let lists = |slot| (0..of.lists.len()).map(move |which| of.list(slot, which));
        let sets = |slot| {
            of.hashed_sets().map(move |(at, set)| set.bytes_of(of.set_ref(slot, at), usize::MAX))
        };
        let bytes = |slot| {
            let entries = lists(slot).flat_map(|list| list.iter()).map(|(_, entry)| entry);
            let bytes =
                entries.map(|it| 8 * (it.words.len() + it.row.words.len()) + it.row.blob.len());
            bytes.chain(sets(slot)).sum()
        };
        let mut seen = HashSet::from([ABSENT]);
        let keys = batch.lookup.slots.iter().enumerate().filter(|(_, slot)| seen.insert(**slot));
        keys.map(|(row, &slot)| (row, bytes(slot))).reduce(|a, b| if b.1 > a.1 { b } else { a })
    }

    /// The names of the columns whose values it stores, beside the key.
    pub fn stored_columns(&self) -> HashSet<&str> {
        let state = &self.format.state;
        let of_lists = state.lists.iter().filter_map(|list| list.layout.as_ref());
        let layouts = state.rows.iter().map(|row| &row.layout).chain(of_lists);
        layouts.flat_map(RowLayout::fields).map(|field| field.name().as_str()).collect()
    }

    pub fn counters(&self) -> TableCounters {
        self.counters
    }

    /// About how many bytes a snapshot of so many of its key groups has.
    pub(super) fn serialized_share(&self, groups: usize) -> usize {
        (self.serialized_bytes() + self.serialized_bytes() / 16) as usize / self.group_count
            * groups
    }
}

//! Puts keys into the table from records, admitting their memory as it goes.

mod records;

use std::collections::BTreeMap;

use super::Table;
use super::expiry::NOT_STARTED;
use super::migration::{Migration, WidenedExtreme};
use super::namespace::SLICE_BYTES;
use super::records::RecordFormat;
use crate::error::{Error, Result};
use crate::state::blobs::Blobs;
use crate::state::budget::Budget;
use crate::state::format::{ListState, RowState, Values};
use crate::state::list::{Entry, Timer, TimerList, overflows, sorted_number};
use crate::state::row::{Row, Rows, copy_words};
use crate::state::slab::{ABSENT, Slot};
use crate::state::wire::{Reader, damaged};

/// Memory is asked for in steps of at least this size, if so much is to be had.
const ADMITTED_STEP: usize = 256 << 10;

/// A restore that has no other room takes a step of up to this size on trust. Its charge is only a bound, and
/// state that was saved at its limit has no room for that. What the step has really taken is admitted after it.
const TRUSTED_BYTES: usize = 64 << 10;

/// Takes one key after another, each with its words, rows, timer and entries, in the format of their
/// source.
pub(crate) struct Loader<'a> {
    table: &'a mut Table,
    budget: &'a mut Budget,
    source: &'a RecordFormat,
    migration: Option<&'a Migration>,
    /// Whether keys come from a snapshot, not from the table's own disk. Other keys are then moved
    /// to disk to make room, and a key that is there is replaced.
    is_restore: bool,
    /// Whether they come from a whole snapshot or checkpoint of a version before 3.
    pub(in crate::state) has_each_old_key_once: bool,
    /// The write time of state that has none, if the clock is known.
    clock_start: Option<i64>,
    /// The processing time at which the state was saved.
    saved_at: i64,
    /// The bytes that have been admitted and not used.
    credit: usize,
    /// The charge of the last step, if that was taken on trust.
    owed: usize,
    /// The number of keys before the first, until a key is changed that was there before.
    undo: Option<usize>,
    /// The same number for the other slices that have had keys.
    undo_by_slice: BTreeMap<i64, usize>,
    group: u16,
    key: Rows,
    slot: Slot,
    /// Entries that are still to be appended to the key's list `which`.
    packed: Vec<u64>,
    packed_count: usize,
    which: usize,
    /// The number of entries before them, unless they go to the end.
    insert_at: Option<usize>,
    converted: Rows,
    converted_words: Vec<u64>,
    /// What a record's parts are read into.
    read_row: Rows,
    read_words: Vec<u64>,
}

impl<'a> Loader<'a> {
    /// A loader of state that was saved at the processing time `saved_at`.
    pub(in crate::state) fn from_snapshot(
        table: &'a mut Table,
        budget: &'a mut Budget,
        source: &'a RecordFormat,
        migration: Option<&'a Migration>,
        saved_at: i64,
    ) -> Self {
        let clock_start = table.expiry.clock_start.map(|_| table.expiry.now.max(saved_at));
        table.expiry.is_restoring = true;
        let loader = Self::from_disk(table, budget, source);
        Self { migration, is_restore: true, clock_start, saved_at, ..loader }
    }

    pub(super) fn from_disk(
        table: &'a mut Table,
        budget: &'a mut Budget,
        source: &'a RecordFormat,
    ) -> Self {
        Self {
            credit: if budget.is_bounded() { 0 } else { usize::MAX },
            owed: 0,
            undo: Some(table.current.keys.len()),
            undo_by_slice: BTreeMap::new(),
            clock_start: table.expiry.clock_start,
            table,
            budget,
            source,
            migration: None,
            is_restore: false,
            has_each_old_key_once: false,
            group: 0,
            key: Rows::default(),
            slot: ABSENT,
            packed: Vec::new(),
            packed_count: 0,
            which: 0,
            insert_at: None,
            saved_at: i64::MIN,
            converted: Rows::default(),
            converted_words: Vec::new(),
            read_row: Rows::default(),
            read_words: Vec::new(),
        }
    }

    pub(super) fn table(&mut self) -> &mut Table {
        self.table
    }

    pub(super) fn source(&self) -> &'a RecordFormat {
        self.source
    }

    /// The slot of the last key.
    pub(super) fn slot(&self) -> Slot {
        self.slot
    }

    /// Makes sure that the table may grow by `bytes`.
    #[inline]
    fn admit(&mut self, bytes: usize) -> Result<()> {
        self.admit_charge(|_| bytes)
    }

    /// The same for a charge that may fall when room is made, such as that of an array which would double.
    #[inline]
    fn admit_charge(&mut self, charge: impl Fn(&Self) -> usize) -> Result<()> {
        match self.credit.checked_sub(charge(self)) {
            Some(rest) => self.credit = rest,
            None => self.admit_more(&charge)?,
        }
        Ok(())
    }

    #[cold]
    fn admit_more(&mut self, charge: &dyn Fn(&Self) -> usize) -> Result<()> {
        loop {
            let (bytes, owed) = (charge(self), self.owed.min(self.table.memory_bytes()));
            let held = self.table.memory_bytes() - owed;
            if self.budget.admit(held, owed + bytes + ADMITTED_STEP).is_ok() {
                (self.credit, self.owed) = (ADMITTED_STEP, 0);
                return Ok(());
            }
            let Err(refusal) = self.budget.admit(held, owed + bytes) else {
                (self.credit, self.owed) = (0, 0);
                return Ok(());
            };
            if self.make_room(owed + bytes)? {
                continue;
            }
            if !self.table.expiry.is_restoring || bytes > TRUSTED_BYTES {
                return Err(refusal);
            }
            self.budget.admit(held, owed)?;
            (self.credit, self.owed) = (0, bytes);
            return Ok(());
        }
    }

    /// Moves something other than the head of the present key to disk, and returns whether it could.
    fn make_room(&mut self, bytes: usize) -> Result<bool> {
        if !self.is_restore || !self.table.can_spill() {
            return Ok(false);
        }
        self.undo = None;
        let moved =
            self.table.make_room_beside(bytes, &[(self.table.current.slice, &[self.slot])])?;
        if self.slot != ABSENT {
            let keys = &self.table.current.keys;
            self.slot = keys.find(self.key.size(), self.key.get(0)).unwrap_or(ABSENT);
        }
        Ok(moved)
    }

    /// Admits what has been taken on trust. This must follow the last key.
    #[inline]
    pub(in crate::state) fn finish(&mut self) -> Result<()> {
        if self.owed > 0 { self.admit_more(&|_| 0) } else { Ok(()) }
    }

    /// Goes on in another slice.
    fn select(&mut self, slice: i64) -> Result<()> {
        self.flush()?;
        let (from, table) = (self.table.current.slice, &mut *self.table);
        table.select(slice);
        if let Some(old_keys) = self.undo.filter(|_| from != slice) {
            self.undo_by_slice.insert(from, old_keys);
            self.undo = self.undo_by_slice.remove(&slice).or(Some(table.current.keys.len()));
        }
        table.list_timers();
        self.slot = ABSENT;
        Ok(())
    }

    /// Reads a key of `group`, and finds it in memory.
    #[inline(always)]
    fn find_key(&mut self, group: u16, reader: &mut Reader) -> Result<()> {
        self.flush()?;
        self.source.key.read(reader, &mut self.key)?;
        (self.group, self.slot) =
            (group, self.table.current.keys.look_up_one(&mut self.key, group));
        Ok(())
    }

    /// Reads a key of `group`, and starts it afresh.
    #[inline]
    pub fn key(&mut self, group: u16, reader: &mut Reader) -> Result<()> {
        self.find_key(group, reader)?;
        if self.slot == ABSENT {
            self.add_key()?;
        } else {
            self.check_may_replace()?;
            self.undo = self.undo.filter(|&old_keys| self.slot as usize >= old_keys);
            self.table.clear(self.slot);
        }
        if self.is_restore {
            self.table.drop_overflow(self.slot, None)?;
        }
        let write_time = self.write_time(None);
        self.table.set_write_time(self.slot, write_time);
        Ok(())
    }

    /// Before version 3, keys whose lists or maps differed only in the bits of a NaN were told apart.
    fn check_may_replace(&self) -> Result<()> {
        if !(self.has_each_old_key_once && self.source.key.has_nested_floats()) {
            return Ok(());
        }
        Err(Error::invalid_data(
            "the snapshot has two keys that differ only in the bits of a NaN in a list or map. They \
             are one key now, and their states cannot be merged: retract one of them first",
        ))
    }

    #[inline]
    fn add_key(&mut self) -> Result<()> {
        self.table.current.keys.check_room(1)?;
        if self.budget.is_bounded() {
            let (table, blob) = (&*self.table, self.key.get(0).blob.len());
            let is_new_slice = table.is_sliced() && table.current.keys.len() == 0;
            let slot = table.slot_growth(1) + if is_new_slice { SLICE_BYTES } else { 0 };
            self.admit(
                slot + table.current.keys.index_growth(self.group, 1) + Blobs::charge(blob),
            )?;
        }
        // Making room may have emptied the slice, which then starts afresh.
        self.table.list_timers();
        self.slot = self.table.current.keys.insert(self.key.get(0));
        self.table.journal.push_loaded(&mut self.table.current.marks);
        if self.is_restore && self.table.can_spill() && self.table.take_over_from_disk(self.slot)? {
            self.check_may_replace()?;
            self.undo = None;
        }
        self.table.find_overflow(self.slot);
        Ok(())
    }

    /// The write time of state that was saved with this one, or with none.
    #[inline]
    fn write_time(&self, saved: Option<i64>) -> i64 {
        saved.filter(|&time| time != NOT_STARTED).or(self.clock_start).unwrap_or(NOT_STARTED)
    }

    /// Sets the key's plain values.
    #[inline]
    pub fn values(&mut self, words: &Values) {
        let target = self.table.words_mut(self.slot);
        match self.migration {
            None if words.is_empty() => {}
            None => copy_words(target, words),
            Some(migration) => {
                target
                    .iter_mut()
                    .zip(migration.words.convert(words))
                    .for_each(|(to, word)| *to = word);
            }
        }
    }

    /// Sets one of the key's rows.
    #[inline(always)]
    pub fn row(&mut self, RowState(which): RowState, row: Row) -> Result<()> {
        let Some(migration) = self.migration else { return self.set_row(which, row) };
        let Some(to) = &migration.rows[which] else { return Ok(()) };
        let mut converted = std::mem::take(&mut self.converted);
        let row = to.row.as_ref().map_or(row, |it| it.convert(row, &mut converted));
        self.set_row(to.which, row)?;
        self.converted = converted;
        Ok(())
    }

    #[inline(always)]
    fn set_row(&mut self, which: usize, row: Row) -> Result<()> {
        self.admit(Blobs::charge(row.blob.len()))?;
        self.table.set_row(self.slot, which, row);
        Ok(())
    }

    pub fn timer(&mut self, timer: Timer) -> Result<()> {
        if timer.sequence == 0 {
            return Err(damaged("a timer has no sequence number"));
        }
        self.admit(TimerList::TIMER_BYTES)?;
        self.table.set_timer(self.slot, Some(timer));
        Ok(())
    }

    /// Appends an entry to one of the key's lists.
    #[inline]
    pub fn entry(
        &mut self,
        ListState(which): ListState,
        sort_key: u64,
        row: Row,
        fill: impl FnOnce(&mut Values),
    ) -> Result<()> {
        let mut words = self.source.state.lists[which].values.zeros();
        words[0] = sort_key;
        fill(&mut words);
        self.timed_entry(which, Entry { words: &words, row }, None)
    }

    #[inline]
    fn timed_entry(&mut self, which: usize, entry: Entry, written: Option<i64>) -> Result<()> {
        if let Some(migration) = self.migration.filter(|_| which == 0) {
            self.widen_extremes(migration, entry.words, false)?;
        }
        let to = match self.migration.map(|migration| &migration.lists[which]) {
            Some(None) => return Ok(()),
            to => to.and_then(Option::as_ref),
        };
        let (which, written) = (to.map_or(which, |to| to.which), self.write_time(written));
        if which != self.which {
            self.flush()?;
        }
        let mut entry = Entry { ..entry };
        if let Some(to) = to {
            self.converted_words.clear();
            self.converted_words.extend(to.words.convert(entry.words));
            let row =
                to.row.as_ref().map_or(entry.row, |it| it.convert(entry.row, &mut self.converted));
            entry = Entry { words: &self.converted_words, row };
        }
        let (packing, start) = (self.table.current.lists[which].packing(), self.packed.len());
        self.packed.resize(start + packing.len_with(entry.row.blob.len()), 0);
        packing.write(&mut self.packed[start..], entry, written);
        // Full leaves take no more memory than the list had when it was saved.
        if overflows(self.packed.len(), || self.packed_count + 1) {
            let last = self.packed.split_off(start);
            self.flush()?;
            self.packed.extend(last);
        }
        (self.which, self.packed_count) = (which, self.packed_count + 1);
        Ok(())
    }

    /// Moves decimals out of the values of a slice, which are those of a key or of an entry, into the
    /// lists that hold those of their new width.
    fn widen_extremes(&mut self, migration: &Migration, slice: &[u64], of_key: bool) -> Result<()> {
        let widened = migration.widened.iter().filter(|it| it.id.is_none() == of_key);
        { widened }.try_for_each(|extreme| self.widen_extreme(extreme, slice))
    }

    #[cold]
    fn widen_extreme(&mut self, extreme: &WidenedExtreme, slice: &[u64]) -> Result<()> {
        let (id, at) = (extreme.id.map_or(0, |id| slice[id]), extreme.first_word);
        if slice[at] == 0 {
            return Ok(());
        }
        let (value, store) =
            (sorted_number(slice[at + 1]), &self.table.current.lists[extreme.list]);
        let mut words = vec![(value >> 63) as u64; extreme.row_words];
        words[..2].copy_from_slice(&[Row::VALUE, value as u64]);
        self.admit(store.append_charge(store.packing().len_with(0), 1))?;
        let mut list = self.table.list_mut(self.slot, extreme.list);
        list.insert(list.read().start_of(id), id, Row { words: &words, blob: &[] }, |_| {});
        Ok(())
    }

    /// Appends the entries that wait. This must follow the last key.
    #[inline(always)]
    pub fn flush(&mut self) -> Result<()> {
        if self.packed.is_empty() { Ok(()) } else { self.append_packed() }
    }

    fn append_packed(&mut self) -> Result<()> {
        self.admit_charge(|it| it.table.append_charge(it.which, it.packed.len(), it.packed_count))?;
        let is_in_order = match &mut self.insert_at {
            None => self.table.append(self.slot, self.which, &self.packed),
            Some(index) => {
                let (packing, packed) =
                    (self.table.current.lists[self.which].packing(), &self.packed);
                let mut list = self.table.list_mut(self.slot, self.which);
                packing.offsets(packed).all(|offset| {
                    let at = list.read().nth(*index);
                    *index += 1;
                    let time = packing.write_time(packed, offset);
                    list.insert_written(at, packing.read(packed, offset), time)
                })
            }
        };
        self.packed.clear();
        self.packed_count = 0;
        if is_in_order { Ok(()) } else { Err(damaged("the entries of a key are out of order")) }
    }

    /// Refuses, before all of it has come, a record that is larger than the state may be.
    pub(in crate::state) fn check_record_fits(&self, len: usize) -> Result<()> {
        if len <= self.budget.limit().max(1 << 20) {
            return Ok(());
        }
        let cause = format!("one key has a record of {len} bytes, past memory_limit_bytes");
        Err(Error::limit_exceeded(cause).with_detail("memory_limit_bytes", self.budget.limit()))
    }

    /// Keeps what has been loaded so far, whatever is taken back later.
    pub(super) fn keep(&mut self) {
        self.undo = Some(self.table.current.keys.len());
        self.undo_by_slice.clear();
    }

    pub(in crate::state) fn forbid_undo(&mut self) {
        self.undo = None;
    }

    /// Takes back all that was loaded, if that was only new keys. Returns whether it was.
    pub(in crate::state) fn undo(&mut self) -> bool {
        let Some(old_keys) = self.undo else { return false };
        self.packed.clear();
        self.packed_count = 0;
        let current = (self.table.current.slice, old_keys);
        for (slice, old_keys) in
            std::mem::take(&mut self.undo_by_slice).into_iter().chain([current])
        {
            self.table.select(slice);
            for slot in (old_keys as Slot..self.table.current.keys.len() as Slot).rev() {
                self.table.clear(slot);
                self.table.drop_slot(slot);
            }
        }
        true
    }
}

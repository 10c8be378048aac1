//! Moves cold keys to disk, and brings them back when they are needed.

use std::ops::RangeInclusive;
use std::path::Path;

use super::Table;
use super::loader::Loader;
use super::overflow::OVERFLOW_BYTES;
use super::records::{Purpose, RecordKey};
use crate::error::{Error, Result};
use crate::state::batch::Batch;
use crate::state::budget::Budget;
use crate::state::disk::{Disk, KeyId, KeySummary, StoredKey};
use crate::state::journal::{IS_PINNED, IS_WARM, Journal};
use crate::state::keys::Lookup;
use crate::state::list::Due;
use crate::state::row::{Row, Rows};
use crate::state::slab::{ABSENT, KEY, Slot};
use crate::state::spool::Spool;
use crate::state::wire::{Reader, Sink, Writer};

/// Room is made for at least this share of the memory, so that it is not made in every call.
const FREED_SHARE: usize = 32;

/// The sweep goes over the keys on disk once it is behind by this many.
const SWEPT_KEYS: usize = 1024;

/// Stores the records of one key. The first is held back, so that a key is never there in part.
struct KeySink<'a> {
    disk: &'a mut Disk,
    id: KeyId,
    first: &'a mut Writer,
    later: Writer,
    /// The records that have been started, and the bytes of the later ones.
    records: u32,
    later_bytes: u64,
}

impl KeySink<'_> {
    fn store_later(&mut self) -> Result<()> {
        if self.records > 1 {
            self.disk.put_piece(self.id, u64::from(self.records) - 1, written(&self.later)?)?;
            self.later_bytes += self.later.len() as u64;
            self.later.clear();
        }
        Ok(())
    }
}

impl Sink for KeySink<'_> {
    fn writer(&mut self, _: u16) -> Result<&mut Writer> {
        self.store_later()?;
        self.records += 1;
        Ok(if self.records == 1 { self.first } else { &mut self.later })
    }
}

fn written(writer: &Writer) -> Result<&[u8]> {
    writer
        .written()
        .ok_or_else(|| Error::limit_exceeded("there is not enough memory to write a key to disk"))
}

impl Table {
    /// Lets a new table move keys to a folder of its own in `directory`.
    pub fn spill_to(&mut self, directory: &Path) -> Result<()> {
        self.disk = Some(Box::new(Disk::new(directory)?));
        self.journal = Journal::spilling_to(directory);
        Ok(())
    }

    #[inline]
    pub fn can_spill(&self) -> bool {
        self.disk.is_some()
    }

    /// The bytes of the files that hold keys.
    pub fn disk_bytes(&self) -> u64 {
        self.disk.as_ref().map_or(0, |disk| disk.file_bytes())
    }

    /// The disk, if any key lives there.
    #[inline]
    pub(super) fn used_disk(&self) -> Option<&Disk> {
        self.disk.as_deref().filter(|disk| disk.key_count() > 0)
    }

    /// Runs `call` with the disk taken out of the table, which must have one.
    pub(super) fn with_disk<R>(
        &mut self,
        call: impl FnOnce(&mut Self, &mut Disk) -> Result<R>,
    ) -> Result<R> {
        let mut disk = self.disk.take().ok_or_else(|| Error::internal("the table has no disk"))?;
        let result = call(self, &mut disk);
        self.disk = Some(disk);
        result
    }

    /// Moves keys to disk until about `bytes` are free, and returns how many are.
    pub fn reclaim(&mut self, bytes: usize) -> Result<usize> {
        let held = self.memory_bytes();
        if bytes > 0 {
            self.drop_totals();
        }
        let lacking = bytes.saturating_sub(held - self.memory_bytes());
        if self.can_spill() && lacking > 0 {
            self.evict(lacking)?;
        }
        Ok(held.saturating_sub(self.memory_bytes()))
    }

    /// Moves keys other than those of some batches to disk, to make room for `bytes`. If there are
    /// none, it lets the large keys of the batches overflow. Returns whether it moved anything, in which
    /// case the batches must look for their keys again.
    pub fn make_room(&mut self, bytes: usize, batches: &[Batch]) -> Result<bool> {
        let pinned: Vec<_> = batches.iter().map(|it| (it.slice, &it.lookup.slots[..])).collect();
        self.make_room_beside(bytes, &pinned)
    }

    /// As [`Self::make_room`], given the slots to keep in each slice.
    pub(super) fn make_room_beside(
        &mut self,
        bytes: usize,
        pinned: &[(i64, &[Slot])],
    ) -> Result<bool> {
        if self.drop_totals() {
            return Ok(true);
        }
        let (selected, keys) = (self.current.slice, self.keys_in_memory());
        for &(slice, slots) in pinned {
            self.select(slice);
            for &slot in slots.iter().filter(|&&slot| slot != ABSENT) {
                self.current.marks[slot as usize] |= IS_PINNED;
            }
        }
        let moved = match self.evict(bytes.max(self.memory_bytes() / FREED_SHARE)) {
            Ok(()) if self.keys_in_memory() == keys => self.overflow_all(),
            evicted => evicted.map(|()| true),
        };
        for &(slice, _) in pinned {
            self.select(slice);
            self.current.marks.iter_mut().for_each(|mark| *mark &= !IS_PINNED);
        }
        self.select(selected);
        moved
    }

    /// Lets each key overflow that takes a good share of the memory, and returns whether any did.
    fn overflow_all(&mut self) -> Result<bool> {
        let enough = OVERFLOW_BYTES.min(self.memory_bytes() / 4);
        (0..self.current.keys.len() as Slot)
            .try_fold(false, |any, slot| Ok(any | self.overflow(slot, enough)?))
    }

    /// The oldest slices go first, since they get the fewest rows.
    fn evict(&mut self, bytes: usize) -> Result<()> {
        let target = self.memory_bytes().saturating_sub(bytes);
        self.visit_namespaces(|table| {
            table.evict_down_to(target).map(|()| table.memory_bytes() > target)
        })?;
        self.forget_outgrown_journal();
        Ok(())
    }

    /// Goes round the slots, and takes those that have not been used since it last came by.
    fn evict_down_to(&mut self, target: usize) -> Result<()> {
        let (mut record, mut passed) = (Writer::new(usize::MAX), 0);
        while passed < 2 * self.current.keys.len() {
            let len = self.current.keys.len() as Slot;
            // From the top down, so that the key that moves into a freed slot has just been passed.
            self.next_victim =
                if (1..=len).contains(&self.next_victim) { self.next_victim } else { len } - 1;
            let (slot, marks) = (self.next_victim, &mut self.current.marks);
            if marks[slot as usize] & (IS_WARM | IS_PINNED) != 0 {
                marks[slot as usize] &= !IS_WARM;
                passed += 1;
                continue;
            }
            self.list_timers();
            self.overflow(slot, OVERFLOW_BYTES)?;
            self.with_disk(|table, disk| table.move_to_disk(slot, disk, &mut record))?;
            if self.memory_bytes() <= target {
                break;
            }
            passed = 0;
        }
        Ok(())
    }

    /// What names the key in a slot on disk.
    pub(super) fn id_of(&self, slot: Slot, disk: &Disk) -> KeyId {
        let keys = &self.current.keys;
        disk.id(keys.slab.row(slot, KEY), keys.group_of(slot), self.current.slice)
    }

    /// Leaves the key in memory if it fails.
    fn move_to_disk(&mut self, slot: Slot, disk: &mut Disk, first: &mut Writer) -> Result<()> {
        let id = self.id_of(slot, disk);
        if self.journal.has_changed(&self.current.marks, slot) {
            self.log_change(slot)?;
        }
        first.clear();
        let mut sink =
            KeySink { disk, id, first, later: Writer::new(usize::MAX), records: 0, later_bytes: 0 };
        match self.store_key(slot, &mut sink) {
            Ok(Some(bytes)) => {
                self.counters.spilled_keys += 1;
                self.counters.spilled_bytes += bytes;
            }
            Ok(None) => self.counters.expired_keys += u64::from(!self.current.is_empty(slot)),
            Err(error) => {
                sink.disk.remove_pieces(id, 1..sink.records.into())?;
                return Err(error);
            }
        }
        self.clear(slot);
        self.drop_slot(slot);
        Ok(())
    }

    /// Returns the bytes of the key's records, unless all of it has expired.
    fn store_key(&self, slot: Slot, sink: &mut KeySink) -> Result<Option<u64>> {
        if !self.write_key_for(Purpose::Disk, &self.current, slot, sink)? {
            return Ok(None);
        }
        sink.store_later()?;
        let summary = KeySummary {
            later_records: sink.records - 1,
            timer: self.current.due_of(slot).map(|due| due.timer),
            write_time: self.last_write_time(slot),
        };
        sink.disk.put(sink.id, summary, written(sink.first)?)?;
        Ok(Some(sink.first.len() as u64 + sink.later_bytes))
    }

    /// Writes to the journal's log, if there is one. If that fails, the next checkpoint is whole.
    pub(super) fn log(
        &mut self,
        write: impl FnOnce(&Self, &mut Spool) -> Result<()>,
    ) -> Result<()> {
        let Some(mut log) = self.journal.log.take() else { return Ok(()) };
        write(self, &mut log).inspect_err(|_| self.journal.forget())?;
        self.journal.log = Some(log);
        Ok(())
    }

    /// Tells the journal that an empty key is about to be removed.
    pub(super) fn record_removal(&mut self, slot: Slot) -> Result<()> {
        if self.journal.knows(&self.current.marks, slot) {
            self.log(|table, log| table.write_change(&table.current, slot, log))?;
        }
        Ok(())
    }

    /// Loads those of the missing keys that are on disk.
    #[inline]
    pub(super) fn load_missing(&mut self, lookup: &mut Lookup, budget: &mut Budget) -> Result<()> {
        if self.used_disk().is_none() || lookup.missing.is_empty() {
            return Ok(());
        }
        let (format, mut buffer) = (self.format.clone(), Vec::new());
        let mut loader = Loader::from_disk(self, budget, &format);
        for row in lookup.missing.iter().map(|&row| row as usize) {
            let (key, table) = (lookup.keys.get(row), loader.table());
            lookup.slots[row] = match table.current.keys.find(lookup.keys.size(), key) {
                Some(loaded) => loaded,
                None => match table.id_on_disk(key, lookup.groups[row]) {
                    Some(id) => load(&mut loader, id, &mut buffer)?,
                    None => ABSENT,
                },
            };
        }
        lookup.missing.retain(|&row| lookup.slots[row as usize] == ABSENT);
        Ok(())
    }

    /// The id of a key that is not in memory, unless the disk has no keys.
    fn id_on_disk(&self, key: Row, group: u16) -> Option<KeyId> {
        self.used_disk().map(|disk| disk.id(key, group, self.current.slice))
    }

    fn load_one(&mut self, id: KeyId, budget: &mut Budget) -> Result<Slot> {
        let format = self.format.clone();
        load(&mut Loader::from_disk(self, budget, &format), id, &mut Vec::new())
    }

    /// Loads a key that is not in memory, moving any others to disk. Gives [`ABSENT`] if there is none.
    pub(super) fn load_making_room(
        &mut self,
        key: Row,
        group: u16,
        budget: &mut Budget,
    ) -> Result<Slot> {
        self.id_on_disk(key, group).map_or(Ok(ABSENT), |id| self.force_in(id, budget))
    }

    fn force_in(&mut self, id: KeyId, budget: &mut Budget) -> Result<Slot> {
        let mut freed = 0;
        loop {
            budget.take_refused();
            let refusal = match self.load_one(id, budget) {
                Err(refusal) => refusal,
                loaded => return loaded,
            };
            let Some(wanted) = budget.take_refused() else { return Err(refusal) };
            freed = wanted.max(2 * freed);
            if !self.make_room_beside(freed, &[])? {
                return Err(refusal);
            }
        }
    }

    /// Lets a restored key replace the one on disk, and returns whether there was one.
    #[inline]
    pub(super) fn take_over_from_disk(&mut self, slot: Slot) -> Result<bool> {
        let Some(id) = self.used_disk().map(|disk| self.id_of(slot, disk)) else {
            return Ok(false);
        };
        self.with_disk(|_, disk| {
            // Nothing may fail once the key has gone.
            disk.tidy()?;
            let mut buffer = Vec::new();
            let Some(stored) = disk.get(id, &mut buffer)? else { return Ok(false) };
            disk.remove(&stored).map(|()| true)
        })
    }

    /// Loads about `count` keys whose timers, from `first` on, are due at `until`. Returns the first
    /// such timer that stays on disk. Unless there is none, a key in memory comes before it.
    pub(super) fn load_due(
        &mut self,
        first: Due,
        until: i64,
        count: usize,
        budget: &mut Budget,
    ) -> Result<Option<Due>> {
        'search: loop {
            let Some(disk) = self.used_disk() else { return Ok(None) };
            for (index, (due, id)) in
                disk.timers_from(first, until, count + 1)?.into_iter().enumerate()
            {
                if index == count {
                    return Ok(Some(due));
                }
                budget.take_refused();
                let error = match self.load_one(id, budget) {
                    Ok(ABSENT) => return Err(Error::internal("a timer on disk has no key")),
                    Ok(_) => continue,
                    Err(error) => error,
                };
                if budget.take_refused().is_none() {
                    return Err(error);
                }
                if self.timers.iter_from(first).next().is_some_and(|(in_memory, _)| in_memory < due)
                {
                    return Ok(Some(due));
                }
                // This may move keys with later timers to disk.
                self.force_in(id, budget)?;
                continue 'search;
            }
            return Ok(None);
        }
    }

    /// A key group that is not among `groups`, and has a key in memory or on disk.
    pub fn used_group_outside(&self, groups: &RangeInclusive<u16>) -> Result<Option<u16>> {
        if groups.len() == self.group_count {
            return Ok(None);
        }
        let in_memory = self
            .namespaces()
            .flat_map(|of| (0..of.keys.len() as Slot).map(|slot| of.keys.group_of(slot)));
        let in_memory = in_memory.filter(|group| !groups.contains(group)).min();
        for group in (0..self.group_count as u16).filter(|group| !groups.contains(group)) {
            let is_on_disk = self.used_disk().map_or(Ok(false), |disk| disk.has_key_in(group))?;
            if is_on_disk || in_memory == Some(group) {
                return Ok(Some(group));
            }
        }
        Ok(None)
    }

    /// Visits about `visits` keys on disk, and removes those that have wholly expired.
    pub(super) fn sweep_disk(&mut self, visits: usize) -> Result<()> {
        self.owed_disk_visits =
            if self.used_disk().is_some() { self.owed_disk_visits + visits } else { 0 };
        if self.owed_disk_visits < SWEPT_KEYS {
            return Ok(());
        }
        let visits = std::mem::take(&mut self.owed_disk_visits);
        self.with_disk(|table, disk| {
            let expired = disk.sweep(visits, |stored| {
                let cutoff = table.expiry.whole_cutoff(stored.id.group());
                stored.summary.write_time.is_some_and(|time| table.expiry.started(time) <= cutoff)
            })?;
            let mut buffer = Vec::new();
            for id in expired {
                if let Some(stored) = disk.get(id, &mut buffer)? {
                    table.log(|table, log| table.write_removal_of(&stored, log))?;
                    disk.remove(&stored)?;
                    table.counters.expired_keys += 1;
                    table.overflow.remove(disk, id, None)?;
                    disk.tidy()?;
                }
            }
            Ok(())
        })
    }

    pub(super) fn key_of<'a>(
        &self,
        stored: &StoredKey,
        row: &'a mut Rows,
    ) -> Result<RecordKey<'a>> {
        let mut record = Reader::new(stored.first_record).section()?;
        let slice = self.format.read_start(&mut record)?.1;
        Ok(RecordKey {
            group: stored.id.group(),
            slice,
            row: self.format.key.read(&mut record, row)?,
        })
    }

    fn write_removal_of(&self, stored: &StoredKey, sink: &mut impl Sink) -> Result<()> {
        let mut row = Rows::default();
        let key = self.key_of(stored, &mut row)?;
        self.format.write_removal(key.slice, key.row, sink.writer(key.group)?);
        Ok(())
    }
}

/// Moves a key from the disk into memory, wholly or not at all. Gives [`ABSENT`] if there is none.
fn load(loader: &mut Loader, id: KeyId, buffer: &mut Vec<u8>) -> Result<Slot> {
    let Some(stored) = loader.table().with_disk(|_, disk| disk.get(id, buffer))? else {
        return Ok(ABSENT);
    };
    loader.keep();
    let mut read = || {
        let mut buffer = Vec::new();
        loader.records(id.group(), stored.first_record)?;
        for number in 1..=stored.summary.later_records.into() {
            let record = loader.table().with_disk(|_, disk| disk.piece(id, number, &mut buffer))?;
            loader.records(id.group(), record)?;
        }
        loader.finish()?;
        loader.table().with_disk(|_, disk| disk.remove(&stored))
    };
    if let Err(error) = read() {
        loader.undo();
        return Err(error);
    }
    let (slot, table) = (loader.slot(), loader.table());
    table.current.marks[slot as usize] |= IS_WARM;
    table.mark_loaded_saved(slot);
    table.with_disk(|_, disk| disk.tidy())?;
    Ok(slot)
}

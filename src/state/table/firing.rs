//! Finds the keys whose timers are due, in memory and on disk, in the order of their timers.

use std::ops::RangeInclusive;

use super::Table;
use crate::error::{Error, Result};
use crate::state::batch::KeyIndex;
use crate::state::budget::Budget;
use crate::state::list::{Due, Timer};
use crate::state::slab::{KEY, Slot};
use crate::state::wire::Sink;

/// Keys fire in blocks. They are found in smaller ones, so that their cache misses overlap.
const BLOCK_KEYS: usize = 1024;
const FOUND_TOGETHER: usize = 64;

/// A block of keys whose timers are due. In a table with slices they are all of one slice.
#[derive(Default)]
pub(crate) struct DueKeys {
    /// In the order of their timers.
    slots: Vec<Slot>,
    /// Each with the hash of its key. Empty where the keys come from a scan of their slice.
    timers: Vec<(Due, u32)>,
    last: Option<Due>,
}

impl DueKeys {
    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> KeyIndex {
        KeyIndex(self.slots[index])
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = KeyIndex> + DoubleEndedIterator + Clone {
        self.slots.iter().map(|&slot| KeyIndex(slot))
    }
}

impl Table {
    /// Makes `block` the first keys whose timers are at `times`, and loads those that are on disk.
    pub fn find_due(
        &mut self,
        block: &mut DueKeys,
        times: RangeInclusive<i64>,
        budget: &mut Budget,
    ) -> Result<()> {
        let first = Due { timer: Timer { time: *times.start(), sequence: 0 }, group: 0 };
        self.find_from(block, first, *times.end(), budget)
    }

    /// As [`Self::find_due`] for one time that few keys have, while other keys are being looked at.
    /// It moves none of those to disk, and so asks for no memory.
    pub fn find_timers_at(&mut self, block: &mut DueKeys, time: i64) -> Result<()> {
        self.find_due(block, time..=time, &mut Budget::new(None))
    }

    /// Makes `block` the keys that come after those that it has, whose timers are due at `until`.
    pub fn find_more_due(
        &mut self,
        block: &mut DueKeys,
        until: i64,
        budget: &mut Budget,
    ) -> Result<()> {
        let Some(last) = block.last else { return Ok(()) };
        // There are at most 32,768 key groups, so the next number fits.
        self.find_from(block, Due { group: last.group + 1, ..last }, until, budget)
    }

    /// A key that has expired does not fire. It loses its timer here, and the search starts over.
    fn find_from(
        &mut self,
        block: &mut DueKeys,
        first: Due,
        until: i64,
        budget: &mut Budget,
    ) -> Result<()> {
        self.list_cleanups(until);
        loop {
            self.find_block(block, first, until, budget)?;
            if !self.expires() {
                return Ok(());
            }
            self.drop_expired(&block.slots)?;
            let mut expired = block.slots.clone();
            expired.retain(|&slot| self.current.is_empty(slot));
            if expired.is_empty() {
                return Ok(());
            }
            self.remove_all(&mut expired)?;
        }
    }

    fn find_block(
        &mut self,
        block: &mut DueKeys,
        first: Due,
        mut until: i64,
        budget: &mut Budget,
    ) -> Result<()> {
        block.slots.clear();
        block.timers.clear();
        if self.is_sliced() {
            let Some(slice) = self.first_due_slice(first, until)? else { return Ok(()) };
            self.select(slice);
            if !self.current.has_listed_timers && self.current.keys.len() > 0 {
                self.scan_slice(block, first);
                return Ok(());
            }
            until = slice;
        }
        let on_disk = self.load_due(first, until, BLOCK_KEYS, budget)?;
        let is_due =
            |(due, _): &(Due, u32)| due.timer.time <= until && on_disk.is_none_or(|it| *due < it);
        block.timers.extend(self.timers.iter_from(first).take(BLOCK_KEYS).take_while(is_due));
        for timers in block.timers.chunks(FOUND_TOGETHER) {
            timers.iter().for_each(|&(due, hash)| self.current.keys.prefetch_hash(hash, due.group));
            timers
                .iter()
                .for_each(|&(due, hash)| self.current.keys.prefetch_likely_slot(hash, due.group));
            for &(due, hash) in timers {
                let has_timer = |slot| self.current.timer(slot) == Some(due.timer);
                let slot = self.current.keys.find_hash(hash, due.group, has_timer);
                block.slots.push(slot.ok_or_else(|| Error::internal("a timer has no key"))?);
            }
        }
        block.last = block.timers.last().map(|&(due, _)| due);
        self.current.keys.slab.prefetch_key_blobs(&block.slots);
        Ok(())
    }

    /// The first timer from `first` on that is listed, in memory or on disk.
    fn first_listed(&self, first: Due, until: i64) -> Result<Option<i64>> {
        let on_disk =
            self.disk.as_ref().map(|disk| disk.timers_from(first, until, 1)).transpose()?;
        let on_disk = on_disk.into_iter().flatten().map(|(due, _)| due);
        let in_memory = self.timers.iter_from(first).next().map(|(due, _)| due);
        Ok(on_disk.chain(in_memory).map(|due| due.timer.time).min().filter(|&time| time <= until))
    }

    fn first_due_slice(&self, first: Due, until: i64) -> Result<Option<i64>> {
        let listed = self.first_listed(first, until)?;
        let scanned = self.slice_from(first.timer.time, listed.unwrap_or(until), |slice| {
            !slice.has_listed_timers && slice.due_of(slice.keys.len() as Slot - 1) >= Some(first)
        });
        Ok(scanned.or(listed))
    }

    /// Makes `block` the next keys of the current slice, which lie in the order of their timers.
    fn scan_slice(&self, block: &mut DueKeys, first: Due) {
        let (current, len) = (&self.current, self.current.keys.len() as Slot);
        let (mut start, mut end) = (current.fired, len);
        while start < end && current.due_of(start) < Some(first) {
            let middle = start.midpoint(end);
            if current.due_of(middle) < Some(first) { start = middle + 1 } else { end = middle }
        }
        block.slots.extend(start..len.min(start + BLOCK_KEYS as Slot));
        block.last = block.slots.last().and_then(|&last| current.due_of(last));
    }

    /// Starts to load what the keys after the `index`th of a block keep.
    #[inline(always)]
    pub fn prefetch_due(&self, block: &DueKeys, index: usize) {
        self.prefetch_ahead(&block.slots, index);
    }

    /// The timer from which on that of a key which is not in `block` may come first.
    pub fn horizon(&self, block: &DueKeys, until: i64) -> Option<Timer> {
        match self.timer_count() == block.len() as u64 {
            true => Some(Timer { time: until, sequence: u64::MAX }),
            false => block.last.map(|last| last.timer),
        }
    }

    /// Lets the keys of `block`, which are the first of all, and no others be changed.
    pub fn open_due(&mut self, block: &DueKeys) {
        self.mark_changed(&block.slots);
        self.is_firing = true;
    }

    /// Takes in the timers that the keys have now, and removes the keys that are empty.
    pub fn close_due(&mut self, block: &DueKeys) -> Result<()> {
        if self.is_sliced() && block.timers.is_empty() {
            self.is_firing = false;
            return self.close_scan(block);
        }
        if self.is_sliced() {
            block.slots.iter().for_each(|&slot| self.clear(slot));
        }
        self.is_firing = false;
        let keys = || block.slots.iter().copied().zip(block.timers.iter().copied());
        let fired =
            keys().take_while(|&(slot, (due, _))| self.current.timer(slot) != Some(due.timer));
        let fired = fired.count();
        if let Some(&(last, hash)) = block.timers[..fired].last() {
            self.timers.remove_up_to(last, hash);
        }
        for (index, (slot, (old, hash))) in keys().enumerate() {
            let new = self.current.timer(slot);
            if new != Some(old.timer) {
                if index >= fired {
                    self.timers.remove(old, hash);
                }
                if let Some(timer) = new {
                    self.add_timer(slot, Due { timer, ..old }, hash);
                }
            }
        }
        self.close_slots(&block.slots)
    }

    /// Drops the current slice once its last key has fired.
    fn close_scan(&mut self, block: &DueKeys) -> Result<()> {
        self.current.fired += block.len() as Slot;
        if (self.current.fired as usize) < self.current.keys.len() {
            return Ok(());
        }
        let known = |slot: &Slot| self.journal.knows(&self.current.marks, *slot);
        let known: Vec<_> = (0..self.current.fired).filter(known).collect();
        self.log(|Self { format, current, .. }, log| {
            known.iter().try_for_each(|&slot| {
                let (key, group) = (current.keys.slab.row(slot, KEY), current.keys.group_of(slot));
                log.writer(group).map(|writer| format.write_removal(current.slice, key, writer))
            })
        })?;
        self.drop_slice();
        self.forget_outgrown_journal();
        Ok(())
    }

    /// Clears the timer of one key that [`Self::find_timers_at`] found, while a batch is open.
    pub fn cancel_timer(&mut self, KeyIndex(slot): KeyIndex) {
        self.mark_changed(&[slot]);
        self.set_timer(slot, None);
        self.also_open = Some(slot);
    }

    /// The number of keys that have a timer, but for those of slices that fire by a scan.
    pub fn timer_count(&self) -> u64 {
        (self.timers.len() + self.cleanups.count) as u64
            + self.disk.as_ref().map_or(0, |disk| disk.timer_count())
    }

    /// The time of the earliest timer. It may leave out cleanup timers.
    pub fn next_timer(&self) -> Result<Option<i64>> {
        let first = Due { timer: Timer { time: i64::MIN, sequence: 0 }, group: 0 };
        match self.is_sliced() {
            true => self.first_due_slice(first, i64::MAX),
            false => self.first_listed(first, i64::MAX),
        }
    }
}

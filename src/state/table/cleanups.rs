//! Keeps cleanup timers out of the list of timers until they are due.
//!
//! Most are cleared long before that, and each would cost a search in the list when it is set and another when
//! it is cleared. So a key has such a timer in its slot alone, and each block of slots knows its earliest.

use super::Table;
use super::namespace::LISTED_TIMER_BYTES;
use crate::state::list::{Due, Timer};
use crate::state::slab::Slot;

const BLOCK_SLOTS: usize = 128;

pub(super) struct Cleanups {
    /// Those up to this time are listed.
    listed_until: i64,
    /// The number of the others.
    pub count: usize,
    /// None of the others is earlier than this, in each block and in all.
    earliest_of_block: Vec<i64>,
    earliest: i64,
}

impl Cleanups {
    pub fn listed_until(time: i64) -> Self {
        Self { listed_until: time, count: 0, earliest_of_block: Vec::new(), earliest: i64::MAX }
    }

    #[inline(always)]
    fn holds(&self, timer: Timer) -> bool {
        timer.is_cleanup() && timer.time > self.listed_until
    }

    #[inline]
    fn note(&mut self, slot: Slot, time: i64) {
        let block = slot as usize / BLOCK_SLOTS;
        if block >= self.earliest_of_block.len() {
            self.earliest_of_block.resize(block + 1, i64::MAX);
        }
        self.earliest_of_block[block] = self.earliest_of_block[block].min(time);
        self.earliest = self.earliest.min(time);
    }

    /// What they will take in the list. Nothing can be refused when timers fire.
    #[inline]
    pub fn memory_bytes(&self) -> usize {
        self.count * LISTED_TIMER_BYTES
    }
}

impl Table {
    /// Takes in the new timer of a key that has this hash.
    #[inline(always)]
    pub(super) fn add_timer(&mut self, slot: Slot, due: Due, hash: u32) {
        if !self.cleanups.holds(due.timer) {
            return self.timers.insert(due, hash);
        }
        self.cleanups.count += 1;
        self.cleanups.note(slot, due.timer.time);
    }

    #[inline(always)]
    pub(super) fn remove_timer(&mut self, due: Due, hash: u32) {
        match self.cleanups.holds(due.timer) {
            true => self.cleanups.count -= 1,
            false => self.timers.remove(due, hash),
        }
    }

    /// Notes that the key in the slot `from` is about to move.
    #[inline(always)]
    pub(super) fn move_cleanup(&mut self, from: Slot, to: Slot) {
        if self.cleanups.count > 0
            && let Some(timer) = self.current.timer(from).filter(|&it| self.cleanups.holds(it))
        {
            self.cleanups.note(to, timer.time);
        }
    }

    /// Lists those that are due at `until`.
    #[inline]
    pub(super) fn list_cleanups(&mut self, until: i64) {
        if self.cleanups.earliest <= until {
            self.list_due_blocks(until);
        }
        self.cleanups.listed_until = self.cleanups.listed_until.max(until);
    }

    fn list_due_blocks(&mut self, until: i64) {
        let Self { cleanups, current, timers, .. } = self;
        let (mut blocks, keys) =
            (std::mem::take(&mut cleanups.earliest_of_block), current.keys.len());
        blocks.truncate(keys.div_ceil(BLOCK_SLOTS));
        for (block, earliest) in blocks.iter_mut().enumerate().filter(|it| *it.1 <= until) {
            *earliest = i64::MAX;
            for slot in (block * BLOCK_SLOTS..keys).take(BLOCK_SLOTS).map(|slot| slot as Slot) {
                match current.due_of(slot).filter(|due| cleanups.holds(due.timer)) {
                    Some(due) if due.timer.time <= until => {
                        timers.insert(due, current.keys.hash_of(slot));
                        cleanups.count -= 1;
                    }
                    Some(due) => *earliest = due.timer.time.min(*earliest),
                    None => {}
                }
            }
        }
        cleanups.earliest = blocks.iter().copied().min().unwrap_or(i64::MAX);
        cleanups.earliest_of_block = blocks;
    }
}

//! Starts to load what keys keep shortly before a loop over them needs it.

use std::ops::Range;

use smallvec::SmallVec;

use super::Table;
use super::namespace::Namespace;
use crate::error::Result;
use crate::state::batch::Batch;
use crate::state::format::ListState;
use crate::state::slab::{ABSENT, Slot};

/// A loop does so for this many keys at a time, so that their cache misses overlap. If it did so
/// much earlier, the processor would have forgotten those pages again.
const LOADED_TOGETHER: usize = 16;

/// The slots of fewer keys than this are taken to be in the cache.
const CACHED_KEYS: usize = 256;

/// A checkpoint loads so many keys at a time.
const WRITTEN_TOGETHER: usize = 32;

/// Cuts some keys into the blocks that a checkpoint loads together.
pub(super) fn blocks_to_write(
    mut slots: impl Iterator<Item = Slot>,
) -> impl Iterator<Item = SmallVec<[Slot; WRITTEN_TOGETHER]>> {
    std::iter::repeat_with(move || SmallVec::from_iter(slots.by_ref().take(WRITTEN_TOGETHER)))
        .take_while(|block| !block.is_empty())
}

impl Namespace {
    /// Loads what a checkpoint reads of some keys.
    pub(super) fn prefetch_to_write(&self, slots: &[Slot]) {
        let slab = &self.keys.slab;
        slots.iter().for_each(|&slot| slab.prefetch_words(slot));
        slab.prefetch_key_blobs(slots);
        slots.iter().for_each(|&slot| slab.prefetch_row_blobs(slot));
        for (which, lists) in self.lists.iter().enumerate() {
            lists.prefetch_entries(slots.iter().map(|&slot| self.list_ref(slot, which)));
        }
    }

    /// Calls `write` for each of some keys, which it has loaded.
    #[inline]
    pub(super) fn write_each(
        &self,
        slots: impl Iterator<Item = Slot>,
        mut write: impl FnMut(Slot) -> Result<()>,
    ) -> Result<()> {
        blocks_to_write(slots).try_for_each(|block| {
            self.prefetch_to_write(&block);
            block.into_iter().try_for_each(&mut write)
        })
    }
}

impl Table {
    /// For a batch of one row whose key has just been read: no other row's cache misses can overlap with
    /// its own, but reading its other columns can.
    #[inline]
    pub fn prefetch_only_key(&self, batch: &Batch) {
        if batch.keys().len() == 1 && self.current.keys.len() >= CACHED_KEYS {
            self.current.keys.prefetch_first(&batch.lookup);
        }
    }

    /// For a loop that has come to a row of a batch: starts to load all that the next keys keep.
    #[inline(always)]
    pub fn prefetch_after(&self, batch: &Batch, row: usize) {
        self.prefetch_ahead(&batch.lookup.slots, row);
    }

    /// As [`Self::prefetch_after`], for a loop that uses at most one of their lists.
    #[inline(always)]
    pub fn prefetch_list_after(&self, batch: &Batch, row: usize, list: Option<ListState>) {
        self.prefetch_ahead_with(&batch.lookup.slots, row, list.map_or(0..0, |it| it.0..it.0 + 1));
    }

    /// For a loop that has come to `slots[index]`: starts to load all that the next keys keep.
    #[inline(always)]
    pub(super) fn prefetch_ahead(&self, slots: &[Slot], index: usize) {
        self.prefetch_ahead_with(slots, index, 0..self.current.lists.len());
    }

    #[inline(always)]
    fn prefetch_ahead_with(&self, slots: &[Slot], index: usize, lists: Range<usize>) {
        if index.is_multiple_of(LOADED_TOGETHER) && self.current.keys.len() >= CACHED_KEYS {
            self.prefetch_blocks(&slots[index.min(slots.len())..], index == 0, lists);
        }
    }

    /// Loads the slots of the block after the next, and what the slots of the next block point to.
    fn prefetch_blocks(&self, slots: &[Slot], is_first: bool, lists: Range<usize>) {
        let blocks = |last: usize| {
            let start = if is_first { 0 } else { last * LOADED_TOGETHER };
            slots.get(start..slots.len().min((last + 1) * LOADED_TOGETHER)).unwrap_or_default()
        };
        blocks(2).iter().for_each(|&slot| self.current.keys.slab.prefetch_words(slot));
        for &slot in blocks(1).iter().filter(|&&slot| slot != ABSENT) {
            self.current.keys.slab.prefetch_row_blobs(slot);
            self.prefetch_lists(slot, lists.clone());
        }
    }

    #[inline(always)]
    pub(super) fn prefetch_lists(&self, slot: Slot, lists: Range<usize>) {
        let refs =
            self.current.keys.slab.words(slot, self.current.at.lists + lists.start, lists.len());
        for (lists, &list) in self.current.lists[lists].iter().zip(refs) {
            lists.prefetch(list);
        }
    }
}

//! The pieces of an appended list: its older entries, in order. Its last entry stays in memory.
//!
//! Entries expire in the order in which they came, so pieces go from the front. Each starts with the number
//! of entries that have come before it.

use super::{Collection, PieceBuffer, Pieces, push_packed};
use crate::error::Result;
use crate::state::batch::KeyIndex;
use crate::state::disk::Disk;
use crate::state::format::ListState;
use crate::state::list::{Entry, List, Packing, Position};
use crate::state::slab::Slot;
use crate::state::table::Table;

const PIECE_WORDS: usize = 4 << 10;

/// The entries of a list that are on disk, which come before those in memory.
#[derive(Clone, Copy)]
pub(crate) struct OlderEntries<'a> {
    pub(super) disk: &'a Disk,
    pub(super) pieces: Pieces,
    pub(super) packing: Packing,
}

impl OlderEntries<'_> {
    pub fn len(self) -> usize {
        (self.pieces.size - self.pieces.expired) as usize
    }

    pub fn piece_count(self) -> usize {
        self.pieces.indices().len()
    }

    /// The number of entries before a piece, and its own.
    pub fn piece(self, index: usize, buffer: &mut PieceBuffer) -> Result<(usize, List<'_>)> {
        self.pieces.read(self.disk, self.pieces.first + index as u32, buffer)?;
        let (before, entries, expired) = (buffer.words[0], &buffer.words[1..], self.pieces.expired);
        let start = self.packing.offsets(entries).nth(expired.saturating_sub(before) as usize);
        let entries = &entries[start.unwrap_or(entries.len())..];
        Ok((before.saturating_sub(expired) as usize, List::short(self.packing, entries)))
    }

    pub fn try_for_each(self, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let mut buffer = PieceBuffer::default();
        (0..self.piece_count()).try_for_each(|index| {
            self.piece(index, &mut buffer)?.1.iter().try_for_each(|(_, entry)| visit(entry))
        })
    }
}

impl Table {
    /// What a list that may overflow has on disk.
    #[inline(always)]
    pub fn older_entries(&self, key: KeyIndex, list: ListState) -> Option<OlderEntries<'_>> {
        let (disk, pieces) = self.pieces_of(key.0, Collection::List(list.0 as u32))?;
        Some(OlderEntries { disk, pieces, packing: self.current.lists[list.0].packing() })
    }

    pub(super) fn move_list(
        &mut self,
        slot: Slot,
        which: usize,
        pieces: &mut Pieces,
        disk: &mut Disk,
    ) -> Result<()> {
        let (packing, mut words) = (self.current.lists[which].packing(), Vec::new());
        loop {
            let (list, mut at, mut count) = (self.current.list(slot, which), Position::FIRST, 0);
            words.clear();
            words.push(pieces.size);
            while words.len() < PIECE_WORDS
                && let (Some(entry), Some(_)) = (list.get(at), list.get(list.next(at)))
            {
                push_packed(&mut words, packing, entry, list.write_time(at));
                (at, count) = (list.next(at), count + 1);
            }
            if count == 0 {
                return Ok(());
            }
            pieces.write(disk, pieces.count, &words)?;
            (pieces.count, pieces.size) = (pieces.count + 1, pieces.size + count);
            self.counters.spilled_bytes += size_of_val(&words[..]) as u64;
            self.list_mut(slot, which).pop_nodes(count);
        }
    }

    /// Removes those entries of a list on disk that were written by `time`, once that has been done in memory.
    /// Returns how many they were.
    #[cold]
    pub(in crate::state::table) fn expire_pieces(
        &mut self,
        slot: Slot,
        which: usize,
        time: i64,
    ) -> Result<u64> {
        let (mut removed, mut buffer) = (0, PieceBuffer::default());
        while let Some(older) = self.older_entries(KeyIndex(slot), ListState(which)) {
            let mut pieces = older.pieces;
            if self.current.list(slot, which).is_empty() || older.len() == 0 {
                removed += older.len() as u64;
                self.drop_overflow(slot, Some(which))?;
                break;
            }
            if self.expiry.started(pieces.oldest) > time {
                break;
            }
            let entries = older.piece(0, &mut buffer)?.1;
            let times = || entries.iter().map(|(at, _)| entries.write_time(at));
            let count = times().take_while(|&written| self.expiry.started(written) <= time).count();
            let (first, oldest) = (pieces.first, times().nth(count));
            (pieces.expired, removed) = (pieces.expired + count as u64, removed + count as u64);
            pieces.first += u32::from(oldest.is_none());
            pieces.oldest = oldest.unwrap_or(i64::MIN);
            self.overflow.pieces.insert((pieces.key, pieces.collection), pieces);
            self.with_disk(|_, disk| pieces.remove(disk, first..pieces.first))?;
        }
        Ok(removed)
    }
}

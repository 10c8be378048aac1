//! Lets one key be larger than memory: its sets and appended lists *overflow* to pieces on disk.
//!
//! Pieces stay where they are when the rest of their key goes to disk and returns. What overflows is
//! [saved](super::patches) first.

mod lists;
mod sets;

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::fast::SeedableRandomState;
pub(crate) use lists::OlderEntries;

use super::Table;
use super::census::RowCounts;
use super::records::{RecordKey, Written};
use crate::error::Result;
use crate::state::disk::{Disk, KeyId};
use crate::state::format::ListState;
use crate::state::journal::OVERFLOWS;
use crate::state::list::{Entry, Packing};
use crate::state::row::seeded_hasher;
use crate::state::slab::{ABSENT, Slot};
use crate::state::wire::Sink;

/// A key overflows once its sets and appended lists have so many bytes.
pub(super) const OVERFLOW_BYTES: usize = 256 << 10;
/// Those of them that have fewer bytes than this stay.
const LEAST_BYTES: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Collection {
    List(u32),
    /// A hashed set.
    Set(u32),
    /// The list that holds the values of a set under one filter, since they expire.
    ExpiringSet(u32),
}

/// What one set or list of a key has on disk.
#[derive(Clone, Copy)]
struct Pieces {
    key: KeyId,
    collection: Collection,
    count: u32,
    /// The entries that a list has ever had here, or the bytes of a set.
    size: u64,
    /// The pieces and the entries at the start of a list that have expired.
    first: u32,
    expired: u64,
    /// None of the other entries was written before this.
    oldest: i64,
}

impl Pieces {
    fn none(key: KeyId, collection: Collection) -> Self {
        Self { key, collection, count: 0, size: 0, first: 0, expired: 0, oldest: i64::MIN }
    }

    fn indices(self) -> Range<u32> {
        self.first..self.count
    }

    /// The disk's number of a piece. Those below 2^32 are a key's later records.
    fn number(self, index: u32) -> u64 {
        let collection = match self.collection {
            Collection::List(which) | Collection::ExpiringSet(which) => 2 * which + 1,
            Collection::Set(which) => 2 * which + 2,
        };
        u64::from(collection) << 32 | u64::from(index)
    }

    fn read(self, disk: &Disk, index: u32, buffer: &mut PieceBuffer) -> Result<()> {
        let bytes = disk.piece(self.key, self.number(index), &mut buffer.bytes)?;
        buffer.words.resize(bytes.len() / 8, 0);
        bytemuck::cast_slice_mut(&mut buffer.words).copy_from_slice(bytes);
        Ok(())
    }

    fn write(self, disk: &mut Disk, index: u32, words: &[u64]) -> Result<()> {
        disk.put_piece(self.key, self.number(index), bytemuck::cast_slice(words))
    }

    fn remove(self, disk: &mut Disk, indices: Range<u32>) -> Result<()> {
        disk.remove_pieces(self.key, indices.map(|index| self.number(index)))?;
        disk.tidy()
    }
}

fn push_packed(words: &mut Vec<u64>, packing: Packing, entry: Entry, write_time: i64) {
    let start = words.len();
    words.resize(start + packing.len_with(entry.row.blob.len()), 0);
    packing.write(&mut words[start..], entry, write_time);
}

/// What a piece is read into.
#[derive(Default)]
pub(crate) struct PieceBuffer {
    bytes: Vec<u8>,
    words: Vec<u64>,
}

pub(super) struct Overflow {
    /// There is an entry for about each [`OVERFLOW_BYTES`] on disk at most.
    pieces: BTreeMap<(KeyId, Collection), Pieces>,
    hasher: SeedableRandomState,
}

impl Default for Overflow {
    fn default() -> Self {
        Self { pieces: BTreeMap::new(), hasher: seeded_hasher() }
    }
}

impl Overflow {
    fn of_key(&self, key: KeyId) -> impl Iterator<Item = Pieces> {
        self.pieces
            .range((key, Collection::List(0))..=(key, Collection::ExpiringSet(u32::MAX)))
            .map(|it| *it.1)
    }

    pub fn has(&self, key: KeyId) -> bool {
        self.of_key(key).next().is_some()
    }

    /// Drops the pieces of one list of a key, or else all. If that fails, they only waste room.
    pub fn remove(&mut self, disk: &mut Disk, key: KeyId, list: Option<usize>) -> Result<()> {
        let is_dropped =
            |it: &Pieces| list.is_none_or(|at| it.collection == Collection::List(at as u32));
        let dropped: Vec<_> = self.of_key(key).filter(is_dropped).collect();
        dropped.iter().for_each(|pieces| _ = self.pieces.remove(&(key, pieces.collection)));
        dropped.into_iter().try_for_each(|pieces| pieces.remove(disk, pieces.indices()))
    }
}

impl Table {
    /// Whether any key has pieces on disk. None gets any while a batch is open.
    #[inline(always)]
    pub fn has_overflow(&self) -> bool {
        !self.overflow.pieces.is_empty()
    }

    /// Whether a key in memory has pieces on disk.
    #[inline(always)]
    pub(in crate::state) fn overflows(&self, slot: Slot) -> bool {
        self.has_overflow() && slot != ABSENT && self.current.marks[slot as usize] & OVERFLOWS != 0
    }

    #[inline(always)]
    fn pieces_of(&self, slot: Slot, collection: Collection) -> Option<(&Disk, Pieces)> {
        let disk = self.overflows(slot).then_some(self.disk.as_deref())??;
        Some((disk, *self.overflow.pieces.get(&(self.id_of(slot, disk), collection))?))
    }

    /// The sets and appended lists of a key that are worth moving, if they have `enough` bytes in all.
    fn large_collections(&self, slot: Slot, enough: usize) -> Vec<Collection> {
        let (of, enough) = (&self.current, enough.max(LEAST_BYTES));
        let lists = self.format.state.lists.iter().enumerate().filter_map(|(at, list)| {
            let collection = match list.in_set {
                Some(_) => Collection::ExpiringSet(at as u32),
                None => list.may_overflow.then_some(Collection::List(at as u32))?,
            };
            Some((collection, of.lists[at].movable_bytes(of.list_ref(slot, at), enough)))
        });
        let sets = of.hashed_sets().map(|(at, set)| {
            (Collection::Set(at as u32), set.bytes_of(of.set_ref(slot, at), enough))
        });
        let collections: Vec<_> = lists.chain(sets).filter(|it| it.1 >= LEAST_BYTES).collect();
        let is_enough = collections.iter().map(|it| it.1).sum::<usize>() >= enough;
        collections.into_iter().filter(|_| is_enough).map(|(collection, _)| collection).collect()
    }

    /// Moves a key's sets and appended lists to disk, if they have `enough` bytes in all. Returns whether
    /// it moved any. If it fails, the key still has all its entries.
    ///
    /// A key that has pieces or gets some loses what has expired, since it is then written as a patch.
    pub(super) fn overflow(&mut self, slot: Slot, enough: usize) -> Result<bool> {
        if self.current.lists.is_empty() || self.is_sliced() {
            return Ok(false);
        }
        let mut collections = self.large_collections(slot, enough);
        if self.expiry.is_on
            && !self.expiry.is_restoring
            && (self.overflows(slot) || !collections.is_empty())
        {
            self.drop_expired(&[slot])?;
            collections = self.large_collections(slot, enough);
        }
        if collections.is_empty() {
            return Ok(false);
        }
        self.save(slot)?;
        self.with_disk(|table, disk| {
            let key = table.id_of(slot, disk);
            collections.into_iter().try_for_each(|collection| {
                let known = table.overflow.pieces.get(&(key, collection)).copied();
                let mut pieces = known.unwrap_or(Pieces::none(key, collection));
                let moved = match collection {
                    Collection::List(at) => table.move_list(slot, at as usize, &mut pieces, disk),
                    Collection::Set(at) => table.move_set(slot, at as usize, &mut pieces, disk),
                    Collection::ExpiringSet(at) => {
                        table.move_expiring_set(slot, at as usize, &mut pieces, disk)
                    }
                };
                if pieces.count > 0 {
                    table.overflow.pieces.insert((key, collection), pieces);
                    table.current.marks[slot as usize] |= OVERFLOWS;
                }
                moved
            })
        })?;
        Ok(true)
    }

    /// Gives a key that has come into memory the pieces that the disk has for it.
    #[inline]
    pub(super) fn find_overflow(&mut self, slot: Slot) {
        if self.has_overflow()
            && self.disk.as_ref().is_some_and(|disk| self.overflow.has(self.id_of(slot, disk)))
        {
            self.current.marks[slot as usize] |= OVERFLOWS;
        }
    }

    /// As [`Overflow::remove`], for a key in memory.
    #[inline]
    pub(super) fn drop_overflow(&mut self, slot: Slot, list: Option<usize>) -> Result<()> {
        if !self.overflows(slot) {
            return Ok(());
        }
        self.with_disk(|table, disk| {
            let key = table.id_of(slot, disk);
            let removed = table.overflow.remove(disk, key, list);
            if !table.overflow.has(key) {
                table.current.marks[slot as usize] &= !OVERFLOWS;
            }
            removed
        })
    }

    /// Counts the entries in the pieces of a key.
    pub(super) fn overflowed_rows(&self, disk: &Disk, id: KeyId) -> Result<RowCounts> {
        let (mut rows, state, mut buffer) = ([0; 2], &self.format.state, PieceBuffer::default());
        for pieces in self.overflow.of_key(id) {
            let input = match pieces.collection {
                Collection::List(at) | Collection::ExpiringSet(at) => {
                    state.lists[at as usize].feed.input
                }
                Collection::Set(at) => state.sets[at as usize].columns.input(),
            };
            if let Collection::List(_) = pieces.collection {
                rows[input] += pieces.size - pieces.expired;
                continue;
            }
            for bucket in pieces.indices() {
                let values = self.values_in((disk, pieces), bucket, &mut buffer)?;
                rows[input] += values.map(|(_, bits, _)| u64::from(bits.count_ones())).sum::<u64>();
            }
        }
        Ok(rows)
    }

    /// Writes those entries in the pieces of a key that have not expired. They come between its head and its
    /// other entries.
    pub(super) fn write_overflow(
        &self,
        (disk, id): (&Disk, KeyId),
        key: RecordKey,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let mut buffer = PieceBuffer::default();
        for pieces in self.overflow.of_key(id) {
            for index in 0..pieces.count - pieces.first {
                let lists = match pieces.collection {
                    Collection::List(which) => {
                        let (which, packing) =
                            (which as usize, self.current.lists[which as usize].packing());
                        let list = OlderEntries { disk, pieces, packing }
                            .piece(index as usize, &mut buffer)?
                            .1;
                        let cutoff = self.expiry.entry_cutoff(which, key.group);
                        let entries = list.iter().filter_map(|(at, entry)| {
                            let time = self.expiry.started(list.write_time(at));
                            (time > cutoff).then_some(Written::of(which, entry, time))
                        });
                        self.write_more(key, entries, sink)?;
                        continue;
                    }
                    Collection::Set(which) => &self.format.state.sets[which as usize].lists[..],
                    Collection::ExpiringSet(which) => &[ListState(which as usize)],
                };
                let values = Vec::from_iter(self.values_in((disk, pieces), index, &mut buffer)?);
                let entries = lists.iter().enumerate().flat_map(|(bit, list)| {
                    let values = values.iter().filter(move |(_, bits, _)| bits >> bit & 1 == 1);
                    values.map(|&(value, _, time)| self.value_of_set(list.0, value, time))
                });
                self.write_more(key, entries, sink)?;
            }
        }
        Ok(())
    }
}

//! The pieces of a set: the buckets of a hash table that grows by linear hashing. Memory has the values that
//! have come since they were written.
//!
//! A value that has expired stays in its bucket, where it is ignored, until that is written again.

use std::hash::BuildHasher;

use super::{Collection, Overflow, PieceBuffer, Pieces, push_packed};
use crate::error::Result;
use crate::state::batch::KeyIndex;
use crate::state::disk::Disk;
use crate::state::format::ListState;
use crate::state::list::{Entry, Packing};
use crate::state::row::{Row, SPARE_BITS};
use crate::state::slab::Slot;
use crate::state::table::Table;
use crate::state::table::expiry::NOT_STARTED;

const BUCKET_BYTES: u64 = 4 << 10;

/// Values are sorted by bucket in about so many bytes at a time.
const SORTED_BYTES: usize = 8 << 20;

/// A value, the bits of its filters, and when it was written.
pub(super) type SetValue<'a> = (Row<'a>, u32, i64);

/// The one word of a value in a bucket has its hash, and then the bits of its filters.
#[inline(always)]
fn hash_in(word: u64) -> u32 {
    (word >> 32) as u32
}

/// Where a bucket has a value. Rows in memory have a stamp in their spare bits.
fn find_in(bucket: &[u64], packing: Packing, hash: u32, value: Row) -> Option<usize> {
    let is_equal = |row: Row| {
        (row.words[0] ^ value.words[0]) & !SPARE_BITS == 0
            && (&row.words[1..], row.blob) == (&value.words[1..], value.blob)
    };
    let mut at = 0;
    while at < bucket.len() {
        if hash_in(bucket[at]) == hash && is_equal(packing.read(bucket, at).row) {
            return Some(at);
        }
        at = packing.end(bucket, at);
    }
    None
}

/// The values of a bucket whose offsets `are_kept`.
fn kept(bucket: &[u64], packing: Packing, are_kept: impl Fn(usize) -> bool) -> Vec<u64> {
    let offsets = packing.offsets(bucket).filter(|&at| are_kept(at));
    offsets.flat_map(|at| &bucket[at..packing.end(bucket, at)]).copied().collect()
}

impl Overflow {
    fn hash(&self, value: Row) -> u32 {
        hash_in(self.hasher.hash_one((value.words[0] & !SPARE_BITS, &value.words[1..], value.blob)))
    }
}

impl Pieces {
    fn bucket_of(self, hash: u32) -> u32 {
        let buckets = self.count.next_power_of_two();
        Some(hash % buckets).filter(|&it| it < self.count).unwrap_or_else(|| hash % (buckets / 2))
    }

    /// Adds a bucket. If that fails halfway, the bucket that it is split from has some values in vain.
    fn split(&mut self, disk: &mut Disk, packing: Packing) -> Result<()> {
        let (new, mut buffer) = (self.count, PieceBuffer::default());
        let Some(bit) = new.checked_ilog2() else {
            return self.write(disk, 0, &[]).map(|()| self.count = 1);
        };
        let (old, grown) = (new - (1 << bit), Self { count: new + 1, ..*self });
        self.read(disk, old, &mut buffer)?;
        let words = &buffer.words;
        let share =
            |bucket| kept(words, packing, |at| grown.bucket_of(hash_in(words[at])) == bucket);
        self.write(disk, new, &share(new))?;
        *self = grown;
        self.write(disk, old, &share(old))
    }
}

impl Table {
    /// How the buckets of a collection are packed, and the latest write time that has expired in them.
    fn buckets_of(&self, pieces: Pieces) -> (Packing, i64) {
        let (state, group) = (&self.format.state, pieces.key.group());
        let (set, cutoff) = match pieces.collection {
            Collection::Set(set) => (set as usize, None),
            Collection::List(list) | Collection::ExpiringSet(list) => {
                let set = state.lists[list as usize].in_set.map_or(0, |(set, _)| set.0);
                (set, Some(self.expiry.entry_cutoff(list as usize, group)))
            }
        };
        let size = state.sets[set].columns.layout().size();
        (Packing::new(1, cutoff.is_some(), size), cutoff.unwrap_or(i64::MIN))
    }

    /// Reads a bucket, and gives those of its values that have not expired.
    pub(super) fn values_in<'a>(
        &'a self,
        (disk, pieces): (&Disk, Pieces),
        bucket: u32,
        buffer: &'a mut PieceBuffer,
    ) -> Result<impl Iterator<Item = SetValue<'a>> + use<'a>> {
        pieces.read(disk, bucket, buffer)?;
        let ((packing, cutoff), words) = (self.buckets_of(pieces), &buffer.words[..]);
        let values = packing.offsets(words).map(move |at| {
            let time = self.expiry.started(packing.write_time(words, at));
            (packing.read(words, at).row, words[at] as u32, time)
        });
        Ok(values.filter(move |&(.., time)| time > cutoff))
    }

    /// The bits under which a collection of a key has a value on disk.
    fn bits_on_disk(
        &self,
        slot: Slot,
        collection: Collection,
        value: Row,
        buffer: &mut PieceBuffer,
    ) -> Result<u32> {
        let Some((disk, pieces)) = self.pieces_of(slot, collection) else { return Ok(0) };
        let ((packing, cutoff), hash) = (self.buckets_of(pieces), self.overflow.hash(value));
        pieces.read(disk, pieces.bucket_of(hash), buffer)?;
        let is_live =
            |&at: &usize| self.expiry.started(packing.write_time(&buffer.words, at)) > cutoff;
        let at = find_in(&buffer.words, packing, hash, value).filter(is_live);
        Ok(at.map_or(0, |at| buffer.words[at] as u32))
    }

    /// Takes from the `bits` of each value those under which its hashed set has it on disk.
    pub(in crate::state::table) fn drop_bits_on_disk<'a>(
        &self,
        set: usize,
        values: impl Iterator<Item = (Slot, Row<'a>)>,
        bits: &mut [u32],
    ) -> Result<()> {
        if self.has_overflow() {
            let mut buffer = PieceBuffer::default();
            for ((slot, value), bits) in values.zip(bits).filter(|(_, bits)| **bits != 0) {
                *bits &=
                    !self.bits_on_disk(slot, Collection::Set(set as u32), value, &mut buffer)?;
            }
        }
        Ok(())
    }

    /// Whether the list of a set whose values expire has a value on disk.
    pub(in crate::state) fn has_on_disk(
        &self,
        key: KeyIndex,
        list: ListState,
        value: Row,
        buffer: &mut PieceBuffer,
    ) -> Result<bool> {
        Ok(self.bits_on_disk(key.0, Collection::ExpiringSet(list.0 as u32), value, buffer)? != 0)
    }

    pub(super) fn move_set(
        &mut self,
        slot: Slot,
        which: usize,
        pieces: &mut Pieces,
        disk: &mut Disk,
    ) -> Result<()> {
        let Some(set) = &self.current.sets[which] else { return Ok(()) };
        let values = || set.places_of(self.current.set_ref(slot, which));
        let value = |value| (set.get(value).0, set.get(value).1, NOT_STARTED);
        let (added, _) = self.add_to_buckets(values, value, pieces, disk)?;
        self.counters.spilled_bytes += added;
        let set_ref =
            &mut self.current.keys.slab.words_mut(slot, self.current.at.sets + which, 1)[0];
        self.current.sets[which].iter_mut().for_each(|set| set.clear(set_ref));
        Ok(())
    }

    pub(super) fn move_expiring_set(
        &mut self,
        slot: Slot,
        which: usize,
        pieces: &mut Pieces,
        disk: &mut Disk,
    ) -> Result<()> {
        let list = self.current.list(slot, which);
        let value = |at| (list.get(at).map_or(Row::NONE, |it| it.row), 1, list.write_time(at));
        let (added, expired) =
            self.add_to_buckets(|| list.iter().map(|it| it.0), value, pieces, disk)?;
        self.counters.spilled_bytes += added;
        self.counters.expired_rows += expired;
        self.list_mut(slot, which).clear();
        Ok(())
    }

    /// Adds the `value` at each of some `places` to its bucket. Returns the bytes that this has added, and how
    /// many values it has dropped since they had expired.
    fn add_to_buckets<'a, P: Copy + Ord, I: Iterator<Item = P>>(
        &self,
        places: impl Fn() -> I,
        value: impl Fn(P) -> SetValue<'a>,
        pieces: &mut Pieces,
        disk: &mut Disk,
    ) -> Result<(u64, u64)> {
        let (packing, cutoff) = self.buckets_of(*pieces);
        let lens = places().map(|place| packing.len_with(value(place).0.blob.len()));
        let (count, words) = lens.fold((0, 0), |(count, words), len| (count + 1, words + len));
        // A bucket holds several values, however long they are.
        let bucket_bytes = BUCKET_BYTES.max((32 * words / count.max(1)) as u64);
        while u64::from(pieces.count) <= (pieces.size + 8 * words as u64) / bucket_bytes {
            pieces.split(disk, packing)?;
        }
        let rounds = (count * size_of::<(u32, P)>()).div_ceil(SORTED_BYTES) as u32;
        let (mut buffer, mut added, mut expired) = (PieceBuffer::default(), 0, 0);
        for round in 0..rounds {
            let places = places().map(|it| (pieces.bucket_of(self.overflow.hash(value(it).0)), it));
            let mut places: Vec<_> = places.filter(|it| it.0 % rounds == round).collect();
            places.sort_unstable();
            for places in places.chunk_by(|a, b| a.0 == b.0) {
                pieces.read(disk, places[0].0, &mut buffer)?;
                let (stored, bucket) = (buffer.words.len(), &mut buffer.words);
                let is_live = |at| self.expiry.started(packing.write_time(bucket, at)) > cutoff;
                if cutoff > i64::MIN {
                    expired += packing.offsets(bucket).filter(|&at| !is_live(at)).count() as u64;
                    *bucket = kept(bucket, packing, is_live);
                }
                let old = bucket.len();
                for (row, bits, time) in places.iter().map(|&(_, place)| value(place)) {
                    let hash = self.overflow.hash(row);
                    let word = u64::from(hash) << 32 | u64::from(bits);
                    let Some(at) = find_in(&bucket[..old], packing, hash, row) else {
                        push_packed(bucket, packing, Entry { words: &[word], row }, time);
                        continue;
                    };
                    bucket[at] |= word;
                    let time = time.max(packing.write_time(bucket, at));
                    packing.set_write_time(bucket, at, time);
                }
                pieces.write(disk, places[0].0, bucket)?;
                pieces.size =
                    (pieces.size + 8 * bucket.len() as u64).saturating_sub(8 * stored as u64);
                added += 8 * (bucket.len() - old) as u64;
            }
        }
        Ok((added, expired))
    }
}

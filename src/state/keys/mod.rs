//! Finds the slots of keys: several hash tables over one slab, so that one that doubles moves only a
//! small share of the keys.

mod lookup;
mod repeats;

use std::hash::{BuildHasher, Hash, Hasher};
use std::hint::select_unpredictable;
use std::ops::RangeInclusive;

use foldhash::fast::SeedableRandomState;

pub(crate) use lookup::KeyEncoder;
pub(super) use lookup::Lookup;

use super::index::{Bucket, Index};
use super::row::{PRESENT, Row, RowSize, Rows, SPARE_BITS, seeded_hasher};
use super::slab::{ABSENT, KEY, Slab, Slot};
use crate::error::{Error, Result};
use crate::select::{keep, rows_where};
use crate::simd::prefetch;

/// Rows are looked up in blocks: enough to overlap cache misses, few enough to stay in the cache.
const BLOCK_ROWS: usize = 128;

/// More keys than this are taken not to fit in the processor's caches.
const CACHED_KEYS: usize = 1 << 18;

/// Stands for a slot while it is not known whether the table has the key.
const UNSURE: Slot = ABSENT - 1;

/// A key's hash and group lie in the spare bits of its first word.
#[inline(always)]
fn hash_and_group(first_word: u64) -> (u32, usize) {
    ((first_word >> 32) as u32, (first_word as u32 >> SPARE_BITS.trailing_zeros()) as usize)
}

#[inline(always)]
fn stamp_of(hash: u32, group: u16) -> u64 {
    u64::from(hash) << 32 | u64::from(group) << SPARE_BITS.trailing_zeros()
}

/// Which hash table has a key, given its first word. It is one formula, so that it costs no branch.
#[derive(Clone, Copy, PartialEq)]
struct Sharding {
    bits: u64,
    factor: u64,
    shift: u32,
}

impl Sharding {
    const NONE: Self = Self { bits: 0, factor: 0, shift: 0 };
    const BY_GROUP: Self =
        Self { bits: SPARE_BITS & u32::MAX as u64, factor: 1, shift: SPARE_BITS.trailing_zeros() };
    const BY_HASH: Self =
        Self { bits: !0 << 32, factor: 0x9e37_79b1, shift: 64 - HASHED_INDEXES.ilog2() };

    #[inline(always)]
    fn index_of(self, first_word: u64) -> usize {
        ((first_word & self.bits).wrapping_mul(self.factor) >> self.shift) as usize
    }
}

/// Keys that are not kept by group have one hash table until they are so many, and then these.
const SPLIT_KEYS: usize = 10 << 14;
const HASHED_INDEXES: usize = 64;

pub(super) struct Keys {
    pub slab: Slab,
    indexes: Box<[Index]>,
    sharding: Sharding,
    index_bytes: usize,
    pub hasher: SeedableRandomState,
}

impl Keys {
    /// Keys with a hash table for each key group.
    pub fn by_group(slab: Slab, groups: usize) -> Self {
        let indexes = (0..groups).map(|_| Index::default()).collect();
        Self {
            slab,
            indexes,
            sharding: Sharding::BY_GROUP,
            index_bytes: 0,
            hasher: seeded_hasher(),
        }
    }

    /// Keys that take next to nothing while they are few.
    pub fn by_hash(slab: Slab) -> Self {
        Self { sharding: Sharding::NONE, ..Self::by_group(slab, 1) }
    }

    #[inline(always)]
    fn index(&self, first_word: u64) -> &Index {
        &self.indexes[self.sharding.index_of(first_word)]
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.slab.len()
    }

    #[inline]
    pub fn group_of(&self, slot: Slot) -> u16 {
        hash_and_group(self.slab.word(slot, 0)).1 as u16
    }

    /// The hash of a key. With its group, it leads to the key whichever slot that has moved to.
    #[inline]
    pub fn hash_of(&self, slot: Slot) -> u32 {
        hash_and_group(self.slab.word(slot, 0)).0
    }

    /// Starts to load the bucket of a hash.
    #[inline]
    pub fn prefetch_hash(&self, hash: u32, group: u16) {
        prefetch(self.index(stamp_of(hash, group)).home(hash));
    }

    /// Starts to load the slot that most likely has the key of a hash.
    #[inline]
    pub fn prefetch_likely_slot(&self, hash: u32, group: u16) {
        self.slab.prefetch_words(self.index(stamp_of(hash, group)).home(hash).guess(hash));
    }

    /// The slot that has this hash and `is_wanted`.
    #[inline]
    pub fn find_hash(
        &self,
        hash: u32,
        group: u16,
        is_wanted: impl Fn(Slot) -> bool,
    ) -> Option<Slot> {
        let is_right = |slot| self.hash_of(slot) == hash && is_wanted(slot);
        self.index(stamp_of(hash, group)).find(hash, is_right)
    }

    /// The slots of some key groups, by group and then in order, because the order of a hash table
    /// would show the hash seed.
    pub fn slots_of(&self, groups: RangeInclusive<u16>) -> Vec<Slot> {
        let mut slots = match self.sharding {
            Sharding::BY_GROUP if groups.len() == 1 => {
                self.indexes[usize::from(*groups.start())].slots()
            }
            _ => {
                (0..self.len() as Slot).filter(|&it| groups.contains(&self.group_of(it))).collect()
            }
        };
        match groups.len() {
            1 => slots.sort_unstable(),
            _ => slots.sort_by_key(|&slot| self.group_of(slot)),
        }
        slots
    }

    /// Finds the key of each row, and changes nothing.
    pub fn look_up(&self, lookup: &mut Lookup) -> Result<()> {
        let rows = lookup.keys.len();
        if std::mem::replace(&mut lookup.is_stamped, true) {
            lookup.keys.clear_spare_bits();
        }
        lookup.slots.clear();
        lookup.slots.resize(rows, ABSENT);
        lookup.earlier.clear();
        lookup.keys.size().specialize(
            #[inline(always)]
            |size| {
                if lookup.is_one_key || rows == 1 {
                    let stamp = self.stamp(lookup.keys.view(size).get(0), lookup.groups[0]);
                    lookup.keys.set_spare_bits(size, 0..rows, |_, _| stamp);
                    lookup.missing.clear();
                    return match self.find(size, lookup.keys.view(size).get(0)) {
                        Some(slot) => lookup.slots.fill(slot),
                        None => lookup.missing.extend(0..rows as u32),
                    };
                }
                for first in (0..rows).step_by(BLOCK_ROWS) {
                    if first == BLOCK_ROWS && lookup.mostly_repeats(size, first) {
                        self.guess_unrepeated(size, lookup, first);
                        break;
                    }
                    self.guess(size, lookup, first);
                }
                self.search(size, lookup);
                lookup.follow_links();
            },
        );
        self.check_room(lookup.missing.len())
    }

    /// Starts to load the bucket of the first key of a batch that has not been looked up.
    #[inline]
    pub fn prefetch_first(&self, lookup: &Lookup) {
        let stamp = self.stamp(lookup.keys.get(0), lookup.groups[0]);
        self.prefetch_hash(hash_and_group(stamp).0, lookup.groups[0]);
    }

    pub fn check_room(&self, new_keys: usize) -> Result<()> {
        if self.len() + new_keys < ABSENT as usize {
            return Ok(());
        }
        Err(Error::limit_exceeded(format!("an operator holds fewer than {ABSENT} keys in memory")))
    }

    /// The slot of the one key in `key`, or [`ABSENT`]. Stamps the key, for [`Self::insert`].
    #[inline]
    pub fn look_up_one(&self, key: &mut Rows, group: u16) -> Slot {
        key.size().specialize(
            #[inline(always)]
            |size| {
                key.set_spare_bits(size, 0..1, |_, key| self.stamp(key, group));
                self.find(size, key.view(size).get(0)).unwrap_or(ABSENT)
            },
        )
    }

    /// Tries the likeliest slot for a block of rows from `first` on, and leaves the other rows of the
    /// block absent or unsure. Each loop starts the loads that the next one needs, and none branches on
    /// what it loads: tight loops keep more of them in flight than one loop of all stages does.
    #[inline(always)]
    fn guess(&self, size: RowSize, lookup: &mut Lookup, first: usize) {
        let rows = first..lookup.slots.len().min(first + BLOCK_ROWS);
        let (groups, indexes) = (&lookup.groups[rows.clone()], &self.indexes[..]);
        let sharding = self.sharding;
        let mut homes = [Bucket::EMPTY; BLOCK_ROWS];
        lookup.keys.set_spare_bits(
            size,
            rows.clone(),
            #[inline(always)]
            |row, key| {
                let stamp = self.stamp(key, groups[row - first]);
                let index = &indexes[sharding.index_of(stamp)];
                homes[row % BLOCK_ROWS] = index.home(hash_and_group(stamp).0);
                prefetch(homes[row % BLOCK_ROWS]);
                stamp
            },
        );
        if self.len() == 0 {
            return;
        }
        let (keys, slots) = (lookup.keys.view(size), &mut lookup.slots[..rows.end]);
        let mut otherwise = [ABSENT; BLOCK_ROWS];
        for row in rows.clone() {
            let (home, hash) = (homes[row % BLOCK_ROWS], hash_and_group(keys.get(row).words[0]).0);
            otherwise[row % BLOCK_ROWS] = select_unpredictable(home.may_have(hash), UNSURE, ABSENT);
            slots[row] = home.guess(hash);
            self.slab.prefetch_words(slots[row]);
        }
        self.slab.prefetch_key_blobs(&slots[first..]);
        for row in rows {
            let is_right = self.slab.row_sized(size, slots[row], KEY) == keys.get(row);
            slots[row] = select_unpredictable(is_right, slots[row], otherwise[row % BLOCK_ROWS]);
        }
    }

    /// Looks everywhere for the keys that [`Self::guess`] missed.
    #[inline(always)]
    fn search(&self, size: RowSize, Lookup { keys, slots, missing, unsure, .. }: &mut Lookup) {
        let (keys, slots) = (keys.view(size), &mut slots[..]);
        rows_where(missing, slots.len(), |row| slots[row] >= UNSURE);
        unsure.clone_from(missing);
        keep(unsure, |row| slots[row as usize] == UNSURE);
        if self.len() > CACHED_KEYS {
            let first_words = unsure.iter().map(|&row| keys.get(row as usize).words[0]);
            for word in first_words.clone() {
                self.index(word).prefetch_spill(hash_and_group(word).0);
            }
            for word in first_words {
                self.index(word).find(hash_and_group(word).0, |slot| {
                    self.slab.prefetch_words(slot);
                    false
                });
            }
        }
        for &row in &*unsure {
            slots[row as usize] = self.find(size, keys.get(row as usize)).unwrap_or(ABSENT);
        }
        keep(missing, |row| slots[row as usize] == ABSENT);
    }

    /// The spare bits of a key: its hash and its group.
    #[inline(always)]
    #[allow(clippy::manual_hash_one)]
    fn stamp(&self, key: Row, group: u16) -> u64 {
        // The compiler does not inline `hash_one`, which then knows nothing of the key's size.
        let mut hasher = self.hasher.build_hasher();
        key.hash(&mut hasher);
        let hash = hasher.finish();
        stamp_of((hash ^ hash >> 32) as u32, group)
    }

    #[inline(always)]
    pub fn find(&self, size: RowSize, key: Row) -> Option<Slot> {
        self.index(key.words[0]).find(
            hash_and_group(key.words[0]).0,
            #[inline(always)]
            |slot| self.slab.row_sized(size, slot, KEY) == key,
        )
    }

    /// Adds the missing key of each row that `adds`, with a slot of zeros, and gives all rows of that
    /// key its slot. New keys get the next slots, in the order of their rows.
    pub fn add_missing(&mut self, lookup: &mut Lookup, adds: impl Fn(usize) -> bool) {
        let Lookup { keys, slots, missing, earlier, .. } = lookup;
        let (slots, missing, earlier) = (&mut slots[..], &missing[..], &earlier[..]);
        keys.size().specialize(
            #[inline(always)]
            |size| {
                let (keys, len) = (keys.view(size), self.len());
                for (index, &row) in missing.iter().enumerate() {
                    let known = earlier.get(row as usize).map_or(ABSENT, |&it| slots[it as usize]);
                    if known != ABSENT {
                        slots[row as usize] = known;
                        continue;
                    }
                    if let Some(&later) = missing.get(index + 8).filter(|_| len > CACHED_KEYS) {
                        let word = keys.get(later as usize).words[0];
                        prefetch(self.index(word).home(hash_and_group(word).0));
                    }
                    let (row, key) = (row as usize, keys.get(row as usize));
                    if !adds(row) {
                        continue;
                    }
                    slots[row] = match self.find(size, key) {
                        Some(slot) => slot,
                        None => self.insert(key),
                    };
                }
                if self.len() > len {
                    for row in missing.iter().map(|&row| row as usize).filter(|&row| !adds(row)) {
                        slots[row] = self.find(size, keys.get(row)).unwrap_or(ABSENT);
                    }
                }
            },
        );
    }

    /// Adds a key that a lookup has stamped and not found.
    #[inline(always)]
    pub fn insert(&mut self, key: Row) -> Slot {
        if self.sharding == Sharding::NONE && !self.indexes[0].has_room(1) {
            self.rehash(self.len() + 1);
        }
        let slot = self.slab.push();
        self.slab.set(slot, KEY, key);
        self.change_index(slot, |index, hash, slab| index.insert(hash, slot, hashes(slab)));
        slot
    }

    /// Gives keys that are not kept by group new hash tables, with room for so many. They are filled in the
    /// order of the slots, which misses the cache less than that of the old tables.
    #[cold]
    fn rehash(&mut self, room: usize) {
        self.indexes = match room {
            ..=SPLIT_KEYS => [Index::with_room(room)].into(),
            _ => (0..HASHED_INDEXES)
                .map(|_| Index::with_room(room.max(2 * SPLIT_KEYS) / HASHED_INDEXES))
                .collect(),
        };
        self.index_bytes = self.indexes.iter().map(Index::memory_bytes).sum();
        self.sharding = if self.indexes.len() == 1 { Sharding::NONE } else { Sharding::BY_HASH };
        let len = self.len() as Slot;
        for slot in 0..len {
            self.prefetch_bucket((slot + 8).min(len - 1));
            self.change_index(slot, |index, hash, slab| index.insert(hash, slot, hashes(slab)));
        }
    }

    /// Moves into the memory of keys that are no longer needed, if those are far more.
    pub fn take_memory_of(&mut self, old: Self) {
        if old.len() > 2 * self.len() {
            // With a little less room, the new hash tables are no larger than the old ones.
            let room = old.len() - old.len() / 8;
            drop(old.indexes);
            self.slab.take_memory_of(old.slab);
            self.rehash(room);
        }
    }

    /// Frees what is left of that memory.
    pub fn shrink(&mut self) {
        self.slab.shrink();
        self.rehash(self.len());
    }

    /// Keeps of `rows`, whose keys are all there, only the first of each key.
    pub fn keep_first_of_each(&mut self, slots: &[Slot], rows: &mut Vec<u32>) {
        // Until the end of this call, a key that has been met lacks the bit that all rows have.
        let mut first_words = self.slab.strided(0);
        keep(rows, |row| {
            let [word] = first_words.array(slots[row as usize]);
            std::mem::replace(word, *word & !PRESENT) & PRESENT != 0
        });
        rows.iter().for_each(|&row| first_words.array::<1>(slots[row as usize])[0] |= PRESENT);
    }

    /// Starts to load the bucket that points to a slot.
    #[inline]
    pub fn prefetch_bucket(&self, slot: Slot) {
        self.prefetch_hash(self.hash_of(slot), self.group_of(slot));
    }

    /// Removes a key, and moves the last one into its slot.
    #[inline]
    pub fn swap_remove(&mut self, slot: Slot) {
        let last = self.len() as Slot - 1;
        self.change_index(slot, |index, hash, slab| index.remove(hash, slot, hashes(slab)));
        if slot != last {
            self.change_index(last, |index, hash, _| index.renumber(hash, last, slot));
        }
        self.slab.swap_remove(slot);
    }

    #[inline(always)]
    fn change_index(&mut self, slot: Slot, change: impl FnOnce(&mut Index, u32, &Slab)) {
        let word = self.slab.word(slot, 0);
        let (index, hash) =
            (&mut self.indexes[self.sharding.index_of(word)], hash_and_group(word).0);
        self.index_bytes -= index.memory_bytes();
        change(index, hash, &self.slab);
        self.index_bytes += index.memory_bytes();
    }

    pub fn memory_bytes(&self) -> usize {
        self.slab.memory_bytes() + self.index_bytes + size_of_val(&*self.indexes)
    }

    /// How many bytes the index of `group` grows by if it gets `new_keys`.
    #[inline]
    pub fn index_growth(&self, group: u16, new_keys: usize) -> usize {
        if self.sharding != Sharding::BY_GROUP {
            return self.hashed_index_growth(new_keys);
        }
        let index = &self.indexes[usize::from(group)];
        if index.has_room(new_keys) { 0 } else { index.growth(new_keys) }
    }

    /// The same for keys that are not kept by group. Their seeded hashes spread evenly.
    pub fn hashed_index_growth(&self, new_keys: usize) -> usize {
        let growth =
            |index: &Index, keys| if index.has_room(keys) { 0 } else { index.growth(keys) };
        if let [index] = &*self.indexes {
            let splits = self.len() + new_keys > SPLIT_KEYS;
            return growth(index, new_keys)
                + usize::from(splits) * HASHED_INDEXES * size_of::<Index>();
        }
        let each = new_keys.min(64 + 2 * new_keys / HASHED_INDEXES);
        let grown = self.indexes.iter().map(|index| growth(index, each));
        grown.filter(|&bytes| bytes > 0).take(new_keys).sum()
    }
}

fn hashes(slab: &Slab) -> impl Fn(Slot) -> u32 {
    |slot| hash_and_group(slab.word(slot, 0)).0
}

//! Ordered lists of entries, one for each key: a join's rows, a ranking, the values behind MAX.
//!
//! Most lists have an entry or two, and are one array of packed entries, which the key's slot points
//! to. Some have millions, and are a tree of such arrays. All arrays lie in cells of the table's own,
//! so a list costs no call to the allocator, and its memory goes back when it goes. A list that is only
//! appended to is a chain of nodes instead.

mod chain;
mod edit;
mod entry;
mod saved;
mod timers;
mod tree;
mod view;

use std::hash::BuildHasher;

use chain::Chains;
pub(crate) use edit::ListMut;
pub(super) use entry::Packing;
pub(crate) use entry::{Entry, sort_key, sorted_number};
use foldhash::fast::SeedableRandomState;
pub(super) use saved::{Changes, LARGE_BYTES, Splice};
pub(crate) use timers::Timer;
pub(super) use timers::{Due, TimerList};
pub(crate) use tree::Position;
pub(super) use tree::overflows;
use tree::{Leaves, Tree};
pub(crate) use view::{InOrderOf, List};

use super::blobs::{WordBlobs, blob_len};
use super::format::ListFormat;
use super::row::{Prefix, Row, seeded_hasher};
use super::slab::Slot;

/// What a slot holds of its list: 0 for an empty one, a reference to the words of a short one, the
/// number of a long one plus 1, or the last node of a chain.
pub(super) type ListRef = u64;

#[inline(always)]
fn long_number(list: ListRef) -> Option<usize> {
    (list != 0 && blob_len(list) == 0).then(|| list as usize - 1)
}

/// An entry of an index is the hash of a row's identity, and the sort key of that row's entry.
const INDEX: Packing = Packing::plain(2);

/// What a short list takes beyond its entries, and what a long one does.
const SHORT_BYTES: usize = 24;
const LONG_BYTES: usize = 384;

/// The new entries of a list that is shorter than this pay for its tree.
const NEARLY_LONG_BYTES: usize = 512;

#[derive(Default)]
struct LongList {
    entries: Tree,
    /// Empty unless rows are found by their identity.
    index: Tree,
}

/// One list for each slot.
pub(super) struct ListStore {
    packing: Packing,
    is_sorted: bool,
    /// Where the entries lie instead, if the lists are chains.
    chains: Option<Chains>,
    identity: Option<Prefix>,
    hasher: SeedableRandomState,
    short: WordBlobs,
    long: Vec<LongList>,
    /// The numbers in `long` that are not in use.
    unused: Vec<u32>,
    leaves: Leaves,
}

impl ListStore {
    pub fn new(format: &ListFormat, has_write_times: bool) -> Self {
        // A chain expires from its start, so none of its entries may be renewed.
        let is_chain = !format.is_sorted && (!has_write_times || format.values.len() == 0);
        let identity = format.layout.as_ref().zip(format.identity_columns);
        Self {
            packing: format.packing(has_write_times),
            is_sorted: format.is_sorted,
            chains: is_chain.then(Chains::default),
            identity: identity.map(|(layout, columns)| layout.prefix(columns)),
            hasher: seeded_hasher(),
            short: WordBlobs::default(),
            long: Vec::new(),
            unused: Vec::new(),
            leaves: Leaves::default(),
        }
    }

    pub fn packing(&self) -> Packing {
        self.packing
    }

    #[inline(always)]
    pub fn get(&self, list: ListRef) -> List<'_> {
        if let Some(chains) = &self.chains {
            return List::chain(self.packing, chains, list);
        }
        match long_number(list) {
            None => List::short(self.packing, self.short.get(list)),
            Some(number) => List::long(self.packing, &self.long[number].entries, &self.leaves),
        }
    }

    /// A hash of what tells a row from the others in its list.
    pub fn hash_identity(&self, row: Row, hasher: &impl BuildHasher) -> u64 {
        self.identity.as_ref().map_or_else(|| hasher.hash_one(row), |it| it.hash(row, hasher))
    }

    /// The first entry whose row has the identity of `row`.
    #[inline(always)]
    pub fn find(&self, list: ListRef, row: Row) -> Option<Position> {
        let (identity, packing) = (self.identity.as_ref().filter(|_| list != 0)?, self.packing);
        if let Some(number) = long_number(list) {
            return self.find_in_index(number, identity, row);
        }
        let (packed, mut offset) = (self.short.get(list), 0);
        while offset < packed.len() {
            if identity.equal(row, packing.read(packed, offset).row) {
                return Some(Position::at(offset));
            }
            offset = packing.end(packed, offset);
        }
        None
    }

    fn find_in_index(&self, number: usize, identity: &Prefix, row: Row) -> Option<Position> {
        let entries = List::long(self.packing, &self.long[number].entries, &self.leaves);
        let index = List::long(INDEX, &self.long[number].index, &self.leaves);
        let hash = identity.hash(row, &self.hasher);
        let alike = index.iter_from(index.start_of(hash)).take_while(|it| it.1.words[0] == hash);
        let mut alike = alike.map(|(_, alike)| entries.start_of(alike.words[1]));
        alike.find(|&at| entries.get(at).is_some_and(|entry| identity.equal(row, entry.row)))
    }

    #[inline(always)]
    pub fn prefetch(&self, list: ListRef) {
        match &self.chains {
            Some(chains) => chains.prefetch(list),
            None => self.short.prefetch(list),
        }
    }

    /// Loads all of some short lists, and the end of long ones.
    pub fn prefetch_entries(&self, lists: impl Iterator<Item = ListRef>) {
        match &self.chains {
            Some(chains) => chains.prefetch_nodes(lists),
            None => lists.for_each(|list| self.short.prefetch(list)),
        }
    }

    /// Notes that a list now belongs to `slot`.
    pub fn move_to(&mut self, list: ListRef, slot: Slot) {
        match &mut self.chains {
            Some(chains) => chains.set_owner(list, slot),
            None => self.short.set_owner(list, slot),
        }
    }

    /// Moves chains into the memory of those that are no longer needed.
    pub fn take_memory_of(&mut self, old: Self) {
        if let (Some(chains), Some(old)) = (&mut self.chains, old.chains) {
            chains.take_memory_of(old);
        }
    }

    /// Frees what is left of that memory.
    pub fn shrink(&mut self) {
        self.chains.iter_mut().for_each(Chains::shrink);
    }

    /// The bytes of the packed entries.
    pub fn used_bytes(&self) -> usize {
        self.short.bytes()
            + self.leaves.used_bytes()
            + self.chains.as_ref().map_or(0, Chains::used_bytes)
    }

    #[inline]
    pub fn memory_bytes(&self) -> usize {
        if let Some(chains) = &self.chains {
            return chains.memory_bytes();
        }
        WordBlobs::charge(self.short.bytes())
            + self.short.count() * SHORT_BYTES
            + (self.long.len() - self.unused.len()) * LONG_BYTES
            + self.leaves.memory_bytes()
    }

    /// At most what so many entries add, in any lists, whose rows have blobs of these bytes in all.
    #[inline]
    pub fn bound(&self, count: usize, blob_bytes: usize) -> usize {
        let words = count * self.packing.len_with(usize::from(blob_bytes > 0)) + blob_bytes / 8;
        if self.chains.is_some() {
            return Chains::charge(words, count);
        }
        let trees = self.short.count_longer(NEARLY_LONG_BYTES).min(count) * self.new_tree_bytes();
        let index = if self.identity.is_some() { SHORT_BYTES } else { 0 };
        WordBlobs::charge(8 * words) + words / 2 + count * (Leaves::LEAF_BYTES + index + 1) + trees
    }

    /// At most what an entry adds, whose row has a blob of this length. The share that it pays for
    /// new leaves covers them all but the first that each of the present arrays gives rise to.
    #[inline]
    pub fn entry_charge(&self, list: ListRef, blob_len: usize) -> usize {
        let bytes = 8 * self.packing.len_with(blob_len);
        if self.chains.is_some() {
            return Chains::charge(bytes / 8, 1);
        }
        let index = if self.identity.is_some() { SHORT_BYTES } else { 0 };
        let leaves = if long_number(list).is_some() { Leaves::LEAF_BYTES } else { SHORT_BYTES };
        WordBlobs::charge(bytes) + bytes / 16 + leaves + index
    }

    /// At most what a list adds when it becomes long, unless its new entries pay for that.
    #[inline]
    pub fn tree_charge(&self, list: ListRef) -> usize {
        let is_nearly_long = self.chains.is_none() && blob_len(list) > NEARLY_LONG_BYTES;
        if is_nearly_long { self.new_tree_bytes() } else { 0 }
    }

    fn new_tree_bytes(&self) -> usize {
        let index = if self.identity.is_some() { 64 * SHORT_BYTES } else { 0 };
        LONG_BYTES + 3 * Leaves::LEAF_BYTES + index
    }

    /// At most what it adds to append `count` packed entries of so many `words`.
    pub fn append_charge(&self, words: usize, count: usize) -> usize {
        if self.chains.is_some() {
            return Chains::charge(words, count);
        }
        let index = if self.identity.is_some() { (count + 64) * SHORT_BYTES } else { 0 };
        WordBlobs::charge(8 * words) + LONG_BYTES + 4 * Leaves::LEAF_BYTES + index
    }

    /// The entry of the index for `entry`, if there is an index.
    #[inline]
    fn index_entry(&self, entry: Entry) -> Option<[u64; 2]> {
        Some([self.identity.as_ref()?.hash(entry.row, &self.hasher), entry.words[0]])
    }

    fn add_to_index(&mut self, number: usize, words: [u64; 2]) {
        let index = &mut self.long[number].index;
        let at = index.seek(&self.leaves, INDEX, words[0], &|other| other.words[1].cmp(&words[1]));
        index.insert(&mut self.leaves, INDEX, at, Entry { words: &words, row: Row::NONE }, 0);
    }

    fn push_leaf(&mut self, number: usize, packed: &[u64]) {
        self.long[number].entries.push_leaf(&mut self.leaves, self.packing, packed);
        for offset in self.packing.offsets(packed) {
            let Some(words) = self.index_entry(self.packing.read(packed, offset)) else { return };
            self.add_to_index(number, words);
        }
    }
}

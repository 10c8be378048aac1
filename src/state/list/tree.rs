//! A long list: a shallow tree whose leaves are arrays of packed entries.

use std::cmp::Ordering;
use std::ops::Range;

use smallvec::SmallVec;

use super::entry::{Entry, Packing};
use super::saved::Splice;
use crate::state::blobs::{BlobRef, WordBlobs, blob_len, moved_to};
use crate::state::region::Region;

const BRANCH_LEAVES: usize = 256;

/// Whether `count` entries of so many `words` are too many for one array. Shifting them must be
/// cheap, and yet there must be few leaves.
#[inline(always)]
pub(in crate::state) fn overflows(words: usize, count: impl FnOnce() -> usize) -> bool {
    words > 128 && count() > if words > 2048 { 1 } else { 32 }
}

impl Packing {
    /// As [`overflows`], but counts the entries only if as many as fit in those words would be too many.
    #[inline(always)]
    pub(super) fn overflows(self, words: usize, count: impl FnOnce() -> usize) -> bool {
        overflows(words, || words / self.len_with(0)) && overflows(words, count)
    }
}

/// A place in a list: that of an entry, or the end. A change to the list, other than to an entry's
/// words, leaves only the positions of earlier entries valid, and only if it is a removal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(super) branch: u32,
    pub(super) leaf: u32,
    pub(super) offset: usize,
}

impl Position {
    /// That of a list's first entry, or of its end if it has none.
    pub const FIRST: Self = Self::at(0);

    pub(super) const fn at(offset: usize) -> Self {
        Self { branch: 0, leaf: 0, offset }
    }
}

/// The words of the leaves of many trees, each under a number that stays while the words move.
#[derive(Default)]
pub(super) struct Leaves {
    cells: WordBlobs,
    /// For a number in use its words; for a free one, the next free number plus 1.
    refs: Region<BlobRef>,
    first_free: Option<u32>,
}

impl Leaves {
    /// What a leaf takes beyond its words: its cell's header, its number, and its place in a branch.
    pub const LEAF_BYTES: usize = 80;

    #[inline(always)]
    fn words(&self, id: u32) -> &[u64] {
        self.cells.get(self.refs[id as usize])
    }

    #[inline(always)]
    fn words_mut(&mut self, id: u32) -> &mut [u64] {
        self.cells.get_mut(self.refs[id as usize])
    }

    fn add(&mut self) -> u32 {
        let Some(id) = self.first_free else {
            self.refs.extend(1);
            return self.refs.len() as u32 - 1;
        };
        self.first_free = (std::mem::take(&mut self.refs[id as usize]) as u32).checked_sub(1);
        id
    }

    /// Replaces some words of a leaf, and returns the new ones to be written.
    #[inline]
    fn splice(&mut self, id: u32, removed: Range<usize>, added: usize) -> &mut [u64] {
        let (old, start) = (self.refs[id as usize], removed.start);
        self.refs[id as usize] = self.cells.splice(old, id, removed, added, blob_len(old) / 8);
        self.cells.tidy(old, |owner, cell| {
            self.refs[owner as usize] = moved_to(self.refs[owner as usize], cell);
        });
        &mut self.words_mut(id)[start..][..added]
    }

    fn free(&mut self, id: u32) {
        self.splice(id, 0..self.words(id).len(), 0);
        self.refs[id as usize] = self.first_free.replace(id).map_or(0, |next| u64::from(next) + 1);
        if self.cells.count() == 0 {
            (self.refs, self.first_free) = (Region::default(), None);
        }
    }

    pub fn used_bytes(&self) -> usize {
        self.cells.bytes()
    }

    pub fn memory_bytes(&self) -> usize {
        WordBlobs::charge(self.cells.bytes()) + self.cells.count() * Self::LEAF_BYTES
    }
}

#[derive(Clone, Copy)]
struct Leaf {
    /// The sort key of its first entry, so that most searches need not load the leaf.
    first: u64,
    /// No entry was written before this time.
    oldest: i64,
    id: u32,
    count: u32,
    /// The number of entries before it when the tree was last saved, unless it has changed since.
    saved_at: Option<u32>,
}

/// No branch and no leaf is empty.
#[derive(Default)]
pub(super) struct Tree {
    branches: Vec<Vec<Leaf>>,
    /// The number of entries in each branch.
    branch_lens: SmallVec<[usize; 2]>,
    len: usize,
    /// No entry was written before this time.
    oldest: i64,
}

impl Tree {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn leaf(&self, at: Position) -> &Leaf {
        &self.branches[at.branch as usize][at.leaf as usize]
    }

    /// The leaf of `at`, whose entries are about to change.
    #[inline(always)]
    fn leaf_mut(&mut self, at: Position) -> &mut Leaf {
        let leaf = &mut self.branches[at.branch as usize][at.leaf as usize];
        leaf.saved_at = None;
        leaf
    }

    /// The words of the leaf that `at` lies in.
    #[inline(always)]
    pub fn words<'a>(&self, leaves: &'a Leaves, at: Position) -> &'a [u64] {
        if self.len == 0 { &[] } else { leaves.words(self.leaf(at).id) }
    }

    #[inline(always)]
    pub fn words_mut<'a>(&mut self, leaves: &'a mut Leaves, at: Position) -> &'a mut [u64] {
        leaves.words_mut(self.leaf_mut(at).id)
    }

    /// The start of the leaf after that of `at`.
    #[inline]
    pub fn next_leaf(&self, at: Position) -> Option<Position> {
        if at.leaf as usize + 1 < self.branches.get(at.branch as usize)?.len() {
            return Some(Position { leaf: at.leaf + 1, offset: 0, ..at });
        }
        let branch = at.branch + 1;
        ((branch as usize) < self.branches.len()).then_some(Position { branch, leaf: 0, offset: 0 })
    }

    /// The start of the leaf before that of `at`.
    #[inline]
    pub fn previous_leaf(&self, at: Position) -> Option<Position> {
        match at.leaf.checked_sub(1) {
            Some(leaf) => Some(Position { leaf, offset: 0, ..at }),
            None => at.branch.checked_sub(1).map(|branch| self.last_leaf_of(branch)),
        }
    }

    fn last_leaf_of(&self, branch: u32) -> Position {
        Position { branch, leaf: self.branches[branch as usize].len() as u32 - 1, offset: 0 }
    }

    fn last_leaf(&self) -> Option<Position> {
        self.branches.len().checked_sub(1).map(|branch| self.last_leaf_of(branch as u32))
    }

    #[inline]
    pub fn end(&self, leaves: &Leaves) -> Position {
        let at = self.last_leaf().unwrap_or_default();
        Position { offset: self.words(leaves, at).len(), ..at }
    }

    /// The leaf that has entry number `index`, and the entry's number within it.
    pub fn leaf_with(&self, mut index: usize) -> Option<(Position, usize)> {
        for ((branch, leaves), &len) in (0..).zip(&self.branches).zip(&self.branch_lens) {
            if index >= len {
                index -= len;
                continue;
            }
            for (leaf, known) in (0..).zip(leaves) {
                match index.checked_sub(known.count as usize) {
                    Some(rest) => index = rest,
                    None => return Some((Position { branch, leaf, offset: 0 }, index)),
                }
            }
        }
        None
    }

    /// The number of entries in the leaves before that of `at`. It stops counting at `enough`.
    pub fn count_before_leaf(&self, at: Position, enough: usize) -> usize {
        let branch = at.branch as usize;
        let own = self.branches.get(branch).map_or(&[][..], |own| &own[..at.leaf as usize]);
        let leaves = own.iter().map(|leaf| leaf.count as usize);
        let mut count = 0;
        for len in self.branch_lens[..branch].iter().copied().chain(leaves) {
            if count >= enough {
                break;
            }
            count += len;
        }
        count
    }

    /// The first entry that is not before the wanted one, or the end.
    #[inline]
    pub fn seek(
        &self,
        leaves: &Leaves,
        packing: Packing,
        sort_key: u64,
        tie: &impl Fn(Entry) -> Ordering,
    ) -> Position {
        let starts_before = |leaf: &Leaf| {
            let is_tie_before = || tie(packing.read(leaves.words(leaf.id), 0)).is_lt();
            // One branch, which is mostly predicted.
            if leaf.first == sort_key { is_tie_before() } else { leaf.first < sort_key }
        };
        let branches = self.branches.partition_point(|branch| starts_before(&branch[0]));
        let Some(branch) = branches.checked_sub(1) else { return Position::FIRST };
        // Only a damaged list is out of order, and may then have no leaf that starts before.
        let leaf = self.branches[branch].partition_point(starts_before).saturating_sub(1);
        let at = Position { branch: branch as u32, leaf: leaf as u32, offset: 0 };
        let words = self.words(leaves, at);
        let at = Position { offset: packing.seek(words, sort_key, tie), ..at };
        if at.offset < words.len() { at } else { self.next_leaf(at).unwrap_or(at) }
    }

    /// Adds a last leaf of whole entries.
    pub fn push_leaf(&mut self, leaves: &mut Leaves, packing: Packing, packed: &[u64]) {
        let id = leaves.add();
        leaves.splice(id, 0..0, packed.len()).copy_from_slice(packed);
        self.adopt(leaves, packing, id);
    }

    fn adopt(&mut self, leaves: &Leaves, packing: Packing, id: u32) {
        let leaf = measure(leaves, packing, id);
        self.oldest = if self.len == 0 { leaf.oldest } else { self.oldest.min(leaf.oldest) };
        self.len += leaf.count as usize;
        match self.branches.last_mut() {
            Some(branch) if branch.len() < BRANCH_LEAVES => branch.push(leaf),
            _ => self.branches.push(vec![leaf]),
        }
        self.branch_lens.resize(self.branches.len(), 0);
        self.branch_lens[self.branches.len() - 1] += leaf.count as usize;
    }

    #[inline]
    pub fn insert(
        &mut self,
        leaves: &mut Leaves,
        packing: Packing,
        at: Position,
        entry: Entry,
        write_time: i64,
    ) {
        let (added, words) = (packing.len_with(entry.row.blob.len()), self.words(leaves, at).len());
        let is_full =
            self.len == 0 || overflows(words + added, || self.leaf(at).count as usize + 1);
        // A list that grows at its end leaves its leaves full.
        if is_full && at.offset == words {
            let id = leaves.add();
            packing.write(leaves.splice(id, 0..0, added), entry, write_time);
            return self.adopt(leaves, packing, id);
        }
        (self.len, self.oldest) = (self.len + 1, self.oldest.min(write_time));
        self.branch_lens[at.branch as usize] += 1;
        let leaf = self.leaf_mut(at);
        packing.write(leaves.splice(leaf.id, at.offset..at.offset, added), entry, write_time);
        (leaf.count, leaf.oldest) = (leaf.count + 1, leaf.oldest.min(write_time));
        if at.offset == 0 {
            leaf.first = entry.words[0];
        }
        if is_full {
            self.split(leaves, packing, at);
        }
    }

    /// Puts an entry with the same sort key in the place of the one at `at`.
    pub fn replace(
        &mut self,
        leaves: &mut Leaves,
        packing: Packing,
        at: Position,
        entry: Entry,
        write_time: i64,
    ) {
        let id = self.leaf_mut(at).id;
        let old = at.offset..packing.end(leaves.words(id), at.offset);
        let added = packing.len_with(entry.row.blob.len());
        packing.write(leaves.splice(id, old, added), entry, write_time);
        self.split(leaves, packing, at);
    }

    /// Halves the leaf of `at` until none of its pieces overflows.
    fn split(&mut self, leaves: &mut Leaves, packing: Packing, at: Position) {
        let (branch, mut index) = (&mut self.branches[at.branch as usize], at.leaf as usize);
        let mut last = index;
        while index <= last {
            let Leaf { id, count, .. } = branch[index];
            let words = leaves.words(id);
            if !overflows(words.len(), || count as usize) {
                index += 1;
                continue;
            }
            let middle = packing.offsets(words).nth(count as usize / 2).expect("a second entry");
            let (moved, new) = (words[middle..].to_vec(), leaves.add());
            leaves.splice(new, 0..0, moved.len()).copy_from_slice(&moved);
            leaves.splice(id, middle..middle + moved.len(), 0);
            branch[index] = measure(leaves, packing, id);
            branch.insert(index + 1, measure(leaves, packing, new));
            last += 1;
        }
        if branch.len() > BRANCH_LEAVES {
            let upper = branch.split_off(branch.len() / 2);
            branch.shrink_to(BRANCH_LEAVES);
            let moved = upper.iter().map(|leaf| leaf.count as usize).sum();
            self.branch_lens[at.branch as usize] -= moved;
            self.branch_lens.insert(at.branch as usize + 1, moved);
            self.branches.insert(at.branch as usize + 1, upper);
        }
    }

    /// Removes the entries of one leaf from `at` to the offset `end`.
    #[inline]
    pub fn remove(&mut self, leaves: &mut Leaves, packing: Packing, at: Position, end: usize) {
        let count = packing.count(&self.words(leaves, at)[at.offset..end]);
        self.branch_lens[at.branch as usize] -= count;
        let leaf = self.leaf_mut(at);
        leaf.count -= count as u32;
        if leaf.count > 0 {
            leaves.splice(leaf.id, at.offset..end, 0);
            leaf.first = leaves.words(leaf.id)[0];
        } else {
            let branch = &mut self.branches[at.branch as usize];
            leaves.free(branch.remove(at.leaf as usize).id);
            if branch.is_empty() {
                self.branches.remove(at.branch as usize);
                self.branch_lens.remove(at.branch as usize);
            } else if branch.len() * 4 <= branch.capacity() {
                branch.shrink_to(branch.len() * 2);
            }
        }
        self.len -= count;
    }

    pub fn remove_before(&mut self, leaves: &mut Leaves, packing: Packing, at: Position) {
        let mut previous = self.previous_leaf(at);
        if at.offset > 0 {
            self.remove(leaves, packing, Position { offset: 0, ..at }, at.offset);
        }
        while let Some(leaf) = previous {
            previous = self.previous_leaf(leaf);
            self.remove(leaves, packing, leaf, self.words(leaves, leaf).len());
        }
    }

    pub fn clear(&mut self, leaves: &mut Leaves) {
        std::mem::take(self).branches.iter().flatten().for_each(|leaf| leaves.free(leaf.id));
    }

    /// The last leaf before `before` that may have an entry written at or before `time`.
    pub fn leaf_written_by(&self, time: i64, before: Option<Position>) -> Option<Position> {
        if self.oldest > time {
            return None;
        }
        let last = before.map_or(self.last_leaf(), |at| self.previous_leaf(at));
        std::iter::successors(last, |&at| self.previous_leaf(at))
            .find(|&at| self.leaf(at).oldest <= time)
    }

    /// Notes that no entry which stays in the leaf of `at` was written before `time`.
    pub fn set_leaf_oldest(&mut self, at: Position, time: i64) {
        self.branches[at.branch as usize][at.leaf as usize].oldest = time;
    }

    /// Learns the time of the oldest entry from the leaves, if it was known to be at most `time`.
    pub fn refresh_oldest(&mut self, time: i64) {
        if self.oldest <= time {
            self.oldest = self.branches.iter().flatten().map(|leaf| leaf.oldest).min().unwrap_or(0);
        }
    }

    pub fn leaves(&self) -> usize {
        self.branches.iter().map(Vec::len).sum()
    }

    pub fn has_saved(&self) -> bool {
        self.branches.iter().flatten().any(|leaf| leaf.saved_at.is_some())
    }

    pub fn mark_saved(&mut self) {
        let mut index = 0u64;
        for leaf in self.branches.iter_mut().flatten() {
            leaf.saved_at = index.try_into().ok();
            index += u64::from(leaf.count);
        }
    }

    /// What has changed between the leaves that are still as they were saved, and after the last of them.
    pub fn splices(&self) -> Vec<Splice> {
        let (mut splices, mut next, mut old) = (Vec::new(), Splice { added: 0, ..Splice::ALL }, 0);
        for at in std::iter::successors(Some(Position::FIRST), |&at| self.next_leaf(at)) {
            let (saved_at, count) = (self.leaf(at).saved_at, self.leaf(at).count as usize);
            if next.added == 0 {
                next.from = at;
            }
            let Some(saved_at) = saved_at.map(|index| index as usize) else {
                next.added += count;
                continue;
            };
            let following = Splice { index: next.index + next.added + count, added: 0, ..next };
            if next.added > 0 || saved_at > old {
                splices.push(Splice { removed: Some(saved_at - old), ..next });
            }
            (next, old) = (following, saved_at + count);
        }
        splices.push(next);
        splices
    }

    /// Gives every entry the write time `time`, unless its own is earlier.
    pub fn cap_write_times(&mut self, leaves: &mut Leaves, packing: Packing, time: i64) {
        self.oldest = self.oldest.min(time);
        for leaf in self.branches.iter_mut().flatten() {
            leaf.oldest = leaf.oldest.min(time);
            cap_write_times(leaves.words_mut(leaf.id), packing, time);
        }
    }
}

/// As [`Tree::cap_write_times`], for one array of entries.
pub(super) fn cap_write_times(packed: &mut [u64], packing: Packing, time: i64) {
    let mut offset = 0;
    while offset < packed.len() {
        packing.set_write_time(packed, offset, packing.write_time(packed, offset).min(time));
        offset = packing.end(packed, offset);
    }
}

fn measure(leaves: &Leaves, packing: Packing, id: u32) -> Leaf {
    let words = leaves.words(id);
    let times = packing.offsets(words).map(|offset| packing.write_time(words, offset));
    let (count, oldest) =
        times.fold((0, i64::MAX), |(count, old), time| (count + 1, old.min(time)));
    Leaf { first: words[0], oldest, id, count, saved_at: None }
}

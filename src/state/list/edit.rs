//! Changes the list of one key.

use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use super::tree::{Position, cap_write_times};
use super::{Entry, INDEX, List, ListRef, ListStore, LongList, long_number, sort_key};
use crate::state::blobs::{blob_len, moved_to};
use crate::state::format::Values;
use crate::state::row::Row;
use crate::state::slab::{Slot, Strided};

/// The list of one key, to change. The caller keeps it in the order of the sort keys. In a list
/// whose rows are found by their identity, no two entries have the same sort key.
pub(crate) struct ListMut<'a> {
    lists: &'a mut ListStore,
    refs: Strided<'a>,
    slot: Slot,
    now: i64,
}

impl<'a> ListMut<'a> {
    /// The list of `slot`, to change at the time `now`. `refs` has each slot's list.
    #[inline(always)]
    pub(in crate::state) fn new(
        lists: &'a mut ListStore,
        refs: Strided<'a>,
        slot: Slot,
        now: i64,
    ) -> Self {
        Self { lists, refs, slot, now }
    }

    #[inline(always)]
    fn list(&self) -> ListRef {
        self.refs.first(self.slot)
    }

    #[inline(always)]
    pub fn read(&self) -> List<'_> {
        self.lists.get(self.list())
    }

    /// The values of the entry at `at`, to change all but its sort key. This counts as a write, and so
    /// puts off the entry's expiry.
    #[inline(always)]
    pub fn update(&mut self, at: Position) -> &mut Values {
        let (list, ListStore { packing, short, long, leaves, chains, .. }) =
            (self.list(), &mut *self.lists);
        let packed = match (chains, long_number(list)) {
            (Some(chains), _) => chains.entry_mut(list, at),
            (None, None) => short.get_mut(list),
            (None, Some(number)) => long[number].entries.words_mut(leaves, at),
        };
        packing.set_write_time(packed, at.offset, self.now);
        packing.words_mut(packed, at.offset)
    }

    /// As [`Self::update`] for the last entry of a sorted list with no rows, if its values are `wanted`. It
    /// is quicker than finding that entry first, but gives none in a long list.
    #[inline(always)]
    pub fn update_last(&mut self, wanted: impl FnOnce(&Values) -> bool) -> Option<&mut Values> {
        let (list, packing) = (self.list(), self.lists.packing);
        let packed = self.lists.short.get_mut(list);
        let offset = packed.len().checked_sub(packing.len_with(0))?;
        if !wanted(packing.words_mut(packed, offset)) {
            return None;
        }
        packing.set_write_time(packed, offset, self.now);
        Some(packing.words_mut(packed, offset))
    }

    /// Gives the entry at `at` of a sorted list this write time, unless its own is later.
    pub(in crate::state) fn renew_at(&mut self, at: Position, time: i64) {
        if self.read().write_time(at) < time {
            let now = std::mem::replace(&mut self.now, time);
            self.update(at);
            self.now = now;
        }
    }

    /// As [`Self::update`] for each entry at these times, with its number among them.
    #[inline]
    pub fn update_times(
        &mut self,
        times: RangeInclusive<i64>,
        mut change: impl FnMut(usize, &mut Values),
    ) {
        let (mut at, mut index) = (self.read().start_of(sort_key(*times.start())), 0);
        while self.read().get(at).is_some_and(|entry| entry.time() <= *times.end()) {
            change(index, self.update(at));
            (at, index) = (self.read().next(at), index + 1);
        }
    }

    /// The values of a new entry, which `fill` sets.
    #[inline(always)]
    fn values(&self, sort_key: u64, fill: impl FnOnce(&mut Values)) -> SmallVec<[u64; 8]> {
        let mut values = match self.lists.packing.words() {
            len @ ..=8 => SmallVec::from_buf_and_len([0; 8], len),
            len => SmallVec::from_elem(0, len),
        };
        fill(&mut values);
        if self.lists.is_sorted {
            values[0] = sort_key;
        }
        values
    }

    /// Adds an entry at the end. In a sorted list its sort key is one more than the last.
    #[inline(always)]
    pub fn push(&mut self, row: Row, fill: impl FnOnce(&mut Values)) {
        let packing = self.lists.packing;
        if let Some(chains) = &mut self.lists.chains {
            let target = chains.push(&mut self.refs, self.slot, packing.len_with(row.blob.len()));
            return fill(packing.write_new(target, row, self.now));
        }
        let last = if self.lists.is_sorted { self.read().last() } else { None };
        let sort_key = last.map_or(0, |last| last.words[0].saturating_add(1));
        self.insert(self.read().end(), sort_key, row, fill);
    }

    /// Adds an entry before the one at `at`. A list that is not sorted takes one only at its end.
    #[inline(always)]
    pub fn insert(
        &mut self,
        at: Position,
        sort_key: u64,
        row: Row,
        fill: impl FnOnce(&mut Values),
    ) {
        let (packing, now, is_sorted) = (self.lists.packing, self.now, self.lists.is_sorted);
        let added = packing.len_with(row.blob.len());
        if self.long_with(added, 1).is_some() {
            return self.insert_words(at, &self.values(sort_key, fill), row);
        }
        let values = packing.write_new(self.splice(at.offset..at.offset, added), row, now);
        fill(values);
        if is_sorted {
            values[0] = sort_key;
        }
    }

    /// As [`Self::insert`], in a list that keeps only its first `limit` entries, of which the new one is one.
    #[inline(always)]
    pub fn insert_within(&mut self, limit: usize, at: Position, sort_key: u64, row: Row) {
        let (packing, now) = (self.lists.packing, self.now);
        if long_number(self.list()).is_none() {
            let (end, added) =
                (self.read().nth(limit - 1).offset, packing.len_with(row.blob.len()));
            let count = || self.read().count_before(Position::at(end), limit) + 1;
            if !packing.overflows(end + added, count) {
                let target = self.splice_before(end, at.offset..at.offset, added);
                packing.write_new(target, row, now)[0] = sort_key;
                return;
            }
        }
        self.insert_words(at, &self.values(sort_key, |_| {}), row);
        let last = self.read().nth(limit);
        if self.read().get(last).is_some() {
            self.remove(last);
        }
    }

    fn insert_words(&mut self, at: Position, words: &[u64], row: Row) {
        let (entry, packing, now) = (Entry { words, row }, self.lists.packing, self.now);
        let added = packing.len_with(row.blob.len());
        let Some(number) = self.long_with(added, 1) else {
            return packing.write(self.splice(at.offset..at.offset, added), entry, now);
        };
        let lists = &mut *self.lists;
        lists.long[number].entries.insert(&mut lists.leaves, packing, at, entry, now);
        if let Some(words) = lists.index_entry(entry) {
            lists.add_to_index(number, words);
        }
    }

    /// Gives the entry at `at` of a sorted list a row with the same identity, and lets `change` change
    /// its values.
    #[inline]
    pub fn replace(&mut self, at: Position, row: Row, change: impl FnOnce(&mut Values)) {
        let Some(old) = self.read().get(at) else { return };
        let words = self.values(old.words[0], |values| {
            values.copy_from_slice(old.words);
            change(values);
        });
        let (entry, packing, now) = (Entry { words: &words, row }, self.lists.packing, self.now);
        let [old, added] = [old.row, row].map(|row| packing.len_with(row.blob.len()));
        let Some(number) = self.long_with(added.saturating_sub(old), 0) else {
            return packing.write(self.splice(at.offset..at.offset + old, added), entry, now);
        };
        self.lists.long[number].entries.replace(&mut self.lists.leaves, packing, at, entry, now);
    }

    /// Removes the entry at `at` of a sorted list.
    #[inline]
    pub fn remove(&mut self, at: Position) {
        let (list, packing) = (self.list(), self.lists.packing);
        let Some(number) = long_number(list) else {
            self.splice(at.offset..packing.end(self.lists.short.get(list), at.offset), 0);
            return;
        };
        let indexed = self.read().get(at).and_then(|entry| self.lists.index_entry(entry));
        let ListStore { long, leaves, .. } = &mut *self.lists;
        let LongList { entries, index } = &mut long[number];
        if let Some([hash, sort_key]) = indexed {
            let at = index.seek(leaves, INDEX, hash, &|other| other.words[1].cmp(&sort_key));
            index.remove(leaves, INDEX, at, at.offset + 2);
        }
        let end = packing.end(entries.words(leaves, at), at.offset);
        entries.remove(leaves, packing, at, end);
        if entries.len() == 0 {
            self.clear();
        }
    }

    /// Removes the entries before `at`, in a list whose rows are not found by their identity.
    #[inline(always)]
    pub fn remove_before(&mut self, at: Position) {
        debug_assert!(self.lists.identity.is_none());
        let Some(number) = long_number(self.list()) else {
            if at.offset > 0 {
                self.splice(0..at.offset, 0);
            }
            return;
        };
        let ListStore { packing, long, leaves, .. } = &mut *self.lists;
        long[number].entries.remove_before(leaves, *packing, at);
        if long[number].entries.len() == 0 {
            self.clear();
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        let list = self.list();
        if self.lists.chains.is_some() {
            self.pop_nodes(u64::MAX);
            return;
        }
        let Some(number) = long_number(list) else {
            if list != 0 {
                self.splice(0..blob_len(list) / 8, 0);
            }
            return;
        };
        let ListStore { long, unused, leaves, .. } = &mut *self.lists;
        long[number].entries.clear(leaves);
        long[number].index.clear(leaves);
        unused.push(number as u32);
        if unused.len() == long.len() {
            (*long, *unused) = (Vec::new(), Vec::new());
        }
        *self.refs.array(self.slot) = [0];
    }

    /// Removes the first `count` nodes of a chain.
    pub(in crate::state) fn pop_nodes(&mut self, count: u64) {
        self.pop_nodes_written_by(i64::MAX, count);
    }

    /// The same as far as they were written by `time`. Returns how many those were.
    fn pop_nodes_written_by(&mut self, time: i64, count: u64) -> u64 {
        let (packing, mut removed) = (self.lists.packing, 0);
        while let (last @ 1.., Some(chains)) = (self.list(), &mut self.lists.chains) {
            let first = chains.entry(last, Position::FIRST);
            if packing.write_time(first, 0) > time || removed == count {
                break;
            }
            chains.pop_front(&mut self.refs, self.slot, packing.end(first, 0));
            removed += 1;
        }
        removed
    }

    /// Adds packed entries at the end, unless they are out of order. Returns whether it did. They fit
    /// in one array.
    pub(in crate::state) fn append(&mut self, packed: &[u64]) -> bool {
        let (packing, may_tie) = (self.lists.packing, self.lists.identity.is_none());
        if let Some(chains) = &mut self.lists.chains {
            for entry in packing.offsets(packed).map(|at| &packed[at..packing.end(packed, at)]) {
                chains.push(&mut self.refs, self.slot, entry.len()).copy_from_slice(entry);
            }
            return true;
        }
        let last = self.read().last().map(|last| last.words[0]);
        let sort_keys = last.into_iter().chain(packing.offsets(packed).map(|at| packed[at]));
        if self.lists.is_sorted && !sort_keys.is_sorted_by(|a, b| a < b || may_tie && a == b) {
            return false;
        }
        match self.long_with(packed.len(), packing.count(packed)) {
            Some(number) => self.lists.push_leaf(number, packed),
            None => {
                let end = blob_len(self.list()) / 8;
                self.splice(end..end, packed.len()).copy_from_slice(packed);
            }
        }
        true
    }

    /// Adds an entry with its write time before the one at `at` of a sorted list, unless it is out of
    /// order there. Returns whether it did.
    pub(in crate::state) fn insert_written(
        &mut self,
        at: Position,
        entry: Entry,
        time: i64,
    ) -> bool {
        let (list, may_tie) = (self.read(), self.lists.identity.is_none());
        let entries = [list.previous(at).and_then(|at| list.get(at)), Some(entry), list.get(at)];
        let sort_keys = entries.into_iter().flatten().map(Entry::sort_key);
        let is_in_order = sort_keys.is_sorted_by(|a, b| a < b || may_tie && a == b);
        if is_in_order {
            let now = std::mem::replace(&mut self.now, time);
            self.insert_words(at, entry.words, entry.row);
            self.now = now;
        }
        is_in_order
    }

    /// Removes so many entries from number `index` on, or else all the rest. Returns false, and does
    /// nothing, unless the list has them. One that is not sorted can only be cleared.
    pub(in crate::state) fn remove_from(&mut self, index: usize, count: Option<usize>) -> bool {
        if (index, count) == (0, None) {
            self.clear();
            return true;
        }
        let rest = self.lists.is_sorted.then(|| self.read().len().checked_sub(index)).flatten();
        let Some(count) = rest.and_then(|rest| count.or(Some(rest)).filter(|&it| it <= rest))
        else {
            return false;
        };
        (index..index + count).rev().for_each(|index| self.remove(self.read().nth(index)));
        true
    }

    /// Removes the entries that were written at or before `time`, and counts them.
    #[inline]
    pub(in crate::state) fn remove_written_by(&mut self, time: i64) -> u64 {
        if self.lists.chains.is_some() {
            return self.pop_nodes_written_by(time, u64::MAX);
        }
        let (list, mut removed) = (self.list(), 0);
        let Some(number) = long_number(list) else {
            let (packing, packed) = (self.lists.packing, self.lists.short.get(list));
            let any = packing.offsets(packed).any(|at| packing.write_time(packed, at) <= time);
            return if any { self.remove_from_leaf(Position::FIRST, time) } else { 0 };
        };
        let mut leaf = self.lists.long[number].entries.leaf_written_by(time, None);
        while let Some(at) = leaf {
            leaf = self.lists.long[number].entries.leaf_written_by(time, Some(at));
            removed += self.remove_from_leaf(at, time);
        }
        if self.list() != 0 {
            self.lists.long[number].entries.refresh_oldest(time);
        }
        removed
    }

    #[inline(never)]
    fn remove_from_leaf(&mut self, leaf: Position, time: i64) -> u64 {
        let (list, mut expired, mut oldest) = (self.read(), Vec::new(), i64::MAX);
        let positions = list.iter_from(leaf).map(|(at, _)| at);
        for at in positions.take_while(|at| (at.branch, at.leaf) == (leaf.branch, leaf.leaf)) {
            match list.write_time(at) {
                written if written <= time => expired.push(at),
                written => oldest = oldest.min(written),
            }
        }
        if let Some(number) = long_number(self.list()) {
            self.lists.long[number].entries.set_leaf_oldest(leaf, oldest);
        }
        expired.iter().rev().for_each(|&at| self.remove(at));
        expired.len() as u64
    }

    /// Gives every entry the present time as its write time, unless its own is earlier.
    pub(in crate::state) fn cap_write_times(&mut self) {
        let (list, ListStore { packing, short, long, leaves, chains, .. }) =
            (self.list(), &mut *self.lists);
        if let Some(chains) = chains {
            let mut next = (list != 0).then_some(Position::FIRST);
            while let Some(at) = next {
                let entry = chains.entry_mut(list, at);
                packing.set_write_time(entry, 0, packing.write_time(entry, 0).min(self.now));
                next = chains.next(list, at);
            }
            return;
        }
        match long_number(list) {
            None => cap_write_times(short.get_mut(list), *packing, self.now),
            Some(number) => long[number].entries.cap_write_times(leaves, *packing, self.now),
        }
    }

    /// The list's number if it is long, which it becomes if so much more would overflow its array.
    #[inline(always)]
    fn long_with(&mut self, words: usize, entries: usize) -> Option<usize> {
        let (list, lists) = (self.list(), &*self.lists);
        let count = || lists.packing.count(lists.short.get(list)) + entries;
        match long_number(list) {
            None if lists.packing.overflows(blob_len(list) / 8 + words, count) => {
                Some(self.make_long())
            }
            number => number,
        }
    }

    #[cold]
    fn make_long(&mut self) -> usize {
        let packed = self.lists.short.get(self.list()).to_vec();
        self.clear();
        let number = self.lists.unused.pop().map_or(self.lists.long.len(), |it| it as usize);
        if number == self.lists.long.len() {
            self.lists.long.push(LongList::default());
        }
        if !packed.is_empty() {
            self.lists.push_leaf(number, &packed);
        }
        *self.refs.array(self.slot) = [number as u64 + 1];
        number
    }

    /// Replaces some words of a short list, and returns the new ones to be written.
    #[inline(always)]
    fn splice(&mut self, removed: Range<usize>, added: usize) -> &mut [u64] {
        self.splice_before(blob_len(self.list()) / 8, removed, added)
    }

    /// The same, and drops the words from `end` on.
    #[inline(always)]
    fn splice_before(&mut self, end: usize, removed: Range<usize>, added: usize) -> &mut [u64] {
        let (old, start, short) = (self.list(), removed.start, &mut self.lists.short);
        *self.refs.array(self.slot) = [short.splice(old, self.slot, removed, added, end)];
        short.tidy(old, |owner, cell| {
            let [list] = self.refs.array(owner);
            *list = moved_to(*list, cell);
        });
        &mut short.get_mut(self.refs.first(self.slot))[start..][..added]
    }
}

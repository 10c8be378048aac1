//! Reads the list of one key.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use super::ListRef;
use super::chain::Chains;
use super::entry::{Entry, Packing, sort_key};
use super::tree::{Leaves, Position, Tree};
use crate::state::format::{Value, Values};

/// Where the entries of a list lie, unless they are one array. A node of a chain is like a leaf.
#[derive(Clone, Copy)]
enum Long<'a> {
    Tree(&'a Tree, &'a Leaves),
    Chain(&'a Chains, ListRef),
}

impl Long<'_> {
    #[inline(always)]
    fn next_leaf(self, at: Position) -> Option<Position> {
        match self {
            Self::Tree(tree, _) => tree.next_leaf(at),
            Self::Chain(chains, last) => chains.next(last, at),
        }
    }
}

/// The entries of one key, in the order of their sort keys. A list that is not sorted can be read
/// from either end, but not searched.
#[derive(Clone, Copy)]
pub(crate) struct List<'a> {
    packing: Packing,
    /// The entries of a list that has no tree.
    short: &'a [u64],
    long: Option<Long<'a>>,
}

impl<'a> List<'a> {
    #[inline(always)]
    pub(in crate::state) fn short(packing: Packing, short: &'a [u64]) -> Self {
        Self { packing, short, long: None }
    }

    #[inline(always)]
    pub(super) fn long(packing: Packing, tree: &'a Tree, leaves: &'a Leaves) -> Self {
        Self { packing, short: &[], long: Some(Long::Tree(tree, leaves)) }
    }

    #[inline(always)]
    pub(super) fn chain(packing: Packing, chains: &'a Chains, last: ListRef) -> Self {
        Self { packing, short: &[], long: (last != 0).then_some(Long::Chain(chains, last)) }
    }

    #[inline(always)]
    fn tree(self) -> Option<(&'a Tree, &'a Leaves)> {
        match self.long? {
            Long::Tree(tree, leaves) => Some((tree, leaves)),
            Long::Chain(..) => unreachable!("only a sorted list is searched"),
        }
    }

    #[inline(always)]
    fn words(self, at: Position) -> &'a [u64] {
        match self.long {
            None => self.short,
            Some(Long::Tree(tree, leaves)) => tree.words(leaves, at),
            Some(Long::Chain(chains, last)) => {
                let node = chains.entry(last, at);
                &node[..self.packing.end(node, 0)]
            }
        }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        match self.long {
            None => self.packing.count(self.short),
            Some(Long::Tree(tree, _)) => tree.len(),
            Some(Long::Chain(..)) => self.iter().count(),
        }
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        match self.long {
            None => self.short.is_empty(),
            Some(Long::Tree(tree, _)) => tree.len() == 0,
            Some(Long::Chain(..)) => false,
        }
    }

    /// The entry at `at`, or none at the end.
    #[inline(always)]
    pub fn get(self, at: Position) -> Option<Entry<'a>> {
        let words = self.words(at);
        if at.offset < words.len() { Some(self.packing.read(words, at.offset)) } else { None }
    }

    /// When the entry at `at` was written.
    #[inline]
    pub(in crate::state) fn write_time(self, at: Position) -> i64 {
        self.packing.write_time(self.words(at), at.offset)
    }

    #[inline(always)]
    pub fn first(self) -> Option<Entry<'a>> {
        self.get(Position::FIRST)
    }

    #[inline(always)]
    pub fn last(self) -> Option<Entry<'a>> {
        self.get(self.previous(self.end())?)
    }

    /// The last entry whose sort key is at most `sort_key`.
    #[inline(always)]
    pub fn last_up_to(self, sort_key: u64) -> Option<Entry<'a>> {
        self.get(self.previous(self.end_of(sort_key))?)
    }

    /// The last entry, with its position.
    #[inline(always)]
    pub fn last_at(self) -> Option<(Position, Entry<'a>)> {
        let at = self.previous(self.end())?;
        Some((at, self.get(at)?))
    }

    /// The position after the last entry.
    #[inline(always)]
    pub fn end(self) -> Position {
        match self.long {
            None => Position::at(self.short.len()),
            Some(Long::Tree(tree, leaves)) => tree.end(leaves),
            Some(Long::Chain(_, last)) => {
                let at = Chains::last(last);
                Position { offset: self.words(at).len(), ..at }
            }
        }
    }

    /// The position after the entry at `at`.
    #[inline(always)]
    pub fn next(self, at: Position) -> Position {
        let words = self.words(at);
        let at = Position { offset: self.packing.end(words, at.offset), ..at };
        match self.long {
            Some(long) if at.offset == words.len() => long.next_leaf(at).unwrap_or(at),
            _ => at,
        }
    }

    /// The position of the entry before `at`, if there is one.
    #[inline(always)]
    pub fn previous(self, mut at: Position) -> Option<Position> {
        if at.offset == 0 {
            at = match self.long? {
                Long::Tree(tree, _) => tree.previous_leaf(at)?,
                Long::Chain(chains, last) => chains.previous(last, at)?,
            };
            at.offset = self.words(at).len();
        }
        Some(Position { offset: self.packing.start(self.words(at), at.offset), ..at })
    }

    /// The position of entry number `index`, from 0, or else the end.
    #[inline(always)]
    pub fn nth(self, index: usize) -> Position {
        let Some((tree, _)) = self.tree() else {
            return Position::at(self.packing.nth(self.short, index));
        };
        let found = tree.leaf_with(index).and_then(|(at, index)| {
            Some(Position { offset: self.packing.offsets(self.words(at)).nth(index)?, ..at })
        });
        found.unwrap_or_else(|| self.end())
    }

    /// The number of entries before `at`, or `limit` if that is less.
    #[inline(always)]
    pub fn count_before(self, at: Position, limit: usize) -> usize {
        let earlier = self.tree().map_or(0, |(tree, _)| tree.count_before_leaf(at, limit));
        if earlier >= limit {
            return limit;
        }
        limit.min(earlier + self.packing.count(&self.words(at)[..at.offset]))
    }

    /// Each entry from `at` on, with its position.
    #[inline(always)]
    pub fn iter_from(self, at: Position) -> Entries<'a> {
        match self.long {
            Some(Long::Chain(chains, last)) => {
                let node = if at.offset == 0 { chains.node_at(last, at) } else { 0 };
                Entries { list: self, at: Position::FIRST, words: &[], node }
            }
            _ => Entries { list: self, at, words: self.words(at), node: 0 },
        }
    }

    #[inline(always)]
    pub fn iter(self) -> Entries<'a> {
        self.iter_from(Position::FIRST)
    }

    /// Folds the values of the entries before `at`, from the last to the first, in a list that has no rows.
    #[inline(always)]
    pub(in crate::state) fn fold_back<T>(
        self,
        mut at: Position,
        mut folded: T,
        mut fold: impl FnMut(T, &Values) -> T,
    ) -> T {
        let (mut words, width) = (&self.words(at)[..at.offset], self.packing.len_with(0));
        loop {
            while let Some((rest, last)) =
                words.len().checked_sub(width).map(|at| words.split_at(at))
            {
                (words, folded) = (rest, fold(folded, last));
            }
            let Some(leaf) = self.tree().and_then(|(tree, _)| tree.previous_leaf(at)) else {
                return folded;
            };
            (at, words) = (leaf, self.words(leaf));
        }
    }

    /// The entries at these times, in a list in the order of time.
    #[inline(always)]
    pub fn at_times(
        self,
        times: RangeInclusive<i64>,
    ) -> impl Iterator<Item = (Position, Entry<'a>)> {
        let (start, last) = (self.start_of(sort_key(*times.start())), *times.end());
        self.iter_from(start).take_while(move |(_, entry)| entry.time() <= last)
    }

    /// The position of the first entry that is not before a wanted one, or the end. `tie` tells how
    /// an entry that has the wanted sort key compares to the wanted entry.
    #[inline(always)]
    pub fn seek(self, sort_key: u64, tie: impl Fn(Entry) -> Ordering) -> Position {
        match self.tree() {
            None => Position::at(self.packing.seek(self.short, sort_key, &tie)),
            Some((tree, leaves)) => tree.seek(leaves, self.packing, sort_key, &tie),
        }
    }

    /// The position of the first entry whose sort key is at least `sort_key`, or the end.
    #[inline(always)]
    pub fn start_of(self, sort_key: u64) -> Position {
        self.seek(sort_key, |_| Ordering::Equal)
    }

    /// The position of the first entry that has this sort key, or else that where it belongs.
    #[inline(always)]
    pub fn find(self, sort_key: u64) -> Result<Position, Position> {
        let at = self.start_of(sort_key);
        if self.get(at).is_some_and(|entry| entry.words[0] == sort_key) { Ok(at) } else { Err(at) }
    }

    /// As [`Self::find`] where no two sort keys are equal, and the wanted one is mostly the greatest.
    #[inline(always)]
    pub fn find_near_end(self, sort_key: u64) -> Result<Position, Position> {
        match self.last_at() {
            Some((at, last)) if last.words[0] == sort_key => Ok(at),
            Some((_, last)) if last.words[0] > sort_key => self.find(sort_key),
            _ => Err(self.end()),
        }
    }

    /// The position of the first entry whose sort key is above `sort_key`, or the end.
    #[inline(always)]
    pub fn end_of(self, sort_key: u64) -> Position {
        self.seek(sort_key, |_| Ordering::Less)
    }
}

/// Some entries of a list, each with its position.
pub(crate) struct Entries<'a> {
    list: List<'a>,
    at: Position,
    /// The array that `at` lies in or, in a chain, the next node.
    words: &'a [u64],
    node: u64,
}

impl<'a> Iterator for Entries<'a> {
    type Item = (Position, Entry<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (List { packing, long, .. }, at) = (self.list, &mut self.at);
        if at.offset == self.words.len() {
            if let Long::Chain(chains, last) = long? {
                let (at, words) = chains.pass(last, &mut self.node)?;
                return Some((at, packing.read(words, 0)));
            }
            *at = long?.next_leaf(*at)?;
            self.words = self.list.words(*at);
        }
        let found = (*at, packing.read(self.words, at.offset));
        at.offset = packing.end(self.words, at.offset);
        Some(found)
    }
}

/// Entries are put in another order at most this many at a time.
const SORTED_ENTRIES: usize = 1 << 17;

/// Reads the first entries of a list in the order of one of their values, in bounded space.
#[derive(Default)]
pub(crate) struct InOrderOf {
    /// The next entries, how many come before them, and whether they are the last.
    sorted: Vec<(u64, Position)>,
    passed: usize,
    is_last: bool,
}

impl InOrderOf {
    /// Entry number `index` among those whose sort keys are at most `last`. After entry 0, which may
    /// be of another list than before, entries are asked for in their order.
    #[inline(always)]
    pub fn nth<'a>(
        &mut self,
        list: List<'a>,
        last: u64,
        value: Value<u64>,
        index: usize,
    ) -> Option<Entry<'a>> {
        if index == 0 {
            self.sorted.clear();
            (self.passed, self.is_last) = (0, false);
        }
        if index == self.passed + self.sorted.len() && !self.is_last {
            self.sort_next(list, last, value);
        }
        list.get(self.sorted.get(index - self.passed)?.1)
    }

    #[inline]
    fn sort_next(&mut self, list: List, last: u64, value: Value<u64>) {
        let (after, mut before) = (self.sorted.last().copied(), None);
        self.passed += self.sorted.len();
        self.sorted.clear();
        for (at, entry) in list.iter().take_while(|(_, entry)| entry.words[0] <= last) {
            let next = (entry[value], at);
            if after.is_none_or(|after| after < next) && before.is_none_or(|before| next < before) {
                self.sorted.push(next);
            }
            if self.sorted.len() == 2 * SORTED_ENTRIES {
                before = Some(*self.sorted.select_nth_unstable(SORTED_ENTRIES).1);
                self.sorted.truncate(SORTED_ENTRIES);
            }
        }
        self.sorted.sort_unstable();
        self.is_last = before.is_none();
    }
}

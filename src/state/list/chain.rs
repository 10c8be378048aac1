//! Lists that only grow at their end, and shrink at their start: each entry is a node of its own, which
//! is written once and linked to its neighbours.
//!
//! Nodes of one size lie in one array, in the order in which they came, so adding one is a write at
//! the end of memory. A key holds its last node, which links on to the first. The first links back to
//! the key, so that any node can move into a hole.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::tree::Position;
use super::{LARGE_BYTES, ListRef};
use crate::simd::{prefetch_at, prefetch_run};
use crate::state::blobs::SizeClasses;
use crate::state::region::Region;
use crate::state::slab::{Slot, Strided};

/// The words of a node before its packed entry.
const PREVIOUS: usize = 0;
const NEXT: usize = 1;
const LINKS: usize = 2;

/// Marks the link of a first node to the slot of its key.
const OWNER: u64 = 1 << 63;

/// The link from a last node to the first has a *weight* in its upper bits. That is at least the words of the
/// list, or else [`HEAVY`], or [`WAS_SAVED`] once any node has been. So a checkpoint seldom walks a list to
/// learn either.
const WEIGHT_SHIFT: u32 = 48;
const NODE_BITS: u64 = (1 << WEIGHT_SHIFT) - 1;
const HEAVY: u64 = (LARGE_BYTES / 8) as u64;
const WAS_SAVED: u64 = HEAVY + 1;

/// At most so many nodes of one list are loaded ahead.
const PREFETCHED_NODES: usize = 64;

/// The size class of a node plus 1, and its number in that class.
type Node = u64;

fn position_of(node: Node) -> Position {
    Position { branch: (node >> 32) as u32, leaf: node as u32, offset: 0 }
}

/// A node never grows, so its sizes lie closer than those of blobs.
type NodeSizes = SizeClasses<8>;

struct Class {
    words: Region<u64>,
    node_words: usize,
    nodes: u32,
    /// The words that it has room for since it took the memory of other chains.
    taken_words: usize,
}

#[derive(Default)]
pub(super) struct Chains {
    classes: Vec<Class>,
    /// The words of all nodes, and the words of their entries.
    words: usize,
    entry_words: usize,
    has_taken_memory: bool,
    /// For each chain that has saved nodes, the last of them.
    saved: BTreeSet<Node>,
}

impl Chains {
    #[inline(always)]
    fn node(&self, node: Node) -> &[u64] {
        let Class { words, node_words, .. } = &self.classes[(node >> 32) as usize - 1];
        &words[node as u32 as usize * node_words..][..*node_words]
    }

    #[inline(always)]
    fn node_mut(&mut self, node: Node) -> &mut [u64] {
        let Class { words, node_words, .. } = &mut self.classes[(node >> 32) as usize - 1];
        &mut words[node as u32 as usize * *node_words..][..*node_words]
    }

    /// The node after this one, which for a last node is the first.
    #[inline(always)]
    fn after(&self, node: Node) -> Node {
        self.node(node)[NEXT] & NODE_BITS
    }

    fn link(&mut self, node: Node, next: Node) {
        let link = &mut self.node_mut(node)[NEXT];
        *link = *link & !NODE_BITS | next;
    }

    #[inline]
    fn weight(&self, last: ListRef) -> u64 {
        if last == 0 { 0 } else { self.node(last)[NEXT] >> WEIGHT_SHIFT }
    }

    /// False if a list is sure to be short.
    #[inline]
    pub fn is_heavy(&self, last: ListRef) -> bool {
        self.weight(last) >= HEAVY
    }

    #[inline(always)]
    pub fn node_at(&self, last: ListRef, at: Position) -> Node {
        match at.branch {
            0 => self.after(last),
            class => u64::from(class) << 32 | u64::from(at.leaf),
        }
    }

    /// The packed entry at `at` in the list that ends with `last`, and perhaps some words more.
    #[inline(always)]
    pub fn entry(&self, last: ListRef, at: Position) -> &[u64] {
        &self.node(self.node_at(last, at))[LINKS..]
    }

    #[inline(always)]
    pub fn entry_mut(&mut self, last: ListRef, at: Position) -> &mut [u64] {
        &mut self.node_mut(self.node_at(last, at))[LINKS..]
    }

    #[inline(always)]
    pub fn next(&self, last: ListRef, at: Position) -> Option<Position> {
        let node = self.node_at(last, at);
        (node != last).then(|| position_of(self.node(node)[NEXT]))
    }

    /// The position and the entry of a node, unless that is 0. Moves on to the next, or to 0.
    #[inline(always)]
    pub fn pass(&self, last: ListRef, node: &mut Node) -> Option<(Position, &[u64])> {
        let (at, words) = (position_of(*node), self.node((*node != 0).then_some(*node)?));
        *node = if *node == last { 0 } else { words[NEXT] };
        Some((at, &words[LINKS..]))
    }

    pub fn previous(&self, last: ListRef, at: Position) -> Option<Position> {
        let previous = self.node(self.node_at(last, at))[PREVIOUS];
        (previous & OWNER == 0).then(|| position_of(previous))
    }

    pub fn last(last: ListRef) -> Position {
        position_of(last)
    }

    #[inline(always)]
    pub fn prefetch(&self, last: ListRef) {
        if let Some(class) = self.classes.get(((last >> 32) as usize).wrapping_sub(1)) {
            // Most visits need only its links or its first columns.
            prefetch_at(&class.words, last as u32 as usize * class.node_words);
            prefetch_at(
                &class.words,
                last as u32 as usize * class.node_words + class.node_words.min(8) - 1,
            );
        }
    }

    /// Loads the last nodes of some lists. It takes one step in each list in turn, since the
    /// cache misses of one list cannot overlap.
    pub fn prefetch_nodes(&self, lists: impl Iterator<Item = ListRef>) {
        let mut nodes = SmallVec::<[_; 32]>::from_iter(lists.filter(|&last| last != 0));
        for _ in 0..PREFETCHED_NODES {
            nodes.iter().map(|&it| self.node(it)).for_each(|it| prefetch_run(it, 0, it.len()));
            nodes.retain(|node| {
                *node = self.node(*node)[PREVIOUS];
                *node & OWNER == 0
            });
            if nodes.is_empty() {
                break;
            }
        }
    }

    /// Adds a node for an entry of `len` words to the list of `slot`, and returns those words.
    #[inline(always)]
    pub fn push(&mut self, lists: &mut Strided, slot: Slot, len: usize) -> &mut [u64] {
        let class = NodeSizes::holding(LINKS + len);
        if class >= self.classes.len() {
            self.add_classes(class);
        }
        let new = (class as u64 + 1) << 32 | u64::from(self.classes[class].nodes);
        let [last] = lists.array(slot);
        let [previous, first] = match std::mem::replace(last, new) {
            0 => [OWNER | u64::from(slot), new],
            last => [last, std::mem::replace(&mut self.node_mut(last)[NEXT], new)],
        };
        let Class { words, node_words, nodes, .. } = &mut self.classes[class];
        *nodes += 1;
        (self.words, self.entry_words) = (self.words + *node_words, self.entry_words + len);
        let node = words.extend(*node_words);
        let weight = first >> WEIGHT_SHIFT;
        let weight = HEAVY.min(weight + *node_words as u64).max(weight);
        node[..LINKS].copy_from_slice(&[previous, weight << WEIGHT_SHIFT | first & NODE_BITS]);
        &mut node[LINKS..][..len]
    }

    #[cold]
    fn add_classes(&mut self, last: usize) {
        let class = |class| Class {
            words: Region::default(),
            node_words: NodeSizes::words(class),
            nodes: 0,
            taken_words: 0,
        };
        self.classes.extend((self.classes.len()..=last).map(class));
    }

    /// Removes the first node of a list that has one, whose entry has `len` words.
    pub fn pop_front(&mut self, lists: &mut Strided, slot: Slot, len: usize) {
        let [last] = lists.array(slot);
        let first = self.after(*last);
        if first == *last {
            *last = 0;
        } else {
            let second = self.node(first)[NEXT];
            self.link(*last, second);
            self.node_mut(second)[PREVIOUS] = OWNER | u64::from(slot);
        }
        let Class { words, node_words, nodes, .. } = &mut self.classes[(first >> 32) as usize - 1];
        *nodes -= 1;
        words.swap_remove(first as u32 as usize * *node_words, *node_words);
        (self.words, self.entry_words) = (self.words - *node_words, self.entry_words - len);
        let moved = first >> 32 << 32 | u64::from(*nodes);
        if moved != first {
            self.relink(lists, moved, first);
        }
        if !self.saved.is_empty() {
            self.saved.remove(&first);
            if self.saved.remove(&moved) {
                self.saved.insert(first);
            }
        }
    }

    /// Points everything that pointed to the node `from` to its new place.
    fn relink(&mut self, lists: &mut Strided, from: Node, to: Node) {
        let (previous, next) = (self.node(to)[PREVIOUS], self.after(to));
        if next == from {
            self.link(to, to);
            *lists.array(previous as Slot) = [to];
            return;
        }
        let before = if previous & OWNER != 0 { lists.first(previous as Slot) } else { previous };
        self.link(before, to);
        match self.node(next)[PREVIOUS] {
            owner if owner & OWNER != 0 => *lists.array(owner as Slot) = [to],
            _ => self.node_mut(next)[PREVIOUS] = to,
        }
    }

    /// Notes that the list that ends with `last` now belongs to `slot`.
    pub fn set_owner(&mut self, last: ListRef, slot: Slot) {
        if last != 0 {
            self.node_mut(self.after(last))[PREVIOUS] = OWNER | u64::from(slot);
        }
    }

    /// The nodes of the list that ends with `last`, from that one back.
    fn nodes_back(&self, last: ListRef) -> impl Iterator<Item = Node> {
        let previous = |&node: &Node| Some(self.node(node)[PREVIOUS]).filter(|it| it & OWNER == 0);
        std::iter::successors((last != 0).then_some(last), previous)
    }

    /// The bytes of all nodes of a list but the last, counted until they are `enough`.
    pub fn older_bytes(&self, last: ListRef, enough: usize) -> usize {
        let (mut nodes, mut bytes) = (self.nodes_back(last).skip(1), 0);
        while bytes < enough
            && let Some(node) = nodes.next()
        {
            bytes += size_of_val(self.node(node));
        }
        bytes
    }

    fn last_saved_node(&self, last: ListRef) -> Option<Node> {
        if self.saved.is_empty() || self.weight(last) != WAS_SAVED {
            return None;
        }
        self.nodes_back(last).find(|node| self.saved.contains(node))
    }

    pub fn last_saved(&self, last: ListRef) -> Option<Position> {
        self.last_saved_node(last).map(position_of)
    }

    pub fn mark_saved(&mut self, last: ListRef) {
        if let Some(old) = self.last_saved_node(last) {
            self.saved.remove(&old);
        }
        if last != 0 {
            self.saved.insert(last);
            self.node_mut(last)[NEXT] = WAS_SAVED << WEIGHT_SHIFT | self.after(last);
        }
    }

    pub fn used_bytes(&self) -> usize {
        8 * self.entry_words
    }

    /// As [`Region::take_memory_of`], for the nodes of each size.
    pub fn take_memory_of(&mut self, old: Self) {
        self.add_classes(old.classes.len().saturating_sub(1));
        for (class, old) in self.classes.iter_mut().zip(old.classes) {
            class.taken_words = class.taken_words.max(old.words.len());
            class.words.take_memory_of(old.words);
        }
        self.has_taken_memory = true;
    }

    /// Frees what is left of that memory.
    pub fn shrink(&mut self) {
        self.has_taken_memory = false;
        for class in &mut self.classes {
            class.taken_words = 0;
            class.words.shrink();
        }
    }

    /// The nodes, and a 16th more for spare capacity.
    pub fn memory_bytes(&self) -> usize {
        let words = match self.has_taken_memory {
            true => self.classes.iter().map(|it| it.words.len().max(it.taken_words)).sum(),
            false => self.words,
        };
        8 * words + words / 2
    }

    /// At most what `count` entries add that have so many `words` in all.
    pub fn charge(words: usize, count: usize) -> usize {
        ((words + LINKS * count) * 77).div_ceil(8) + count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_gets_the_smallest_node_that_holds_it_and_is_charged_for_that() {
        for len in (1..5000).chain([1 << 20, (1 << 27) + 1]) {
            let (class, needed) = (NodeSizes::holding(LINKS + len), LINKS + len);
            assert!(
                NodeSizes::words(class - 1) < needed && needed <= NodeSizes::words(class),
                "{len}"
            );
            assert!(17 * NodeSizes::words(class) <= 2 * Chains::charge(len, 1), "{len}");
        }
    }
}

//! The timers of the keys that are in memory, in the order in which they fire.

use std::cmp::Ordering;
use std::iter::successors;

use super::entry::{Entry, Packing, sort_key, sorted_number};
use super::tree::{Leaves, Position, Tree};
use super::view::List;
use crate::state::row::Row;

/// When a key wants to be visited. A key has at most one timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timer {
    pub time: i64,
    /// Orders the timers of one time. It is not 0, and no other key's timer has it.
    pub sequence: u64,
}

/// Sequence numbers never reach this bit.
const CLEANUP: u64 = 1 << 63;

impl Timer {
    /// A timer for the same key that only frees its state, long after the key's other timers.
    #[inline]
    pub fn cleanup_at(self, time: i64) -> Self {
        Self { time, sequence: self.sequence | CLEANUP }
    }

    #[inline]
    pub fn is_cleanup(self) -> bool {
        self.sequence & CLEANUP != 0
    }
}

/// A timer's place in the order of firing. Sequence numbers from different former subtasks may be
/// equal after a restore, and then the key group decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::state) struct Due {
    pub timer: Timer,
    pub group: u16,
}

const PACKING: Packing = Packing::plain(3);

/// The latest timers go into the tree as one leaf, once they are so many.
const LEAF_TIMERS: usize = 32;

/// A timer names its key by group and hash, which stay the same when the key moves to another slot.
fn pack(due: Due, hash: u32) -> [u64; 3] {
    [sort_key(due.timer.time), due.timer.sequence, u64::from(due.group) << 32 | u64::from(hash)]
}

fn unpack(words: &[u64]) -> (Due, u32) {
    let timer = Timer { time: sorted_number(words[0]), sequence: words[1] };
    (Due { timer, group: (words[2] >> 32) as u16 }, words[2] as u32)
}

/// Some timers in their order. Time goes on, so most are added at the end.
#[derive(Default)]
struct Run {
    tree: Tree,
    /// The last timer of the tree, or zeros.
    last_in_tree: [u64; 3],
    /// The timers after those of the tree.
    latest: Vec<[u64; 3]>,
}

impl Run {
    fn list<'a>(&'a self, leaves: &'a Leaves) -> List<'a> {
        List::long(PACKING, &self.tree, leaves)
    }

    #[inline]
    fn seek(&self, leaves: &Leaves, words: [u64; 3]) -> Position {
        self.list(leaves).seek(words[0], |other| other.words[1..].cmp(&words[1..]))
    }

    #[inline(always)]
    fn insert(&mut self, leaves: &mut Leaves, words: [u64; 3]) {
        let is_last =
            self.latest.last().is_some_and(|last| (last[0], last[1]) < (words[0], words[1]));
        match is_last && self.latest.len() + 1 < LEAF_TIMERS {
            true => self.latest.push(words),
            false => self.insert_anywhere(leaves, words),
        }
    }

    fn insert_anywhere(&mut self, leaves: &mut Leaves, words: [u64; 3]) {
        if words < self.last_in_tree {
            let (at, entry) = (self.seek(leaves, words), Entry { words: &words, row: Row::NONE });
            return self.tree.insert(leaves, PACKING, at, entry, 0);
        }
        let before = self.latest.iter().rposition(|&other| other <= words);
        self.latest.insert(before.map_or(0, |index| index + 1), words);
        if self.latest.len() == LEAF_TIMERS {
            self.tree.push_leaf(leaves, PACKING, self.latest.as_flattened());
            self.last_in_tree = self.latest[LEAF_TIMERS - 1];
            self.latest.clear();
        }
    }

    /// Returns whether the timer was there.
    fn remove(&mut self, leaves: &mut Leaves, words: [u64; 3]) -> bool {
        if words > self.last_in_tree {
            return self
                .latest
                .binary_search(&words)
                .map(|index| self.latest.remove(index))
                .is_ok();
        }
        let at = self.seek(leaves, words);
        let is_there = self.list(leaves).get(at).is_some_and(|found| found.words == words);
        if is_there {
            self.tree.remove(leaves, PACKING, at, at.offset + 3);
        }
        if words == self.last_in_tree {
            let last = self.list(leaves).last().and_then(|last| last.words.try_into().ok());
            self.last_in_tree = last.unwrap_or_default();
        }
        is_there
    }

    fn remove_up_to(&mut self, leaves: &mut Leaves, last: [u64; 3]) {
        if last >= self.last_in_tree {
            self.latest.drain(..self.latest.partition_point(|&words| words <= last));
            self.last_in_tree = [0; 3];
            return self.tree.clear(leaves);
        }
        let is_after = |other: Entry| other.words[1..].cmp(&last[1..]).then(Ordering::Less);
        let at = self.list(leaves).seek(last[0], is_after);
        self.tree.remove_before(leaves, PACKING, at);
    }

    /// The timers from `first` on, as some arrays.
    fn pieces_from<'a>(
        &'a self,
        leaves: &'a Leaves,
        first: [u64; 3],
    ) -> impl Iterator<Item = &'a [[u64; 3]]> {
        let starts = successors(Some(self.seek(leaves, first)), |&at| self.tree.next_leaf(at));
        let in_tree = starts.map(|at| self.tree.words(leaves, at)[at.offset..].as_chunks().0);
        let latest = &self.latest[self.latest.partition_point(|&words| words < first)..];
        in_tree.chain([latest]).filter(|piece| !piece.is_empty())
    }

    fn len(&self) -> usize {
        self.tree.len() + self.latest.len()
    }
}

/// Timers often come as two streams that each rise, such as those of new keys and of keys that have just
/// fired. Each stream then finds a run at whose end it can add them.
#[derive(Default)]
pub(in crate::state) struct TimerList {
    runs: [Run; 2],
    leaves: Leaves,
}

impl TimerList {
    /// At most what one more timer adds.
    pub const TIMER_BYTES: usize = 32 + Leaves::LEAF_BYTES;

    #[inline]
    pub fn insert(&mut self, due: Due, hash: u32) {
        let (words, [first, second]) = (pack(due, hash), &mut self.runs);
        let [early, late] = if second.last_in_tree <= first.last_in_tree {
            [second, first]
        } else {
            [first, second]
        };
        (if words > late.last_in_tree { late } else { early }).insert(&mut self.leaves, words);
    }

    pub fn remove(&mut self, due: Due, hash: u32) {
        self.runs.iter_mut().any(|run| run.remove(&mut self.leaves, pack(due, hash)));
    }

    /// Removes a timer and all before it.
    pub fn remove_up_to(&mut self, due: Due, hash: u32) {
        self.runs.iter_mut().for_each(|run| run.remove_up_to(&mut self.leaves, pack(due, hash)));
    }

    /// The timers from `first` on, each with the hash of its key.
    #[inline]
    pub fn iter_from(&self, first: Due) -> impl Iterator<Item = (Due, u32)> {
        let mut runs = self.runs.each_ref().map(|run| {
            let mut pieces = run.pieces_from(&self.leaves, pack(first, 0));
            (pieces.next().unwrap_or_default(), pieces)
        });
        // The runs take long turns, so they are merged a stretch at a time.
        let stretches = std::iter::from_fn(move || {
            let mut heads = [0, 1].map(|run| (runs[run].0.first(), run));
            heads.sort_unstable_by_key(|&(head, _)| (head.is_none(), head));
            let ((piece, rest), next) = (&mut runs[heads[0].1], heads[1].0);
            let is_before = |words: &&[u64; 3]| next.is_none_or(|next| *words <= next);
            let stretch = piece.split_off(..piece.iter().take_while(is_before).count())?;
            if piece.is_empty() {
                *piece = rest.next().unwrap_or_default();
            }
            (!stretch.is_empty()).then_some(stretch)
        });
        stretches.flatten().map(|words| unpack(words))
    }

    pub fn len(&self) -> usize {
        self.runs.iter().map(Run::len).sum()
    }

    pub fn memory_bytes(&self) -> usize {
        let latest: usize = self.runs.iter().map(|run| run.latest.len()).sum();
        self.leaves.memory_bytes() + latest * Self::TIMER_BYTES
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn timers_keep_their_order_however_they_come_and_go() {
        let (mut list, mut model, mut random) = (TimerList::default(), BTreeSet::new(), 1u64);
        let first = Due { timer: Timer { time: i64::MIN, sequence: 0 }, group: 0 };
        for sequence in 1..6_000 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let (choice, number) = (random >> 60, (random >> 40) as usize % 500);
            let time = sequence as i64 + [0, 100_000, -(number as i64)][choice as usize % 3];
            let timer = Timer { time, sequence };
            let due =
                Due { timer: if choice == 4 { timer.cleanup_at(time) } else { timer }, group: 0 };
            list.insert(due, 7);
            model.insert(due);
            if choice == 0
                && let Some(&gone) = model.iter().rev().nth(number % 40)
            {
                list.remove(gone, 7);
                model.remove(&gone);
            }
            if number == 0 {
                assert!(list.iter_from(due).map(|it| it.0).eq(model.range(due..).copied()));
                let fired = (0..model.len() / 2).filter_map(|_| model.pop_first()).last();
                fired.into_iter().for_each(|last| list.remove_up_to(last, 7));
            }
        }
        assert!(list.iter_from(first).map(|it| it.0).eq(model));
    }
}

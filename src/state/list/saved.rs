//! Tells which entries of a long list the last checkpoint has already, so that a delta can leave them out.
//!
//! A tree knows that of each leaf. A chain only grows at its end, and knows its last saved node.

use super::tree::Position;
use super::{ListRef, ListStore, long_number};

/// A list or a set of fewer bytes than this is not worth a patch.
pub(in crate::state) const LARGE_BYTES: usize = 8 << 10;

/// The same in leaves, which have up to a kilobyte unless their entries are long.
const LARGE_LEAVES: usize = 12;

/// Replaces some saved entries of a list, once all earlier splices have been made.
pub(in crate::state) struct Splice {
    /// The number of entries before them.
    pub index: usize,
    /// None for all the rest.
    pub removed: Option<usize>,
    /// The first of the entries that replace them, and how many those are.
    pub from: Position,
    pub added: usize,
}

impl Splice {
    /// Replaces a whole list.
    pub const ALL: Self =
        Self { index: 0, removed: None, from: Position::FIRST, added: usize::MAX };
}

/// How to turn the saved entries of a list into its present ones.
pub(in crate::state) enum Changes {
    Splices(Vec<Splice>),
    /// Append those from here on.
    Appended(Position),
}

impl ListStore {
    pub fn has_saved(&self, list: ListRef) -> bool {
        match &self.chains {
            Some(chains) => chains.last_saved(list).is_some(),
            None => long_number(list).is_some_and(|it| self.long[it].entries.has_saved()),
        }
    }

    /// Whether a list is worth a patch, or has saved entries from when it was.
    pub fn is_large(&self, list: ListRef) -> bool {
        let is_long = match &self.chains {
            Some(chains) => {
                chains.is_heavy(list) && chains.older_bytes(list, LARGE_BYTES) >= LARGE_BYTES
            }
            None => {
                long_number(list).is_some_and(|it| self.long[it].entries.leaves() >= LARGE_LEAVES)
            }
        };
        is_long || self.has_saved(list)
    }

    /// Notes that all entries of a list are saved. Those of a chain must have no values that could change.
    pub fn mark_saved(&mut self, list: ListRef) {
        match (&mut self.chains, long_number(list)) {
            (Some(chains), _) if self.packing.words() == 0 => chains.mark_saved(list),
            (None, Some(number)) if self.is_sorted => self.long[number].entries.mark_saved(),
            _ => {}
        }
    }

    pub fn changes(&self, list: ListRef) -> Changes {
        let all = || Changes::Splices(vec![Splice::ALL]);
        match (&self.chains, long_number(list)) {
            (Some(chains), _) => chains
                .last_saved(list)
                .map_or_else(all, |last| Changes::Appended(self.get(list).next(last))),
            (None, Some(number)) => Changes::Splices(self.long[number].entries.splices()),
            (None, None) => all(),
        }
    }

    /// The bytes of a sorted list, or of a chain but for its last node, counted until they are `enough`.
    pub fn movable_bytes(&self, list: ListRef, enough: usize) -> usize {
        if let Some(chains) = &self.chains {
            return chains.older_bytes(list, enough);
        }
        let (mut entries, mut bytes) = (self.get(list).iter(), 0);
        while bytes < enough
            && let Some((_, entry)) = entries.next()
        {
            bytes += 8 * self.packing.len_with(entry.row.blob.len());
        }
        bytes
    }
}

//! Writes only what has changed of a large key.
//!
//! At each checkpoint all entries of every large key become *saved*: any chain that ends there restores
//! them, each in its place. A *patch* has a key's head and the edits since then. Patches build on each
//! other, so they go to the journal's log, which a delta replays from whichever base it has.

use super::Table;
use super::namespace::Namespace;
use super::prefetch::blocks_to_write;
use super::records::{PATCH, PATCH_WITH_TIME, RecordKey, SPLICE, Written};
use crate::error::Result;
use crate::state::format::ListFormat;
use crate::state::journal::Journal;
use crate::state::list::{Changes, Position, Splice};
use crate::state::slab::Slot;
use crate::state::wire::{Sink, Writer};

impl Table {
    /// Gets the large keys ready for a checkpoint. A delta needs only those that have changed.
    pub(in crate::state) fn save_large_keys(&mut self, is_whole: bool) -> Result<()> {
        if self.current.lists.is_empty() {
            return Ok(());
        }
        self.visit_namespaces(|table| {
            let large = match is_whole {
                true => table.large_among(0..table.current.keys.len() as Slot),
                false => table.large_among(table.journal.changed_now(&table.current.marks)),
            };
            // Records leave out what has expired, and the saved entries would then be miscounted.
            table.drop_expired(&large)?;
            for block in blocks_to_write(large.into_iter()) {
                table.current.prefetch_to_write(&block);
                block.iter().try_for_each(|&slot| table.save(slot))?;
            }
            Ok(true)
        })
    }

    fn large_among(&self, slots: impl Iterator<Item = Slot>) -> Vec<Slot> {
        let mut large = Vec::new();
        for block in blocks_to_write(slots) {
            block.iter().for_each(|&slot| self.prefetch_lists(slot, 0..self.current.lists.len()));
            large.extend(block.iter().filter(|&&slot| self.is_large(slot)));
        }
        large
    }

    fn is_large(&self, slot: Slot) -> bool {
        let of = &self.current;
        let mut sets = of.hashed_sets();
        of.lists.iter().enumerate().any(|(which, list)| list.is_large(of.list_ref(slot, which)))
            || sets.any(|(which, set)| set.is_large(of.set_ref(slot, which)))
            || self.overflows(slot)
    }

    fn has_saved(&self, slot: Slot) -> bool {
        let of = &self.current;
        self.overflows(slot)
            || of.lists.iter().enumerate().any(|(at, list)| list.has_saved(of.list_ref(slot, at)))
            || of.hashed_sets().any(|(which, set)| set.has_saved(of.set_ref(slot, which)))
    }

    /// Logs what has changed of a key in which nothing has expired, and makes all its entries saved.
    pub(super) fn save(&mut self, slot: Slot) -> Result<()> {
        if self.journal.has_marks() && self.journal.has_changed(&self.current.marks, slot) {
            self.log_change(slot)?;
            Journal::mark_logged(&mut self.current.marks, slot);
        }
        self.mark_saved(slot);
        Ok(())
    }

    /// Writes a key to the journal's log, as a patch if it can.
    pub(super) fn log_change(&mut self, slot: Slot) -> Result<()> {
        if self.current.lists.is_empty() || !self.has_saved(slot) {
            return self.log(|table, log| table.write_change(&table.current, slot, log));
        }
        self.log(|table, log| table.write_patch(&table.current, slot, log))?;
        Journal::mark_logged(&mut self.current.marks, slot);
        self.mark_saved(slot);
        Ok(())
    }

    /// Takes a key that has come from the disk. Checkpoints have it just so, unless some of it can
    /// expire: it may then have lost entries on its way there, and so counts as changed. What may overflow is
    /// saved even then, since a patch only adds to that, and must not replace what is on disk.
    pub(super) fn mark_loaded_saved(&mut self, slot: Slot) {
        if self.journal.log.is_none() || !self.is_large(slot) {
            return;
        }
        if !self.expiry.is_on {
            return self.mark_saved(slot);
        }
        self.mark_changed(&[slot]);
        if self.overflows(slot) {
            self.mark_saved_where(slot, |list| list.may_overflow || list.in_set.is_some());
        }
    }

    fn mark_saved(&mut self, slot: Slot) {
        // A restore may make further entries from those of slices, whose places would then mean nothing.
        self.mark_saved_where(slot, |list| list.layout.is_some());
    }

    fn mark_saved_where(&mut self, slot: Slot, is_saved: impl Fn(&ListFormat) -> bool) {
        let of = &mut self.current;
        for (which, _) in self.format.state.lists.iter().enumerate().filter(|it| is_saved(it.1)) {
            let list = of.list_ref(slot, which);
            of.lists[which].mark_saved(list);
        }
        for which in 0..of.sets.len() {
            let set_ref = of.set_ref(slot, which);
            of.sets[which].iter_mut().for_each(|set| set.mark_saved(set_ref));
        }
    }

    fn write_patch(&self, of: &Namespace, slot: Slot, sink: &mut impl Sink) -> Result<()> {
        let key = RecordKey::of(of, slot);
        let tag = if self.expiry.keys_have_write_times() { PATCH_WITH_TIME } else { PATCH };
        self.write_head_alone(of, slot, tag, sink)?;
        let sets = self.sorted_sets(of, slot, true);
        for (list, format) in self.format.state.lists.iter().enumerate() {
            let entries = of.list(slot, list);
            let from = |at: Position| {
                entries
                    .iter_from(at)
                    .map(move |(at, it)| Written::of(list, it, entries.write_time(at)))
            };
            if let Some((which, bit)) = format.in_set
                && let Some(set) = &of.sets[which.0]
            {
                let values = sets[which.0].iter().map(|&(_, value)| set.get(value));
                self.write_more(key, self.values_of_set(list, bit, values), sink)?;
                continue;
            }
            match of.lists[list].changes(of.list_ref(slot, list)) {
                Changes::Appended(at) => self.write_more(key, from(at), sink)?,
                Changes::Splices(splices) => splices.into_iter().try_for_each(|splice| {
                    let added = from(splice.from).take(splice.added);
                    match format.in_set {
                        // The values of a set have no places, and go only by their write times.
                        Some(_) => self.write_more(key, added, sink),
                        None => self.write_splice(key, list, splice, added, sink),
                    }
                })?,
            }
        }
        Ok(())
    }

    fn write_splice<'a>(
        &self,
        key: RecordKey,
        list: usize,
        Splice { index, removed, .. }: Splice,
        added: impl Iterator<Item = Written<'a>>,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let place = |index: usize, removed: u64| {
            move |writer: &mut Writer| writer.words(&[list as u64, index as u64, removed])
        };
        let Some(mut removed) = removed else {
            let none = &mut std::iter::empty().peekable();
            self.write_entries(key, SPLICE, place(index, u64::MAX), none, sink)?;
            return self.write_more(key, added, sink);
        };
        let (mut index, mut added) = (index, added.peekable());
        while removed > 0 || added.peek().is_some() {
            let place = place(index, std::mem::take(&mut removed) as u64);
            index += self.write_entries(key, SPLICE, place, &mut added, sink)?;
        }
        Ok(())
    }
}

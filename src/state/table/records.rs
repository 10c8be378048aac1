//! Writes keys as the records that snapshots, checkpoints and the disk are made of. `loader` reads
//! them, and `persist` explains the notation.
//!
//! ```text
//! record = [tag in 1 byte  window  key row  head  list…]
//! head   = values  rows  the timer's time and sequence number  write time
//! list   = 2 × its index, plus 1 if entries have write times  [entry…]
//! entry  = values  write time  row
//! splice = [7 in 1 byte  window  key row  the list's index  position  count  list…]
//! ```
//!
//! Values, rows and lists come in the order in which the operator declares them, and what it does not
//! declare is absent. The *window* is the time at which a key fires, where each window has keys of its
//! own. The first value of a sorted list's entry is its sort key, in which a signed number has its top
//! bit flipped. A set is one list for each of its filters, in which each value has a count of 1.
//!
//! - Tags 1 and 4 replace a key's state, and only 4 has a write time in its head.
//! - Tag 2 has more entries of that key, and no head. Tag 3 removes the key, and has no list either.
//! - Tags 5 and 6 start a *patch*, which any records of the tags 7 and 2 continue. They give a key a
//!   new head and keep its entries, and only 6 has a write time.
//! - Tag 7 replaces `count` entries from `position` on, which counts from 0. A count of -1 removes all
//!   the rest, and such a record has no entries.
//!
//! The values of a set may come in any order, and never under tag 7. Of one that comes more than once,
//! the latest write time counts. No record removes the expired entries of a set or an appended list,
//! which a restore drops by their write times.

use std::iter::Peekable;
use std::ops::RangeInclusive;

use either::Either;

use super::Table;
use super::expiry::NOT_STARTED;
use super::namespace::Namespace;
use crate::error::{Error, Result};
use crate::state::format::StateFormat;
use crate::state::journal::Journal;
use crate::state::list::Entry;
use crate::state::row::{Row, RowLayout};
use crate::state::set::Place;
use crate::state::slab::{KEY, Slot};
use crate::state::wire::{Reader, Sink, Writer};

/// A record ends with the first entry that takes it past this size.
const RECORD_BYTES: usize = 64 << 10;

/// A key with all that it has but for its later entries. It replaces any earlier state of the key.
pub(super) const PUT: u8 = 1;
/// Further entries of the key that was put last.
pub(super) const MORE: u8 = 2;
/// The key is gone.
pub(super) const REMOVE: u8 = 3;
/// As [`PUT`], with the time at which the key was written.
pub(super) const PUT_WITH_TIME: u8 = 4;
/// A new head for a key that keeps its entries.
pub(super) const PATCH: u8 = 5;
pub(super) const PATCH_WITH_TIME: u8 = 6;
/// Replaces some entries of one list.
pub(super) const SPLICE: u8 = 7;

/// All that is needed to read records.
pub(in crate::state) struct RecordFormat {
    pub key: RowLayout,
    pub state: StateFormat,
}

impl RecordFormat {
    #[inline(always)]
    pub(super) fn write_record(
        &self,
        (tag, slice): (u8, i64),
        key: Row,
        writer: &mut Writer,
        rest: impl FnOnce(&mut Writer),
    ) {
        writer.section(|writer| {
            writer.bytes(&[tag]);
            if self.state.is_sliced() {
                writer.i64(slice);
            }
            self.key.write(key, writer);
            rest(writer);
        });
    }

    /// Reads the tag of a record, and its slice.
    #[inline(always)]
    pub(super) fn read_start(&self, reader: &mut Reader) -> Result<(u8, i64)> {
        Ok((reader.take(1)?[0], if self.state.is_sliced() { reader.i64()? } else { 0 }))
    }

    pub(super) fn write_removal(&self, slice: i64, key: Row, writer: &mut Writer) {
        self.write_record((REMOVE, slice), key, writer, |_| {});
    }
}

/// What each record of a key starts with.
#[derive(Clone, Copy)]
pub(super) struct RecordKey<'a> {
    pub group: u16,
    pub slice: i64,
    pub row: Row<'a>,
}

impl<'a> RecordKey<'a> {
    #[inline(always)]
    pub fn of(of: &'a Namespace, slot: Slot) -> Self {
        Self { group: of.keys.group_of(slot), slice: of.slice, row: of.keys.slab.row(slot, KEY) }
    }
}

/// An entry on its way into a record. That of a set has its words made for it.
pub(super) struct Written<'a> {
    list: usize,
    words: Either<&'a [u64], [u64; 2]>,
    row: Row<'a>,
    time: i64,
}

impl<'a> Written<'a> {
    #[inline(always)]
    pub fn of(list: usize, entry: Entry<'a>, time: i64) -> Self {
        Self { list, words: Either::Left(entry.words), row: entry.row, time }
    }
}

/// What the records of a key are for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Checkpoint,
    /// The table's own disk, which has the key's overflow already.
    Disk,
}

impl Table {
    /// Writes all of a key that has not expired, if anything. Returns whether it did.
    #[inline]
    pub(super) fn write_key(
        &self,
        of: &Namespace,
        slot: Slot,
        sink: &mut impl Sink,
    ) -> Result<bool> {
        self.write_key_for(Purpose::Checkpoint, of, slot, sink)
    }

    #[inline]
    pub(super) fn write_key_for(
        &self,
        purpose: Purpose,
        of: &Namespace,
        slot: Slot,
        sink: &mut impl Sink,
    ) -> Result<bool> {
        let (key, expires) =
            (RecordKey::of(of, slot), purpose == Purpose::Checkpoint || !self.expiry.is_restoring);
        if expires && (self.has_expired(slot, key.group) || of.is_empty(slot)) {
            return Ok(false);
        }
        let tag = self.put_tag();
        if of.lists.is_empty() {
            return self.write_head_alone(of, slot, tag, sink).map(|()| true);
        }
        let sets = self.sorted_sets(of, slot, false);
        let mut entries = self.entries_of(of, slot, &sets, expires).peekable();
        match self.overflows(slot) {
            true => self.write_head_alone(of, slot, tag, sink)?,
            false => {
                let head = |writer: &mut Writer| self.write_head(of, slot, writer);
                self.write_entries(key, tag, head, &mut entries, sink)?;
            }
        }
        if self.overflows(slot) && purpose == Purpose::Checkpoint {
            let disk = self.disk.as_deref().ok_or_else(|| Error::internal("the disk is in use"))?;
            self.write_overflow((disk, self.id_of(slot, disk)), key, sink)?;
        }
        self.write_more(key, entries, sink).map(|()| true)
    }

    #[inline(always)]
    pub(super) fn put_tag(&self) -> u8 {
        if self.expiry.keys_have_write_times() { PUT_WITH_TIME } else { PUT }
    }

    /// Writes the entries of a key that have not expired, and no head.
    pub(super) fn write_entries_alone(&self, slot: Slot, sink: &mut impl Sink) -> Result<()> {
        let (of, sets) = (&self.current, self.sorted_sets(&self.current, slot, false));
        self.write_more(RecordKey::of(of, slot), self.entries_of(of, slot, &sets, true), sink)
    }

    /// The values of each of a key's sets in their order, or only those that are not saved.
    pub(super) fn sorted_sets(
        &self,
        of: &Namespace,
        slot: Slot,
        only_unsaved: bool,
    ) -> Vec<Vec<(u64, Place)>> {
        let sets = of.sets.iter().zip(&self.format.state.sets).enumerate();
        let sorted = sets.map(|(which, (set, format))| {
            set.as_ref().map_or(Vec::new(), |set| {
                set.sorted(of.set_ref(slot, which), format.order, only_unsaved)
            })
        });
        sorted.collect()
    }

    #[inline]
    fn entries_of<'a>(
        &'a self,
        of: &'a Namespace,
        slot: Slot,
        sets: &'a [Vec<(u64, Place)>],
        expires: bool,
    ) -> impl Iterator<Item = Written<'a>> {
        (0..of.lists.len()).flat_map(move |list| {
            if let Some((which, bit)) = self.format.state.lists[list].in_set
                && let Some(set) = &of.sets[which.0]
            {
                let values = sets[which.0].iter().map(|&(_, value)| set.get(value));
                return Either::Right(self.values_of_set(list, bit, values));
            }
            let cutoff = expires.then(|| self.expiry.entry_cutoff(list, of.keys.group_of(slot)));
            let entries = of.list(slot, list);
            Either::Left(entries.iter().filter_map(move |(at, entry)| {
                let time = entries.write_time(at);
                (Some(time) > cutoff).then_some(Written::of(list, entry, time))
            }))
        })
    }

    /// Those of a set's values that have the `bit` of a list, as entries of that.
    #[inline]
    pub(super) fn values_of_set<'a>(
        &self,
        list: usize,
        bit: u32,
        values: impl Iterator<Item = (Row<'a>, u32)>,
    ) -> impl Iterator<Item = Written<'a>> {
        let values = values.filter(move |(_, bits)| bits & bit != 0);
        values.map(move |(value, _)| self.value_of_set(list, value, NOT_STARTED))
    }

    /// A value of a set, as an entry of one of its lists.
    #[inline]
    pub(super) fn value_of_set<'a>(&self, list: usize, row: Row<'a>, time: i64) -> Written<'a> {
        let set = self.format.state.lists[list].in_set.map_or(0, |(set, _)| set.0);
        let words = Either::Right([self.format.state.sets[set].order.row_sort_key(row), 1]);
        Written { list, words, row, time }
    }

    #[inline(always)]
    pub(super) fn write_head_alone(
        &self,
        of: &Namespace,
        slot: Slot,
        tag: u8,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let key = RecordKey::of(of, slot);
        let head = |writer: &mut Writer| self.write_head(of, slot, writer);
        self.format.write_record((tag, key.slice), key.row, sink.writer(key.group)?, head);
        Ok(())
    }

    /// Writes as many records as it takes to append some entries.
    #[inline]
    pub(super) fn write_more<'a>(
        &self,
        key: RecordKey,
        entries: impl Iterator<Item = Written<'a>>,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let mut entries = entries.peekable();
        while entries.peek().is_some() {
            self.write_entries(key, MORE, |_| {}, &mut entries, sink)?;
        }
        Ok(())
    }

    /// Writes one record of what `start` writes and of the entries that fit, and counts those.
    #[inline]
    pub(super) fn write_entries<'a>(
        &self,
        key: RecordKey,
        tag: u8,
        start: impl FnOnce(&mut Writer),
        entries: &mut Peekable<impl Iterator<Item = Written<'a>>>,
        sink: &mut impl Sink,
    ) -> Result<usize> {
        let writer = sink.writer(key.group)?;
        let (end, mut count) = (writer.len() + RECORD_BYTES, 0);
        self.format.write_record((tag, key.slice), key.row, writer, |writer| {
            start(writer);
            while let Some(which) = entries.peek().map(|entry| entry.list) {
                let (list, has_times) =
                    (&self.format.state.lists[which], self.expiry.entries_have_write_times(which));
                writer.u64((which as u64) << 1 | u64::from(has_times));
                writer.section(|writer| {
                    while let Some(entry) = entries.next_if(|next| next.list == which) {
                        writer.words(entry.words.as_ref().either(|it| *it, |it| it));
                        if has_times {
                            writer.i64(entry.time);
                        }
                        list.layout.iter().for_each(|layout| layout.write(entry.row, writer));
                        count += 1;
                        if writer.len() >= end {
                            break;
                        }
                    }
                });
                if writer.len() >= end {
                    break;
                }
            }
        });
        Ok(count)
    }

    #[inline(always)]
    fn write_head(&self, of: &Namespace, slot: Slot, writer: &mut Writer) {
        let state = &self.format.state;
        writer.words(of.words(slot));
        for (which, row) in state.rows.iter().enumerate() {
            row.layout.write(of.row(slot, which), writer);
        }
        if state.has_timer() {
            writer.words(of.keys.slab.words(slot, of.at.timer, 2));
        }
        if self.expiry.keys_have_write_times() {
            writer.i64(self.write_time(slot));
        }
    }

    /// Gets ready to write some key groups, one after another.
    pub(in crate::state) fn keys_by_group(&self, groups: RangeInclusive<u16>) -> KeysByGroup<'_> {
        let slices = self.namespaces().filter(|_| self.is_sliced());
        let mut of_slices: Vec<_> = slices
            .flat_map(|of| of.keys.slots_of(groups.clone()).into_iter().map(move |slot| (of, slot)))
            .collect();
        of_slices.sort_by_key(|&(of, slot)| of.keys.group_of(slot));
        KeysByGroup {
            table: self,
            sieve: self.sieve(),
            of_slices: of_slices.into_iter().peekable(),
        }
    }

    /// Writes every key.
    pub(in crate::state) fn write_all(&self, sink: &mut impl Sink) -> Result<()> {
        for of in self.namespaces() {
            let slots = 0..of.keys.len() as Slot;
            of.write_each(slots, |slot| self.write_key(of, slot, sink).map(drop))?;
        }
        self.write_from_disk(None, &mut self.sieve(), sink)
    }

    /// Writes the keys in memory that have changed since the journal's `interval` ended.
    pub(in crate::state) fn write_changed(
        &self,
        interval: u32,
        sink: &mut impl Sink,
    ) -> Result<()> {
        self.namespaces().try_for_each(|of| {
            let changed = Journal::changed_after(&of.marks, interval);
            of.write_each(changed, |slot| self.write_change(of, slot, sink))
        })
    }

    /// Writes a key's state, or that it has none.
    pub(super) fn write_change(
        &self,
        of: &Namespace,
        slot: Slot,
        sink: &mut impl Sink,
    ) -> Result<()> {
        if !self.write_key(of, slot, sink)? {
            let writer = sink.writer(of.keys.group_of(slot))?;
            self.format.write_removal(of.slice, of.keys.slab.row(slot, KEY), writer);
        }
        Ok(())
    }
}

pub(in crate::state) struct KeysByGroup<'a> {
    table: &'a Table,
    sieve: Option<Table>,
    /// Slices have no hash table for each key group, so their keys are sorted beforehand.
    of_slices: Peekable<std::vec::IntoIter<(&'a Namespace, Slot)>>,
}

impl KeysByGroup<'_> {
    /// Writes every key of the next group.
    pub fn write(&mut self, group: u16, writer: &mut Writer) -> Result<()> {
        let table = self.table;
        while let Some((of, slot)) = self.of_slices.next_if(|it| it.0.keys.group_of(it.1) == group)
        {
            table.write_key(of, slot, writer)?;
        }
        if !table.is_sliced() {
            let slots = table.current.keys.slots_of(group..=group);
            let write = |slot| table.write_key(&table.current, slot, writer).map(drop);
            table.current.write_each(slots.into_iter(), write)?;
        }
        table.write_from_disk(Some(group), &mut self.sieve, writer)
    }
}

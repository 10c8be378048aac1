//! Puts values into the sets of keys, from a batch or from records.

use std::hint::select_unpredictable;

use super::Table;
use crate::error::Result;
use crate::state::batch::Batch;
use crate::state::format::SetState;
use crate::state::group::keep_with_bits;
use crate::state::list::Entry;
use crate::state::slab::{ABSENT, Slot};

const RECENT_VALUES: usize = 1024;

impl Table {
    /// Whether a set has a hash table. One whose values expire lies in its lists.
    pub(in crate::state) fn is_hashed(&self, set: SetState) -> bool {
        self.current.sets[set.0].is_some()
    }

    /// Adds the value of each of some `rows` to the hashed set of its key, under some `bits`. Leaves
    /// of those bits the ones that are new, and may drop rows that have none left.
    pub(in crate::state) fn add_to_sets(
        &mut self,
        SetState(which): SetState,
        batch: &Batch,
        rows: &mut Vec<u32>,
        bits: &mut Vec<u32>,
    ) -> Result<()> {
        let (format, current) = (&self.format.state.sets[which], &mut self.current);
        let Some(set) = &mut current.sets[which] else { return Ok(()) };
        let (values, slots) = (batch.rows(&format.columns), &batch.lookup.slots[..]);
        let mut refs = current.keys.slab.strided(current.at.sets + which);
        // Popular values come again and again, and a small cache spares most of them the look-up.
        if let Some(value_of) = values.scalars().filter(|_| rows.len() >= RECENT_VALUES / 4) {
            let mut recent = [(0, ABSENT, 0); RECENT_VALUES];
            keep_with_bits(rows, bits, |row, bits| {
                let (value, slot) = (value_of(row).bits(), slots[row]);
                let known =
                    &mut recent[value.wrapping_add(31 * u64::from(slot)) as usize % RECENT_VALUES];
                let seen = select_unpredictable((known.0 == value) & (known.1 == slot), known.2, 0);
                *known = (value, slot, seen | bits);
                bits & !seen
            });
        }
        for &row in &*rows {
            set.open(&mut refs.array::<1>(slots[row as usize])[0]);
        }
        let values = rows.iter().map(|&row| row as usize).map(|row| {
            let value = values.get(row);
            (slots[row], format.order.canonical_nan(value).unwrap_or(value))
        });
        set.add(values.clone().map(|(slot, value)| (refs.first(slot), value)), bits);
        self.drop_bits_on_disk(which, values, bits)
    }

    /// At most what it adds to append `count` packed entries of so many `words` to a list.
    pub(super) fn append_charge(&self, list: usize, words: usize, count: usize) -> usize {
        let in_set = self.format.state.lists[list].in_set;
        match in_set.and_then(|(set, _)| self.current.sets[set.0].as_ref()) {
            Some(set) => set.growth(count, 8 * words),
            None => self.current.lists[list].append_charge(words, count),
        }
    }

    /// Appends packed entries to a list, or to the set that holds it. Returns false, and does nothing,
    /// if they are out of order. The values of a set may come in any order, and more than once, in which case the
    /// latest write time counts.
    pub(super) fn append(&mut self, slot: Slot, list: usize, packed: &[u64]) -> bool {
        let current = &mut self.current;
        if let Some((SetState(which), bit)) = self.format.state.lists[list].in_set
            && let Some(set) = &mut current.sets[which]
        {
            let set_ref = &mut current.keys.slab.words_mut(slot, current.at.sets + which, 1)[0];
            let (set_ref, packing) = (set.open(set_ref), current.lists[list].packing());
            let values = packing.offsets(packed).map(|at| (set_ref, packing.read(packed, at).row));
            set.add(values, &mut vec![bit; packing.count(packed)]);
            return true;
        }
        let Some((SetState(set), _)) = self.format.state.lists[list].in_set else {
            return self.list_mut(slot, list).append(packed);
        };
        let (order, packing) = (self.format.state.sets[set].order, current.lists[list].packing());
        let compare = |a: Entry, b: Entry| {
            a.sort_key().cmp(&b.sort_key()).then_with(|| order.compare_rows(a.row, b.row))
        };
        let mut list = self.list_mut(slot, list);
        let values = packing.offsets(packed).map(|at| packing.read(packed, at));
        if list.read().last().into_iter().chain(values).is_sorted_by(|&a, &b| compare(a, b).is_lt())
        {
            return list.append(packed);
        }
        packing.offsets(packed).all(|offset| {
            let value = packing.read(packed, offset);
            let at = list.read().seek(value.sort_key(), |old| compare(old, value));
            let time = packing.write_time(packed, offset);
            if list.read().get(at).is_none_or(|old| compare(old, value).is_ne()) {
                return list.insert_written(at, value, time);
            }
            list.renew_at(at, time);
            true
        })
    }
}

//! Spares a batch most of its look-ups if it has few keys, as it does where some are hot.
//!
//! A row is linked to an earlier one with the same key, and takes that row's slot. Links are found in a
//! small cache, so some are missed, which costs only a look-up.

use std::hint::select_unpredictable;

use super::{BLOCK_ROWS, Keys, Lookup, UNSURE, hash_and_group};
use crate::select::rows_where;
use crate::simd::prefetch;
use crate::state::row::RowSize;
use crate::state::slab::{ABSENT, KEY};

const RECENT_KEYS: usize = 2048;

impl Lookup {
    /// Whether more than half of its first `rows`, which have been stamped, repeat a key.
    #[inline(always)]
    pub(super) fn mostly_repeats(&self, size: RowSize, rows: usize) -> bool {
        let (keys, mut is_seen) = (self.keys.view(size), [false; RECENT_KEYS / 4]);
        for hash in (0..rows).map(|row| hash_and_group(keys.get(row).words[0]).0 as usize) {
            is_seen[hash % is_seen.len()] = true;
        }
        2 * is_seen.iter().map(|&is_seen| u16::from(is_seen)).sum::<u16>() < rows as u16
    }

    /// Gives each linked row the slot that has been found for its key.
    #[inline]
    pub(super) fn follow_links(&mut self) {
        let slots = &mut self.slots[..];
        for (row, &earlier) in self.earlier.iter().enumerate() {
            slots[row] = slots[earlier as usize];
        }
        if !self.earlier.is_empty() && !self.missing.is_empty() {
            rows_where(&mut self.missing, slots.len(), |row| slots[row] == ABSENT);
        }
    }
}

impl Keys {
    /// As [`Self::guess`] for all rows from `first` on. Those that get a link get slot 0.
    #[inline(always)]
    pub(super) fn guess_unrepeated(&self, size: RowSize, lookup: &mut Lookup, first: usize) {
        self.link_repeats(size, lookup, first);
        let Lookup { keys, slots, unsure, .. } = lookup;
        let (keys, slots) = (keys.view(size), &mut slots[..]);
        rows_where(unsure, slots.len(), |row| slots[row] == UNSURE);
        let home = |row: u32| {
            let word = keys.get(row as usize).words[0];
            (self.index(word).home(hash_and_group(word).0), hash_and_group(word).0)
        };
        for rows in unsure.chunks(BLOCK_ROWS).filter(|_| self.len() > 0) {
            let guesses = &mut [0; BLOCK_ROWS][..rows.len()];
            rows.iter().for_each(|&row| prefetch(home(row).0));
            for (guess, (home, hash)) in guesses.iter_mut().zip(rows.iter().map(|&row| home(row))) {
                *guess = home.guess(hash);
                self.slab.prefetch_words(*guess);
            }
            self.slab.prefetch_key_blobs(guesses);
            for (&row, &guess) in rows.iter().zip(&*guesses) {
                let (home, hash) = home(row);
                let is_right = self.slab.row_sized(size, guess, KEY) == keys.get(row as usize);
                let otherwise = select_unpredictable(home.may_have(hash), UNSURE, ABSENT);
                slots[row as usize] = select_unpredictable(is_right, guess, otherwise);
            }
        }
    }

    /// Stamps and links the rows from `first` on, and leaves unsure those that have no link.
    #[inline(always)]
    fn link_repeats(&self, size: RowSize, lookup: &mut Lookup, first: usize) {
        let Lookup { keys, groups, slots, earlier, .. } = lookup;
        let (groups, rows) = (&groups[..], slots.len());
        keys.set_spare_bits(
            size,
            first..rows,
            #[inline(always)]
            |row, key| self.stamp(key, groups[row]),
        );
        earlier.extend(0..rows as u32);
        let (keys, mut recent) = (keys.view(size), [0; RECENT_KEYS]);
        for (row, (slot, earlier)) in slots.iter_mut().zip(earlier).enumerate().skip(first) {
            let key = keys.get(row);
            let place = hash_and_group(key.words[0]).0 as usize % RECENT_KEYS;
            let last = std::mem::replace(&mut recent[place], row as u32);
            let repeats = keys.get(last as usize) == key;
            *earlier = select_unpredictable(repeats, last, row as u32);
            *slot = select_unpredictable(repeats, 0, UNSURE);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::state::keys::KeyEncoder;
    use crate::state::slab::Slab;

    /// Most rows have one of three keys. Of the others, some are known, and some collide in the cache.
    fn hot_keys(random: &mut SmallRng) -> Vec<i64> {
        let ends = [6000, 3, 3, 3].into_iter().cycle().take(3000);
        ends.map(|end| random.random_range(0..end)).collect()
    }

    #[test]
    fn linked_rows_get_the_slots_that_a_hash_map_gives() {
        let as_numbers = |keys: &[i64]| Arc::new(Int64Array::from(keys.to_vec())) as ArrayRef;
        let as_text = |keys: &[i64]| {
            Arc::new(StringArray::from_iter_values(keys.iter().map(i64::to_string))) as ArrayRef
        };
        for column in [as_numbers, as_text] {
            let batch = |keys: &[i64]| RecordBatch::try_from_iter([("k", column(keys))]).unwrap();
            let encoder = KeyEncoder::new(batch(&[]).schema_ref(), &[0], 8).unwrap();
            let mut table = Keys::by_group(Slab::new(encoder.layout.size(), 0, &[], 0), 8);
            let (mut lookup, mut model) = (Lookup::default(), HashMap::new());
            let random = &mut SmallRng::seed_from_u64(1);
            for keys in (0..6).map(|_| hot_keys(random)) {
                let slots = |model: &HashMap<_, _>| {
                    Vec::from_iter(keys.iter().map(|key| *model.get(key).unwrap_or(&ABSENT)))
                };
                encoder.read(&batch(&keys), &mut lookup, usize::MAX).unwrap();
                table.look_up(&mut lookup).unwrap();
                assert_eq!((lookup.earlier.len(), &lookup.slots), (keys.len(), &slots(&model)));
                let is_missing = |&row: &u32| !model.contains_key(&keys[row as usize]);
                assert_eq!(lookup.missing, Vec::from_iter((0..3000).filter(is_missing)));

                let adds = |row: usize| row % 3 == 2;
                table.add_missing(&mut lookup, adds);
                for (_, &key) in keys.iter().enumerate().filter(|&(row, _)| adds(row)) {
                    let next = model.len() as u32;
                    model.entry(key).or_insert(next);
                }
                assert_eq!(lookup.slots, slots(&model));
            }
        }
    }
}

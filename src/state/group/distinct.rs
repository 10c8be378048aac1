//! Tells for a whole batch which values are new to their keys, where nothing is retracted.

use super::{Bag, Group, GroupRef, Operand};
use crate::error::Result;
use crate::select::rows_where;
use crate::state::batch::{Batch, Columns};
use crate::state::format::{SetState, StateFormat};
use crate::state::order::Order;
use crate::state::table::{PieceBuffer, Table};

/// The different values of one column in each key, under one or more filters.
pub(crate) struct DistinctValues {
    set: SetState,
    values: Columns,
    order: Order,
    /// For each bit of the set, its filter, and the bag that holds its values if they expire.
    filters: Vec<(Option<Columns>, Bag)>,
    /// The rows of the last batch whose value was new under any filter, and the bits of those filters.
    rows: Vec<u32>,
    bits: Vec<u32>,
}

impl DistinctValues {
    pub fn new(state: &mut StateFormat, operand: &Operand) -> Self {
        let (set, values, order) =
            (state.set(&operand.values, operand.order), operand.values.clone(), operand.order);
        Self { set, values, order, filters: Vec::new(), rows: Vec::new(), bits: Vec::new() }
    }

    pub fn is_full(&self) -> bool {
        self.filters.len() == StateFormat::SET_FILTERS
    }

    /// Takes over the values of a bag of this column, and returns their bit.
    pub fn add_filter(&mut self, state: &mut StateFormat, operand: &Operand, bag: Bag) -> u32 {
        self.filters.push((operand.filter.clone(), bag));
        state.keep_in_set(bag.list, self.set)
    }

    /// Adds the values of a batch whose keys are all there.
    pub fn add(&mut self, table: &mut Table, batch: &Batch) -> Result<()> {
        let (values, bits) = (batch.rows(&self.values), &mut self.bits);
        let unfiltered = self.filters.iter().enumerate().filter(|(_, it)| it.0.is_none());
        let unfiltered = unfiltered.fold(0, |bits, (bit, _)| bits | 1 << bit);
        bits.clear();
        bits.resize(batch.len(), unfiltered);
        for (bit, (filter, _)) in self.filters.iter().enumerate() {
            if let Some(filter) = filter.as_ref().and_then(|filter| batch.rows(filter).scalars()) {
                for (row, bits) in bits.iter_mut().enumerate() {
                    *bits |= u32::from(filter(row).is_true()) << bit;
                }
            }
        }
        values.size().specialize(
            #[inline(always)]
            |size| {
                let (values, bits) = (values.view(size), &bits[..]);
                rows_where(&mut self.rows, batch.len(), |row| {
                    (bits[row] != 0) & !values.get(row).is_null()
                });
            },
        );
        if self.rows.len() < bits.len() {
            self.rows.iter().enumerate().for_each(|(at, &row)| bits[at] = bits[row as usize]);
            bits.truncate(self.rows.len());
        }
        match table.is_hashed(self.set) {
            true => table.add_to_sets(self.set, batch, &mut self.rows, bits)?,
            false => self.add_to_bags(table, batch)?,
        }
        keep_with_bits(&mut self.rows, &mut self.bits, |_, bits| bits);
        Ok(())
    }

    fn add_to_bags(&mut self, table: &mut Table, batch: &Batch) -> Result<()> {
        let mut buffer = PieceBuffer::default();
        for (bit, (_, bag)) in self.filters.iter().enumerate() {
            for (&row, bits) in self.rows.iter().zip(&mut self.bits) {
                table.prefetch_list_after(batch, row as usize, Some(bag.list));
                if *bits >> bit & 1 == 0 {
                    continue;
                }
                let (key, value) =
                    (batch.key_index(row as usize), batch.get(&self.values, row as usize));
                let value = self.order.canonical_nan(value).unwrap_or(value);
                // A value on disk is not added to memory, where it would get a new write time.
                let is_on_disk = table.overflows(key.0)
                    && bag.count(GroupRef::of_key(table.key(key)), value) == 0
                    && table.has_on_disk(key, bag.list, value, &mut buffer)?;
                if is_on_disk || bag.add(&mut Group::of_key(table.key_mut(key)), value, 1).0 != 0 {
                    *bits &= !(1 << bit);
                }
            }
        }
        Ok(())
    }

    /// Some rows of the last batch, in order, each with whether its value was new under the filter with this
    /// bit. Those of the other rows were not.
    #[inline]
    pub fn new_rows(&self, bit: u32) -> impl ExactSizeIterator<Item = (u32, bool)> {
        self.rows.iter().zip(&self.bits).map(move |(&row, bits)| (row, bits & bit != 0))
    }
}

/// Gives each row the bits that `change` makes of its own, and keeps those that have any left.
#[inline(always)]
pub(in crate::state) fn keep_with_bits(
    rows: &mut Vec<u32>,
    bits: &mut Vec<u32>,
    mut change: impl FnMut(usize, u32) -> u32,
) {
    let mut kept = 0;
    for at in 0..rows.len() {
        (rows[kept], bits[kept]) = (rows[at], change(rows[at] as usize, bits[at]));
        kept += usize::from(bits[kept] != 0);
    }
    rows.truncate(kept);
    bits.truncate(kept);
}

//! Keeps *totals*: what an operator has worked out from a key, and can work out again.
//!
//! They lie in a table of their own, under the same keys, and are never saved. All but their first few
//! megabytes count as the table's memory, and they go as soon as memory is short.

use super::{Key, KeyRef, Table};
use crate::state::blobs::Blobs;
use crate::state::budget::Budget;
use crate::state::format::StateFormat;
use crate::state::row::Rows;
use crate::state::slab::ABSENT;

/// So much of them is scratch space, which no limit counts.
const FREE_BYTES: usize = 8 << 20;

/// A key, and its totals.
pub(crate) struct KeyTotals<'a> {
    pub source: KeyRef<'a>,
    pub totals: Key<'a>,
    /// The memory of the source's table, without any totals.
    held: usize,
}

impl KeyTotals<'_> {
    /// Gives nothing unless the totals may grow by `bytes`.
    pub fn admit(&self, bytes: usize, budget: &mut Budget) -> Option<()> {
        self.totals.table.admit_totals(self.held, bytes, budget)
    }
}

impl Table {
    #[inline]
    pub(super) fn totals_bytes(&self) -> usize {
        self.totals.as_ref().map_or(0, |totals| totals.counted_bytes(0))
    }

    /// For a table of totals: what it would count as if it had `more` bytes.
    #[cold]
    fn counted_bytes(&self, more: usize) -> usize {
        (self.memory_bytes() + more).saturating_sub(FREE_BYTES)
    }

    fn admit_totals(&self, held: usize, bytes: usize, budget: &mut Budget) -> Option<()> {
        let [before, after] = [0, bytes].map(|more| self.counted_bytes(more));
        budget.admit(held + before, after - before).inspect_err(|_| _ = budget.take_refused()).ok()
    }

    /// Frees all totals if they count as memory, and returns whether they did.
    pub(super) fn drop_totals(&mut self) -> bool {
        self.totals_bytes() > 0 && self.totals.take().is_some()
    }
}

impl Key<'_> {
    /// Its totals, if it has any. With `new`, it gets empty ones of that format if there is the memory.
    pub fn totals(&mut self, new: Option<(&StateFormat, &mut Budget)>) -> Option<KeyTotals<'_>> {
        let held = self.table.memory_bytes() - self.table.totals_bytes();
        let Table { format, current, totals, .. } = &mut *self.table;
        if let (None, Some((state, _))) = (&totals, &new) {
            *totals = Some(Box::new(Table::new(&format.key, (*state).clone(), 1)));
        }
        let (table, source) = (totals.as_mut()?, KeyRef { namespace: current, slot: self.slot });
        let mut key = Rows::new(format.key.size());
        key.push(source.columns());
        key.clear_spare_bits();
        let mut slot = table.current.keys.look_up_one(&mut key, 0);
        if slot == ABSENT {
            let (keys, blob) = (&table.current.keys, Blobs::charge(key.blob_bytes()));
            table.admit_totals(
                held,
                table.slot_growth(1) + keys.index_growth(0, 1) + blob,
                new?.1,
            )?;
            slot = table.current.keys.insert(key.get(0));
        }
        Some(KeyTotals { source, totals: Key { table, slot }, held })
    }

    pub fn drop_totals(&mut self) {
        if let Some(KeyTotals { totals: Key { table, slot }, .. }) = self.totals(None) {
            table.clear(slot);
            table.drop_slot(slot);
        }
        self.table.totals.take_if(|totals| totals.key_count() == 0);
    }
}

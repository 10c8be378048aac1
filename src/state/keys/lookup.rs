//! The keys of a batch, as they are read from its columns and then looked up.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use crate::error::Result;
use crate::key::KeyGroups;
use crate::state::row::{RowLayout, Rows};
use crate::state::slab::Slot;

/// Reads the keys of one input's batches.
pub(crate) struct KeyEncoder {
    pub layout: RowLayout,
    groups: KeyGroups,
}

impl KeyEncoder {
    pub fn new(schema: &Schema, columns: &[usize], max_parallelism: u32) -> Result<Self> {
        let groups = KeyGroups::new(schema, columns, max_parallelism)?;
        Ok(Self { layout: RowLayout::of_key(schema, columns), groups })
    }

    /// Reads the keys of a batch, of at most `max_bytes`, into `lookup`.
    #[inline]
    pub(in crate::state) fn read(
        &self,
        batch: &RecordBatch,
        lookup: &mut Lookup,
        max_bytes: usize,
    ) -> Result<()> {
        self.layout.encode(batch, &mut lookup.keys, max_bytes)?;
        lookup.is_stamped = false;
        lookup.is_one_key = lookup.keys.are_all_equal();
        if !lookup.is_one_key {
            return self.groups.assign_into(batch, &mut lookup.groups);
        }
        self.groups.assign_into(&batch.slice(0, 1), &mut lookup.groups)?;
        lookup.groups.resize(batch.num_rows(), lookup.groups[0]);
        Ok(())
    }
}

/// The keys of a batch, and where the table has them.
#[derive(Default)]
pub(in crate::state) struct Lookup {
    pub keys: Rows,
    /// For each row its key's slot, or `ABSENT`.
    pub slots: Vec<Slot>,
    /// For each row its key group.
    pub groups: Vec<u16>,
    /// The rows whose key the table lacked, in order.
    pub missing: Vec<u32>,
    /// The rows whose key was not where it is likeliest. Scratch space.
    pub(super) unsure: Vec<u32>,
    /// Where keys repeat a lot: for each row an earlier one with its key, or else itself. Otherwise empty.
    pub(super) earlier: Vec<u32>,
    /// Whether the keys have been looked up, and so have their hash in their spare bits.
    pub is_stamped: bool,
    /// Whether all rows are known to have the same key, as in an aggregate by day or over all rows.
    pub is_one_key: bool,
}

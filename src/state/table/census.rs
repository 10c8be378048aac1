//! Counts what the keys hold, in memory and on disk. It reads all of the state, so that keeping count
//! costs a row nothing.

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::Schema;

use super::Table;
use super::namespace::Namespace;
use crate::column::TextCheck;
use crate::error::Result;
use crate::state::disk::{Disk, StoredKey};
use crate::state::row::{Pick, Picked, Row, Rows};
use crate::state::slab::{KEY, Slot};

/// The rows of each input. A value of an aggregate call and a slice of a window count as rows too.
pub(super) type RowCounts = [u64; 2];

#[derive(Default)]
pub(crate) struct Census {
    pub rows: RowCounts,
    /// The rows of the key that has the most.
    pub most_rows: u64,
    largest_key: Rows,
}

impl Census {
    fn add(&mut self, key: Row, rows: RowCounts, table: &Table) {
        // A key that has only numbers, such as sums, stands for one row.
        let rows = if rows == [0, 0] { [1, 0] } else { rows };
        self.rows = sum(self.rows, rows);
        if rows[0] + rows[1] > self.most_rows {
            self.most_rows = rows[0] + rows[1];
            self.largest_key.reset(table.format.key.size());
            self.largest_key.push(key);
        }
    }

    /// The columns of the key that has the most rows, as a batch of one row or of none.
    pub fn largest_key(&self, table: &Table) -> Result<RecordBatch> {
        let (layout, picks) = (&table.format.key, [Pick::copy(0)]);
        let schema = Schema::new(Vec::from_iter(layout.fields().cloned())).into();
        if self.most_rows == 0 {
            return Ok(RecordBatch::new_empty(schema));
        }
        let mut decoder = layout.decoder(Picked { rows: [&self.largest_key; 2], picks: &picks });
        let columns = (0..layout.fields().len()).map(|at| decoder.column(at, TextCheck::ON));
        let options = RecordBatchOptions::new().with_row_count(Some(1));
        Ok(RecordBatch::try_new_with_options(schema, columns.collect::<Result<_>>()?, &options)?)
    }
}

fn sum(a: RowCounts, b: RowCounts) -> RowCounts {
    [a[0] + b[0], a[1] + b[1]]
}

impl Table {
    pub fn census(&self) -> Result<Census> {
        let mut census = Census::default();
        for of in self.namespaces() {
            for slot in 0..of.keys.len() as Slot {
                let mut rows = sum(self.single_rows(of, slot), self.entries(of, slot));
                // Only a table without slices overflows.
                if let Some(disk) = self.disk.as_deref().filter(|_| self.overflows(slot)) {
                    rows = sum(rows, self.overflowed_rows(disk, self.id_of(slot, disk))?);
                }
                census.add(of.keys.slab.row(slot, KEY), rows, self);
            }
        }
        if let Some(disk) = self.used_disk() {
            let mut scratch =
                Self::empty(self.format.clone(), self.expiry.clone(), self.group_count);
            disk.for_each_key(|stored| {
                let rows = scratch.count_stored(disk, stored)?;
                let rows = sum(rows, self.overflowed_rows(disk, stored.id)?);
                census.add(self.key_of(stored, &mut Rows::default())?.row, rows, self);
                Ok(())
            })?;
        }
        Ok(census)
    }

    fn single_rows(&self, of: &Namespace, slot: Slot) -> RowCounts {
        let mut rows = [0; 2];
        for (which, row) in self.format.state.rows.iter().enumerate() {
            rows[row.feed.input] += u64::from(!of.row(slot, which).is_vacant());
        }
        rows
    }

    fn entries(&self, of: &Namespace, slot: Slot) -> RowCounts {
        let (mut rows, state) = ([0; 2], &self.format.state);
        for (which, list) in state.lists.iter().enumerate() {
            rows[list.feed.input] += of.list(slot, which).len() as u64;
        }
        for (which, set) in of.hashed_sets() {
            let filters =
                set.places_of(of.set_ref(slot, which)).map(|it| set.get(it).1.count_ones());
            rows[state.sets[which].columns.input()] += filters.map(u64::from).sum::<u64>();
        }
        rows
    }

    /// Counts a key on disk by way of this empty table.
    fn count_stored(&mut self, disk: &Disk, stored: &StoredKey) -> Result<RowCounts> {
        let mut rows = [0; 2];
        self.pass_through(disk, stored, |table, _| {
            let of = &table.current;
            rows = sum(rows, sum(table.single_rows(of, 0), table.entries(of, 0)));
            Ok(true)
        })?;
        Ok(rows)
    }
}

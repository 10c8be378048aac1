//! Tells which stored row a row will find under its unique key, before its record is applied.

use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::fast::SeedableRandomState;

use crate::state::{Batch, Columns, Prefix, Row, Rows, seeded_hasher};

/// The latest row of each unique key, among the rows of a record so far.
pub(super) struct Versions {
    unique_key: Prefix,
    keys: Rows,
    rows: Rows,
    /// By the hash of a unique key, or the next free number: its row, and whether that retracts.
    latest: HashMap<u64, (usize, bool), SeedableRandomState>,
}

impl Versions {
    /// For rows of these columns, so many of which are their unique key.
    pub fn new(batch: &Batch, columns: &Columns, unique_columns: usize) -> Self {
        Self {
            unique_key: columns.layout().prefix(unique_columns),
            keys: Rows::new(batch.keys().size()),
            rows: Rows::new(columns.layout().size()),
            latest: HashMap::with_hasher(seeded_hasher()),
        }
    }

    /// Takes the next row of the record, and returns the row that its unique key has until then.
    /// `stored` is the one that it had before the record.
    pub fn advance<'a>(
        &'a mut self,
        key: Row,
        row: Row,
        retracts: bool,
        stored: Option<Row<'a>>,
    ) -> Option<Row<'a>> {
        let hasher = self.latest.hasher();
        let mut place = hasher.hash_one((key, self.unique_key.hash(row, hasher)));
        let is_alike = |earlier: usize| {
            self.keys.get(earlier) == key && self.unique_key.equal(self.rows.get(earlier), row)
        };
        while self.latest.get(&place).is_some_and(|&(earlier, _)| !is_alike(earlier)) {
            place = place.wrapping_add(1);
        }
        self.keys.push(key);
        match self.latest.insert(place, (self.rows.push(row) as usize, retracts)) {
            Some((earlier, retracted)) => (!retracted).then(|| self.rows.get(earlier)),
            None => stored,
        }
    }
}

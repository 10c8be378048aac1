//! The rows that a conversion or a window function keeps of one record, cut into batches of bounded size.

use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::{FieldRef, Schema, SchemaRef};

use crate::column::{take_rows, taken_bytes};
use crate::error::{Result, Status};
use crate::kind::RowKind;

/// A batch ends with the row that takes it past this many bytes.
const MAX_BYTES: usize = 16 << 20;

/// An input row that is kept.
#[derive(Clone, Copy)]
pub(super) struct KeptRow {
    pub row: u32,
    /// How often it leaves: at least once.
    pub times: u32,
    pub kind: RowKind,
}

/// The columns and the kinds of one output record.
pub(super) struct SelectedBatch {
    pub columns: Vec<ArrayRef>,
    pub kinds: Vec<i8>,
}

/// Builds one batch at each step, and never ends one between a `-U` and its `+U`.
pub(super) struct Selection {
    columns: Vec<ArrayRef>,
    /// In the order of the input. Those before `next` have left, as have some copies of that one.
    kept: Vec<KeptRow>,
    next: usize,
    max_rows: usize,
    /// What the caller adds to each row.
    added_bytes: usize,
    /// Whether all the rows together stay within [`MAX_BYTES`], so that none needs measuring.
    is_small: bool,
}

impl Selection {
    pub fn new(
        columns: Vec<ArrayRef>,
        kept: Vec<KeptRow>,
        max_rows: usize,
        added_bytes: usize,
    ) -> Self {
        let most_times = kept.iter().map(|kept| kept.times).max().unwrap_or(0) as usize;
        let once: usize = columns.iter().map(|it| taken_bytes(it, 0..it.len(), None)).sum();
        let is_small = (once + kept.len() * added_bytes).saturating_mul(most_times) <= MAX_BYTES;
        Self { columns, kept, next: 0, max_rows, added_bytes, is_small }
    }

    /// About how many bytes one copy of `row` takes after the row `previous`.
    fn bytes(&self, row: u32, previous: Option<u32>) -> usize {
        let (row, previous) = (row as usize, previous.map(|row| row as usize));
        let columns = self.columns.iter().map(|it| taken_bytes(it, row..row + 1, previous));
        self.added_bytes + columns.sum::<usize>()
    }

    /// The input row and the kind of each row of the next batch, which has about `max_rows`.
    fn plan(&self, max_rows: usize) -> (Vec<u32>, Vec<i8>) {
        let waiting = &self.kept[self.next..];
        let capacity = waiting.len().min(max_rows);
        let (mut rows, mut kinds) = (Vec::with_capacity(capacity), Vec::with_capacity(capacity));
        let mut bytes = 0;
        for &KeptRow { row, times, kind } in waiting {
            for _ in 0..times {
                if !rows.is_empty() && (rows.len() >= max_rows || bytes >= MAX_BYTES) {
                    let parts_a_pair = kind == RowKind::UpdateAfter
                        && kinds.last() == Some(&(RowKind::UpdateBefore as i8));
                    if !parts_a_pair {
                        return (rows, kinds);
                    }
                    if rows.len() > 1 {
                        rows.pop();
                        kinds.pop();
                        return (rows, kinds);
                    }
                }
                if !self.is_small {
                    bytes += self.bytes(row, rows.last().copied());
                }
                rows.push(row);
                kinds.push(kind as i8);
            }
        }
        (rows, kinds)
    }

    /// Consecutive rows are not copied.
    fn columns_of(&self, rows: Vec<u32>) -> Result<Vec<ArrayRef>> {
        if rows.windows(2).all(|pair| pair[0] + 1 == pair[1]) {
            let slice = |column: &ArrayRef| match column.len() == rows.len() {
                true => column.clone(),
                false => column.slice(rows[0] as usize, rows.len()),
            };
            return Ok(self.columns.iter().map(slice).collect());
        }
        take_rows(&self.columns, &UInt32Array::from(rows))
    }

    fn advance(&mut self, mut rows: usize) {
        while rows > 0 {
            let times = &mut self.kept[self.next].times;
            let gone = rows.min(*times as usize);
            *times -= gone as u32;
            rows -= gone;
            self.next += usize::from(*times == 0);
        }
    }
}

impl Iterator for Selection {
    type Item = Result<SelectedBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut max_rows = self.max_rows;
        while self.next < self.kept.len() {
            let (rows, kinds) = self.plan(max_rows);
            match self.columns_of(rows) {
                // Narrow run ends overflow. One row, or one pair, always fits: the input held it.
                Err(error) if error.status() == Status::LimitExceeded && max_rows > 1 => {
                    max_rows = max_rows.min(kinds.len()) / 2;
                }
                columns => {
                    self.advance(kinds.len());
                    return Some(columns.map(|columns| SelectedBatch { columns, kinds }));
                }
            }
        }
        None
    }
}

/// `schema` with its fields edited.
pub(super) fn edit_schema(schema: &Schema, edit: impl FnOnce(&mut Vec<FieldRef>)) -> SchemaRef {
    let mut fields = schema.fields().to_vec();
    edit(&mut fields);
    Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kind::RowKind::{Delete, Insert, UpdateAfter, UpdateBefore};

    #[test]
    fn no_batch_ends_between_the_halves_of_an_update() {
        let kinds = [Insert, UpdateBefore, UpdateAfter, UpdateBefore, Delete, UpdateAfter];
        for (max_rows, expected) in
            [(1, &[1, 2, 1, 1, 1][..]), (2, &[1, 2, 2, 1]), (4, &[4, 2]), (6, &[6])]
        {
            let kept = (0..).zip(kinds).map(|(row, kind)| KeptRow { row, times: 1, kind });
            let batches = Selection::new(Vec::new(), kept.collect(), max_rows, 0);
            let sizes: Vec<_> = batches.map(|batch| batch.unwrap().kinds.len()).collect();
            assert_eq!(sizes, expected, "at most {max_rows} rows");
        }
    }
}

//! Cuts a record into batches that fit in a constant scratch space.

use arrow_array::{RecordBatch, UInt32Array};

use crate::changelog::batch_of;
use crate::column::{take_rows, taken_bytes};
use crate::error::{Error, Result};

/// The most rows in a batch, and the most bytes that reading them may take.
const BATCH_ROWS: usize = 1 << 14;
const BATCH_BYTES: usize = 4 << 20;

/// The most bytes that reading a single row may take.
const SINGLE_ROW_BYTES: usize = 8 << 30;

/// The bytes that reading so many rows may take. A single row may take the state's whole `limit`.
#[inline]
pub(super) fn room_for(rows: usize, limit: usize) -> usize {
    if rows > 1 { BATCH_BYTES } else { limit.clamp(BATCH_BYTES, SINGLE_ROW_BYTES) }
}

/// Finds out how many rows fit in each batch of one record.
#[derive(Clone, Copy)]
pub(super) struct BatchSize {
    most_rows: usize,
    last_rows: usize,
}

impl BatchSize {
    /// For the first batch of a record, where a row has about this many columns.
    pub fn new(columns: usize) -> Self {
        let most_rows = (BATCH_BYTES / (64 + 32 * columns)).clamp(1, BATCH_ROWS);
        Self { most_rows, last_rows: most_rows }
    }

    /// Calls `read` with a number of rows, at most `left`, and the bytes that they may take. Halves
    /// that number while it exceeds a limit.
    pub fn fit<T>(
        &mut self,
        left: usize,
        limit: usize,
        mut read: impl FnMut(usize, usize) -> Result<T>,
    ) -> Result<T> {
        let mut rows = self.most_rows.min(2 * self.last_rows).min(left);
        loop {
            match read(rows, room_for(rows, limit)) {
                Err(error) if rows > 1 && error.may_pass_with_fewer_rows() => rows /= 2,
                result => {
                    self.last_rows = rows.max(1);
                    return result;
                }
            }
        }
    }
}

/// Calls `read` on consecutive batches of a record, and returns how many there were. `read` gets the
/// bytes that a batch may take, and after a refusal for a limit it gets a shorter one.
pub(super) fn read_in_batches(
    record: &RecordBatch,
    limit: usize,
    mut read: impl FnMut(&RecordBatch, usize) -> Result<()>,
) -> Result<usize> {
    let (all, mut size) = (record.num_rows(), BatchSize::new(record.num_columns()));
    let (mut first_row, mut batches) = (0, 0);
    while first_row < all {
        let rows = size.fit(all - first_row, limit, |rows, room| {
            if rows == all {
                read(record, room)
            } else {
                read(&record.slice(first_row, rows), room)
            }?;
            Ok(rows)
        });
        first_row += rows.map_err(|error| error.after_rows(first_row))?;
        batches += 1;
    }
    Ok(batches)
}

/// A batch that has these rows of a record, unless copying them takes more than `room` bytes.
pub(super) fn batch_of_rows(
    record: &RecordBatch,
    rows: &[u32],
    room: usize,
) -> Result<RecordBatch> {
    let first = rows.first().map_or(0, |&row| row as usize);
    if rows.iter().zip(first..).all(|(&row, next)| row as usize == next) {
        return Ok(record.slice(first, rows.len()));
    }
    let mut bytes = 0;
    for column in record.columns() {
        for row in rows.iter().map(|&row| row as usize) {
            bytes += taken_bytes(column, row..row + 1, None);
            if bytes > room {
                return Err(Error::limit_exceeded("some rows of the record are too large to copy"));
            }
        }
    }
    let columns = take_rows(record.columns(), &UInt32Array::from(rows.to_vec()))?;
    batch_of(record.schema(), columns, rows.len())
}

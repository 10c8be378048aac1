//! From Arrow columns, in any encoding, to rows.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, RecordBatch};
use arrow_buffer::ArrowNativeType;
use smallvec::SmallVec;

use super::bytes::{OVERRUN, copy_with_overrun};
use super::layout::{Cell, RowLayout};
use super::rows::{PRESENT, Rows};
use super::shape::{MAX_BLOB_BYTES, out_of_memory, resized, too_long};
use crate::column::{Column, Value};
use crate::error::{Error, Result};
use crate::simd::{prefetch_all, prefetch_at};

/// Words are written for so many rows at a time, which then stay in the cache from one column to the next.
const BLOCK_ROWS: usize = 64;

/// Strings are loaded so many bytes ahead.
const STRING_LEAD: usize = 512;

impl RowLayout {
    /// Makes `rows` the rows of a batch whose columns have the layout's logical types. A small batch
    /// of constants can stand for more than there is memory, so rows of over `max_bytes` are refused.
    pub fn encode(&self, batch: &RecordBatch, rows: &mut Rows, max_bytes: usize) -> Result<()> {
        let (len, width) = (batch.num_rows(), self.size().words);
        let max_blob_bytes =
            max_bytes.checked_sub(len.saturating_mul(8 * width)).ok_or_else(too_long)?;
        rows.reset(self.size());
        rows.words.try_reserve(len * width).map_err(|_| out_of_memory())?;
        rows.len = len;
        if let [cell] = &self.cells[..]
            && let Some(values) = plain_words(cell, batch)
        {
            rows.words.extend(values.iter().flat_map(|&value| [PRESENT, value]));
            return Ok(());
        }
        if let [cell] = &self.cells[..]
            && let Some(flags) = batch.column(cell.column).as_boolean_opt()
            && flags.null_count() == 0
        {
            let (bytes, first) = (flags.values().values(), flags.values().offset());
            let bit = |at: usize| u64::from(bytes[at / 8] >> (at % 8) & 1);
            rows.words.extend((first..first + len).flat_map(|at| [PRESENT, bit(at)]));
            return Ok(());
        }
        let (mut plain, mut others) = (SmallVec::<[_; 8]>::new(), SmallVec::<[_; 8]>::new());
        for cell in &self.cells {
            match plain_words(cell, batch) {
                Some(values) => plain.push((cell.words.start, values)),
                None => others.push(cell),
            }
        }
        start_rows(rows, &plain);
        let mut in_blob = SmallVec::<[_; 4]>::new();
        for cell in others {
            let named = |error: Error| error.in_column(cell.field.name());
            let column = Column::new(batch.column(cell.column)).map_err(named)?;
            match cell.shape.width() {
                Some(width) => fill_words(rows, cell, width, &column).map_err(named)?,
                None => in_blob.push((cell, column)),
            }
        }
        if in_blob.is_empty() { Ok(()) } else { fill_blobs(rows, &in_blob, max_blob_bytes) }
    }
}

/// Gives `rows` their words, which are zeros but for some plain columns, each with its place in a row.
fn start_rows(rows: &mut Rows, plain: &[(usize, &[u64])]) {
    let (len, width) = (rows.len, rows.size.words);
    for first in (0..len).step_by(BLOCK_ROWS) {
        let end = len.min(first + BLOCK_ROWS);
        rows.words.resize(end * width, 0);
        let block = &mut rows.words[first * width..];
        block.iter_mut().step_by(width).for_each(|first| *first = PRESENT);
        for &(at, values) in plain {
            prefetch_all(&values[end..len.min(end + BLOCK_ROWS)]);
            let words = block[at..].iter_mut().step_by(width);
            words.zip(&values[first..end]).for_each(|(word, &value)| *word = value);
        }
    }
}

/// The values of a flat 64-bit column with no nulls, as most keys and operands are.
fn plain_words<'a>(cell: &Cell, batch: &'a RecordBatch) -> Option<&'a [u64]> {
    let array = batch.column(cell.column);
    if let Some(bigints) = array.as_primitive_opt::<Int64Type>() {
        return (bigints.null_count() == 0).then(|| bytemuck::cast_slice(bigints.values()));
    }
    if array.data_type().primitive_width() != Some(8) || cell.words.len() != 1 {
        return None;
    }
    Column::new(array).ok().filter(|column| column.nulls().is_none())?.flat()
}

fn fill_words(rows: &mut Rows, cell: &Cell, width: usize, column: &Column) -> Result<()> {
    let copied = match width {
        8 => {
            copy_flat(rows, cell, column, |value: u64| [value])
                || narrow_decimals(rows, cell, column)
        }
        4 => copy_flat(rows, cell, column, |value: u32| [value.into()]),
        2 => copy_flat(rows, cell, column, |value: u16| [value.into()]),
        1 => copy_flat(rows, cell, column, |value: u8| [value.into()]),
        16 => copy_flat(rows, cell, column, |value: i128| [value as u64, (value >> 64) as u64]),
        _ => false,
    };
    if copied {
        return Ok(());
    }
    for row in 0..rows.len {
        let words = rows.words_mut(row);
        match column.get(row) {
            Value::Boolean(value) => words[cell.words.start] = value.into(),
            Value::Fixed(bytes) => {
                let bytes = resized(bytes, width).map_err(|error| error.at_row(row))?;
                for (word, bytes) in words[cell.words.clone()].iter_mut().zip(bytes.as_chunks().0) {
                    *word = u64::from_le_bytes(*bytes);
                }
            }
            _ => words[cell.flag.0] |= cell.flag.1,
        }
    }
    Ok(())
}

/// Copies short decimals from Arrow's 128 bits, if they all fit in 64.
fn narrow_decimals(rows: &mut Rows, cell: &Cell, column: &Column) -> bool {
    let fits = |values: &[i128]| values.iter().all(|&value| i64::try_from(value).is_ok());
    column.flat().is_some_and(fits) && copy_flat(rows, cell, column, |value: i128| [value as u64])
}

/// Copies a flat column of `T`, if it is one.
fn copy_flat<T: ArrowNativeType, const N: usize>(
    rows: &mut Rows,
    cell: &Cell,
    column: &Column,
    to_words: impl Fn(T) -> [u64; N],
) -> bool {
    let Some(values) = column.flat::<T>() else { return false };
    let at = cell.words.start..cell.words.start + N;
    for (words, &value) in rows.words.chunks_exact_mut(rows.size.words).zip(values) {
        words[at.clone()].copy_from_slice(&to_words(value));
    }
    if let Some(nulls) = column.nulls() {
        for row in (!nulls.inner()).set_indices() {
            let words = rows.words_mut(row);
            words[at.clone()].fill(0);
            words[cell.flag.0] |= cell.flag.1;
        }
    }
    true
}

fn fill_blobs(rows: &mut Rows, columns: &[(&Cell, Column)], max_bytes: usize) -> Result<()> {
    rows.offsets.try_reserve(rows.len).map_err(|_| out_of_memory())?;
    if copy_strings(rows, columns, max_bytes) {
        return Ok(());
    }
    for row in 0..rows.len {
        let limit = max_bytes.min(rows.blobs.len() + MAX_BLOB_BYTES);
        for (cell, column) in columns {
            match column.get(row) {
                Value::Null => rows.words_mut(row)[cell.flag.0] |= cell.flag.1,
                value => cell
                    .shape
                    .write(value, &mut rows.blobs, limit)
                    .map_err(|error| error.at_row(row).in_column(cell.field.name()))?,
            }
        }
        rows.offsets.push(rows.blobs.len());
    }
    Ok(())
}

/// The fast path for blobs of strings in no dictionary or run, if they are far from every limit.
fn copy_strings(rows: &mut Rows, columns: &[(&Cell, Column)], max_bytes: usize) -> bool {
    let (mut flat, mut most) = (SmallVec::<[_; 4]>::new(), OVERRUN);
    for (cell, column) in columns {
        let Some(strings) = column.flat_strings() else { return false };
        let Some(bytes) = strings.most_bytes() else { return false };
        most += 4 * rows.len + bytes;
        flat.push((strings, column.nulls(), cell.flag));
    }
    if most > MAX_BLOB_BYTES.min(max_bytes) || rows.blobs.try_reserve(most).is_err() {
        return false;
    }
    rows.offsets.resize(rows.len + 1, 0);
    rows.blobs.resize(most, 0);
    let (flat, blobs, mut end) = (&flat[..], &mut rows.blobs[..], 0);
    for (row, offset) in rows.offsets[1..].iter_mut().enumerate() {
        for &(strings, nulls, (word, flag)) in flat {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                rows.words[row * rows.size.words + word] |= flag;
                continue;
            }
            let (bytes, start, len) = strings.get(row);
            prefetch_at(bytes, start + STRING_LEAD);
            let (length, string) = blobs[end..].split_at_mut(4);
            length.copy_from_slice(&(len as u32).to_le_bytes());
            copy_with_overrun(string, &bytes[start..], len);
            end += 4 + len;
        }
        *offset = end;
    }
    rows.blobs.truncate(end);
    true
}

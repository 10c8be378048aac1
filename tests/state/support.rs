//! What the tests of the table share.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_schema::SchemaRef;
use rowkind::operator::{Checkpoint, Chunk, Operator};
use rowkind::{Result, RowKind, StreamRecord};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{record_of, schema, with};

pub fn normalize() -> Value {
    json!({"operator": "normalize", "key_columns": ["k"]})
}

pub fn spilling(spec: &Value, directory: &TempDir, limit: usize) -> Value {
    with(&with(spec, "spill_directory", directory.path().to_str()), "memory_limit_bytes", limit)
}

/// The columns of [`rows`].
pub fn columns() -> SchemaRef {
    schema("k bigint, v bigint, s string")
}

/// Rows of one kind from their `k` and `v`. Their `s` is `v` in `width` digits.
pub fn rows(kind: RowKind, pairs: impl Iterator<Item = (i64, i64)>, width: usize) -> StreamRecord {
    let (keys, values): (Vec<i64>, Vec<i64>) = pairs.unzip();
    let texts = values.iter().map(|value| {
        let digits = value.to_string();
        "0".repeat(width.saturating_sub(digits.len())) + &digits
    });
    let texts = Arc::new(StringArray::from_iter_values(texts));
    let kinds = vec![kind; keys.len()];
    let arrays: Vec<ArrayRef> =
        vec![Arc::new(Int64Array::from(keys)), Arc::new(Int64Array::from(values)), texts];
    record_of(RecordBatch::try_new(columns(), arrays).unwrap(), kinds)
}

/// Pushes a record, drops the output as it is pulled, and counts its rows.
pub fn drain(operator: &mut Operator, input: usize, record: &StreamRecord) -> usize {
    operator.push(input, record).unwrap();
    let elements = std::iter::from_fn(|| operator.pull().unwrap());
    elements
        .map(
            |it| {
                if let rowkind::StreamElement::Record(record) = it { record.num_rows() } else { 0 }
            },
        )
        .sum()
}

pub fn chunks(mut checkpoint: Checkpoint) -> Vec<Chunk> {
    std::iter::from_fn(|| checkpoint.next_chunk().unwrap()).collect()
}

pub fn bytes_of(chunks: &[Chunk]) -> usize {
    chunks.iter().map(|chunk| chunk.bytes.len()).sum()
}

pub fn restore<'a>(
    operator: &mut Operator,
    chunks: impl IntoIterator<Item = &'a Chunk>,
) -> Result<()> {
    chunks.into_iter().try_for_each(|chunk| operator.restore(0, 127, &chunk.bytes))?;
    operator.finish_restore()
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let error = result.err().expect("a refusal");
    assert!(words.iter().all(|word| error.message().contains(word)), "{error}");
}

//! Short ways to make a decoder and to look at its rows.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use rowkind::cdc::Decoder;
use rowkind::{Error, StreamRecord};
use serde_json::{Value, json};

pub const NO_ROWS: [&str; 0] = [];

pub fn schema(columns: &[(&str, DataType)]) -> SchemaRef {
    let fields = columns.iter().map(|(name, data_type)| Field::new(*name, data_type.clone(), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub fn id_and_name() -> SchemaRef {
    schema(&[("id", DataType::Int32), ("name", DataType::Utf8)])
}

pub fn instant(unit: TimeUnit) -> DataType {
    DataType::Timestamp(unit, Some("+00:00".into()))
}

pub fn list(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

pub fn map(value: DataType) -> DataType {
    let (key, value) = (Field::new("key", DataType::Utf8, false), Field::new("value", value, true));
    Field::new_map("", "entries", key, value, false, true).data_type().clone()
}

pub fn try_decoder(format: &str, mut options: Value, schema: SchemaRef) -> Result<Decoder, Error> {
    options["format"] = json!(format!("{format}-json"));
    Decoder::new(&options.to_string(), schema)
}

pub fn decoder(format: &str, options: Value, schema: SchemaRef) -> Decoder {
    try_decoder(format, options, schema).unwrap()
}

/// A decoder of `id_and_name` whose spec names its format.
pub fn decoder_of(spec: Value) -> Decoder {
    Decoder::new(&spec.to_string(), id_and_name()).unwrap()
}

/// Each row's values, as Arrow displays them.
pub fn cells(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new().with_null("null");
    let columns: Vec<_> = batch
        .columns()
        .iter()
        .map(|column| ArrayFormatter::try_new(column, &options).unwrap())
        .collect();
    let row = |row| {
        columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join(" ")
    };
    (0..batch.num_rows()).map(row).collect()
}

/// Lines such as `+I 1 a`.
pub fn lines(record: &StreamRecord) -> Vec<String> {
    let rows = cells(record.value()).into_iter().enumerate();
    rows.map(|(row, cells)| format!("{} {cells}", record.kinds().get(row).short_string())).collect()
}

/// Pushes messages that must be accepted, and flushes.
#[track_caller]
pub fn rows(decoder: &mut Decoder, messages: &[&str]) -> Vec<String> {
    for message in messages {
        decoder.push(b"", message.as_bytes()).unwrap();
    }
    lines(&decoder.flush().unwrap())
}

/// Pushes a message that must be refused, with each of `words` in the error, and add no row.
#[track_caller]
pub fn refuses(decoder: &mut Decoder, message: impl AsRef<[u8]>, words: &[&str]) -> Error {
    let pending = decoder.pending_rows();
    let error = decoder.push(b"", message.as_ref()).unwrap_err();
    assert_mentions(&error, words);
    assert_eq!(decoder.pending_rows(), pending);
    error
}

#[track_caller]
pub fn assert_mentions(error: &Error, words: &[&str]) {
    for word in words {
        assert!(error.message().contains(word), "no {word:?} in: {error}");
    }
}

#[track_caller]
pub fn counter(decoder: &Decoder, name: &str) -> u64 {
    decoder.counters().into_iter().find(|(known, _)| *known == name).unwrap().1
}

/// The schema of an Avro record.
pub fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields = fields.iter().map(|(name, written)| json!({"name": name, "type": written}));
    json!({"type": "record", "name": name, "fields": fields.collect::<Vec<_>>()})
}

/// `body` behind a zero byte and a schema's id.
pub fn message(id: u8, body: &[u8]) -> Vec<u8> {
    [&[0, 0, 0, 0, id], body].concat()
}

pub fn struct_of(fields: &[(&str, DataType)]) -> DataType {
    DataType::Struct(schema(fields).fields().clone())
}

//! Builds records from text or numbers, and reads an operator's output back as text.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use rowkind::operator::Operator;
use rowkind::{ChangelogBatch, RowKind, StreamElement, StreamRecord};
use serde_json::Value;

/// A kind, and each value as text.
pub type Change = (RowKind, Vec<String>);

/// A schema from `name type, name type`.
pub fn schema(columns: &str) -> SchemaRef {
    let field = |column: &str| {
        let (name, data_type) = column.trim().split_once(' ').unwrap();
        let data_type = match data_type {
            "string" => DataType::Utf8,
            "int" => DataType::Int32,
            "bigint" => DataType::Int64,
            "double" => DataType::Float64,
            other => other.replace(';', ",").parse().unwrap(),
        };
        Field::new(name, data_type, true)
    };
    Arc::new(Schema::new(columns.split(',').map(field).collect::<Vec<_>>()))
}

pub fn operator(spec: &Value, inputs: &[SchemaRef]) -> Operator {
    Operator::new(&spec.to_string(), inputs).unwrap()
}

/// `spec` with one more field.
pub fn with(spec: &Value, field: &str, value: impl Into<Value>) -> Value {
    let mut spec = spec.clone();
    spec[field] = value.into();
    spec
}

/// A change from `+I a 1`.
pub fn change(text: &str) -> Change {
    let mut words = text.split_whitespace();
    let kind = words.next().unwrap();
    let kind = RowKind::ALL.into_iter().find(|known| known.short_string() == kind).unwrap();
    (kind, words.map(String::from).collect())
}

pub fn show((kind, values): &Change) -> String {
    format!("{kind} {}", values.join(" "))
}

pub fn record_of(value: RecordBatch, kinds: impl IntoIterator<Item = RowKind>) -> StreamRecord {
    StreamRecord::new("source", ChangelogBatch::new(value, kinds.into_iter().collect()).unwrap())
}

pub fn record(schema: &SchemaRef, changes: &[Change]) -> StreamRecord {
    let column = |(index, field): (usize, &Arc<Field>)| {
        let texts = changes.iter().map(|(_, values)| Some(&values[index]).filter(|v| *v != "null"));
        let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
        arrow_cast::cast_with_options(&StringArray::from_iter(texts), field.data_type(), &strict)
            .unwrap()
    };
    let columns = schema.fields().iter().enumerate().map(column).collect();
    record_of(RecordBatch::try_new(schema.clone(), columns).unwrap(), changes.iter().map(|c| c.0))
}

/// Rows of one kind, in which every column holds the row's number.
pub fn numbered(
    schema: &SchemaRef,
    kind: RowKind,
    numbers: impl Iterator<Item = i64>,
) -> StreamRecord {
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(numbers));
    let columns =
        schema.fields().iter().map(|f| arrow_cast::cast(&numbers, f.data_type()).unwrap());
    record_of(
        RecordBatch::try_new(schema.clone(), columns.collect()).unwrap(),
        vec![kind; numbers.len()],
    )
}

fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        flat => flat,
    }
}

pub fn changes_of(record: &StreamRecord) -> Vec<Change> {
    let options = FormatOptions::new().with_null("null");
    // Arrow's formatter knows zones only as offsets.
    let with_offset = |column: &ArrayRef| match value_type(column.data_type()) {
        DataType::Timestamp(unit, Some(zone)) if **zone == *"UTC" => {
            arrow_cast::cast(column, &DataType::Timestamp(*unit, Some("+00:00".into()))).unwrap()
        }
        _ => column.clone(),
    };
    let columns: Vec<_> = record.value().columns().iter().map(with_offset).collect();
    let columns: Vec<_> =
        columns.iter().map(|c| ArrayFormatter::try_new(c, &options).unwrap()).collect();
    let values = |row| columns.iter().map(|column| column.value(row).to_string()).collect();
    (0..record.num_rows()).map(|row| (record.kinds().get(row), values(row))).collect()
}

pub fn pull_records(operator: &mut Operator) -> Vec<StreamRecord> {
    let records =
        std::iter::from_fn(|| operator.pull().unwrap()).filter_map(|element| match element {
            StreamElement::Record(record) => Some(record),
            _ => None,
        });
    records.collect()
}

pub fn pull_changes(operator: &mut Operator) -> Vec<Change> {
    pull_records(operator).iter().flat_map(changes_of).collect()
}

/// Pushes a record, and pulls all that comes of it.
pub fn feed(operator: &mut Operator, input: usize, record: &StreamRecord) -> Vec<Change> {
    operator.push(input, record).unwrap();
    pull_changes(operator)
}

/// Pushes `+I a 1, -D a 1`, and gives the output in that form.
pub fn say(operator: &mut Operator, input: usize, schema: &SchemaRef, changes: &str) -> String {
    let changes: Vec<_> = changes.split(',').map(change).collect();
    feed(operator, input, &record(schema, &changes)).iter().map(show).collect::<Vec<_>>().join(", ")
}

pub fn counter(operator: &Operator, name: &str) -> u64 {
    operator.counters().into_iter().find(|(known, _)| *known == name).unwrap().1
}

/// Gives a snapshot that has been altered its right checksum.
pub fn with_checksum(mut snapshot: Vec<u8>) -> Vec<u8> {
    let end = snapshot.len() - 8;
    let checksum = u64::from(crc32fast::hash(&snapshot[..end]));
    snapshot[end..].copy_from_slice(&checksum.to_le_bytes());
    snapshot
}

/// One spec of each stateful operator, with the schemas of its inputs.
pub fn stateful_specs() -> Vec<(Value, Vec<SchemaRef>)> {
    let input = schema("k string, v bigint, s string");
    let one = |spec: &str| (serde_json::from_str(spec).unwrap(), vec![input.clone()]);
    let join = r#"{"operator": "temporal_join", "left_key_columns": ["k"], "right_key_columns": ["k"],
        "left_time": "v", "right_time": "v", "join_type": "LEFT"}"#;
    vec![
        one(r#"{"operator": "normalize", "key_columns": ["k"]}"#),
        one(r#"{"operator": "group_aggregate", "key_columns": ["k"], "aggregates": [
            {"function": "COUNT"}, {"function": "SUM", "column": "v"}, {"function": "MIN", "column": "v"},
            {"function": "MAX", "column": "s"}, {"function": "COUNT", "column": "s", "distinct": true}]}"#),
        one(r#"{"operator": "upsert_materialize", "key_columns": ["k"]}"#),
        one(r#"{"operator": "validate", "key_columns": ["k"]}"#),
        (one(join).0, vec![input.clone(), input.clone()]),
    ]
}

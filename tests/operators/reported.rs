//! The operators' cases in `../shared/reported.json`: faults that people reported in other systems.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Float64Array, Int64Array, ListArray, RecordBatch, StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use rowkind::operator::Operator;
use rowkind::{Result, StreamElement};
use serde_json::Value;

use crate::common::{printed, shared};
use crate::harness::{change, counter, operator, record_of};
use crate::script::describe;

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn field(column: &Value) -> Field {
    Field::new(column[0].as_str().unwrap(), data_type(&column[1]), true)
}

fn data_type(described: &Value) -> DataType {
    match described.as_str().or(described[0].as_str()).unwrap() {
        "string" => DataType::Utf8,
        "int32" => DataType::Int32,
        "int64" => DataType::Int64,
        "double" => DataType::Float64,
        "list" => DataType::new_list(data_type(&described[1]), true),
        "struct" => DataType::Struct(items(described)[1..].iter().map(field).collect()),
        other => panic!("unknown type {other}"),
    }
}

fn schemas(inputs: &Value) -> Vec<SchemaRef> {
    let schema = |columns| Arc::new(Schema::new(Vec::from_iter(items(columns).iter().map(field))));
    items(inputs).iter().map(schema).collect()
}

fn array(data_type: &DataType, values: Vec<&Value>) -> ArrayRef {
    let nulls = Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
    let bits = |value: &Value| u64::from_str_radix(value["bits"].as_str()?, 16).ok();
    match data_type {
        DataType::Utf8 => Arc::new(StringArray::from_iter(values.iter().map(|it| it.as_str()))),
        DataType::Float64 => {
            let number = |value: &&Value| bits(value).map(f64::from_bits).or(value.as_f64());
            Arc::new(Float64Array::from_iter(values.iter().map(number)))
        }
        DataType::List(item) => {
            let offsets = OffsetBuffer::from_lengths(values.iter().map(|list| items(list).len()));
            let all = array(item.data_type(), values.into_iter().flat_map(items).collect());
            Arc::new(ListArray::new(item.clone(), offsets, all, nulls))
        }
        DataType::Struct(fields) => {
            let child = |it: &Arc<Field>| {
                array(it.data_type(), values.iter().map(|row| &row[it.name()]).collect())
            };
            Arc::new(StructArray::new(fields.clone(), fields.iter().map(child).collect(), nulls))
        }
        _ => {
            arrow_cast::cast(&Int64Array::from_iter(values.iter().map(|it| it.as_i64())), data_type)
                .unwrap()
        }
    }
}

struct Run {
    spec: Value,
    inputs: Vec<SchemaRef>,
    operator: Operator,
}

impl Run {
    fn call(&mut self, step: &Value) -> Result<()> {
        let input = step["input"].as_u64().unwrap_or(0) as usize;
        if let Some(rows) = step["rows"].as_array() {
            let schema = &self.inputs[input];
            let columns = schema.fields().iter().zip(1..).map(|(field, at): (_, usize)| {
                array(field.data_type(), rows.iter().map(|row| &row[at]).collect())
            });
            let batch = RecordBatch::try_new(schema.clone(), columns.collect()).unwrap();
            let kinds = rows.iter().map(|row| change(row[0].as_str().unwrap()).0);
            self.operator.push(input, &record_of(batch, kinds))
        } else if let Some(time) = step["watermark"].as_i64() {
            self.operator.push_watermark(input, time)
        } else if let Some(is_idle) = step["idle"].as_bool() {
            self.operator.push_status(input, is_idle)
        } else if let Some(time) = step["clock"].as_i64() {
            self.operator.set_time(time)
        } else if let Some(changes) = step["restore"].as_object() {
            let snapshot = self.operator.snapshot(0, 127)?;
            self.spec = changes.get("spec").unwrap_or(&self.spec).clone();
            self.inputs = changes.get("inputs").map_or(self.inputs.clone(), schemas);
            self.operator = operator(&self.spec, &self.inputs);
            self.operator.restore(0, 127, &snapshot)
        } else {
            assert_eq!(step["finish"], true, "unknown step {step}");
            self.operator.finish(input)
        }
    }

    fn output(&mut self) -> Vec<String> {
        let lines = |element| match element {
            StreamElement::Record(record) => printed(&record),
            other => describe(other),
        };
        std::iter::from_fn(|| self.operator.pull().unwrap()).flat_map(lines).collect()
    }
}

fn check(case: &Value) {
    let (mut spec, inputs) = (case["spec"].clone(), schemas(&case["inputs"]));
    // The case expects the watermark at the row's own time, where the default is 1 ms behind it.
    if case["name"] == "null-time-delete" {
        spec["delay_ms"] = 0.into();
    }
    let mut run = Run { operator: operator(&spec, &inputs), spec, inputs };
    for step in items(&case["steps"]) {
        assert!(step["refused"].is_null() && step["any_order"].is_null(), "unknown step {step}");
        run.call(step).unwrap_or_else(|error| panic!("{step}: {error}"));
        assert_eq!(run.output(), items(&step["gives"]), "{step}");
        for (name, count) in step["counters"].as_object().into_iter().flatten() {
            assert_eq!(*count, counter(&run.operator, name), "{name} after {step}");
        }
    }
}

#[test]
fn no_reported_fault_of_an_operator_is_shared() {
    let Some(path) = shared("reported.json") else { return };
    let all: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let cases =
        Vec::from_iter(items(&all).iter().filter(|case| case["spec"]["operator"].is_string()));
    assert!(cases.len() >= 7);
    let failed = cases.into_iter().filter(|case| std::panic::catch_unwind(|| check(case)).is_err());
    assert_eq!(Vec::from_iter(failed.map(|case| case["name"].as_str().unwrap())), [""; 0]);
}

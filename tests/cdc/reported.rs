//! The message cases of `../shared/reported.json`: faults that people met in other systems.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use regex_lite::Regex;
use rowkind::cdc::Decoder;
use serde_json::{Value, json};

use crate::common::{from_hex, printed, shared};
use crate::support::{counter, instant, list, map};

fn fields(pairs: &[Value]) -> Vec<Field> {
    pairs.iter().map(|it| Field::new(it[0].as_str().unwrap(), data_type(&it[1]), true)).collect()
}

fn data_type(name: &Value) -> DataType {
    let parts = name.as_array().map_or(std::slice::from_ref(name), Vec::as_slice);
    match (parts[0].as_str().unwrap(), &parts[1..]) {
        ("int32", []) => DataType::Int32,
        ("int64", []) => DataType::Int64,
        ("double", []) => DataType::Float64,
        ("string", []) => DataType::Utf8,
        ("binary", []) => DataType::Binary,
        ("timestamp", [unit, zone]) if unit == "ms" && zone == "UTC" => {
            instant(TimeUnit::Millisecond)
        }
        ("list", [item]) => list(data_type(item)),
        ("map", [key, value]) if key == "string" => map(data_type(value)),
        ("struct", members) => DataType::Struct(fields(members).into()),
        _ => panic!("no such type: {name}"),
    }
}

fn joined(parts: &Value) -> Vec<u8> {
    let bytes = |part: &Value| match (part["text"].as_str(), part["hex"].as_str()) {
        (Some(text), _) => text.into(),
        (_, Some(digits)) => from_hex(digits),
        _ => part["json"].to_string().into(),
    };
    parts.as_array().into_iter().flatten().flat_map(bytes).collect()
}

fn call(decoder: &mut Decoder, step: &Value) -> rowkind::Result<Value> {
    match step.get("schema") {
        Some(added) => decoder.add_schema(added[0].as_i64().unwrap() as i32, &added[1].to_string()),
        None => decoder.push(&joined(&step["key"]), &joined(&step["message"])),
    }?;
    Ok(printed(&decoder.flush()?).into())
}

#[test]
fn each_reported_message_gives_the_right_rows() {
    let Some(file) = shared("reported.json") else { return };
    let mut cases: Vec<Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    cases.retain(|case| case["spec"].get("format").is_some());
    assert!(!cases.is_empty());
    for case in cases {
        let name = &case["name"];
        let columns = Arc::new(Schema::new(fields(case["inputs"][0].as_array().unwrap())));
        // A case may let its spec be refused, but the decoder takes them all.
        let mut decoder = Decoder::new(&case["spec"].to_string(), columns).unwrap();
        for step in case["steps"].as_array().unwrap() {
            match (call(&mut decoder, step), step["refused"].as_str(), step.get("gives")) {
                (Err(error), Some(words), _) => {
                    assert!(
                        Regex::new(words).unwrap().is_match(error.message()),
                        "{name}: {error}"
                    );
                }
                (Ok(rows), _, Some(expected)) => assert_eq!(rows, *expected, "{name}"),
                (Ok(rows), None, None) => assert_eq!(rows, json!([]), "{name}"),
                (outcome, ..) => panic!("{name}: {outcome:?}"),
            }
            for (counted, expected) in step["counters"].as_object().into_iter().flatten() {
                assert_eq!(counter(&decoder, counted), *expected, "{name}: {counted}");
            }
        }
    }
}

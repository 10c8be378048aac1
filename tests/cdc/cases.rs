//! Files of small cases, each with a spec, columns, messages and the printed rows or a refusal.

use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use rowkind::cdc::Decoder;
use serde_json::Value;

use crate::common::{from_hex, printed, shared};
use crate::support::assert_mentions;

/// Reads a type as pyarrow or as arrow-rs spells it.
fn data_type(name: &str) -> DataType {
    let name = if name == "string" { "utf8" } else { name };
    let name = name.replace('[', "(").replace("us]", "µs]").replace(']', ")");
    (name[..1].to_uppercase() + &name[1..]).parse().unwrap()
}

fn key_and_value(message: &Value) -> [Vec<u8>; 2] {
    let json = |value: &Value| if value.is_null() { vec![] } else { value.to_string().into() };
    let hex = |text: &Value| from_hex(text.as_str().unwrap());
    match (message.get("$key_hex"), message.get("$key")) {
        (Some(key), _) => [hex(key), hex(&message["$value_hex"])],
        (_, Some(key)) => [json(key), json(&message["$value"])],
        _ => [vec![], json(message)],
    }
}

/// Schemas are added only when the decoder asks for them, as a host would fetch them.
fn run(case: &Value) -> rowkind::Result<Vec<String>> {
    let fields = case["columns"].as_array().unwrap().iter().map(|column| {
        Field::new(column[0].as_str().unwrap(), data_type(column[1].as_str().unwrap()), true)
    });
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let mut decoder = Decoder::new(&case["spec"].to_string(), schema)?;
    for [key, value] in case["messages"].as_array().unwrap().iter().map(key_and_value) {
        while let Err(error) = decoder.push(&key, &value) {
            let Some(id) = error.detail("schema_id") else { return Err(error) };
            decoder.add_schema(id.parse().unwrap(), &case["schemas"][id].to_string())?;
        }
    }
    Ok(printed(&decoder.flush()?))
}

fn check(file: &Path) {
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        match (run(&case), case["refused"].as_str()) {
            (Err(error), Some(word)) => assert_mentions(&error, &[word]),
            (Ok(rows), None) => assert_eq!(Value::from(rows), case["rows"], "{}", case["about"]),
            (outcome, _) => panic!("{}: {outcome:?}", case["about"]),
        }
    }
}

#[test]
fn messages_as_producers_really_write_them() {
    let Some(file) = shared("messages.json") else { return };
    check(&file);
}

/// `producers/run` writes the file.
#[test]
fn messages_that_flink_and_debezium_wrote() {
    check(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cdc/producers/messages.json"));
}

//! Avro schemas that refer to others or to themselves, unions of records, and readers' schemas. The
//! bytes and the results follow Avro's specification.

use arrow_schema::DataType::{self, *};
use arrow_schema::TimeUnit::Microsecond;
use rowkind::Status;
use rowkind::cdc::Decoder;
use serde_json::{Value, json};

use crate::support::*;

fn rows_of(columns: &[(&str, DataType)], writer: &Value, reader: Option<Value>) -> Decoder {
    let mut spec = json!({"format": "avro-confluent"});
    if let Some(reader) = reader {
        spec["avro-confluent.schema"] = json!(reader.to_string());
    }
    let mut decoder = Decoder::new(&spec.to_string(), schema(columns)).unwrap();
    decoder.add_schema(1, &writer.to_string()).unwrap();
    decoder
}

#[track_caller]
fn read(decoder: &mut Decoder, id: u8, body: &[u8]) -> String {
    decoder.push(b"", &message(id, body)).unwrap();
    rows(decoder, &[]).join("; ")
}

#[test]
fn a_reference_is_to_the_version_that_was_added_last() {
    let value = |fields: &[(&str, Value)]| record("shop.orders.Value", fields).to_string();
    let first = value(&[("id", json!("int"))]);
    let second = value(&[("name", json!("string")), ("id", json!("int"))]);
    let fields = [("after", json!(["null", "Value"])), ("op", json!("string"))];
    let envelope = record("shop.orders.Envelope", &fields).to_string();
    let mut decoder = decoder_of(json!({"format": "debezium-avro-confluent"}));
    let error = decoder.add_schema(3, &envelope).unwrap_err();
    assert_mentions(&error, &["schema 3", "'shop.orders.Value'", "refers to first"]);
    for (id, text) in
        [(1, &first), (3, &envelope), (2, &second), (4, &envelope), (1, &first), (5, &envelope)]
    {
        decoder.add_schema(id, text).unwrap();
    }
    assert_eq!(read(&mut decoder, 3, b"\x02\x02\x02c"), "+I 1 null");
    assert_eq!(read(&mut decoder, 4, b"\x02\x02a\x04\x02c"), "+I 2 a");
    assert_eq!(read(&mut decoder, 5, b"\x02\x06\x02c"), "+I 3 null");
}

#[test]
fn a_refused_schema_defines_no_name() {
    let mut decoder = decoder_of(json!({"format": "avro-confluent"}));
    let broken = record("Outer", &[("a", record("Inner", &[])), ("b", json!("Absent"))]);
    assert_mentions(&decoder.add_schema(1, &broken.to_string()).unwrap_err(), &["'Absent'"]);
    assert_mentions(&decoder.add_schema(1, r#""Inner""#).unwrap_err(), &["'Inner'"]);
}

#[test]
fn a_type_that_contains_itself_is_read_as_far_as_the_columns_go() {
    let day = json!({"type": "int", "logicalType": "date"});
    let post = record("Post", &[("day", day), ("parent", json!(["null", "Post"]))]);
    let thread = |posts: usize| [b"\x02\x02".repeat(posts - 1), b"\x04\0".to_vec()].concat();
    let parent = struct_of(&[("parent", struct_of(&[("day", Utf8)]))]);
    let mut structs = rows_of(&[("parent", parent)], &post, None);
    assert_eq!(read(&mut structs, 1, &thread(3)), "+I {parent: {day: 1970-01-03}}");
    assert_eq!(read(&mut structs, 1, &thread(128)), "+I {parent: {day: 1970-01-02}}");

    let mut text = rows_of(&[("parent", Utf8)], &post, Some(post.clone()));
    assert_eq!(read(&mut text, 1, &thread(3)), r#"+I {"day":1,"parent":{"day":2,"parent":null}}"#);
    assert_eq!(read(&mut text, 1, &thread(128)).matches("day").count(), 127);
    let error = refuses(&mut text, message(1, &thread(1_000_000)), &["limit of 128"]);
    assert_eq!(error.status(), Status::LimitExceeded);

    let endless = record("Loop", &[("id", json!("null")), ("again", json!("Loop"))]);
    refuses(&mut rows_of(&[("id", Int32)], &endless, None), message(1, b""), &["limit of 128"]);
}

#[test]
fn a_schema_may_nest_128_levels() {
    let nested = |levels: usize| {
        let opening = |level| {
            format!(r#"["null",{{"type":"record","name":"T{level}","fields":[{{"name":"a","type":"#)
        };
        (0..levels).map(opening).collect::<String>() + r#""int""# + &"}]}]".repeat(levels)
    };
    let mut decoder = rows_of(&[("a", Utf8)], &json!("null"), None);
    decoder.add_schema(2, &nested(128)).unwrap();
    let expected = format!("+I {}1{}", r#"{"a":"#.repeat(127), "}".repeat(127));
    assert_eq!(read(&mut decoder, 2, &[2; 129]), expected);
    for text in [nested(129), "[".repeat(1 << 20)] {
        let error = decoder.add_schema(3, &text).unwrap_err();
        assert_eq!(error.status(), Status::LimitExceeded, "{error}");
    }
}

#[test]
fn each_branch_of_a_union_keeps_its_logical_types() {
    let time = |unit: &str| json!({"type": "long", "logicalType": format!("timestamp-{unit}")});
    let events = json!([
        "null",
        record("A", &[("at", time("millis"))]),
        record("B", &[("at", time("micros"))])
    ]);
    let at = || Timestamp(Microsecond, None);
    let writer = record("Row", &[("v", json!({"type": "array", "items": events}))]);
    assert_eq!(
        read(
            &mut rows_of(&[("v", list(struct_of(&[("at", at())])))], &writer, None),
            1,
            b"\x04\x02\x02\x04\x02\0"
        ),
        "+I [{at: 1970-01-01T00:00:00.001}, {at: 1970-01-01T00:00:00.000001}]"
    );
    for (written, column, body, expected) in [
        (
            json!({"type": "array", "items": time("millis")}),
            list(at()),
            &b"\x02\x02\x02\0"[..],
            "[1970-01-01T00:00:00.001]",
        ),
        (
            json!({"type": "map", "values": time("millis")}),
            map(at()),
            b"\x02\x02\x02k\x02\0",
            "{k: 1970-01-01T00:00:00.001}",
        ),
        (
            json!({"type": "map", "values": time("millis")}),
            struct_of(&[("k", at())]),
            b"\x02\x02\x02k\x02\0",
            "{k: 1970-01-01T00:00:00.001}",
        ),
    ] {
        let writer = record("Row", &[("v", json!(["string", written]))]);
        assert_eq!(
            read(&mut rows_of(&[("v", column)], &writer, None), 1, body),
            format!("+I {expected}")
        );
    }
}

#[test]
fn unions_within_unions_take_no_time_to_speak_of() {
    let either = json!(["null", "A", "B"]);
    let writer = record("A", &[("v", json!(["null", "A", record("B", &[("v", either)])]))]);
    let column = (0..60).fold(Null, |inner, _| struct_of(&[("v", inner)]));
    assert_eq!(read(&mut rows_of(&[("v", column)], &writer, None), 1, b"\x04\0"), "+I {v: null}");
}

#[test]
fn a_readers_schema_gives_its_defaults() {
    let price = json!({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2});
    let mut place = record("Place", &[("x", json!("float")), ("open", json!("boolean"))]);
    place["fields"][1]["default"] = json!(true);
    for (written, default, column, expected) in [
        (json!("long"), json!(-300), Int64, "-300"),
        (json!("double"), json!(1.5), Float64, "1.5"),
        (json!(["null", "int"]), json!(null), Int32, "null"),
        (json!(["string", "null"]), json!("é"), Utf8, "é"),
        (json!({"type": "int", "logicalType": "date"}), json!(1), Utf8, "1970-01-02"),
        (price, json!("\u{4}\u{e2}"), Decimal128(4, 2), "12.50"),
        (json!({"type": "fixed", "name": "F", "size": 1}), json!("ÿ"), Binary, "ff"),
        (json!({"type": "enum", "name": "E", "symbols": ["A", "B"]}), json!("B"), Utf8, "B"),
        (json!({"type": "array", "items": "int"}), json!([1, 2]), list(Int32), "[1, 2]"),
        (json!({"type": "map", "values": "int"}), json!({"a": 1}), map(Int32), "{a: 1}"),
        (place, json!({"x": 2}), Utf8, r#"{"x":2.0,"open":true}"#),
    ] {
        let mut reader = record("Row", &[("v", written), ("id", json!("int"))]);
        reader["fields"][0]["default"] = default;
        let writer = record("Row", &[("id", json!("int"))]);
        let mut decoder = rows_of(&[("id", Int32), ("v", column)], &writer, Some(reader));
        assert_eq!(read(&mut decoder, 1, b"\x02"), format!("+I 1 {expected}"));
    }
}

#[test]
fn a_readers_field_that_nothing_fills_is_refused() {
    let writer = record("Row", &[("id", json!("int"))]);
    for (written, default, cause) in [
        (json!("int"), None, "no default"),
        (json!("int"), Some(json!("x")), "does not fit"),
        (json!("Row"), Some(json!({})), "does not fit"),
    ] {
        let mut reader = record("Row", &[("v", written)]);
        default.into_iter().for_each(|default| reader["fields"][0]["default"] = default);
        let mut decoder = rows_of(&[("v", Utf8)], &writer, Some(reader));
        refuses(&mut decoder, message(1, b"\x02"), &["field 'v'", "reader's", cause]);
    }
    let spec = json!({"format": "avro-confluent", "avro-confluent.schema": "{"});
    let error = Decoder::new(&spec.to_string(), id_and_name()).err().unwrap();
    assert_mentions(&error, &["option 'schema'", "not JSON"]);
}

#[test]
fn a_readers_aliases_hold_in_change_events_and_keys() {
    let sizes = |symbols: Value| json!({"type": "enum", "name": "E", "symbols": symbols, "default": "OTHER"});
    let event = |row| record("Event", &[("after", json!(["null", row])), ("op", json!("string"))]);
    let renamed = |mut schema: Value, old_names: &[&str]| {
        for (index, name) in old_names.iter().enumerate() {
            schema["fields"][index]["aliases"] = json!([name]);
        }
        schema
    };
    let row = record("New", &[("id", json!("long")), ("name", sizes(json!(["S", "OTHER"])))]);
    let mut decoder = decoder_of(json!({
        "format": "debezium-avro-confluent",
        "changelog-mode": "upsert",
        "debezium-avro-confluent.schema": event(renamed(row, &["no", "size"])).to_string(),
        "key.avro-confluent.schema": renamed(record("Key", &[("id", json!("int"))]), &["pk"]).to_string(),
    }));
    let old_row = record("Old", &[("no", json!("int")), ("size", sizes(json!(["XL", "S"])))]);
    decoder.add_schema(1, &event(old_row).to_string()).unwrap();
    decoder.add_schema(2, &record("Key", &[("pk", json!("int"))]).to_string()).unwrap();
    assert_eq!(read(&mut decoder, 1, b"\x02\x02\x02\x02c"), "+I 1 S");
    assert_eq!(read(&mut decoder, 1, b"\x02\x04\0\x02c"), "+I 2 OTHER");
    decoder.push(&message(2, b"\x04"), b"").unwrap();
    assert_eq!(rows(&mut decoder, &[]), ["-D 2 null"]);
}

#[test]
fn a_readers_logical_type_is_only_for_a_fixed_of_its_size() {
    let row = |fixed| record("Row", &[("a", fixed)]);
    let writer = row(json!({"type": "fixed", "name": "F", "size": 4}));
    for (logical, size) in [("duration", 12), ("uuid", 16)] {
        let reader =
            row(json!({"type": "fixed", "name": "F", "size": size, "logicalType": logical}));
        let [with, without] = [Some(reader), None].map(|reader| {
            let mut decoder = rows_of(&[("a", Utf8)], &writer, reader);
            let pushed = decoder.push(b"", &message(1, b"abcd"));
            pushed.map(|_| rows(&mut decoder, &[])).map_err(|error| error.to_string())
        });
        assert_eq!(with, without, "{logical}");
    }
}

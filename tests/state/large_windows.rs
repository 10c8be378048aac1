//! A window over many rows fires within the memory limit.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use rowkind::RowKind::{self, Delete, Insert};
use rowkind::StreamRecord;
use rowkind::operator::Operator;
use serde_json::{Value, json};

use crate::harness::{feed, operator, pull_changes, record_of, schema, with};
use crate::meters::{MIB, alone, resident_peak};

fn window(window: &Value, calls: Value) -> Value {
    json!({"operator": "window_aggregate", "key_columns": ["k"], "time_column": "t", "window": window, "aggregates": calls})
}

fn hop(size: i64, slide: i64) -> Value {
    json!({"type": "hop", "size_ms": size, "slide_ms": slide})
}

/// Rows from their key, time and value. Their `d` is the value too.
fn timed(kind: RowKind, rows: impl Iterator<Item = [i64; 3]>) -> StreamRecord {
    let rows = Vec::from_iter(rows);
    let column = |at: usize| Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row[at])));
    let doubles = Arc::new(Float64Array::from_iter_values(rows.iter().map(|row| row[2] as f64)));
    let arrays: Vec<ArrayRef> = vec![column(0), column(1), column(2), doubles];
    let batch = RecordBatch::try_new(schema("k bigint, t bigint, v bigint, d double"), arrays);
    record_of(batch.unwrap(), vec![kind; rows.len()])
}

fn new(spec: &Value) -> Operator {
    operator(spec, &[timed(Insert, std::iter::empty()).value().schema()])
}

#[test]
fn a_large_window_fires_without_a_copy_of_its_values() {
    const ROWS: i64 = if cfg!(debug_assertions) { 160_000 } else { 2_400_000 };
    alone(|| {
        let count = json!({"function": "COUNT", "column": "v", "distinct": true});
        let last = json!({"function": "LAST_VALUE", "column": "v"});
        let tumble = json!({"type": "tumble", "size_ms": 4});
        for (shape, call, expected) in
            [(&tumble, &last, ROWS - 1), (&hop(4, 1), &last, ROWS - 1), (&hop(4, 1), &count, ROWS)]
        {
            let mut windows = new(&window(shape, json!([call])));
            for first in (0..ROWS).step_by(8_000) {
                feed(
                    &mut windows,
                    0,
                    &timed(Insert, (first..first + 8_000).map(|v| [1, v % 4, v])),
                );
            }
            let mut output = Vec::new();
            let peak = resident_peak(|| {
                windows.push_watermark(0, 3).unwrap();
                output = pull_changes(&mut windows);
            });
            assert!(peak < 2 * MIB, "{peak}: {shape} {call}");
            assert_eq!(output.last().unwrap().1[1], expected.to_string());
        }
    });
}

#[test]
fn a_full_window_takes_the_retractions_of_its_own_rows() {
    let calls = json!([{"function": "COUNT", "column": "v", "distinct": true}, {"function": "MAX", "column": "v"}]);
    let others =
        [json!({"type": "tumble", "size_ms": 40}), json!({"type": "session", "gap_ms": 40})];
    for shape in others.iter().chain([&hop(40, 10)]) {
        let mut windows = new(&with(&window(shape, calls.clone()), "memory_limit_bytes", 300_000));
        let rows = |kind, values: std::ops::Range<i64>| timed(kind, values.map(|v| [1, v % 40, v]));
        let mut stored = 0;
        for step in [100, 1] {
            while windows.push(0, &rows(Insert, stored..stored + step)).is_ok() {
                stored += step;
            }
        }
        assert!(stored > 2_000);
        feed(&mut windows, 0, &rows(Delete, 1..stored));
        windows.push_watermark(0, 100).unwrap();
        assert_eq!(pull_changes(&mut windows)[0].1[1..3], ["1", "0"], "{shape}");
    }
}

#[test]
fn a_window_that_has_fired_leaves_its_memory_to_the_next_until_it_is_needed() {
    const KEYS: i64 = 8_000;
    let tumble = json!({"type": "tumble", "size_ms": 1});
    let join = json!({"operator": "window_join", "left_key_columns": ["k"], "right_key_columns": ["k"],
        "left_window_end": "t", "right_window_end": "t", "join_type": "SEMI"});
    for (spec, inputs) in
        [(window(&tumble, json!([{"function": "SUM", "column": "v"}])), 1), (join, 2)]
    {
        let schemas = vec![timed(Insert, std::iter::empty()).value().schema(); inputs];
        let add = |windows: &mut Operator, time: i64, keys: std::ops::Range<i64>| {
            for (first, input) in
                keys.step_by(500).flat_map(|it| (0..inputs).map(move |input| (it, input)))
            {
                feed(
                    windows,
                    input,
                    &timed(Insert, (first..first + 500).map(|k| [k, time, k + time])),
                );
            }
        };
        let fire = |windows: &mut Operator, time: i64| {
            (0..inputs).for_each(|input| windows.push_watermark(input, time).unwrap());
            let values = pull_changes(windows)
                .into_iter()
                .map(|(_, row)| row[inputs].parse::<i64>().unwrap());
            assert!(values.eq(time..time + KEYS), "{spec}");
        };
        let mut alone = operator(&spec, &schemas);
        add(&mut alone, 10, 0..KEYS);
        let whole = alone.memory_bytes();

        let mut windows = operator(&with(&spec, "memory_limit_bytes", whole * 3 / 2), &schemas);
        add(&mut windows, 10, 0..KEYS);
        add(&mut windows, 20, 0..500);
        fire(&mut windows, 10);
        assert!((whole * 3 / 4..=whole).contains(&windows.memory_bytes()), "{spec}");
        add(&mut windows, 20, 500..KEYS);
        add(&mut windows, 40, 0..500);
        fire(&mut windows, 20);
        // These fit only once the window at 40 has given up its room.
        add(&mut windows, 30, 0..KEYS);
        fire(&mut windows, 30);
        add(&mut windows, 40, 500..KEYS);
        fire(&mut windows, 40);
        assert_eq!(windows.memory_bytes(), 0, "{spec}");
    }
}

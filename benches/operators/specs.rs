//! The spec of each workload's operator or decoder. `Query.java` has the same as SQL.

use serde_json::{Value, json};

use crate::workload::{Mode, Window, Work, Workload};

const MINUTE_MS: i64 = 60_000;
/// Event time rises by 1 ms a row, so that a slice is about a round.
pub const SLICE_MS: i64 = 4 * MINUTE_MS;
/// In a hopping or a cumulating window.
const SLICES_PER_WINDOW: i64 = 4;
const SESSION_GAP_MS: i64 = 2 * MINUTE_MS;
/// The most by which the times of two rows differ if an interval join matches them.
const INTERVAL_MS: i64 = 2 * MINUTE_MS;
/// In the frame of an OVER. Nearly every key has more once the warm-up is over.
const PRECEDING_ROWS: usize = 4;

pub fn spec(workload: &Workload) -> String {
    let mut spec = plain_spec(workload);
    match workload.mode {
        Mode::Plain => {}
        Mode::MiniBatch => spec["mini_batch"] = true.into(),
        Mode::Ttl => spec["state_ttl_ms"] = (60 * MINUTE_MS).into(),
        Mode::Directory => spec["spill_directory"] = json!(std::env::temp_dir()),
        Mode::Spill { megabytes } => {
            spec["spill_directory"] = json!(std::env::temp_dir());
            spec["memory_limit_bytes"] = (megabytes * 1_000_000).into();
        }
    }
    spec.to_string()
}

fn plain_spec(workload: &Workload) -> Value {
    let keyed = |operator| json!({"operator": operator, "key_columns": ["k"]});
    let changelog = if workload.append_only() { "append" } else { "retract" };
    match workload.work {
        Work::Normalize => keyed("normalize"),
        Work::Aggregate | Work::AppendAggregate | Work::MinMax => json!({
            "operator": "group_aggregate", "key_columns": ["k"],
            "input_changelog": changelog, "aggregates": calls(workload),
        }),
        Work::Materialize => keyed("upsert_materialize"),
        Work::TemporalJoin => json!({
            "operator": "temporal_join",
            "left_key_columns": ["k"], "right_key_columns": ["rk"],
            "left_time": "t", "right_time": "rt",
        }),
        Work::Join => json!({
            "operator": "join", "left_key_columns": ["k"], "right_key_columns": ["rk"],
        }),
        Work::Deduplicate => json!({
            "operator": "deduplicate", "key_columns": ["k"], "order_column": "t",
        }),
        Work::TopThree | Work::TiedTopThree | Work::AppendTopThree => json!({
            "operator": "top_n", "key_columns": ["k"], "input_changelog": changelog,
            "order_by": [{"column": if workload.work == Work::TiedTopThree { "k" } else { "v0" }}],
            "rank_end": 3,
            "row_number_column": (!workload.append_only()).then_some("place"),
        }),
        Work::Window(kind) => json!({
            "operator": "window_aggregate", "key_columns": ["k"], "time_column": "t",
            "window": window(kind), "input_changelog": changelog, "aggregates": calls(workload),
        }),
        Work::IntervalJoin => json!({
            "operator": "interval_join",
            "left_key_columns": ["k"], "right_key_columns": ["rk"],
            "left_time": "t", "right_time": "rt",
            "lower_bound_ms": -INTERVAL_MS, "upper_bound_ms": INTERVAL_MS,
        }),
        Work::WindowJoin => json!({
            "operator": "window_join",
            "left_key_columns": ["k"], "right_key_columns": ["rk"],
            "left_window_end": "we", "right_window_end": "rwe",
        }),
        Work::WindowTopThree => json!({
            "operator": "window_top_n", "key_columns": ["k"], "window_end_column": "we",
            "order_by": [{"column": "v0"}], "rank_end": 3, "row_number_column": "place",
        }),
        Work::Over => json!({
            "operator": "over_aggregate", "key_columns": ["k"], "time_column": "t",
            "frame": {"type": "rows", "preceding": PRECEDING_ROWS}, "aggregates": calls(workload),
        }),
        Work::Debezium => json!({"format": "debezium-json"}),
        Work::DebeziumAvro => json!({"format": "debezium-avro-confluent"}),
    }
}

fn window(kind: Window) -> Value {
    let size = SLICES_PER_WINDOW * SLICE_MS;
    match kind {
        Window::Tumble => json!({"type": "tumble", "size_ms": SLICE_MS}),
        Window::Hop => json!({"type": "hop", "size_ms": size, "slide_ms": SLICE_MS}),
        Window::Cumulate => {
            json!({"type": "cumulate", "size_ms": size, "step_ms": SLICE_MS})
        }
        Window::Session => json!({"type": "session", "gap_ms": SESSION_GAP_MS}),
    }
}

fn calls(workload: &Workload) -> Vec<Value> {
    let call = |function: &str, column: usize, distinct: bool| {
        let (column, output) = (format!("v{column}"), format!("{function}{column}"));
        json!({"function": function, "column": column, "distinct": distinct, "output": output})
    };
    let columns = 0..workload.numbers;
    if workload.work == Work::MinMax {
        let three = |i| [call("MIN", i, false), call("MAX", i, false), call("COUNT", i, true)];
        columns.flat_map(three).collect()
    } else if workload.work == Work::Over {
        // Flink's operator emits a COUNT of the column with each SUM, asked for or not.
        columns.flat_map(|i| [call("COUNT", i, false), call("SUM", i, false)]).collect()
    } else {
        let count = json!({"function": "COUNT", "output": "n"});
        [count].into_iter().chain(columns.map(|i| call("SUM", i, false))).collect()
    }
}

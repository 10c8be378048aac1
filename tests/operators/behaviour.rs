//! What the shared cases do not reach: idle inputs, late rows, mini-batches, counters and the two
//! operators that Flink lacks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::BooleanArray;
use rowkind::Error;
use serde_json::json;

use crate::harness::{
    change, counter, feed, operator, pull_changes, pull_records, record, schema, stateful_specs,
};
use crate::script::run;

fn join(options: &str, calls: &str) -> rowkind::operator::Operator {
    run(&format!(
        r#"{{"operator": "temporal_join", "left_key_columns": ["k"], "right_key_columns": ["rk"],
            "left_time": "t", "right_time": "rt" {options}}}
        left: k string, t bigint
        right: rk string, rt bigint
        {calls}"#
    ))
}

#[test]
fn an_idle_input_does_not_hold_back_the_join() {
    join(
        "",
        "
        right +I a 1        =>
        left +I a 2, -U a 7 =>
        left watermark 5    =>
        right idle          => +I a 2 a 1, watermark 5
        left idle           => idle
        right active        => active
        right watermark 3   =>
        right watermark 7   => -U a 7 a 1, watermark 7
        left watermark 6    =>
        right finish        =>
        left finish         => watermark max
        left +I a 9         => error: input 0 has ended",
    );
}

#[test]
fn an_idle_input_stays_idle_when_the_other_is_over() {
    for end in ["finish", "watermark 9223372036854775807"] {
        let calls = format!(
            "
            right +I a 5        =>
            right {end}         =>
            left watermark 100  => watermark 100
            left idle           => idle
            left active         => active
            left +I a 150       =>
            left watermark 200  => +I a 150 a 5, watermark 200
            left idle           => idle
            left finish         => active, watermark max"
        );
        join(r#", "drop_late_rows": true"#, &calls);
    }
    join(
        "",
        "
        left watermark 9   =>
        right watermark 4  => watermark 4
        left idle          =>
        right finish       => watermark 9, idle",
    );
}

#[test]
fn inputs_that_are_all_idle_give_their_greatest_watermark_in_either_order() {
    let start = "
        right +I a 5        =>
        left +I a 70        =>
        left watermark 80   =>
        right watermark 30  => watermark 30";
    for rest in [
        "left idle   =>
         right idle  => +I a 70 a 5, watermark 80, idle",
        "right idle  => +I a 70 a 5, watermark 80
         left idle   => idle",
    ] {
        join("", &format!("{start}\n{rest}"));
    }
}

#[test]
fn the_end_releases_rows_that_came_after_the_greatest_watermark() {
    join(
        "",
        "
        right +I a 1                        =>
        right finish                        =>
        left watermark 9223372036854775807  => watermark max
        left idle                           =>
        left +I a 2                         =>
        left finish                         => +I a 2 a 1",
    );
}

#[test]
fn late_left_rows_are_counted_and_joined_or_dropped() {
    let calls = "
        right +I a 1, +U a 4         =>
        right watermark 99           =>
        left watermark 5             => watermark 5
        left +I a 2, +I a 5, +I a 6  =>
        left watermark 5             =>
        left watermark 6             =>";
    let joined = join(
        r#", "join_type": "LEFT""#,
        &format!("{calls} +I a 2 null null, +I a 5 a 4, +I a 6 a 4, watermark 6"),
    );
    let dropped = join(r#", "drop_late_rows": true"#, &format!("{calls} +I a 6 a 4, watermark 6"));
    assert_eq!([&joined, &dropped].map(|join| counter(join, "late_rows")), [2, 2]);
}

#[test]
fn a_null_key_meets_no_version() {
    let calls = "
        right +I null 1, +I a 1  =>
        left +I null 2, +I a 2   =>
        right finish             =>
        left finish              =>";
    let inner = join("", &format!("{calls} +I a 2 a 1, watermark max"));
    join(
        r#", "join_type": "LEFT""#,
        &format!("{calls} +I a 2 a 1, +I null 2 null null, watermark max"),
    );
    assert_eq!(counter(&inner, "keys"), 1);
}

#[test]
fn a_deleted_key_hides_late_versions_for_a_day_and_then_goes() {
    let calls = "
        right +I a 10, -D a 20, -D b 20, +I c 10, -D c 20, +I c 30  =>
        left watermark 999999999  =>
        right watermark 15        =>  watermark 15
        restart                   =>
        left watermark 999999999  =>
        right watermark 100       =>  watermark 100
        right +U b 12             =>
        left +I b 200             =>
        right watermark 86400019  =>  watermark 86400019";
    assert_eq!(counter(&join("", calls), "keys"), 3);
    let later = format!("{calls}\n right watermark 86400020 => watermark 86400020");
    assert_eq!(counter(&join("", &later), "keys"), 1);
}

#[test]
fn a_key_that_was_deleted_takes_its_turn_by_its_new_rows() {
    join(
        "",
        "
        right -D a 0                         =>
        left watermark 5                     =>
        right watermark 5                    =>  watermark 5
        right +I a 90000002, +I b 90000001   =>
        left +I a 90000003, +I b 90000003    =>
        right finish                         =>
        left finish  =>  +I b 90000003 b 90000001, +I a 90000003 a 90000002, watermark max",
    );
}

#[test]
fn timers_and_the_order_of_arrival_survive_a_snapshot() {
    join("", "
        right +I a 0, +I b 0, +I c 0, +I d 0  =>
        right watermark 99                    =>
        left watermark 0                      => watermark 0
        left +I c 5, +I a 7, +I d 5, +I a 6   =>
        restart                               =>
        left +I b 5, +I c 3                   =>
        left watermark 0                      =>
        left watermark 9  => +I c 5 c 0, +I c 3 c 0, +I d 5 d 0, +I b 5 b 0, +I a 7 a 0, +I a 6 a 0, watermark 9");
}

#[test]
fn a_failed_join_condition_loses_no_row() {
    let (spec, inputs) = stateful_specs().pop().unwrap();
    let (mut join, fails) = (operator(&spec, &inputs), Arc::new(AtomicBool::new(true)));
    let failing = fails.clone();
    let condition = move |_: &_| match failing.load(Ordering::Relaxed) {
        true => Err(Error::invalid_data("division by zero")),
        false => Ok(BooleanArray::from(vec![Some(true), None])),
    };
    join.set_join_condition(Box::new(condition)).unwrap();
    feed(&mut join, 1, &record(&inputs[1], &[change("+I a 1 r")]));
    feed(&mut join, 0, &record(&inputs[0], &["+I a 2 x", "+I b 2 y", "+I a 3 z"].map(change)));
    join.finish(1).unwrap();
    assert!(join.finish(0).unwrap_err().message().contains("division by zero"));
    assert!(join.pull().unwrap().is_none());
    fails.store(false, Ordering::Relaxed);
    join.finish(0).unwrap();
    let expected = ["+I a 2 x a 1 r", "+I a 3 z null null null", "+I b 2 y null null null"];
    assert_eq!(pull_changes(&mut join), expected.map(change));
}

#[test]
fn a_mini_batch_changes_each_key_once() {
    run(r#"{"operator": "normalize", "key_columns": ["k"], "mini_batch": true}
        input: k string, v int
        +I a 1, +I b 1, +U a 2, -D b null, +I c 1  => +I a 2, +I c 1
        -D a null, +I a 3, +U c 2, -D c null       => -U a 2, +U a 3, -D c 1"#);
    run(r#"{"operator": "group_aggregate", "key_columns": ["k"], "mini_batch": true,
            "aggregates": [{"function": "SUM", "column": "v"}, {"function": "MIN", "column": "v"}]}
        input: k string, v int
        +I a 1, +I b 1, +I a 2, -D b 1, +I c 7  => +I a 3 1, +I c 7 7
        -D a 1, +I c 1, -D c 1, +I a 5          => -U a 3 1, +U a 7 2
        -D a 2, -D a 5, -D a 5                  => -D a 7 2"#);
}

#[test]
fn distinct_sums_count_each_value_once() {
    run(r#"{"operator": "group_aggregate", "aggregates": [
            {"function": "SUM", "column": "v", "distinct": true},
            {"function": "AVG", "column": "v", "distinct": true}]}
        input: v Decimal128(5; 1)
        +I 1.0  => +I 1.0 1.000000
        +I 1.0  =>
        +I 2.5  => -U 1.0 1.000000, +U 3.5 1.750000
        -D 1.0  =>
        -D 1.0  => -U 3.5 1.750000, +U 2.5 2.500000"#);
}

#[test]
fn floats_are_summed_in_their_own_width_and_averaged_as_doubles() {
    run(r#"{"operator": "group_aggregate", "generate_update_before": false, "aggregates": [
            {"function": "SUM", "column": "v"}, {"function": "AVG", "column": "v"},
            {"function": "MIN", "column": "v"}]}
        input: v Float32
        +I 16777216  => +I 16777216.0 16777216.0 16777216.0
        +I 1         => +U 16777216.0 8388608.0 1.0
        -D 16777216  => +U 0.0 1.0 1.0
        +I -2        => +U -2.0 -0.5 -2.0"#);
}

#[test]
fn compact_keeps_what_it_cannot_prove_idle() {
    run(r#"{"operator": "compact", "key_columns": ["k"]}
        input: k string, v int
        +U a 1, +U a 2            => +U a 2
        +U a 3, -D a null         => -D a null
        -D b null, +I b null      => -U b null, +U b null
        -U c 1, +U c 2, -D c 2    => -D c 1
        +I d 1, -U e 1            => +I d 1, -D e 1
        +U e 2                    => +I e 2
        -U e 2                    => -D e 2
        +U e 3, -D e 3            =>
        -U f 1, -U g 1            => -D f 1, -D g 1
        +U f 2, +U g 2            => +I f 2, +I g 2
        -U h 1, +U i 1, -U i 1, +U j 1  => -D h 1, +I j 1"#);
}

#[test]
fn validate_follows_pairs_across_batches_keys_and_snapshots() {
    run(r#"{"operator": "validate", "key_columns": ["k"]}
        input: k string, v int
        +I a 1, +I b 1, +I c 1  => +I a 1, +I b 1, +I c 1
        -D d 1                  => error: a -D retracts a row that is not there: its key has none (row 0)
        -D c 1, -D c 1          => error: (row 1)
        -U c 1, +I c 1, -U c 1  => error: the key's last -U got no +U (row 2)
        -U c 1, +U d 1, -U d 1  => -U c 1, +U d 1, -U d 1
        restart                 =>
        +U e 1                  => +U e 1
        -U a 1, -U b 1, +U a 2  => -U a 1, -U b 1, +U a 2
        restart                 =>
        +U e 2                  => +U e 2
        finish                  => error: 1 -U row(s) wait for their +U; the first is row 8
        +U b 2                  => +U b 2
        finish                  => watermark max"#);
    run(r#"{"operator": "validate", "key_columns": ["k"], "check_update_pairs": false}
        input: k string
        +I a, -U a  => +I a, -U a
        finish      => watermark max"#);
}

#[test]
fn rows_are_counted_by_kind() {
    let normalize = run(r#"{"operator": "normalize", "key_columns": ["k"]}
        input: k string, v int
        +I a 1, +U a 2, +U a 3, -D a 0, -D a 0, -U b 0  => +I a 1, -U a 1, +U a 2, -U a 2, +U a 3, -D a 3"#);
    let counts: Vec<_> = normalize.counters().into_iter().map(|(_, count)| count).collect();
    assert_eq!(counts[..10], [1, 1, 2, 2, 1, 2, 2, 1, 2, 0]);
    assert_eq!(counter(&normalize, "unmatched_retractions"), 1);
    for (spec, inputs) in &stateful_specs()[..3] {
        let mut operator = operator(spec, inputs);
        feed(
            &mut operator,
            0,
            &record(&inputs[0], &["-D a 1 x", "+I a 1 x", "-D a 1 x", "-U a 1 x"].map(change)),
        );
        assert_eq!(counter(&operator, "dropped_retractions"), 2, "{spec}");
    }
}

#[test]
fn output_keeps_the_node_id_and_timestamp_of_its_input() {
    for (spec, inputs) in &stateful_specs()[..4] {
        let mut operator = operator(spec, inputs);
        operator
            .push(0, &record(&inputs[0], &[change("+I a 1 x")]).with_timestamp(Some(7)))
            .unwrap();
        let output = &pull_records(&mut operator)[0];
        assert_eq!((&**output.node_id(), output.timestamp()), ("source", Some(7)));
    }
}

#[test]
fn an_aggregate_describes_the_columns_that_it_reads() {
    let inputs = [schema("unread int, v int, k int, kept Boolean")];
    let calls = json!([{"function": "COUNT", "column": "v", "filter": "kept"}]);
    let group = json!({"operator": "group_aggregate", "key_columns": ["k"], "aggregates": calls});
    let window = json!({"operator": "window_aggregate", "key_columns": ["k"], "aggregates": calls,
        "window": {"type": "tumble", "size_ms": 10}});
    let normalize = json!({"operator": "normalize", "key_columns": ["k"]});
    for (spec, read) in
        [(group, json!([1, 2, 3])), (window, json!([1, 2, 3])), (normalize, json!(null))]
    {
        let described: serde_json::Value =
            serde_json::from_str(&operator(&spec, &inputs).describe()).unwrap();
        assert_eq!(described["inputs"][0]["read_columns"], read, "{spec}");
    }
}

#[test]
fn keys_whose_bytes_repeat_together_are_still_told_apart() {
    // With their lengths, the three keys are the same 12 bytes three times over.
    let middle = ["\0".repeat(8), "\0".repeat(11), "\0".repeat(3)].join("\x18");
    let keys = ["", &middle, ""].map(|key| (rowkind::RowKind::Insert, vec![key.to_owned()]));
    let spec = json!({"operator": "deduplicate", "key_columns": ["k"], "keep": "first"});
    let input = schema("k string");
    let mut first = operator(&spec, std::slice::from_ref(&input));
    for rows in [&keys[..1], &keys] {
        feed(&mut first, 0, &record(&input, rows));
    }
    assert_eq!(counter(&first, "keys"), 2);
}

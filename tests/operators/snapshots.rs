//! Snapshots: what is refused, how pieces combine, and the files of each released format version.

mod recorded;
mod samples;

use std::path::Path;
use std::sync::Arc;

use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, ListArray, RecordBatch};
use arrow_schema::SchemaRef;
use rowkind::RowKind::{Delete, Insert};
use rowkind::operator::Operator;
use rowkind::{Status, StreamRecord};
use serde_json::{Value, json};

use crate::harness::{
    change, counter, feed, numbered, operator, pull_changes, record, schema, stateful_specs, with,
    with_checksum,
};

fn filled(spec: &Value, inputs: &[SchemaRef], keys: i64) -> Operator {
    let mut operator = operator(spec, inputs);
    (0..inputs.len())
        .for_each(|input| drop(feed(&mut operator, input, &numbered(&inputs[0], Insert, 0..keys))));
    operator
}

#[track_caller]
fn assert_refused(operator: &mut Operator, data: &[u8], cause: &str) {
    let before = operator.snapshot(0, 3).unwrap();
    let error = operator.restore(0, 3, data).unwrap_err();
    assert!(error.message().contains(cause), "{error}");
    assert_eq!(operator.snapshot(0, 3).unwrap(), before);
}

#[test]
fn a_bad_snapshot_is_refused_with_its_reason() {
    for (spec, inputs) in stateful_specs() {
        let spec = with(&spec, "max_parallelism", 4);
        let source = filled(&with(&spec, "key_groups", vec![0, 3]), &inputs, 12);
        let (whole, mut target) = (source.snapshot(1, 3).unwrap(), operator(&spec, &inputs));
        target.restore(0, 3, &source.snapshot(0, 0).unwrap()).unwrap();
        for len in 0..whole.len() {
            assert_refused(&mut target, &whole[..len], "cut short");
            let mut damaged = whole.clone();
            damaged[len] ^= 0x10;
            assert_refused(&mut target, &damaged, if len < 24 { "snapshot" } else { "checksum" });
        }
        assert_refused(&mut target, &[&whole[..], &[0]].concat(), "damaged");
        assert_refused(&mut target, b"PAR1", "not a rowkind snapshot");
        let mut newer = whole.clone();
        newer[8] = 4;
        assert_refused(&mut target, &with_checksum(newer), "format version 4, newer");
        assert_refused(
            &mut target,
            &source.snapshot(0, 1).unwrap(),
            "key group 0 has already been",
        );
        target.restore(0, 3, &whole).unwrap();
        assert_eq!(target.snapshot(0, 3).unwrap(), source.snapshot(0, 3).unwrap());
    }
}

#[test]
fn old_keys_that_differ_only_in_a_nan_are_refused_together() {
    let spec = json!({"operator": "normalize", "key_columns": ["k"], "max_parallelism": 1});
    let keys = [f64::NAN, 1.5].map(|key| Some([Some(key)]));
    let keys: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(keys));
    let rows = RecordBatch::try_from_iter([("k", keys)]).unwrap();
    let [mut source, mut target] = [(); 2].map(|()| operator(&spec, &[rows.schema()]));
    feed(&mut source, 0, &StreamRecord::from_merged("", rows).unwrap());
    let mut old = source.snapshot(0, 0).unwrap();
    old[8] = 2;
    let at = old.windows(8).position(|bytes| bytes == 1.5f64.to_le_bytes()).unwrap();
    let mut with_both = old.clone();
    with_both[at..at + 8].copy_from_slice(&(-f64::NAN).to_le_bytes());
    let error = target.restore(0, 0, &with_checksum(with_both)).unwrap_err();
    assert!(error.message().contains("only in the bits of a NaN"), "{error}");
    target.restore(0, 0, &with_checksum(old)).unwrap();
}

#[test]
fn damage_behind_a_right_checksum_is_refused_whole_or_harmless() {
    for (spec, inputs) in stateful_specs() {
        let spec = with(&spec, "max_parallelism", 4);
        let (whole, mut refused) = (filled(&spec, &inputs, 4).snapshot(0, 3).unwrap(), 0);
        for (at, bits) in (24..whole.len() - 8).flat_map(|at| [(at, 1), (at, 0x80)]) {
            let (mut forged, mut target) = (whole.clone(), operator(&spec, &inputs));
            let empty = (target.memory_bytes(), target.snapshot(0, 3).unwrap());
            forged[at] ^= bits;
            if target.restore(0, 3, &with_checksum(forged)).is_err() {
                assert_eq!((target.memory_bytes(), target.snapshot(0, 3).unwrap()), empty);
                refused += 1;
                continue;
            }
            let deleted = target.push(0, &numbered(&inputs[0], Delete, 0..4));
            for result in (0..inputs.len()).map(|input| target.finish(input)).chain([deleted]) {
                assert!(result.err().is_none_or(|error| error.status() == Status::InvalidData));
            }
        }
        assert!(refused > whole.len() / 2, "{spec}");
    }
}

#[test]
fn a_snapshot_of_another_operator_is_refused() {
    let specs = stateful_specs();
    let (spec, inputs) = (with(&specs[0].0, "max_parallelism", 4), &specs[0].1);
    let snapshot = filled(&spec, inputs, 5).snapshot(0, 3).unwrap();
    for (field, value) in [
        ("operator", json!("validate")),
        ("key_columns", json!(["v"])),
        ("max_parallelism", json!(5)),
    ] {
        let cause = format!("from another operator: its \"{field}\"");
        assert_refused(&mut operator(&with(&spec, field, value), inputs), &snapshot, &cause);
    }
    assert_refused(
        &mut operator(&spec, &[schema("k string, v int, s string")]),
        &snapshot,
        "the column 'v' is 'int64' in the snapshot",
    );
    assert_refused(
        &mut operator(&with(&spec, "memory_limit_bytes", 200), inputs),
        &snapshot,
        "memory_limit_bytes",
    );

    let relaxed = with(&with(&spec, "memory_limit_bytes", 1 << 20), "mini_batch", true);
    let mut restored = operator(&relaxed, &[schema("k LargeUtf8, v bigint, s Utf8View")]);
    restored.restore(0, 3, &snapshot).unwrap();
    assert_eq!(
        feed(&mut restored, 0, &record(&inputs[0], &[change("-D 3 null null")])),
        [change("-D 3 3 3")]
    );
}

#[test]
fn snapshots_are_taken_and_restored_between_calls() {
    let (spec, inputs) = &stateful_specs()[0];
    let mut operator = operator(spec, inputs);
    let empty = operator.snapshot(0, 127).unwrap();
    for (first, last) in [(-1, 3), (4, 3), (0, 128)] {
        assert!(operator.snapshot(first, last).unwrap_err().message().contains("not a range"));
    }
    operator.push(0, &numbered(&inputs[0], Insert, 0..1)).unwrap();
    assert!(operator.snapshot(0, 127).unwrap_err().message().contains("waits to be pulled"));
    assert!(
        operator.restore(0, 127, &empty).unwrap_err().message().contains("after the first push")
    );
}

#[test]
fn the_least_watermark_of_all_pieces_is_restored() {
    let (spec, inputs) = stateful_specs().pop().unwrap();
    let mut restored = operator(&spec, &inputs);
    for (groups, watermarks) in [((0, 63), [20, 50]), ((64, 127), [30, 10])] {
        let mut source = operator(&spec, &inputs);
        (0..2).for_each(|input| source.push_watermark(input, watermarks[input]).unwrap());
        pull_changes(&mut source);
        restored.restore(0, 127, &source.snapshot(groups.0, groups.1).unwrap()).unwrap();
    }
    restored.push_watermark(1, 10).unwrap();
    assert!(restored.pull().unwrap().is_none());
    restored.push_watermark(1, 99).unwrap();
    assert!(
        matches!(restored.pull().unwrap(), Some(rowkind::StreamElement::Watermark(w)) if w.0 == 20)
    );
}

/// The files in `snapshots/v1` hold the state after `history` and a watermark of 2 on each input.
/// They are never written again: each later release must go on from them as from its own state.
#[test]
fn snapshots_of_format_version_1_still_open() {
    let history = [
        "+I a 1 x",
        "+I b 2 a-text-too-long-to-lie-inline-in-a-tally",
        "+U a 3 y",
        "+I null 4 null",
        "-U b 2 a-text-too-long-to-lie-inline-in-a-tally",
        "+I c 5 z",
    ];
    let future = ["+U b 6 w", "-D a 3 y", "-D null 4 null", "+U c 7 z"];
    let mut specs = stateful_specs();
    let stateless =
        [json!({"operator": "compact"}), json!({"operator": "partition", "parallelism": 2})];
    specs.extend(stateless.map(|spec| (with(&spec, "key_columns", vec!["k"]), specs[0].1.clone())));
    for (spec, inputs) in specs {
        let mut spec = with(&spec, "max_parallelism", 4);
        // When its file was written, the `-U` of the history ended a version.
        if spec["operator"] == "temporal_join" {
            spec["drop_update_before"] = false.into();
        }
        let (mut live, mut restored) = (operator(&spec, &inputs), operator(&spec, &inputs));
        for input in 0..inputs.len() {
            live.push(input, &record(&inputs[0], &history.map(change))).unwrap();
            live.push_watermark(input, 2).unwrap();
        }
        pull_changes(&mut live);
        let file =
            format!("tests/operators/snapshots/v1/{}.snapshot", spec["operator"].as_str().unwrap());
        restored
            .restore(
                0,
                3,
                &std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap(),
            )
            .unwrap();
        let [expected, actual] = [live, restored].map(|mut operator| {
            operator.push(0, &record(&inputs[0], &future.map(change))).unwrap();
            (0..inputs.len()).for_each(|input| operator.finish(input).unwrap());
            pull_changes(&mut operator)
        });
        assert!(actual.len() >= future.len() && actual == expected, "{spec}: {actual:?}");
    }
}

#[test]
fn a_string_maximum_outlives_its_value_once_a_restore_adds_a_ttl() {
    let inputs = [schema("s string")];
    let spec =
        json!({"operator": "group_aggregate", "aggregates": [{"function": "MAX", "column": "s"}]});
    let (mut old, mut new) =
        (operator(&spec, &inputs), operator(&with(&spec, "state_ttl_ms", 10), &inputs));
    feed(&mut old, 0, &record(&inputs[0], &[change("+I z")]));
    new.restore(0, 127, &old.snapshot(0, 127).unwrap()).unwrap();
    for time in [0, 9, 12] {
        new.set_time(time).unwrap();
        assert_eq!(
            feed(&mut new, 0, &record(&inputs[0], &[change("+I a")])),
            ["-U z", "+U z"].map(change)
        );
    }
}

/// Release 0.1 wrote the file after `+I 1 5, +I 2 5, +I 3 7, -D 9 5`, and marked row 1 as uncounted.
#[test]
fn rows_that_a_former_release_left_uncounted_count_again() {
    let input = [schema("id int, score int")];
    let spec = json!({"operator": "top_n", "order_by": [{"column": "score"}], "rank_end": 2});
    let mut top = operator(&spec, &input);
    top.restore(0, 127, include_bytes!("snapshots/top_n_uncounted.snapshot")).unwrap();
    let deletes = record(&input[0], &["-D 1 5", "-D 3 7", "-D 2 5"].map(change));
    assert_eq!(feed(&mut top, 0, &deletes), ["-D 1 5", "+I 3 7", "-D 3 7", "-D 2 5"].map(change));
    assert_eq!((counter(&top, "keys"), counter(&top, "unmatched_retractions")), (0, 0));
}

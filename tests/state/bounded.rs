//! A call takes the memory limit and a constant, however large its input or its output.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::{ArrayRef, DictionaryArray, Int32Array, Int64Array, RecordBatch, StringArray};
use rowkind::RowKind::{self, Delete, Insert, UpdateAfter, UpdateBefore};
use rowkind::{Status, StreamElement};
use serde_json::{Value, json};

use crate::harness::{
    change, changes_of, counter, feed, numbered, operator, pull_records, record, record_of, say,
    schema, stateful_specs, with, with_checksum,
};
use crate::meters::{MIB, alone, heap_peak, resident};
use crate::support::{assert_refused, columns, drain, normalize, rows};

fn limited(spec: Value) -> Value {
    with(&spec, "memory_limit_bytes", 64 * MIB)
}

fn temporal_join() -> Value {
    json!({"operator": "temporal_join", "left_key_columns": ["k"], "right_key_columns": ["k"], "left_time": "v", "right_time": "v"})
}

#[test]
fn a_long_maximum_is_copied_only_for_rows_that_leave() {
    let max = json!({"function": "MAX", "column": "s"});
    for (calls, rows_in, rows_out) in
        [(json!([max]), 4096, 0), (json!([max, {"function": "COUNT"}]), 100, 200)]
    {
        let spec =
            json!({"operator": "group_aggregate", "key_columns": ["k"], "aggregates": calls});
        let mut aggregate = operator(&limited(spec), &[columns()]);
        drain(&mut aggregate, 0, &rows(Insert, [(1, 9)].into_iter(), MIB));
        let short = RecordBatch::try_new(
            columns(),
            vec![
                Arc::new(Int64Array::from(vec![1; rows_in])),
                Arc::new(Int64Array::from(vec![0; rows_in])),
                Arc::new(StringArray::from(vec!["0"; rows_in])),
            ],
        );
        let short = record_of(short.unwrap(), vec![Insert; rows_in]);
        let peak = heap_peak(|| assert_eq!(drain(&mut aggregate, 0, &short), rows_out));
        assert!(peak < if rows_out == 0 { 4 * MIB } else { 24 * MIB }, "{peak}");
    }
}

#[test]
fn a_batch_that_counts_as_a_whole_is_never_copied_whole() {
    // Each of 5,000 keys gets a row of 10 KB and loses it again. Only the last row stays.
    let batch = rows(Insert, (0..10_001).map(|row| (row / 2, 0)), 10_000).value().clone();
    let record =
        record_of(batch, (0..10_001).map(|row| if row % 2 == 0 { Insert } else { Delete }));
    let calls = json!([{"function": "MAX", "column": "s"}, {"function": "LISTAGG", "column": "s"}]);
    let named = |name| with(&normalize(), "operator", name);
    for (spec, rows_out) in [
        (named("compact"), 1),
        (named("validate"), 10_001),
        (with(&normalize(), "mini_batch", true), 1),
        (with(&with(&named("group_aggregate"), "mini_batch", true), "aggregates", calls), 1),
    ] {
        let mut operator = operator(&limited(spec.clone()), &[columns()]);
        let peak = heap_peak(|| assert_eq!(drain(&mut operator, 0, &record), rows_out));
        assert!(peak < 24 * MIB, "{peak}: {spec}");
    }
}

#[test]
fn a_watermark_builds_its_output_as_it_is_pulled() {
    let mut join = operator(&limited(temporal_join()), &[columns(), columns()]);
    drain(&mut join, 1, &rows(Insert, [(1, 0)].into_iter(), 100_000));
    drain(&mut join, 0, &rows(Insert, (1..=70_000).map(|time| (1, time)), 1));
    let peak = heap_peak(|| {
        (0..2).for_each(|input| join.push_watermark(input, 70_000).unwrap());
        for _ in 0..10 {
            let Some(StreamElement::Record(record)) = join.pull().unwrap() else {
                panic!("no record")
            };
            assert!((8 * MIB..17 * MIB).contains(&record.value().get_array_memory_size()));
        }
    });
    assert!(peak < 32 * MIB, "{peak}");
    assert_refused(join.snapshot(0, 127), &["waits to be pulled"]);
}

#[test]
fn the_due_rows_of_a_large_key_leave_in_their_order_of_arrival() {
    const ROWS: i64 = 280_000;
    let input = schema("k bigint, v bigint");
    let mut join =
        operator(&with(&temporal_join(), "join_type", "LEFT"), &[input.clone(), input.clone()]);
    let times: ArrayRef =
        Arc::new(Int64Array::from_iter_values((0..ROWS).map(|row| row ^ 0x2_0003)));
    let batch = RecordBatch::try_new(
        input,
        vec![Arc::new(Int64Array::from(vec![1; times.len()])), times.clone()],
    );
    drain(&mut join, 0, &record_of(batch.unwrap(), vec![Insert; times.len()]));
    (0..2).for_each(|input| join.finish(input).unwrap());
    let output = pull_records(&mut join);
    let output: Vec<_> = output.iter().map(|record| record.value().column(1).as_ref()).collect();
    assert!(arrow_select::concat::concat(&output).unwrap() == times);
}

#[test]
fn rows_that_share_a_long_value_are_refused_first_unless_their_state_fits() {
    for (keys, fits) in [(Vec::from_iter(0..4096), false), (vec![7; 256], true)] {
        let value = Arc::new(StringArray::from(vec!["x".repeat(400_000)]));
        let texts = DictionaryArray::new(Int32Array::from(vec![0; keys.len()]), value);
        let keys: ArrayRef = Arc::new(Int64Array::from(keys));
        let batch = RecordBatch::try_from_iter([
            ("k", keys.clone()),
            ("v", keys),
            ("s", Arc::new(texts) as _),
        ])
        .unwrap();
        let record = record_of(batch.clone(), vec![Insert; batch.num_rows()]);
        let mut normalize = operator(&limited(normalize()), &[columns()]);
        let peak = heap_peak(|| match fits {
            true => assert_eq!(drain(&mut normalize, 0, &record), 1),
            false => {
                assert_eq!(normalize.push(0, &record).unwrap_err().status(), Status::LimitExceeded)
            }
        });
        assert!(peak < 16 * MIB, "{peak}");
        assert_eq!(counter(&normalize, "keys"), u64::from(fits));
    }
}

#[test]
fn a_snapshot_far_above_the_limit_is_refused_in_time() {
    alone(|| {
        let spec = with(&normalize(), "max_parallelism", 1);
        let mut source = operator(&spec, &[columns()]);
        drain(&mut source, 0, &rows(Insert, (0..6_000).map(|key| (key, key)), 10_000));
        let snapshot = source.snapshot(0, 0).unwrap();
        let (mut target, most) = (operator(&spec, &[columns()]), Arc::new(AtomicUsize::new(0)));
        let (seen, before) = (most.clone(), resident());
        let reserve = move |total| {
            seen.fetch_max(resident(), Relaxed);
            if total > 4 * MIB { Err(rowkind::Error::limit_exceeded("no more")) } else { Ok(()) }
        };
        target.set_memory_reservation(Box::new(reserve)).unwrap();
        assert_refused(target.restore(0, 0, &snapshot), &["no more"]);
        assert!(most.load(Relaxed) < before + 6 * MIB);
        assert_eq!(counter(&target, "keys"), 0);
    });
}

#[test]
fn growth_stays_within_what_was_admitted_and_goes_back() {
    const SCRATCH: usize = 2 * MIB;
    alone(|| {
        for (spec, _) in stateful_specs() {
            let is_join = spec["operator"] == "temporal_join";
            let mut operator = operator(&spec, &vec![columns(); 1 + usize::from(is_join)]);
            let admitted = Arc::new(AtomicUsize::new(0));
            let host = admitted.clone();
            operator
                .set_memory_reservation(Box::new(move |total| {
                    Ok(_ = host.fetch_max(total, Relaxed))
                }))
                .unwrap();
            let per_key = if spec["operator"] == "normalize" || spec["operator"] == "validate" {
                1
            } else {
                3
            };
            let batch = |kind, first: i64| {
                rows(kind, (first..first + 500).map(|row| (row / per_key, row)), 1_500)
            };
            let before = resident();
            for first in (0..24_000).step_by(500) {
                let (record, held) = (batch(Insert, first), operator.memory_bytes());
                let peak = heap_peak(|| _ = drain(&mut operator, 0, &record));
                assert!(peak <= admitted.load(Relaxed) - held + 4 * SCRATCH, "{spec}: {peak}");
                assert!(operator.memory_bytes() <= admitted.load(Relaxed), "{spec}");
            }
            let full = resident();
            assert!(
                (30 * MIB..admitted.load(Relaxed) + 4 * SCRATCH).contains(&(full - before)),
                "{spec}"
            );
            if is_join {
                (0..2).for_each(|input| operator.finish(input).unwrap());
                while operator.pull().unwrap().is_some() {}
            } else {
                (0..24_000)
                    .step_by(500)
                    .for_each(|first| _ = drain(&mut operator, 0, &batch(Delete, first)));
            }
            assert!(
                resident() < before + (full - before) / 3,
                "{spec}: {before} {full} {}",
                resident()
            );
        }
    });
}

#[test]
fn a_batch_of_many_parts_gives_the_same_rows_and_names_its_bad_row() {
    let input = schema("k bigint, v bigint");
    let spec = with(&with(&normalize(), "version_column", "v"), "max_output_rows", 999);
    let batch = |values: Vec<Option<i64>>| {
        let keys = Int64Array::from_iter_values((0..values.len() as i64).map(|row| row % 100));
        let kinds = vec![UpdateAfter; values.len()];
        record_of(
            RecordBatch::try_new(
                input.clone(),
                vec![Arc::new(keys), Arc::new(Int64Array::from(values))],
            )
            .unwrap(),
            kinds,
        )
    };
    let mut normalize =
        operator(&with(&spec, "memory_limit_bytes", 100_000), std::slice::from_ref(&input));
    let error = normalize
        .push(0, &batch((0..40_000).map(|row| (row != 35_042).then_some(row)).collect()))
        .unwrap_err();
    assert_eq!((error.row(), error.detail("key")), (Some(35_042), Some("[42]")), "{error}");
    assert_eq!(counter(&normalize, "keys"), 0);

    normalize.push(0, &batch((0..40_000).map(Some).collect())).unwrap();
    let records = pull_records(&mut normalize);
    assert!(
        records
            .iter()
            .all(|it| it.num_rows() <= 999 && it.kinds().get(it.num_rows() - 1) != UpdateBefore)
    );
    let row =
        |kind: RowKind, value: i64| (kind, vec![(value % 100).to_string(), value.to_string()]);
    let updates =
        (100..40_000).flat_map(|value| [row(UpdateBefore, value - 100), row(UpdateAfter, value)]);
    assert!(
        records
            .iter()
            .flat_map(changes_of)
            .eq((0..100).map(|value| row(Insert, value)).chain(updates))
    );
}

#[test]
fn a_call_while_output_waits_comes_after_it() {
    let mut normalize = operator(&normalize(), &[columns()]);
    normalize.push(0, &rows(Insert, (0..3_000).map(|key| (key, key)), 10_000)).unwrap();
    assert!(counter(&normalize, "rows_out_insert") < 3_000);
    normalize.push_watermark(0, 5).unwrap();
    normalize.push(0, &rows(Delete, [(2_999, 0)].into_iter(), 1)).unwrap();
    let output: Vec<_> = std::iter::from_fn(|| normalize.pull().unwrap()).collect();
    assert!(matches!(output[output.len() - 2], StreamElement::Watermark(_)));
    assert_eq!(
        ["rows_out_insert", "rows_out_delete"].map(|name| counter(&normalize, name)),
        [3_000, 1]
    );
}

#[test]
fn forty_thousand_calls_and_key_columns_are_planned() {
    let names: Vec<_> = (0..40_000).map(|column| format!("c{column}")).collect();
    let input =
        schema(&names.iter().map(|name| format!("{name} bigint")).collect::<Vec<_>>().join(","));
    let calls: Vec<_> =
        names.iter().map(|name| json!({"function": "MAX", "column": name})).collect();
    let spec = json!({"operator": "group_aggregate", "key_columns": names, "aggregates": calls});
    assert_eq!(operator(&spec, &[input]).output_schema().fields().len(), 80_000);
}

#[test]
fn the_end_of_an_input_is_not_state() {
    let inputs = [columns(), columns()];
    let mut ended = operator(&temporal_join(), &inputs);
    feed(&mut ended, 1, &numbered(&inputs[1], Insert, 1..2));
    (0..2).for_each(|input| ended.finish(input).unwrap());
    pull_records(&mut ended);
    let mut join = operator(&temporal_join(), &inputs);
    join.restore(0, 127, &ended.snapshot(0, 127).unwrap()).unwrap();
    assert_eq!(say(&mut join, 0, &inputs[0], "+I 1 5 a"), "");
    (0..2).for_each(|input| join.push_watermark(input, 5).unwrap());
    assert_eq!((pull_records(&mut join).len(), counter(&join, "late_rows")), (1, 0));
}

#[test]
fn a_mini_batch_leaves_in_the_order_of_its_keys_first_rows() {
    let input = schema("k string");
    let spec = json!({"operator": "group_aggregate", "key_columns": ["k"], "mini_batch": true});
    let mut aggregate = operator(&spec, std::slice::from_ref(&input));
    assert_eq!(say(&mut aggregate, 0, &input, "-D a, +I b, +I a"), "+I a, +I b");
}

#[test]
fn restored_text_that_is_not_utf8_never_reaches_safe_rust() {
    let input = schema("k string, s string");
    let mut source = operator(&normalize(), std::slice::from_ref(&input));
    say(&mut source, 0, &input, "+I a marker");
    let mut snapshot = source.snapshot(0, 127).unwrap();
    let at = snapshot.windows(6).position(|bytes| bytes == b"marker").unwrap();
    snapshot[at] = 0xff;
    let mut target = operator(&normalize(), std::slice::from_ref(&input));
    target.restore(0, 127, &with_checksum(snapshot)).unwrap();
    let delete = record(&input, &[change("-D a null")]);
    assert_refused(target.push(0, &delete), &["column 's'", "not UTF-8", "cannot go on"]);
    assert_refused(target.pull(), &["column 's'", "cannot go on"]);
}

#[test]
fn a_key_that_outgrows_the_reservation_is_named_with_its_size() {
    const LIMIT: usize = 1 << 20;
    let directory = tempfile::TempDir::new().unwrap();
    let in_memory = json!({"operator": "upsert_materialize", "key_columns": ["k"]});
    let spilling = with(&in_memory, "spill_directory", directory.path().to_str().unwrap());
    // The last batch is so large that the key outgrows the limit in the middle of it.
    for (spec, batch_rows) in [(&in_memory, 20), (&spilling, 20), (&spilling, 2_000)] {
        let mut materializer = operator(spec, &[columns()]);
        let reserve = |total: usize| match total <= LIMIT {
            true => Ok(()),
            false => Err(rowkind::Error::limit_exceeded("the pool is full")),
        };
        materializer.set_memory_reservation(Box::new(reserve)).unwrap();
        let mut push = |first: i64| {
            materializer
                .push(0, &rows(Insert, (first..first + batch_rows).map(|v| (7, v)), 1_000))?;
            while materializer.pull()?.is_some() {}
            Ok::<_, rowkind::Error>(())
        };
        let error = (0..2_000).step_by(batch_rows as usize).find_map(|at| push(at).err()).unwrap();
        assert_eq!(
            (error.status(), error.detail("key")),
            (Status::LimitExceeded, Some("[7]")),
            "{error}"
        );
        for name in ["key_bytes", "granted_bytes"] {
            let bytes = error.detail(name).unwrap();
            assert!((LIMIT / 4..2 * LIMIT).contains(&bytes.parse::<usize>().unwrap()), "{error}");
            assert!(error.message().contains(bytes), "{error}");
        }
    }
}

#[test]
fn late_rows_that_join_a_session_count_against_the_limit() {
    let spec = json!({"operator": "window_aggregate", "key_columns": ["k"], "time_column": "v",
        "window": {"type": "session", "gap_ms": 10}, "input_changelog": "append",
        "aggregates": [{"function": "LISTAGG", "column": "s"}], "memory_limit_bytes": MIB});
    let mut sessions = operator(&spec, &[columns()]);
    drain(&mut sessions, 0, &rows(Insert, (0..=10).map(|step| (1, 10 * step)), 1));
    sessions.push_watermark(0, 50).unwrap();
    let late = rows(Insert, std::iter::repeat_n((1, 5), 200), 10_000);
    assert_refused(sessions.push(0, &late), &["memory_limit_bytes"]);
}

//! A large key costs a delta only what has changed, may be larger than memory, and loses nothing.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rowkind::RowKind::{self, Delete, Insert};
use rowkind::StreamRecord;
use rowkind::operator::{Checkpoint, Chunk, Operator};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{counter, feed, operator, pull_changes, record_of, schema, with};
use crate::meters::{MIB, alone, resident_peak};
use crate::support::{bytes_of, chunks, columns, drain, restore, rows, spilling};

/// Sizes are divided by this where the code is not optimised.
const SCALE: i64 = if cfg!(debug_assertions) { 50 } else { 1 };

fn aggregate(changelog: &str, calls: Value) -> Value {
    json!({"operator": "group_aggregate", "key_columns": ["k"], "input_changelog": changelog, "aggregates": calls})
}

fn distinct(column: &str) -> Value {
    json!({"function": "COUNT", "column": column, "distinct": true})
}

pub fn set() -> Value {
    aggregate("append", json!([distinct("v")]))
}

pub fn bag() -> Value {
    aggregate("retract", json!([{"function": "MAX", "column": "s"}]))
}

pub fn ranking() -> Value {
    json!({"operator": "top_n", "key_columns": ["k"], "order_by": [{"column": "s"}], "rank_end": 3})
}

pub fn join(changelog: &str) -> Value {
    json!({"operator": "join", "left_key_columns": ["k"], "right_key_columns": ["k"],
        "left_input_changelog": changelog, "right_input_changelog": changelog})
}

fn inputs_of(spec: &Value) -> usize {
    1 + usize::from(spec["operator"] == "join")
}

pub fn new(spec: &Value) -> Operator {
    operator(spec, &vec![columns(); inputs_of(spec)])
}

/// Gives a key the rows of some numbers, whose values are all different and in no order.
pub fn fill(operator: &mut Operator, kind: RowKind, key: i64, numbers: Range<i64>) {
    for first in numbers.clone().step_by(8_192) {
        let numbers = first..numbers.end.min(first + 8_192);
        drain(operator, 0, &rows(kind, numbers.map(|it| (key, it * 7_919 % 10_000_019)), 16));
    }
}

pub fn confirmed(operator: &mut Operator, id: i64) -> Vec<Chunk> {
    let chunks = chunks(operator.checkpoint(id, Checkpoint::DELTA).unwrap());
    operator.confirm(id).unwrap();
    chunks
}

#[test]
fn a_delta_costs_what_has_changed_under_a_large_key() {
    let (old, added) = (200_000 / SCALE.min(10), 20 / SCALE.min(10));
    for spec in [set(), join("append"), join("retract"), bag(), ranking()] {
        let mut source = new(&spec);
        fill(&mut source, Insert, 1, 0..old);
        let whole = confirmed(&mut source, 1);
        fill(&mut source, Insert, 1, old..old + added);
        let delta = confirmed(&mut source, 2);
        println!("{} of {} bytes: {spec}", bytes_of(&delta), bytes_of(&whole));
        assert!(bytes_of(&delta) < bytes_of(&whole) / 100, "{spec}");
        let mut target = new(&spec);
        restore(&mut target, whole.iter().chain(&delta)).unwrap();
        assert!(target.snapshot(0, 127).unwrap() == source.snapshot(0, 127).unwrap(), "{spec}");
    }
}

/// Each with whether it takes retractions.
fn shapes() -> Vec<(Value, bool)> {
    let filtered = json!({"function": "SUM", "column": "v", "distinct": true, "filter": "f"});
    let sets = aggregate("append", json!([distinct("v"), filtered, distinct("s")]));
    let calls = json!([{"function": "MAX", "column": "s"}, distinct("v"), {"function": "LAST_VALUE", "column": "v"}]);
    let window = |window: Value| json!({"operator": "window_aggregate", "key_columns": ["k"], "time_column": "v", "window": window, "aggregates": calls});
    let bags = aggregate("retract", calls.clone());
    vec![
        (with(&sets, "state_ttl_ms", 9), false),
        (sets, false),
        (with(&bags, "state_ttl_ms", 9), true),
        (bags, true),
        (with(&join("append"), "join_type", "INNER"), false),
        (with(&join("append"), "left_state_ttl_ms", 9), false),
        (with(&join("retract"), "join_type", "LEFT"), true),
        (ranking(), true),
        (json!({"operator": "upsert_materialize", "key_columns": ["k"]}), true),
        (window(json!({"type": "tumble", "size_ms": 3_000})), true),
        (window(json!({"type": "hop", "size_ms": 3_000, "slide_ms": 1_000})), true),
    ]
}

/// The state of an operator with such rows as `with_filter` makes, as one without a disk writes it.
fn state_of(operator: &Operator, new_in_memory: impl Fn() -> Operator) -> Vec<u8> {
    let mut copy = new_in_memory();
    copy.restore(0, 127, &operator.snapshot(0, 127).unwrap()).unwrap();
    copy.snapshot(0, 127).unwrap()
}

fn with_filter(kind: RowKind, picked: &[(i64, i64, bool)]) -> StreamRecord {
    let plain = rows(kind, picked.iter().map(|&(key, value, _)| (key, value)), 24);
    let filter = Arc::new(BooleanArray::from(Vec::from_iter(picked.iter().map(|row| row.2))));
    let arrays = plain.value().columns().iter().cloned().chain([filter as ArrayRef]).collect();
    let batch = RecordBatch::try_new(schema("k bigint, v bigint, s string, f Boolean"), arrays);
    record_of(batch.unwrap(), vec![kind; picked.len()])
}

/// Three large keys change at random. Checkpoints are aborted or confirmed, and keys are sent to disk.
fn play_with_restores(spec: &Value, retracts: bool, has_disk: bool, seed: u64) {
    let (mut random, directory) = (SmallRng::seed_from_u64(seed), TempDir::new().unwrap());
    let inputs = vec![with_filter(Insert, &[]).value().schema(); inputs_of(spec)];
    let limited = spilling(spec, &directory, if retracts { 8 * MIB } else { 200_000 });
    let (in_memory, new_job) =
        (|| operator(spec, &inputs), || operator(if has_disk { &limited } else { spec }, &inputs));
    let (mut unbroken, mut job, mut live) = (in_memory(), new_job(), Vec::new());
    let (mut chain, mut deltas) = (Vec::new(), 0);
    for id in 0..24 {
        let count = if id % 8 == 0 { 2_400 } else { random.random_range(1..40) };
        let mut pick = |count| {
            let row =
                |_| (random.random_range(0..3), random.random_range(0..6_000), random.random());
            Vec::from_iter((0..count).map(row))
        };
        let (added, right) = (pick(count), pick(usize::from(inputs.len() == 2 && id % 8 == 7)));
        let gone = if id == 12 { live.len() * 9 / 10 } else { live.len().min(10) };
        let gone = (0..gone * usize::from(retracts))
            .map(|_| live.swap_remove(random.random_range(0..live.len())));
        let mut records = vec![(0, with_filter(Delete, &Vec::from_iter(gone)))];
        records.extend([(0, with_filter(Insert, &added)), (1, with_filter(Insert, &right))]);
        live.extend(added);
        let [expected, output] = [&mut unbroken, &mut job].map(|operator| {
            operator.set_time(id).unwrap();
            let records = records.iter().filter(|(_, record)| record.num_rows() > 0);
            let mut output: Vec<_> =
                records.flat_map(|(input, record)| feed(operator, *input, record)).collect();
            operator.push_watermark(0, 150 * id).unwrap();
            output.extend(pull_changes(operator));
            output.sort_by(|a, b| a.1[0].cmp(&b.1[0]));
            output
        });
        assert!(output == expected, "step {id} of seed {seed}: {spec}");
        if random.random_ratio(1, 6) {
            job.reclaim(usize::MAX).unwrap();
        }
        let checkpoint = job.checkpoint(id, Checkpoint::DELTA).unwrap();
        if id % 6 != 5 && random.random_ratio(1, 3) {
            continue;
        }
        deltas += usize::from(checkpoint.base().is_some());
        chain.retain(|_| checkpoint.base().is_some());
        chain.extend(chunks(checkpoint));
        job.confirm(id).unwrap();
        if id % 6 == 5 {
            let mut restored = new_job();
            for chunk in &chain {
                restored.restore(0, 127, &chunk.bytes).unwrap();
                restored.reclaim(usize::MAX).unwrap();
            }
            restored.finish_restore().unwrap();
            let [expected, state] = [&unbroken, &restored].map(|it| state_of(it, in_memory));
            assert!(state == expected, "step {id} of seed {seed}: {spec}");
            if id == 17 {
                job = restored;
            }
        }
    }
    assert!(deltas > 5, "{deltas}: {spec}");
}

#[test]
#[cfg_attr(debug_assertions, ignore = "it takes a minute unless it is optimised")]
fn chains_of_patches_restore_every_shape() {
    for seed in 0..2 {
        for (spec, retracts) in shapes() {
            play_with_restores(&spec, retracts, false, seed);
            play_with_restores(&spec, retracts, true, seed);
        }
    }
}

#[test]
fn chains_of_patches_restore_keys_that_expire_on_disk() {
    let set = with(&set(), "state_ttl_ms", 9);
    for spec in [set, with(&join("append"), "left_state_ttl_ms", 9)] {
        play_with_restores(&spec, false, true, 2);
    }
}

#[test]
fn a_key_that_lost_expired_values_on_its_way_to_disk_is_patched_in_the_right_places() {
    let object = json!({"function": "JSON_OBJECTAGG", "columns": ["s", "v"]});
    let calls = json!([distinct("v"), object]);
    let spec = with(&with(&aggregate("retract", calls), "mini_batch", true), "state_ttl_ms", 10);
    let directory = TempDir::new().unwrap();
    let mut source = new(&spilling(&spec, &directory, 64 * MIB));
    for (time, numbers) in [(0, 0..300), (5, 300..4_000)] {
        source.set_time(time).unwrap();
        fill(&mut source, Insert, 1, numbers);
    }
    // The search for expired values has other keys to visit first.
    drain(&mut source, 0, &rows(Insert, (2..3_000).map(|key| (key, 0)), 1));
    let mut chain = confirmed(&mut source, 1);
    source.set_time(12).unwrap();
    source.reclaim(usize::MAX).unwrap();
    assert_eq!(counter(&source, "expired_rows"), 0);
    // A refused row brings its key back from the disk, and does not change it.
    source.push(0, &rows(Insert, [(1, -1), (1, -1)].into_iter(), 16)).unwrap_err();
    drop(source.checkpoint(2, 0).unwrap());
    fill(&mut source, Delete, 1, 3_000..3_010);
    let delta = source.checkpoint(3, Checkpoint::DELTA).unwrap();
    assert_eq!(delta.base(), Some(1));
    chain.extend(chunks(delta));
    let mut target = new(&spec);
    restore(&mut target, &chain).unwrap();
    target.set_time(12).unwrap();
    fill(&mut target, Delete, 1, 300..3_000);
    // As in Flink, a value that has expired stays counted.
    let count = &feed(&mut target, 0, &rows(Insert, [(1, -1)].into_iter(), 1))[1].1[1];
    assert_eq!(count, &(4_000 - 10 - 2_700 + 1).to_string());
}

#[test]
fn a_patched_set_is_restored_with_a_new_ttl() {
    let mut source = new(&set());
    fill(&mut source, Insert, 1, 0..2_000);
    let whole = confirmed(&mut source, 1);
    fill(&mut source, Insert, 1, 2_000..2_100);
    let mut target = new(&with(&set(), "state_ttl_ms", 100));
    restore(&mut target, whole.iter().chain(&confirmed(&mut source, 2))).unwrap();
    target.set_time(0).unwrap();
    fill(&mut target, Insert, 1, 0..2_101);
    assert_eq!(feed(&mut target, 0, &rows(Insert, [(1, -1)].into_iter(), 1))[1].1, ["1", "2102"]);
}

/// The files are never written again. `RECORD_SNAPSHOTS` adds those that are missing.
#[test]
fn each_recorded_patch_gives_the_state_of_its_input() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/state/patches");
    let expiring = with(&bag(), "state_ttl_ms", 100);
    for (name, spec) in
        [("set", set()), ("appended", join("append")), ("bag", expiring), ("ranking", ranking())]
    {
        let (mut unbroken, mut restored) = (new(&spec), new(&spec));
        for (id, (kind, numbers)) in (0..).zip([("whole", 0..500), ("delta", 500..503)]) {
            unbroken.set_time(id).unwrap();
            fill(&mut unbroken, Insert, 1, numbers);
            let (file, chunks) =
                (folder.join(format!("{name}.{kind}")), confirmed(&mut unbroken, id));
            if std::env::var_os("RECORD_SNAPSHOTS").is_some() && !file.exists() {
                fs::create_dir_all(&folder).unwrap();
                fs::write(&file, &chunks[0].bytes).unwrap();
            }
            restored.restore(0, 127, &fs::read(file).unwrap()).unwrap();
        }
        assert!(restored.snapshot(0, 127).unwrap() == unbroken.snapshot(0, 127).unwrap(), "{name}");
    }
}

/// Fills one key far beyond the limit, moves it to another operator by way of files, and lets `check` that.
fn outgrow_the_limit(spec: &Value, check: impl FnOnce(&mut Operator, i64)) {
    let (values, limit) = (3_000_000 / SCALE, 16 * MIB / SCALE as usize);
    // A delta has whole leaves of the values that expire.
    let (directory, sparing) =
        (TempDir::new().unwrap(), if spec["state_ttl_ms"].is_null() { 10 } else { 1 });
    let peak = resident_peak(|| {
        let [mut source, mut target] = [(); 2].map(|()| new(&spilling(spec, &directory, limit)));
        for (id, numbers) in (0..).zip([0..values - 100, values - 100..values]) {
            source.set_time(id).unwrap();
            fill(&mut source, Insert, 1, numbers);
            let (mut checkpoint, mut bytes) =
                (source.checkpoint(id, Checkpoint::DELTA).unwrap(), 0);
            source.confirm(id).unwrap();
            source.reclaim(usize::MAX).unwrap();
            while let Some(chunk) = checkpoint.next_chunk().unwrap() {
                target.restore(0, 127, &chunk.bytes).unwrap();
                bytes += chunk.bytes.len();
            }
            assert!(if id == 0 { bytes > 4 * limit } else { bytes < 200_000 / sparing }, "{bytes}");
            assert!(target.memory_bytes() <= limit);
        }
        target.set_time(1).unwrap();
        check(&mut target, values);
    });
    println!("{peak} bytes resident");
    assert!(peak < limit + 48 * MIB, "{peak}");
}

#[test]
fn a_set_may_be_larger_than_memory() {
    alone(|| {
        outgrow_the_limit(&set(), |aggregate, values| {
            fill(aggregate, Insert, 1, 0..values / 10);
            fill(aggregate, Insert, 1, values - 1_000..values + 5);
            let output = feed(aggregate, 0, &rows(Insert, [(1, -1)].into_iter(), 1));
            assert_eq!(output[1].1[1], (values + 6).to_string());
        })
    });
}

#[test]
fn an_append_only_join_side_may_be_larger_than_memory() {
    alone(|| {
        outgrow_the_limit(&join("append"), |join, values| {
            join.push(1, &rows(Insert, [(1, 0)].into_iter(), 1)).unwrap();
            let mut expected = (0..values).map(|it| it * 7_919 % 10_000_019);
            while let Some(rowkind::StreamElement::Record(record)) = join.pull().unwrap() {
                let left = record.value().column(1).as_primitive::<Int64Type>().values();
                assert!(left.iter().all(|&value| Some(value) == expected.next()));
            }
            assert_eq!(expected.next(), None);
        })
    });
}

#[test]
fn a_set_with_a_ttl_may_be_larger_than_memory() {
    alone(|| {
        outgrow_the_limit(&with(&set(), "state_ttl_ms", 10), |aggregate, values| {
            let count_at = |aggregate: &mut Operator, time, numbers| {
                aggregate.set_time(time).unwrap();
                fill(aggregate, Insert, 1, numbers);
                let output = feed(aggregate, 0, &rows(Insert, [(1, -time)].into_iter(), 1));
                output[1].1[1].parse::<i64>().unwrap()
            };
            assert_eq!(count_at(aggregate, 9, values - 1_000..values), values + 1);
            // As in Flink, a value that repeats is not renewed, and counts again once it has expired.
            assert_eq!(count_at(aggregate, 10, values - 1_000..values), values + 902);
            assert_eq!(count_at(aggregate, 20, 0..100), 101);
            assert!(counter(aggregate, "disk_bytes") < 8 * MIB as u64);
        })
    });
}

#[test]
fn a_join_side_with_a_ttl_may_be_larger_than_memory() {
    alone(|| {
        outgrow_the_limit(&with(&join("append"), "left_state_ttl_ms", 10), |join, values| {
            for (time, matches) in [(9, values), (10, 100), (11, 0)] {
                join.set_time(time).unwrap();
                assert_eq!(drain(join, 1, &rows(Insert, [(1, 0)].into_iter(), 1)) as i64, matches);
            }
            assert_eq!(counter(join, "expired_rows") as i64, values);
        })
    });
}

#[test]
fn the_rows_on_disk_expire_one_by_one_and_go_with_their_key() {
    let (directory, spec) =
        (TempDir::new().unwrap(), with(&join("append"), "left_state_ttl_ms", 10));
    let mut join = new(&spilling(&with(&spec, "right_state_ttl_ms", 1), &directory, 100_000));
    join.set_join_condition(Box::new(|pairs| {
        let left = pairs.column(1).as_primitive::<Int64Type>().values();
        Ok(left.iter().map(|left| Some(left % 7 == 0)).collect())
    }))
    .unwrap();
    for time in 0..16 {
        join.set_time(time).unwrap();
        drain(
            &mut join,
            0,
            &rows(Insert, (1_500 * time..1_500 * (time + 1)).map(|it| (1, it)), 16),
        );
        let output = feed(&mut join, 1, &rows(Insert, [(1, 0)].into_iter(), 1));
        let expected = (1_500 * (time - 9).max(0)..1_500 * (time + 1)).filter(|it| it % 7 == 0);
        assert!(
            output.iter().map(|(_, row)| row[1].parse::<i64>().unwrap()).eq(expected),
            "{time}"
        );
        join.reclaim(usize::MAX * (time as usize % 2)).unwrap();
    }
    // The search for expired keys comes by, and a key that starts afresh has none of the old rows.
    (30..100).for_each(|time| {
        join.set_time(time).unwrap();
        drain(&mut join, 0, &rows(Insert, [(2, 0)].into_iter(), 1));
    });
    assert_eq!(counter(&join, "keys"), 1);
    drain(&mut join, 0, &rows(Insert, [(1, 0)].into_iter(), 1));
    assert_eq!(drain(&mut join, 1, &rows(Insert, [(1, 0)].into_iter(), 1)), 1);
}

#[test]
fn a_key_that_is_spilled_between_its_head_and_its_rows_keeps_them() {
    let (directory, spec) = (TempDir::new().unwrap(), with(&join("append"), "max_parallelism", 1));
    let [mut source, mut target] = [(); 2].map(|()| new(&spilling(&spec, &directory, 64 * MIB)));
    fill(&mut source, Insert, 1, 0..10_000);
    source.reclaim(usize::MAX).unwrap();
    // This row leaves room in the first chunk for little more than the other key's head.
    drain(&mut source, 0, &rows(Insert, [(2, 0)].into_iter(), 4 * MIB - 2_000));
    for chunk in confirmed(&mut source, 1) {
        target.restore(0, 0, &chunk.bytes).unwrap();
        target.reclaim(usize::MAX).unwrap();
    }
    assert_eq!(drain(&mut target, 1, &rows(Insert, [(1, 0)].into_iter(), 1)), 10_000);
}

#[test]
fn a_condition_is_asked_about_the_rows_on_disk() {
    let directory = TempDir::new().unwrap();
    let mut join =
        new(&spilling(&with(&join("append"), "max_output_rows", 100), &directory, 200_000));
    join.set_join_condition(Box::new(|pairs| {
        let [left, right] = [1, 4].map(|at| pairs.column(at).as_primitive::<Int64Type>().values());
        Ok(left.iter().zip(right).map(|(left, right)| Some(left % right == 0)).collect())
    }))
    .unwrap();
    drain(&mut join, 0, &rows(Insert, (0..30_000).map(|value| (1, value)), 16));
    let output = feed(&mut join, 1, &rows(Insert, [(1, 7), (1, 2)].into_iter(), 1));
    let expected = [7, 2].into_iter().flat_map(|step| (0..30_000).step_by(step));
    assert!(output.iter().map(|(_, row)| row[1].parse::<i64>().unwrap()).eq(expected));
}

#[test]
fn two_keys_that_fit_one_at_a_time_do_not_swap_for_each_row() {
    let materialize = json!({"operator": "upsert_materialize", "key_columns": ["k"]});
    for spec in [bag(), ranking(), materialize, join("retract"), set(), join("append")] {
        let (directory, mut unlimited) = (TempDir::new().unwrap(), new(&spec));
        fill(&mut unlimited, Insert, 1, 0..20_000);
        let (key_bytes, limit) = (unlimited.memory_bytes(), unlimited.memory_bytes() * 3 / 2);
        fill(&mut unlimited, Insert, 2, 0..20_000);
        let mut limited = new(&spilling(&spec, &directory, limit));
        (1..=2).for_each(|key| fill(&mut limited, Insert, key, 0..20_000));
        let before = counter(&limited, "spilled_bytes");
        let [output, expected] = [&mut limited, &mut unlimited].map(|operator| {
            let mut output =
                feed(operator, 0, &rows(Insert, (0..100).map(|row| (1 + row % 2, -row)), 16));
            output.sort_by(|a, b| a.1[0].cmp(&b.1[0]));
            output
        });
        assert_eq!(output, expected, "{spec}");
        // A swap for each row would write a key 200 times.
        let spilled = (counter(&limited, "spilled_bytes") - before) as usize;
        println!("{spilled} bytes for keys of {key_bytes}: {spec}");
        assert!(spilled < 7 * key_bytes, "{spilled}: {spec}");
    }
}

#[test]
fn a_checkpoint_with_a_ttl_does_not_load_a_large_key() {
    alone(|| {
        let (directory, spec) = (TempDir::new().unwrap(), with(&bag(), "state_ttl_ms", 10));
        let mut source = new(&spilling(&spec, &directory, 200 * MIB));
        for time in 0..8 {
            source.set_time(time).unwrap();
            drain(&mut source, 0, &rows(Insert, (0..5_000).map(|it| (1, 8 * it + time)), 1_000));
        }
        source.reclaim(usize::MAX).unwrap();
        source.set_time(11).unwrap();
        let mut checkpoint = None;
        let peak = resident_peak(|| checkpoint = source.checkpoint(1, 0).ok());
        assert!(peak < 12 * MIB, "{peak}");
        // The rows of two of the eight times have expired.
        assert!((30_000_000..33_000_000).contains(&bytes_of(&chunks(checkpoint.unwrap()))));
    });
}

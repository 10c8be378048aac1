//! What the shared cases of state TTL do not reach: the sweep, and restores with another TTL.

use rowkind::RowKind::{Delete, Insert};
use rowkind::operator::{Checkpoint, Operator};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{counter, feed, operator, pull_changes, with};
use crate::support::{assert_refused, chunks, columns, drain, normalize, restore, rows, spilling};

fn with_ttl(ttl: Option<i64>) -> Operator {
    operator(&with(&normalize(), "state_ttl_ms", ttl), &[columns()])
}

fn write_at(operator: &mut Operator, time: i64, keys: std::ops::Range<i64>) {
    operator.set_time(time).unwrap();
    drain(operator, 0, &rows(Insert, keys.map(|key| (key, key)), 1));
}

/// How many of the first 10,000 keys are there at `time`. It deletes them.
fn live_at(operator: &mut Operator, time: i64) -> usize {
    operator.set_time(time).unwrap();
    feed(operator, 0, &rows(Delete, (0..10_000).map(|key| (key, 0)), 1)).len()
}

#[test]
fn a_ttl_needs_the_time() {
    assert_refused(
        with_ttl(Some(5)).push(0, &rows(Insert, [(1, 1)].into_iter(), 1)),
        &["set_time"],
    );
    assert_refused(
        Operator::new(&with(&normalize(), "state_ttl_ms", -1).to_string(), &[columns()]),
        &["state_ttl_ms"],
    );
}

#[test]
fn keys_that_never_return_are_swept_from_memory_and_disk() {
    let directory = TempDir::new().unwrap();
    let ttl = with(&normalize(), "state_ttl_ms", 10);
    let on_disk = with(
        &with(&ttl, "memory_limit_bytes", 60_000),
        "spill_directory",
        directory.path().to_str(),
    );
    let join: Value = json!({"operator": "join", "left_key_columns": ["k"], "right_key_columns": ["k"], "left_state_ttl_ms": 10});
    for (spec, inputs) in [(ttl, 1), (on_disk, 1), (join, 2)] {
        let mut operator = operator(&spec, &vec![columns(); inputs]);
        for time in 0..60 {
            write_at(&mut operator, time, 300 * time..300 * (time + 1));
            assert!(counter(&operator, "keys") <= 2 * 3_000, "{spec} at {time}");
        }
        assert_eq!(
            counter(&operator, "keys") + counter(&operator, "expired_keys"),
            18_000,
            "{spec}"
        );
    }
}

#[test]
fn write_times_survive_a_restore_and_what_had_expired_stays_so() {
    let directory = TempDir::new().unwrap();
    let mut source = with_ttl(Some(100));
    write_at(&mut source, 0, 0..9_000);
    write_at(&mut source, 50, 9_000..10_000);
    let mut chain = chunks(source.checkpoint(1, 0).unwrap());
    source.confirm(1).unwrap();
    source.set_time(100).unwrap();
    let delta = source.checkpoint(2, Checkpoint::DELTA).unwrap();
    assert!(delta.base().is_some() && counter(&source, "keys") > 5_000);
    chain.extend(chunks(delta));
    let snapshot = source.snapshot(0, 127).unwrap();

    for (ttl, time, live) in [
        (Some(100), 0, 1_000),
        (Some(100), 150, 0),
        (Some(1_000), 500, 1_000),
        (None, 9_999, 1_000),
    ] {
        let spec = with(
            &with(&normalize(), "state_ttl_ms", ttl),
            "spill_directory",
            directory.path().to_str(),
        );
        let [mut from_snapshot, mut from_chain, mut again] =
            [with_ttl(ttl), operator(&spec, &[columns()]), with_ttl(ttl)];
        from_snapshot.restore(0, 127, &snapshot).unwrap();
        restore(&mut from_chain, &chain).unwrap();
        from_chain.reclaim(usize::MAX).unwrap();
        again.restore(0, 127, &from_chain.snapshot(0, 127).unwrap()).unwrap();
        assert_eq!(
            [from_snapshot, from_chain, again].map(|mut it| live_at(&mut it, time)),
            [live; 3],
            "{ttl:?} {time}"
        );
    }
}

#[test]
fn what_had_expired_in_a_temporal_join_stays_so_without_a_ttl() {
    let join = |ttl: Option<i64>| {
        let spec = json!({"operator": "temporal_join", "left_key_columns": ["k"], "right_key_columns": ["k"],
            "left_time": "v", "right_time": "v", "state_ttl_ms": ttl});
        operator(&spec, &[columns(), columns()])
    };
    let mut source = join(Some(100));
    for (time, keys) in [(0, 0..9_000), (100, 9_000..10_000)] {
        source.set_time(time).unwrap();
        drain(&mut source, 1, &rows(Insert, keys.map(|key| (key, 1)), 1));
    }
    let mut chain = chunks(source.checkpoint(1, 0).unwrap());
    source.confirm(1).unwrap();
    source.set_time(200).unwrap();
    chain.extend(chunks(source.checkpoint(2, Checkpoint::DELTA).unwrap()));

    let mut target = join(None);
    restore(&mut target, &chain).unwrap();
    drain(&mut target, 0, &rows(Insert, (0..10_000).map(|key| (key, 2)), 1));
    (0..2).for_each(|input| target.finish(input).unwrap());
    assert_eq!(pull_changes(&mut target).len(), 1_000);
}

#[test]
fn the_clock_of_state_without_a_ttl_starts_at_the_restore() {
    let mut source = with_ttl(None);
    write_at(&mut source, 0, 0..10);
    let snapshot = source.snapshot(0, 127).unwrap();
    for (time_comes_first, time, live) in
        [(true, 1_099, 10), (true, 1_100, 0), (false, 1_099, 10), (false, 1_100, 0)]
    {
        let mut target = with_ttl(Some(100));
        if time_comes_first {
            target.set_time(1_000).unwrap();
        }
        target.restore(0, 127, &snapshot).unwrap();
        target.set_time(1_000).unwrap();
        assert_eq!(live_at(&mut target, time), live);
    }
}

#[test]
fn a_checkpoint_from_before_the_first_time_opens_without_a_ttl() {
    let mut target = with_ttl(None);
    restore(&mut target, &chunks(with_ttl(Some(100)).checkpoint(1, 0).unwrap())).unwrap();
    drain(&mut target, 0, &rows(Insert, [(1, 1)].into_iter(), 1));
    assert_eq!(drain(&mut target, 0, &rows(Delete, [(1, 1)].into_iter(), 1)), 1);
}

#[test]
fn a_clock_that_starts_after_a_checkpoint_is_in_the_next() {
    let (mut old, mut source, mut target) =
        (with_ttl(None), with_ttl(Some(100)), with_ttl(Some(100)));
    write_at(&mut old, 0, 0..10_000);
    source.restore(0, 127, &old.snapshot(0, 127).unwrap()).unwrap();
    let mut chain = chunks(source.checkpoint(1, 0).unwrap());
    source.confirm(1).unwrap();
    [0, 100].into_iter().for_each(|time| source.set_time(time).unwrap());
    let last = source.checkpoint(2, Checkpoint::DELTA).unwrap();
    chain.retain(|_| last.base().is_some());
    chain.extend(chunks(last));
    restore(&mut target, &chain).unwrap();
    assert_eq!(live_at(&mut target, 100), 0);
}

#[test]
fn a_key_that_expires_between_its_chunks_is_left_out() {
    let directory = TempDir::new().unwrap();
    let spec = json!({"operator": "upsert_materialize", "key_columns": ["k"], "state_ttl_ms": 5, "spill_directory": directory.path()});
    let [mut source, mut target] = [0, 9].map(|time| {
        let mut operator = operator(&spec, &[columns()]);
        operator.set_time(time).unwrap();
        operator
    });
    drain(&mut source, 0, &rows(Insert, (0..500).map(|value| (1, value)), 10_000));
    for chunk in chunks(source.checkpoint(1, 0).unwrap()) {
        target.restore(0, 127, &chunk.bytes).unwrap();
        target.reclaim(usize::MAX).unwrap();
    }
    assert_eq!(feed(&mut target, 0, &rows(Insert, [(1, 0)].into_iter(), 1))[0].0, Insert);
    assert_eq!(counter(&target, "expired_keys"), 1);
}

#[test]
fn a_semi_joins_key_goes_with_its_last_row() {
    let spec = json!({"operator": "join", "join_type": "SEMI", "left_key_columns": ["k"], "right_key_columns": ["k"]});
    let mut source = operator(&spec, &[columns(), columns()]);
    drain(&mut source, 1, &rows(Insert, (0..40).map(|value| (1, value)), 1));
    let expiring = with(&with(&spec, "left_state_ttl_ms", 5), "right_state_ttl_ms", 5);
    let mut target = operator(&expiring, &[columns(), columns()]);
    target.restore(0, 127, &source.snapshot(0, 127).unwrap()).unwrap();
    target.finish_restore().unwrap();
    [0, 5].into_iter().for_each(|time| target.set_time(time).unwrap());
    assert_eq!(["keys", "expired_keys"].map(|name| counter(&target, name)), [0, 1]);
}

#[test]
fn a_temporal_join_forgets_each_deleted_key_a_day_after_its_last_delete() {
    const DAY: i64 = 24 * 60 * 60 * 1_000;
    let spec = json!({"operator": "temporal_join", "left_key_columns": ["k"], "right_key_columns": ["k"],
        "left_time": "v", "right_time": "v"});
    let directory = TempDir::new().unwrap();
    for spec in [spilling(&spec, &directory, 60_000), spec] {
        let mut join = operator(&spec, &[columns(), columns()]);
        let advance = |join: &mut Operator, time| {
            (0..2).for_each(|input| join.push_watermark(input, time).unwrap());
            while join.pull().unwrap().is_some() {}
        };
        // Of each four keys, one comes back, one is deleted again and one is looked up.
        let times = |step: usize, after: i64| {
            (0..1_000).step_by(step).map(move |key| (key, after + key * 7 % 1_000))
        };
        feed(&mut join, 1, &rows(Delete, times(1, 0), 1));
        advance(&mut join, 1_000);
        feed(&mut join, 1, &rows(Insert, times(2, 2_000), 1));
        feed(&mut join, 1, &rows(Delete, times(4, 3_000), 1));
        feed(&mut join, 0, &rows(Insert, times(4, 3_000).map(|(key, time)| (key + 1, time)), 1));
        for time in (0..4_400).step_by(110) {
            advance(&mut join, DAY + time);
            let last_deletes = times(1, 0).filter(|it| it.0 % 2 == 1).chain(times(4, 3_000));
            let forgotten = last_deletes.filter(|it| it.1 <= time).count() as u64;
            assert_eq!(counter(&join, "keys"), 1_000 - forgotten, "{time}: {spec}");
        }
    }
}

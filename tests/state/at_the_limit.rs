//! A checkpoint is restored under the memory limit at which it was taken.

use rowkind::RowKind::{Delete, Insert};
use rowkind::operator::{Checkpoint, Operator};
use tempfile::TempDir;

use crate::harness::with;
use crate::large_keys::{bag, confirmed, fill, join, new, ranking, set};
use crate::support::{chunks, restore, rows, spilling};

#[test]
fn what_was_saved_at_the_limit_is_restored_under_it() {
    for spec in [bag(), ranking(), join("retract"), set(), join("append")] {
        for (keys, rows) in [(1, 20_000), (400, 50)] {
            let mut source = new(&spec);
            (0..keys).for_each(|key| fill(&mut source, Insert, key, 0..rows));
            let mut target =
                new(&with(&spec, "memory_limit_bytes", source.memory_bytes() * 100 / 97));
            let restored = restore(&mut target, &confirmed(&mut source, 1));
            restored.unwrap_or_else(|error| panic!("{error}: {keys} keys of {spec}"));
        }
    }
}

#[test]
fn a_chain_in_which_one_large_key_replaces_another_is_restored_under_the_limit() {
    let mut unlimited = new(&bag());
    fill(&mut unlimited, Insert, 1, 0..20_000);
    let spec = with(&bag(), "memory_limit_bytes", unlimited.memory_bytes() * 3 / 2);
    // Either key group may be restored first.
    for (old, new_key) in [(1, 2), (2, 1)] {
        let mut source = new(&spec);
        let add = |source: &mut Operator, key| {
            (0..200).for_each(|part| fill(source, Insert, key, 100 * part..100 * part + 100))
        };
        add(&mut source, old);
        let mut chain = confirmed(&mut source, 1);
        fill(&mut source, Delete, old, 0..20_000);
        add(&mut source, new_key);
        let checkpoint = source.checkpoint(2, Checkpoint::DELTA).unwrap();
        chain.retain(|_| checkpoint.base().is_some());
        chain.extend(chunks(checkpoint));
        let mut target = new(&spec);
        restore(&mut target, &chain).unwrap();
        assert!(target.snapshot(0, 127).unwrap() == source.snapshot(0, 127).unwrap());
    }
}

#[test]
fn a_chain_is_restored_under_the_small_limit_at_which_it_was_taken() {
    let directory = TempDir::new().unwrap();
    let overflowing = [set(), with(&set(), "state_ttl_ms", 100), join("append")];
    let with_disk = overflowing.iter().map(|spec| spilling(spec, &directory, 12_000));
    let specs = [&overflowing[..], &[bag(), ranking()]].concat();
    let in_memory = specs
        .iter()
        .flat_map(|spec| [12_000, 50_000].map(|it| with(spec, "memory_limit_bytes", it)));
    for spec in with_disk.chain(in_memory) {
        let (mut source, mut chain) = (new(&spec), Vec::new());
        let limit = spec["memory_limit_bytes"].as_i64().unwrap();
        source.set_time(0).unwrap();
        // Two keys grow until they no longer fit, in ever smaller steps.
        let (mut count, mut stored) = (limit / 500, 0);
        for id in 0..24 {
            let numbers = (stored..stored + count).map(|it| (it % 2, it * 7_919 % 100_003));
            if source.push(0, &rows(Insert, numbers, 16)).is_err() {
                count = count / 3 + 1;
                continue;
            }
            while source.pull().unwrap().is_some() {}
            let checkpoint = source.checkpoint(id, Checkpoint::DELTA).unwrap();
            chain.retain(|_| checkpoint.base().is_some());
            chain.extend(chunks(checkpoint));
            source.confirm(id).unwrap();
            stored += count;
        }
        let mut target = new(&spec);
        restore(&mut target, &chain)
            .unwrap_or_else(|error| panic!("{error}: {stored} rows of {spec}"));
        assert!(stored > 0 && target.memory_bytes() as i64 <= limit, "{spec}");
    }
}

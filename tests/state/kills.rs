//! A job that is killed at random moments, and restarted from its last confirmed checkpoint, ends with
//! the table of the query run afresh.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rowkind::RowKind::Insert;
use rowkind::operator::Checkpoint;
use serde_json::json;
use tempfile::TempDir;

use crate::harness::{feed, operator};
use crate::meters::this_test;
use crate::support::{chunks, columns, drain, rows};

const BATCHES: i64 = 60;

/// What a job works on.
#[derive(Clone, Copy)]
struct Load {
    keys: i64,
    values: i64,
    changelog: &'static str,
    memory_limit: usize,
}

fn batch(load: Load, number: i64) -> impl Iterator<Item = (i64, i64)> {
    let mut random = SmallRng::seed_from_u64(number as u64);
    (0..200).map(move |_| (random.random_range(0..load.keys), random.random_range(1..load.values)))
}

/// Goes on from the checkpoint that the file `confirmed` names: its id, and the files of its chain.
fn run_job(load: Load, folder: &Path) {
    let calls = json!([{"function": "COUNT"}, {"function": "SUM", "column": "v"}, {"function": "MAX", "column": "v"},
        {"function": "COUNT", "column": "v", "distinct": true}]);
    let spec = json!({"operator": "group_aggregate", "key_columns": ["k"], "aggregates": calls, "key_groups": [0, 127],
        "input_changelog": load.changelog, "memory_limit_bytes": load.memory_limit, "spill_directory": folder.join("spill")});
    let mut job = operator(&spec, &[columns()]);
    let confirmed =
        fs::read(folder.join("confirmed")).map(|text| serde_json::from_slice(&text).unwrap());
    let (last, mut chain): (i64, Vec<String>) = confirmed.unwrap_or((-1, Vec::new()));
    chain
        .iter()
        .for_each(|file| job.restore(0, 127, &fs::read(folder.join(file)).unwrap()).unwrap());
    for id in last + 1..BATCHES {
        drain(&mut job, 0, &rows(Insert, batch(load, id), 1));
        let checkpoint = job.checkpoint(id, Checkpoint::DELTA).unwrap();
        chain.retain(|_| checkpoint.base().is_some());
        for (index, chunk) in chunks(checkpoint).iter().enumerate() {
            chain.push(format!("{id}-{index}"));
            fs::write(folder.join(&chain[chain.len() - 1]), &chunk.bytes).unwrap();
        }
        fs::write(folder.join("next"), json!([id, chain]).to_string()).unwrap();
        fs::rename(folder.join("next"), folder.join("confirmed")).unwrap();
        job.confirm(id).unwrap();
        println!("confirmed");
    }
    // One more row for each key brings out its present results as a -U.
    let output = feed(&mut job, 0, &rows(Insert, (0..load.keys).map(|key| (key, 0)), 1));
    let table: Vec<_> =
        output.into_iter().filter(|(kind, _)| kind.is_retraction()).map(|(_, row)| row).collect();
    fs::write(folder.join("table"), json!(table).to_string()).unwrap();
}

#[test]
fn a_killed_job_ends_with_the_same_table() {
    kill_and_compare(Load {
        keys: 1_500,
        values: 1_000,
        changelog: "retract",
        memory_limit: 150_000,
    });
}

#[test]
fn a_killed_job_with_large_bags_ends_with_the_same_table() {
    kill_and_compare(Load { keys: 2, values: 20_000, changelog: "retract", memory_limit: 600_000 });
}

#[test]
fn a_killed_job_with_sets_larger_than_memory_ends_with_the_same_table() {
    kill_and_compare(Load { keys: 2, values: 20_000, changelog: "append", memory_limit: 80_000 });
}

fn kill_and_compare(load: Load) {
    if let Some(folder) = std::env::var_os("ROWKIND_TEST_CHILD") {
        return run_job(load, Path::new(&folder));
    }
    let (folder, mut random) = (TempDir::new().unwrap(), SmallRng::seed_from_u64(1));
    for _ in 0..8 {
        let mut child = this_test(folder.path()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        lines
            .by_ref()
            .filter(|line| line.ends_with("confirmed"))
            .take(random.random_range(0..6))
            .for_each(drop);
        std::thread::sleep(Duration::from_micros(random.random_range(0..15_000)));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert!(folder.path().join("confirmed").exists());
    assert!(this_test(folder.path()).stdout(Stdio::null()).status().unwrap().success());

    let mut groups = BTreeMap::<i64, Vec<i64>>::new();
    for (key, value) in (0..BATCHES).flat_map(|number| batch(load, number)) {
        groups.entry(key).or_default().push(value);
    }
    let row = |(key, values): (i64, Vec<i64>)| {
        let distinct = BTreeSet::from_iter(&values);
        let (count, max) = (values.len() as i64, **distinct.last().unwrap());
        [key, count, values.iter().sum(), max, distinct.len() as i64].map(|it| it.to_string())
    };
    let expected: Vec<_> = groups.into_iter().map(row).collect();
    let table = fs::read(folder.path().join("table")).unwrap();
    assert!(serde_json::from_slice::<Vec<[String; 5]>>(&table).unwrap() == expected);
}

//! The operators that work on a batch as a whole, on batches that they must read in many parts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch, RunArray, StringArray};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rowkind::RowKind::{self, Delete, Insert, UpdateAfter, UpdateBefore};
use rowkind::operator::Operator;
use rowkind::{ChangelogBatch, Kinds, Status, StreamRecord};
use serde_json::{Value, json};

use crate::harness::{
    Change, change, changes_of, counter, operator, pull_records, record, record_of, schema, with,
};
use crate::properties::random_changelog;

type Row = Vec<String>;
type Table = BTreeMap<String, Row>;

const COLUMNS: &str = "id bigint, g bigint, v bigint, s string";

/// With this much padding in each row, a part has little more than 100 rows.
const PADDING_BYTES: usize = 30_000;

/// The changes, with a last column `padding` that has one long string in all rows.
fn padded(changes: &[Change]) -> StreamRecord {
    let plain = record(&schema(COLUMNS), changes);
    let ends = Int32Array::from(vec![changes.len() as i32]);
    let padding = RunArray::try_new(&ends, &StringArray::from(vec!["p".repeat(PADDING_BYTES)]));
    let names = plain.value().schema_ref().fields().iter().map(|field| field.name().as_str());
    let columns =
        plain.value().columns().iter().cloned().chain([Arc::new(padding.unwrap()) as ArrayRef]);
    let batch = RecordBatch::try_from_iter(names.chain(["padding"]).zip(columns)).unwrap();
    record_of(batch, changes.iter().map(|change| change.0))
}

fn padded_operator(spec: &Value) -> Operator {
    operator(spec, &[schema(&format!("{COLUMNS}, padding string"))])
}

/// Pushes the changes as one padded batch, and gives the output without the padding.
fn feed_padded(operator: &mut Operator, changes: &[Change]) -> Vec<Change> {
    operator.push(0, &padded(changes)).unwrap();
    let unpadded = |record: &StreamRecord| {
        let mut batch = record.value().clone();
        batch.schema().index_of("padding").into_iter().for_each(|at| drop(batch.remove_column(at)));
        changes_of(&record_of(batch, (0..record.num_rows()).map(|row| record.kinds().get(row))))
    };
    pull_records(operator).iter().flat_map(unpadded).collect()
}

/// Valid changelogs with few and many keys. Their batches end between updates.
fn changelogs() -> impl Iterator<Item = (SmallRng, Vec<Vec<Change>>)> {
    (0..6).map(|seed| {
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut batches = vec![Vec::new()];
        for change in random_changelog(&mut rng) {
            if batches[batches.len() - 1].len() >= 900 && change.0 != UpdateAfter {
                batches.push(Vec::new());
            }
            batches.last_mut().unwrap().push(change);
        }
        (rng, batches)
    })
}

fn upsert(table: &mut Table, (kind, row): &Change) {
    match kind.is_retraction() {
        true => table.remove(&row[0]),
        false => table.insert(row[0].clone(), row.clone()),
    };
}

/// The change from one row of a key to another.
fn difference(old: Option<&Row>, new: Option<&Row>) -> Vec<Change> {
    match (old.cloned(), new.cloned()) {
        (Some(old), Some(new)) => vec![(UpdateBefore, old), (UpdateAfter, new)],
        (Some(old), None) => vec![(Delete, old)],
        (None, new) => Vec::from_iter(new.map(|new| (Insert, new))),
    }
}

/// How two tables differ, in the order in which `column` of the batch first has their keys.
fn differences(old: &Table, new: &Table, batch: &[Change], column: usize) -> Vec<Change> {
    let mut seen = BTreeSet::new();
    let keys = batch.iter().map(|(_, row)| &row[column]).filter(|&key| seen.insert(key));
    let changed = keys.filter(|&key| old.get(key) != new.get(key));
    changed.flat_map(|key| difference(old.get(key), new.get(key))).collect()
}

#[test]
fn compact_gives_the_difference_that_its_batch_makes() {
    for (_, batches) in changelogs() {
        let mut compact = padded_operator(&json!({"operator": "compact", "key_columns": ["id"]}));
        let mut table = Table::new();
        for batch in batches {
            let old = table.clone();
            batch.iter().for_each(|change| upsert(&mut table, change));
            assert_eq!(feed_padded(&mut compact, &batch), differences(&old, &table, &batch, 0));
        }
    }
}

fn grouped(table: &Table) -> Table {
    let mut groups = BTreeMap::<_, Vec<&Row>>::new();
    table.values().for_each(|row| groups.entry(row[1].clone()).or_default().push(row));
    let results = groups.into_iter().map(|(key, rows)| {
        let numbers = rows.iter().filter_map(|row| row[2].parse::<i64>().ok());
        let sum = numbers.reduce(|a, b| a + b).map_or("null".into(), |sum| sum.to_string());
        let most = rows.iter().map(|row| &row[3]).filter(|&text| text != "null").max();
        let most = most.map_or("null".into(), String::clone);
        (key.clone(), vec![key, rows.len().to_string(), sum, most])
    });
    results.collect()
}

fn aggregate() -> Value {
    json!({"operator": "group_aggregate", "key_columns": ["g"], "mini_batch": true, "aggregates": [
        {"function": "COUNT", "column": "padding"}, {"function": "SUM", "column": "v"},
        {"function": "MAX", "column": "s"}]})
}

#[test]
fn an_aggregate_gives_the_difference_between_the_queries_run_afresh() {
    for (_, batches) in changelogs() {
        let (mut aggregate, mut table) = (padded_operator(&aggregate()), Table::new());
        for batch in batches {
            let old = grouped(&table);
            batch.iter().for_each(|change| upsert(&mut table, change));
            let expected = differences(&old, &grouped(&table), &batch, 1);
            assert_eq!(feed_padded(&mut aggregate, &batch), expected);
        }
    }
}

#[test]
fn a_group_may_end_or_be_missing_for_several_parts() {
    let rows = |text, count| vec![change(text); count];
    let mut aggregate = padded_operator(&aggregate());
    feed_padded(&mut aggregate, &[change("+I 0 1 5 a"), change("+I 0 2 6 b")]);
    let batch = [
        rows("-D 0 3 0 x", 400),
        rows("-D 0 1 5 a", 400),
        rows("-D 0 2 6 b", 400),
        rows("+I 0 2 7 c", 1),
        rows("+I 0 3 8 d", 1),
    ];
    let expected = ["+I 3 1 8 d", "-D 1 1 5 a", "-U 2 1 6 b", "+U 2 1 7 c"].map(change);
    assert_eq!(feed_padded(&mut aggregate, &batch.concat()), expected);
    assert_eq!(counter(&aggregate, "dropped_retractions"), 400 + 399 + 399);
}

#[test]
fn long_results_of_a_mini_batch_leave_a_few_at_a_time() {
    let inputs = [schema("k bigint, s string")];
    let spec = json!({"operator": "group_aggregate", "key_columns": ["k"], "mini_batch": true,
        "aggregates": [{"function": "COUNT"}, {"function": "LISTAGG", "column": "s"}]});
    let (mut aggregate, long) = (operator(&spec, &inputs), "x".repeat(300_000));
    for key in 0..40 {
        aggregate.push(0, &record(&inputs[0], &[change(&format!("+I {key} {long}"))])).unwrap();
        pull_records(&mut aggregate);
    }
    let rows =
        ["a", "b"].map(|text| (0..40).rev().map(move |key| change(&format!("+I {key} {text}"))));
    aggregate.push(0, &record(&inputs[0], &Vec::from_iter(rows.into_iter().flatten()))).unwrap();
    let records = pull_records(&mut aggregate);
    assert!(records.iter().all(|record| record.num_rows() <= 10));
    let expected = (0..40).rev().flat_map(|key| {
        let row = |count: &str, text| vec![key.to_string(), count.into(), text];
        [(UpdateBefore, row("1", long.clone())), (UpdateAfter, row("3", format!("{long},a,b")))]
    });
    assert!(records.iter().flat_map(changes_of).eq(expected));
}

#[test]
fn an_error_names_its_row_as_it_came() {
    let mut aggregate = padded_operator(&with(&aggregate(), "key_groups", [0, 0].as_slice()));
    let is_owned =
        |key: &i32| aggregate.push(0, &padded(&[change(&format!("-D 0 {key} 0 a"))])).is_ok();
    let (owned, foreign): (Vec<_>, Vec<_>) = (0..500).partition(is_owned);
    let mut batch = vec![change(&format!("+I 0 {} 0 a", owned[0])); 600];
    batch[300] = change(&format!("+I 0 {} 0 a", foreign[0]));
    assert_eq!(aggregate.push(0, &padded(&batch)).unwrap_err().row(), Some(300));
    assert_eq!(
        feed_padded(&mut aggregate, &batch[..300]),
        [change(&format!("+I {} 300 0 a", owned[0]))]
    );
}

#[test]
fn normalize_takes_the_last_row_of_each_key_or_of_its_greatest_version() {
    for (seed, (mut rng, batches)) in changelogs().enumerate() {
        let has_versions = seed % 2 == 1;
        let spec = json!({"operator": "normalize", "key_columns": ["id"], "mini_batch": true,
            "version_column": has_versions.then_some("v")});
        let (mut normalize, mut table) = (padded_operator(&spec), Table::new());
        let (mut versions, mut dropped) = (BTreeMap::new(), 0);
        for mut batch in batches {
            let mut last_rows = BTreeMap::new();
            for (at, (kind, row)) in batch.iter_mut().enumerate() {
                let version = rng.random_range(0..3 + at / 100);
                (*kind, row[2]) = (RowKind::ALL[rng.random_range(0..4)], version.to_string());
                let greatest = versions.entry(row[0].clone()).or_insert(version);
                if !has_versions || version >= *greatest {
                    *greatest = version;
                    last_rows.insert(row[0].clone(), at);
                }
            }
            let added: Vec<_> =
                batch.iter().filter(|it| !it.0.is_retraction()).map(|it| &it.1[0]).collect();
            let mut expected = Vec::new();
            for (at, change @ (kind, row)) in batch.iter().enumerate() {
                let (old, is_last) = (table.get(&row[0]), last_rows.get(&row[0]) == Some(&at));
                if kind.is_retraction() && old.is_none() {
                    dropped += u64::from(is_last || !has_versions && !added.contains(&&row[0]));
                }
                if is_last && !(*kind == Insert && old == Some(row)) {
                    expected.extend(difference(old, (!kind.is_retraction()).then_some(row)));
                    upsert(&mut table, change);
                }
            }
            assert_eq!(feed_padded(&mut normalize, &batch), expected);
            assert_eq!(counter(&normalize, "dropped_retractions"), dropped);
        }
    }
}

fn validate() -> Operator {
    padded_operator(&json!({"operator": "validate", "key_columns": ["id"]}))
}

#[test]
fn validate_finds_a_retraction_that_differs_from_a_row_of_any_part() {
    for (_, batches) in changelogs() {
        let mut validate = validate();
        for batch in batches {
            if let Some(bad) = batch.iter().rposition(|(kind, _)| kind.is_retraction()) {
                let mut wrong = batch.clone();
                wrong[bad].1[2] = "1000".into();
                assert_eq!(validate.push(0, &padded(&wrong)).unwrap_err().row(), Some(bad));
            }
            assert_eq!(feed_padded(&mut validate, &batch), batch);
        }
        validate.finish(0).unwrap();
    }
}

#[test]
fn validate_follows_update_pairs_across_parts() {
    let others =
        |kind: &'static str| (100..500).map(move |id| change(&format!("{kind} {id} 0 0 a")));
    let one = |text| [change(text)].into_iter();
    let mut validate = validate();
    feed_padded(&mut validate, &["+I 1 0 0 a", "-U 1 0 0 a"].map(change));
    // The first row completes that pair under a new key, and the old key then starts another.
    let batch = one("+U 2 0 0 a").chain(others("+I")).chain(one("+I 1 0 0 b"));
    feed_padded(&mut validate, &Vec::from_iter(batch.chain(one("-U 1 0 0 b"))));
    let mut batch = Vec::from_iter(one("-U 2 0 0 a").chain(others("-D")).chain(one("+I 2 0 0 b")));
    batch.push(change("-U 2 0 0 b"));
    let error = validate.push(0, &padded(&batch)).unwrap_err();
    assert!(error.message().contains("got no +U") && error.row() == Some(402), "{error}");
    feed_padded(&mut validate, &[&batch[..401], &[change("+U 2 0 0 b")]].concat());
    let error = validate.finish(0).unwrap_err();
    assert!(
        error.message().contains("1 -U row(s) wait for their +U; the first is row 404"),
        "{error}"
    );
}

fn whole_batch_specs(limit: usize) -> [Value; 4] {
    let by_id = |name| json!({"operator": name, "key_columns": ["id"]});
    let specs = [
        by_id("compact"),
        by_id("validate"),
        with(&by_id("normalize"), "mini_batch", true),
        aggregate(),
    ];
    specs.map(|spec| with(&spec, "memory_limit_bytes", limit))
}

#[test]
fn a_batch_far_above_the_limit_passes_if_its_state_fits() {
    let updates = (0..1_500).flat_map(|step| {
        let (id, old, new) = (step % 3, step / 3, step / 3 + 1);
        [format!("-U {id} {id} {old} a"), format!("+U {id} {id} {new} a")]
    });
    let batch: Vec<_> =
        (0..3).map(|id| format!("+I {id} {id} 0 a")).chain(updates).map(|it| change(&it)).collect();
    for spec in whole_batch_specs(1 << 20) {
        let expected = match spec["operator"].as_str() {
            Some("validate") => batch.clone(),
            Some("group_aggregate") => {
                (0..3).map(|id| change(&format!("+I {id} 1 500 a"))).collect()
            }
            _ => (0..3).map(|id| change(&format!("+I {id} {id} 500 a"))).collect::<Vec<_>>(),
        };
        assert_eq!(feed_padded(&mut padded_operator(&spec), &batch), expected, "{spec}");
    }
}

#[test]
fn the_distinct_values_of_all_rows_count_against_the_limit() {
    const LIMIT: usize = 4 << 20;
    let call = json!({"function": "COUNT", "column": "v", "distinct": true});
    let spec = json!({"operator": "group_aggregate", "key_columns": [], "aggregates": [call],
        "input_changelog": "append", "memory_limit_bytes": LIMIT});
    let values = |count| {
        let column = Arc::new(Int64Array::from_iter_values(0..count)) as ArrayRef;
        let batch = RecordBatch::try_from_iter([("v", column)]).unwrap();
        StreamRecord::new("source", ChangelogBatch::new(batch, Kinds::AppendOnly).unwrap())
    };
    let mut counting = operator(&spec, &[schema("v bigint")]);
    // Each row of a new key would count as a key of its own.
    counting.push(0, &values(1)).unwrap();
    pull_records(&mut counting);
    assert_eq!(counting.push(0, &values(200_000)).unwrap_err().status(), Status::LimitExceeded);
    counting.push(0, &values(50_000)).unwrap();
    pull_records(&mut counting);
    assert!(counting.memory_bytes() <= LIMIT);
}

#[test]
fn a_batch_of_constants_with_too_many_rows_is_refused() {
    const ROWS: i32 = 5_000_000;
    let constant =
        RunArray::try_new(&Int32Array::from(vec![ROWS]), &Int64Array::from(vec![1])).unwrap();
    let batch = RecordBatch::try_from_iter([("id", Arc::new(constant) as ArrayRef)]).unwrap();
    let record =
        StreamRecord::new("source", ChangelogBatch::new(batch, Kinds::AppendOnly).unwrap());
    for mut spec in whole_batch_specs(1 << 20) {
        if spec["operator"] == "group_aggregate" {
            (spec["key_columns"], spec["aggregates"]) = (json!(["id"]), json!([]));
        }
        let error = operator(&spec, &[schema("id bigint")]).push(0, &record).unwrap_err();
        assert_eq!(error.status(), Status::LimitExceeded);
        assert!(error.message().contains("at most 4194304 rows"), "{error}");
    }
}

#[test]
fn parts_may_push_each_other_to_disk() {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let rows =
        |kind: &'static str| (0..400).map(move |id| change(&format!("{kind} {id} {id} 0 a")));
    let updates =
        (0..400).flat_map(|id| [format!("-U {id} {id} 0 a"), format!("+U {id} {id} 1 a")]);
    let batch: Vec<_> = rows("+I").chain(updates.map(|text| change(&text))).collect();
    let [_, validate, normalize, mut aggregate] = whole_batch_specs(4 << 20);
    aggregate["aggregates"] = json!([{"function": "SUM", "column": "v"},
        {"function": "LAST_VALUE", "column": "padding", "output": "padding"}]);
    let inserts = |row: fn(i32) -> String| Vec::from_iter((0..400).map(|id| change(&row(id))));
    for (spec, expected) in [
        (validate, batch.clone()),
        (normalize, inserts(|id| format!("+I {id} {id} 1 a"))),
        (aggregate, inserts(|id| format!("+I {id} 1"))),
    ] {
        let mut operator = padded_operator(&with(&spec, "spill_directory", directory.to_str()));
        assert_eq!(feed_padded(&mut operator, &batch), expected, "{spec}");
        assert!(operator.memory_bytes() <= 4 << 20, "{spec}");
        operator.finish(0).unwrap();
    }
}

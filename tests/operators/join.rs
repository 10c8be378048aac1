//! The regular join: against the same query run afresh, and at its edges.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{BooleanArray, Int64Array, RecordBatch};
use arrow_schema::SchemaRef;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rowkind::RowKind::{Delete, Insert, UpdateAfter, UpdateBefore};
use rowkind::operator::Operator;
use rowkind::{Error, RowKind, Status, StreamElement, StreamRecord};
use serde_json::{Value, json};

use crate::harness::{
    Change, change, counter, feed, operator, pull_changes, record, record_of, say, schema, with,
};
use crate::script::run;

const TYPES: [&str; 6] = ["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"];

type Row = Vec<String>;

fn inputs() -> [SchemaRef; 2] {
    [schema("k bigint, id string, a bigint"), schema("rk bigint, rid string, b bigint")]
}

fn spec(join_type: &str) -> Value {
    json!({"operator": "join", "join_type": join_type, "left_key_columns": ["k"], "right_key_columns": ["rk"]})
}

fn a_below_b(batch: &RecordBatch) -> rowkind::Result<BooleanArray> {
    let [a, b] = ["a", "b"].map(|name| batch[name].as_primitive::<Int64Type>());
    Ok(BooleanArray::from_binary(a, b, |a, b| a < b))
}

fn push(join: &mut Operator, input: usize, changes: &str) -> String {
    say(join, input, &inputs()[input], changes)
}

/// A table whose rows have a key, an id and a value, and the valid changes to it.
struct Source {
    /// The columns of its unique key.
    unique_key: &'static [usize],
    sends_upserts: bool,
    is_append_only: bool,
    rows: Vec<Row>,
}

impl Source {
    fn change(&mut self, random: &mut SmallRng, ids: u32, changes: &mut Vec<Change>) {
        let mut value = |values| match random.random_range(0..=values) {
            0 => "null".to_owned(),
            value => value.to_string(),
        };
        let row = vec![value(2), value(ids).replace("null", "none"), value(3)];
        let has_key = |other: &Row| self.unique_key.iter().all(|&it| other[it] == row[it]);
        let old = match self.unique_key.is_empty() {
            true => Some(random.random_range(0..2 * ids as usize + 2))
                .filter(|&at| at < self.rows.len()),
            false => self.rows.iter().position(has_key),
        };
        if self.is_append_only && old.is_some() && !self.unique_key.is_empty() {
            return;
        }
        let old = old.filter(|_| !self.is_append_only).map(|at| self.rows.swap_remove(at));
        let kind = if old.is_some() { UpdateAfter } else { Insert };
        match old {
            Some(old) if random.random() => return changes.push((Delete, old)),
            Some(old) if !self.sends_upserts => changes.push((UpdateBefore, old)),
            _ => {}
        }
        changes.push((kind, row.clone()));
        self.rows.push(row);
    }
}

struct Query {
    join_type: &'static str,
    has_keys: bool,
    is_null_safe: bool,
    has_condition: bool,
}

impl Query {
    fn matches(&self, left: &Row, right: &Row) -> bool {
        let keys_match = left[0] == right[0] && (self.is_null_safe || left[0] != "null");
        let is_below = left[2] < right[2] && right[2] != "null";
        (keys_match || !self.has_keys) && (is_below || !self.has_condition)
    }

    fn afresh(&self, left: &[Row], right: &[Row]) -> Vec<Row> {
        let (mut result, nulls) = (Vec::new(), vec!["null".to_owned(); 3]);
        for row in left {
            let matches: Vec<_> = right.iter().filter(|other| self.matches(row, other)).collect();
            match (self.join_type, matches.is_empty()) {
                ("SEMI", false) | ("ANTI", true) => result.push(row.clone()),
                ("SEMI" | "ANTI", _) => {}
                ("LEFT" | "FULL", true) => result.push([&row[..], &nulls].concat()),
                _ => result.extend(matches.iter().map(|other| [&row[..], other].concat())),
            }
        }
        if matches!(self.join_type, "RIGHT" | "FULL") {
            let alone =
                right.iter().filter(|row| !left.iter().any(|other| self.matches(other, row)));
            result.extend(alone.map(|row| [&nulls[..], row].concat()));
        }
        result.sort();
        result
    }
}

/// Applies a change by `key` if the output may have upserts. Else each retraction must find its row.
fn apply(table: &mut BTreeMap<Row, Vec<Row>>, key: Option<&[usize]>, (kind, row): Change) {
    let identity = key.map_or(row.clone(), |key| key.iter().map(|&it| row[it].clone()).collect());
    let rows = table.entry(identity).or_default();
    if kind.is_retraction() {
        assert_eq!(rows.pop(), Some(row), "{kind} of a row that is not there");
        return;
    }
    if key.is_some() {
        rows.clear();
    }
    rows.push(row);
}

fn check_random_join(seed: u64) {
    let random = &mut SmallRng::seed_from_u64(seed);
    let query = Query {
        join_type: TYPES[seed as usize % 6],
        has_keys: random.random_ratio(5, 6),
        is_null_safe: random.random(),
        has_condition: random.random(),
    };
    let mut sources = [(); 2].map(|()| {
        let unique_key: &[usize] = [&[][..], &[0], &[1], &[1, 0]][random.random_range(0..4)];
        let may_upsert = unique_key.contains(&0) || !query.has_keys && !unique_key.is_empty();
        let is_append_only = random.random_ratio(1, 4);
        let sends_upserts = may_upsert && !is_append_only && random.random();
        Source { unique_key, sends_upserts, is_append_only, rows: Vec::new() }
    });
    let (inputs, keys) = (inputs(), usize::from(query.has_keys));
    let names = |input: usize, columns: &[usize]| -> Vec<_> {
        columns.iter().map(|&column| inputs[input].field(column).name().clone()).collect()
    };
    let changelogs =
        sources.each_ref().map(|it| if it.is_append_only { "append" } else { "retract" });
    let spec = json!({"operator": "join", "join_type": query.join_type,
        "left_input_changelog": changelogs[0], "right_input_changelog": changelogs[1],
        "left_key_columns": names(0, &[0][..keys]), "right_key_columns": names(1, &[0][..keys]),
        "null_safe": vec![query.is_null_safe; keys], "max_output_rows": random.random_range(2..200),
        "left_unique_key": names(0, sources[0].unique_key), "right_unique_key": names(1, sources[1].unique_key)});
    let start = || {
        let mut join = operator(&spec, &inputs);
        if query.has_condition {
            join.set_join_condition(Box::new(a_below_b)).unwrap();
        }
        join
    };
    let mut join = start();
    let described: Value = serde_json::from_str(&join.describe()).unwrap();
    let output_key: Option<Vec<usize>> =
        serde_json::from_value(described["output"]["unique_key"].clone()).unwrap();
    let output_schema = join.output_schema().clone();
    let has_distinct_rows = sources.iter().all(|source| !source.unique_key.is_empty());
    let all_columns = has_distinct_rows.then(|| (0..output_schema.fields().len()).collect());
    let mut validate = output_key.clone().or(all_columns).map(|key: Vec<usize>| {
        let names: Vec<_> = key.iter().map(|&column| output_schema.field(column).name()).collect();
        let spec =
            json!({"operator": "validate", "key_columns": names, "check_update_pairs": false});
        operator(&spec, std::slice::from_ref(&output_schema))
    });
    let has_upserts =
        sources.iter().any(|it| it.sends_upserts) && described["output"]["changelog"] != "retract";
    let upsert_key = has_upserts.then(|| output_key.as_deref().expect("upserts with no key"));

    let (mut table, ids) = (BTreeMap::new(), [3, 24][usize::from(random.random_ratio(1, 3))]);
    for round in 0..24 {
        let (input, mut changes) = (random.random_range(0..2), Vec::new());
        (0..random.random_range(1..10))
            .for_each(|_| sources[input].change(random, ids, &mut changes));
        let output = feed(&mut join, input, &record(&inputs[input], &changes));
        if changelogs == ["append"; 2] && described["output"]["changelog"] == "input" {
            assert!(output.iter().all(|(kind, _)| *kind == Insert), "seed {seed}");
        }
        if let Some(validate) = validate.as_mut().filter(|_| !output.is_empty()) {
            feed(validate, 0, &record(&output_schema, &output));
        }
        output.into_iter().for_each(|change| apply(&mut table, upsert_key, change));
        let mut rows: Vec<_> = table.values().flatten().cloned().collect();
        rows.sort();
        assert_eq!(rows, query.afresh(&sources[0].rows, &sources[1].rows), "seed {seed}: {spec}");
        if round == 12 {
            let snapshot = join.snapshot(0, 127).unwrap();
            join = start();
            join.restore(0, 127, &snapshot).unwrap();
        }
    }
    if changelogs.contains(&"append") {
        return;
    }
    for (input, source) in sources.iter().enumerate() {
        let deletes: Vec<_> = source.rows.iter().map(|row| (Delete, row.clone())).collect();
        feed(&mut join, input, &record(&inputs[input], &deletes));
    }
    assert_eq!(
        [counter(&join, "keys"), counter(&join, "unmatched_retractions")],
        [0, 0],
        "seed {seed}"
    );
}

#[test]
fn the_output_is_the_query_run_afresh_and_a_valid_changelog() {
    (0..480).for_each(check_random_join);
}

/// Rows of the key 1, whose id and value are their number.
fn under_one_key(input: usize, kind: RowKind, numbers: &[i64]) -> StreamRecord {
    let (ones, numbers) =
        (Int64Array::from(vec![1; numbers.len()]), Int64Array::from(numbers.to_vec()));
    let ids = arrow_cast::cast(&numbers, &arrow_schema::DataType::Utf8).unwrap();
    let kinds = vec![kind; numbers.len()];
    let columns = vec![Arc::new(ones) as _, ids, Arc::new(numbers) as _];
    record_of(RecordBatch::try_new(inputs()[input].clone(), columns).unwrap(), kinds)
}

/// The kind and the values `a` and `b` of each output row, with -1 for a null or no column.
fn pull_values(join: &mut Operator) -> Vec<(RowKind, [i64; 2])> {
    let mut rows = Vec::new();
    while let Some(StreamElement::Record(record)) = join.pull().unwrap() {
        let columns = ["a", "b"].map(|name| record.value().column_by_name(name));
        let [a, b] = columns.map(|column| match column {
            Some(column) => {
                column.as_primitive::<Int64Type>().iter().map(|it| it.unwrap_or(-1)).collect()
            }
            None => vec![-1; record.num_rows()],
        });
        rows.extend((0..record.num_rows()).map(|row| (record.kinds().get(row), [a[row], b[row]])));
    }
    rows
}

#[test]
fn a_large_fan_out_goes_on_where_it_stopped() {
    // More rows than one step takes, of which half are equal.
    let left: Vec<i64> = (0..40_000).chain(std::iter::repeat_n(40_000, 40_000)).collect();
    let mut join = operator(&with(&spec("LEFT"), "right_unique_key", vec!["rk"]), &inputs());
    join.set_join_condition(Box::new(a_below_b)).unwrap();
    join.push(0, &under_one_key(0, Insert, &left)).unwrap();
    assert_eq!(pull_values(&mut join).len(), left.len());

    join.push(1, &under_one_key(1, UpdateAfter, &[50_000, 3])).unwrap();
    let passes =
        [(Delete, -1), (Insert, 50_000), (Delete, 50_000), (Insert, -1)].map(|it| (it, &left[..]));
    let passes = passes.into_iter().chain([(Delete, -1), (Insert, 3)].map(|it| (it, &left[..3])));
    let expected = passes.flat_map(|((kind, b), left)| left.iter().map(move |&a| (kind, [a, b])));
    assert!(pull_values(&mut join).into_iter().eq(expected));
}

#[test]
fn forty_million_rows_are_built_only_as_they_are_pulled() {
    let mut join = operator(&spec("INNER"), &inputs());
    join.push(1, &under_one_key(1, Insert, &Vec::from_iter(0..40_000))).unwrap();
    join.push(0, &under_one_key(0, Insert, &Vec::from_iter(0..1_000))).unwrap();
    let Some(StreamElement::Record(first)) = join.pull().unwrap() else { panic!("no record") };
    assert!((40_000..=65_536).contains(&first.num_rows()));
    assert!(counter(&join, "rows_out_insert") < 1 << 20);
}

#[test]
fn many_rows_under_one_key_are_retracted_in_any_order() {
    // A pass over the other side for each row would take minutes here.
    let mut numbers = Vec::from_iter(0..15_000);
    for (join_type, kinds) in
        [("SEMI", [Insert, Delete].as_slice()), ("ANTI", &[Insert, Delete, Insert, Delete])]
    {
        let mut join = operator(&spec(join_type), &inputs());
        for (input, kind) in [(0, Insert), (1, Insert), (1, Delete), (0, Delete)] {
            numbers.shuffle(&mut SmallRng::seed_from_u64(input as u64));
            join.push(input, &under_one_key(input, kind, &numbers)).unwrap();
        }
        let mut output = pull_values(&mut join);
        assert_eq!(output.len(), kinds.len() * numbers.len());
        for (rows, &kind) in output.chunks_mut(numbers.len()).zip(kinds) {
            rows.sort_by_key(|row| row.1);
            assert!(rows.iter().copied().eq((0..15_000).map(|a| (kind, [a, -1]))));
        }
        assert_eq!(counter(&join, "keys"), 0);
    }
}

#[test]
fn semi_and_anti_joins_skip_no_pass_that_would_show() {
    // A condition, even one that always holds, makes the join count row by row, as Flink does.
    for seed in 0..12 {
        let random = &mut SmallRng::seed_from_u64(seed);
        let [mut plain, mut counting] =
            [(); 2].map(|()| operator(&spec(TYPES[4 + seed as usize % 2]), &inputs()));
        counting
            .set_join_condition(Box::new(|batch| Ok(vec![true; batch.num_rows()].into())))
            .unwrap();
        for _ in 0..300 {
            // Many of these retract rows that never came.
            let input = random.random_range(0..2);
            let kind = if random.random_ratio([7, 5][input], 10) { Insert } else { Delete };
            let record = under_one_key(input, kind, &[random.random_range(0..[40, 3][input])]);
            assert_eq!(
                feed(&mut plain, input, &record),
                feed(&mut counting, input, &record),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_failing_condition_refuses_the_whole_push() {
    let (fails, mut join) = (Arc::new(AtomicBool::new(true)), operator(&spec("FULL"), &inputs()));
    let failing = fails.clone();
    let condition = move |batch: &RecordBatch| match failing.load(Relaxed) {
        true => Err(Error::new(Status::InvalidData, "division by zero")),
        false => a_below_b(batch),
    };
    join.set_join_condition(Box::new(condition)).unwrap();
    assert_eq!(push(&mut join, 0, "+I 1 x 1"), "+I 1 x 1 null null null");
    let rows = record(&inputs()[1], &[change("+I 2 y 5"), change("+I 1 z 5")]);
    assert!(join.push(1, &rows).unwrap_err().message().contains("division by zero"));
    assert_eq!((pull_changes(&mut join), counter(&join, "keys")), (vec![], 1));
    fails.store(false, Relaxed);
    assert_eq!(
        push(&mut join, 1, "+I 2 y 5, +I 1 z 5"),
        "+I null null null 2 y 5, -D 1 x 1 null null null, +I 1 x 1 1 z 5"
    );
}

#[test]
fn an_upsert_deletes_the_rows_that_no_longer_pass_the_condition() {
    let spec =
        with(&with(&spec("INNER"), "left_unique_key", vec!["id"]), "right_unique_key", vec!["rk"]);
    let mut join = operator(&spec, &inputs());
    join.set_join_condition(Box::new(a_below_b)).unwrap();
    push(&mut join, 0, "+I 1 x 1, +I 1 y 5");
    assert_eq!(push(&mut join, 1, "+I 1 r 9"), "+I 1 x 1 1 r 9, +I 1 y 5 1 r 9");
    assert_eq!(push(&mut join, 1, "+U 1 r 3"), "-D 1 y 5 1 r 9, +U 1 x 1 1 r 3");
    assert_eq!(push(&mut join, 1, "-D 1 null null"), "-D 1 x 1 1 r 3");
}

#[test]
fn rows_that_can_never_match_are_not_kept() {
    let join = run(
        r#"{"operator": "join", "join_type": "FULL", "left_key_columns": ["k"], "right_key_columns": ["rk"]}
        left: k int, a int
        right: rk int
        left +I null 1   =>  +I null 1 null
        right +I null    =>  +I null null null
        left -D 1 1      =>  -D 1 1 null"#,
    );
    assert_eq!([counter(&join, "keys"), counter(&join, "unmatched_retractions")], [0, 1]);
}

#[test]
fn a_wrong_spec_is_refused_by_name() {
    let union = r#"Union(Dense; 0: ("n": Int32))"#;
    let inputs = [format!("k bigint, s string, u {union}"), format!("rk bigint, ru {union}")]
        .map(|it| schema(&it));
    let of_unions = with(&spec("INNER"), "right_key_columns", vec!["ru"]);
    let wrong = |field, value: Value| with(&spec("INNER"), field, value);
    let lookup = with(&wrong("lookup", json!(true)), "left_input_changelog", "append");
    for (spec, cause) in [
        (wrong("join_type", json!("CROSS")), "join_type: unknown variant `CROSS`"),
        (wrong("left_key_columns", json!(["x"])), "left_key_columns: unknown column 'x'"),
        (
            wrong("left_key_columns", json!([])),
            "left_key_columns has 0 columns, but right_key_columns has 1",
        ),
        (wrong("left_key_columns", json!(["s"])), "differ in type"),
        (with(&of_unions, "left_key_columns", vec!["u"]), "'u'"),
        (
            wrong("null_safe", json!([true, false])),
            "null_safe has 2 entries, but there are 1 key columns",
        ),
        (wrong("right_unique_key", json!(["k"])), "right_unique_key: unknown column 'k'"),
        (wrong("left_state_ttl_ms", json!(-1)), "left_state_ttl_ms"),
        (with(&spec("FULL"), "lookup", true), "must be an INNER or a LEFT join"),
        (wrong("lookup", json!(true)), "needs the left_input_changelog"),
        (with(&lookup, "left_unique_key", vec!["k"]), "takes no left_unique_key"),
        (wrong("state_ttl_ms", json!(5)), "unknown field `state_ttl_ms`"),
    ] {
        let error = Operator::new(&spec.to_string(), &inputs).err().expect(cause);
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn it_describes_which_sides_take_upserts() {
    let spec =
        with(&with(&spec("LEFT"), "left_unique_key", vec!["id"]), "right_unique_key", vec!["rk"]);
    let described: Value = serde_json::from_str(&operator(&spec, &inputs()).describe()).unwrap();
    let of_inputs = |field| json!([described["inputs"][0][field], described["inputs"][1][field]]);
    assert_eq!(of_inputs("changelog"), json!(["retract", "upsert"]));
    assert_eq!(of_inputs("upsert_key"), json!([null, [0]]));
    assert_eq!(of_inputs("partition_keys"), json!([[0], [0]]));
    assert_eq!(described["output"]["changelog"], "retract");
    assert_eq!(described["output"]["unique_key"], json!([1]));
}

#[test]
fn an_append_only_side_refuses_a_retraction_and_sends_no_upserts() {
    let spec = with(&spec("INNER"), "right_unique_key", vec!["rk"]);
    let mut join = operator(&with(&spec, "right_input_changelog", "append"), &inputs());
    let described: Value = serde_json::from_str(&join.describe()).unwrap();
    assert_eq!(described["inputs"][1]["changelog"], "append");
    assert_eq!(described["output"]["changelog"], "input");
    let error = join.push(1, &record(&inputs()[1], &[change("-D 1 1 1")])).unwrap_err();
    assert!(error.message().contains("takes only +I"), "{error}");
    assert_eq!(push(&mut join, 0, "-D 1 1 1"), "");
}

#[test]
fn a_condition_holds_across_the_parts_of_a_long_batch() {
    let spec = with(&spec("SEMI"), "right_unique_key", vec!["rk"]);
    let mut join = operator(&spec, &inputs());
    join.set_join_condition(Box::new(a_below_b)).unwrap();
    join.push(0, &under_one_key(0, Insert, &[1])).unwrap();
    // Each upsert replaces the one before it, and every third lets the left row in.
    let values = Vec::from_iter((0..36_000).map(|number| number % 3));
    join.push(1, &under_one_key(1, UpdateAfter, &values)).unwrap();
    let expected = [(Insert, [1, -1]), (Delete, [1, -1])].into_iter().cycle().take(23_999);
    assert!(pull_values(&mut join).into_iter().eq(expected));
}

#[test]
fn a_push_past_the_memory_limit_is_refused_whole() {
    let limit = 300_000;
    let mut join = operator(&with(&spec("LEFT"), "memory_limit_bytes", limit), &inputs());
    let batch = |index: i64| Vec::from_iter(index * 100..(index + 1) * 100);
    let mut refused = (0..1_000).filter_map(|index| {
        let before = join.memory_bytes();
        let error = join.push(0, &under_one_key(0, Insert, &batch(index))).err();
        assert_eq!(pull_values(&mut join).len(), if error.is_some() { 0 } else { 100 });
        assert!(join.memory_bytes() <= if error.is_some() { before } else { limit });
        error
    });
    assert_eq!(refused.next().unwrap().status(), Status::LimitExceeded);
    assert!(join.memory_bytes() > limit / 2);
    join.push(0, &under_one_key(0, Delete, &batch(0))).unwrap();
}

#[test]
fn a_column_is_added_only_to_a_side_with_a_unique_key() {
    let spec = with(&spec("INNER"), "right_unique_key", vec!["rk"]);
    let mut old = operator(&spec, &inputs());
    push(&mut old, 1, "+I 1 r 9");
    let (snapshot, [left, right]) = (old.snapshot(0, 127).unwrap(), inputs());

    let wider = [left, schema("c int, b bigint, rk bigint, rid string")];
    let mut join = operator(&with(&spec, "null_safe", vec![false]), &wider);
    join.restore(0, 127, &snapshot).unwrap();
    assert_eq!(push(&mut join, 0, "+I 1 x 1"), "+I 1 x 1 null 9 1 r");

    let wider = [schema("k bigint, id string, a bigint, c int"), right];
    let error = operator(&spec, &wider).restore(0, 127, &snapshot).unwrap_err();
    assert!(error.message().contains("'c'"), "{error}");
    let error = operator(&with(&spec, "join_type", "LEFT"), &inputs()).restore(0, 127, &snapshot);
    assert!(error.unwrap_err().message().contains("join_type"));
}

#[test]
fn a_semi_join_forgets_the_rows_that_expired_under_an_earlier_spec() {
    let plain = spec("SEMI");
    let restored = |from: &Operator, spec: &Value, time| {
        let mut join = operator(spec, &inputs());
        join.restore(0, 127, &from.snapshot(0, 127).unwrap()).unwrap();
        join.set_time(time).unwrap();
        join
    };
    let mut join = operator(&plain, &inputs());
    join.push(1, &under_one_key(1, Insert, &Vec::from_iter(0..100))).unwrap();
    assert_eq!(push(&mut join, 0, "+I 1 x 1"), "+I 1 x 1");
    let mut join = restored(&join, &with(&plain, "right_state_ttl_ms", 10), 0);
    join.set_time(10).unwrap();
    let mut join = restored(&join, &plain, 10);
    assert_eq!(push(&mut join, 0, "+I 1 y 1"), "");
    assert_eq!(push(&mut join, 1, "+I 1 r 1"), "+I 1 y 1");
}

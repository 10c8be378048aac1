//! `deduplicate` and `top_n`: seeded changelogs against the query run afresh, sort orders, and
//! refusals.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use arrow_schema::SchemaRef;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rowkind::RowKind::{Delete, Insert, UpdateAfter, UpdateBefore};
use rowkind::operator::Operator;
use serde_json::{Value, json};

use crate::harness::{
    Change, counter, feed, numbered, operator, pull_changes, record, schema, show, with,
};
use crate::script::run;

type Row = Vec<String>;

const COLUMNS: &str = "k int, id bigint, v bigint, s string";
const KEY: usize = 0;
const ID: usize = 1;
const NUMBER: usize = 2;
const TEXT: usize = 3;

/// With few `values`, most rows tie. Texts share more than the eight bytes of a sort key.
fn random_row(rng: &mut SmallRng, keys: u32, ids: u32, values: i64) -> Row {
    let (key, id) = (rng.random_range(0..keys), rng.random_range(0..ids));
    let number = rng.random_range(0..values) - values / 2;
    let text = format!("{}{}", ["a", "a_long_prefix"].choose(rng).unwrap(), number % 3);
    let mut nullable = |text| if rng.random_ratio(1, 12) { "null".into() } else { text };
    vec![nullable(key.to_string()), id.to_string(), nullable(number.to_string()), nullable(text)]
}

/// A valid changelog of a table that grows and then shrinks. With `retract`, rows may be equal.
fn random_changelog(rng: &mut SmallRng, input: &str) -> Vec<Change> {
    let (keys, ids) = (*[1, 1, 6].choose(rng).unwrap(), *[5, 400].choose(rng).unwrap());
    let values = *[1, 4, 1000].choose(rng).unwrap();
    let (mut table, mut changes) = (Vec::<Row>::new(), Vec::new());
    for step in 0..400 {
        let row = random_row(rng, keys, ids, values);
        let deletes = input != "append" && rng.random_bool(if step < 250 { 0.1 } else { 0.9 });
        if deletes && !table.is_empty() {
            let old = table.swap_remove(rng.random_range(0..table.len()));
            let is_update = input == "retract" && rng.random_bool(0.3);
            changes.push((if is_update { UpdateBefore } else { Delete }, old));
            if !is_update {
                continue;
            }
        }
        let rows = table.len();
        table.retain(|old| input != "upsert" || old[..=ID] != row[..=ID]);
        let is_update = table.len() < rows || changes.last().is_some_and(|c| c.0 == UpdateBefore);
        changes.push((if is_update { UpdateAfter } else { Insert }, row.clone()));
        table.push(row);
    }
    changes
}

/// SQL's order of two rows under the spec's `order_by`.
fn compare(spec: &Value, a: &Row, b: &Row) -> Ordering {
    let by_column = |sort: &Value| {
        let column = if sort["column"] == "v" { NUMBER } else { TEXT };
        let (a, b) = (&a[column], &b[column]);
        let (order, is_reversed) = if a == "null" || b == "null" {
            ((a == "null").cmp(&(b == "null")), sort["nulls_last"] == false)
        } else {
            ((a.parse::<i64>().ok(), a).cmp(&(b.parse().ok(), b)), sort["descending"] == true)
        };
        if is_reversed { order.reverse() } else { order }
    };
    spec["order_by"].as_array().unwrap().iter().map(by_column).fold(Ordering::Equal, Ordering::then)
}

/// Applies a change to the input's table, whose rows are in the order of arrival.
fn apply_input(spec: &Value, table: &mut Vec<Row>, (kind, row): &Change) {
    let identity = if spec["input_changelog"] == "upsert" { ID } else { TEXT };
    let found = table.iter().position(|old| old[..=identity] == row[..=identity]);
    match found.filter(|_| kind.is_retraction() || identity == ID) {
        Some(at) if kind.is_retraction() => drop(table.remove(at)),
        Some(at) if compare(spec, &table[at], row).is_eq() => table[at] = row.clone(),
        Some(at) => {
            table.remove(at);
            table.push(row.clone());
        }
        None => table.push(row.clone()),
    }
}

fn by_key(table: &[Row]) -> impl Iterator<Item = Vec<&Row>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    table.iter().for_each(|row| groups.entry(&row[KEY]).or_default().push(row));
    groups.into_values()
}

fn top_n_afresh(spec: &Value, table: &[Row]) -> Vec<Row> {
    let range = spec["rank_start"].as_u64().unwrap()..=spec["rank_end"].as_u64().unwrap();
    let mut result = Vec::new();
    for mut rows in by_key(table) {
        rows.sort_by(|a, b| compare(spec, a, b));
        for (rank, row) in (1..).zip(rows).filter(|(rank, _)| range.contains(rank)) {
            let number = spec["row_number_column"].is_string().then(|| rank.to_string());
            result.push(row.iter().cloned().chain(number).collect());
        }
    }
    result
}

/// The columns that tell the output's rows apart, if the operator says that any do.
fn unique_key(operator: &Operator) -> Option<Vec<usize>> {
    let description: Value = serde_json::from_str(&operator.describe()).unwrap();
    serde_json::from_value(description["output"]["unique_key"].clone()).unwrap()
}

/// Feeds `changes` in random batches, with restarts. After each batch, the output so far must add
/// up to `query` on the input so far, and must pass `validate` if it has a unique key.
fn check_against(
    rng: &mut SmallRng,
    spec: &Value,
    mut changes: &[Change],
    query: impl Fn(&[Row]) -> Vec<Row>,
) {
    let inputs = [schema(COLUMNS)];
    let mut running = operator(spec, &inputs);
    let (output_schema, key): (SchemaRef, _) =
        (running.output_schema().clone(), unique_key(&running));
    let mut validate = key.as_ref().map(|key| {
        let names: Vec<_> = key.iter().map(|&column| output_schema.field(column).name()).collect();
        let spec = json!({"operator": "validate", "key_columns": names});
        operator(&spec, std::slice::from_ref(&output_schema))
    });
    let (mut input, mut output) = (Vec::new(), Vec::<Row>::new());
    while !changes.is_empty() {
        let batch = changes.split_off(..rng.random_range(1..40).min(changes.len())).unwrap();
        batch.iter().for_each(|change| apply_input(spec, &mut input, change));
        let emitted = feed(&mut running, 0, &record(&inputs[0], batch));
        for change @ (kind, row) in &emitted {
            if kind.is_retraction() {
                let at = output.iter().position(|old| old == row);
                output.swap_remove(at.unwrap_or_else(|| panic!("{spec}: {}", show(change))));
                continue;
            }
            if let Some(key) = key.as_ref().filter(|_| spec["generate_update_before"] == false) {
                output.retain(|old| key.iter().any(|&column| old[column] != row[column]));
            }
            output.push(row.clone());
        }
        let mut expected = query(&input);
        expected.sort();
        output.sort();
        assert_eq!(output, expected, "{spec}");
        if let Some(validate) = &mut validate {
            feed(validate, 0, &record(&output_schema, &emitted));
        }
        if rng.random_ratio(1, 8) {
            let snapshot = running.snapshot(0, 127).unwrap();
            running = operator(spec, &inputs);
            running.restore(0, 127, &snapshot).unwrap();
        }
    }
    validate.iter_mut().for_each(|validate| validate.finish(0).unwrap());
}

fn random_top_n(rng: &mut SmallRng, input: &str) -> Value {
    let mut columns = ["v", "s"];
    columns.shuffle(rng);
    let order_by: Vec<_> = columns[..rng.random_range(1..=2)]
        .iter()
        .map(|column| (column, rng.random::<[bool; 2]>()))
        .map(|(column, [a, b])| json!({"column": column, "descending": a, "nulls_last": b}))
        .collect();
    let ranges = [(1, 1), (1, 3), (1, 3), (2, 2), (3, 6), (1, 60), (50, 55), (170, i64::MAX)];
    let (start, end) = *ranges.choose(rng).unwrap();
    let spec = json!({"operator": "top_n", "key_columns": ["k"], "order_by": order_by,
        "rank_start": start, "rank_end": end, "input_changelog": input,
        "row_number_column": rng.random_bool(0.5).then_some("rank"),
        "generate_update_before": rng.random_bool(0.7),
        "max_output_rows": *[4, 65536, 65536].choose(rng).unwrap()});
    if input == "upsert" { with(&spec, "upsert_key", json!(["k", "id"])) } else { spec }
}

fn check_top_n(input: &str) {
    for mut rng in (0..32).map(SmallRng::seed_from_u64) {
        let (spec, changes) = (random_top_n(&mut rng, input), random_changelog(&mut rng, input));
        check_against(&mut rng, &spec, &changes, |table| top_n_afresh(&spec, table));
    }
}

#[test]
fn top_n_of_appends_equals_the_query_run_afresh() {
    check_top_n("append");
}

#[test]
fn top_n_of_retractions_equals_the_query_run_afresh() {
    check_top_n("retract");
}

#[test]
fn top_n_of_upserts_that_rise_fall_and_go_equals_the_query_run_afresh() {
    check_top_n("upsert");
}

#[test]
fn deduplicate_equals_the_query_run_afresh() {
    for seed in 0..24 {
        let (keeps_first, by_time) = (seed % 2 == 0, seed % 4 < 2);
        let mut rng = SmallRng::seed_from_u64(seed);
        let spec = json!({"operator": "deduplicate", "key_columns": ["k"],
            "keep": if keeps_first { "first" } else { "last" },
            "order_column": by_time.then_some("id"), "generate_update_before": seed % 8 < 4,
            "max_output_rows": *[4, 65536].choose(&mut rng).unwrap()});
        let changes = random_changelog(&mut rng, "append");
        let kept = |mut rows: Vec<&Row>| {
            rows.sort_by_key(|row| by_time.then(|| row[ID].parse::<i64>().unwrap()));
            rows[if keeps_first { 0 } else { rows.len() - 1 }].clone()
        };
        check_against(&mut rng, &spec, &changes, |table| by_key(table).map(kept).collect());
    }
}

#[test]
fn every_ordered_type_sorts_both_ways_with_nulls_at_either_end() {
    let floats = "-inf -2.5 -1e-30 0 1e-30 3 inf NaN";
    let ascending = [
        ("Boolean", "false true"),
        ("Int8", "-128 -1 0 127"),
        ("Int16", "-32768 -1 0 256"),
        ("int", "-2147483648 -1 0 2147483647"),
        ("bigint", "-9223372036854775808 -1 0 9223372036854775807"),
        ("UInt8", "0 127 128 255"),
        ("UInt64", "0 9223372036854775807 9223372036854775808 18446744073709551615"),
        ("Float32", floats),
        ("double", floats),
        ("Decimal32(5; 2)", "-999.99 -0.01 0 999.99"),
        ("Decimal128(18; 2)", "-10 -0.01 0 9999999999999999.99"),
        (
            "Decimal128(38; 0)",
            "-99999999999999999999 -19999999999999999999 -1 1 18446744073709551616 18446744073709551617",
        ),
        (
            "Decimal256(60; 0)",
            "-1000000000000000000000000000000000000000000 -99999999999999999999 -1 1 1000000000000000000000000000000000000000000",
        ),
        ("string", "B a aaaaaaaa aaaaaaaaa aaaaaaaab b é"),
        ("Utf8View", "a a_text_of_some_length a_text_of_some_width b"),
        ("Binary", "a ab b"),
        ("Dictionary(Int32; Utf8)", "a ab b"),
        ("Date32", "1969-12-31 1970-01-01 2030-01-01"),
        ("Time32(Millisecond)", "00:00:00 00:00:00.001 23:59:59"),
        (
            "Timestamp(Nanosecond; None)",
            "1969-12-31T23:59:59 2020-01-01T00:00:00 2020-01-01T00:00:00.000000001",
        ),
    ];
    let mut rng = SmallRng::seed_from_u64(0);
    for (data_type, values) in ascending {
        // The first column alone gives the sort key, so a column is tried in both places.
        for (flags, first) in (0..4).flat_map(|flags| [(flags, "v"), (flags, "same")]) {
            let (descending, nulls_last) = (flags & 1 != 0, flags & 2 != 0);
            let mut values: Vec<_> = values.split(' ').collect();
            if descending {
                values.reverse();
            }
            values.insert(if nulls_last { values.len() } else { 0 }, "null");
            let row = |(rank, value): (u32, &&str)| {
                (Insert, vec!["0".into(), value.to_string(), rank.to_string()])
            };
            let mut changes: Vec<Change> = (1..).zip(&values).map(row).collect();
            changes.shuffle(&mut rng);
            let order_by = [first, "v"].map(
                |name| json!({"column": name, "descending": descending, "nulls_last": nulls_last}),
            );
            let spec = json!({"operator": "top_n", "order_by": order_by, "rank_end": 99,
                "row_number_column": "rank"});
            let input = [schema(&format!("same int, v {data_type}, expected int"))];
            let output = feed(&mut operator(&spec, &input), 0, &record(&input[0], &changes));
            let ranks: BTreeMap<_, _> = output.iter().map(|(_, row)| (&row[3], &row[2])).collect();
            assert_eq!(ranks.len(), values.len());
            assert!(ranks.iter().all(|(a, b)| a == b), "{data_type} {spec}: {ranks:?}");
        }
    }
}

#[test]
fn a_ranking_keeps_its_order_when_its_sort_column_is_widened() {
    let spec = json!({"operator": "top_n", "order_by": [{"column": "v", "descending": true}],
        "rank_end": 1});
    for (narrow, wide, [low, middle, high]) in [
        ("Int8", "bigint", ["-100", "-7", "100"]),
        ("UInt8", "UInt64", ["1", "130", "255"]),
        ("Decimal32(5; 1)", "Decimal128(30; 1)", ["-100.5", "-7.5", "100.5"]),
        (
            "Decimal128(30; 0)",
            "Decimal256(50; 0)",
            ["-99999999999999999999", "-7", "99999999999999999999"],
        ),
    ] {
        let [narrow, wide] = [narrow, wide].map(|data_type| [schema(&format!("v {data_type}"))]);
        let rows = |kind, value: &str, count| vec![(kind, vec![value.to_string()]); count];
        let (mut old, mut new) = (operator(&spec, &narrow), operator(&spec, &wide));
        feed(
            &mut old,
            0,
            &record(&narrow[0], &[rows(Insert, low, 1), rows(Insert, high, 99)].concat()),
        );
        new.restore(0, 127, &old.snapshot(0, 127).unwrap()).unwrap();
        let changes = [rows(Insert, middle, 1), rows(Delete, high, 99), rows(Delete, middle, 1)];
        let output = feed(&mut new, 0, &record(&wide[0], &changes.concat()));
        let expected = [(Delete, high), (Insert, middle), (Delete, middle), (Insert, low)];
        assert_eq!(output[2 * 98..], expected.map(|(kind, value)| (kind, vec![value.to_string()])));
    }
}

#[test]
fn the_two_zeros_tie_but_are_different_rows() {
    run(r#"{"operator": "top_n", "order_by": [{"column": "v"}], "rank_end": 1}
        input: v double
        +I 0, +I -0.0  =>  +I 0.0
        -D -0.0        =>
        -D 0           =>  -D 0.0"#);
}

#[test]
fn a_key_column_may_be_a_sort_column_or_the_whole_upsert_key() {
    run(r#"{"operator": "top_n", "key_columns": ["k"], "rank_end": 2, "upsert_key": ["k"],
        "order_by": [{"column": "k"}, {"column": "v"}], "input_changelog": "upsert"}
        input: v int, k int
        +I 5 1, +U 7 1, +I 3 2  =>  +I 5 1, -U 5 1, +U 7 1, +I 3 2
        -D null 1, -D null 1    =>  -D 7 1"#);
    run(r#"{"operator": "deduplicate", "key_columns": ["t"], "order_column": "t", "keep": "first"}
        input: t bigint, v int
        +I 5 1, +I 5 2, +I 4 3  =>  +I 5 1, +I 4 3"#);
}

#[test]
fn deduplicate_tells_times_apart_within_a_millisecond() {
    run(r#"{"operator": "deduplicate", "key_columns": [], "order_column": "t"}
        input: t Timestamp(Microsecond; None)
        +I 2020-01-01T00:00:00.000002  =>  +I 2020-01-01T00:00:00.000002
        +I 2020-01-01T00:00:00.000001  =>"#);
}

#[test]
fn appends_keep_only_the_rows_in_range_and_retractions_give_all_memory_back() {
    let input = [schema("v bigint")];
    let spec = json!({"operator": "top_n", "order_by": [{"column": "v", "descending": true}],
        "rank_end": 3});
    let snapshot_bytes = |rows| {
        let mut top = operator(&with(&spec, "input_changelog", "append"), &input);
        feed(&mut top, 0, &numbered(&input[0], Insert, 0..rows));
        top.snapshot(0, 127).unwrap().len()
    };
    assert_eq!(snapshot_bytes(5000), snapshot_bytes(3));

    let mut top = operator(&spec, &input);
    let empty = top.memory_bytes();
    for kind in [Insert, Delete] {
        feed(&mut top, 0, &numbered(&input[0], kind, (0..5000).map(|row| row % 7)));
    }
    assert_eq!((counter(&top, "keys"), counter(&top, "unmatched_retractions")), (0, 0));
    assert!(top.memory_bytes() <= empty + (64 << 10), "{}", top.memory_bytes());
}

#[test]
fn ranks_are_right_deep_in_a_long_ranking() {
    let input = [schema("v bigint")];
    let spec = json!({"operator": "top_n", "order_by": [{"column": "v"}], "rank_start": 15_000,
        "rank_end": 15_000});
    let (mut top, mut rng) = (operator(&spec, &input), SmallRng::seed_from_u64(0));
    let mut values: Vec<i64> = (1..=30_000).collect();
    values.shuffle(&mut rng);
    let mut last_change = |kind, values: &[i64]| {
        let output = feed(&mut top, 0, &numbered(&input[0], kind, values.iter().copied()));
        show(output.last().unwrap())
    };
    assert_eq!(last_change(Insert, &values), "+U 15000");
    values.retain(|&value| value <= 12_000);
    assert_eq!(last_change(Delete, &values), "+U 27000");
}

#[test]
fn the_shifts_of_one_row_are_built_as_they_are_pulled() {
    let input = [schema("id int, v int, padding string")];
    let spec = json!({"operator": "top_n", "order_by": [{"column": "v"}], "rank_end": 999,
        "row_number_column": "rank", "input_changelog": "upsert", "upsert_key": ["id"]});
    let row = |id: i32, v: i32| (Insert, vec![id.to_string(), v.to_string(), "x".repeat(50_000)]);
    let mut top = operator(&spec, &input);
    let rows: Vec<_> = (1..=200).map(|id| row(id, id)).collect();
    let mut table: BTreeMap<i32, i32> = (1..=200).map(|id| (id, id)).collect();
    feed(&mut top, 0, &record(&input[0], &rows));
    // The last row rises to the top, and then falls back.
    for (v, id_at_top) in [(0, 200), (200, 1)] {
        let updates = counter(&top, "rows_out_update_after");
        top.push(0, &record(&input[0], &[row(200, v)])).unwrap();
        assert!(counter(&top, "rows_out_update_after") < updates + 100);
        let output = pull_changes(&mut top);
        assert_eq!(output.len(), 400);
        for (kind, row) in output {
            let [id, rank] = [0, 3].map(|column| row[column].parse().unwrap());
            match kind {
                UpdateBefore => assert_eq!(table.remove(&rank), Some(id)),
                _ => assert_eq!(table.insert(rank, id), None),
            }
        }
        assert!(table.values().copied().eq((0..200).map(|at| (id_at_top - 1 + at) % 200 + 1)));
    }
}

#[test]
fn the_rows_of_a_key_expire_together_and_any_change_renews_them() {
    let top = run(r#"{"operator": "top_n", "order_by": [{"column": "v"}], "rank_end": 1,
        "state_ttl_ms": 100}
        input: v int
        clock 0     =>
        +I 1        =>  +I 1
        clock 99    =>
        +I 2, +I 3  =>
        clock 198   =>
        -D 1        =>  -D 1, +I 2
        clock 298   =>
        -D 2        =>
        +I 4        =>  +I 4"#);
    assert_eq!((counter(&top, "expired_keys"), counter(&top, "unmatched_retractions")), (1, 1));
}

#[test]
fn the_retraction_of_an_expired_row_leaves_its_ties_alone() {
    let top = run(r#"{"operator": "top_n", "order_by": [{"column": "score"}], "rank_end": 2,
        "state_ttl_ms": 100}
        input: id int, score int
        clock 0    =>
        +I 1 5     =>  +I 1 5
        clock 100  =>
        +I 2 5     =>  +I 2 5
        -D 1 5     =>
        -D 2 5     =>  -D 2 5"#);
    assert_eq!((counter(&top, "keys"), counter(&top, "unmatched_retractions")), (0, 1));
}

#[test]
fn a_wrong_spec_is_refused_by_name() {
    let input = [schema("k int, v int, s string, l List(Int32)")];
    let top = json!({"operator": "top_n", "key_columns": ["k"], "order_by": [{"column": "v"}],
        "rank_end": 3});
    let upsert = with(&top, "input_changelog", "upsert");
    let last = json!({"operator": "deduplicate", "key_columns": ["k"]});
    for (spec, field, value, cause) in [
        (&top, "rank_start", json!(0), "at least 1"),
        (&top, "rank_start", json!(4), "rank_end"),
        (&top, "rank_end", json!(-1), "-1"),
        (&top, "order_by", json!([{"column": "x"}]), "'x'"),
        (&top, "order_by", json!([{"column": "l"}]), "list<int32>"),
        (&top, "order_by", json!([{"column": "v", "desc": true}]), "desc"),
        (&top, "row_number_column", json!("v"), "'v'"),
        (&top, "input_changelog", json!("update"), "update"),
        (&top, "upsert_key", json!(["k", "v"]), "input_changelog"),
        (&top, "state_ttl_ms", json!(-1), "-1"),
        (&upsert, "upsert_key", json!([]), "needs"),
        (&upsert, "upsert_key", json!(["v"]), "'k'"),
        (&last, "keep", json!("middle"), "middle"),
        (&last, "order_column", json!("s"), "string"),
        (&last, "key_columns", json!(["x"]), "'x'"),
    ] {
        let spec = with(spec, field, value).to_string();
        let error = Operator::new(&spec, &input).err().unwrap_or_else(|| panic!("{spec}"));
        assert!(error.message().contains(field) && error.message().contains(cause), "{error}");
    }
}

#[test]
fn a_refused_row_is_shown_with_its_key_and_its_batch_changes_nothing() {
    let input = [schema("k string, t bigint")];
    let top = json!({"operator": "top_n", "key_columns": ["k"], "order_by": [{"column": "t"}],
        "rank_end": 3, "input_changelog": "append"});
    let upsert = with(&with(&top, "input_changelog", "upsert"), "upsert_key", json!(["k"]));
    let last = json!({"operator": "deduplicate", "key_columns": ["k"], "order_column": "t"});
    for (spec, kind, time, cause) in [
        (&top, UpdateAfter, "1", "+U"),
        (&upsert, UpdateBefore, "1", "-U"),
        (&last, Delete, "1", "-D"),
        (&last, Insert, "null", "must not be null"),
    ] {
        let good = (Insert, vec!["good".to_string(), "1".into()]);
        let bad = (kind, vec!["culprit".into(), time.into()]);
        let mut running = operator(spec, &input);
        let error = running.push(0, &record(&input[0], &[good.clone(), bad])).unwrap_err();
        assert!(error.message().contains(cause) && error.message().contains("culprit"), "{error}");
        let good = [good];
        assert_eq!(feed(&mut running, 0, &record(&input[0], &good)), good);
    }
}

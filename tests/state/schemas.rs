//! A restore matches columns and calls by name, and refuses what would give wrong answers.

use arrow_schema::{Field, Schema};
use rowkind::Result;
use rowkind::operator::Operator;
use serde_json::{Value, json};

use crate::harness::{
    change, counter, feed, operator, pull_changes, pull_records, record, say, schema, show,
    stateful_specs, with,
};
use crate::support::{assert_refused, normalize};

/// An operator of `spec` on `columns`, restored from one of `old_spec` that was given `history`.
fn changed(
    old_spec: &Value,
    old_columns: &str,
    history: &str,
    spec: &Value,
    columns: &str,
) -> Result<Operator> {
    let inputs = if spec.get("left_key_columns").is_some() { 2 } else { 1 };
    let mut old = operator(old_spec, &vec![schema(old_columns); inputs]);
    say(&mut old, 0, &schema(old_columns), history);
    let mut new = operator(spec, &vec![schema(columns); inputs]);
    new.restore(0, 127, &old.snapshot(0, 127).unwrap()).map(|()| new)
}

fn aggregate(calls: &[(&str, &str)]) -> Value {
    let calls =
        calls.iter().map(|(function, column)| json!({"function": function, "column": column}));
    json!({"operator": "group_aggregate", "key_columns": ["k"], "aggregates": calls.collect::<Vec<_>>()})
}

#[test]
fn columns_may_be_added_dropped_reordered_and_widened() {
    let old = "k string, gone List(Int32), a Int16, u UInt8, d Decimal128(5; 2), s string";
    let new = "s string, added double, d Decimal128(30; 2), k string, u UInt32, a bigint";
    let spec = with(&normalize(), "generate_update_before", false);
    let mut normalize =
        changed(&spec, old, "+I x 1 -3 200 -1.25 text, +I y 1 null 1 null null", &normalize(), new)
            .unwrap();
    let output =
        say(&mut normalize, 0, &schema(new), "+U t 0.5 1.00 x 1 1, -D null null null y null null");
    assert_eq!(
        output,
        "-U text null -1.25 x 200 -3, +U t 0.5 1.00 x 1 1, -D null null null y 1 null"
    );
}

#[test]
fn calls_may_be_dropped_reordered_and_widened() {
    let old = aggregate(&[("COUNT", "s"), ("SUM", "v"), ("MIN", "d"), ("MAX", "d"), ("MIN", "v")]);
    let mut new = aggregate(&[("MIN", "v"), ("MIN", "d"), ("SUM", "v")]);
    new["aggregates"][2]["output"] = "renamed".into();
    let columns = "v bigint, unread Boolean, k string, d Decimal128(30; 1)";
    let history = "+I a -5 -2.5 x 1, +I a 7 1.5 y 2";
    let mut aggregate = changed(
        &old,
        "k string, v int, d Decimal128(4; 1), s string, unread int",
        history,
        &new,
        columns,
    )
    .unwrap();
    assert_eq!(
        say(&mut aggregate, 0, &schema(columns), "-D -5 true a -2.5"),
        "-U a -5 -2.5 2, +U a 7 1.5 7"
    );
}

#[test]
fn a_new_column_is_accepted_where_a_unique_key_finds_the_row() {
    let spec =
        json!({"operator": "upsert_materialize", "key_columns": ["k"], "input_upsert_key": ["id"]});
    let columns = "k int, added int, id int";
    let mut materializer =
        changed(&spec, "k int, id int", "+I 1 1, +I 1 2", &spec, columns).unwrap();
    assert_eq!(say(&mut materializer, 0, &schema(columns), "-D 1 9 2"), "+U 1 null 1");
}

#[test]
fn the_one_difference_that_would_give_wrong_answers_is_named() {
    let (sum, materialize) = (
        aggregate(&[("SUM", "v")]),
        json!({"operator": "upsert_materialize", "key_columns": ["k"]}),
    );
    let join = json!({"operator": "join", "left_key_columns": ["k"], "right_key_columns": ["k"]});
    let mut counted = sum.clone();
    counted["aggregates"].as_array_mut().unwrap().push(json!({"function": "COUNT"}));
    for (old, new, columns, words) in [
        (
            &normalize(),
            &with(&normalize(), "key_columns", vec!["v"]),
            "k int, v int",
            ["\"key_columns\"", "[\"v\"]"],
        ),
        (&normalize(), &normalize(), "k bigint, v int", ["key column 'k'", "'int64'"]),
        (&normalize(), &normalize(), "k int, v Int16", ["'v'", "'int16'"]),
        (&normalize(), &normalize(), "k int, v string", ["'int32'", "'string'"]),
        (
            &normalize(),
            &with(&normalize(), "version_column", "v"),
            "k int, v int",
            ["\"version_column\"", "null"],
        ),
        (&sum, &sum, "k int, v double", ["'v'", "'float64'"]),
        (&sum, &aggregate(&[("SUM", "v"), ("MAX", "v")]), "k int, v int", ["no state", "v"]),
        (&sum, &counted, "k int, v int", ["no state", "'COUNT(*)'"]),
        (&materialize, &materialize, "k int, v int, w int", ["'w' is new", "all columns"]),
        (&join, &join, "k int, v int, w int", ["'w' is new", "all columns"]),
    ] {
        assert_refused(changed(old, "k int, v int", "+I 1 1", new, columns), &words);
    }
}

#[test]
fn a_drop_and_an_add_of_one_place_and_type_needs_the_spec_to_say_which_it_is() {
    let old = "k int, a int, s string";
    for (columns, delete, kept, lost) in [
        ("k int, b int, s string", "-D 1 0 y", "-D 1 5 x", "-D 1 null x"),
        ("n double, k int, b bigint, s string", "-D 0 1 0 y", "-D null 1 5 x", "-D null 1 null x"),
    ] {
        let restored = |spec: &Value| changed(&normalize(), old, "+I 1 5 x", spec, columns);
        assert_refused(restored(&normalize()), &["'a' is gone", "'b'", "renamed_columns"]);
        let renaming = with(&normalize(), "renamed_columns", json!({"a": "b"}));
        let dropping = with(&normalize(), "dropped_columns", vec!["a"]);
        for (spec, expected) in [(renaming, kept), (dropping, lost)] {
            // The field may stay in the spec for later restores.
            let mut again =
                operator(&with(&spec, "generate_update_before", false), &[schema(columns)]);
            again.restore(0, 127, &restored(&spec).unwrap().snapshot(0, 127).unwrap()).unwrap();
            assert_eq!(say(&mut again, 0, &schema(columns), delete), expected);
        }
    }
    changed(&normalize(), old, "+I 1 5 x", &normalize(), "k int, s string, b int").unwrap();
    let unread = aggregate(&[("MAX", "s")]);
    changed(&unread, old, "+I 1 5 x", &unread, "k int, b int, s string").unwrap();
}

#[test]
fn a_rename_reaches_the_columns_that_the_spec_names() {
    let spec = |k: &str, v: &str| {
        [
            json!({"operator": "group_aggregate", "key_columns": [k],
                "aggregates": [{"function": "MAX", "column": v}]}),
            json!({"operator": "top_n", "key_columns": [k], "order_by": [{"column": v}], "rank_end": 1}),
            json!({"operator": "join", "join_type": "LEFT", "left_key_columns": [k],
                "right_key_columns": [k], "right_unique_key": [v]}),
        ]
    };
    let expected = ["-U 1 7, +U 1 5", "", "-D 1 7 null null"];
    for ((old, new), expected) in spec("k", "v").iter().zip(spec("id", "w")).zip(expected) {
        let new = with(&new, "renamed_columns", json!({"k": "id", "v": "w"}));
        let mut restored =
            changed(old, "k int, v int", "+I 1 5, +I 1 7", &new, "id int, w int").unwrap();
        assert_eq!(say(&mut restored, 0, &schema("id int, w int"), "-D 1 7"), expected);
        assert_eq!(counter(&restored, "unmatched_retractions"), 0);
    }
}

#[test]
fn a_rename_reaches_the_ends_of_windows_in_a_join() {
    let spec = |end: &str| {
        json!({"operator": "window_join", "join_type": "LEFT", "left_key_columns": ["k"],
            "right_key_columns": ["k"], "left_window_end": end, "right_window_end": end})
    };
    let new = with(&spec("stop"), "renamed_columns", json!({"e": "stop"}));
    let mut join =
        changed(&spec("e"), "k int, e bigint", "+I 1 10", &new, "k int, stop bigint").unwrap();
    (0..2).for_each(|input| join.finish(input).unwrap());
    assert_eq!(Vec::from_iter(pull_changes(&mut join).iter().map(show)), ["+I 1 10 null null"]);
}

#[test]
fn a_rename_reaches_the_partial_rows_of_a_global_aggregate() {
    let phases = |v: &str, f: &str, renamed: Value| {
        let spec = json!({"operator": "group_aggregate", "key_columns": ["k"], "renamed_columns": renamed,
            "aggregates": [{"function": "SUM", "column": v, "filter": f},
                {"function": "MAX", "column": v}, {"function": "COUNT", "column": "vv"}]});
        let input = schema(&format!("k int, {v} int, {f} Boolean, vv int"));
        let local = operator(&with(&spec, "phase", "local"), std::slice::from_ref(&input));
        let global = operator(&with(&spec, "phase", "global"), &[local.output_schema().clone()]);
        (input, local, global)
    };
    let through = |(input, local, global): &mut (_, Operator, Operator), row: &str| {
        local.push(0, &record(input, &[change(row)])).unwrap();
        let changes = pull_records(local).into_iter().flat_map(|it| feed(global, 0, &it));
        Vec::from_iter(changes.map(|it| show(&it)))
    };
    let mut old = phases("v", "f", json!({}));
    through(&mut old, "+I 1 7 true 0");
    let mut new = phases("w-1", "g", json!({"v": "w-1", "f": "g"}));
    new.2.restore(0, 127, &old.2.snapshot(0, 127).unwrap()).unwrap();
    assert_eq!(through(&mut new, "+I 1 5 true 0"), ["-U 1 7 7 1", "+U 1 12 7 2"]);
}

#[test]
fn a_rename_that_could_mean_two_things_is_refused() {
    let renaming = |names| with(&normalize(), "renamed_columns", names);
    let spec = renaming(json!({"a": "b"}));
    let restored = |old, history, new| changed(&normalize(), old, history, &spec, new);
    assert_refused(restored("k int, a int", "+I 1 1", "k int, a int, b int"), &["still has both"]);
    assert_refused(
        restored("k int, a int, b int", "+I 1 1 1", "k int, b int"),
        &["snapshot has both"],
    );
    for spec in [
        renaming(json!({"a": "b", "b": "a"})),
        renaming(json!({"a": "c", "b": "c"})),
        with(&spec, "dropped_columns", vec!["a"]),
    ] {
        assert_refused(Operator::new(&spec.to_string(), &[schema("k int")]), &["renamed_columns"]);
    }
}

#[test]
fn a_window_keeps_its_extremes_of_a_decimal_that_grows_past_18_digits() {
    let calls = json!([{"function": "MAX", "column": "d"}, {"function": "MIN", "column": "d"}]);
    // The later window is opened first, so that the ids of sessions are not in their order.
    let history = "+I 5000 -2.5, +I 5000 -7.5, +I 0 1.5, +I 0 9.5, +I 9000 null";
    for window in
        [json!({"type": "tumble", "size_ms": 1000}), json!({"type": "session", "gap_ms": 1000})]
    {
        let spec = json!({"operator": "window_aggregate", "time_column": "t", "window": window,
            "input_changelog": "append", "aggregates": calls});
        for columns in ["t bigint, d Decimal128(19; 1)", "t bigint, d Decimal256(50; 1)"] {
            let mut windows =
                changed(&spec, "t bigint, d Decimal128(18; 1)", history, &spec, columns).unwrap();
            say(&mut windows, 0, &schema(columns), "+I 0 999999999999999999.9, +I 5000 -3.0");
            windows.finish(0).unwrap();
            let extremes = pull_changes(&mut windows)
                .into_iter()
                .map(|(kind, row)| show(&(kind, row[..2].to_vec())));
            assert_eq!(
                Vec::from_iter(extremes),
                ["+I 999999999999999999.9 1.5", "+I -2.5 -7.5", "+I null null"]
            );
        }
    }
}

#[test]
fn an_offset_of_0_is_no_offset() {
    let spec = |offset: Option<i64>| {
        json!({"operator": "window_aggregate", "time_column": "t",
            "window": {"type": "tumble", "size_ms": 10, "offset_ms": offset}})
    };
    let restored = |old, new| changed(&spec(old), "t bigint", "+I 1", &spec(new), "t bigint");
    for (old, new) in [(None, Some(0)), (Some(0), None)] {
        assert_eq!(counter(&restored(old, new).unwrap(), "keys"), 1);
    }
    assert_refused(restored(None, Some(1)), &["\"window\""]);
}

#[test]
fn the_error_stays_short_for_a_wide_table() {
    let wide: Vec<_> = (0..2_000)
        .map(|column| Field::new(format!("c{column}"), arrow_schema::DataType::Int32, true))
        .collect();
    let input = |last: Option<Field>| {
        [Schema::new(wide.iter().cloned().chain(last).collect::<Vec<_>>()).into()]
    };
    let spec = with(&normalize(), "key_columns", vec!["c0"]);
    let snapshot = operator(&spec, &input(None)).snapshot(0, 127).unwrap();
    let required = Field::new("required", arrow_schema::DataType::Int32, false);
    let error = operator(&spec, &input(Some(required))).restore(0, 127, &snapshot).unwrap_err();
    assert!(
        error.message().contains("'required' is new and not nullable")
            && error.message().len() < 200,
        "{error}"
    );
}

/// The history of these files stands in `operators/snapshots.rs`.
#[test]
fn a_snapshot_of_format_version_1_may_change_too() {
    let file = |name| {
        std::fs::read(format!(
            "{}/tests/operators/snapshots/v1/{name}.snapshot",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    };
    let columns = schema("added int, s string, k string");
    let mut normalize = operator(
        &with(&stateful_specs()[0].0, "max_parallelism", 4),
        std::slice::from_ref(&columns),
    );
    normalize.restore(0, 3, &file("normalize")).unwrap();
    assert_eq!(say(&mut normalize, 0, &columns, "-D null null a"), "-D null y a");

    let mut aggregate = operator(
        &with(&aggregate(&[("MAX", "s")]), "max_parallelism", 4),
        std::slice::from_ref(&columns),
    );
    aggregate.restore(0, 3, &file("group_aggregate")).unwrap();
    assert_eq!(say(&mut aggregate, 0, &columns, "-D null y a"), "-U a y, +U a x");
}

#[test]
fn assigned_windows_are_not_those_of_processing_time() {
    let timed =
        json!({"operator": "window_aggregate", "window": {"type": "tumble", "size_ms": 10}});
    let assigned = with(&timed, "window_end_column", "e");
    let restored = changed(&assigned, "e bigint", "+I 10", &timed, "e bigint");
    assert_refused(restored, &["\"window_end_column\""]);
}

//! What the recorded jobs lack. Flink compiled each plan in plans/ from the SQL beside it, and the
//! expected rows are what that SQL means.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, SchemaRef};
use rowkind::{ChangelogBatch, Result, RowKind};
use serde_json::{Value, json};

use crate::host;
use crate::support::{Case, column_names, items, nodes, text};

/// One change, such as `+I 1 a null`. A time is a number of seconds.
fn change(text: &str, schema: &SchemaRef) -> ChangelogBatch {
    let (kind, values) = text.trim().split_once(' ').unwrap();
    let kind = RowKind::ALL.into_iter().find(|it| it.short_string() == kind).unwrap();
    let columns = values.split(' ').zip(schema.fields()).map(|(value, field)| {
        let text = match field.data_type() {
            DataType::Timestamp(..) => format!("1970-01-01T00:00:{value:0>2}"),
            _ => value.into(),
        };
        let text: ArrayRef = Arc::new(StringArray::from(vec![(value != "null").then_some(text)]));
        arrow_cast::cast(&text, field.data_type()).unwrap()
    });
    let row = RecordBatch::try_new(schema.clone(), columns.collect()).unwrap();
    ChangelogBatch::new(row, [kind].into_iter().collect()).unwrap()
}

/// The final table. Each change is a record of its own.
fn run(case: &Case, tables: &[(&str, &str)]) -> Result<String> {
    let sinks = host::run(&case.translate()?, &|name, schema| {
        let (_, changes) = tables.iter().find(|(table, _)| *table == name).unwrap();
        changes.split(',').map(|text| change(text, &schema)).collect()
    })?;
    Ok(sinks["results"].join(", ").replace('\'', ""))
}

const EVENTS: (&str, &str) = ("events", "+I 1 a 5 2, +I 2 b 6 1, +I 3 a 7 1, +I 4 a null 3");

#[test]
fn each_gives_the_table_of_its_sql() {
    let upserts =
        "+U 1 a 1, +U 2 b 1, +U 3 c 0, +U 1 d 0, +U 2 e 2, +U 3 f 1, +U 4 g 1, -D 4 null null";
    let dims = ("dims", "+I 1 a 4, +I 2 b 4, +I 3 a 7, +I 3 a 6, +I 3 a 5, +I 3 a 3, +I 4 a 4");
    let changes = ("changes", "+I 7 c 1, +I 8 d 1, -D 7 c 1");
    let cases: &[(&str, &[_], &str)] = &[
        ("values_many", &[], "a 1.00, b 2.50"),
        ("limit", &[EVENTS], "a 1, a 3, b 2"),
        ("first_by_time", &[EVENTS], "a 3, b 2"),
        ("over_lag", &[("events", "+I 1 a 1 1, +I 2 a 2 2, +I 3 a 3 3")], "1 3, 7 1, 7 2"),
        ("filtered_upserts", &[("upserts", upserts)], "2 e, 3 f"),
        ("lookup", &[EVENTS, dims], "a 1 5, a 3 6, a 3 7, NULL 2 NULL, NULL 4 NULL"),
        ("union_of_totals", &[EVENTS, changes], "a 3, all 4, b 1, d 8"),
        // Flink takes `k` for a key of the ranks, and plans no materializer.
        (
            "ranked_by_key",
            &[("events", "+I 5 a 0 1, +I 4 b 0 1, +I 3 c 0 1, +I 9 d 0 1, +I 9 b 0 1")],
            "a 5 3, b 13 1, d 9 2",
        ),
        (
            "variance",
            &[("changes", "+I 1 a 1, +I 2 a 9, +I 3 a 5, +I 4 a 3, -D 2 a 9, +I 5 b 2")],
            "a 8.0, b 0.0",
        ),
        (
            "variance_by_window",
            &[("events", "+I 1 a 1 1, +I 2 a 3 2, +I 3 a 5 11, +I 4 a 7 12")],
            "1.0, 1.0, 5.0",
        ),
        ("json_agg", &[("events", "+I 1 b 5 1, +I 2 a null 1")], r#"{"a":null,"b":5} ["b","a"]"#),
        // The first row's watermark is null, and the second one's lies before the third row.
        ("odd_watermark", &[("odd", "+I 1 a 0 59, +I 2 a 1 59, +I 3 a 1 1")], "a 1, a 2"),
        ("lengths", &[("events", "+I 1 a 1 1, +I 2 abcd 1 1, +I 3 null 1 1")], "a   a, abc ab"),
    ];
    for (name, tables, expected) in cases {
        assert_eq!(run(&Case::own(name), tables).unwrap(), *expected, "{name}");
    }
}

#[test]
fn a_row_that_breaks_a_constraint_fails_the_job() {
    for (name, table, row, cause) in [
        ("count", "changes", "+I 1 null 1", "the column 'k' of 'results' is NOT NULL"),
        ("length_errors", "events", "+I 1 ab 1 1", "does not fit the CHAR(3) 'a' of 'results'"),
        ("length_errors", "events", "+I 1 abc 1 1", "does not fit the VARCHAR(2) NOT NULL 'b'"),
    ] {
        let error = run(&Case::own(name), &[(table, row)]).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn a_source_is_told_what_was_pushed_down_into_it() {
    let job = Case::own("pushdown").job();
    let source = &job["sources"][0];
    assert_eq!(column_names(source), ["id", "k", "ts", "pos"]);
    assert_eq!(source["metadata"], json!({"pos": "offset"}));
    assert_eq!(source["watermarks"], json!({"time_column": "ts", "delay_ms": 5000}));
    assert_eq!(source["columns"][2]["arrow"], json!({"format": "tsm:"}));
    assert_eq!(source["columns"][2]["precision"], 3);
}

#[test]
fn only_what_is_read_is_shuffled() {
    let job = Case::own("first_by_time").job();
    let shuffled = Vec::from_iter(items(&job["edges"]).map(column_names));
    assert_eq!(shuffled, [["events.id", "events.k", "events.ts"]]);
}

/// The join's condition and the projection each read a number, which Flink 1.20 writes as `1.5`.
#[test]
fn a_call_gives_the_values_of_the_flink_that_planned_it() {
    let mut case = Case::own("json_digits");
    let tables = [("events", "+I 1 [1.50] 0, +I 2 [1.5] 0"), ("dims", "+I 1 x, +I 2 x")];
    assert_eq!(run(&case, &tables).unwrap(), "1 [1.50]");

    case.plan["flinkVersion"] = "1.20".into();
    assert_eq!(run(&case, &tables).unwrap(), "");

    case.plan["flinkVersion"] = "2.1".into();
    let refusals = case.translate().unwrap().refusals;
    for name in ["JSON_VALUE", "JSON_QUERY"] {
        let names_it = |reason: &str| reason.contains(name) && reason.contains("Flink 2.1");
        assert!(refusals.iter().any(|it| names_it(&it.reason)), "{refusals:?}");
    }
}

#[test]
fn the_job_applies_a_filter_that_was_left_to_the_connector() {
    let is_scan = |node: &&Value| node["scanTableSource"]["abilities"].is_array();
    let refused = Case::own("refused").plan;
    let filter =
        &items(&refused["nodes"]).find(is_scan).unwrap()["scanTableSource"]["abilities"][0];
    let changes = [("changes", "+I 1 a 5, +I 2 a 0, +I 3 b null, +I 4 a 1, -D 2 a 0")];
    let row = "ROW<`id` BIGINT, `k` STRING, `v` INT>";
    let all_columns = json!({"type": "ReadingMetadata", "metadataKeys": [], "producedType": row});
    for abilities in [json!([filter]), json!([filter, all_columns]), json!([all_columns, filter])] {
        let mut case = Case::own("count");
        case.plan["nodes"][0]["scanTableSource"]["abilities"] = abilities;
        assert_eq!(run(&case, &changes).unwrap(), "a 2");
    }
}

fn materializers(case: &Case) -> Vec<Value> {
    let job = case.job();
    nodes(&job).filter(|node| node["spec"]["operator"] == "upsert_materialize").cloned().collect()
}

#[test]
fn a_key_that_does_not_hold_costs_the_other_statements_nothing() {
    let (mut case, mut count) = (Case::own("ranked_by_key"), Case::own("count"));
    count.node("sink")["dynamicTableSink"]["table"]["identifier"] = json!("`c`.`d`.`counts`");
    for (list, fields) in [("nodes", &["id"][..]), ("edges", &["source", "target"])] {
        for mut item in items(&count.plan[list]).cloned() {
            fields
                .iter()
                .for_each(|field| item[field] = json!(5000 + item[field].as_u64().unwrap()));
            case.plan[list].as_array_mut().unwrap().push(item);
        }
    }
    case.settings["sources"]["changes"] = json!({"changelog": "retract"});
    let [only] = &materializers(&case)[..] else { panic!("there is not just one") };
    assert!(text(&only["id"]).starts_with("results/"));
}

#[test]
fn a_materializer_has_a_ttl_only_where_flinks_has() {
    for (strategy, ttl) in [("LEGACY", json!(5000)), ("MAP", Value::Null)] {
        let mut case = Case::own("count");
        let sink = case.node("sink");
        sink["requireUpsertMaterialize"] = json!(true);
        sink["upsertMaterializeStrategy"] = json!(strategy);
        sink["state"] = json!([{"index": 0, "ttl": "5 s", "name": "sinkMaterializeState"}]);
        assert_eq!(materializers(&case)[0]["spec"]["state_ttl_ms"], ttl);
    }
}

#[test]
fn a_tables_own_idle_timeout_comes_first() {
    for (own, timeout) in [(-1, json!(7)), (0, Value::Null), (60_000, json!(60_000))] {
        let mut case = Case::own("pushdown");
        let abilities = case.node("scan")["scanTableSource"]["abilities"].as_array_mut();
        let ability =
            abilities.unwrap().iter_mut().find(|it| it["type"] == "WatermarkPushDown").unwrap();
        ability["idleTimeoutMillis"] = json!(7);
        ability["watermarkParams"]["sourceIdleTimeout"] = json!(own);
        assert_eq!(case.job()["sources"][0]["watermarks"]["idle_timeout_ms"], timeout);
    }
}

#[test]
fn what_would_differ_from_flink_is_refused() {
    let refusal = |case: &Case| case.translate().unwrap().refusals[0].reason.clone();
    for column in ["zz", "$row_kind"] {
        let mut case = Case::own("count");
        let table = &mut case.node("sink")["dynamicTableSink"]["table"]["resolvedTable"];
        table["schema"]["primaryKey"]["columns"] = json!([column]);
        assert!(refusal(&case).contains("primary key has a column"));
    }
    let mut case = Case::own("first_by_time");
    case.node("deduplicate")["state"][0]["ttl"] = json!("1 h");
    assert!(refusal(&case).contains("cannot have a TTL"));
}

#[test]
fn a_single_subtask_needs_no_local_phase() {
    for (parallelism, phases) in [("1", 0), ("2", 1)] {
        let mut case = Case::own("count_mini");
        case.settings["options"]["parallelism.default"] = json!(parallelism);
        let job = case.job();
        assert_eq!(nodes(&job).filter(|node| node["spec"]["phase"] == "local").count(), phases);
    }
}

#[test]
fn only_flink_2_materializes_inserts() {
    for (version, count) in [("1.20", 0), ("2.3", 1)] {
        let key = json!({"columns": ["n"]});
        let mut case = Case::own("lookup")
            .with("sink", "requireUpsertMaterialize", json!(true))
            .with("sink", "dynamicTableSink/table/resolvedTable/schema/primaryKey", key);
        case.plan["flinkVersion"] = version.into();
        assert_eq!(materializers(&case).len(), count);
    }
}

/// The join's deletes have only a key, by which a materializer would find no row.
#[test]
fn an_outer_join_of_upserts_needs_no_materializer() {
    let tables =
        [("upserts", "+U 1 a 1, +U 2 b 1, +U 3 c 1, -D 1 null null"), ("labels", "+U 2 x, +U 2 y")];
    assert_eq!(run(&Case::own("joined_upserts"), &tables).unwrap(), "2 b y, 3 c NULL");
}

#[test]
fn a_sum_of_floats_beside_a_split_distinct_is_refused() {
    let refusals = Case::own("split_float_sum").translate().unwrap().refusals;
    assert!(refusals[0].reason.contains("a sum of floats"), "{refusals:?}");
}

#[test]
fn rows_that_have_a_key_are_not_shuffled_by_it_again() {
    let materialized = |name| Case::own(name).with("sink", "requireUpsertMaterialize", json!(true));
    let by_count = json!({"columns": ["n"]});
    let path = "dynamicTableSink/table/resolvedTable/schema/primaryKey";
    for (case, shuffles) in [
        (materialized("count"), 1),
        (materialized("count_mini"), 1),
        (Case::own("filtered_upserts"), 1),
        (
            materialized("count")
                .with("aggregate", "generateUpdateBefore", json!(true))
                .with("sink", path, by_count),
            2,
        ),
    ] {
        assert_eq!(items(&case.job()["edges"]).count(), shuffles);
    }
    // An outer join pads the key of its other side with nulls.
    for (join_type, shuffles) in [("INNER", 2), ("LEFT", 2), ("RIGHT", 3), ("FULL", 3)] {
        let job =
            Case::own("counted_join").with("join", "joinSpec/joinType", json!(join_type)).job();
        assert_eq!(items(&job["edges"]).count(), shuffles, "{join_type}");
        assert_eq!(nodes(&job).any(|node| node["spec"]["phase"] == "local"), shuffles == 3);
    }
}

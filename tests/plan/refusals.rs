//! What cannot run is listed with its node, and what is no plan gets an error.

use rowkind::Status;
use rowkind::plan::translate;
use serde_json::{Value, json};

use crate::support::{Case, items, text};

const SETTINGS: &[u8] = br#"{"time_zone": "UTC", "default_changelog": "retract"}"#;

#[test]
fn all_refusals_come_in_one_list() {
    let case = Case::own("refused");
    let job = case.translate().unwrap();
    assert!(job.stages.is_empty() && job.sources.is_empty() && job.sinks.is_empty());
    let expected = [("over-aggregate", "LEAD"), ("source-scan", "pushed down"), ("calc", "twice")];
    assert_eq!(job.refusals.len(), expected.len(), "{:?}", job.refusals);
    for (refusal, (node_type, cause)) in job.refusals.iter().zip(expected) {
        let node =
            items(&case.plan["nodes"]).find(|node| node["id"].as_u64() == refusal.node).unwrap();
        assert_eq!(refusal.node_type.as_deref(), node["type"].as_str());
        assert!(
            text(&node["type"]).contains(node_type) && refusal.reason.contains(cause),
            "{refusal:?}"
        );
    }

    let mut case = case;
    case.settings["functions"] = json!(["twice"]);
    assert_eq!(case.translate().unwrap().refusals, job.refusals[..2]);
}

#[test]
fn whatever_is_unknown_is_refused_with_its_node() {
    let raw = "ROW<`k` RAW('java.lang.Object', 'AAAA'), `n` BIGINT>";
    let state = json!([{"index": 0, "ttl": "3 moons", "name": "state"}]);
    for (node_type, path, value, cause) in [
        ("aggregate", "type", json!("stream-exec-group-aggregate_7"), "version '7'"),
        ("aggregate", "type", json!("stream-exec-teleport_1"), "stream-exec-teleport_1"),
        ("aggregate", "type", json!("batch-exec-hash-aggregate_1"), "batch job"),
        ("aggregate", "novelty", json!(1), "unknown field `novelty`"),
        ("aggregate", "aggCalls/0/novelty", json!(1), "aggCalls[0].novelty"),
        ("aggregate", "aggCalls/0/internalName", json!("$MEDIAN$1"), "MEDIAN"),
        ("aggregate", "aggCalls/0/approximate", json!(true), "approximate COUNT"),
        ("aggregate", "aggCalls/0/internalName", json!("$SUM$1"), "only COUNT"),
        ("aggregate", "grouping", json!([9]), "column 9"),
        ("aggregate", "state", state, "3 moons"),
        ("aggregate", "configuration/table.exec.novelty", json!("1"), "table.exec.novelty"),
        ("aggregate", "outputType", json!(raw), "RAW"),
        ("aggregate", "outputType", json!("ROW<`k` STRING, `n` INT>"), "Flink gives INT"),
        (
            "exchange",
            "inputProperties/0/requiredDistribution/type",
            json!("BROADCAST"),
            "BROADCAST",
        ),
        (
            "scan",
            "scanTableSource/abilities",
            json!([{"type": "LimitPushDown", "limit": 3}]),
            "LimitPushDown",
        ),
        ("sink", "dynamicTableSink/abilities", json!([{"type": "Overwrite"}]), "Overwrite"),
        ("sink", "dynamicTableSink/table/resolvedTable", Value::Null, "temporary table"),
        ("sink", "conflictStrategy", json!({"behavior": "NOTHING"}), "DO NOTHING"),
        ("sink", "configuration/table.exec.sink.not-null-enforcer", json!("GUESS"), "GUESS"),
        ("sink", "inputChangelogMode", json!(["INSERT"]), "takes only inserts"),
    ] {
        let id = Case::own("count").node(node_type)["id"].as_u64();
        let case = Case::own("count").with(node_type, path, value);
        let refusals = case.translate().unwrap().refusals;
        assert!(
            refusals.iter().any(|it| it.node == id && it.reason.contains(cause)),
            "{path}: {refusals:?}"
        );
    }
}

#[test]
fn a_source_needs_the_changelog_that_the_plan_was_made_for() {
    for (sources, cause) in [
        (json!({}), "the changelog of the source 'changes'"),
        (json!({"changes": {"changelog": "upsert"}}), "needs each -U"),
    ] {
        let mut case = Case::own("count");
        case.settings["sources"] = sources;
        let refusals = case.translate().unwrap().refusals;
        assert!(refusals.len() == 1 && refusals[0].reason.contains(cause), "{refusals:?}");
    }
}

#[test]
fn another_flink_is_refused() {
    let mut case = Case::own("count");
    case.plan["flinkVersion"] = json!("1.19");
    let refusals = case.translate().unwrap().refusals;
    assert!(refusals.len() == 1 && refusals[0].reason.contains("Flink 1.19"), "{refusals:?}");
}

#[test]
fn how_the_json_is_written_does_not_matter() {
    let plan = Case::own("count").plan;
    let job = |text: String| translate(text.as_bytes(), SETTINGS).unwrap().to_json().unwrap();
    let from_windows = format!("\u{feff}{plan:#}\n").replace('\n', "\r\n");
    assert_eq!(job(from_windows), job(plan.to_string()));
}

#[test]
fn what_is_no_plan_gets_an_error_that_says_why() {
    let plan = Case::own("count").plan;
    let whole = plan.to_string();
    let with = |field: &str, value: Value| {
        let mut plan = plan.clone();
        plan[field] = value;
        plan.to_string().into_bytes()
    };
    let (first, second) = (&plan["nodes"][0], &plan["nodes"][1]);
    let edge = |from: &Value, to: &Value| json!({"source": from["id"], "target": to["id"]});
    let (invalid, limit) = (Status::InvalidData, Status::LimitExceeded);
    for (text, status, cause) in [
        (Vec::new(), invalid, "not JSON"),
        (whole.as_bytes()[..whole.len() / 2].to_vec(), invalid, "EOF"),
        (format!("{whole}{whole}").into_bytes(), invalid, "trailing"),
        (b"\x1f\x8b\x08".to_vec(), invalid, "gzip"),
        (b"\xff\xfe{\0".to_vec(), invalid, "UTF-16"),
        (b"[]".to_vec(), invalid, "not a JSON object"),
        (b"{}".to_vec(), invalid, "flinkVersion"),
        (with("nodes", json!([])), invalid, "no nodes"),
        (with("nodes", json!([first, first])), invalid, "two nodes"),
        (with("edges", json!([edge(first, &json!({"id": 99999}))])), invalid, "99999"),
        (with("edges", json!([edge(first, second), edge(second, first)])), invalid, "cycle"),
        (with("nodes", json!(vec![json!({}); 10_001])), limit, "10000"),
        (vec![b'['; 1 << 20], limit, "512"),
        (vec![b' '; (32 << 20) + 1], limit, "32 MiB"),
    ] {
        let error = translate(&text, SETTINGS).unwrap_err();
        assert!(error.status() == status && error.message().contains(cause), "{cause}: {error}");
    }
}

#[test]
fn wrong_settings_get_an_error_that_says_why() {
    let options = |name: &str, value: &str| json!({"time_zone": "UTC", "options": {name: value}});
    let misspelt = json!({"ordrs": {"changelog": "upsert"}});
    for (settings, cause) in [
        (json!({}), "time_zone is missing"),
        (json!({"time_zone": "Mars/Olympus"}), "Mars/Olympus"),
        (json!({"time_zone": "UTC", "zone": "UTC"}), "unknown field `zone`"),
        (json!({"time_zone": "UTC", "default_changelog": "all"}), "default_changelog"),
        (
            json!({"time_zone": "UTC", "default_changelog": "retract", "sources": misspelt}),
            "'ordrs'",
        ),
        (options("table.local-time-zone", "Asia/Tokyo"), "Asia/Tokyo"),
        (options("table.exec.legacy-cast-behaviour", "true"), "DISABLED or ENABLED"),
        (options("table.exec.state.ttl", "soon"), "table.exec.state.ttl"),
    ] {
        let error = Case { settings, ..Case::own("count") }.translate().unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

/// Neither the longest chain of nodes nor the deepest expression may overflow a thread's stack.
#[test]
fn a_plan_at_the_limits_is_translated() {
    let mut case = Case::own("count");
    let calc = case.node("calc");
    for _ in 0..190 {
        let operand = calc["projection"][0].take();
        calc["projection"][0] =
            json!({"kind": "CALL", "internalName": "$UPPER$1", "type": operand["type"]});
        calc["projection"][0]["operands"] = Value::Array(vec![operand]);
    }
    let node = json!({"type": "stream-exec-mini-batch-assigner_1", "miniBatchInterval": {},
        "outputType": "ROW<`k` INT>"});
    case.insert_chain(&node, 9_990, "calc");
    let job = translate(case.plan.to_string().as_bytes(), SETTINGS).unwrap();
    assert_eq!((&job.refusals[..], job.stages.len()), (&[][..], 2));
    assert!(job.to_json().unwrap().contains("UPPER(UPPER("));
}

#[test]
fn the_columns_on_all_edges_have_a_limit() {
    let others = String::from_iter((3..1000).map(|number| format!(", `c{number}` INT")));
    let row = json!(format!("ROW<`id` BIGINT, `k` STRING, `v` INT{others}>"));
    let node = json!({"type": "stream-exec-mini-batch-assigner_1", "miniBatchInterval": {},
        "outputType": "ROW<`k` INT>"});
    for (count, is_refused) in [(998, false), (1000, true)] {
        let mut case = Case::own("count").with("scan", "outputType", row.clone());
        case.insert_chain(&node, count, "calc");
        let refusals = case.translate().unwrap().refusals;
        assert_eq!(refusals.iter().any(|it| it.reason.contains("1000000 columns")), is_refused);
    }
}

#[test]
fn the_checks_refusals_come_with_those_of_the_translation() {
    let call =
        |name| json!({"kind": "CALL", "systemName": name, "operands": [], "type": "BOOLEAN"});
    let mut case = Case::own("count_filter_ahead").with("calc", "condition", call("coin")).with(
        "calc",
        "projection/0",
        json!({"kind": "CALL", "systemName": "unheard_of", "operands": [], "type": "STRING"}),
    );
    case.settings["nondeterministic_functions"] = json!(["coin"]);
    let refusals = case.translate().unwrap().refusals;
    let [first, second] = &refusals[..] else { panic!("{refusals:?}") };
    assert!(first.reason.contains("unheard_of"), "{first:?}");
    assert!(second.reason.contains("coin(), which is not deterministic"), "{second:?}");
}

//! Jobs of which some nodes stay on Flink.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::{env, fs};

use rowkind::function::SqlType;
use serde_json::{Value, json};

use crate::common::{entries, shared};
use crate::recorded::case_of;
use crate::support::{Case, items, nodes, text};

fn id(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

impl Case {
    /// The JSON of the job, which must fit into Flink's plan.
    #[track_caller]
    pub fn placed(&self, placement: Value) -> Value {
        let mut case = self.clone();
        case.settings["placement"] = placement;
        let job = case.job();
        self.check_crossings(&job);
        job
    }

    fn flink_node(&self, node: u64) -> &Value {
        items(&self.plan["nodes"]).find(|it| it["id"] == node).unwrap()
    }

    fn is_a(&self, node: u64, family: &str) -> bool {
        text(&self.flink_node(node)["type"]).starts_with(&format!("stream-exec-{family}_"))
    }

    fn inputs_of(&self, node: u64) -> Vec<u64> {
        let edges = items(&self.plan["edges"]).filter(|edge| edge["target"] == node);
        edges.map(|edge| id(&edge["source"])).collect()
    }

    fn types_of(&self, node: u64) -> Vec<String> {
        let row = SqlType::from_json(&self.flink_node(node)["outputType"]).unwrap();
        row.fields().iter().map(|(_, sql_type)| sql_type.to_string()).collect()
    }

    /// Each edge between the two engines must be one entry or exit, with Flink's types.
    fn check_crossings(&self, job: &Value) {
        let order = Vec::from_iter(items(&self.plan["nodes"]).map(|node| id(&node["id"])));
        assert!(items(&job["placement"]).map(|it| id(&it["node"])).eq(order.iter().copied()));
        let native = items(&job["placement"]).filter(|it| it["native"] == true);
        let native: HashSet<_> = native.map(|it| id(&it["node"])).collect();
        let materialized = items(&job["sinks"]).filter(|sink| sink["materialized"] == true);
        let materialized: HashSet<_> = materialized.map(|it| id(&it["flink_node"])).collect();

        let (mut entries, mut exits) = (HashSet::new(), HashMap::new());
        for &node in &order {
            for (index, mut input) in self.inputs_of(node).into_iter().enumerate() {
                if materialized.contains(&node)
                    || !native.contains(&node) && native.contains(&input)
                {
                    exits.insert((node, index as u64), input);
                }
                while self.is_a(input, "exchange") {
                    input = self.inputs_of(input)[0];
                }
                if (native.contains(&node) || materialized.contains(&node))
                    && !native.contains(&input)
                {
                    entries.insert(input);
                }
            }
        }
        let types = |it: &Value| {
            Vec::from_iter(items(&it["columns"]).map(|it| text(&it["type"]).to_owned()))
        };
        for source in items(&job["sources"]) {
            assert!(entries.remove(&id(&source["flink_node"])), "{source}");
            let all = self.types_of(id(&source["flink_node"]));
            let picked = items(&source["fields"]).map(|field| all[id(field) as usize].clone());
            assert_eq!(types(source), Vec::from_iter(picked));
        }
        for sink in items(&job["sinks"]) {
            let input = exits.remove(&(id(&sink["flink_node"]), id(&sink["flink_input"]))).unwrap();
            assert_eq!(types(sink), self.types_of(input));
            let kinds = &self.flink_node(id(&sink["flink_node"]))["inputChangelogMode"];
            if *kinds == json!(["INSERT"]) && sink["materialized"] != true {
                assert_eq!(sink["changelog"], "append");
            }
        }
        assert!(entries.is_empty() && exits.is_empty(), "{entries:?} {exits:?}");
        let tables = Vec::from_iter(items(&job["sources"]).chain(items(&job["sinks"])));
        let names: HashSet<_> = tables.iter().map(|table| text(&table["table"])).collect();
        assert_eq!(names.len(), tables.len());
    }

    /// The type of each node that could run natively and does not, with the reason.
    fn avoidable(&self, job: &Value) -> Vec<String> {
        let kept = items(&job["placement"]).filter(|it| it["avoidable"] == true);
        let line = |placed: &Value| {
            let node_type = text(&self.flink_node(id(&placed["node"]))["type"]);
            format!("{}: {}", &node_type["stream-exec-".len()..], text(&placed["reason"]))
        };
        kept.map(line).collect()
    }

    #[track_caller]
    fn assert_stable(&self, mut job: Value, everything: bool) {
        let kept = items(&job["placement"]).filter(|it| it["native"] == false);
        let kept = Vec::from_iter(kept.map(|it| id(&it["node"])));
        let mut again = self.placed(json!({"on_flink": kept, "everything": everything}));
        for job in [&mut job, &mut again] {
            job["placement"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|it| it["reason"] = Value::Null);
        }
        assert!(job == again, "another job with {kept:?} on Flink");
    }
}

/// The recorded jobs with state, and those in plans/. With `MORE_PLANS=folder`, also the plans there.
fn cases() -> Vec<(String, Case)> {
    let name = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let is_plan = |path: &&std::path::PathBuf| path.extension().is_some_and(|it| it == "json");
    let own = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/plan/plans"));
    let mut cases =
        Vec::from_iter(own.iter().filter(is_plan).map(|it| (name(it), Case::own(&name(it)))));
    for folder in shared("flink/sql").iter().flat_map(|root| entries(root)) {
        if folder.is_dir() && !name(&folder).starts_with("expr_") {
            cases.push((name(&folder), case_of(&folder)));
        }
    }
    for folder in env::var_os("MORE_PLANS").iter() {
        for path in entries(Path::new(folder)).iter().filter(is_plan) {
            cases.push((name(path), Case::of(&fs::read_to_string(path).unwrap(), json!({}))));
        }
    }
    cases
}

#[test]
fn a_job_that_runs_by_itself_is_wholly_native() {
    let mut faults = Vec::new();
    for (name, case) in cases() {
        let job = case.placed(json!({"everything": true}));
        if case.translate().unwrap().refusals.is_empty() {
            faults.extend(case.avoidable(&job).iter().map(|line| format!("{name}: {line}")));
        }
        case.assert_stable(job, true);
        case.assert_stable(case.placed(json!({})), false);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn any_one_node_can_stay_on_flink() {
    for (name, case) in cases() {
        let whole = case.placed(json!({"everything": true}));
        let refused = case.avoidable(&whole);
        let native = items(&whole["placement"]).filter(|it| it["native"] == true);
        for node in native.map(|it| id(&it["node"])).filter(|&it| !case.is_a(it, "exchange")) {
            let job = case.placed(json!({"on_flink": [node], "everything": true}));
            let is_its = |it: &&Value| it["flink_node"] == node && it["kind"] == "operator";
            assert_eq!(nodes(&job).find(is_its), None, "{name}");
            let needed = [
                "before the restore",
                "phases of an aggregate",
                "its mini-batches",
                "as one row",
                "separator",
            ];
            for line in case.avoidable(&job).iter().filter(|it| !refused.contains(it)) {
                assert!(needed.iter().any(|it| line.contains(it)), "{name}, node {node}: {line}");
            }
            case.assert_stable(job, true);
        }
    }
}

/// `expected` has the start of each avoidable node's type, and a part of its reason.
#[track_caller]
fn assert_kept(case: &Case, placement: Value, expected: &[(&str, &str)]) -> Value {
    let job = case.placed(placement.clone());
    let kept = case.avoidable(&job);
    let fits = |(line, (start, part)): (&String, &(&str, &str))| {
        line.starts_with(start) && line.contains(part)
    };
    assert!(kept.len() == expected.len() && kept.iter().zip(expected).all(fits), "{kept:#?}");
    case.assert_stable(job.clone(), placement["everything"] == true);
    job
}

#[test]
fn what_cannot_run_natively_stays_on_flink() {
    let count = || Case::own("count");
    let raw = "ROW<`id` RAW('java.lang.Object', 'AAAA'), `k` STRING, `v` INT>";
    let limit = json!([{"type": "LimitPushDown", "limit": 3}]);
    let broadcast = json!({"type": "BROADCAST"});
    let coin = json!({"kind": "CALL", "systemName": "coin", "operands": [], "type": "BOOLEAN"});
    let joined = Case::own("counted_join").with("join", "joinSpec/nonEquiCondition", coin.clone());
    let (mut unknown, mut random) = (count(), count().with("calc", "condition", coin));
    unknown.settings["sources"] = json!({});
    random.settings["nondeterministic_functions"] = json!(["coin"]);
    let mut odd_edge = count();
    odd_edge.plan["edges"][0]["shuffleMode"] = json!("BATCH");
    let cases: &[(Case, &[_])] = &[
        (Case::own("refused"), &[("over", "LEAD"), ("calc", "twice")]),
        (count().with("scan", "scanTableSource/abilities", limit), &[]),
        (count().with("sink", "dynamicTableSink/abilities", json!([{"type": "Overwrite"}])), &[]),
        (count().with("sink", "dynamicTableSink/table/resolvedTable", Value::Null), &[]),
        (count().with("scan", "outputType", json!(raw)), &[("calc", "RAW")]),
        (
            count().with("exchange", "inputProperties/0/requiredDistribution", broadcast),
            &[("group", "BROADCAST")],
        ),
        (
            count().with("calc", "type", json!("stream-exec-teleport_1")),
            &[("teleport", "not supported"), ("group", "not known")],
        ),
        (
            joined,
            &[
                ("mini", "mini-batches"),
                ("mini", "mini-batches"),
                ("join", "only the condition of an inner"),
            ],
        ),
        (unknown, &[("calc", "not known"), ("group", "not known")]),
        (random, &[("calc", "not deterministic")]),
        (odd_edge, &[("calc", "BATCH")]),
        (
            Case::own("count_mini").with("global", "novelty", json!(1)),
            &[("mini-batch", "its mini-batches"), ("local", "phases"), ("global", "novelty")],
        ),
    ];
    for (case, expected) in cases {
        assert_kept(case, json!({"everything": true}), expected);
    }
}

#[test]
fn what_gains_nothing_stays_on_flink() {
    let stateless = [("calc", "no state"), ("calc", "no state")];
    let job = assert_kept(&Case::own("lengths"), json!({}), &stateless);
    assert_eq!(job["stages"], json!([]));

    let job = assert_kept(&Case::own("count"), json!({}), &[]);
    assert_eq!(job["sources"][0]["fields"], json!([1]));
    assert_kept(&Case::own("count_filter_ahead"), json!({}), &[("calc", "fewer rows")]);

    let mode =
        |mode| Case::own("count_mini").with("assigner", "miniBatchInterval/mode", json!(mode));
    let has_assigner_on_flink = |name| {
        let job = assert_kept(&mode(name), json!({}), &[]);
        let assigner = mode(name).node("assigner")["id"].clone();
        items(&job["placement"]).any(|it| it["node"] == assigner && it["native"] == false)
    };
    assert!(!has_assigner_on_flink("ProcTime") && has_assigner_on_flink("RowTime"));
}

#[test]
fn no_stage_has_more_inputs_than_flink_allows() {
    let union_with_more_scans = |count: u64| {
        let mut case = Case::own("union_of_totals");
        let union = case.inputs_of(id(&case.clone().node("sink")["id"]))[0];
        let calc = case.inputs_of(union)[1];
        let branch = [case.inputs_of(calc)[0], calc].map(|node| case.flink_node(node).clone());
        for first in (0..count).map(|number| 1000 + 2 * number) {
            for (mut node, (id, target)) in
                branch.clone().into_iter().zip([(first, first + 1), (first + 1, union)])
            {
                node["id"] = id.into();
                case.plan["nodes"].as_array_mut().unwrap().push(node);
                let edge = json!({"source": id, "target": target});
                case.plan["edges"].as_array_mut().unwrap().push(edge);
            }
        }
        case
    };
    // The union has two inputs of its own.
    assert_kept(&union_with_more_scans(61), json!({"everything": true}), &[]);
    assert_kept(&union_with_more_scans(62), json!({"everything": true}), &[("union", "63 inputs")]);
}

#[test]
fn a_materializer_runs_natively_where_it_can() {
    let mut case = Case::own("count").with("sink", "requireUpsertMaterialize", json!(true));
    let (sink, aggregate) = (case.node("sink")["id"].clone(), case.node("aggregate")["id"].clone());
    let is_materialized = |job: Value| items(&job["sinks"]).any(|it| it["materialized"] == true);
    assert!(is_materialized(assert_kept(&case, json!({"on_flink": [sink]}), &[])));
    let kept = [("calc", "no state"), ("group", "restore")];
    assert!(is_materialized(assert_kept(&case, json!({"on_flink": [aggregate]}), &kept)));

    let job = case.placed(json!({"materializers_on_flink": [sink]}));
    assert!(case.avoidable(&job)[0].starts_with("sink") && !is_materialized(job));
    let case = case.with("sink", "conflictStrategy", json!({"behavior": "NOTHING"}));
    assert!(!is_materialized(assert_kept(&case, json!({}), &[("sink", "DO NOTHING")])));
}

/// Flink takes `k` for a key of the ranks, and plans neither `-U` nor a materializer.
#[test]
fn a_key_that_does_not_hold_is_mended_only_in_front_of_a_native_materializer() {
    let mut case = Case::own("ranked_by_key");
    let job = assert_kept(&case, json!({}), &[("calc", "no state")]);
    assert_eq!(
        (&job["sinks"][0]["materialized"], &job["sinks"][0]["changelog"]),
        (&json!(true), &json!("upsert"))
    );

    let sink = case.node("sink")["id"].clone();
    let job = case.placed(json!({"materializers_on_flink": [sink]}));
    assert!(matches!(&case.avoidable(&job)[..], [_, last] if last.starts_with("rank")));
}

#[test]
fn only_an_unfit_plan_is_refused() {
    let mut old = Case::own("count");
    old.plan["flinkVersion"] = json!("1.19");
    let batch = Case::own("count").with("calc", "type", json!("batch-exec-calc_1"));
    for (mut case, cause) in [(old, "1.19"), (batch, "batch job")] {
        case.settings["placement"] = json!({});
        let job = case.translate().unwrap();
        assert!(job.refusals[0].reason.contains(cause) && job.stages.is_empty());
        assert!(job.placement.len() == 5 && job.placement.iter().all(|it| !it.native));
    }
}

/// No retraction may leave with a random value, so each round would keep one more calc on Flink.
#[test]
fn a_long_chain_of_refusals_is_cut_short() {
    let column = |index, of| json!({"kind": "INPUT_REF", "inputIndex": index, "type": of});
    let calc = json!({"type": "stream-exec-calc_1", "outputType": "ROW<`k` STRING, `n` BIGINT>",
        "projection": [column(0, "STRING"), column(1, "BIGINT")]});
    let dice = json!({"kind": "CALL", "systemName": "dice", "operands": [], "type": "STRING"});
    for (count, stages) in [(3, 2), (300, 0)] {
        let mut case = Case::own("count").with("aggregate", "generateUpdateBefore", json!(true));
        case.insert_chain(&calc, count, "sink");
        case.plan["nodes"][5]["projection"][0] = dice.clone();
        case.settings["nondeterministic_functions"] = json!(["dice"]);
        assert_eq!(items(&case.placed(json!({"everything": true}))["stages"]).count(), stages);
    }
}

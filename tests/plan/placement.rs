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
        let native = items(&whole["placement"]).filter(|it| it["native"] == true);
        for node in native.map(|it| id(&it["node"])).filter(|&it| !case.is_a(it, "exchange")) {
            let job = case.placed(json!({"on_flink": [node], "everything": true}));
            let is_its = |it: &&Value| it["flink_node"] == node && it["kind"] == "operator";
            assert_eq!(nodes(&job).find(is_its), None, "{name}");
            println!("{name} {node}: {:?}", case.avoidable(&job));
            case.assert_stable(job, true);
        }
    }
}

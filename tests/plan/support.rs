//! Reads plans, and holds a job to the promises of its format.

use std::collections::{HashMap, HashSet};

use std::fs;
use std::path::Path;

use rowkind::plan::Job;
use serde_json::{Value, json};

/// A compiled plan with the host's settings.
#[derive(Clone)]
pub struct Case {
    pub plan: Value,
    pub settings: Value,
}

impl Case {
    /// One of the plans in plans/, with the options that its SQL sets.
    pub fn own(name: &str) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/plan/plans").join(name);
        let [sql, plan] =
            ["sql", "json"].map(|it| fs::read_to_string(path.with_extension(it)).unwrap());
        let options = sql
            .lines()
            .filter_map(|line| line.strip_prefix("SET '")?.strip_suffix("';")?.split_once("' = '"));
        Self::of(&plan, options.collect())
    }

    /// Each source has the changelog of its option `changelog`.
    pub fn of(plan: &str, options: Value) -> Self {
        let plan: Value = serde_json::from_str(plan).unwrap();
        let mut settings = json!({"options": options, "sources": {}});
        if settings["options"].get("table.local-time-zone").is_none() {
            settings["time_zone"] = "UTC".into();
        }
        for table in items(&plan["nodes"]).map(|node| &node["scanTableSource"]["table"]) {
            if let Some(identifier) = table["identifier"].as_str() {
                let changelog = &table["resolvedTable"]["options"]["changelog"];
                settings["sources"][identifier] =
                    json!({"changelog": changelog.as_str().unwrap_or("append")});
            }
        }
        Self { plan, settings }
    }

    /// The first node whose type contains `node_type`.
    pub fn node(&mut self, node_type: &str) -> &mut Value {
        let mut nodes = self.plan["nodes"].as_array_mut().unwrap().iter_mut();
        nodes.find(|node| text(&node["type"]).contains(node_type)).unwrap()
    }

    /// The same plan with another value in such a node, at a path such as `aggCalls/0/type`.
    pub fn with(mut self, node_type: &str, path: &str, value: Value) -> Self {
        *path.split('/').fold(self.node(node_type), |at, step| match step.parse::<usize>() {
            Ok(index) => &mut at[index],
            Err(_) => &mut at[step],
        }) = value;
        self
    }

    /// Puts `count` copies of `node` between the node `reader` and its input.
    pub fn insert_chain(&mut self, node: &Value, count: u64, reader: &str) {
        let (reader, first) = (self.node(reader)["id"].clone(), 100_000);
        let edges = self.plan["edges"].as_array_mut().unwrap();
        edges.iter_mut().find(|edge| edge["target"] == reader).unwrap()["target"] = first.into();
        edges.extend((first + 1..first + count).map(|id| json!({"source": id - 1, "target": id})));
        edges.push(json!({"source": first + count - 1, "target": reader}));
        for id in first..first + count {
            let mut node = node.clone();
            node["id"] = id.into();
            self.plan["nodes"].as_array_mut().unwrap().push(node);
        }
    }

    pub fn translate(&self) -> rowkind::Result<Job> {
        let [plan, settings] = [&self.plan, &self.settings].map(Value::to_string);
        let job = rowkind::plan::translate(plan.as_bytes(), settings.as_bytes())?;
        check_format(&json_of(&job));
        Ok(job)
    }

    /// The JSON of the job, which must run.
    #[track_caller]
    pub fn job(&self) -> Value {
        let job = self.translate().unwrap();
        assert_eq!(job.refusals, []);
        json_of(&job)
    }
}

pub fn json_of(job: &Job) -> Value {
    serde_json::from_str(&job.to_json().unwrap()).unwrap()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn nodes(job: &Value) -> impl Iterator<Item = &Value> {
    items(&job["stages"]).flat_map(|stage| items(&stage["nodes"]))
}

pub fn column_names(stream: &Value) -> Vec<&str> {
    items(&stream["columns"]).map(|column| text(&column["name"])).collect()
}

/// Every name that a job uses must stand for one thing, which comes before its reader.
pub fn check_format(job: &Value) {
    let mut outputs = HashMap::new();
    let mut ids = HashSet::new();
    for stage in items(&job["stages"]) {
        let mut earlier: HashMap<&str, &Value> = HashMap::new();
        for node in items(&stage["nodes"]) {
            let (id, columns) = (text(&node["id"]), column_names(node));
            assert!(ids.insert(id), "two nodes are {id}");
            assert_eq!(HashSet::<_>::from_iter(&columns).len(), columns.len(), "{node}");
            let inputs = Vec::from_iter(items(&node["inputs"]).map(|input| earlier[text(input)]));
            check_node(node, &inputs);
            if node["kind"] == "input" && node["source"].is_null() {
                let edges = Vec::from_iter(items(&job["edges"]).filter(|edge| edge["input"] == id));
                let [edge] = edges[..] else { panic!("{id} has {} edges", edges.len()) };
                let (from, output): (&Value, &Value) = outputs[text(&edge["from"])];
                assert_eq!((&edge["to"], column_names(output)), (&stage["id"], columns));
                match text(&edge["partitioning"]["type"]) {
                    "forward" => assert_eq!(from["single"], stage["single"]),
                    "single" => assert_eq!(stage["single"], true),
                    _ => assert_has(output, items(&edge["partitioning"]["columns"])),
                }
            }
            earlier.insert(id, node);
        }
        outputs.insert(text(&stage["id"]), (stage, earlier[text(&stage["output"])]));
    }
    for sink in items(&job["sinks"]) {
        assert_eq!(column_names(outputs[text(&sink["from"])].1), column_names(sink));
    }
}

fn check_node(node: &Value, inputs: &[&Value]) {
    assert_has(node, items(&node["upsert_keys"]).flat_map(items));
    match text(&node["kind"]) {
        "calc" => {
            assert_eq!(items(&node["projections"]).count(), column_names(node).len());
            assert_has(inputs[0], items(&node["condition"]["inputs"]));
            for projection in items(&node["projections"]) {
                assert_has(
                    inputs[0],
                    items(&projection["formula"]["inputs"]).chain(projection.get("column")),
                );
            }
        }
        "expand" => {
            assert_has(inputs[0], items(&node["copies"]).flat_map(items).filter(|it| !it.is_null()))
        }
        "union" => {
            inputs.iter().for_each(|input| assert_eq!(column_names(input), column_names(node)))
        }
        "unnest" | "lookup" => {
            assert!(column_names(node).starts_with(&column_names(inputs[0])), "{node}")
        }
        _ => {}
    }
}

#[track_caller]
fn assert_has<'a>(stream: &Value, names: impl Iterator<Item = &'a Value>) {
    let columns = column_names(stream);
    for name in names {
        assert!(columns.contains(&text(name)), "{} lacks {name}", stream["id"]);
    }
}

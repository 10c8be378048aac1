//! The graph of Flink's compiled plan. What a node's fields mean is left to `translate`.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::job::Refusal;
use super::json;
use crate::error::{Error, Result};
use crate::function::{Expression, shortened_to};

const MAX_NODES: usize = 10_000;
const MAX_EDGES: usize = 20_000;

pub(super) struct CompiledPlan {
    /// The major and the minor version of the Flink that wrote it.
    pub version: (u32, u32),
    /// Each comes after its inputs, and the nodes of a statement before those that only later ones read.
    pub nodes: Vec<CompiledNode>,
    /// Those that no node's own fields cause.
    pub refusals: Vec<Refusal>,
}

pub(super) struct CompiledNode {
    pub id: u64,
    /// Where the plan lists it.
    pub position: usize,
    /// With its version, as in `stream-exec-calc_1`.
    pub node_type: String,
    /// Places in [`CompiledPlan::nodes`].
    pub inputs: Vec<usize>,
    /// How many edges leave it.
    pub readers: usize,
    /// All but the id and the type.
    pub fields: Map<String, Value>,
}

impl CompiledPlan {
    pub fn read(text: &[u8]) -> Result<Self> {
        let mut plan = object(json::read(text)?, "it")?;
        let Some(Value::String(version)) = plan.remove("flinkVersion") else {
            return Err(Error::invalid_data(
                "it has no flinkVersion, so COMPILE PLAN did not write it",
            ));
        };
        let nodes =
            objects(&mut plan, "nodes", MAX_NODES)?.into_iter().zip(0..).map(CompiledNode::new);
        let mut nodes = nodes.collect::<Result<Vec<_>>>()?;
        if nodes.is_empty() {
            return Err(Error::invalid_data("it has no nodes"));
        }
        let mut refusals = connect(&mut nodes, objects(&mut plan, "edges", MAX_EDGES)?)?;
        let mut refuse = |reason| refusals.push(Refusal { node: None, node_type: None, reason });
        plan.keys().for_each(|name| refuse(format!("the plan has the unknown field '{name}'")));
        let numbers = version.split_once('.');
        let numbers = numbers.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        if !matches!(numbers, Some((1, 20) | (2, _))) {
            refuse(format!("the plan is from Flink {version}, and not from 1.20 or 2.x"));
        }
        if let Some(version @ (2, _)) = numbers {
            let fields = nodes.iter_mut().flat_map(|node| node.fields.values_mut());
            fields.for_each(|field| set_flink_version(field, version));
        }
        Ok(Self { version: numbers.unwrap_or_default(), nodes: in_order(nodes)?, refusals })
    }
}

impl CompiledNode {
    fn new((mut fields, position): (Map<String, Value>, usize)) -> Result<Self> {
        let id = fields.remove("id").as_ref().and_then(Value::as_u64);
        let id = id.ok_or_else(|| Error::invalid_data("a node has no number as its id"))?;
        let Some(Value::String(node_type)) = fields.remove("type") else {
            return Err(Error::invalid_data(format!("node {id} has no type")));
        };
        let node_type = shortened_to(&node_type, 100);
        Ok(Self { id, position, node_type, inputs: Vec::new(), readers: 0, fields })
    }

    pub fn is_sink(&self) -> bool {
        self.readers == 0
    }

    /// Its type without `stream-exec-`, as in `calc_1`.
    pub fn short_type(&self) -> &str {
        self.node_type.strip_prefix("stream-exec-").unwrap_or_default()
    }

    /// Null if it has no such field.
    pub fn field(&self, name: &str) -> &Value {
        self.fields.get(name).unwrap_or(&Value::Null)
    }
}

/// Gives the version to each expression in a field. One that cannot be read is refused with its node.
fn set_flink_version(field: &mut Value, version: (u32, u32)) {
    if field["kind"] == "CALL" {
        if let Ok(mut expression) = Expression::from_json(field) {
            expression.set_flink_version(version);
            *field = expression.to_json();
        }
        return;
    }
    match field {
        Value::Array(items) => items.iter_mut().for_each(|it| set_flink_version(it, version)),
        Value::Object(fields) => fields.values_mut().for_each(|it| set_flink_version(it, version)),
        _ => {}
    }
}

fn object(value: Value, what: &str) -> Result<Map<String, Value>> {
    match value {
        Value::Object(fields) => Ok(fields),
        _ => Err(Error::invalid_data(format!("{what} is not a JSON object"))),
    }
}

fn objects(
    plan: &mut Map<String, Value>,
    name: &str,
    limit: usize,
) -> Result<Vec<Map<String, Value>>> {
    let Some(Value::Array(items)) = plan.remove(name) else {
        return Err(Error::invalid_data(format!("it has no list of {name}")));
    };
    if items.len() > limit {
        let cause = format!("it has {} {name}; the limit is {limit}", items.len());
        return Err(Error::limit_exceeded(cause));
    }
    let what = format!("one of its {name}");
    items.into_iter().map(|item| object(item, &what)).collect()
}

/// Gives each node its inputs, and refuses the targets of edges that say anything else.
fn connect(nodes: &mut [CompiledNode], edges: Vec<Map<String, Value>>) -> Result<Vec<Refusal>> {
    let mut places = HashMap::new();
    for (place, node) in nodes.iter().enumerate() {
        if places.insert(node.id, place).is_some() {
            return Err(Error::invalid_data(format!("two nodes have the id {}", node.id)));
        }
    }
    let forward = serde_json::json!({"type": "FORWARD"});
    let mut refusals = Vec::new();
    for mut edge in edges {
        let [source, target] = ["source", "target"].map(|end| {
            let id = edge.remove(end).as_ref().and_then(Value::as_u64);
            let id = id.ok_or_else(|| format!("an edge has no number as its {end}"))?;
            let unknown = || format!("an edge has the {end} {id}, but no node has that id");
            places.get(&id).copied().ok_or_else(unknown)
        });
        let (source, target) =
            (source.map_err(Error::invalid_data)?, target.map_err(Error::invalid_data)?);
        nodes[source].readers += 1;
        nodes[target].inputs.push(source);
        for (name, value) in edge {
            if !(name == "shuffle" && value == forward
                || name == "shuffleMode" && value == "PIPELINED")
            {
                let reason = format!("an edge to it has the unknown '{name}': {value}");
                refusals.push(Refusal::new(nodes[target].id, reason));
            }
        }
    }
    Ok(refusals)
}

/// Sorts the nodes depth first from each sink, so that the order does not depend on their ids.
fn in_order(nodes: Vec<CompiledNode>) -> Result<Vec<CompiledNode>> {
    let mut places = vec![None; nodes.len()];
    let (mut is_seen, mut placed) = (vec![false; nodes.len()], 0);
    let cycle = |node: usize| {
        Error::invalid_data(format!("its edges form a cycle at node {}", nodes[node].id))
    };
    for sink in (0..nodes.len()).filter(|&node| nodes[node].is_sink()) {
        let mut path = vec![(sink, nodes[sink].inputs.iter())];
        while let Some((node, inputs)) = path.last_mut() {
            is_seen[*node] = true;
            match inputs.find(|&&input| places[input].is_none()) {
                Some(&input) if is_seen[input] => return Err(cycle(input)),
                Some(&input) => path.push((input, nodes[input].inputs.iter())),
                None => {
                    places[*node] = Some(placed);
                    placed += 1;
                    path.pop();
                }
            }
        }
    }
    let places = places.iter().enumerate().map(|(node, place)| place.ok_or_else(|| cycle(node)));
    let places = places.collect::<Result<Vec<usize>>>()?;
    let mut nodes = Vec::from_iter(places.iter().zip(nodes));
    nodes.sort_by_key(|(place, _)| **place);
    let renumbered = nodes.into_iter().map(|(_, mut node)| {
        node.inputs.iter_mut().for_each(|input| *input = places[*input]);
        node
    });
    Ok(renumbered.collect())
}

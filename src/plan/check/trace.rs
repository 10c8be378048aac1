//! Takes each node in turn, and works out its stream from those of its inputs.

use std::collections::HashSet;

use super::graph::{Changelog, Graph, Kind, Node, Runtime};
use super::keys::Key;
use super::stream::{Column, Distribution, Stream};
use super::values::Values;
use crate::function::HostFunctions;

pub(super) struct Finding {
    pub place: Place,
    pub message: String,
    /// A field of the node's spec without which the plan is right, and gives the same table.
    pub spare_field: Option<String>,
}

/// A position among the graph's nodes, or among its sinks.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Node(usize),
    Sink(usize),
}

pub(super) struct Trace<'a> {
    pub graph: &'a Graph,
    pub values: Values,
    /// One for each node that has been taken.
    pub streams: Vec<Stream<'a>>,
    pub findings: Vec<Finding>,
    /// Where the next finding is.
    pub place: Place,
    pub functions: HostFunctions,
    pub varying_functions: HostFunctions,
}

impl<'a> Trace<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let functions = graph.functions.iter();
        let varying = functions.clone().filter(|&(_, &is_deterministic)| !is_deterministic);
        let mut trace = Self {
            graph,
            values: Values::default(),
            streams: Vec::new(),
            findings: Vec::new(),
            place: Place::Node(0),
            functions: HostFunctions::named(functions.map(|(name, _)| name.as_str())),
            varying_functions: HostFunctions::named(varying.map(|(name, _)| name.as_str())),
        };
        trace.check_names();
        for (index, (node, is_alone)) in graph.nodes.iter().zip(alone(graph)).enumerate() {
            trace.place = Place::Node(index);
            let mut stream = trace.follow(node, is_alone);
            if is_alone {
                stream.distribution = Distribution::Single;
            }
            if stream.is_append_only() {
                stream.columns.iter_mut().for_each(|column| column.varies = None);
            }
            trace.streams.push(stream);
        }
        trace.check_outputs();
        trace
    }

    pub fn refuse(&mut self, message: String) {
        self.findings.push(Finding { place: self.place, message, spare_field: None });
    }

    /// Whether the kinds travel beside the columns, and each keyed operator owns key groups.
    pub fn runs_stream_tasks(&self) -> bool {
        self.graph.runtime != Runtime::VeloxTask
    }

    /// The columns of `stream` that `node` names.
    pub fn named(&mut self, node: &Node, stream: &Stream<'a>, names: &[String]) -> Vec<Column<'a>> {
        let column = |name: &String| {
            let found = stream.columns.iter().find(|column| column.name == name).cloned();
            found.or_else(|| {
                self.refuse(format!("Node {} reads {name}, but there is no such column.", node.id));
                None
            })
        };
        names.iter().filter_map(column).collect()
    }

    fn follow(&mut self, node: &'a Node, is_alone: bool) -> Stream<'a> {
        let inputs = Vec::from_iter(node.inputs.iter().map(|&input| self.streams[input].clone()));
        let column = |name: &'a String| Column {
            name,
            value: self.values.free(),
            timeless: None,
            varies: None,
        };
        // This is what the node's type alone tells.
        let mut output = Stream {
            changelog: (!node.has_kinds()).then_some(Changelog::Append),
            changelog_node: &node.id,
            columns: node.columns.iter().map(column).collect(),
            keys: vec![Key::unknown(&node.id)],
            distribution: Distribution::Unknown,
            mixed_at: inputs.iter().find_map(|input| input.mixed_at),
        };
        let out = &mut output;
        match &node.kind {
            Kind::Leaf(leaf) => self.leaf(node, leaf, out),
            Kind::Edge { declared, partitioning } => {
                self.edge(node, declared, &inputs[0], out);
                self.partition(node, partitioning, is_alone, out);
            }
            Kind::Calc { filter, projections } => {
                self.calc(node, filter.as_ref(), projections.as_deref(), &inputs[0], out);
            }
            Kind::Operator(operator) => self.operator(node, operator, inputs, out),
            Kind::Unnest { kept, column } => self.unnest(node, kept, column, &inputs[0], out),
            Kind::Expand { columns } => self.expand(node, columns, &inputs[0], out),
            Kind::Lookup { formulas } => self.lookup(node, formulas, &inputs[0], out),
            Kind::Union { partitioning } => {
                self.union(node, &inputs, out);
                if let Some(partitioning) = partitioning {
                    self.partition(node, partitioning, is_alone, out);
                }
            }
            Kind::Guard => {
                out.copy_columns(&inputs[0]);
                out.keys.clone_from(&inputs[0].keys);
                out.distribution = inputs[0].distribution.clone();
            }
            Kind::Other { name, writes } => self.other(node, name, *writes, &inputs, out),
        }
        output
    }

    /// Any other node of Velox, of which only the output type is known.
    fn other(
        &mut self,
        node: &Node,
        name: &str,
        writes: bool,
        inputs: &[Stream],
        out: &mut Stream,
    ) {
        if let Distribution::Single = inputs[0].distribution {
            out.distribution = Distribution::Single;
        }
        let changing = inputs.iter().find(|input| !input.is_append_only());
        if let Some(input) = changing.filter(|_| !node.has_kinds() && !writes) {
            self.refuse(format!(
                "Node {} ({name}) cannot retract, but node {} gives a changelog. Use one of \
                 rowkind's operators, or put an AppendOnlyGuardNode between them.",
                node.id, input.changelog_node
            ));
        }
    }

    fn check_names(&mut self) {
        let nodes = &self.graph.nodes;
        let all = HashSet::<&String>::from_iter(nodes.iter().flat_map(|node| &node.columns));
        let mut ids = HashSet::new();
        for (index, Node { id, columns, precisions, .. }) in nodes.iter().enumerate() {
            self.place = Place::Node(index);
            if !ids.insert(id) {
                self.refuse(format!("Two different nodes have the id {id}"));
            }
            let mut own = HashSet::new();
            if let Some(name) = columns.iter().find(|&name| !own.insert(name)) {
                self.refuse(format!(
                    "Node {id} has two columns named {name}, so the name is ambiguous. Rename one \
                     of them."
                ));
            }
            if let Some(name) = precisions.iter().find(|name| !all.contains(name)) {
                self.refuse(format!(
                    "Node {id} has a timestamp precision for the column {name}, but no node of \
                     the plan has such a column."
                ));
            }
        }
    }
}

/// For each node, whether it has only one subtask or driver. Velox runs the whole pipeline of an
/// operator without keys on one driver.
fn alone(graph: &Graph) -> Vec<bool> {
    let mut alone = Vec::from_iter(graph.nodes.iter().map(|it| it.is_single || !graph.is_parallel));
    if graph.runtime != Runtime::VeloxTask {
        return alone;
    }
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        if let Kind::Operator(operator) = &node.kind {
            let keys = &operator.description.inputs[0].partition_keys;
            alone[index] |= keys.as_ref().is_some_and(Vec::is_empty);
        }
        let starts_pipeline = matches!(node.kind, Kind::Union { .. });
        if let Some(&first) = node.inputs.first().filter(|_| !starts_pipeline) {
            alone[first] |= alone[index];
        }
    }
    alone
}

//! Checks a job that was translated from a compiled plan.

use std::collections::{BTreeMap, HashMap};

use super::graph::{
    self, Declaration, Formula, Graph, Kind, Leaf, OperatorInput, OperatorNode, Runtime,
};
use super::trace::{Place, Trace};
use crate::error::Result;
use crate::plan::description::Description;
use crate::plan::{self, Calc, Job, Node, NodeKind, Partitioning, Projection, Refusal, Stream};

/// Lists why `job` would give a wrong table at some parallelism. Flink's planner claims some unique
/// keys that do not hold. Where an operator can do without one, it is taken out of the spec instead.
pub(in crate::plan) fn check_job(
    job: &mut Job,
    functions: &BTreeMap<String, bool>,
) -> Result<Vec<Refusal>> {
    loop {
        let findings = Trace::of(&describe(job, functions)?).findings;
        let mut nodes = Vec::from_iter(job.stages.iter_mut().flat_map(|stage| &mut stage.nodes));
        let mut has_changed = false;
        for finding in &findings {
            if let (Place::Node(index), Some(field)) = (finding.place, &finding.spare_field)
                && let NodeKind::Operator { spec, .. } = &mut nodes[index].kind
            {
                has_changed |= spec.as_object_mut().and_then(|spec| spec.remove(field)).is_some();
            }
        }
        if !has_changed {
            let flink_node = |place| match place {
                Place::Node(index) => nodes[index].flink_node,
                Place::Sink(index) => job.sinks[index].flink_node,
            };
            let findings = findings.into_iter();
            return Ok(findings.map(|it| Refusal::new(flink_node(it.place), it.message)).collect());
        }
    }
}

fn describe(job: &Job, functions: &BTreeMap<String, bool>) -> Result<Graph> {
    let all = Vec::from_iter(job.stages.iter().flat_map(|stage| &stage.nodes));
    let positions: HashMap<_, _> = all.iter().enumerate().map(|(at, it)| (&it.id, at)).collect();
    let outputs: HashMap<_, _> =
        job.stages.iter().map(|it| (&it.id, positions[&it.output])).collect();
    let edges: HashMap<_, _> = job.edges.iter().map(|edge| (&edge.input, edge)).collect();
    let sources: HashMap<_, _> = job.sources.iter().map(|source| (&source.id, source)).collect();

    let mut nodes = Vec::new();
    for stage in &job.stages {
        for node in &stage.nodes {
            let mut inputs = Vec::from_iter(node.inputs.iter().map(|id| positions[id]));
            let kind = if let Some(edge) = edges.get(&node.id) {
                inputs.push(outputs[&edge.from]);
                let partitioning = partitioning_of(&edge.partitioning);
                Kind::Edge { declared: declaration_of(&node.output), partitioning }
            } else {
                let streams = Vec::from_iter(inputs.iter().map(|&input| &all[input].output));
                kind_of(node, &streams, sources.get(&node.id).copied())?
            };
            let (id, columns, is_single) = (node.id.clone(), names_of(&node.output), stage.single);
            nodes.push(graph::Node {
                id,
                inputs,
                columns,
                is_single,
                precisions: Vec::new(),
                kind,
            });
        }
    }
    let sinks = job.sinks.iter().map(|sink| {
        let position = |name| sink.table.columns.iter().position(|column| &column.name == name);
        let key = sink.table.primary_key.iter().filter_map(position).collect();
        graph::Sink { table: sink.table.name.clone(), input: outputs[&sink.from], key }
    });
    let (sinks, functions) = (sinks.collect(), functions.clone());
    Ok(Graph {
        runtime: Runtime::Job,
        is_parallel: true,
        is_in_checked_job: false,
        nodes,
        sinks,
        functions,
    })
}

fn kind_of(node: &Node, inputs: &[&Stream], source: Option<&plan::Source>) -> Result<Kind> {
    let leaf =
        |source, time_columns| Kind::Leaf(Leaf { source, has_channels: false, time_columns });
    Ok(match &node.kind {
        NodeKind::Input { .. } => {
            // Behind a node that is refused or on Flink, watermarks may be about columns that no type marks.
            let times = source.filter(|it| it.entry.is_none()).map(|source| {
                Vec::from_iter(source.watermarks.iter().map(|it| it.time_column.clone()))
            });
            leaf(graph::Source::Input(declaration_of(&node.output)), times)
        }
        NodeKind::Values { .. } => {
            leaf(graph::Source::Values { kinds: Vec::new(), is_parallelizable: false }, None)
        }
        NodeKind::Calc(Calc { condition, projections }) => {
            let formulas = projections.iter().map(formula_of_projection);
            let projections = Some(names_of(&node.output).into_iter().zip(formulas).collect());
            Kind::Calc { filter: condition.as_ref().map(formula_of), projections }
        }
        NodeKind::Operator { spec, .. } => Kind::Operator(operator_of(spec, inputs)?.into()),
        NodeKind::Union => Kind::Union { partitioning: None },
        NodeKind::Unnest { column, .. } => {
            Kind::Unnest { kept: names_of(inputs[0]), column: column.clone() }
        }
        NodeKind::Expand { copies } => {
            let column = |at: usize| copies.iter().map(|copy| copy[at].clone()).collect();
            Kind::Expand { columns: (0..node.output.columns.len()).map(column).collect() }
        }
        NodeKind::Lookup { table_calc, condition, .. } => {
            let conditions = condition.iter().chain(&table_calc.condition).map(formula_of);
            let projections = table_calc.projections.iter().map(formula_of_projection);
            Kind::Lookup { formulas: conditions.chain(projections).collect() }
        }
    })
}

fn operator_of(spec: &serde_json::Value, inputs: &[&Stream]) -> Result<OperatorNode> {
    let input = |it: &&Stream| OperatorInput { columns: names_of(it), makes_watermarks: false };
    Ok(OperatorNode {
        spec: spec.clone(),
        description: Description::of(spec, inputs)?.0,
        inputs: inputs.iter().map(input).collect(),
        condition: None,
    })
}

fn names_of(stream: &Stream) -> Vec<String> {
    stream.columns.iter().map(|column| column.name.clone()).collect()
}

fn declaration_of(stream: &Stream) -> Declaration {
    let changelog = stream.changelog.into();
    Declaration { changelog, unique_key: stream.upsert_keys.first().cloned().unwrap_or_default() }
}

fn partitioning_of(partitioning: &Partitioning) -> graph::Partitioning {
    match partitioning {
        Partitioning::Hash { columns } => {
            graph::Partitioning::ByKey { columns: columns.clone(), function: String::new() }
        }
        Partitioning::Single => graph::Partitioning::Single,
        Partitioning::Forward => graph::Partitioning::Forward,
    }
}

fn formula_of(formula: &plan::Formula) -> Formula {
    Formula::flink(formula.expression.clone(), formula.inputs.clone())
}

fn formula_of_projection(projection: &Projection) -> Formula {
    match projection {
        Projection::Column(name) => Formula::column(name),
        Projection::Formula(formula) => formula_of(formula),
    }
}

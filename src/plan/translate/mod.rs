//! Turns each node of Flink's plan into steps. The last step of a node has that node's columns in its
//! order, so the numbers in the plan stay valid, but under [names of our own](super::names).

mod aggregate;
mod calc;
mod common;
mod crossing;
mod fan_out;
mod join;
mod lookup;
mod operator;
mod origin;
mod over;
mod prepare;
mod rank;
mod sink;
mod source;
mod window;

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use arrow_schema::DataType;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::compiled::{CompiledNode, CompiledPlan};
use super::graph::{Graph, Reads, Step, StepId, Work};
use super::job::{Changelog, Column, NodeKind, Refusal, Stream};
use super::json;
use super::names::Names;
use super::placement::Site;
use super::settings::Settings;
use crate::column::same_logical_type;
use crate::error::{Error, Result};
use crate::function::{HostFunctions, SqlType};
pub(super) use calc::plain_column;
use common::Common;

/// Each type of node that runs, without its `stream-exec-`.
const NODE_TYPES: &[(&str, Translate)] = &[
    ("table-source-scan_1", run::<source::Scan>),
    ("table-source-scan_2", run::<source::Scan>),
    ("watermark-assigner_1", run::<prepare::WatermarkAssigner>),
    ("mini-batch-assigner_1", run::<prepare::MiniBatchAssigner>),
    ("drop-update-before_1", run::<prepare::DropUpdateBefore>),
    ("changelog-normalize_1", run::<prepare::Normalize>),
    ("calc_1", run::<calc::FlinkCalc>),
    ("union_1", run::<calc::Union>),
    ("exchange_1", run::<operator::Exchange>),
    ("values_1", run::<fan_out::Values>),
    ("expand_1", run::<fan_out::Expand>),
    ("correlate_1", run::<fan_out::Correlate>),
    ("lookup-join_1", run::<lookup::LookupJoin>),
    ("group-aggregate_1", run::<aggregate::GroupAggregate>),
    ("local-group-aggregate_1", run::<aggregate::LocalAggregate>),
    ("incremental-group-aggregate_1", run::<aggregate::IncrementalAggregate>),
    ("global-group-aggregate_1", run::<aggregate::GlobalAggregate>),
    ("over-aggregate_1", run::<over::OverAggregate>),
    ("window-table-function_1", run::<window::TableFunction>),
    ("window-aggregate_1", run::<window::WindowAggregate>),
    ("local-window-aggregate_1", run::<window::LocalWindowAggregate>),
    ("global-window-aggregate_1", run::<window::GlobalWindowAggregate>),
    ("group-window-aggregate_1", run::<window::GroupWindowAggregate>),
    ("join_1", run::<join::RegularJoin>),
    ("interval-join_1", run::<join::IntervalJoin>),
    ("temporal-join_1", run::<join::TemporalJoin>),
    ("window-join_1", run::<join::WindowJoin>),
    ("rank_1", run::<rank::Rank>),
    ("sort-limit_1", run::<rank::Rank>),
    ("limit_1", run::<rank::Rank>),
    ("window-rank_1", run::<rank::WindowRank>),
    ("deduplicate_1", run::<rank::Deduplicate>),
    ("window-deduplicate_1", run::<rank::WindowDeduplicate>),
    ("temporal-sort_1", run::<rank::TemporalSort>),
    ("sink_1", run::<sink::FlinkSink>),
    ("sink_2", run::<sink::FlinkSink>),
];

/// The fields of one type of node, beside those that all have.
trait FlinkNode: DeserializeOwned {
    fn translate(self, translator: &mut Translator) -> Result<Flow>;
}

type Translate = fn(Map<String, Value>, &mut Translator) -> Result<Flow>;

fn run<N: FlinkNode>(fields: Map<String, Value>, translator: &mut Translator) -> Result<Flow> {
    json::typed::<N>(fields.into())?.translate(translator)
}

/// What a node gives to its readers.
#[derive(Clone)]
enum Flow {
    Rows(StepId),
    /// Flink's accumulators. The phases of an aggregate are translated together, at the last one.
    Partial(Rc<aggregate::Partial>),
    /// That of a sink, or of a refused node whose columns are unknown.
    Nothing,
}

/// The node that is being translated.
#[derive(Default)]
struct Current {
    id: u64,
    /// Its place among the plan's nodes.
    place: usize,
    common: Common,
    inputs: Vec<Flow>,
    /// For each input, the names of the tables whose rows reach it.
    tables: Vec<Rc<BTreeSet<String>>>,
    /// Its columns in Flink.
    output: Vec<(String, SqlType)>,
}

/// The columns that all edges of a plan may carry together.
const MAX_EDGE_COLUMNS: usize = 1_000_000;

/// The nodes of each statement that has a `refused` one. The upsert keys that Flink has planned them with
/// are not relied on, so each of their updates gets its `-U`.
pub(super) fn doubted_nodes(nodes: &[CompiledNode], refused: &[Refusal]) -> HashSet<u64> {
    let mut doubted: HashSet<_> = refused.iter().filter_map(|refusal| refusal.node).collect();
    for node in nodes {
        if node.inputs.iter().any(|&input| doubted.contains(&nodes[input].id)) {
            doubted.insert(node.id);
        }
    }
    for node in nodes.iter().rev() {
        if doubted.contains(&node.id) {
            doubted.extend(node.inputs.iter().map(|&input| nodes[input].id));
        }
    }
    doubted
}

struct Translator<'a> {
    settings: &'a Settings,
    nodes: &'a [CompiledNode],
    /// Where each node runs, if some stay on Flink.
    sites: Option<&'a [Site<'a>]>,
    /// Those of the entries and the exits.
    crossing_names: Names,
    doubted: HashSet<u64>,
    edge_columns: usize,
    functions: HostFunctions,
    version: (u32, u32),
    graph: Graph,
    node: Current,
    refusals: Vec<Refusal>,
}

/// `refused` is what the plan check has refused of an earlier translation, if there was one. The graph
/// has a stand-in for each node that is refused now.
pub(super) fn translate(
    plan: &CompiledPlan,
    settings: &Settings,
    sites: Option<&[Site]>,
    refused: &[Refusal],
) -> (Graph, Vec<Refusal>) {
    let mut translator = Translator {
        settings,
        nodes: &plan.nodes,
        sites,
        crossing_names: Names::beside([]),
        doubted: doubted_nodes(&plan.nodes, refused),
        edge_columns: 0,
        functions: HostFunctions::named(settings.functions().keys().map(String::as_str)),
        version: plan.version,
        graph: Graph::default(),
        node: Current::default(),
        // A placement has already kept the nodes that these concern on Flink.
        refusals: if sites.is_some() { Vec::new() } else { plan.refusals.clone() },
    };
    let (mut flows, mut tables) = (Vec::<Flow>::new(), Vec::<Rc<BTreeSet<String>>>::new());
    for (place, node) in plan.nodes.iter().enumerate() {
        let tables_of_inputs = node.inputs.iter().map(|&input| tables[input].clone()).collect();
        translator.node =
            Current { id: node.id, place, tables: tables_of_inputs, ..Current::default() };
        let flow = match sites {
            Some(sites) => translator.placed_node(sites, &mut flows),
            None => translator.native_node(&flows),
        };
        flows.push(flow);
        tables.push(match &translator.node.tables[..] {
            [tables] => tables.clone(),
            several => Rc::new(several.iter().flat_map(|tables| tables.iter().cloned()).collect()),
        });
    }
    (translator.graph, translator.refusals)
}

impl Translator<'_> {
    /// Translates or refuses the current node. `flows` has what the nodes before it give.
    fn native_node(&mut self, flows: &[Flow]) -> Flow {
        let node = &self.nodes[self.node.place];
        self.node.inputs = node.inputs.iter().map(|&input| flows[input].clone()).collect();
        self.translate_node(node).unwrap_or_else(|error| {
            self.refuse(error.message());
            self.stand_in()
        })
    }

    fn translate_node(&mut self, node: &CompiledNode) -> Result<Flow> {
        let mut fields = node.fields.clone();
        let output = SqlType::from_json(&fields.remove("outputType").unwrap_or_default());
        self.node.output = output.as_ref().map_or(Vec::new(), |row| row.fields().to_vec());
        let name = node.short_type();
        let Some((_, translate)) = NODE_TYPES.iter().find(|(known, _)| *known == name) else {
            return Err(Error::unsupported(unknown_type(&node.node_type)));
        };
        output.map_err(|error| error.within("outputType"))?;
        let widths = self.node.inputs.iter().map(|flow| match flow {
            Flow::Rows(step) => self.columns(*step).len(),
            _ => 0,
        });
        self.edge_columns += widths.sum::<usize>();
        if self.edge_columns > MAX_EDGE_COLUMNS {
            return Err(Error::limit_exceeded(format!(
                "the plan's edges carry more than {MAX_EDGE_COLUMNS} columns in all"
            )));
        }
        self.node.common = Common::take_from(&mut fields)?;
        let first_step = self.graph.steps.len();
        let flow = translate(fields, self)?;
        if node.is_sink() != matches!(flow, Flow::Nothing) {
            let cause =
                if node.is_sink() { "nothing reads it" } else { "it is a sink, but has a reader" };
            return Err(Error::invalid_data(cause));
        }
        let Flow::Rows(step) = flow else { return Ok(flow) };
        if step >= first_step {
            self.take_flinks_types(step)?;
        }
        if node.readers > 1 { self.prunable(step).map(Flow::Rows) } else { Ok(flow) }
    }

    /// Refuses a node whose last step does not give the types that Flink expects.
    fn take_flinks_types(&mut self, step: StepId) -> Result<()> {
        let columns = &mut self.graph.steps[step].output.columns;
        if columns.len() != self.node.output.len() {
            let (stated, made) = (self.node.output.len(), columns.len());
            let cause = format!("its outputType has {stated} columns, but it gives {made}");
            return Err(Error::invalid_data(cause));
        }
        for (column, (name, sql_type)) in columns.iter_mut().zip(&self.node.output) {
            let wanted = sql_type.arrow_type().map_err(|error| error.in_column(name))?;
            if !same_logical_type(&column.data_type, &wanted) {
                let cause = format!("Flink gives {sql_type}, but it would be {}", column.data_type);
                return Err(Error::unsupported(cause).in_column(name));
            }
            column.sql_type = Some(sql_type.clone());
        }
        Ok(())
    }

    /// Takes the place of a refused node, so that the refusals of its readers are found too.
    fn stand_in(&mut self) -> Flow {
        let mut names = Names::beside([]);
        let columns = self.node.output.iter().map(|(name, sql_type)| Column {
            name: names.fresh(&format!("refused.{name}")),
            data_type: sql_type.arrow_type().unwrap_or(DataType::Null),
            sql_type: Some(sql_type.clone()),
        });
        let columns = Vec::from_iter(columns);
        if columns.is_empty() {
            return Flow::Nothing;
        }
        let output = match self.sites {
            Some(sites) => sites[self.node.place].planned.stream(columns),
            // Every operator takes rows that are only inserted.
            None => Stream { columns, changelog: Changelog::Append, upsert_keys: Vec::new() },
        };
        Flow::Rows(self.add_node(NodeKind::Input { source: None }, &[], output, Reads::All))
    }

    /// Notes a reason against the current node, whose translation goes on.
    fn refuse(&mut self, reason: impl Into<String>) {
        self.refusals.push(Refusal::new(self.node.id, reason));
    }

    fn add(&mut self, work: Work, inputs: &[StepId], output: Stream, reads: Reads) -> StepId {
        let (inputs, flink_node) = (inputs.to_vec(), self.node.id);
        let stated = match &work {
            Work::Node(NodeKind::Operator { spec, .. }, _) => {
                spec["generate_update_before"].as_bool()
            }
            _ => inputs.is_empty().then_some(true),
        };
        let passed_on = || inputs.iter().any(|&input| self.graph.steps[input].gives_update_before);
        let gives_update_before =
            output.changelog == Changelog::Retract && stated.unwrap_or_else(passed_on);
        self.graph.steps.push(Step {
            work,
            inputs,
            output,
            flink_node,
            reads,
            gives_update_before,
        });
        self.graph.steps.len() - 1
    }

    fn add_node(
        &mut self,
        kind: NodeKind,
        inputs: &[StepId],
        output: Stream,
        reads: Reads,
    ) -> StepId {
        self.add(Work::Node(kind, None), inputs, output, reads)
    }

    fn all_inputs(&self) -> Result<Vec<StepId>> {
        let steps = self.node.inputs.iter().map(|input| match input {
            Flow::Rows(step) => Ok(*step),
            Flow::Partial(_) => Err(Error::unsupported("it reads the rows of a local aggregate")),
            Flow::Nothing => Err(Error::invalid_data("the columns of its input are unknown")),
        });
        steps.collect()
    }

    fn inputs<const N: usize>(&self) -> Result<[StepId; N]> {
        self.all_inputs()?.try_into().map_err(|given: Vec<_>| {
            Error::invalid_data(format!("it takes {N} input(s), but has {}", given.len()))
        })
    }

    fn input(&self) -> Result<StepId> {
        self.inputs().map(|[input]| input)
    }

    fn stream(&self, step: StepId) -> &Stream {
        &self.graph.steps[step].output
    }

    fn columns(&self, step: StepId) -> &[Column] {
        &self.stream(step).columns
    }

    fn name(&self, step: StepId, index: usize) -> Result<String> {
        Ok(column_at(self.columns(step), index)?.name.clone())
    }

    fn names(&self, step: StepId, indices: &[usize]) -> Result<Vec<String>> {
        indices.iter().map(|&index| self.name(step, index)).collect()
    }

    /// The `generate_update_before` of a spec.
    fn update_before(&self, is_planned: bool) -> bool {
        is_planned || self.doubted.contains(&self.node.id)
    }
}

fn unknown_type(node_type: &str) -> String {
    let (name, version) = node_type.rsplit_once('_').unwrap_or((node_type, ""));
    let prefix = format!("{}_", name.strip_prefix("stream-exec-").unwrap_or(name));
    match name {
        _ if name.starts_with("batch-") => "it is a node of a batch job".into(),
        "stream-exec-match" => "MATCH_RECOGNIZE is not supported".into(),
        _ if NODE_TYPES.iter().any(|(known, _)| known.starts_with(&prefix)) => {
            format!("version '{version}' of this type of node is not supported")
        }
        _ => format!("the type of node {node_type} is not supported"),
    }
}

fn column_at(columns: &[Column], index: usize) -> Result<&Column> {
    columns.get(index).ok_or_else(|| {
        let width = columns.len();
        Error::invalid_data(format!("it reads column {index} of an input that has {width}"))
    })
}

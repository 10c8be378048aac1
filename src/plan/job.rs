//! A job: its stages, the edges between them, and its tables.
//!
//! Its JSON has these types' fields under their own names, and leaves out those that are none. A field
//! that is marked `flatten` gives its own fields to the object around it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use super::stream::{Changelog, Column, Stream};
use crate::function::{self, Expression};

/// What a compiled plan becomes. If it has refusals, it has no stages.
#[derive(Debug, Serialize)]
pub struct Job {
    /// The version of the JSON form.
    pub version: u32,
    /// All that cannot run exactly.
    pub refusals: Vec<Refusal>,
    /// The tables that the host reads.
    pub sources: Vec<Source>,
    /// The tables in which the host looks rows up.
    pub lookups: Vec<Lookup>,
    /// Each stage comes after those that feed it.
    pub stages: Vec<Stage>,
    /// How rows go from stage to stage.
    pub edges: Vec<Edge>,
    /// The tables that the host writes.
    pub sinks: Vec<Sink>,
    /// Where each node of Flink's plan runs, if the settings ask for a placement.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub placement: Vec<Placed>,
}

impl Job {
    /// A job with no stages.
    pub(super) fn new(refusals: Vec<Refusal>) -> Self {
        let (sources, lookups, stages, edges, sinks, placement) = Default::default();
        Self { version: 1, refusals, sources, lookups, stages, edges, sinks, placement }
    }

    /// The JSON that the C ABI gives.
    pub fn to_json(&self) -> crate::Result<String> {
        serde_json::to_string(self).map_err(|cause| crate::Error::internal(cause.to_string()))
    }
}

/// One reason why a plan cannot run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Refusal {
    /// Flink's id of the node, or none if the reason concerns the whole plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<u64>,
    /// The node's type, such as `stream-exec-match_1`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub node_type: Option<String>,
    /// For people.
    pub reason: String,
}

impl Refusal {
    /// Refuses the node that has this id in Flink's plan.
    pub fn new(node: u64, reason: impl Into<String>) -> Self {
        Self { node: Some(node), node_type: None, reason: reason.into() }
    }
}

/// Where one node of Flink's plan runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Placed {
    /// Its id in Flink's plan.
    pub node: u64,
    /// Whether the job's stages take its place.
    pub native: bool,
    /// Why it stays on Flink.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether work stays on Flink that is of a kind which can run natively.
    pub avoidable: bool,
}

/// What one subtask runs between two shuffles.
#[derive(Debug, Serialize)]
pub struct Stage {
    /// Unlike the ids of nodes, it may change with the query.
    pub id: String,
    /// Whether it must run at parallelism 1.
    pub single: bool,
    /// Each node comes after its inputs.
    pub nodes: Vec<Node>,
    /// The id of the last node.
    pub output: String,
}

/// A node of a stage.
#[derive(Debug, Serialize)]
pub struct Node {
    /// Unique in the job, and the same each time that the query is compiled.
    pub id: String,
    /// What it does.
    #[serde(flatten)]
    pub kind: NodeKind,
    /// The id of the node of Flink's plan that it stands for.
    pub flink_node: u64,
    /// The ids of the nodes that it reads, which are in its stage.
    pub inputs: Vec<String>,
    /// What it emits.
    #[serde(flatten)]
    pub output: Stream,
}

/// What a node does.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum NodeKind {
    /// Takes the rows of a source or an edge.
    Input {
        /// The id of its source.
        #[serde(skip_serializing_if = "Option::is_none")]
        source: Option<String>,
    },
    /// Filters, and then projects.
    Calc(Calc),
    /// One of the library's operators.
    Operator {
        /// Its whole spec.
        spec: Value,
        /// Whether a checkpoint has chunks of it.
        stateful: bool,
        /// For a `watermark` that reads a computed column, the column that its watermarks are about.
        #[serde(skip_serializing_if = "Option::is_none")]
        event_time: Option<String>,
    },
    /// UNION ALL.
    Union,
    /// Emits a row once for each element of one of its columns.
    Unnest {
        /// An array, a map or a multiset.
        column: String,
        /// The columns of an element, which follow those of the input.
        names: Vec<String>,
        /// Whether a row with no elements is padded.
        join_type: FanOut,
    },
    /// Emits several copies of each row.
    Expand {
        /// For each copy and each column, the input's column, or none for a null.
        copies: Vec<Vec<Option<String>>>,
    },
    /// Emits rows of one column, which is true.
    Values {
        /// 0 or 1.
        rows: usize,
    },
    /// Joins each row to those that the host finds for its key.
    Lookup {
        /// The id of a [`Lookup`].
        table: String,
        /// The columns that must be equal.
        keys: Vec<LookupKey>,
        /// Whether a row with no match is padded.
        join_type: FanOut,
        /// Turns the table's rows into the columns that follow those of the input.
        table_calc: Box<Calc>,
        /// What a joined row must pass to be a match.
        #[serde(skip_serializing_if = "Option::is_none")]
        condition: Option<Formula>,
    },
}

/// What becomes of a row for which an UNNEST or a lookup finds nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum FanOut {
    /// It is dropped.
    Inner,
    /// It is padded with nulls.
    Left,
}

/// One column of a lookup's key.
#[derive(Clone, Debug, Serialize)]
pub struct LookupKey {
    /// Its name in the input.
    pub column: String,
    /// Its name in the table.
    pub table_column: String,
}

/// A filter and projections.
#[derive(Clone, Debug, Serialize)]
pub struct Calc {
    /// The projections see only the rows for which it is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<Formula>,
    /// One for each column of the output.
    pub projections: Vec<Projection>,
}

/// Where a calc's column comes from.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Projection {
    /// The input's column of this name.
    Column(String),
    /// It is computed.
    Formula(Box<Formula>),
}

/// An expression, with all that an [`Evaluator`](function::Evaluator) needs.
#[derive(Clone, Debug, Serialize)]
pub struct Formula {
    /// The columns that the expression's inputs stand for.
    pub inputs: Vec<String>,
    /// In JSON, it is one of Flink's RexNodes.
    pub expression: Expression,
    /// The time zone and the behaviour of casts.
    pub settings: function::Settings,
    /// Its SQL, for people.
    pub text: String,
}

/// Takes the output of one stage to an input node of another.
#[derive(Debug, Serialize)]
pub struct Edge {
    /// The id of the stage that sends.
    pub from: String,
    /// The id of the stage that receives.
    pub to: String,
    /// The id of the node that receives.
    pub input: String,
    /// Which subtask gets a row.
    pub partitioning: Partitioning,
    /// What it carries.
    #[serde(flatten)]
    pub stream: Stream,
}

/// Which subtask gets a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Partitioning {
    /// The one that owns its key group.
    Hash {
        /// The key.
        columns: Vec<String>,
    },
    /// The only one.
    Single,
    /// The one with the sender's index.
    Forward,
}

/// A table of Flink's catalog.
#[derive(Clone, Debug, Serialize)]
pub struct Table {
    /// The last part of its identifier.
    #[serde(rename = "table")]
    pub name: String,
    /// With its catalog and its database, each in backquotes.
    pub identifier: String,
    /// Those of its connector.
    pub options: BTreeMap<String, String>,
    /// The columns that cross between the host and the job, by the table's own names.
    pub columns: Vec<Column>,
    /// Empty for none.
    pub primary_key: Vec<String>,
}

/// A scan of a table.
#[derive(Clone, Debug, Serialize)]
pub struct Source {
    /// The id of its input node.
    pub id: String,
    /// The id of that node's stage.
    pub stage: String,
    /// What is read.
    #[serde(flatten)]
    pub table: Table,
    /// As the settings give it.
    pub changelog: Changelog,
    /// For each metadata column, the connector's key.
    pub metadata: BTreeMap<String, String>,
    /// Present if the host makes the watermarks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watermarks: Option<SourceWatermarks>,
    /// Present if its rows come from a node that stays on Flink.
    #[serde(flatten)]
    pub entry: Option<Entry>,
}

/// Where rows enter from Flink, with its watermarks.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    /// The id of the node that gives them.
    pub flink_node: u64,
    /// For each column, its place in that node's output.
    pub fields: Vec<usize>,
}

/// The watermarks that a source gives.
#[derive(Clone, Debug, Serialize)]
pub struct SourceWatermarks {
    /// The column that they are about.
    pub time_column: String,
    /// How far they stay behind the greatest time of each split. None for `SOURCE_WATERMARK()`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_ms: Option<i64>,
    /// After how long with no row a split is idle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_timeout_ms: Option<i64>,
}

/// A table in which a lookup join finds rows.
#[derive(Clone, Debug, Serialize)]
pub struct Lookup {
    /// The id of its node.
    pub id: String,
    /// What the host returns.
    #[serde(flatten)]
    pub table: Table,
}

/// A table that gets the output of a stage.
#[derive(Clone, Debug, Serialize)]
pub struct Sink {
    /// Unique among the sinks.
    pub id: String,
    /// The id of the stage.
    pub from: String,
    /// The id of the node of Flink's plan that gets the rows.
    pub flink_node: u64,
    /// What is written.
    #[serde(flatten)]
    pub table: Table,
    /// The kinds of change that it gets.
    pub changelog: Changelog,
    /// The columns that the INSERT lists, if it lists any. The others are null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_columns: Option<Vec<String>>,
    /// Present if its rows go to a node that stays on Flink.
    #[serde(flatten)]
    pub exit: Option<Exit>,
}

/// Where rows leave for Flink.
#[derive(Clone, Debug, Serialize)]
pub struct Exit {
    /// Which input of Flink's node they are.
    pub flink_input: usize,
    /// Whether that node is a sink, and they have passed its materializer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub materialized: bool,
}

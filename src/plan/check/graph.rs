//! What an engine tells the check about its plan. Columns are given by name.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};
use serde_json::Value as Json;

use crate::function::Expression;
pub(super) use crate::operator::Changelog;
use crate::plan::description::Description;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Graph {
    pub runtime: Runtime,
    /// Whether there may be several subtasks, or several drivers.
    pub is_parallel: bool,
    /// Whether it is a task of a job that has been checked, with more known of its inputs' keys.
    #[serde(default)]
    pub is_in_checked_job: bool,
    /// Each stands after its inputs.
    pub nodes: Vec<Node>,
    #[serde(default)]
    pub sinks: Vec<Sink>,
    /// The host's scalar functions, and whether each is deterministic.
    #[serde(default)]
    pub functions: BTreeMap<String, bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Runtime {
    /// Velox's own `Task`, in which the kinds are a column and the last node is the output.
    VeloxTask,
    /// One `StreamTask`, whose last node is the output.
    StreamTask,
    /// Such tasks with edges between them.
    Job,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Node {
    pub id: String,
    /// Positions among the graph's nodes.
    #[serde(default)]
    pub inputs: Vec<usize>,
    /// Those of its output, with `$row_kind` if its type has that.
    pub columns: Vec<String>,
    /// Whether it lies in a stage that has one subtask.
    #[serde(default)]
    pub is_single: bool,
    /// The columns for which it states a timestamp precision.
    #[serde(default)]
    pub precisions: Vec<String>,
    pub kind: Kind,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Kind {
    Leaf(Leaf),
    /// The input of a stage. Its one input is the output of the stage before.
    Edge {
        declared: Declaration,
        partitioning: Partitioning,
    },
    Calc {
        filter: Option<Formula>,
        projections: Option<Vec<(String, Formula)>>,
    },
    Operator(Box<OperatorNode>),
    /// Its output starts with the `kept` columns.
    Unnest {
        kept: Vec<String>,
        column: String,
    },
    /// For each output column, the column that each copy has there, or none for a constant.
    Expand {
        columns: Vec<Vec<Option<String>>>,
    },
    /// Its output starts with the input's columns.
    Lookup {
        formulas: Vec<Formula>,
    },
    /// With a partitioning, it is Velox's LocalPartition.
    Union {
        partitioning: Option<Partitioning>,
    },
    /// Refuses all kinds but `+I`.
    Guard,
    /// Any other node of Velox. One that `writes` takes the kinds as data.
    Other {
        name: String,
        writes: bool,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Leaf {
    pub source: Source,
    /// Whether several senders feed it, each with watermarks of its own.
    #[serde(default)]
    pub has_channels: bool,
    /// The columns that its watermarks are about, if that is known.
    pub time_columns: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Source {
    Input(Declaration),
    Decoder {
        format: String,
        options: BTreeMap<String, String>,
    },
    Scan {
        declared: Option<Declaration>,
    },
    /// `kinds` has the code of each row that is not `+I`.
    Values {
        kinds: Vec<i8>,
        is_parallelizable: bool,
    },
    /// Velox's Exchange, whose pages go to whichever driver asks first.
    Pages,
    Other,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Declaration {
    pub changelog: Changelog,
    #[serde(default)]
    pub unique_key: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Partitioning {
    Forward,
    Single,
    RoundRobin,
    /// `function` is empty for the key groups of a job.
    ByKey {
        columns: Vec<String>,
        function: String,
    },
    Unknown,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OperatorNode {
    pub spec: Json,
    pub description: Description,
    pub inputs: Vec<OperatorInput>,
    /// A join's condition that the engine evaluates.
    pub condition: Option<Formula>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OperatorInput {
    /// Those that the description numbers.
    pub columns: Vec<String>,
    /// Whether the node makes this input's watermarks from its rows.
    #[serde(default)]
    pub makes_watermarks: bool,
}

/// An expression, which may mix Velox's functions and Flink's.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Formula {
    pub reads: Vec<String>,
    /// Whether it is no more than the one column that it reads.
    pub is_column: bool,
    pub velox_calls: Vec<VeloxCall>,
    /// Each is given as the text of a spec, which has it as `expression`.
    #[serde(deserialize_with = "expressions_of_specs")]
    pub flink_parts: Vec<Expression>,
    /// Whether it is no more than one of Flink's expressions, on columns.
    pub is_flink: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct VeloxCall {
    pub name: String,
    pub is_deterministic: bool,
    pub has_arguments: bool,
    /// Whether it gives a date or a timestamp.
    pub gives_time: bool,
}

/// A table that the output of a node is written to.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sink {
    pub table: String,
    pub input: usize,
    /// The positions of the primary key's columns, or nothing.
    pub key: Vec<usize>,
}

impl Node {
    pub fn has_kinds(&self) -> bool {
        self.columns.iter().any(|name| name == crate::ROW_KIND_COLUMN)
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        let (first, projections, others): (_, &[_], &[_]) = match &self.kind {
            Kind::Calc { filter, projections } => {
                (filter.as_ref(), projections.as_deref().unwrap_or_default(), &[])
            }
            Kind::Operator(operator) => (operator.condition.as_ref(), &[], &[]),
            Kind::Lookup { formulas } => (None, &[], formulas),
            _ => (None, &[], &[]),
        };
        first.into_iter().chain(projections.iter().map(|(_, formula)| formula)).chain(others)
    }
}

impl OperatorNode {
    /// The names in a field of the spec.
    pub fn names_in(&self, field: &str) -> Vec<String> {
        Vec::deserialize(&self.spec[field]).unwrap_or_default()
    }

    /// The condition that a join evaluates itself, with the positions that it reads among the columns
    /// of both inputs.
    pub fn own_condition(&self) -> Option<(Formula, Vec<usize>)> {
        let expression = Expression::from_json(self.spec["condition"].get("expression")?).ok()?;
        let positions = expression.inputs();
        Some((Formula::flink(expression, Vec::new()), positions))
    }
}

impl Formula {
    pub fn column(name: &str) -> Self {
        Self { reads: vec![name.to_owned()], is_column: true, ..Self::default() }
    }

    pub fn flink(expression: Expression, reads: Vec<String>) -> Self {
        Self { reads, flink_parts: vec![expression], is_flink: true, ..Self::default() }
    }

    pub fn reads_clock(&self) -> bool {
        self.flink_parts.iter().any(Expression::reads_clock)
    }
}

fn expressions_of_specs<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Expression>, D::Error> {
    #[derive(Deserialize)]
    struct Spec {
        expression: Expression,
    }
    let parse = |text: &String| crate::json::parse::<Spec>(text.as_bytes(), "an expression");
    let specs = Vec::<String>::deserialize(from)?;
    specs.iter().map(|text| Ok(parse(text).map_err(de::Error::custom)?.expression)).collect()
}

//! The whole job as one graph of steps, before it is cut into stages.

use std::collections::{HashMap, HashSet};

use super::job::{Calc, Column, NodeKind, Partitioning, Projection, Sink, Source, Stream, Table};

/// A place in [`Graph::steps`].
pub(super) type StepId = usize;

#[derive(Default)]
pub(super) struct Graph {
    /// Each comes after its inputs.
    pub steps: Vec<Step>,
    /// In the order of their statements, each with the step that it writes.
    pub sinks: Vec<(StepId, Sink)>,
}

pub(super) struct Step {
    pub work: Work,
    pub inputs: Vec<StepId>,
    pub output: Stream,
    pub flink_node: u64,
    pub reads: Reads,
    /// A retract changelog may have no `-U`, as that of an outer join of upserts has none.
    pub gives_update_before: bool,
}

#[expect(clippy::large_enum_variant, reason = "most steps are nodes")]
pub(super) enum Work {
    Source(Box<Source>),
    Exchange(Partitioning),
    /// With its table, if it is a lookup.
    Node(NodeKind, Option<Box<Table>>),
}

/// What a step needs of its input's columns. A calc's own fields tell that instead.
pub(super) enum Reads {
    All,
    /// Its output is the same whichever other columns it gets.
    Only(Vec<String>),
    /// It passes on whichever other columns it gets.
    PassingOn(Vec<String>),
}

impl Graph {
    /// For each step, how many steps and sinks read it.
    pub fn reader_counts(&self) -> Vec<usize> {
        let mut readers = vec![0; self.steps.len()];
        let inputs = self.steps.iter().flat_map(|step| &step.inputs);
        inputs.chain(self.sinks.iter().map(|(step, _)| step)).for_each(|&step| readers[step] += 1);
        readers
    }
}

impl Step {
    pub fn calc(&self) -> Option<&Calc> {
        match &self.work {
            Work::Node(NodeKind::Calc(calc), _) => Some(calc),
            _ => None,
        }
    }

    pub fn column_names(&self) -> impl Iterator<Item = &String> {
        self.output.columns.iter().map(|column| &column.name)
    }

    /// Forgets the upsert keys of which a column is gone.
    pub fn drop_lost_keys(&mut self) {
        let names: HashSet<_> = self.output.columns.iter().map(|column| &column.name).collect();
        self.output.upsert_keys.retain(|key| key.iter().all(|name| names.contains(name)));
    }
}

impl Calc {
    /// For each column that it passes on, the first name that it has among the calc's own `columns`.
    pub(super) fn new_names<'a>(
        &'a self,
        columns: &'a [Column],
    ) -> HashMap<&'a String, &'a String> {
        let picked = self.projections.iter().zip(columns).rev();
        picked.filter_map(|(from, to)| Some((from.column()?, &to.name))).collect()
    }
}

impl Projection {
    /// The input's columns that it reads.
    pub(super) fn inputs(&self) -> &[String] {
        match self {
            Self::Column(name) => std::slice::from_ref(name),
            Self::Formula(formula) => &formula.inputs,
        }
    }

    pub(super) fn column(&self) -> Option<&String> {
        match self {
            Self::Column(name) => Some(name),
            Self::Formula(_) => None,
        }
    }
}

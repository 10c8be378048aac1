//! Decides which nodes of a plan stay on Flink, so that all others run natively in the same job.
//!
//! Each round translates the nodes that are left, and keeps those on Flink that it refuses, with the
//! nodes that cannot be parted from them. The last round depends on nothing but the nodes that are kept,
//! so a placement that is given back yields the same job.

mod gain;
mod planned;
mod ties;

use std::collections::HashMap;

use planned::Planned;
pub(super) use planned::Role;

use super::compiled::{CompiledNode, CompiledPlan};
use super::job::{Job, NodeKind, Placed, Refusal, Stage};
use super::settings::{PlacementSettings, Settings};
use crate::error::{Error, Result};

/// After so many rounds, a refused node takes all with it that it is connected to.
const EXACT_ROUNDS: usize = 12;

const MAX_STAGE_INPUTS: usize = 63;

/// Where a node runs. An exchange runs wherever it has a reader, and a sink is native if its materializer is.
pub(super) struct Site<'a> {
    pub planned: &'a Planned,
    pub is_native: bool,
    pub is_on_flink: bool,
    /// Whether there is a reason against running any of it natively.
    pub is_kept: bool,
}

pub(super) fn place(
    plan: &CompiledPlan,
    settings: &Settings,
    wanted: &PlacementSettings,
) -> Result<Job> {
    let planned = Planned::of_nodes(plan, settings);
    let mut placement = Placement::new(&plan.nodes, &planned, wanted);
    let of_plan = refusals_of_whole_plan(plan);
    if let Some(Refusal { reason, .. }) = of_plan.first() {
        (0..plan.nodes.len()).for_each(|node| placement.keep(node, reason));
        return Ok(Job { placement: placement.report(), ..Job::new(of_plan) });
    }
    // The edge that such a refusal is about must stay whole.
    for (node, reason) in placement.places_of(&plan.refusals) {
        placement.keep(node, reason);
        placement.producers(node).into_iter().for_each(|input| placement.keep(input, reason));
    }
    let mut rounds = 0;
    loop {
        placement.settle();
        let mut job = super::job_of(plan, settings, Some(&placement.sites()))?;
        job.refusals.extend(job.stages.iter().filter_map(refusal_of_inputs));
        if job.refusals.is_empty() {
            return Ok(Job { placement: placement.report(), ..job });
        }
        rounds += 1;
        placement.take_refusals(&job.refusals, rounds > EXACT_ROUNDS)?;
    }
}

/// Refuses the node at which a stage gets more inputs than Flink allows an operator.
fn refusal_of_inputs(stage: &Stage) -> Option<Refusal> {
    let mut inputs = 0;
    let node = stage.nodes.iter().find(|node| {
        inputs += usize::from(matches!(node.kind, NodeKind::Input { .. }));
        inputs > MAX_STAGE_INPUTS && node.inputs.len() > 1
    })?;
    let reason = format!("its stage would have more than Flink's {MAX_STAGE_INPUTS} inputs");
    Some(Refusal::new(node.flink_node, reason))
}

fn refusals_of_whole_plan(plan: &CompiledPlan) -> Vec<Refusal> {
    let is_batch = plan.nodes.iter().any(|node| node.node_type.starts_with("batch-"));
    let reason = "the plan is that of a batch job".into();
    let batch = is_batch.then_some(Refusal { node: None, node_type: None, reason });
    plan.refusals.iter().filter(|it| it.node.is_none()).cloned().chain(batch).collect()
}

/// A node is given by its place in `nodes`.
struct Placement<'a> {
    nodes: &'a [CompiledNode],
    planned: &'a [Planned],
    wanted: &'a PlacementSettings,
    /// Those behind any exchanges, which go with their readers.
    readers: Vec<Vec<usize>>,
    /// Why each node stays on Flink, or a sink's materializer does. An exchange has none.
    reasons: Vec<Option<String>>,
    /// How many nodes other than sinks stayed on Flink when the materializers were last let go.
    settled: usize,
}

impl<'a> Placement<'a> {
    fn new(
        nodes: &'a [CompiledNode],
        planned: &'a [Planned],
        wanted: &'a PlacementSettings,
    ) -> Self {
        let (readers, reasons) = (vec![Vec::new(); nodes.len()], vec![None; nodes.len()]);
        let mut placement = Self { nodes, planned, wanted, readers, reasons, settled: 0 };
        for (place, node) in nodes.iter().enumerate().rev() {
            let readers = match planned[place].role {
                Role::Exchange => placement.readers[place].clone(),
                _ => vec![place],
            };
            node.inputs.iter().for_each(|&input| placement.readers[input].extend(&readers));
            placement.reasons[place] = placement.first_reason(place);
        }
        placement
    }

    /// Why a node stays on Flink whatever the others do.
    fn first_reason(&self, node: usize) -> Option<String> {
        let listed = match self.planned[node].role {
            Role::ReadsTable => return Some("Flink reads its table".into()),
            Role::TimesRows => {
                return Some("its timing decides which of its source's rows are late".into());
            }
            Role::Exchange => return None,
            Role::Sink { .. } => &self.wanted.materializers_on_flink,
            Role::EarlyPhase | Role::Other => &self.wanted.on_flink,
        };
        listed
            .contains(&self.nodes[node].id)
            .then(|| "it did not run natively before the restore".into())
    }

    fn is_exchange(&self, node: usize) -> bool {
        self.planned[node].role == Role::Exchange
    }

    fn is_sink(&self, node: usize) -> bool {
        matches!(self.planned[node].role, Role::Sink { .. })
    }

    fn is_native(&self, node: usize) -> bool {
        match self.planned[node].role {
            Role::Exchange => self.readers[node].iter().any(|&reader| self.is_native(reader)),
            Role::Sink { materializes: false, .. } => false,
            _ => self.reasons[node].is_none(),
        }
    }

    /// The inputs of a node, in front of any exchanges.
    fn producers(&self, node: usize) -> Vec<usize> {
        let unshuffled =
            |&it: &usize| if self.is_exchange(it) { self.nodes[it].inputs[0] } else { it };
        self.nodes[node].inputs.iter().map(unshuffled).collect()
    }

    /// All nodes but exchanges that are connected to `start` by way of nodes that `belong`, and not yet seen.
    fn part(
        &self,
        start: usize,
        is_seen: &mut [bool],
        belongs: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let (mut part, mut pending) = (Vec::new(), vec![start]);
        while let Some(node) = pending.pop() {
            if belongs(node) && !std::mem::replace(&mut is_seen[node], true) {
                part.extend((!self.is_exchange(node)).then_some(node));
                pending.extend(self.producers(node).iter().chain(&self.readers[node]));
            }
        }
        part
    }

    /// Keeps a node on Flink, or the readers of an exchange. Its first reason stands.
    fn keep(&mut self, node: usize, reason: &str) {
        let nodes = if self.is_exchange(node) { &self.readers[node][..] } else { &[node] };
        for &node in nodes {
            self.reasons[node].get_or_insert_with(|| reason.into());
        }
    }

    fn kept(&self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(|&node| self.reasons[node].is_some())
    }

    /// Keeps on Flink all that has to go with the nodes that are there.
    fn settle(&mut self) {
        loop {
            // A materializer is judged anew, since `on_flink` would not tell of its earlier refusal.
            let others = self.kept().filter(|&node| !self.is_sink(node)).count();
            if std::mem::replace(&mut self.settled, others) != others {
                for sink in 0..self.nodes.len() {
                    if self.is_sink(sink) {
                        self.reasons[sink] = self.first_reason(sink);
                    }
                }
            }
            let before = self.kept().count();
            self.keep_tied();
            if !self.wanted.everything {
                self.keep_gainless();
            }
            if self.kept().count() == before {
                return;
            }
        }
    }

    fn places_of<'r>(&self, refusals: &'r [Refusal]) -> Vec<(usize, &'r str)> {
        let places: HashMap<_, _> = self.nodes.iter().map(|node| node.id).zip(0..).collect();
        let place = |it: &'r Refusal| Some((*places.get(&it.node?)?, it.reason.as_str()));
        refusals.iter().filter_map(place).collect()
    }

    /// A refusal of a node on Flink is about the rows that it gets.
    fn take_refusals(&mut self, refusals: &[Refusal], mut gives_up: bool) -> Result<()> {
        let (refusals, before) = (self.places_of(refusals), self.kept().count());
        let blamed = refusals.iter().map(|&(node, reason)| match self.is_native(node) {
            true => (vec![node], reason),
            false => (self.producers(node), reason),
        });
        for (nodes, reason) in Vec::from_iter(blamed) {
            nodes.into_iter().for_each(|node| self.keep(node, reason));
        }
        gives_up |= self.kept().count() == before;
        let mut is_seen = vec![false; self.nodes.len()];
        for &(node, reason) in refusals.iter().filter(|_| gives_up) {
            let reason = format!("it is connected to a node that is refused: {reason}");
            self.part(node, &mut is_seen, |_| true)
                .into_iter()
                .for_each(|it| self.keep(it, &reason));
        }
        match self.kept().count() > before {
            true => Ok(()),
            false => Err(Error::internal("a node was refused although none near it is native")),
        }
    }

    fn sites(&self) -> Vec<Site<'a>> {
        let site = |node| Site {
            planned: &self.planned[node],
            is_native: self.is_native(node),
            is_on_flink: match self.is_exchange(node) {
                true => self.readers[node].iter().any(|&reader| !self.is_native(reader)),
                false => !self.is_native(node),
            },
            is_kept: self.reasons[node].is_some(),
        };
        (0..self.nodes.len()).map(site).collect()
    }

    /// In the order in which the plan lists its nodes.
    fn report(&self) -> Vec<Placed> {
        let placed = self.sites().into_iter().zip(&self.reasons).map(|(site, reason)| {
            match (site.planned.role, reason) {
                (Role::Sink { materializes: true, .. }, Some(reason)) => {
                    (Some(format!("its materializer stays on Flink: {reason}")), true)
                }
                (Role::Sink { .. }, _) => (Some("Flink writes its table".into()), false),
                (Role::Exchange, _) => {
                    (site.is_on_flink.then(|| "it has a reader on Flink".into()), false)
                }
                (Role::ReadsTable | Role::TimesRows, _) => (reason.clone(), false),
                _ => (reason.clone(), site.is_on_flink),
            }
        });
        let mut placed = Vec::from_iter(self.nodes.iter().zip(placed));
        placed.sort_by_key(|(node, _)| node.position);
        let placed = placed.into_iter().map(|(node, (reason, avoidable))| Placed {
            node: node.id,
            native: reason.is_none(),
            reason,
            avoidable,
        });
        placed.collect()
    }
}

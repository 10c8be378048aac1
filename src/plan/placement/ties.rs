//! The nodes that cannot be parted from one that stays on Flink.

use super::Placement;
use super::planned::{Role, family};
use crate::function::{SqlType, TimeAttribute};
use crate::plan::compiled::CompiledNode;
use crate::plan::job::Changelog;

/// The types of node that take each row by itself, wherever it is.
const ROW_BY_ROW: [&str; 14] = [
    "calc",
    "async-calc",
    "python-calc",
    "correlate",
    "async-correlate",
    "python-correlate",
    "lookup-join",
    "expand",
    "union",
    "exchange",
    "drop-update-before",
    "mini-batch-assigner",
    "watermark-assigner",
    "window-table-function",
];

/// What the nodes on Flink behind a node need of it.
#[derive(Clone, Copy, Default)]
struct Needs {
    /// Flink ends a mini-batch at each watermark of an assigner.
    mini_batches: bool,
    /// Windows on processing time must close by the clock that has assigned them.
    flinks_clock: bool,
    /// A keyed node has no exchange of its own, and relies on one further up.
    flinks_partitioning: bool,
    /// A top-N relies on rows that only rise, and on getting no deletes.
    rising_updates: bool,
}

impl Placement<'_> {
    pub(super) fn keep_tied(&mut self) {
        self.keep_needed();
        self.keep_ends_of_uncrossable_edges();
    }

    fn keep_needed(&mut self) {
        let mut needs = vec![Needs::default(); self.nodes.len()];
        for (place, node) in self.nodes.iter().enumerate().rev() {
            let (mut passed, family) = (needs[place], family(node));
            let is_exchange = self.is_exchange(place);
            if passed.mini_batches && family == "mini-batch-assigner" {
                self.keep(place, "a node on Flink behind it needs its mini-batches");
            } else if passed.flinks_clock && family == "window-table-function" {
                self.keep(place, "a node on Flink behind it closes its windows by Flink's clock");
            } else if passed.rising_updates && self.splits_updates(place) {
                self.keep(place, "a top-N on Flink behind it must get each update as one row");
            } else if passed.flinks_partitioning && !is_exchange {
                self.keep(place, "a node on Flink behind it relies on how Flink spreads its rows");
            }
            if !self.is_native(place) && !self.is_sink(place) && !ROW_BY_ROW.contains(&family) {
                passed.mini_batches |= may_gather_rows(family);
                passed.rising_updates |= node.field("rankStrategy")["type"] == "UpdateFast";
                passed.flinks_clock |= has_processing_time_windows(node);
                passed.flinks_partitioning |= self.planned[place].role != Role::EarlyPhase;
            }
            for &input in &node.inputs {
                needs[input].mini_batches |= passed.mini_batches;
                needs[input].rising_updates |= passed.rising_updates;
                needs[input].flinks_clock |= passed.flinks_clock;
                needs[input].flinks_partitioning |= passed.flinks_partitioning && !is_exchange;
            }
        }
    }

    /// Whether it may natively retract a row where Flink only replaces it.
    fn splits_updates(&self, place: usize) -> bool {
        match family(&self.nodes[place]) {
            "join" => self.planned[place].changelog == Some(Changelog::Upsert),
            family => family == "incremental-group-aggregate",
        }
    }

    fn keep_ends_of_uncrossable_edges(&mut self) {
        let obstacles = Vec::from_iter(self.planned.iter().map(|planned| planned.obstacle()));
        let nodes = (0..self.nodes.len()).filter(|&node| !self.is_exchange(node));
        let mut pending = Vec::from_iter(nodes.filter(|&node| !self.is_native(node)));
        while let Some(node) = pending.pop() {
            let inputs = self.producers(node).into_iter().map(|input| (input, input));
            let readers = self.readers[node].iter().map(|&reader| (node, reader));
            for (producer, other) in Vec::from_iter(inputs.chain(readers)) {
                if let Some(obstacle) =
                    obstacles[producer].as_ref().filter(|_| self.is_native(other))
                {
                    self.keep(other, &format!("it is next to a node on Flink, and {obstacle}"));
                    pending.push(other);
                }
            }
        }
    }
}

/// True of a type that is not known, too.
fn may_gather_rows(family: &str) -> bool {
    let waits_for_time = ["match", "sort", "temporal-sort", "temporal-join", "interval-join"];
    let emits_at_once = ["over-aggregate", "rank", "sort-limit", "limit"];
    !(family.contains("window")
        || waits_for_time.contains(&family)
        || emits_at_once.contains(&family))
}

/// Whether it reads rows that carry such windows.
fn has_processing_time_windows(node: &CompiledNode) -> bool {
    ["windowing", "leftWindowing"].map(|name| node.field(name)).iter().any(|windowing| {
        let time = SqlType::from_json(&windowing["timeAttributeType"]).ok();
        windowing["strategy"] == "WindowAttached"
            && time.and_then(|time| time.time_attribute) != Some(TimeAttribute::Rowtime)
    })
}

//! Finds the mistakes in a plan that would give wrong rows and no error.
//!
//! An engine describes its nodes as a [`graph::Graph`], which may be one task or a whole job. The
//! check follows each stream from the leaves up: its changelog, its keys and their order, its
//! partitioning, and which of its columns have a watermark or are not deterministic.

mod calc;
mod exchange;
mod graph;
mod job;
mod join;
mod keys;
mod leaves;
mod operator;
mod output;
mod stream;
#[cfg(test)]
mod tests;
mod trace;
mod values;

pub(super) use job::check_job;
use serde_json::{Map, json};

use crate::error::{Error, Result};

/// Checks a graph that is given as JSON, and refuses it at its first mistake. The result has, by
/// node id, the `changelog` and the `unique_key` of each node's output, and `reads_clock`.
pub(crate) fn check_json(json: &[u8]) -> Result<String> {
    let graph: graph::Graph = crate::json::parse(json, "the plan's description")?;
    let trace = trace::Trace::of(&graph);
    if let Some(finding) = trace.findings.first() {
        return Err(Error::invalid_argument(&finding.message));
    }
    let facts = graph.nodes.iter().zip(&trace.streams).map(|(node, stream)| {
        let facts = json!({
            "changelog": stream.changelog,
            "unique_key": trace.visible_key(stream).unwrap_or_default(),
            "reads_clock": node.formulas().any(graph::Formula::reads_clock),
        });
        (node.id.clone(), facts)
    });
    Ok(serde_json::Value::Object(Map::from_iter(facts)).to_string())
}

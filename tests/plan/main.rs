//! The translation of Flink's compiled plans. tests/velox runs its jobs in parallel, and restores them.

#[path = "../common/mod.rs"]
mod common;
mod host;
mod ids;
mod nodes;
mod placement;
mod recorded;
mod refusals;
#[path = "../functions/support.rs"]
#[expect(dead_code, reason = "no job with state has floats that may be off")]
mod shown;
mod support;

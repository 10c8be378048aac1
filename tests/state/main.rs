//! The shared table, through the operators: its memory, expiry, checkpoints, disk and schema changes.

mod at_the_limit;
mod bounded;
mod checkpoints;
mod conditions;
mod expiry;
mod files;
#[path = "../operators/harness.rs"]
#[allow(dead_code, reason = "it serves two test programs")]
mod harness;
mod kills;
mod large_keys;
mod large_windows;
mod long_hops;
mod meters;
mod nested;
mod recorded;
mod schemas;
mod sizes;
mod spill;
mod support;

//! The aggregate functions, each of which is one [`accumulator::Accumulator`], and Flink's GroupAggregate and
//! OverAggregate.

mod accumulator;
mod best;
mod call_spec;
mod calls;
mod collections;
mod comparisons;
mod counted;
mod decimal;
mod group;
mod json;
mod local;
mod ordered;
mod over;
mod partial;
mod planner;
mod shortcuts;
mod sums;
mod unique;
mod version_1;
mod welford;

pub(super) use call_spec::CallSpec;
pub(super) use calls::Calls;
pub(super) use group::AggregateSpec;
pub(super) use local::{Local, LocalWindows};
pub(super) use over::OverAggregateSpec;
pub(super) use partial::Phase;
pub(super) use planner::Planner;
pub(super) use shortcuts::{Shortcuts, Terms};

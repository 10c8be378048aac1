//! The operators. [`Operator`] is the one interface to all of them: it checks input, combines
//! watermarks, queues output and writes snapshots. What differs between them is their `Logic`, which
//! for a keyed operator is its `Rule` on the shared table.

mod aggregate;
mod batches;
mod clock;
mod column_changes;
mod combined_watermark;
mod compact;
mod condition;
mod context;
mod convert;
mod deduplicate;
mod description;
mod driver;
mod drop_update_before;
pub(crate) mod effect;
mod event_time;
#[cfg(test)]
mod example;
mod join;
mod key_numbers;
mod keyed;
mod logic;
mod materialize;
mod normalize;
mod output;
mod partition;
mod saved_schema;
mod selection;
mod spec;
mod split;
mod temporal_sort;
mod top_n;
mod validate;
mod watermark;
mod window;

pub(crate) use combined_watermark::{Signal, Watermarks};
pub use condition::JoinCondition;
pub(crate) use description::Changelog;
pub use driver::{Operator, StateSize};
use spec::{Builder, build};

pub use crate::state::MemoryReservation;
pub use crate::state::persist::{Checkpoint, Chunk};

/// Every operator, by its name in a spec.
const OPERATORS: &[(&str, Builder)] = &[
    ("partition", build::<partition::PartitionSpec>),
    ("normalize", build::<normalize::NormalizeSpec>),
    ("group_aggregate", build::<aggregate::AggregateSpec>),
    ("upsert_materialize", build::<materialize::MaterializeSpec>),
    ("join", build::<join::JoinSpec>),
    ("temporal_join", build::<join::TemporalJoinSpec>),
    ("interval_join", build::<join::IntervalJoinSpec>),
    ("window_join", build::<join::WindowJoinSpec>),
    ("deduplicate", build::<deduplicate::DeduplicateSpec>),
    ("top_n", build::<top_n::TopNSpec>),
    ("window_aggregate", build::<window::WindowAggregateSpec>),
    ("window_assign", build::<window::WindowAssignSpec>),
    ("window_top_n", build::<top_n::WindowTopNSpec>),
    ("window_deduplicate", build::<window::WindowDeduplicateSpec>),
    ("temporal_sort", build::<temporal_sort::TemporalSortSpec>),
    ("over_aggregate", build::<aggregate::OverAggregateSpec>),
    ("watermark", build::<watermark::WatermarkSpec>),
    ("drop_update_before", build::<drop_update_before::DropUpdateBeforeSpec>),
    ("compact", build::<compact::CompactSpec>),
    ("validate", build::<validate::ValidateSpec>),
    ("from_changelog", build::<convert::FromChangelogSpec>),
    ("to_changelog", build::<convert::ToChangelogSpec>),
    #[cfg(test)]
    ("drop_repeats", build::<example::DropRepeatsSpec>),
];

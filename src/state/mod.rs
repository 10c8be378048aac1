//! The table that holds every keyed operator's state.
//!
//! An operator declares what it keeps for each key in a [`StateFormat`], and works on each [`Key`]
//! through the typed handles that it gets for that. The table does the rest for all operators alike: it accounts for memory,
//! expires state, moves keys to disk, and writes and reads snapshots and checkpoints.
//!
//! Every store here is dense but for a few holes: the last item moves into a freed place, so memory
//! goes back as keys go, with no pause to compact.
//!
//! - A *value* or a *row* lies beside its key: sums, a version, the last row of `normalize`.
//! - An *appended list* has rows that are written once: an append-only side of a join.
//! - A *sorted list* serves whatever retracts. It also has the slices of a hopping or cumulating
//!   window, which then adds up neighbouring entries and needs no table of its own while it fires.
//! - A *set* serves DISTINCT where nothing is retracted or expires.
//! - A *timer* is the time at which the operator next has work for the key.
//! - *Slices* are a table for each tumbling window, which fires by a scan and goes as a whole. A large
//!   one leaves its memory to the next, because the kernel takes longer to provide memory than an
//!   operator takes to fill it. That room counts as state, and is freed when memory is refused. An
//!   operator with a spill directory keeps none.

mod batch;
mod blobs;
mod budget;
mod disk;
mod feed;
mod format;
pub(crate) mod group;
mod index;
mod journal;
mod keys;
mod list;
mod order;
pub(crate) mod persist;
mod region;
mod row;
mod set;
mod slab;
mod spool;
mod table;
mod wire;

pub(crate) use batch::{Batch, Columns, InputRow, KeyIndex};
pub(crate) use budget::Budget;
pub use budget::MemoryReservation;
pub(crate) use feed::{EntryPer, Retraction};
pub(crate) use format::{
    Deadline, ListFormat, ListState, RowState, StateFormat, Timers, Value, ValueFormats, Values,
};
pub(crate) use keys::KeyEncoder;
pub(crate) use list::{Entry, InOrderOf, List, Position, Timer, sort_key, sorted_number};
pub(crate) use order::{Order, is_ordered, narrowed, sign_extended};
pub(crate) use row::{
    ListValue, NullTest, OwnedRow, Pick, Picked, Prefix, Projection, Row, RowLayout, RowSize, Rows,
    Scalar, SkippedNulls, seeded_hasher, widens,
};
pub(crate) use table::{
    DueKeys, Growth, Key, KeyRef, KeyTotals, Loader, OlderEntries, PieceBuffer, Table,
};
pub(crate) use wire::{Reader, damaged};

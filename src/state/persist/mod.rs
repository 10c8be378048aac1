//! Snapshots and checkpoints: writing them, and putting a table together from them again.
//!
//! Every release must open every earlier format. `tests/operators/snapshots`, `tests/state/checkpoints`
//! and `tests/state/patches` have samples. Below, a number has 8 bytes and is little-endian, `[x]` is
//! the length of `x` in bytes and then `x`, and `x…` repeats `x` until its section ends.
//!
//! # Version 3
//!
//! A snapshot and a chunk of a checkpoint have the same frame. `table/records.rs` describes the records
//! in it, and `row/mod.rs` their rows.
//!
//! ```text
//! frame    = "ROWKIND\0"  3  [body]  CRC-32 of all bytes before it
//! body     = [description]  first group  last group
//!            [each input's watermark, then the operator's]  processing time  sequence
//!            [identity]  first group of this frame  slice…
//! identity = nothing for a snapshot; else the instance number, the id, and the base's id or -1
//! slice    = [record…]  2 × the slice's number in its group, plus 1 if it is the last
//! ```
//!
//! - The *description* is JSON: the spec with its defaults, and under `inputs` each column's name and
//!   logical type. A join also has `condition`, which is `"none"`, `"unnamed"` or `{"text": …}`;
//!   release 0.1 did not write it. A restore builds the operator that it describes, and matches that
//!   operator's state to its own by name.
//! - The first and the last group are those of the entire checkpoint.
//! - A *slice* has records of one key group, and each further slice is for the next group. A snapshot
//!   has each group in one slice. A checkpoint may cut a group at any byte, and go on in the next
//!   chunk.
//! - The *instance number* is random, and tells apart operators whose checkpoints have the same ids.
//! - The *sequence* is the operator's one count that belongs to no key.
//!
//! # Version 2
//!
//! It is version 3 without patches and windows, and four operators declared other state.
//!
//! - `join`: every side is a sorted list. The entries of an append-only side without a unique key start
//!   with 0 and 1, as their sort key and their count of copies.
//! - `window_aggregate`: a tumbling window is stored as a hopping one is. A key has a count of
//!   arrivals, a first list with an entry for each window, and further lists that are sorted by window.
//! - `group_aggregate`: with append-only input, MIN and MAX also have a count among the values.
//! - `top_n`: with retractions, a key has one value, and the top bit of an entry's second value may be
//!   set. Both are ignored.
//!
//! # Version 1
//!
//! It has only snapshots, in the same frame.
//!
//! ```text
//! body  = [description]  first group  last group  each input's watermark  combined watermark
//!         and, if the operator has state:  row count  [entry…] for each group in order
//! entry = key row  value
//! ```
//!
//! The row count is that of all rows so far for `validate` and `temporal_join`, that of the `-U` rows
//! with no `+U` for `compact`, and else 0. The value depends on the operator:
//!
//! - `normalize`: a row of the other columns.
//! - `upsert_materialize`: the last row, `[earlier row…]`. The columns of `input_upsert_key` come
//!   first.
//! - `validate`: the position, from 1, of a waiting `-U`, or 0; then 0, or 1 and a row.
//! - `temporal_join`: `[time, arrival]` of the timer, or `[]`; `[time, arrival, kind, left row…]`;
//!   `[time, then 0, or 1 and a right row…]`. The rows lack the key columns.
//! - `group_aggregate`: see `operator/aggregate/version_1.rs`.

mod checkpoint;
mod frame;
mod restore;

pub use checkpoint::{Checkpoint, Chunk};
pub(crate) use checkpoint::{Request, confirm, write_snapshot};
pub(crate) use frame::{Frame, StreamPosition, VERSION};
pub(crate) use restore::{Former, LoadError, Restore};

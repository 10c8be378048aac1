//! Incremental checkpoints, which any thread may read.

use super::arguments::{borrow, borrow_mut, free, handle, output};
use super::bytes::rk_bytes;
use super::error::{deliver, rk_error, rk_status};
use super::operator::{change, rk_operator};
use crate::ffi::guard::Guarded;
use crate::operator::{Checkpoint, Operator};

/// An operator's state at one moment, or what has changed in it. It may be read by any one thread at
/// a time, while the operator goes on or after it has been freed.
pub struct rk_checkpoint {
    base: i64,
    chunks: Guarded<Checkpoint>,
}

/// The checkpoint may be a delta on the last confirmed one.
pub const RK_CHECKPOINT_DELTA: u32 = 1;
/// No chunk has more than one key group, for hosts that keep chunks in keyed state.
pub const RK_CHECKPOINT_BY_KEY_GROUP: u32 = 2;

/// Freezes the state of all owned key groups. Ids are not negative, and rise within one operator's
/// life. All output must have been pulled. The caller frees `out`.
///
/// Checkpoints may overlap, and may be confirmed late. A delta has the changed keys and, of a key with
/// more than a few kilobytes, only the changed rows and their neighbours. Tracking that takes 4 bytes
/// for each key, and remembers removed keys and changes to large ones until a later checkpoint is
/// confirmed. Even with `RK_CHECKPOINT_DELTA` a checkpoint is whole if:
///
/// - none has been confirmed since the operator was made;
/// - the chain of deltas would pass three times the state plus 64 KiB;
/// - the memory limit left no room to track changes;
/// - there is no spill directory, and restoring the chain could pass the memory limit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_checkpoint(
    op: *mut rk_operator,
    id: i64,
    flags: u32,
    out: *mut *mut rk_checkpoint,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            let checkpoint = borrow_mut(op, "op")?.0.with(|op| op.checkpoint(id, flags))?;
            Ok(handle(rk_checkpoint {
                base: checkpoint.base().unwrap_or(-1),
                chunks: Guarded::new(checkpoint),
            }))
        })
    }
}

/// The id of the checkpoint that this one builds on, or -1 if it is whole or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_checkpoint_base(checkpoint: *const rk_checkpoint) -> i64 {
    // SAFETY: the header's rules.
    unsafe { borrow(checkpoint, "checkpoint") }.map_or(-1, |checkpoint| checkpoint.base)
}

/// Takes the next chunk, of at most 16 MiB, and gives the key groups that it has state of. Its length
/// is 0 at the end. The caller frees `out`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_checkpoint_next(
    checkpoint: *mut rk_checkpoint,
    first_key_group: *mut i32,
    last_key_group: *mut i32,
    out: *mut rk_bytes,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            let first = output(first_key_group, "first_key_group")?;
            let last = output(last_key_group, "last_key_group")?;
            let chunk =
                borrow_mut(checkpoint, "checkpoint")?.chunks.with(Checkpoint::next_chunk)?;
            (*first, *last) =
                chunk.as_ref().map_or((0, -1), |it| (it.first_key_group, it.last_key_group));
            Ok(chunk.map(|chunk| chunk.bytes.into()).unwrap_or_default())
        })
    }
}

/// Frees a checkpoint, with any chunks that were not taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_checkpoint_free(checkpoint: *mut rk_checkpoint) {
    // SAFETY: the header's rules.
    unsafe { free(checkpoint) }
}

/// Tells the operator that a checkpoint is durable, so that later deltas build on it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_confirm(
    op: *mut rk_operator,
    id: i64,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { change(op, error, |op| op.confirm(id)) }
}

/// Ends restoring, and fails if a chunk or a key group is missing. The first push does so too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_finish_restore(
    op: *mut rk_operator,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { change(op, error, Operator::finish_restore) }
}

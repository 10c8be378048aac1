//! The one interface to all operators.

use std::ffi::c_char;

use serde_json::json;

use super::arguments::{borrow, borrow_mut, free, handle, items, text};
use super::bytes::rk_bytes;
use super::counters::{counter_named, counters_as_json};
use super::error::{deliver, rk_error, rk_status, status_of};
use super::record::rk_record;
use crate::column::TextCheck;
use crate::ffi::arrow::{ArrowSchema, export_schema, import_inputs};
use crate::ffi::guard::Guarded;
use crate::operator::Operator;
use crate::{Result, StreamElement, Watermark, WatermarkStatus};

/// Takes records and watermarks, and queues its output. It belongs to one thread at a time.
pub struct rk_operator(pub(super) Guarded<Operator>);

/// Nothing is ready.
pub const RK_ELEMENT_NONE: i32 = 0;
/// The element's `record` is set, and the caller frees it.
pub const RK_ELEMENT_RECORD: i32 = 1;
/// The element's `watermark` is set.
pub const RK_ELEMENT_WATERMARK: i32 = 2;
/// The output has gone idle.
pub const RK_ELEMENT_IDLE: i32 = 3;
/// The output is active again.
pub const RK_ELEMENT_ACTIVE: i32 = 4;

/// One element of an operator's output.
#[repr(C)]
#[derive(Debug, Default)]
pub struct rk_element {
    /// One of the `RK_ELEMENT_` values. Callers skip any other.
    pub r#type: i32,
    /// The record, or null.
    pub record: *mut rk_record,
    /// Milliseconds since the epoch.
    pub watermark: i64,
    /// Zero.
    pub reserved: [i64; 5],
}

impl From<StreamElement> for rk_element {
    fn from(element: StreamElement) -> Self {
        let of_type = |r#type| Self { r#type, ..Self::default() };
        match element {
            StreamElement::Record(record) => {
                Self { record: rk_record::handle(record), ..of_type(RK_ELEMENT_RECORD) }
            }
            StreamElement::Watermark(Watermark(watermark)) => {
                Self { watermark, ..of_type(RK_ELEMENT_WATERMARK) }
            }
            StreamElement::WatermarkStatus(WatermarkStatus::Idle) => of_type(RK_ELEMENT_IDLE),
            StreamElement::WatermarkStatus(WatermarkStatus::Active) => of_type(RK_ELEMENT_ACTIVE),
        }
    }
}

/// The body of a function that changes an operator.
pub(super) unsafe fn change(
    op: *mut rk_operator,
    error: *mut *mut rk_error,
    call: impl FnOnce(&mut Operator) -> Result<()>,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { status_of(error, || borrow_mut(op, "op")?.0.with(call)) }
}

/// The body of a function that reads something of an operator into `out`.
unsafe fn read<T: Default>(
    op: *const rk_operator,
    out: *mut T,
    error: *mut *mut rk_error,
    call: impl FnOnce(&Operator) -> Result<T>,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { deliver(out, error, || borrow(op, "op")?.0.with_ref(call)) }
}

/// Makes the operator of a spec such as {"operator": "normalize", "key_columns": ["k"]}.
/// Borrows the schemas of its inputs, each with or without `$row_kind`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_new(
    spec_json: *const c_char,
    inputs: *const *const ArrowSchema,
    input_count: usize,
    out: *mut *mut rk_operator,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            let inputs = import_inputs(items(inputs, input_count, "inputs")?.iter().copied())?;
            let operator = Operator::new(text(spec_json, "spec_json")?, &inputs)?;
            // Its output reaches only foreign code.
            let operator = operator.with_text_check(TextCheck::off());
            Ok(handle(rk_operator(Guarded::new(operator))))
        })
    }
}

/// Processes a record, which stays the caller's. A refused push changes nothing. Output that has not
/// been pulled by then is built whole, and waits in memory.
///
/// Two retractions add state, and so may be refused for memory: that of a value that a MIN, MAX or
/// DISTINCT has never seen, and a `-U` that waits in `validate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_push(
    op: *mut rk_operator,
    input: usize,
    record: *const rk_record,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { change(op, error, |op| op.push(input, &borrow(record, "record")?.record)) }
}

/// Raises the watermark of one input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_push_watermark(
    op: *mut rk_operator,
    input: usize,
    epoch_millis: i64,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { change(op, error, |op| op.push_watermark(input, epoch_millis)) }
}

/// Marks one input as idle or as active. An idle input does not hold back the watermark.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_push_status(
    op: *mut rk_operator,
    input: usize,
    idle: bool,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { change(op, error, |op| op.push_status(input, idle)) }
}

/// Ends one input, which acts as the greatest watermark. `validate` fails here if a -U lacks its +U.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_finish(
    op: *mut rk_operator,
    input: usize,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { change(op, error, |op| op.finish(input)) }
}

/// Sets the processing time, before or after a restore. A lower one than before is ignored. It may
/// produce output. An operator that needs the time refuses a push until it has been given one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_set_time(
    op: *mut rk_operator,
    epoch_millis: i64,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { change(op, error, |op| op.set_time(epoch_millis)) }
}

/// Moves about `target_bytes` of state to disk, and gives the bytes that it freed. It frees nothing
/// without a spill directory, or while output is still being built.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_reclaim(
    op: *mut rk_operator,
    target_bytes: usize,
    freed: *mut usize,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { deliver(freed, error, || borrow_mut(op, "op")?.0.with(|op| op.reclaim(target_bytes))) }
}

/// Writes JSON from which a planner can check and type a plan. Columns go by their index.
///
/// It has the `operator`'s name, and says whether it is `stateful`, `needs_time`, `makes_watermarks`,
/// `waits_for_watermarks`, and `partitions` its output into records for one subtask. Each of `inputs`
/// has:
///
/// - `partition_keys`: empty if all rows must reach one subtask, and null if any partitioning will do.
/// - `compared_columns`, which it does not just carry along, and `read_columns`, the only ones that
///   matter, or null for all.
/// - `changelog`: `append` if it takes only `+I`, `retract` if it needs each `-U`, or `upsert` for any.
/// - `upsert_key` and `time_column`, or null. The end of a window that rows carry is no time column.
/// - `takes_update_before`: false if `-U` rows must be removed first.
/// - `only_looked_up`, if its kinds never reach the output, so that every subtask may get all its rows.
/// - `pre_aggregated`: whether its retractions leave as the inserts of a local aggregate.
///
/// The `output` has its `changelog`, which is `input` if it has the inputs' kinds, its `unique_key` or
/// null, and `columns`, each with its `name` and the `input` and `column` that it copies, or null. The
/// field `effect` is only for the plan check.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_describe(
    op: *const rk_operator,
    out: *mut rk_bytes,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { read(op, out, error, |op| Ok(op.describe().into_bytes().into())) }
}

/// Takes the next element of the output. Its type is `RK_ELEMENT_NONE` once nothing is left.
/// Large output is built here. If that fails, the operator refuses every later call.
///
/// A field that is declared not nullable becomes nullable in a record where it has nulls. Output that
/// would overflow 32-bit offsets or a dictionary's indices is split, and if one row overflows a nested
/// dictionary, that gets 64-bit indices. A null of a union leaves the state as one of its first
/// nullable field. `partition`, `validate` and, but for sessions, `window_assign` keep the encodings
/// that came in, and the first two never cut a record to size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_pull(
    op: *mut rk_operator,
    out: *mut rk_element,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            let element = borrow_mut(op, "op")?.0.with(|op| op.pull())?;
            Ok(element.map(rk_element::from).unwrap_or_default())
        })
    }
}

/// Writes the state of an inclusive range of key groups. All output must have been pulled.
/// Unless the spec has `key_groups`, the range must hold every key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_snapshot(
    op: *mut rk_operator,
    first_key_group: i32,
    last_key_group: i32,
    out: *mut rk_bytes,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { read(op, out, error, |op| Ok(op.snapshot(first_key_group, last_key_group)?.into())) }
}

/// Loads the given range of key groups from a snapshot, or from one chunk of a checkpoint. Call it once
/// for each snapshot or chunk, before the first push. Borrows `data`. Unless the spec has `key_groups`,
/// the operator then owns just the groups that were restored. Those must have no gap. Each input's
/// watermark is the least of the former subtasks', and the processing time the latest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_restore(
    op: *mut rk_operator,
    first_key_group: i32,
    last_key_group: i32,
    data: *const u8,
    len: usize,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        change(op, error, |op| {
            op.restore(first_key_group, last_key_group, items(data, len, "data")?)
        })
    }
}

/// Exports the schema of the output's data columns. The caller releases `out`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_output_schema(
    op: *const rk_operator,
    out: *mut ArrowSchema,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { read(op, out, error, |op| export_schema(op.output_schema())) }
}

/// Gives the bytes that the state holds in memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_memory_bytes(
    op: *const rk_operator,
    out: *mut usize,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { read(op, out, error, |op| Ok(op.memory_bytes())) }
}

/// Gives one counter, such as "rows_out_delete".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_counter(
    op: *const rk_operator,
    name: *const c_char,
    out: *mut u64,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { read(op, out, error, |op| counter_named(&op.counters(), text(name, "name")?)) }
}

/// Writes all counters, as a JSON object from name to count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_counters(
    op: *const rk_operator,
    out: *mut rk_bytes,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { read(op, out, error, |op| Ok(counters_as_json(&op.counters()))) }
}

/// Counts the rows in the state, in memory and on disk, which takes about as long as a snapshot.
/// Writes JSON: `rows` for each input, the `largest_key` as text or null, and `largest_key_rows`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_measure_state(
    op: *const rk_operator,
    out: *mut rk_bytes,
    error: *mut *mut rk_error,
) -> rk_status {
    let measure = |op: &Operator| Ok(json!(op.measure_state()?).to_string().into_bytes().into());
    // SAFETY: the header's rules.
    unsafe { read(op, out, error, measure) }
}

/// Frees an operator, with its state and any output that was not pulled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_operator_free(op: *mut rk_operator) {
    // SAFETY: the header's rules.
    unsafe { free(op) }
}

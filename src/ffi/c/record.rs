//! Records: making, exporting and printing them.

use std::ffi::{CString, c_char};
use std::sync::OnceLock;

use arrow_array::RecordBatch;

use super::arguments::{borrow, free, handle, output, text};
use super::bytes::rk_bytes;
use super::error::{c_string, deliver, rk_error, rk_status, status_of};
use crate::ffi::arrow::{
    ArrowArray, ArrowSchema, ImportOptions, export_batch, export_column, export_field,
    export_schema, import_batch, import_kinds, import_schema,
};
use crate::ffi::flags::merge_of;
use crate::print::{PrintOptions, print};
use crate::{Error, Merge, Result, StreamRecord};

/// An immutable batch of rows with their kinds. Threads may share it.
pub struct rk_record {
    pub(super) record: StreamRecord,
    node_id: OnceLock<CString>,
}

impl rk_record {
    pub(super) fn handle(record: StreamRecord) -> *mut Self {
        handle(Self { record, node_id: OnceLock::new() })
    }
}

/// Makes a record from a struct array whose last column may be `$row_kind`.
/// `flags` are `RK_VALIDATE_FULL` and `RK_COPY`. Consumes `array` and borrows `schema`.
///
/// An absent or constant `+I` column gives an append-only record. Any other may have any encoding, and
/// is exported as it came. It is refused if it is not last, comes twice, is no int8, is too short, or
/// has a null or a value outside 0 to 3. A batch may have no rows or no data columns. Names,
/// nullability and metadata come back unchanged, but metadata is sorted by key, and keeps the last of
/// equal keys.
///
/// Every import checks formats, counts, lengths, pointers, the first and last offsets, and nulls in
/// fields that are not nullable. Such a field may be null only where an enclosing struct or fixed-size
/// list is. An import accepts a null count of -1, absent or unused buffers that would be empty, unnamed
/// children, metadata that is not text, and Velox's empty and null constants. Map entries, map keys and
/// run ends come back as not nullable.
///
/// A slice costs time for its own rows only, except for a dictionary's values, a list view's items and
/// a dense union's children, which count whole, as the data of views does for `RK_COPY`. No buffer is
/// copied but one that is misaligned, views with garbage under a null, the missing data of an array of
/// nulls, and the offsets or indices of a small slice of a large list or dictionary of views.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_record_from_merged(
    node_id: *const c_char,
    array: *mut ArrowArray,
    schema: *const ArrowSchema,
    flags: u32,
    out: *mut *mut rk_record,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        let array = ArrowArray::take(array);
        deliver(out, error, || {
            let (node_id, options) = (text(node_id, "node_id")?, ImportOptions::from_flags(flags)?);
            let merged = import_batch(array?, &import_schema(schema)?, options)?;
            Ok(rk_record::handle(StreamRecord::from_merged(node_id, merged)?))
        })
    }
}

/// Makes a record from a struct array of data columns and an int8 array of kinds, in any encoding.
/// `flags` are `RK_VALIDATE_FULL` and `RK_COPY`. Consumes both arrays and borrows both schemas.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_record_from_parts(
    node_id: *const c_char,
    value: *mut ArrowArray,
    value_schema: *const ArrowSchema,
    kinds: *mut ArrowArray,
    kinds_schema: *const ArrowSchema,
    flags: u32,
    out: *mut *mut rk_record,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        let (value, kinds) = (ArrowArray::take(value), ArrowArray::take(kinds));
        deliver(out, error, || {
            let (node_id, options) = (text(node_id, "node_id")?, ImportOptions::from_flags(flags)?);
            let value = import_batch(value?, &import_schema(value_schema)?, options)?;
            let batch = import_kinds(value, kinds, kinds_schema, options)?;
            Ok(rk_record::handle(StreamRecord::new(node_id, batch)))
        })
    }
}

/// Makes a record that shares the rows of `record` and has this timestamp.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_record_with_timestamp(
    record: *const rk_record,
    epoch_millis: i64,
    out: *mut *mut rk_record,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            let record = borrow(record, "record")?.record.clone();
            Ok(rk_record::handle(record.with_timestamp(Some(epoch_millis))))
        })
    }
}

/// Exports the data columns and, unless the record is append-only, `$row_kind`. `flags` are
/// `RK_MERGE_ALWAYS` and `RK_MERGE_FLAT`. The caller releases both outputs.
///
/// An exported array has offset 0 at every level, for which a slice's bitmaps and run ends may be
/// copied. The first offset of its strings or lists may be above 0. A child may be moved out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_record_to_merged(
    record: *const rk_record,
    flags: u32,
    out: *mut ArrowArray,
    out_schema: *mut ArrowSchema,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        export(record, out, out_schema, error, |record| {
            with_schema(&record.to_merged(merge_of(flags)?)?)
        })
    }
}

/// Exports the data columns alone, as a struct array. The caller releases both outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_record_value(
    record: *const rk_record,
    out: *mut ArrowArray,
    out_schema: *mut ArrowSchema,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe { export(record, out, out_schema, error, |record| with_schema(record.value())) }
}

/// Exports the kind of every row, as a plain int8 array. The caller releases both outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_record_kinds(
    record: *const rk_record,
    out: *mut ArrowArray,
    out_schema: *mut ArrowSchema,
    error: *mut *mut rk_error,
) -> rk_status {
    let kinds = |record: &StreamRecord| {
        let column = record.batch().kind_column(Merge { always: true, flat: true })?;
        let (field, column) = column.ok_or_else(|| Error::internal("merging gave no kinds"))?;
        Ok((export_column(&column), export_field(&field)?))
    };
    // SAFETY: the header's rules.
    unsafe { export(record, out, out_schema, error, kinds) }
}

fn with_schema(batch: &RecordBatch) -> Result<(ArrowArray, ArrowSchema)> {
    Ok((export_batch(batch), export_schema(batch.schema_ref())?))
}

/// The body of a function that exports one `part` of a record.
unsafe fn export(
    record: *const rk_record,
    out: *mut ArrowArray,
    out_schema: *mut ArrowSchema,
    error: *mut *mut rk_error,
    part: impl FnOnce(&StreamRecord) -> Result<(ArrowArray, ArrowSchema)>,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        status_of(error, || {
            let (out, out_schema) = (output(out, "out"), output(out_schema, "out_schema"));
            let (out, out_schema) = (out?, out_schema?);
            (*out, *out_schema) = part(&borrow(record, "record")?.record)?;
            Ok(())
        })
    }
}

/// Writes the lines that Flink's print sink would. `options_json` is null, or has any of {"identifier":
/// "orders", "subtask": 0, "parallelism": 3, "time_zone": "UTC"}. The zone is checked but changes
/// nothing, since that sink prints instants in UTC. Bytes that are not UTF-8 become U+FFFD, and a time
/// outside the day is refused. A type that Flink lacks is printed as its nearest one, a duration as
/// `PT25H0.5S`, an interval as `P1Y2M3DT4S`, and a union as its chosen value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_record_print(
    record: *const rk_record,
    options_json: *const c_char,
    out: *mut rk_bytes,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            let options = if options_json.is_null() {
                PrintOptions::default()
            } else {
                PrintOptions::from_json(text(options_json, "options_json")?)?
            };
            Ok(print(&borrow(record, "record")?.record, &options)?.into())
        })
    }
}

/// The number of rows, or -1 for a null record.
#[unsafe(no_mangle)]
pub extern "C" fn rk_record_size(record: Option<&rk_record>) -> i64 {
    record.map_or(-1, |record| record.record.num_rows() as i64)
}

/// Whether the record has no kinds. A flat column of `+I` counts as kinds.
#[unsafe(no_mangle)]
pub extern "C" fn rk_record_append_only(record: Option<&rk_record>) -> bool {
    record.is_some_and(|record| record.record.append_only())
}

/// The partition that the record goes to, or -1.
#[unsafe(no_mangle)]
pub extern "C" fn rk_record_key(record: Option<&rk_record>) -> i32 {
    record.and_then(|record| record.record.key()).map_or(-1, |key| key as i32)
}

/// The plan node that the record came from. The text lives as long as the record.
#[unsafe(no_mangle)]
pub extern "C" fn rk_record_node_id(record: Option<&rk_record>) -> *const c_char {
    record.map_or(c"".as_ptr(), |record| {
        record.node_id.get_or_init(|| c_string(record.record.node_id())).as_ptr()
    })
}

/// Whether the record has a timestamp.
#[unsafe(no_mangle)]
pub extern "C" fn rk_record_has_timestamp(record: Option<&rk_record>) -> bool {
    record.is_some_and(|record| record.record.timestamp().is_some())
}

/// The timestamp in milliseconds since the epoch, or `INT64_MIN`, as in Flink, if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn rk_record_timestamp(record: Option<&rk_record>) -> i64 {
    record.and_then(|record| record.record.timestamp()).unwrap_or(i64::MIN)
}

/// Frees a record. Arrays that were exported from it stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_record_free(record: *mut rk_record) {
    // SAFETY: the header's rules.
    unsafe { free(record) }
}

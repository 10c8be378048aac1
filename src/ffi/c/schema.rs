//! Schema handles, for making and exporting many records of one schema.

use std::ffi::c_char;

use super::arguments::{borrow, free, handle, text};
use super::error::{deliver, rk_error, rk_status};
use super::record::rk_record;
use crate::StreamRecord;
use crate::ffi::arrow::{ArrowArray, ArrowSchema, ImportOptions, import_schema};
use crate::ffi::schema_handle::SchemaHandle;

/// A schema of the merged form that was imported and checked once. Threads may share it.
pub struct rk_schema(SchemaHandle);

/// Imports a struct schema whose last field may be `$row_kind`. Borrows `schema`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_schema_new(
    schema: *const ArrowSchema,
    out: *mut *mut rk_schema,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || Ok(handle(rk_schema(SchemaHandle::new(import_schema(schema)?)?))))
    }
}

/// As `rk_record_from_merged`, without the cost of reading a schema. Consumes `array`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_record_import(
    node_id: *const c_char,
    array: *mut ArrowArray,
    schema: *const rk_schema,
    flags: u32,
    out: *mut *mut rk_record,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        let array = ArrowArray::take(array);
        deliver(out, error, || {
            let (node_id, options) = (text(node_id, "node_id")?, ImportOptions::from_flags(flags)?);
            let batch = borrow(schema, "schema")?.0.import(array?, options)?;
            Ok(rk_record::handle(StreamRecord::new(node_id, batch)))
        })
    }
}

/// Exports a record as an array of `schema`, whose data columns must have the record's exact types and
/// encodings. A plain int8 `$row_kind` suits every record; a schema with none suits only rows of `+I`.
/// The caller releases `out`. For an operator with state, add that column to those of
/// `rk_operator_output_schema`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_record_export(
    record: *const rk_record,
    schema: *const rk_schema,
    out: *mut ArrowArray,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            borrow(schema, "schema")?.0.export(borrow(record, "record")?.record.batch())
        })
    }
}

/// Frees a schema handle. Records that were made with it stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_schema_free(schema: *mut rk_schema) {
    // SAFETY: the header's rules.
    unsafe { free(schema) }
}

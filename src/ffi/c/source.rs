//! Sources over an `ArrowArrayStream`.

use std::ffi::c_char;

use super::arguments::{borrow, borrow_mut, free, handle, text};
use super::error::{deliver, rk_error, rk_status};
use super::record::rk_record;
use crate::ffi::arrow::{ArrowArrayStream, ArrowSchema, ImportOptions, export_schema, open_source};
use crate::ffi::guard::Guarded;
use crate::source::Source;

/// Reads a stream of merged batches as records. It belongs to one thread at a time.
pub struct rk_source(pub(super) Guarded<Source>);

/// Opens a source. `flags` are `RK_VALIDATE_FULL` and `RK_COPY`. Consumes `stream`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_source_new(
    node_id: *const c_char,
    stream: *mut ArrowArrayStream,
    flags: u32,
    out: *mut *mut rk_source,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        let stream = ArrowArrayStream::take(stream);
        deliver(out, error, || {
            let (node_id, options) = (text(node_id, "node_id")?, ImportOptions::from_flags(flags)?);
            Ok(handle(rk_source(Guarded::new(open_source(node_id, stream?, options)?))))
        })
    }
}

/// Exports the stream's schema, with its `$row_kind` if it has one. The caller releases `out`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_source_schema(
    source: *const rk_source,
    out: *mut ArrowSchema,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            borrow(source, "source")?.0.with_ref(|source| export_schema(source.schema()))
        })
    }
}

/// Gives the next record, or null at the end. After a bad batch the source goes on; after an error of
/// the producer, every call repeats that error. It is `RK_LIMIT_EXCEEDED` for `ENOMEM`,
/// `RK_UNSUPPORTED` for `ENOSYS`, and else `RK_INVALID_DATA`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_source_next(
    source: *mut rk_source,
    out: *mut *mut rk_record,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            let record =
                borrow_mut(source, "source")?.0.with(|source| source.next().transpose())?;
            Ok(record.map(rk_record::handle).unwrap_or_default())
        })
    }
}

/// Frees a source and releases its stream. Its records stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_source_free(source: *mut rk_source) {
    // SAFETY: the header's rules.
    unsafe { free(source) }
}

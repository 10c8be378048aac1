//! Statuses and errors.

use std::ffi::{CString, c_char};
use std::ptr;

use super::arguments::{free, handle, output, text};
use crate::ffi::guard::catch;
use crate::{Error, Result};

/// What every call that can fail returns: `RK_OK`, or one of the values after it.
pub type rk_status = i32;

/// The call succeeded.
pub const RK_OK: rk_status = 0;
/// The call is wrong: a bad spec or schema, a null pointer, a call out of order.
pub const RK_INVALID_ARGUMENT: rk_status = 1;
/// The rows, the message or the snapshot are wrong.
pub const RK_INVALID_DATA: rk_status = 2;
/// The request is sound, but the library cannot serve it.
pub const RK_UNSUPPORTED: rk_status = 3;
/// A memory or size limit would be passed.
pub const RK_LIMIT_EXCEEDED: rk_status = 4;
/// A fault of the library. Later calls on the same operator, checkpoint, decoder or source fail too.
pub const RK_INTERNAL: rk_status = 5;

/// Why a call failed.
pub struct rk_error {
    message: CString,
    row: i64,
    details: Vec<(&'static str, CString)>,
}

impl From<Error> for rk_error {
    #[cold]
    fn from(error: Error) -> Self {
        Self {
            message: c_string(error.message()),
            row: error.row().map_or(-1, |row| row as i64),
            details: error.details().map(|(name, value)| (name, c_string(value))).collect(),
        }
    }
}

/// `text` for C, with any NUL in it spelled out.
pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Runs the body of a C function, and turns its result into a status and an error object. `error` is
/// null or can be written.
#[inline]
pub(super) unsafe fn status_of(
    error: *mut *mut rk_error,
    body: impl FnOnce() -> Result<()>,
) -> rk_status {
    let failure = catch(body).err();
    let status = failure.as_ref().map_or(RK_OK, |failure| failure.status() as rk_status);
    if !error.is_null() {
        // SAFETY: the caller's promise.
        unsafe { error.write(failure.map_or(ptr::null_mut(), |failure| handle(failure.into()))) };
    }
    status
}

/// As [`status_of`], for a function with one output, which a failure leaves empty.
#[inline]
pub(super) unsafe fn deliver<T: Default>(
    out: *mut T,
    error: *mut *mut rk_error,
    body: impl FnOnce() -> Result<T>,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        status_of(error, || {
            let out = output(out, "out")?;
            *out = body()?;
            Ok(())
        })
    }
}

/// The cause, in UTF-8. The text lives as long as the error, and is empty for a null one.
#[unsafe(no_mangle)]
pub extern "C" fn rk_error_message(error: Option<&rk_error>) -> *const c_char {
    error.map_or(c"".as_ptr(), |error| error.message.as_ptr())
}

/// The row at fault, counted from 0, or -1 if there is no single one.
#[unsafe(no_mangle)]
pub extern "C" fn rk_error_row(error: Option<&rk_error>) -> i64 {
    error.map_or(-1, |error| error.row)
}

/// The detail of this name, such as "column", in UTF-8, or null if the error has none. The text lives
/// as long as the error. Later releases may add names.
///
/// - `column`, `key` (as `[1, a]`): those at fault.
/// - `key_group`: that of a row that went to the wrong subtask, or one that a restore lacks.
/// - `memory_limit_bytes`, `state_bytes`, `granted_bytes`: the limit, the size that was refused, and
///   the most that the host's reservation had granted.
/// - `key_bytes`: the least size of a key that does not fit in memory.
/// - `field`: `condition_text`, where a restore is refused for a join's condition.
/// - `path`, `errno`: the directory in which the disk failed, and the system's error.
/// - `schema_id`: the Avro schema that the decoder lacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_error_detail(
    error: Option<&rk_error>,
    name: *const c_char,
) -> *const c_char {
    // SAFETY: the header's rules.
    let (Some(error), Ok(name)) = (error, unsafe { text(name, "name") }) else {
        return ptr::null();
    };
    let found = error.details.iter().find(|(known, _)| *known == name);
    found.map_or(ptr::null(), |(_, value)| value.as_ptr())
}

/// Frees an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_error_free(error: *mut rk_error) {
    // SAFETY: the header's rules.
    unsafe { free(error) }
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn details_are_read_by_name() {
        let error = rk_error::from(Error::invalid_data("no").in_column("price"));
        // SAFETY: each name is null or a C string, and the error outlives the text.
        unsafe {
            assert_eq!(CStr::from_ptr(rk_error_detail(Some(&error), c"column".as_ptr())), c"price");
            assert!(rk_error_detail(Some(&error), c"path".as_ptr()).is_null());
            assert!(rk_error_detail(Some(&error), ptr::null()).is_null());
            assert!(rk_error_detail(None, c"column".as_ptr()).is_null());
        }
    }
}

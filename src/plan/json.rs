//! Reads JSON that may be damaged, huge or deeply nested.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::function::shortened_to;
use crate::json::{MAX_DEPTH, depth, parse_any_depth};

const MAX_BYTES: usize = 32 << 20;

pub(super) fn read(text: &[u8]) -> Result<Value> {
    if text.len() > MAX_BYTES {
        let (given, limit) = (text.len(), MAX_BYTES >> 20);
        return Err(Error::limit_exceeded(format!(
            "it has {given} bytes; the limit is {limit} MiB"
        )));
    }
    let text = match text {
        [0xef, 0xbb, 0xbf, rest @ ..] => rest,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            return Err(Error::invalid_data("it is in UTF-16; convert it to UTF-8"));
        }
        [0x1f, 0x8b, ..] => {
            return Err(Error::invalid_data("it is compressed; unpack it with gzip"));
        }
        _ => text,
    };
    if depth(text) > MAX_DEPTH {
        return Err(Error::limit_exceeded(format!("it nests more than {MAX_DEPTH} levels")));
    }
    let not_json = |cause| Error::invalid_data(format!("it is not JSON: {cause}"));
    match parse_any_depth(text).map_err(not_json)? {
        object @ Value::Object(_) => Ok(object),
        _ => Err(Error::invalid_data("it is not a JSON object")),
    }
}

/// An error names the field at fault.
pub(super) fn typed<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| Error::invalid_argument(shortened_to(&error.to_string(), 1000)))
}

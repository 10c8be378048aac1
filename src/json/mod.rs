//! Reads JSON that may nest more deeply than `serde_json` allows by itself, and writes its strings.

mod escape;

use serde::de::DeserializeOwned;

pub(crate) use escape::{short_escape, write_string};

use crate::error::{Error, Result};

/// Enough for the deepest expression, whose calls take two levels each.
pub(crate) const MAX_DEPTH: usize = 512;

/// Reads a document that may hold expressions. `what` names it in an error.
pub(crate) fn parse<T: DeserializeOwned>(text: &[u8], what: &str) -> Result<T> {
    if depth(text) > MAX_DEPTH {
        return Err(Error::limit_exceeded(format!("{what} nests more than {MAX_DEPTH} deep")));
    }
    parse_any_depth(text).map_err(|error| Error::invalid_argument(format!("{what}: {error}")))
}

/// The caller has checked the [`depth`].
pub(crate) fn parse_any_depth<T: DeserializeOwned>(text: &[u8]) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_slice(text);
    parser.disable_recursion_limit();
    let value = T::deserialize(&mut parser)?;
    parser.end().map(|()| value)
}

pub(crate) fn depth(text: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0usize, 0, false);
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

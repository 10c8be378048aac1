//! Functions that read and write JSON.

mod build;
mod path;
mod query;
#[cfg(test)]
mod tests;
mod value;

use std::fmt::Write;

use super::kernel::*;
use crate::json::short_escape;
use value::{Json, Kind};

pub(super) const FUNCTIONS: &[(&str, Bind)] = &[
    ("IS JSON ARRAY", |_| is_json(true, |it| it.kind() == Kind::Array)),
    ("IS JSON OBJECT", |_| is_json(true, |it| it.kind() == Kind::Object)),
    ("IS JSON SCALAR", |_| is_json(true, |it| it.is_scalar())),
    ("IS JSON VALUE", |_| is_json(true, |_| true)),
    ("IS NOT JSON ARRAY", |_| is_json(false, |it| it.kind() == Kind::Array)),
    ("IS NOT JSON OBJECT", |_| is_json(false, |it| it.kind() == Kind::Object)),
    ("IS NOT JSON SCALAR", |_| is_json(false, |it| it.is_scalar())),
    ("IS NOT JSON VALUE", |_| is_json(false, |_| true)),
    ("JSON_ARRAY", build::array),
    ("JSON_EXISTS", query::exists),
    ("JSON_OBJECT", build::object),
    ("JSON_QUERY", query::query),
    ("JSON_QUOTE", |_| kernel(|it| it.map(|text| Ok(Some(quote(text)))))),
    ("JSON_STRING", build::string),
    ("JSON_UNQUOTE", |_| kernel(|it| it.map(|text| unquote(text).map(Some)))),
    ("JSON_VALUE", query::value),
];

fn is_json(wanted: bool, fits: fn(Json) -> bool) -> Result<Kernel> {
    kernel(move |operands| {
        operands.map(|text: Option<&str>| {
            Ok(Some(text.and_then(Json::parse).is_some_and(fits) == wanted))
        })
    })
}

/// Flink 2.3 writes a character beyond U+FFFF with five digits, which reads back as another text.
/// This writes its two halves.
fn quote(text: &str) -> String {
    let mut out = String::from('"');
    for unit in text.encode_utf16() {
        match u8::try_from(unit).ok().filter(u8::is_ascii).map(char::from) {
            Some('/') => out += "\\/",
            Some(ascii) => out += short_escape(ascii).unwrap_or(ascii.encode_utf8(&mut [0])),
            None => _ = write!(out, "\\u{unit:04x}"),
        }
    }
    out + "\""
}

fn unquote(text: &str) -> Result<std::borrow::Cow<'_, str>> {
    let is_quoted = text.starts_with('"') && text.ends_with('"');
    match Json::parse(text).filter(|_| is_quoted) {
        None => Ok(text.into()),
        Some(string) if string.source().len() == text.len() => Ok(string.text()),
        // Several strings: Flink takes all between the outer quotes for one.
        Some(_) if !text.contains('\\') => Ok(text[1..text.len() - 1].into()),
        Some(_) => Err(refuse("a text of several JSON strings with escapes is not supported")),
    }
}

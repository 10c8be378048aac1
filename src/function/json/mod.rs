//! Functions that read and write JSON.

mod build;
mod path;
mod query;
#[cfg(test)]
mod tests;
mod value;

use std::borrow::Cow;
use std::fmt::Write;

use super::kernel::*;
use super::string::push_units;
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
    ("JSON_UNQUOTE", |_| kernel(|it| it.map(|text| Ok(Some(unquote(text)))))),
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

/// Flink takes all between the outer quotes for one string, even if only its start is valid JSON.
fn unquote(text: &str) -> Cow<'_, str> {
    let inner = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    match inner.filter(|_| Json::parse(text).is_some()) {
        Some(inner) if inner.contains('\\') => unescape(inner).map_or(text.into(), Cow::from),
        Some(inner) => inner.into(),
        None => text.into(),
    }
}

/// None if an escape is unknown. A backslash at the end stays, and half a surrogate pair becomes `?`.
fn unescape(mut text: &str) -> Option<String> {
    let mut units = Vec::new();
    while let Some((plain, rest)) = text.split_once('\\').filter(|(_, rest)| !rest.is_empty()) {
        units.extend(plain.encode_utf16());
        let (unit, length) = match rest.as_bytes()[0] {
            b'u' => (i32::from_str_radix(rest.get(1..5)?, 16).ok()? as u16, 5),
            letter => {
                let place = b"\"\\/bfnrt".iter().position(|&known| known == letter)?;
                (b"\"\\/\x08\x0c\n\r\t"[place].into(), 1)
            }
        };
        units.push(unit);
        text = &rest[length..];
    }
    let mut unescaped = String::new();
    push_units(units.into_iter().chain(text.encode_utf16()), &mut unescaped);
    Some(unescaped)
}

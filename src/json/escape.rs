//! Writes JSON strings as Flink's Jackson does.

use std::fmt::Write;

#[inline]
pub(crate) fn short_escape(character: char) -> Option<&'static str> {
    Some(match character {
        '"' => "\\\"",
        '\\' => "\\\\",
        '\u{8}' => "\\b",
        '\u{c}' => "\\f",
        '\n' => "\\n",
        '\r' => "\\r",
        '\t' => "\\t",
        _ => return None,
    })
}

/// Unlike serde_json, Jackson writes hexadecimal digits as capitals.
pub(crate) fn write_string(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match short_escape(character) {
            Some(escape) => out.push_str(escape),
            None if character < ' ' => _ = write!(out, "\\u{:04X}", u32::from(character)),
            None => out.push(character),
        }
    }
    out.push('"');
}

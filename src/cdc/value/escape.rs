//! Reads the escapes of JSON strings.

use crate::cdc::fault::{Decoded, Fault};

/// Resolves escapes, whose syntax the scanner has checked.
pub fn unescape(mut raw: &str) -> Decoded<String> {
    let code_unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut out = String::with_capacity(raw.len());
    while let Some(backslash) = raw.find('\\') {
        out.push_str(&raw[..backslash]);
        raw = &raw[backslash..];
        let (character, length) = match raw.as_bytes()[1] {
            b'b' => ('\u{8}', 2),
            b'f' => ('\u{c}', 2),
            b'n' => ('\n', 2),
            b'r' => ('\r', 2),
            b't' => ('\t', 2),
            b'u' => {
                let units = [raw, &raw[6..]].into_iter().map_while(code_unit);
                let Some(Ok(character)) = char::decode_utf16(units).next() else {
                    return Err(Fault::new(format!("{} is half of a surrogate pair", &raw[..6])));
                };
                (character, 6 * character.len_utf16())
            }
            other => (char::from(other), 2),
        };
        out.push(character);
        raw = &raw[length..];
    }
    out.push_str(raw);
    Ok(out)
}

//! Values as the JSON text that Flink makes of them.

use std::io::Write;

use arrow_buffer::i256;
use arrow_schema::DataType;

use crate::column::value_type;
use crate::json::short_escape;
use crate::print::JavaFloat;

/// The types that JSON_ARRAYAGG and JSON_OBJECTAGG take.
#[derive(Clone, Copy)]
pub(super) enum JsonType {
    String,
    /// A string that holds JSON already.
    Formatted,
    Boolean,
    Float32,
    Float64,
    /// An integer or a decimal.
    Exact {
        scale: i8,
    },
}

impl JsonType {
    pub fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match *value_type(data_type) {
            Utf8 | LargeUtf8 | Utf8View | Null => Self::String,
            Boolean => Self::Boolean,
            Float32 => Self::Float32,
            Float64 => Self::Float64,
            Int8 | Int16 | Int32 | Int64 => Self::Exact { scale: 0 },
            Decimal32(_, scale)
            | Decimal64(_, scale)
            | Decimal128(_, scale)
            | Decimal256(_, scale) => Self::Exact { scale },
            _ => return None,
        })
    }

    /// Appends a value, which is given as its bytes in a row.
    pub fn write(self, value: Option<&[u8]>, out: &mut Vec<u8>) {
        let Some(value) = value else { return out.extend_from_slice(b"null") };
        // Jackson puts NaN and the infinities in quotes.
        let quote = |is_finite| if is_finite { "" } else { "\"" };
        // Writing to a vector cannot fail.
        _ = match self {
            Self::String => return write_string(text(value), out),
            Self::Formatted => return out.extend_from_slice(text(value)),
            Self::Boolean => write!(out, "{}", value[0] != 0),
            Self::Float32 => {
                let float = f32::from_le_bytes(widened(value));
                write!(out, "{0}{1}{0}", quote(float.is_finite()), JavaFloat(float))
            }
            Self::Float64 => {
                let float = f64::from_le_bytes(widened(value));
                write!(out, "{0}{1}{0}", quote(float.is_finite()), JavaFloat(float))
            }
            Self::Exact { scale: 0 } if value.len() <= 8 => {
                write!(out, "{}", i64::from_le_bytes(widened(value)))
            }
            Self::Exact { scale } => write_plain(i256::from_le_bytes(widened(value)), scale, out),
        };
    }
}

/// The bytes of a string in a row, without their length.
pub(super) fn text(value: &[u8]) -> &[u8] {
    &value[size_of::<u32>()..]
}

/// A signed number in more bytes.
fn widened<const N: usize>(value: &[u8]) -> [u8; N] {
    let mut bytes = [if value[value.len() - 1] >= 0x80 { 0xff } else { 0 }; N];
    bytes[..value.len()].copy_from_slice(value);
    bytes
}

/// `BigDecimal.toPlainString`, after the zeros at the end of the fraction have been dropped.
fn write_plain(unscaled: i256, scale: i8, out: &mut Vec<u8>) -> std::io::Result<()> {
    let (number, places) = (unscaled.to_string(), usize::from(scale.unsigned_abs()));
    let (sign, digits) = number.split_at(usize::from(unscaled.is_negative()));
    if scale <= 0 {
        return write!(out, "{number}{}", "0".repeat(if digits == "0" { 0 } else { places }));
    }
    let digits = format!("{digits:0>0$}", places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    match fraction.trim_end_matches('0') {
        "" => write!(out, "{sign}{whole}"),
        fraction => write!(out, "{sign}{whole}.{fraction}"),
    }
}

/// As [`crate::json::write_string`], for text that need not be UTF-8.
fn write_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        match short_escape(byte.into()) {
            Some(escape) => out.extend(escape.bytes()),
            None if byte < b' ' => _ = write!(out, "\\u{byte:04X}"),
            None => out.push(byte),
        }
    }
    out.push(b'"');
}

/// Gives the bytes of UTF-8 the order of UTF-16, in which U+E000 to U+FFFF come after all else.
pub(super) fn in_utf16_order(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().map(|&byte| if matches!(byte, 0xee | 0xef) { byte + 0x10 } else { byte })
}

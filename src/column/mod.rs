//! Reads Arrow columns whatever their encoding, so that no other module has to know encodings.
//!
//! Text is read as bytes throughout: Velox's VARCHAR, like Flink's, need not be UTF-8.

mod assemble;
mod encoding;
mod lists;
mod reader;
mod strings;
mod take;
mod text;
mod types;

pub(crate) use assemble::{PlainColumns, offsets_of, primitive};
pub(crate) use encoding::{check_encodings, decoded};
pub(crate) use lists::Lists;
pub use reader::{Column, Value};
pub(crate) use strings::FlatStrings;
pub(crate) use take::{take_rows, taken_bytes};
pub(crate) use text::{TextCheck, as_utf8, binary_as_text, views_of};
pub(crate) use types::{contains_type, with_wide_indices};
pub use types::{logical_name, same_logical_type, value_type};

/// A view holds a string of up to this many bytes itself, after its length.
pub(crate) const INLINE_BYTES: usize = arrow_data::MAX_INLINE_VIEW_LEN as usize;

/// The bits that Java gives every NaN when it hashes or compares one.
pub(crate) const JAVA_FLOAT_NAN: u32 = 0x7fc0_0000;
pub(crate) const JAVA_DOUBLE_NAN: u64 = 0x7ff8_0000_0000_0000;

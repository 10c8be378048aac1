//! The compact form in which keys and rows are stored, compared and hashed.
//!
//! A row is some 64-bit words and a blob. The words are null flags, then each fixed-width column.
//! The blob has the other columns that are not null, one after the other. Equal rows have equal
//! bits whatever encoding they came in, and floats compare by their bits, as in Flink's binary rows.
//!
//! The first word has bit 0 set, and from bit 1 a null flag for each of the first 16 columns. Each
//! further 64 columns take another word. A fixed-width column is padded with zeros to whole words, and
//! is 0 when null. A decimal takes 8 bytes up to 18 digits, 16 up to 38, and else 32. In a snapshot the
//! blob follows with its length, if the schema has a column for it, and from version 2 on a single 0
//! stands for no row. `shape` describes the values in a blob.

mod bytes;
mod conversion;
mod decode;
mod encode;
mod gather;
mod layout;
mod list_value;
mod nested;
mod picked;
mod prefix;
mod projection;
mod rows;
mod saved;
mod scalar;
mod shape;

pub(super) use conversion::{RowConversion, check_widens};
pub(crate) use layout::{NullTest, RowLayout};
pub(crate) use list_value::ListValue;
pub(crate) use nested::widens;
pub(crate) use picked::{Pick, Picked};
pub(crate) use prefix::Prefix;
pub(crate) use projection::Projection;
pub(crate) use rows::{OwnedRow, Row, RowSize, Rows, copy_words, seeded_hasher};
pub(super) use rows::{PRESENT, SPARE_BITS};
pub(crate) use scalar::{Scalar, SkippedNulls};

//! Flink's binary row, written out for one key at a time.
//!
//! A row is a header (one byte of kind, always 0 in a key, then a null bit for each field, padded
//! to words), one word for each field, and then whatever does not fit in its word. An array has a
//! 32-bit length in place of the kind, and elements as wide as their type.

use std::ops::Range;

use smallvec::SmallVec;

use super::murmur::{self, short_word};
use super::vector::{KeyValues, KeyVector, Width};
use crate::column::{JAVA_DOUBLE_NAN, JAVA_FLOAT_NAN};

/// The bit of a row's header that is the first field's null bit.
pub(super) const FIRST_NULL_BIT: usize = 8;
/// Strings of up to this length are stored in their field's word.
pub(super) const MAX_INLINE_LEN: usize = 7;

const ARRAY_LENGTH_BYTES: usize = 4;

pub(super) fn header_words(fields: usize) -> usize {
    (FIRST_NULL_BIT + fields).div_ceil(64)
}

/// The word of a field whose value starts `offset` bytes into the row.
#[inline(always)]
pub(super) fn pointer_word(offset: u32, len: u32) -> u64 {
    u64::from(offset) << 32 | u64::from(len)
}

/// The word of a string that fits in it, given the string's bytes as a word.
#[inline(always)]
pub(super) fn inline_word(bytes: u64, len: u32) -> u64 {
    bytes | u64::from(0x80 | len) << 56
}

/// The shortest big-endian two's complement form, as Java's `BigInteger.toByteArray` gives it,
/// padded with zeros; and its length.
#[inline(always)]
pub(super) fn long_decimal_bytes(value: i128) -> ([u8; 16], u32) {
    let len = (128 - (value ^ value >> 127).leading_zeros()) / 8 + 1;
    ((value << (128 - 8 * len)).to_be_bytes(), len)
}

/// A buffer for one key at a time.
pub(super) struct BinaryRow {
    /// Zero from `len` on, so that making room is usually only an addition.
    bytes: SmallVec<[u8; 64]>,
    len: usize,
}

impl BinaryRow {
    pub fn new() -> Self {
        Self { bytes: SmallVec::from_buf([0; 64]), len: 0 }
    }

    /// Writes the key of `row` and returns its hash.
    pub fn hash(&mut self, keys: &[KeyVector], row: usize) -> u32 {
        if self.len > 0 {
            self.bytes[..std::mem::take(&mut self.len)].fill(0);
        }
        self.write_row(keys, row, true);
        let state = murmur::mix_bytes(murmur::ROW_SEED, &self.bytes[..self.len]);
        murmur::finish(state, self.len as u32)
    }

    fn write_row(&mut self, fields: &[KeyVector], row: usize, top_level: bool) {
        let start = self.len;
        let words = start + 8 * header_words(fields.len());
        self.append_zeros(words - start + 8 * fields.len());
        for (number, field) in fields.iter().enumerate() {
            let word = match field.position(row) {
                Some(at) => self.write_value(&field.values, at, start),
                None => {
                    self.set_bit(start, FIRST_NULL_BIT + number);
                    // Flink keeps room for these two when they are null, but not in a nested row.
                    match field.values {
                        KeyValues::LongDecimals(_) if top_level => self.append(&[0; 16], 0, start),
                        KeyValues::FineTimestamps(_) if top_level => self.append(&[0; 8], 0, start),
                        _ => 0,
                    }
                }
            };
            self.set(words + 8 * number, &word.to_le_bytes());
        }
    }

    fn write_array(&mut self, elements: &KeyVector, range: Range<usize>) {
        let width = match elements.values {
            KeyValues::Words(width, _) => width,
            _ => Width::Bytes(8),
        };
        let bytes = match width {
            Width::Bytes(bytes) => bytes,
            Width::Float => 4,
            Width::Double => 8,
        };
        let start = self.len;
        let header = ARRAY_LENGTH_BYTES + 4 * range.len().div_ceil(32);
        self.append_zeros((header + bytes * range.len()).next_multiple_of(8));
        self.set(start, &(range.len() as u32).to_le_bytes());
        for (number, element) in range.enumerate() {
            let Some(at) = elements.position(element) else {
                self.set_bit(start + ARRAY_LENGTH_BYTES, number);
                continue;
            };
            // Flink gives every NaN one form in an array, but keeps its bits in a row.
            let word = match (self.write_value(&elements.values, at, start), width) {
                (bits, Width::Float) if f32::from_bits(bits as u32).is_nan() => {
                    JAVA_FLOAT_NAN.into()
                }
                (bits, Width::Double) if f64::from_bits(bits).is_nan() => JAVA_DOUBLE_NAN,
                (word, _) => word,
            };
            self.set(start + header + bytes * number, &word.to_le_bytes()[..bytes]);
        }
    }

    /// Returns the word of a value in the row or array at `parent`, and appends the rest of it.
    fn write_value(&mut self, values: &KeyValues, at: usize, parent: usize) -> u64 {
        let start = self.len;
        match values {
            KeyValues::Longs(longs) => return longs[at],
            KeyValues::Words(_, words) => return words.get(at),
            KeyValues::Strings(strings) => {
                let string = strings.get(at);
                if string.len() <= MAX_INLINE_LEN {
                    return inline_word(short_word(string), string.len() as u32);
                }
                self.append_zeros(string.len());
                self.set(start, string);
            }
            KeyValues::LongDecimals(decimals) => {
                let (bytes, len) = long_decimal_bytes(decimals.get(at));
                return self.append(&bytes, len, parent);
            }
            KeyValues::FineTimestamps(timestamps) => {
                let time = timestamps.get(at);
                return self.append(&time.millis.to_le_bytes(), time.nanos_of_milli, parent);
            }
            KeyValues::Arrays(ranges, elements) => self.write_array(elements, ranges.get(at)),
            KeyValues::Maps(ranges, entries) => {
                let [keys, values] = &**entries;
                self.append_zeros(4);
                self.write_array(keys, ranges.get(at));
                let keys_len = self.len - start - 4;
                self.set(start, &(keys_len as u32).to_le_bytes());
                self.write_array(values, ranges.get(at));
            }
            KeyValues::Rows(fields) => self.write_row(fields, at, false),
        }
        let len = self.len - start;
        self.append_zeros(len.next_multiple_of(8) - len);
        pointer_word((start - parent) as u32, len as u32)
    }

    /// Appends whole words, and returns a word that points at them and has `low` in its low half.
    fn append(&mut self, bytes: &[u8], low: u32, parent: usize) -> u64 {
        let start = self.len;
        self.append_zeros(bytes.len());
        self.set(start, bytes);
        pointer_word((start - parent) as u32, low)
    }

    #[inline]
    fn append_zeros(&mut self, len: usize) {
        self.len += len;
        if self.len > self.bytes.len() {
            self.bytes.resize(self.len, 0);
        }
    }

    #[inline]
    fn set(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
    }

    fn set_bit(&mut self, start: usize, bit: usize) {
        self.bytes[start + bit / 8] |= 1 << (bit % 8);
    }
}

/// The hash of a row of one BIGINT that is not null: a header of zeros, and the value.
pub(super) fn hash_bigint(value: i64) -> u32 {
    murmur::finish(murmur::mix_word(murmur::mix_word(murmur::ROW_SEED, 0), value as u64), 16)
}

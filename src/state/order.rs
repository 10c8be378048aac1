//! Puts the values of a column in Flink's order.

use std::cmp::Ordering;

use arrow_schema::{DataType, IntervalUnit};

use super::list::{sort_key, sorted_number};
use super::row::Row;
use crate::column::{JAVA_DOUBLE_NAN, JAVA_FLOAT_NAN, value_type};

/// Whether a type has an order in SQL. The others have some order too, which serves DISTINCT.
pub(crate) fn is_ordered(data_type: &DataType) -> bool {
    use DataType::*;
    let data_type = value_type(data_type);
    let unordered =
        matches!(data_type, Float16 | Interval(IntervalUnit::DayTime | IntervalUnit::MonthDayNano));
    !unordered && !data_type.is_nested()
}

const NAN_32: i64 = JAVA_FLOAT_NAN as i64;
const NAN_64: i64 = JAVA_DOUBLE_NAN as i64;

/// The order of one type. A value is given as its bytes in a row, or as a row of its own, and is not
/// null. Its *sort key* rises with it, and stays the same if its column is widened.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Signed {
        unused_bits: u32,
    },
    Unsigned,
    /// In the order of Java's `compareTo`: -0.0 before 0.0, and one NaN after all else.
    Float32,
    Float64,
    /// Signed numbers of two or four words. Those beyond 64 bits share a sort key.
    Wide,
    /// By the bytes after the length that a string starts with. The first 8 are the sort key.
    Bytes,
}

/// Reverses the negative floats, so that their bits sort as integers. It is its own inverse.
fn flip_negative(bits: i64, magnitude: i64) -> i64 {
    bits ^ (bits >> 63 & magnitude)
}

/// The first 8 bytes, followed by zeros if there are fewer.
#[inline]
fn first_bytes(bytes: &[u8]) -> [u8; 8] {
    bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    })
}

/// The signed number in a word whose upper bits are unused.
#[inline(always)]
pub(crate) fn sign_extended(word: u64, unused_bits: u32) -> i64 {
    (word << unused_bits) as i64 >> unused_bits
}

/// The word of such a number, which is cut to fit.
#[inline(always)]
pub(crate) fn narrowed(number: i64, unused_bits: u32) -> u64 {
    number as u64 & u64::MAX >> unused_bits
}

impl Order {
    pub fn of(data_type: &DataType) -> Self {
        use DataType::*;
        match value_type(data_type) {
            Float32 => Self::Float32,
            Float64 => Self::Float64,
            Boolean | UInt8 | UInt16 | UInt32 | UInt64 => Self::Unsigned,
            // A short decimal fills its word, whatever its width in Arrow.
            Decimal32(p, _) | Decimal64(p, _) | Decimal128(p, _) | Decimal256(p, _) => {
                if *p <= 18 {
                    Self::Signed { unused_bits: 0 }
                } else {
                    Self::Wide
                }
            }
            other => match other.primitive_width() {
                Some(width @ ..=8) => Self::Signed { unused_bits: 64 - 8 * width as u32 },
                Some(_) => Self::Wide,
                None => Self::Bytes,
            },
        }
    }

    /// Whether values with the same sort key are equal.
    #[inline(always)]
    pub fn is_narrow(self) -> bool {
        !matches!(self, Self::Wide | Self::Bytes)
    }

    #[inline(always)]
    fn narrow_sort_key(self, word: u64) -> u64 {
        sort_key(match self {
            Self::Signed { unused_bits } => sign_extended(word, unused_bits),
            Self::Float32 if f32::from_bits(word as u32).is_nan() => NAN_32,
            Self::Float32 => flip_negative((word as i32).into(), i32::MAX.into()),
            Self::Float64 if f64::from_bits(word).is_nan() => NAN_64,
            Self::Float64 => flip_negative(word as i64, i64::MAX),
            _ => return word,
        })
    }

    #[inline]
    pub fn sort_key(self, value: &[u8]) -> u64 {
        match self {
            Self::Bytes => u64::from_be_bytes(first_bytes(value.get(4..).unwrap_or_default())),
            Self::Wide => {
                let low = i64::from_le_bytes(first_bytes(value));
                let fits = value[8..].iter().all(|&byte| byte == (low >> 63) as u8);
                let is_negative = value[value.len() - 1] >= 0x80;
                sort_key(if fits {
                    low
                } else if is_negative {
                    i64::MIN
                } else {
                    i64::MAX
                })
            }
            _ => self.narrow_sort_key(u64::from_le_bytes(first_bytes(value))),
        }
    }

    #[inline]
    pub fn compare(self, a: &[u8], b: &[u8]) -> Ordering {
        match self {
            Self::Bytes => a.get(4..).cmp(&b.get(4..)).then_with(|| a.cmp(b)),
            Self::Wide => {
                let sign = |value: &[u8]| value[value.len() - 1] as i8;
                sign(a).cmp(&sign(b)).then_with(|| a.iter().rev().cmp(b.iter().rev()))
            }
            _ => self.sort_key(a).cmp(&self.sort_key(b)),
        }
    }

    /// As [`Self::sort_key`], in the order of `ORDER BY`, where -0.0 ties with 0.0.
    #[inline]
    pub fn sort_key_in_sql(self, value: &[u8]) -> u64 {
        let word = self.sort_key(value);
        word + u64::from(matches!(self, Self::Float32 | Self::Float64) && word == sort_key(-1))
    }

    /// As [`Self::compare`], in the order of `ORDER BY`.
    #[inline]
    pub fn compare_in_sql(self, a: &[u8], b: &[u8]) -> Ordering {
        match self.is_narrow() {
            true => self.sort_key_in_sql(a).cmp(&self.sort_key_in_sql(b)),
            false => self.compare(a, b),
        }
    }

    /// The bytes of the value in a row of one column.
    #[inline(always)]
    fn value(self, row: Row<'_>) -> &[u8] {
        if self == Self::Bytes { row.blob } else { bytemuck::cast_slice(&row.words[1..]) }
    }

    /// As [`Self::sort_key`], for a row of one column.
    #[inline(always)]
    pub fn row_sort_key(self, row: Row) -> u64 {
        if self.is_narrow() {
            self.narrow_sort_key(row.words[1])
        } else {
            self.sort_key(self.value(row))
        }
    }

    /// As [`Self::compare`], for rows of one column.
    #[inline(always)]
    pub fn compare_rows(self, a: Row, b: Row) -> Ordering {
        match self.is_narrow() {
            true => self.row_sort_key(a).cmp(&self.row_sort_key(b)),
            false => self.compare(self.value(a), self.value(b)),
        }
    }

    /// SQL's `<`, which Flink's MIN and MAX use where they need not retract: nothing is less or
    /// greater than NaN, and -0.0 is not less than 0.0.
    #[inline(always)]
    pub fn is_less_in_sql(self, a: Row, b: Row) -> bool {
        match self.is_narrow() {
            true => self.is_word_less_in_sql(self.row_sort_key(a), self.row_sort_key(b)),
            false => self.compare_rows(a, b).is_lt(),
        }
    }

    /// The same for the sort keys of a narrow type.
    #[inline(always)]
    pub fn is_word_less_in_sql(self, a: u64, b: u64) -> bool {
        let nan = match self {
            Self::Float32 => NAN_32,
            Self::Float64 => NAN_64,
            _ => return a < b,
        };
        let [a, b] = [a, b].map(sorted_number);
        a < b && b != nan && (a, b) != (-1, 0)
    }

    /// The word in a row of the narrow value that has this sort key.
    #[inline(always)]
    pub fn word_with(self, sort_key: u64) -> u64 {
        let number = sorted_number(sort_key);
        match self {
            Self::Signed { unused_bits } => narrowed(number, unused_bits),
            Self::Float32 => (flip_negative(number, i32::MAX.into()) as u32).into(),
            Self::Float64 => flip_negative(number, i64::MAX) as u64,
            _ => sort_key,
        }
    }

    /// The one form that all NaNs take in a row of one column, if `row` holds a NaN.
    #[inline(always)]
    pub fn canonical_nan(self, row: Row) -> Option<Row<'static>> {
        let words: &[u64] = match self {
            Self::Float32 if f32::from_bits(row.words[1] as u32).is_nan() => {
                &[Row::VALUE, NAN_32 as u64]
            }
            Self::Float64 if f64::from_bits(row.words[1]).is_nan() => &[Row::VALUE, NAN_64 as u64],
            _ => return None,
        };
        Some(Row { words, blob: &[] })
    }
}

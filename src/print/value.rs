//! Writes one value of any type.

use std::fmt::{Display, Write};

use arrow_array::ArrowPrimitiveType;
use arrow_array::types::Float16Type;
use arrow_buffer::i256;
use arrow_schema::{DataType, FieldRef, IntervalUnit, TimeUnit};

use super::number::{JavaDecimal, JavaFloat};
use super::temporal::{self, Date, DateTime, Time};
use super::text::write_text;
use crate::calendar::{NANOS_PER_SECOND, per_second};
use crate::column::{Value, value_type};
use crate::error::{Error, Result};

/// The most text that one record may give. An encoded column can stand for far more than it holds.
const MAX_TEXT_BYTES: usize = 1 << 30;

/// Refuses to let `out` grow by `more` bytes past the limit.
pub(super) fn check_size(out: &str, more: usize) -> Result<()> {
    if out.len().saturating_add(more) > MAX_TEXT_BYTES {
        return Err(Error::limit_exceeded(format!(
            "the record's text is longer than {MAX_TEXT_BYTES} bytes: print fewer rows at a time"
        )));
    }
    Ok(())
}

pub(super) fn write_value(out: &mut String, data_type: &DataType, value: Value) -> Result<()> {
    use DataType::*;
    match (value_type(data_type), value) {
        (_, Value::Null) => put(out, "null"),
        (_, Value::Boolean(value)) => put(out, value),
        (data_type, Value::Fixed(bytes)) => write_fixed(out, data_type, bytes),
        (Utf8 | LargeUtf8 | Utf8View, Value::Bytes(bytes)) => {
            check_size(out, bytes.len()).map(|()| write_text(out, bytes))
        }
        (_, Value::Bytes(bytes)) => {
            write_all(out, ["[", "]"], bytes, |out, &byte| put(out, byte as i8))
        }
        (
            List(item)
            | LargeList(item)
            | ListView(item)
            | LargeListView(item)
            | FixedSizeList(item, _),
            Value::List(items, rows),
        ) => write_all(out, ["[", "]"], rows, |out, row| {
            write_value(out, item.data_type(), items.get(row))
        }),
        // Flink prints entries in the order of a Java HashMap; here they keep their own.
        (Map(entry, _), Value::List(entries, rows)) => {
            write_all(out, ["{", "}"], rows, |out, row| write_entry(out, entry, entries.get(row)))
        }
        // A nested row has a kind in Flink too, which is always `+I`.
        (Struct(fields), Value::Struct(columns, row)) => {
            write_all(out, ["+I[", "]"], fields.iter().zip(columns), |out, (field, column)| {
                write_value(out, field.data_type(), column.get(row))
            })
        }
        (Union(fields, _), Value::Union(index, column, row)) => {
            write_value(out, fields[index].1.data_type(), column.get(row))
        }
        (other, _) => Err(cannot_print(other)),
    }
}

fn write_entry(out: &mut String, entry: &FieldRef, value: Value) -> Result<()> {
    match (entry.data_type(), value) {
        (DataType::Struct(fields), Value::Struct([key, value], row)) => {
            write_value(out, fields[0].data_type(), key.get(row))?;
            out.push('=');
            write_value(out, fields[1].data_type(), value.get(row))
        }
        (other, _) => Err(cannot_print(other)),
    }
}

fn write_all<T>(
    out: &mut String,
    [open, close]: [&str; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut String, T) -> Result<()>,
) -> Result<()> {
    out.push_str(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push_str(", ");
        }
        write(out, item)?;
    }
    put(out, close)
}

fn write_fixed(out: &mut String, data_type: &DataType, bytes: &[u8]) -> Result<()> {
    use DataType::*;
    match data_type {
        Int8 | Int16 | Int32 | Int64 => put(out, signed(bytes)),
        UInt8 | UInt16 | UInt32 | UInt64 => put(out, u64::from_le_bytes(widen(bytes, 0))),
        Float16 => {
            let half = <Float16Type as ArrowPrimitiveType>::Native::from_le_bytes(widen(bytes, 0));
            put(out, JavaFloat(half.to_f32()))
        }
        Float32 => put(out, JavaFloat(f32::from_le_bytes(widen(bytes, 0)))),
        Float64 => put(out, JavaFloat(f64::from_le_bytes(widen(bytes, 0)))),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            put(
                out,
                JavaDecimal {
                    unscaled: i256::from_le_bytes(widen(bytes, sign(bytes))),
                    scale: *scale,
                },
            )
        }
        Date32 => put(out, Date(signed(bytes))),
        Date64 => put(out, Date(signed(bytes).div_euclid(86_400_000))),
        Time32(unit) | Time64(unit) => put(out, Time::of_day(nanos(bytes, *unit))?),
        Timestamp(unit, zone) => {
            put(out, DateTime { nanos: nanos(bytes, *unit), instant: zone.is_some() })
        }
        Duration(unit) => put(out, temporal::Duration(nanos(bytes, *unit))),
        Interval(IntervalUnit::YearMonth) => {
            put(out, temporal::Interval { months: signed(bytes), days: 0, nanos: 0 })
        }
        Interval(IntervalUnit::DayTime) => {
            let days = 86_400 * nanos(&bytes[..4], TimeUnit::Second);
            put(out, temporal::Duration(days + nanos(&bytes[4..], TimeUnit::Millisecond)))
        }
        Interval(IntervalUnit::MonthDayNano) => {
            let [months, days, nanos] = [0..4, 4..8, 8..16].map(|part| signed(&bytes[part]));
            put(out, temporal::Interval { months, days, nanos })
        }
        other => Err(cannot_print(other)),
    }
}

fn put(out: &mut String, value: impl Display) -> Result<()> {
    write!(out, "{value}").map_err(|_| Error::internal("a value could not be formatted"))?;
    check_size(out, 0)
}

fn cannot_print(data_type: &DataType) -> Error {
    Error::unsupported(format!("cannot print the type {data_type}"))
}

/// Little-endian `bytes`, followed by `fill`.
fn widen<const N: usize>(bytes: &[u8], fill: u8) -> [u8; N] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(fill))
}

/// The byte that extends a two's complement number.
fn sign(bytes: &[u8]) -> u8 {
    if bytes.last().is_some_and(|&high| high >= 0x80) { 0xff } else { 0 }
}

fn signed(bytes: &[u8]) -> i64 {
    i64::from_le_bytes(widen(bytes, sign(bytes)))
}

fn nanos(bytes: &[u8], unit: TimeUnit) -> i128 {
    i128::from(signed(bytes)) * i128::from(NANOS_PER_SECOND / per_second(unit))
}

//! `JSON_STRING`, `JSON_ARRAY` and `JSON_OBJECT`, which write SQL values as JSON.

use std::fmt::Write;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_buffer::i256;
use base64::Engine;

use super::value::{big_decimal, write_float, write_list};
use crate::calendar::{Day, NANOS_PER_SECOND, SECONDS_PER_DAY};
use crate::function::kernel::*;
use crate::function::string::encoding::BASE64;
use crate::function::version::{self, Version};
use crate::json::write_string;
use crate::print::{JavaDecimal, JavaFloat};

/// Writes the value at an index of one array.
type Writer<'a> = Box<dyn Fn(usize, &mut String) -> Result<()> + 'a>;

/// `None` stands for text that is JSON already.
fn writer<'a>(
    array: &'a dyn Array,
    of: Option<&'a SqlType>,
    version: Version,
) -> Result<Writer<'a>> {
    let write = match of {
        None => scalar(array, |json: &str, out| out.push_str(json))?,
        Some(SqlType { kind: TypeKind::Null, .. }) => Box::new(|_, _: &mut String| Ok(())),
        Some(of) => present(array, of, version)?,
    };
    Ok(Box::new(move |index, out| match is_null(array, index) {
        true => {
            out.push_str("null");
            Ok(())
        }
        false => write(index, out),
    }))
}

fn is_null(array: &dyn Array, index: usize) -> bool {
    array.is_null(index) || array.data_type().is_null()
}

fn scalar<'a, T: Value<'a> + 'a>(
    array: &'a dyn Array,
    write: impl Fn(T, &mut String) + 'a,
) -> Result<Writer<'a>> {
    let values =
        T::values(array).ok_or_else(|| refuse("an operand has another type than stated"))?;
    Ok(Box::new(move |index, out| T::read(&values, index).map(|value| write(value, out))))
}

fn present<'a>(array: &'a dyn Array, of: &'a SqlType, version: Version) -> Result<Writer<'a>> {
    match &of.kind {
        _ if of.is_text() => scalar(array, write_string),
        _ if of.is_binary() => {
            scalar(array, |it: &[u8], out| write_string(&BASE64.encode(it), out))
        }
        _ if of.is_integer() => scalar(array, |it: i64, out| _ = write!(out, "{it}")),
        TypeKind::Boolean => scalar(array, |it: bool, out| _ = write!(out, "{it}")),
        TypeKind::Float if version == Version::Flink2_3 => {
            scalar(array, |it: f32, out| write_as_decimal(it.into(), out))
        }
        TypeKind::Double if version == Version::Flink2_3 => scalar(array, write_as_decimal),
        TypeKind::Decimal(_, scale) if version == Version::Flink2_3 => scalar(array, |it, out| {
            let decimal = JavaDecimal { unscaled: i256::from_i128(it), scale: *scale as i8 };
            _ = write!(out, "{decimal}");
        }),
        TypeKind::Float => {
            scalar(array, |it: f32, out| write_float(&JavaFloat(it).to_string(), out))
        }
        TypeKind::Double => {
            scalar(array, |it: f64, out| write_float(&JavaFloat(it).to_string(), out))
        }
        TypeKind::Decimal(_, scale) => {
            scalar(array, |it, out| write_decimal(it, *scale as i8, out))
        }
        TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_) => {
            scalar(array, |it, out| write_timestamp(it, of, out))
        }
        TypeKind::Array(element) => {
            let list = array.as_list::<i32>();
            let element = writer(list.values(), Some(element), version)?;
            Ok(Box::new(move |index, out| {
                write_list("[]", span(list.offsets(), index), out, &element)
            }))
        }
        TypeKind::Map(key, _) | TypeKind::Multiset(key) if key.is_text() => map(array, of, version),
        TypeKind::Row(fields) => {
            let columns = fields.iter().zip(array.as_struct().columns());
            let members =
                columns.map(|((name, of), it)| Ok((name.as_str(), writer(it, Some(of), version)?)));
            let members = members.collect::<Result<Vec<_>>>()?;
            Ok(Box::new(move |index, out| {
                write_object(
                    members.iter().map(|(name, write)| (*name, write, index)).collect(),
                    out,
                )
            }))
        }
        other => Err(refuse(format!("Flink writes no {other} as JSON"))),
    }
}

fn span(offsets: &[i32], index: usize) -> std::ops::Range<usize> {
    offsets[index] as usize..offsets[index + 1] as usize
}

fn map<'a>(array: &'a dyn Array, of: &'a SqlType, version: Version) -> Result<Writer<'a>> {
    let map = array.as_map();
    let names = <&str>::values(map.keys()).ok_or_else(|| refuse("a map's keys are not text"))?;
    let values = writer(map.values(), of.children().last(), version)?;
    Ok(Box::new(move |index, out| {
        let members = span(map.offsets(), index)
            .map(|at| Ok((<&str as Value>::read(&names, at)?, &values, at)));
        write_object(members.collect::<Result<_>>()?, out)
    }))
}

/// The names are sorted as Java sorts strings, and the last of two equal ones wins.
fn write_object(mut members: Vec<(&str, &Writer, usize)>, out: &mut String) -> Result<()> {
    members.reverse();
    members.sort_by(|left, right| left.0.encode_utf16().cmp(right.0.encode_utf16()));
    members.dedup_by_key(|member| member.0);
    write_list("{}", members, out, |(name, write, index), out| {
        write_string(name, out);
        out.push(':');
        write(index, out)
    })
}

/// Flink 2.3 makes a `BigDecimal` of each float that is finite.
fn write_as_decimal(number: f64, out: &mut String) {
    let shown = JavaFloat(number).to_string();
    let decimal = number.is_finite().then(|| big_decimal(&shown).ok()).flatten();
    write_float(&decimal.unwrap_or(shown), out);
}

/// Flink 1.20 strips the zeros at the end, so that 100 becomes `1E+2`.
fn write_decimal(mut unscaled: i128, mut scale: i8, out: &mut String) {
    while unscaled != 0 && unscaled % 10 == 0 {
        (unscaled, scale) = (unscaled / 10, scale - 1);
    }
    let scale = if unscaled == 0 { 0 } else { scale };
    let _ = write!(out, "{}", JavaDecimal { unscaled: i256::from_i128(unscaled), scale });
}

fn write_timestamp(units: i64, of: &SqlType, out: &mut String) {
    let per_second = of.units_per_second();
    let seconds = units.div_euclid(per_second);
    let Day { year, month, day_of_month, .. } =
        Day::after_1970(seconds.div_euclid(SECONDS_PER_DAY));
    let sign = match year {
        ..0 => "-",
        0..10_000 => "",
        _ => "+",
    };
    let (year, time) = (year.abs(), seconds.rem_euclid(SECONDS_PER_DAY));
    let (hour, minute, second) = (time / 3600, time / 60 % 60, time % 60);
    let fraction =
        format!(".{:09}", units.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second));
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    let zone = if matches!(of.kind, TypeKind::TimestampLtz(_)) { "Z" } else { "" };
    let _ = write!(out, "\"{sign}{year:04}-{month:02}-{day_of_month:02}");
    let _ = write!(out, "T{hour:02}:{minute:02}:{second:02}{fraction}{zone}\"");
}

/// The type of each operand. There is none for a call that makes JSON, which is not quoted again.
fn operand_types(call: &Call) -> Vec<Option<SqlType>> {
    let makes_json = |index| {
        let inner = call.expression(index).and_then(|it| it.as_call());
        inner
            .is_some_and(|(name, _)| matches!(version::split(name).0, "JSON_OBJECT" | "JSON_ARRAY"))
    };
    (0..call.len()).map(|index| (!makes_json(index)).then(|| call.operand(index).clone())).collect()
}

/// An operand, and how to write it.
struct Column<'a> {
    operand: &'a Operand,
    write: Writer<'a>,
}

impl Column<'_> {
    /// Where the row's value is, unless it is a null that is to be left out.
    fn index(&self, row: usize, keeps_nulls: bool) -> Option<usize> {
        Some(self.operand.index(row)).filter(|it| keeps_nulls || !is_null(&self.operand.array, *it))
    }
}

fn columns<'a>(
    operands: &Operands<'a>,
    types: &'a [Option<SqlType>],
    version: Version,
) -> Result<Vec<Column<'a>>> {
    let column = |(index, of): (usize, &'a Option<SqlType>)| {
        let operand = operands.get(index);
        Ok(Column { operand, write: writer(&operand.array, of.as_ref(), version)? })
    };
    types.iter().enumerate().map(column).collect()
}

/// Takes `NULL ON NULL` or `ABSENT ON NULL` out of a call.
fn keeps_nulls(call: &mut Call) -> Result<bool> {
    let keeps = match call.symbol(0) {
        Some("NULL") => true,
        Some("ABSENT") => false,
        _ => return Err(refuse("it does not say what becomes of a null")),
    };
    call.remove(0);
    Ok(keeps)
}

fn written(write: impl FnOnce(&mut String) -> Result<()>) -> Result<String> {
    let mut out = String::new();
    write(&mut out).map(|()| out)
}

pub(super) fn string(call: &mut Call) -> Result<Kernel> {
    call.arity(1..=1)?;
    let types = operand_types(call);
    let version = call.version();
    kernel(move |operands| {
        let column = columns(operands, &types, version)?.remove(0);
        operands.each_row(|row| {
            column.index(row, false).map(|at| written(|out| (column.write)(at, out))).transpose()
        })
    })
}

pub(super) fn array(call: &mut Call) -> Result<Kernel> {
    let (keeps_nulls, types) = (keeps_nulls(call)?, operand_types(call));
    let version = call.version();
    kernel(move |operands| {
        let columns = columns(operands, &types, version)?;
        operands.each_row(|row| {
            let kept =
                columns.iter().filter_map(|it| Some((&it.write, it.index(row, keeps_nulls)?)));
            written(|out| write_list("[]", kept, out, |(write, at), out| write(at, out))).map(Some)
        })
    })
}

pub(super) fn object(call: &mut Call) -> Result<Kernel> {
    let (keeps_nulls, types) = (keeps_nulls(call)?, operand_types(call));
    if !types.len().is_multiple_of(2) {
        return Err(refuse("a key has no value"));
    }
    let version = call.version();
    kernel(move |operands| {
        let names = (0..operands.len()).step_by(2).map(|index| operands.reader::<&str>(index));
        let (names, columns) =
            (names.collect::<Result<Vec<_>>>()?, columns(operands, &types, version)?);
        operands.each_row(|row| {
            let mut members = Vec::with_capacity(names.len());
            for (name, value) in names.iter().zip(columns.iter().skip(1).step_by(2)) {
                if let Some(index) = value.index(row, keeps_nulls) {
                    let name = name.get(row)?.ok_or_else(|| fail("a key is null"))?;
                    members.push((name, &value.write, index));
                }
            }
            written(|out| write_object(members, out)).map(Some)
        })
    })
}

//! Casts from and to the temporal types.

use std::fmt::Write;

use super::strict::Formatter;
use super::{MILLIS_PER_DAY, Moment, Unit, map_moments, plain, zone};
use crate::calendar::Day;
use crate::function::kernel::TypeKind::*;
use crate::function::kernel::*;
use crate::function::version::Version;

pub fn cast(call: &mut Call) -> Result<Kernel> {
    let (from, to) = (call.operand(0), call.result());
    match (&from.kind, &to.kind) {
        (_, Char(_) | VarChar(_)) => to_text(call),
        (Char(_) | VarChar(_), Date) => kernel(|it| {
            it.map(|text: &str| {
                plain::date(text)?.ok_or_else(|| fail("it is not a date")).map(Some)
            })
        }),
        (Char(_) | VarChar(_), Time(_)) => {
            let (version, step) = (call.version(), time_step(call));
            kernel(move |it| {
                it.map(|text: &str| {
                    let time =
                        plain::time(text, version).ok_or_else(|| fail("it is not a time"))?;
                    Ok(Some(time - time % step))
                })
            })
        }
        (Char(_) | VarChar(_), Timestamp(_) | TimestampLtz(_)) => {
            let (convert, unit) = (conversion(call), Unit::of(to));
            kernel(move |it| {
                map_moments(it, unit, |text: &str| {
                    let time = Formatter::of_casts().parse(text);
                    Ok(Some(convert(time.map_err(|_| fail("it is not a timestamp"))?)))
                })
            })
        }
        (Time(own), Time(digits)) if digits < own => {
            let step = time_step(call);
            kernel(move |it| it.map(|time: i32| Ok(Some(time - time % step)))).map(Kernel::total)
        }
        (Time(_), Time(_)) => Ok(Kernel::identity()),
        (Timestamp(_) | TimestampLtz(_), Date | Time(_))
        | (Date | Time(_) | Timestamp(_) | TimestampLtz(_), Timestamp(_) | TimestampLtz(_)) => {
            let (convert, from, to) = (conversion(call), Unit::of(from), Unit::of(to));
            kernel(move |it| map_moments(it, to, |time: i64| Ok(Some(convert(from.read(time))))))
        }
        (YearMonthInterval | DayTimeInterval, Int | BigInt)
        | (TinyInt | SmallInt | Int | BigInt, YearMonthInterval | DayTimeInterval) => {
            same_count(to)
        }
        (Int, Date) if call.legacy_cast() => same_count(to),
        _ => Err(refuse("there is no such cast")),
    }
}

/// The digits that a cast to TIME keeps. Flink 1.20 keeps milliseconds, whatever the type says.
fn time_digits(call: &Call) -> u8 {
    match (call.version(), &call.result().kind) {
        (Version::Flink2_3, &Time(digits)) => digits.min(3),
        _ => 3,
    }
}

/// The milliseconds of the last of those digits.
fn time_step(call: &Call) -> i32 {
    10_i32.pow(3 - u32::from(time_digits(call)))
}

/// Takes a time of the operand's type to the zone and the digits of the result's.
fn conversion(call: &Call) -> impl Fn(Moment) -> Moment + Send + Sync + use<> {
    let is_instant = |it: &SqlType| matches!(it.kind, TimestampLtz(_));
    let instants = (is_instant(call.operand(0)), is_instant(call.result()));
    let digits = match call.result().kind {
        Timestamp(digits) | TimestampLtz(digits) => digits,
        _ => time_digits(call),
    };
    let zone = call.zone().clone();
    move |time| {
        let offset = match instants {
            (true, false) => zone::offset(&zone, time.seconds),
            (false, true) => -zone::offset_of_local(&zone, time.seconds),
            _ => 0,
        };
        time.plus(offset).truncated(digits)
    }
}

/// Plans have it between an interval and its count of months or milliseconds.
pub fn reinterpret(call: &mut Call) -> Result<Kernel> {
    // A second operand asks for a check of the range, which Flink does not make.
    call.remove(1);
    let (from, to) = (call.operand(0), call.result());
    match (&from.kind, &to.kind) {
        _ if from.kind == to.kind => Ok(Kernel::identity()),
        (Date | Time(_) | YearMonthInterval, Int | BigInt)
        | (Int, Date | Time(_) | YearMonthInterval)
        | (DayTimeInterval | Timestamp(1..=3), BigInt)
        | (BigInt, DayTimeInterval | Timestamp(3)) => same_count(to),
        _ => Err(other_types()),
    }
}

fn same_count(to: &SqlType) -> Result<Kernel> {
    let kernel = match to.kind {
        BigInt | DayTimeInterval | Timestamp(_) => {
            kernel(|it| it.map(|count: i64| Ok(Some(count))))
        }
        _ => kernel(|it| it.map(|count: i64| Ok(Some(count as i32)))),
    };
    kernel.map(Kernel::total)
}

fn to_text(call: &Call) -> Result<Kernel> {
    let from = call.operand(0);
    let (kind, unit, zone) = (from.kind.clone(), Unit::of(from), call.zone().clone());
    // Flink 1.20 also writes the digits that a timestamp has beyond those of its type.
    let most_digits = match (call.version(), &kind) {
        (Version::Flink2_3, &(Timestamp(digits) | TimestampLtz(digits))) => Some(digits),
        _ => None,
    };
    kernel(move |it| {
        it.map_text(|count: i64, text| {
            let time = unit.read(count);
            let time = most_digits.map_or(time, |digits| time.truncated(digits));
            let sign = if count < 0 { '-' } else { '+' };
            let length = count.unsigned_abs();
            let written = match kind {
                Date => write_date(text, count),
                Time(digits) => write_time(text, count.unsigned_abs(), digits.min(3)),
                Timestamp(digits) => write_timestamp(text, time, digits),
                TimestampLtz(digits) => {
                    write_timestamp(text, time.plus(zone::offset(&zone, time.seconds)), digits)
                }
                YearMonthInterval => write!(text, "{sign}{}-{:02}", length / 12, length % 12),
                _ => {
                    let day = MILLIS_PER_DAY as u64;
                    write!(text, "{sign}{} ", length / day)
                        .and_then(|()| write_time(text, length % day, 0))
                        .and_then(|()| write!(text, ".{:03}", length % 1000))
                }
            };
            Ok(written.is_ok())
        })
    })
}

fn write_date(text: &mut String, days: i64) -> std::fmt::Result {
    let Day { year, month, day_of_month, .. } = Day::after_1970(days);
    let sign = if year < 0 { "-" } else { "" };
    write!(text, "{sign}{:04}-{month:02}-{day_of_month:02}", year.abs())
}

/// A fraction has at most `digits` digits, and ends in a zero only if that is all it has.
fn write_time(text: &mut String, millis: u64, digits: u8) -> std::fmt::Result {
    let seconds = millis / 1000;
    write!(text, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    if digits > 0 {
        let fraction = format!("{:03}", millis % 1000);
        let length = fraction.trim_end_matches('0').len().clamp(1, digits.into());
        write!(text, ".{}", &fraction[..length])?;
    }
    Ok(())
}

fn write_timestamp(text: &mut String, time: Moment, digits: u8) -> std::fmt::Result {
    write_date(text, time.days())?;
    text.push(' ');
    write_time(text, time.milli_of_day() as u64, 0)?;
    let point = text.len();
    write!(text, ".{:09}", time.nanos)?;
    let length = (text.trim_end_matches('0').len() - point - 1).max(digits.min(9).into());
    text.truncate(if length == 0 { point } else { point + 1 + length });
    Ok(())
}

//! `EXTRACT`, and `FLOOR` and `CEIL` to a unit.

use jiff::tz::TimeZone;

use super::{MILLIS_PER_DAY, Moment, Unit, julian, map_moments, zone};
use crate::calendar::{Day, first_of_month, weekday};
use crate::error::Error;
use crate::function::kernel::TypeKind::*;
use crate::function::kernel::*;

pub fn extract(call: &mut Call) -> Result<Kernel> {
    let name = call.symbol(0).ok_or_else(other_types)?;
    call.remove(0);
    let of = call.operand(0);
    let (unit, zone) = (Unit::of(of), zone_of(call));
    let kernel = match of.kind {
        YearMonthInterval | DayTimeInterval | Time(_) => {
            let field = field_of_length(name, of).ok_or_else(|| other_unit(name))?;
            kernel(move |it| it.map(|length: i64| Ok(Some(field(length)))))
        }
        Date | Timestamp(_) | TimestampLtz(_) => {
            let field = field_of_moment(name).ok_or_else(|| other_unit(name))?;
            kernel(move |it| {
                it.map(|time: i64| {
                    let time = unit.read(time);
                    Ok(Some(field(time.plus(offset(zone.as_ref(), time)))))
                })
            })
        }
        _ => Err(other_types()),
    };
    kernel.map(Kernel::total)
}

fn other_unit(name: &str) -> Error {
    refuse(format!("it does not take the unit {name} for this type"))
}

/// The zone in which the first operand has its fields, if that is an instant.
fn zone_of(call: &Call) -> Option<TimeZone> {
    matches!(call.operand(0).kind, TimestampLtz(_)).then(|| call.zone().clone())
}

fn offset(zone: Option<&TimeZone>, time: Moment) -> i64 {
    zone.map_or(0, |zone| zone::legacy_offset(zone, time.seconds))
}

fn field_of_length(name: &str, of: &SqlType) -> Option<fn(i64) -> i64> {
    Some(match (name, of.kind == YearMonthInterval) {
        ("MILLENNIUM", true) => |months| months / 12_000,
        ("CENTURY", true) => |months| months / 1200,
        ("YEAR", true) => |months| months / 12,
        ("QUARTER", true) => |months| (months % 12 - 1) / 3 + 1,
        ("MONTH", true) => |months| months % 12,
        ("DAY", false) if of.kind == DayTimeInterval => |millis| millis / MILLIS_PER_DAY,
        ("HOUR", false) => |millis| millis / 3_600_000 % 24,
        ("MINUTE", false) => |millis| millis / 60_000 % 60,
        ("SECOND", false) => |millis| millis / 1000 % 60,
        ("MILLISECOND", false) => |millis| millis % 1000,
        _ => return None,
    })
}

fn field_of_moment(name: &str) -> Option<fn(Moment) -> i64> {
    fn day(time: Moment) -> Day {
        Day::after_1970(time.days())
    }
    /// An ISO week belongs to the year of its Thursday.
    fn thursday(time: Moment) -> Day {
        Day::after_1970(time.days() + 3 - weekday(time.days() - 1))
    }
    /// There is no century 0.
    fn ordinal(year: i64, years: i64) -> i64 {
        (if year > 0 { year + years - 1 } else { year - years + 1 }) / years
    }
    Some(match name {
        "MILLENNIUM" => |time| ordinal(day(time).year, 1000),
        "CENTURY" => |time| ordinal(day(time).year, 100),
        "DECADE" => |time| day(time).year / 10,
        "YEAR" => |time| day(time).year,
        "ISOYEAR" => |time| thursday(time).year,
        "QUARTER" => |time| (i64::from(day(time).month) + 2) / 3,
        "MONTH" => |time| day(time).month.into(),
        "WEEK" => |time| (i64::from(thursday(time).day_of_year) + 6) / 7,
        "DAY" => |time| day(time).day_of_month.into(),
        "DOY" => |time| day(time).day_of_year.into(),
        "DOW" => |time| weekday(time.days()) + 1,
        "ISODOW" => |time| weekday(time.days() - 1) + 1,
        "HOUR" => |time| time.milli_of_day() / 3_600_000,
        "MINUTE" => |time| time.milli_of_day() / 60_000 % 60,
        "SECOND" => |time| time.seconds.rem_euclid(60),
        "MILLISECOND" => |time| (time.nanos / 1_000_000).into(),
        "MICROSECOND" => |time| (time.nanos / 1000).into(),
        "NANOSECOND" => |time| time.nanos.into(),
        // As in Flink, that of an instant counts from 1970 in local time.
        "EPOCH" => |time| time.seconds,
        _ => return None,
    })
}

pub fn floor_or_ceil(call: &mut Call) -> Result<Kernel> {
    let is_up = call.name() == "CEIL";
    let name = call.symbol(1).ok_or_else(other_types)?;
    call.remove(1);
    let (of, zone) = (call.operand(0), zone_of(call));
    if of.kind != call.result().kind {
        return Err(other_types());
    }
    let millis = match name {
        "DAY" => Some(MILLIS_PER_DAY),
        "HOUR" => Some(3_600_000),
        "MINUTE" => Some(60_000),
        "SECOND" => Some(1000),
        "MILLISECOND" => Some(1),
        _ => None,
    };
    let unit = Unit::of(of);
    match (&of.kind, millis) {
        (Time(_), Some(step @ ..MILLIS_PER_DAY)) => {
            kernel(move |it| it.map(|time: i64| Ok(Some(to_multiple(time, step, is_up) as i32))))
        }
        (Date, Some(..MILLIS_PER_DAY)) => Ok(Kernel::identity()),
        // Only here does Flink look at what is finer than a millisecond.
        (Timestamp(_), Some(1)) if is_up => in_zone(unit, zone, |time| {
            Unit::Milli.read(time.millis().wrapping_add((time.nanos % 1_000_000 != 0).into()))
        }),
        (Timestamp(_) | TimestampLtz(_), Some(step)) => in_zone(unit, zone, move |time| {
            Unit::Milli.read(to_multiple(time.millis(), step, is_up))
        }),
        (Date | Timestamp(_) | TimestampLtz(_), _) => {
            let round = day_rounding(name).ok_or_else(|| other_unit(name))?;
            in_zone(unit, zone, move |time| Moment::midnight(round(time.days(), is_up)))
        }
        _ => Err(other_unit(name)),
    }
}

/// An instant keeps its offset while it is rounded, even across a change of the clocks.
fn in_zone(
    unit: Unit,
    zone: Option<TimeZone>,
    round: impl Fn(Moment) -> Moment + Send + Sync + 'static,
) -> Result<Kernel> {
    kernel(move |it| {
        map_moments(it, unit, |time: i64| {
            let time = unit.read(time);
            let offset = offset(zone.as_ref(), time);
            Ok(Some(round(time.plus(offset)).plus(-offset)))
        })
    })
}

fn to_multiple(value: i64, step: i64, is_up: bool) -> i64 {
    let value = if is_up { value.wrapping_add(step - 1) } else { value };
    value.wrapping_sub(value.rem_euclid(step))
}

/// Rounds a day down or up. As in Flink, only the first day of a week, a month or a year stays where
/// it is when it is rounded up, and for a quarter only 1 January. Before 15 October 1582, Flink takes
/// the day's fields from the Julian calendar, and reads them as Gregorian ones.
fn day_rounding(name: &str) -> Option<fn(i64, bool) -> i64> {
    fn relabelled(days: i64) -> i64 {
        let day = julian::day_after_1970(days);
        first_of_month(day.months()) + i64::from(day.day_of_month) - 1
    }
    fn to_months(days: i64, months: i64, is_next: impl Fn(Day) -> bool) -> i64 {
        let day = julian::day_after_1970(days);
        first_of_month((day.months().div_euclid(months) + i64::from(is_next(day))) * months)
    }
    /// `first` is the year in which one such period begins.
    fn to_years(days: i64, years: i64, first: i64, is_up: bool) -> i64 {
        let year = julian::day_after_1970(days).year;
        let period = (year + first * (years - 1)) / years - first + i64::from(is_up);
        first_of_month((period * years + first) * 12)
    }
    Some(match name {
        "MILLENNIUM" => |days, is_up| to_years(days, 1000, 1, is_up),
        "CENTURY" => |days, is_up| to_years(days, 100, 1, is_up),
        "DECADE" => |days, is_up| to_years(days, 10, 0, is_up),
        "YEAR" => |days, is_up| to_months(days, 12, |day| is_up && day.day_of_year > 1),
        "QUARTER" => |days, is_up| to_months(days, 3, |day| is_up && day.day_of_year > 1),
        "MONTH" => |days, is_up| to_months(days, 1, |day| is_up && day.day_of_month > 1),
        "WEEK" => |days, is_up| relabelled(days) + to_multiple(days + 4, 7, is_up) - (days + 4),
        "DAY" => |days, is_up| relabelled(days) + i64::from(is_up),
        _ => return None,
    })
}

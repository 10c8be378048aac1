//! Sums and differences of times and intervals, and multiples of intervals.

use super::{MILLIS_PER_DAY, Moment, Unit, map_moments};
use crate::calendar::{Day, SECONDS_PER_DAY, first_of_month};
use crate::error::Error;
use crate::function::kernel::TypeKind::*;
use crate::function::kernel::*;

pub fn plus_or_minus(call: &mut Call) -> Result<Kernel> {
    call.arity(1..=2)?;
    let sign: i64 = if call.name() == "+" { 1 } else { -1 };
    let (left, right, result) = (call.operand(0), call.operand(1), call.result());
    let (from, to) = (Unit::of(left), Unit::of(result));
    match (&left.kind, &right.kind, &result.kind) {
        (YearMonthInterval | DayTimeInterval, ..) if left.kind != result.kind => Err(other_types()),
        (YearMonthInterval, ..) if call.len() == 1 => {
            kernel(move |it| it.unary(|months: i32| months.wrapping_mul(sign as i32)))
        }
        (DayTimeInterval, ..) if call.len() == 1 => {
            kernel(move |it| it.unary(|millis: i64| millis.wrapping_mul(sign)))
        }
        (YearMonthInterval, YearMonthInterval, _) | (DayTimeInterval, DayTimeInterval, _) => {
            intervals(call, move |a, b| a.wrapping_add(b.wrapping_mul(sign)))
        }
        (Time(_), YearMonthInterval, Time(_)) => {
            kernel(|it| it.map(|(time, _): (i32, i32)| Ok(Some(time))))
        }
        (Time(_), DayTimeInterval, Time(_)) => {
            kernel(move |it| {
                it.map(|(time, interval): (i64, i64)| {
                    Ok(Some(
                        (time + interval % MILLIS_PER_DAY * sign).rem_euclid(MILLIS_PER_DAY) as i32
                    ))
                })
            })
        }
        // Hours that make no whole day are dropped.
        (Date, DayTimeInterval, Date) => kernel(move |it| {
            map_moments(it, to, |(days, interval): (i64, i64)| {
                Ok(Some(Moment::midnight(days + interval / MILLIS_PER_DAY * sign)))
            })
        }),
        (Date | Timestamp(_), DayTimeInterval, Timestamp(_))
        | (TimestampLtz(_), DayTimeInterval, TimestampLtz(_)) => plus_millis(call, sign),
        (Date, YearMonthInterval, Date)
        | (Timestamp(_), YearMonthInterval, Timestamp(_))
        | (TimestampLtz(_), YearMonthInterval, TimestampLtz(_)) => kernel(move |it| {
            map_moments(it, to, |(time, months): (i64, i64)| {
                let time = from.read(time);
                let days = plus_months(time.days(), months * sign) - time.days();
                Ok(Some(time.plus(days * SECONDS_PER_DAY)))
            })
        }),
        (Date | Timestamp(_), Date | Timestamp(_), _) | (TimestampLtz(_), TimestampLtz(_), _)
            if sign < 0 =>
        {
            difference(call)
        }
        _ => Err(other_types()),
    }
}

pub fn times(call: &mut Call) -> Result<Kernel> {
    let result = call.result();
    let intervals_among = call.types().filter(|it| it.kind == result.kind).count();
    if intervals_among != 1 || !call.types().any(SqlType::is_integer) {
        return Err(refuse("an interval can only be multiplied by an integer"));
    }
    intervals(call, i64::wrapping_mul)
}

/// A kernel whose result is an interval, which wraps around as an integer of its width does.
fn intervals(
    call: &Call,
    compute: impl Fn(i64, i64) -> i64 + Send + Sync + 'static,
) -> Result<Kernel> {
    call.arity(2..=2)?;
    let kernel = match call.result().kind {
        YearMonthInterval => kernel(move |it| it.binary(|a, b| compute(a, b) as i32)),
        DayTimeInterval => kernel(move |it| it.binary(&compute)),
        _ => Err(other_types()),
    };
    kernel.map(Kernel::total)
}

fn plus_millis(call: &Call, sign: i64) -> Result<Kernel> {
    let (from, to) = (Unit::of(call.operand(0)), Unit::of(call.result()));
    if (from, to) == (Unit::Milli, Unit::Milli) {
        let sum = move |time: i64, interval: i64| time.wrapping_add(interval.wrapping_mul(sign));
        return kernel(move |it| it.binary(sum)).map(Kernel::total);
    }
    // Flink would keep a fraction for which the type has no place.
    let check = move |interval: i64| match to == Unit::Second && interval % 1000 != 0 {
        true => Err(Error::unsupported(
            "a TIMESTAMP(0) cannot hold a fraction of a second; cast it to TIMESTAMP(3) first",
        )),
        false => Ok(()),
    };
    check(call.constant(1).unwrap_or(0))?;
    kernel(move |it| {
        map_moments(it, to, |(time, interval): (i64, i64)| {
            check(interval)?;
            let (time, interval) = (from.read(time), Unit::Milli.read(interval.wrapping_mul(sign)));
            let fraction = Unit::Nano.read((time.nanos + interval.nanos).into());
            Ok(Some(fraction.plus(time.seconds).plus(interval.seconds)))
        })
    })
}

/// A day that the month lacks becomes its last.
fn plus_months(days: i64, months: i64) -> i64 {
    let day = Day::after_1970(days);
    let month = day.months() + months;
    (first_of_month(month) + i64::from(day.day_of_month)).min(first_of_month(month + 1)) - 1
}

fn difference(call: &Call) -> Result<Kernel> {
    let (left, right) = (Unit::of(call.operand(0)), Unit::of(call.operand(1)));
    let is_months = call.result().kind == YearMonthInterval;
    intervals(call, move |end, start| {
        let (end, start) = (left.read(end), right.read(start));
        if !is_months {
            return end.millis().wrapping_sub(start.millis());
        }
        let months = match end.days() >= start.days() {
            true => whole_months(start.days(), end.days()),
            false => -whole_months(end.days(), start.days()),
        };
        // Flink takes a month off for an earlier hour, even where the count is negative.
        let is_short = plus_months(start.days(), months) == end.days()
            && end.milli_of_day() < start.milli_of_day();
        months - i64::from(is_short)
    })
}

fn whole_months(first: i64, last: i64) -> i64 {
    let months = Day::after_1970(last).months() - Day::after_1970(first).months();
    months - i64::from(plus_months(first, months) > last)
}

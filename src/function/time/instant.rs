//! `TO_TIMESTAMP_LTZ`. Flink 1.20 has it only for a number and the precision 0 or 3.

use std::ops::RangeInclusive;

use arrow_array::ArrayRef;
use jiff::tz::TimeZone;

use super::{Moment, Unit, map_moments, text};
use crate::calendar::NANOS_PER_SECOND;
use crate::function::kernel::TypeKind::*;
use crate::function::kernel::*;
use crate::function::version::Version;
use crate::time_zone;

/// The years 0 to 9999. A number outside them gives null.
const SECONDS: RangeInclusive<i64> = -62_167_219_200..=253_402_300_799;

pub fn to_timestamp_ltz(call: &mut Call) -> Result<Kernel> {
    let TimestampLtz(digits @ 3..=9) = call.result().kind else { return Err(other_types()) };
    if call.operand(0).is_text() {
        let zone = if call.len() == 3 { zone_of_text(call)? } else { TimeZone::UTC };
        call.arity(..=3)?;
        call.remove(2);
        return text::to_timestamp_in(call, zone);
    }
    call.arity(1..=2)?;
    let unit = Unit::of(call.result());
    let (is_float, scale) = match call.operand(0).kind {
        Float | Double if call.version() == Version::Flink2_3 => {
            return Err(refuse("Flink 2.3 rounds a float in its own way; cast it to BIGINT first"));
        }
        Float | Double => (true, 0),
        Decimal(_, scale) => (false, scale),
        TinyInt | SmallInt | Int | BigInt | Null => (false, 0),
        _ => return Err(other_types()),
    };
    // The result's type has room for a precision that the planner knew.
    let is_known = call.is_constant(1) && !is_float;
    let units_per_second = move |precision: i32| match precision {
        0 | 3 => Ok(10_i64.pow(precision as u32)),
        1.. if is_known && precision <= digits.into() => Ok(10_i64.pow(precision as u32)),
        _ => Err(fail("the precision must be 0 for seconds or 3 for milliseconds")),
    };
    units_per_second(call.constant(1).unwrap_or(0))?;
    let divisor = 10_i128.pow(scale.into());
    kernel(move |it| match is_float {
        true => {
            of_numbers(it, unit, |number, digits| Ok(of_float(number, units_per_second(digits)?)))
        }
        // As in Flink, a decimal loses its fraction, even one of a second.
        false => of_numbers(it, unit, |number: i128, digits| {
            let whole = if divisor == 1 { number } else { number / divisor };
            Ok(of_whole(whole, units_per_second(digits)?))
        }),
    })
}

/// A number with no precision counts milliseconds.
fn of_numbers<'a, T: Value<'a>>(
    operands: &Operands<'a>,
    unit: Unit,
    compute: impl Fn(T, i32) -> Result<Option<Moment>>,
) -> Result<ArrayRef> {
    match operands.len() {
        1 => map_moments(operands, unit, |number: T| compute(number, 3)),
        _ => {
            map_moments(operands, unit, |(number, precision): (T, i32)| compute(number, precision))
        }
    }
}

fn of_float(number: f64, per_second: i64) -> Option<Moment> {
    let seconds = *SECONDS.start() as f64..=*SECONDS.end() as f64;
    let millis = number * (1000 / per_second) as f64;
    of_whole((millis as i64).into(), 1000).filter(|_| per_second > 1 || seconds.contains(&number))
}

fn of_whole(number: i128, per_second: i64) -> Option<Moment> {
    let number = i64::try_from(number).ok()?;
    let nanos = (number.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second)) as u32;
    let seconds = number.div_euclid(per_second);
    SECONDS.contains(&seconds).then_some(Moment { seconds, nanos })
}

/// Flink takes only a zone that is written exactly as `ZoneId` wants it.
fn zone_of_text(call: &Call) -> Result<TimeZone> {
    let name = call.constant::<&str>(2).ok_or_else(|| refuse("its zone must be a constant"))?;
    let zone = time_zone::parse(name)?;
    let offset = name.trim_start_matches("UTC").trim_start_matches("GMT");
    let is_offset =
        offset.is_empty() || (offset.starts_with(['+', '-']) && offset.find(':') != Some(2));
    match is_offset || zone.iana_name() == Some(name) {
        true => Ok(zone),
        false => Err(refuse("its zone must be written as Asia/Shanghai or +08:00 is")),
    }
}

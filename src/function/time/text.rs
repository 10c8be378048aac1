//! The functions that write a time as text or read one, most of them by a pattern.

use arrow_array::builder::StringViewBuilder;
use arrow_array::{Array, ArrayRef, UInt32Array};
use jiff::tz::TimeZone;

use super::format::DateFormat;
use super::lenient::SimpleFormat;
use super::pattern::Dialect;
use super::strict::{Formatter, Unread};
use super::{Moment, Unit, clock, map_moments, plain, zone};
use crate::column::as_utf8;
use crate::error::Error;
use crate::function::kernel::TypeKind::*;
use crate::function::kernel::*;

const DEFAULT_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

/// Takes the pattern off the call, which then has one operand, and binds it by `bind`.
fn with_pattern(
    call: &mut Call,
    bind: impl FnOnce(&Call, &str) -> Result<Kernel>,
) -> Result<Kernel> {
    call.arity(1..=2)?;
    let pattern = match call.constant::<&str>(1) {
        Some(pattern) => pattern.to_owned(),
        None if call.len() == 1 => DEFAULT_PATTERN.to_owned(),
        None if call.is_constant(1)
            && (call.operand(1).is_text() || call.operand(1).kind == Null) =>
        {
            return kernel(|it| it.all_null());
        }
        None => return Err(refuse("its pattern must be a constant")),
    };
    call.remove(1);
    bind(call, &pattern)
}

pub fn date_format(call: &mut Call) -> Result<Kernel> {
    with_pattern(call, |call, pattern| {
        let unit = Unit::of(call.operand(0));
        let zone = match call.operand(0).kind {
            Timestamp(_) => None,
            TimestampLtz(_) => Some(call.zone().clone()),
            Char(_) | VarChar(_) => return reformat(pattern),
            _ => return Err(other_types()),
        };
        let format = DateFormat::new(pattern)?;
        kernel(move |it| format_timestamps(&it.column(0)?, unit, zone.as_ref(), format.clone()))
    })
}

/// Writes a row only if the one before lies in another unit of time, such as another day.
fn format_timestamps(
    column: &dyn Array,
    unit: Unit,
    zone: Option<&TimeZone>,
    mut format: DateFormat,
) -> Result<ArrayRef> {
    let counts = native_values::<i64>(column).ok_or_else(other_types)?;
    let (mut texts, mut indices) = (StringViewBuilder::new(), Vec::with_capacity(counts.len()));
    let (mut written, mut last) = (0, None::<[_; 2]>);
    for &count in counts {
        let time = unit.read(count);
        let Moment { seconds, nanos } =
            time.plus(zone.map_or(0, |it| zone::offset(it, time.seconds)));
        if last.is_none_or(|[first, last]| !(first..=last).contains(&(seconds, nanos))) {
            let formatted = format.format(seconds, nanos)?;
            texts.append_value(text_of(formatted.text)?);
            let (seconds, nanos) = (formatted.seconds, formatted.nanos);
            last = Some([(*seconds.start(), *nanos.start()), (*seconds.end(), *nanos.end())]);
            written += 1;
        }
        indices.push(written - 1);
    }
    let indices = UInt32Array::new(indices.into(), column.nulls().cloned());
    Ok(arrow_select::take::take(&texts.finish(), &indices, None)?)
}

fn text_of(bytes: &[u8]) -> Result<&str> {
    as_utf8(bytes).map_err(|_| Error::internal("a formatted time is not UTF-8"))
}

/// `DATE_FORMAT` of text.
fn reformat(pattern: &str) -> Result<Kernel> {
    let (from, to) =
        (SimpleFormat::new(DEFAULT_PATTERN)?, DateFormat::of(pattern, Dialect::Simple)?);
    kernel(move |it| {
        let mut to = to.clone();
        it.map_text(|text: &str, out| match from.parse(text, &TimeZone::UTC)? {
            Some(millis) => write_instant(&mut to, millis, &TimeZone::UTC, out),
            None => Ok(false),
        })
    })
}

fn write_instant(
    format: &mut DateFormat,
    millis: i64,
    zone: &TimeZone,
    out: &mut String,
) -> Result<bool> {
    let instant = Unit::Milli.read(millis);
    let offset = zone::legacy_offset(zone, instant.seconds);
    out.push_str(text_of(format.write(instant.seconds + offset, instant.nanos, offset))?);
    Ok(true)
}

pub fn from_unixtime(call: &mut Call) -> Result<Kernel> {
    with_pattern(call, |call, pattern| {
        let (format, zone) = (DateFormat::of(pattern, Dialect::Simple)?, call.zone().clone());
        if !call.operand(0).is_integer() {
            return Err(other_types());
        }
        kernel(move |it| {
            let mut format = format.clone();
            it.map_text(|seconds: i64, out| {
                write_instant(&mut format, seconds.wrapping_mul(1000), &zone, out)
            })
        })
    })
}

pub fn convert_tz(_: &mut Call) -> Result<Kernel> {
    let reader = SimpleFormat::new(DEFAULT_PATTERN)?;
    let writer = DateFormat::of(DEFAULT_PATTERN, Dialect::Simple)?;
    kernel(move |it| {
        let mut writer = writer.clone();
        let mut zones = [("UTC", TimeZone::UTC), ("UTC", TimeZone::UTC)];
        it.map_text(|(text, from, to): (&str, &str, &str), out| {
            for (last, name) in zones.iter_mut().zip([from, to]) {
                if last.0 != name {
                    *last = (name, zone::legacy_named(name));
                }
            }
            match reader.parse(text, &zones[0].1)? {
                Some(millis) => write_instant(&mut writer, millis, &zones[1].1, out),
                None => Ok(false),
            }
        })
    })
}

pub fn unix_timestamp(call: &mut Call) -> Result<Kernel> {
    if call.len() == 0 {
        return clock::now(call);
    }
    with_pattern(call, |call, pattern| {
        let (format, zone) = (SimpleFormat::new(pattern)?, call.zone().clone());
        // Flink gives the least BIGINT for text that it cannot read.
        let seconds = |millis: Option<i64>| Some(millis.map_or(i64::MIN, |it| it / 1000));
        kernel(move |it| it.map(|text: &str| format.parse(text, &zone).map(seconds)))
    })
}

pub fn to_date(call: &mut Call) -> Result<Kernel> {
    if call.len() == 1 {
        return kernel(|it| it.map(plain::date));
    }
    with_pattern(call, |_, pattern| {
        let format = SimpleFormat::new(pattern)?;
        kernel(move |it| {
            map_moments(it, Unit::Day, |text: &str| {
                Ok(format.parse(text, &TimeZone::UTC)?.map(|millis| Unit::Milli.read(millis)))
            })
        })
    })
}

pub fn to_timestamp(call: &mut Call) -> Result<Kernel> {
    if !matches!(call.result().kind, Timestamp(_)) {
        return Err(other_types());
    }
    to_timestamp_in(call, TimeZone::UTC)
}

/// Reads the first operand as a time in `zone`, by the pattern that may follow it.
pub fn to_timestamp_in(call: &mut Call, zone: TimeZone) -> Result<Kernel> {
    let (Timestamp(digits) | TimestampLtz(digits)) = call.result().kind else {
        return Err(other_types());
    };
    let unit = Unit::of(call.result());
    let is_strict = matches!(call.result().kind, TimestampLtz(_));
    let finish = move |time: Result<Moment, Unread>| match time {
        Ok(time) => {
            Ok(Some(time.plus(-zone::offset_of_local(&zone, time.seconds)).truncated(digits)))
        }
        // `TO_TIMESTAMP` catches Java's exception, and `TO_TIMESTAMP_LTZ` does not.
        Err(_) if is_strict => Err(fail("it is not a timestamp")),
        Err(_) => Ok(None),
    };
    if call.len() == 1 {
        let parse = move |text: &str| finish(Formatter::of_casts().parse(text));
        return kernel(move |it| map_moments(it, unit, &parse));
    }
    with_pattern(call, |_, pattern| {
        let formatter = Formatter::new(pattern)?;
        let parse = move |text: &str| match formatter.parse(text) {
            Err(Unread::Mismatch) => plain::jdbc_timestamp(text).map(Ok).map_or(Ok(None), &finish),
            time => finish(time),
        };
        kernel(move |it| map_moments(it, unit, &parse))
    })
}

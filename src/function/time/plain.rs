//! Reads dates and times that have no pattern.

use super::{MILLIS_PER_DAY, Moment, julian};
use crate::calendar::{SECONDS_PER_DAY, days_since_1970};
use crate::function::cast::parse::java_int;
use crate::function::kernel::{Result, fail};
use crate::function::version::Version;

/// Reads a year, and perhaps its month and its day, up to the first space.
pub fn date(text: &str) -> Result<Option<i32>> {
    let text = text.split_once(' ').map(|it| it.0).filter(|it| !it.is_empty()).unwrap_or(text);
    let mut fields = [0, 1, 1];
    for (field, part) in fields.iter_mut().zip(text.splitn(3, '-')) {
        let Some(digits) = digits(part) else { return Ok(None) };
        *field = digits.parse::<i32>().map_err(|_| fail("a number in a date is too long"))?.into();
    }
    let [year @ ..=9999, month @ 1..=12, day @ 1..=31] = fields else { return Ok(None) };
    Ok(days_since_1970(year, month, day).map(|days| days as i32))
}

/// Reads an hour, and perhaps its minute, second and fraction. As in Flink, an offset is added.
pub fn time(text: &str, version: Version) -> Option<i32> {
    let signed = |sign, factor| text.split_once(sign).map(|(time, offset)| (time, offset, factor));
    let (time, offset, sign) = signed('-', -1).or_else(|| signed('+', 1)).unwrap_or((text, "0", 0));
    if offset.contains(':') && time.matches(':').count() < 2 {
        return None;
    }
    let (time, fraction) = match time.split_once('.') {
        Some((whole, fraction)) if whole.matches(':').count() == 2 => (whole, fraction),
        _ => (time, ""),
    };
    let fits = |(part, end)| trimmed(part).parse().is_ok_and(|it: i32| it < end);
    if version == Version::Flink2_3 && !time.split(':').zip([24, 60, 60]).all(fits) {
        return None;
    }
    let millis = (seconds(time, 3)? + sign * seconds(offset, 2)?) * 1000 + milliseconds(fraction);
    (0..MILLIS_PER_DAY).contains(&millis).then_some(millis as i32)
}

fn seconds(text: &str, most_parts: usize) -> Option<i64> {
    let part = |(part, unit)| Some(i64::from(digits(part)?.parse::<i32>().ok()?) * unit);
    text.splitn(most_parts, ':').zip([3600_i64, 60, 1]).map(part).sum()
}

/// Any other character counts as a zero, and the fourth one rounds.
fn milliseconds(fraction: &str) -> i64 {
    let mut units = trimmed(fraction).encode_utf16().map(i64::from);
    let digit = |unit| Some(unit - i64::from(b'0')).filter(|it| (0..10).contains(it)).unwrap_or(0);
    let millis: i64 = [100, 10, 1].iter().zip(&mut units).map(|(by, unit)| by * digit(unit)).sum();
    millis + i64::from(units.next() >= Some(b'5'.into()))
}

fn digits(text: &str) -> Option<&str> {
    Some(trimmed(text)).filter(|it| !it.is_empty() && it.bytes().all(|it| it.is_ascii_digit()))
}

fn trimmed(text: &str) -> &str {
    text.trim_matches(|it| it <= ' ')
}

/// Reads what `valueOf` of Java's `sql.Timestamp` or `sql.Date` does. Days and hours roll over.
pub fn jdbc_timestamp(text: &str) -> Option<Moment> {
    let (date, time) = trimmed(text).split_once(' ').unwrap_or((trimmed(text), "0:0:0"));
    let ([year, month, day], [hour, minute, second]) = (three(date, '-')?, three(time, ':')?);
    let (second, fraction) = second.split_once('.').unwrap_or((second, "0"));
    let length = |text: &str| text.chars().count();
    if length(year) != 4 || length(month) > 2 || length(day) > 2 || day.starts_with('-') {
        return None;
    }
    if length(fraction) > 9 || fraction.starts_with(['+', '-']) {
        return None;
    }
    let (year, month @ 1..=12, day @ 1..=31) = (java_int(year)?, java_int(month)?, java_int(day)?)
    else {
        return None;
    };
    let seconds = java_int(hour)? * 3600 + java_int(minute)? * 60 + java_int(second)?;
    let nanos = java_int(fraction)? as u32 * 10_u32.pow(9 - length(fraction) as u32);
    let days = julian::days_since_1970(year, month, day + seconds.div_euclid(SECONDS_PER_DAY));
    // The fields of that calendar are then taken for those of the Gregorian one.
    let day = julian::day_after_1970(days);
    let days = days_since_1970(day.year_of_era(), day.month.into(), day.day_of_month.into())?;
    Some(Moment { nanos, ..Moment::midnight(days).plus(seconds.rem_euclid(SECONDS_PER_DAY)) })
}

fn three(text: &str, separator: char) -> Option<[&str; 3]> {
    let mut parts = text.splitn(3, separator);
    Some([parts.next()?, parts.next()?, parts.next()?])
}

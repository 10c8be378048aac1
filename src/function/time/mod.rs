//! Functions, operators and casts of dates, times, timestamps and intervals.
//!
//! A DATE counts days, a TIME milliseconds, a timestamp its type's [`Unit`], and an interval months
//! or milliseconds.

mod arithmetic;
mod cast;
mod clock;
mod fields;
mod format;
mod instant;
mod julian;
mod lenient;
mod pattern;
mod plain;
mod strict;
mod text;
mod zone;

use super::kernel::*;
use crate::calendar::{NANOS_PER_SECOND, SECONDS_PER_DAY};
use crate::error::Error;
pub(super) use cast::cast;

pub(super) const FUNCTIONS: &[(&str, Bind)] = &[
    ("CONVERT_TZ", text::convert_tz),
    ("CURRENT_DATE", clock::now),
    ("CURRENT_ROW_TIMESTAMP", clock::now),
    ("CURRENT_TIME", clock::now),
    ("CURRENT_TIMESTAMP", clock::now),
    ("DATE_FORMAT", text::date_format),
    ("EXTRACT", fields::extract),
    ("FROM_UNIXTIME", text::from_unixtime),
    ("LOCALTIME", clock::now),
    ("LOCALTIMESTAMP", clock::now),
    ("NOW", clock::now),
    ("PROCTIME", clock::proctime),
    ("PROCTIME_MATERIALIZE", clock::now),
    ("TO_DATE", text::to_date),
    ("TO_TIMESTAMP", text::to_timestamp),
    ("TO_TIMESTAMP_LTZ", instant::to_timestamp_ltz),
    ("UNIX_TIMESTAMP", text::unix_timestamp),
];

/// These come before all other functions for a call with a temporal operand or result.
pub(super) const OPERATORS: &[(&str, Bind)] = &[
    ("+", arithmetic::plus_or_minus),
    ("-", arithmetic::plus_or_minus),
    ("*", arithmetic::times),
    ("CEIL", fields::floor_or_ceil),
    ("FLOOR", fields::floor_or_ceil),
    ("REINTERPRET", cast::reinterpret),
];

const MILLIS_PER_DAY: i64 = 1000 * SECONDS_PER_DAY;

/// A time after 1970, whose nanoseconds are less than a second.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Moment {
    seconds: i64,
    nanos: u32,
}

impl Moment {
    fn midnight(days: i64) -> Self {
        Self { seconds: days.saturating_mul(SECONDS_PER_DAY), nanos: 0 }
    }

    fn days(self) -> i64 {
        self.seconds.div_euclid(SECONDS_PER_DAY)
    }

    fn milli_of_day(self) -> i64 {
        self.seconds.rem_euclid(SECONDS_PER_DAY) * 1000 + i64::from(self.nanos / 1_000_000)
    }

    fn millis(self) -> i64 {
        self.seconds.wrapping_mul(1000).wrapping_add((self.nanos / 1_000_000).into())
    }

    fn plus(self, seconds: i64) -> Self {
        Self { seconds: self.seconds.saturating_add(seconds), ..self }
    }

    /// Keeps so many digits of the fraction.
    fn truncated(self, digits: u8) -> Self {
        let step = 10_u32.pow(9 - u32::from(digits.min(9)));
        Self { nanos: self.nanos - self.nanos % step, ..self }
    }
}

/// What the values of a temporal type count.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Unit {
    Day,
    Second,
    Milli,
    Micro,
    Nano,
}

impl Unit {
    fn of(sql_type: &SqlType) -> Self {
        match sql_type.units_per_second() {
            _ if sql_type.kind == TypeKind::Date => Self::Day,
            1 => Self::Second,
            1000 => Self::Milli,
            1_000_000 => Self::Micro,
            _ => Self::Nano,
        }
    }

    #[inline(always)]
    fn read(self, count: i64) -> Moment {
        // Each arm divides by a constant, which is several times as fast.
        let split = |per_second: i64| Moment {
            seconds: count.div_euclid(per_second),
            nanos: (count.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second)) as u32,
        };
        match self {
            Self::Day => Moment::midnight(count),
            Self::Second => split(1),
            Self::Milli => split(1000),
            Self::Micro => split(1_000_000),
            Self::Nano => split(NANOS_PER_SECOND),
        }
    }

    /// Drops what is finer than the unit.
    #[inline(always)]
    fn count(self, time: Moment) -> Result<i64> {
        let join = |per_second: i64| {
            let fraction = i64::from(time.nanos) / (NANOS_PER_SECOND / per_second);
            let count = i128::from(time.seconds) * i128::from(per_second) + i128::from(fraction);
            i64::try_from(count).map_err(|_| out_of_range())
        };
        match self {
            Self::Day => Ok(time.days()),
            Self::Second => join(1),
            Self::Milli => join(1000),
            Self::Micro => join(1_000_000),
            Self::Nano => join(NANOS_PER_SECOND),
        }
    }
}

/// It is not a fault of the data, so that `TRY_CAST` does not hide it.
#[cold]
fn out_of_range() -> Error {
    Error::limit_exceeded(
        "the time is out of its type's range, which is the years 1678 to 2261 for a timestamp with \
         more than 6 digits",
    )
}

/// A kernel whose result is the DATE, TIME or timestamp of the moment that `compute` gives.
#[inline(always)]
fn map_moments<'a, T: Arguments<'a>>(
    operands: &Operands<'a>,
    unit: Unit,
    mut compute: impl FnMut(T) -> Result<Option<Moment>>,
) -> Result<arrow_array::ArrayRef> {
    match operands.result_type() {
        arrow_schema::DataType::Timestamp(..) => {
            operands.map(|values| compute(values)?.map(|it| unit.count(it)).transpose())
        }
        _ => operands.map(|values| {
            let count = |time: Moment| match unit {
                Unit::Day => i32::try_from(time.days()).map_err(|_| out_of_range()),
                _ => Ok(time.milli_of_day() as i32),
            };
            compute(values)?.map(count).transpose()
        }),
    }
}

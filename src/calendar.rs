//! The proleptic Gregorian calendar of `java.time`, over more years than jiff has.

use arrow_schema::TimeUnit;
use jiff::{Span, civil};

pub const SECONDS_PER_DAY: i64 = 86_400;
pub const NANOS_PER_SECOND: i64 = 1_000_000_000;

pub fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => NANOS_PER_SECOND,
    }
}

/// A day of the calendar.
#[derive(Clone, Copy, Debug)]
pub struct Day {
    /// The year before 1 is 0.
    pub year: i64,
    pub month: i8,
    pub day_of_month: i8,
    pub day_of_year: i16,
}

impl Day {
    pub fn after_1970(days: i64) -> Self {
        // The calendar repeats every 400 years.
        const CYCLE_DAYS: i64 = 146_097;
        let date = civil::date(1970, 1, 1) + Span::new().days(days.rem_euclid(CYCLE_DAYS));
        Self {
            year: i64::from(date.year()) + 400 * days.div_euclid(CYCLE_DAYS),
            month: date.month(),
            day_of_month: date.day(),
            day_of_year: date.day_of_year(),
        }
    }

    /// The number of its month, for [`first_of_month`].
    pub fn months(self) -> i64 {
        self.year * 12 + i64::from(self.month) - 1
    }

    /// Counts the years before 1 backwards from 1.
    pub fn year_of_era(self) -> i64 {
        if self.year < 1 { 1 - self.year } else { self.year }
    }
}

/// `None` if there is no such day. It is several times as fast as jiff.
pub fn days_since_1970(year: i64, month: i64, day: i64) -> Option<i64> {
    const DAYS_BEFORE_MONTH: [i64; 13] =
        [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let before = |month: i64| {
        Some(DAYS_BEFORE_MONTH.get(month as usize - 1)? + i64::from(is_leap && month > 2))
    };
    let leap_days_through =
        |year: i64| year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    let day_of_year = before(month)? + day - 1;
    let leap_days = leap_days_through(year - 1) - leap_days_through(1969);
    (day_of_year < before(month + 1)?).then_some((year - 1970) * 365 + leap_days + day_of_year)
}

/// The first day of the month that lies `months` after January of the year 0.
pub fn first_of_month(months: i64) -> i64 {
    days_since_1970(months.div_euclid(12), months.rem_euclid(12) + 1, 1).unwrap_or_default()
}

/// From 0 on a Sunday to 6 on a Saturday.
pub fn weekday(days: i64) -> i64 {
    (days + 4).rem_euclid(7)
}

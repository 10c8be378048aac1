//! Reads dates, times, timestamps and intervals, written as text or as integers.

use arrow_schema::TimeUnit;

use super::calendar::{IntervalText, TimeCursor, TimestampText, offset_in};
use crate::calendar::{NANOS_PER_SECOND, SECONDS_PER_DAY, days_since_1970, per_second};
use crate::cdc::fault::{Decoded, Fault};
use crate::cdc::meaning::Meaning;
use crate::cdc::options::ValueOptions;
use crate::cdc::value::WireValue;

/// Debezium's days for Postgres's dates `infinity` and `-infinity`. Both lie in the far past.
const INFINITE_DAYS: [i64; 2] = [-2_147_472_692, -2_147_472_691];

/// October 1969 to March 1970, in seconds. Any time from 1720 to 2215 lands here if it is read in
/// too fine a unit.
const NEAR_1970: std::ops::RangeInclusive<i64> = -92 * SECONDS_PER_DAY..=90 * SECONDS_PER_DAY;

/// One value, with all that says how to read it.
pub struct Temporal<'a> {
    pub value: &'a WireValue<'a>,
    pub meaning: &'a Meaning,
    pub options: &'a ValueOptions,
}

impl Temporal<'_> {
    /// Days since 1970, or `None` for a zero date that is to be null.
    pub fn date(&self) -> Decoded<Option<i64>> {
        const WANTED: &str = "a date such as 2024-02-29, or a number of days";
        let days = if self.value.is_number() {
            let days = self.integer(WANTED)?;
            if let Some(unit @ TimeUnit::Second) = likely_unit(days)
                && *self.meaning != Meaning::Days
            {
                return Err(self.ambiguous(unit, "declare a timestamp, with a \"timestamp-unit\""));
            }
            Some(days)
        } else {
            let text = self.value.text()?;
            let date = TimeCursor::before_z(&text).whole(TimeCursor::date);
            self.days(date.ok_or_else(|| self.value.is_not(WANTED))?)?
        };
        if days.is_some_and(|days| INFINITE_DAYS.contains(&days)) {
            return Err(Fault::new(format!(
                "{} is what Debezium writes for Postgres's infinity or -infinity, which no date column holds",
                self.value
            )));
        }
        Ok(days)
    }

    /// The time of day in `unit`.
    pub fn time(&self, unit: TimeUnit, stated: Option<TimeUnit>) -> Decoded<i64> {
        const WANTED: &str = "a time of day from 00:00:00 to 23:59:59.999999999";
        let ticks = if self.value.is_number() {
            self.duration(unit, stated)?
        } else {
            let text = self.value.text()?;
            let time = TimeCursor::before_z(&text).whole(TimeCursor::time);
            let (seconds, nanos) = time.ok_or_else(|| self.value.is_not(WANTED))?;
            self.ticks(seconds, nanos, unit)?
        };
        if !(0..SECONDS_PER_DAY * per_second(unit)).contains(&ticks) {
            return Err(self.value.is_not(&format!(
                "{WANTED}; the option \"time-unit\" says what an integer counts"
            )));
        }
        Ok(ticks)
    }

    /// A length of time in `unit`.
    pub fn duration(&self, unit: TimeUnit, stated: Option<TimeUnit>) -> Decoded<i64> {
        if self.value.is_number() || self.value.integer().is_some() {
            let written = match self.meaning {
                Meaning::Time(written) | Meaning::Duration(written) => *written,
                _ => stated.unwrap_or(assumed_unit(unit)),
            };
            return self.convert(self.integer("a 64-bit integer")?, written, unit);
        }
        let text = self.value.text()?;
        if let Some((sign, (seconds, nanos))) = TimeCursor(text.as_bytes()).whole(TimeCursor::span)
        {
            return Ok(sign * self.ticks(seconds, nanos, unit)?);
        }
        match TimeCursor(text.as_bytes()).whole(TimeCursor::interval) {
            Some(IntervalText { months: 0, nanos }) => {
                let (size, second) = (nanos.abs(), i128::from(NANOS_PER_SECOND));
                let ticks = self.ticks((size / second) as i64, (size % second) as i64, unit)?;
                Ok(if nanos < 0 { -ticks } else { ticks })
            }
            Some(_) => Err(Fault::new(format!(
                "{} has years or months, which have no fixed length; declare the column as a string",
                self.value
            ))),
            None => Err(self.value.is_not("a length of time such as -838:59:59 or P1DT2H")),
        }
    }

    /// An interval of years and months.
    pub fn months(&self) -> Decoded<i128> {
        match TimeCursor(self.value.text()?.as_bytes()).whole(TimeCursor::interval) {
            Some(IntervalText { months, nanos: 0 }) => Ok(months),
            _ => Err(self.value.is_not("a number of months, or an interval such as P1Y2M")),
        }
    }

    /// What an integer in a column of `unit` counts, if no schema and no option says.
    #[inline]
    fn guess_unit(&self, count: i64, unit: TimeUnit, seen: &mut IntegerUnit) -> Decoded<TimeUnit> {
        let assumed = assumed_unit(unit);
        if seen.is_confirmed {
            return Ok(assumed);
        }
        let advice = "set the option \"timestamp-unit\", or \"timestamp-unit.COLUMN\" for this \
                      column alone, to s, ms, us or ns";
        match likely_unit(count) {
            Some(likely) if likely == assumed => seen.is_confirmed = true,
            Some(likely) => return Err(self.ambiguous(likely, advice)),
            None if count != 0 && NEAR_1970.contains(&count.div_euclid(per_second(assumed))) => {
                return Err(Fault::new(format!(
                    "{count} would be within three months of 1970 if it counted {assumed}, as a time \
                     in a coarser unit is, and nothing says what it counts; {advice}"
                )));
            }
            None => {}
        }
        Ok(assumed)
    }

    /// The time since 1970 in `unit`, or `None` for a zero date that is to be null.
    pub fn timestamp(
        &self,
        unit: TimeUnit,
        zoned: bool,
        integers: &mut IntegerUnit,
    ) -> Decoded<Option<i64>> {
        if self.value.is_number() {
            let count = self.integer("a 64-bit integer")?;
            let written = match (self.meaning, integers.stated) {
                (&Meaning::Timestamp(written), _) | (_, Some(written)) => written,
                _ => self.guess_unit(count, unit, integers)?,
            };
            return self.convert(count, written, unit).map(Some);
        }
        let text = self.value.text()?;
        let cursor = match self.meaning {
            Meaning::IsoText => TimeCursor::before_z(&text),
            _ => TimeCursor(text.as_bytes()),
        };
        let Some(parts) = cursor.whole(TimeCursor::timestamp) else {
            let separator = if self.options.iso_timestamps { 'T' } else { ' ' };
            return Err(self
                .value
                .is_not(&format!("a timestamp such as 2024-02-29{separator}01:02:03.456")));
        };
        let Some(days) = self.days(parts.date)? else {
            return Ok(None);
        };
        if !zoned {
            self.check_zoneless(&parts)?;
        }
        let offset = match (parts.offset, &self.options.time_zone) {
            (Some(offset), _) => offset,
            (None, Some(zone)) if zoned => offset_in(zone, &parts).ok_or_else(|| {
                self.value.is_not("a time that exists in the zone of the option \"time-zone\"")
            })?,
            (None, None) if zoned && *self.meaning == Meaning::InstantInLocalTime => {
                return Err(Fault::of_setup(format!(
                    "{} is a TIMESTAMP in the producer's local time; set the option \"time-zone\" \
                     to the zone of Canal's JVM, or of TiCDC, such as UTC or Asia/Shanghai",
                    self.value
                )));
            }
            (None, _) => 0,
        };
        self.ticks(days * SECONDS_PER_DAY + parts.seconds - offset, parts.nanos, unit).map(Some)
    }

    /// A column with no zone takes what Flink takes: the chosen standard, and no offset.
    fn check_zoneless(&self, parts: &TimestampText) -> Decoded<()> {
        let value = self.value;
        if parts.offset.is_some() {
            return Err(Fault::new(format!(
                "{value} has a time zone, but the column has none; declare it with a zone"
            )));
        }
        if parts.iso != self.options.iso_timestamps && *self.meaning != Meaning::IsoText {
            let standard = if parts.iso { "ISO-8601" } else { "SQL" };
            return Err(Fault::new(format!(
                "{value} needs the option \"timestamp-format.standard\": \"{standard}\""
            )));
        }
        Ok(())
    }

    fn days(&self, [year, month, day]: [i64; 3]) -> Decoded<Option<i64>> {
        if month == 0 || day == 0 {
            if self.options.null_zero_dates {
                return Ok(None);
            }
            return Err(Fault::new(format!(
                "{} is a MySQL zero date; the option \"zero-date\": \"null\" reads it as null, and \
                 MySQL's sql_mode NO_ZERO_DATE,NO_ZERO_IN_DATE keeps it out of the table",
                self.value
            )));
        }
        days_since_1970(year, month, day)
            .map(Some)
            .ok_or_else(|| self.value.is_not("a day of the calendar"))
    }

    fn integer(&self, wanted: &str) -> Decoded<i64> {
        self.value.integer().ok_or_else(|| self.value.is_not(wanted))
    }

    fn convert(&self, count: i64, written: TimeUnit, unit: TimeUnit) -> Decoded<i64> {
        if written == unit {
            return Ok(count);
        }
        let rate = per_second(written);
        self.ticks(count.div_euclid(rate), count.rem_euclid(rate) * (NANOS_PER_SECOND / rate), unit)
    }

    fn ticks(&self, seconds: i64, nanos: i64, unit: TimeUnit) -> Decoded<i64> {
        let rate = per_second(unit);
        // The divisor is a constant, which makes the division cheap.
        let (fraction, lost) = (nanos * rate / NANOS_PER_SECOND, nanos * rate % NANOS_PER_SECOND);
        if lost != 0 && !self.options.truncate_fractions {
            return Err(Fault::new(format!(
                "{} is finer than the column's unit, {unit}; declare a finer one, or set the option \
                 \"excess-precision\": \"truncate\"",
                self.value
            )));
        }
        i64::try_from(i128::from(seconds) * i128::from(rate) + i128::from(fraction)).map_err(|_| {
            Fault::new(format!("{} is out of range for the column's unit, {unit}", self.value))
        })
    }

    #[cold]
    fn ambiguous(&self, other: TimeUnit, advice: &str) -> Fault {
        Fault::new(format!(
            "{} would be a time from 1990 to 2100 if it counted {other}, and nothing says what it \
             counts; {advice}",
            self.value
        ))
    }
}

/// What the integers of one column count, where no schema says.
#[derive(Default)]
pub struct IntegerUnit {
    /// By an option.
    pub stated: Option<TimeUnit>,
    /// The column has had a time from 1990 to 2100 in the unit that is assumed for it.
    pub is_confirmed: bool,
}

/// The unit, if any, in which `count` is a time from 1990 to 2100. No two such ranges overlap.
fn likely_unit(count: i64) -> Option<TimeUnit> {
    use TimeUnit::*;
    const SECONDS: std::ops::RangeInclusive<i64> = 631_152_000..=4_102_444_800;
    let holds = |unit: &TimeUnit| {
        (SECONDS.start() * per_second(*unit)..=SECONDS.end() * per_second(*unit)).contains(&count)
    };
    [Second, Millisecond, Microsecond, Nanosecond].into_iter().find(holds)
}

/// What an integer counts when nothing says. Debezium never writes seconds.
fn assumed_unit(column: TimeUnit) -> TimeUnit {
    match column {
        TimeUnit::Second => TimeUnit::Millisecond,
        finer => finer,
    }
}

//! The syntax of dates, times and intervals.

use jiff::civil::{Date, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};

use crate::calendar::NANOS_PER_SECOND;

/// The zone's offset at a wall-clock time. Of a time that occurs twice, Java takes the earlier.
pub fn offset_in(zone: &TimeZone, parts: &TimestampText) -> Option<i64> {
    let [year, month, day] = parts.date;
    let date = Date::new(year.try_into().ok()?, month as i8, day as i8).ok()?;
    let time = Time::midnight().wrapping_add(jiff::SignedDuration::from_secs(parts.seconds));
    match zone.to_ambiguous_timestamp(date.to_datetime(time)).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
            Some(offset.seconds().into())
        }
        AmbiguousOffset::Gap { .. } => None,
    }
}

pub struct TimestampText {
    /// Year, month and day, not yet checked against the calendar.
    pub date: [i64; 3],
    /// Whether a `T` parts date and time.
    pub iso: bool,
    pub seconds: i64,
    pub nanos: i64,
    /// Seconds east of UTC.
    pub offset: Option<i64>,
}

pub struct IntervalText {
    pub months: i128,
    /// A day counts as 24 hours.
    pub nanos: i128,
}

/// The text that is still to be read.
pub struct TimeCursor<'a>(pub &'a [u8]);

impl<'a> TimeCursor<'a> {
    /// Debezium ends its ISO 8601 text with a `Z`, even that of a date or a time of day.
    pub fn before_z(text: &'a str) -> Self {
        Self(text.strip_suffix('Z').unwrap_or(text).as_bytes())
    }

    /// What `read` gives, if it leaves no text.
    #[inline(always)]
    pub fn whole<T>(mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        read(&mut self).filter(|_| self.0.is_empty())
    }

    pub fn timestamp(&mut self) -> Option<TimestampText> {
        let date = self.date()?;
        let iso = self.eat(b'T');
        if !iso {
            self.expect(b' ')?;
        }
        let (seconds, nanos) = self.time()?;
        let offset = if self.0.is_empty() { None } else { Some(self.offset()?) };
        Some(TimestampText { date, iso, seconds, nanos, offset })
    }

    pub fn date(&mut self) -> Option<[i64; 3]> {
        let year = match self.sign() {
            Some(sign) => sign * self.digits(self.count_digits().clamp(4, 7))?,
            None => self.digits(4)?,
        };
        self.expect(b'-')?;
        let month = self.digits(2)?;
        self.expect(b'-')?;
        Some([year, month, self.digits(2)?])
    }

    /// Seconds of the day, and nanoseconds.
    pub fn time(&mut self) -> Option<(i64, i64)> {
        let hours = self.below(24)?;
        self.after_hours(hours)
    }

    /// MySQL's `TIME`, which has a sign and up to 838 hours: the sign, seconds and nanoseconds.
    pub fn span(&mut self) -> Option<(i64, (i64, i64))> {
        let sign = self.sign().unwrap_or(1);
        let hours = self.digits(self.count_digits().clamp(2, 3))?;
        Some((sign, self.after_hours(hours)?))
    }

    /// An interval of ISO 8601, such as `P1Y2M3DT4H5M6.7S`. Postgres gives each part its own sign.
    pub fn interval(&mut self) -> Option<IntervalText> {
        const SECOND: i128 = NANOS_PER_SECOND as i128;
        let sign = i128::from(self.sign().unwrap_or(1));
        self.expect(b'P')?;
        let mut interval = IntervalText { months: 0, nanos: 0 };
        let mut in_time = false;
        loop {
            in_time |= self.eat(b'T');
            let sign = sign * i128::from(self.sign().unwrap_or(1));
            let count = sign * i128::from(self.digits(self.count_digits().clamp(1, 18))?);
            let fraction = sign * i128::from(self.fraction()?);
            match (in_time, self.0.split_off_first()?, fraction) {
                (false, b'Y', 0) => interval.months += count * 12,
                (false, b'M', 0) => interval.months += count,
                (false, b'W', 0) => interval.nanos += count * 7 * 86_400 * SECOND,
                (false, b'D', 0) => interval.nanos += count * 86_400 * SECOND,
                (true, b'H', 0) => interval.nanos += count * 3600 * SECOND,
                (true, b'M', 0) => interval.nanos += count * 60 * SECOND,
                (true, b'S', _) => interval.nanos += count * SECOND + fraction,
                _ => return None,
            }
            // No column holds more, and the sums stay far from overflowing.
            i64::try_from(interval.months.abs().max(interval.nanos.abs() / SECOND)).ok()?;
            if self.0.is_empty() {
                return Some(interval);
            }
        }
    }

    #[inline(always)]
    fn after_hours(&mut self, hours: i64) -> Option<(i64, i64)> {
        self.expect(b':')?;
        let minutes = hours * 60 + self.below(60)?;
        if !self.eat(b':') {
            return Some((minutes * 60, 0));
        }
        let seconds = minutes * 60 + self.below(60)?;
        Some((seconds, self.fraction()?))
    }

    /// The nanoseconds behind a point, if one comes next.
    #[inline(always)]
    fn fraction(&mut self) -> Option<i64> {
        if !self.eat(b'.') {
            return Some(0);
        }
        let count = self.count_digits().min(9);
        Some(self.digits(count)? * 10i64.pow(9 - count as u32))
    }

    fn offset(&mut self) -> Option<i64> {
        if self.eat(b'Z') {
            return Some(0);
        }
        let sign = self.sign()?;
        let mut seconds = self.below(19)? * 3600;
        for weight in [60, 1] {
            if self.eat(b':') || !self.0.is_empty() {
                seconds += self.below(60)? * weight;
            }
        }
        Some(sign * seconds)
    }

    fn sign(&mut self) -> Option<i64> {
        if self.eat(b'-') { Some(-1) } else { self.eat(b'+').then_some(1) }
    }

    /// Two digits that make less than `bound`.
    #[inline(always)]
    fn below(&mut self, bound: i64) -> Option<i64> {
        self.digits(2).filter(|value| *value < bound)
    }

    #[inline(always)]
    fn digits(&mut self, count: usize) -> Option<i64> {
        let digits = self.0.split_off(..count)?;
        digits.iter().try_fold(0, |sum, digit| {
            digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0'))
        })
    }

    fn count_digits(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.0.first() == Some(&byte) && self.0.split_off_first().is_some()
    }

    fn expect(&mut self, byte: u8) -> Option<()> {
        self.eat(byte).then_some(())
    }
}

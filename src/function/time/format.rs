//! Writes a time by a pattern of Java's `DateTimeFormatter`, as Flink's `DATE_FORMAT` does, or by
//! one of `SimpleDateFormat`. Names and weeks are those of the locale `en_US`.

use std::ops::RangeInclusive;

use super::julian;
use super::pattern::{self, Dialect, HALF_DAYS, MONTHS, Token, WEEKDAYS};
use crate::calendar::{Day, NANOS_PER_SECOND, SECONDS_PER_DAY, weekday};
use crate::error::{Error, Result};

/// What a pattern letter stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Field {
    YearOfEra,
    Year,
    /// The year of the Saturday that ends the week.
    WeekYear,
    Quarter,
    Month,
    Week,
    DayOfYear,
    DayOfMonth,
    WeekdayName,
    /// From 1 on a Monday.
    WeekdayNumber,
    HalfDay,
    /// The hour among `count` of them, of which the first has the number `first`. With 1, the
    /// hour that begins a day or an afternoon has the number `count`.
    Hour {
        first: i64,
        count: i64,
    },
    Minute,
    Second,
    Fraction,
    Millisecond,
    /// `+0800`
    Offset,
    /// `Z`, or by the number of letters `+08`, `+0800` or `+08:00`.
    IsoOffset,
}

impl Field {
    /// The field of a letter, and how often the letter may be repeated. Every other letter, and
    /// longer runs of these, are rare, depend on Java's version, or need the names of zones.
    fn of(letter: char, dialect: Dialect) -> Option<(Self, u32)> {
        let is_simple = dialect == Dialect::Simple;
        let two = if is_simple { 9 } else { 2 };
        Some(match letter {
            'y' => (Self::YearOfEra, 9),
            'u' if is_simple => (Self::WeekdayNumber, 9),
            'u' => (Self::Year, 9),
            'Y' => (Self::WeekYear, 9),
            'Q' | 'q' if !is_simple => (Self::Quarter, 2),
            'M' | 'L' => (Self::Month, 4),
            'w' => (Self::Week, two),
            'D' => (Self::DayOfYear, 3),
            'd' => (Self::DayOfMonth, two),
            'E' => (Self::WeekdayName, 4),
            'a' => (Self::HalfDay, if is_simple { 9 } else { 1 }),
            'H' => (Self::Hour { first: 0, count: 24 }, two),
            'k' => (Self::Hour { first: 1, count: 24 }, two),
            'K' => (Self::Hour { first: 0, count: 12 }, two),
            'h' => (Self::Hour { first: 1, count: 12 }, two),
            'm' => (Self::Minute, two),
            's' => (Self::Second, two),
            'S' if is_simple => (Self::Millisecond, 9),
            'S' => (Self::Fraction, 9),
            'Z' if is_simple => (Self::Offset, 9),
            'X' if is_simple => (Self::IsoOffset, 3),
            _ => return None,
        })
    }

    /// A length of time, in nanoseconds, at whose multiples alone the field's text changes.
    fn unit(self, letters: u32) -> i64 {
        match self {
            Self::Fraction => 10_i64.pow(9 - letters),
            Self::Millisecond => NANOS_PER_SECOND / 1000,
            Self::Second => NANOS_PER_SECOND,
            Self::Minute => 60 * NANOS_PER_SECOND,
            Self::Hour { .. } | Self::HalfDay => 3600 * NANOS_PER_SECOND,
            _ => SECONDS_PER_DAY * NANOS_PER_SECOND,
        }
    }
}

#[derive(Clone, Debug)]
enum Piece {
    Literal(String),
    /// A field, and the number of its letters.
    Field(Field, u32),
}

/// A timestamp's text, and which other timestamps have the same.
pub(super) struct Formatted<'a> {
    pub text: &'a [u8],
    /// The text is that of each timestamp whose seconds and nanoseconds lie in these two ranges.
    pub seconds: RangeInclusive<i64>,
    pub nanos: RangeInclusive<u32>,
}

/// A parsed pattern.
#[derive(Clone, Debug)]
pub(super) struct DateFormat {
    dialect: Dialect,
    pieces: Vec<Piece>,
    /// The least unit among the fields.
    unit: i64,
    /// The last day that was written, with its number.
    day: (i64, Day),
    text: Vec<u8>,
}

impl DateFormat {
    /// Refuses, by its name, each part of a pattern that would not give Flink's text.
    pub fn new(pattern: &str) -> Result<Self> {
        Self::of(pattern, Dialect::Formatter)
    }

    pub(super) fn of(pattern: &str, dialect: Dialect) -> Result<Self> {
        let mut pieces = Vec::new();
        let mut unit = SECONDS_PER_DAY * NANOS_PER_SECOND;
        for token in pattern::tokens(pattern, dialect)? {
            pieces.push(match token {
                Token::Literal(text) => Piece::Literal(text),
                Token::Letters(letter, letters) => {
                    let (field, _) = Field::of(letter, dialect)
                        .filter(|(_, most)| letters <= *most)
                        .ok_or_else(|| pattern::unsupported(pattern, letter, letters))?;
                    unit = unit.min(field.unit(letters));
                    Piece::Field(field, letters)
                }
            });
        }
        Ok(Self { dialect, pieces, unit, day: (0, Day::after_1970(0)), text: Vec::new() })
    }

    /// Writes the time that lies `seconds` and `nanos`, less than a second, after 1970.
    pub fn format(&mut self, seconds: i64, nanos: u32) -> Result<Formatted<'_>> {
        if i64::from(nanos) >= NANOS_PER_SECOND {
            return Err(Error::invalid_argument(format!("{nanos} ns are not less than a second")));
        }
        let unit_seconds = (self.unit / NANOS_PER_SECOND).max(1);
        let unit_nanos = self.unit.min(NANOS_PER_SECOND) as u32;
        let (past, first_nano) = (seconds.rem_euclid(unit_seconds), nanos - nanos % unit_nanos);
        Ok(Formatted {
            text: self.write(seconds, nanos, 0),
            seconds: seconds.saturating_sub(past)..=seconds.saturating_add(unit_seconds - 1 - past),
            nanos: first_nano..=first_nano + (unit_nanos - 1),
        })
    }

    /// Writes a local time, whose zone is `offset` seconds ahead of UTC.
    pub(super) fn write(&mut self, seconds: i64, nanos: u32, offset: i64) -> &[u8] {
        let (days, second) =
            (seconds.div_euclid(SECONDS_PER_DAY), seconds.rem_euclid(SECONDS_PER_DAY));
        let calendar = match self.dialect {
            Dialect::Formatter => Day::after_1970,
            Dialect::Simple => julian::day_after_1970,
        };
        if days != self.day.0 {
            self.day = (days, calendar(days));
        }
        let (day, text) = (self.day.1, &mut self.text);
        let saturday = || calendar(days + 6 - weekday(days));
        text.clear();
        for piece in &self.pieces {
            let (field, letters) = match *piece {
                Piece::Literal(ref literal) => {
                    text.extend_from_slice(literal.as_bytes());
                    continue;
                }
                Piece::Field(field, letters) => (field, letters),
            };
            let value = match field {
                Field::YearOfEra => day.year_of_era(),
                Field::Year => day.year,
                Field::WeekYear => saturday().year,
                Field::Quarter => (i64::from(day.month) + 2) / 3,
                Field::Month => day.month.into(),
                Field::Week => (i64::from(saturday().day_of_year) + 6) / 7,
                Field::DayOfYear => day.day_of_year.into(),
                Field::DayOfMonth => day.day_of_month.into(),
                Field::WeekdayName => weekday(days),
                Field::WeekdayNumber => weekday(days - 1) + 1,
                Field::HalfDay => second / (12 * 3600),
                Field::Hour { first, count } => (second / 3600 - first).rem_euclid(count) + first,
                Field::Minute => second / 60 % 60,
                Field::Second => second % 60,
                Field::Fraction | Field::Millisecond => i64::from(nanos) / field.unit(letters),
                Field::Offset | Field::IsoOffset => offset / 60,
            };
            let name = |name| pattern::abbreviated(name, letters).as_bytes();
            match field {
                Field::YearOfEra | Field::Year | Field::WeekYear => {
                    write_year(text, value, letters, self.dialect);
                }
                Field::Month if letters > 2 => text.extend(name(MONTHS[value as usize - 1])),
                Field::WeekdayName => text.extend(name(WEEKDAYS[value as usize])),
                Field::HalfDay => text.extend(HALF_DAYS[value as usize].as_bytes()),
                Field::IsoOffset if offset == 0 => text.push(b'Z'),
                Field::IsoOffset => write_offset(text, value, offset < 0, letters),
                Field::Offset => write_offset(text, value, value < 0, 2),
                _ => write_digits(text, value.unsigned_abs(), letters),
            }
        }
        text
    }
}

/// Two letters give the last two digits. From four on, a year with more digits may get a `+`.
fn write_year(text: &mut Vec<u8>, year: i64, letters: u32, dialect: Dialect) {
    let is_simple = dialect == Dialect::Simple;
    if year < 0 && (letters != 2 || is_simple) {
        text.push(b'-');
    } else if letters >= 4 && year >= 10_i64.pow(letters) && !is_simple {
        text.push(b'+');
    }
    let digits = if letters == 2 { year % 100 } else { year };
    write_digits(text, digits.unsigned_abs(), letters);
}

fn write_offset(text: &mut Vec<u8>, minutes: i64, is_negative: bool, letters: u32) {
    text.push(if is_negative { b'-' } else { b'+' });
    write_digits(text, minutes.unsigned_abs() / 60, 2);
    if letters == 3 {
        text.push(b':');
    }
    if letters > 1 {
        write_digits(text, minutes.unsigned_abs() % 60, 2);
    }
}

/// Pads with zeros to `least` digits.
fn write_digits(text: &mut Vec<u8>, mut value: u64, least: u32) {
    let (start, count) = (text.len(), least.max(value.checked_ilog10().unwrap_or(0) + 1));
    text.resize(start + count as usize, 0);
    for digit in text[start..].iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMES: [(i64, u32); 6] = [
        (1_709_211_909, 123_456_789),
        (-1, 999_999_999),
        (1_735_603_200, 0),
        (253_402_344_000, 5_000_000),
        (-62_167_219_200, 0),
        (-66_000_000_000, 70),
    ];

    /// What `DateTimeUtils.formatTimestamp` of Flink 1.20.3 gives for the times above, on Java 17.
    const FLINKS: &[(&str, [&str; 6])] = &[
        (
            "yyyy-MM-dd HH:mm:ss",
            [
                "2024-02-29 13:05:09",
                "1969-12-31 23:59:59",
                "2024-12-31 00:00:00",
                "+10000-01-01 12:00:00",
                "0001-01-01 00:00:00",
                "0123-07-18 02:40:00",
            ],
        ),
        (
            "y yy yyy yyyyy",
            [
                "2024 24 2024 02024",
                "1969 69 1969 01969",
                "2024 24 2024 02024",
                "10000 00 10000 10000",
                "1 01 001 00001",
                "123 23 123 00123",
            ],
        ),
        (
            "u uu uuu uuuu",
            [
                "2024 24 2024 2024",
                "1969 69 1969 1969",
                "2024 24 2024 2024",
                "10000 00 10000 +10000",
                "0 00 000 0000",
                "-122 22 -122 -0122",
            ],
        ),
        (
            "yyyyMMddHHmm",
            [
                "202402291305",
                "196912312359",
                "202412310000",
                "+1000001011200",
                "000101010000",
                "012307180240",
            ],
        ),
        (
            "M/d L LL Q qq",
            [
                "2/29 2 02 1 01",
                "12/31 12 12 4 04",
                "12/31 12 12 4 04",
                "1/1 1 01 1 01",
                "1/1 1 01 1 01",
                "7/18 7 07 3 03",
            ],
        ),
        (
            "D DD DDD",
            ["60 60 060", "365 365 365", "366 366 366", "1 01 001", "1 01 001", "199 199 199"],
        ),
        (
            "H k kk K KK h hh",
            [
                "13 13 13 1 01 1 01",
                "23 23 23 11 11 11 11",
                "0 24 24 0 00 12 12",
                "12 12 12 0 00 12 12",
                "0 24 24 0 00 12 12",
                "2 2 02 2 02 2 02",
            ],
        ),
        (
            "m:s.S SSS SSSSSSSSS",
            [
                "5:9.1 123 123456789",
                "59:59.9 999 999999999",
                "0:0.0 000 000000000",
                "0:0.0 005 005000000",
                "0:0.0 000 000000000",
                "40:0.0 000 000000070",
            ],
        ),
        (
            "'T'H 'o''clock' '' ''''",
            [
                "T13 o'clock ' '",
                "T23 o'clock ' '",
                "T0 o'clock ' '",
                "T12 o'clock ' '",
                "T0 o'clock ' '",
                "T2 o'clock ' '",
            ],
        ),
        (
            "yyyy年M月",
            ["2024年2月", "1969年12月", "2024年12月", "+10000年1月", "0001年1月", "0123年7月"],
        ),
        ("", ["", "", "", "", "", ""]),
    ];

    fn text_of(format: &mut DateFormat, seconds: i64, nanos: u32) -> String {
        String::from_utf8(format.format(seconds, nanos).unwrap().text.to_vec()).unwrap()
    }

    #[test]
    fn the_text_is_flinks() {
        for (pattern, expected) in FLINKS {
            let format = &mut DateFormat::new(pattern).unwrap();
            let texts = TIMES.map(|(seconds, nanos)| text_of(format, seconds, nanos));
            assert_eq!(texts, *expected, "{pattern}");
        }
    }

    #[test]
    fn a_text_holds_to_both_ends_of_its_ranges_and_no_further() {
        for pattern in ["D", "d h", "H:mm", "m:s", "s.S", "s.SSS", "s.SSSSSSSSS"] {
            let format = &mut DateFormat::new(pattern).unwrap();
            for (second, nano) in TIMES {
                let text = text_of(format, second, nano);
                let Formatted { seconds, nanos, .. } = format.format(second, nano).unwrap();
                assert!(seconds.contains(&second) && nanos.contains(&nano), "{pattern}");
                let at = |second: &i64, nano: &u32| {
                    i128::from(*second) * 1_000_000_000 + i128::from(*nano)
                };
                let (first, last) =
                    (at(seconds.start(), nanos.start()), at(seconds.end(), nanos.end()));
                let is_same = [first - 1, first, last, last + 1].map(|time| {
                    let second = time.div_euclid(1_000_000_000) as i64;
                    text_of(format, second, time.rem_euclid(1_000_000_000) as u32) == text
                });
                assert_eq!(is_same, [false, true, true, false], "{pattern} at {second}");
            }
        }
    }

    #[test]
    fn what_cannot_be_matched_is_refused_by_name() {
        for part in ["G", "W", "MMMMM", "aa", "XXX", "z", "ddd", "SSSSSSSSSS", "T", "[", "#"] {
            let error = DateFormat::new(&format!("yyyy {part} mm")).unwrap_err();
            assert!(error.message().contains(&format!("'{part}' is not supported")), "{error}");
        }
        for pattern in ["HH 'o''clock", "'''"] {
            let error = DateFormat::new(pattern).unwrap_err();
            assert!(error.message().contains("a quote is not closed"), "{error}");
        }
    }
}

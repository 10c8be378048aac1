//! Honours what a message's schema says that a value is, where its column is of another sort: a
//! decimal in a string column becomes its digits, and an ENUM's position its label.

use std::fmt::Write;

use arrow_schema::TimeUnit;
use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::binary;
use super::context::MessageContext;
use super::decimal::BinaryDecimal;
use crate::calendar::{NANOS_PER_SECOND, SECONDS_PER_DAY, per_second};
use crate::cdc::fault::{Decoded, Fault};
use crate::cdc::meaning::Meaning;
use crate::cdc::value::WireValue;

/// Postgres allows longer strings of bits, but Debezium gives their type no true length.
const MAX_BITS_AS_TEXT: usize = 1 << 16;

/// The sorts of column that hold single values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnSort {
    Boolean,
    /// An integer or a float.
    Number,
    Decimal,
    Text,
    Binary,
    Date,
    Time,
    Duration,
    Timestamp,
    Months,
}

/// A value in a form that its column reads without knowing the writer's type.
pub enum Restated {
    Digits(String),
    Text(String),
    Bytes(Vec<u8>),
}

impl Restated {
    pub fn value(&self) -> WireValue<'_> {
        match self {
            Self::Digits(digits) => WireValue::Digits(digits),
            Self::Text(text) => WireValue::Text(text),
            Self::Bytes(bytes) => WireValue::Bytes(bytes),
        }
    }
}

/// `None` if the column reads the value as it stands.
pub fn restate(
    value: &WireValue<'_>,
    meaning: &Meaning,
    column: ColumnSort,
    context: &MessageContext<'_>,
) -> Decoded<Option<Restated>> {
    use ColumnSort::*;
    let bytes = || binary::bytes(value, context.encoding_of(meaning));
    let is_spelled_out = value.is_text() || matches!(value, WireValue::Bytes(_));
    Ok(Some(match (meaning, column) {
        (Meaning::Unknown | Meaning::Plain | Meaning::InstantInLocalTime, _) => return Ok(None),
        (Meaning::Characters, Binary)
            if value.is_text() && context.options.binary_encoding.is_none() =>
        {
            Restated::Bytes(value.text()?.as_bytes().into())
        }
        (Meaning::Characters | Meaning::IsoText, _) => return Ok(None),

        (Meaning::Bytes | Meaning::Base64Bytes, Text) if is_spelled_out => {
            Restated::Bytes(bytes()?)
        }
        (Meaning::Bytes | Meaning::Base64Bytes, Decimal) if context.options.base64_decimals => {
            return Ok(None);
        }
        (Meaning::Bytes | Meaning::Base64Bytes | Meaning::Uuid, Binary) => return Ok(None),
        (Meaning::Uuid, Text) => Restated::Text(uuid_text(&bytes()?)),

        (Meaning::Decimal { .. }, Decimal | Binary) | (Meaning::VariableScaleDecimal, Decimal) => {
            return Ok(None);
        }
        (Meaning::Decimal { scale }, _) if is_spelled_out => {
            Restated::Digits(BinaryDecimal::new(value, *scale)?.digits())
        }
        (Meaning::VariableScaleDecimal, _) if value.is_object() => {
            Restated::Digits(BinaryDecimal::from_object(value)?.digits())
        }
        (Meaning::Decimal { .. } | Meaning::VariableScaleDecimal, _) => return Ok(None),

        (Meaning::Bits { .. }, Binary) => return Ok(None),
        (Meaning::Bits { .. }, Boolean | Number | Decimal) => {
            let number = little_endian(&bytes()?);
            Restated::Digits(number.ok_or_else(|| value.is_not("128 bits or fewer"))?.to_string())
        }
        (Meaning::Bits { length: Some(length @ ..=MAX_BITS_AS_TEXT) }, Text) => {
            let bytes = bytes()?;
            let is_set = |bit: usize| bytes.get(bit / 8).is_some_and(|it| it >> (bit % 8) & 1 == 1);
            Restated::Text(
                (0..*length).rev().map(|it| if is_set(it) { '1' } else { '0' }).collect(),
            )
        }
        (Meaning::BitsAsNumber { .. }, Boolean | Number | Decimal) => return Ok(None),
        (Meaning::BitsAsNumber { length: Some(length @ 1..=64) }, Text | Binary) => {
            let number = unsigned(value).ok_or_else(|| value.is_not("the number of a BIT"))?;
            match column {
                Text => Restated::Text(format!("{number:0length$b}")),
                _ => Restated::Bytes(number.to_be_bytes()[8 - length.div_ceil(8)..].into()),
            }
        }

        (Meaning::Year, Number | Decimal | Text) => return Ok(None),
        (Meaning::Days, Date)
        | (Meaning::Time(_) | Meaning::Duration(_), Time | Duration)
        | (Meaning::Timestamp(_), Timestamp) => return Ok(None),
        (Meaning::Days | Meaning::Time(_) | Meaning::Duration(_) | Meaning::Timestamp(_), _) => {
            match (value, column) {
                (_, Number | Decimal) => return Ok(None),
                (WireValue::Integer(count), Text) => Restated::Text(
                    temporal_text(*count, meaning, context.options.iso_timestamps)
                        .ok_or_else(|| value.is_not("within the years -9999 to 9999"))?,
                ),
                _ => return Err(mismatch(value, meaning, column)),
            }
        }
        (Meaning::AvroDuration, Text | Duration | Months) => {
            let bytes = bytes()?;
            let part = |index: usize| little_endian(&bytes[4 * index..][..4]).unwrap_or(0);
            let (months, days, millis) = (part(0), part(1), part(2));
            Restated::Text(format!("P{months}M{days}DT{}.{:03}S", millis / 1000, millis % 1000))
        }

        (Meaning::Enum(labels) | Meaning::Set(labels), _) => {
            // Some producers send the labels. In a column of numbers, labels that are numbers are
            // the values; other labels have only their positions to give, as in MySQL.
            let is_number = |label: &String| label.trim().parse::<f64>().is_ok();
            let wants_position =
                matches!(column, Number | Decimal) && !labels.iter().any(is_number);
            let Some(number) = unsigned(value).filter(|_| !wants_position) else {
                return restate(value, &Meaning::Characters, column, context);
            };
            let text = labels_of(number, labels, matches!(meaning, Meaning::Set(_)))?;
            if column == Binary { Restated::Bytes(text.into()) } else { Restated::Text(text) }
        }
        _ => return Err(mismatch(value, meaning, column)),
    }))
}

fn unsigned(value: &WireValue<'_>) -> Option<u64> {
    value.text().ok()?.parse().ok()
}

fn little_endian(bytes: &[u8]) -> Option<u128> {
    bytes.iter().try_rfold(0u128, |sum, byte| Some(sum.checked_mul(256)? | u128::from(*byte)))
}

fn uuid_text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for (index, byte) in bytes.iter().enumerate() {
        let hyphen = if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" };
        write!(text, "{hyphen}{byte:02x}").expect("a string takes any text");
    }
    text
}

/// What MySQL shows for a value of an ENUM or a SET. In both, 0 is the empty string.
fn labels_of(number: u64, labels: &[String], is_set: bool) -> Decoded<String> {
    let label = |position: u64| labels.get(usize::try_from(position).ok()?).map(String::as_str);
    let chosen: Option<Vec<_>> = match is_set {
        true => (0..64).filter(|bit| number >> bit & 1 == 1).map(label).collect(),
        false => number.checked_sub(1).into_iter().map(label).collect(),
    };
    chosen.map(|chosen| chosen.join(",")).ok_or_else(|| {
        Fault::new(match labels.len() {
            0 => format!(
                "{number} stands for labels of an ENUM or a SET that 'mysqlType' does not list; \
                 declare the column as an integer, or set TiCDC's content-compatible=true"
            ),
            count => format!("{number} lies beyond the {count} labels that 'mysqlType' lists"),
        })
    })
}

/// A count of days or of some unit of time, as the text that a column of its type would read.
fn temporal_text(count: i64, meaning: &Meaning, iso_timestamps: bool) -> Option<String> {
    let span = |unit: TimeUnit| {
        let rate = per_second(unit);
        SignedDuration::new(count / rate, (count % rate * (NANOS_PER_SECOND / rate)) as i32)
    };
    let since_1970 = |span| DateTime::constant(1970, 1, 1, 0, 0, 0, 0).checked_add(span).ok();
    Some(match *meaning {
        Meaning::Duration(unit) => span(unit).to_string(),
        // MySQL's TIME has a sign, and up to 838 hours.
        Meaning::Time(unit) => {
            let (seconds, nanos) = (span(unit).as_secs(), span(unit).subsec_nanos());
            let (sign, seconds) = (if count < 0 { "-" } else { "" }, seconds.unsigned_abs());
            let fraction = format!(".{:09}", nanos.unsigned_abs());
            let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
            let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
            format!("{sign}{hours:02}:{minutes:02}:{:02}{fraction}", seconds % 60)
        }
        Meaning::Timestamp(unit) => {
            let text = since_1970(span(unit))?.to_string();
            if iso_timestamps { text } else { text.replace('T', " ") }
        }
        _ => since_1970(SignedDuration::from_secs(count.checked_mul(SECONDS_PER_DAY)?))?
            .date()
            .to_string(),
    })
}

#[cold]
fn mismatch(value: &WireValue<'_>, meaning: &Meaning, column: ColumnSort) -> Fault {
    let written = match meaning {
        Meaning::Bytes | Meaning::Base64Bytes => "bytes",
        Meaning::Bits { length: Some(..=MAX_BITS_AS_TEXT) }
        | Meaning::BitsAsNumber { length: Some(_) } => "bits",
        Meaning::Bits { .. } | Meaning::BitsAsNumber { .. } => "bits of no stated length",
        Meaning::Year => "a Year",
        Meaning::Days => "a date",
        Meaning::Time(_) => "a time",
        Meaning::Duration(_) | Meaning::AvroDuration => "a length of time",
        Meaning::Timestamp(_) => "a timestamp",
        Meaning::Uuid => "a UUID",
        Meaning::Unreadable(what) => what,
        _ => "of another type",
    };
    let wanted = match column {
        ColumnSort::Boolean => "a boolean",
        ColumnSort::Number => "a number",
        ColumnSort::Decimal => "a decimal",
        ColumnSort::Text => "a string",
        ColumnSort::Binary => "binary",
        ColumnSort::Date => "a date",
        ColumnSort::Time => "a time",
        ColumnSort::Duration => "a duration",
        ColumnSort::Timestamp => "a timestamp",
        ColumnSort::Months => "an interval of months",
    };
    Fault::new(format!(
        "the message's schema says that {value} is {written}, but the column is {wanted}"
    ))
}

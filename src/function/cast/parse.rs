//! Reads booleans and numbers from text, each by the rules that Flink has for that type.

use std::borrow::Cow;
use std::str::FromStr;

use crate::digits;
use crate::function::kernel::*;
use crate::function::number::decimal::{COMPACT_DIGITS, fitting, rescale};

/// What may stand around a decimal.
const BLANKS: [char; 3] = [' ', '\n', '\t'];

/// The zero of each script's digits that Java holds in one `char`.
const ZEROS: [u32; 37] = [
    0x30, 0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66,
    0xde6, 0xe50, 0xed0, 0xf20, 0x1040, 0x1090, 0x17e0, 0x1810, 0x1946, 0x19d0, 0x1a80, 0x1a90,
    0x1b50, 0x1bb0, 0x1c40, 0x1c50, 0xa620, 0xa8d0, 0xa900, 0xa9d0, 0xa9f0, 0xaa50, 0xabf0, 0xff10,
];

pub(super) fn from_text(to: &SqlType) -> Result<Kernel> {
    match to.kind {
        TypeKind::Boolean => parser(to, boolean),
        TypeKind::TinyInt => parser(to, integer::<i8>),
        TypeKind::SmallInt => parser(to, integer::<i16>),
        TypeKind::Int => parser(to, integer::<i32>),
        TypeKind::BigInt => parser(to, integer::<i64>),
        TypeKind::Float => parser(to, |text| float(text, (24, -149), |it| it as f32)),
        TypeKind::Double => parser(to, double),
        TypeKind::Decimal(precision, scale) => parser(to, move |text| {
            match precision.max(text.len().try_into().unwrap_or(u8::MAX)) <= COMPACT_DIGITS {
                true => short_decimal(text, precision, scale),
                false => long_decimal(text, precision, scale),
            }
        }),
        _ => super::no_such_cast(),
    }
}

fn parser<T: Output>(
    to: &SqlType,
    parse: impl Fn(&str) -> Option<T> + Send + Sync + 'static,
) -> Result<Kernel> {
    let cause = format!("the text is not a value of the type {}", to.kind);
    kernel(move |it| it.map(|text: &str| parse(text).map(Some).ok_or_else(|| fail(&cause))))
}

/// Whether Java reads the text as a `long` or as a `double`.
pub(super) fn is_decimal(_: &mut Call) -> Result<Kernel> {
    fn is_number(text: &str) -> bool {
        double(text).is_some() || ascii_digits(text).parse::<i64>().is_ok()
    }
    kernel(move |it| it.map(|text: Option<&str>| Ok(Some(text.is_some_and(is_number)))))
}

fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|it| it.eq_ignore_ascii_case(text));
    let is_true = is_among(["t", "true", "y", "yes", "1"]);
    (is_true || is_among(["f", "false", "n", "no", "0"])).then_some(is_true)
}

/// Whether the text starts with a minus, and what follows any sign.
fn signed(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// A fraction is dropped, and the digits on either side of the point may be absent.
fn integer<T: TryFrom<i128>>(text: &str) -> Option<T> {
    let (is_negative, number) = signed(text.trim_matches(' '));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if number.is_empty() || !whole.bytes().chain(fraction.bytes()).all(|it| it.is_ascii_digit()) {
        return None;
    }
    let magnitude = i128::from(if whole.is_empty() { 0 } else { whole.parse::<u64>().ok()? });
    T::try_from(if is_negative { -magnitude } else { magnitude }).ok()
}

/// Java's `Double.parseDouble`.
fn double(text: &str) -> Option<f64> {
    float(text, (53, -1074), |it| it)
}

/// `format` is the number of significant bits, and the exponent of the least value.
fn float<T>(text: &str, format: (i64, i64), narrow: fn(f64) -> T) -> Option<T>
where
    T: FromStr + std::ops::Neg<Output = T>,
{
    let (is_negative, number) = signed(text.trim_matches(|it| it <= ' '));
    let bare = number.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(number);
    let magnitude = match bare.as_bytes() {
        _ if number == "NaN" || number == "Infinity" => number.parse().ok()?,
        [b'0', b'x' | b'X', ..] => narrow(hexadecimal(&bare[2..], format)?),
        [b'0'..=b'9' | b'.', ..] => bare.parse().ok()?,
        _ => return None,
    };
    Some(if is_negative { -magnitude } else { magnitude })
}

/// Reads `1.8p3`, rounded to the format with ties to even.
fn hexadecimal(text: &str, (bits, least): (i64, i64)) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (is_negative, exponent) = signed(exponent);
    if whole.len() + fraction.len() == 0 || !exponent.starts_with(|it: char| it.is_ascii_digit()) {
        return None;
    }
    let add = |sum: i64, it: char| Some((sum * 10 + i64::from(it.to_digit(10)?)).min(1 << 40));
    let exponent = exponent.chars().try_fold(0, add)?;
    let mut exponent = if is_negative { -exponent } else { exponent } - 4 * fraction.len() as i64;
    let mut value = 0_u128;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(16)?);
        // Of the digits far beyond the format, it only counts whether any is not zero.
        (value, exponent) = match value >> 100 {
            0 => (value << 4 | digit, exponent),
            _ => (value | digit.min(1), exponent + 4),
        };
    }
    let dropped = (i64::from(128 - value.leading_zeros()) - bits).max(least - exponent).max(0);
    if value == 0 || dropped > 110 {
        return Some(0.0);
    }
    let (kept, rest) = (value >> dropped, value & ((1 << dropped) - 1));
    let rounded = kept + u128::from(2 * rest + (kept & 1) > 1 << dropped);
    // Each half of the exponent gives a normal double, and both products are exact.
    let exponent = (exponent + dropped).min(2000);
    let two_to = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
    Some(rounded as f64 * two_to(exponent / 2) * two_to(exponent - exponent / 2))
}

/// Flink's own reader. It skips one character after the digits and one after an exponent's, takes
/// no digits for zero, and counts leading zeros against the precision.
fn short_decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    fn run(text: &[u8], wanted: fn(&u8) -> bool) -> (&[u8], Option<&u8>, &[u8]) {
        let (run, rest) = text.split_at(text.iter().take_while(|it| wanted(it)).count());
        (run, rest.first(), rest.get(1..).unwrap_or_default())
    }
    let (is_negative, number) = signed(text.trim_start_matches(BLANKS));
    let (mantissa, stop, mut rest) =
        run(number.as_bytes(), |it| it.is_ascii_digit() || *it == b'.');
    let mut exponent = 0;
    if matches!(stop, Some(b'e' | b'E')) && !rest.is_empty() {
        let (is_negative, unsigned) = signed(&number[mantissa.len() + 1..]);
        let digits;
        (digits, _, rest) =
            run(Some(unsigned).filter(|it| !it.is_empty())?.as_bytes(), u8::is_ascii_digit);
        let add = |sum, digit: &u8| if sum < 40 { sum * 10 + i64::from(digit - b'0') } else { sum };
        exponent = digits.iter().fold(0, add) * if is_negative { -1 } else { 1 };
    }
    let digits = mantissa.iter().filter(|it| it.is_ascii_digit());
    let whole_digits = mantissa.iter().take_while(|it| it.is_ascii_digit()).count() as i64;
    let from = digits.clone().count() as i64 - whole_digits - exponent;
    let is_valid = !number.is_empty()
        && mantissa.len() - digits.clone().count() <= 1
        && rest.iter().all(|&it| BLANKS.contains(&it.into()))
        && whole_digits + exponent + i64::from(scale) <= precision.into()
        && from - i64::from(scale) <= COMPACT_DIGITS.into();
    let magnitude = digits.fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
    rescale(if is_negative { -magnitude } else { magnitude }, from, (precision, scale))
        .filter(|_| is_valid)
}

/// Java's `BigDecimal`.
fn long_decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    fitting(
        digits::parse(&ascii_digits(text.trim_matches(BLANKS)), scale as i8)?.unscaled?,
        precision,
    )
}

/// Java's `Integer.parseInt`.
pub(in crate::function) fn java_int(text: &str) -> Option<i64> {
    ascii_digits(text).parse::<i32>().ok().map(i64::from)
}

/// The text with the digits of every script written as ASCII.
pub(in crate::function) fn ascii_digits(text: &str) -> Cow<'_, str> {
    let plain = |it: char| {
        let digit = |zero: &u32| char::from_digit(u32::from(it).checked_sub(*zero)?, 10);
        ZEROS.iter().find_map(digit).unwrap_or(it)
    };
    if text.is_ascii() { text.into() } else { text.chars().map(plain).collect() }
}

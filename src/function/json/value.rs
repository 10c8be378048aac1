//! A JSON document as Flink's Jackson reads it and writes it again.
//!
//! serde_json checks the syntax and finds where values end. No tree is built: a value stays a piece
//! of the text, which also keeps the numbers that no `serde_json::Value` can hold.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::LazyLock;

use serde::de::{Deserializer as _, IgnoredAny, Visitor};
use serde_json::Deserializer;

use crate::error::{Error, Result};
use crate::function::pattern::CharSet;
use crate::function::version::Version;
use crate::json::write_string;
use crate::print::JavaFloat;

/// How deep we descend to write or search a value.
const MAX_DEPTH: usize = 128;

const SPACE: [char; 4] = [' ', '\t', '\n', '\r'];

/// What continues a word for Jackson, so that `true` before it is no keyword.
static WORD_PART: LazyLock<CharSet> = LazyLock::new(|| {
    CharSet::assigned(r"[\p{L}\p{Sc}\p{Pc}\p{Nd}\p{Nl}\p{Mc}\p{Mn}\p{Cf}\x7f-\x9f&&0-\uffff]")
});

/// The text of one value, whose syntax has been checked.
#[derive(Clone, Copy)]
pub(super) struct Json<'a>(&'a str);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Null,
    Boolean,
    Integer,
    Float,
    Text,
    Array,
    Object,
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    match depth > MAX_DEPTH {
        true => Err(Error::limit_exceeded(format!("the JSON nests over {MAX_DEPTH} levels deep"))),
        false => Ok(()),
    }
}

/// The value at the start of `text`, and the text after it.
fn split_first(text: &str) -> Option<(Json<'_>, &str)> {
    let text = text.trim_start_matches(SPACE);
    let mut values = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (value, rest) = text.split_at(values.byte_offset());
    Some((Json(value), rest))
}

impl<'a> Json<'a> {
    /// Jackson does not look at what follows the first value.
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim_start_matches(SPACE);
        if let Some(word) = ["true", "false", "null"].into_iter().find(|it| text.starts_with(it)) {
            return (!text[word.len()..].starts_with(|it| WORD_PART.contains(it)))
                .then_some(Self(word));
        }
        let (value, rest) = split_first(text)?;
        let is_number = matches!(value.kind(), Kind::Integer | Kind::Float);
        (!is_number || rest.is_empty() || rest.starts_with(SPACE)).then_some(value)
    }

    pub fn source(self) -> &'a str {
        self.0
    }

    pub fn kind(self) -> Kind {
        match self.0.as_bytes()[0] {
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Boolean,
            b'"' => Kind::Text,
            b'[' => Kind::Array,
            b'{' => Kind::Object,
            _ if self.0.contains(['.', 'e', 'E']) => Kind::Float,
            _ => Kind::Integer,
        }
    }

    pub fn is_scalar(self) -> bool {
        !matches!(self.kind(), Kind::Array | Kind::Object)
    }

    /// The elements of an array, or the names and values of an object by turns.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let mut rest = if self.is_scalar() { "" } else { self.0 };
        std::iter::from_fn(move || {
            let next = rest.trim_start_matches(SPACE).strip_prefix(['[', '{', ',', ':'])?;
            let next = next.trim_start_matches(SPACE);
            let (child, after) = (!next.starts_with([']', '}'])).then(|| split_first(next))??;
            rest = after;
            Some(child)
        })
    }

    fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children();
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    /// Of two equal names in an object, the last has the value.
    pub fn member(self, name: &str) -> Option<Self> {
        self.pairs().filter(|it| it.0.unescaped() == name.as_bytes()).last().map(|it| it.1)
    }

    /// Of two equal names in an object, the first has the place.
    pub fn members(self) -> Vec<(Self, Self)> {
        let (mut members, mut places) = (Vec::<(Self, Self)>::new(), HashMap::<_, usize>::new());
        for (name, value) in self.pairs() {
            match places.entry(name.unescaped()) {
                Entry::Occupied(place) => members[*place.get()].1 = value,
                Entry::Vacant(place) => {
                    place.insert(members.len());
                    members.push((name, value));
                }
            }
        }
        members
    }

    /// A string's UTF-8, in which half a surrogate pair is encoded as if it were a character.
    fn unescaped(self) -> Cow<'a, [u8]> {
        match self.0.contains('\\') {
            true => {
                Deserializer::from_str(self.0).deserialize_bytes(Bytes).unwrap_or_default().into()
            }
            false => self.0.as_bytes()[1..self.0.len() - 1].into(),
        }
    }

    /// A scalar as Java's `String.valueOf` shows it.
    pub fn text(self) -> Cow<'a, str> {
        match self.kind() {
            Kind::Text if !self.0.contains('\\') => self.0[1..self.0.len() - 1].into(),
            Kind::Text => {
                let bytes = self.unescaped();
                let half = |invalid: &[u8]| if invalid == [0xED] { "?" } else { "" };
                bytes
                    .utf8_chunks()
                    .flat_map(|it| [it.valid(), half(it.invalid())])
                    .collect::<String>()
                    .into()
            }
            Kind::Float => JavaFloat(self.0.parse::<f64>().unwrap_or_default()).to_string().into(),
            Kind::Integer if self.0 == "-0" => "0".into(),
            _ => self.0.into(),
        }
    }

    /// The same, but Flink 2.3 reads a float as a `BigDecimal`.
    pub fn text_in(self, version: Version) -> Result<Cow<'a, str>> {
        match (version, self.kind()) {
            (Version::Flink2_3, Kind::Float) => big_decimal(self.0).map(Cow::from),
            _ => Ok(self.text()),
        }
    }

    /// The units of a string, by which Java orders it.
    fn utf16(self) -> Vec<u16> {
        let mut units = Vec::new();
        for character in self.unescaped().chunk_by(|_, next| next & 0xC0 == 0x80) {
            match str::from_utf8(character) {
                Ok(text) => units.extend(text.encode_utf16()),
                // Half a surrogate pair.
                Err(_) => units.push(
                    character.iter().fold(0, |unit, byte| (unit << 6) | u16::from(byte & 0x3F)),
                ),
            }
        }
        units
    }

    pub fn write(self, version: Version, depth: usize, out: &mut String) -> Result<()> {
        check_depth(depth)?;
        match self.kind() {
            Kind::Text => write_string(&self.text(), out),
            Kind::Float => write_float(&self.text_in(version)?, out),
            Kind::Array => {
                write_list("[]", self.children(), out, |it, out| it.write(version, depth + 1, out))?
            }
            Kind::Object => {
                let mut members = self.members();
                if version == Version::Flink2_3 {
                    members.sort_by_cached_key(|(name, _)| name.utf16());
                }
                write_list("{}", members, out, |(name, value), out| {
                    write_string(&name.text(), out);
                    out.push(':');
                    value.write(version, depth + 1, out)
                })?
            }
            _ => out.push_str(&self.text()),
        }
        Ok(())
    }
}

/// A JSON number as Java's `BigDecimal` shows it, which keeps its digits and has no negative zero.
pub(super) fn big_decimal(number: &str) -> Result<String> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let scale = exponent.parse::<i32>().ok().map(|it| fraction.len() as i64 - i64::from(it));
    let Some(scale) = scale.filter(|it| i32::try_from(*it).is_ok()) else {
        return Err(Error::limit_exceeded("the exponent of a JSON number is beyond 32 bits"));
    };
    let digits = format!("{whole}{fraction}");
    let (sign, digits) = match digits.trim_start_matches(['-', '0']) {
        "" => ("", "0"),
        digits => (if whole.starts_with('-') { "-" } else { "" }, digits),
    };
    let exponent = digits.len() as i64 - 1 - scale;
    let (zeros, point, suffix) = match scale >= 0 && exponent >= -6 {
        true => ((-exponent).max(0), exponent.max(0) + 1, String::new()),
        false => (0, 1, format!("E{exponent:+}")),
    };
    let digits = "0".repeat(zeros as usize) + digits;
    let (whole, fraction) = digits.split_at(point as usize);
    let point = if fraction.is_empty() { "" } else { "." };
    Ok(format!("{sign}{whole}{point}{fraction}{suffix}"))
}

struct Bytes;

impl Visitor<'_> for Bytes {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.into())
    }
}

pub(super) fn write_list<T>(
    brackets: &str,
    items: impl IntoIterator<Item = T>,
    out: &mut String,
    mut write: impl FnMut(T, &mut String) -> Result<()>,
) -> Result<()> {
    out.push_str(&brackets[..1]);
    for (index, item) in items.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        write(item, out)?;
    }
    out.push_str(&brackets[1..]);
    Ok(())
}

/// Takes a float as Java shows it. Jackson quotes those that JSON has no number for.
pub(super) fn write_float(shown: &str, out: &mut String) {
    match shown.ends_with(|it: char| it.is_ascii_digit()) {
        true => out.push_str(shown),
        false => write_string(shown, out),
    }
}

//! A JSON scanner that checks the syntax and hands out values as slices of the message.
//!
//! General parsers do not fit here: Flink accepts raw control characters in strings, decimals need
//! a number's own digits, and a schema seen before is stepped over without being parsed.
//!
//! The scanner is `Copy`, and whatever is not inlined takes it by value. Its address thus never
//! escapes a loop, and the position stays in a register.

use std::borrow::Cow;
use std::ops::Range;

use super::search::{
    chunk_at, digits_end, near_quote_or_backslash, plain_integer, quote_or_backslash,
};
use crate::cdc::fault::{Decoded, Fault};
use crate::cdc::reader::Source;
use crate::cdc::value::escape::unescape;
use crate::cdc::value::{Excerpt, Nested, NestedReader, Visitor, WireValue};
use crate::column::as_utf8;
use crate::json::write_string;

/// How deep arrays and objects may nest within one value.
const MAX_NESTING: usize = 1024;

/// A member's name as producers write it, `"name":`, ready to be compared in one step.
pub struct KnownName {
    bytes: u128,
    mask: u128,
    length: usize,
}

impl KnownName {
    /// A name that is too long, or that has to be escaped, matches nothing.
    pub fn new(name: &str) -> Self {
        let written = format!("\"{name}\":");
        let (mut bytes, length) = ([0; 16], written.len());
        if length > bytes.len() || name.contains(['"', '\\']) {
            return Self { bytes: 1, mask: 0, length };
        }
        bytes[..length].copy_from_slice(written.as_bytes());
        Self { bytes: u128::from_le_bytes(bytes), mask: u128::MAX >> (8 * (16 - length)), length }
    }
}

/// Reads the arrays and objects that a scanner has stepped over.
struct NestedJson;

impl NestedReader for NestedJson {
    fn visit<'a>(&'a self, nested: Nested<'a>, visitor: &mut Visitor<'a, '_>) -> Decoded<()> {
        let mut scanner = Scanner::of_bytes(nested.bytes)?;
        let is_object = !scanner.eat(b'[') && scanner.eat(b'{');
        let mut has_more = !matches!(scanner.peek(), Some(b']' | b'}'));
        while has_more {
            let name = if is_object { scanner.name()? } else { "".into() };
            has_more = visitor(name, scanner.value()?)?.is_continue() && scanner.eat(b',');
        }
        Ok(())
    }

    fn write_json(&self, nested: Nested<'_>, out: &mut String) -> Decoded<()> {
        let mut scanner = Scanner::of_bytes(nested.bytes)?;
        while let Some(byte) = scanner.peek() {
            if byte == b'"' {
                write_string(&scanner.value()?.text()?, out);
            } else {
                scanner.eat(byte);
                out.push(char::from(byte));
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn of_bytes(bytes: &'a [u8]) -> Decoded<Self> {
        let text = as_utf8(bytes).map_err(|error| {
            Fault::new(format!("the message is not UTF-8 at byte {}", error.valid_up_to()))
        })?;
        Ok(Self { text: text.strip_prefix('\u{feff}').unwrap_or(text), at: 0 })
    }

    /// Checks that only blanks are left.
    #[inline]
    pub fn end(mut self) -> Decoded<()> {
        match self.peek() {
            None => Ok(()),
            Some(_) => Err(unexpected(self.text, self.at, "the end of the message")),
        }
    }

    /// The array or object that has been read since `start`.
    #[inline(always)]
    pub fn nested_since(&self, start: Self) -> Nested<'a> {
        Nested { bytes: &self.text.as_bytes()[start.at..self.at], reader: &NestedJson, type_id: 0 }
    }

    /// Reads an object. `member` is called with each name, and must read that member's value.
    #[inline(always)]
    pub fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, &str) -> Decoded<()>,
    ) -> Decoded<()> {
        let mut local = *self;
        let mut has_more = local.open_object()?;
        while has_more {
            let unescaped;
            let name = match local.written_name()? {
                (name, false) => name,
                (name, true) => {
                    unescaped = unescape(name)?;
                    &unescaped
                }
            };
            member(&mut local, name)?;
            has_more = local.next_member()?;
        }
        *self = local;
        Ok(())
    }

    /// Steps into an object, and says whether it has a member. If not, it steps out again.
    #[inline(always)]
    pub fn open_object(&mut self) -> Decoded<bool> {
        self.expect(b'{', "a JSON object").map(|()| !self.eat(b'}'))
    }

    /// Behind a member's value, steps to the next member or out of the object. True for a member.
    #[inline(always)]
    pub fn next_member(&mut self) -> Decoded<bool> {
        if self.eat(b',') { Ok(true) } else { self.expect(b'}', "',' or '}'").map(|()| false) }
    }

    /// Reads a member's name and its colon.
    #[inline(always)]
    pub fn name(&mut self) -> Decoded<Cow<'a, str>> {
        let (name, has_escapes) = self.written_name()?;
        Ok(if has_escapes { unescape(name)?.into() } else { name.into() })
    }

    /// The same, but leaves the escapes and says whether there are any.
    #[inline(always)]
    fn written_name(&mut self) -> Decoded<(&'a str, bool)> {
        self.expect(b'"', "a name in double quotes")?;
        let name = self.string()?;
        self.expect(b':', "':'").map(|()| name)
    }

    /// Steps over a name and its colon if they come next, in their usual spelling.
    #[inline(always)]
    pub fn skip_known_name(&mut self, name: &KnownName) -> bool {
        let found = chunk_at(self.text.as_bytes(), self.at)
            .is_some_and(|next| u128::from_le_bytes(*next) & name.mask == name.bytes);
        if found {
            self.at += name.length;
        }
        found
    }

    /// Steps over the next `length` bytes, which are an object that was checked earlier.
    pub fn skip_known_object(&mut self, length: usize) -> WireValue<'a> {
        let start = *self;
        self.at += length;
        WireValue::Object(self.nested_since(start))
    }

    #[inline]
    pub fn value(&mut self) -> Decoded<WireValue<'a>> {
        let mut value = WireValue::Missing;
        self.read_into(&mut value).map(|()| value)
    }

    /// Reads a value. Writing it in place saves a copy that would stall on the stores before it.
    #[inline(always)]
    pub fn read_into(&mut self, place: &mut WireValue<'a>) -> Decoded<()> {
        if self.byte() == Some(b'"') {
            self.at += 1;
            match self.string()? {
                (text, false) => *place = WireValue::Text(text),
                (text, true) => *place = WireValue::EscapedText(text),
            }
        } else if let Some((number, end)) = plain_integer(self.text.as_bytes(), self.at) {
            self.at = end;
            *place = WireValue::Integer(number);
        } else {
            self.at = self.end_of_other(place)?;
        }
        Ok(())
    }

    /// Reads Debezium's `source`, and keeps the names of its table on the way.
    #[inline(always)]
    pub fn read_source(&mut self, source: &mut Source<'a>) -> Decoded<()> {
        let (start, text) = (*self, self.text);
        let on_string = |name: &[u8], value: Range<usize>, has_escapes| {
            if let Some(part) = Source::table_part(name) {
                let value = &text[value];
                source.table[part] = if has_escapes {
                    WireValue::EscapedText(value)
                } else {
                    WireValue::Text(value)
                };
            }
        };
        if self.byte() == Some(b'{')
            && let Some(end) = flat_object_end(text, self.at, on_string)
        {
            self.at = end;
            source.whole = WireValue::Object(self.nested_since(start));
            return Ok(());
        }
        self.read_into(&mut source.whole)?;
        source.find_table()
    }

    /// Reads any value but a string or a plain integer that comes at once, and gives its end.
    #[inline(never)]
    fn end_of_other(mut self, place: &mut WireValue<'a>) -> Decoded<usize> {
        let before_blanks = self.at;
        let first = self.peek();
        let start = self;
        match first {
            _ if self.at > before_blanks => self.read_into(place)?,
            Some(b'-' | b'0'..=b'9') => {
                self.skip_number()?;
                *place = WireValue::Digits(&self.text[start.at..self.at]);
            }
            Some(b'{') => {
                self.at = match flat_object_end(self.text, start.at, |_, _, _| {}) {
                    Some(end) => end,
                    None => container_end(self.text, start.at)?,
                };
                *place = WireValue::Object(self.nested_since(start));
            }
            Some(b'[') => {
                self.at = container_end(self.text, start.at)?;
                *place = WireValue::Array(self.nested_since(start));
            }
            _ => *place = self.word()?.map_or(WireValue::Null, WireValue::Boolean),
        }
        Ok(self.at)
    }

    /// Steps over blanks and shows the next byte.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.byte() {
                Some(byte) if byte > b' ' => return Some(byte),
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                other => return other,
            }
        }
    }

    /// Steps over blanks, and then over `byte` if it comes next.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        if self.byte() == Some(byte) || self.peek() == Some(byte) {
            self.at += 1;
            return true;
        }
        false
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8, wanted: &str) -> Decoded<()> {
        if self.eat(byte) { Ok(()) } else { Err(unexpected(self.text, self.at, wanted)) }
    }

    /// Reads a string whose opening quote has been passed, and says whether it has escapes.
    #[inline(always)]
    fn string(&mut self) -> Decoded<(&'a str, bool)> {
        let start = self.at;
        let has_escapes = self.skip_string()?;
        Ok((&self.text[start..self.at - 1], has_escapes))
    }

    /// Says whether the string has escapes.
    #[inline(always)]
    fn skip_string(&mut self) -> Decoded<bool> {
        let mut has_escapes = false;
        loop {
            self.at = quote_or_backslash(self.text.as_bytes(), self.at);
            if self.byte() == Some(b'"') {
                self.at += 1;
                return Ok(has_escapes);
            }
            self.at = escape_end(self.text, self.at)?;
            has_escapes = true;
        }
    }

    #[inline(always)]
    fn skip_name(&mut self) -> Decoded<()> {
        self.expect(b'"', "a name in double quotes")?;
        self.skip_string()?;
        self.expect(b':', "':'")
    }

    /// Reads a boolean or a null.
    #[inline(always)]
    fn word(&mut self) -> Decoded<Option<bool>> {
        let (value, length) = match self.rest() {
            rest if rest.starts_with(b"null") => (None, 4),
            rest if rest.starts_with(b"true") => (Some(true), 4),
            rest if rest.starts_with(b"false") => (Some(false), 5),
            _ => return Err(unexpected(self.text, self.at, "a value")),
        };
        self.at += length;
        Ok(value)
    }

    #[inline(always)]
    fn skip_number(&mut self) -> Decoded<()> {
        self.at += usize::from(self.byte() == Some(b'-'));
        if self.byte() == Some(b'0') {
            self.at += 1;
        } else {
            self.skip_digits()?;
        }
        if self.byte() == Some(b'.') {
            self.at += 1;
            self.skip_digits()?;
        }
        if matches!(self.byte(), Some(b'e' | b'E')) {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            self.skip_digits()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn skip_digits(&mut self) -> Decoded<()> {
        let start = self.at;
        self.at = digits_end(self.text.as_bytes(), start);
        if self.at > start { Ok(()) } else { Err(unexpected(self.text, start, "a digit")) }
    }

    #[inline(always)]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }
}

/// The end of the object at `at`, if it is valid and has neither blanks nor nested values, as
/// Debezium's `source` does. That needs fewer tests for each member than [`container_end`].
/// `on_string` gets the name and the place of each string, and whether that has escapes.
#[inline(never)]
fn flat_object_end(
    text: &str,
    at: usize,
    mut on_string: impl FnMut(&[u8], Range<usize>, bool),
) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut scanner = Scanner { text, at: at + 1 };
    (scanner.byte()? == b'"').then_some(())?;
    scanner.at += 1;
    loop {
        let name_start = scanner.at;
        scanner.at = near_quote_or_backslash(bytes, scanner.at);
        match *chunk_at(bytes, scanner.at)? {
            [b'"', b':', b'"'] => {
                let name_end = scanner.at;
                scanner.at += 3;
                let has_escapes = scanner.skip_string().ok()?;
                on_string(
                    bytes.get(name_start..name_end)?,
                    name_end + 3..scanner.at - 1,
                    has_escapes,
                );
            }
            [b'"', b':', b'-' | b'0'..=b'9'] => {
                scanner.at += 2;
                scanner.skip_number().ok()?;
            }
            [b'"', b':', b'n' | b't' | b'f'] => {
                scanner.at += 2;
                scanner.word().ok()?;
            }
            _ => return None,
        }
        if chunk_at(bytes, scanner.at) != Some(b",\"") {
            return (scanner.byte()? == b'}').then_some(scanner.at + 1);
        }
        scanner.at += 2;
    }
}

/// The end of the array or object at `at`. It does not recurse, so no input can exhaust the stack.
#[inline(never)]
fn container_end(text: &str, at: usize) -> Decoded<usize> {
    let mut scanner = Scanner { text, at };
    // One bit for each container around the innermost: set for an object.
    let mut outer = [0u64; MAX_NESTING / 64];
    let (mut depth, mut in_object) = (0, false);
    loop {
        match scanner.peek() {
            Some(b'"') => {
                scanner.at += 1;
                scanner.skip_string()?;
            }
            Some(open @ (b'{' | b'[')) => {
                if depth == MAX_NESTING {
                    return Err(Fault::limit(format!(
                        "JSON nests deeper than the limit of {MAX_NESTING}"
                    )));
                }
                scanner.at += 1;
                if !scanner.eat(if open == b'{' { b'}' } else { b']' }) {
                    outer[depth / 64] = outer[depth / 64] << 1 | u64::from(in_object);
                    (depth, in_object) = (depth + 1, open == b'{');
                    if in_object {
                        scanner.skip_name()?;
                    }
                    continue;
                }
            }
            Some(b'-' | b'0'..=b'9') => scanner.skip_number()?,
            _ => drop(scanner.word()?),
        }
        // A value has ended: close containers until one goes on.
        while depth > 0 && !scanner.eat(b',') {
            if in_object {
                scanner.expect(b'}', "',' or '}'")?;
            } else {
                scanner.expect(b']', "',' or ']'")?;
            }
            depth -= 1;
            in_object = outer[depth / 64] & 1 == 1;
            outer[depth / 64] >>= 1;
        }
        if depth == 0 {
            return Ok(scanner.at);
        }
        if in_object {
            scanner.skip_name()?;
        }
    }
}

fn escape_end(text: &str, at: usize) -> Decoded<usize> {
    match &text.as_bytes()[at..] {
        [] => Err(unexpected(text, at, "the end of a string")),
        [_, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(at + 2),
        [_, b'u', rest @ ..] if rest.len() >= 4 && rest[..4].iter().all(u8::is_ascii_hexdigit) => {
            Ok(at + 6)
        }
        _ => Err(unexpected(text, at, "a valid escape")),
    }
}

#[cold]
fn unexpected(text: &str, at: usize, wanted: &str) -> Fault {
    let found = match text.get(at..) {
        Some("") | None => "the end of the message".to_owned(),
        Some(rest) => format!("`{}`", Excerpt(rest)),
    };
    Fault::new(format!("malformed JSON at byte {at}: expected {wanted}, found {found}"))
}

//! Reads Avro's binary encoding, and hands out values as slices of the message.
//!
//! Avro libraries do not fit here: they build a tree for each message, or fill Arrow columns from
//! which one bad message cannot be taken back.

use std::borrow::Cow;
use std::ops::ControlFlow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::types::{AvroField, AvroShape, AvroType, AvroTypes, MAX_DEPTH, UsualShape};
use crate::cdc::fault::{Decoded, Fault};
use crate::cdc::value::{
    MAX_DECODED_BYTES, Nested, NestedReader, TypeId, Visitor, WireValue, decodes_to_too_much,
};
use crate::column::as_utf8;
use crate::json::write_string;

/// A null or an empty record takes no bytes, so a few bytes can claim to hold any number of them.
const MAX_VALUES_PER_BYTE: usize = 8;
const MAX_EXTRA_VALUES: usize = 1 << 16;

/// It is `Copy`, and whatever is not inlined takes it by value, so that it can stay in registers.
#[derive(Clone, Copy)]
pub struct AvroCursor<'a> {
    pub rest: &'a [u8],
    types: &'a AvroTypes,
    values_left: usize,
    /// Only a type that contains itself can use these up.
    levels_left: usize,
}

impl<'a> AvroCursor<'a> {
    pub fn new(types: &'a AvroTypes, bytes: &'a [u8]) -> Self {
        let values_left = MAX_EXTRA_VALUES + MAX_VALUES_PER_BYTE * bytes.len();
        Self { rest: bytes, types, values_left, levels_left: MAX_DEPTH }
    }

    /// For bytes that were part of a message that has been read.
    fn over_checked(types: &'a AvroTypes, bytes: &'a [u8]) -> Self {
        Self { values_left: usize::MAX, ..Self::new(types, bytes) }
    }

    /// Reads which branch of a union follows. Any other type stands for itself.
    #[inline(always)]
    pub fn branch(&mut self, written: TypeId) -> Decoded<&'a AvroType> {
        let written = &self.types[written];
        match &written.shape {
            AvroShape::Union(branches) => Ok(&self.types[*self.choice(branches, "a union")?]),
            _ => Ok(written),
        }
    }

    pub fn value(&mut self, written: TypeId) -> Decoded<WireValue<'a>> {
        let mut value = WireValue::Missing;
        self.read_any(written, &mut value).map(|()| value)
    }

    #[inline(always)]
    fn read_any(&mut self, written: TypeId, place: &mut WireValue<'a>) -> Decoded<()> {
        let Self { rest, values_left, .. } = self.past_any(written, place)?;
        (self.rest, self.values_left) = (rest, values_left);
        Ok(())
    }

    /// Reads a field's value. Writing it in place saves a copy that would stall on the stores before
    /// it.
    #[inline(always)]
    pub fn read_field(&mut self, field: &'a AvroField, place: &mut WireValue<'a>) -> Decoded<()> {
        match self.enter_usual(field) {
            UsualShape::Integer => *place = WireValue::Integer(self.integer()?),
            UsualShape::Text => set_text(place, self.sized()?),
            UsualShape::Other if self.skip_null(field) => *place = WireValue::Null,
            UsualShape::Other => self.read_any(field.written, place)?,
        }
        Ok(())
    }

    /// Steps over a field's value, and checks all but its text.
    #[inline(always)]
    pub fn skip_field(&mut self, field: &'a AvroField) -> Decoded<()> {
        match self.enter_usual(field) {
            UsualShape::Integer => drop(self.integer()?),
            UsualShape::Text => drop(self.sized()?),
            UsualShape::Other if self.skip_null(field) => {}
            UsualShape::Other => self.read_any(field.written, &mut WireValue::Missing)?,
        }
        Ok(())
    }

    /// Steps up to a field's value if it has the usual shape. Otherwise nothing is read.
    #[inline(always)]
    fn enter_usual(&mut self, field: &AvroField) -> UsualShape {
        match (field.usual_branch, self.rest) {
            (None, _) => {}
            (Some(usual), [branch, rest @ ..]) if *branch == usual => self.rest = rest,
            _ => return UsualShape::Other,
        }
        field.usual
    }

    /// Steps over a null in its usual spelling, if one comes next.
    #[inline(always)]
    fn skip_null(&mut self, field: &AvroField) -> bool {
        let rest = self.rest.strip_prefix(&[0]).filter(|_| field.starts_with_null);
        rest.map(|rest| self.rest = rest).is_some()
    }

    /// Reads a value of any type into `place`, and gives the cursor behind it.
    #[inline(never)]
    fn past_any(mut self, written: TypeId, place: &mut WireValue<'a>) -> Decoded<Self> {
        let written = self.branch(written)?;
        match &written.shape {
            AvroShape::Null => *place = WireValue::Null,
            AvroShape::Integer => *place = WireValue::Integer(self.integer()?),
            AvroShape::Text => set_text(place, self.sized()?),
            AvroShape::Boolean => match self.array()? {
                [byte @ (0 | 1)] => *place = WireValue::Boolean(byte == 1),
                [byte] => return Err(malformed(format!("{byte} is not a boolean"))),
            },
            AvroShape::Float => *place = WireValue::Float(f32::from_le_bytes(self.array()?)),
            AvroShape::Double => *place = WireValue::Double(f64::from_le_bytes(self.array()?)),
            AvroShape::Bytes => *place = WireValue::Bytes(self.sized()?),
            AvroShape::Fixed(length) => *place = WireValue::Bytes(self.take(*length)?),
            AvroShape::Enum { symbols, .. } => {
                *place = WireValue::Text(self.choice(symbols, "an enum")?);
            }
            AvroShape::Default(inner, bytes) => {
                Self { rest: bytes, values_left: usize::MAX, ..self }.past_any(*inner, place)?;
            }
            AvroShape::Unfilled(cause) => return Err(unfilled(cause)),
            AvroShape::Array(_)
            | AvroShape::Map(_)
            | AvroShape::Record(_)
            | AvroShape::Union(_) => {
                let start = self.rest;
                let levels_left = self.levels_left.checked_sub(1).ok_or_else(too_deep)?;
                let Self { rest, values_left, .. } =
                    Self { levels_left, ..self }.past_nested(written)?;
                (self.rest, self.values_left) = (rest, values_left);
                let nested = self.nested_since(start, written);
                *place = match written.shape {
                    AvroShape::Array(_) => WireValue::Array(nested),
                    _ => WireValue::Object(nested),
                };
            }
        }
        Ok(self)
    }

    #[inline(never)]
    fn past_nested(mut self, written: &'a AvroType) -> Decoded<Self> {
        if let AvroShape::Record(fields) = &written.shape {
            self.admit(fields.len())?;
            for field in fields {
                self.skip_field(field).map_err(|fault| fault.within(&field.name))?;
            }
            return Ok(self);
        }
        let mut items = self;
        items.each_within(written, |cursor, _, item| {
            cursor.value(item).map(|_| ControlFlow::Continue(()))
        })?;
        Ok(items)
    }

    /// The array, map or record that has been read since `start` was the rest.
    #[inline(always)]
    pub fn nested_since(&self, start: &'a [u8], written: &'a AvroType) -> Nested<'a> {
        let bytes = &start[..start.len() - self.rest.len()];
        Nested { bytes, reader: self.types, type_id: written.id }
    }

    /// Calls `read` with the name and the type of each value of an array, a map or a record. It must
    /// read that value.
    #[inline(always)]
    fn each_within(
        &mut self,
        written: &'a AvroType,
        mut read: impl FnMut(&mut Self, &'a str, TypeId) -> Decoded<ControlFlow<()>>,
    ) -> Decoded<()> {
        match &written.shape {
            AvroShape::Record(fields) => {
                self.admit(fields.len())?;
                for AvroField { name, written, .. } in fields {
                    if read(self, name, *written).map_err(|fault| fault.within(name))?.is_break() {
                        break;
                    }
                }
            }
            AvroShape::Array(items) | AvroShape::Map(items) => {
                while let count @ 1.. = self.block_length()? {
                    for _ in 0..count {
                        let name = match written.shape {
                            AvroShape::Map(_) => std::str::from_utf8(self.sized()?)
                                .map_err(|_| malformed("a map's key is not UTF-8"))?,
                            _ => "",
                        };
                        if read(self, name, *items)?.is_break() {
                            return Ok(());
                        }
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The number of items in the next block of an array or a map. The last block has none.
    fn block_length(&mut self) -> Decoded<usize> {
        let count = self.integer()?;
        if count < 0 {
            // The block's size in bytes.
            self.integer()?;
        }
        let count = count.unsigned_abs().try_into().unwrap_or(usize::MAX);
        self.admit(count).map(|()| count)
    }

    #[inline(always)]
    fn admit(&mut self, values: usize) -> Decoded<()> {
        self.values_left = self.values_left.checked_sub(values).ok_or_else(too_many_values)?;
        Ok(())
    }

    #[inline(always)]
    fn choice<'t, T>(&mut self, choices: &'t [T], of: &str) -> Decoded<&'t T> {
        let index = self.integer()?;
        let choice = usize::try_from(index).ok().and_then(|index| choices.get(index));
        choice.ok_or_else(|| no_such_choice(index, choices.len(), of))
    }

    /// Reads a zigzag number: seven bits a byte, the lowest first, up to a byte with no top bit.
    #[inline(always)]
    fn integer(&mut self) -> Decoded<i64> {
        let bits = match self.rest {
            [byte @ ..0x80, rest @ ..] => {
                self.rest = rest;
                u64::from(*byte)
            }
            _ => {
                let bits;
                (bits, self.rest) = long_varint(self.rest)?;
                bits
            }
        };
        Ok((bits >> 1) as i64 ^ -((bits & 1) as i64))
    }

    #[inline(always)]
    fn sized(&mut self) -> Decoded<&'a [u8]> {
        let length = self.integer()?;
        self.take(length.try_into().map_err(|_| malformed("a length is negative"))?)
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Decoded<&'a [u8]> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length).ok_or_else(cut_short)?;
        Ok(taken)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        let taken;
        (taken, self.rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        Ok(*taken)
    }
}

/// A string that is not UTF-8 becomes bytes, so that only a column that reads it refuses it.
#[inline(always)]
fn set_text<'a>(place: &mut WireValue<'a>, bytes: &'a [u8]) {
    match as_utf8(bytes) {
        Ok(text) => *place = WireValue::Text(text),
        Err(_) => *place = WireValue::Bytes(bytes),
    }
}

/// The bits of a number of any length, and the bytes that follow it.
#[inline(always)]
fn long_varint(bytes: &[u8]) -> Decoded<(u64, &[u8])> {
    // The first eight bytes hold most numbers, and their bits are gathered with no branch for each.
    let Some((head, tail)) = bytes.split_first_chunk() else {
        return varint_at_end(bytes);
    };
    let word = u64::from_le_bytes(*head);
    let ends = !word & 0x8080_8080_8080_8080;
    let sevens = word & (ends ^ ends.wrapping_sub(1)) & 0x7f7f_7f7f_7f7f_7f7f;
    let pairs = sevens & 0x007f_007f_007f_007f | (sevens & 0x7f00_7f00_7f00_7f00) >> 1;
    let fours = pairs & 0x0000_3fff_0000_3fff | (pairs & 0x3fff_0000_3fff_0000) >> 2;
    let bits = fours & 0x0fff_ffff | (fours >> 32) << 28;
    if ends != 0 {
        return Ok((bits, &bytes[1 + ends.trailing_zeros() as usize / 8..]));
    }
    let (ninth, tenth) = (*tail.first().ok_or_else(cut_short)?, tail.get(1).copied().unwrap_or(0));
    let has_tenth = ninth >> 7;
    let highest = tenth * has_tenth;
    if highest > 1 {
        return Err(malformed("a number has more than 64 bits"));
    }
    let rest = tail.get(1 + usize::from(has_tenth)..).ok_or_else(cut_short)?;
    Ok((bits | u64::from(ninth & 0x7f) << 56 | u64::from(highest) << 63, rest))
}

/// The same, where fewer than eight bytes are left.
fn varint_at_end(bytes: &[u8]) -> Decoded<(u64, &[u8])> {
    let last = bytes.iter().position(|byte| *byte < 0x80).ok_or_else(cut_short)?;
    let (number, rest) = bytes.split_at(last + 1);
    Ok((number.iter().rfold(0, |bits, byte| bits << 7 | u64::from(byte & 0x7f)), rest))
}

impl NestedReader for AvroTypes {
    fn visit<'a>(&'a self, nested: Nested<'a>, visitor: &mut Visitor<'a, '_>) -> Decoded<()> {
        // The visitor says itself where its own faults lie.
        let mut outcome = Ok(());
        AvroCursor::over_checked(self, nested.bytes).each_within(
            &self[nested.type_id],
            |cursor, name, inner| {
                Ok(visitor(Cow::Borrowed(name), cursor.value(inner)?).unwrap_or_else(|fault| {
                    outcome = Err(fault);
                    ControlFlow::Break(())
                }))
            },
        )?;
        outcome
    }

    fn write_json(&self, nested: Nested<'_>, out: &mut String) -> Decoded<()> {
        let is_array = matches!(self[nested.type_id].shape, AvroShape::Array(_));
        out.push(if is_array { '[' } else { '{' });
        let empty = out.len();
        AvroCursor::over_checked(self, nested.bytes).each_within(
            &self[nested.type_id],
            |cursor, name, inner| {
                if out.len() > MAX_DECODED_BYTES {
                    return Err(decodes_to_too_much());
                }
                if out.len() > empty {
                    out.push(',');
                }
                if !is_array {
                    write_string(name, out);
                    out.push(':');
                }
                match cursor.value(inner)? {
                    WireValue::Text(text) => write_string(text, out),
                    WireValue::Bytes(bytes) => write_string(&BASE64_STANDARD.encode(bytes), out),
                    WireValue::Array(inner) | WireValue::Object(inner) => {
                        self.write_json(inner, out)?
                    }
                    // JSON has no NaN and no infinity.
                    value @ WireValue::Float(number) if !number.is_finite() => {
                        write_string(&value.text()?, out)
                    }
                    value @ WireValue::Double(number) if !number.is_finite() => {
                        write_string(&value.text()?, out)
                    }
                    value => out.push_str(&value.text()?),
                }
                Ok(ControlFlow::Continue(()))
            },
        )?;
        out.push(if is_array { ']' } else { '}' });
        Ok(())
    }
}

#[cold]
pub fn malformed(cause: impl AsRef<str>) -> Fault {
    Fault::new(format!("malformed Avro: {}", cause.as_ref()))
}

#[cold]
fn cut_short() -> Fault {
    malformed("the message ends within this value")
}

#[cold]
fn no_such_choice(index: i64, choices: usize, of: &str) -> Fault {
    malformed(format!("{index} is not a position in {of} of {choices}"))
}

#[cold]
fn too_many_values() -> Fault {
    Fault::limit(format!(
        "the message claims more than the limit of {MAX_VALUES_PER_BYTE} values for each of its bytes"
    ))
}

#[cold]
fn too_deep() -> Fault {
    Fault::limit(format!("the value nests deeper than the limit of {MAX_DEPTH}"))
}

#[cold]
fn unfilled(cause: &str) -> Fault {
    Fault::new(format!(
        "is not in the writer's schema, and the reader's, from the option \"schema\", {cause}"
    ))
}

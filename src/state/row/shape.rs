//! How one value is written in a blob.
//!
//! ```text
//! string, binary = length in 4 bytes  content
//! list, map      = count in 4 bytes  item…       a map's items are structs of key and value
//! struct         = an item for each field
//! union          = the field's index in 1 byte  item
//! item           = the byte 0 for null, or 1 and the value; a boolean takes 1 byte
//! ```

use arrow_schema::{DataType, FieldRef};

use crate::column::{Column, JAVA_DOUBLE_NAN, JAVA_FLOAT_NAN, Value, value_type};
use crate::error::{Error, Result};

/// The most bytes in the blob of one row. One row thus never overflows 32-bit offsets.
pub(super) const MAX_BLOB_BYTES: usize = 1 << 30;

/// What is left of a logical type for storing its values.
#[derive(Clone, Debug)]
pub(super) enum Shape {
    Null,
    /// One byte.
    Boolean,
    /// This many bytes. A decimal's width follows from its precision, not from its Arrow type.
    Fixed(usize),
    /// In a key, a float of this many bytes in a list or a map. As in Flink, all its NaNs are one.
    ListedFloat(usize),
    /// A length, then that many bytes; for some types always the same length.
    Bytes(Option<usize>),
    /// A count, then that many items; for some types always the same count.
    List(Box<Shape>, Option<usize>),
    /// A list of structs, in which neither a struct nor its first field is null.
    Map(Box<Shape>),
    Struct(Vec<Shape>),
    /// The index of a field in one byte, then an item.
    Union(Vec<Shape>),
}

impl Shape {
    pub fn of(data_type: &DataType) -> Self {
        Self::new(data_type, false)
    }

    pub fn new(data_type: &DataType, is_key: bool) -> Self {
        use DataType::*;
        let child = |field: &FieldRef| Self::new(field.data_type(), is_key);
        let listed = |field: &FieldRef| match value_type(field.data_type()) {
            Float32 if is_key => Self::ListedFloat(4),
            Float64 if is_key => Self::ListedFloat(8),
            _ => child(field),
        };
        match value_type(data_type) {
            Null => Self::Null,
            Boolean => Self::Boolean,
            Decimal32(p, _) | Decimal64(p, _) | Decimal128(p, _) | Decimal256(p, _) => match p {
                ..=18 => Self::Fixed(8),
                19..=38 => Self::Fixed(16),
                _ => Self::Fixed(32),
            },
            FixedSizeBinary(size) => Self::Bytes(Some(*size as usize)),
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
                Self::List(Box::new(listed(item)), None)
            }
            FixedSizeList(item, size) => Self::List(Box::new(listed(item)), Some(*size as usize)),
            Map(entries, _) => Self::Map(Box::new(match entries.data_type() {
                Struct(pair) => Self::Struct(pair.iter().map(listed).collect()),
                _ => child(entries),
            })),
            Struct(fields) => Self::Struct(fields.iter().map(child).collect()),
            Union(fields, _) => Self::Union(fields.iter().map(|(_, field)| child(field)).collect()),
            other => other.primitive_width().map_or(Self::Bytes(None), Self::Fixed),
        }
    }

    /// The bytes of a value, if all have the same number.
    pub fn width(&self) -> Option<usize> {
        match self {
            Self::Null => Some(0),
            Self::Boolean => Some(1),
            Self::Fixed(width) | Self::ListedFloat(width) => Some(*width),
            _ => None,
        }
    }

    /// Appends a value that is not null, unless `out` would grow past `limit`.
    #[inline]
    pub fn write(&self, value: Value, out: &mut Vec<u8>, limit: usize) -> Result<()> {
        let Value::Bytes(bytes) = value else { return self.write_other(value, out, limit) };
        make_room(out, 4 + bytes.len(), limit)?;
        out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        out.extend_from_slice(bytes);
        Ok(())
    }

    fn write_other(&self, value: Value, out: &mut Vec<u8>, limit: usize) -> Result<()> {
        match (self, value) {
            (Self::Boolean, Value::Boolean(value)) => out.push(value.into()),
            (Self::Fixed(width), Value::Fixed(bytes)) => {
                out.extend_from_slice(&resized(bytes, *width)?[..*width]);
            }
            (Self::ListedFloat(_), Value::Fixed(bytes)) => write_with_one_nan(bytes, out),
            (Self::List(item, _) | Self::Map(item), Value::List(items, rows)) => {
                make_room(out, 4 + rows.len(), limit)?;
                out.extend_from_slice(&(rows.len() as u32).to_le_bytes());
                for row in rows {
                    let start = out.len();
                    item.write_item(items, row, out, limit)?;
                    if matches!(self, Self::Map(_)) && !has_key(&out[start..]) {
                        return Err(Error::invalid_data("a map has a null key"));
                    }
                }
            }
            (Self::Struct(shapes), Value::Struct(fields, row)) => {
                for (shape, field) in shapes.iter().zip(fields) {
                    shape.write_item(field, row, out, limit)?;
                }
            }
            (Self::Union(shapes), Value::Union(index, field, row)) => {
                out.push(index as u8);
                shapes[index].write_item(field, row, out, limit)?;
            }
            _ => return Err(Error::internal("a value does not have its column's type")),
        }
        Ok(())
    }

    /// Appends an item: 0 for null, or 1 and the value.
    fn write_item(
        &self,
        column: &Column,
        row: usize,
        out: &mut Vec<u8>,
        limit: usize,
    ) -> Result<()> {
        make_room(out, 1 + self.width().unwrap_or(1), limit)?;
        let value = column.get(row);
        let is_null = matches!(value, Value::Null);
        out.push(u8::from(!is_null));
        if is_null { Ok(()) } else { self.write(value, out, limit) }
    }

    /// Takes one value off the front of `rest`, or fails if [`Self::write`] did not write it.
    #[inline]
    pub fn take<'a>(&self, rest: &mut &'a [u8]) -> Option<&'a [u8]> {
        let all = *rest;
        match self {
            Self::Bytes(size) => {
                let len = take_count(rest, *size)?;
                rest.split_off(..len).map(drop)?;
            }
            _ => self.skip_other(rest)?,
        }
        Some(&all[..all.len() - rest.len()])
    }

    fn skip_other(&self, rest: &mut &[u8]) -> Option<()> {
        match self {
            Self::Null | Self::Bytes(_) => None,
            Self::Boolean => rest.split_off_first().filter(|&&byte| byte <= 1).map(drop),
            Self::Fixed(width) | Self::ListedFloat(width) => rest.split_off(..*width).map(drop),
            Self::List(item, size) => {
                (0..take_count(rest, *size)?).try_for_each(|_| item.take_item(rest).map(drop))
            }
            Self::Map(entry) => (0..take_count(rest, None)?)
                .try_for_each(|_| has_key(rest).then(|| entry.take_item(rest))?.map(drop)),
            Self::Struct(shapes) => shapes.iter().try_for_each(|s| s.take_item(rest).map(drop)),
            Self::Union(shapes) => {
                shapes.get(usize::from(*rest.split_off_first()?))?.take_item(rest).map(drop)
            }
        }
    }

    /// Moves one value from `rest` to `out` as [`Self::write`] writes it, and tells whether it is
    /// there. Format version 1 also had unions whose chosen field is null, which are plain nulls,
    /// and release 0.1 kept the bits of every NaN.
    pub fn rewrite(&self, rest: &mut &[u8], out: &mut Vec<u8>) -> Option<bool> {
        match self {
            Self::List(item, _) | Self::Map(item) => {
                let count = take_count(rest, None)?;
                out.extend_from_slice(&(count as u32).to_le_bytes());
                for _ in 0..count {
                    let (start, before) = (out.len(), *rest);
                    item.rewrite_item(rest, out)?;
                    // A key cannot become null.
                    if matches!(self, Self::Map(_)) && !has_key(&out[start..]) {
                        out.truncate(start);
                        out.extend_from_slice(&before[..before.len() - rest.len()]);
                    }
                }
            }
            Self::Struct(shapes) => {
                shapes.iter().try_for_each(|shape| shape.rewrite_item(rest, out).map(drop))?;
            }
            Self::Union(shapes) => {
                let (start, index) = (out.len(), *rest.split_off_first()?);
                out.push(index);
                if !shapes.get(usize::from(index))?.rewrite_item(rest, out)? {
                    out.truncate(start);
                    return Some(false);
                }
            }
            Self::ListedFloat(_) => write_with_one_nan(self.take(rest)?, out),
            _ => out.extend_from_slice(self.take(rest)?),
        }
        Some(true)
    }

    fn rewrite_item(&self, rest: &mut &[u8], out: &mut Vec<u8>) -> Option<bool> {
        let flag = out.len();
        out.push(0);
        let is_there = *rest.split_off_first()? == 1 && self.rewrite(rest, out)?;
        out[flag] = is_there.into();
        Some(is_there)
    }

    /// As [`Self::take`] for an item, which is `None` inside when it is null.
    pub fn take_item<'a>(&self, rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
        match rest.split_off_first()? {
            0 => Some(None),
            1 => self.take(rest).map(Some),
            _ => None,
        }
    }
}

fn write_with_one_nan(float: &[u8], out: &mut Vec<u8>) {
    if float.try_into().is_ok_and(|bytes| f32::from_le_bytes(bytes).is_nan()) {
        out.extend_from_slice(&JAVA_FLOAT_NAN.to_le_bytes());
    } else if float.try_into().is_ok_and(|bytes| f64::from_le_bytes(bytes).is_nan()) {
        out.extend_from_slice(&JAVA_DOUBLE_NAN.to_le_bytes());
    } else {
        out.extend_from_slice(float);
    }
}

/// Whether a map's entry is an item that is not null, and starts with a key that is not.
fn has_key(entry: &[u8]) -> bool {
    entry.starts_with(&[1, 1])
}

/// Takes a length or a count, which must be `fixed` if that is given.
#[inline]
pub(super) fn take_count(rest: &mut &[u8], fixed: Option<usize>) -> Option<usize> {
    let count = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?) as usize;
    fixed.is_none_or(|fixed| fixed == count).then_some(count)
}

pub(super) fn out_of_memory() -> Error {
    Error::limit_exceeded("there is not enough memory to read this batch; push smaller ones")
}

pub(super) fn too_long() -> Error {
    Error::limit_exceeded("the values exceed 1 GiB in one row, or memory_limit_bytes")
}

#[inline]
fn make_room(out: &mut Vec<u8>, bytes: usize, limit: usize) -> Result<()> {
    if out.len().saturating_add(bytes) > limit {
        return Err(too_long());
    }
    out.try_reserve(bytes).map_err(|_| out_of_memory())
}

/// A value in `width` bytes, followed by zeros. Only decimals change their width, so it is signed.
#[inline]
pub(super) fn resized(bytes: &[u8], width: usize) -> Result<[u8; 32]> {
    let kept = bytes.len().min(width);
    let sign = if bytes[kept - 1] >= 0x80 { 0xff } else { 0 };
    if bytes[kept..].iter().any(|&byte| byte != sign) {
        return Err(Error::invalid_data("a decimal has more digits than its precision"));
    }
    let mut out = [0; 32];
    out[..kept].copy_from_slice(&bytes[..kept]);
    out[kept..width].fill(sign);
    Ok(out)
}

//! From rows to Arrow columns of the declared types.
//!
//! Whatever would overflow an offset, a dictionary's indices or a run end fails with
//! `LimitExceeded`, so that the caller can try again with fewer rows.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{
    Array, ArrayRef, BinaryViewArray, BooleanArray, GenericBinaryArray, NullArray, OffsetSizeTrait,
    make_array,
};
use arrow_buffer::{Buffer, MutableBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, FieldRef, UnionFields, UnionMode};

use super::gather::Gather;
use super::layout::{Cell, RowLayout};
use super::picked::Picked;
use super::shape::{Shape, take_count};
use crate::column::{TextCheck, binary_as_text, primitive, with_wide_indices};
use crate::error::{Error, Result};

/// The bytes of one value as [`Shape::write`] writes them, or none for null.
type Item<'a> = Option<&'a [u8]>;

/// Builds some columns of picked rows, from left to right.
pub(crate) struct Decoder<'a> {
    cells: &'a [Cell],
    gather: Gather<'a>,
    /// The first cell that the gather has not passed in the blobs.
    next_in_blob: usize,
}

impl RowLayout {
    #[inline]
    pub fn decoder<'a>(&'a self, picked: Picked<'a>) -> Decoder<'a> {
        Decoder { cells: &self.cells, gather: Gather::new(picked), next_in_blob: 0 }
    }
}

impl Decoder<'_> {
    /// Says how many columns will be built.
    #[inline]
    pub fn will_build(&mut self, columns: usize) {
        self.gather.reads_all = 4 * columns >= 3 * self.cells.len();
    }

    /// The array of a column that comes after the last.
    #[inline]
    pub fn column(&mut self, index: usize, text: TextCheck) -> Result<ArrayRef> {
        let (cell, gather) = (&self.cells[index], &mut self.gather);
        if cell.in_blob() {
            let skipped = &self.cells[std::mem::replace(&mut self.next_in_blob, index + 1)..index];
            skipped.iter().filter(|cell| cell.in_blob()).for_each(|cell| drop(gather.items(cell)));
        }
        column(gather, cell, text).map_err(|error| error.in_column(cell.field.name()))
    }
}

/// The array of the next cell.
fn column(gather: &mut Gather, cell: &Cell, text: TextCheck) -> Result<ArrayRef> {
    use DataType::{Binary, BinaryView, Utf8, Utf8View};
    let data_type = cell.field.data_type();
    if matches!(data_type, Utf8View | BinaryView)
        && let Some(views) = gather.views(cell)
    {
        return if data_type == &Utf8View {
            binary_as_text(&views, text)
        } else {
            Ok(Arc::new(views))
        };
    }
    if matches!(data_type, Utf8 | Binary | Utf8View | BinaryView) {
        let strings = gather.strings(cell).ok_or_else(overflow)?;
        // Views point into the bytes of `strings`.
        return Ok(match data_type {
            Utf8 => binary_as_text(&strings, text)?,
            Utf8View => binary_as_text(&BinaryViewArray::from(&strings), text)?,
            BinaryView => Arc::new(BinaryViewArray::from(&strings)),
            _ => Arc::new(strings),
        });
    }
    if let Some((values, nulls)) = data_type.primitive_width().and_then(|w| gather.numbers(cell, w))
    {
        return primitive(data_type, values, nulls);
    }
    let items = gather.items(cell);
    build(data_type, &cell.shape, &items, text).or_else(|error| match items.len() {
        // One row cannot be split any further.
        1 => build(&with_wide_indices(data_type), &cell.shape, &items, text),
        _ => Err(error),
    })
}

fn build(data_type: &DataType, shape: &Shape, items: &[Item], text: TextCheck) -> Result<ArrayRef> {
    use DataType::*;
    Ok(match (data_type, shape) {
        (Dictionary(index, values), _) => dictionary(index, values, shape, items, text)?,
        (RunEndEncoded(ends, values), _) => runs(ends, values, shape, items, text)?,
        (Null, _) => Arc::new(NullArray::new(items.len())),
        (Boolean, _) => {
            let bits = items.iter().map(|item| item.is_some_and(|bytes| bytes[0] != 0));
            Arc::new(BooleanArray::new(bits.collect(), nulls_of(items)))
        }
        (Binary, _) => Arc::new(binary::<i32>(items)?),
        (LargeBinary, _) => Arc::new(binary::<i64>(items)?),
        (BinaryView, _) => Arc::new(binary_views(items).finish()),
        (Utf8, _) => binary_as_text(&binary::<i32>(items)?, text)?,
        (LargeUtf8, _) => binary_as_text(&binary::<i64>(items)?, text)?,
        (Utf8View, _) => binary_as_text(&binary_views(items).finish(), text)?,
        (FixedSizeBinary(size), _) => {
            let bytes = items.iter().map(|item| item.map(|bytes| &bytes[4..]));
            assemble(data_type.clone(), items, vec![packed(bytes, *size as usize)], Vec::new())?
        }
        (_, Shape::List(item, _) | Shape::Map(item)) => list(data_type, item, items, text)?,
        (Struct(fields), Shape::Struct(shapes)) => {
            let mut rests = items.to_vec();
            let field = |(field, shape): (&FieldRef, &Shape)| {
                let take =
                    |rest: &mut _| Option::as_mut(rest).map(|r| shape.take_item(r).flatten());
                child(field, shape, rests.iter_mut().map(take), text)
            };
            let (fields, children): (Vec<_>, _) =
                fields.iter().zip(shapes).map(field).collect::<Result<_>>()?;
            assemble(Struct(fields.into()), items, Vec::new(), children)?
        }
        (Union(fields, mode), Shape::Union(shapes)) => union(fields, *mode, shapes, items, text)?,
        _ => {
            let values = packed(items.iter().copied(), data_type.primitive_width().unwrap_or(0));
            primitive(data_type, values, nulls_of(items))?
        }
    })
}

fn nulls_of(items: &[Item]) -> Option<NullBuffer> {
    items.iter().any(Option::is_none).then(|| items.iter().map(Option::is_some).collect())
}

/// Values of `width` bytes each. Only decimals change their width, so they are signed.
fn packed<'a>(items: impl ExactSizeIterator<Item = Item<'a>>, width: usize) -> Buffer {
    let mut out = MutableBuffer::new(items.len() * width);
    for bytes in items.map(Option::unwrap_or_default) {
        let (end, negative) = (out.len() + width, bytes.last().is_some_and(|&top| top >= 0x80));
        out.extend_from_slice(&bytes[..bytes.len().min(width)]);
        out.resize(end, if negative { 0xff } else { 0 });
    }
    out.into()
}

fn overflow() -> Error {
    Error::limit_exceeded("the output overflows the offsets or indices of its declared type")
}

/// Numbers as integers of `data_type`.
fn integers(data_type: &DataType, numbers: &[usize]) -> Result<Buffer> {
    let width = data_type.primitive_width().unwrap_or(8);
    let bits = 8 * width as u32 - u32::from(data_type.is_signed_integer());
    if numbers.iter().any(|&number| number.checked_shr(bits).is_some_and(|high| high != 0)) {
        return Err(overflow());
    }
    let mut out = MutableBuffer::new(numbers.len() * width);
    numbers.iter().for_each(|&n| out.extend_from_slice(&(n as u64).to_le_bytes()[..width]));
    Ok(out.into())
}

fn binary<O: OffsetSizeTrait>(items: &[Item]) -> Result<GenericBinaryArray<O>> {
    let values = || items.iter().map(|item| item.map_or(&[][..], |bytes| &bytes[4..]));
    let total = values().map(<[u8]>::len).sum();
    O::from_usize(total).ok_or_else(overflow)?;
    let (mut bytes, mut offsets) = (Vec::with_capacity(total), Vec::with_capacity(items.len() + 1));
    offsets.push(O::zero());
    offsets.extend(values().map(|value| {
        bytes.extend_from_slice(value);
        O::usize_as(bytes.len())
    }));
    let offsets = OffsetBuffer::new(ScalarBuffer::from(offsets));
    Ok(GenericBinaryArray::try_new(offsets, Buffer::from_vec(bytes), nulls_of(items))?)
}

fn binary_views(items: &[Item]) -> BinaryViewBuilder {
    let mut views = BinaryViewBuilder::with_capacity(items.len());
    items.iter().for_each(|item| views.append_option(item.map(|bytes| &bytes[4..])));
    views
}

fn assemble(
    data_type: DataType,
    items: &[Item],
    buffers: Vec<Buffer>,
    children: Vec<ArrayData>,
) -> Result<ArrayRef> {
    let has_nulls = !matches!(data_type, DataType::Union(..) | DataType::RunEndEncoded(..));
    let data = ArrayData::builder(data_type).len(items.len()).buffers(buffers).child_data(children);
    Ok(make_array(data.nulls(has_nulls.then(|| nulls_of(items)).flatten()).build()?))
}

/// The child of a nested column. An outer `None` is a place under a null parent. The field is the
/// declared one, made nullable if it holds a null that its parent does not hide.
fn child<'a>(
    field: &FieldRef,
    shape: &Shape,
    items: impl Iterator<Item = Option<Item<'a>>>,
    text: TextCheck,
) -> Result<(FieldRef, ArrayData)> {
    let mut nullable = field.is_nullable();
    let items = items.inspect(|item| nullable |= matches!(item, Some(None)));
    let items: Vec<Item> = items.map(Option::flatten).collect();
    let array = build(field.data_type(), shape, &items, text)?;
    let field = field.as_ref().clone().with_data_type(array.data_type().clone());
    Ok((Arc::new(field.with_nullable(nullable)), array.to_data()))
}

fn list(data_type: &DataType, shape: &Shape, lists: &[Item], text: TextCheck) -> Result<ArrayRef> {
    use DataType::*;
    let (mut items, mut offsets) = (Vec::new(), vec![0]);
    for list in lists {
        match (*list, data_type) {
            (Some(mut rest), _) => {
                let count = take_count(&mut rest, None).unwrap_or(0);
                items.extend((0..count).map(|_| shape.take_item(&mut rest)));
            }
            (None, FixedSizeList(_, size)) => items.resize(items.len() + *size as usize, None),
            (None, _) => {}
        }
        offsets.push(items.len());
    }
    let sizes = || offsets.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>();
    let plain = |offset: &DataType| integers(offset, &offsets).map(|offsets| vec![offsets]);
    let views = |offset: &DataType| {
        [&offsets[..lists.len()], &sizes()].iter().map(|part| integers(offset, part)).collect()
    };
    let mut data_type = data_type.clone();
    let (field, buffers) = match &mut data_type {
        List(field) | Map(field, _) => (field, plain(&Int32)),
        LargeList(field) => (field, plain(&Int64)),
        ListView(field) => (field, views(&Int32)),
        LargeListView(field) => (field, views(&Int64)),
        FixedSizeList(field, _) => (field, Ok(Vec::new())),
        other => return Err(Error::internal(format!("{other} is not a list"))),
    };
    let (checked, values);
    (checked, (*field, values)) = (buffers?, child(field, shape, items.into_iter(), text)?);
    assemble(data_type, lists, checked, vec![values])
}

fn union(
    fields: &UnionFields,
    mode: UnionMode,
    shapes: &[Shape],
    items: &[Item],
    text: TextCheck,
) -> Result<ArrayRef> {
    // A union has no nulls of its own: a null is one of its first field that allows them.
    let of_nulls = fields.iter().position(|(_, field)| field.is_nullable()).unwrap_or(0);
    let chosen = |item: &Item| item.map_or(of_nulls, |bytes| usize::from(bytes[0]));
    let ids: Vec<i8> = fields.iter().map(|(id, _)| id).collect();
    let (mut counts, mut offsets) = (vec![0; ids.len()], Vec::new());
    for index in items.iter().map(chosen) {
        offsets.push(counts[index]);
        counts[index] += 1;
    }
    let field = |(index, ((id, field), shape)): (usize, ((i8, &FieldRef), &Shape))| {
        let own = items.iter().filter(|item| mode == UnionMode::Sparse || chosen(item) == index);
        let take = |item: &Item<'_>| item.is_some() && chosen(item) == index;
        let values =
            own.map(|item| item.filter(|_| take(item)).and_then(|b| shape.take_item(&mut &b[1..])));
        child(field, shape, values, text).map(|(field, data)| ((id, field), data))
    };
    let (fields, children): (Vec<_>, _) =
        fields.iter().zip(shapes).enumerate().map(field).collect::<Result<_>>()?;
    let mut buffers = vec![items.iter().map(|item| ids[chosen(item)]).collect::<Buffer>()];
    if mode == UnionMode::Dense {
        buffers.push(integers(&DataType::Int32, &offsets)?);
    }
    assemble(DataType::Union(fields.into_iter().collect(), mode), items, buffers, children)
}

fn dictionary(
    index: &DataType,
    values: &DataType,
    shape: &Shape,
    items: &[Item],
    text: TextCheck,
) -> Result<ArrayRef> {
    let (mut distinct, mut known) = (Vec::new(), HashMap::new());
    let mut index_of = |bytes| {
        *known.entry(bytes).or_insert_with(|| {
            distinct.push(Some(bytes));
            distinct.len() - 1
        })
    };
    let indices: Vec<usize> = items.iter().map(|item| item.map_or(0, &mut index_of)).collect();
    let (indices, values) = (integers(index, &indices)?, build(values, shape, &distinct, text)?);
    let data_type = DataType::Dictionary(index.clone().into(), values.data_type().clone().into());
    assemble(data_type, items, vec![indices], vec![values.to_data()])
}

fn runs(
    ends: &FieldRef,
    values: &FieldRef,
    shape: &Shape,
    items: &[Item],
    text: TextCheck,
) -> Result<ArrayRef> {
    let runs = || items.chunk_by(|a, b| a == b);
    let totals = runs().scan(0, |end, run| {
        *end += run.len();
        Some(*end)
    });
    let totals = integers(ends.data_type(), &totals.collect::<Vec<_>>())?;
    let totals = primitive(ends.data_type(), totals, None)?.to_data();
    let (values, data) = child(values, shape, runs().map(|run| Some(run[0])), text)?;
    assemble(DataType::RunEndEncoded(ends.clone(), values), items, Vec::new(), vec![totals, data])
}

//! Casts of arrays, maps and rows, to each other and to text.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray, UInt32Array, new_null_array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Fields};
use arrow_select::concat::concat;
use arrow_select::take::take;

use super::{STRICT, no_such_cast};
use crate::error::Status;
use crate::function::compare::ordering;
use crate::function::conform::{field, owner_of_item, used_items};
use crate::function::kernel::*;
use crate::function::node::{Node, Scope};

fn bind_children<'a>(
    call: &Call,
    from: &SqlType,
    to: impl Iterator<Item = &'a SqlType>,
) -> Result<Vec<Node>> {
    from.children().zip(to).map(|(a, b)| call.node(STRICT, vec![Node::column(0, a)?], b)).collect()
}

/// The children of a column after their casts, with none of the values that lie under a null.
struct Children {
    /// Where the children of each row start. A ROW has none.
    offsets: Option<OffsetBuffer<i32>>,
    children: Vec<ArrayRef>,
}

impl Children {
    fn of(array: &ArrayRef, casts: &[Node]) -> Result<Self> {
        let (offsets, items) = used_items(array)?.unzip();
        let items = items.as_ref().unwrap_or(array);
        let cast = |(index, cast): (usize, &Node)| {
            let is_list = matches!(array.data_type(), DataType::List(_));
            let child = if is_list { items.clone() } else { field(items, &[index])? };
            if child.is_empty() {
                return Ok(new_null_array(&cast.data_type, 0));
            }
            cast.evaluate(&Scope::new(&[child], items.len(), 0))?.into_column(items.len())
        };
        match (casts.iter().enumerate().map(cast).collect(), offsets) {
            (Err(error), Some(offsets)) => Err(owner_of_item(error, &offsets)),
            (children, offsets) => Ok(Self { offsets, children: children? }),
        }
    }
}

pub(super) fn cast(call: &mut Call, from: &SqlType, is_lenient: bool) -> Result<Kernel> {
    use TypeKind::*;
    let to = call.result();
    match (&from.kind, &to.kind) {
        (Array(_), Array(_)) | (Map(..) | Multiset(_), Map(..) | Multiset(_)) => {}
        (Row(a), Row(b)) if a.len() == b.len() => {}
        _ => return no_such_cast(),
    }
    let casts = bind_children(call, from, to.children())?;
    if casts.iter().all(Node::is_column) && from.view_type()? == to.view_type()? {
        return Ok(Kernel::identity());
    }
    kernel(move |it| {
        let (array, to) = (it.column(0)?, it.result_type());
        let or_null = |row| match convert(&array.slice(row, 1), &casts, to) {
            Err(error) if error.status() == Status::InvalidData => Ok(new_null_array(to, 1)),
            other => other,
        };
        match convert(&array, &casts, to) {
            Err(error) if is_lenient && error.status() == Status::InvalidData => {
                let rows = (0..array.len()).map(or_null).collect::<Result<Vec<_>>>()?;
                Ok(concat(&rows.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
            }
            other => other,
        }
    })
}

fn convert(array: &ArrayRef, casts: &[Node], to: &DataType) -> Result<ArrayRef> {
    let (mut cast, nulls) = (Children::of(array, casts)?, array.nulls().cloned());
    if matches!(to, DataType::Map(..)) && !casts[0].is_column() {
        cast = with_distinct_keys(cast)?;
    }
    let offsets = cast.offsets.unwrap_or_else(OffsetBuffer::new_empty);
    Ok(match to {
        DataType::List(item) => {
            Arc::new(ListArray::try_new(item.clone(), offsets, cast.children.remove(0), nulls)?)
        }
        DataType::Map(entry, _) => {
            let entries = StructArray::try_new(fields(entry.data_type()), cast.children, None)?;
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, false)?)
        }
        _ => Arc::new(StructArray::try_new_with_length(
            fields(to),
            cast.children,
            nulls,
            array.len(),
        )?),
    })
}

fn fields(of: &DataType) -> Fields {
    if let DataType::Struct(fields) = of { fields.clone() } else { Fields::empty() }
}

/// Of the entries whose keys a cast has made equal, keeps the last.
fn with_distinct_keys(Children { offsets, children }: Children) -> Result<Children> {
    let (offsets, keys) = (offsets.unwrap_or_else(OffsetBuffer::new_empty), &children[0]);
    if let Some(item) = (0..keys.len()).find(|&it| keys.is_null(it)) {
        return Err(owner_of_item(fail("a map's key has become null").at_row(item), &offsets));
    }
    let (order, mut kept, mut lengths) = (ordering(keys, keys)?, Vec::new(), Vec::new());
    for range in offsets.windows(2) {
        let mut entries = Vec::from_iter((range[0] as u32..range[1] as u32).rev());
        entries.sort_by(|&a, &b| order(a as usize, b as usize));
        entries.dedup_by(|a, b| order(*a as usize, *b as usize).is_eq());
        entries.sort_unstable();
        lengths.push(entries.len());
        kept.extend(entries);
    }
    let kept = UInt32Array::from(kept);
    let children = children.iter().map(|it| take(it, &kept, None)).collect::<Result<_, _>>()?;
    Ok(Children { offsets: Some(OffsetBuffer::from_lengths(lengths)), children })
}

pub(super) fn to_text(call: &mut Call, from: &SqlType) -> Result<Kernel> {
    let casts = bind_children(call, from, std::iter::repeat(&TypeKind::STRING.into()))?;
    let null = if call.legacy_cast() { "null" } else { "NULL" };
    let [open, between_children, close] = match from.kind {
        TypeKind::Array(_) => ["[", "", "]"],
        TypeKind::Row(_) => ["(", if call.legacy_cast() { "," } else { ", " }, ")"],
        _ => ["{", "=", "}"],
    };
    kernel(move |it| {
        let array = it.column(0)?;
        let Children { offsets, children } = Children::of(&array, &casts)?;
        let children: Vec<_> = children.into_iter().map(Operand::column).collect();
        let readers = children.iter().map(Reader::<&str>::new).collect::<Result<Vec<_>>>()?;
        it.each_row(|row| {
            let items =
                offsets.as_ref().map_or(row..row + 1, |at| at[row] as usize..at[row + 1] as usize);
            let mut text = String::from(open);
            for item in items.clone() {
                text.push_str(if item == items.start { "" } else { ", " });
                for (index, child) in readers.iter().enumerate() {
                    text.push_str(if index == 0 { "" } else { between_children });
                    text.push_str(child.get(item)?.unwrap_or(null));
                }
            }
            Ok(array.is_valid(row).then(|| text + close))
        })
    })
}

//! The checks that read every value, made when a caller asks for full validation.

use arrow_array::{ArrayRef, OffsetSizeTrait};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer};
use arrow_schema::UnionFields;

use crate::column::INLINE_BYTES;

/// The first bad value of an array.
pub(super) struct BadValue {
    pub position: usize,
    pub message: String,
}

pub(super) type Checked = Result<(), BadValue>;

/// Fails at the first position below `len` that is not null and for which `fault` has a message.
fn each(
    len: usize,
    nulls: Option<&NullBuffer>,
    fault: impl Fn(usize) -> Option<String>,
) -> Checked {
    for at in (0..len).filter(|&at| nulls.is_none_or(|nulls| nulls.is_valid(at))) {
        if let Some(message) = fault(at) {
            return Err(BadValue { position: at, message: format!("a value {message}") });
        }
    }
    Ok(())
}

fn not_utf8(bytes: &[u8]) -> Option<String> {
    str::from_utf8(bytes).is_err().then(|| "is not UTF-8".to_owned())
}

pub(super) fn offsets<O: OffsetSizeTrait>(offsets: &[O]) -> Checked {
    each(offsets.len() - 1, None, |at| {
        let (start, end) = (offsets[at], offsets[at + 1]);
        (start < O::zero() || end < start).then(|| format!("has the offsets {start:?} and {end:?}"))
    })
}

/// The `offsets` must have passed [`offsets`].
pub(super) fn text<O: OffsetSizeTrait>(
    offsets: &[O],
    data: &[u8],
    nulls: Option<&NullBuffer>,
) -> Checked {
    each(offsets.len() - 1, nulls, |at| {
        not_utf8(&data[offsets[at].as_usize()..offsets[at + 1].as_usize()])
    })
}

/// What is wrong with a string or binary view, if anything.
pub(super) fn view_fault(view: u128, data: &[Buffer], is_text: bool) -> Option<String> {
    let numbers = [0, 64, 96].map(|shift| usize::try_from((view >> shift) as i32));
    let Ok(len) = numbers[0] else { return Some("is a view of negative length".to_owned()) };
    let view = view.to_le_bytes();
    let value = if len <= INLINE_BYTES {
        let (value, padding) = view[4..].split_at(len);
        if padding.iter().any(|&byte| byte != 0) {
            return Some("is a view that is not padded with zeros".to_owned());
        }
        value
    } else {
        let [_, Ok(buffer), Ok(offset)] = numbers else {
            return Some("is a view with a negative buffer index or offset".to_owned());
        };
        match data.get(buffer).and_then(|data| data.get(offset..offset + len)) {
            Some(value) if value[..4] == view[4..8] => value,
            Some(_) => return Some("is a view whose prefix differs from its data".to_owned()),
            None => {
                return Some(format!(
                    "is a view of {len} bytes at {offset}, outside data buffer {buffer}"
                ));
            }
        }
    };
    if is_text { not_utf8(value) } else { None }
}

pub(super) fn views(views: &[u128], data: &[Buffer], is_text: bool) -> Checked {
    each(views.len(), None, |at| view_fault(views[at], data, is_text))
}

pub(super) fn list_views<O: OffsetSizeTrait>(offsets: &[O], sizes: &[O], items: usize) -> Checked {
    each(offsets.len(), None, |at| {
        let (offset, size) = (offsets[at], sizes[at]);
        let fits = offset >= O::zero()
            && size >= O::zero()
            && offset.as_usize() + size.as_usize() <= items;
        (!fits).then(|| {
            format!("has offset {offset:?} and size {size:?}, in a child of length {items}")
        })
    })
}

pub(super) fn indices<K: ArrowNativeType>(
    indices: &[K],
    nulls: Option<&NullBuffer>,
    values: usize,
) -> Checked {
    each(indices.len(), nulls, |at| {
        let index = indices[at];
        index
            .to_usize()
            .is_none_or(|index| index >= values)
            .then(|| format!("has index {index:?}, in a dictionary of length {values}"))
    })
}

pub(super) fn run_ends<R: ArrowNativeType>(ends: &[R], offset: usize) -> Checked {
    let mut start = R::default();
    for &end in ends {
        if end <= start {
            return Err(BadValue {
                position: start.as_usize().saturating_sub(offset),
                message: format!("a run goes from {start:?} to {end:?}"),
            });
        }
        start = end;
    }
    Ok(())
}

pub(super) fn union(
    fields: &UnionFields,
    ids: &[i8],
    offsets: Option<&[i32]>,
    children: &[ArrayRef],
) -> Checked {
    each(ids.len(), None, |at| {
        let Some(child) = fields.iter().position(|(id, _)| id == ids[at]) else {
            return Some(format!("has the unknown type id {}", ids[at]));
        };
        let (offset, len) = (offsets?[at], children[child].len());
        offset
            .to_usize()
            .is_none_or(|offset| offset >= len)
            .then(|| format!("has offset {offset}, in a child of length {len}"))
    })
}

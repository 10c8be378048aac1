//! Puts arrays together from buffers, without those of Arrow's checks that cannot fail. For a record of a
//! row or two, they take as long as the operator's own work.
#![allow(unsafe_code)]

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, PrimitiveArray, RecordBatch, downcast_primitive};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, SchemaRef};

use crate::error::{Error, Result};

/// An array of numbers, times or decimals.
pub(crate) fn primitive(
    data_type: &DataType,
    values: Buffer,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    macro_rules! typed {
        ($t:ty) => {
            Arc::new(
                PrimitiveArray::<$t>::new(values.into(), nulls).with_data_type(data_type.clone()),
            )
        };
    }
    Ok(downcast_primitive! {
        data_type => (typed),
        other => return Err(Error::internal(format!("cannot build a column of {other}"))),
    })
}

/// The offsets of values that have these lengths, unless they overflow.
#[inline(always)]
pub(crate) fn offsets_of(lengths: impl ExactSizeIterator<Item = u32>) -> Option<OffsetBuffer<i32>> {
    let (mut offsets, mut end) = (vec![0; lengths.len() + 1], 0u64);
    let mut count = 1;
    for (offset, length) in offsets[1..].iter_mut().zip(lengths) {
        end = end.saturating_add(length.into());
        (*offset, count) = (end as i32, count + 1);
    }
    offsets.truncate(count);
    i32::try_from(end).ok()?;
    // SAFETY: the offsets start with 0 and never fall, since the last and greatest of them has not wrapped.
    Some(unsafe { OffsetBuffer::new_unchecked(offsets.into()) })
}

/// A schema with one or more columns, all of whose values are numbers or times of 64 bits.
pub(crate) struct PlainColumns(SchemaRef);

impl PlainColumns {
    pub fn new(schema: &SchemaRef) -> Option<Self> {
        let mut widths = schema.fields().iter().map(|field| field.data_type().primitive_width());
        let are_plain = widths.len() > 0 && widths.all(|width| width == Some(size_of::<u64>()));
        are_plain.then(|| Self(schema.clone()))
    }

    /// The batch that has these `values`, one column after another, and no nulls.
    #[inline(always)]
    pub fn batch(&self, values: Vec<u64>, rows: usize) -> RecordBatch {
        let (last, others) = self.0.fields().split_last().expect("one or more columns");
        assert_eq!(Some(values.len()), rows.checked_mul(1 + others.len()));
        let (mut values, bytes) = (Buffer::from_vec(values), rows * size_of::<u64>());
        let mut columns = Vec::with_capacity(1 + others.len());
        for field in others {
            columns.push(plain_array(field.data_type(), values.slice_with_length(0, bytes)));
            values.advance(bytes);
        }
        columns.push(plain_array(last.data_type(), values));
        // SAFETY: each field has an array of its type, with `rows` values and no nulls.
        unsafe { RecordBatch::new_unchecked(self.0.clone(), columns, rows) }
    }
}

#[inline(always)]
fn plain_array(data_type: &DataType, values: Buffer) -> ArrayRef {
    if !matches!(data_type, DataType::Int64) || !values.as_ptr().cast::<i64>().is_aligned() {
        return primitive(data_type, values, None).expect("a primitive type");
    }
    // SAFETY: the buffer is aligned, and there are no nulls whose length could differ.
    Arc::new(unsafe { Int64Array::new_unchecked(ScalarBuffer::new_unchecked(values), None) })
}

#[cfg(test)]
mod tests {
    use arrow_array::TimestampMillisecondArray;
    use arrow_schema::{Field, Schema};

    use super::*;

    #[test]
    fn offsets_are_those_of_arrow_until_they_overflow() {
        let most = i32::MAX as u32;
        for lengths in [&[][..], &[3, 0, 7], &[most - 1, 1], &[most, 1], &[u32::MAX, 2]] {
            let of_arrow = OffsetBuffer::try_from_lengths(lengths.iter().map(|&it| it as usize));
            assert_eq!(offsets_of(lengths.iter().copied()), of_arrow.ok());
        }
    }

    #[test]
    fn plain_columns_take_their_values_in_turn() {
        let times = TimestampMillisecondArray::from(vec![3, 4]).with_timezone("+01:00");
        let numbers = |values: [i64; 2]| Arc::new(Int64Array::from(values.to_vec())) as ArrayRef;
        let columns = [("a", numbers([1, 2])), ("t", Arc::new(times)), ("b", numbers([5, -1]))];
        let expected = RecordBatch::try_from_iter(columns).unwrap();
        let plain = PlainColumns::new(expected.schema_ref()).unwrap();
        assert_eq!(plain.batch(vec![1, 2, 3, 4, 5, u64::MAX], 2), expected);

        for fields in [vec![], vec![Field::new("n", DataType::Int32, false)]] {
            assert!(PlainColumns::new(&Arc::new(Schema::new(fields))).is_none());
        }
    }
}

//! Collects Rust values into a column.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::builder::{BinaryViewBuilder, BooleanBuilder, StringViewBuilder};
use arrow_array::{ArrayRef, PrimitiveArray, downcast_primitive};
use arrow_buffer::{ArrowNativeType, NullBuffer, NullBufferBuilder, ScalarBuffer};
use arrow_schema::DataType;

use super::other_result;
use crate::column::{TextCheck, binary_as_text};
use crate::error::{Error, Result};

/// The most bytes that one call may give for one batch. A short input can ask for far more.
const MAX_STRING_BYTES: usize = 1 << 30;

/// A Rust type that a function can give.
pub(in crate::function) trait Output: Sized {
    type Builder;

    fn builder(rows: usize) -> Self::Builder;

    fn push(builder: &mut Self::Builder, value: Option<Self>) -> Result<()>;

    fn finish(builder: Self::Builder, data_type: &DataType) -> Result<ArrayRef>;
}

#[cold]
fn too_much_text() -> Error {
    Error::limit_exceeded("a function gives more than 1 GiB of strings for one batch")
}

/// An array of any primitive type that is as wide as `T`.
pub(in crate::function) fn primitive_array<T: ArrowNativeType>(
    values: impl Into<ScalarBuffer<T>>,
    nulls: Option<NullBuffer>,
    data_type: &DataType,
) -> Result<ArrayRef> {
    if data_type.primitive_width() != Some(size_of::<T>()) {
        return Err(other_result());
    }
    retyped(values.into().into_inner(), nulls, data_type)
}

fn retyped(
    values: arrow_buffer::Buffer,
    nulls: Option<NullBuffer>,
    data_type: &DataType,
) -> Result<ArrayRef> {
    macro_rules! array {
        ($of:ty) => {
            Arc::new(
                PrimitiveArray::<$of>::new(values.into(), nulls).with_data_type(data_type.clone()),
            )
        };
    }
    Ok(downcast_primitive!(data_type => (array), _ => return Err(other_result())))
}

macro_rules! number {
    ($($number:ty: $is_float:literal),+) => {$(
        impl Output for $number {
            type Builder = (Vec<Self>, NullBufferBuilder);

            fn builder(rows: usize) -> Self::Builder {
                (Vec::with_capacity(rows), NullBufferBuilder::new(rows))
            }

            #[inline(always)]
            fn push((values, nulls): &mut Self::Builder, value: Option<Self>) -> Result<()> {
                values.push(value.unwrap_or_default());
                nulls.append(value.is_some());
                Ok(())
            }

            fn finish((values, mut nulls): Self::Builder, of: &DataType) -> Result<ArrayRef> {
                if of.is_floating() != $is_float {
                    return Err(other_result());
                }
                primitive_array(values, nulls.finish(), of)
            }
        }
    )+};
}

number!(i8: false, i16: false, i32: false, i64: false, i128: false, f32: true, f64: true);

impl Output for bool {
    type Builder = BooleanBuilder;

    fn builder(rows: usize) -> Self::Builder {
        BooleanBuilder::with_capacity(rows)
    }

    #[inline(always)]
    fn push(builder: &mut Self::Builder, value: Option<Self>) -> Result<()> {
        builder.append_option(value);
        Ok(())
    }

    fn finish(mut builder: Self::Builder, _: &DataType) -> Result<ArrayRef> {
        Ok(Arc::new(builder.finish()))
    }
}

macro_rules! strings {
    ($builder:ty, $finish:ident: $($string:ty),+) => {$(
        impl Output for $string {
            /// With the number of bytes so far.
            type Builder = ($builder, usize);

            fn builder(rows: usize) -> Self::Builder {
                (<$builder>::with_capacity(rows), 0)
            }

            #[inline(always)]
            fn push((builder, bytes): &mut Self::Builder, value: Option<Self>) -> Result<()> {
                *bytes += value.as_ref().map_or(0, |it| it.len());
                if *bytes > MAX_STRING_BYTES {
                    return Err(too_much_text());
                }
                builder.append_option(value);
                Ok(())
            }

            fn finish((builder, _): Self::Builder, data_type: &DataType) -> Result<ArrayRef> {
                $finish(builder, data_type)
            }
        }
    )+};
}

strings!(StringViewBuilder, finish_text: &str, String, Cow<'_, str>);
strings!(BinaryViewBuilder, finish_bytes: &[u8], Vec<u8>, Cow<'_, [u8]>);

fn finish_text(mut builder: StringViewBuilder, data_type: &DataType) -> Result<ArrayRef> {
    Ok(match data_type {
        DataType::BinaryView => Arc::new(builder.finish().to_binary_view()),
        _ => Arc::new(builder.finish()),
    })
}

fn finish_bytes(mut builder: BinaryViewBuilder, data_type: &DataType) -> Result<ArrayRef> {
    match data_type {
        DataType::Utf8View => binary_as_text(&builder.finish(), TextCheck::ON),
        _ => Ok(Arc::new(builder.finish())),
    }
}

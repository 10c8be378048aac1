//! Reads operands as Rust values.

use arrow_array::cast::AsArray;
use arrow_array::{Array, downcast_primitive_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow_schema::DataType;

use super::{Operand, Operands, fail, other_count, other_types};
use crate::column::{FlatStrings, as_utf8};
use crate::error::Result;

/// A Rust type that the values of some SQL types can be read as.
pub(in crate::function) trait Value<'a>: Sized {
    type Values;

    /// `None` if the array has another type.
    fn values(array: &'a dyn Array) -> Option<Self::Values>;

    fn read(values: &Self::Values, row: usize) -> Result<Self>;
}

/// The numbers of a primitive array, if they are as wide as `T`.
pub(in crate::function) fn native_values<T: ArrowNativeType>(array: &dyn Array) -> Option<&[T]> {
    buffer_of::<T>(array).map(Buffer::typed_data)
}

fn buffer_of<T>(array: &dyn Array) -> Option<&Buffer> {
    let buffer = downcast_primitive_array!(array => array.values().inner(), _ => return None);
    (array.data_type().primitive_width() == Some(size_of::<T>())).then_some(buffer)
}

macro_rules! number {
    ($number:ty: $own:pat $(, $narrower:pat => $from:ty)*) => {
        impl Value<'_> for $number {
            type Values = ScalarBuffer<$number>;

            fn values(array: &dyn Array) -> Option<Self::Values> {
                use DataType::*;
                match array.data_type() {
                    $own => Some(buffer_of::<Self>(array)?.clone().into()),
                    $($narrower => {
                        Some(native_values::<$from>(array)?.iter().map(|&it| it as Self).collect())
                    })*
                    _ => None,
                }
            }

            #[inline(always)]
            fn read(values: &Self::Values, row: usize) -> Result<Self> {
                Ok(values[row])
            }
        }
    };
}

number!(i8: Int8);
number!(i16: Int16, Int8 => i8);
number!(i32: Int32 | Date32 | Time32(_) | Interval(_), Int8 => i8, Int16 => i16);
number!(i64: Int64 | Timestamp(..) | Duration(_), Int8 => i8, Int16 => i16,
    Int32 | Date32 | Time32(_) | Interval(_) => i32);
number!(i128: Decimal128(..), Int8 => i8, Int16 => i16, Int32 => i32, Int64 => i64);
number!(f32: Float32, Int8 => i8, Int16 => i16, Int32 => i32, Int64 => i64);
number!(f64: Float64, Int8 => i8, Int16 => i16, Int32 => i32, Int64 => i64, Float32 => f32);

impl<'a> Value<'a> for bool {
    type Values = &'a BooleanBuffer;

    fn values(array: &'a dyn Array) -> Option<Self::Values> {
        Some(array.as_boolean_opt()?.values())
    }

    #[inline(always)]
    fn read(values: &Self::Values, row: usize) -> Result<Self> {
        Ok(values.value(row))
    }
}

impl<'a> Value<'a> for &'a [u8] {
    type Values = FlatStrings<'a>;

    fn values(array: &'a dyn Array) -> Option<Self::Values> {
        <&str>::values(array).or_else(|| {
            array.as_binary_view_opt().map(|it| FlatStrings::Views(it.views(), it.data_buffers()))
        })
    }

    #[inline(always)]
    fn read(values: &Self::Values, row: usize) -> Result<Self> {
        Ok(values.value(row))
    }
}

impl<'a> Value<'a> for &'a str {
    type Values = FlatStrings<'a>;

    fn values(array: &'a dyn Array) -> Option<Self::Values> {
        array.as_string_view_opt().map(|it| FlatStrings::Views(it.views(), it.data_buffers()))
    }

    #[inline(always)]
    fn read(values: &Self::Values, row: usize) -> Result<Self> {
        as_utf8(values.value(row)).map_err(|_| fail("a string is not UTF-8"))
    }
}

/// The values of one operand.
pub(in crate::function) struct Reader<'a, T: Value<'a>> {
    /// There are none for the type NULL.
    values: Option<T::Values>,
    nulls: Option<&'a NullBuffer>,
    /// Turns every row into the first for a scalar.
    mask: usize,
}

impl<'a, T: Value<'a>> Reader<'a, T> {
    pub fn new(operand: &'a Operand) -> Result<Self> {
        let array = operand.array.as_ref();
        let values = T::values(array);
        if values.is_none() && !array.data_type().is_null() {
            return Err(other_types());
        }
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(Self { values, nulls, mask: if operand.is_scalar { 0 } else { usize::MAX } })
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Result<Option<T>> {
        let row = row & self.mask;
        match &self.values {
            Some(values) if self.nulls.is_none_or(|nulls| nulls.is_valid(row)) => {
                T::read(values, row).map(Some)
            }
            _ => Ok(None),
        }
    }
}

/// A value, or an `Option` of one for a function that wants to see nulls.
pub(in crate::function) trait Argument<'a>: Sized {
    type Value: Value<'a>;

    /// `None` makes the row's result null.
    fn of(value: Option<Self::Value>) -> Option<Self>;
}

impl<'a, T: Value<'a>> Argument<'a> for T {
    type Value = T;

    #[inline(always)]
    fn of(value: Option<T>) -> Option<T> {
        value
    }
}

impl<'a, T: Value<'a>> Argument<'a> for Option<T> {
    type Value = T;

    #[inline(always)]
    fn of(value: Option<T>) -> Option<Self> {
        Some(value)
    }
}

/// An argument, or a tuple with one for each operand.
pub(in crate::function) trait Arguments<'a>: Sized {
    type Readers;

    fn readers(operands: &Operands<'a>) -> Result<Self::Readers>;

    fn read(readers: &Self::Readers, row: usize) -> Result<Option<Self>>;
}

fn check_count(operands: &Operands, count: usize) -> Result<()> {
    if operands.len() == count { Ok(()) } else { Err(other_count()) }
}

impl<'a, A: Argument<'a>> Arguments<'a> for A {
    type Readers = Reader<'a, A::Value>;

    fn readers(operands: &Operands<'a>) -> Result<Self::Readers> {
        check_count(operands, 1).and_then(|()| operands.reader(0))
    }

    #[inline(always)]
    fn read(reader: &Self::Readers, row: usize) -> Result<Option<Self>> {
        Ok(A::of(reader.get(row)?))
    }
}

macro_rules! tuple {
    ($count:literal: $($name:ident $index:tt),+) => {
        impl<'a, $($name: Argument<'a>),+> Arguments<'a> for ($($name,)+) {
            type Readers = ($(Reader<'a, $name::Value>,)+);

            fn readers(operands: &Operands<'a>) -> Result<Self::Readers> {
                check_count(operands, $count)?;
                Ok(($(operands.reader($index)?,)+))
            }

            #[inline(always)]
            fn read(readers: &Self::Readers, row: usize) -> Result<Option<Self>> {
                Ok(Some(($(match $name::of(readers.$index.get(row)?) {
                    Some(value) => value,
                    None => return Ok(None),
                },)+)))
            }
        }
    };
}

tuple!(2: A 0, B 1);
tuple!(3: A 0, B 1, C 2);
tuple!(4: A 0, B 1, C 2, D 3);
tuple!(5: A 0, B 1, C 2, D 3, E 4);

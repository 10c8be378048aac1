//! Loops over whole columns of numbers, for what cannot fail. They also compute the rows under
//! nulls, whose values are arbitrary, and so have no branch.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, new_null_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, ScalarBuffer};

use super::{Operand, Operands, Value, other_types, primitive_array};
use crate::error::Result;

/// A number that operands can be read as.
pub(in crate::function) trait Number:
    ArrowNativeType + for<'a> Value<'a, Values = ScalarBuffer<Self>>
{
}

impl<T: ArrowNativeType + for<'a> Value<'a, Values = ScalarBuffer<T>>> Number for T {}

impl Operand {
    /// The nulls among `rows` rows, if there are any.
    pub fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        let nulls = self.array.logical_nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(if self.is_scalar { NullBuffer::new_null(rows) } else { nulls })
    }
}

impl Operands<'_> {
    /// The rows in which any operand is null.
    pub fn nulls(&self) -> Option<NullBuffer> {
        let mut all = self.values.iter().filter_map(|it| it.nulls(self.rows));
        let first = all.next();
        all.fold(first, |so_far, next| NullBuffer::union(so_far.as_ref(), Some(&next)))
    }

    /// A number for each row, or only one for a scalar.
    pub fn numbers<T: Number>(&self, index: usize) -> Result<ScalarBuffer<T>> {
        let array = &self.present(index)?.array;
        match T::values(array) {
            Some(values) => Ok(values),
            None if array.data_type().is_null() => Ok(vec![T::default(); array.len()].into()),
            None => Err(other_types()),
        }
    }

    pub fn all_null(&self) -> Result<ArrayRef> {
        Ok(new_null_array(self.result, self.rows))
    }

    #[inline]
    pub fn unary<A: Number, R: ArrowNativeType>(&self, f: impl Fn(A) -> R) -> Result<ArrayRef> {
        let values: Vec<R> = match &*self.numbers::<A>(0)? {
            &[only] => vec![f(only); self.rows],
            all => all.iter().map(|&a| f(a)).collect(),
        };
        primitive_array(values, self.nulls(), self.result)
    }

    #[inline]
    pub fn binary<A: Number, B: Number, R: ArrowNativeType>(
        &self,
        f: impl Fn(A, B) -> R,
    ) -> Result<ArrayRef> {
        let values: Vec<R> = match (&*self.numbers::<A>(0)?, &*self.numbers::<B>(1)?) {
            (&[a], &[b]) => vec![f(a, b); self.rows],
            (left, &[b]) => left.iter().map(|&a| f(a, b)).collect(),
            (&[a], right) => right.iter().map(|&b| f(a, b)).collect(),
            (left, right) => left.iter().zip(right).map(|(&a, &b)| f(a, b)).collect(),
        };
        primitive_array(values, self.nulls(), self.result)
    }

    /// A result that is null wherever an operand is.
    pub fn booleans(&self, values: BooleanBuffer) -> Result<ArrayRef> {
        Ok(Arc::new(BooleanArray::new(values, self.nulls())))
    }
}

/// `value` for each of `rows` rows.
pub(in crate::function) fn repeated(value: bool, rows: usize) -> BooleanBuffer {
    if value { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
}

/// Tests each number. A single one stands for all `rows`.
#[inline]
pub(in crate::function) fn test<T: Copy>(
    values: &[T],
    rows: usize,
    holds: impl Fn(T) -> bool,
) -> BooleanBuffer {
    if let &[only] = values {
        return repeated(holds(only), rows);
    }
    let words = values.chunks(64).map(|chunk| word(chunk.iter().map(|&it| holds(it))));
    BooleanBuffer::new(words.collect::<Vec<_>>().into(), 0, rows)
}

/// Tests each pair of numbers. A single one stands for all `rows`.
#[inline]
pub(in crate::function) fn test_pairs<T: Copy>(
    [left, right]: [&[T]; 2],
    rows: usize,
    holds: impl Fn(T, T) -> bool,
) -> BooleanBuffer {
    match (left, right) {
        (_, &[b]) => test(left, rows, |a| holds(a, b)),
        (&[a], _) => test(right, rows, |b| holds(a, b)),
        _ => {
            let chunks = left.chunks(64).zip(right.chunks(64));
            let words = chunks.map(|(a, b)| word(a.iter().zip(b).map(|(&a, &b)| holds(a, b))));
            BooleanBuffer::new(words.collect::<Vec<_>>().into(), 0, rows)
        }
    }
}

/// Packs up to 64 answers. They go through bytes, since the compiler vectorizes a loop that stores
/// those, and one product then gathers the low bits of eight.
#[inline(always)]
fn word(answers: impl Iterator<Item = bool>) -> u64 {
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut bytes = [0_u8; 64];
    bytes.iter_mut().zip(answers).for_each(|(byte, answer)| *byte = answer.into());
    let (groups, _) = bytes.as_chunks::<8>();
    u64::from_ne_bytes(std::array::from_fn(|at| {
        (u64::from_le_bytes(groups[at]).wrapping_mul(GATHER) >> 56) as u8
    }))
}

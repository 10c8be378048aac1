//! Finds the bytes of strings in their buffers, for loops that copy many.

use arrow_buffer::{Buffer, ToByteSlice};

use super::INLINE_BYTES;
use crate::simd::prefetch_all;

/// The values of a column of text or binary data that is in no dictionary or run.
#[derive(Clone, Copy)]
pub(crate) enum FlatStrings<'a> {
    Offsets(&'a [i32], &'a [u8]),
    Views(&'a [u128], &'a [Buffer]),
}

impl<'a> FlatStrings<'a> {
    /// At most how many bytes all values have, unless their offsets are out of order.
    pub fn most_bytes(self) -> Option<usize> {
        match self {
            Self::Offsets(offsets, _) => {
                prefetch_all(offsets);
                let bytes = offsets.last()?.abs_diff(offsets[0]) as usize;
                offsets.is_sorted().then_some(bytes)
            }
            Self::Views(views, _) => Some(views.iter().map(|&view| view as u32 as usize).sum()),
        }
    }

    /// The value of a row.
    #[inline(always)]
    pub fn value(self, row: usize) -> &'a [u8] {
        let (bytes, start, len) = self.get(row);
        &bytes[start..start + len]
    }

    /// The buffer that has the value of a row, where that value starts, and its length.
    #[inline(always)]
    pub fn get(self, row: usize) -> (&'a [u8], usize, usize) {
        match self {
            Self::Offsets(offsets, bytes) => {
                (bytes, offsets[row] as usize, (offsets[row + 1] - offsets[row]) as usize)
            }
            Self::Views(views, buffers) => {
                let [len, buffer, start] = [0, 64, 96].map(|at| (views[row] >> at) as u32 as usize);
                match len <= INLINE_BYTES {
                    true => (views.to_byte_slice(), 16 * row + 4, len),
                    false => (&buffers[buffer], start, len),
                }
            }
        }
    }
}

//! Hands text back as the bytes that came in, and checks it where UTF-8 is needed.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::str::Utf8Error;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BinaryViewArray, GenericBinaryArray, GenericStringArray, OffsetSizeTrait,
};
use arrow_buffer::{Buffer, NullBuffer};

use super::INLINE_BYTES;
use crate::error::{Error, Result};

/// Whether bytes must be UTF-8 to become text. Only unsafe code can say that they need not.
#[derive(Clone, Copy)]
pub(crate) struct TextCheck {
    is_on: bool,
}

const NOT_UTF8: &str = "a string is not UTF-8";

impl TextCheck {
    pub const ON: Self = Self { is_on: true };

    /// For a foreign host, which must get its text back unchanged even if that is not UTF-8.
    ///
    /// # Safety
    /// The arrays that are built with this are never read as `str`. This library reads text as
    /// bytes, so it is enough that they reach no other Rust code.
    pub unsafe fn off() -> Self {
        Self { is_on: false }
    }

    /// Whether an error is that of this check.
    pub fn refused(error: &Error) -> bool {
        error.message().ends_with(NOT_UTF8)
    }
}

/// The string array with the buffers of a binary array.
pub(crate) fn binary_as_text(binary: &dyn Array, check: TextCheck) -> Result<ArrayRef> {
    fn retag<O: OffsetSizeTrait>(binary: &GenericBinaryArray<O>) -> ArrayRef {
        let (offsets, bytes, nulls) = binary.clone().into_parts();
        // SAFETY: the parts are those of a valid array. They have been checked for UTF-8, unless
        // the caller of `TextCheck::off` has promised that it does not matter.
        Arc::new(unsafe { GenericStringArray::new_unchecked(offsets, bytes, nulls) })
    }
    if check.is_on && !is_utf8(binary) {
        return Err(Error::invalid_data(NOT_UTF8));
    }
    if let Some(views) = binary.as_binary_view_opt() {
        // SAFETY: as in `retag`.
        return Ok(Arc::new(unsafe { views.clone().to_string_view_unchecked() }));
    }
    Ok(binary.as_binary_opt::<i32>().map_or_else(|| retag(binary.as_binary::<i64>()), retag))
}

/// Views of strings, each of which is given as its buffer, its start and its length. Panics unless each
/// lies in its buffer, below 2 GiB, and starts 16 bytes or more before that buffer's end.
#[inline(always)]
pub(crate) fn views_of(
    buffers: [Buffer; 2],
    strings: impl ExactSizeIterator<Item = (usize, usize, usize)>,
    nulls: Option<NullBuffer>,
) -> BinaryViewArray {
    let all = buffers.each_ref().map(|buffer| &buffer[..buffer.len().min(i32::MAX as usize)]);
    let view = |(buffer, start, len): (usize, usize, usize)| {
        let rest: &[u8] = &all[buffer][start..];
        let first = u128::from_le_bytes(*rest[..len.max(16)].first_chunk().expect("16 bytes"));
        let inline = first & ((1 << (8 * len.min(INLINE_BYTES))) - 1);
        let outside = u128::from(first as u32) | (buffer as u128) << 32 | (start as u128) << 64;
        len as u128 | select_unpredictable(len <= INLINE_BYTES, inline, outside) << 32
    };
    let views: Vec<u128> = strings.map(view).collect();
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == views.len()));
    // SAFETY: each view has been made from bytes that lie in its buffer, and is padded with zeros.
    unsafe { BinaryViewArray::new_unchecked(views.into(), buffers.into(), nulls) }
}

/// As `str::from_utf8`, but several times as fast on ASCII, above all for short strings.
#[inline(always)]
pub(crate) fn as_utf8(bytes: &[u8]) -> Result<&str, Utf8Error> {
    let word = |bytes: &[u8; 8]| u64::from_ne_bytes(*bytes);
    let bits = match bytes.len() {
        0..8 => bytes.iter().fold(0, |bits, byte| bits | u64::from(*byte)),
        // Words that overlap cover these lengths without a loop whose end is hard to predict.
        length @ 8..=40 => {
            let starts = [0, 8, 16, 24, 32].map(|at: usize| at.min(length - 8));
            starts.iter().fold(0, |bits, &at| bits | bytes[at..].first_chunk().map_or(0, word))
        }
        _ => {
            let words = bytes.as_chunks().0.iter().chain(bytes.last_chunk());
            words.fold(0, |bits, bytes| bits | word(bytes))
        }
    };
    if bits & 0x8080_8080_8080_8080 != 0 {
        return str::from_utf8(bytes);
    }
    // SAFETY: no byte has its top bit set, and ASCII is UTF-8.
    Ok(unsafe { str::from_utf8_unchecked(bytes) })
}

/// Whether each value of a binary array is UTF-8. Those under a null count, since they can be read.
fn is_utf8(binary: &dyn Array) -> bool {
    fn by_offsets<O: OffsetSizeTrait>(array: &GenericBinaryArray<O>) -> bool {
        let offsets = array.value_offsets();
        let (start, end) = (offsets[0].as_usize(), offsets[array.len()].as_usize());
        let bytes = &array.value_data()[start..end];
        bytes.is_ascii()
            || str::from_utf8(bytes).is_ok_and(|text| {
                offsets.iter().all(|offset| text.is_char_boundary(offset.as_usize() - start))
            })
    }
    if let Some(views) = binary.as_binary_view_opt() {
        return views.bytes_iter().all(|value| as_utf8(value).is_ok());
    }
    binary.as_binary_opt::<i32>().map_or_else(|| by_offsets(binary.as_binary::<i64>()), by_offsets)
}

#[cfg(test)]
mod tests {
    use arrow_array::{BinaryArray, BinaryViewArray, LargeBinaryArray};

    use super::*;

    #[test]
    fn a_byte_that_is_not_ascii_is_seen_wherever_it_stands() {
        for length in 0..70 {
            let text = "a".repeat(length);
            assert_eq!(as_utf8(text.as_bytes()), Ok(text.as_str()));
            for at in 0..length {
                let mut bytes = text.clone().into_bytes();
                bytes[at] = 0x80;
                assert_eq!(as_utf8(&bytes).unwrap_err().valid_up_to(), at);
            }
        }
    }

    #[test]
    fn views_of_every_length_are_valid() {
        let bytes: Vec<u8> = (1..=60).collect();
        let strings = (0..30).map(|len| (len % 2, 3 + len / 3, len));
        let buffers = [bytes.clone(), bytes.clone()].map(Buffer::from_vec);
        let views = views_of(buffers, strings.clone(), None);
        views.to_data().validate_full().unwrap();
        assert!(views.iter().flatten().eq(strings.map(|(_, at, len)| &bytes[at..at + len])));
    }

    #[test]
    fn only_utf8_becomes_text() {
        let cases: [([&[u8]; 2], bool); 4] = [
            ([b"", "a text with an é in it".as_bytes()], true),
            ([b"a", b"\xff"], false),
            ([b"a", b"a text that ends too soon \xc3"], false),
            // Together the two are an é.
            ([b"\xc3", b"\xa9"], false),
        ];
        for (values, is_valid) in cases {
            let arrays: [&dyn Array; 3] = [
                &BinaryArray::from_iter_values(values),
                &LargeBinaryArray::from_iter_values(values),
                &BinaryViewArray::from_iter_values(values),
            ];
            for array in arrays {
                let text = binary_as_text(array, TextCheck::ON);
                assert_eq!(text.is_ok(), is_valid, "{}", array.data_type());
                text.iter().for_each(|text| text.to_data().validate_full().unwrap());
            }
        }
    }
}

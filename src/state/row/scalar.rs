//! Rows of a single column, as the operands and the results of aggregate functions are.

use std::hint::select_unpredictable;

use bytemuck::Pod;

use super::rows::{OwnedRow, PRESENT, Row, Rows};

/// The bytes of the length that a string's blob starts with.
const LENGTH_BYTES: usize = 4;

impl<'a> Row<'a> {
    /// The first word of such a row when it holds a value.
    pub(in crate::state) const VALUE: u64 = PRESENT;
    /// The first word of such a row when it is null. Its other words are 0.
    const NULL: u64 = PRESENT | PRESENT << 1;

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.words[0] == Self::NULL
    }

    /// Whether a boolean is neither false nor null.
    #[inline(always)]
    pub fn is_true(self) -> bool {
        self.words[1] != 0
    }

    /// The bits of a value of up to 8 bytes, followed by zeros.
    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.words[1]
    }

    /// The plain value whose words are the int64 columns of this row.
    #[inline(always)]
    pub fn plain<T: Pod>(self) -> T {
        bytemuck::cast_slice(&self.words[1..])[0]
    }

    /// A decimal of up to 38 digits, without its point.
    #[inline(always)]
    pub fn decimal(self) -> i128 {
        match *self.words {
            [_, low, high] => i128::from(high) << 64 | i128::from(low),
            _ => i128::from(self.bits() as i64),
        }
    }

    /// The bytes of a string. A null has none.
    #[inline(always)]
    pub fn text(self) -> &'a [u8] {
        self.blob.get(LENGTH_BYTES..).unwrap_or_default()
    }
}

/// The nulls for which a function leaves out a row of one or two columns.
#[derive(Clone, Copy, PartialEq)]
#[repr(u64)]
pub(crate) enum SkippedNulls {
    None = 0,
    OfFirst = PRESENT << 1,
    OfSecond = PRESENT << 2,
}

impl SkippedNulls {
    #[inline(always)]
    pub fn skips(self, row: Row) -> bool {
        row.words[0] & self as u64 != 0
    }
}

impl Row<'_> {
    /// Bytes that sort as a value which varies in length does.
    pub fn bytes_in_order(self) -> [Vec<u8>; 2] {
        [self.text().to_vec(), self.blob.to_vec()]
    }
}

impl OwnedRow {
    /// The string of these pieces, with a separator between them. It must be shorter than 4 GiB.
    pub fn joined<'a>(pieces: impl Iterator<Item = &'a [u8]>, separator: &str) -> Self {
        let mut blob = vec![0; LENGTH_BYTES];
        for (index, piece) in pieces.enumerate() {
            if index > 0 {
                blob.extend_from_slice(separator.as_bytes());
            }
            blob.extend_from_slice(piece);
        }
        let length = (blob.len() - LENGTH_BYTES) as u32;
        blob[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
        Self { words: smallvec::smallvec![Row::VALUE], blob: blob.into() }
    }
}

/// A value of fixed width: the bits of one of up to 8 bytes, or a decimal of more than 18 digits.
pub(crate) trait Scalar: Copy + Default {
    /// Its row.
    type Words: Pod;

    fn words(self, is_null: bool) -> Self::Words;

    /// The row of a value that may be null. It does not branch, since that may be as good as random.
    #[inline(always)]
    fn row(value: Option<Self>) -> Self::Words {
        let or_zero = select_unpredictable(value.is_none(), Some(Self::default()), value);
        or_zero.unwrap_or_default().words(value.is_none())
    }
}

impl Scalar for u64 {
    type Words = [u64; 2];

    #[inline(always)]
    fn words(self, is_null: bool) -> [u64; 2] {
        [select_unpredictable(is_null, Row::NULL, Row::VALUE), self]
    }
}

impl Scalar for i128 {
    type Words = [u64; 3];

    #[inline(always)]
    fn words(self, is_null: bool) -> [u64; 3] {
        [select_unpredictable(is_null, Row::NULL, Row::VALUE), self as u64, (self >> 64) as u64]
    }
}

impl Rows {
    /// Appends a row of one column, and returns its index.
    #[inline(always)]
    pub fn push_scalar<T: Scalar>(&mut self, value: Option<T>) -> usize {
        self.words.extend_from_slice(bytemuck::cast_slice(&[T::row(value)]));
        self.len += 1;
        self.len - 1
    }

    /// Appends so many rows of one column, for the caller to write with [`Scalar::row`].
    #[inline(always)]
    pub fn extend_scalars<T: Scalar>(&mut self, count: usize) -> &mut [T::Words] {
        bytemuck::cast_slice_mut(self.extend_words(count))
    }

    /// Reads rows of one number or boolean, for a loop that then need not ask for their size.
    #[inline(always)]
    pub fn scalars<'a>(&'a self) -> Option<impl Fn(usize) -> Row<'a> + Copy> {
        let rows = self.words.as_chunks::<2>().0;
        (self.size.words == 2).then_some(move |row: usize| Row { words: &rows[row], blob: &[] })
    }
}

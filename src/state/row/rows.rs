//! A row, and a buffer of rows.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::ops::Range;

use arrow_buffer::Buffer;
use foldhash::SharedSeed;
use foldhash::fast::SeedableRandomState;

use smallvec::SmallVec;

use super::bytes;

/// Set in the first word of every row, so that zeros can stand for no row.
pub(in crate::state) const PRESENT: u64 = 1;
/// The first word has the null flags of this many columns; each further word has 64.
pub(super) const FIRST_FLAGS: usize = 16;
/// The bits of the first word that are left to whoever stores the row.
pub(in crate::state) const SPARE_BITS: u64 = !0 << (FIRST_FLAGS + 1);

/// The most memory that cleared [`Rows`] hold on to.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// Shared blobs are followed by so many zeros, since vector instructions read past a string's end.
const SHARED_PADDING: usize = 64;

/// A hasher with a seed from the operating system, so that rows cannot be chosen to collide.
pub(crate) fn seeded_hasher() -> SeedableRandomState {
    SeedableRandomState::with_seed(RandomState::new().hash_one(0), SharedSeed::global_random())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RowSize {
    pub words: usize,
    pub has_blob: bool,
}

impl RowSize {
    /// That of one value of up to 8 bytes.
    pub const SCALAR: Self = Self::words(2);

    /// The size of plain words, with no blob.
    pub const fn words(words: usize) -> Self {
        Self { words, has_blob: false }
    }

    /// Calls `work` with this size, as a constant if it is a common one, so that the one source of
    /// a hot loop is compiled for each. `work` must be `#[inline(always)]`.
    #[inline(always)]
    pub fn specialize<R>(self, work: impl FnOnce(Self) -> R) -> R {
        match (self.words, self.has_blob) {
            (2, false) => work(Self::words(2)),
            (3, false) => work(Self::words(3)),
            (1, true) => work(Self { words: 1, has_blob: true }),
            _ => work(self),
        }
    }
}

#[derive(Clone, Copy, Debug, Eq)]
pub(crate) struct Row<'a> {
    pub(in crate::state) words: &'a [u64],
    pub(in crate::state) blob: &'a [u8],
}

/// A copy of a row, for as long as the state that has it changes.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct OwnedRow {
    pub(super) words: SmallVec<[u64; 4]>,
    pub(super) blob: SmallVec<[u8; 32]>,
}

impl OwnedRow {
    #[inline(always)]
    pub fn get(&self) -> Row<'_> {
        Row { words: &self.words, blob: &self.blob }
    }
}

impl Row<'_> {
    /// The row of an entry in a list that has no rows.
    pub const NONE: Self = Self { words: &[], blob: &[] };

    /// Whether this is room for a row, with none in it.
    #[inline(always)]
    pub fn is_vacant(self) -> bool {
        self.words[0] == 0
    }

    #[inline]
    pub fn to_owned(self) -> OwnedRow {
        if let (&[flags, value], []) = (self.words, self.blob) {
            return OwnedRow {
                words: SmallVec::from_buf_and_len([flags, value, 0, 0], 2),
                blob: SmallVec::new(),
            };
        }
        OwnedRow { words: SmallVec::from_slice(self.words), blob: SmallVec::from_slice(self.blob) }
    }

    /// The bytes that a copy of it takes.
    #[inline(always)]
    pub fn bytes(self) -> usize {
        8 * self.words.len() + self.blob.len()
    }

    /// Where it lies, which tells it from every other row as long as neither moves.
    #[inline(always)]
    pub fn address(self) -> usize {
        self.words.as_ptr().addr()
    }

    /// The same row, of which only the columns of fixed width will be read.
    #[inline(always)]
    pub fn without_blob(self) -> Self {
        Self { blob: &[], ..self }
    }
}

// Rows are a few words long, so a call to memcmp or memcpy would cost more than the work itself.

impl PartialEq for Row<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let same_words = match (self.words, other.words) {
            ([a, b], [c, d]) => (a ^ c) | (b ^ d) == 0,
            ([a], [b]) => a == b,
            ([a, b, c], [d, e, f]) => (a ^ d) | (b ^ e) | (c ^ f) == 0,
            (a, b) => a.iter().zip(b).all(|(a, b)| a == b),
        };
        same_words & bytes::same_bytes(self.blob, other.blob)
    }
}

#[inline(always)]
pub(crate) fn copy_words(to: &mut [u64], from: &[u64]) {
    match (to, from) {
        ([a], [b]) => *a = *b,
        ([a, b], [c, d]) => (*a, *b) = (*c, *d),
        ([a, b, c], [d, e, f]) => (*a, *b, *c) = (*d, *e, *f),
        (to, from) if (4..=8).contains(&from.len()) => {
            let last = from.len() - 4;
            to[..4].copy_from_slice(&from[..4]);
            to[last..last + 4].copy_from_slice(&from[last..]);
        }
        (to, from) => to.copy_from_slice(from),
    }
}

impl Hash for Row<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let (pairs, last) = self.words.as_chunks();
        pairs.iter().for_each(|&[a, b]| hasher.write_u128(u128::from(a) << 64 | u128::from(b)));
        last.iter().for_each(|&word| hasher.write_u128(u128::from(word) << 64));
        if !self.blob.is_empty() {
            hasher.write(self.blob);
        }
    }
}

/// Rows of one size, outside the state: a batch's input, or its output. They are scratch space,
/// which is cleared and used again.
#[derive(Default)]
pub(crate) struct Rows {
    pub(super) size: RowSize,
    pub(super) len: usize,
    pub(super) words: Vec<u64>,
    pub(super) blobs: Vec<u8>,
    /// Where each blob starts, and where the last ends. Empty for rows that have none.
    pub(super) offsets: Vec<usize>,
    /// The blobs instead, once output may point into them.
    pub(super) shared: Option<Buffer>,
}

impl Rows {
    pub fn new(size: RowSize) -> Self {
        let mut rows = Self::default();
        rows.reset(size);
        rows
    }

    /// Drops all rows, and takes rows of `size` from now on.
    #[inline]
    pub fn reset(&mut self, size: RowSize) {
        self.size = size;
        self.clear();
    }

    /// Drops all rows. Keeps their memory, unless a very long row has made it large.
    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
        self.words.clear();
        if let Some(shared) = self.shared.take() {
            self.unshare(shared);
        }
        self.blobs.clear();
        self.offsets.clear();
        self.offsets.extend(self.size.has_blob.then_some(0));
        if self.blobs.capacity() + 8 * self.words.capacity() > MAX_KEPT_BYTES {
            (self.words, self.blobs) = (Vec::new(), Vec::new());
        }
    }

    /// Takes the memory of shared blobs back, unless some output still points into them.
    fn unshare(&mut self, shared: Buffer) {
        let len = shared.len().min(MAX_KEPT_BYTES);
        self.blobs = shared.into_vec().unwrap_or_else(|_| Vec::with_capacity(len));
    }

    /// Lets output point into the blobs. No row may be added until the rows are cleared.
    pub fn share(&mut self) {
        if self.shared.is_none() {
            self.blobs.extend_from_slice(&[0; SHARED_PADDING]);
            self.shared = Some(Buffer::from_vec(std::mem::take(&mut self.blobs)));
        }
    }

    #[inline(always)]
    pub(super) fn all_blobs(&self) -> &[u8] {
        self.shared.as_ref().map_or(&self.blobs, Buffer::as_slice)
    }

    /// Becomes these rows of others.
    pub(in crate::state) fn pick(&mut self, from: &Self, rows: &[u32]) {
        self.reset(from.size);
        from.size.specialize(
            #[inline(always)]
            |size| rows.iter().for_each(|&row| _ = self.push(from.view(size).get(row as usize))),
        );
    }

    /// Becomes one row, whose words the caller writes and whose blob is for [`Self::push_blob`] to give.
    #[inline(always)]
    pub(super) fn overwrite_one(&mut self, size: RowSize) -> &mut [u64] {
        (self.size, self.len) = (size, 1);
        self.words.resize(size.words, 0);
        self.blobs.clear();
        self.offsets.clear();
        self.offsets.extend(size.has_blob.then_some(0));
        &mut self.words
    }

    /// Whether there are several rows, and all are equal. It mostly takes no time to see that they are not.
    #[inline]
    pub(in crate::state) fn are_all_equal(&self) -> bool {
        fn repeats<T: PartialEq>(items: &[T], times: usize) -> bool {
            let period = items.len() / times;
            period * times == items.len() && items[period..] == items[..items.len() - period]
        }
        self.len > 1
            && self.get(0) == self.get(self.len - 1)
            && repeats(&self.words, self.len)
            && self.offsets.windows(2).all(|ends| ends[1] - ends[0] == self.offsets[1])
            && repeats(&self.all_blobs()[..self.blob_bytes()], self.len)
    }

    /// Takes back what [`Self::set_spare_bits`] did.
    pub(in crate::state) fn clear_spare_bits(&mut self) {
        self.words.iter_mut().step_by(self.size.words).for_each(|word| *word &= !SPARE_BITS);
    }

    /// The bytes that the rows take.
    #[inline]
    pub fn bytes(&self) -> usize {
        8 * self.words.len() + self.blob_bytes()
    }

    #[inline]
    pub fn blob_bytes(&self) -> usize {
        self.offsets.last().copied().unwrap_or(0)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn size(&self) -> RowSize {
        self.size
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Row<'_> {
        self.view(self.size).get(row)
    }

    /// The rows, with their own size from [`RowSize::specialize`].
    #[inline(always)]
    pub fn view(&self, size: RowSize) -> RowsView<'_> {
        RowsView { size, words: &self.words, blobs: self.all_blobs(), offsets: &self.offsets }
    }

    /// Sets some of the [`SPARE_BITS`] of each of `rows`.
    #[inline(always)]
    pub(in crate::state) fn set_spare_bits(
        &mut self,
        size: RowSize,
        rows: Range<usize>,
        mut bits: impl FnMut(usize, Row) -> u64,
    ) {
        let blobs = self.shared.as_ref().map_or(&self.blobs[..], Buffer::as_slice);
        let (words, offsets) = (&mut self.words[..], &self.offsets[..]);
        for row in rows {
            let bits = bits(row, RowsView { size, words, blobs, offsets }.get(row));
            words[row as u32 as usize * size.words] |= bits;
        }
    }

    #[inline(always)]
    pub(super) fn words_mut(&mut self, row: usize) -> &mut [u64] {
        &mut self.words[row * self.size.words..][..self.size.words]
    }

    /// Adds `rows` rows of zeros, which have no blob, and returns their words.
    #[inline(always)]
    pub(in crate::state) fn extend_words(&mut self, rows: usize) -> &mut [u64] {
        let start = self.words.len();
        self.len += rows;
        self.words.resize(self.len * self.size.words, 0);
        &mut self.words[start..]
    }

    /// Gives the next row that has none its blob.
    #[inline(always)]
    pub(super) fn push_blob(&mut self, blob: &[u8]) {
        self.blobs.extend_from_slice(blob);
        self.offsets.push(self.blobs.len());
    }

    /// Appends a row, and returns its index.
    #[inline(always)]
    pub fn push(&mut self, row: Row) -> u32 {
        match *row.words {
            [a] => self.words.push(a),
            [a, b] => self.words.extend_from_slice(&[a, b]),
            [a, b, c] => self.words.extend_from_slice(&[a, b, c]),
            _ => self.words.extend_from_slice(row.words),
        }
        if self.size.has_blob {
            self.push_blob(row.blob);
        }
        self.len += 1;
        self.len as u32 - 1
    }
}

/// Borrowed [`Rows`]. A loop that holds this keeps all of it in registers.
#[derive(Clone, Copy)]
pub(crate) struct RowsView<'a> {
    size: RowSize,
    words: &'a [u64],
    blobs: &'a [u8],
    offsets: &'a [usize],
}

impl<'a> RowsView<'a> {
    #[inline(always)]
    pub fn get(self, row: usize) -> Row<'a> {
        // A row's index has 32 bits. Saying so spares a check for overflow.
        let start = row as u32 as usize * self.size.words;
        let blob = match self.size.has_blob {
            true => &self.blobs[self.offsets[row]..self.offsets[row + 1]],
            false => &[],
        };
        Row { words: &self.words[start..start + self.size.words], blob }
    }
}

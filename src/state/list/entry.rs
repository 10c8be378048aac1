//! One entry of a list, and how entries are packed into an array of words.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::ops::Index;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::state::format::{Value, Values};
use crate::state::row::{Row, RowSize, copy_words};

/// One of the many things that a key keeps: some plain values, and a row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry<'a> {
    /// In a sorted list the first is the *sort key*, by which the list is ordered. It never changes.
    pub(in crate::state) words: &'a [u64],
    /// May be vacant. In a list without rows it is [`Row::NONE`].
    pub row: Row<'a>,
}

impl<'a> Entry<'a> {
    #[inline(always)]
    pub fn sort_key(self) -> u64 {
        self.words[0]
    }

    /// The sort key of a list in the order of time.
    #[inline(always)]
    pub fn time(self) -> i64 {
        sorted_number(self.words[0])
    }

    #[inline(always)]
    pub fn values(self) -> &'a Values {
        self.words
    }
}

impl<T: Pod> Index<Value<T>> for Entry<'_> {
    type Output = T;

    #[inline(always)]
    fn index(&self, value: Value<T>) -> &T {
        &self.words[value]
    }
}

/// The sort key of a signed number, such as a time.
#[inline(always)]
pub(crate) fn sort_key(number: i64) -> u64 {
    (number ^ i64::MIN) as u64
}

/// The number that [`sort_key`] was given.
#[inline(always)]
pub(crate) fn sorted_number(word: u64) -> i64 {
    word as i64 ^ i64::MIN
}

/// A packed entry is its words, its write time if the list expires, its row's words and, if rows
/// have a blob, the blob's length and its bytes, padded to whole words.
///
/// Every view of a list has a copy of this. It has no padding, which the compiler would copy in pieces that
/// overlap, and so stall the processor.
#[derive(Clone, Copy, Debug)]
pub(in crate::state) struct Packing {
    words: u32,
    row_start: u32,
    row_end: u32,
    /// 1 if rows have a blob, and else 0.
    length_words: u32,
}

impl Packing {
    pub const fn new(words: usize, has_write_time: bool, row: RowSize) -> Self {
        let row_start = words as u32 + has_write_time as u32;
        let row_end = row_start + row.words as u32;
        Self { words: words as u32, row_start, row_end, length_words: row.has_blob as u32 }
    }

    /// The packing of entries that are nothing but words.
    pub const fn plain(words: usize) -> Self {
        Self::new(words, false, RowSize::words(0))
    }

    /// The words of an entry's plain values.
    #[inline(always)]
    pub fn words(self) -> usize {
        self.words as usize
    }

    #[inline(always)]
    fn fixed(self) -> usize {
        self.row_end as usize
    }

    #[inline(always)]
    fn has_blob(self) -> bool {
        self.length_words != 0
    }

    #[inline(always)]
    fn has_write_time(self) -> bool {
        self.row_start > self.words
    }

    /// The words that an entry takes, if its row has a blob of this length.
    #[inline(always)]
    pub fn len_with(self, blob_len: usize) -> usize {
        self.fixed() + self.length_words as usize + blob_len.div_ceil(8)
    }

    /// Where the entry that starts at `offset` ends.
    #[inline(always)]
    pub fn end(self, packed: &[u64], offset: usize) -> usize {
        let blob_len = if self.has_blob() { packed[offset + self.fixed()] as usize } else { 0 };
        offset + self.len_with(blob_len)
    }

    /// Where the entry that ends at `end` starts.
    #[inline(always)]
    pub fn start(self, packed: &[u64], end: usize) -> usize {
        match self.has_blob() {
            true => self.offsets(&packed[..end]).last().expect("an entry before the offset"),
            false => end - self.fixed(),
        }
    }

    /// Where each entry starts.
    #[inline(always)]
    pub fn offsets(self, packed: &[u64]) -> impl Iterator<Item = usize> {
        let within = |offset: usize| (offset < packed.len()).then_some(offset);
        std::iter::successors(within(0), move |&offset| within(self.end(packed, offset)))
    }

    /// Where entry number `index` starts, or else the end.
    #[inline(always)]
    pub fn nth(self, packed: &[u64], mut index: usize) -> usize {
        if !self.has_blob() {
            return packed.len().min(index.saturating_mul(self.fixed()));
        }
        let mut offset = 0;
        while index > 0 && offset < packed.len() {
            (offset, index) = (self.end(packed, offset), index - 1);
        }
        offset
    }

    #[inline(always)]
    pub fn count(self, packed: &[u64]) -> usize {
        if self.has_blob() { self.offsets(packed).count() } else { packed.len() / self.fixed() }
    }

    #[inline(always)]
    pub fn read(self, packed: &[u64], offset: usize) -> Entry<'_> {
        let (fixed, rest) = packed[offset..].split_at(self.fixed());
        let blob = if self.has_blob() { &cast_slice(&rest[1..])[..rest[0] as usize] } else { &[] };
        Entry {
            words: &fixed[..self.words()],
            row: Row { words: &fixed[self.row_start as usize..], blob },
        }
    }

    #[inline(always)]
    pub fn words_mut(self, packed: &mut [u64], offset: usize) -> &mut [u64] {
        &mut packed[offset..][..self.words()]
    }

    /// The time at which an entry was written. One that cannot expire has the greatest.
    #[inline(always)]
    pub fn write_time(self, packed: &[u64], offset: usize) -> i64 {
        if self.has_write_time() { packed[offset + self.words()] as i64 } else { i64::MAX }
    }

    #[inline(always)]
    pub fn set_write_time(self, packed: &mut [u64], offset: usize, time: i64) {
        if self.has_write_time() {
            packed[offset + self.words()] = time as u64;
        }
    }

    /// Fills `target`, which has the length of the packed entry.
    #[inline(always)]
    pub fn write(self, target: &mut [u64], entry: Entry, write_time: i64) {
        if self.words() > 0 {
            copy_words(&mut target[..self.words()], entry.words);
        }
        self.write_row(target, entry.row, write_time);
    }

    /// The same for an entry whose values are zeros, which it returns.
    #[inline(always)]
    pub fn write_new<'a>(self, target: &'a mut [u64], row: Row, time: i64) -> &'a mut Values {
        self.write_row(target, row, time);
        let values = &mut target[..self.words()];
        match [0; 8].get(..values.len()) {
            Some([]) => {}
            Some(zeros) => copy_words(values, zeros),
            None => values.fill(0),
        }
        values
    }

    #[inline(always)]
    fn write_row(self, target: &mut [u64], row: Row, write_time: i64) {
        self.set_write_time(target, 0, write_time);
        if self.row_end > self.row_start {
            copy_words(&mut target[self.row_start as usize..self.fixed()], row.words);
        }
        if self.has_blob() {
            let (blob, last) = (row.blob, target.len() - 1);
            target[last] = 0;
            target[self.fixed()] = blob.len() as u64;
            cast_slice_mut(&mut target[self.fixed() + 1..])[..blob.len()].copy_from_slice(blob);
        }
    }

    /// Whether the entry at `offset` comes before those that `seek` looks for.
    #[inline(always)]
    pub fn is_before(
        self,
        packed: &[u64],
        offset: usize,
        sort_key: u64,
        tie: &impl Fn(Entry) -> Ordering,
    ) -> bool {
        let word = packed[offset];
        if word == sort_key { tie(self.read(packed, offset)).is_lt() } else { word < sort_key }
    }

    /// The offset of the first entry that is not before the wanted one, or the end.
    #[inline(always)]
    pub fn seek(self, packed: &[u64], sort_key: u64, tie: &impl Fn(Entry) -> Ordering) -> usize {
        let (mut offset, stride) = (0, self.fixed());
        // Entries of one size are first narrowed down by halves.
        let mut unsure =
            if self.has_blob() || packed.len() <= 8 * stride { 0 } else { packed.len() / stride };
        while unsure > 4 {
            let middle = offset + unsure / 2 * stride;
            offset =
                select_unpredictable(self.is_before(packed, middle, sort_key, tie), middle, offset);
            unsure -= unsure / 2;
        }
        while offset < packed.len() && self.is_before(packed, offset, sort_key, tie) {
            offset = self.end(packed, offset);
        }
        offset
    }
}

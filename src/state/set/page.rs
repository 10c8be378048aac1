//! One page of a set: a small hash table with linear probing, whose entries are the words of values.

use bytemuck::{Pod, Zeroable};

use crate::state::blobs::{BlobRef, Blobs};
use crate::state::row::{Row, RowSize, SPARE_BITS};

/// An entry's first word has in its spare bits a *tag* from the value's hash, this flag, and a bit for
/// each filter. The flag says that the last checkpoint has the value as it is.
pub(super) const IS_SAVED: u64 = 1 << 31;
const TAG_SHIFT: u32 = SPARE_BITS.trailing_zeros();
const TAG_BITS: u32 = IS_SAVED.ilog2() - TAG_SHIFT;
const FILTER_SHIFT: u32 = 32;

/// A page's capacity doubles up to this, and it then splits. With the word of its cell's owner, each
/// capacity fills a cell.
pub(super) const MAX_CAPACITY: u8 = 127;

/// The flags of a page: its set has been saved, and it has a value that is not saved.
pub(super) const WAS_SAVED: u8 = 1;
pub(super) const HAS_CHANGED: u8 = 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Page {
    /// Its entries. A vacant one is all zeros.
    pub cell: BlobRef,
    /// In the first page of a set that has several, the number of their directory. In a page that is
    /// not in use, the next such page's number plus 1.
    pub link: u32,
    pub len: u8,
    pub capacity: u8,
    /// How many of the low bits of a hash lead to this page. It is 0 in a set's only page.
    pub depth: u8,
    pub flags: u8,
}

/// A value, and where it belongs.
#[derive(Clone, Copy)]
pub(super) struct Hashed<'a> {
    pub value: Row<'a>,
    pub hash: u64,
}

impl Hashed<'_> {
    /// Its first word in a page, under no filter.
    #[inline(always)]
    pub fn first_word(self) -> u64 {
        self.value.words[0] | self.hash >> (u64::BITS - TAG_BITS) << TAG_SHIFT
    }
}

#[inline(always)]
pub(super) fn filters_in(first_word: u64) -> u32 {
    (first_word >> FILTER_SHIFT) as u32
}

/// The first word of an entry that has got more filters, and so is not saved.
#[inline(always)]
pub(super) fn with_filters(first_word: u64, filters: u32) -> u64 {
    first_word & !IS_SAVED | u64::from(filters) << FILTER_SHIFT
}

/// The words of an entry. If its value has a blob, the last of them tells where that lies.
#[inline(always)]
pub(super) fn width(size: RowSize) -> usize {
    size.words + usize::from(size.has_blob)
}

#[inline(always)]
pub(super) fn value_in<'a>(size: RowSize, entry: &'a [u64], blobs: &'a Blobs) -> Row<'a> {
    let blob = if size.has_blob { blobs.get(entry[size.words]) } else { &[] };
    Row { words: &entry[..size.words], blob }
}

impl Page {
    /// At most four fifths of its entries are used, unless they are very few.
    #[inline(always)]
    pub fn has_room(self) -> bool {
        5 * u32::from(self.len) < 4 * u32::from(self.capacity)
    }

    /// The first entry that a value with this first word may lie in.
    #[inline(always)]
    pub fn home(self, first_word: u64) -> usize {
        let tag = (first_word & (IS_SAVED - 1)) >> TAG_SHIFT;
        ((tag * u64::from(self.capacity)) >> TAG_BITS) as usize
    }

    /// The entry with the tag of `first_word` that `is_wanted`, or else the vacant one where that
    /// belongs, if there is any.
    #[inline(always)]
    pub fn probe(
        self,
        (size, entries): (RowSize, &[u64]),
        first_word: u64,
        is_wanted: impl Fn(&[u64]) -> bool,
    ) -> Result<usize, usize> {
        let (mut index, capacity) = (self.home(first_word), usize::from(self.capacity));
        for _ in 0..capacity {
            let entry = &entries[index * width(size)..][..width(size)];
            if entry[0] == 0 {
                break;
            }
            if (entry[0] ^ first_word) & (IS_SAVED - 1) == 0 && is_wanted(entry) {
                return Ok(index);
            }
            index = if index + 1 == capacity { 0 } else { index + 1 };
        }
        Err(index)
    }
}

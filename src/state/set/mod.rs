//! The different values of one column under each key, for DISTINCT over rows that are never retracted.
//!
//! Each key has a hash table of its own, in which a value has a bit for each filter that has let it
//! through. So adding a value misses the cache once, and a key's values lie together when it is written
//! or dropped. A set starts as one [page](page). A full page splits in two, and a *directory* then
//! leads from a hash to its page, as in extendible hashing. So no step moves more than one page.

mod page;

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::SeedableRandomState;
use page::{
    HAS_CHANGED, Hashed, IS_SAVED, MAX_CAPACITY, Page, WAS_SAVED, filters_in, value_in, width,
    with_filters,
};
use smallvec::SmallVec;

use super::blobs::{Blobs, WordBlobs, blob_len, moved_to};
use super::list::LARGE_BYTES;
use super::order::Order;
use super::region::Region;
use super::row::{Row, RowSize, copy_words, seeded_hasher};
use crate::simd::prefetch_at;

/// What a slot holds of its set: the number of its first page plus 1, or 0 for none.
pub(super) type SetRef = u64;

/// Values are hashed in blocks. While some are added, the entries of the next are loaded.
const BLOCK_VALUES: usize = 256;
const LOADED_TOGETHER: usize = 16;

/// What each word of a value takes at most, which is in a page that has just doubled. So the charge
/// does not depend on the hash seed, and is known before a page grows.
const WORD_BYTES: usize = 22;

/// What a set takes beyond its values.
const SET_BYTES: usize = 20;

/// What a value takes in a record beyond its row, for each of its filters.
const ENTRY_BYTES: usize = 16;

/// Where a value lies, until its store next changes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    page: u32,
    index: u32,
}

pub(super) struct SetStore {
    size: RowSize,
    pages: Region<Page>,
    /// The number of a page that is not in use plus 1, or 0.
    unused: u32,
    directories: Vec<Vec<u32>>,
    /// The owner of a cell or of a blob is its page.
    cells: WordBlobs,
    blobs: Blobs,
    hasher: SeedableRandomState,
    sets: usize,
    /// The most sets that there have been, whose pages keep their numbers.
    most_sets: usize,
    values: usize,
    /// The number of bits that are set.
    entries: usize,
}

impl SetStore {
    pub fn new(size: RowSize) -> Self {
        Self {
            size,
            pages: Region::default(),
            unused: 0,
            directories: Vec::new(),
            cells: WordBlobs::default(),
            blobs: Blobs::default(),
            hasher: seeded_hasher(),
            sets: 0,
            most_sets: 0,
            values: 0,
            entries: 0,
        }
    }

    /// Gives a key a set, unless it has one.
    #[inline(always)]
    pub fn open(&mut self, set: &mut SetRef) -> SetRef {
        if *set == 0 {
            (*set, self.sets) = (self.new_page() as u64 + 1, self.sets + 1);
            self.most_sets = self.most_sets.max(self.sets);
        }
        *set
    }

    fn new_page(&mut self) -> usize {
        let Some(number) = (self.unused as usize).checked_sub(1) else {
            self.pages.extend(1);
            return self.pages.len() - 1;
        };
        self.unused = std::mem::take(&mut self.pages[number].link);
        number
    }

    #[inline(always)]
    fn hashed<'a>(&self, size: RowSize, value: Row<'a>) -> Hashed<'a> {
        let mut hasher = self.hasher.build_hasher();
        value.words[1..size.words].iter().for_each(|&word| hasher.write_u64(word));
        if size.has_blob {
            hasher.write(value.blob);
        }
        // Both ends of the hash are used, and one round leaves patterns in those of close numbers.
        Hashed { value, hash: self.hasher.hash_one(hasher.finish()) }
    }

    /// The number of the page in which an open set has the values of a hash.
    #[inline(always)]
    fn page_of(&self, set: SetRef, hash: u64) -> usize {
        let first = &self.pages[set as usize - 1];
        if first.depth == 0 {
            return set as usize - 1;
        }
        let directory = &self.directories[first.link as usize];
        directory[hash as usize & (directory.len() - 1)] as usize
    }

    /// As [`Page::probe`].
    #[inline(always)]
    fn find(&self, size: RowSize, page: Page, wanted: Hashed) -> Result<usize, usize> {
        page.probe((size, self.cells.get(page.cell)), wanted.first_word(), |entry| {
            let value = value_in(size, entry, &self.blobs);
            (1..size.words).all(|word| value.words[word] == wanted.value.words[word])
                && (!size.has_blob || value.blob == wanted.value.blob)
        })
    }

    /// Adds values to open sets under some bits, of which it leaves in `bits` those that are new.
    #[inline]
    pub fn add<'a>(
        &mut self,
        mut values: impl Iterator<Item = (SetRef, Row<'a>)>,
        bits: &mut [u32],
    ) {
        let mut block =
            SmallVec::<[_; LOADED_TOGETHER]>::with_capacity(BLOCK_VALUES.min(bits.len()));
        self.size.specialize(
            #[inline(always)]
            |size| {
                for bits in bits.chunks_mut(BLOCK_VALUES) {
                    block.clear();
                    for (set, value) in values.by_ref().take(bits.len()) {
                        prefetch_at(&self.pages, set as usize - 1);
                        block.push((set, self.hashed(size, value)));
                    }
                    let mut ahead = block.chunks(LOADED_TOGETHER);
                    self.prefetch(size, ahead.next().unwrap_or_default());
                    for (index, (&(set, value), bits)) in block.iter().zip(bits).enumerate() {
                        if index.is_multiple_of(LOADED_TOGETHER) {
                            self.prefetch(size, ahead.next().unwrap_or_default());
                        }
                        *bits = self.add_one(size, set, value, *bits);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn prefetch(&self, size: RowSize, block: &[(SetRef, Hashed)]) {
        let pages = block.iter().map(|&(set, it)| (self.pages[self.page_of(set, it.hash)], it));
        for (page, value) in pages.clone() {
            let (entries, home) = (self.cells.get(page.cell), page.home(value.first_word()));
            prefetch_at(entries, home * width(size));
            prefetch_at(entries, (home + 3) * width(size));
        }
        for (page, value) in pages.filter(|_| size.has_blob) {
            _ = page.probe((size, self.cells.get(page.cell)), value.first_word(), |entry| {
                self.blobs.prefetch(entry[size.words]);
                true
            });
        }
    }

    /// Returns those of the `bits` that are new.
    #[inline(always)]
    fn add_one(&mut self, size: RowSize, set: SetRef, value: Hashed, bits: u32) -> u32 {
        let (number, index) = loop {
            let number = self.page_of(set, value.hash);
            match self.find(size, self.pages[number], value) {
                Ok(index) => break (number, index),
                Err(index) if self.pages[number].has_room() => break (number, index),
                Err(_) if self.pages[number].capacity < MAX_CAPACITY => self.double(number),
                Err(_) => self.split(set, value.hash),
            }
        };
        let page = &mut self.pages[number];
        let entry = &mut self.cells.get_mut(page.cell)[index * width(size)..][..width(size)];
        let new = bits & !filters_in(entry[0]);
        if new == 0 {
            return 0;
        }
        if entry[0] == 0 {
            copy_words(&mut entry[..size.words], &value.value.words[..size.words]);
            entry[0] = value.first_word();
            if size.has_blob {
                entry[size.words] = self.blobs.replace(0, number as u32, value.value.blob);
            }
            (page.len, self.values) = (page.len + 1, self.values + 1);
        }
        entry[0] = with_filters(entry[0], new);
        page.flags |= HAS_CHANGED;
        self.entries += new.count_ones() as usize;
        new
    }

    /// Leaves a page with so many vacant entries, and returns those that it had.
    fn reset(&mut self, number: usize, capacity: u8) -> Vec<u64> {
        let (page, words) = (&mut self.pages[number], usize::from(capacity) * width(self.size));
        let (old, entries) = (page.cell, self.cells.get(page.cell).to_vec());
        page.cell = self.cells.splice(old, number as u32, 0..entries.len(), words, entries.len());
        (page.len, page.capacity) = (0, capacity);
        self.cells.get_mut(page.cell).fill(0);
        self.cells.tidy(old, |owner, cell| {
            let page = &mut self.pages[owner as usize];
            page.cell = moved_to(page.cell, cell);
        });
        entries
    }

    /// Puts entries into a page that lacks them, and has the room.
    #[inline(always)]
    fn put<'a>(&mut self, size: RowSize, number: usize, entries: impl Iterator<Item = &'a [u64]>) {
        let page = &mut self.pages[number];
        let all = self.cells.get_mut(page.cell);
        for entry in entries {
            let (Ok(index) | Err(index)) = page.probe((size, all), entry[0], |_| false);
            copy_words(&mut all[index * width(size)..][..width(size)], entry);
            page.len += 1;
        }
    }

    #[inline(never)]
    fn double(&mut self, number: usize) {
        let entries = self.reset(number, 2 * self.pages[number].capacity + 1);
        self.size.specialize(
            #[inline(always)]
            |size| self.put(size, number, used(size, &entries)),
        );
    }

    /// Splits the page of a hash by the next bit.
    #[inline(never)]
    fn split(&mut self, set: SetRef, hash: u64) {
        let (old, new, first) = (self.page_of(set, hash), self.new_page(), set as usize - 1);
        let Page { depth, flags, .. } = self.pages[old];
        if depth == 0 {
            self.pages[first].link = self.directories.len() as u32;
            self.directories.push(vec![first as u32]);
        }
        let (directory, bit) = (&mut self.directories[self.pages[first].link as usize], 1 << depth);
        if directory.len() == bit {
            directory.extend_from_within(..);
        }
        let leading_here = directory[hash as usize % bit + bit..].iter_mut().step_by(2 * bit);
        leading_here.for_each(|page| *page = new as u32);
        (self.pages[old].depth, self.pages[new].depth) = (depth + 1, depth + 1);
        self.pages[new].flags = flags;

        let (size, entries) = (self.size, self.reset(old, MAX_CAPACITY));
        self.reset(new, MAX_CAPACITY);
        let (moving, staying): (Vec<_>, Vec<_>) = used(size, &entries).partition(|entry| {
            self.hashed(size, value_in(size, entry, &self.blobs)).hash as usize & bit != 0
        });
        for entry in moving.iter().filter(|_| size.has_blob) {
            self.blobs.set_owner(entry[size.words], new as u32);
        }
        self.put(size, old, staying.into_iter());
        self.put(size, new, moving.into_iter());
    }

    pub fn contains(&self, set: SetRef, value: Row) -> bool {
        let value = self.hashed(self.size, value);
        set != 0 && self.find(self.size, self.pages[self.page_of(set, value.hash)], value).is_ok()
    }

    /// The numbers of a set's pages.
    fn pages_of(&self, set: SetRef) -> impl Iterator<Item = usize> {
        let first = (set as usize).checked_sub(1);
        let directory = match first.map(|first| self.pages[first]) {
            Some(Page { depth: 1.., link, .. }) => &self.directories[link as usize][..],
            _ => &[],
        };
        // A page that has split less often than others is in the directory more than once.
        let others = directory.iter().map(|&page| page as usize).enumerate().skip(1);
        let others = others.filter(|&(at, page)| at >> self.pages[page].depth == 0);
        first.into_iter().chain(others.map(|(_, page)| page))
    }

    /// The values of some pages, each with its entry.
    #[inline]
    fn entries_in(
        &self,
        pages: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = (Place, &[u64])> {
        pages.flat_map(|page| {
            let entries = self.cells.get(self.pages[page].cell).chunks_exact(width(self.size));
            let entries = entries.zip(0..).filter(|(entry, _)| entry[0] != 0);
            entries.map(move |(entry, index)| (Place { page: page as u32, index }, entry))
        })
    }

    /// The values of a set, in an order that depends on the hash seed.
    pub fn places_of(&self, set: SetRef) -> impl Iterator<Item = Place> {
        self.entries_in(self.pages_of(set)).map(|(place, _)| place)
    }

    /// A value, and its bits.
    #[inline]
    pub fn get(&self, Place { page, index }: Place) -> (Row<'_>, u32) {
        let entries = self.cells.get(self.pages[page as usize].cell);
        let entry = &entries[index as usize * width(self.size)..];
        (value_in(self.size, entry, &self.blobs), filters_in(entry[0]))
    }

    /// The values of a set in their order, each with its sort key. With `only_unsaved`, they are
    /// those that are new since it was saved, or have a new bit.
    pub fn sorted(&self, set: SetRef, order: Order, only_unsaved: bool) -> Vec<(u64, Place)> {
        let pages = self.pages_of(set);
        let pages = pages.filter(|&it| !only_unsaved || self.pages[it].flags & HAS_CHANGED != 0);
        let mut values = Vec::new();
        self.entries_in(pages).for_each(|(place, entry)| {
            if !only_unsaved || entry[0] & IS_SAVED == 0 {
                values.push((order.row_sort_key(value_in(self.size, entry, &self.blobs)), place));
            }
        });
        values.sort_unstable_by_key(|&(sort_key, _)| sort_key);
        for tied in values.chunk_by_mut(|a, b| a.0 == b.0) {
            tied.sort_unstable_by(|a, b| order.compare_rows(self.get(a.1).0, self.get(b.1).0));
        }
        values
    }

    /// The bytes of a set, counted until they are `enough`.
    pub fn bytes_of(&self, set: SetRef, enough: usize) -> usize {
        let (size, mut pages, mut bytes) = (self.size, self.pages_of(set), 0);
        while bytes < enough
            && let Some(Page { cell, len, .. }) = pages.next().map(|page| self.pages[page])
        {
            bytes += usize::from(len) * width(size) * WORD_BYTES;
            if size.has_blob {
                let entries = used(size, self.cells.get(cell));
                bytes += entries.map(|entry| blob_len(entry[size.words])).sum::<usize>();
            }
        }
        bytes
    }

    pub fn has_saved(&self, set: SetRef) -> bool {
        set != 0 && self.pages[set as usize - 1].flags & WAS_SAVED != 0
    }

    /// Whether a set is worth a patch, or has saved values.
    pub fn is_large(&self, set: SetRef) -> bool {
        self.has_saved(set) || self.bytes_of(set, LARGE_BYTES) >= LARGE_BYTES
    }

    pub fn mark_saved(&mut self, set: SetRef) {
        let changed = self.pages_of(set).filter(|&it| self.pages[it].flags & HAS_CHANGED != 0);
        for number in Vec::from_iter(changed) {
            let page = &mut self.pages[number];
            page.flags = WAS_SAVED;
            let first_words = self.cells.get_mut(page.cell).iter_mut().step_by(width(self.size));
            first_words.for_each(|word| *word |= IS_SAVED * u64::from(*word != 0));
        }
    }

    pub fn clear(&mut self, set: &mut SetRef) {
        let set @ 1.. = std::mem::take(set) else { return };
        self.sets -= 1;
        if self.sets == 0 {
            *self = Self::new(self.size);
            return;
        }
        let pages: SmallVec<[_; 1]> = self.pages_of(set).collect();
        if let Page { depth: 1.., link, .. } = self.pages[set as usize - 1] {
            self.directories.swap_remove(link as usize);
            if let Some(moved) = self.directories.get(link as usize) {
                self.pages[moved[0] as usize].link = link;
            }
        }
        for number in pages {
            if self.size.has_blob {
                self.free_blobs(number);
            }
            for entry in used(self.size, &self.reset(number, 0)) {
                self.values -= 1;
                self.entries -= filters_in(entry[0]).count_ones() as usize;
            }
            self.pages[number] = Page { link: self.unused, ..bytemuck::Zeroable::zeroed() };
            self.unused = number as u32 + 1;
        }
    }

    fn free_blobs(&mut self, number: usize) {
        let Self { size, pages, cells, blobs, .. } = self;
        let (first, width) = (size.words, width(*size));
        for at in (first..).step_by(width).take(pages[number].capacity.into()) {
            let old = std::mem::take(&mut cells.get_mut(pages[number].cell)[at]);
            blobs.replace(old, 0, &[]);
            blobs.tidy(old, |owner, cell| {
                let refs = cells.get_mut(pages[owner as usize].cell)[first..].iter_mut();
                Blobs::move_one_of(refs.step_by(width), old, cell);
            });
        }
    }

    /// About how many bytes its values take in records.
    pub fn serialized_bytes(&self) -> usize {
        let blob = self.blobs.bytes() / self.values.max(1);
        self.entries * (8 * width(self.size) + blob + ENTRY_BYTES)
    }

    pub fn memory_bytes(&self) -> usize {
        self.values * width(self.size) * WORD_BYTES
            + self.most_sets * SET_BYTES
            + self.blobs.memory_bytes()
    }

    /// At most what so many more values add, whose blobs have these bytes in all.
    pub fn growth(&self, values: usize, blob_bytes: usize) -> usize {
        let blobs = if self.size.has_blob { Blobs::charge_all(blob_bytes, values) } else { 0 };
        values * (width(self.size) * WORD_BYTES + SET_BYTES) + blobs
    }
}

/// Those of a page's entries that have a value.
#[inline(always)]
fn used(size: RowSize, entries: &[u64]) -> impl Iterator<Item = &[u64]> {
    entries.chunks_exact(width(size)).filter(|entry| entry[0] != 0)
}

#[cfg(test)]
mod tests;

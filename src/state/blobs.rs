//! Stored values of varying length, in cells of a few sizes.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::region::Region;
use crate::simd::prefetch_run;

/// Holes are filled when a class has this many, or when they are a 32nd of it.
const MAX_HOLES: usize = 64;

/// Where a blob lies: its length, which decides the size of its cell, and that cell's number. A
/// length of 0 has no cell.
pub(super) type BlobRef = u64;

#[inline(always)]
fn blob_ref(len: usize, cell: u32) -> BlobRef {
    (len as u64) << 32 | u64::from(cell)
}

#[inline(always)]
pub(super) fn blob_len(blob: BlobRef) -> usize {
    (blob >> 32) as usize
}

/// The reference to a blob that has moved to `cell`.
pub(super) fn moved_to(blob: BlobRef, cell: u32) -> BlobRef {
    blob_ref(blob_len(blob), cell)
}

/// Sizes in words that rise by one up to `2 * STEPS`, and then double in `STEPS` equal steps.
pub(super) struct SizeClasses<const STEPS: usize>;

impl<const STEPS: usize> SizeClasses<STEPS> {
    /// The smallest class that holds so many words.
    #[inline(always)]
    pub const fn holding(words: usize) -> usize {
        let shift = (((words - 1) | STEPS).ilog2() - STEPS.ilog2()) as usize;
        STEPS * shift + ((words - 1) >> shift)
    }

    #[inline(always)]
    pub fn words(class: usize) -> usize {
        let shift = (class / STEPS).saturating_sub(1);
        (class - STEPS * shift + 1) << shift
    }
}

type CellSizes = SizeClasses<4>;

/// The class of cells that hold `bytes`.
#[inline(always)]
fn class_of(bytes: usize) -> usize {
    // Every use of a blob waits for this, and a look-up is quicker than the arithmetic.
    const SMALL: [u8; 256] = {
        let (mut classes, mut last) = ([0; 256], 0);
        while last < classes.len() {
            classes[last] = CellSizes::holding(last + 1) as u8;
            last += 1;
        }
        classes
    };
    let last = (bytes - 1) / 8;
    SMALL.get(last).map_or_else(|| CellSizes::holding(last + 1), |&class| class.into())
}

/// The cells of one size. A cell starts with the number of its owner, who is told when it moves.
struct Class {
    words: Region<u64>,
    cell_words: usize,
    /// The number of cells, with the holes.
    cells: u32,
    /// Free cells. A blob that changes its size leaves one, which the next such blob takes.
    holes: Vec<u32>,
}

impl Class {
    #[inline(always)]
    fn start(&self, cell: u32) -> usize {
        cell as usize * self.cell_words
    }

    #[inline(always)]
    fn set_owner(&mut self, cell: u32, owner: u32) {
        let start = self.start(cell);
        cast_slice_mut::<u64, u32>(&mut self.words)[2 * start] = owner;
    }

    /// Moves the last cells into the holes, from the top down so that no hole moves.
    #[inline(never)]
    fn fill_holes(&mut self, mut moved: impl FnMut(u32, u32)) {
        self.holes.sort_unstable();
        self.cells -= self.holes.len() as u32;
        while let Some(hole) = self.holes.pop() {
            let start = self.start(hole);
            self.words.swap_remove(start, self.cell_words);
            if let Some(&owner) = cast_slice::<u64, u32>(&self.words).get(2 * start) {
                moved(owner, hole);
            }
        }
    }
}

/// Blobs that start `OFFSET` bytes into their cells: 4 for bytes, or 8 for aligned words.
#[derive(Default)]
pub(super) struct Cells<const OFFSET: usize> {
    classes: Vec<Class>,
    /// The number of blobs, their bytes, and the bytes of their cells.
    count: usize,
    bytes: usize,
    cell_bytes: usize,
}

/// The strings and nested values of stored rows.
pub(super) type Blobs = Cells<4>;

/// Arrays of words.
pub(super) type WordBlobs = Cells<8>;

impl<const OFFSET: usize> Cells<OFFSET> {
    /// The class of a blob and the first word of its cell, unless it is empty.
    #[inline(always)]
    fn locate(&self, blob: BlobRef) -> Option<(usize, usize)> {
        let len @ 1.. = blob_len(blob) else { return None };
        let class = class_of(len + OFFSET);
        Some((class, self.classes[class].start(blob as u32)))
    }

    #[inline(always)]
    pub fn prefetch(&self, blob: BlobRef) {
        if let Some((class, start)) = self.locate(blob) {
            let bytes = cast_slice::<u64, u8>(&self.classes[class].words);
            prefetch_run(bytes, 8 * start + OFFSET, blob_len(blob));
        }
    }

    #[inline(always)]
    fn allocate(&mut self, len: usize, owner: u32) -> BlobRef {
        if len == 0 {
            return 0;
        }
        let class = class_of(len + OFFSET);
        if class >= self.classes.len() {
            self.add_classes(class);
        }
        let class = &mut self.classes[class];
        let cell = class.holes.pop().unwrap_or_else(|| {
            class.words.extend(class.cell_words);
            class.cells += 1;
            class.cells - 1
        });
        class.set_owner(cell, owner);
        self.count += 1;
        self.bytes += len;
        self.cell_bytes += 8 * class.cell_words;
        blob_ref(len, cell)
    }

    #[inline(always)]
    fn free(&mut self, blob: BlobRef) {
        let len @ 1.. = blob_len(blob) else { return };
        let class = &mut self.classes[class_of(len + OFFSET)];
        class.holes.push(blob as u32);
        self.count -= 1;
        self.bytes -= len;
        self.cell_bytes -= 8 * class.cell_words;
    }

    /// Fills the holes around a blob that was freed, if there are many. `moved` gets the owner of
    /// each blob that moves, and its new cell for [`moved_to`].
    #[inline(always)]
    pub fn tidy(&mut self, freed: BlobRef, moved: impl FnMut(u32, u32)) {
        let len @ 1.. = blob_len(freed) else { return };
        let class = &mut self.classes[class_of(len + OFFSET)];
        let holes = class.holes.len();
        if holes == MAX_HOLES || holes > class.cells as usize / 32 {
            class.fill_holes(moved);
        }
    }

    #[cold]
    fn add_classes(&mut self, last: usize) {
        self.classes.extend((self.classes.len()..=last).map(|class| Class {
            words: Region::default(),
            cell_words: CellSizes::words(class),
            cells: 0,
            holes: Vec::new(),
        }));
    }

    pub fn set_owner(&mut self, blob: BlobRef, owner: u32) {
        if let Some((class, _)) = self.locate(blob) {
            self.classes[class].set_owner(blob as u32, owner);
        }
    }

    /// The number of blobs that are not empty.
    pub fn count(&self) -> usize {
        self.count
    }

    /// About how many of them are longer than `len`.
    pub fn count_longer(&self, len: usize) -> usize {
        let classes = self.classes.iter().skip(class_of(len + OFFSET));
        classes.map(|class| class.cells as usize).sum()
    }

    /// At most how many bytes any `count` of them have.
    pub fn most_bytes(&self, count: usize) -> usize {
        let longest = self.classes.iter().rfind(|class| !class.words.is_empty());
        self.bytes.min(count.saturating_mul(longest.map_or(0, |class| 8 * class.cell_words)))
    }

    /// The sum of their lengths.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Blobs {
    #[inline(always)]
    pub fn get(&self, blob: BlobRef) -> &[u8] {
        let Some((class, start)) = self.locate(blob) else { return &[] };
        &cast_slice(&self.classes[class].words)[8 * start + 4..][..blob_len(blob)]
    }

    /// Frees the blob at `old`, and stores `bytes`. [`Self::tidy`] must follow.
    #[inline(always)]
    pub fn replace(&mut self, old: BlobRef, owner: u32, bytes: &[u8]) -> BlobRef {
        self.free(old);
        let blob = self.allocate(bytes.len(), owner);
        if let Some((class, start)) = self.locate(blob) {
            let all = cast_slice_mut::<u64, u8>(&mut self.classes[class].words);
            all[8 * start + 4..][..bytes.len()].copy_from_slice(bytes);
        }
        blob
    }

    /// For an owner of several blobs, whom [`Self::tidy`] tells of a move: the one that has moved was
    /// the last in the class of the `freed` one.
    pub fn move_one_of<'a>(refs: impl Iterator<Item = &'a mut BlobRef>, freed: BlobRef, cell: u32) {
        let class = |blob| (blob != 0).then(|| class_of(blob_len(blob) + 4));
        let last = refs.filter(|it| class(**it) == class(freed)).max_by_key(|it| **it as u32);
        last.into_iter().for_each(|blob| *blob = moved_to(*blob, cell));
    }

    /// The cells, and a 16th more for holes and spare capacity.
    pub fn memory_bytes(&self) -> usize {
        self.cell_bytes + self.cell_bytes / 16
    }

    /// At most what a blob of `len` bytes adds to [`Self::memory_bytes`].
    #[inline]
    pub fn charge(len: usize) -> usize {
        if len == 0 { 0 } else { (17 * CellSizes::words(class_of(len + 4))).div_ceil(2) }
    }

    /// At most what `count` blobs add that have so many `bytes` in all.
    #[inline]
    pub fn charge_all(bytes: usize, count: usize) -> usize {
        (bytes * 85).div_ceil(64) + 16 * count
    }
}

impl WordBlobs {
    #[inline(always)]
    pub fn get(&self, blob: BlobRef) -> &[u64] {
        let Some((class, start)) = self.locate(blob) else { return &[] };
        &self.classes[class].words[start + 1..][..blob_len(blob) / 8]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, blob: BlobRef) -> &mut [u64] {
        let Some((class, start)) = self.locate(blob) else { return &mut [] };
        &mut self.classes[class].words[start + 1..][..blob_len(blob) / 8]
    }

    /// Replaces the `removed` words of a blob by `added` words, which the caller then writes, and drops
    /// those from `end` on.
    /// [`Self::tidy`] must follow.
    #[inline]
    pub fn splice(
        &mut self,
        old: BlobRef,
        owner: u32,
        removed: Range<usize>,
        added: usize,
        end: usize,
    ) -> BlobRef {
        let (len, tail) = (8 * (end - removed.len() + added), removed.end..end);
        let tail_start = removed.start + added;
        let from = self.locate(old);
        if let Some((class, start)) = from.filter(|from| len > 0 && from.0 == class_of(len + 8)) {
            self.classes[class].words[start + 1..].copy_within(tail, tail_start);
            self.bytes = self.bytes + len - blob_len(old);
            return blob_ref(len, old as u32);
        }
        let new = self.allocate(len, owner);
        if let (Some(from), Some(to)) = (from, self.locate(new)) {
            let [source, target] =
                self.classes.get_disjoint_mut([from.0, to.0]).expect("two different classes");
            let (source, target) = (&source.words[from.1 + 1..], &mut target.words[to.1 + 1..]);
            target[..removed.start].copy_from_slice(&source[..removed.start]);
            target[tail_start..][..tail.len()].copy_from_slice(&source[tail]);
        }
        self.free(old);
        new
    }

    /// At most what blobs of these bytes take, beyond a few words for each. The charge is linear, so
    /// that it is known before a blob grows.
    pub fn charge(bytes: usize) -> usize {
        (bytes * 21).div_ceil(16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_gets_the_smallest_cell_that_holds_it() {
        for needed in (5..5000).chain([1 << 20, (1 << 30) - 1, 1 << 30]) {
            let class = class_of(needed);
            assert!(8 * CellSizes::words(class) >= needed, "{needed}");
            assert!(class == 0 || 8 * CellSizes::words(class - 1) < needed, "{needed}");
            assert!(8 * CellSizes::words(class) < needed + needed / 4 + 8, "{needed}");
        }
    }
}

//! Rows that are picked from two buffers: the input's own rows, and copies from the state.

use std::ops::Range;

use super::rows::{Row, RowSize, Rows};

/// Names a row of the input, or a copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Pick(u32);

const COPY: u32 = 1 << 31;

impl Pick {
    #[inline(always)]
    pub fn input(row: usize) -> Self {
        Self(row as u32)
    }

    #[inline(always)]
    pub fn copy(index: usize) -> Self {
        Self(index as u32 | COPY)
    }

    #[inline(always)]
    pub fn is_copy(self) -> bool {
        self.0 & COPY != 0
    }

    /// 0 for the input, and 1 for the copies.
    #[inline(always)]
    pub(super) fn buffer(self) -> usize {
        (self.0 >> 31) as usize
    }

    #[inline(always)]
    pub fn row(self) -> usize {
        (self.0 & !COPY) as usize
    }

    /// The rows that these name, if they follow each other in one buffer.
    #[inline]
    pub fn range_of(picks: &[Self]) -> Option<Range<usize>> {
        let (first, last) = (*picks.first()?, *picks.last()?);
        let follow =
            || picks.iter().zip(first.0..).fold(true, |all, (pick, next)| all & (pick.0 == next));
        (last.0.wrapping_sub(first.0) as usize == picks.len() - 1 && follow())
            .then(|| first.row()..last.row() + 1)
    }

    /// Whether any of these is a row of the input, and whether any is a copy.
    #[inline]
    pub fn buffers_of(picks: &[Self]) -> [bool; 2] {
        let (all, any) = picks.iter().fold((COPY, 0), |(all, any), it| (all & it.0, any | it.0));
        [all & COPY == 0, any & COPY != 0]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Picked<'a> {
    /// Those of the input, and the copies, which decide the size of both.
    pub rows: [&'a Rows; 2],
    pub picks: &'a [Pick],
}

impl<'a> Picked<'a> {
    #[inline(always)]
    pub(super) fn size(self) -> RowSize {
        self.rows[1].size
    }

    #[inline(always)]
    pub fn get(self, pick: Pick) -> Row<'a> {
        self.rows[pick.buffer()].get(pick.row())
    }

    /// Whether all picks are known to name rows of the first buffer, or both are the same.
    #[inline]
    pub(super) fn has_one_buffer(self) -> bool {
        let [input, copies] = self.rows;
        std::ptr::eq(input, copies) || copies.len() == 0
    }

    /// The bytes of the rows, each as often as it is picked.
    #[inline]
    pub fn bytes(self) -> usize {
        let offsets = self.rows.map(|rows| &rows.offsets[..]);
        // The input's rows are missing where the output takes its columns as they are.
        let blob_len = |pick: &Pick| match offsets[pick.buffer()].get(pick.row()..) {
            Some(&[start, end, ..]) => end - start,
            _ => 0,
        };
        let blobs = if self.size().has_blob { self.picks.iter().map(blob_len).sum() } else { 0 };
        8 * self.size().words * self.picks.len() + blobs
    }
}

//! The fast ways from rows to columns: numbers straight from the words, and strings straight from
//! the blobs.

use arrow_array::{BinaryArray, BinaryViewArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};

use super::bytes::{OVERRUN, copy_with_overrun};
use super::layout::Cell;
use super::picked::{Pick, Picked};
use crate::column::{offsets_of, views_of};

/// Some rows, which are read one column after another.
pub(super) struct Gather<'a> {
    picked: Picked<'a>,
    /// A word of null flags, and the union of its bits in the picked rows.
    flags: Option<(usize, u64)>,
    /// For each picked row, the blobs from its next value on. Empty until one is read.
    cursors: Vec<&'a [u8]>,
    /// Whether nearly all columns will be read, so that several words are best read at a time.
    pub reads_all: bool,
    /// The words that have been read ahead, each for all picked rows, and which the first of them is.
    ahead: (usize, [Vec<u64>; 3]),
}

#[inline(always)]
fn string_len(cursor: &[u8]) -> usize {
    cursor.first_chunk().map_or(0, |&len| u32::from_le_bytes(len)) as usize
}

/// Takes the length off the front of a string, moves past the string, and returns that length.
#[inline(always)]
fn pass_string(cursor: &mut &[u8]) -> usize {
    let len = string_len(cursor);
    *cursor = &cursor[4 + len..];
    len
}

/// Takes the next string off each cursor that `has_value`, and gives their offsets and bytes.
#[inline(always)]
fn copy_strings(
    cursors: &mut [&[u8]],
    has_value: impl Fn(usize) -> bool,
) -> Option<(OffsetBuffer<i32>, Vec<u8>)> {
    let len = |(row, cursor): (usize, &&[u8])| if has_value(row) { string_len(cursor) } else { 0 };
    let offsets = offsets_of(cursors.iter().enumerate().map(|it| len(it) as u32))?;
    let end = offsets[cursors.len()] as usize;
    let (mut bytes, mut at) = (vec![0; end + OVERRUN], 0);
    for (_, cursor) in cursors.iter_mut().enumerate().filter(|&(row, _)| has_value(row)) {
        let (len, string) = (string_len(cursor), &cursor[4..]);
        copy_with_overrun(&mut bytes[at..], string, len);
        (*cursor, at) = (&string[len..], at + len);
    }
    bytes.truncate(end);
    Some((offsets, bytes))
}

impl<'a> Gather<'a> {
    #[inline]
    pub fn new(picked: Picked<'a>) -> Self {
        Self {
            picked,
            flags: None,
            cursors: Vec::new(),
            reads_all: false,
            ahead: Default::default(),
        }
    }

    /// One word of any row.
    #[inline(always)]
    fn word(&self, at: usize) -> impl Fn(Pick) -> u64 + use<'a> {
        let words = self.picked.rows.map(|rows| rows.words.get(at..).unwrap_or_default());
        let width = self.picked.size().words;
        move |pick| words[pick.buffer()][pick.row() * width]
    }

    #[inline(always)]
    fn each<T: ArrowNativeType>(&self, value: impl Fn(Pick) -> T) -> Buffer {
        Buffer::from_vec(self.picked.picks.iter().map(move |&pick| value(pick)).collect())
    }

    /// The values of a cell in the words, with `bytes` each, if that is a common width, and their nulls.
    pub fn numbers(&mut self, cell: &Cell, bytes: usize) -> Option<(Buffer, Option<NullBuffer>)> {
        if (bytes, cell.words.len(), self.picked.size().words) == (8, 1, 2) {
            return Some((self.flagged_words(), self.nulls(cell)));
        }
        let (word, nulls) = (self.word(cell.words.start), self.nulls(cell));
        let values = match (bytes, cell.words.len()) {
            (8, 1) if self.reads_all => Buffer::from_vec(self.read_ahead(cell.words.start)),
            (8, 1) => self.each(word),
            (4, 1) => self.each(|pick| word(pick) as u32),
            (2, 1) => self.each(|pick| word(pick) as u16),
            (1, 1) => self.each(|pick| word(pick) as u8),
            (16, 1) => self.each(|pick| i128::from(word(pick) as i64)),
            (16, 2) => {
                let high = self.word(cell.words.start + 1);
                self.each(|pick| i128::from(high(pick)) << 64 | i128::from(word(pick)))
            }
            _ => return None,
        };
        Some((values, nulls))
    }

    /// One word of each row. Finding a row takes longer than reading it, so the next words are read too.
    fn read_ahead(&mut self, at: usize) -> Vec<u64> {
        let (first, ahead) = &mut self.ahead;
        if let Some(words) = ahead.get_mut(at.wrapping_sub(*first)).filter(|it| !it.is_empty()) {
            return std::mem::take(words);
        }
        let (Picked { rows, picks }, width) = (self.picked, self.picked.size().words as u32);
        let rows = rows.map(|rows| rows.words.get(at..).unwrap_or_default());
        let words = |pick: &Pick, count: usize| {
            let start = pick.row() * width as usize;
            &rows[pick.buffer()][start..start + count]
        };
        let own;
        (own, *ahead) = match width as usize - at {
            1 => (picks.iter().map(|pick| words(pick, 1)[0]).collect(), Default::default()),
            2 => {
                let (a, b) = picks.iter().map(|it| words(it, 2)).map(|it| (it[0], it[1])).collect();
                (a, [b, Vec::new(), Vec::new()])
            }
            3 => {
                let rows = picks.iter().map(|pick| words(pick, 3));
                let (a, b, c) = rows.map(|it| (it[0], it[1], it[2])).collect();
                (a, [b, c, Vec::new()])
            }
            _ => {
                let rows = picks.iter().map(|pick| words(pick, 4));
                let (a, b, c, d) = rows.map(|it| (it[0], it[1], it[2], it[3])).collect();
                (a, [b, c, d])
            }
        };
        *first = at + 1;
        own
    }

    /// The values of rows that have no other, as most keys and results are. Notes their flags too.
    fn flagged_words(&mut self) -> Buffer {
        #[inline(always)]
        fn split<'a>(rows: impl ExactSizeIterator<Item = &'a [u64; 2]>) -> (u64, Vec<u64>) {
            // With `collect`, the flags would go through memory for each row.
            let (mut flags, mut values) = (0, vec![0; rows.len()]);
            for (value, row) in values.iter_mut().zip(rows) {
                (flags, *value) = (flags | row[0], row[1]);
            }
            (flags, values)
        }
        let Picked { rows, picks } = self.picked;
        let rows = rows.map(|rows| rows.words.as_chunks::<2>().0);
        let (flags, values) = match Pick::range_of(picks) {
            Some(range) => split(rows[picks[0].buffer()][range].iter()),
            None if self.picked.has_one_buffer() => {
                split(picks.iter().map(|pick| &rows[0][pick.row()]))
            }
            None => split(picks.iter().map(|pick| &rows[pick.buffer()][pick.row()])),
        };
        self.flags = Some((0, flags));
        Buffer::from_vec(values)
    }

    pub fn nulls(&mut self, cell: &Cell) -> Option<NullBuffer> {
        let ((at, flag), word, picks) = (cell.flag, self.word(cell.flag.0), self.picked.picks);
        let flags = match self.flags {
            Some((known, flags)) if known == at => flags,
            None if self.reads_all => self.read_ahead(at).iter().fold(0, |all, flags| all | flags),
            _ => picks.iter().fold(0, |flags, &pick| flags | word(pick)),
        };
        self.flags = Some((at, flags));
        let is_valid = |index: usize| word(picks[index]) & flag == 0;
        (flags & flag != 0).then(|| BooleanBuffer::collect_bool(picks.len(), is_valid).into())
    }

    fn cursors(&mut self) -> &mut [&'a [u8]] {
        if self.cursors.is_empty() {
            let rows = self.picked.rows.map(|rows| (rows.all_blobs(), &rows.offsets[..]));
            let start = |pick: &Pick| {
                let (blobs, offsets) = rows[pick.buffer()];
                &blobs[offsets[pick.row()]..]
            };
            self.cursors = self.picked.picks.iter().map(start).collect();
        }
        &mut self.cursors
    }

    /// The next cell of the blobs, which holds strings. Gives nothing if they overflow its offsets.
    pub fn strings(&mut self, cell: &Cell) -> Option<BinaryArray> {
        let nulls = self.nulls(cell);
        let (offsets, bytes) = match &nulls {
            None => copy_strings(self.cursors(), |_| true),
            Some(nulls) => copy_strings(self.cursors(), |row| nulls.is_valid(row)),
        }?;
        Some(BinaryArray::new(offsets, Buffer::from_vec(bytes), nulls))
    }

    /// As [`Self::strings`] without a copy, if the blobs of the picked rows are shared.
    pub fn views(&mut self, cell: &Cell) -> Option<BinaryViewArray> {
        let Picked { rows, picks } = self.picked;
        let [first, second] = rows.map(|rows| match &rows.shared {
            None => (rows.len() == 0).then(Buffer::default),
            shared => shared.clone().filter(|blobs| i32::try_from(blobs.len()).is_ok()),
        });
        let (buffers, nulls) = ([first?, second?], self.nulls(cell));
        let lens = buffers.each_ref().map(Buffer::len);
        let strings =
            self.cursors().iter_mut().zip(picks).enumerate().map(|(row, (cursor, pick))| {
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    return (pick.buffer(), 0, 0);
                }
                let start = lens[pick.buffer()] - cursor.len() + 4;
                (pick.buffer(), start, pass_string(cursor))
            });
        Some(views_of(buffers, strings, nulls.clone()))
    }

    /// The bytes of a cell in each row, or none for null. A cell of the blobs must be the next.
    pub fn items(&mut self, cell: &Cell) -> Vec<Option<&'a [u8]>> {
        let picked = self.picked;
        let words = picked.picks.iter().map(|&pick| picked.get(pick).words);
        if !cell.in_blob() {
            return words.map(|words| cell.take(words, &mut &[][..]).flatten()).collect();
        }
        words
            .zip(self.cursors())
            .map(|(words, cursor)| cell.take(words, cursor).flatten())
            .collect()
    }
}

//! Writes rows into snapshots, and checks those that are read from them.

use super::layout::{Cell, RowLayout};
use super::rows::{PRESENT, Row, Rows, SPARE_BITS};
use super::shape::{MAX_BLOB_BYTES, Shape};
use crate::error::Result;
use crate::state::wire::{Reader, Writer, damaged};

impl RowLayout {
    /// Writes a row into a snapshot. A vacant one is a single 0.
    #[inline(always)]
    pub fn write(&self, row: Row, writer: &mut Writer) {
        writer.u64(row.words[0] & !SPARE_BITS);
        if !row.is_vacant() {
            writer.words(&row.words[1..]);
            if self.size().has_blob {
                writer.blob(row.blob);
            }
        }
    }

    /// Reads one row from a snapshot into `buffer`, and checks that it can be decoded.
    #[inline]
    pub fn read<'a>(&self, reader: &mut Reader, buffer: &'a mut Rows) -> Result<Row<'a>> {
        let row = self.read_or_vacant(reader, buffer)?;
        if row.is_vacant() { Err(damaged("a row is missing")) } else { Ok(row) }
    }

    /// As [`Self::read`], where the row may be vacant.
    #[inline(always)]
    pub fn read_or_vacant<'a>(&self, reader: &mut Reader, buffer: &'a mut Rows) -> Result<Row<'a>> {
        let words = buffer.overwrite_one(self.size());
        words[0] = reader.u64()?;
        let mut blob = &[][..];
        if words[0] != 0 {
            reader.words(&mut words[1..])?;
            blob = if self.size().has_blob { reader.blob()? } else { &[] };
            if !self.is_sound(Row { words, blob }) {
                return Err(damaged("a row does not have the types of its columns"));
            }
        } else {
            words.fill(0);
        }
        if (self.has_unions() || self.has_nested_floats()) && words[0] != 0 {
            let blob = self.rewrite(words, blob);
            buffer.push_blob(&blob);
        } else if self.size().has_blob {
            buffer.push_blob(blob);
        }
        Ok(buffer.get(0))
    }

    #[inline]
    fn is_sound(&self, row: Row) -> bool {
        let mut rest = row.blob;
        let mut is_sound = |cell: &Cell| match cell.shape {
            Shape::Boolean | Shape::Fixed(_) => true,
            Shape::Null => cell.is_null(row.words),
            _ => cell.take(row.words, &mut rest).is_some(),
        };
        row.words[0] & (SPARE_BITS | PRESENT) == PRESENT
            && row.blob.len() <= MAX_BLOB_BYTES
            && (self.is_plain || self.cells.iter().all(&mut is_sound))
            && rest.is_empty()
    }

    /// The well-formed `blob` of a row, as [`Shape::rewrite`] leaves it.
    fn rewrite(&self, words: &mut [u64], mut blob: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(blob.len());
        for cell in self.cells.iter().filter(|cell| cell.in_blob()) {
            if !cell.is_null(words) && cell.shape.rewrite(&mut blob, &mut out) == Some(false) {
                words[cell.flag.0] |= cell.flag.1;
            }
        }
        out
    }
}

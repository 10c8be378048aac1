//! Compares and hashes rows by their first few columns.

use std::hash::{BuildHasher, Hash, Hasher};

use super::layout::{Cell, RowLayout};
use super::rows::Row;

impl RowLayout {
    pub fn prefix(&self, columns: usize) -> Prefix {
        let mut mask = vec![0; self.size().words];
        for cell in &self.cells[..columns] {
            mask[cell.flag.0] |= cell.flag.1;
            mask[cell.words.clone()].fill(!0);
        }
        let in_blob = self.cells[..columns].iter().filter(|cell| cell.in_blob()).cloned().collect();
        Prefix { mask, in_blob, whole: columns == self.cells.len() }
    }
}

/// The first few columns of a [`RowLayout`].
pub(crate) struct Prefix {
    mask: Vec<u64>,
    in_blob: Vec<Cell>,
    whole: bool,
}

impl Prefix {
    #[inline(always)]
    pub fn equal(&self, a: Row, b: Row) -> bool {
        if self.whole {
            return a == b;
        }
        let mut words = a.words.iter().zip(b.words).zip(&self.mask);
        words.all(|((a, b), mask)| (a ^ b) & mask == 0) && b.blob.starts_with(self.blob(a))
    }

    pub fn hash(&self, row: Row, hasher: &impl BuildHasher) -> u64 {
        hasher.hash_one(self.of(row))
    }

    /// These columns of a row, to be hashed.
    fn of<'a>(&'a self, row: Row<'a>) -> impl Hash + 'a {
        struct PrefixOf<'a>(&'a Prefix, Row<'a>);
        impl Hash for PrefixOf<'_> {
            fn hash<H: Hasher>(&self, hasher: &mut H) {
                let Self(prefix, row) = *self;
                row.words
                    .iter()
                    .zip(&prefix.mask)
                    .for_each(|(word, mask)| hasher.write_u64(word & mask));
                hasher.write(prefix.blob(row));
            }
        }
        PrefixOf(self, row)
    }

    fn blob<'a>(&self, row: Row<'a>) -> &'a [u8] {
        let mut rest = row.blob;
        for cell in &self.in_blob {
            cell.take(row.words, &mut rest);
        }
        &row.blob[..row.blob.len() - rest.len()]
    }
}

//! Builds output records of a few rows, as batches of one row give. Making and freeing their buffers costs
//! more than all else that an operator does, so their columns share one.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_schema::SchemaRef;

use super::Output;
use super::format::SourceFormat;
use crate::column::PlainColumns;
use crate::kind::{Kinds, RowKind};
use crate::state::Batch;

/// A record of at most this many rows is small.
pub(super) const SMALL_ROWS: usize = 4;

pub(super) struct SmallRecords {
    /// The source of each output column and its column there, if all have 64 bits.
    words: Option<(Vec<(usize, usize)>, PlainColumns)>,
    /// Every sequence of [`SMALL_ROWS`] kinds, in the order of the numbers that they are digits of.
    sequences: Option<Buffer>,
}

impl SmallRecords {
    pub fn new(sources: &[SourceFormat], schema: &SchemaRef) -> Self {
        let shown = sources.iter().enumerate().flat_map(|(at, source)| {
            source.shown.iter().map(move |&(column, place)| (place, (at, column)))
        });
        let words = Vec::from_iter(BTreeMap::from_iter(shown).into_values());
        let are_words =
            words.iter().all(|&(source, column)| sources[source].layout.is_word(column));
        let columns = PlainColumns::new(schema).filter(|_| are_words);
        Self { words: columns.map(|columns| (words, columns)), sequences: None }
    }

    /// The kinds that have these codes.
    #[inline]
    pub fn kinds(&mut self, codes: &[i8]) -> Kinds {
        const BASE: usize = RowKind::ALL.len();
        if codes.len() > SMALL_ROWS {
            return Kinds::PerRow(codes.to_vec().into());
        }
        let sequences = self.sequences.get_or_insert_with(|| {
            let digits = |n: usize| (0..SMALL_ROWS as u32).map(move |at| n / BASE.pow(at) % BASE);
            (0..BASE.pow(SMALL_ROWS as u32)).flat_map(digits).map(|code| code as i8).collect()
        });
        let number = codes.iter().rfold(0, |number, &code| number * BASE + code as usize);
        Kinds::PerRow(sequences.slice_with_length(number * SMALL_ROWS, codes.len()).into())
    }
}

impl Output {
    /// Builds the few changes that are left, if they have nothing but 64-bit values, none of which is null.
    #[inline(always)]
    pub(super) fn small_record(&mut self, batch: &Batch) -> Option<RecordBatch> {
        let ((words, columns), rows) = (self.small_records.words.as_ref()?, self.built..self.len);
        let mut values = Vec::with_capacity(words.len() * rows.len());
        for &(source, column) in words {
            let source = &self.sources[source];
            for &pick in &self.picks[source.format.pick][rows.clone()] {
                let pick = source.renumbered.get(pick.row()).copied().unwrap_or(pick);
                let from = if pick.is_copy() {
                    &source.copies
                } else {
                    source.input(batch).filter(|it| it.len() > 0)?
                };
                values.push(source.format.layout.word(from.get(pick.row()), column)?);
            }
        }
        self.built = self.len;
        Some(columns.batch(values, rows.len()))
    }
}

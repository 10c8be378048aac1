//! Builds records, in the declared types, from the changes of a step.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow_select::take::take;
use smallvec::SmallVec;

use super::small_records::SMALL_ROWS;
use super::{Output, SourceRows};
use crate::changelog::{ChangelogBatch, batch_of};
use crate::column::TextCheck;
use crate::element::StreamRecord;
use crate::error::{Error, Result, Status};
use crate::kind::RowKind;
use crate::operator::context::Context;
use crate::state::{Batch, Pick, Picked, Rows};

/// About the most bytes in one output record.
const RECORD_BYTES: usize = 16 << 20;

/// Views point into a buffer of rows only if they show at least one part in so many of it.
const SHARED_FRACTION: usize = 8;

/// Where to cut rows of these kinds at about `end`, so that no `-U` is parted from its `+U`. The
/// piece that starts at `start` keeps at least one row.
pub(in crate::operator) fn cut_between_pairs(
    kind: impl Fn(usize) -> Option<RowKind>,
    start: usize,
    end: usize,
) -> usize {
    match (kind(end - 1), kind(end)) {
        (Some(RowKind::UpdateBefore), Some(RowKind::UpdateAfter)) if end - 1 == start => end + 1,
        (Some(RowKind::UpdateBefore), Some(RowKind::UpdateAfter)) => end - 1,
        _ => end,
    }
}

fn is_view(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8View | DataType::BinaryView)
}

/// Whether an output column takes the values of input rows straight from their array.
#[inline]
pub(in crate::operator) fn is_passed_on(array: &dyn Array, declared: &Field) -> bool {
    let data_type = array.data_type();
    let is_cheap = data_type.is_primitive() && !data_type.is_decimal() || is_view(data_type);
    is_cheap && data_type == declared.data_type()
}

/// The node id, the partition key and the timestamp that output records get.
#[derive(Default)]
pub(in crate::operator) struct RecordOrigin {
    node_id: Arc<str>,
    key: Option<u32>,
    timestamp: Option<i64>,
}

impl RecordOrigin {
    pub fn of_node(node_id: &Arc<str>) -> Self {
        Self { node_id: node_id.clone(), key: None, timestamp: None }
    }

    /// Takes those of an input record.
    pub fn set(&mut self, record: &StreamRecord) {
        if self.node_id != *record.node_id() {
            self.node_id = record.node_id().clone();
        }
        (self.key, self.timestamp) = (record.key(), record.timestamp());
    }
}

impl SourceRows {
    #[inline]
    fn picks<'a>(&self, all: &'a [Vec<Pick>], rows: Range<usize>) -> Cow<'a, [Pick]> {
        let picks = &all[self.format.pick][rows];
        match self.renumbered.is_empty() {
            true => picks.into(),
            false => picks.iter().map(|pick| self.renumbered[pick.row()]).collect(),
        }
    }

    /// The rows of the batch, if it has any of this source.
    #[inline]
    pub(super) fn input<'a>(&self, batch: &'a Batch) -> Option<&'a Rows> {
        let columns = self.format.input.as_ref();
        columns.filter(|it| it.is_key() || it.input() == batch.input).map(|it| batch.rows(it))
    }

    fn shows_views(&self, schema: &Schema) -> bool {
        let mut shown = self.format.shown.iter();
        self.needs_blob && shown.any(|&(_, place)| is_view(schema.field(place).data_type()))
    }
}

/// Takes some rows of the input's own arrays.
enum InputRows {
    Range(Range<usize>),
    Rows(UInt32Array),
}

impl InputRows {
    fn of(picks: &[Pick]) -> Self {
        Self::Rows(UInt32Array::from_iter_values(picks.iter().map(|pick| pick.row() as u32)))
    }

    fn take(&self, array: &ArrayRef) -> Result<ArrayRef> {
        Ok(match self {
            Self::Range(rows) if rows.len() == array.len() => array.clone(),
            Self::Range(rows) => array.slice(rows.start, rows.len()),
            Self::Rows(rows) => take(array, rows, None)?,
        })
    }
}

impl Output {
    /// Emits one record of the changes that are in none yet, if there are any. `batch` is the input that
    /// they refer to.
    #[inline]
    pub fn emit(
        &mut self,
        batch: &mut Batch,
        origin: &RecordOrigin,
        context: &mut Context,
    ) -> Result<()> {
        if !self.has_changes() {
            return Ok(());
        }
        let start = self.built;
        if start == 0 && self.len > SMALL_ROWS {
            self.share(batch);
        }
        let (columns, bytes) = self.build(batch, context)?;
        let kinds = self.small_records.kinds(&self.kinds[start..self.built]);
        let record =
            StreamRecord::new(origin.node_id.clone(), ChangelogBatch::from_checked(columns, kinds));
        context.emit_built(record.with_key(origin.key).with_timestamp(origin.timestamp), bytes);
        Ok(())
    }

    /// Lets the views of the output point into the rows that they show.
    fn share(&mut self, batch: &mut Batch) {
        for source in self.sources.iter_mut().filter(|source| source.shows_views(&self.schema)) {
            if source.copies.len() > 0 {
                source.copies.share();
            }
            if let Some(columns) = source.format.input.as_ref()
                && source.input(batch).is_some_and(|rows| rows.len() <= SHARED_FRACTION * self.len)
            {
                batch.rows_mut(columns).share();
            }
        }
    }

    /// Builds as many of the next changes as fit in one record. Also returns about how many bytes it has.
    #[inline(always)]
    pub fn build(&mut self, batch: &Batch, context: &Context) -> Result<(RecordBatch, usize)> {
        if self.len - self.built <= SMALL_ROWS.min(context.max_output_rows)
            && let Some(columns) = self.small_record(batch)
        {
            let bytes = size_of::<u64>() * columns.num_rows() * columns.num_columns();
            return Ok((columns, bytes));
        }
        self.build_any(batch, context)
    }

    fn build_any(&mut self, batch: &Batch, context: &Context) -> Result<(RecordBatch, usize)> {
        let (start, text) = (self.built, context.text_check);
        let mut rows = context.max_output_rows.min(self.len - start);
        loop {
            let kind = |row| self.kinds[..self.len].get(row).copied().map(RowKind::from_checked);
            let mut end = cut_between_pairs(kind, start, start + rows);
            let bytes = self.bytes_of(batch, start..end);
            if bytes > RECORD_BYTES && rows > 1 {
                rows = (rows / bytes.div_ceil(RECORD_BYTES)).max(1);
                continue;
            }
            let columns = match self.columns(batch, start..end, text) {
                Ok(columns) => columns,
                Err(error) if TextCheck::refused(&error) => return Err(error),
                Err(error) if error.status() != Status::LimitExceeded => {
                    return Err(Error::internal(error.message()));
                }
                // The rows overflow the offsets or the indices of a declared type.
                Err(_) if rows > 1 => {
                    rows /= 2;
                    continue;
                }
                Err(_) => {
                    end = start + 1;
                    self.columns(batch, start..end, text)?
                }
            };
            self.built = end;
            return Ok((columns, bytes));
        }
    }

    /// About how many bytes some changes take once they are built.
    #[inline]
    fn bytes_of(&self, batch: &Batch, rows: Range<usize>) -> usize {
        let bytes = |source: &SourceRows| {
            if !source.needs_blob {
                return 16 * source.format.shown.len() * rows.len();
            }
            let buffers = [source.input(batch).unwrap_or(&source.copies), &source.copies];
            Picked { rows: buffers, picks: &source.picks(&self.picks, rows.clone()) }.bytes()
        };
        self.sources.iter().map(bytes).sum()
    }

    fn columns(&self, batch: &Batch, rows: Range<usize>, text: TextCheck) -> Result<RecordBatch> {
        let fields = self.schema.fields();
        let mut arrays = SmallVec::<[Option<ArrayRef>; 8]>::from_elem(None, fields.len());
        for source in self.sources.iter().filter(|source| !source.format.shown.is_empty()) {
            let (format, picks) = (&source.format, source.picks(&self.picks, rows.clone()));
            let [has_input, has_copies] = Pick::buffers_of(&picks);
            let input = source.input(batch).filter(|_| has_input).unwrap_or(&source.copies);
            let is_unread = has_input && input.len() == 0;
            let passed = batch
                .arrays
                .as_ref()
                .filter(|_| !has_copies && (is_unread || rows.len() > SMALL_ROWS));
            let is_key = format.input.as_ref().is_some_and(|columns| columns.is_key());
            // A number is as quickly taken from its row, unless the rows follow each other.
            let mut selection = passed.and_then(|_| Pick::range_of(&picks)).map(InputRows::Range);
            let (shares_all, mut last) = (is_unread || selection.is_some(), None);
            let mut decoder =
                format.layout.decoder(Picked { rows: [input, &source.copies], picks: &picks });
            decoder.will_build(if shares_all { 0 } else { format.shown.len() });
            for &(column, place) in &format.shown {
                let array = passed.map(|arrays| match is_key {
                    true => arrays.column(self.keys[batch.input][column]),
                    false => arrays.column(format.layout.column(column)),
                });
                arrays[place] = match (last.replace((column, place)), array) {
                    (Some((same, place)), _) if same == column => arrays[place].clone(),
                    (_, Some(array))
                        if (shares_all || is_view(array.data_type()))
                            && is_passed_on(array, &fields[place]) =>
                    {
                        Some(selection.get_or_insert_with(|| InputRows::of(&picks)).take(array)?)
                    }
                    _ => Some(decoder.column(column, text)?),
                };
            }
        }
        let mut columns = Vec::with_capacity(fields.len());
        columns.extend(arrays.into_iter().flatten());
        batch_of(self.schema_for(&columns), columns, rows.len())
    }

    /// The declared schema, unless nulls came in where it has none: flags may vary between batches.
    fn schema_for(&self, columns: &[ArrayRef]) -> SchemaRef {
        let fields = || self.schema.fields().iter().zip(columns);
        let fits = |(field, column): (&FieldRef, &ArrayRef)| {
            (field.is_nullable() || column.null_count() == 0)
                && field.data_type() == column.data_type()
        };
        if fields().all(fits) {
            return self.schema.clone();
        }
        let widen = |(field, column): (&FieldRef, &ArrayRef)| {
            let nullable = field.is_nullable() || column.null_count() > 0;
            Field::clone(field).with_data_type(column.data_type().clone()).with_nullable(nullable)
        };
        let fields: Vec<Field> = fields().map(widen).collect();
        Arc::new(Schema::new_with_metadata(fields, self.schema.metadata().clone()))
    }
}

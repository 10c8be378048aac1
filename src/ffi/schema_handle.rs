//! A schema that is imported once, so that a batch of one row crosses at the cost of its arrays.

use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field, SchemaRef};

use super::arrow::{ArrowArray, ImportOptions, export_columns, import_columns};
use crate::changelog::MergedSchema;
use crate::{ChangelogBatch, Error, Merge, ROW_KIND_COLUMN, Result};

/// The schema of many batches, with or without `$row_kind`.
#[derive(Clone, Debug)]
pub struct SchemaHandle(MergedSchema);

impl SchemaHandle {
    /// Refuses a `$row_kind` that is not last, twice or of another type.
    pub fn new(schema: SchemaRef) -> Result<Self> {
        MergedSchema::new(schema).map(Self)
    }

    /// The schema as it was given.
    pub fn schema(&self) -> &SchemaRef {
        self.0.merged()
    }

    /// Imports and splits an array of this schema.
    ///
    /// # Safety
    /// As for [`import_batch`](super::arrow::import_batch).
    pub unsafe fn import(
        &self,
        array: ArrowArray,
        options: ImportOptions,
    ) -> Result<ChangelogBatch> {
        // SAFETY: the caller's promise.
        let (columns, rows) = unsafe { import_columns(array, self.schema().fields(), options) }?;
        self.0.split(columns, rows)
    }

    /// Exports `batch` as an array of this schema, whose data columns must have the batch's exact
    /// types and encodings. Kinds can always be written flat, and left out if all are `+I`.
    pub fn export(&self, batch: &ChangelogBatch) -> Result<ArrowArray> {
        let (fields, columns) = (self.0.value().fields(), batch.value().columns());
        if fields.len() != columns.len() {
            return Err(Error::invalid_argument(format!(
                "the record has {} data columns, but the schema has {}",
                columns.len(),
                fields.len()
            )));
        }
        let kinds = self.kind_column(batch)?;
        let columns = || columns.iter().chain(&kinds);
        for (field, column) in self.schema().fields().iter().zip(columns()) {
            check_layout(field, column).map_err(|error| error.in_column(field.name()))?;
        }
        Ok(export_columns(columns(), batch.num_rows()))
    }

    fn kind_column(&self, batch: &ChangelogBatch) -> Result<Option<ArrayRef>> {
        if let Some(field) = self.0.kind_field() {
            let merge = Merge { always: true, flat: field.data_type() == &DataType::Int8 };
            return Ok(batch.kind_column(merge)?.map(|(_, column)| column));
        }
        let rows = if batch.append_only() { 0 } else { batch.num_rows() };
        match batch.kinds().first_non_insert(rows) {
            None => Ok(None),
            Some(row) => {
                let kind = batch.kinds().get(row);
                let cause = format!("the schema has no {ROW_KIND_COLUMN}, so {kind} would be lost");
                Err(Error::invalid_data(cause).at_row(row))
            }
        }
    }
}

fn check_layout(field: &Field, column: &ArrayRef) -> Result<()> {
    let (wanted, given) = (field.data_type(), column.data_type());
    if wanted != given && !wanted.equals_datatype(given) {
        return Err(Error::invalid_argument(format!(
            "the record has {given}, but the schema has {wanted}"
        )));
    }
    if !field.is_nullable() && column.null_count() > 0 {
        return Err(Error::invalid_data("the record has nulls, but the schema allows none"));
    }
    Ok(())
}

//! A batch with its kinds beside it, and the merged form, whose last column is `$row_kind`.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::{
    Array, ArrayRef, Int8Array, Int32Array, RecordBatch, RecordBatchOptions, RunArray,
};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};

use crate::column::{Column, Value, value_type};
use crate::error::{Error, Result};
use crate::kind::{Kinds, RowKind};

/// The name of the merged form's last column.
pub const ROW_KIND_COLUMN: &str = "$row_kind";

/// Whether columns of these names end with `$row_kind`. Refuses it anywhere else.
pub fn find_kind_column(names: impl ExactSizeIterator<Item = impl AsRef<[u8]>>) -> Result<bool> {
    let count = names.len();
    let mut places =
        names.enumerate().filter(|(_, name)| name.as_ref() == ROW_KIND_COLUMN.as_bytes());
    let cause = match (places.next(), places.next()) {
        (None, _) => return Ok(false),
        (Some((place, _)), None) if place + 1 == count => return Ok(true),
        (Some((place, _)), None) => {
            format!("must be the last column, but has index {place} among {count} columns")
        }
        (Some((first, _)), Some((second, _))) => {
            format!("must occur once, as the last column, but has the indices {first} and {second}")
        }
    };
    Err(Error::invalid_data(cause).in_column(ROW_KIND_COLUMN))
}

/// The schema of the data columns: `schema` itself, unless it ends with a valid `$row_kind`.
pub fn without_kind_column(schema: &SchemaRef) -> Result<SchemaRef> {
    match schema.fields().split_last() {
        Some((kind, data)) if has_kind_column(schema)? => {
            check_kind_type(kind.data_type())?;
            Ok(Arc::new(Schema::new_with_metadata(data, schema.metadata().clone())))
        }
        _ => Ok(schema.clone()),
    }
}

fn has_kind_column(schema: &Schema) -> Result<bool> {
    find_kind_column(schema.fields().iter().map(|field| field.name()))
}

fn check_kind_type(data_type: &DataType) -> Result<()> {
    if value_type(data_type) == &DataType::Int8 { Ok(()) } else { Err(wrong_kind_type(data_type)) }
}

pub(crate) fn wrong_kind_type(name: impl Display) -> Error {
    let cause = format!("must be a signed 8-bit integer (TINYINT), but is {name}");
    Error::invalid_data(cause).in_column(ROW_KIND_COLUMN)
}

pub(crate) fn null_kind() -> Error {
    Error::invalid_data("a row kind must not be null")
}

/// How to write the kinds when merging.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Merge {
    /// Gives an append-only batch a constant `+I` column.
    pub always: bool,
    /// Writes the column as plain int8, for readers that know no other encoding.
    pub flat: bool,
}

/// A batch whose kinds stand beside it, never in its schema.
#[derive(Clone, Debug)]
pub struct ChangelogBatch {
    value: RecordBatch,
    kinds: Kinds,
    /// The column that the kinds were read from, so that merging gives back the same one.
    origin: Option<Arc<(FieldRef, ArrayRef)>>,
}

impl ChangelogBatch {
    /// Puts `kinds` beside `value`, which must have no `$row_kind` of its own.
    pub fn new(value: RecordBatch, kinds: Kinds) -> Result<Self> {
        if has_kind_column(value.schema_ref())? {
            let cause = "stands among the data columns, although the kinds are given beside them";
            return Err(Error::invalid_data(cause).in_column(ROW_KIND_COLUMN));
        }
        if let Kinds::PerRow(codes) = &kinds {
            check_length(codes.len(), value.num_rows())
                .and_then(|()| Kinds::check(codes))
                .map_err(|error| error.in_column(ROW_KIND_COLUMN))?;
        }
        Ok(Self::from_checked(value, kinds))
    }

    /// As [`Self::new`], for a value and kinds that are valid by construction.
    pub(crate) fn from_checked(value: RecordBatch, kinds: Kinds) -> Self {
        Self { value, kinds, origin: None }
    }

    /// Puts the kinds of `column`, in any encoding, beside `value`. Merging gives back `field`.
    pub fn from_parts(value: RecordBatch, field: FieldRef, column: ArrayRef) -> Result<Self> {
        check_kind_type(column.data_type())?;
        let kinds = check_length(column.len(), value.num_rows())
            .and_then(|()| read_kinds(&column))
            .map_err(|error| error.in_column(ROW_KIND_COLUMN))?;
        let field = match field.name().as_str() {
            ROW_KIND_COLUMN => field,
            _ => Arc::new(field.as_ref().clone().with_name(ROW_KIND_COLUMN)),
        };
        Ok(Self { origin: Some(Arc::new((field, column))), ..Self::new(value, kinds)? })
    }

    /// Splits the merged form, without a copy. A batch with no `$row_kind` is append-only.
    pub fn from_merged(merged: RecordBatch) -> Result<Self> {
        let schema = MergedSchema::new(merged.schema())?;
        if schema.kind_field().is_none() {
            return Ok(Self::from_checked(merged, Kinds::AppendOnly));
        }
        let (_, columns, rows) = merged.into_parts();
        schema.split(columns, rows)
    }

    /// The merged form, without a copy of the data columns.
    pub fn to_merged(&self, merge: Merge) -> Result<RecordBatch> {
        let Some((field, column)) = self.kind_column(merge)? else {
            return Ok(self.value.clone());
        };
        let schema = self.value.schema_ref();
        let fields: Vec<_> = schema.fields().iter().cloned().chain([field]).collect();
        let columns = self.value.columns().iter().cloned().chain([column]).collect();
        let schema = Schema::new_with_metadata(fields, schema.metadata().clone());
        batch_of(Arc::new(schema), columns, self.num_rows())
    }

    /// The column that merging appends, if it appends one.
    pub fn kind_column(&self, merge: Merge) -> Result<Option<(FieldRef, ArrayRef)>> {
        if matches!(self.kinds, Kinds::AppendOnly) && !merge.always {
            return Ok(None);
        }
        let column: ArrayRef = match self.origin.as_deref() {
            Some((_, column)) if !merge.flat || column.data_type() == &DataType::Int8 => {
                return Ok(self.origin.as_deref().cloned());
            }
            _ if merge.flat || matches!(self.kinds, Kinds::PerRow(_)) => {
                Arc::new(Int8Array::new(self.kinds.to_codes(self.num_rows()), None))
            }
            _ => constant_column(self.kinds.get(0), self.num_rows())?,
        };
        let data_type = column.data_type().clone();
        let field = match self.origin.as_deref() {
            Some((field, _)) => field.as_ref().clone().with_data_type(data_type),
            None => Field::new(ROW_KIND_COLUMN, data_type, false),
        };
        Ok(Some((Arc::new(field), column)))
    }

    /// The data columns.
    pub fn value(&self) -> &RecordBatch {
        &self.value
    }

    /// The kind of each row.
    pub fn kinds(&self) -> &Kinds {
        &self.kinds
    }

    /// The number of rows.
    pub fn num_rows(&self) -> usize {
        self.value.num_rows()
    }

    /// Whether there are no kinds, or a constant `+I`. A flat column of `+I` does not count.
    pub fn append_only(&self) -> bool {
        matches!(self.kinds, Kinds::AppendOnly | Kinds::Constant(RowKind::Insert))
    }

    /// Turns a constant `+I` into no kinds at all.
    pub(crate) fn without_constant_insert(mut self) -> Self {
        if self.append_only() {
            self.kinds = Kinds::AppendOnly;
        }
        self
    }
}

/// A checked schema of the merged form, which splits batches without building a schema for each.
#[derive(Clone, Debug)]
pub(crate) struct MergedSchema {
    merged: SchemaRef,
    value: SchemaRef,
}

impl MergedSchema {
    pub fn new(merged: SchemaRef) -> Result<Self> {
        Ok(Self { value: without_kind_column(&merged)?, merged })
    }

    pub fn merged(&self) -> &SchemaRef {
        &self.merged
    }

    pub fn value(&self) -> &SchemaRef {
        &self.value
    }

    pub fn kind_field(&self) -> Option<&FieldRef> {
        self.merged.fields().get(self.value.fields().len())
    }

    /// Splits the columns of a merged batch.
    pub fn split(&self, mut columns: Vec<ArrayRef>, rows: usize) -> Result<ChangelogBatch> {
        let kinds = self.kind_field().and_then(|field| Some((field.clone(), columns.pop()?)));
        let value = batch_of(self.value.clone(), columns, rows)?;
        match kinds {
            Some((field, column)) => ChangelogBatch::from_parts(value, field, column),
            None => Ok(ChangelogBatch::from_checked(value, Kinds::AppendOnly)),
        }
    }
}

/// A batch that keeps its row count even with no columns.
pub(crate) fn batch_of(
    schema: SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

pub(crate) fn check_length(kinds: usize, rows: usize) -> Result<()> {
    if kinds == rows {
        return Ok(());
    }
    Err(Error::invalid_data(format!("has length {kinds}, but the batch has {rows} rows")))
}

/// Reads an int8 column of any encoding. The codes of a flat one are left for the caller to check.
fn read_kinds(array: &ArrayRef) -> Result<Kinds> {
    if let Some(flat) = array.as_primitive_opt::<Int8Type>()
        && flat.null_count() == 0
    {
        return Ok(Kinds::PerRow(flat.values().clone()));
    }
    let column = Column::new(array)?;
    if let Some(Value::Fixed(&[code])) = column.constant()
        && let Ok(kind) = RowKind::from_code(code as i8)
    {
        return Ok(Kinds::Constant(kind));
    }
    let kind_of = |row| match column.get(row) {
        Value::Fixed(&[code]) => RowKind::from_code(code as i8),
        _ => Err(null_kind()),
    };
    let kinds: Kinds = (0..array.len())
        .map(|row| kind_of(row).map_err(|error| error.at_row(row)))
        .collect::<Result<_>>()?;
    let in_runs = matches!(array.data_type(), DataType::RunEndEncoded(..));
    let counts = kinds.count(array.len());
    match RowKind::ALL.into_iter().find(|&kind| counts[kind as usize] == array.len()) {
        Some(kind) if in_runs => Ok(Kinds::Constant(kind)),
        _ => Ok(kinds),
    }
}

/// One run of `kind`; no run at all for no rows, since a run must not be empty.
fn constant_column(kind: RowKind, rows: usize) -> Result<ArrayRef> {
    let end = i32::try_from(rows)
        .map_err(|_| Error::limit_exceeded(format!("{rows} rows are too many for one batch")))?;
    let runs = rows.min(1);
    let values = Int8Array::from(vec![kind as i8; runs]);
    Ok(Arc::new(RunArray::<Int32Type>::try_new(&Int32Array::from(vec![end; runs]), &values)?))
}

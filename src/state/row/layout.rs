//! Where each column lies in a row.

use arrow_buffer::ToByteSlice;
use arrow_schema::{DataType, FieldRef, Schema};

use super::rows::{FIRST_FLAGS, OwnedRow, PRESENT, Row, RowSize, Rows};
use super::shape::Shape;
use crate::column::contains_type;

/// One column of a row.
#[derive(Clone, Debug)]
pub(super) struct Cell {
    pub field: FieldRef,
    /// Its index in the batches that rows are made from.
    pub column: usize,
    pub shape: Shape,
    /// Its words; none if it lies in the blob.
    pub words: std::ops::Range<usize>,
    /// The word of its null flag, and that flag.
    pub flag: (usize, u64),
}

impl Cell {
    #[inline(always)]
    pub fn is_null(&self, words: &[u64]) -> bool {
        words[self.flag.0] & self.flag.1 != 0
    }

    pub fn in_blob(&self) -> bool {
        self.shape.width().is_none()
    }

    /// Takes the cell's value, unless it is null, from a row's words or off the rest of its blob.
    /// Fails if the blob is not well formed.
    #[inline]
    pub fn take<'a>(&self, words: &'a [u64], blob: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
        if self.is_null(words) {
            return Some(None);
        }
        match self.shape.width() {
            Some(width) => Some(Some(&words[self.words.clone()].to_byte_slice()[..width])),
            None => self.shape.take(blob).map(Some),
        }
    }
}

/// The form of the rows that are made from some columns of a schema.
#[derive(Clone, Debug)]
pub(crate) struct RowLayout {
    pub(super) cells: Vec<Cell>,
    size: RowSize,
    has_unions: bool,
    /// Whether it is that of a key whose NaNs a snapshot may have in several forms.
    has_nested_floats: bool,
    /// Whether every column is a number or a boolean, for which any words will do.
    pub(super) is_plain: bool,
}

impl RowLayout {
    pub fn of_columns(schema: &Schema, columns: &[usize]) -> Self {
        Self::new(columns.iter().map(|&column| (column, schema.fields()[column].clone())))
    }

    /// As [`Self::of_columns`], for rows that are equal where Flink's keys are.
    pub fn of_key(schema: &Schema, columns: &[usize]) -> Self {
        let mut layout = Self::of_columns(schema, columns);
        for cell in layout.cells.iter_mut().filter(|cell| cell.in_blob()) {
            cell.shape = Shape::new(cell.field.data_type(), true);
            layout.has_nested_floats |=
                contains_type(cell.field.data_type(), DataType::is_floating);
        }
        layout
    }

    /// The layout of these fields, each with the index of its column.
    pub fn new(fields: impl ExactSizeIterator<Item = (usize, FieldRef)>) -> Self {
        let mut words = 1 + fields.len().saturating_sub(FIRST_FLAGS).div_ceil(64);
        let cell = |(index, (column, field)): (usize, (usize, FieldRef))| {
            let shape = Shape::of(field.data_type());
            let start = words;
            words += shape.width().unwrap_or(0).div_ceil(8);
            let flag = match index.checked_sub(FIRST_FLAGS) {
                None => (0, PRESENT << (index + 1)),
                Some(later) => (1 + later / 64, 1 << (later % 64)),
            };
            Cell { field, column, shape, words: start..words, flag }
        };
        let cells: Vec<Cell> = fields.enumerate().map(cell).collect();
        let has_blob = cells.iter().any(Cell::in_blob);
        let is_union = |data_type: &DataType| matches!(data_type, DataType::Union(..));
        let has_unions = cells.iter().any(|cell| contains_type(cell.field.data_type(), is_union));
        let is_plain =
            cells.iter().all(|cell| matches!(cell.shape, Shape::Boolean | Shape::Fixed(_)));
        Self {
            cells,
            size: RowSize { words, has_blob },
            has_unions,
            has_nested_floats: false,
            is_plain,
        }
    }

    pub fn size(&self) -> RowSize {
        self.size
    }

    /// The index of each column, in the order of the row.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.cells.iter().map(|cell| cell.column)
    }

    /// The index in the input of the row's column number `place`.
    pub fn column(&self, place: usize) -> usize {
        self.cells[place].column
    }

    pub fn field(&self, place: usize) -> &FieldRef {
        &self.cells[place].field
    }

    /// The words of a row of nulls, whose blob is empty.
    pub(super) fn null_words(&self) -> Vec<u64> {
        let mut words = vec![0; self.size.words];
        words[0] = PRESENT;
        self.cells.iter().for_each(|cell| words[cell.flag.0] |= cell.flag.1);
        words
    }

    /// A row of nulls.
    pub fn nulls(&self) -> OwnedRow {
        Row { words: &self.null_words(), blob: &[] }.to_owned()
    }

    /// What stands in the place of a row where there is none.
    pub fn vacant(&self) -> OwnedRow {
        Row { words: &vec![0; self.size.words], blob: &[] }.to_owned()
    }

    /// Tells the rows in which one of these columns is null.
    pub fn null_test(&self, columns: impl Iterator<Item = usize>) -> NullTest {
        let mut words = Vec::new();
        for (word, flag) in columns.map(|column| self.cells[column].flag) {
            words.resize(words.len().max(word + 1), 0);
            words[word] |= flag;
        }
        NullTest(words)
    }

    /// Whether a column is a number or a time of 64 bits, in rows as in Arrow.
    pub fn is_word(&self, column: usize) -> bool {
        let cell = &self.cells[column];
        cell.words.len() == 1 && cell.field.data_type().primitive_width() == Some(8)
    }

    /// The value of such a column, unless it is null.
    #[inline(always)]
    pub fn word(&self, row: Row, column: usize) -> Option<u64> {
        let cell = &self.cells[column];
        (!cell.is_null(row.words)).then(|| row.words[cell.words.start])
    }

    /// Whether the values of a column vary in length.
    pub fn varies(&self, column: usize) -> bool {
        self.cells[column].in_blob()
    }

    /// The bytes of one column's value, as [`Self::values`] gives them.
    #[inline(always)]
    pub fn value<'a>(&'a self, row: Row<'a>, column: usize) -> Option<&'a [u8]> {
        match &self.cells[column] {
            cell if cell.in_blob() => self.values(row).nth(column).flatten(),
            cell if cell.is_null(row.words) => None,
            cell => Some(&row.words[cell.words.clone()].to_byte_slice()[..cell.shape.width()?]),
        }
    }

    /// The field of each column, in the order of the row.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = &FieldRef> {
        self.cells.iter().map(|cell| &cell.field)
    }

    /// The bytes of each column's value, or none for null. Those of a string start with its length
    /// in 4 bytes.
    #[inline]
    pub fn values<'a>(&'a self, row: Row<'a>) -> impl Iterator<Item = Option<&'a [u8]>> {
        let mut rest = row.blob;
        self.cells.iter().map(move |cell| cell.take(row.words, &mut rest).flatten())
    }

    pub fn has_nested_floats(&self) -> bool {
        self.has_nested_floats
    }

    /// Whether a column has a union at any depth.
    pub fn has_unions(&self) -> bool {
        self.has_unions
    }
}

/// The null flags of some columns.
pub(crate) struct NullTest(Vec<u64>);

impl NullTest {
    #[inline(always)]
    pub fn has_null(&self, row: Row) -> bool {
        match *self.0 {
            [flags] => row.words[0] & flags != 0,
            _ => self.0.iter().zip(row.words).any(|(flags, word)| flags & word != 0),
        }
    }

    pub fn any_has_null(&self, rows: &Rows) -> bool {
        rows.words
            .chunks_exact(rows.size.words)
            .any(|words| self.has_null(Row { words, blob: &[] }))
    }
}

//! Single values in place of arrays. For a record of a row or two, making and freeing Arrow's
//! structs and arrays costs several times what an operator does.

use std::sync::Arc;
use std::{ptr, slice};

use arrow_array::builder::make_view;
use arrow_array::types::{BinaryViewType, ByteViewType, StringViewType};
use arrow_array::{ArrayRef, BooleanArray, GenericByteViewArray, RecordBatch, new_null_array};
use arrow_buffer::{BooleanBuffer, Buffer, MutableBuffer};
use arrow_schema::{DataType, Field, SchemaRef};

use crate::column::{Column, INLINE_BYTES, Value, primitive};
use crate::{Error, Result};

/// Velox reads so many bytes past the end of a string.
const PADDING: usize = 64;

/// `rowkind::Cell`. Whoever makes one promises that its bytes live for as long as Rust can see it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Cell {
    data: *const u8,
    size: usize,
}

// SAFETY: the two structs have the same fields, and no constructor or destructor that matters.
unsafe impl cxx::ExternType for Cell {
    type Id = cxx::type_id!("rowkind::Cell");
    type Kind = cxx::kind::Trivial;
}

impl Cell {
    const NULL: Self = Self { data: ptr::null(), size: 0 };

    fn of(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), size: bytes.len() }
    }

    fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: the promise of the cell's maker.
        (!self.data.is_null()).then(|| unsafe { slice::from_raw_parts(self.data, self.size) })
    }
}

/// Points `cells` at the values of `batch`, one column after another.
pub(super) fn read_cells(batch: &RecordBatch, cells: &mut [Cell]) -> Result<()> {
    let rows = batch.num_rows();
    check_count(cells.len(), rows * batch.num_columns())?;
    for (index, (array, cells)) in
        batch.columns().iter().zip(cells.chunks_mut(rows.max(1))).enumerate()
    {
        let named = |error: Error| error.in_column(batch.schema_ref().field(index).name());
        let column = Column::new(array.as_ref()).map_err(named)?;
        for (row, cell) in cells.iter_mut().enumerate() {
            *cell = match column.get(row) {
                Value::Null => Cell::NULL,
                Value::Boolean(value) => Cell::of(if value { &[1] } else { &[0] }),
                Value::Fixed(bytes) | Value::Bytes(bytes) => Cell::of(bytes),
                _ => return Err(named(not_a_cell(array.data_type()))),
            };
        }
    }
    Ok(())
}

/// Makes batches of one row.
pub(super) struct RowBuilder {
    schema: SchemaRef,
    /// None for a type that cannot be a cell.
    columns: Vec<Option<ColumnBuilder>>,
}

impl RowBuilder {
    pub fn new(schema: SchemaRef) -> Self {
        let columns = schema.fields().iter().map(|it| ColumnBuilder::new(it.data_type())).collect();
        Self { columns, schema }
    }

    pub fn build(&self, cells: &[Cell]) -> Result<RecordBatch> {
        check_count(cells.len(), self.columns.len())?;
        let mut arrays = Vec::with_capacity(cells.len());
        for ((column, field), cell) in self.columns.iter().zip(self.schema.fields()).zip(cells) {
            let array = match column {
                Some(column) => column.build(cell, field),
                None => Err(not_a_cell(field.data_type())),
            };
            arrays.push(array.map_err(|error| error.in_column(field.name()))?);
        }
        // SAFETY: each array has its field's type and one value, which the field allows.
        Ok(unsafe { RecordBatch::new_unchecked(self.schema.clone(), arrays, 1) })
    }
}

struct ColumnBuilder {
    null: ArrayRef,
    /// The bytes of each value, unless it is a string.
    width: Option<usize>,
}

impl ColumnBuilder {
    fn new(data_type: &DataType) -> Option<Self> {
        let width = match data_type {
            DataType::Boolean => Some(1),
            DataType::Utf8View | DataType::BinaryView => None,
            other => Some(other.primitive_width()?),
        };
        Some(Self { null: new_null_array(data_type, 1), width })
    }

    fn build(&self, cell: &Cell, field: &Field) -> Result<ArrayRef> {
        match (cell.bytes(), self.width) {
            (None, _) if field.is_nullable() => Ok(self.null.clone()),
            (None, _) => Err(Error::invalid_data("a value is null, but the field is not nullable")),
            (Some(bytes), Some(width)) if bytes.len() != width => {
                Err(Error::invalid_data(format!("a value has {} bytes, not {width}", bytes.len())))
            }
            (Some(bytes), None) if i32::try_from(bytes.len()).is_err() => {
                Err(Error::limit_exceeded("a string has more than 2^31 bytes"))
            }
            (Some(bytes), _) => match field.data_type() {
                DataType::Boolean => Ok(boolean(bytes != [0])),
                DataType::Utf8View => Ok(string::<StringViewType>(bytes)),
                DataType::BinaryView => Ok(string::<BinaryViewType>(bytes)),
                other => primitive(other, buffer_of(bytes, 0), None),
            },
        }
    }
}

/// A buffer of `bytes` and then `padding` zeros. Arrow's own alignment would take longer to allocate.
#[inline]
fn buffer_of(bytes: &[u8], padding: usize) -> Buffer {
    let size = bytes.len() + padding;
    let mut buffer = MutableBuffer::from(Vec::<i128>::with_capacity(size.div_ceil(16)));
    buffer.extend_from_slice(bytes);
    buffer.resize(size, 0);
    buffer.into()
}

fn boolean(value: bool) -> ArrayRef {
    Arc::new(BooleanArray::from(BooleanBuffer::new(buffer_of(&[value.into()], 0), 0, 1)))
}

fn string<T: ByteViewType>(bytes: &[u8]) -> ArrayRef {
    let views = vec![make_view(bytes, 0, 0)].into();
    let data = match bytes.len() > INLINE_BYTES {
        true => [buffer_of(bytes, PADDING)].into(),
        false => Arc::default(),
    };
    // SAFETY: the view holds the bytes, or else names the start of the buffer that has them. As in an
    // import, text may hold any bytes.
    Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views, data, None) })
}

fn check_count(given: usize, needed: usize) -> Result<()> {
    if given == needed {
        return Ok(());
    }
    Err(Error::invalid_argument(format!("there are {given} cells for {needed} values")))
}

fn not_a_cell(data_type: &DataType) -> Error {
    Error::unsupported(format!("a value of {data_type} cannot be a cell"))
}

#[cfg(test)]
mod tests {
    use arrow_array::{Int64Array, StringViewArray};
    use arrow_schema::Schema;

    use super::*;

    const LONG: &str = "a string that lies outside its view";

    fn builder() -> RowBuilder {
        RowBuilder::new(Arc::new(Schema::new(vec![
            Field::new("n", DataType::Int64, false),
            Field::new("b", DataType::Boolean, true),
            Field::new("s", DataType::Utf8View, true),
        ])))
    }

    fn build(builder: &RowBuilder, number: i64, text: Option<&str>) -> RecordBatch {
        let (bytes, flag) = (number.to_le_bytes(), [(number % 2 * 2) as u8]);
        let text = text.map_or(Cell::NULL, |text| Cell::of(text.as_bytes()));
        builder.build(&[Cell::of(&bytes), Cell::of(&flag), text]).unwrap()
    }

    fn expected(number: i64, text: Option<&str>) -> [ArrayRef; 3] {
        [
            Arc::new(Int64Array::from(vec![number])),
            Arc::new(BooleanArray::from(vec![number % 2 == 1])),
            Arc::new(StringViewArray::from(vec![text])),
        ]
    }

    #[test]
    fn cells_become_a_row_and_are_read_back() {
        let (builder, longer) = (&builder(), LONG.repeat(9));
        let texts =
            [Some("short"), Some(LONG), None, Some(""), Some(&longer), Some("twelve bytes")];
        for (number, text) in (0..).zip(texts) {
            let row = build(builder, number, text);
            assert_eq!(row.columns(), expected(number, text));
            row.column(2).to_data().validate_full().unwrap();
            let mut cells = [Cell::NULL; 3];
            read_cells(&row, &mut cells).unwrap();
            assert_eq!(cells[0].bytes().unwrap(), number.to_le_bytes());
            assert_eq!(cells[1].bytes().unwrap(), [number as u8 % 2]);
            assert_eq!(cells[2].bytes(), text.map(str::as_bytes));
        }
    }

    #[test]
    fn a_cell_that_does_not_fit_its_column_is_refused() {
        let eight = Cell::of(&[0; 8]);
        for (cells, cause) in [
            (&[eight, Cell::NULL][..], "2 cells for 3 values"),
            (&[Cell::NULL; 3], "not nullable"),
            (&[eight; 3], "has 8 bytes, not 1"),
        ] {
            let error = builder().build(cells).unwrap_err();
            assert!(error.message().contains(cause), "{error}");
        }
        let flat = Arc::new(Schema::new(vec![Field::new("s", DataType::Utf8, true)]));
        for cell in [eight, Cell::NULL] {
            let error = RowBuilder::new(flat.clone()).build(&[cell]).unwrap_err();
            assert!(error.message().contains("Utf8 cannot be a cell"), "{error}");
        }
    }
}

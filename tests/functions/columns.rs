//! Makes columns of the values that the integration test's Java program writes as JSON.

use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, TimeUnit};
use serde_json::Value;

use crate::common::from_hex;

/// `None` if a value has no place in the type, such as a timestamp with too many digits.
pub fn column(values: &[&Value], of: &DataType) -> Option<ArrayRef> {
    let nulls = || Some(values.iter().map(|it| !it.is_null()).collect::<NullBuffer>());
    let texts = || values.iter().map(|it| it.as_str());
    let array: ArrayRef = match of {
        DataType::Null => Arc::new(NullArray::new(values.len())),
        DataType::Boolean => Arc::new(read::<_, BooleanArray>(values, Value::as_bool)?),
        DataType::Float32 => {
            Arc::new(read::<_, Float32Array>(values, |it| it.as_str()?.parse::<f32>().ok())?)
        }
        DataType::Float64 => {
            Arc::new(read::<_, Float64Array>(values, |it| it.as_str()?.parse::<f64>().ok())?)
        }
        DataType::Decimal128(_, scale) => {
            let array: Decimal128Array = read(values, |it| unscaled(it, *scale as usize))?;
            Arc::new(array.with_data_type(of.clone()))
        }
        DataType::Utf8View => Arc::new(texts().collect::<StringViewArray>()),
        DataType::BinaryView => {
            Arc::new(texts().map(|it| it.map(from_hex)).collect::<BinaryViewArray>())
        }
        DataType::Timestamp(unit, _) => {
            let digits = match unit {
                TimeUnit::Second => 0,
                TimeUnit::Millisecond => 3,
                TimeUnit::Microsecond => 6,
                TimeUnit::Nanosecond => 9,
            };
            let counts: Int64Array = read(values, |it| i64::try_from(unscaled(it, digits)?).ok())?;
            retyped(&counts, of)
        }
        DataType::List(item) => {
            let (offsets, items) = flattened(values.iter().copied());
            Arc::new(ListArray::new(
                item.clone(),
                offsets,
                column(&items, item.data_type())?,
                nulls(),
            ))
        }
        DataType::Map(entry, _) => {
            let DataType::Struct(fields) = entry.data_type() else { return None };
            let (offsets, keys) = flattened(values.iter().map(|it| &it[0]));
            let (_, items) = flattened(values.iter().map(|it| &it[1]));
            let columns =
                vec![column(&keys, fields[0].data_type())?, column(&items, fields[1].data_type())?];
            let entries = StructArray::try_new(fields.clone(), columns, None).ok()?;
            Arc::new(MapArray::new(entry.clone(), offsets, entries, nulls(), false))
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().enumerate().map(|(index, field)| {
                column(&values.iter().map(|it| &it[index]).collect::<Vec<_>>(), field.data_type())
            });
            Arc::new(StructArray::new(fields.clone(), columns.collect::<Option<_>>()?, nulls()))
        }
        _ => {
            let wide: Int64Array = read(values, Value::as_i64)?;
            let narrow = match of.primitive_width()? {
                1 => DataType::Int8,
                2 => DataType::Int16,
                4 => DataType::Int32,
                _ => DataType::Int64,
            };
            retyped(&arrow_cast::cast(&wide, &narrow).unwrap(), of)
        }
    };
    Some(array)
}

fn read<T, A: FromIterator<Option<T>>>(
    values: &[&Value],
    read: impl Fn(&Value) -> Option<T>,
) -> Option<A> {
    values.iter().map(|it| if it.is_null() { Some(None) } else { read(it).map(Some) }).collect()
}

fn retyped(array: &dyn Array, to: &DataType) -> ArrayRef {
    make_array(array.to_data().into_builder().data_type(to.clone()).build().unwrap())
}

fn unscaled(number: &Value, scale: usize) -> Option<i128> {
    let text = number.as_str()?;
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let fraction = fraction.trim_end_matches('0');
    format!("{whole}{fraction:0<scale$}").parse().ok().filter(|_| fraction.len() <= scale)
}

fn flattened<'a>(lists: impl Iterator<Item = &'a Value>) -> (OffsetBuffer<i32>, Vec<&'a Value>) {
    let lists: Vec<_> = lists.map(|it| it.as_array().map_or(&[][..], Vec::as_slice)).collect();
    (
        OffsetBuffer::from_lengths(lists.iter().map(|it| it.len())),
        lists.into_iter().flatten().collect(),
    )
}

//! The columns of an input as a snapshot describes them: each one's name, and that of its type.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{
    DataType, Field, IntervalUnit, Schema, SchemaRef, TimeUnit, UnionFields, UnionMode,
};

use crate::column::logical_name;
use crate::error::Result;
use crate::state::damaged;

pub(super) type SavedSchema = Vec<(String, String)>;

const MAX_DEPTH: usize = 64;

pub(super) fn save(schema: &SchemaRef) -> SavedSchema {
    schema.fields().iter().map(|f| (f.name().clone(), logical_name(f.data_type()))).collect()
}

/// A schema with the saved logical types. A type that the `present` schema has is taken from there.
pub(super) fn read(saved: SavedSchema, present: &Schema) -> Result<SchemaRef> {
    let types = present.fields().iter().map(|field| field.data_type());
    let known: HashMap<_, _> =
        types.map(|data_type| (logical_name(data_type), data_type)).collect();
    let field = |(name, type_name): (String, String)| {
        let data_type = known.get(&type_name).map(|&known| known.clone()).or_else(|| {
            take_type(&mut type_name.as_str(), 0).filter(|parsed| logical_name(parsed) == type_name)
        });
        let unknown = || damaged(&format!("the type of its column '{name}' cannot be read"));
        Ok(Field::new(&name, data_type.ok_or_else(unknown)?, true))
    };
    Ok(Arc::new(Schema::new(saved.into_iter().map(field).collect::<Result<Vec<_>>>()?)))
}

/// Every type whose name has no number of its own and nests no other.
fn plain_types() -> impl Iterator<Item = DataType> {
    use DataType::*;
    use TimeUnit::*;
    let intervals =
        [IntervalUnit::YearMonth, IntervalUnit::DayTime, IntervalUnit::MonthDayNano].map(Interval);
    let by_unit = [Second, Millisecond, Microsecond, Nanosecond].into_iter().flat_map(|unit| {
        let time = if matches!(unit, Second | Millisecond) { Time32(unit) } else { Time64(unit) };
        [time, Duration(unit), Timestamp(unit, None), Timestamp(unit, Some("UTC".into()))]
    });
    let numbers =
        [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32, Float64];
    [Null, Boolean, Date32, Date64, Utf8, Binary]
        .into_iter()
        .chain(numbers)
        .chain(intervals)
        .chain(by_unit)
}

fn skip(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn take_until<'a>(rest: &mut &'a str, end: &str) -> Option<&'a str> {
    let taken;
    (taken, *rest) = rest.split_once(end)?;
    Some(taken)
}

fn take_size(rest: &mut &str) -> Option<i32> {
    take_until(rest, ")")?.parse().ok().filter(|&size| size >= 0)
}

/// Takes the items of a nested type, up to and with its `>`.
fn take_items<T>(rest: &mut &str, mut item: impl FnMut(&mut &str) -> Option<T>) -> Option<Vec<T>> {
    let mut items = Vec::new();
    while !skip(rest, ">") {
        (items.is_empty() || skip(rest, ", ")).then_some(())?;
        items.push(item(rest)?);
    }
    Some(items)
}

/// Takes what [`logical_name`] wrote off the front of `rest`.
fn take_type(rest: &mut &str, depth: usize) -> Option<DataType> {
    (depth <= MAX_DEPTH).then_some(())?;
    let unnamed = |rest: &mut &str| Some(Field::new("item", take_type(rest, depth + 1)?, true));
    let named = |rest: &mut &str| {
        let name = take_until(rest, ": ")?;
        Some(unnamed(rest)?.with_name(name))
    };
    Some(if skip(rest, "decimal(") {
        DataType::Decimal256(
            take_until(rest, ", ")?.parse().ok()?,
            take_until(rest, ")")?.parse().ok()?,
        )
    } else if skip(rest, "binary(") {
        DataType::FixedSizeBinary(take_size(rest)?)
    } else if skip(rest, "list<") {
        let item = Arc::new(take_items(rest, unnamed)?.pop()?);
        if skip(rest, "(") {
            DataType::FixedSizeList(item, take_size(rest)?)
        } else {
            DataType::List(item)
        }
    } else if skip(rest, "map<") {
        DataType::Map(
            Arc::new(Field::new_struct("entries", take_items(rest, unnamed)?, false)),
            false,
        )
    } else if skip(rest, "struct<") {
        DataType::Struct(take_items(rest, named)?.into())
    } else if skip(rest, "union<") {
        let fields = take_items(rest, named)?;
        let ids =
            fields.iter().map(|field| field.name().parse().ok()).collect::<Option<Vec<i8>>>()?;
        DataType::Union(UnionFields::try_new(ids, fields).ok()?, UnionMode::Dense)
    } else {
        plain_types().find(|plain| skip(rest, &logical_name(plain)))?
    })
}

/// A column's name, in backquotes unless it is a plain word.
pub(super) fn quoted(name: &str) -> String {
    match !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        true => name.into(),
        false => format!("`{}`", name.replace('`', "``")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_of_each_type_is_read_back() {
        let nested = [
            "decimal(38, -2)",
            "list<binary(3)>(2)",
            "map<string, list<timestamp_ltz[us]>>",
            "struct<a b: struct<>, c: union<0: int8, 5: decimal(9, 2)>>",
        ];
        for name in plain_types().map(|plain| logical_name(&plain)).chain(nested.map(String::from))
        {
            let saved = vec![("c".to_owned(), name)];
            assert_eq!(save(&read(saved.clone(), &Schema::empty()).unwrap()), saved);
        }
        assert!(read(vec![("c".into(), "list<".repeat(100))], &Schema::empty()).is_err());
    }
}

//! Functions on arrays, maps and rows.

mod array;
mod map;
mod pool;
mod text;

use std::cmp::Ordering;
use std::sync::Arc;

pub(super) use text::text_arrays;

use super::conform::field;
use super::kernel::*;
use array::SetOperation;
use pool::{Contribution, Pool, into_rows};

pub(super) const FUNCTIONS: &[(&str, Bind)] = &[
    ("ARRAY", |call| array::chain(call, Contribution::Itself)),
    ("ARRAY_APPEND", |call| array::with_element(call, [0, 1])),
    ("ARRAY_CONCAT", |call| array::chain(call, Contribution::Elements)),
    ("ARRAY_CONTAINS", array::contains),
    ("ARRAY_DISTINCT", |call| array::set(call, SetOperation::Union)),
    ("ARRAY_EXCEPT", |call| array::set(call, SetOperation::Except)),
    ("ARRAY_INTERSECT", |call| array::set(call, SetOperation::Intersect)),
    ("ARRAY_JOIN", text::join),
    ("ARRAY_MAX", |call| array::extreme(call, Ordering::Greater)),
    ("ARRAY_MIN", |call| array::extreme(call, Ordering::Less)),
    ("ARRAY_POSITION", array::position),
    ("ARRAY_PREPEND", |call| array::with_element(call, [1, 0])),
    ("ARRAY_REMOVE", array::remove),
    ("ARRAY_REVERSE", array::reverse),
    ("ARRAY_SLICE", array::slice),
    ("ARRAY_SORT", array::sort),
    ("ARRAY_UNION", |call| array::set(call, SetOperation::Union)),
    ("CARDINALITY", cardinality),
    ("ELEMENT", array::only_element),
    ("ITEM", item),
    ("MAP", map::construct),
    ("MAP_ENTRIES", map::entries),
    ("MAP_FROM_ARRAYS", map::from_arrays),
    ("MAP_KEYS", |call| map::side(call, Contribution::Keys)),
    ("MAP_UNION", map::union),
    ("MAP_VALUES", |call| map::side(call, Contribution::Values)),
    ("ROW", row),
    ("SPLIT", text::split),
    ("STR_TO_MAP", text::to_map),
];

/// Refuses the types whose values Flink compares in one way or another, by how it holds them.
fn check_comparable(of: &SqlType) -> Result<()> {
    if matches!(of.kind, TypeKind::Map(..) | TypeKind::Multiset(_)) {
        return Err(refuse("it cannot compare maps"));
    }
    of.children().try_for_each(|child| match child.is_float() {
        true => Err(refuse("it cannot compare arrays or rows that hold floats")),
        false => check_comparable(child),
    })
}

fn cardinality(call: &mut Call) -> Result<Kernel> {
    call.arity(1..=1)?;
    let contribution = if matches!(call.operand(0).kind, TypeKind::Array(_)) {
        Contribution::Elements
    } else {
        Contribution::Keys
    };
    kernel(move |operands| {
        let pool = Pool::new(operands, [(0, contribution)])?;
        operands.each_row(|row| Ok(pool.span(0, row).map(|it| it.len() as i32)))
    })
}

fn item(call: &mut Call) -> Result<Kernel> {
    call.arity(2..=2)?;
    match &call.operand(0).kind {
        TypeKind::Map(..) => map::item(call),
        TypeKind::Row(fields) => {
            let index = fields.iter().position(|it| call.constant(1) == Some(it.0.as_str()));
            let index = index.ok_or_else(|| refuse("the row has no such field"))?;
            kernel(move |operands| field(&operands.column(0)?, &[index]))
        }
        _ => array::item(call),
    }
}

fn row(call: &mut Call) -> Result<Kernel> {
    let fields = call.result().fields();
    call.arity(fields.len()..=fields.len())?;
    fields.iter().enumerate().try_for_each(|(index, (_, of))| call.unify_operand(index, of))?;
    kernel(|operands| {
        let columns = (0..operands.len()).map(|index| operands.column(index));
        Ok(Arc::new(into_rows(
            columns.collect::<Result<_>>()?,
            operands.rows(),
            operands.result_type(),
        )?))
    })
}

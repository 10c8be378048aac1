//! Functions that make and read maps.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;

use super::check_comparable;
use super::pool::{Contribution, Pool, Rows, into_rows, retain};
use crate::function::kernel::*;

fn key_and_value(map: &SqlType) -> Result<(SqlType, SqlType)> {
    match &map.kind {
        TypeKind::Map(key, value) => check_comparable(key).map(|()| (*key.clone(), *value.clone())),
        other => Err(refuse(format!("{other} is not a map"))),
    }
}

/// Which of two entries with equal keys stays.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    First,
    Last,
}

/// Maps of the entries that each source of `keys` makes with the same source of `values`.
fn maps(
    operands: &Operands,
    keys: &[(usize, Contribution)],
    values: &[(usize, Contribution)],
    keep: Keep,
) -> Result<ArrayRef> {
    let (keys, values) =
        (Pool::new(operands, keys.to_vec())?, Pool::new(operands, values.to_vec())?);
    let comparer = keys.comparer()?;
    let (mut all_keys, mut all_values) = (Vec::new(), Vec::new());
    let (mut row_keys, mut row_values) = (Vec::new(), Vec::new());
    let rows = Rows::build(operands, |row| {
        row_keys.clear();
        row_values.clear();
        if keys.extend(row, &mut row_keys).and(values.extend(row, &mut row_values)).is_none() {
            return Ok(None);
        }
        if row_keys.len() != row_values.len() {
            return Err(fail(format!(
                "there are {} keys, but {} values",
                row_keys.len(),
                row_values.len()
            )));
        }
        if row_keys.iter().any(|key| keys.is_null(*key)) {
            return Err(refuse("a map's key is null, which Arrow does not allow"));
        }
        let kept = match keep {
            Keep::First => comparer.firsts(&row_keys),
            Keep::Last => {
                let backwards: Vec<_> = row_keys.iter().rev().copied().collect();
                comparer.firsts(&backwards).into_iter().rev().collect()
            }
        };
        for (all, entries) in [(&mut all_keys, &mut row_keys), (&mut all_values, &mut row_values)] {
            retain(entries, kept.iter().copied());
            all.extend(entries.iter().map(|it| *it as u32));
        }
        Ok(Some(all_keys.len()))
    })?;
    rows.into_maps(keys.gather(all_keys)?, values.gather(all_values)?, operands.result_type())
}

pub(super) fn construct(call: &mut Call) -> Result<Kernel> {
    let (key, value) = key_and_value(call.result())?;
    if !call.len().is_multiple_of(2) {
        return Err(refuse("a key has no value"));
    }
    (0..call.len()).try_for_each(|index| call.unify_operand(index, [&key, &value][index % 2]))?;
    let every_other =
        |first| (first..call.len()).step_by(2).map(|it| (it, Contribution::Itself)).collect();
    let [keys, values]: [Vec<_>; 2] = [0, 1].map(every_other);
    kernel(move |operands| maps(operands, &keys, &values, Keep::Last))
}

pub(super) fn from_arrays(call: &mut Call) -> Result<Kernel> {
    call.arity(2..=2)?;
    key_and_value(call.result())?;
    kernel(|it| {
        maps(it, &[(0, Contribution::Elements)], &[(1, Contribution::Elements)], Keep::Last)
    })
}

/// The entries of a later map win, and come first.
pub(super) fn union(call: &mut Call) -> Result<Kernel> {
    key_and_value(call.result())?;
    call.unify(call.result())?;
    let backwards =
        |contribution| (0..call.len()).rev().map(|index| (index, contribution)).collect();
    let [keys, values]: [Vec<_>; 2] = [Contribution::Keys, Contribution::Values].map(backwards);
    kernel(move |operands| maps(operands, &keys, &values, Keep::First))
}

pub(super) fn item(call: &mut Call) -> Result<Kernel> {
    let (mut key, value) = key_and_value(call.operand(0))?;
    let wanted = call.operand(1).clone();
    if key.view_type()? != wanted.view_type()? && wanted.kind != TypeKind::Null {
        if !(key.is_integer() && wanted.is_integer()) {
            return Err(refuse("the key must have the type of the map's keys"));
        }
        key = TypeKind::BigInt.into();
        call.unify_operand(0, &TypeKind::Map(Box::new(key.clone()), Box::new(value)).into())?;
    }
    call.unify_operand(1, &key)?;
    kernel(|operands| {
        // The map's keys come first in their pool, so that each has the index of its value.
        let keys = Pool::new(operands, [(0, Contribution::Keys), (1, Contribution::Itself)])?;
        let (values, comparer) =
            (Pool::new(operands, [(0, Contribution::Values)])?, keys.comparer()?);
        values.pick(operands, |row| {
            Ok(keys
                .span(0, row)
                .unwrap_or_default()
                .find(|it| comparer.equal(*it, keys.single(1, row))))
        })
    })
}

pub(super) fn side(call: &mut Call, contribution: Contribution) -> Result<Kernel> {
    call.arity(1..=1)?;
    kernel(move |operands| {
        let pool = Pool::new(operands, [(0, contribution)])?;
        pool.arrays(operands, |row, out| Ok(pool.extend(row, out)))
    })
}

pub(super) fn entries(call: &mut Call) -> Result<Kernel> {
    call.arity(1..=1)?;
    kernel(|operands| {
        let column = operands.column(0)?;
        let (Some(map), DataType::List(entry)) = (column.as_map_opt(), operands.result_type())
        else {
            return Err(other_result());
        };
        let both =
            into_rows(map.entries().columns().to_vec(), map.keys().len(), entry.data_type())?;
        let rows = Rows { offsets: map.offsets().clone(), nulls: column.nulls().cloned() };
        rows.into_arrays(std::sync::Arc::new(both), operands.result_type())
    })
}

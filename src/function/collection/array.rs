//! Functions that make, search and rearrange arrays. Positions count from 1.

use std::cmp::Ordering;

use super::check_comparable;
use super::pool::{Contribution, Pool, retain};
use crate::function::kernel::*;
use crate::function::optional::{Omitted, with_defaults};

const ARRAY: [(usize, Contribution); 1] = [(0, Contribution::Elements)];
const ARRAY_AND_VALUE: [(usize, Contribution); 2] =
    [(0, Contribution::Elements), (1, Contribution::Itself)];

fn element_type(array: &SqlType) -> Result<SqlType> {
    match &array.kind {
        TypeKind::Array(element) => Ok((**element).clone()),
        other => Err(refuse(format!("{other} is not an array"))),
    }
}

/// An array of all the operands, or of all their elements.
pub(super) fn chain(call: &mut Call, contribution: Contribution) -> Result<Kernel> {
    let of = match contribution {
        Contribution::Itself => element_type(call.result())?,
        _ => call.result().clone(),
    };
    call.unify(&of)?;
    kernel(move |operands| {
        let pool = Pool::new(operands, (0..operands.len()).map(|index| (index, contribution)))?;
        pool.arrays(operands, |row, out| Ok(pool.extend(row, out)))
    })
}

/// The array and the value, in this order of the two operands.
pub(super) fn with_element(call: &mut Call, order: [usize; 2]) -> Result<Kernel> {
    call.arity(2..=2)?;
    call.unify_operand(0, call.result())?;
    call.unify_operand(1, &element_type(call.result())?)?;
    kernel(move |operands| {
        let pool = Pool::new(operands, order.map(|index| ARRAY_AND_VALUE[index]))?;
        pool.arrays(operands, |row, out| Ok(pool.extend(row, out)))
    })
}

pub(super) fn item(call: &mut Call) -> Result<Kernel> {
    unify_with_result(call)?;
    kernel(|operands| {
        let (pool, positions) = (Pool::new(operands, ARRAY)?, operands.reader::<i64>(1)?);
        pool.pick(operands, |row| {
            let skipped =
                positions.get(row)?.and_then(|it| usize::try_from(it).ok()?.checked_sub(1));
            Ok(skipped.and_then(|skipped| pool.span(0, row)?.nth(skipped)))
        })
    })
}

/// For a function that gives one of the elements.
fn unify_with_result(call: &mut Call) -> Result<()> {
    call.unify_operand(0, &TypeKind::Array(Box::new(call.result().clone())).into())
}

pub(super) fn only_element(call: &mut Call) -> Result<Kernel> {
    call.arity(1..=1)?;
    kernel(|operands| {
        let pool = Pool::new(operands, ARRAY)?;
        pool.pick(operands, |row| match pool.span(0, row).unwrap_or_default() {
            span if span.len() > 1 => Err(fail("the array has more than one element")),
            mut span => Ok(span.next()),
        })
    })
}

/// Checks a call that looks for its second operand among the elements of its first.
fn prepare_search(call: &mut Call) -> Result<()> {
    call.arity(2..=2)?;
    let element = element_type(call.operand(0))?;
    check_comparable(&element)?;
    call.unify_operand(1, &element)
}

pub(super) fn contains(call: &mut Call) -> Result<Kernel> {
    prepare_search(call)?;
    kernel(|operands| {
        let pool = Pool::new(operands, ARRAY_AND_VALUE)?;
        let comparer = pool.comparer()?;
        operands.each_row(|row| {
            Ok(pool
                .span(0, row)
                .map(|mut all| all.any(|it| comparer.equal(it, pool.single(1, row)))))
        })
    })
}

pub(super) fn position(call: &mut Call) -> Result<Kernel> {
    prepare_search(call)?;
    kernel(|operands| {
        let pool = Pool::new(operands, ARRAY_AND_VALUE)?;
        let comparer = pool.comparer()?;
        operands.each_row(|row| {
            let wanted = pool.single(1, row);
            Ok(pool.span(0, row).filter(|_| !pool.is_null(wanted)).map(|mut all| {
                all.position(|it| comparer.equal(it, wanted)).map_or(0, |at| at as i32 + 1)
            }))
        })
    })
}

pub(super) fn remove(call: &mut Call) -> Result<Kernel> {
    prepare_search(call)?;
    kernel(|operands| {
        let pool = Pool::new(operands, ARRAY_AND_VALUE)?;
        let comparer = pool.comparer()?;
        pool.arrays(operands, |row, out| {
            let differs = |element: &usize| !comparer.equal(*element, pool.single(1, row));
            Ok(pool.span(0, row).map(|all| out.extend(all.filter(differs))))
        })
    })
}

pub(super) fn reverse(call: &mut Call) -> Result<Kernel> {
    call.arity(1..=1)?;
    kernel(|operands| {
        let pool = Pool::new(operands, ARRAY)?;
        pool.arrays(operands, |row, out| Ok(pool.span(0, row).map(|all| out.extend(all.rev()))))
    })
}

/// Both ends are included. A negative one counts from the end, and 0 is taken as 1.
pub(super) fn slice(call: &mut Call) -> Result<Kernel> {
    with_defaults(call, 2, &[Omitted::Int(i32::MAX)], |operands| {
        let pool = Pool::new(operands, ARRAY)?;
        let (firsts, lasts) = (operands.reader::<i32>(1)?, operands.reader::<i32>(2)?);
        pool.arrays(operands, |row, out| {
            let (Some(all), Some(first), Some(last)) =
                (pool.span(0, row), firsts.get(row)?, lasts.get(row)?)
            else {
                return Ok(None);
            };
            let place = |at: i32| if at < 0 { at + all.len() as i32 + 1 } else { at };
            let (first, last) =
                (place(first).max(1), if place(last) == 0 { 1 } else { place(last) });
            out.extend(all.take(last.max(0) as usize).skip(first as usize - 1));
            Ok(Some(()))
        })
    })
}

/// The second operand says whether it ascends, and the third whether nulls come first.
pub(super) fn sort(call: &mut Call) -> Result<Kernel> {
    call.arity(1..=3)?;
    check_ordered(call)?;
    kernel(|operands| {
        let pool = Pool::new(operands, ARRAY)?;
        let mut comparer = pool.comparer()?;
        comparer.tells_zeros_apart = true;
        let flags = (1..operands.len()).map(|index| operands.reader::<bool>(index));
        let flags = flags.collect::<Result<Vec<_>>>()?;
        pool.arrays(operands, |row, out| {
            let flag =
                |reader: Option<&Reader<bool>>| reader.map_or(Ok(Some(true)), |it| it.get(row));
            let (Some(ascends), Some(nulls_first), Some(())) =
                (flag(flags.first())?, flag(flags.last())?, pool.extend(row, out))
            else {
                return Ok(None);
            };
            out.sort_by(|&left, &right| {
                let has_null = pool.is_null(left) || pool.is_null(right);
                let is_forward = if has_null { nulls_first } else { ascends };
                if is_forward { comparer.order(left, right) } else { comparer.order(right, left) }
            });
            Ok(Some(()))
        })
    })
}

fn check_ordered(call: &Call) -> Result<()> {
    match element_type(call.operand(0))?.is_nested() {
        true => Err(refuse("it cannot order arrays, maps or rows")),
        false => Ok(()),
    }
}

/// As in Flink, NaN wins only if it comes first.
pub(super) fn extreme(call: &mut Call, better: Ordering) -> Result<Kernel> {
    call.arity(1..=1)?;
    check_ordered(call)?;
    kernel(move |operands| {
        let pool = Pool::new(operands, ARRAY)?;
        let comparer = pool.comparer()?;
        pool.pick(operands, |row| {
            let present = pool.span(0, row).unwrap_or_default().filter(|it| !pool.is_null(*it));
            Ok(present.reduce(
                |best, it| if comparer.compare(it, best) == Some(better) { it } else { best },
            ))
        })
    })
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SetOperation {
    Union,
    Except,
    Intersect,
}

/// Each gives distinct elements, in the order in which they first come.
pub(super) fn set(call: &mut Call, operation: SetOperation) -> Result<Kernel> {
    call.arity(if operation == SetOperation::Union { 1..=2 } else { 2..=2 })?;
    check_comparable(&element_type(call.result())?)?;
    call.unify(call.result())?;
    kernel(move |operands| {
        let pool =
            Pool::new(operands, (0..operands.len()).map(|index| (index, Contribution::Elements)))?;
        let mut comparer = pool.comparer()?;
        comparer.tells_zeros_apart = operation != SetOperation::Union;
        pool.arrays(operands, |row, out| {
            let (kept, other) = match operation {
                SetOperation::Union => (pool.extend(row, out), Some(0..0)),
                _ => (pool.span(0, row).map(|all| out.extend(all)), pool.span(1, row)),
            };
            let (Some(()), Some(other)) = (kept, other) else { return Ok(None) };
            let firsts = comparer.firsts(out);
            retain(out, firsts);
            if operation != SetOperation::Union {
                let both: Vec<_> = other.clone().chain(out.iter().copied()).collect();
                let are_new = comparer.firsts(&both).into_iter().skip(other.len());
                retain(out, are_new.map(|is_new| is_new == (operation == SetOperation::Except)));
            }
            Ok(Some(()))
        })
    })
}

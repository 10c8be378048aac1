//! `SEARCH`, which the planner makes of `IN`, `BETWEEN` and chains of comparisons.
//!
//! Flink looks a value up in a set if the ranges are single values, or all but single values.
//! Otherwise it compares. The two differ for floats, since a set tells the zeros apart.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, new_empty_array};
use arrow_buffer::{BooleanBuffer, i256};
use arrow_select::concat::concat;

use super::compare::{incomparable, ordering};
use super::expression::{Bound, Expression, Literal, Sarg};
use super::kernel::*;
use super::literal::to_array;
use super::logic::rows_with;
use super::node::{Node, Scope};
use super::number::{decimal, exact_digits, promoted};

pub(super) const FUNCTIONS: &[(&str, Bind)] = &[("SEARCH", search)];

/// Up to this many ranges are tested one after the other, which is faster than a binary search.
const FEW_RANGES: usize = 8;

/// Whether each value is in the set. For a null the answer is arbitrary.
type Contains = Box<dyn Fn(&Operands) -> Result<BooleanBuffer> + Send + Sync>;

fn search(call: &mut Call) -> Result<Kernel> {
    call.arity(2..=2)?;
    let Some(Expression::Literal { value: Literal::Ranges(sarg), sql_type: bounds }) =
        call.expression(1)
    else {
        return Err(refuse("its second operand must be a list of ranges"));
    };
    call.remove(1);
    let contains = match (factors(call.operand(0), bounds), points(sarg)) {
        (Some(factors), _) => exact(call, sarg, bounds, factors)?,
        (None, Some((points, is_negated))) => among(call, &points, bounds, is_negated)?,
        (None, None) => compared(call, sarg, bounds)?,
    };
    let null_as = sarg.null_as;
    let kernel = kernel(move |it| {
        let found = contains(it)?;
        Ok(Arc::new(match (it.nulls(), null_as) {
            (Some(nulls), Some(true)) => BooleanArray::new(&found | &!nulls.inner(), None),
            (Some(nulls), Some(false)) => BooleanArray::new(&found & nulls.inner(), None),
            (nulls, _) => BooleanArray::new(found, nulls),
        }))
    });
    kernel.map(Kernel::total)
}

/// If both types count whole units, what brings the value and a bound to the same unit.
fn factors(value: &SqlType, bounds: &SqlType) -> Option<[i128; 2]> {
    if let (Some((_, own)), Some((_, other))) = (exact_digits(value), exact_digits(bounds)) {
        return Some([decimal::power(other), decimal::power(own)]);
    }
    let is_alike = std::mem::discriminant(&value.kind) == std::mem::discriminant(&bounds.kind);
    (value.is_temporal() && is_alike)
        .then(|| [bounds, value].map(|it| it.units_per_second().into()))
}

/// Turns each range into the least and the greatest stored number that it holds.
fn exact(call: &Call, sarg: &Sarg, of: &SqlType, factors: [i128; 2]) -> Result<Contains> {
    let [divisor, factor] = factors.map(i256::from_i128);
    // The greatest number that is below a bound, or is the bound if that counts.
    let last_below = |value: &Literal, counts: bool| -> Result<i256> {
        let array = to_array(value, of)?;
        let number = i128::values(&array).map(|it| it[0]);
        let number = number.or_else(|| i64::values(&array).map(|it| it[0].into()));
        let number =
            number.filter(|_| array.is_valid(0)).ok_or_else(|| refuse("a bound is null"))?;
        let most = i256::from_i128(number) * factor - i256::from(i32::from(!counts));
        Ok(most / divisor - i256::from(i32::from((most % divisor).is_negative())))
    };
    let mut ranges = Vec::new();
    for [lower, upper] in &sarg.ranges {
        let first = |it: &Bound| last_below(&it.value, !it.is_included).map(|it| it + i256::ONE);
        let last = |it: &Bound| last_below(&it.value, it.is_included);
        ranges.push([
            lower.as_ref().map_or(Ok(i256::MIN), first)?,
            upper.as_ref().map_or(Ok(i256::MAX), last)?,
        ]);
    }
    Ok(match call.operand(0).view_type()?.primitive_width() {
        Some(16) => in_ranges(&ranges, [i128::MIN, i128::MAX]),
        Some(8) => in_ranges(&ranges, [i64::MIN, i64::MAX]),
        _ => in_ranges(&ranges, [i32::MIN, i32::MAX]),
    })
}

fn in_ranges<T>(ranges: &[[i256; 2]], limits: [T; 2]) -> Contains
where
    T: Number + Ord + Into<i128> + TryFrom<i128>,
{
    let [least, most] = limits.map(|it| i256::from_i128(it.into()));
    let narrow = |it: i256| T::try_from(it.to_i128()?).ok();
    let within = |&[from, to]: &[i256; 2]| narrow(from.max(least)).zip(narrow(to.min(most)));
    let mut ranges: Vec<_> = ranges.iter().filter_map(within).filter(|it| it.0 <= it.1).collect();
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| (next.0 <= kept.1).then(|| kept.1 = kept.1.max(next.1)).is_some());
    Box::new(move |it| {
        let (values, rows) = (it.numbers::<T>(0)?, it.rows());
        if ranges.len() > FEW_RANGES {
            return Ok(test(&values, rows, |value| {
                ranges
                    .get(ranges.partition_point(|it| it.1 < value))
                    .is_some_and(|it| it.0 <= value)
            }));
        }
        let each =
            ranges.iter().map(|&(from, to)| test(&values, rows, |it| (from <= it) & (it <= to)));
        Ok(each.reduce(|a, b| &a | &b).unwrap_or_else(|| repeated(false, rows)))
    })
}

/// The single values that are in the set, or else, with `true`, those that are not.
fn points(sarg: &Sarg) -> Option<(Vec<&Literal>, bool)> {
    fn point<'a>(a: &'a Option<Bound>, b: &Option<Bound>, included: bool) -> Option<&'a Literal> {
        a.as_ref().filter(|it| a == b && it.is_included == included).map(|it| &it.value)
    }
    let ranges = &sarg.ranges;
    if let Some(points) = ranges.iter().map(|[a, b]| point(a, b, true)).collect() {
        return Some((points, false));
    }
    let gaps = ranges.windows(2).map(|pair| point(&pair[0][1], &pair[1][0], false));
    let is_open = ranges.first()?[0].is_none() && ranges.last()?[1].is_none();
    gaps.collect::<Option<_>>().filter(|_| is_open).map(|points| (points, true))
}

fn among(call: &mut Call, points: &[&Literal], of: &SqlType, is_negated: bool) -> Result<Contains> {
    let common = &common_type(call.operand(0), of)?;
    call.cast(0, common)?;
    let value = |point: &&Literal| -> Result<ArrayRef> {
        let cast = call.node("CAST", vec![Node::constant(to_array(point, of)?, of)?], common)?;
        cast.as_constant().cloned().ok_or_else(|| refuse("a value does not fit the operand's type"))
    };
    let mut values = points.iter().map(value).collect::<Result<Vec<_>>>()?;
    values.push(new_empty_array(&common.view_type()?));
    let values = concat(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
    let (order, mut sorted) = (ordering(&values, &values)?, Vec::from_iter(0..values.len()));
    sorted.sort_by(|&a, &b| order(a, b));
    drop(order);
    Ok(Box::new(move |it| {
        let needles = it.get(0);
        let order = ordering(&values, &needles.array)?;
        Ok(BooleanBuffer::collect_bool(it.rows(), |row| {
            sorted.binary_search_by(|&at| order(at, needles.index(row))).is_ok() != is_negated
        }))
    }))
}

fn common_type(value: &SqlType, bounds: &SqlType) -> Result<SqlType> {
    use TypeKind::*;
    Ok(match (&value.kind, &bounds.kind) {
        (Null, _) => bounds.clone(),
        (a, b) if a == b => value.clone(),
        (Float | Double, Decimal(..)) => Double.into(),
        _ if value.is_numeric() && bounds.is_numeric() => promoted(value, bounds),
        _ if value.is_text() && bounds.is_text() => TypeKind::STRING.into(),
        _ if value.is_binary() && bounds.is_binary() => TypeKind::BYTES.into(),
        (Timestamp(a) | TimestampLtz(a), Timestamp(b) | TimestampLtz(b)) => {
            TimestampLtz(*a.max(b)).into()
        }
        _ => return Err(incomparable()),
    })
}

/// Spells the ranges out as comparisons of one column.
fn compared(call: &Call, sarg: &Sarg, of: &SqlType) -> Result<Contains> {
    let boolean = &TypeKind::Boolean.into();
    let mut ranges = Vec::new();
    for bounds in &sarg.ranges {
        let mut tests = vec![Node::constant(to_array(&Literal::Boolean(true), boolean)?, boolean)?];
        for (bound, names) in bounds.iter().zip([[">", ">="], ["<", "<="]]) {
            let Some(Bound { value, is_included }) = bound else { continue };
            let pair =
                [Node::column(0, call.operand(0))?, Node::constant(to_array(value, of)?, of)?];
            tests.push(call.node(names[usize::from(*is_included)], pair.into(), boolean)?);
        }
        ranges.push(call.node("AND", tests, boolean)?);
    }
    let any = call.node("OR", ranges, boolean)?;
    Ok(Box::new(move |it| {
        let answers = any.evaluate(&Scope::new(&[it.column(0)?], it.rows(), it.now()))?;
        Ok(rows_with(true, &answers, it.rows()))
    }))
}

//! Comparisons of values whose types may differ, and `GREATEST` and `LEAST`.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::{BooleanBuffer, i256};
use arrow_schema::DataType;
use arrow_select::interleave::interleave;

use super::conform::without;
use super::kernel::*;
use super::number::{decimal, exact_digits, promoted};
use crate::column::Lists;
use crate::error::Error;

pub(super) const FUNCTIONS: &[(&str, Bind)] = &[
    ("=", |call| compare(call, Relation::Equal)),
    ("<>", |call| compare(call, Relation::Unequal)),
    ("<", |call| compare(call, Relation::Less)),
    ("<=", |call| compare(call, Relation::LessOrEqual)),
    (">", |call| compare(call, Relation::Greater)),
    (">=", |call| compare(call, Relation::GreaterOrEqual)),
    ("IS DISTINCT FROM", |call| distinct(call, true)),
    ("IS NOT DISTINCT FROM", |call| distinct(call, false)),
    ("GREATEST", |call| extreme(call, Ordering::Greater)),
    ("LEAST", |call| extreme(call, Ordering::Less)),
];

#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Equal,
    Unequal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Relation {
    fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::Unequal)
    }

    #[inline]
    fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }

    /// Floats compare as in IEEE 754.
    fn of_numbers<T: Number>(self, a: &[T], b: &[T], rows: usize) -> BooleanBuffer {
        let pair =
            if matches!(self, Self::Greater | Self::GreaterOrEqual) { [b, a] } else { [a, b] };
        match self {
            Self::Equal => test_pairs(pair, rows, |a, b| a == b),
            Self::Unequal => !&Self::Equal.of_numbers(a, b, rows),
            Self::Less | Self::Greater => test_pairs(pair, rows, |a, b| a < b),
            Self::LessOrEqual | Self::GreaterOrEqual => test_pairs(pair, rows, |a, b| a <= b),
        }
    }
}

pub(super) fn incomparable() -> Error {
    refuse("values of these types cannot be compared")
}

/// The answer for each row. Where an operand is null it is arbitrary.
type Test = Box<dyn Fn(&Operands) -> Result<BooleanBuffer> + Send + Sync>;

fn compare(call: &mut Call, relation: Relation) -> Result<Kernel> {
    let test = bind_test(call, relation)?;
    kernel(move |it| it.booleans(test(it)?)).map(Kernel::total)
}

fn distinct(call: &mut Call, wanted: bool) -> Result<Kernel> {
    let equal = bind_test(call, Relation::Equal)?;
    let kernel = kernel(move |it| {
        let valid = |at| it.get(at).nulls(it.rows()).map(|nulls| nulls.into_inner());
        let [left, right] = [0, 1].map(|at| valid(at).unwrap_or_else(|| repeated(true, it.rows())));
        let same = &(&equal(it)? & &(&left & &right)) | &!&(&left | &right);
        Ok(Arc::new(BooleanArray::new(if wanted { !&same } else { same }, None)))
    });
    kernel.map(Kernel::total)
}

fn bind_test(call: &mut Call, relation: Relation) -> Result<Test> {
    use TypeKind::*;
    call.arity(2..=2)?;
    let (left, right) = (&call.operand(0).clone(), &call.operand(1).clone());
    let is_point =
        |it: &SqlType| matches!(it.kind, Date | Time(_) | Timestamp(_) | TimestampLtz(_));
    match (&left.kind, &right.kind) {
        (Null, _) | (_, Null) => Ok(Box::new(|it| Ok(repeated(false, it.rows())))),
        _ if left.is_numeric() && right.is_numeric() => bind_numbers(call, relation, left, right),
        (Timestamp(_), Timestamp(_)) | (TimestampLtz(_), TimestampLtz(_)) => {
            Ok(timestamps(relation, [left, right].map(SqlType::units_per_second)))
        }
        // The one with fewer digits is cast, or else the left one.
        (Timestamp(a) | TimestampLtz(a), Timestamp(b) | TimestampLtz(b)) => {
            call.unify(if a > b { left } else { right })?;
            Ok(numbers::<i64>(relation))
        }
        (Date, Date) | (Time(_), Time(_)) | (YearMonthInterval, YearMonthInterval) => {
            Ok(numbers::<i32>(relation))
        }
        (DayTimeInterval, DayTimeInterval) => Ok(numbers::<i64>(relation)),
        (Boolean, Boolean) => Ok(by_ordering(relation)),
        _ if left.is_text() && right.is_text() || left.is_binary() && right.is_binary() => {
            Ok(strings(relation))
        }
        _ if is_point(left) && right.is_text() || left.is_text() && is_point(right) => {
            let (text, time) = if left.is_text() { (0, right) } else { (1, left) };
            call.wrap(text, if call.is_constant(text) { "CAST" } else { "TRY_CAST" }, time)?;
            bind_test(call, relation)
        }
        (Array(_), Array(_)) | (Row(_), Row(_)) if relation.is_equality() => {
            Ok(by_ordering(relation))
        }
        _ => Err(incomparable()),
    }
}

fn bind_numbers(call: &mut Call, relation: Relation, a: &SqlType, b: &SqlType) -> Result<Test> {
    if let (Some(a), Some(b)) = (exact_digits(a), exact_digits(b))
        && call.types().any(SqlType::is_decimal)
    {
        let scale = a.1.max(b.1);
        let precision = (a.0 - a.1).max(b.0 - b.1) + scale;
        if precision > decimal::MAX_DIGITS {
            return Ok(scaled(relation, [a, b].map(|it| decimal::power(scale - it.1))));
        }
        for (index, own) in [a, b].into_iter().enumerate() {
            if own.1 < scale || !call.operand(index).is_decimal() {
                call.cast(index, &TypeKind::Decimal(precision, scale).into())?;
            }
        }
        return Ok(numbers::<i128>(relation));
    }
    if a.is_decimal() || b.is_decimal() {
        // Against a decimal, NaN is the greatest float, and -0.0 is less than 0.
        return call.unify(&TypeKind::Double.into()).map(|()| by_ordering(relation));
    }
    let common = promoted(a, b);
    call.unify(&common)?;
    Ok(match common.kind {
        TypeKind::Int => numbers::<i32>(relation),
        TypeKind::BigInt => numbers::<i64>(relation),
        TypeKind::Float => numbers::<f32>(relation),
        _ => numbers::<f64>(relation),
    })
}

fn numbers<T: Number>(relation: Relation) -> Test {
    Box::new(move |it| Ok(relation.of_numbers::<T>(&it.numbers(0)?, &it.numbers(1)?, it.rows())))
}

/// Decimals that may not fit in 38 digits at one scale.
fn scaled(relation: Relation, factors: [i128; 2]) -> Test {
    Box::new(move |it| {
        let wide = |value, side: usize| i256::from_i128(value) * i256::from_i128(factors[side]);
        let pair = [&*it.numbers::<i128>(0)?, &*it.numbers::<i128>(1)?];
        Ok(test_pairs(pair, it.rows(), |a, b| relation.holds(wide(a, 0).cmp(&wide(b, 1)))))
    })
}

fn timestamps(relation: Relation, units_per_second: [i64; 2]) -> Test {
    let finest = units_per_second[0].max(units_per_second[1]);
    let factors = units_per_second.map(|units| finest / units);
    Box::new(move |it| {
        let (left, right) = (it.numbers::<i64>(0)?, it.numbers::<i64>(1)?);
        let rows = it.rows();
        Ok(match (&*left, &*right, factors) {
            (_, _, [1, 1]) => relation.of_numbers(&left, &right, rows),
            (_, &[b], [1, by]) if b.checked_mul(by).is_some() => {
                relation.of_numbers(&left, &[b * by], rows)
            }
            _ => test_pairs([&left, &right], rows, |a, b| {
                let [a, b] =
                    [(a, 0), (b, 1)].map(|(it, at)| i128::from(it) * i128::from(factors[at]));
                relation.holds(a.cmp(&b))
            }),
        })
    })
}

fn strings(relation: Relation) -> Test {
    Box::new(move |it| {
        let (a, b) = (it.get(0), it.get(1));
        let (left, right) = (values::<&[u8]>(&a.array)?, values::<&[u8]>(&b.array)?);
        let pair = |row| (left.value(a.index(row)), right.value(b.index(row)));
        Ok(match relation.is_equality() {
            true => BooleanBuffer::collect_bool(it.rows(), |row| {
                let (a, b) = pair(row);
                (a == b) == (relation == Relation::Equal)
            }),
            false => BooleanBuffer::collect_bool(it.rows(), |row| {
                let (a, b) = pair(row);
                relation.holds(a.cmp(b))
            }),
        })
    })
}

fn by_ordering(relation: Relation) -> Test {
    Box::new(move |it| {
        let (left, right) = (it.get(0), it.get(1));
        let order = ordering(&left.array, &right.array)?;
        let holds = |row| relation.holds(order(left.index(row), right.index(row)));
        Ok(BooleanBuffer::collect_bool(it.rows(), holds))
    })
}

/// Gives null if any operand is.
fn extreme(call: &mut Call, wanted: Ordering) -> Result<Kernel> {
    call.arity(1..)?;
    call.unify(call.result())?;
    let kernel = kernel(move |it| {
        let mut best: ArrayRef = it.column(0)?;
        for other in (1..it.len()).map(|index| it.get(index)) {
            let order = ordering(&other.array, &best)?;
            let place = |row| match order(other.index(row), row) == wanted {
                true => (1, other.index(row)),
                false => (0, row),
            };
            let places: Vec<_> = (0..it.rows()).map(place).collect();
            drop(order);
            best = interleave(&[&best, &other.array], &places)?;
        }
        without(&best, it.nulls().as_ref())
    });
    kernel.map(Kernel::total)
}

/// Compares a row of one array with a row of another.
pub(super) type Order<'a> = Box<dyn Fn(usize, usize) -> Ordering + 'a>;

fn values<'a, T: Value<'a>>(array: &'a dyn Array) -> Result<T::Values> {
    T::values(array).ok_or_else(incomparable)
}

/// Java's `compareTo` for two arrays of one type. Null is least, NaN is greatest, and -0.0 is less
/// than 0.0. Lists and rows compare element by element. Maps have no order, and are refused.
pub(super) fn ordering<'a>(left: &'a dyn Array, right: &'a dyn Array) -> Result<Order<'a>> {
    let order: Order = match (left.data_type(), right.data_type()) {
        (DataType::List(_), DataType::List(_)) => {
            let (a, b) = Lists::of(left).zip(Lists::of(right)).ok_or_else(incomparable)?;
            let items = ordering(a.items, b.items)?;
            Box::new(move |i, j| {
                let (i, j) = (a.ranges.get(i), b.ranges.get(j));
                let lengths = i.len().cmp(&j.len());
                i.zip(j).map(|(i, j)| items(i, j)).find(|it| it.is_ne()).unwrap_or(lengths)
            })
        }
        (DataType::Struct(a), DataType::Struct(b)) if a.len() == b.len() => {
            let pairs = left.as_struct().columns().iter().zip(right.as_struct().columns());
            let fields = pairs.map(|(a, b)| ordering(a, b)).collect::<Result<Vec<_>>>()?;
            Box::new(move |i, j| {
                fields.iter().map(|it| it(i, j)).find(|it| it.is_ne()).unwrap_or(Ordering::Equal)
            })
        }
        (DataType::Decimal128(_, a), DataType::Decimal128(_, b)) if a == b => {
            let (a, b) = (values::<i128>(left)?, values::<i128>(right)?);
            Box::new(move |i, j| a[i].cmp(&b[j]))
        }
        (a, b) if a != b => return Err(incomparable()),
        (DataType::Null, _) => Box::new(|_, _| Ordering::Equal),
        (DataType::Boolean, _) => {
            let (a, b) = (values::<bool>(left)?, values::<bool>(right)?);
            Box::new(move |i, j| a.value(i).cmp(&b.value(j)))
        }
        (DataType::Utf8View | DataType::BinaryView, _) => {
            let (a, b) = (values::<&[u8]>(left)?, values::<&[u8]>(right)?);
            Box::new(move |i, j| a.value(i).cmp(b.value(j)))
        }
        (DataType::Float32 | DataType::Float64, _) => {
            let (a, b) = (values::<f64>(left)?, values::<f64>(right)?);
            let one_nan = |it: f64| if it.is_nan() { f64::NAN.abs() } else { it };
            Box::new(move |i, j| one_nan(a[i]).total_cmp(&one_nan(b[j])))
        }
        _ => {
            let (a, b) = (values::<i64>(left)?, values::<i64>(right)?);
            Box::new(move |i, j| a[i].cmp(&b[j]))
        }
    };
    if left.null_count() + right.null_count() == 0 {
        return Ok(order);
    }
    Ok(Box::new(move |i, j| match (left.is_valid(i), right.is_valid(j)) {
        (true, true) => order(i, j),
        (a, b) => a.cmp(&b),
    }))
}

//! COUNT, SUM, $SUM0 and AVG: the calls whose state is one plain value of their group.

use std::hint::select_unpredictable;

use arrow_schema::{DataType, FieldRef};
use bytemuck::{Pod, Zeroable};

use super::accumulator::{Accumulator, Column, with_results};
use super::call_spec::Function;
use super::decimal::Decimal;
use super::shortcuts::{Reach, Shortcut};
use super::welford::Welford;
use crate::error::Result;
use crate::operator::output::{Output, Source};
use crate::state::group::{Group, GroupRef, Span, Update};
use crate::state::{KeyIndex, Row, Scalar, Table, Value, ValueFormats, narrowed, sign_extended};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Total {
    /// Null for no values.
    Sum,
    /// 0 for no values.
    Sum0,
    Avg,
}

pub(super) trait SumFunction: Copy + Send + 'static {
    /// It is all zeros for no values.
    type State: Pod;
    type Result: Scalar;

    /// Adds a value with a sign of 1, retracts it with -1, and ignores it with 0. A count of values goes
    /// below 0 where some are retracted that never came.
    fn apply(self, state: &mut Self::State, value: Row, sign: i64);

    fn merge(self, state: &mut Self::State, other: Self::State);

    fn result(self, state: Self::State) -> Option<Self::Result>;

    /// Only a sum that is the same in any order has [`Shortcut::Blocks`].
    fn shortcut(self) -> Shortcut;

    fn reach(self, _state: Self::State) -> Reach {
        Reach::EMPTY
    }
}

#[derive(Clone, Copy)]
struct Count;

impl SumFunction for Count {
    type State = i64;
    type Result = u64;

    #[inline(always)]
    fn apply(self, values: &mut i64, _: Row, sign: i64) {
        *values = values.wrapping_add(sign);
    }

    #[inline(always)]
    fn merge(self, values: &mut i64, other: i64) {
        *values = values.wrapping_add(other);
    }

    #[inline(always)]
    fn result(self, values: i64) -> Option<u64> {
        Some(values as u64)
    }

    fn shortcut(self) -> Shortcut {
        Shortcut::Blocks
    }
}

/// Sums in 64 bits. As in Java, the sum wraps around, and the result is cut to the column's width.
#[derive(Clone, Copy)]
struct Integer<const DIVIDES: bool> {
    is_null_for_none: bool,
    unused_bits: u32,
}

/// SUM of BIGINTs, which is common enough for loops in which these settings are constants.
#[derive(Clone, Copy)]
struct BigintSum;

impl BigintSum {
    const SUM: Integer<false> = Integer { is_null_for_none: true, unused_bits: 0 };
}

impl SumFunction for BigintSum {
    type State = IntegerSum;
    type Result = u64;

    #[inline(always)]
    fn apply(self, state: &mut IntegerSum, value: Row, sign: i64) {
        Self::SUM.apply(state, value, sign);
    }

    #[inline(always)]
    fn merge(self, state: &mut IntegerSum, other: IntegerSum) {
        Self::SUM.merge(state, other);
    }

    #[inline(always)]
    fn result(self, state: IntegerSum) -> Option<u64> {
        Self::SUM.result(state)
    }

    fn shortcut(self) -> Shortcut {
        Self::SUM.shortcut()
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct IntegerSum {
    values: i64,
    sum: i64,
}

impl<const DIVIDES: bool> SumFunction for Integer<DIVIDES> {
    type State = IntegerSum;
    type Result = u64;

    #[inline(always)]
    fn apply(self, state: &mut IntegerSum, value: Row, sign: i64) {
        let value = sign_extended(value.bits(), self.unused_bits);
        self.merge(state, IntegerSum { values: sign, sum: value.wrapping_mul(sign) });
    }

    #[inline(always)]
    fn merge(self, state: &mut IntegerSum, other: IntegerSum) {
        (state.values, state.sum) =
            (state.values.wrapping_add(other.values), state.sum.wrapping_add(other.sum));
    }

    #[inline(always)]
    fn result(self, IntegerSum { values, sum }: IntegerSum) -> Option<u64> {
        let result = if DIVIDES && values != 0 { sum.wrapping_div(values) } else { sum };
        let is_null = self.is_null_for_none & (values == 0);
        select_unpredictable(is_null, None, Some(narrowed(result, self.unused_bits)))
    }

    fn shortcut(self) -> Shortcut {
        Shortcut::Blocks
    }
}

/// Keeps its sum as a double, which holds every float.
#[derive(Clone, Copy)]
struct Float {
    total: Total,
    single: bool,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FloatSum {
    values: i64,
    sum: f64,
    has_started: u64,
}

impl Float {
    #[inline(always)]
    fn adds_singles(self) -> bool {
        self.single && self.total != Total::Avg
    }

    #[inline(always)]
    fn add(self, a: f64, b: f64) -> f64 {
        if self.adds_singles() { (a as f32 + b as f32).into() } else { a + b }
    }
}

impl SumFunction for Float {
    type State = FloatSum;
    type Result = u64;

    #[inline(always)]
    fn apply(self, state: &mut FloatSum, value: Row, sign: i64) {
        let value = if self.single {
            f32::from_bits(value.bits() as u32).into()
        } else {
            f64::from_bits(value.bits())
        };
        let sum = match sign {
            0 => return,
            // SUM starts from its first value, not from 0, which would lose the sign of -0.0.
            1 if self.total == Total::Sum && state.has_started == 0 => value,
            _ => self.add(state.sum, select_unpredictable(sign < 0, -value, value)),
        };
        *state = FloatSum { values: state.values.wrapping_add(sign), sum, has_started: 1 };
    }

    #[inline(always)]
    fn merge(self, state: &mut FloatSum, other: FloatSum) {
        if state.has_started == 0 {
            *state = other;
        } else if other.has_started != 0 {
            (state.values, state.sum) =
                (state.values.wrapping_add(other.values), self.add(state.sum, other.sum));
        }
    }

    #[inline(always)]
    fn result(self, FloatSum { values, sum, .. }: FloatSum) -> Option<u64> {
        let result = match self.total {
            Total::Sum | Total::Avg if values == 0 => return None,
            Total::Avg => sum / values as f64,
            Total::Sum | Total::Sum0 => sum,
        };
        Some(if self.single { (result as f32).to_bits().into() } else { result.to_bits() })
    }

    fn shortcut(self) -> Shortcut {
        Shortcut::ExactBlocks
    }

    /// Multiples of a power of two add up exactly, until their sum has more bits than the type holds.
    fn reach(self, FloatSum { sum, .. }: FloatSum) -> Reach {
        let (magnitude, bits) = (sum.abs(), sum.abs().to_bits());
        let lowest_bit = match bits.trailing_zeros() {
            u64::BITS => return Reach::EMPTY,
            zeros if zeros >= f64::MANTISSA_DIGITS - 1 => magnitude,
            _ => magnitude - f64::from_bits(bits & (bits - 1)),
        };
        let room = match self.adds_singles() {
            true => (lowest_bit * f64::from(1 << f32::MANTISSA_DIGITS)).min(f32::MAX.into()),
            false => lowest_bit * (1u64 << f64::MANTISSA_DIGITS) as f64,
        };
        Reach { magnitude, room }
    }
}

/// Declares the state of a call under a name, for values of a column, and makes its accumulator.
pub(super) type DeclareSum =
    Box<dyn FnOnce(&mut ValueFormats, String, &FieldRef, Source) -> Box<dyn Accumulator>>;

/// That of a call, and its result type. Gives nothing unless the call is a count, or a sum of a type that can
/// be summed.
pub(super) fn of_call(function: Function, operand: &DataType) -> Option<(DeclareSum, DataType)> {
    use DataType::*;
    fn declare(function: impl SumFunction) -> DeclareSum {
        Box::new(move |values, name, field, source| {
            Box::new(Sum { function, state: values.add_of(name, field), source })
        })
    }
    let total = match function {
        Function::Count => return Some((declare(Count), Int64)),
        Function::WelfordM2 if operand == &Float64 => return Some((declare(Welford), Float64)),
        Function::Sum => Total::Sum,
        Function::Sum0 => Total::Sum0,
        Function::Avg => Total::Avg,
        _ => return None,
    };
    let declared = match *operand {
        Int64 if total == Total::Sum => declare(BigintSum),
        Int8 | Int16 | Int32 | Int64 => {
            let (is_null_for_none, unused_bits) =
                (total != Total::Sum0, 64 - 8 * operand.primitive_width()? as u32);
            match total {
                Total::Avg => declare(Integer::<true> { is_null_for_none, unused_bits }),
                _ => declare(Integer::<false> { is_null_for_none, unused_bits }),
            }
        }
        Float32 | Float64 => declare(Float { total, single: operand == &Float32 }),
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s)
            if p <= 38 && (0..=38).contains(&s) =>
        {
            let (decimal, result) = Decimal::new(total, p, s);
            return Some((declare(decimal), result));
        }
        _ => return None,
    };
    Some((declared, operand.clone()))
}

/// How many BIGINT columns the state of such a call takes in a partial row.
pub(super) fn partial_columns(function: Function, operand: &DataType) -> usize {
    let bytes = match operand {
        _ if function == Function::Count => size_of::<i64>(),
        _ if operand.is_integer() => size_of::<IntegerSum>(),
        _ if operand.is_floating() => size_of::<FloatSum>(),
        _ => size_of::<<Decimal as SumFunction>::State>(),
    };
    bytes / size_of::<u64>()
}

struct Sum<F: SumFunction> {
    function: F,
    state: Value<F::State>,
    source: Source,
}

impl<F: SumFunction> Sum<F> {
    /// Applies a column, and shows `visit` each update's number with the state before and after it. Nothing
    /// branches on a row, since its filter, its kind and the end of its group are as good as random.
    #[inline(always)]
    fn apply_column(
        &self,
        table: &mut Table,
        column: Column,
        mut visit: impl FnMut(usize, F::State, F::State),
    ) {
        let (function, mut states) = (self.function, table.column(self.state));
        column.specialize(
            #[inline(always)]
            |column, size| {
                let values = column.values.view(size);
                for (index, &update @ Update { row, key, retracts, ends_group }) in
                    column.updates.iter().enumerate()
                {
                    let (value, state) = (values.get(row as usize), states.at(key));
                    let counts = !value.is_null() & column.passes(update);
                    let (before, mut after) = (*state, *state);
                    let sign = select_unpredictable(counts, 1 - 2 * i64::from(retracts), 0);
                    function.apply(&mut after, value, sign);
                    *state = select_unpredictable(ends_group, F::State::zeroed(), after);
                    visit(index, before, *state);
                }
            },
        );
    }
}

impl<F: SumFunction> Accumulator for Sum<F> {
    fn accumulate(&self, group: &mut Group, value: Row) -> bool {
        self.function.apply(&mut group[self.state], value, 1);
        true
    }

    fn retract(&self, group: &mut Group, value: Row) -> bool {
        self.function.apply(&mut group[self.state], value, -1);
        true
    }

    fn merge(&self, group: &mut Group, other: GroupRef) {
        self.function.merge(&mut group[self.state], other[self.state]);
    }

    fn add_up_values(&self, total: &mut Group, slices: Span) -> bool {
        let function = self.function;
        total[self.state] = slices.fold(self.state, F::State::zeroed(), |mut sum, slice| {
            function.merge(&mut sum, slice);
            sum
        });
        true
    }

    fn shortcut(&self) -> Shortcut {
        self.function.shortcut()
    }

    fn reach(&self, slice: GroupRef) -> Reach {
        self.function.reach(slice[self.state])
    }

    fn merge_state(&self, group: &mut Group, state: Row) {
        self.function.merge(&mut group[self.state], state.plain());
    }

    fn clear(&self, group: &mut Group) {
        group[self.state] = F::State::zeroed();
    }

    fn result(&self, group: GroupRef, out: &mut Output) -> Result<()> {
        out.copy_scalar(self.source, self.function.result(group[self.state]));
        Ok(())
    }

    fn sources(&self) -> Vec<Source> {
        vec![self.source]
    }

    fn update_all(&self, table: &mut Table, column: Column) {
        self.apply_column(table, column, |_, _, _| {});
    }

    fn update_each(&self, table: &mut Table, column: Column, out: &mut Output) -> Result<()> {
        let function = self.function;
        with_results!(F::Result, column, out.copies(self.source), |visit| self.apply_column(
            table,
            column,
            #[inline(always)]
            |index, before, after| visit(index, [function.result(before), function.result(after)]),
        ));
        Ok(())
    }

    fn results(&self, table: &mut Table, keys: &[KeyIndex], out: &mut Output) -> Result<()> {
        let (results, mut states) = (
            out.copies(self.source).extend_scalars::<F::Result>(keys.len()),
            table.column(self.state),
        );
        for (result, &key) in results.iter_mut().zip(keys) {
            *result = Scalar::row(self.function.result(*states.at(key)));
        }
        Ok(())
    }
}

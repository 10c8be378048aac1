//! Sums and averages of decimals, with Flink's result types, overflow and rounding.

use arrow_buffer::i256;
use arrow_schema::DataType;
use bytemuck::{Pod, Zeroable};

use super::shortcuts::{Reach, Shortcut};
use super::sums::{SumFunction, Total};
use crate::state::Row;

const MAX_DIGITS: u8 = 38;
const LIMIT: u128 = 10u128.pow(MAX_DIGITS as u32);
/// No count of values with up to this many digits has a sum that overflows.
const SHORT_DIGITS: u8 = 18;
/// An average has at least this many digits after the point.
const MIN_AVG_SCALE: i8 = 6;

#[derive(Clone, Copy)]
pub(super) struct Decimal {
    total: Total,
    /// How many more digits the result has after the point than the values.
    extra_scale: u32,
    may_overflow: bool,
}

impl Decimal {
    /// The function for values of this precision and scale, and its result type.
    pub fn new(total: Total, precision: u8, scale: i8) -> (Self, DataType) {
        let result_scale = if total == Total::Avg { scale.max(MIN_AVG_SCALE) } else { scale };
        let (extra_scale, may_overflow) = ((result_scale - scale) as u32, precision > SHORT_DIGITS);
        (Self { total, extra_scale, may_overflow }, DataType::Decimal128(MAX_DIGITS, result_scale))
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct DecimalSum {
    values: i64,
    low: u64,
    high: i64,
    has_overflowed: u64,
}

impl DecimalSum {
    fn sum(self) -> i128 {
        i128::from(self.high) << 64 | i128::from(self.low)
    }

    fn set(&mut self, sum: Option<i128>) {
        let sum = sum.filter(|sum| sum.unsigned_abs() < LIMIT);
        let known = sum.unwrap_or(0);
        (self.low, self.high, self.has_overflowed) =
            (known as u64, (known >> 64) as i64, sum.is_none().into());
    }
}

/// A sum of more than 38 digits is null. As in Flink, SUM then starts again from the next value,
/// while $SUM0 and AVG stay null until their group empties.
impl SumFunction for Decimal {
    type State = DecimalSum;
    type Result = i128;

    #[inline]
    fn apply(self, state: &mut DecimalSum, value: Row, sign: i64) {
        state.values = state.values.wrapping_add(sign);
        if sign != 0 && (state.has_overflowed == 0 || self.total == Total::Sum) {
            let (old, value) = (state.sum(), value.decimal());
            state.set(if sign < 0 { old.checked_sub(value) } else { old.checked_add(value) });
        }
    }

    #[inline]
    fn merge(self, state: &mut DecimalSum, other: DecimalSum) {
        state.values = state.values.wrapping_add(other.values);
        // Flink's SUM would skip the null, and so leave out all values of the other state.
        let is_known = state.has_overflowed == 0 && other.has_overflowed == 0;
        state.set(state.sum().checked_add(other.sum()).filter(|_| is_known));
    }

    #[inline]
    fn result(self, state: DecimalSum) -> Option<i128> {
        match self.total {
            _ if state.has_overflowed != 0 => None,
            Total::Sum | Total::Avg if state.values == 0 => None,
            Total::Avg => average(state.sum(), state.values, self.extra_scale),
            Total::Sum | Total::Sum0 => Some(state.sum()),
        }
    }

    fn shortcut(self) -> Shortcut {
        if self.may_overflow { Shortcut::ExactBlocks } else { Shortcut::Blocks }
    }

    /// Half of the limit leaves room for the rounding of the magnitudes.
    fn reach(self, state: DecimalSum) -> Reach {
        Reach { magnitude: state.sum().unsigned_abs() as f64, room: (LIMIT / 2) as f64 }
    }
}

/// Flink rounds a quotient half up twice: to 38 significant digits, then to the result's scale.
fn average(sum: i128, values: i64, extra_scale: u32) -> Option<i128> {
    let (factor, divisor) = (10u128.pow(extra_scale), u128::from(values.unsigned_abs()));
    let (quotient, rest) = match sum.unsigned_abs().checked_mul(factor) {
        Some(dividend) => (dividend / divisor, dividend % divisor),
        None => {
            let [sum, factor, divisor] =
                [sum.unsigned_abs(), factor, divisor].map(|n| i256::from_parts(n, 0));
            let dividend = sum * factor;
            ((dividend / divisor).to_i128()? as u128, (dividend % divisor).as_i128() as u128)
        }
    };
    let digits = quotient.checked_ilog10().map_or(0, |log| log + 1);
    let spare_digits = u32::from(MAX_DIGITS).checked_sub(digits)?;
    // The first rounding lifts a fraction that is within half of its last digit of one half.
    let below_half = divisor.saturating_sub(2 * rest);
    let lifted = spare_digits > 0
        && below_half.checked_mul(10u128.pow(spare_digits)).is_some_and(|gap| gap <= divisor);
    let rounded = quotient + u128::from(below_half == 0 || lifted);
    (rounded < LIMIT)
        .then(|| if (sum < 0) != (values < 0) { -(rounded as i128) } else { rounded as i128 })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The right sides are from Java: `divide` with 38 digits and HALF_UP, then `setScale`.
    #[test]
    fn an_average_is_rounded_twice() {
        let big = 10i128.pow(36);
        assert_eq!(average(2, 3, 6), Some(666_667));
        assert_eq!(average(-1, 2, 0), Some(-1));
        assert_eq!(average(1, -3, 2), Some(-33));
        assert_eq!(average(11 * big + 5, 11, 0), Some(big + 1));
        assert_eq!(average(11 * (big / 10) + 5, 11, 0), Some(big / 10));
        assert_eq!(average(50 * big, 1_000_000, 6), Some(50 * big));
        assert_eq!(average(50 * big, 3, 6), None);
    }
}

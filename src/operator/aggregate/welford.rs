//! The sum of squared deviations from the mean, from which Flink 2 takes variances. Welford's method
//! keeps it beside the running mean.

use bytemuck::{Pod, Zeroable};

use super::shortcuts::Shortcut;
use super::sums::SumFunction;
use crate::state::Row;

#[derive(Clone, Copy)]
pub(super) struct Welford;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Moments {
    /// While it is not positive, the other two are 0.
    values: i64,
    mean: f64,
    squares: f64,
}

impl SumFunction for Welford {
    type State = Moments;
    type Result = u64;

    fn apply(self, state: &mut Moments, value: Row, sign: i64) {
        let values = state.values.wrapping_add(sign);
        if values <= 0 {
            *state = Moments { values, ..Moments::zeroed() };
        } else if sign != 0 {
            let (value, sign) = (f64::from_bits(value.bits()), sign as f64);
            let deviation = value - state.mean;
            let mean = state.mean + sign * deviation / values as f64;
            let squares = state.squares + sign * deviation * (value - mean);
            *state = Moments { values, mean, squares };
        }
    }

    fn merge(self, state: &mut Moments, other: Moments) {
        let values = state.values.wrapping_add(other.values);
        *state = if values <= 0 {
            Moments { values, ..Moments::zeroed() }
        } else if other.values <= 0 {
            Moments { values, ..*state }
        } else if state.values <= 0 {
            Moments { values, ..other }
        } else {
            let [own, others, all] = [state.values, other.values, values].map(|it| it as f64);
            let distance = other.mean - state.mean;
            let mean = state.mean + others / all * distance;
            let squares = state.squares + other.squares + own * others / all * distance * distance;
            Moments { values, mean, squares }
        };
    }

    fn result(self, Moments { values, squares, .. }: Moments) -> Option<u64> {
        // Rounding can leave it below 0 after a retraction.
        (values > 0).then(|| if squares < 0.0 { 0.0 } else { squares }.to_bits())
    }

    fn shortcut(self) -> Shortcut {
        Shortcut::None
    }
}

//! The joins, and what they share.

mod interval;
mod pairs;
mod regular;
mod temporal;
mod window;

pub(super) use interval::IntervalJoinSpec;
pub(super) use regular::JoinSpec;
use serde::{Deserialize, Serialize, Serializer};
pub(super) use temporal::TemporalJoinSpec;
pub(super) use window::WindowJoinSpec;

use super::effect::{Effect, Join, Rows};
use crate::error::{Error, Result};
use crate::state::{Columns, NullTest};

/// The inputs.
const LEFT: usize = 0;
const RIGHT: usize = 1;

/// The names of the two sides' lists in a snapshot.
const LIST_NAMES: [&str; 2] = ["left rows", "right rows"];

#[inline(always)]
fn other_side(side: usize) -> usize {
    LEFT + RIGHT - side
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum JoinType {
    #[default]
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

impl JoinType {
    fn effect(self) -> Effect {
        Effect::of(Rows::Joined(match self {
            Self::Inner => Join::Inner,
            Self::Left => Join::Left,
            Self::Right => Join::Right,
            Self::Full => Join::Full,
            Self::Semi | Self::Anti => Join::OfLeftRows { keys_are_equal: false },
        }))
    }

    /// Whether the output has no columns of the right side.
    #[inline(always)]
    fn emits_left_alone(self) -> bool {
        matches!(self, Self::Semi | Self::Anti)
    }

    fn output_sides(self) -> std::ops::Range<usize> {
        if self.emits_left_alone() { LEFT..RIGHT } else { LEFT..RIGHT + 1 }
    }

    /// Whether the rows of a side that have no match are emitted, padded with nulls.
    #[inline(always)]
    fn is_outer(self, side: usize) -> bool {
        self == Self::Full || self == [Self::Left, Self::Right][side]
    }
}

/// A spec's `null_safe`: for each key column, whether a null matches a null.
#[derive(Default, Deserialize)]
struct NullSafe(Vec<bool>);

/// Both ways of saying that no column is null-safe fit the same snapshots.
impl Serialize for NullSafe {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (if self.0.contains(&true) { &self.0[..] } else { &[] }).serialize(serializer)
    }
}

impl NullSafe {
    /// Tells the keys that match nothing.
    fn strict_nulls(&self, key: &Columns) -> Result<NullTest> {
        let (flags, key_count) = (self.0.len(), key.layout().fields().len());
        if flags != 0 && flags != key_count {
            let cause =
                format!("null_safe has {flags} entries, but there are {key_count} key columns");
            return Err(Error::invalid_argument(cause));
        }
        Ok(key
            .layout()
            .null_test((0..key_count).filter(|&column| self.0.get(column) != Some(&true))))
    }
}

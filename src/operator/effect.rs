//! What an operator does to the keys and the times of its rows, which the plan check follows.

use serde::{Deserialize, Serialize};

/// How the rows of an operator's output come from those of its input.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rows {
    /// Each is one of the input's, so a key of the input is still a key.
    Kept,
    /// Only the operator's own key tells them apart, if it has one.
    Regrouped,
    /// There is one for each key and window. The output ends with the window's columns.
    Windows {
        starts_differ: bool,
    },
    /// A row is emitted for each of its windows.
    WithWindows {
        may_overlap: bool,
    },
    Joined(Join),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Join {
    Inner,
    Left,
    Right,
    Full,
    /// Each left row is in at most one row of the output.
    OfLeftRows {
        keys_are_equal: bool,
    },
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Effect {
    pub rows: Rows,
    /// For each input, whether its rows may leave long after the watermark has passed them.
    pub holds_rows: [bool; 2],
    /// Whether the watermarks may be about a column that it computes.
    pub computes_times: bool,
    /// For each input, the field of the spec that claims a unique key.
    pub key_claims: [Option<String>; 2],
    /// For each input, the column with the end of the window that a row already belongs to.
    pub window_ends: [Option<String>; 2],
}

impl Effect {
    pub(super) fn of(rows: Rows) -> Self {
        let (holds_rows, key_claims, window_ends) = Default::default();
        Self { rows, holds_rows, computes_times: true, key_claims, window_ends }
    }
}

//! Tells whether a join is restored with the condition that it had. With another one, it would
//! retract rows that it never emitted, and leave others in the result.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// What a snapshot says about a condition, which is the host's code and cannot itself be saved.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::operator) enum SavedCondition {
    None,
    /// The spec has no `condition_text`.
    Unnamed,
    Text(String),
}

impl fmt::Display for SavedCondition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => f.write_str("no condition"),
            Self::Unnamed => f.write_str("a condition without a condition_text"),
            Self::Text(text) => write!(f, "the condition '{text:.200}'"),
        }
    }
}

pub(in crate::operator) struct ConditionCheck {
    text: Option<String>,
    allows_change: bool,
    /// Whether the host has set the callback, which it may do before or after a restore.
    pub has_callback: bool,
    /// The different conditions of the pieces that have been restored.
    restored: Vec<SavedCondition>,
}

impl ConditionCheck {
    pub fn new(text: Option<String>, allows_change: bool) -> Self {
        let text = text.filter(|text| !text.is_empty());
        Self { text, allows_change, has_callback: false, restored: Vec::new() }
    }

    pub fn own(&self) -> SavedCondition {
        match &self.text {
            Some(text) => SavedCondition::Text(text.clone()),
            None if self.has_callback => SavedCondition::Unnamed,
            None => SavedCondition::None,
        }
    }

    /// Refuses a piece before it is loaded, unless a callback that is still to come would fit it.
    pub fn check_piece(&self, saved: &SavedCondition) -> Result<()> {
        if *saved == SavedCondition::Unnamed { Ok(()) } else { self.check(saved) }
    }

    pub fn add_restored(&mut self, saved: SavedCondition) {
        if !self.restored.contains(&saved) {
            self.restored.push(saved);
        }
    }

    pub fn check_restored(&self) -> Result<()> {
        self.restored.iter().try_for_each(|saved| self.check(saved))
    }

    /// Refuses to join without the condition that the spec names.
    pub fn check_callback(&self) -> Result<()> {
        if self.text.is_some() && !self.has_callback {
            let cause = "the spec has a condition_text, but no join condition has been set";
            return Err(Error::invalid_argument(cause));
        }
        Ok(())
    }

    fn check(&self, saved: &SavedCondition) -> Result<()> {
        let own = self.own();
        let gains_text =
            matches!((saved, &own), (SavedCondition::Unnamed, SavedCondition::Text(_)));
        if *saved == own || gains_text || self.allows_change {
            return Ok(());
        }
        let cause = format!(
            "the snapshot's join has {saved}, but this one has {own}, and would retract rows that \
             it never emitted. Set allow_changed_condition to restore it all the same"
        );
        Err(Error::invalid_data(cause).with_detail("field", "condition_text"))
    }
}

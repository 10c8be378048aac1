//! What an accepted message turned out to be.

use crate::cdc::fault::{Decoded, Fault};

#[derive(Clone, Copy)]
pub enum MessageOutcome {
    Rows,
    Tombstone,
    /// DDL, a heartbeat, a marker or a logical message.
    NoRows,
    /// For another database or table.
    Filtered,
    /// Bad, in a way that an option allows.
    Skipped,
}

/// Skips or refuses a truncate. `at_source` says how else to avoid one.
pub fn truncate(skip: bool, at_source: &str) -> Decoded<MessageOutcome> {
    if skip {
        return Ok(MessageOutcome::NoRows);
    }
    Err(Fault::new(format!(
        "the table was truncated, and the message does not say which rows to retract; {at_source}, or \
         set the option \"truncate\": \"skip\" to go on with those rows kept"
    )))
}

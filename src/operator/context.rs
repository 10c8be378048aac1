//! What an operator's logic works with during a call: the output queue, counters, budget and time.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::condition::Answers;
use crate::column::TextCheck;
use crate::element::{StreamElement, StreamRecord, WatermarkStatus};
use crate::error::Result;
use crate::kind::Kinds;
use crate::state::Budget;

/// A call builds output at once until about this much waits, and the rest as it is pulled.
const EAGER_BYTES: usize = 4 << 20;
/// About what a record takes beyond its rows.
const RECORD_OVERHEAD: usize = 1 << 10;

/// So many rows are counted more quickly one by one than with vector instructions.
const FEW_ROWS: usize = 8;

/// What an operator has counted since it was made.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counters {
    /// Rows taken in, by kind.
    pub rows_in: [u64; 4],
    /// Rows emitted, by kind.
    pub rows_out: [u64; 4],
    /// Retractions of rows that were not there.
    pub dropped_retractions: u64,
    /// Retractions that a valid changelog never has.
    pub unmatched_retractions: u64,
    /// Rows at or before the watermark.
    pub late_rows: u64,
    /// The same on the versioned side of a temporal join.
    pub late_versions: u64,
    /// Rows older than their key's version.
    pub outdated_rows: u64,
}

impl Counters {
    /// Counts retractions of rows that a valid changelog would have brought before.
    #[inline]
    pub fn count_unmatched(&mut self, retractions: u64) {
        self.dropped_retractions += retractions;
        self.unmatched_retractions += retractions;
    }

    pub fn named(&self) -> Vec<(&'static str, u64)> {
        vec![
            ("rows_in_insert", self.rows_in[0]),
            ("rows_in_update_before", self.rows_in[1]),
            ("rows_in_update_after", self.rows_in[2]),
            ("rows_in_delete", self.rows_in[3]),
            ("rows_out_insert", self.rows_out[0]),
            ("rows_out_update_before", self.rows_out[1]),
            ("rows_out_update_after", self.rows_out[2]),
            ("rows_out_delete", self.rows_out[3]),
            ("dropped_retractions", self.dropped_retractions),
            ("late_rows", self.late_rows),
            ("unmatched_retractions", self.unmatched_retractions),
            ("late_versions", self.late_versions),
            ("outdated_rows", self.outdated_rows),
        ]
    }
}

/// Adds the rows of `record` to `counts`, by kind.
#[inline(always)]
pub(super) fn count_rows(counts: &mut [u64; 4], record: &StreamRecord) {
    match record.kinds() {
        Kinds::PerRow(codes) if codes.len() > FEW_ROWS => {
            let rows = record.kinds().count(codes.len());
            counts.iter_mut().zip(rows).for_each(|(total, rows)| *total += rows as u64);
        }
        Kinds::PerRow(codes) => codes.iter().for_each(|&code| counts[code as usize] += 1),
        same => counts[same.get(0) as usize] += record.num_rows() as u64,
    }
}

pub(super) struct Context {
    pub output: VecDeque<StreamElement>,
    /// About how many bytes have been built since the last call began, or the queue ran empty.
    built_bytes: usize,
    /// Whether the next record has taken long, and so counts as enough output.
    has_taken_long: bool,
    pub max_output_rows: usize,
    pub counters: Counters,
    pub budget: Budget,
    /// The inputs' combined watermark. While a watermark is checked, it is still the one before.
    pub watermark: i64,
    /// The processing time. It is known in every call of an operator that needs it.
    pub now: i64,
    /// The latest timer that was due when the last record came, if the operator has a clock.
    pub progress: i64,
    /// Those of a join's condition for this call, if it has one.
    pub answers: Option<Answers>,
    /// A count that belongs to no key, such as that of the rows so far. It is saved, and the greatest
    /// of all restored pieces comes back. It must change only once a call can no longer be refused.
    pub sequence: u64,
    /// Whether restoring is over.
    pub is_started: bool,
    /// The key groups that rows may be in, unless those are all.
    pub key_groups: Option<RangeInclusive<u16>>,
    pub text_check: TextCheck,
}

impl Context {
    pub fn new(
        budget: Budget,
        max_output_rows: usize,
        key_groups: Option<RangeInclusive<u16>>,
    ) -> Self {
        Self {
            output: VecDeque::new(),
            built_bytes: 0,
            has_taken_long: false,
            max_output_rows,
            counters: Counters::default(),
            budget,
            watermark: i64::MIN,
            now: i64::MIN,
            progress: i64::MIN,
            answers: None,
            sequence: 0,
            is_started: false,
            key_groups,
            text_check: TextCheck::ON,
        }
    }

    /// The next sequence number, which is never 0.
    #[inline]
    pub fn next_sequence(&mut self) -> u64 {
        self.sequence += 1;
        self.sequence
    }

    /// Queues a record that shares its columns with the input, unless it has no rows.
    pub fn emit(&mut self, record: StreamRecord) {
        self.emit_built(record, 0);
    }

    /// Queues a record of about `bytes`, unless it has no rows.
    #[inline(always)]
    pub fn emit_built(&mut self, record: StreamRecord, bytes: usize) {
        if record.num_rows() > 0 {
            count_rows(&mut self.counters.rows_out, &record);
            self.built_bytes = if self.output.is_empty() { 0 } else { self.built_bytes };
            let least = if std::mem::take(&mut self.has_taken_long) { EAGER_BYTES } else { 0 };
            self.built_bytes += least.max(bytes + RECORD_OVERHEAD);
            self.output.push_back(StreamElement::Record(record));
        }
    }

    pub fn emit_status(&mut self, is_idle: bool) {
        let status = if is_idle { WatermarkStatus::Idle } else { WatermarkStatus::Active };
        self.output.push_back(StreamElement::WatermarkStatus(status));
    }

    /// Whether more output should wait until this has been pulled.
    pub fn has_enough_output(&self) -> bool {
        !self.output.is_empty() && self.built_bytes >= EAGER_BYTES
    }

    /// Lets the call return after the present step, whose output has taken long although it is small.
    pub fn leave_rest_to_pull(&mut self) {
        self.has_taken_long = true;
    }

    /// Runs `call`, and takes back its output and counts if it fails.
    #[inline(always)]
    pub fn all_or_nothing(&mut self, call: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (queued, counters) = (self.output.len(), self.counters);
        call(self).inspect_err(|_| {
            self.output.truncate(queued);
            self.counters = counters;
        })
    }
}

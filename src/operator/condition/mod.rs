//! A join's further condition. It is evaluated for all candidate pairs of a call before anything changes,
//! and its answers are then read back in the same order.

mod saved;
mod spec;

use arrow_array::{Array, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBufferBuilder;

pub(super) use saved::{ConditionCheck, SavedCondition};
pub(super) use spec::ConditionSpec;

use super::context::Context;
use super::output::{Output, OutputFormat};
use crate::error::{Error, Result};
use crate::state::{Batch, Row};

/// A call may hold this many bytes for its condition before they are charged as memory.
const FREE_BYTES: usize = 64 << 10;

/// About what it takes to find a held row again.
const HELD_ROW_BYTES: usize = 64;

/// A join's further condition. It gets candidate rows, with the left columns and then the right, and
/// tells for each whether it holds; null counts as false.
pub type JoinCondition = Box<dyn FnMut(&RecordBatch) -> Result<BooleanArray> + Send>;

pub(super) struct Condition {
    callback: JoinCondition,
    /// The pairs that it has not been asked about yet.
    pairs: Output,
    /// What the call holds beside the answers.
    held_bytes: usize,
}

impl Condition {
    pub fn new(callback: JoinCondition, candidates: OutputFormat) -> Self {
        Self { callback, pairs: Output::new(candidates), held_bytes: 0 }
    }

    /// Forgets an earlier call.
    pub fn reset(&mut self, context: &mut Context) {
        self.pairs.clear();
        self.held_bytes = 0;
        context.answers = Some(Answers { bits: BooleanBufferBuilder::new(0), passed: 0 });
    }
}

/// Whether each candidate pair of a call holds.
pub(super) struct Answers {
    bits: BooleanBufferBuilder,
    passed: usize,
}

impl Answers {
    /// The answer for the `index`th pair after those that have been passed.
    #[inline(always)]
    pub fn get(&self, index: usize) -> bool {
        self.passed + index < self.bits.len() && self.bits.get_bit(self.passed + index)
    }

    #[inline(always)]
    pub fn pass(&mut self, pairs: usize) {
        self.passed += pairs;
    }

    /// Passes one pair, and gives its answer.
    #[inline(always)]
    pub fn next(&mut self) -> bool {
        let holds = self.get(0);
        self.pass(1);
        holds
    }
}

/// Takes the pairs that a join will try, in the order in which it will.
pub(super) struct Candidates<'a> {
    pub condition: Option<&'a mut Condition>,
    /// The input that the pairs refer to.
    pub batch: &'a Batch,
    /// What the state may take beside the answers.
    pub state_bytes: usize,
    pub context: &'a mut Context,
}

impl Candidates<'_> {
    /// Whether there is a condition to ask.
    pub fn are_wanted(&self) -> bool {
        self.condition.is_some()
    }

    /// Lets `push` push one pair.
    #[inline(always)]
    pub fn add(&mut self, push: impl FnOnce(&mut Output)) -> Result<()> {
        let Some(Condition { pairs, .. }) = self.condition else { return Ok(()) };
        push(pairs);
        if pairs.is_full() { self.evaluate() } else { Ok(()) }
    }

    /// Charges for a copy of a row and its key, which the rule holds until the whole record has been checked.
    pub fn hold(&mut self, key: Row, row: Row) {
        let bytes = HELD_ROW_BYTES + key.bytes() + row.bytes();
        self.condition.iter_mut().for_each(|condition| condition.held_bytes += bytes);
    }

    /// Asks the host about the pairs so far.
    #[inline]
    pub fn evaluate(&mut self) -> Result<()> {
        let Some(Condition { callback, pairs, held_bytes }) = self.condition else { return Ok(()) };
        while pairs.has_changes() {
            let (columns, _) = pairs.build(self.batch, self.context)?;
            let (answers, rows) = (callback(&columns)?, columns.num_rows());
            if answers.len() != rows {
                let cause =
                    format!("the join condition gave {} answers for {rows} rows", answers.len());
                return Err(Error::invalid_data(cause));
            }
            let holds = answers.nulls().map(|nulls| nulls.inner() & answers.values());
            if let Some(known) = &mut self.context.answers {
                known.bits.append_buffer(holds.as_ref().unwrap_or(answers.values()));
            }
        }
        pairs.clear();
        let bytes = self.context.answers.as_ref().map_or(0, |it| it.bits.len() / 8) + *held_bytes;
        self.context.budget.admit(self.state_bytes, bytes.saturating_sub(FREE_BYTES))
    }
}

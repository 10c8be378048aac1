//! Runs a [`Rule`] on a [`Table`]: applies batches, fires timers, and builds the output one record at a time.
//!
//! A record goes through these steps in batches of a few megabytes. The first four run for every batch
//! before anything changes, so a refusal changes nothing.
//!
//! 1. The declared columns are read as compact rows, with their times. All bad values show here.
//! 2. The table finds all keys, with prefetching. It loads them from disk, and drops what has expired.
//! 3. The table reserves a bound for the batch. If that is refused, it counts row by row, then spills.
//! 4. The rule may check more, as a join does with its condition.
//! 5. The table adds the missing keys, and the rule gets each row with its key.
//! 6. What the rule emits is built into records. Once a few megabytes wait, 5 and 6 go on as they are
//!    pulled.
//! 7. The table removes the keys that have become empty, and checks a few others for expiry.

mod intake;
mod key_at_fault;
mod per_record;
mod plan;
mod rule;

use std::sync::Arc;

use intake::Intake;
pub(super) use key_at_fault::{KEY_CHARS, with_key};
use plan::Options;
pub(super) use plan::{KeyOrder, Plan};
use rule::FiringCursor;
pub(super) use rule::{Check, Firing, Rule, Step};

use super::clock::Clock;
use super::condition::{Candidates, Condition, JoinCondition};
use super::context::Context;
use super::logic::{Logic, Progress};
use super::output::{Output, RecordOrigin, Stop};
use crate::element::StreamRecord;
use crate::error::{Error, Result};
use crate::state::{DueKeys, Loader, Reader, Table, damaged};

/// What a call has to do next.
#[derive(Clone, Copy)]
enum Work {
    Nothing,
    /// Read the batch of the record that starts at this row.
    Read {
        first_row: usize,
    },
    /// Open the next pending batch.
    Open,
    /// Apply the open batch.
    Apply,
    /// Open the next block of keys that are due.
    FindDue {
        until: i64,
    },
    /// Fire the open block.
    Fire {
        until: i64,
    },
}

pub(super) struct Keyed {
    rule: Box<dyn Rule>,
    pub table: Table,
    options: Options,
    intake: Intake,
    condition: Option<Condition>,
    out: Output,

    work: Work,
    /// The record, if it has several batches.
    record: Option<StreamRecord>,
    /// How far the rule has got with the open batch or block, and whether it is done with it.
    applied: usize,
    firing: FiringCursor,
    is_done: bool,
    due: DueKeys,
    origin: RecordOrigin,
    /// The node id of the latest record of input 0, which the output of timers gets.
    first_node_id: Arc<str>,
}

impl Keyed {
    fn new(
        rule: Box<dyn Rule>,
        table: Table,
        intake: Intake,
        out: Output,
        options: Options,
    ) -> Self {
        Self {
            rule,
            table,
            options,
            intake,
            condition: None,
            out,
            work: Work::Nothing,
            record: None,
            applied: 0,
            firing: FiringCursor::default(),
            is_done: false,
            due: DueKeys::default(),
            origin: RecordOrigin::default(),
            first_node_id: "".into(),
        }
    }

    pub fn set_join_condition(&mut self, callback: JoinCondition) -> Result<()> {
        let candidates = self.options.candidates.clone().ok_or_else(not_a_join)?;
        self.condition = Some(Condition::new(callback, candidates));
        Ok(())
    }

    /// Reports what an input that ends now would leave open.
    pub fn check_end(&self) -> Result<()> {
        self.options.check_end.map_or(Ok(()), |check| check(&self.table))
    }

    /// Reads what format version 1 has after a key.
    pub fn read_version_1(&self, reader: &mut Reader, loader: &mut Loader) -> Result<()> {
        let read = self.options.read_version_1.as_ref();
        read.ok_or_else(|| damaged("its format is older than its operator"))?(reader, loader)
    }

    fn clock(&self, is_event_time: bool) -> Option<&Clock> {
        self.options.clock.as_ref().filter(|clock| clock.is_event_time == is_event_time)
    }

    /// Whether watermarks fire its timers, so that a row can be late.
    pub fn waits_for_watermarks(&self) -> bool {
        self.clock(true).is_some()
    }

    /// Whether the processing time `now` would change the state by firing timers.
    pub fn fires_at(&self, now: i64) -> Result<bool> {
        let Some(clock) = self.clock(false) else { return Ok(false) };
        Ok(self.table.next_timer()?.is_some_and(|time| time <= clock.progress_at(now)))
    }

    fn start_firing(&mut self, until: i64, context: &mut Context) -> Result<()> {
        if let Some(condition) = &mut self.condition {
            condition.reset(context);
            self.table.find_due(&mut self.due, i64::MIN..=until, &mut context.budget)?;
            while self.due.len() > 0 {
                let (condition, batch) = (self.condition.as_mut(), &self.intake.batches[0]);
                // No memory could be freed for the answers, other than by this very firing.
                let mut candidates = Candidates { condition, batch, state_bytes: 0, context };
                for (index, key) in self.due.iter().enumerate() {
                    self.table.prefetch_due(&self.due, index);
                    self.rule.check_timer(self.table.key(key), until, &mut candidates)?;
                }
                candidates.evaluate()?;
                self.table.find_more_due(&mut self.due, until, &mut context.budget)?;
            }
        }
        self.origin = RecordOrigin::of_node(&self.first_node_id);
        self.work = Work::FindDue { until };
        Ok(())
    }

    /// Goes on until a batch or a block of keys is open, or nothing is left to do.
    #[inline]
    fn open(&mut self, context: &mut Context) -> Result<()> {
        loop {
            self.work = match self.work {
                Work::Read { first_row } => {
                    let record = self.record.take().expect("a record of several batches");
                    self.read_again(&record, first_row, context)?;
                    self.record = Some(record);
                    Work::Open
                }
                Work::Open => {
                    context.counters.late_rows += std::mem::take(&mut self.intake.late_rows) as u64;
                    if self.intake.pending.is_empty() {
                        self.after_batches()
                    } else {
                        let batch = &mut self.intake.batches[self.intake.pending.start];
                        self.table.open(batch, &mut context.sequence);
                        self.applied = 0;
                        Work::Apply
                    }
                }
                Work::FindDue { until } => {
                    self.table.find_due(&mut self.due, i64::MIN..=until, &mut context.budget)?;
                    if self.due.len() == 0 {
                        Work::Nothing
                    } else {
                        self.table.open_due(&self.due);
                        (self.firing.next, self.firing.horizon) =
                            (0, self.table.horizon(&self.due, until));
                        Work::Fire { until }
                    }
                }
                Work::Nothing | Work::Apply | Work::Fire { .. } => return Ok(()),
            };
        }
    }

    /// What comes after the rows that were read last.
    #[inline]
    fn after_batches(&mut self) -> Work {
        let batch = &self.intake.batches[0];
        if !batch.is_last_of_record() {
            return Work::Read { first_row: batch.first_row + batch.len() };
        }
        self.record = None;
        self.intake.release();
        Work::Nothing
    }

    /// Lets the rule make a step on what is open, and returns whether it is done with that.
    #[inline]
    fn step(&mut self, context: &mut Context) -> Result<bool> {
        let (table, out) = (&mut self.table, &mut self.out);
        out.clear();
        let flow = if let Work::Fire { until } = self.work {
            let (due, cursor) = (&self.due, &mut self.firing);
            self.rule.on_timers(Firing { until, due, table, out, context, cursor })
        } else {
            let (batch, done) =
                (&self.intake.batches[self.intake.pending.start], &mut self.applied);
            self.rule.on_rows(Step { batch, table, out, context, done })
        };
        match flow {
            Err(Stop::Failed(error)) => Err(error),
            flow => Ok(flow.is_ok()),
        }
    }

    #[inline]
    fn close(&mut self) -> Result<()> {
        if let Work::Fire { until } = self.work {
            self.work = Work::FindDue { until };
            return self.table.close_due(&self.due);
        }
        self.table.close(&self.intake.batches[self.intake.pending.start])?;
        self.intake.pending.start += 1;
        self.work = if self.intake.pending.is_empty() { self.after_batches() } else { Work::Open };
        Ok(())
    }
}

pub(super) fn not_a_join() -> Error {
    Error::invalid_argument("only a join takes a condition")
}

impl Logic for Keyed {
    fn process(
        &mut self,
        input: usize,
        record: &StreamRecord,
        context: &mut Context,
    ) -> Result<()> {
        self.intake.batches[0].input = input;
        if let Some(clock) = &mut self.options.clock {
            context.progress = clock.progress(context);
        }
        (self.record, self.work) = match self.check_record(record, context)? {
            true => (None, Work::Open),
            false => (Some(record.clone()), Work::Read { first_row: 0 }),
        };
        self.origin.set(record);
        if input == 0 && self.first_node_id != *record.node_id() {
            self.first_node_id = record.node_id().clone();
        }
        Ok(())
    }

    fn advance(&mut self, watermark: i64, context: &mut Context) -> Result<()> {
        let until = self.clock(true).map(|clock| clock.progress_at(watermark));
        until.map_or(Ok(()), |until| self.start_firing(until, context))
    }

    /// No row can come for a window on processing time, which is thus complete.
    fn end(&mut self, context: &mut Context) -> Result<()> {
        if self.clock(false).is_some() { self.start_firing(i64::MAX, context) } else { Ok(()) }
    }

    fn advance_clock(&mut self, context: &mut Context) -> Result<()> {
        self.table.set_time(context.now);
        if self.fires_at(context.now)?
            && let Some(clock) = self.clock(false)
        {
            self.start_firing(clock.progress_at(context.now), context)?;
        }
        if context.is_started { self.table.sweep() } else { Ok(()) }
    }

    fn resume(&mut self, context: &mut Context) -> Result<Progress> {
        if !self.out.has_changes() {
            self.open(context)?;
            if matches!(self.work, Work::Nothing) {
                return Ok(Progress::Done);
            }
            self.is_done = self.step(context)?;
        }
        let open = if matches!(self.work, Work::Apply) { self.intake.pending.start } else { 0 };
        self.out.emit(&mut self.intake.batches[open], &self.origin, context)?;
        if self.is_done && !self.out.has_changes() {
            self.close()?;
        }
        Ok(Progress::done_if(matches!(self.work, Work::Nothing)))
    }

    fn watermark_delay(&self) -> u64 {
        self.options.watermark_delay
    }

    fn needs_time(&self) -> bool {
        self.table.expires() || self.clock(false).is_some()
    }

    fn keyed(&self) -> Option<&Keyed> {
        Some(self)
    }

    fn keyed_mut(&mut self) -> Option<&mut Keyed> {
        Some(self)
    }
}

//! The interface that all operators share.

mod describe;
mod former;
mod input;
mod persistence;

use arrow_schema::SchemaRef;
use smallvec::SmallVec;

pub use describe::StateSize;
pub(super) use input::check_inserts_only;
use persistence::Persistence;

use super::combined_watermark::{Signal, Watermarks};
use super::condition::JoinCondition;
use super::context::{Context, count_rows};
use super::description::{Changelog, Description};
use super::effect::Effect;
use super::keyed::{Keyed, not_a_join};
use super::logic::{Built, Logic, Progress};
use super::spec::{self, Configured, Setup};
use crate::column::TextCheck;
use crate::element::{StreamElement, StreamRecord, Watermark, WatermarkStatus};
use crate::error::{Error, Result};
use crate::state::persist::VERSION;
use crate::state::{Budget, MemoryReservation, Table};

/// An operator: push input, then pull output until there is none. A refused call changes nothing.
///
/// Large output is built as it is pulled. A call that comes while some still waits builds the rest
/// first.
pub struct Operator {
    name: &'static str,
    setup: Setup,
    schema: SchemaRef,
    description: Description,
    effect: Effect,
    logic: Box<dyn Logic>,
    context: Context,
    watermarks: Watermarks,
    persistence: Persistence,
    /// For each input, the schema that fitted last: most streams have only one.
    fitting: Vec<SchemaRef>,
    /// Whether the logic has more to do for the last call, and what is emitted when it is done.
    is_working: bool,
    after_work: SmallVec<[StreamElement; 1]>,
    /// Whether a push may come: the operator needs no processing time, or has been given one.
    has_time: bool,
    /// What every call answers once the state is neither that before a call nor that after it.
    failure: Option<Error>,
    /// Whether the spec has a join's condition, which no callback may then replace.
    has_own_condition: bool,
}

impl Operator {
    /// Builds the operator of a JSON spec. An input's schema may end with `$row_kind`.
    pub fn new(spec_json: &str, inputs: &[SchemaRef]) -> Result<Self> {
        let fields = crate::json::parse(spec_json.as_bytes(), "the text").map_err(|error| {
            Error::invalid_argument(format!("the operator spec is not a JSON object: {error}"))
        })?;
        let parsed = spec::parse(fields, inputs, VERSION)?;
        let Configured { built: Built { logic, schema, description }, effect, fields, may_change } =
            parsed.configured;
        let mut operator = Self {
            name: parsed.name,
            persistence: Persistence::new(
                parsed.name,
                &parsed.setup,
                fields,
                may_change,
                parsed.column_changes,
                parsed.condition,
            ),
            fitting: parsed.setup.inputs.clone(),
            schema,
            description,
            effect,
            has_time: !logic.needs_time(),
            logic,
            context: Context::new(
                Budget::new(parsed.memory_limit_bytes),
                parsed.max_output_rows,
                parsed.setup.key_groups.clone(),
            ),
            setup: parsed.setup,
            watermarks: Watermarks::new(inputs.len()),
            is_working: false,
            after_work: SmallVec::new(),
            failure: None,
            has_own_condition: false,
        };
        if let Some(test) = parsed.test {
            operator.set_join_condition(test)?;
            operator.has_own_condition = true;
        }
        Ok(operator)
    }

    /// The data columns of the output.
    pub fn output_schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The bytes that the state holds in memory. Output that waits to be pulled is not counted.
    pub fn memory_bytes(&self) -> usize {
        self.logic.table().map_or(0, Table::memory_bytes)
    }

    /// The operator's own watermark, which is `i64::MIN` before the first.
    pub fn watermark(&self) -> i64 {
        self.context.watermark
    }

    /// Gives a join its further condition, before the first push.
    pub fn set_join_condition(&mut self, condition: JoinCondition) -> Result<()> {
        self.check_not_started("set a join condition")?;
        if self.has_own_condition {
            return Err(
                Error::invalid_argument("the spec already has a condition").within(self.name)
            );
        }
        let keyed = self.logic.keyed_mut().ok_or_else(not_a_join);
        keyed
            .and_then(|keyed| keyed.set_join_condition(condition))
            .map_err(|error| error.within(self.name))?;
        self.persistence.describe_callback(&self.setup);
        Ok(())
    }

    /// Sets whether text that comes out of the state is checked to be UTF-8, as it is at first.
    pub(crate) fn with_text_check(mut self, check: TextCheck) -> Self {
        self.context.text_check = check;
        self
    }

    /// Has the host account for the state's memory. Set it before the first push.
    pub fn set_memory_reservation(&mut self, reservation: MemoryReservation) -> Result<()> {
        self.check_not_started("set a memory reservation")?;
        self.context.budget.set_reservation(reservation, self.memory_bytes())
    }

    /// Processes a record of one input.
    pub fn push(&mut self, input: usize, record: &StreamRecord) -> Result<()> {
        if self.has_ended(input)? {
            return Err(self.misuse(format!("input {input} has ended, and takes no more records")));
        }
        if !self.has_time {
            return Err(
                self.misuse("it needs the processing time: call set_time before the first push")
            );
        }
        self.check_fit(input, record.value().schema_ref()).map_err(|e| e.within(self.name))?;
        let is_append_only = self.description.inputs[input].changelog == Changelog::Append;
        self.prepare_call()?;
        let accepted = self.accept(|logic, context| {
            if is_append_only && logic.table().is_some() {
                check_inserts_only(record)?;
            }
            count_rows(&mut context.counters.rows_in, record);
            if record.num_rows() == 0 { Ok(()) } else { logic.process(input, record, context) }
        });
        accepted.map_err(|error| self.with_key(error, input, record))?;
        self.start();
        self.work_eagerly()
    }

    /// Raises the watermark of one input. A lower one than before is ignored.
    pub fn push_watermark(&mut self, input: usize, epoch_millis: i64) -> Result<()> {
        self.update_input(input, Signal::Watermark(epoch_millis))
    }

    /// Marks one input as idle or as active. An idle input does not hold back the watermark.
    pub fn push_status(&mut self, input: usize, idle: bool) -> Result<()> {
        self.update_input(input, if idle { Signal::Idle } else { Signal::Active })
    }

    /// Ends one input: acts as the greatest watermark, or reports what is still open.
    pub fn finish(&mut self, input: usize) -> Result<()> {
        self.has_ended(input)?;
        self.prepare_call()?;
        self.logic
            .keyed()
            .map_or(Ok(()), Keyed::check_end)
            .map_err(|error| error.within(self.name))?;
        self.update_input(input, Signal::End)
    }

    /// Sets the processing time, before or after a restore. A lower one than before is ignored. State
    /// expires by it, and windows on processing time fire, so it may emit.
    pub fn set_time(&mut self, epoch_millis: i64) -> Result<()> {
        self.finish_work()?;
        let (before, now) = (self.context.now, self.context.now.max(epoch_millis));
        // Timers may fire only once all their state is there.
        if let Some(keyed) = self.logic.keyed().filter(|_| !self.context.is_started)
            && keyed.fires_at(now).map_err(|error| error.within(self.name))?
        {
            self.finish_restore()?;
        }
        self.context.now = self.context.now.max(now);
        self.accept(|logic, context| logic.advance_clock(context))
            .inspect_err(|_| self.context.now = before)?;
        self.has_time = true;
        self.work_eagerly()
    }

    /// Moves state to disk until about `target_bytes` are free, and returns how many are. It frees
    /// nothing without a spill directory, or while output is still being built.
    pub fn reclaim(&mut self, target_bytes: usize) -> Result<usize> {
        self.check_usable()?;
        let table = self.logic.table_mut().filter(|_| !self.is_working);
        let freed = table.map_or(Ok(0), |table| table.reclaim(target_bytes));
        self.settle();
        freed.map_err(|error| error.within(self.name))
    }

    /// The next element of the output, if one is ready. Building it can fail on a disk error, or on
    /// restored text that is not UTF-8. The operator then refuses every later call.
    pub fn pull(&mut self) -> Result<Option<StreamElement>> {
        self.check_usable()?;
        self.work_while(|context| context.output.is_empty())?;
        Ok(self.context.output.pop_front())
    }

    fn update_input(&mut self, input: usize, signal: Signal) -> Result<()> {
        self.has_ended(input)?;
        self.prepare_call()?;
        let mut next = self.watermarks.clone();
        let change = next.apply(input, signal);
        let makes_own = self.logic.makes_watermarks();
        let risen = change.watermark.filter(|&watermark| !makes_own || watermark == i64::MAX);
        self.accept(|logic, context| {
            // An operator that makes its own watermarks may have another status than its input.
            if change.becomes_active || makes_own && (next.is_idle() || risen.is_some()) {
                logic.set_idle(next.is_idle(), context);
            }
            // Late rows may wait although the watermark cannot rise any more.
            let due = risen.or((signal == Signal::End && next.is_over()).then_some(i64::MAX));
            due.map_or(Ok(()), |watermark| logic.advance(watermark, context))?;
            if next.all_ended() { logic.end(context) } else { Ok(()) }
        })?;
        self.watermarks = next;
        if let Some(watermark) = risen {
            self.context.watermark = watermark;
            let delay = if watermark == i64::MAX { 0 } else { self.logic.watermark_delay() };
            let emitted = watermark.checked_sub_unsigned(delay).filter(|&time| time > i64::MIN);
            self.after_work.extend(emitted.map(|time| StreamElement::Watermark(Watermark(time))));
        }
        if change.becomes_idle && !makes_own {
            self.after_work.push(StreamElement::WatermarkStatus(WatermarkStatus::Idle));
        }
        self.start();
        self.work_eagerly()
    }

    /// Gets ready for a call that takes input.
    #[inline]
    fn prepare_call(&mut self) -> Result<()> {
        self.finish_work()?;
        if self.context.is_started { Ok(()) } else { self.take_restored_position() }
    }

    /// Runs the part of a call that can refuse it. Unless it does, the logic has work to do.
    fn accept(
        &mut self,
        call: impl FnOnce(&mut dyn Logic, &mut Context) -> Result<()>,
    ) -> Result<()> {
        let result = self.context.all_or_nothing(|context| call(self.logic.as_mut(), context));
        self.is_working = result.is_ok();
        self.settle();
        result.map_err(|error| error.within(self.name))
    }

    fn work_eagerly(&mut self) -> Result<()> {
        self.work_while(|context| !context.has_enough_output())
    }

    #[inline]
    fn finish_work(&mut self) -> Result<()> {
        self.check_usable()?;
        self.work_while(|_| true)
    }

    #[inline]
    fn work_while(&mut self, is_wanted: impl Fn(&Context) -> bool) -> Result<()> {
        while self.is_working && is_wanted(&self.context) {
            if self.logic.resume(&mut self.context).map_err(|error| self.fail(error))?
                == Progress::Done
            {
                self.is_working = false;
                self.watermarks.mark_emitted(self.context.watermark);
                if !self.after_work.is_empty() {
                    self.context.output.extend(self.after_work.drain(..));
                }
                self.settle();
            }
        }
        Ok(())
    }

    /// Gives back to the host what was reserved for a call that is over.
    #[inline]
    fn settle(&mut self) {
        if self.context.budget.is_reserved() && !self.is_working {
            self.context.budget.settle(self.memory_bytes());
        }
    }

    /// Makes the operator refuse every later call.
    #[cold]
    fn fail(&mut self, error: Error) -> Error {
        let advice = ". The operator cannot go on: restore a new one from the last checkpoint";
        self.context.output.clear();
        self.failure.insert(error.within(self.name).followed_by(advice)).clone()
    }

    #[inline]
    fn check_usable(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Refuses an input that the operator does not have.
    fn has_ended(&self, input: usize) -> Result<bool> {
        self.watermarks.has_ended(input).ok_or_else(|| {
            let count = self.watermarks.input_count();
            self.misuse(format!("there is no input {input}: the operator has {count}"))
        })
    }

    fn check_not_started(&self, action: &str) -> Result<()> {
        self.check_usable()?;
        if self.context.is_started {
            return Err(self.misuse(format!("cannot {action} after the first push")));
        }
        Ok(())
    }

    fn misuse(&self, cause: impl Into<String>) -> Error {
        Error::invalid_argument(cause).within(self.name)
    }
}

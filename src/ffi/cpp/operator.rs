//! Behind `rowkind::Operator`.

use std::ptr;
use std::sync::Arc;

use super::bridge::{Counter, MeasuredState, OptionalNumber, Pulled, PulledElement};
use super::callbacks::{ConditionCallback, ReservationCallback};
use super::cells::{Cell, RowBuilder};
use super::checkpoint::GuardedCheckpoint;
use super::convert::{text, to_counters};
use super::record::Record;
use crate::column::TextCheck;
use crate::ffi::arrow::{ArrowSchema, export_schema, import_inputs};
use crate::ffi::buffers::borrow;
use crate::ffi::guard::Guarded;
use crate::ffi::thrown::{Outcome, attempt};
use crate::operator::{Operator, StateSize};
use crate::{
    ChangelogBatch, Error, Kinds, RowKind, StreamElement, StreamRecord, Watermark, WatermarkStatus,
    without_kind_column,
};

pub struct GuardedOperator(Guarded<Operator>, SingleRows);

/// Makes the records of the rows that come as cells.
struct SingleRows {
    node_id: Arc<str>,
    inputs: Vec<RowBuilder>,
}

impl SingleRows {
    fn record(&self, input: usize, cells: &[Cell], kind: i8) -> crate::Result<StreamRecord> {
        let builder = self.inputs.get(input);
        let builder =
            builder.ok_or_else(|| Error::invalid_argument(format!("there is no input {input}")))?;
        let kinds = Kinds::Constant(RowKind::from_code(kind)?);
        let batch = ChangelogBatch::from_checked(builder.build(cells)?, kinds);
        Ok(StreamRecord::new(self.node_id.clone(), batch))
    }
}

pub(super) unsafe fn new_operator(
    spec_json: &[u8],
    inputs: *const *const ArrowSchema,
    input_count: usize,
) -> Outcome<Box<GuardedOperator>> {
    attempt(|| {
        // SAFETY: `inputs` is a vector's data; the module's contract covers its elements.
        let schemas = unsafe { import_inputs((0..input_count).map(|input| *inputs.add(input))) }?;
        let operator = Operator::new(text(spec_json, "the spec")?, &schemas)?;
        // SAFETY: its output reaches only foreign code.
        let operator = operator.with_text_check(unsafe { TextCheck::off() });
        let inputs = schemas.iter().map(|schema| without_kind_column(schema).map(RowBuilder::new));
        let rows = SingleRows { node_id: "".into(), inputs: inputs.collect::<Result<_, _>>()? };
        Ok(Box::new(GuardedOperator(Guarded::new(operator), rows)))
    })
}

impl GuardedOperator {
    /// The callback's context must outlive the operator.
    pub(super) unsafe fn set_join_condition(&mut self, callback: ConditionCallback) -> Outcome<()> {
        Ok(self
            .0
            .with(|op| op.set_join_condition(Box::new(move |rows| callback.evaluate(rows))))?)
    }

    /// The callback's context must outlive the operator.
    pub(super) unsafe fn set_memory_reservation(
        &mut self,
        callback: ReservationCallback,
    ) -> Outcome<()> {
        let reservation = Box::new(move |total_bytes| callback.reserve(total_bytes));
        Ok(self.0.with(|op| op.set_memory_reservation(reservation))?)
    }

    pub(super) fn push(&mut self, input: usize, record: &Record) -> Outcome<()> {
        Ok(self.0.with(|op| op.push(input, &record.0))?)
    }

    /// There are `count` cells, whose bytes live until the call returns.
    pub(super) unsafe fn push_row(
        &mut self,
        input: usize,
        cells: *const Cell,
        count: usize,
        kind: i8,
        timestamp: OptionalNumber,
    ) -> Outcome<()> {
        // SAFETY: the caller's promise.
        let cells = unsafe { borrow(cells, count) };
        Ok(self.0.with(|op| {
            let record = self.1.record(input, cells, kind)?;
            op.push(input, &record.with_timestamp(timestamp.present.then_some(timestamp.value)))
        })?)
    }

    pub(super) fn push_watermark(&mut self, input: usize, epoch_millis: i64) -> Outcome<()> {
        Ok(self.0.with(|op| op.push_watermark(input, epoch_millis))?)
    }

    pub(super) fn push_status(&mut self, input: usize, idle: bool) -> Outcome<()> {
        Ok(self.0.with(|op| op.push_status(input, idle))?)
    }

    pub(super) fn finish(&mut self, input: usize) -> Outcome<()> {
        Ok(self.0.with(|op| op.finish(input))?)
    }

    pub(super) fn set_time(&mut self, epoch_millis: i64) -> Outcome<()> {
        Ok(self.0.with(|op| op.set_time(epoch_millis))?)
    }

    pub(super) fn pull(&mut self) -> Outcome<PulledElement> {
        let bare = |what| PulledElement { what, record: ptr::null_mut(), watermark: 0 };
        Ok(match self.0.with(|op| op.pull())? {
            None => bare(Pulled::Nothing),
            Some(StreamElement::Record(record)) => PulledElement {
                record: Box::into_raw(Record::boxed(record)),
                ..bare(Pulled::Record)
            },
            Some(StreamElement::Watermark(Watermark(watermark))) => {
                PulledElement { watermark, ..bare(Pulled::Watermark) }
            }
            Some(StreamElement::WatermarkStatus(WatermarkStatus::Idle)) => bare(Pulled::Idle),
            Some(StreamElement::WatermarkStatus(WatermarkStatus::Active)) => bare(Pulled::Active),
        })
    }

    pub(super) fn watermark(&self) -> Outcome<i64> {
        Ok(self.0.with_ref(|op| Ok(op.watermark()))?)
    }

    pub(super) fn checkpoint(&mut self, id: i64, flags: u32) -> Outcome<Box<GuardedCheckpoint>> {
        Ok(GuardedCheckpoint::boxed(self.0.with(|op| op.checkpoint(id, flags))?))
    }

    pub(super) fn confirm(&mut self, id: i64) -> Outcome<()> {
        Ok(self.0.with(|op| op.confirm(id))?)
    }

    pub(super) fn snapshot(&self, first: i32, last: i32) -> Outcome<Vec<u8>> {
        Ok(self.0.with_ref(|op| op.snapshot(first, last))?)
    }

    pub(super) fn restore(&mut self, first: i32, last: i32, data: &[u8]) -> Outcome<()> {
        Ok(self.0.with(|op| op.restore(first, last, data))?)
    }

    pub(super) fn restored_checkpoint(&self) -> Outcome<OptionalNumber> {
        Ok(self.0.with_ref(|op| Ok(op.restored_checkpoint().into()))?)
    }

    pub(super) fn finish_restore(&mut self) -> Outcome<()> {
        Ok(self.0.with(Operator::finish_restore)?)
    }

    pub(super) fn reclaim(&mut self, target_bytes: usize) -> Outcome<usize> {
        Ok(self.0.with(|op| op.reclaim(target_bytes))?)
    }

    pub(super) fn describe(&self) -> Outcome<String> {
        Ok(self.0.with_ref(|op| Ok(op.describe()))?)
    }

    pub(super) unsafe fn output_schema(&self, schema: *mut ArrowSchema) -> Outcome<()> {
        let exported = self.0.with_ref(|op| export_schema(op.output_schema()))?;
        // SAFETY: the module's contract.
        unsafe { schema.write(exported) };
        Ok(())
    }

    pub(super) fn memory_bytes(&self) -> Outcome<usize> {
        Ok(self.0.with_ref(|op| Ok(op.memory_bytes()))?)
    }

    pub(super) fn measure_state(&self) -> Outcome<MeasuredState> {
        let StateSize { rows, largest_key, largest_key_rows } =
            self.0.with_ref(|op| op.measure_state())?;
        Ok(MeasuredState { rows, largest_key: largest_key.unwrap_or_default(), largest_key_rows })
    }

    pub(super) fn counters(&self) -> Outcome<Vec<Counter>> {
        Ok(self.0.with_ref(|op| Ok(to_counters(op.counters())))?)
    }
}

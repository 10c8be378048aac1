//! Does all that can refuse a record: reads it in batches, finds their keys, admits their memory, and lets
//! the rule check them.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::RecordBatch;

use super::key_at_fault::{blame_largest_key, blame_only_key, with_key};
use super::{Check, KeyOrder, Keyed};
use crate::element::StreamRecord;
use crate::error::{Error, Result};
use crate::kind::{Kinds, RowKind};
use crate::operator::batches::{BatchSize, batch_of_rows, room_for};
use crate::operator::condition::Candidates;
use crate::operator::context::Context;
use crate::operator::key_numbers::{KeyNumbers, RowsByKey, check_row_count};
use crate::operator::output::{cut_between_pairs, is_passed_on};
use crate::state::{Batch, Budget, Columns, Growth, KeyEncoder};

/// The output shares the arrays of a batch that has more rows than this.
const FEW_ROWS: usize = 4;

/// The batches of so many slices keep their memory for the next record.
const KEPT_SLICES: usize = 8;

/// Keys push each other out of memory if a record spills more than this for each row, and in all.
const THRASHING_ROW_BYTES: u64 = 64 << 10;
const THRASHING_BYTES: u64 = 1 << 20;

/// What is read of one input.
pub(super) struct Input {
    pub key: KeyEncoder,
    pub columns: Vec<Columns>,
    /// The one of them that only the output needs.
    pub carried: Option<usize>,
}

impl Input {
    #[inline]
    fn read_columns(&self, batch: &mut Batch, record: &RecordBatch, mut room: usize) -> Result<()> {
        batch.arrays = (record.num_rows() > FEW_ROWS).then(|| record.clone());
        for (index, columns) in self.columns.iter().enumerate() {
            let mut arrays = columns.layout().columns().zip(columns.layout().fields());
            if self.carried == Some(index)
                && batch.arrays.is_some()
                && arrays.all(|(column, field)| is_passed_on(record.column(column), field))
            {
                batch.skip(columns);
            } else {
                room = room.saturating_sub(batch.read(columns, record, room)?);
            }
        }
        Ok(())
    }
}

pub(super) struct Intake {
    inputs: Vec<Input>,
    /// The rows that were read last, and then those of each slice if they lie in several.
    pub batches: Vec<Batch>,
    /// Those of them that are to be applied.
    pub pending: Range<usize>,
    /// The rows that were left out, since their slices have fired.
    pub late_rows: usize,
    first_size: BatchSize,
    size: BatchSize,
    /// The order of the rows, if there are several batches and the rule takes them by key.
    pub by_key: Option<RowsByKey>,
    growth: Growth,
    /// The memory that is kept free for the answers of a condition, while other state could go to disk.
    answer_bytes: usize,
}

impl Intake {
    pub fn new(inputs: Vec<Input>, output_columns: usize) -> Self {
        let size = BatchSize::new(output_columns);
        Self {
            inputs,
            batches: vec![Batch::default()],
            pending: 0..0,
            late_rows: 0,
            first_size: size,
            size,
            by_key: None,
            growth: Growth::default(),
            answer_bytes: 0,
        }
    }

    /// Lets go of a record that is over.
    #[inline]
    pub fn release(&mut self) {
        (self.by_key, self.batches[0].arrays) = (None, None);
        self.batches.truncate(1 + KEPT_SLICES);
    }

    /// Numbers the row at fault as one of the record, given the first row of its batch.
    fn in_record(&self, error: Error, first_row: usize) -> Error {
        match &self.by_key {
            Some(by_key) => error.map_row(|row| by_key.rows[first_row + row] as usize),
            None => error.after_rows(first_row),
        }
    }

    /// Makes one batch for each slice that fires after `progress`.
    fn split_by_slice(&mut self, progress: i64) {
        let (times, mut by_slice) = (&self.batches[0].times, BTreeMap::<_, Vec<u32>>::new());
        let first = times[0];
        if first > progress && times.iter().fold(true, |all, &time| all & (time == first)) {
            return self.batches[0].set_slice(first);
        }
        let mut row = 0;
        for run in times.chunk_by(i64::eq) {
            match run[0] > progress {
                true => by_slice.entry(run[0]).or_default().extend(row..row + run.len() as u32),
                false => self.late_rows += run.len(),
            }
            row += run.len() as u32;
        }
        self.pending = 1..1 + by_slice.len();
        self.batches.resize_with(self.batches.len().max(self.pending.end), Batch::default);
        let (all, batches) = self.batches.split_at_mut(1);
        for (batch, (slice, rows)) in batches.iter_mut().zip(by_slice) {
            batch.pick(&all[0], &rows);
            batch.set_slice(slice);
        }
    }
}

impl Keyed {
    /// Returns whether the record is one batch, which is then ready to be applied.
    pub(super) fn check_record(
        &mut self,
        record: &StreamRecord,
        context: &mut Context,
    ) -> Result<bool> {
        self.intake.answer_bytes = 0;
        // Counting row by row takes long, so it is left for when the bound is refused.
        let mut row_by_row = false;
        let checked = loop {
            context.budget.take_refused();
            let checked = self.check_batches(record, row_by_row, context);
            match context.budget.take_refused().filter(|_| checked.is_err()) {
                Some(_) if self.table.free_spare_memory() => {}
                Some(wanted) if self.table.can_spill() => {
                    self.intake.answer_bytes = wanted + wanted / 2
                }
                Some(_) if !row_by_row => row_by_row = true,
                _ => break checked,
            }
        };
        self.intake.growth.reset(false);
        checked.inspect_err(|_| self.intake.release())
    }

    fn check_batches(
        &mut self,
        record: &StreamRecord,
        row_by_row: bool,
        context: &mut Context,
    ) -> Result<bool> {
        // With a disk, each batch is admitted by itself as it is read.
        let admits = context.budget.is_bounded() && !self.table.can_spill();
        self.intake.growth.reset(row_by_row);
        self.condition.iter_mut().for_each(|condition| condition.reset(context));
        let (mut first_row, spilled) = (0, self.table.counters().spilled_bytes);
        loop {
            let end = self.prepare(record, first_row, context)?;
            let is_last = end == record.num_rows();
            if !is_last
                && self.intake.by_key.is_none()
                && (self.options.takes_rows_by_key
                    || self.thrashes(record, first_row, spilled, context))
            {
                self.condition.iter_mut().for_each(|condition| condition.reset(context));
                let intake = &mut self.intake;
                let key = &intake.inputs[intake.batches[0].input].key.layout;
                let keys = KeyNumbers::of_record(key, record.value(), context.budget.limit())?;
                (intake.by_key, first_row) = (Some(RowsByKey::new(keys)), 0);
                continue;
            }
            let growth = if admits { self.admit(&mut context.budget) } else { Ok(0) };
            let growth = growth.map_err(|error| match self.intake.pending.start {
                0 if row_by_row => blame_largest_key(error, &self.table, &self.intake.batches[0]),
                _ => error,
            });
            let checked = growth.and_then(|growth| self.check_rule(record, growth, context));
            checked.map_err(|error| self.intake.in_record(error, first_row))?;
            if is_last {
                return Ok(first_row == 0);
            }
            first_row = end;
        }
    }

    /// Whether the first `rows` of a record have spilled so much since there were `spilled` bytes that
    /// it is better taken key by key, and may be.
    fn thrashes(
        &self,
        record: &StreamRecord,
        rows: usize,
        spilled: u64,
        context: &Context,
    ) -> bool {
        let most = THRASHING_BYTES.max(THRASHING_ROW_BYTES * rows as u64);
        rows > 0
            && self.table.counters().spilled_bytes - spilled > most
            && check_row_count(record.num_rows(), context.budget.limit()).is_ok()
            && match self.options.key_order {
                KeyOrder::Fixed => false,
                KeyOrder::FreeAmongInserts => {
                    (0..record.num_rows()).all(|row| record.kinds().get(row) == RowKind::Insert)
                }
                KeyOrder::Free => true,
            }
    }

    #[inline]
    fn check_rule(
        &mut self,
        record: &StreamRecord,
        growth: usize,
        context: &mut Context,
    ) -> Result<()> {
        let batch = &self.intake.batches[0];
        let state_bytes = self.condition.as_ref().map_or(0, |_| self.table.memory_bytes() + growth);
        let candidates =
            Candidates { condition: self.condition.as_mut(), batch, state_bytes, context };
        let slices = &self.intake.batches[self.intake.pending.clone()];
        self.rule.check(Check { batch, slices, record, table: &mut self.table, candidates })?;
        Candidates { condition: self.condition.as_mut(), batch, state_bytes, context }.evaluate()
    }

    /// Reads the next batch of a record that has been checked.
    pub(super) fn read_again(
        &mut self,
        record: &StreamRecord,
        first_row: usize,
        context: &mut Context,
    ) -> Result<()> {
        self.prepare(record, first_row, context).map(drop).map_err(|error| {
            let key = &self.intake.inputs[self.intake.batches[0].input].key;
            with_key(error, &Vec::from_iter(key.layout.columns()), record)
        })
    }

    /// Reads the longest batch from `first_row` on that fits in the scratch space and, if keys can go
    /// to disk, in memory. Finds its keys, and returns its end.
    fn prepare(
        &mut self,
        record: &StreamRecord,
        first_row: usize,
        context: &mut Context,
    ) -> Result<usize> {
        let rows = record.num_rows();
        if rows == 1 {
            let read = self.read(record, 0..1, room_for(1, context.budget.limit()), context);
            return read.map(|()| 1).map_err(blame_only_key);
        }
        let mut size = if first_row == 0 { self.intake.first_size } else { self.intake.size };
        let end = size.fit(rows - first_row, context.budget.limit(), |tried, room| {
            let by_key = self.intake.by_key.as_ref();
            let has_pairs = by_key.is_none() || !self.options.takes_rows_by_key;
            let kind = |row| {
                let in_record = || by_key.map_or(row, |it| it.rows[row] as usize);
                (has_pairs && row < rows).then(|| record.kinds().get(in_record()))
            };
            let end = cut_between_pairs(kind, first_row, first_row + tried);
            let read = self.read(record, first_row..end, room, context).map(|()| end);
            read.map_err(|error| if tried == 1 { blame_only_key(error) } else { error })
        });
        self.intake.size = size;
        end.map_err(|error| self.intake.in_record(error, first_row))
    }

    fn read(
        &mut self,
        record: &StreamRecord,
        rows: Range<usize>,
        room: usize,
        context: &mut Context,
    ) -> Result<()> {
        let Intake { inputs, batches, by_key, .. } = &mut self.intake;
        let (batch, picked) = (&mut batches[0], by_key.as_ref().map(|it| &it.rows[rows.clone()]));
        let columns = match picked {
            Some(picked) => &batch_of_rows(record.value(), picked, room)?,
            None if rows.len() == record.num_rows() => record.value(),
            None => &record.value().slice(rows.start, rows.len()),
        };
        let input = &inputs[batch.input];
        let key_bytes = batch.read_keys(&input.key, columns, room)?;
        self.table.prefetch_only_key(batch);
        input.read_columns(batch, columns, room.saturating_sub(key_bytes))?;
        (batch.first_row, batch.record_rows) = (rows.start, record.num_rows());
        let whole_keys = by_key.as_ref().filter(|_| self.options.takes_rows_by_key);
        let cuts_key = |at| whole_keys.is_some_and(|by_key| by_key.cuts_key(at));
        (batch.continues_key, batch.leaves_key_open) = (cuts_key(rows.start), cuts_key(rows.end));
        batch.kinds.clear();
        match (record.kinds(), picked) {
            (Kinds::PerRow(codes), None) => batch.kinds.extend_from_slice(&codes[rows]),
            (Kinds::PerRow(codes), Some(picked)) => {
                batch.kinds.extend(picked.iter().map(|&row| codes[row as usize]))
            }
            (same, _) => batch.kinds.resize(rows.len(), same.get(0) as i8),
        }
        batch.may_retract = batch.kinds.iter().fold(0, |any, &code| any | code) != 0;
        check_key_groups(batch, context)?;
        self.rule.read(batch, columns, context)?;
        (self.intake.pending, self.intake.late_rows) = (0..1, 0);
        if self.table.is_sliced() {
            self.intake.split_by_slice(context.progress);
        }
        match self.table.can_spill() {
            true => self.find_making_room(&mut context.budget),
            false => self.find(&mut context.budget),
        }
    }

    #[inline]
    fn find(&mut self, budget: &mut Budget) -> Result<()> {
        let mut batches = self.intake.batches[self.intake.pending.clone()].iter_mut();
        batches.try_for_each(|batch| self.table.find(batch, budget))
    }

    /// Finds and admits the batch, moving other keys to disk until it fits.
    fn find_making_room(&mut self, budget: &mut Budget) -> Result<()> {
        let mut freed_last = 0;
        loop {
            budget.take_refused();
            let admitted = self.find(budget).and_then(|()| self.admit_alone(budget));
            let wanted = budget.take_refused();
            let Err(refusal) = admitted else { return Ok(()) };
            let Some(wanted) = wanted else { return Err(refusal) };
            freed_last = wanted.max(2 * freed_last);
            if !self
                .table
                .make_room(freed_last, &self.intake.batches[self.intake.pending.clone()])?
            {
                return Err(refusal);
            }
        }
    }

    /// Admits the batch by itself: by its bound or, if that is refused, row by row.
    fn admit_alone(&mut self, budget: &mut Budget) -> Result<()> {
        let mut admit = |row_by_row| {
            self.intake.growth.reset(row_by_row);
            self.intake.growth.add_bytes(self.intake.answer_bytes);
            let admitted = if budget.is_bounded() { self.admit(budget).map(drop) } else { Ok(()) };
            self.intake.growth.reset(false);
            admitted
        };
        admit(false).or_else(|_| admit(true))
    }

    /// Admits what the batch adds to the batches before it, and returns the growth of them all.
    fn admit(&mut self, budget: &mut Budget) -> Result<usize> {
        let (Intake { batches, pending, growth, .. }, table) = (&mut self.intake, &mut self.table);
        batches[pending.clone()].iter().for_each(|batch| growth.add(table, batch));
        let bytes = growth.total(table);
        match budget.admit(table.memory_bytes(), bytes) {
            Err(_) if growth.is_row_by_row() && table.drop_removal_log() => {
                budget.admit(table.memory_bytes(), bytes)
            }
            admitted => admitted,
        }?;
        Ok(bytes)
    }
}

fn check_key_groups(batch: &Batch, context: &Context) -> Result<()> {
    let (Some(owned), groups) = (&context.key_groups, batch.key_groups()) else { return Ok(()) };
    let (first, last) = (*owned.start(), *owned.end());
    let is_foreign = |group: &u16| (*group < first) | (*group > last);
    // A search that stops early is not vectorised, and there is seldom anything to find.
    let has_foreign = groups.iter().fold(false, |any, group| any | is_foreign(group));
    let row = has_foreign.then(|| groups.iter().position(is_foreign)).flatten();
    let Some((row, group)) = row.map(|row| (row, groups[row])) else { return Ok(()) };
    let cause = format!(
        "the row's key is in key group {group}, but this operator's key_groups are {first} to \
         {last}, by its spec or by what it has restored. Partition its input by the same \
         columns, types and max_parallelism"
    );
    Err(Error::invalid_data(cause).with_detail("key_group", group).at_row(row))
}

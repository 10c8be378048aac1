//! What an aggregate function is to the operators that use it.

use super::shortcuts::{Reach, Shortcut};
use crate::error::Result;
use crate::operator::output::{Output, Source};
use crate::state::group::{Group, GroupRef, Span, Update};
use crate::state::{Batch, KeyIndex, ListState, Row, RowSize, Rows, SkippedNulls, Table};

/// Some rows of a batch with their groups, and the values that they have for one function.
#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    pub batch: &'a Batch,
    pub updates: &'a [Update],
    pub values: &'a Rows,
    pub skipped: SkippedNulls,
    /// For each row of the batch, whether a filter and DISTINCT let its value pass. Empty if all do.
    pub passes: &'a [bool],
    /// Whether [`Accumulator::update_each`] gives the results before each update too.
    pub wants_before: bool,
}

impl<'a> Column<'a> {
    /// As [`RowSize::specialize`], and also for plain numbers with no filter.
    #[inline(always)]
    pub fn specialize(self, work: impl FnOnce(Self, RowSize)) {
        match (self.values.size(), self.passes) {
            (RowSize::SCALAR, []) => work(Self { passes: &[], ..self }, RowSize::SCALAR),
            (size, _) => size.specialize(
                #[inline(always)]
                |size| work(self, size),
            ),
        }
    }

    #[inline(always)]
    pub fn passes(self, update: Update) -> bool {
        self.passes.get(update.row as usize).is_none_or(|&passes| passes)
    }

    #[inline(always)]
    pub fn value(self, update: Update) -> Option<Row<'a>> {
        Some(self.values.get(update.row as usize))
            .filter(|&value| !self.skipped.skips(value) && self.passes(update))
    }
}

/// One or more calls on the same values. Its state lies in the groups, so it has none of its own.
pub(super) trait Accumulator: Send {
    /// Adds a value that its operand does not skip. Returns false only if the results stay as they are.
    fn accumulate(&self, group: &mut Group, value: Row) -> bool;

    /// The same for a value that goes, or that never came.
    fn retract(&self, group: &mut Group, value: Row) -> bool;

    /// Adds some copies of a value, or retracts them if they are fewer than 0. A function that keeps its
    /// values in their order gets only one at a time.
    fn add_copies(&self, group: &mut Group, value: Row, copies: i64) -> bool {
        if copies < 0 { self.retract(group, value) } else { self.accumulate(group, value) }
    }

    /// For a function whose state is one plain value: adds that of another group, from a partial row.
    fn merge_state(&self, _group: &mut Group, _state: Row) {}

    /// Adds all values of another group.
    fn merge(&self, group: &mut Group, other: GroupRef);

    /// Gives an empty group the results of several slices together. It need not get all their values.
    fn add_up(&self, total: &mut Group, slices: &[GroupRef]) {
        slices.iter().for_each(|&slice| self.merge(total, slice));
    }

    /// The same in a loop over one plain value. Returns false, and does nothing, if it has no such loop.
    fn add_up_values(&self, _total: &mut Group, _slices: Span) -> bool {
        false
    }

    fn shortcut(&self) -> Shortcut {
        Shortcut::None
    }

    /// For [`Shortcut::ExactBlocks`]: that of one slice.
    fn reach(&self, _slice: GroupRef) -> Reach {
        Reach::EMPTY
    }

    /// For [`Shortcut::Sliding`]: adds all values of a slice with a sign of 1, or takes them away with -1.
    fn slide(&self, _total: &mut Group, _slice: GroupRef, _sign: i64) {}

    /// Forgets all values.
    fn clear(&self, group: &mut Group);

    /// Adds one copy to each of its sources.
    fn result(&self, group: GroupRef, out: &mut Output) -> Result<()>;

    fn sources(&self) -> Vec<Source>;

    /// The list that it works on most.
    fn list(&self) -> Option<ListState> {
        None
    }

    #[inline(always)]
    fn update(&self, group: &mut Group, column: Column, update: Update) -> bool {
        match column.value(update) {
            _ if update.ends_group => {
                self.clear(group);
                true
            }
            Some(value) if update.retracts => self.retract(group, value),
            Some(value) => self.accumulate(group, value),
            None => false,
        }
    }

    /// Applies a column to groups that are keys.
    fn update_all(&self, table: &mut Table, column: Column) {
        update_rows(self, table, column);
    }

    /// The same, with the results before and after each update. They must not vary in length.
    fn update_each(&self, table: &mut Table, column: Column, out: &mut Output) -> Result<()> {
        update_rows_with_results(self, table, column, out)
    }

    /// As [`Self::result`] for groups that are keys.
    fn results(&self, table: &mut Table, keys: &[KeyIndex], out: &mut Output) -> Result<()> {
        keys.iter().try_for_each(|&key| self.result(GroupRef::of_key(table.key(key)), out))
    }
}

/// [`Accumulator::update_all`], a row at a time.
#[inline(always)]
pub(super) fn update_rows(calls: &(impl Accumulator + ?Sized), table: &mut Table, column: Column) {
    table.each_group(
        (column.batch, column.updates),
        calls.list(),
        #[inline(always)]
        |group, update| _ = calls.update(group, column, update),
    );
}

/// [`Accumulator::update_each`], a row at a time.
#[inline(always)]
pub(super) fn update_rows_with_results(
    calls: &(impl Accumulator + ?Sized),
    table: &mut Table,
    column: Column,
    out: &mut Output,
) -> Result<()> {
    let mut done = Ok(());
    table.each_group(
        (column.batch, column.updates),
        calls.list(),
        #[inline(always)]
        |group, update| {
            let before = if column.wants_before { calls.result(group.read(), out) } else { Ok(()) };
            calls.update(group, column, update);
            if let Err(error) = before.and(calls.result(group.read(), out)) {
                done = Err(error);
            }
        },
    );
    done
}

/// For an `update_each` of numbers: lets `run` show each update's number with its results before and after.
macro_rules! with_results {
    ($scalar:ty, $column:expr, $copies:expr, |$visit:ident| $run:expr) => {
        if $column.wants_before {
            let results =
                $copies.extend_scalars::<$scalar>(2 * $column.updates.len()).as_chunks_mut::<2>().0;
            let mut $visit =
                |index: usize, both: [Option<$scalar>; 2]| results[index] = both.map(Scalar::row);
            $run
        } else {
            let results = $copies.extend_scalars::<$scalar>($column.updates.len());
            let mut $visit = |index: usize, [_, after]: [Option<$scalar>; 2]| {
                results[index] = Scalar::row(after)
            };
            $run
        }
    };
}
pub(super) use with_results;

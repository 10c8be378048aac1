//! MIN, MAX, FIRST_VALUE and LAST_VALUE where nothing is retracted: a group keeps only its best value.

use super::accumulator::{
    Accumulator, Column, update_rows, update_rows_with_results, with_results,
};
use super::call_spec::Function;
use super::shortcuts::{Reach, Shortcut};
use crate::error::Result;
use crate::operator::output::{Output, Source};
use crate::state::group::{Group, GroupRef, Kept, Single};
use crate::state::{Order, Row, Scalar, Table, narrowed, sign_extended};

pub(super) struct Best {
    pub function: Function,
    pub order: Order,
    pub kept: Single,
    pub source: Source,
}

impl Best {
    /// The unused bits of its values, if it is MIN or MAX of signed numbers, which have a loop of their own.
    fn signed_bits(&self) -> Option<u32> {
        match (self.function, self.order) {
            (Function::Min | Function::Max, Order::Signed { unused_bits }) => Some(unused_bits),
            _ => None,
        }
    }

    /// Applies a column of such numbers, and shows `visit` each update's number with the results around it.
    #[inline(always)]
    fn offer_signed(
        &self,
        table: &mut Table,
        column: Column,
        unused: u32,
        mut visit: impl FnMut(usize, [Option<u64>; 2]),
    ) {
        let (Some(mut kept), Some(values)) =
            (self.kept.signed_column(table, unused), column.values.scalars())
        else {
            return;
        };
        // The least of some numbers is the greatest of their complements.
        let flipped = -i64::from(self.function == Function::Min);
        for (index, &update) in column.updates.iter().enumerate() {
            let value = values(update.row as usize);
            let offered =
                (!value.is_null() & column.passes(update), sign_extended(value.bits(), unused));
            let [before, after] =
                kept.offer(update.key, offered, |new, old| new ^ flipped > old ^ flipped);
            let result =
                |(is_there, value): (bool, i64)| is_there.then_some(narrowed(value, unused));
            visit(index, [result(before), result(after)]);
        }
    }

    #[inline(always)]
    fn offer(&self, group: &mut Group, new: Kept) -> bool {
        let beats = |old: Kept| match self.function {
            Function::Min => self.order.is_less_in_sql(new.value, old.value),
            Function::Max => self.order.is_less_in_sql(old.value, new.value),
            Function::FirstValue => new.arrival < old.arrival,
            _ => new.arrival > old.arrival,
        };
        let wins = self.kept.read(group.read(), |old| old.is_none_or(beats));
        if wins {
            self.kept.set(group, new);
        }
        wins
    }
}

impl Accumulator for Best {
    #[inline(always)]
    fn accumulate(&self, group: &mut Group, value: Row) -> bool {
        let (value, arrival) =
            (self.order.canonical_nan(value).unwrap_or(value), self.kept.next_arrival(group));
        self.offer(group, Kept { value, arrival })
    }

    fn retract(&self, _: &mut Group, _: Row) -> bool {
        false
    }

    fn merge(&self, group: &mut Group, other: GroupRef) {
        self.kept.read(other, |kept| kept.map(|kept| self.offer(group, kept)));
    }

    fn shortcut(&self) -> Shortcut {
        match (self.function, self.order) {
            (Function::Min | Function::Max, Order::Float32 | Order::Float64) => {
                Shortcut::ExactBlocks
            }
            _ => Shortcut::Blocks,
        }
    }

    /// Nothing beats a NaN, so in a block it could hide a better value.
    fn reach(&self, slice: GroupRef) -> Reach {
        let is_nan = |kept: Kept| self.order.canonical_nan(kept.value).is_some();
        let has_nan = self.kept.read(slice, |kept| kept.is_some_and(is_nan));
        if has_nan { Reach { room: 0.0, ..Reach::EMPTY } } else { Reach::EMPTY }
    }

    fn clear(&self, group: &mut Group) {
        self.kept.clear(group);
    }

    #[inline(always)]
    fn result(&self, group: GroupRef, out: &mut Output) -> Result<()> {
        self.kept.read(group, |kept| out.copy_or_nulls(self.source, kept.map(|kept| kept.value)));
        Ok(())
    }

    fn update_all(&self, table: &mut Table, column: Column) {
        match self.signed_bits() {
            Some(unused) => self.offer_signed(table, column, unused, |_, _| {}),
            None => update_rows(self, table, column),
        }
    }

    fn update_each(&self, table: &mut Table, column: Column, out: &mut Output) -> Result<()> {
        let Some(unused) = self.signed_bits() else {
            return update_rows_with_results(self, table, column, out);
        };
        with_results!(u64, column, out.copies(self.source), |visit| self
            .offer_signed(table, column, unused, &mut visit));
        Ok(())
    }

    fn sources(&self) -> Vec<Source> {
        vec![self.source]
    }
}

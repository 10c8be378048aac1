//! The calls that count how often each value occurs: MIN and MAX where values are retracted, and DISTINCT.
//! Those on one column share one bag.

use std::cmp::Ordering;
use std::mem::take;

use super::accumulator::{Accumulator, Column, update_rows_with_results};
use super::shortcuts::Shortcut;
use crate::error::Result;
use crate::operator::output::{Output, Source};
use crate::state::group::{Bag, Group, GroupRef};
use crate::state::{ListState, Order, Row, RowState, Scalar, Table, Value};

/// MIN or MAX.
#[derive(Clone, Copy)]
pub(super) struct Extreme {
    pub is_max: bool,
    /// None in a window, which reads its bag when it fires.
    pub current: Option<Current>,
    pub source: Source,
}

/// An extreme as Flink keeps it from row to row. There, retracting a value that never came leaves it in
/// the bag with a negative count, from where it can become the extreme; and it outlives its value's TTL.
#[derive(Clone, Copy)]
pub(super) struct Current {
    /// The number of values with a positive count. Without any, the extreme is null.
    pub present: Value<u64>,
    /// Where it is missing, the extreme is at its end of the bag.
    pub row: RowState,
}

pub(super) struct Counted {
    pub bag: Bag,
    pub order: Order,
    pub extremes: Vec<Extreme>,
    /// Whether a string that is the extreme is left to the bag, in which no value expires.
    pub shares_extremes: bool,
    /// They get a value when its count turns positive, and lose it when that ends.
    pub distinct: Vec<Box<dyn Accumulator>>,
}

impl Counted {
    #[inline(always)]
    fn currents(&self) -> impl Iterator<Item = (bool, Current)> {
        self.extremes.iter().filter_map(|extreme| Some((extreme.is_max, extreme.current?)))
    }

    #[inline(always)]
    fn value<'a>(&self, group: GroupRef<'a>, is_max: bool, current: Current) -> Option<Row<'a>> {
        match group[current.present] {
            0 => None,
            _ if self.order.is_narrow() => group.key().narrow_row(current.row),
            _ => self.long_value(group, is_max, current),
        }
    }

    #[inline(never)]
    fn long_value<'a>(
        &self,
        group: GroupRef<'a>,
        is_max: bool,
        current: Current,
    ) -> Option<Row<'a>> {
        group.key().row(current.row).or_else(|| self.bag.end(group, is_max))
    }

    /// The least or the greatest value with a positive count.
    #[inline(never)]
    fn counted_end<'a>(&self, group: GroupRef<'a>, is_max: bool) -> Option<Row<'a>> {
        let counted = |(value, copies)| (copies > 0).then_some(value);
        if is_max {
            self.bag.iter_back(group).find_map(counted)
        } else {
            self.bag.iter(group).find_map(counted)
        }
    }

    /// Makes the value at one end of the bag the extreme, in a row of its own.
    #[inline]
    fn copy_end(&self, group: &mut Group, is_max: bool, current: Current) {
        match self.bag.end(group.read(), is_max).map(Row::to_owned) {
            Some(end) => group.key().set_row(current.row, end.get()),
            // The other values have expired.
            None => group[current.present] = 0,
        }
    }

    /// For each extreme, whether `value` lies beyond it, or equals it. None if there is no extreme.
    #[inline(always)]
    fn compare(&self, group: &mut Group, value: Row, retracts: bool) -> [Option<Ordering>; 2] {
        let mut orders = [None; 2];
        for ((is_max, current), order) in self.currents().zip(&mut orders) {
            let Some(old) = self.value(group.read(), is_max, current) else { continue };
            let [a, b] = if is_max { [value, old] } else { [old, value] };
            let is_beyond = order.insert(self.order.compare_rows(a, b)).is_gt();
            // A value that never came may enter the bag beyond the extreme, which must stay as it is. And
            // state that had no TTL may have been restored with one.
            if self.order == Order::Bytes
                && (retracts && is_beyond || !self.shares_extremes)
                && group.key().row(current.row).is_none()
            {
                self.copy_end(group, is_max, current);
            }
        }
        orders
    }

    /// Adds to the count of a value. Returns 1 if that has turned positive, -1 if it no longer is, or else 0.
    #[inline(always)]
    fn count(&self, group: &mut Group, value: Row, copies: i64) -> i8 {
        let (old, new) = self.bag.add(group, value, copies);
        i8::from(new > 0) - i8::from(old > 0)
    }

    /// Tells the DISTINCT calls of such a turn, and returns whether any has changed.
    #[inline(always)]
    fn pass_on(&self, group: &mut Group, value: Row, turn: i8) -> bool {
        let apply = |call: &dyn Accumulator, group: &mut Group| match turn {
            1 => call.accumulate(group, value),
            _ => call.retract(group, value),
        };
        turn != 0 && self.distinct.iter().fold(false, |any, call| any | apply(call.as_ref(), group))
    }

    /// Adds a value to the bag and the extremes, or retracts it. Returns its turn, and whether an extreme has
    /// changed.
    #[inline(always)]
    fn change(&self, group: &mut Group, value: Row, retracts: bool) -> (i8, bool) {
        let orders = self.compare(group, value, retracts);
        let turn = self.count(group, value, if retracts { -1 } else { 1 });
        let mut has_changed = false;
        for ((is_max, current), order) in self.currents().zip(orders) {
            group[current.present] = group[current.present].saturating_add_signed(turn.into());
            let is_left = group[current.present] > 0;
            if !retracts && order.is_none_or(Ordering::is_gt) {
                match self.shares_extremes && self.bag.end(group.read(), is_max) == Some(value) {
                    true => group.key().clear_row(current.row),
                    false => group.key().set_row(current.row, value),
                }
                has_changed = true;
            } else if turn < 0 && (!is_left || order.is_some_and(Ordering::is_eq)) {
                if is_left && !self.shares_extremes {
                    self.copy_end(group, is_max, current);
                } else if is_left && self.bag.end(group.read(), is_max).is_none() {
                    group[current.present] = 0;
                }
                if group[current.present] == 0 || self.shares_extremes {
                    group.key().clear_row(current.row);
                }
                has_changed = true;
            }
        }
        (turn, has_changed)
    }

    #[inline(always)]
    fn change_with_distinct(&self, group: &mut Group, value: Row, retracts: bool) -> bool {
        let value = self.order.canonical_nan(value).unwrap_or(value);
        let (turn, has_changed) = self.change(group, value, retracts);
        self.pass_on(group, value, turn) | has_changed
    }

    fn clear_bag_and_extremes(&self, group: &mut Group) {
        self.bag.clear(group);
        for (_, current) in self.currents() {
            group[current.present] = 0;
            group.key().clear_row(current.row);
        }
    }

    #[inline(always)]
    fn extreme<'a>(&self, group: GroupRef<'a>, extreme: &Extreme) -> Option<Row<'a>> {
        match extreme.current {
            Some(current) => self.value(group, extreme.is_max, current),
            None => self.counted_end(group, extreme.is_max),
        }
    }
}

impl Accumulator for Counted {
    #[inline(always)]
    fn accumulate(&self, group: &mut Group, value: Row) -> bool {
        self.change_with_distinct(group, value, false)
    }

    #[inline(always)]
    fn retract(&self, group: &mut Group, value: Row) -> bool {
        self.change_with_distinct(group, value, true)
    }

    /// The DISTINCT calls follow, each with the whole column of the values that have turned.
    fn update_each(&self, table: &mut Table, column: Column, out: &mut Output) -> Result<()> {
        if !self.order.is_narrow() {
            return update_rows_with_results(self, table, column, out);
        }
        let (mut turned, each) =
            (vec![false; column.batch.len()], 1 + usize::from(column.wants_before));
        let mut copies = Vec::from_iter(self.extremes.iter().map(|it| take(out.copies(it.source))));
        let results =
            copies.iter_mut().map(|it| it.extend_scalars::<u64>(each * column.updates.len()));
        let (mut results, mut next) = (Vec::from_iter(self.extremes.iter().zip(results)), 0);
        table.each_group(
            (column.batch, column.updates),
            self.list(),
            #[inline(always)]
            |group, update| {
                let before = next;
                next += each;
                for (extreme, results) in &mut results {
                    results[before] =
                        Scalar::row(self.extreme(group.read(), extreme).map(Row::bits));
                }
                if update.ends_group {
                    self.clear_bag_and_extremes(group);
                } else if let Some(value) = column.value(update) {
                    let value = self.order.canonical_nan(value).unwrap_or(value);
                    let (turn, _) = match update.retracts {
                        true => self.change(group, value, true),
                        false => self.change(group, value, false),
                    };
                    turned[update.row as usize] = turn != 0;
                }
                for (extreme, results) in &mut results {
                    results[next - 1] =
                        Scalar::row(self.extreme(group.read(), extreme).map(Row::bits));
                }
            },
        );
        self.extremes.iter().zip(copies).for_each(|(it, copies)| *out.copies(it.source) = copies);
        let column = Column { passes: &turned, ..column };
        self.distinct.iter().try_for_each(|call| call.update_each(table, column, out))
    }

    /// Only one copy can change a result: that which turns the count positive, or ends that.
    fn add_copies(&self, group: &mut Group, value: Row, copies: i64) -> bool {
        let (value, sign) = (self.order.canonical_nan(value).unwrap_or(value), copies.signum());
        let old = if copies == sign { 0 } else { self.bag.count(group.read(), value) };
        let turns = (old > 0) != (old.saturating_add(copies) > 0);
        let before = if turns { i64::from(sign < 0).wrapping_sub(old) } else { 0 };
        let add =
            |group: &mut Group, copies| (copies != 0).then(|| self.bag.add(group, value, copies));
        add(group, before);
        let has_changed =
            if sign < 0 { self.retract(group, value) } else { self.accumulate(group, value) };
        add(group, (copies - sign).wrapping_sub(before));
        has_changed
    }

    fn merge(&self, group: &mut Group, other: GroupRef) {
        for (value, copies) in self.bag.iter(other) {
            let turn = self.count(group, value, copies);
            self.pass_on(group, value, turn);
        }
    }

    fn add_up(&self, total: &mut Group, slices: &[GroupRef]) {
        let mut ends = None;
        for (value, _) in self.bag.iter_all(slices).filter(|&(_, copies)| copies > 0) {
            self.distinct.iter().for_each(|call| _ = call.accumulate(total, value));
            ends.get_or_insert([value; 2])[1] = value;
        }
        if !self.extremes.is_empty() {
            ends.into_iter().flatten().for_each(|value| _ = self.bag.add(total, value, 1));
        }
    }

    /// A sum that may be rounded does not return to what it was when a value goes.
    fn shortcut(&self) -> Shortcut {
        let are_exact = self.distinct.iter().all(|call| call.shortcut() == Shortcut::Blocks);
        if are_exact { Shortcut::Sliding } else { Shortcut::None }
    }

    fn slide(&self, total: &mut Group, slice: GroupRef, sign: i64) {
        for (value, copies) in self.bag.iter(slice) {
            let (old, new) = self.bag.counting().add(total, value, copies.wrapping_mul(sign));
            self.pass_on(total, value, i8::from(new > 0) - i8::from(old > 0));
        }
    }

    fn clear(&self, group: &mut Group) {
        self.clear_bag_and_extremes(group);
        self.distinct.iter().for_each(|call| call.clear(group));
    }

    #[inline(always)]
    fn result(&self, group: GroupRef, out: &mut Output) -> Result<()> {
        for extreme in &self.extremes {
            let (value, source) = (self.extreme(group, extreme), extreme.source);
            match self.order.is_narrow() {
                true => out.copy_scalar(source, value.map(Row::bits)),
                false => out.copy_or_nulls(source, value),
            };
        }
        self.distinct.iter().try_for_each(|call| call.result(group, out))
    }

    fn sources(&self) -> Vec<Source> {
        let of_distinct = self.distinct.iter().flat_map(|call| call.sources());
        self.extremes.iter().map(|extreme| extreme.source).chain(of_distinct).collect()
    }

    fn list(&self) -> Option<ListState> {
        Some(self.bag.list())
    }
}

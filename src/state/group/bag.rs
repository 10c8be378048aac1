//! How often each value occurs in a group, in the order of the values.

use std::cmp::Ordering;

use either::Either;

use super::{Group, GroupFormat, GroupRef, Operand, merged};
use crate::error::Result;
use crate::state::feed::{EntryPer, Retraction};
use crate::state::format::{ListState, StateFormat, Value};
use crate::state::list::{Entry, Position};
use crate::state::order::Order;
use crate::state::row::Row;
use crate::state::table::Loader;

/// The count of a value is below 0 where it has been retracted more often than it came.
#[derive(Clone, Copy)]
pub(crate) struct Bag {
    pub(super) list: ListState,
    count: Value<i64>,
    order: Order,
    /// Whether the list is sorted by slice first.
    is_shared: bool,
    is_append_only: bool,
}

impl GroupFormat {
    /// Declares a bag, whose values expire one by one if there is a TTL.
    pub fn bag(
        &self,
        state: &mut StateFormat,
        name: String,
        operand: &Operand,
        is_append_only: bool,
    ) -> Bag {
        let mut list = Self::list(name, operand);
        let (count, is_shared) = (list.values.add("count"), self.merges());
        let bag =
            Bag { list: state.next_list(), count, order: operand.order, is_shared, is_append_only };
        list.ttl_ms = state.ttl_ms;
        list.feed.entry_per = EntryPer::TimeAndValue(self.time_unit());
        list.feed.retraction = Retraction::Cancels;
        list.feed.has_entry =
            Some(self.has_entry(move |group, value| bag.find(group, value).1 != 0));
        state.list(list);
        bag
    }

    /// Declares a bag with exact counts, whose values live as long as their group.
    pub fn lasting_bag(&self, state: &mut StateFormat, name: String, operand: &Operand) -> Bag {
        let bag = self.bag(state, name, operand, false);
        state.lists[bag.list.0].ttl_ms = None;
        bag
    }
}

impl Bag {
    pub fn list(&self) -> ListState {
        self.list
    }

    /// The same bag, in which even a value that is never retracted has all its copies counted.
    pub fn counting(self) -> Self {
        Self { is_append_only: false, ..self }
    }

    #[inline(always)]
    fn sort_key(&self, id: u64, value: Row) -> u64 {
        if self.is_shared { id } else { self.order.row_sort_key(value) }
    }

    /// Where a value is or belongs, and its count there.
    #[inline(always)]
    fn find(&self, group: GroupRef, value: Row) -> (Position, i64) {
        let (list, key) = (group.key().list(self.list), self.sort_key(group.id, value));
        let compare = |entry: Entry| match self.order.is_narrow() && !self.is_shared {
            true => Ordering::Equal,
            false => self.order.compare_rows(entry.row, value),
        };
        let at = list.seek(key, compare);
        let known = list.get(at).filter(|&entry| entry.sort_key() == key && compare(entry).is_eq());
        (at, known.map_or(0, |entry| entry[self.count]))
    }

    pub fn count(&self, group: GroupRef, value: Row) -> i64 {
        self.find(group, value).1
    }

    /// Adds to the count of a value, and returns it as it was and as it is.
    #[inline(always)]
    pub fn add(&self, group: &mut Group, value: Row, copies: i64) -> (i64, i64) {
        let ((at, old), key) = (self.find(group.read(), value), self.sort_key(group.id, value));
        let (mut list, new) = (group.key().list_mut(self.list), old.wrapping_add(copies));
        match (old, new) {
            (0, _) => list.insert(at, key, value, |values| values[self.count] = new),
            (_, 0) => list.remove(at),
            // Where nothing is retracted, Flink writes a value only once, and so does not renew it.
            _ if self.is_append_only => {}
            _ => list.update(at)[self.count] = new,
        }
        (old, new)
    }

    /// Each value with its count, from the least on.
    #[inline]
    pub fn iter<'a>(&self, group: GroupRef<'a>) -> impl Iterator<Item = (Row<'a>, i64)> + use<'a> {
        let (list, count) = (group.key().list(self.list), self.count);
        let entries = match self.is_shared {
            true => Either::Left(group.entries(self.list)),
            false => Either::Right(list.iter().map(|(_, entry)| entry)),
        };
        entries.map(move |entry| (entry.row, entry[count]))
    }

    /// The same for several slices together.
    pub fn iter_all<'a>(&self, slices: &[GroupRef<'a>]) -> impl Iterator<Item = (Row<'a>, i64)> {
        let add = |sum: i64, entry: Entry| sum.wrapping_add(entry[self.count]);
        merged::by_value(slices, (self.list, self.order), 0, add).map(|(it, count)| (it.row, count))
    }

    /// The same from the greatest on.
    #[inline]
    pub fn iter_back<'a>(
        &self,
        group: GroupRef<'a>,
    ) -> impl Iterator<Item = (Row<'a>, i64)> + use<'a> {
        let (list, &Self { count, is_shared, .. }) = (group.key().list(self.list), self);
        let end = if is_shared { list.end_of(group.id) } else { list.end() };
        let positions = std::iter::successors(list.previous(end), move |&at| list.previous(at));
        let entries = positions.filter_map(move |at| list.get(at));
        let own = entries.take_while(move |entry| !is_shared || entry.sort_key() == group.id);
        own.map(move |entry| (entry.row, entry[count]))
    }

    /// The least or the greatest value, whatever its count, in a group that is a key.
    #[inline(always)]
    pub fn end<'a>(&self, group: GroupRef<'a>, is_greatest: bool) -> Option<Row<'a>> {
        let list = group.key().list(self.list);
        Some(if is_greatest { list.last()? } else { list.first()? }.row)
    }

    pub fn clear(&self, group: &mut Group) {
        match self.is_shared {
            true => group.remove_entries(self.list),
            false => group.key().list_mut(self.list).clear(),
        }
    }

    /// Adds a value that is greater than all before it to a key that is being restored.
    pub fn load(&self, loader: &mut Loader, value: Row, count: i64) -> Result<()> {
        loader.entry(self.list, self.sort_key(0, value), value, |values| values[self.count] = count)
    }
}

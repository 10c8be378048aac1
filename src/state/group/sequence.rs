//! All values of a group, in the order in which they came.

use std::cmp::Ordering;

use either::Either;

use super::{Group, GroupFormat, GroupRef, Home, Operand, merged};
use crate::state::format::{ListState, StateFormat, Value};
use crate::state::list::{Entry, List, Position};
use crate::state::order::Order;
use crate::state::row::{OwnedRow, Row};

/// A piece of a joined string takes further values until it is this long.
const PIECE_BYTES: usize = 256;

pub(crate) enum Sequence {
    /// A list that finds a value by its hash.
    ByArrival(ListState),
    /// The same, in which a value keeps its place for as long as it has any copies.
    Distinct(ListState, Value<u64>),
    /// Strings that are never retracted, joined as they come. They are cut into pieces, so that a new
    /// one does not copy all the others.
    Joined(ListState, String),
    /// For groups that are merged: by slice, by value and then by arrival.
    ByValue(ByValue),
}

/// How a value is found in the sequence of a group that is not merged.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Found {
    Never,
    /// Any value stands for any other.
    First,
    ByFirstColumn,
    /// By its one column, and the sequence counts the copies of each.
    Once,
}

pub(crate) struct ByValue {
    list: ListState,
    arrival: Value<u64>,
    arrivals: Value<u64>,
    order: Order,
    /// Whether only the first of equal values shows.
    is_distinct: bool,
}

pub(super) fn next_arrival(group: &mut Group, arrivals: Value<u64>) -> u64 {
    let arrivals = &mut group.key()[arrivals];
    *arrivals = arrivals.wrapping_add(1);
    *arrivals
}

impl GroupFormat {
    /// Declares a sequence. In groups that are merged, it can show each value once. In others the caller
    /// sees to that.
    pub fn sequence(
        &mut self,
        state: &mut StateFormat,
        name: String,
        operand: &Operand,
        is_distinct: bool,
    ) -> Sequence {
        let mut list = Self::list(name, operand);
        if !self.merges() {
            list.identity_columns = Some(1);
            if is_distinct {
                let handle = state.next_list();
                list.feed.entry_per = crate::state::EntryPer::Value;
                list.feed.has_entry = Some(
                    self.has_entry(move |group, value| group.key().find(handle, value).is_some()),
                );
            }
            return Sequence::ByArrival(state.list(list));
        }
        let (arrival, arrivals) = (list.values.add("arrival"), self.arrivals(state));
        let (list, order) = (state.list(list), operand.order);
        Sequence::ByValue(ByValue { list, arrival, arrivals, order, is_distinct })
    }

    /// Declares a sequence that sees to distinct values itself, and takes nulls.
    pub fn sequence_found(
        &mut self,
        state: &mut StateFormat,
        name: String,
        operand: &Operand,
        found: Found,
    ) -> Sequence {
        // The key of a slice is a whole window, which is never merged with another.
        if matches!(self.home, Home::KeyOfSlice) {
            return Self::of_keys().sequence_found(state, name, operand, found);
        }
        let handle = state.next_list();
        let sequence = self.sequence(state, name, operand, found == Found::Once);
        let list = &mut state.lists[handle.0];
        match found {
            _ if self.merges() => {}
            Found::Never => list.identity_columns = None,
            Found::First => list.identity_columns = Some(0),
            Found::ByFirstColumn => {}
            Found::Once => return Sequence::Distinct(handle, list.values.add("copies")),
        }
        sequence
    }

    /// Declares a sequence of strings that is only ever read with this separator between them, in a group
    /// that is a key and that nothing is retracted from.
    pub fn joined(
        &self,
        state: &mut StateFormat,
        name: String,
        operand: &Operand,
        separator: &str,
    ) -> Sequence {
        let mut list = Self::list(name, operand);
        list.feed.extra_bytes = separator.len();
        Sequence::Joined(state.list(list), separator.into())
    }
}

impl ByValue {
    /// The words tell a null from 0, and values apart that differ in their second column.
    fn compare(&self, a: Row, b: Row) -> Ordering {
        self.order.compare_rows(a, b).then_with(|| a.words.cmp(b.words))
    }

    fn insert(&self, group: &mut Group, value: Row, arrival: u64) {
        let id = group.id;
        let mut list = group.key().list_mut(self.list);
        let at = list
            .read()
            .seek(id, |old| self.compare(old.row, value).then(old[self.arrival].cmp(&arrival)));
        list.insert(at, id, value, |values| values[self.arrival] = arrival);
    }

    /// With DISTINCT only the oldest of equal values shows, so it goes last.
    fn find(&self, group: GroupRef, value: Row) -> Option<Position> {
        let list = group.key().list(self.list);
        let compare = |old: Entry| self.compare(old.row, value);
        let at = match self.is_distinct {
            true => list.previous(list.seek(group.id, |old| compare(old).then(Ordering::Less)))?,
            false => list.seek(group.id, compare),
        };
        list.get(at).filter(|&old| old.sort_key() == group.id && compare(old).is_eq()).map(|_| at)
    }

    /// The values that show, in no order.
    fn shown<'a>(&self, group: GroupRef<'a>) -> impl Iterator<Item = Entry<'a>> {
        let mut last = None;
        group.entries(self.list).filter(move |entry| {
            let is_equal = |last| self.compare(last, entry.row).is_eq();
            !(self.is_distinct && last.replace(entry.row).is_some_and(is_equal))
        })
    }
}

impl Sequence {
    pub fn list(&self) -> ListState {
        let (Self::ByArrival(list)
        | Self::Distinct(list, _)
        | Self::Joined(list, _)
        | Self::ByValue(ByValue { list, .. })) = self;
        *list
    }

    /// Returns false only if the value is not the first.
    #[inline]
    pub fn push(&self, group: &mut Group, value: Row) -> bool {
        if let Self::ByValue(by_value) = self {
            let arrival = next_arrival(group, by_value.arrivals);
            by_value.insert(group, value, arrival);
            return true;
        }
        if let Self::Distinct(list, copies) = *self {
            match group.read().key().find(list, value) {
                Some(at) => {
                    let mut list = group.key().list_mut(list);
                    let values = list.update(at);
                    values[copies] = values[copies].wrapping_add(1);
                }
                None => group.key().list_mut(list).push(value, |values| values[copies] = 1),
            }
            return true;
        }
        let mut list = group.key().list_mut(self.list());
        let is_first = list.read().is_empty();
        if let Self::Joined(_, separator) = self
            && let Some((at, last)) = list.read().last_at()
            && last.row.text().len() + value.text().len() <= PIECE_BYTES
        {
            let joined = OwnedRow::joined([last.row.text(), value.text()].into_iter(), separator);
            list.replace(at, joined.get(), |_| {});
        } else {
            list.push(value, |_| {});
        }
        is_first
    }

    /// Removes the oldest equal value, as Flink does. If there was one, it returns whether that may have
    /// been the first, and the last.
    #[inline]
    pub fn remove(&self, group: &mut Group, value: Row) -> Option<[bool; 2]> {
        let (at, ends) = match self {
            Self::ByValue(by_value) => (by_value.find(group.read(), value)?, [true; 2]),
            _ => {
                let (at, list) =
                    (group.read().key().find(self.list(), value)?, self.own(group.read()));
                (at, [at == Position::FIRST, list.get(list.next(at)).is_none()])
            }
        };
        let mut list = group.key().list_mut(self.list());
        match *self {
            Self::Distinct(_, copies) if list.read().get(at)?[copies] > 1 => {
                list.update(at)[copies] -= 1
            }
            _ => list.remove(at),
        }
        Some(ends)
    }

    /// Adds the values of another group, each in the place that its arrival gives it.
    pub fn merge(&self, group: &mut Group, other: GroupRef) {
        match self {
            Self::ByValue(by_value) => other
                .entries(by_value.list)
                .for_each(|entry| by_value.insert(group, entry.row, entry[by_value.arrival])),
            _ => self.iter(other).for_each(|value| _ = self.push(group, value)),
        }
    }

    /// Whether the first and the last value of several slices are among those of each.
    pub fn keeps_ends(&self) -> bool {
        matches!(self, Self::ByValue(ByValue { is_distinct: false, .. }))
    }

    /// Gives an empty group the first and the last value of several slices, and no others.
    pub fn merge_ends(&self, group: &mut Group, slices: &[GroupRef]) {
        let Self::ByValue(by) = self else {
            return slices.iter().for_each(|&slice| self.merge(group, slice));
        };
        let shown = match by.is_distinct {
            true => {
                let earlier = |first: u64, entry: Entry| first.min(entry[by.arrival]);
                Either::Left(merged::by_value(slices, (by.list, by.order), u64::MAX, earlier))
            }
            false => {
                let entries = slices.iter().flat_map(|slice| slice.entries(by.list));
                Either::Right(entries.map(|entry| (entry, entry[by.arrival])))
            }
        };
        let ends = shown.map(|value| [value; 2]).reduce(|[first, last], [value, _]| {
            [
                if value.1 < first.1 { value } else { first },
                if value.1 > last.1 { value } else { last },
            ]
        });
        ends.into_iter()
            .flatten()
            .for_each(|(entry, arrival)| by.insert(group, entry.row, arrival));
    }

    #[inline]
    pub fn first<'a>(&self, group: GroupRef<'a>) -> Option<Row<'a>> {
        let first = match self {
            Self::ByValue(by) => by.shown(group).min_by_key(|entry| entry[by.arrival]),
            _ => self.own(group).first(),
        };
        first.map(|entry| entry.row)
    }

    #[inline]
    pub fn last<'a>(&self, group: GroupRef<'a>) -> Option<Row<'a>> {
        let last = match self {
            Self::ByValue(by) => by.shown(group).max_by_key(|entry| entry[by.arrival]),
            _ => self.own(group).last(),
        };
        last.map(|entry| entry.row)
    }

    /// The values in their order. Joined strings come several at a time.
    pub fn iter<'a>(&self, group: GroupRef<'a>) -> impl Iterator<Item = Row<'a>> + use<'a> {
        let Self::ByValue(by) = self else {
            return Either::Left(self.own(group).iter().map(|(_, entry)| entry.row));
        };
        let mut values: Vec<_> = by.shown(group).map(|it| (it[by.arrival], it.row)).collect();
        values.sort_unstable_by_key(|&(arrival, _)| arrival);
        Either::Right(values.into_iter().map(|(_, value)| value))
    }

    #[inline(always)]
    fn own<'a>(&self, group: GroupRef<'a>) -> List<'a> {
        group.key().list(self.list())
    }

    pub fn clear(&self, group: &mut Group) {
        match self {
            Self::ByValue(by_value) => group.remove_entries(by_value.list),
            _ => group.key().list_mut(self.list()).clear(),
        }
    }
}

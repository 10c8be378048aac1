//! The groups that are entries of one key: the slices of its windows, or its sessions.

use bytemuck::Pod;

use super::{Group, GroupFormat, GroupRef, Home, SLICES};
use crate::state::batch::KeyIndex;
use crate::state::format::{ListFormat, ListState, StateFormat, Value, Values};
use crate::state::list::{Entry, List, Position, sort_key, sorted_number};
use crate::state::row::Row;
use crate::state::table::{Key, KeyRef, Table};

/// Adding up a slice with lists takes about as long as adding so many that have none.
const LISTS_COST: usize = 16;

impl GroupFormat {
    /// The handle of the entries that are groups.
    pub fn slices(&self, state: &StateFormat) -> Slices {
        let id = if let Home::Entry { id, .. } = self.home { id } else { ListFormat::SORT_KEY };
        let (scratch, scratch_key) = Table::scratch(state.clone());
        let [values, total] = [(); 2].map(|()| state.lists[SLICES.0].values.zeros());
        Slices { id, has_lists: state.lists.len() > 1, values, total, scratch, scratch_key }
    }
}

/// Stands for the entries of a key that are groups, and has the room in which several are added up.
pub(crate) struct Slices {
    id: Value<u64>,
    has_lists: bool,
    /// Those of an entry while its key's other lists change.
    values: Box<Values>,
    total: Box<Values>,
    scratch: Table,
    scratch_key: KeyIndex,
}

/// Reads an entry as a group.
#[derive(Clone, Copy)]
pub(crate) struct SliceReader(Value<u64>);

impl SliceReader {
    #[inline(always)]
    pub fn group<'a>(self, key: KeyRef<'a>, slice: Entry<'a>) -> GroupRef<'a> {
        GroupRef { key: Some(key), values: slice.values(), id: slice[self.0] }
    }
}

/// The slices of a key up to some time. As in Flink, they are added from the newest to the oldest.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    key: KeyRef<'a>,
    slices: List<'a>,
    reader: SliceReader,
    end: Position,
}

impl<'a> Span<'a> {
    #[inline(always)]
    pub fn groups(self) -> impl Iterator<Item = GroupRef<'a>> {
        let Self { key, slices, reader, end } = self;
        let positions = std::iter::successors(slices.previous(end), move |&at| slices.previous(at));
        positions.filter_map(move |at| slices.get(at)).map(move |slice| reader.group(key, slice))
    }

    /// Its slice, if it has just one.
    #[inline(always)]
    pub fn only(self) -> Option<GroupRef<'a>> {
        let first = self
            .slices
            .first()
            .filter(|_| self.slices.previous(self.end) == Some(Position::FIRST))?;
        Some(self.reader.group(self.key, first))
    }

    /// Folds one plain value of each slice.
    #[inline(always)]
    pub fn fold<T: Pod>(self, value: Value<T>, start: T, fold: impl Fn(T, T) -> T) -> T {
        self.slices.fold_back(self.end, start, |folded, values| fold(folded, values[value]))
    }

    /// About how long it takes to add up, in slices of plain values.
    #[inline(always)]
    pub fn cost(self) -> usize {
        self.slices.len() * if self.key.list_count() > 1 { LISTS_COST } else { 1 }
    }
}

impl Slices {
    pub fn list(&self) -> ListState {
        SLICES
    }

    #[inline(always)]
    pub fn reader(&self) -> SliceReader {
        SliceReader(self.id)
    }

    /// The slices of a key up to `time`, if they are sorted by their times.
    #[inline(always)]
    pub fn up_to<'a>(&self, key: KeyRef<'a>, time: i64) -> Span<'a> {
        let slices = key.list(SLICES);
        Span { key, slices, reader: self.reader(), end: slices.end_of(sort_key(time)) }
    }

    /// Lets `change` change the slice at `at`.
    #[inline(always)]
    pub fn change(&mut self, key: &mut Key, at: Position, change: impl FnOnce(&mut Group)) {
        if !self.has_lists {
            let mut list = key.list_mut(SLICES);
            return change(&mut Group { key: None, values: Some(list.update(at)), id: 0 });
        }
        self.values.copy_from_slice(key.list_mut(SLICES).update(at));
        let id = self.values[self.id];
        change(&mut Group { key: Some(key.reborrow()), values: Some(&mut self.values), id });
        key.list_mut(SLICES).update(at).copy_from_slice(&self.values);
    }

    /// A shortcut for the slice that most rows go to: lets `change` change the last one if its time and its
    /// values are `wanted`. Returns whether it did, which it need not.
    #[inline(always)]
    pub fn change_last(
        &self,
        key: &mut Key,
        wanted: impl FnOnce(i64, &Values) -> bool,
        change: impl FnOnce(&mut Group),
    ) -> bool {
        let mut list = key.list_mut(SLICES);
        let values = list.update_last(|it| !self.has_lists && wanted(sorted_number(it[0]), it));
        values.map(|values| change(&mut Group { key: None, values: Some(values), id: 0 })).is_some()
    }

    /// A group that belongs to no key, and is empty.
    #[inline(always)]
    pub fn new_total(&mut self) -> Group<'_> {
        self.total.fill(0);
        let mut key = self.scratch.key_mut(self.scratch_key);
        if self.has_lists {
            key.clear();
        }
        Group { key: Some(key), values: Some(&mut self.total), id: 0 }
    }

    /// Lets `merge` add the slice at `from` to that at `into`, and removes it. Its values go by way of the
    /// total, since both lie in the same lists.
    pub fn merge(
        &mut self,
        key: &mut Key,
        into: Position,
        from: Position,
        merge: impl Fn(&mut Group, GroupRef),
    ) {
        let Some(slice) = key.list(SLICES).get(from) else { return };
        let other = self.reader().group(key.read(), slice);
        merge(&mut self.new_total(), other);
        let from_id = other.id;
        self.remove_values(key, from_id);
        self.values.copy_from_slice(key.list_mut(SLICES).update(into));
        let total =
            GroupRef { key: Some(self.scratch.key(self.scratch_key)), values: &self.total, id: 0 };
        let id = self.values[self.id];
        merge(&mut Group { key: Some(key.reborrow()), values: Some(&mut self.values), id }, total);
        key.list_mut(SLICES).update(into).copy_from_slice(&self.values);
        key.list_mut(SLICES).remove(from);
        self.drop_total();
    }

    /// Gives the slice at `at` a sort key that no other has, and returns where it is then.
    pub fn move_to(&mut self, key: &mut Key, at: Position, sort_key: u64) -> Position {
        let mut list = key.list_mut(SLICES);
        self.values.copy_from_slice(list.update(at));
        list.remove(at);
        list.insert(list.read().start_of(sort_key), sort_key, Row::NONE, |values| {
            values.copy_from_slice(&self.values)
        });
        list.read().start_of(sort_key)
    }

    /// Frees the memory of the total.
    #[inline(always)]
    pub fn drop_total(&mut self) {
        if self.has_lists {
            self.scratch.key_mut(self.scratch_key).clear();
        }
    }

    /// Removes the slice at `at`, with all that it has in other lists.
    #[inline]
    pub fn remove(&mut self, key: &mut Key, at: Position) {
        let id = key.list(SLICES).get(at).map_or(0, |slice| slice[self.id]);
        key.list_mut(SLICES).remove(at);
        self.remove_values(key, id);
    }

    #[inline]
    fn remove_values(&self, key: &mut Key, id: u64) {
        let mut group = Group { key: Some(key.reborrow()), values: None, id };
        (1..self.scratch.format().state.lists.len())
            .for_each(|it| group.remove_entries(ListState(it)));
    }
}

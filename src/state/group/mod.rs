//! The state that aggregate functions keep for a *group* of rows, wherever the group lies: in a key, or
//! in one of the slices of a window. A function declares plain values and the shapes of this module, and
//! is the same code for all of them.
//!
//! The slices of one key share its lists, which are then sorted by the id of a slice.

mod bag;
mod distinct;
mod log;
mod merged;
mod sequence;
mod single;
mod slices;

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef};
pub(crate) use bag::Bag;
use bytemuck::Pod;
pub(crate) use distinct::DistinctValues;
pub(super) use distinct::keep_with_bits;
pub(crate) use log::Log;
pub(crate) use sequence::{Found, Sequence};
pub(crate) use single::{Kept, Single};
pub(crate) use slices::{Slices, Span};

use super::batch::{Batch, Columns, InputRow, KeyIndex};
use super::feed::{EntryPer, Feed, HasEntry, Retraction};
use super::format::{ListFormat, ListState, StateFormat, Value, ValueFormats, Values};
use super::list::{Entry, List};
use super::order::Order;
use super::row::{Row, SkippedNulls};
use super::table::{Key, KeyRef, Table};
use crate::column::value_type;

/// A group, to read.
#[derive(Clone, Copy)]
pub(crate) struct GroupRef<'a> {
    /// None for a slice of nothing but values.
    key: Option<KeyRef<'a>>,
    values: &'a Values,
    id: u64,
}

/// More than an entry takes beyond its values and its row.
const ENTRY_BYTES: usize = 64;

const HAS_KEY: &str = "a group with lists or rows has a key";

impl<'a> GroupRef<'a> {
    #[inline(always)]
    pub fn of_key(key: KeyRef<'a>) -> Self {
        Self { key: Some(key), values: key.values(), id: 0 }
    }

    #[inline(always)]
    pub fn key(self) -> KeyRef<'a> {
        self.key.expect(HAS_KEY)
    }

    /// More than the memory that a copy of a slice takes.
    pub fn copy_bytes(self) -> usize {
        let entries = (1..self.key().list_count()).flat_map(|list| self.entries(ListState(list)));
        let entries = entries.map(|it| size_of_val(it.values()) + it.row.bytes() + ENTRY_BYTES);
        2 * (size_of_val(self.values) + entries.sum::<usize>())
    }

    /// The entries of a list that belong to the slice.
    #[inline]
    fn entries(self, list: ListState) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let list = self.key().list(list);
        let entries = list.iter_from(list.start_of(self.id)).map(|(_, entry)| entry);
        entries.take_while(move |entry| entry.sort_key() == self.id)
    }
}

impl<T: Pod> Index<Value<T>> for GroupRef<'_> {
    type Output = T;

    #[inline(always)]
    fn index(&self, value: Value<T>) -> &T {
        &self.values[value]
    }
}

/// A group, to change.
pub(crate) struct Group<'a> {
    key: Option<Key<'a>>,
    /// None where they are those of the key.
    values: Option<&'a mut Values>,
    id: u64,
}

impl<'a> Group<'a> {
    #[inline(always)]
    pub fn of_key(key: Key<'a>) -> Self {
        Self { key: Some(key), values: None, id: 0 }
    }

    #[inline(always)]
    pub fn read(&self) -> GroupRef<'_> {
        let key = self.key.as_ref().map(Key::read);
        let values = self.values.as_deref().unwrap_or_else(|| key.expect(HAS_KEY).values());
        GroupRef { key, values, id: self.id }
    }

    #[inline(always)]
    pub fn key(&mut self) -> &mut Key<'a> {
        self.key.as_mut().expect(HAS_KEY)
    }

    /// Removes the entries of a list that belong to the slice.
    fn remove_entries(&mut self, list: ListState) {
        let id = self.id;
        let mut list = self.key().list_mut(list);
        if list.read().first().is_some_and(|first| first.sort_key() >= id) {
            return list.remove_before(list.read().end_of(id));
        }
        while let Ok(at) = list.read().find(id) {
            list.remove(at);
        }
    }
}

impl<T: Pod> Index<Value<T>> for Group<'_> {
    type Output = T;

    #[inline(always)]
    fn index(&self, value: Value<T>) -> &T {
        &self.read().values[value]
    }
}

impl<T: Pod> IndexMut<Value<T>> for Group<'_> {
    #[inline(always)]
    fn index_mut(&mut self, value: Value<T>) -> &mut T {
        match &mut self.values {
            Some(values) => &mut values[value],
            None => &mut self.key.as_mut().expect(HAS_KEY)[value],
        }
    }
}

/// A row of a batch, on its way into the group that is its key.
#[derive(Clone, Copy, Default)]
pub(crate) struct Update {
    pub row: u32,
    pub key: KeyIndex,
    pub retracts: bool,
    /// It takes the group's last row away, so that the next starts afresh.
    pub ends_group: bool,
}

impl Table {
    /// Visits the group of each update. Meanwhile it loads the next groups, with one of their lists.
    #[inline(always)]
    pub fn each_group(
        &mut self,
        (batch, updates): (&Batch, &[Update]),
        list: Option<ListState>,
        mut visit: impl FnMut(&mut Group, Update),
    ) {
        for &update in updates {
            self.prefetch_list_after(batch, update.row as usize, list);
            visit(&mut Group::of_key(self.key_mut(update.key)), update);
        }
    }
}

/// The column or the two columns that a function reads, and the rows that it leaves out: mostly nulls, and
/// where there is a filter, those for which that is not true.
#[derive(Clone)]
pub(crate) struct Operand {
    pub values: Columns,
    pub filter: Option<Columns>,
    pub skipped: SkippedNulls,
    /// That of the first column.
    pub order: Order,
    /// If the rows are those of a local aggregate: what they have in place of the values.
    pub partial: Option<Partial>,
}

/// The columns in which a local aggregate sums up some values of a group.
#[derive(Clone)]
pub(crate) enum Partial {
    /// The state of a count or a sum, as BIGINTs.
    State(Columns),
    /// One value that stands for all.
    Value(Columns),
    /// A list of values, each with the number of its copies that have come or gone.
    List(Columns),
}

impl Partial {
    pub fn columns(&self) -> &Columns {
        let (Self::State(columns) | Self::Value(columns) | Self::List(columns)) = self;
        columns
    }
}

impl Operand {
    pub fn field(&self) -> &FieldRef {
        self.values.layout().field(0)
    }

    pub fn data_type(&self) -> &DataType {
        value_type(self.field().data_type())
    }

    #[inline(always)]
    pub fn value<'a>(&self, row: InputRow<'a>) -> Option<Row<'a>> {
        let passes = self.filter.as_ref().is_none_or(|filter| row.get(filter).is_true());
        Some(row.get(&self.values)).filter(|value| passes && !self.skipped.skips(*value))
    }
}

/// The id of the slice that a row of this time is sure to go to, if the key has it.
pub(crate) type FindSlice = Arc<dyn Fn(List, i64) -> Option<u64> + Send + Sync>;

#[derive(Clone)]
enum Home {
    Key,
    /// A key in a table with slices.
    KeyOfSlice,
    /// An entry of the key's first list.
    Entry {
        id: Value<u64>,
        time_unit: i64,
        find: FindSlice,
    },
}

/// Declares the state of groups.
pub(crate) struct GroupFormat {
    home: Home,
    arrivals: Option<Value<u64>>,
}

const SLICES: ListState = ListState(0);

impl GroupFormat {
    /// Each key is a group.
    pub fn of_keys() -> Self {
        Self { home: Home::Key, arrivals: None }
    }

    /// Each key is a group in each slice of a table that has slices.
    pub fn of_keys_in_slices() -> Self {
        Self { home: Home::KeyOfSlice, arrivals: None }
    }

    /// Each entry of `slices`, which becomes the first list, is a group, and is named by its value `id`.
    /// The rows of one stretch of `time_unit` go to one entry, which `find` finds.
    pub fn of_entries(
        state: &mut StateFormat,
        mut slices: ListFormat,
        id: Option<Value<u64>>,
        time_unit: i64,
        find: FindSlice,
    ) -> Self {
        let has_slice = find.clone();
        slices.feed.entry_per = EntryPer::Time(time_unit);
        slices.feed.retraction = Retraction::Adds;
        slices.feed.has_entry =
            Some(Arc::new(move |key, _, time| has_slice(key.list(SLICES), time).is_some()));
        let id = id.unwrap_or(ListFormat::SORT_KEY);
        state.lists.insert(SLICES.0, slices);
        Self { home: Home::Entry { id, time_unit, find }, arrivals: None }
    }

    /// Whether groups are merged, and so must know in which order their values came.
    pub fn merges(&self) -> bool {
        !matches!(self.home, Home::Key)
    }

    /// Where the plain values of a group are declared.
    pub fn values<'a>(&self, state: &'a mut StateFormat) -> &'a mut ValueFormats {
        match self.home {
            Home::Entry { .. } => &mut state.lists[SLICES.0].values,
            _ => &mut state.values,
        }
    }

    /// The value of each key that numbers the values of all its slices as they come.
    pub fn arrivals(&mut self, state: &mut StateFormat) -> Value<u64> {
        *self.arrivals.get_or_insert_with(|| state.values.add("the number of arrivals"))
    }

    fn feed(operand: &Operand) -> Feed {
        if let Some(partial) = &operand.partial {
            let has_items = matches!(partial, Partial::List(_));
            return Feed { has_items, skips_nulls: true, ..Feed::of(partial.columns()) };
        }
        let skips_nulls = operand.skipped == SkippedNulls::OfFirst;
        Feed { filter: operand.filter.clone(), skips_nulls, ..Feed::of(&operand.values) }
    }

    /// A sorted list of an operand's values.
    fn list(name: String, operand: &Operand) -> ListFormat {
        ListFormat { feed: Self::feed(operand), ..ListFormat::sorted(name, &operand.values) }
    }

    fn time_unit(&self) -> i64 {
        if let Home::Entry { time_unit, .. } = self.home { time_unit } else { 1 }
    }

    /// Asks `has` about the group that a row goes to, if that is there.
    fn has_entry(&self, has: impl Fn(GroupRef, Row) -> bool + Send + Sync + 'static) -> HasEntry {
        let home = self.home.clone();
        Arc::new(move |key, value, time| {
            let id = match &home {
                Home::Entry { find, .. } => find(key.list(SLICES), time),
                _ => key.exists().then_some(0),
            };
            id.is_some_and(|id| has(GroupRef { key: Some(key), values: &[], id }, value))
        })
    }
}

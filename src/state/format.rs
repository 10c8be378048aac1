//! What an operator declares that it keeps for each key, and the typed handles that it gets for that.
//! Everything has a name, by which a restore matches the state of an older spec or schema to that of
//! the new one.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use arrow_schema::FieldRef;
use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::batch::Columns;
use super::feed::Feed;
use super::list::Packing;
use super::order::Order;
use super::row::{RowLayout, RowSize};

/// The plain values of a key, or of an entry in a list. A [`Value`] indexes them.
pub(crate) type Values = [u64];

/// Stands for a plain value that each key has, or each entry of a list. It is all zeros at first.
pub(crate) struct Value<T> {
    pub(super) offset: usize,
    marker: PhantomData<fn() -> T>,
}

impl<T> Clone for Value<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Value<T> {}

impl<T: Pod> Value<T> {
    pub(super) const WORDS: usize = size_of::<T>() / 8;
}

impl<T: Pod> Index<Value<T>> for Values {
    type Output = T;

    #[inline(always)]
    fn index(&self, value: Value<T>) -> &T {
        &cast_slice(&self[value.offset..][..Value::<T>::WORDS])[0]
    }
}

impl<T: Pod> IndexMut<Value<T>> for Values {
    #[inline(always)]
    fn index_mut(&mut self, value: Value<T>) -> &mut T {
        &mut cast_slice_mut(&mut self[value.offset..][..Value::<T>::WORDS])[0]
    }
}

#[derive(Clone)]
pub(super) struct Words {
    /// Reads well in "the snapshot has no …".
    pub name: String,
    pub len: usize,
    /// The column that they are computed from. They stay valid if it is widened.
    pub column: Option<FieldRef>,
}

/// The plain values that have been declared for a key, or for an entry.
#[derive(Clone, Default)]
pub(crate) struct ValueFormats {
    pub(super) words: Vec<Words>,
    len: usize,
}

impl ValueFormats {
    /// Declares a value, whose size is a multiple of 8 bytes. `()` declares only its name.
    pub fn add<T: Pod>(&mut self, name: impl Into<String>) -> Value<T> {
        const { assert!(size_of::<T>().is_multiple_of(8) && align_of::<T>() <= 8) };
        let value = Value { offset: self.len, marker: PhantomData };
        self.words.push(Words { name: name.into(), len: Value::<T>::WORDS, column: None });
        self.len += Value::<T>::WORDS;
        value
    }

    /// Declares a value that is computed from `column`, whose type may then only become wider.
    pub fn add_of<T: Pod>(&mut self, name: impl Into<String>, column: &FieldRef) -> Value<T> {
        let value = self.add(name);
        self.words.last_mut().into_iter().for_each(|words| words.column = Some(column.clone()));
        value
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The values that were declared since [`Self::len`] gave `start`, cut into BIGINTs.
    pub fn as_bigints_from(&self, start: usize) -> impl Iterator<Item = Value<u64>> + use<> {
        (start..self.len).map(|offset| Value { offset, marker: PhantomData })
    }

    /// Room for these values outside the state.
    pub fn zeros(&self) -> Box<Values> {
        vec![0; self.len].into()
    }
}

/// Stands for a row that a key may have.
#[derive(Clone, Copy)]
pub(crate) struct RowState(pub(super) usize);

/// Stands for a list of entries that each key has. It is empty at first.
#[derive(Clone, Copy)]
pub(crate) struct ListState(pub(super) usize);

/// Stands for the different values of a column that each key has had, under one or more filters.
#[derive(Clone, Copy)]
pub(crate) struct SetState(pub(super) usize);

#[derive(Clone)]
pub(super) struct RowFormat {
    pub name: String,
    pub layout: RowLayout,
    pub feed: Feed,
}

/// What the entries of a list hold, and how they come and go.
#[derive(Clone)]
pub(crate) struct ListFormat {
    pub(super) name: String,
    /// Those of a sorted list start with the sort key.
    pub values: ValueFormats,
    /// The row of an entry, if it has one.
    pub(super) layout: Option<RowLayout>,
    pub(super) is_sorted: bool,
    /// Whether an entry may lack its row.
    pub has_vacant_rows: bool,
    /// If entries are found by their row: how many of its first columns identify it.
    pub identity_columns: Option<usize>,
    /// If entries expire one by one: how long after it was written one goes.
    pub ttl_ms: Option<i64>,
    /// Whether the older entries of an appended list may lie on disk while their key is in memory. Its
    /// operator then reads those too, and never clears it.
    pub may_overflow: bool,
    pub feed: Feed,
    /// The set that holds its rows unless they expire, and its bit there.
    pub(super) in_set: Option<(SetState, u32)>,
    pub(super) narrow_form: Option<NarrowExtreme>,
}

/// Where a window has the least or greatest decimal of each slice while it has at most 18 digits: among
/// the slice's values. A wider one has an entry in a list, and a restore may move it there.
#[derive(Clone)]
pub(super) struct NarrowExtreme {
    pub name: String,
    /// The id of a slice that is an entry of the first list. None if a slice is a key.
    pub id: Option<Value<u64>>,
}

impl ListFormat {
    pub(super) const SORT_KEY: Value<u64> = Value { offset: 0, marker: PhantomData };

    /// A list in the order of a sort key, whose entries hold rows of these columns. Each row of
    /// their input may add an entry, unless its [`Feed`] is changed to say otherwise.
    pub fn sorted(name: impl Into<String>, columns: &Columns) -> Self {
        let mut list = Self { is_sorted: true, ..Self::appended(name, columns) };
        list.values.add::<u64>("the sort key");
        list
    }

    /// A sorted list whose entries have no row, and come from the rows of `input`.
    pub fn of_values(name: impl Into<String>, input: usize) -> Self {
        Self { layout: None, feed: Feed::of_input(input), ..Self::sorted(name, &Columns::none()) }
    }

    /// A list that only grows at its end, and whose entries are only read in that order.
    pub fn appended(name: impl Into<String>, columns: &Columns) -> Self {
        Self {
            name: name.into(),
            values: ValueFormats::default(),
            layout: Some(columns.layout().clone()),
            is_sorted: false,
            has_vacant_rows: false,
            identity_columns: None,
            ttl_ms: None,
            may_overflow: false,
            feed: Feed::of(columns),
            in_set: None,
            narrow_form: None,
        }
    }

    pub(super) fn packing(&self, has_write_time: bool) -> Packing {
        let row = self.layout.as_ref().map_or(RowSize::words(0), RowLayout::size);
        Packing::new(self.values.len(), has_write_time, row)
    }
}

/// In records, and wherever they expire, the values of a set are one sorted list for each filter.
#[derive(Clone)]
pub(super) struct SetFormat {
    pub columns: Columns,
    pub order: Order,
    pub lists: Vec<ListState>,
}

/// Stands for Flink's older kind of TTL. A key has a deadline, and goes as a whole when the clock is past it.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    /// How long after a deadline was set it is still a whole TTL away.
    pub(super) slack_ms: Option<i64>,
}

/// Which rows may give their key a timer.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Timers {
    #[default]
    None,
    OfStoredRows,
    OfUpdateBefore,
    /// A key has its own state in each slice of time, and all keys of a slice fire and go together.
    OfSlices,
}

/// A key whose values are all 0, that has no rows, whose lists are empty and that has no timer is
/// *empty*. That is the same as no key, and the table removes it.
#[derive(Clone, Default)]
pub(crate) struct StateFormat {
    pub values: ValueFormats,
    pub(super) rows: Vec<RowFormat>,
    pub(super) lists: Vec<ListFormat>,
    pub(super) sets: Vec<SetFormat>,
    pub timers: Timers,
    /// If a key expires as a whole: how long after it was last renewed it goes.
    pub ttl_ms: Option<i64>,
    /// Whether a key that has a timer outlives that TTL.
    pub timer_keeps_key: bool,
    /// Whether an insert or an update never leaves a key empty that had state, which spares looking.
    pub only_retractions_empty_keys: bool,
    /// If the rows of a batch wait in this list, and reach the other lists and rows only when a timer fires.
    pub waiting: Option<ListState>,
    /// The names of the rows and lists in which a retraction finds its row by all columns. A column
    /// cannot be added to these: the old rows would have a null where the retraction has a value.
    pub matched_by_all_columns: Vec<String>,
}

impl StateFormat {
    /// The most filters that share one set.
    pub const SET_FILTERS: usize = 32;

    /// Declares a row of these columns, which any row of their input may replace.
    pub fn row(&mut self, name: impl Into<String>, columns: &Columns) -> RowState {
        self.fed_row(name, columns, Feed::of(columns))
    }

    pub(super) fn fed_row(
        &mut self,
        name: impl Into<String>,
        columns: &Columns,
        feed: Feed,
    ) -> RowState {
        self.rows.push(RowFormat { name: name.into(), layout: columns.layout().clone(), feed });
        RowState(self.rows.len() - 1)
    }

    /// Gives each key a deadline, if there is a TTL: one and a half of those after it is made or put off.
    pub fn expire_at_deadline(&mut self, ttl_ms: Option<i64>) -> Deadline {
        self.ttl_ms = ttl_ms.map(|ttl| ttl.saturating_add(ttl / 2 + 1));
        Deadline { slack_ms: ttl_ms.map(|ttl| ttl / 2) }
    }

    pub fn list(&mut self, list: ListFormat) -> ListState {
        self.lists.push(list);
        ListState(self.lists.len() - 1)
    }

    /// The handle that the next list will get.
    pub fn next_list(&self) -> ListState {
        ListState(self.lists.len())
    }

    /// Declares a set for the values of one column, which has no filter yet.
    pub(super) fn set(&mut self, columns: &Columns, order: Order) -> SetState {
        self.sets.push(SetFormat { columns: columns.clone(), order, lists: Vec::new() });
        SetState(self.sets.len() - 1)
    }

    /// Lets a set hold the values of a list that nothing is retracted from, and returns their bit.
    pub(super) fn keep_in_set(&mut self, list: ListState, set: SetState) -> u32 {
        let lists = &mut self.sets[set.0].lists;
        let bit = 1 << lists.len();
        lists.push(list);
        self.lists[list.0].in_set = Some((set, bit));
        bit
    }

    pub(super) fn has_timer(&self) -> bool {
        self.timers != Timers::None
    }

    pub fn is_sliced(&self) -> bool {
        self.timers == Timers::OfSlices
    }

    /// The TTL of the whole key, and then that of each list.
    pub(super) fn ttls(&self) -> impl Iterator<Item = Option<i64>> {
        [self.ttl_ms].into_iter().chain(self.lists.iter().map(|list| list.ttl_ms))
    }

    pub fn expires(&self) -> bool {
        self.ttls().any(|ttl| ttl.is_some())
    }
}

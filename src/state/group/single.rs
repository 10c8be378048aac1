//! One value that a group keeps, such as its greatest or its first.

use std::hint::select_unpredictable;
use std::sync::Arc;

use super::{Group, GroupFormat, GroupRef, Home, Operand};
use crate::state::batch::KeyIndex;
use crate::state::feed::{EntryPer, Feed, HasEntry};
use crate::state::format::{ListState, NarrowExtreme, RowState, StateFormat, Value};
use crate::state::order::{Order, narrowed, sign_extended};
use crate::state::row::Row;
use crate::state::table::{KeyRef, Table, ValueColumn};

/// A value, and its place in the order of arrival if groups are merged. Otherwise that is 0.
#[derive(Clone, Copy)]
pub(crate) struct Kept<'a> {
    pub value: Row<'a>,
    pub arrival: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Single {
    Row(RowState),
    /// Whether there is a value, and its sort key.
    Plain(Value<[u64; 2]>, Order),
    Entry {
        list: ListState,
        arrival: Value<u64>,
        arrivals: Option<Value<u64>>,
    },
}

impl GroupFormat {
    /// Declares a value that is chosen by its size, or with `by_arrival` by when it came.
    pub fn single(
        &mut self,
        state: &mut StateFormat,
        name: String,
        operand: &Operand,
        by_arrival: bool,
    ) -> Single {
        if !self.merges() {
            return Single::Row(self.row(state, name, operand, false));
        }
        let field = operand.values.layout().fields().next();
        if let Some(field) = field.filter(|_| operand.order.is_narrow() && !by_arrival) {
            return Single::Plain(self.values(state).add_of(name, field), operand.order);
        }
        let mut list = Self::list(name.clone(), operand);
        let (arrival, arrivals) =
            (list.values.add("arrival"), by_arrival.then(|| self.arrivals(state)));
        list.feed.entry_per = EntryPer::Time(self.time_unit());
        if operand.order == Order::Wide && !by_arrival {
            let id = if let Home::Entry { id, .. } = self.home { Some(id) } else { None };
            list.narrow_form = Some(NarrowExtreme { name, id });
        }
        let handle = state.next_list();
        list.feed.has_entry = Some(self.has_entry(move |group, value| {
            group.entries(handle).any(|kept| kept.row.bytes() >= value.bytes())
        }));
        Single::Entry { list: state.list(list), arrival, arrivals }
    }

    /// Declares a value of a group that is a key. One that `is_rare` is left out where rows are counted.
    pub fn row(
        &self,
        state: &mut StateFormat,
        name: String,
        operand: &Operand,
        is_rare: bool,
    ) -> RowState {
        let has_entry = is_rare.then(|| Arc::new(|_: KeyRef, _: Row, _| true) as HasEntry);
        state.fed_row(name, &operand.values, Feed { has_entry, ..Self::feed(operand) })
    }
}

/// The value of every key, where that is a signed number of up to 64 bits.
pub(crate) struct SignedColumn<'a> {
    /// Whether there is a value, and its bits or its sort key.
    words: ValueColumn<'a, [u64; 2]>,
    unused_bits: u32,
    flipped: u64,
}

impl SignedColumn<'_> {
    /// Keeps an offered value if there is none or it `beats` that, and returns the value before and after.
    /// It does not branch, since which value wins is as good as random.
    #[inline(always)]
    pub fn offer(
        &mut self,
        key: KeyIndex,
        (is_offered, new): (bool, i64),
        beats: impl Fn(i64, i64) -> bool,
    ) -> [(bool, i64); 2] {
        let (words, unused) = (self.words.at(key), self.unused_bits);
        let (was_there, old) = (words[0] != 0, sign_extended(words[1] ^ self.flipped, unused));
        let (is_there, value) = (
            was_there | is_offered,
            select_unpredictable(is_offered & (!was_there | beats(new, old)), new, old),
        );
        *words = [is_there.into(), narrowed(value, unused) ^ self.flipped];
        [(was_there, old), (is_there, value)]
    }
}

impl Single {
    /// For groups that are keys, and values that have so many unused bits in a word.
    #[inline(always)]
    pub fn signed_column<'a>(
        &self,
        table: &'a mut Table,
        unused_bits: u32,
    ) -> Option<SignedColumn<'a>> {
        match *self {
            Self::Row(row) => {
                Some(SignedColumn { words: table.narrow_rows(row), unused_bits, flipped: 0 })
            }
            Self::Plain(value, _) => {
                Some(SignedColumn { words: table.column(value), unused_bits: 0, flipped: 1 << 63 })
            }
            Self::Entry { .. } => None,
        }
    }

    pub fn row(&self) -> Option<RowState> {
        if let Self::Row(row) = *self { Some(row) } else { None }
    }

    /// Says that a value, once there, is never replaced.
    pub fn never_replace(&self, state: &mut StateFormat) {
        if let Self::Row(row) = *self {
            let has_entry = move |key: KeyRef, _: Row, _| key.row(row).is_some();
            state.rows[row.0].feed.has_entry = Some(Arc::new(has_entry));
        }
    }

    /// The place in the order of arrival of a value that comes now.
    #[inline(always)]
    pub fn next_arrival(&self, group: &mut Group) -> u64 {
        let Self::Entry { arrivals: Some(arrivals), .. } = *self else { return 1 };
        super::sequence::next_arrival(group, arrivals)
    }

    #[inline(always)]
    pub fn read<R>(&self, group: GroupRef, read: impl FnOnce(Option<Kept>) -> R) -> R {
        let words;
        read(match *self {
            Self::Row(row) => group.key().row(row).map(|value| Kept { value, arrival: 0 }),
            Self::Plain(value, order) => {
                let [is_there, sort_key] = group[value];
                words = [Row::VALUE, order.word_with(sort_key)];
                (is_there != 0)
                    .then_some(Kept { value: Row { words: &words, blob: &[] }, arrival: 0 })
            }
            Self::Entry { list, arrival, .. } => {
                group.entries(list).next().map(|it| Kept { value: it.row, arrival: it[arrival] })
            }
        })
    }

    #[inline(always)]
    pub fn set(&self, group: &mut Group, kept: Kept) {
        match *self {
            Self::Row(row) => group.key().set_row(row, kept.value),
            Self::Plain(value, order) => group[value] = [1, order.row_sort_key(kept.value)],
            Self::Entry { list, arrival, .. } => {
                let id = group.id;
                let mut list = group.key().list_mut(list);
                match list.read().find(id) {
                    Ok(at) => list.replace(at, kept.value, |values| values[arrival] = kept.arrival),
                    Err(at) => {
                        list.insert(at, id, kept.value, |values| values[arrival] = kept.arrival)
                    }
                }
            }
        }
    }

    pub fn clear(&self, group: &mut Group) {
        match *self {
            Self::Row(row) => group.key().clear_row(row),
            Self::Plain(value, _) => group[value] = [0; 2],
            Self::Entry { list, .. } => group.remove_entries(list),
        }
    }
}

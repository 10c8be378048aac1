//! The keys that are in memory, with what each keeps. A table has one namespace of them or, if its
//! state is cut into slices of time, one for each slice.
//!
//! One namespace is *current*, and all work on keys is done in that. A slice's keys lie in the order in
//! which they came, so they fire by a scan and go together, with no timer for each. That ends for a
//! slice once a key of it is moved to disk or loaded: its timers are then listed as any others are.

use std::collections::BTreeMap;

use super::Table;
use super::expiry::Expiry;
use super::records::RecordFormat;
use crate::state::journal::Marks;
use crate::state::keys::Keys;
use crate::state::list::{Due, List, ListStore, Timer};
use crate::state::row::{Row, RowSize};
use crate::state::set::SetStore;
use crate::state::slab::{ABSENT, Slab, Slot};

/// What a slice takes beyond its keys, and what each of those would if its timer were listed.
pub(super) const SLICE_BYTES: usize = 1024;
pub(super) const LISTED_TIMER_BYTES: usize = 36;

/// A slice that has fired leaves its memory to the next if it has at least this much.
const REUSED_BYTES: usize = 256 << 10;

/// Where the words of a slot lie that are not rows.
#[derive(Clone, Copy)]
pub(super) struct Offsets {
    /// The operator's values, and how many words they have.
    pub words: usize,
    pub word_count: usize,
    /// One word for each list, and one for each set.
    pub lists: usize,
    pub sets: usize,
    /// The timer's time and sequence number, if there is one.
    pub timer: usize,
    /// When the key was last renewed, if it can expire.
    pub write_time: usize,
}

pub(super) struct Namespace {
    pub keys: Keys,
    pub at: Offsets,
    pub lists: Box<[ListStore]>,
    /// None for a set whose values expire, and so lie in its lists.
    pub sets: Box<[Option<SetStore>]>,
    pub marks: Marks,
    /// The time at which the slice fires. It is 0 in a table without slices.
    pub slice: i64,
    pub has_listed_timers: bool,
    /// How many keys a scan has fired.
    pub fired: Slot,
}

impl Namespace {
    pub fn new(format: &RecordFormat, expiry: &Expiry, group_count: usize) -> Self {
        let state = &format.state;
        let rows: Vec<RowSize> = state.rows.iter().map(|row| row.layout.size()).collect();
        let (word_count, timer_words) = (state.values.len(), 2 * usize::from(state.has_timer()));
        let time_words = usize::from(expiry.keys_have_write_times());
        let trailing = state.lists.len() + state.sets.len() + timer_words + time_words;
        let slab = Slab::new(format.key.size(), word_count, &rows, trailing);
        let lists = slab.width() - trailing;
        let (sets, words) = (lists + state.lists.len(), slab.key_end());
        let timer = sets + state.sets.len();
        let at = Offsets { words, word_count, lists, sets, timer, write_time: timer + timer_words };
        let lists = state.lists.iter().enumerate();
        let lists =
            lists.map(|(at, list)| ListStore::new(list, expiry.entries_have_write_times(at)));
        let sets = state.sets.iter().map(|set| {
            let expires = set.lists.iter().any(|list| expiry.entries_have_write_times(list.0));
            (!expires).then(|| SetStore::new(set.columns.layout().size()))
        });
        Self {
            keys: match state.is_sliced() {
                true => Keys::by_hash(slab),
                false => Keys::by_group(slab, group_count),
            },
            at,
            lists: lists.collect(),
            sets: sets.collect(),
            marks: Marks::default(),
            slice: 0,
            has_listed_timers: !state.is_sliced(),
            fired: 0,
        }
    }

    #[inline(always)]
    pub fn words(&self, slot: Slot) -> &[u64] {
        self.keys.slab.words(slot, self.at.words, self.at.word_count)
    }

    /// Row number `which` of a key. It may be vacant.
    #[inline(always)]
    pub fn row(&self, slot: Slot, which: usize) -> Row<'_> {
        self.keys.slab.row(slot, which + 1)
    }

    /// List number `which` of a key. That of an [`ABSENT`] key is empty.
    #[inline(always)]
    pub fn list(&self, slot: Slot, which: usize) -> List<'_> {
        self.lists[which].get(self.list_ref(slot, which))
    }

    #[inline(always)]
    pub fn list_ref(&self, slot: Slot, which: usize) -> u64 {
        if slot == ABSENT { 0 } else { self.keys.slab.word(slot, self.at.lists + which) }
    }

    /// The sets that have a hash table, each with its number.
    pub fn hashed_sets(&self) -> impl Iterator<Item = (usize, &SetStore)> {
        self.sets.iter().enumerate().filter_map(|(which, set)| Some((which, set.as_ref()?)))
    }

    pub fn set_ref(&self, slot: Slot, which: usize) -> u64 {
        if slot == ABSENT { 0 } else { self.keys.slab.word(slot, self.at.sets + which) }
    }

    #[inline]
    pub fn timer(&self, slot: Slot) -> Option<Timer> {
        match *self.keys.slab.words(slot, self.at.timer, self.at.write_time - self.at.timer) {
            [time, sequence @ (1..)] => Some(Timer { time: time as i64, sequence }),
            _ => None,
        }
    }

    #[inline]
    pub fn due_of(&self, slot: Slot) -> Option<Due> {
        Some(Due { timer: self.timer(slot)?, group: self.keys.group_of(slot) })
    }

    #[inline]
    pub fn is_empty(&self, slot: Slot) -> bool {
        let slab = &self.keys.slab;
        let rest = slab.words(slot, self.at.lists, self.at.write_time - self.at.lists);
        self.words(slot).iter().chain(rest).all(|&word| word == 0)
            && (1..slab.row_count()).all(|which| slab.word(slot, slab.start_of(which)) == 0)
    }

    #[inline]
    fn memory_bytes(&self) -> usize {
        let lists = self.lists.iter().map(ListStore::memory_bytes);
        let sets = self.sets.iter().flatten().map(SetStore::memory_bytes);
        self.keys.memory_bytes() + lists.chain(sets).sum::<usize>() + self.marks.memory_bytes()
    }

    fn serialized_bytes(&self) -> usize {
        let lists = self.lists.iter().map(ListStore::used_bytes);
        let sets = self.sets.iter().flatten().map(SetStore::serialized_bytes);
        self.keys.slab.used_bytes() + 8 * self.keys.len() + lists.chain(sets).sum::<usize>()
    }
}

/// The slices that have keys, but for the current one, and what they add up to.
#[derive(Default)]
pub(super) struct OtherSlices {
    pub by_time: BTreeMap<i64, Box<Namespace>>,
    /// One that has no keys.
    spare: Option<Box<Namespace>>,
    keys: usize,
    memory_bytes: usize,
    serialized_bytes: usize,
    /// Whether a slice may have room that it took from one that has fired.
    has_taken_memory: bool,
}

impl Table {
    #[inline(always)]
    pub fn is_sliced(&self) -> bool {
        self.format.state.is_sliced()
    }

    /// Makes a slice the current namespace, in a table that has slices.
    #[inline(always)]
    pub(super) fn select(&mut self, slice: i64) {
        if slice != self.current.slice && self.is_sliced() {
            self.switch_to(slice);
        }
    }

    fn switch_to(&mut self, slice: i64) {
        let stored = self.others.by_time.remove(&slice);
        if let Some(stored) = &stored {
            self.others.keys -= stored.keys.len();
            self.others.memory_bytes -= self.bytes_of(stored);
            self.others.serialized_bytes -= stored.serialized_bytes();
        }
        let other = stored.or_else(|| self.others.spare.take());
        let mut other = other.unwrap_or_else(|| Box::new(self.new_slice()));
        std::mem::swap(&mut self.current, &mut other);
        self.current.slice = slice;
        if other.keys.len() == 0 {
            self.others.spare = Some(other);
            return;
        }
        self.others.keys += other.keys.len();
        self.others.memory_bytes += self.bytes_of(&other);
        self.others.serialized_bytes += other.serialized_bytes();
        self.others.by_time.insert(other.slice, other);
    }

    /// Drops all keys of the current slice, whose timers are not listed. The next slice will mostly grow as
    /// large, and so gets its memory, unless keys would go to disk for that.
    pub(super) fn drop_slice(&mut self) {
        let slice = self.current.slice;
        let empty = Namespace { slice, ..self.new_slice() };
        let fired = std::mem::replace(&mut self.current, empty);
        if fired.memory_bytes() >= REUSED_BYTES
            && !self.can_spill()
            && let Some(next) = self.slice_from(slice, i64::MAX, |_| true)
        {
            self.select(next);
            self.current.keys.take_memory_of(fired.keys);
            let lists = self.current.lists.iter_mut().zip(fired.lists);
            lists.for_each(|(list, fired)| list.take_memory_of(fired));
            self.others.has_taken_memory = true;
            self.select(slice);
        }
    }

    /// Frees the totals, and the memory that slices have taken and not used yet. Returns whether there may have
    /// been any.
    pub fn free_spare_memory(&mut self) -> bool {
        let has_taken = std::mem::take(&mut self.others.has_taken_memory);
        if has_taken {
            self.each_namespace(|slice| {
                slice.keys.shrink();
                slice.lists.iter_mut().for_each(ListStore::shrink);
            });
        }
        has_taken | self.drop_totals()
    }

    /// All slices hash alike, since a batch may be looked up in one that is made again before it is opened.
    fn new_slice(&self) -> Namespace {
        let mut slice = Namespace::new(&self.format, &self.expiry, self.group_count);
        slice.keys.hasher = self.current.keys.hasher.clone();
        slice
    }

    /// The first slice from `time` on that has keys in memory and `is_wanted`, up to `until`.
    pub(super) fn slice_from(
        &self,
        time: i64,
        until: i64,
        is_wanted: impl Fn(&Namespace) -> bool,
    ) -> Option<i64> {
        let others = (time <= until).then(|| self.others.by_time.range(time..=until));
        let other = others?.map(|(_, other)| &**other).find(|other| is_wanted(other));
        let current = Some(&self.current)
            .filter(|it| it.keys.len() > 0 && (time..=until).contains(&it.slice) && is_wanted(it));
        other.into_iter().chain(current).map(|namespace| namespace.slice).min()
    }

    /// Every namespace, in the order of their slices.
    pub(super) fn namespaces(&self) -> impl Iterator<Item = &Namespace> {
        let (others, slice) = (&self.others.by_time, self.current.slice);
        let [before, after] = [others.range(..slice), others.range(slice..)]
            .map(|others| others.map(|(_, other)| &**other));
        before.chain([&self.current]).chain(after)
    }

    pub(super) fn namespace(&self, slice: i64) -> Option<&Namespace> {
        let other = || self.others.by_time.get(&slice).map(|other| &**other);
        if slice == self.current.slice { Some(&self.current) } else { other() }
    }

    /// Makes each namespace the current one in turn, until `visit` fails or returns false.
    pub(super) fn visit_namespaces<E>(
        &mut self,
        mut visit: impl FnMut(&mut Self) -> Result<bool, E>,
    ) -> Result<(), E> {
        let (selected, mut from, mut visited) = (self.current.slice, Some(i64::MIN), Ok(true));
        while let Ok(true) = visited
            && let Some(slice) = from.and_then(|from| self.slice_from(from, i64::MAX, |_| true))
        {
            self.select(slice);
            (visited, from) = (visit(self), slice.checked_add(1));
        }
        self.select(selected);
        visited.map(drop)
    }

    /// Lists the timers of the current slice, before a key of it comes or goes out of its turn.
    pub(super) fn list_timers(&mut self) {
        if !std::mem::replace(&mut self.current.has_listed_timers, true) {
            for slot in 0..self.current.keys.len() as Slot {
                let hash = self.current.keys.hash_of(slot);
                self.current.due_of(slot).into_iter().for_each(|due| self.timers.insert(due, hash));
            }
        }
    }

    #[inline]
    fn bytes_of(&self, namespace: &Namespace) -> usize {
        match (self.is_sliced(), namespace.keys.len()) {
            (false, _) => namespace.memory_bytes(),
            (true, 0) => 0,
            (true, keys) => {
                // Keys go to disk when memory is short, which is too late to ask for their timers.
                let unlisted = self.journal.directory().is_some() && !namespace.has_listed_timers;
                let timers = if unlisted { keys * LISTED_TIMER_BYTES } else { 0 };
                namespace.memory_bytes() + SLICE_BYTES + timers
            }
        }
    }

    /// The number of keys in memory. A key counts once for each slice that it is in.
    pub(super) fn keys_in_memory(&self) -> usize {
        self.current.keys.len() + self.others.keys
    }

    #[inline]
    pub fn memory_bytes(&self) -> usize {
        let keys = self.bytes_of(&self.current) + self.others.memory_bytes;
        let timers = self.timers.memory_bytes() + self.cleanups.memory_bytes();
        keys + timers + self.journal.memory_bytes() + self.totals_bytes()
    }

    /// About how many bytes a snapshot of the table has.
    pub(in crate::state) fn serialized_bytes(&self) -> u64 {
        let in_memory = self.current.serialized_bytes() + self.others.serialized_bytes;
        in_memory as u64 + self.disk.as_ref().map_or(0, |disk| disk.state_bytes())
    }
}

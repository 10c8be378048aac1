//! State TTL, as Flink's: what was written at time t is gone from t + TTL on.
//!
//! An operator never sees expired state, because a key loses it when it is looked up. Keys that never
//! return are found by a sweep that goes round the table, a few slots in each call.

use std::ops::RangeInclusive;

use super::Table;
use super::namespace::Namespace;
use crate::error::Result;
use crate::state::batch::KeyIndex;
use crate::state::format::StateFormat;
use crate::state::slab::{ABSENT, Slot};

/// The write time of state that was restored without one, until the clock is known.
pub(super) const NOT_STARTED: i64 = i64::MAX;

/// The sweep visits this many keys for each new one, so that at most a third more than the live keys
/// are held.
const VISITS_PER_NEW_KEY: usize = 4;
/// It visits this many keys at a time, and this many when the clock has risen.
const BLOCK_KEYS: usize = 64;
/// While it keeps finding expired keys, one call may go on for this many more blocks.
const EXTRA_BLOCKS: usize = 32;

/// How long one kind of state lives: a whole key, or the entries of one list.
#[derive(Clone, Default)]
struct Lifetime {
    ttl_ms: Option<i64>,
    has_write_times: bool,
    /// For each key group, the latest write time that had expired at the restored checkpoint. A
    /// delta does not list such state, and a longer TTL must not bring it back.
    expired_at_restore: Vec<i64>,
}

impl Lifetime {
    /// The latest write time that has expired.
    #[inline]
    fn cutoff(&self, now: i64, group: impl FnOnce() -> u16) -> i64 {
        let own = self.ttl_ms.map_or(i64::MIN, |ttl| now.saturating_sub(ttl));
        match &self.expired_at_restore[..] {
            [] => own,
            by_group => own.max(by_group[usize::from(group())]),
        }
    }
}

#[derive(Clone)]
pub(super) struct Expiry {
    /// That of a whole key, and then that of each list.
    lifetimes: Vec<Lifetime>,
    pub is_on: bool,
    /// The processing time. It is above the least, which as a cutoff means that nothing has expired.
    pub now: i64,
    /// The processing time when the host first set it.
    pub clock_start: Option<i64>,
    /// Keys then go to disk as they are, even empty or expired, since later records may count on them.
    pub is_restoring: bool,
    next_slot: Slot,
    /// How many keys the sweep is behind by.
    owed_visits: usize,
}

impl Expiry {
    pub fn new(format: &StateFormat) -> Self {
        let lifetime = |ttl_ms: Option<i64>| Lifetime {
            ttl_ms,
            has_write_times: ttl_ms.is_some(),
            ..<_>::default()
        };
        let (lifetimes, is_on) = (format.ttls().map(lifetime).collect(), format.expires());
        Self {
            lifetimes,
            is_on,
            now: i64::MIN + 1,
            clock_start: None,
            is_restoring: false,
            next_slot: 0,
            owed_visits: 0,
        }
    }

    #[inline]
    pub fn keys_have_write_times(&self) -> bool {
        self.lifetimes[0].has_write_times
    }

    #[inline]
    pub fn entries_have_write_times(&self, list: usize) -> bool {
        self.lifetimes[list + 1].has_write_times
    }

    fn entries_expire(&self) -> bool {
        self.lifetimes[1..].iter().any(|list| list.has_write_times)
    }

    /// A write time on disk, which may be from before the clock was known.
    #[inline]
    pub fn started(&self, time: i64) -> i64 {
        if time == NOT_STARTED { self.clock_start.unwrap_or(time) } else { time }
    }

    /// The latest write time at which a key of `group` has expired.
    fn key_cutoff(&self, group: u16) -> i64 {
        self.lifetimes[0].cutoff(self.now, || group)
    }

    /// The latest [`Table::last_write_time`] at which all of a key of `group` has expired.
    pub fn whole_cutoff(&self, group: u16) -> i64 {
        let timed = self.lifetimes.iter().filter(|lifetime| lifetime.has_write_times);
        let deciding = timed.take(if self.keys_have_write_times() { 1 } else { usize::MAX });
        deciding.map(|lifetime| lifetime.cutoff(self.now, || group)).min().unwrap_or(i64::MIN)
    }

    pub fn entry_cutoff(&self, list: usize, group: u16) -> i64 {
        self.lifetimes[list + 1].cutoff(self.now, || group)
    }
}

impl Table {
    /// Takes the host's processing time, which is never lower than before.
    pub fn set_time(&mut self, now: i64) {
        if now > self.expiry.now && self.expiry.is_on {
            self.expiry.owed_visits += BLOCK_KEYS;
        }
        self.expiry.now = self.expiry.now.max(now);
        if self.expiry.clock_start.is_none() {
            self.expiry.clock_start = Some(self.expiry.now);
            if self.expiry.is_on {
                (0..self.current.keys.len() as Slot).for_each(|slot| self.start_clock(slot));
                // No delta would carry the write times that have just been given.
                self.journal.forget();
            }
        }
    }

    pub fn end_restore(&mut self) {
        self.expiry.is_restoring = false;
    }

    fn start_clock(&mut self, slot: Slot) {
        if self.write_time(slot) == NOT_STARTED {
            self.renew(slot);
        }
        (0..self.current.lists.len())
            .for_each(|which| self.list_mut(slot, which).cap_write_times());
    }

    /// Takes the time of a checkpoint that is restored into `groups`, and the TTLs that it had: that
    /// of a whole key, and then that of each of this table's lists.
    pub(in crate::state) fn restore_time(
        &mut self,
        time: i64,
        ttls: &[Option<i64>],
        groups: RangeInclusive<u16>,
    ) {
        self.expiry.now = self.expiry.now.max(time);
        for (lifetime, &ttl) in self.expiry.lifetimes.iter_mut().zip(ttls) {
            let Some(ttl) = ttl.filter(|&ttl| {
                lifetime.has_write_times && lifetime.ttl_ms.is_none_or(|own| own > ttl)
            }) else {
                continue;
            };
            lifetime.expired_at_restore.resize(self.group_count, i64::MIN);
            let groups = usize::from(*groups.start())..=usize::from(*groups.end());
            lifetime.expired_at_restore[groups].fill(time.saturating_sub(ttl));
        }
    }

    /// Keeps the write times of state that had these TTLs, even where this table has none. Deltas may
    /// follow, and only those times tell what had expired by the last of them. Returns whether it
    /// can: the slots of a table that has keys cannot change.
    pub(in crate::state) fn keep_write_times(&mut self, ttls: &[Option<i64>]) -> bool {
        let lacks = |(own, ttl): (&Lifetime, &Option<i64>)| ttl.is_some() && !own.has_write_times;
        if !self.expiry.lifetimes.iter().zip(ttls).any(lacks) {
            return true;
        }
        if self.key_count() > 0 {
            return false;
        }
        for (lifetime, ttl) in self.expiry.lifetimes.iter_mut().zip(ttls) {
            lifetime.has_write_times |= ttl.is_some();
        }
        self.expiry.is_on = true;
        self.current = Namespace::new(&self.format, &self.expiry, self.group_count);
        true
    }

    /// Counts as a write of the whole key, and so puts off its expiry.
    #[inline]
    pub(super) fn renew(&mut self, slot: Slot) {
        self.set_write_time(slot, self.expiry.now);
    }

    /// Counts as a write of each of these keys, and so puts off their expiry.
    #[inline]
    pub fn renew_all(&mut self, keys: impl Iterator<Item = KeyIndex>) {
        if self.expiry.keys_have_write_times() {
            let (now, mut times) = (
                self.expiry.now as u64,
                self.current.keys.slab.strided(self.current.at.write_time),
            );
            keys.for_each(|key| *times.array(key.0) = [now]);
        }
    }

    #[inline]
    pub(super) fn set_write_time(&mut self, slot: Slot, time: i64) {
        if self.expiry.keys_have_write_times() {
            self.current.keys.slab.words_mut(slot, self.current.at.write_time, 1)[0] = time as u64;
        }
    }

    #[inline]
    pub(super) fn write_time(&self, slot: Slot) -> i64 {
        match self.expiry.keys_have_write_times() {
            true => self.current.keys.slab.word(slot, self.current.at.write_time) as i64,
            false => NOT_STARTED,
        }
    }

    /// Whether a key of `group` has expired as a whole.
    #[inline]
    pub(super) fn has_expired(&self, slot: Slot, group: u16) -> bool {
        self.write_time(slot) <= self.expiry.key_cutoff(group) && !self.is_kept_by_timer(slot)
    }

    /// Whether a key stays although it is past its TTL.
    #[inline]
    fn is_kept_by_timer(&self, slot: Slot) -> bool {
        self.format.state.timer_keeps_key && self.current.timer(slot).is_some()
    }

    /// When the last of a key was written, if all of it expires.
    pub(super) fn last_write_time(&self, slot: Slot) -> Option<i64> {
        if self.expiry.is_restoring && self.current.is_empty(slot) {
            return Some(i64::MIN);
        }
        if self.expiry.keys_have_write_times() {
            return (!self.is_kept_by_timer(slot)).then(|| self.write_time(slot));
        }
        let lists =
            (0..self.current.lists.len()).map(|which| self.current.list(slot, which)).enumerate();
        let mut lists = lists.filter(|(_, list)| !list.is_empty());
        let all_expire = self.expiry.is_on
            && lists.clone().all(|(which, _)| self.expiry.entries_have_write_times(which));
        let times = lists
            .by_ref()
            .flat_map(|(_, list)| list.iter().map(move |(at, _)| list.write_time(at)));
        all_expire.then(|| times.max()).flatten()
    }

    /// An empty table in which the same state has expired as in this one, if any can.
    pub(in crate::state) fn sieve(&self) -> Option<Self> {
        self.expiry
            .is_on
            .then(|| Self::empty(self.format.clone(), self.expiry.clone(), self.group_count))
    }

    /// Starts the clock of the keys that were added since there were `old_keys`, by `rows` rows.
    pub(super) fn start_clock_of_new_keys(&mut self, old_keys: usize, rows: usize) {
        if self.expiry.is_on {
            self.renew_all((old_keys as Slot..self.current.keys.len() as Slot).map(KeyIndex));
            let for_rows = if self.expiry.entries_expire() { 2 * rows } else { rows.div_ceil(16) };
            self.expiry.owed_visits +=
                VISITS_PER_NEW_KEY * (self.current.keys.len() - old_keys) + for_rows;
        }
    }

    /// Takes from the keys in `slots` what has expired.
    pub(super) fn drop_expired(&mut self, slots: &[Slot]) -> Result<()> {
        if !self.expiry.is_on {
            return Ok(());
        }
        let entries_expire = self.expiry.entries_expire();
        for block in slots.chunks(BLOCK_KEYS) {
            let found = block.iter().copied().filter(|&slot| slot != ABSENT);
            if entries_expire {
                found
                    .clone()
                    .for_each(|slot| self.prefetch_lists(slot, 0..self.current.lists.len()));
            }
            self.expire_each(found)?;
        }
        Ok(())
    }

    /// Removes the entries of a list that were written at or before `time`, and counts them. A set keeps those
    /// that it has on disk for now.
    #[inline(always)]
    pub(super) fn remove_written_by(&mut self, slot: Slot, list: usize, time: i64) -> Result<u64> {
        let in_memory = self.list_mut(slot, list).remove_written_by(time);
        Ok(in_memory + if self.overflows(slot) { self.expire_pieces(slot, list, time)? } else { 0 })
    }

    /// A quick look, in a loop that does not branch on what it loads.
    #[inline(always)]
    fn may_have_expired_keys(&self, slots: impl Iterator<Item = Slot>) -> bool {
        let (lifetime, slab) = (&self.expiry.lifetimes[0], &self.current.keys.slab);
        let oldest = slots.map(|slot| slab.word(slot, self.current.at.write_time) as i64).min();
        !lifetime.expired_at_restore.is_empty()
            || oldest.is_some_and(|oldest| oldest <= lifetime.cutoff(self.expiry.now, || 0))
    }

    /// Returns false if nothing in these keys is old enough to have expired, now or earlier.
    #[inline(always)]
    fn expire_each(&mut self, slots: impl Iterator<Item = Slot> + Clone) -> Result<bool> {
        let now = self.expiry.now;
        let has_old_keys =
            self.expiry.keys_have_write_times() && self.may_have_expired_keys(slots.clone());
        if has_old_keys {
            for slot in slots.clone() {
                let cutoff =
                    self.expiry.lifetimes[0].cutoff(now, || self.current.keys.group_of(slot));
                if self.current.keys.slab.word(slot, self.current.at.write_time) as i64 <= cutoff
                    && !self.current.is_empty(slot)
                    && !self.is_kept_by_timer(slot)
                {
                    self.clear(slot);
                    self.counters.expired_keys += 1;
                    self.mark_changed(&[slot]);
                    self.drop_overflow(slot, None)?;
                }
            }
        }
        for which in 0..self.current.lists.len() {
            if !self.expiry.entries_have_write_times(which) {
                continue;
            }
            for slot in slots.clone() {
                let cutoff = self.expiry.lifetimes[which + 1]
                    .cutoff(now, || self.current.keys.group_of(slot));
                if let removed @ 1.. = self.remove_written_by(slot, which, cutoff)? {
                    self.counters.expired_rows += removed;
                    // Where keys do not expire as a whole, their words only describe their lists.
                    let has_entries = (0..self.current.lists.len())
                        .any(|list| !self.current.list(slot, list).is_empty());
                    if !has_entries && !self.expiry.keys_have_write_times() {
                        self.clear(slot);
                    }
                    self.counters.expired_keys += u64::from(self.current.is_empty(slot));
                    self.mark_changed(&[slot]);
                }
            }
        }
        Ok(has_old_keys || self.expiry.entries_expire())
    }

    /// Visits as many keys as the calls so far have paid for, and removes those that have expired.
    pub fn sweep(&mut self) -> Result<()> {
        let owed = self.expiry.owed_visits;
        if owed < BLOCK_KEYS {
            return Ok(());
        }
        self.expiry.owed_visits = 0;
        self.sweep_disk(owed)?;
        let blocks = self.current.keys.len().div_ceil(BLOCK_KEYS);
        let (mut owed_blocks, mut leaving) = (owed / BLOCK_KEYS, std::mem::take(&mut self.leaving));
        // From the top down, so that the keys that move into freed slots have just been visited.
        for _ in 0..blocks.min(owed_blocks + EXTRA_BLOCKS) {
            let len = self.current.keys.len() as Slot;
            let end = if (1..=len).contains(&self.expiry.next_slot) {
                self.expiry.next_slot
            } else {
                len
            };
            let block = end.saturating_sub(BLOCK_KEYS as Slot)..end;
            self.expiry.next_slot = block.start;
            leaving.clear();
            if self.expire_each(block.clone())? {
                leaving.extend(block.filter(|&slot| {
                    self.current.keys.slab.word(slot, self.current.at.words) == 0
                        && self.current.is_empty(slot)
                }));
                self.remove_all(&mut leaving)?;
            }
            owed_blocks = owed_blocks.saturating_sub(1);
            if owed_blocks == 0 && leaving.len() < BLOCK_KEYS / 4 {
                break;
            }
        }
        self.leaving = leaving;
        Ok(())
    }
}

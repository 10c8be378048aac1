//! The keys that do not fit in memory, in a folder of the operator's own.
//!
//! A key is stored under its key group and a 112-bit hash with a secret seed, as its first record and
//! any number of *pieces*, such as its later records. Its timer is stored too, in the order of firing.
//! Nothing here is durable, and there is no thread: the calls that change keys also tidy the files.
//!
//! A key is either in memory or on disk, so loading it removes it here.
//!
//! The store is our own because it needs neither durability nor transactions, and general stores charge
//! for both. With a million values of 110 bytes, in sorted batches of 1,024, a read and a write
//! together took 8.4 µs in `lsm-tree`, 14.6 µs in `redb` and 7.1 µs in LMDB. They take 2 to 3 µs here,
//! and about 9 µs with ten million values.

mod folder;
mod log;
mod recent;
mod sorted_file;
mod sorted_map;
mod store;

use std::cell::Cell;
use std::hash::{BuildHasher, Hasher, RandomState};
use std::io;
use std::ops::Range;
use std::path::Path;

use folder::Folder;
use log::{Frame, Place};
use siphasher::sip128::{Hasher128, SipHasher13};
use sorted_file::Entry;
use sorted_map::SortedMap;
use store::{HASH_BITS, Store, group_of};

use super::list::{Due, Timer, sort_key, sorted_number};
use super::row::{Row, SPARE_BITS};
use super::wire::Reader;
use crate::error::{Error, Result};

/// How many entries of the indexes lie in memory. With the fences and the buffers, they take up to
/// 32 MiB, which is not counted as state.
const RECENT_KEYS: usize = 1 << 20;
const KEY_CHANGES: usize = 128 << 10;
const RECENT_PIECES: usize = 32 << 10;
const PIECE_CHANGES: usize = 16 << 10;
const TIMER_CHANGES: usize = 32 << 10;

/// Names a key wherever it is: its key group, and its hash. It is not 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct KeyId(u128);

impl KeyId {
    pub fn group(self) -> u16 {
        group_of(self.0)
    }

    /// The ids of two keys' pieces are no more likely to be equal than two hashes are. The number is
    /// mixed, one to one, so that the pieces of one key spread over a hash table.
    fn piece(self, number: u64) -> u128 {
        let mixed = number.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(24);
        self.0 ^ u128::from(mixed)
    }
}

/// A timer as words that sort in the order of firing.
type TimerKey = [u64; 3];

fn timer_key(due: Due) -> TimerKey {
    [sort_key(due.timer.time), due.timer.sequence, due.group.into()]
}

fn due_of([time, sequence, group]: TimerKey) -> Due {
    Due { timer: Timer { time: sorted_number(time), sequence }, group: group as u16 }
}

/// What is known of a stored key without loading it. It precedes the first record, with a bit for
/// each field that is there.
#[derive(Clone, Copy, Default)]
pub(super) struct KeySummary {
    /// They are its pieces from number 1 on.
    pub later_records: u32,
    pub timer: Option<Timer>,
    /// When the last of it was written, if all of it expires.
    pub write_time: Option<i64>,
}

impl KeySummary {
    fn write(self, value: &mut Vec<u8>) {
        let is_there = [self.later_records > 0, self.timer.is_some(), self.write_time.is_some()];
        value.push(is_there.into_iter().rfold(0, |bits, is_there| bits << 1 | u8::from(is_there)));
        let timer = self.timer.into_iter().flat_map(|timer| [timer.time as u64, timer.sequence]);
        let words = is_there[0].then_some(self.later_records.into()).into_iter().chain(timer);
        value.extend(
            words.chain(self.write_time.map(|time| time as u64)).flat_map(u64::to_le_bytes),
        );
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        let bits = reader.take(1)?[0];
        let later_records = if bits & 1 != 0 { reader.u64()? as u32 } else { 0 };
        let timer = if bits & 2 != 0 {
            Some(Timer { time: reader.i64()?, sequence: reader.u64()? })
        } else {
            None
        };
        Ok(Self {
            later_records,
            timer,
            write_time: (bits & 4 != 0).then(|| reader.i64()).transpose()?,
        })
    }
}

/// A key as the disk has it, until the disk is next changed.
pub(super) struct StoredKey<'a> {
    pub id: KeyId,
    pub summary: KeySummary,
    pub first_record: &'a [u8],
    place: Place,
}

pub(super) struct Disk {
    keys: Store,
    pieces: Store,
    /// Each with the id of its key.
    timers: SortedMap<TimerKey, u128>,
    /// It is dropped after the files in it.
    folder: Folder,
    hasher: SipHasher13,
    /// Scratch space.
    summary: Vec<u8>,
    /// No timer is earlier, so that a search need not step over those that have been removed.
    earliest_timer: Cell<TimerKey>,
    /// The keys that the present round of the sweep has still to visit.
    unswept: Range<u64>,
}

impl Disk {
    /// Makes a folder in `directory`, which other operators may share.
    pub fn new(directory: &Path) -> Result<Self> {
        let folder = Folder::new(directory)
            .map_err(|cause| Error::disk(directory, &cause).within("spill_directory"))?;
        let seed = RandomState::new();
        Ok(Self {
            keys: Store::new(RECENT_KEYS, KEY_CHANGES),
            pieces: Store::new(RECENT_PIECES, PIECE_CHANGES),
            timers: SortedMap::new(TIMER_CHANGES),
            folder,
            hasher: SipHasher13::new_with_keys(seed.hash_one(0), seed.hash_one(1)),
            summary: Vec::new(),
            earliest_timer: Cell::new([u64::MAX; 3]),
            unswept: Range::default(),
        })
    }

    /// Gives an error the folder's path.
    #[inline]
    fn named<T>(&self, result: io::Result<T>) -> Result<T> {
        result.map_err(|cause| Error::disk(self.folder.path(), &cause))
    }

    /// The error for something that the operator could not have written.
    pub fn damaged(&self, cause: &str) -> Error {
        Error::disk(self.folder.path(), &folder::damaged(cause))
    }

    pub fn id(&self, key: Row, group: u16, slice: i64) -> KeyId {
        let mut hasher = self.hasher;
        hasher.write_i64(slice);
        hasher.write_u64(key.words[0] & !SPARE_BITS);
        hasher.write(bytemuck::cast_slice(&key.words[1..]));
        hasher.write(key.blob);
        let hash = hasher.finish128().as_u128() >> (u128::BITS - HASH_BITS);
        KeyId(u128::from(group) << HASH_BITS | hash.max(1))
    }

    pub fn key_count(&self) -> u64 {
        self.keys.len() as u64
    }

    pub fn timer_count(&self) -> u64 {
        self.timers.len() as u64
    }

    /// About how many bytes all records and pieces have.
    pub fn state_bytes(&self) -> u64 {
        self.keys.value_bytes() + self.pieces.value_bytes()
    }

    /// The bytes of all files.
    pub fn file_bytes(&self) -> u64 {
        self.keys.file_bytes() + self.pieces.file_bytes() + self.timers.file_bytes()
    }

    /// Brings the memory and the files back within their bounds. It must follow every few removals,
    /// which write nothing themselves. If it fails, all that was stored is still there.
    #[inline]
    pub fn tidy(&mut self) -> Result<()> {
        let Self { keys, pieces, timers, folder, .. } = self;
        let tidied = keys.tidy(folder).and_then(|()| pieces.tidy(folder));
        let tidied = tidied.and_then(|()| timers.tidy(folder));
        self.named(tidied)
    }

    /// Stores a key that is not here, after its pieces. If that fails, nothing has changed.
    pub fn put(&mut self, id: KeyId, summary: KeySummary, first_record: &[u8]) -> Result<()> {
        self.tidy()?;
        self.summary.clear();
        summary.write(&mut self.summary);
        let added = self.keys.add(id.0, &[&self.summary, first_record], &self.folder);
        self.named(added)?;
        if let Some(key) = summary.timer.map(|timer| timer_key(Due { timer, group: id.group() })) {
            self.timers.add(key, id.0);
            self.earliest_timer.set(self.earliest_timer.get().min(key));
        }
        Ok(())
    }

    fn stored_key<'a>(&self, frame: &Frame<'a>) -> Result<StoredKey<'a>> {
        let mut reader = Reader::new(frame.value);
        let summary =
            KeySummary::read(&mut reader).map_err(|_| self.damaged("a key is cut short"))?;
        Ok(StoredKey {
            id: KeyId(frame.id),
            summary,
            first_record: reader.rest(),
            place: frame.place,
        })
    }

    pub fn get<'a>(&self, id: KeyId, buffer: &'a mut Vec<u8>) -> Result<Option<StoredKey<'a>>> {
        self.named(self.keys.get(id.0, buffer))?.map(|frame| self.stored_key(&frame)).transpose()
    }

    /// Removes a key with its later records and its timer. If that fails, nothing has changed.
    pub fn remove(&mut self, key: &StoredKey) -> Result<()> {
        self.remove_pieces(key.id, 1..=key.summary.later_records.into())?;
        self.keys.remove(key.id.0, key.place);
        if let Some(timer) = key.summary.timer {
            self.timers.remove(timer_key(Due { timer, group: key.id.group() }));
        }
        Ok(())
    }

    /// Stores a piece of a key, in place of any with that number. If that fails, nothing has changed.
    pub fn put_piece(&mut self, key: KeyId, number: u64, piece: &[u8]) -> Result<()> {
        self.tidy()?;
        let id = key.piece(number);
        let stored = match self.named(self.pieces.find(id))? {
            Some(old) => self.pieces.replace(id, old, piece, &self.folder),
            None => self.pieces.add(id, &[piece], &self.folder),
        };
        self.named(stored)
    }

    /// Reads a piece that has been stored.
    pub fn piece<'a>(&self, key: KeyId, number: u64, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let frame = self.named(self.pieces.get(key.piece(number), buffer))?;
        Ok(frame.ok_or_else(|| self.damaged("a part of a key is missing"))?.value)
    }

    /// Removes those of a key's pieces that are here, by numbers that do not repeat. If that fails,
    /// nothing has changed.
    pub fn remove_pieces(&mut self, key: KeyId, numbers: impl Iterator<Item = u64>) -> Result<()> {
        let mut found = Vec::new();
        for id in numbers.map(|number| key.piece(number)) {
            found.extend(self.named(self.pieces.find(id))?.map(|place| (id, place)));
        }
        found.into_iter().for_each(|(id, place)| self.pieces.remove(id, place));
        Ok(())
    }

    pub fn has_key_in(&self, group: u16) -> Result<bool> {
        let first = self.keys.places_in(group).and_then(|mut places| places.next().transpose());
        Ok(self.named(first)?.is_some())
    }

    /// Gives `take` the keys of a group, with one read for each.
    pub fn for_each_key_in(
        &self,
        group: u16,
        mut take: impl FnMut(&StoredKey) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = Vec::new();
        for place in self.named(self.keys.places_in(group))? {
            let frame = place.and_then(|place| self.keys.log().read(place, &mut buffer));
            take(&self.stored_key(&self.named(frame)?)?)?;
        }
        Ok(())
    }

    /// Gives `take` all keys, in the order in which they lie in the files.
    pub fn for_each_key(&self, mut take: impl FnMut(&StoredKey) -> Result<()>) -> Result<()> {
        let (mut next, mut buffer) = (0, Vec::new());
        while next < self.keys.log().end() {
            for frame in self.named(self.keys.log().read_block(&mut next, &mut buffer))? {
                if self.named(self.keys.is_live(&frame))? {
                    take(&self.stored_key(&frame)?)?;
                }
            }
        }
        Ok(())
    }

    /// Visits about `visits` more keys, going round all of them, and returns those that `is_wanted`.
    pub fn sweep(
        &mut self,
        visits: usize,
        is_wanted: impl Fn(&StoredKey) -> bool,
    ) -> Result<Vec<KeyId>> {
        let (log, mut buffer, mut wanted) = (self.keys.log(), Vec::new(), Vec::new());
        if self.unswept.is_empty() {
            self.unswept = 0..log.end();
        }
        // Dead frames lie between the live ones.
        let mut frames_left = visits * log.len().div_ceil(log.live_bytes().max(1)) as usize;
        while frames_left > 0 && !self.unswept.is_empty() {
            let frames = log.read_block(&mut self.unswept.start, &mut buffer);
            for frame in self.named(frames)? {
                let key = self.stored_key(&frame)?;
                if is_wanted(&key) && self.named(self.keys.is_live(&frame))? {
                    wanted.push(key.id);
                }
                frames_left = frames_left.saturating_sub(1);
            }
        }
        Ok(wanted)
    }

    /// At most `count` timers from `first` on that are due at `until`, each with its key.
    pub fn timers_from(&self, first: Due, until: i64, count: usize) -> Result<Vec<(Due, KeyId)>> {
        let (first, earliest) = (timer_key(first), self.earliest_timer.get());
        let keys = first.max(earliest)..=[sort_key(until), u64::MAX, u64::MAX];
        if self.timers.len() == 0 || keys.is_empty() || count == 0 {
            return Ok(Vec::new());
        }
        let timers = self.timers.range(keys.clone()).and_then(|it| it.take(count).collect());
        let timers: Vec<Entry<TimerKey, u128>> = self.named(timers)?;
        if first <= earliest {
            self.earliest_timer.set(timers.first().map_or(*keys.end(), |timer| timer.key));
        }
        Ok(timers.into_iter().map(|timer| (due_of(timer.key), KeyId(timer.value))).collect())
    }
}

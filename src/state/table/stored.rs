//! Reads the keys that live on disk, and leaves them there.

use super::Table;
use super::loader::Loader;
use super::records::RecordKey;
use crate::error::Result;
use crate::state::budget::Budget;
use crate::state::disk::{Disk, StoredKey};
use crate::state::row::Rows;
use crate::state::wire::Sink;

impl Table {
    /// Writes the keys that live on disk: those of one group, or else all. What has expired is left
    /// out by passing each key through `sieve`, which is from [`Self::sieve`].
    pub(super) fn write_from_disk(
        &self,
        group: Option<u16>,
        sieve: &mut Option<Table>,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let Some(disk) = self.used_disk() else { return Ok(()) };
        let write = |stored: &StoredKey| match sieve {
            Some(sieve) => self.sift(sieve, disk, stored, sink),
            None => self.copy_records(disk, stored, sink),
        };
        match group {
            Some(group) => disk.for_each_key_in(group, write),
            None => disk.for_each_key(write),
        }
    }

    fn copy_records(&self, disk: &Disk, stored: &StoredKey, sink: &mut impl Sink) -> Result<()> {
        let group = stored.id.group();
        sink.writer(group)?.bytes(stored.first_record);
        if self.overflow.has(stored.id) {
            let mut row = Rows::default();
            self.write_overflow((disk, stored.id), self.key_of(stored, &mut row)?, sink)?;
        }
        let mut buffer = Vec::new();
        (1..=stored.summary.later_records.into()).try_for_each(|number| {
            let record = disk.piece(stored.id, number, &mut buffer)?;
            sink.writer(group).map(|to| to.bytes(record))
        })
    }

    fn sift(
        &self,
        sieve: &mut Self,
        disk: &Disk,
        stored: &StoredKey,
        sink: &mut impl Sink,
    ) -> Result<()> {
        sieve.pass_through(disk, stored, |sieve, is_first| {
            let of = &sieve.current;
            if !is_first {
                sieve.write_entries_alone(0, sink)?;
            } else if !self.overflow.has(stored.id) {
                return sieve.write_key(of, 0, sink);
            } else if sieve.has_expired(0, stored.id.group()) {
                return Ok(false);
            } else {
                sieve.write_head_alone(of, 0, sieve.put_tag(), sink)?;
                self.write_overflow((disk, stored.id), RecordKey::of(of, 0), sink)?;
            }
            Ok(true)
        })
    }

    /// Passes a key through this empty table, which holds one record of it at a time, in its first slot.
    /// `visit` is told whether that is the first record, and returns whether it wants the next.
    pub(super) fn pass_through(
        &mut self,
        disk: &Disk,
        stored: &StoredKey,
        mut visit: impl FnMut(&Self, bool) -> Result<bool>,
    ) -> Result<()> {
        let (format, mut unbounded, mut buffer) =
            (self.format.clone(), Budget::new(None), Vec::new());
        for number in 0..=stored.summary.later_records.into() {
            let record = match number {
                0 => stored.first_record,
                _ => disk.piece(stored.id, number, &mut buffer)?,
            };
            Loader::from_disk(self, &mut unbounded, &format).records(stored.id.group(), record)?;
            let goes_on = visit(self, number == 0)?;
            self.clear(0);
            if !goes_on {
                break;
            }
        }
        self.drop_slot(0);
        Ok(())
    }
}

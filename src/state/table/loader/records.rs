//! Reads records into a [`Loader`].

use super::Loader;
use crate::error::{Error, Result};
use crate::state::format::RowState;
use crate::state::list::{Entry, Timer};
use crate::state::row::{Row, Rows};
use crate::state::slab::ABSENT;
use crate::state::table::records::{
    MORE, PATCH, PATCH_WITH_TIME, PUT, PUT_WITH_TIME, REMOVE, SPLICE,
};
use crate::state::wire::{Reader, damaged};

fn unknown_list() -> Error {
    damaged("a record has an unknown list")
}

impl Loader<'_> {
    /// Reads the whole records at the start of `bytes`, which are of `group`, and returns the rest.
    pub(in crate::state) fn records<'b>(
        &mut self,
        group: u16,
        bytes: &'b [u8],
    ) -> Result<&'b [u8]> {
        let mut reader = Reader::new(bytes);
        let (mut row, mut words) =
            (std::mem::take(&mut self.read_row), std::mem::take(&mut self.read_words));
        while let Some(record) = reader.whole_section() {
            self.record(group, record, &mut row, &mut words)?;
        }
        (self.read_row, self.read_words) = (row, words);
        self.flush()?;
        Ok(reader.rest())
    }

    #[inline]
    fn record(
        &mut self,
        group: u16,
        mut reader: Reader,
        row: &mut Rows,
        words: &mut Vec<u64>,
    ) -> Result<()> {
        let state = &self.source.state;
        let (tag, slice) = self.source.read_start(&mut reader)?;
        if state.is_sliced() {
            self.select(slice)?;
        }
        let mut spliced = None;
        match tag {
            PUT | PUT_WITH_TIME | PATCH | PATCH_WITH_TIME => {
                match tag {
                    PUT | PUT_WITH_TIME => self.key(group, &mut reader)?,
                    _ => self.start_patch(group, &mut reader)?,
                }
                words.resize(state.values.len(), 0);
                reader.words(words)?;
                self.values(words);
                if let Some(migration) = self.migration {
                    self.widen_extremes(migration, words, true)?;
                }
                for (which, format) in state.rows.iter().enumerate() {
                    self.row(RowState(which), format.layout.read_or_vacant(&mut reader, row)?)?;
                }
                if state.has_timer() {
                    let timer = Timer { time: reader.i64()?, sequence: reader.u64()? };
                    if state.is_sliced() && timer.time != slice {
                        return Err(damaged("a timer is not that of its slice"));
                    }
                    if timer.sequence != 0 || state.is_sliced() {
                        self.timer(timer)?;
                    }
                }
                if matches!(tag, PUT_WITH_TIME | PATCH_WITH_TIME) {
                    let written = Some(reader.i64()?).filter(|_| self.keeps_time(state.ttl_ms));
                    let written = self.write_time(written);
                    self.table.set_write_time(self.slot, written);
                }
            }
            MORE => self.continue_key(group, &mut reader)?,
            SPLICE => spliced = Some(self.start_splice(group, &mut reader)?),
            REMOVE => {
                self.key(group, &mut reader)?;
                let slot = std::mem::replace(&mut self.slot, ABSENT);
                return self.table.remove_all(&mut vec![slot]);
            }
            _ => return Err(damaged("a record is of no known kind")),
        }
        while !reader.is_empty() {
            let list_word = reader.u64()?;
            let (which, has_times) =
                (usize::try_from(list_word >> 1).unwrap_or(usize::MAX), list_word & 1 == 1);
            let list = state.lists.get(which).filter(|_| spliced.is_none_or(|it| it == which));
            let list = list.ok_or_else(unknown_list)?;
            let mut entries = reader.section()?;
            words.resize(list.values.len(), 0);
            while !entries.is_empty() {
                entries.words(words)?;
                let written = has_times.then(|| entries.i64()).transpose()?;
                let written = written.filter(|_| self.keeps_time(list.ttl_ms));
                let row = match &list.layout {
                    Some(layout) if list.has_vacant_rows => {
                        layout.read_or_vacant(&mut entries, row)?
                    }
                    Some(layout) => layout.read(&mut entries, row)?,
                    None => Row::NONE,
                };
                self.timed_entry(which, Entry { words, row }, written)?;
            }
        }
        if spliced.is_some() {
            self.flush()?;
            self.insert_at = None;
        }
        Ok(())
    }

    /// The table's list for one of the source, unless that is dropped.
    fn target_of(&self, list: usize) -> Option<usize> {
        self.migration.map_or(Some(list), |it| it.lists[list].as_ref().map(|to| to.which))
    }

    /// Finds the key of a patch, and takes from it what the new head does not replace by itself.
    #[cold]
    fn start_patch(&mut self, group: u16, reader: &mut Reader) -> Result<()> {
        self.continue_key(group, reader)?;
        let (state, slot) = (&self.source.state, self.slot);
        if state.has_timer() {
            self.table.set_timer(slot, None);
        }
        // They are made again from the head and from the slices, which a patch has whole.
        for extreme in self.migration.iter().flat_map(|migration| &migration.widened) {
            self.table.list_mut(slot, extreme.list).clear();
        }
        // No splice says which entries of an appended list or a set have expired.
        for (which, list) in state.lists.iter().enumerate() {
            let ttl = list.ttl_ms.filter(|_| !list.is_sorted || list.in_set.is_some());
            if let Some((ttl, which)) = ttl.zip(self.target_of(which)) {
                self.table.remove_written_by(slot, which, self.saved_at.saturating_sub(ttl))?;
            }
        }
        Ok(())
    }

    /// Removes the entries that a splice replaces, and returns the number of its list.
    #[cold]
    fn start_splice(&mut self, group: u16, reader: &mut Reader) -> Result<usize> {
        self.continue_key(group, reader)?;
        let mut number = || reader.u64().map(|it| usize::try_from(it).unwrap_or(usize::MAX));
        let (list, index, removed) = (number()?, number()?, number()?);
        self.source.state.lists.get(list).ok_or_else(unknown_list)?;
        let Some(which) = self.target_of(list) else { return Ok(list) };
        let (format, removed) = (&self.table.format.state.lists[which], Some(removed));
        let removed = removed.filter(|&count| count != usize::MAX);
        let is_possible = format.in_set.is_none() && (removed.is_some() || reader.is_empty());
        if !is_possible || !self.table.list_mut(self.slot, which).remove_from(index, removed) {
            return Err(damaged("a splice does not fit the entries of its key"));
        }
        self.table.drop_overflow(self.slot, Some(which))?;
        self.insert_at = Some(index);
        Ok(list)
    }

    /// Finds the key that a record goes on with.
    fn continue_key(&mut self, group: u16, reader: &mut Reader) -> Result<()> {
        self.find_key(group, reader)?;
        if self.slot == ABSENT && self.is_restore && self.table.can_spill() {
            // The chunks of other key groups may have pushed it out since its first record.
            self.undo = None;
            self.slot = self.table.load_making_room(self.key.get(0), group, self.budget)?;
            self.credit = if self.budget.is_bounded() { 0 } else { usize::MAX };
        }
        if self.slot == ABSENT {
            return Err(damaged("entries follow no key"));
        }
        self.undo = self.undo.filter(|&old_keys| self.slot as usize >= old_keys);
        Ok(())
    }

    /// Whether a saved write time counts, of state that had this TTL. Without one the clock starts anew.
    #[inline]
    fn keeps_time(&self, ttl_ms: Option<i64>) -> bool {
        ttl_ms.is_some() || !self.is_restore
    }
}

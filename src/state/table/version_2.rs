//! Reads the tumbling windows of format version 2, which had all slices of a key in one record: first
//! a list of the slices, and then lists of values that are sorted by their slice.
//!
//! Each such record is rewritten as one for each of its slices.

use std::collections::{BTreeSet, HashMap};

use super::loader::Loader;
use super::records::{MORE, PUT, REMOVE, RecordFormat};
use crate::error::Result;
use crate::state::list::sorted_number;
use crate::state::row::{Row, Rows};
use crate::state::wire::{Reader, Writer, damaged};

#[derive(Default)]
pub(in crate::state) struct SlicesOfVersion2 {
    /// Every slice so far. A delta replaces a key in all of them.
    slices: BTreeSet<i64>,
    /// For each key group, the count of arrivals and the timer's sequence number of its last key.
    heads: HashMap<u16, [u64; 2]>,
}

/// The time at which the slice with this sort key fires.
fn slice_of(sort_key: u64) -> i64 {
    sorted_number(sort_key).wrapping_sub(1)
}

impl SlicesOfVersion2 {
    /// Loads the whole records at the start of `bytes`, and returns how many bytes are left.
    pub fn load(
        &mut self,
        loader: &mut Loader,
        group: u16,
        bytes: &[u8],
        is_delta: bool,
    ) -> Result<usize> {
        let (mut records, mut rewritten) = (Reader::new(bytes), Writer::new(usize::MAX));
        while let Some(record) = records.whole_section() {
            rewritten.clear();
            self.rewrite(loader.source(), group, record, is_delta, &mut rewritten)?;
            loader
                .records(group, rewritten.written().ok_or_else(|| damaged("a key is too long"))?)?;
        }
        Ok(records.rest().len())
    }

    fn rewrite(
        &mut self,
        format: &RecordFormat,
        group: u16,
        mut record: Reader,
        is_delta: bool,
        to: &mut Writer,
    ) -> Result<()> {
        let (tag, mut key) = (record.take(1)?[0], Rows::default());
        let key = format.key.read(&mut record, &mut key)?;
        match tag {
            PUT => {
                let [arrivals, _time, sequence] = [record.u64()?, record.u64()?, record.u64()?];
                self.heads.insert(group, [arrivals, sequence]);
            }
            MORE | REMOVE => {}
            _ => return Err(damaged("a record is of no known kind")),
        }
        if is_delta && tag != MORE {
            self.slices.iter().for_each(|&slice| format.write_removal(slice, key, to));
        }
        while !record.is_empty() {
            match (record.u64()? >> 1, record.section()?) {
                (0, slices) => self.rewrite_slices(format, group, key, slices, to)?,
                (list, values) => rewrite_values(format, key, list - 1, values, to)?,
            }
        }
        Ok(())
    }

    /// The values of a key in a slice are its count of arrivals, and then those of the slice's entry.
    fn rewrite_slices(
        &mut self,
        format: &RecordFormat,
        group: u16,
        key: Row,
        mut entries: Reader,
        to: &mut Writer,
    ) -> Result<()> {
        let &[arrivals, sequence] =
            self.heads.get(&group).ok_or_else(|| damaged("entries follow no key"))?;
        let mut values = format.state.values.zeros();
        while !entries.is_empty() {
            entries.words(&mut values)?;
            let slice = slice_of(std::mem::replace(&mut values[0], arrivals));
            self.slices.insert(slice);
            format.write_record((PUT, slice), key, to, |to| {
                to.words(&values);
                to.words(&[slice as u64, sequence]);
            });
        }
        Ok(())
    }
}

fn rewrite_values(
    format: &RecordFormat,
    key: Row,
    list: u64,
    mut entries: Reader,
    to: &mut Writer,
) -> Result<()> {
    let found = usize::try_from(list).ok().and_then(|list| format.state.lists.get(list));
    let layout = found.and_then(|list| list.layout.as_ref());
    let (layout, mut value) =
        (layout.ok_or_else(|| damaged("a record has an unknown list"))?, Rows::default());
    while !entries.is_empty() {
        let (slice, number) = (slice_of(entries.u64()?), entries.u64()?);
        let value = layout.read(&mut entries, &mut value)?;
        format.write_record((MORE, slice), key, to, |to| {
            to.u64(list << 1);
            to.section(|to| {
                to.words(&[0, number]);
                layout.write(value, to);
            });
        });
    }
    Ok(())
}

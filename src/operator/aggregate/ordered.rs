//! LISTAGG, and FIRST_VALUE and LAST_VALUE where one value is not enough: the calls that read all values in
//! their order of arrival. Those on one column share one sequence.
//!
//! The values live as long as their group. Flink expires them one by one, after which it retracts
//! results that it never emitted, and ignores the retraction of an expired value.

use super::accumulator::Accumulator;
use super::shortcuts::Shortcut;
use crate::error::{Error, Result};
use crate::operator::output::{Output, Source};
use crate::state::group::{Group, GroupRef, Operand, Sequence};
use crate::state::{Batch, ListState, Order, OwnedRow, Row, Table, Value};

/// The most bytes in a result of LISTAGG.
const MAX_JOINED_BYTES: u64 = 1 << 30;

/// What a call makes of the values.
pub(super) enum Choice {
    First,
    Last,
    /// `bytes` has those of all values, each with a separator, unless the group is a window's.
    Joined {
        separator: String,
        bytes: Option<Value<u64>>,
    },
}

pub(super) struct Ordered {
    pub values: Sequence,
    pub order: Order,
    pub calls: Vec<(Choice, Source)>,
}

impl Ordered {
    fn needs_only_ends(&self) -> bool {
        self.calls.iter().all(|call| matches!(call.0, Choice::First | Choice::Last))
    }

    /// Counts a value that has come or gone, and returns whether that shows in a result.
    #[inline(always)]
    fn count(
        &self,
        group: &mut Group,
        value: Row,
        sign: i64,
        [is_first, is_last]: [bool; 2],
    ) -> bool {
        let shows = |(choice, _): &(Choice, _)| match choice {
            Choice::First => is_first,
            Choice::Last => is_last,
            Choice::Joined { separator, bytes } => {
                let change = sign * (value.text().len() + separator.len()) as i64;
                bytes
                    .iter()
                    .for_each(|&bytes| group[bytes] = group[bytes].wrapping_add_signed(change));
                true
            }
        };
        self.calls.iter().map(shows).fold(false, |any, shows| any | shows)
    }
}

impl Accumulator for Ordered {
    #[inline]
    fn accumulate(&self, group: &mut Group, value: Row) -> bool {
        let is_first = self.values.push(group, self.order.canonical_nan(value).unwrap_or(value));
        self.count(group, value, 1, [is_first, true])
    }

    #[inline]
    fn retract(&self, group: &mut Group, value: Row) -> bool {
        let ends = self.values.remove(group, self.order.canonical_nan(value).unwrap_or(value));
        ends.is_some_and(|ends| self.count(group, value, -1, ends))
    }

    fn merge(&self, group: &mut Group, other: GroupRef) {
        self.values.merge(group, other);
    }

    fn add_up(&self, total: &mut Group, slices: &[GroupRef]) {
        match self.needs_only_ends() {
            true => self.values.merge_ends(total, slices),
            false => slices.iter().for_each(|&slice| self.merge(total, slice)),
        }
    }

    fn shortcut(&self) -> Shortcut {
        if self.needs_only_ends() && self.values.keeps_ends() {
            Shortcut::Blocks
        } else {
            Shortcut::None
        }
    }

    fn clear(&self, group: &mut Group) {
        self.values.clear(group);
        for (choice, _) in &self.calls {
            if let &Choice::Joined { bytes: Some(bytes), .. } = choice {
                group[bytes] = 0;
            }
        }
    }

    #[inline]
    fn result(&self, group: GroupRef, out: &mut Output) -> Result<()> {
        for (choice, source) in &self.calls {
            match choice {
                Choice::First => out.copy_or_nulls(*source, self.values.first(group)),
                Choice::Last => out.copy_or_nulls(*source, self.values.last(group)),
                Choice::Joined { separator, bytes } => {
                    let texts = || self.values.iter(group).map(Row::text);
                    let length =
                        || texts().map(|text| (text.len() + separator.len()) as u64).sum::<u64>();
                    if bytes.map_or_else(length, |bytes| group[bytes]) > MAX_JOINED_BYTES {
                        return Err(Error::limit_exceeded(
                            "the LISTAGG of a window or a frame is longer than 1 GiB",
                        ));
                    }
                    let mut texts = texts().peekable();
                    let joined = texts.peek().is_some().then(|| OwnedRow::joined(texts, separator));
                    out.copy_or_nulls(*source, joined.as_ref().map(OwnedRow::get))
                }
            };
        }
        Ok(())
    }

    fn sources(&self) -> Vec<Source> {
        self.calls.iter().map(|call| call.1).collect()
    }

    fn list(&self) -> Option<ListState> {
        Some(self.values.list())
    }
}

/// Refuses a record that could make the LISTAGG of a key too long for a row.
pub(super) struct JoinedLimit {
    pub operand: Operand,
    pub separator_len: usize,
    pub bytes: Value<u64>,
    /// At most what the record so far adds.
    pub record_bytes: u64,
}

impl JoinedLimit {
    pub fn check(&mut self, batch: &Batch, table: &Table) -> Result<()> {
        if batch.first_row == 0 {
            self.record_bytes = 0;
        }
        for (row, key) in table.rows_of(batch).filter(|(row, _)| !row.retracts()) {
            let Some(value) = self.operand.value(row) else { continue };
            self.record_bytes += (value.text().len() + self.separator_len) as u64;
            if key.get(self.bytes).saturating_add(self.record_bytes) > MAX_JOINED_BYTES {
                let cause = "a group's LISTAGG and the strings of this batch together exceed 1 GiB";
                return Err(Error::limit_exceeded(cause)
                    .at_row(row.index)
                    .in_column(self.operand.field().name()));
            }
        }
        Ok(())
    }
}

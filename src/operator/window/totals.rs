//! Spares a hopping window of many slices most of its additions, by keeping totals of the slices that are over.
//!
//! *Blocks* lie at fixed times, and each few of them make a larger one. The *sliding total* has all slices of
//! the last window, for the calls that count each value. Neither is state: they are worked out again whenever
//! they are missing, and a window does without them if memory is short.

use super::Windows;
use super::shape::Slicing;
use crate::error::Result;
use crate::operator::aggregate::{Calls, Shortcuts, Terms};
use crate::operator::output::Output;
use crate::state::group::{GroupFormat, GroupRef, Slices};
use crate::state::{
    Budget, Entry, Key, KeyTotals, List, ListFormat, ListState, Position, Row, StateFormat, Timers,
    Value, sort_key,
};

/// The slices in the smallest block, and the blocks in the next larger one.
const BLOCK_SLICES: i64 = 32;
const BLOCK_FACTOR: i64 = 8;

/// A key with fewer slices than this has no totals.
const LEAST_SLICES: usize = 4 * BLOCK_SLICES as usize;

/// The sort key of the sliding total, which comes after all blocks.
const SLIDING: u64 = u64::MAX;

/// More than a total takes beyond its values and entries.
const TOTAL_BYTES: usize = 4 << 10;

/// Sliding by so many bytes takes about as long as adding one slice.
const BYTES_PER_SLICE: usize = 16;

#[derive(Clone, Copy)]
struct Block {
    /// Which of the lengths it has.
    level: usize,
    start: i64,
}

impl Block {
    /// A block lasts for more milliseconds than there are levels, so no other has the same.
    fn sort_key(self) -> u64 {
        sort_key(self.start.wrapping_add(self.level as i64))
    }
}

enum Term<'a> {
    Slice(Entry<'a>),
    Block(Block),
}

/// What it takes to work out totals.
pub(super) struct Work<'a> {
    pub windows: &'a Windows,
    pub slices: &'a mut Slices,
    pub budget: &'a mut Budget,
    /// Counts the slices that are added up.
    pub added: &'a mut usize,
}

pub(super) struct Totals {
    /// That of the state, with each total in the place of a slice.
    format: StateFormat,
    groups: Slices,
    shortcuts: Shortcuts,
    /// The lengths of blocks, from the least on.
    lengths: Vec<i64>,
    /// The sort key up to which the sliding total has all slices, but for those that are left out.
    slid_to: Value<u64>,
    left_out: ListState,
    /// Whether memory has been refused in the present step. No further key then gets totals.
    pub is_refused: bool,
}

impl Totals {
    /// Gives nothing for windows that have too few slices.
    pub fn new(
        slicing: Slicing,
        state: &StateFormat,
        groups: &GroupFormat,
        calls: &Calls,
    ) -> Option<Self> {
        let lengths = std::iter::successors(slicing.slice.checked_mul(BLOCK_SLICES), |length| {
            length.checked_mul(BLOCK_FACTOR)
        });
        let lengths: Vec<_> = lengths.take_while(|&length| length <= slicing.size / 4).collect();
        if slicing.cumulates || lengths.is_empty() {
            return None;
        }
        let mut format = state.clone();
        format.timers = Timers::None;
        let shortcuts = Shortcuts::new(calls, groups.values(&mut format));
        let (slid_to, groups) = (format.values.add("the last slice"), groups.slices(&format));
        let left_out = format.list(ListFormat::of_values("the slices that are left out", 0));
        Some(Self { format, groups, shortcuts, lengths, slid_to, left_out, is_refused: false })
    }

    #[inline(always)]
    pub fn are_for(&self, key: &Key) -> bool {
        key.list(self.groups.list()).len() >= LEAST_SLICES
    }

    /// As [`Windows::emit`] for a key that totals are for. Gives nothing if memory is short.
    pub fn emit(
        &mut self,
        key: &mut Key,
        bounds: [i64; 2],
        mut work: Work,
        out: &mut Output,
    ) -> Option<Result<bool>> {
        let new = (!self.is_refused).then_some((&self.format, &mut *work.budget));
        let emitted = key.totals(new).and_then(|mut of| {
            let (slices, (first, last)) =
                (of.source.list(self.groups.list()), (bounds[0].wrapping_add(1), bounds[1]));
            let terms = cover(slices, (first, last), &self.lengths);
            self.slide_to(&mut of, last, &mut work)?;
            self.drop_blocks_before(&mut of.totals, first);
            self.make_blocks(&mut of, &terms, &mut work)?;

            let (terms, span) = (self.read(&of, &terms), work.slices.up_to(of.source, last));
            let mut total = work.slices.new_total();
            let has_passed =
                self.shortcuts.add_up_window(&work.windows.calls, &mut total, &terms, span);
            *work.added += if has_passed { span.cost() } else { LEAST_SLICES };
            let groups = [total.read(), self.total(&of, SLIDING).unwrap_or(total.read())];
            let results = |out: &mut _| self.shortcuts.results(&work.windows.calls, groups, out);
            let emitted =
                work.windows.emit_with(of.source.columns(), groups[0], bounds, out, results);
            work.slices.drop_total();
            Some(emitted)
        });
        if emitted.is_none() {
            self.is_refused = true;
            key.drop_totals();
        }
        emitted
    }

    /// Takes a slice out of all totals, before it gets a late row.
    #[cold]
    pub fn leave_out(&mut self, key: &mut Key, slice: i64, mut work: Work) {
        let Some(mut of) = key.totals(None) else { return };
        for (level, &length) in self.lengths.iter().enumerate() {
            let block = Block { level, start: slice.wrapping_sub(slice.rem_euclid(length)) };
            if let Ok(at) = of.totals.list(self.groups.list()).find(block.sort_key()) {
                self.groups.remove(&mut of.totals, at);
            }
        }
        if sort_key(slice) <= of.totals[self.slid_to]
            && let Err(at) = of.totals.list(self.left_out).find(sort_key(slice))
        {
            of.totals.list_mut(self.left_out).insert(at, sort_key(slice), Row::NONE, |_| {});
            if self.slide(&mut of, sort_key(slice), -1, &mut work).is_none() {
                key.drop_totals();
            }
        }
    }

    /// Takes the oldest slice of a key out of its totals, after the last window that holds it.
    pub fn drop_slice(&mut self, key: &mut Key, slice: i64, mut work: Work) {
        let Some(mut of) = key.totals(None) else { return };
        let slice = sort_key(slice);
        if of.source.list(self.groups.list()).len() <= LEAST_SLICES {
            key.drop_totals();
        } else if let Ok(at) = of.totals.list(self.left_out).find(slice) {
            of.totals.list_mut(self.left_out).remove(at);
        } else if slice <= of.totals[self.slid_to]
            && self.slide(&mut of, slice, -1, &mut work).is_none()
        {
            key.drop_totals();
        }
    }

    fn total<'a>(&self, of: &'a KeyTotals, sort_key: u64) -> Option<GroupRef<'a>> {
        let totals = of.totals.list(self.groups.list());
        let total = totals.get(totals.find(sort_key).ok()?)?;
        Some(self.groups.reader().group(of.totals.read(), total))
    }

    /// Where a total is, which is made empty if it is missing.
    fn place_of(&self, totals: &mut Key, sort_key: u64) -> Position {
        let mut list = totals.list_mut(self.groups.list());
        list.read().find(sort_key).unwrap_or_else(|at| {
            list.insert(at, sort_key, Row::NONE, |_| {});
            list.read().start_of(sort_key)
        })
    }

    /// Gives the sliding total all slices up to `last`.
    fn slide_to(&mut self, of: &mut KeyTotals, last: i64, work: &mut Work) -> Option<()> {
        if !self.shortcuts.any_slides() {
            return Some(());
        }
        of.admit(TOTAL_BYTES, work.budget)?;
        self.place_of(&mut of.totals, SLIDING);
        while let Some(slice) = of.totals.list(self.left_out).first().map(Entry::sort_key) {
            of.totals.list_mut(self.left_out).remove(Position::FIRST);
            self.slide(of, slice, 1, work)?;
        }
        let slices = of.source.list(self.groups.list());
        let slid_to = std::mem::replace(&mut of.totals[self.slid_to], sort_key(last));
        let new = slices.iter_from(slices.end_of(slid_to)).take_while(|it| it.1.time() <= last);
        { new }.try_for_each(|(_, slice)| self.slide(of, slice.sort_key(), 1, work))
    }

    /// Adds a slice to the sliding total with a sign of 1, or takes it away with -1, if the key has it.
    fn slide(&mut self, of: &mut KeyTotals, slice: u64, sign: i64, work: &mut Work) -> Option<()> {
        let slices = of.source.list(self.groups.list());
        let Some(slice) = slices.find(slice).ok().and_then(|at| slices.get(at)) else {
            return Some(());
        };
        let slice = self.groups.reader().group(of.source, slice);
        let bytes = slice.copy_bytes();
        of.admit(bytes + TOTAL_BYTES, work.budget)?;
        *work.added += bytes / BYTES_PER_SLICE;
        let at = self.place_of(&mut of.totals, SLIDING);
        self.groups.change(&mut of.totals, at, |total| {
            self.shortcuts.slide(&work.windows.calls, total, slice, sign)
        });
        Some(())
    }

    fn drop_blocks_before(&mut self, totals: &mut Key, time: i64) {
        while totals.list(self.groups.list()).first().is_some_and(|block| block.time() < time) {
            self.groups.remove(totals, Position::FIRST);
        }
    }

    /// Works out those blocks among some terms that are missing.
    fn make_blocks(&mut self, of: &mut KeyTotals, terms: &[Term], work: &mut Work) -> Option<()> {
        for term in terms {
            let &Term::Block(block @ Block { level, start }) = term else { continue };
            if self.total(of, block.sort_key()).is_some() {
                continue;
            }
            let times = (start, start + (self.lengths[level] - 1));
            let terms = cover(of.source.list(self.groups.list()), times, &self.lengths[..level]);
            self.make_blocks(of, &terms, work)?;
            *work.added += terms.len();

            let mut total = work.slices.new_total();
            let reaches = self.shortcuts.add_up_block(
                &work.windows.calls,
                &mut total,
                &self.read(of, &terms),
            );
            of.admit(total.read().copy_bytes() + TOTAL_BYTES, work.budget)?;
            let at = self.place_of(&mut of.totals, block.sort_key());
            self.groups.change(&mut of.totals, at, |block| {
                self.shortcuts.keep_block(&work.windows.calls, block, total.read(), reaches)
            });
        }
        Some(())
    }

    /// The groups of some terms, whose blocks are all there.
    fn read<'a>(&self, of: &'a KeyTotals, terms: &[Term<'a>]) -> Terms<'a> {
        let mut groups = Terms::default();
        for term in terms.iter().rev() {
            match *term {
                Term::Slice(slice) => {
                    groups.push(self.groups.reader().group(of.source, slice), false)
                }
                Term::Block(block) => groups
                    .push(self.total(of, block.sort_key()).expect("a block that was made"), true),
            }
        }
        groups
    }
}

/// The fewest terms that hold the slices which end from `first` to `last`, from the oldest on.
fn cover<'a>(slices: List<'a>, (first, last): (i64, i64), lengths: &[i64]) -> Vec<Term<'a>> {
    let (mut at, mut terms) = (slices.start_of(sort_key(first)), Vec::new());
    while let Some(slice) = slices.get(at).filter(|it| (first..=last).contains(&it.time())) {
        let blocks = lengths.iter().map_while(|&length| {
            let start = slice.time().checked_sub(slice.time().rem_euclid(length))?;
            let end = start.checked_add(length - 1)?;
            (first <= start && end <= last).then_some((start, end))
        });
        let (term, next) = match blocks.enumerate().last() {
            Some((level, (start, end))) => {
                (Term::Block(Block { level, start }), slices.end_of(sort_key(end)))
            }
            None => (Term::Slice(slice), slices.next(at)),
        };
        terms.push(term);
        at = next;
    }
    terms
}

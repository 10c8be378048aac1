//! The ways in which calls give the results of a hopping window without a pass over all its slices.

use std::cell::LazyCell;

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use super::accumulator::Accumulator;
use super::calls::Calls;
use crate::error::Result;
use crate::operator::output::Output;
use crate::state::group::{Group, GroupRef, Span};
use crate::state::{Value, ValueFormats};

/// What spares a call the pass.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shortcut {
    None,
    /// Neighbouring slices may be added up beforehand, as a *block*.
    Blocks,
    /// The same, as long as the [`Reach`] of a window's slices is exact.
    ExactBlocks,
    /// A *sliding total* gains each slice that enters the window, and loses each that leaves.
    Sliding,
}

/// Tells whether some numbers have the same sum in any order, since no sum of any of them is rounded or
/// overflows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Reach {
    /// The sum of their absolute values.
    pub magnitude: f64,
    /// All sums below this are exact.
    pub room: f64,
}

impl Reach {
    /// That of no numbers.
    pub const EMPTY: Self = Self { magnitude: 0.0, room: f64::INFINITY };

    fn with(self, other: Self) -> Self {
        Self { magnitude: self.magnitude + other.magnitude, room: self.room.min(other.room) }
    }

    fn is_exact(self) -> bool {
        self.magnitude < self.room
    }
}

/// The slices and blocks that make up a window or a larger block, from the newest to the oldest.
#[derive(Default)]
pub(in crate::operator) struct Terms<'a> {
    groups: Vec<GroupRef<'a>>,
    are_blocks: Vec<bool>,
}

impl<'a> Terms<'a> {
    pub fn push(&mut self, group: GroupRef<'a>, is_block: bool) {
        self.groups.push(group);
        self.are_blocks.push(is_block);
    }

    fn rows(&self, calls: &Calls) -> u64 {
        self.groups.iter().fold(0, |rows, term| term[calls.rows].wrapping_add(rows))
    }

    /// `of_block` is where a block has it.
    fn reach(&self, call: &dyn Accumulator, of_block: Value<Reach>) -> Reach {
        let terms = self.groups.iter().zip(&self.are_blocks);
        let reaches =
            terms.map(|(&it, &is_block)| if is_block { it[of_block] } else { call.reach(it) });
        reaches.fold(Reach::EMPTY, Reach::with)
    }
}

/// The reach of each call that has one, on its way into a block.
pub(in crate::operator) struct Reaches(SmallVec<[(Value<Reach>, Reach); 4]>);

/// For each call its shortcut, and where a block has its reach.
pub(in crate::operator) struct Shortcuts(Vec<(Shortcut, Option<Value<Reach>>)>);

impl Shortcuts {
    /// Declares what a block has beyond the values of a slice.
    pub fn new(calls: &Calls, block: &mut ValueFormats) -> Self {
        let shortcuts = calls.calls.iter().map(|call| call.accumulator.shortcut());
        let with_reach = |it| (it, (it == Shortcut::ExactBlocks).then(|| block.add("the reach")));
        Self(shortcuts.map(with_reach).collect())
    }

    pub fn any_slides(&self) -> bool {
        self.0.iter().any(|&(shortcut, _)| shortcut == Shortcut::Sliding)
    }

    fn each<'a>(
        &self,
        calls: &'a Calls,
    ) -> impl Iterator<Item = (&'a dyn Accumulator, Shortcut, Option<Value<Reach>>)> {
        let calls = calls.calls.iter().map(|call| call.accumulator.as_ref());
        calls.zip(&self.0).map(|(call, &(shortcut, reach))| (call, shortcut, reach))
    }

    fn of_blocks<'a>(
        &self,
        calls: &'a Calls,
    ) -> impl Iterator<Item = (&'a dyn Accumulator, Option<Value<Reach>>)> {
        let calls = self.each(calls);
        let calls = calls.filter(|it| matches!(it.1, Shortcut::Blocks | Shortcut::ExactBlocks));
        calls.map(|(call, _, reach)| (call, reach))
    }

    /// Adds up the terms of a block in an empty `total`.
    pub fn add_up_block(&self, calls: &Calls, total: &mut Group, terms: &Terms) -> Reaches {
        let mut reaches = SmallVec::new();
        total[calls.rows] = terms.rows(calls);
        for (call, reach) in self.of_blocks(calls) {
            call.add_up(total, &terms.groups);
            reaches.extend(reach.map(|reach| (reach, terms.reach(call, reach))));
        }
        Reaches(reaches)
    }

    /// Copies that total into an empty block.
    pub fn keep_block(&self, calls: &Calls, block: &mut Group, total: GroupRef, reaches: Reaches) {
        block[calls.rows] = total[calls.rows];
        self.of_blocks(calls).for_each(|(call, _)| call.merge(block, total));
        reaches.0.into_iter().for_each(|(value, reach)| block[value] = reach);
    }

    /// Adds a slice to a sliding total with a sign of 1, or takes it away with -1.
    pub fn slide(&self, calls: &Calls, total: &mut Group, slice: GroupRef, sign: i64) {
        let sliding = self.each(calls).filter(|it| it.1 == Shortcut::Sliding);
        sliding.for_each(|(call, ..)| call.slide(total, slice, sign));
    }

    /// Adds up a window in an empty `total`, for the calls that do not slide. Returns whether any of them
    /// has passed over all its `slices`.
    pub fn add_up_window(
        &self,
        calls: &Calls,
        total: &mut Group,
        terms: &Terms,
        slices: Span,
    ) -> bool {
        let (groups, mut has_passed) = (LazyCell::new(|| Vec::from_iter(slices.groups())), false);
        total[calls.rows] = terms.rows(calls);
        for (call, shortcut, reach) in self.each(calls).filter(|it| it.1 != Shortcut::Sliding) {
            if shortcut != Shortcut::None && reach.is_none_or(|it| terms.reach(call, it).is_exact())
            {
                call.add_up(total, &terms.groups);
                continue;
            }
            has_passed = true;
            if !call.add_up_values(total, slices) {
                call.add_up(total, &groups);
            }
        }
        has_passed
    }

    /// As [`Calls::results`], from that total and the sliding one.
    pub fn results(
        &self,
        calls: &Calls,
        [total, sliding]: [GroupRef; 2],
        out: &mut Output,
    ) -> Result<()> {
        calls.copy_row_count(total, out);
        self.each(calls).try_for_each(|(call, shortcut, _)| {
            call.result(if shortcut == Shortcut::Sliding { sliding } else { total }, out)
        })
    }
}

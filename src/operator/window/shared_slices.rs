//! Hopping and cumulating windows, which share their slices.
//!
//! A slice is an entry of its key, and is named by its end. None is kept past its last window.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::shape::{Slicing, WindowShape};
use super::totals::{Totals, Work};
use super::{ROWS, WindowAggregateSpec, Windows, fire_by, fire_next, is_over};
use crate::error::Result;
use crate::operator::context::Context;
use crate::operator::keyed::{Firing, Plan, Rule, Step};
use crate::operator::logic::Built;
use crate::operator::output::{Flow, Output, Stop};
use crate::state::group::{GroupFormat, Slices};
use crate::state::{
    Batch, Budget, InputRow, Key, List, ListFormat, Position, Row, Timers, sort_key,
};

/// A step ends once it has added up so many slices.
const STEP_SLICES: usize = 1 << 18;

struct SharedSlices {
    windows: Windows,
    slicing: Slicing,
    slices: Slices,
    totals: Option<Totals>,
    /// The slices that the present step has added up.
    added: usize,
}

pub(super) fn build(spec: &WindowAggregateSpec, mut plan: Plan, slicing: Slicing) -> Result<Built> {
    let mut list = ListFormat::of_values("slices", 0);
    let rows = list.values.add(ROWS);
    let find = |slices: List, slice| slices.find(sort_key(slice)).ok().map(|_| sort_key(slice));
    let mut groups = GroupFormat::of_entries(&mut plan.state, list, None, 1, Arc::new(find));
    groups.arrivals(&mut plan.state);
    plan.state.only_retractions_empty_keys = true;
    plan.state.timers = Timers::OfStoredRows;
    let (windows, description) = spec.plan(&mut plan, &mut groups, rows)?;
    let slices = groups.slices(&plan.state);
    let totals = Totals::new(slicing, &plan.state, &groups, &windows.calls);
    plan.build(SharedSlices { windows, slicing, slices, totals, added: 0 }, description)
}

impl SharedSlices {
    /// The totals, if a key has enough slices for them.
    #[inline(always)]
    fn totals<'a>(
        &'a mut self,
        key: &Key,
        budget: &'a mut Budget,
    ) -> Option<(&'a mut Totals, Work<'a>)> {
        let Self { windows, slices, totals, added, .. } = self;
        let totals = totals.as_mut().filter(|totals| totals.are_for(key))?;
        Some((totals, Work { windows, slices, budget, added }))
    }

    #[inline(always)]
    fn add(&mut self, row: InputRow, key: &mut Key, context: &mut Context) {
        let (mut slice, mut window, progress) = (row.time(), None, context.progress);
        if is_over(slice, progress) {
            window = Some(self.slicing.slice_of(progress.wrapping_add(1)));
            if let Some((totals, work)) = self.totals(key, &mut context.budget) {
                totals.leave_out(key, slice, work);
            }
            // The slices of the cumulating windows that have fired are all in the first.
            let first = key.list(self.slices.list()).first().filter(|_| self.slicing.cumulates);
            slice = first
                .map(|first| first.time())
                .filter(|&first| is_over(first, progress))
                .unwrap_or(slice);
        }
        let (windows, counters) = (&self.windows, &mut context.counters);
        if !self.slices.change_last(
            key,
            |time, _| time == slice,
            #[inline(always)]
            |group| windows.add(group, row, counters),
        ) {
            let mut list = key.list_mut(self.slices.list());
            let at = match list.read().find_near_end(sort_key(slice)) {
                Ok(at) => at,
                Err(at) => {
                    list.insert(at, sort_key(slice), Row::NONE, |_| {});
                    window.get_or_insert(slice);
                    list.read().find_near_end(sort_key(slice)).unwrap_or(at)
                }
            };
            self.slices.change(
                key,
                at,
                #[inline(always)]
                |group| windows.add(group, row, counters),
            );
        }
        window.into_iter().for_each(|end| fire_by(key, end, context));
    }

    /// Fires the window of a key that ends at `end`, and returns the end of its next one.
    fn fire(
        &mut self,
        key: &mut Key,
        end: i64,
        out: &mut Output,
        budget: &mut Budget,
    ) -> Result<Option<i64>> {
        let (slicing, list) = (self.slicing, self.slices.list());
        let Some(first) = key.list(list).first().map(|first| first.time()) else { return Ok(None) };
        let has_rows = first <= end
            && if slicing.cumulates {
                self.cumulate(key, end, out)
            } else {
                self.hop(key, end, out, budget)
            }?;
        // One slice at most goes with each window, since the others of a cumulating one are merged.
        let first_end = slicing.last_window(first);
        if first_end <= end {
            if let Some((totals, work)) = self.totals(key, budget) {
                totals.drop_slice(key, first, work);
            }
            self.slices.remove(key, Position::FIRST);
        }

        let slices = key.list(list);
        let (Some(oldest), Some(following)) = (slices.first(), end.checked_add(slicing.slice))
        else {
            if self.totals.is_some() {
                key.drop_totals();
            }
            return Ok(None);
        };
        if has_rows || first_end <= end {
            return Ok(Some(following.max(oldest.time())));
        }
        // The windows stay without rows until a slice leaves or enters.
        let entering =
            slices.get(slices.end_of(sort_key(end))).map_or(i64::MAX, |slice| slice.time());
        Ok(Some(following.max(first_end.min(entering))))
    }

    /// Emits the sum of the slices up to `end`.
    #[inline]
    fn hop(
        &mut self,
        key: &mut Key,
        end: i64,
        out: &mut Output,
        budget: &mut Budget,
    ) -> Result<bool> {
        let bounds = [self.slicing.window_start(end), end];
        let mut slices = self.slices.up_to(key.read(), end);
        if let Some(only) = slices.only() {
            return self.windows.emit(key.read().columns(), only, bounds, out);
        }
        if let Some((totals, work)) = self.totals(key, budget) {
            if let Some(emitted) = totals.emit(key, bounds, work, out) {
                return emitted;
            }
            slices = self.slices.up_to(key.read(), end);
        }
        let mut total = self.slices.new_total();
        self.windows.calls.add_up(&mut total, slices);
        self.added += slices.cost();
        let emitted = self.windows.emit(key.read().columns(), total.read(), bounds, out);
        self.slices.drop_total();
        emitted
    }

    /// Merges the slices up to `end` into the first, and emits that.
    fn cumulate(&mut self, key: &mut Key, end: i64, out: &mut Output) -> Result<bool> {
        let (list, calls) = (self.slices.list(), &self.windows.calls);
        let is_due = |slices: List| {
            slices.get(slices.next(Position::FIRST)).is_some_and(|second| second.time() <= end)
        };
        while is_due(key.list(list)) {
            let second = key.list(list).next(Position::FIRST);
            self.slices
                .merge(key, Position::FIRST, second, |group, other| calls.merge(group, other));
        }
        let (key, bounds) = (key.read(), [self.slicing.window_start(end), end]);
        let first = key.list(list).first().map(|first| self.slices.reader().group(key, first));
        first.map_or(Ok(false), |first| self.windows.emit(key.columns(), first, bounds, out))
    }
}

impl Rule for SharedSlices {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, context: &Context) -> Result<()> {
        self.windows.time.read(
            WindowShape::Sliced(self.slicing),
            record,
            context,
            &mut batch.times,
        )?;
        self.slicing.turn_into_slices(&mut batch.times, 0);
        batch.store_where(|batch, row| {
            let slice = batch.times[row];
            !(is_over(slice, context.progress)
                && is_over(self.slicing.last_window(slice), context.progress))
        });
        Ok(())
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(|row, mut key, _, context| {
            match row.stores() {
                true => self.add(row, &mut key, context),
                false => context.counters.late_rows += 1,
            }
            Ok(())
        })
    }

    fn on_timers(&mut self, firing: Firing) -> Flow {
        self.added = 0;
        self.totals.iter_mut().for_each(|totals| totals.is_refused = false);
        firing.each_key(|mut key, timer, out, context| {
            if self.added >= STEP_SLICES && out.has_changes() {
                context.leave_rest_to_pull();
                return Err(Stop::Paused);
            }
            let next =
                self.fire(&mut key, timer.time.saturating_add(1), out, &mut context.budget)?;
            fire_next(&mut key, timer, next);
            Ok(())
        })
    }
}

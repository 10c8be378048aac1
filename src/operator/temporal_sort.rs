//! Flink's TemporalSort: emits each row once no earlier one can come, by its time and then by other columns.

use std::cmp::Ordering;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::clock::{Clock, fire_by};
use super::context::Context;
use super::description::{Changelog, Description, InputDescription};
use super::event_time::{TimeColumn, read_times};
use super::keyed::{Firing, Plan, Rule, Step};
use super::logic::Built;
use super::output::Flow;
use super::spec::{Setup, Spec};
use super::split::Split;
use super::top_n::{SortOrder, SortSpec};
use crate::error::Result;
use crate::kind::RowKind::Insert;
use crate::state::{Batch, ListFormat, ListState, Timer, Timers, Value, sort_key};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TemporalSortSpec {
    time_column: Option<String>,
    #[serde(default)]
    order_by: Vec<SortSpec>,
}

impl Spec for TemporalSortSpec {
    fn build(&self, setup: &Setup) -> Result<Built> {
        let time = TimeColumn::if_named(setup, 0, "time_column", &self.time_column)?;
        let time_column = time.as_ref().map(TimeColumn::index);
        // The column itself orders the times within one millisecond.
        let by_time = self.time_column.as_deref().map(SortSpec::ascending);
        let columns = Vec::from_iter(
            time_column.into_iter().chain(SortSpec::columns(setup, &self.order_by)?),
        );
        let mut plan = Plan::new(setup, &[&[]])?;
        plan.state.timers = Timers::OfStoredRows;
        plan.options.clock = Some(Clock::new(time.is_some(), None));
        let split = Split::new(&mut plan, &columns);
        let input = InputDescription::keyed(&[], columns.iter().copied(), Changelog::Append);
        let description = Description {
            changelog: Changelog::Append,
            ..Description::passing_on(InputDescription { time_column, ..input }, &setup.inputs[0])
        };
        let rule = TemporalSort {
            order: SortOrder::new(
                split.payload.layout(),
                by_time.iter().chain(&self.order_by).zip(columns),
            ),
            waiting: plan.state.list(ListFormat::sorted("waiting rows", &split.payload)),
            has_emitted: plan.state.values.add("whether a row was emitted"),
            last_emitted: plan.state.values.add("the time of the last emitted row"),
            time,
            split,
        };
        plan.build(rule, description)
    }
}

/// All rows have the same key.
struct TemporalSort {
    /// None on processing time.
    time: Option<TimeColumn>,
    split: Split,
    order: SortOrder,
    /// In the order in which they will be emitted.
    waiting: ListState,
    has_emitted: Value<u64>,
    last_emitted: Value<i64>,
}

impl Rule for TemporalSort {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, context: &Context) -> Result<()> {
        read_times(self.time.as_ref(), record, context.now, &mut batch.times)
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(|row, mut key, _, context| {
            if self.time.is_some()
                && key[self.has_emitted] != 0
                && row.time() <= key[self.last_emitted]
            {
                context.counters.late_rows += 1;
                return Ok(());
            }
            let (new, time) = (row.get(&self.split.payload), sort_key(row.time()));
            let mut waiting = key.list_mut(self.waiting);
            let at = waiting
                .read()
                .seek(time, |it| self.order.compare(it.row, new).then(Ordering::Less));
            waiting.insert(at, time, new, |_| {});
            fire_by(&mut key, row.time(), context);
            Ok(())
        })
    }

    fn on_timers(&mut self, firing: Firing) -> Flow {
        let until = firing.until;
        firing.each_key(|mut key, fired, out, _| {
            let waiting = key.list(self.waiting);
            out.scan_times(waiting, i64::MIN..=until, |out, _, entry| {
                let picks = self.split.copy(out, key.read(), entry.row);
                out.push(Insert, picks);
                Ok(0)
            })?;
            let end = waiting.end_of(sort_key(until));
            let [last, next] =
                [waiting.previous(end), Some(end)].map(|at| Some(waiting.get(at?)?.time()));
            if let Some(last) = last {
                (key[self.has_emitted], key[self.last_emitted]) = (1, last);
            }
            key.list_mut(self.waiting).remove_before(end);
            key.set_timer(next.map(|time| Timer { time, ..fired }));
            Ok(())
        })
    }
}

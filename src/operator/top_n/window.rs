//! Flink's WindowRank: the rows of each key and window whose rank lies in a range, once the window is over.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::sort_order::{SortOrder, SortSpec};
use super::{first_rank, rank_range, row_number};
use crate::error::Result;
use crate::kind::RowKind::Insert;
use crate::operator::context::Context;
use crate::operator::description::{Changelog, Description, InputDescription, Origin};
use crate::operator::effect::{Effect, Rows};
use crate::operator::event_time::TimeColumn;
use crate::operator::keyed::{Firing, Plan, Rule, Step};
use crate::operator::logic::Built;
use crate::operator::output::{Flow, Source};
use crate::operator::spec::{Setup, Spec};
use crate::operator::split::Split;
use crate::state::{Batch, Key, ListFormat, ListState, Row};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct WindowTopNSpec {
    #[serde(default)]
    key_columns: Vec<String>,
    window_end_column: String,
    time_zone: Option<String>,
    order_by: Vec<SortSpec>,
    #[serde(default = "first_rank")]
    rank_start: u64,
    rank_end: u64,
    row_number_column: Option<String>,
}

impl Spec for WindowTopNSpec {
    fn build(&self, setup: &Setup) -> Result<Built> {
        let (schema, keys) =
            (&setup.inputs[0], setup.columns(0, "key_columns", &self.key_columns)?);
        let end = TimeColumn::new(setup, 0, "window_end_column", &self.window_end_column)?;
        let (sort_columns, range) = (
            SortSpec::columns(setup, &self.order_by)?,
            rank_range(self.rank_start, self.rank_end)?,
        );
        let mut plan = Plan::new(setup, &[&keys])?;
        plan.keep_state_by_window(self.time_zone.as_deref())?;
        let split = Split::new(&mut plan, &sort_columns);
        let number = row_number(&self.row_number_column, schema)?;
        let numbers = number.map(|field| plan.output.show_computed(field, 2));
        let ranked = plan.state.list(ListFormat::sorted("ranked rows", &split.payload));

        let number_column = numbers.map(|_| schema.fields().len());
        let compared = sort_columns.iter().copied().chain([end.index()]);
        let description = Description {
            inputs: vec![InputDescription::keyed(&keys, compared, Changelog::Append)],
            changelog: Changelog::Append,
            unique_key: (range.len() == 1 || numbers.is_some())
                .then(|| keys.iter().copied().chain([end.index()]).chain(number_column).collect()),
            origins: Origin::all(0, schema).chain(numbers.map(|_| None)).collect(),
        };
        let order = SortOrder::new(split.payload.layout(), self.order_by.iter().zip(sort_columns));
        plan.build(WindowTopN { end, split, order, ranked, range, numbers }, description)
    }

    fn effect(&self) -> Effect {
        Effect {
            window_ends: [Some(self.window_end_column.clone()), None],
            ..Effect::of(Rows::Kept)
        }
    }
}

struct WindowTopN {
    end: TimeColumn,
    split: Split,
    order: SortOrder,
    /// The first rows, up to the end of the range. Those that tie are in their order of arrival.
    ranked: ListState,
    range: Range<usize>,
    numbers: Option<Source>,
}

impl WindowTopN {
    #[inline(always)]
    fn add(&self, key: &mut Key, row: Row) {
        let (sort_key, limit) = (self.order.sort_key(row), self.range.end);
        let ranked = key.list(self.ranked);
        let at = ranked.seek(sort_key, |it| self.order.compare(it.row, row).then(Ordering::Less));
        if ranked.get(at).is_some() || ranked.len() < limit {
            key.list_mut(self.ranked).insert_within(limit, at, sort_key, row);
        }
    }
}

impl Rule for WindowTopN {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, _: &Context) -> Result<()> {
        self.end.read_window_ends(record, &mut batch.times)
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(|row, mut key, _, _| {
            self.add(&mut key, row.get(&self.split.payload));
            Ok(())
        })
    }

    fn on_timers(&mut self, firing: Firing) -> Flow {
        firing.each_key(|key, _, out, _| {
            let scanned = out.scan(key.list(self.ranked), |out, rank, entry| {
                if rank >= self.range.start {
                    let [key, row] = self.split.copy(out, key.read(), entry.row);
                    let number =
                        self.numbers.map_or(row, |it| out.copy_scalar(it, Some(rank as u64 + 1)));
                    out.push(Insert, [key, row, number]);
                }
                Ok(0)
            });
            scanned.map(drop)
        })
    }
}

//! Flink's WindowDeduplicate: the first or the last row of each key and window, once the window is over.

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::kind::RowKind::Insert;
use crate::operator::context::Context;
use crate::operator::deduplicate::Keep;
use crate::operator::description::{Changelog, Description, InputDescription};
use crate::operator::effect::{Effect, Rows};
use crate::operator::event_time::TimeColumn;
use crate::operator::keyed::{Firing, Plan, Rule, Step};
use crate::operator::logic::Built;
use crate::operator::output::Flow;
use crate::operator::spec::{Setup, Spec};
use crate::operator::split::Split;
use crate::state::{Batch, RowState};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct WindowDeduplicateSpec {
    #[serde(default)]
    key_columns: Vec<String>,
    window_end_column: String,
    time_zone: Option<String>,
    #[serde(default)]
    keep: Keep,
    order_column: Option<String>,
}

impl Spec for WindowDeduplicateSpec {
    fn build(&self, setup: &Setup) -> Result<Built> {
        let keys = setup.columns(0, "key_columns", &self.key_columns)?;
        let end = TimeColumn::new(setup, 0, "window_end_column", &self.window_end_column)?;
        let time = TimeColumn::if_named(setup, 0, "order_column", &self.order_column)?;
        let (time_column, mut plan) =
            (time.as_ref().map(TimeColumn::index), Plan::new(setup, &[&keys])?);
        plan.keep_state_by_window(self.time_zone.as_deref())?;
        let split = Split::new(&mut plan, time_column.as_slice());
        let row = plan.state.row("row", &split.payload);
        let compared = time_column.into_iter().chain([end.index()]);
        let input = InputDescription::keyed(&keys, compared, Changelog::Append);
        let description = Description {
            changelog: Changelog::Append,
            unique_key: Some([&keys[..], &[end.index()]].concat()),
            ..Description::passing_on(input, &setup.inputs[0])
        };
        plan.build(WindowDeduplicate { end, time, keep: self.keep, split, row }, description)
    }

    fn effect(&self) -> Effect {
        Effect {
            window_ends: [Some(self.window_end_column.clone()), None],
            ..Effect::of(Rows::Kept)
        }
    }
}

struct WindowDeduplicate {
    end: TimeColumn,
    /// None for the order of arrival.
    time: Option<TimeColumn>,
    keep: Keep,
    split: Split,
    row: RowState,
}

impl Rule for WindowDeduplicate {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, _: &Context) -> Result<()> {
        // These times are read only to refuse a null.
        self.time.iter().try_for_each(|time| time.read(record, &mut batch.times))?;
        self.end.read_window_ends(record, &mut batch.times)
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(|row, mut key, _, _| {
            let new = row.get(&self.split.payload);
            if key.row(self.row).is_none_or(|old| self.keep.prefers(&self.split, new, old)) {
                key.set_row(self.row, new);
            }
            Ok(())
        })
    }

    fn on_timers(&mut self, firing: Firing) -> Flow {
        firing.each_key(|key, _, out, _| {
            if let Some(row) = key.row(self.row) {
                let picks = self.split.copy(out, key.read(), row);
                out.push(Insert, picks);
            }
            Ok(())
        })
    }
}

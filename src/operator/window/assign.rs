//! Flink's WindowTableFunction: adds its window to each row, which comes once for each of its windows.

use arrow_array::{Array, ArrayRef, Int64Array, make_array};
use arrow_schema::FieldRef;
use serde::{Deserialize, Serialize};

use super::bounds::Bounds;
use super::shape::{Slicing, WindowShape, WindowSpec};
use super::{LocalTime, assign_sessions};
use crate::changelog::{ChangelogBatch, batch_of};
use crate::element::StreamRecord;
use crate::error::{Error, Result};
use crate::kind::Kinds;
use crate::operator::context::Context;
use crate::operator::description::{Changelog, Description, InputDescription};
use crate::operator::effect::{Effect, Rows};
use crate::operator::logic::{Built, Logic, PendingRecords, Progress};
use crate::operator::selection::{KeptRow, SelectedBatch, Selection, edit_schema};
use crate::operator::spec::{Setup, Spec};

/// The most windows that one row may lie in.
const MAX_WINDOWS: u64 = 1 << 20;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct WindowAssignSpec {
    #[serde(default)]
    key_columns: Vec<String>,
    time_column: Option<String>,
    window: WindowSpec,
    time_zone: Option<String>,
}

impl Spec for WindowAssignSpec {
    fn build(&self, setup: &Setup) -> Result<Built> {
        let (input, keys) = (&setup.inputs[0], setup.columns(0, "key_columns", &self.key_columns)?);
        let shape = self.window.any_shape().map_err(|error| error.within("window"))?;
        let time = LocalTime::new(setup, &self.time_column, &self.time_zone)?;
        let time_type = time.index().map(|column| ("window_time", input.field(column).data_type()));
        let bounds = Bounds::new(time_type, time.zone.clone());
        bounds.check_names(input)?;
        // An upsert that changed the time would leave its old row in the old windows.
        let described = InputDescription::keyed(&keys, time.index(), Changelog::Retract);
        let mut description = Description::passing_on(described, input);
        description.origins.extend(bounds.fields.iter().map(|_| None));
        let slicing = match shape {
            WindowShape::Sliced(slicing) => slicing,
            WindowShape::Session { gap } => {
                description.inputs[0].time_column = time.index();
                return assign_sessions::build(setup, &keys, time, gap, bounds, description);
            }
        };
        if !keys.is_empty() {
            return Err(Error::invalid_argument("key_columns is only for a session window"));
        }
        if slicing.most_windows() > MAX_WINDOWS {
            let windows = slicing.most_windows();
            let cause =
                format!("a row would lie in {windows} windows, but the most is {MAX_WINDOWS}");
            return Err(Error::invalid_argument(cause).within("window"));
        }
        description.inputs[0].partition_keys = None;
        let schema = edit_schema(input, |fields| fields.extend(bounds.fields.iter().cloned()));
        let logic =
            Box::new(WindowAssign { time, slicing, bounds, pending: PendingRecords::default() });
        Ok(Built { logic, schema, description })
    }

    fn effect(&self) -> Effect {
        let may_overlap =
            matches!(self.window, WindowSpec::Hop { .. } | WindowSpec::Cumulate { .. });
        Effect::of(Rows::WithWindows { may_overlap })
    }
}

struct WindowAssign {
    time: LocalTime,
    slicing: Slicing,
    bounds: Bounds,
    pending: PendingRecords,
}

/// The columns of some windows.
fn columns_of(bounds: &Bounds, windows: impl Iterator<Item = [i64; 2]>) -> Result<Vec<ArrayRef>> {
    let values = Vec::from_iter(windows.map(|window| bounds.values(window)));
    let column = |(index, field): (usize, &FieldRef)| {
        let numbers = Int64Array::from_iter_values(values.iter().map(|row| row[index]));
        Ok(make_array(
            numbers.into_data().into_builder().data_type(field.data_type().clone()).build()?,
        ))
    };
    bounds.fields.iter().enumerate().map(column).collect()
}

impl Logic for WindowAssign {
    fn process(&mut self, _: usize, record: &StreamRecord, context: &mut Context) -> Result<()> {
        let (slicing, rows, mut times) = (self.slicing, record.value(), Vec::new());
        self.time.read(WindowShape::Sliced(slicing), rows, context, &mut times)?;
        let kept = (0..).zip(&times).map(|(row, &time)| KeptRow {
            row,
            times: slicing.windows_of(time).len() as u32,
            kind: record.kinds().get(row as usize),
        });
        let (kept, added_bytes) =
            (kept.filter(|it| it.times > 0).collect(), 8 * self.bounds.fields.len());
        let batches =
            Selection::new(rows.columns().to_vec(), kept, context.max_output_rows, added_bytes);
        let schema = edit_schema(rows.schema_ref(), |fields| {
            fields.extend(self.bounds.fields.iter().cloned())
        });
        let mut windows = times.into_iter().flat_map(move |time| slicing.windows_of(time));
        let (input, bounds) = (record.clone(), self.bounds.clone());
        self.pending = PendingRecords::new(batches.map(move |batch| {
            let SelectedBatch { mut columns, kinds } = batch?;
            columns.extend(columns_of(&bounds, windows.by_ref().take(kinds.len()))?);
            let value = batch_of(schema.clone(), columns, kinds.len())?;
            let kinds = match input.kinds() {
                Kinds::PerRow(_) => Kinds::PerRow(kinds.into()),
                same_for_all => same_for_all.clone(),
            };
            Ok(input.with_batch(ChangelogBatch::from_checked(value, kinds)))
        }));
        Ok(())
    }

    fn resume(&mut self, context: &mut Context) -> Result<Progress> {
        self.pending.resume(context)
    }

    fn needs_time(&self) -> bool {
        self.time.column.is_none()
    }
}

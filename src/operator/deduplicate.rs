//! Flink's Deduplicate: keeps the first or the last row of each key, by arrival or by time.

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::description::{Changelog, Description, InputDescription};
use super::event_time::TimeColumn;
use super::keyed::{Plan, Rule, Step};
use super::logic::Built;
use super::output::Flow;
use super::spec::{Setup, Spec, on, ttl_ms};
use super::split::Split;
use crate::error::Result;
use crate::kind::RowKind;
use crate::state::{Batch, Pick, Row, RowState, Value};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DeduplicateSpec {
    key_columns: Vec<String>,
    #[serde(default)]
    keep: Keep,
    order_column: Option<String>,
    #[serde(default = "on")]
    generate_update_before: bool,
    state_ttl_ms: Option<i64>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Keep {
    First,
    #[default]
    Last,
}

impl Keep {
    /// Whether the payload of a row that comes wins over that of an earlier one. If payloads have a leading
    /// column, that is their time.
    #[inline(always)]
    pub fn prefers(self, split: &Split, new: Row, old: Row) -> bool {
        // This is the column's own value, since a batch's times lack what is finer than milliseconds.
        let time = |row| {
            let layout = (split.leading_columns > 0).then(|| split.payload.layout())?;
            Some(i64::from_le_bytes(*layout.value(row, 0)?.first_chunk()?))
        };
        match self {
            Self::First => time(new) < time(old),
            Self::Last => time(new) >= time(old),
        }
    }
}

impl Spec for DeduplicateSpec {
    fn build(&self, setup: &Setup) -> Result<Built> {
        let keys = setup.columns(0, "key_columns", &self.key_columns)?;
        let time = TimeColumn::if_named(setup, 0, "order_column", &self.order_column)?;
        let mut plan = Plan::new(setup, &[&keys])?;
        plan.state.ttl_ms = ttl_ms("state_ttl_ms", self.state_ttl_ms)?;
        plan.state.only_retractions_empty_keys = true;
        let time_column = time.as_ref().map(TimeColumn::index);
        let split = Split::new(&mut plan, time_column.as_slice());
        let input = InputDescription::keyed(&keys, time_column, Changelog::Append);
        let describe = |changelog| Description::one_row_per_key(input, &setup.inputs[0], changelog);

        if self.keep == Keep::First && time.is_none() {
            plan.only_carry(&split.payload);
            let rule = FirstArrival { seen: plan.state.values.add("seen") };
            return plan.build(rule, describe(Changelog::Append));
        }
        let rule = Deduplicate {
            row: plan.state.row("row", &split.payload),
            split,
            keep: self.keep,
            // With a TTL nothing is suppressed, so that the state of later operators is renewed too.
            suppresses_repeats: time.is_none() && plan.state.ttl_ms.is_none(),
            generate_update_before: self.generate_update_before,
            time,
        };
        plan.build(rule, describe(Changelog::of_updates(self.generate_update_before)))
    }
}

/// The first row to arrive is never retracted, so it is enough to know that one came.
struct FirstArrival {
    seen: Value<u64>,
}

impl Rule for FirstArrival {
    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(|row, mut key, out, _| {
            if std::mem::replace(&mut key[self.seen], 1) == 0 {
                key.renew();
                out.push(RowKind::Insert, [Pick::input(row.index); 2]);
            }
            Ok(())
        })
    }
}

struct Deduplicate {
    /// The payload starts with the time, unless there is none or it is part of the key.
    split: Split,
    row: RowState,
    keep: Keep,
    suppresses_repeats: bool,
    generate_update_before: bool,
    time: Option<TimeColumn>,
}

impl Deduplicate {
    /// Whether `new` takes the place of `old`.
    #[inline(always)]
    fn replaces(&self, new: Row, old: Row) -> bool {
        self.keep.prefers(&self.split, new, old) && !(self.suppresses_repeats && new == old)
    }
}

impl Rule for Deduplicate {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, _: &Context) -> Result<()> {
        self.time.iter().try_for_each(|time| time.read(record, &mut batch.times))
    }

    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(|row, mut key, out, _| {
            let (new, given) = (row.get(&self.split.payload), Pick::input(row.index));
            match key.row(self.row) {
                None => out.push(RowKind::Insert, [given; 2]),
                Some(old) if self.replaces(new, old) => {
                    if self.generate_update_before {
                        let old = out.copy(self.split.payloads, old);
                        out.push(RowKind::UpdateBefore, [given, old]);
                    }
                    out.push(RowKind::UpdateAfter, [given; 2]);
                }
                Some(_) => return Ok(()),
            }
            key.set_row(self.row, new);
            key.renew();
            Ok(())
        })
    }
}

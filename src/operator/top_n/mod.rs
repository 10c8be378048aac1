//! Flink's Rank and SortLimit: the rows of each key whose rank lies in a range.
//!
//! Flink has a function for each kind of input. Here every input row is one *move* in the ranking of
//! its key: an old row leaves its rank, a new row takes one, or both. The output follows from that.

mod emitter;
mod ranking;
mod rule;
mod sort_order;
mod window;

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema};
use serde::{Deserialize, Serialize};

use super::description::{Changelog, Description, InputDescription, Origin};
use super::effect::{Effect, Rows};
use super::keyed::{KeyOrder, Plan};
use super::logic::Built;
use super::spec::{Setup, Spec, on, ttl_ms};
use super::split::Split;
use crate::changelog::ROW_KIND_COLUMN;
use crate::error::{Error, Result};
use crate::state::ListFormat;
use emitter::Emitter;
use rule::{Copies, Ranker, TopN};
pub(super) use sort_order::{SortOrder, SortSpec};
pub(super) use window::WindowTopNSpec;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TopNSpec {
    #[serde(default)]
    key_columns: Vec<String>,
    order_by: Vec<SortSpec>,
    #[serde(default = "first_rank")]
    rank_start: u64,
    rank_end: u64,
    row_number_column: Option<String>,
    #[serde(default)]
    input_changelog: Input,
    #[serde(default)]
    upsert_key: Vec<String>,
    #[serde(default = "on")]
    generate_update_before: bool,
    #[serde(default = "on", skip_serializing)]
    update_tied_leader: bool,
    state_ttl_ms: Option<i64>,
}

fn first_rank() -> u64 {
    1
}

/// The ranks to emit, counted from 0.
fn rank_range(start: u64, end: u64) -> Result<Range<usize>> {
    if start == 0 || end < start {
        return Err(Error::invalid_argument(format!(
            "rank_start must be at least 1 and at most rank_end, but they are {start} and {end}"
        )));
    }
    // No key has so many rows, and sums of ranks cannot overflow.
    let [start, end] = [start, end].map(|rank| rank.min(isize::MAX as u64) as usize);
    Ok(start - 1..end)
}

fn row_number(name: &Option<String>, input: &Schema) -> Result<Option<FieldRef>> {
    let Some(name) = name else { return Ok(None) };
    if input.column_with_name(name).is_some() || name == ROW_KIND_COLUMN {
        let cause = format!("row_number_column: the name '{name}' is taken");
        return Err(Error::invalid_argument(cause));
    }
    Ok(Some(Arc::new(Field::new(name, DataType::Int64, false))))
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Input {
    Append,
    #[default]
    Retract,
    Upsert,
}

impl Spec for TopNSpec {
    fn build(&self, setup: &Setup) -> Result<Built> {
        let (schema, keys) =
            (&setup.inputs[0], setup.columns(0, "key_columns", &self.key_columns)?);
        let (sort_columns, upsert_key) =
            (SortSpec::columns(setup, &self.order_by)?, self.upsert_key(setup, &keys)?);
        let (input, range, number) = (
            self.input_changelog,
            rank_range(self.rank_start, self.rank_end)?,
            row_number(&self.row_number_column, schema)?,
        );
        let mut plan = Plan::new(setup, &[&keys])?;
        plan.options.key_order = KeyOrder::FreeAmongInserts;
        plan.state.only_retractions_empty_keys = true;
        let split = Split::new(&mut plan, upsert_key.as_ref().unwrap_or(&sort_columns));
        let number_column = number.as_ref().map(|_| schema.fields().len());
        let numbers = number.clone().map(|field| plan.output.show_computed(field, 2));

        // Where ranks shift, a row is for a moment in the output twice, so its upsert key is not unique.
        let unique_key = match number_column {
            _ if range.len() == 1 => Some(keys.clone()),
            Some(number) => Some([&keys[..], &[number]].concat()),
            None => upsert_key.clone().filter(|_| !self.shifts()),
        };
        let changelog = match input {
            Input::Append => Changelog::Append,
            Input::Retract => Changelog::Retract,
            Input::Upsert => Changelog::Upsert,
        };
        let compared = sort_columns.iter().chain(upsert_key.iter().flatten()).copied();
        let description = Description {
            inputs: vec![InputDescription {
                upsert_key: upsert_key.clone(),
                takes_update_before: input != Input::Upsert,
                ..InputDescription::keyed(&keys, compared, changelog)
            }],
            changelog: match input {
                // No later row can take the place of an earlier one.
                Input::Append if self.order_by.is_empty() => Changelog::Append,
                // With no unique key the output has no update that could lack its -U.
                _ => Changelog::of_updates(self.generate_update_before || unique_key.is_none()),
            },
            unique_key,
            origins: Origin::all(0, schema).chain(number.map(|_| None)).collect(),
        };

        let order = SortOrder::new(split.payload.layout(), self.order_by.iter().zip(sort_columns));
        let (shifts, generate_update_before) = (self.shifts(), self.generate_update_before);
        let rule = TopN {
            ranker: self.ranker(&mut plan, &split, order)?,
            emitter: Emitter {
                range,
                shifts,
                generate_update_before,
                payloads: split.payloads,
                numbers,
            },
            payload: split.payload,
        };
        plan.build(rule, description)
    }

    fn effect(&self) -> Effect {
        // Where ranks shift, a row is for a moment in the output twice.
        let may_shift = self.rank_end != self.rank_start
            && (self.rank_start > 1 || self.row_number_column.is_some());
        Effect {
            holds_rows: [true, false],
            computes_times: false,
            key_claims: [Some("upsert_key".into()), None],
            ..Effect::of(if may_shift { Rows::Regrouped } else { Rows::Kept })
        }
    }
}

impl TopNSpec {
    /// Whether the output has an update for each rank whose row changes.
    fn shifts(&self) -> bool {
        if self.rank_end == 1 {
            return self.input_changelog != Input::Retract;
        }
        // Without a row number or a -U, nothing would tell which of several rows a +U replaces.
        let tells_old_row = self.generate_update_before || self.rank_start == self.rank_end;
        self.row_number_column.is_some() || self.rank_start > 1 && tells_old_row
    }

    /// The columns that identify a row, if the input has upserts.
    fn upsert_key(&self, setup: &Setup, keys: &[usize]) -> Result<Option<Vec<usize>>> {
        let columns = setup.columns(0, "upsert_key", &self.upsert_key)?;
        let missing = keys.iter().position(|key| !columns.contains(key));
        let cause = match (self.input_changelog == Input::Upsert, columns.is_empty(), missing) {
            (false, true, _) => return Ok(None),
            (true, false, None) => return Ok(Some(columns)),
            (false, false, _) => "upsert_key is only for an input_changelog of 'upsert'".into(),
            (true, true, _) => "an input_changelog of 'upsert' needs an upsert_key".into(),
            (true, false, Some(missing)) => format!(
                "upsert_key must include the key column '{}': an upsert that changed it would \
                 leave the old row under the old key. Add it, or normalize the input",
                self.key_columns[missing]
            ),
        };
        Err(Error::invalid_argument(cause))
    }

    /// Declares the state.
    fn ranker(&self, plan: &mut Plan, split: &Split, order: SortOrder) -> Result<Ranker> {
        let (input, state) = (self.input_changelog, &mut plan.state);
        state.ttl_ms = ttl_ms("state_ttl_ms", self.state_ttl_ms)?;
        let mut ranked = ListFormat::sorted("ranked rows", &split.payload);
        let number = (input != Input::Append).then(|| ranked.values.add("the number of the copy"));
        let (ranked, mut copies) =
            (state.list(ranked), ListFormat::sorted("copies", &split.payload));
        copies.identity_columns = Some(split.leading_columns);
        if input == Input::Retract {
            copies.identity_columns = Some(split.payload.layout().fields().len());
            state.matched_by_all_columns = vec!["ranked rows".into()];
            if plan.setup.version < 3 {
                state.values.add::<u64>("uncounted rows");
            }
        }
        let copies = number.map(|number| Copies { list: state.list(copies), number });
        // Flink's function for a single leader compares nothing but the sort columns.
        let ignores_tied_leader = self.rank_end == 1 && !self.update_tied_leader;
        Ok(Ranker { input, order, ranked, copies, ignores_tied_leader })
    }
}

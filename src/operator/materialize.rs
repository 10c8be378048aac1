//! Flink's SinkUpsertMaterializer: puts right the changes of a key that a shuffle has reordered.
//!
//! A key's rows form a list, of which the sink sees the last. That row is kept by itself; the
//! rows before it, which a stream in order never has, are its history.

use serde::{Deserialize, Serialize};

use super::description::{Changelog, Description, InputDescription};
use super::effect::{self, Effect};
use super::keyed::{KeyOrder, Plan, Rule, Step};
use super::logic::Built;
use super::output::{Flow, Output};
use super::spec::{Setup, Spec, ttl_ms};
use super::split::Split;
use crate::error::Result;
use crate::kind::RowKind;
use crate::state::{EntryPer, Key, ListFormat, ListState, Pick, Prefix, Row, RowState, Rows};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MaterializeSpec {
    key_columns: Vec<String>,
    #[serde(default)]
    input_upsert_key: Vec<String>,
    state_ttl_ms: Option<i64>,
}

impl Spec for MaterializeSpec {
    fn build(&self, setup: &Setup) -> Result<Built> {
        let keys = setup.columns(0, "key_columns", &self.key_columns)?;
        let upsert_key = setup.columns(0, "input_upsert_key", &self.input_upsert_key)?;
        let (mut plan, has_upsert_key) = (Plan::new(setup, &[&keys])?, !upsert_key.is_empty());
        let split = Split::new(&mut plan, &upsert_key);
        let layout = split.payload.layout().clone();
        let identity_columns =
            if has_upsert_key { split.leading_columns } else { layout.fields().len() };

        plan.options.key_order = KeyOrder::Free;
        plan.state.only_retractions_empty_keys = true;
        plan.state.ttl_ms = ttl_ms("state_ttl_ms", self.state_ttl_ms)?;
        plan.state.matched_by_all_columns.extend((!has_upsert_key).then(|| "row".into()));
        let (last, mut history) =
            (plan.state.row("row", &split.payload), ListFormat::sorted("history", &split.payload));
        (history.identity_columns, history.feed.takes_over) = (Some(identity_columns), Some(last));
        history.feed.entry_per = if has_upsert_key { EntryPer::Value } else { EntryPer::Row };
        let history = plan.state.list(history);
        let identity = layout.prefix(identity_columns);
        plan.options.read_version_1 = Some(Box::new(move |reader, loader| {
            let mut buffer = Rows::default();
            loader.row(last, layout.read(reader, &mut buffer)?)?;
            let (mut earlier, mut number) = (reader.section()?, 0);
            while !earlier.is_empty() {
                loader.entry(history, number, layout.read(&mut earlier, &mut buffer)?, |_| {})?;
                number += 1;
            }
            Ok(())
        }));

        let changelog = if has_upsert_key { Changelog::Upsert } else { Changelog::Retract };
        let input = InputDescription {
            upsert_key: has_upsert_key.then(|| upsert_key.clone()),
            ..InputDescription::keyed(&keys, upsert_key, changelog)
        };
        let displaced = Rows::new(split.payload.layout().size());
        let rule = Materialize { split, last, history, identity, has_upsert_key, displaced };
        plan.build(rule, Description::one_row_per_key(input, &setup.inputs[0], Changelog::Upsert))
    }

    fn effect(&self) -> Effect {
        Effect {
            key_claims: [Some("input_upsert_key".into()), None],
            ..Effect::of(effect::Rows::Regrouped)
        }
    }
}

struct Materialize {
    split: Split,
    last: RowState,
    history: ListState,
    /// The columns by which a retraction finds its row.
    identity: Prefix,
    has_upsert_key: bool,
    /// A last row on its way into the history.
    displaced: Rows,
}

impl Materialize {
    /// Adds a row to its key's list, or replaces the one with its upsert key.
    #[inline]
    fn add(&mut self, key: &mut Key, row: Row) -> RowKind {
        let Some(last) = key.row(self.last) else {
            key.set_row(self.last, row);
            return RowKind::Insert;
        };
        if !(self.has_upsert_key && self.identity.equal(row, last)) {
            // As in Flink, a replaced row keeps its place in the list although it is emitted.
            if self.has_upsert_key
                && let Some(at) = key.read().find(self.history, row)
            {
                key.list_mut(self.history).replace(at, row, |_| {});
                return RowKind::UpdateAfter;
            }
            self.displaced.clear();
            self.displaced.push(last);
            key.list_mut(self.history).push(self.displaced.get(0), |_| {});
        }
        key.set_row(self.last, row);
        RowKind::UpdateAfter
    }

    /// Takes the first row that matches `row` off its key's list, and returns whether there was one.
    #[inline]
    fn retract(&self, key: &mut Key, row: Row, given: Pick, out: &mut Output) -> bool {
        if let Some(at) = key.read().find(self.history, row) {
            key.list_mut(self.history).remove(at);
            return true;
        }
        if !key.row(self.last).is_some_and(|last| self.identity.equal(row, last)) {
            return false;
        }
        if let Some((at, entry)) = key.list(self.history).last_at() {
            let before = out.copy(self.split.payloads, entry.row);
            key.list_mut(self.history).remove(at);
            key.set_row(self.last, out.copied(self.split.payloads, before.row()));
            out.push(RowKind::UpdateAfter, [given, before]);
        } else {
            key.clear_row(self.last);
            out.push(RowKind::Delete, [given; 2]);
        }
        true
    }
}

impl Rule for Materialize {
    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(|row, mut key, out, context| {
            let (payload, given) = (row.get(&self.split.payload), Pick::input(row.index));
            if !row.retracts() {
                out.push(self.add(&mut key, payload), [given; 2]);
            } else if !self.retract(&mut key, payload, given, out) {
                context.counters.count_unmatched(1);
                return Ok(());
            }
            key.renew();
            Ok(())
        })
    }
}

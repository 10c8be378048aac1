//! Flink's GroupAggregate: keeps the results of aggregate calls for each key, and emits how each
//! input row changes them.
//!
//! A batch is taken column by column. First the groups' counts of rows decide which rows count, and where
//! a group starts and ends. Then each call runs over those rows, and gives its result before and after
//! each. Last, the rows whose results differ are emitted.
//!
//! A mini-batch of several batches comes in the order of its keys. Only the last key of one can then go on
//! in the next, and the results that it had before the mini-batch are held until it ends.

use std::hint::select_unpredictable;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::call_spec::CallSpec;
use super::calls::Calls;
use super::comparisons::Comparisons;
use super::local::Local;
use super::partial::Phase;
use super::planner::{Planned, Planner};
use crate::error::Result;
use crate::kind::RowKind;
use crate::operator::context::Context;
use crate::operator::description::{
    Changelog, Description, InputChangelog, InputDescription, Origin,
};
use crate::operator::effect::{Effect, Rows};
use crate::operator::keyed::{Check, KeyOrder, Plan, Rule, Step};
use crate::operator::logic::Built;
use crate::operator::output::{Flow, Output, Source, Stop, Version};
use crate::operator::spec::{Setup, Spec, on, ttl_ms};
use crate::state::group::GroupFormat;
use crate::state::{Batch, Order, OwnedRow, Pick, Row, Scalar};

/// Results are compared for so many comparisons at a time, unless all of those are known to differ.
const BLOCK: usize = 64;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct AggregateSpec {
    #[serde(default)]
    key_columns: Vec<String>,
    #[serde(default)]
    input_changelog: InputChangelog,
    #[serde(default = "on")]
    generate_update_before: bool,
    #[serde(default)]
    aggregates: Vec<CallSpec>,
    state_ttl_ms: Option<i64>,
    #[serde(default, skip_serializing)]
    mini_batch: bool,
    phase: Option<Phase>,
}

impl Spec for AggregateSpec {
    const MAY_CHANGE: &[&str] = &["aggregates"];

    fn build(&self, setup: &Setup) -> Result<Built> {
        let (input, keys) = (&setup.inputs[0], setup.columns(0, "key_columns", &self.key_columns)?);
        let mut plan = Plan::new(setup, &[&keys])?;
        let ttl = ttl_ms("state_ttl_ms", self.state_ttl_ms)?;
        if self.phase == Some(Phase::Local) {
            return Local::build(plan, &self.aggregates, self.input_changelog, None);
        }
        plan.state.ttl_ms = ttl;
        plan.state.only_retractions_empty_keys = self.phase.is_none();
        plan.options.takes_rows_by_key = self.mini_batch;
        plan.options.key_order = KeyOrder::Free;
        plan.show_key(0);
        let (rows, is_append_only) = (
            plan.state.values.add("the number of rows"),
            self.input_changelog == InputChangelog::Append,
        );
        let Planned { calls, origins, compared, results, version_1 } =
            Planner::new(&mut plan, &mut GroupFormat::of_keys(), rows, is_append_only, 1)
                .plan(&self.aggregates, self.phase)?;
        let zeros = plan.state.values.zeros();
        plan.options.read_version_1 =
            Some(Box::new(move |reader, loader| version_1.read(zeros.clone(), reader, loader)));

        let described = InputDescription::keyed(&keys, compared, self.input_changelog.into())
            .reading_only(input, self.aggregates.iter().flat_map(CallSpec::columns));
        let description = Description {
            inputs: vec![Phase::describe(self.phase, described)],
            changelog: Changelog::of_updates(self.generate_update_before),
            unique_key: Some((0..keys.len()).collect()),
            origins: Origin::of(0, &keys).chain(origins).collect(),
        };
        let mut comparisons = Comparisons::default();
        comparisons.is_mini_batch = self.mini_batch;
        let rule = Aggregate {
            calls,
            results,
            generate_update_before: self.generate_update_before,
            emits_unchanged: plan.state.ttl_ms.is_some(),
            comparisons,
            held: (0, Vec::new()),
            differs: Vec::new(),
        };
        plan.build(rule, description)
    }

    fn effect(&self) -> Effect {
        Effect { computes_times: false, ..Effect::of(Rows::Regrouped) }
    }
}

struct Aggregate {
    calls: Calls,
    results: Vec<(Source, Order)>,
    generate_update_before: bool,
    /// With a TTL, an unchanged result is emitted too, so that the state of later operators is renewed.
    emits_unchanged: bool,
    comparisons: Comparisons,
    /// The count of rows and the results that a key had before the mini-batch, while it goes on.
    held: (u64, Vec<OwnedRow>),
    /// For each comparison, whether a group that has rows before and after it is updated. Scratch space.
    differs: Vec<bool>,
}

/// Flink compares float results with `==`: a NaN always changes, and the sign of 0 never does.
#[inline(always)]
fn is_same(order: Order, a: Row, b: Row) -> bool {
    match order {
        Order::Float32 | Order::Float64 if a.is_null() || b.is_null() => a == b,
        Order::Float32 => f32::from_bits(a.bits() as u32) == f32::from_bits(b.bits() as u32),
        Order::Float64 => f64::from_bits(a.bits()) == f64::from_bits(b.bits()),
        _ => a.address() == b.address() || a == b,
    }
}

impl Aggregate {
    /// Emits a change for each of the first `complete` of `count` comparisons whose results differ.
    fn emit(&mut self, count: usize, complete: usize, out: &mut Output) {
        let (comparisons, counts) = (&self.comparisons, &self.comparisons.row_counts[..complete]);
        let results_of = comparisons.results_of(count);
        if let Some(source) = self.calls.row_count {
            let results = out
                .copies(source)
                .extend_scalars::<u64>(count * (2 - usize::from(comparisons.skips_before)));
            let row = |rows: u64| Scalar::row(Some(rows));
            if comparisons.is_mini_batch {
                let (before, after) = results.split_at_mut(count);
                for ((before, after), counts) in before.iter_mut().zip(after).zip(counts) {
                    [*before, *after] = counts.map(row);
                }
            } else if comparisons.skips_before {
                results.iter_mut().zip(counts).for_each(|(to, &[_, after])| *to = row(after));
            } else {
                results.iter_mut().zip(counts.as_flattened()).for_each(|(to, &it)| *to = row(it));
            }
        }
        if comparisons.skips_before {
            return out.append(complete, |changes| {
                for (index, (update, &[before, _])) in
                    comparisons.updates.iter().zip(counts).enumerate()
                {
                    let kind =
                        select_unpredictable(before == 0, RowKind::Insert, RowKind::UpdateAfter);
                    changes.push_if(
                        true,
                        kind,
                        [Pick::input(update.row as usize), Pick::copy(index)],
                    );
                }
            });
        }
        // Most rows change COUNT(*), which spares comparing the other results.
        let (counts_rows, differs) = (self.calls.row_count.is_some(), &mut self.differs);
        differs.clear();
        differs.extend(
            counts
                .iter()
                .map(|[before, after]| self.emits_unchanged | counts_rows & (before != after)),
        );
        // A search that stops early is not vectorised.
        let is_open = |differs: &[bool]| !differs.iter().fold(true, |all, &differs| all & differs);
        for (first, differs) in (0..).step_by(BLOCK).zip(differs.chunks_mut(BLOCK)) {
            for &(source, order) in &self.results {
                if !is_open(differs) {
                    break;
                }
                let compared = (first..).map(results_of).zip(&mut *differs);
                match out
                    .copied_scalars(source)
                    .filter(|_| !matches!(order, Order::Float32 | Order::Float64))
                {
                    Some(result) => {
                        compared.for_each(|([a, b], differs)| *differs |= result(a) != result(b))
                    }
                    None => compared.for_each(|([a, b], differs)| {
                        *differs = *differs
                            || !is_same(order, out.copied(source, a), out.copied(source, b));
                    }),
                }
            }
        }
        out.append(
            2 * complete,
            #[inline(always)]
            |changes| {
                for (comparison, (&[before, after], &differs)) in
                    counts.iter().zip(&self.differs).enumerate()
                {
                    let (had_rows, has_rows) = (before != 0, after != 0);
                    let (key, updates) = (
                        Pick::input(comparisons.key_row(comparison)),
                        had_rows & has_rows & differs,
                    );
                    let [old, new] = results_of(comparison).map(|it| [key, Pick::copy(it)]);
                    let emits_old = had_rows & !has_rows | updates & self.generate_update_before;
                    changes.push_update(
                        Version { exists: had_rows, is_emitted: emits_old, picks: old },
                        Version {
                            exists: has_rows,
                            is_emitted: has_rows & !had_rows | updates,
                            picks: new,
                        },
                    );
                }
            },
        );
    }
}

impl Rule for Aggregate {
    fn read(&mut self, batch: &mut Batch, _: &RecordBatch, _: &Context) -> Result<()> {
        // A key that two batches share is compared even where it has no rows.
        if batch.continues_key || batch.leaves_key_open {
            batch.store_where(|batch, row| {
                !batch.retracts(row)
                    || row == 0 && batch.continues_key
                    || row + 1 == batch.len() && batch.leaves_key_open
            });
        }
        Ok(())
    }

    fn check(&mut self, check: Check) -> Result<()> {
        self.calls.check(check)
    }

    fn on_rows(&mut self, Step { batch, table, out, context, done }: Step) -> Flow {
        let comparisons = &mut self.comparisons;
        if *done == 0 {
            let emits_all = self.emits_unchanged || self.calls.row_count.is_some();
            let needs_before =
                comparisons.is_mini_batch || batch.may_retract || self.generate_update_before;
            comparisons.skips_before = emits_all && !needs_before && self.calls.weights.is_none();
            comparisons.count_rows(batch, table, &self.calls);
            context.counters.count_unmatched((batch.len() - comparisons.updates.len()) as u64);
            table.renew_all(comparisons.updates.iter().map(|update| update.key));
            self.calls.select_values(table, batch)?;
            if comparisons.is_mini_batch && self.calls.vary() {
                comparisons.group_by_key();
            }
        }
        let count = self.calls.compare(table, batch, comparisons, out)?;
        if *done == 0 && batch.continues_key {
            comparisons.row_counts[0][0] = self.held.0;
            for (&(source, _), held) in self.results.iter().zip(self.held.1.drain(..)) {
                out.replace_copy(source, 0, held.get());
            }
        }
        let is_done = count == comparisons.len();
        let complete = count - usize::from(is_done && batch.leaves_key_open);
        if complete < count {
            let results =
                self.results.iter().map(|&(source, _)| out.copied(source, complete).to_owned());
            self.held = (comparisons.row_counts[complete][0], results.collect());
        }
        self.emit(count, complete, out);
        *done += count;
        if is_done {
            return Ok(());
        }
        self.comparisons.drop_first(count);
        Err(Stop::Paused)
    }
}

//! Flink's ChangelogNormalize: upserts and deletes by key in, a full changelog out.

use arrow_array::RecordBatch;
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::description::{Changelog, Description, InputDescription};
use super::effect::{self, Effect};
use super::key_numbers::KeyNumbers;
use super::keyed::{Check, Plan, Rule, Step};
use super::logic::Built;
use super::output::{Flow, STEP_BYTES, Stop, Version};
use super::spec::{Setup, Spec, on, ttl_ms};
use super::split::Split;
use crate::column::{logical_name, value_type};
use crate::error::{Error, Result};
use crate::kind::RowKind;
use crate::select::keep;
use crate::state::{Batch, Columns, Order, Pick, RowState, Rows, Table, Value};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NormalizeSpec {
    key_columns: Vec<String>,
    version_column: Option<String>,
    #[serde(default = "on")]
    generate_update_before: bool,
    state_ttl_ms: Option<i64>,
    #[serde(default, skip_serializing)]
    suppress_unchanged: bool,
    #[serde(default, skip_serializing)]
    mini_batch: bool,
}

impl Spec for NormalizeSpec {
    fn build(&self, setup: &Setup) -> Result<Built> {
        let (schema, keys) =
            (&setup.inputs[0], setup.columns(0, "key_columns", &self.key_columns)?);
        let (mut plan, ttl_ms) =
            (Plan::new(setup, &[&keys])?, ttl_ms("state_ttl_ms", self.state_ttl_ms)?);
        let split = Split::new(&mut plan, &[]);
        let version = self.version_column.as_ref().map(|name| VersionColumn::new(&mut plan, name));
        let (version, row) = (version.transpose()?, plan.state.row("row", &split.payload));
        let version_column = version.as_ref().map(|version| version.values.layout().column(0));
        plan.state.ttl_ms = ttl_ms;
        plan.state.only_retractions_empty_keys = true;
        let payload = split.payload.clone();
        plan.options.read_version_1 = Some(Box::new(move |reader, loader| {
            loader.row(row, payload.layout().read(reader, &mut Rows::default())?)
        }));
        let input = InputDescription {
            upsert_key: Some(keys.clone()),
            ..InputDescription::keyed(&keys, version_column, Changelog::Upsert)
        };
        let description = Description::one_row_per_key(
            input,
            schema,
            Changelog::of_updates(self.generate_update_before),
        );
        // With a TTL nothing is suppressed, so that the state of later operators is renewed too.
        // Without one, Flink 1.20 stores a row as +I and compares kinds, so an unchanged +U gets through.
        let suppresses = RowKind::ALL.map(|kind| {
            ttl_ms.is_none()
                && (kind == RowKind::Insert
                    || kind == RowKind::UpdateAfter && self.suppress_unchanged)
        });
        let rule = Normalize {
            key: plan.key(0),
            split,
            row,
            version,
            suppresses,
            generate_update_before: self.generate_update_before,
            mini_batch: self.mini_batch,
            last_rows: None,
            rows: Vec::new(),
        };
        plan.build(rule, description)
    }

    fn effect(&self) -> Effect {
        Effect::of(effect::Rows::Regrouped)
    }
}

/// The column that orders the changes of a key.
struct VersionColumn {
    name: String,
    values: Columns,
    order: Order,
    /// Whether a key has a version, and its sort key.
    stored: Value<[u64; 2]>,
}

impl VersionColumn {
    fn new(plan: &mut Plan, name: &str) -> Result<Self> {
        let column = plan.setup.column(0, "version_column", name)?;
        let field = &plan.setup.inputs[0].fields()[column];
        let data_type = value_type(field.data_type());
        let order = Order::of(data_type);
        let is_time = data_type.is_temporal() && !matches!(data_type, DataType::Interval(_));
        if !(order.is_narrow() && (is_time || data_type.is_numeric() && !data_type.is_floating())) {
            let cause = format!(
                "must be an integer, a time or a decimal of up to 18 digits, but is {}",
                logical_name(data_type)
            );
            return Err(Error::invalid_argument(cause).in_column(name).within("version_column"));
        }
        let stored = plan.state.values.add_of("version", field);
        Ok(Self { name: name.into(), values: plan.columns(0, &[column]), order, stored })
    }

    #[inline(always)]
    fn of(&self, batch: &Batch, row: usize) -> u64 {
        self.order.row_sort_key(batch.get(&self.values, row))
    }

    fn check(&self, batch: &Batch) -> Result<()> {
        match (0..batch.len()).find(|&row| batch.get(&self.values, row).is_null()) {
            Some(row) => Err(Error::invalid_data("a version must not be null")
                .at_row(row)
                .in_column(&self.name)),
            None => Ok(()),
        }
    }

    /// Keeps those of `rows` that are no older than their key's version, and raises that version.
    fn keep_current(&self, rows: &mut Vec<u32>, batch: &Batch, table: &mut Table) {
        let mut versions = table.column(self.stored);
        keep(rows, |row| {
            let version = [1, self.of(batch, row as usize)];
            let stored = versions.at(batch.key_index(row as usize));
            *stored = version.max(*stored);
            *stored == version
        });
    }
}

/// The one row of each key that counts in a mini-batch of several batches.
struct LastRows {
    keys: KeyNumbers,
    of_keys: Vec<LastRow>,
}

/// A key's last row among those with its greatest version.
#[derive(Clone, Copy, Default)]
struct LastRow {
    row: u32,
    version: u64,
    /// Whether any row of the key is not a retraction.
    key_is_added: bool,
}

impl LastRows {
    fn add(&mut self, batch: &Batch, versions: Option<&VersionColumn>) {
        for (row, in_record) in (batch.first_row..batch.first_row + batch.len()).enumerate() {
            let last = &mut self.of_keys[self.keys[in_record] as usize];
            let version = versions.map_or(0, |it| it.of(batch, row));
            if version >= last.version {
                (last.row, last.version) = (in_record as u32, version);
            }
            last.key_is_added |= !batch.retracts(row);
        }
    }

    fn counts(&self, row: usize) -> bool {
        self.of_keys[self.keys[row] as usize].row as usize == row
    }

    /// Whether a retraction that finds no key is dropped, rather than outdone by a later row.
    fn drops(&self, row: usize) -> bool {
        self.counts(row) || !self.of_keys[self.keys[row] as usize].key_is_added
    }
}

struct Normalize {
    key: Columns,
    split: Split,
    /// A key's last row.
    row: RowState,
    version: Option<VersionColumn>,
    /// For each kind, whether a row that equals its key's last is dropped.
    suppresses: [bool; 4],
    generate_update_before: bool,
    mini_batch: bool,
    last_rows: Option<LastRows>,
    /// The rows of the batch that count.
    rows: Vec<u32>,
}

impl Normalize {
    /// Picks the rows whose key is there and that are not outdated; in a mini-batch, the last of each.
    fn pick_rows(&mut self, batch: &Batch, table: &mut Table, context: &mut Context) {
        batch.find_rows_with_key(&mut self.rows);
        let drops =
            |row: &usize| self.last_rows.as_ref().is_none_or(|it| it.drops(batch.first_row + row));
        for row in batch.rows_without_key().filter(drops) {
            let is_update = batch.kind(row) == RowKind::UpdateBefore;
            context.counters.dropped_retractions += 1;
            context.counters.unmatched_retractions += u64::from(is_update);
        }
        if let Some(version) = &self.version {
            version.keep_current(&mut self.rows, batch, table);
            context.counters.outdated_rows += (batch.len() - self.rows.len()) as u64;
        }
        if let Some(last_rows) = &self.last_rows {
            self.rows.retain(|&row| last_rows.counts(batch.first_row + row as usize));
            self.last_rows.take_if(|_| batch.is_last_of_record());
        } else if self.mini_batch {
            self.rows.reverse();
            table.keep_first_of_each(batch, &mut self.rows);
            self.rows.reverse();
        }
    }
}

impl Rule for Normalize {
    fn read(&mut self, batch: &mut Batch, _: &RecordBatch, _: &Context) -> Result<()> {
        let Some(version) = &self.version else { return Ok(()) };
        // A delete keeps its version, even if it is the first row of its key.
        batch.store_where(|_, _| true);
        version.check(batch)
    }

    fn check(&mut self, Check { batch, record, candidates, .. }: Check) -> Result<()> {
        if batch.first_row == 0 {
            self.last_rows = None;
            if self.mini_batch && !batch.is_last_of_record() {
                let limit = candidates.context.budget.limit();
                let keys = KeyNumbers::of_record(self.key.layout(), record.value(), limit)?;
                let of_keys = vec![LastRow::default(); keys.key_count()];
                self.last_rows = Some(LastRows { keys, of_keys });
            }
        }
        self.last_rows.iter_mut().for_each(|last_rows| last_rows.add(batch, self.version.as_ref()));
        Ok(())
    }

    /// Replaces the rows of all keys first, and then compares each with the one that it replaced.
    fn on_rows(&mut self, Step { batch, table, out, context, done }: Step) -> Flow {
        if *done == 0 {
            self.pick_rows(batch, table, context);
        }
        let (rows, mut replaced) =
            (&self.rows[*done..], std::mem::take(out.copies(self.split.payloads)));
        let rows = &rows[..table.replace_rows(self.row, (batch, rows), &mut replaced, STEP_BYTES)];
        table.renew_all(rows.iter().map(|&row| batch.key_index(row as usize)));

        let (suppresses, update_before, mut dropped) =
            (self.suppresses, self.generate_update_before, [0; 4]);
        replaced.size().specialize(
            #[inline(always)]
            |size| {
                let (given, replaced) =
                    (batch.rows(&self.split.payload).view(size), replaced.view(size));
                out.append(
                    2 * rows.len(),
                    #[inline(always)]
                    |changes| {
                        for (index, row) in rows.iter().map(|&row| row as usize).enumerate() {
                            let (kind, old, new) =
                                (batch.kind(row), replaced.get(index), Pick::input(row));
                            let (had_row, has_row) = (!old.is_vacant(), !kind.is_retraction());
                            if suppresses[kind as usize] & had_row && old == given.get(row) {
                                continue;
                            }
                            if !had_row & !has_row {
                                dropped[kind as usize] += 1;
                            }
                            let is_emitted = had_row & (!has_row | update_before);
                            changes.push_update(
                                Version {
                                    exists: had_row,
                                    is_emitted,
                                    picks: [new, Pick::copy(index)],
                                },
                                Version { exists: has_row, is_emitted: has_row, picks: [new; 2] },
                            );
                        }
                    },
                );
            },
        );
        *out.copies(self.split.payloads) = replaced;
        // A delete for a key that has no row is an ordinary tombstone.
        context.counters.dropped_retractions += dropped[RowKind::Delete as usize];
        context.counters.count_unmatched(dropped[RowKind::UpdateBefore as usize]);
        *done += rows.len();
        if *done == self.rows.len() { Ok(()) } else { Err(Stop::Paused) }
    }
}

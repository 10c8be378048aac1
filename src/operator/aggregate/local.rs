//! Flink's LocalGroupAggregate and LocalWindowAggregate: turns the rows that a record has of each group, or of
//! each group and slice, into one [partial row](super::partial). It keeps nothing from record to record.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Field;
use either::Either;

use super::accumulator::Accumulator;
use super::best::Best;
use super::call_spec::{CallSpec, Function};
use super::calls::{Call, Calls};
use super::partial::{Form, Intermediate, weight_field};
use super::planner::each_call;
use super::sums;
use crate::column::value_type;
use crate::error::Result;
use crate::kind::RowKind;
use crate::operator::context::Context;
use crate::operator::description::{
    Changelog, Description, InputChangelog, InputDescription, Origin,
};
use crate::operator::driver::check_inserts_only;
use crate::operator::keyed::{Check, Firing, Plan, Rule, Step};
use crate::operator::logic::Built;
use crate::operator::output::{Flow, Output, Source};
use crate::state::group::{Bag, Group, GroupFormat, GroupRef, Log, Operand, Update};
use crate::state::{Batch, Columns, ListState, ListValue, Row, Value};

/// Gives each row a number for its slice.
type ReadSlices = Box<dyn Fn(&RecordBatch, &Context, &mut Vec<i64>) -> Result<()> + Send>;

/// How rows fall into slices. A partial row has in `column` the value of one of its rows, by which the global
/// aggregate finds the same slice. So only that one says which rows are late.
pub(in crate::operator) struct LocalWindows {
    pub column: usize,
    pub read_slices: ReadSlices,
}

pub(in crate::operator) struct Local {
    is_append_only: bool,
    calls: Calls,
    key: Source,
    read_slices: Option<ReadSlices>,
    /// The column that gives the slice, and where its last value is kept.
    time: Option<(Columns, Value<u64>)>,
    /// The sources of the columns that are null, and of those that show a value of a group.
    nulls: Vec<Source>,
    shown: Vec<(Value<u64>, Source)>,
    /// The calls whose own results serve as intermediate ones.
    with_results: Vec<usize>,
    /// Scratch space.
    updates: Vec<Update>,
}

impl Local {
    pub fn build(
        mut plan: Plan,
        specs: &[CallSpec],
        changelog: InputChangelog,
        windows: Option<LocalWindows>,
    ) -> Result<Built> {
        let (setup, keys) = (plan.setup, Vec::from_iter(plan.key(0).layout().columns()));
        let (time_column, read_slices) = windows.map(|it| (it.column, it.read_slices)).unzip();
        let (rows, is_append_only) =
            (plan.state.values.add("the number of rows"), changelog == InputChangelog::Append);
        let mut local = Self {
            is_append_only,
            calls: Calls::new(rows),
            key: plan.show_key(0),
            read_slices,
            time: None,
            nulls: Vec::new(),
            shown: Vec::new(),
            with_results: Vec::new(),
            updates: Vec::new(),
        };

        // The names that are not those of one column are refused with their calls.
        let names = || specs.iter().flat_map(CallSpec::columns);
        let read = names().filter_map(|name| setup.column(0, "", name).ok()).chain(time_column);
        let others = Vec::from_iter(BTreeSet::from_iter(read.filter(|it| !keys.contains(it))));
        for &column in &others {
            let given = setup.inputs[0].field(column);
            let field = Field::clone(given).with_data_type(value_type(given.data_type()).clone());
            let source = plan.output.show_computed(Arc::new(field.with_nullable(true)), 0);
            if Some(column) == time_column {
                let last = plan.state.values.add("the time");
                local.time = Some((plan.columns(0, &[column]), last));
                local.shown.push((last, source));
            } else {
                local.nulls.push(source);
            }
        }
        local.shown.push((rows, plan.output.show_computed(weight_field(), 0)));

        let (mut known, mut compared) = (HashSet::new(), Vec::from_iter(time_column));
        each_call(specs, |call| {
            let intermediate = Intermediate::of(call, specs, is_append_only)?;
            let Some(operand) = call.operand(&mut plan)? else { return Ok(()) };
            call.result_type(&operand)?;
            let only_counts = call.function == Function::Count && !call.distinct;
            compared.extend(operand.values.layout().columns().filter(|_| !only_counts));
            if known.insert(intermediate.name.clone()) {
                local.add(&mut plan, call, intermediate, operand);
            }
            Ok(())
        })?;

        let input = InputDescription::keyed(&keys, compared, changelog.into());
        let input = InputDescription { partition_keys: None, pre_aggregated: true, ..input };
        let mut origins = Vec::from_iter(Origin::of(0, &keys).chain(Origin::of(0, &others)));
        origins.resize(plan.output.width(), None);
        let description = Description {
            inputs: vec![input.reading_only(&setup.inputs[0], names())],
            changelog: Changelog::Append,
            unique_key: None,
            origins,
        };
        Ok(plan.build_per_record(local, description))
    }

    /// Declares the state behind an intermediate result, and appends its columns.
    fn add(
        &mut self,
        plan: &mut Plan,
        call: &CallSpec,
        intermediate: Intermediate,
        operand: Operand,
    ) {
        let fields = intermediate.fields(call, &operand).into_iter();
        let sources = Vec::from_iter(fields.map(|field| plan.output.show_computed(field, 0)));
        let (state, mut groups, source) = (&mut plan.state, GroupFormat::of_keys(), sources[0]);
        let sum = sums::of_call(call.function, operand.data_type())
            .filter(|_| intermediate.form == Form::Sum);
        let accumulator: Box<dyn Accumulator> = if let Some((declare, _)) = sum {
            let start = state.values.len();
            let sum = declare(&mut state.values, intermediate.name, operand.field(), source);
            self.shown.extend(state.values.as_bigints_from(start).zip(sources));
            sum
        } else if intermediate.form == Form::Extreme {
            let kept = groups.single(state, intermediate.name, &operand, false);
            Box::new(Extreme(Best { function: call.function, order: operand.order, kept, source }))
        } else {
            let kept = match intermediate.form {
                Form::Counted => {
                    Either::Left(groups.lasting_bag(state, intermediate.name, &operand))
                }
                _ => Either::Right(groups.log(state, intermediate.name, &operand)),
            };
            Box::new(Changes { kept, operand: operand.clone(), source })
        };
        self.with_results
            .extend((intermediate.form != Form::Sum).then_some(self.calls.calls.len()));
        self.calls.calls.push(Call::new(accumulator, operand, None, |_| false));
    }
}

impl Rule for Local {
    fn read(&mut self, batch: &mut Batch, record: &RecordBatch, context: &Context) -> Result<()> {
        if batch.may_retract {
            batch.store_where(|_, _| true);
        }
        batch.times.resize(record.num_rows(), 0);
        self.read_slices.iter().try_for_each(|read| read(record, context, &mut batch.times))
    }

    fn check(&mut self, Check { batch, record, .. }: Check) -> Result<()> {
        if self.is_append_only && batch.first_row == 0 {
            check_inserts_only(record)
        } else {
            Ok(())
        }
    }

    fn on_rows(&mut self, Step { batch, table, .. }: Step) -> Flow {
        if let Some((column, last)) = &self.time {
            let mut times = table.column(*last);
            for (row, key) in batch.key_indices().enumerate() {
                *times.at(key) = batch.get(column, row).bits();
            }
        }
        // The rows that are retracted may well have come in an earlier record.
        Ok(self.calls.update_all(table, batch, &mut self.updates).map(drop)?)
    }

    fn on_timers(&mut self, firing: Firing) -> Flow {
        firing.each_key(|key, _, out, _| {
            self.nulls.iter().for_each(|&source| _ = out.copy_or_nulls(source, None));
            self.shown
                .iter()
                .for_each(|&(value, source)| _ = out.copy_scalar(source, Some(key[value])));
            for &call in &self.with_results {
                self.calls.calls[call].accumulator.result(GroupRef::of_key(key.read()), out)?;
            }
            let key = out.copy(self.key, key.read().columns());
            out.push(RowKind::Insert, [key]);
            Ok(())
        })
    }
}

/// MIN or MAX. A NaN that came first would hide all later values from the global aggregate, so it gives way.
struct Extreme(Best);

impl Accumulator for Extreme {
    #[inline(always)]
    fn accumulate(&self, group: &mut Group, value: Row) -> bool {
        let Best { kept, order, .. } = self.0;
        if kept.read(group.read(), |old| old.and_then(|it| order.canonical_nan(it.value)).is_some())
        {
            self.clear(group);
        }
        self.0.accumulate(group, value)
    }

    fn retract(&self, group: &mut Group, value: Row) -> bool {
        self.0.retract(group, value)
    }

    fn merge(&self, group: &mut Group, other: GroupRef) {
        self.0.kept.read(other, |kept| kept.map(|kept| self.accumulate(group, kept.value)));
    }

    fn clear(&self, group: &mut Group) {
        self.0.clear(group);
    }

    fn result(&self, group: GroupRef, out: &mut Output) -> Result<()> {
        self.0.result(group, out)
    }

    fn sources(&self) -> Vec<Source> {
        self.0.sources()
    }
}

/// Lists the values that have come and gone.
struct Changes {
    kept: Either<Bag, Log>,
    operand: Operand,
    source: Source,
}

impl Changes {
    fn iter<'a>(&self, group: GroupRef<'a>) -> impl Iterator<Item = (Row<'a>, i64)> + use<'a> {
        self.kept.map_either(|bag| bag.iter(group), |log| log.iter(group))
    }
}

impl Accumulator for Changes {
    #[inline]
    fn add_copies(&self, group: &mut Group, value: Row, copies: i64) -> bool {
        let value = self.operand.order.canonical_nan(value).unwrap_or(value);
        match self.kept {
            Either::Left(bag) => _ = bag.add(group, value, copies),
            Either::Right(log) => log.push(group, value, copies),
        }
        true
    }

    fn accumulate(&self, group: &mut Group, value: Row) -> bool {
        self.add_copies(group, value, 1)
    }

    fn retract(&self, group: &mut Group, value: Row) -> bool {
        self.add_copies(group, value, -1)
    }

    fn merge(&self, group: &mut Group, other: GroupRef) {
        self.iter(other).for_each(|(value, copies)| _ = self.add_copies(group, value, copies));
    }

    fn clear(&self, group: &mut Group) {
        group.key().list_mut(self.kept.either(|bag| bag.list(), |log| log.list())).clear();
    }

    fn result(&self, group: GroupRef, out: &mut Output) -> Result<()> {
        let mut list = ListValue::new(self.operand.values.layout());
        for (value, copies) in self.iter(group) {
            list.push_counted(value, &copies.to_le_bytes())?;
        }
        out.copy(self.source, list.finish().get());
        Ok(())
    }

    fn sources(&self) -> Vec<Source> {
        vec![self.source]
    }

    fn list(&self) -> Option<ListState> {
        Some(self.kept.either(|bag| bag.list(), |log| log.list()))
    }
}

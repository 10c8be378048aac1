//! Turns the calls of a spec into accumulators, with Flink's result types, and declares their state.
//!
//! The order of the declarations is part of the snapshot format.

use std::collections::HashMap;

use arrow_schema::DataType;

use super::accumulator::Accumulator;
use super::best::Best;
use super::call_spec::{CallSpec, Function};
use super::calls::{Call, Calls};
use super::collections;
use super::counted::{Counted, Current, Extreme};
use super::ordered::{Choice, JoinedLimit, Ordered};
use super::partial::{self, Intermediate, Phase, merging};
use super::sums;
use super::unique::UniqueCheck;
use super::version_1::GroupOfVersion1;
use crate::error::{Error, Result};
use crate::operator::description::Origin;
use crate::operator::keyed::Plan;
use crate::operator::output::Source;
use crate::operator::saved_schema::quoted;
use crate::state::group::{Bag, DistinctValues, GroupFormat, Operand};
use crate::state::{Order, Value};

/// Which values of its operand an accumulator gets.
#[derive(Clone, Copy)]
enum Values {
    All,
    /// The distinct ones, from one of the planner's bags.
    OfBag(usize),
    /// The distinct ones, by a bit in one of its sets.
    OfSet(usize, u32),
}

/// What the calls have become.
pub(in crate::operator) struct Planned {
    pub calls: Calls,
    /// For each call, the input column whose values it gives, if it does.
    pub origins: Vec<Option<Origin>>,
    /// The input columns that the calls compare or compute with.
    pub compared: Vec<usize>,
    /// The source of each result but COUNT(*), with the order of its values.
    pub(super) results: Vec<(Source, Order)>,
    pub(super) version_1: GroupOfVersion1,
}

pub(in crate::operator) struct Planner<'a, 'b> {
    plan: &'a mut Plan<'b>,
    groups: &'a mut GroupFormat,
    is_append_only: bool,
    /// Whether the calls get whole batches, which a set needs.
    takes_batches: bool,
    /// Which pick of a change names the results.
    pick: usize,
    planned: Planned,
    accumulators: Vec<(Operand, Values, Box<dyn Accumulator>)>,
    counted: Vec<(Operand, Counted)>,
    ordered: Vec<(Operand, Values, Ordered)>,
    /// What calls share, by its name. Sets go by their column.
    bags: HashMap<String, Values>,
    sets: HashMap<usize, usize>,
    sequences: HashMap<String, usize>,
    sources: HashMap<String, Source>,
}

impl<'a, 'b> Planner<'a, 'b> {
    /// For groups that count their rows in `rows`.
    pub fn new(
        plan: &'a mut Plan<'b>,
        groups: &'a mut GroupFormat,
        rows: Value<u64>,
        is_append_only: bool,
        pick: usize,
    ) -> Self {
        let calls = Calls::new(rows);
        let version_1 = GroupOfVersion1::new(rows);
        Self {
            plan,
            groups,
            is_append_only,
            takes_batches: true,
            pick,
            planned: Planned {
                calls,
                origins: Vec::new(),
                compared: Vec::new(),
                results: Vec::new(),
                version_1,
            },
            accumulators: Vec::new(),
            counted: Vec::new(),
            ordered: Vec::new(),
            bags: HashMap::new(),
            sets: HashMap::new(),
            sequences: HashMap::new(),
            sources: HashMap::new(),
        }
    }

    /// Appends an output column for each call.
    pub fn plan(mut self, calls: &[CallSpec], phase: Option<Phase>) -> Result<Planned> {
        if phase.is_some() {
            self.planned.calls.weights = Some(partial::weights(self.plan)?);
            self.takes_batches = false;
        }
        each_call(calls, |call| {
            let intermediate = phase.map(|_| Intermediate::of(call, calls, self.is_append_only));
            self.add(call, intermediate.transpose()?)
        })?;
        Ok(self.finish())
    }

    /// The same for calls that get one value at a time. With `positional`, that plans LAG and the ranks, and
    /// gives their origins.
    pub(super) fn plan_over(
        mut self,
        calls: &[CallSpec],
        mut positional: Option<impl FnMut(&mut Plan, &CallSpec) -> Result<Option<Origin>>>,
    ) -> Result<Planned> {
        self.takes_batches = false;
        each_call(calls, |call| {
            match positional.as_mut().filter(|_| call.function.is_positional()) {
                Some(plan) => plan(self.plan, call).map(|origin| self.planned.origins.push(origin)),
                None => self.add(call, None),
            }
        })?;
        Ok(self.finish())
    }

    fn finish(self) -> Planned {
        let Self { plan, mut planned, mut counted, accumulators, ordered, .. } = self;
        let ordered =
            ordered.into_iter().map(|(operand, values, it)| (operand, values, Box::new(it) as _));
        let call = |accumulator, operand, distinct| {
            let (accumulator, operand) = merging(accumulator, operand);
            Call::new(accumulator, operand, distinct, |source| plan.output.varies(source))
        };
        for (operand, values, accumulator) in accumulators.into_iter().chain(ordered) {
            match values {
                Values::OfBag(bag) => counted[bag].1.distinct.push(accumulator),
                Values::OfSet(set, bit) => {
                    planned.calls.calls.push(call(accumulator, operand, Some((set, bit))))
                }
                Values::All => planned.calls.calls.push(call(accumulator, operand, None)),
            }
        }
        let counted = counted.into_iter().map(|(operand, it)| call(Box::new(it), operand, None));
        planned.calls.calls.extend(counted);
        planned
    }

    fn add(&mut self, call: &CallSpec, intermediate: Option<Intermediate>) -> Result<()> {
        let mut operand = call.operand(self.plan)?;
        let data_type = operand.as_ref().map_or(Ok(DataType::Int64), |it| call.result_type(it))?;
        if let Some((operand, intermediate)) = operand.as_mut().zip(intermediate) {
            operand.partial = Some(intermediate.read(self.plan, call, operand)?);
        }
        let field = call.output_field(self.plan.output.width(), data_type)?;
        let new = self.plan.output.computed(&field, self.pick);
        let source = match &operand {
            Some(operand) => self.declare(call, operand, new),
            None => {
                self.mark(call);
                *self.planned.calls.row_count.get_or_insert(new)
            }
        };
        if operand.is_some() && source == new {
            self.planned.results.push((source, Order::of(field.data_type())));
        }
        self.plan.output.show(field, source, 0);

        let operand = operand.filter(|_| call.column.is_some() || call.columns.is_some());
        let columns = Vec::from_iter(operand.iter().flat_map(|it| it.values.layout().columns()));
        let column = columns.first().copied();
        let by_arrival = matches!(call.function, Function::FirstValue | Function::LastValue);
        let copies_values =
            by_arrival || call.is_extreme() || call.function == Function::SingleValue;
        let ignores_values = call.function == Function::Count
            || by_arrival && self.is_append_only && !self.groups.merges();
        self.planned
            .origins
            .push(column.filter(|_| copies_values).map(|column| Origin { input: 0, column }));
        self.planned.compared.extend(columns.iter().filter(|_| !ignores_values || call.distinct));
        Ok(())
    }

    /// For a call with no plain value: its name shows that it has been there all along.
    fn mark(&mut self, call: &CallSpec) {
        if !self.groups.merges() {
            self.plan.state.values.add::<()>(call.name());
        }
    }

    /// Returns the source of the call's results, which is `new` unless an earlier call has the same.
    fn declare(&mut self, call: &CallSpec, operand: &Operand, new: Source) -> Source {
        if let Some((declare, _)) = sums::of_call(call.function, operand.data_type()) {
            let formats = self.groups.values(&mut self.plan.state);
            let start = formats.len();
            let accumulator = declare(formats, call.name(), operand.field(), new);
            self.planned.version_1.add_sum(
                start..formats.len(),
                call.distinct.then(|| name_of_values(call, operand)),
            );
            let values = if call.distinct { self.distinct(call, operand) } else { Values::All };
            self.accumulators.push((operand.clone(), values, accumulator));
            return new;
        }
        match call.function {
            // DISTINCT makes no difference to MIN and MAX.
            Function::Min | Function::Max if !self.is_append_only => {
                self.extreme(call, operand, new)
            }
            Function::Listagg => self.ordered(call, operand, new),
            Function::SingleValue
            | Function::Collect
            | Function::ArrayAgg
            | Function::JsonArrayagg
            | Function::JsonObjectagg => self.collection(call, operand, new),
            _ if !self.is_append_only => self.ordered(call, operand, new),
            Function::LastValue if call.distinct && self.groups.merges() => {
                self.ordered(call, operand, new)
            }
            _ => self.best(call, operand, new),
        }
    }

    fn collection(&mut self, call: &CallSpec, operand: &Operand, new: Source) -> Source {
        let source = *self.sources.entry(call.name()).or_insert(new);
        if source == new {
            let formats = (&mut *self.groups, &mut self.plan.state);
            let accumulator =
                collections::declare(formats, call, operand, self.is_append_only, new);
            let list = accumulator.list().filter(|_| call.must_be_unique());
            self.planned.calls.unique.extend(list.map(|it| UniqueCheck::new(operand.clone(), it)));
            self.accumulators.push((operand.clone(), Values::All, accumulator));
        }
        source
    }

    /// The distinct values of an operand, which are also those that MIN and MAX choose from.
    fn distinct(&mut self, call: &CallSpec, operand: &Operand) -> Values {
        let name = name_of_values(call, operand);
        if let Some(&known) = self.bags.get(&name) {
            return known;
        }
        let (state, which) =
            (&mut self.plan.state, if self.groups.merges() { "counted " } else { "" });
        let bag =
            self.groups.bag(state, format!("the {which}{name}"), operand, self.is_append_only);
        let shares_extremes =
            operand.order == Order::Bytes && !self.is_append_only && state.ttl_ms.is_none();
        self.planned.version_1.values(&name, operand).bag = Some((bag, shares_extremes));
        let values = if self.is_append_only && self.takes_batches && !self.groups.merges() {
            self.keep_in_set(operand, bag)
        } else {
            let counted = Counted {
                bag,
                order: operand.order,
                extremes: Vec::new(),
                shares_extremes,
                distinct: Vec::new(),
            };
            self.counted.push((operand.clone(), counted));
            Values::OfBag(self.counted.len() - 1)
        };
        *self.bags.entry(name).or_insert(values)
    }

    fn keep_in_set(&mut self, operand: &Operand, bag: Bag) -> Values {
        let (sets, state) = (&mut self.planned.calls.distinct, &mut self.plan.state);
        let set = self.sets.entry(operand.values.layout().column(0)).or_insert(sets.len());
        if sets.get(*set).is_none_or(DistinctValues::is_full) {
            *set = sets.len();
            sets.push(DistinctValues::new(state, operand));
        }
        Values::OfSet(*set, sets[*set].add_filter(state, operand, bag))
    }

    fn extreme(&mut self, call: &CallSpec, operand: &Operand, new: Source) -> Source {
        let (values, source) =
            (self.distinct(call, operand), *self.sources.entry(call.name()).or_insert(new));
        if let Values::OfBag(bag) = values
            && source == new
        {
            let (state, counted, is_max) =
                (&mut self.plan.state, &mut self.counted[bag].1, call.function == Function::Max);
            let current = (!self.groups.merges()).then(|| Current {
                present: state.values.add(call.name()),
                row: self.groups.row(state, call.name(), operand, counted.shares_extremes),
            });
            self.planned.version_1.values(&name_of_values(call, operand), operand).extremes
                [usize::from(is_max)] = current;
            counted.extremes.push(Extreme { is_max, current, source });
        }
        source
    }

    fn best(&mut self, call: &CallSpec, operand: &Operand, new: Source) -> Source {
        let (function, merges, mut values) = (call.function, self.groups.merges(), Values::All);
        let name = match function {
            Function::FirstValue if merges => {
                format!("the first value of {}", name_of_operand(call, operand))
            }
            Function::LastValue if merges => {
                format!("the last value of {}", name_of_operand(call, operand))
            }
            _ => call.name(),
        };
        if !call.is_extreme() {
            self.mark(call);
        }
        // A value that repeats cannot become the first.
        if function == Function::LastValue && call.distinct {
            values = self.distinct(call, operand);
        }
        let is_plain_value = merges && call.is_extreme() && operand.order.is_narrow();
        let source =
            if is_plain_value { new } else { *self.sources.entry(name.clone()).or_insert(new) };
        if source != new {
            return source;
        }
        let state = &mut self.plan.state;
        let kept = self.groups.single(state, name.clone(), operand, !call.is_extreme());
        if function == Function::FirstValue {
            kept.never_replace(state);
        }
        // Before version 3, a key also counted the values of such an extreme.
        if let Some(row) = kept.row().filter(|_| call.is_extreme() && self.plan.setup.version < 3) {
            let current = Some(Current { present: state.values.add(name), row });
            self.planned.version_1.values(&name_of_values(call, operand), operand).extremes
                [usize::from(function == Function::Max)] = current;
        }
        self.accumulators.push((
            operand.clone(),
            values,
            Box::new(Best { function, order: operand.order, kept, source }),
        ));
        source
    }

    fn ordered(&mut self, call: &CallSpec, operand: &Operand, new: Source) -> Source {
        let (merges, separator) =
            (self.groups.merges(), call.separator.clone().unwrap_or_else(|| ",".into()));
        let joined_name =
            format!("{} with the separator {}", call.name(), serde_json::json!(separator));
        let choice = if call.function == Function::Listagg {
            let bytes = (!merges).then(|| self.plan.state.values.add(&joined_name));
            let limit = |bytes| JoinedLimit {
                operand: operand.clone(),
                separator_len: separator.len(),
                bytes,
                record_bytes: 0,
            };
            self.planned.calls.limits.extend(bytes.map(limit));
            Choice::Joined { separator: separator.clone(), bytes }
        } else {
            self.mark(call);
            if call.function == Function::FirstValue { Choice::First } else { Choice::Last }
        };
        let values =
            if call.distinct && !merges { self.distinct(call, operand) } else { Values::All };
        let (distinct, of) =
            (if call.distinct { "distinct " } else { "" }, name_of_values(call, operand));
        let name = match (merges, self.is_append_only) {
            (true, _) => format!("the ordered {distinct}{of}"),
            (false, true) => joined_name,
            (false, false) => format!("the {distinct}{of} as they arrived"),
        };
        let index = *self.sequences.entry(name).or_insert_with_key(|name| {
            let state = &mut self.plan.state;
            let sequence = match self.is_append_only && !merges {
                true => self.groups.joined(state, name.clone(), operand, &separator),
                false => self.groups.sequence(state, name.clone(), operand, call.distinct),
            };
            self.ordered.push((
                operand.clone(),
                values,
                Ordered { values: sequence, order: operand.order, calls: Vec::new() },
            ));
            self.ordered.len() - 1
        });
        self.ordered[index].2.calls.push((choice, new));
        new
    }
}

/// Checks the fields of each call and plans it. An error names the call.
pub(super) fn each_call(
    calls: &[CallSpec],
    mut plan: impl FnMut(&CallSpec) -> Result<()>,
) -> Result<()> {
    calls.iter().enumerate().try_for_each(|(index, call)| {
        let planned = call.check_fields().and_then(|()| plan(call));
        planned.map_err(|error: Error| error.within(format_args!("aggregates[{index}]")))
    })
}

fn name_of_operand(call: &CallSpec, operand: &Operand) -> String {
    quoted(operand.field().name()) + &call.filter_clause()
}

fn name_of_values(call: &CallSpec, operand: &Operand) -> String {
    format!("values of {}", name_of_operand(call, operand))
}

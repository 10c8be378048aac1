//! Checks what an operator gets, and works out what it gives.

use super::graph::{Changelog, Node, OperatorNode, Runtime};
use super::keys::{self, Flaw, Key};
use super::stream::{Column, Distribution, Shuffle, Stream, Timeless, names_of, pick, values_of};
use super::trace::{Finding, Trace};
use super::values::Mapping;
use crate::operator::effect::Rows;
use crate::plan::description::InputNeeds;

/// One input of an operator.
pub(super) struct Input<'a> {
    /// It has the columns that the operator's description numbers.
    pub stream: Stream<'a>,
    pub needs: &'a InputNeeds,
}

impl<'a> Input<'a> {
    /// The columns by which its rows must meet.
    pub fn key(&self) -> Vec<Column<'a>> {
        pick(&self.stream.columns, self.needs.partition_keys.as_deref().unwrap_or_default())
    }
}

impl<'a> Trace<'a> {
    pub fn operator(
        &mut self,
        node: &'a Node,
        operator: &'a OperatorNode,
        streams: Vec<Stream<'a>>,
        out: &mut Stream<'a>,
    ) {
        let (description, effect) = (&operator.description, &operator.description.effect);
        let rows = if description.pre_aggregates() { Rows::Unknown } else { effect.rows };
        if description.output.changelog == Changelog::Input {
            let followed = description.inputs.iter().take_while(|it| !it.only_looked_up).count();
            out.mix_changelogs(&streams[..followed]);
        } else {
            out.changelog = Some(description.output.changelog);
        }
        let mut inputs = Vec::new();
        for (index, mut stream) in streams.into_iter().enumerate() {
            stream.columns = self.named(node, &stream, &operator.inputs[index].columns);
            inputs.push(Input { stream, needs: &description.inputs[index] });
            self.check_changelog(node, &inputs[index]);
        }
        if inputs.iter().all(|input| input.needs.partition_keys.is_some()) {
            self.check_distribution(node, description.stateful, &mut inputs);
        }
        for (index, input) in inputs.iter_mut().enumerate() {
            self.check_time(node, operator, index, input);
            let claim = effect.key_claims[index].as_deref().map(|it| (it, operator.names_in(it)));
            let claimed = self.check_key(node, claim, input);
            if description.stateful || description.pre_aggregates() {
                self.check_matched_columns(node, claimed, input);
            }
        }
        self.check_conditions(node, operator, &inputs);

        out.distribution = inputs[0].stream.distribution.clone();
        if let Rows::Joined(join) = rows {
            self.join(node, join, &mut inputs, out);
        }
        self.copy_origins(node, operator, &inputs, out);
        if !matches!(rows, Rows::Joined(_)) {
            self.derive_keys(node, operator, rows, &inputs[0], out);
        }
        if description.makes_watermarks {
            self.assign_watermarks(node, &inputs[0], out);
        }
    }

    fn check_changelog(&mut self, node: &Node, Input { stream, needs }: &Input) {
        let (id, from) = (&node.id, stream.changelog_node);
        let (upserts, retracts) = (stream.has_upserts(), stream.has_update_before());
        // A StreamTask drops the `-U` of a versioned side itself.
        let is_versioned = needs.time_column.is_some();
        if needs.changelog == Changelog::Append && (upserts || retracts) {
            self.refuse(format!(
                "Node {id} takes only inserts, but node {from} also updates and deletes."
            ));
        } else if needs.changelog == Changelog::Retract && upserts {
            self.refuse(format!(
                "Node {id} needs the -U of each update, but node {from} gives upserts, which have \
                 none. Put a normalize between them."
            ));
        } else if retracts
            && !needs.takes_update_before
            && !(is_versioned && self.runs_stream_tasks())
        {
            let advice = match is_versioned {
                true => "Set dropUpdateBefore in its spec.",
                false => "Declare its input as a retract changelog.",
            };
            self.refuse(format!("Node {id} must get no -U, but node {from} gives them. {advice}"));
        } else if let (true, Some(own), Some(given)) =
            (upserts, &needs.upsert_key, stream.whole_keys().next())
        {
            let own = pick(&stream.columns, own);
            let is_fixed =
                |key: &Key| self.values.determined_by(&key.values).has_all(&values_of(&own));
            if !stream.whole_keys().any(is_fixed) {
                self.refuse(format!(
                    "Node {id} replaces rows by {}, but it gets upserts, and node {} {}. So an \
                     update could leave its old row behind. Put a normalize between them.",
                    names_of(&own),
                    given.node,
                    given.reason
                ));
            }
        }
    }

    fn check_time(&mut self, node: &Node, operator: &OperatorNode, index: usize, input: &Input) {
        let (id, columns) = (&node.id, &input.stream.columns);
        let description = &operator.description;
        if description.makes_watermarks || operator.inputs[index].makes_watermarks {
            if let Some(leaf) = input.stream.mixed_at {
                self.refuse(format!(
                    "Node {id} makes watermarks from rows that several channels of node {leaf} \
                     have mixed, so the fastest would make the rows of the others late. Make the \
                     watermarks in the tasks that feed those channels."
                ));
            }
            return;
        }
        // In Velox's own Task, no watermark passes from one node to the next.
        if !self.runs_stream_tasks() || description.pre_aggregates() {
            return;
        }
        let end = description.effect.window_ends[index]
            .as_ref()
            .and_then(|end| columns.iter().find(|it| it.name == end));
        let Some(time) = end.or(input.needs.time_column.and_then(|at| columns.get(at))) else {
            return;
        };
        let cause = match time.timeless {
            None => return,
            Some(Timeless::NoWatermark(from)) => format!("node {from} has no watermarks for it"),
            Some(Timeless::ComputedBy(from)) => {
                format!("node {from} computes it with no watermarks")
            }
            Some(Timeless::HeldBy(from)) => {
                format!("node {from} emits rows that it has kept, however old they are")
            }
        };
        self.refuse(format!(
            "Node {id} waits for the watermark of {}, but {cause}. So rows would be dropped as \
             late. Use a column that has watermarks, and join by an interval or a window.",
            time.name
        ));
    }

    /// Checks the unique key that the spec claims, which the stream then has. An operator that
    /// replaces rows by a key of its own needs only their order.
    fn check_key(
        &mut self,
        node: &'a Node,
        claim: Option<(&str, Vec<String>)>,
        input: &mut Input<'a>,
    ) -> Vec<Column<'a>> {
        let (id, partition) = (&node.id, input.key());
        let Some((field, names)) = claim.filter(|(_, names)| !names.is_empty()) else {
            let Some(own) = &input.needs.upsert_key else { return Vec::new() };
            let own = pick(&input.stream.columns, own);
            let determined =
                self.values.determined_trusting(&values_of(&partition), &values_of(&own));
            if let Err(flaw @ Flaw::OutOfOrder(_)) = keys::find(&input.stream.keys, &determined) {
                self.refuse(format!(
                    "Node {id} replaces rows by {}, but {flaw}. Put an upsert_materialize in front \
                     of it.",
                    names_of(&own)
                ));
            }
            return own;
        };
        let claimed = self.named(node, &input.stream, &names);
        let values = values_of(&claimed);
        let determined = self.values.determined_trusting(&values_of(&partition), &values);
        match keys::find(&input.stream.keys, &determined) {
            Ok(shown) => {
                // The operator keeps the rows of each of its keys apart anyway.
                let is_enough =
                    self.values.determined_trusting(&[], &values).has_all(&shown.values);
                let columns = [&claimed[..], if is_enough { &[] } else { &partition }].concat();
                let key = Key { shuffles: shown.shuffles.clone(), ..Key::of(id, &columns) };
                input.stream.keys.retain(|key| key.is_whole);
                input.stream.keys.insert(0, key);
            }
            Err(_) if self.graph.is_in_checked_job => {}
            Err(flaw) => {
                let message = format!(
                    "Node {id} has the {field} {}, but {flaw}. So a change could replace or remove \
                     the wrong row. Leave the {field} out.",
                    names_of(&claimed)
                );
                let is_spare = !input.stream.has_upserts() && input.needs.takes_update_before;
                let spare_field = is_spare.then(|| field.into());
                self.findings.push(Finding { place: self.place, message, spare_field });
            }
        }
        claimed
    }

    /// A retraction finds its row by `key` if there is one, and else by all that the operator reads.
    fn check_matched_columns(
        &mut self,
        node: &Node,
        key: Vec<Column<'a>>,
        Input { stream, needs }: &Input<'a>,
    ) {
        let matched = match &needs.read_columns {
            _ if !key.is_empty() || needs.changelog == Changelog::Upsert => {
                [key, pick(&stream.columns, &needs.compared_columns)].concat()
            }
            Some(read) => pick(&stream.columns, read),
            None => stream.columns.clone(),
        };
        self.check_repeatable(&node.id, "reads", &matched);
    }

    fn check_conditions(&mut self, node: &'a Node, operator: &OperatorNode, inputs: &[Input<'a>]) {
        let retracts = inputs.iter().any(|input| !input.stream.is_append_only());
        let columns = Vec::from_iter(inputs.iter().flat_map(|input| input.stream.columns.clone()));
        if let Some(condition) = &operator.condition {
            let read =
                columns.iter().filter(|it| condition.reads.iter().any(|name| name == it.name));
            self.check_condition(node, condition, &Vec::from_iter(read.cloned()), retracts);
        }
        if let Some((condition, read)) = operator.own_condition() {
            self.check_condition(node, &condition, &pick(&columns, &read), retracts);
        }
    }

    /// Refuses inputs that are not spread by the operator's keys.
    fn check_distribution(&mut self, node: &'a Node, is_stateful: bool, inputs: &mut [Input<'a>]) {
        let id = &node.id;
        let owns_key_groups = is_stateful && self.runs_stream_tasks();
        let advice = match self.runs_stream_tasks() {
            true => "Run it in another task, and partition the rows between the two.",
            false => "Put a LocalPartition by its key in front of it.",
        };
        for input in &*inputs {
            let (key, names) = (values_of(&input.key()), names_of(&input.key()));
            match &input.stream.distribution {
                Distribution::Arbitrary(from) => self.refuse(format!(
                    "Node {id} needs all rows of one key {names} together, but node {from} spreads \
                     them. {advice}"
                )),
                Distribution::ByKey { shuffle, .. } => {
                    // Key groups depend on all columns of the key, and on their order.
                    let fits = match owns_key_groups {
                        true => shuffle.values == key,
                        false => shuffle.values.iter().all(|value| key.contains(value)),
                    };
                    if !fits {
                        self.refuse(format!(
                            "Node {id} is keyed by {names}, but its rows are partitioned by {}, as \
                             node {} has them. {advice}",
                            shuffle.names, shuffle.node
                        ));
                    }
                }
                Distribution::Unknown | Distribution::Single => {}
            }
        }
        if let [left, right] = &*inputs {
            self.check_partitioned_alike(node, left, right);
        }
        // Such an operator refuses the rows of other key groups.
        for input in inputs.iter_mut().filter(|_| owns_key_groups) {
            let shuffle = Shuffle::by(id, &input.key());
            // So the host of a lone task has shuffled them.
            if matches!(input.stream.distribution, Distribution::Unknown)
                && self.graph.runtime == Runtime::StreamTask
                && !input.stream.is_append_only()
            {
                input.stream.keys.iter_mut().for_each(|key| key.add_shuffle(&shuffle));
            }
            input.stream.distribution = Distribution::ByKey { shuffle, function: "" };
        }
    }

    fn copy_origins(
        &mut self,
        node: &'a Node,
        operator: &OperatorNode,
        inputs: &[Input<'a>],
        out: &mut Stream<'a>,
    ) {
        let effect = &operator.description.effect;
        // Such an operator retracts the row that it has stored, and not the one that came.
        let mends = operator.description.stateful
            && matches!(inputs, [only] if only.needs.upsert_key.is_some())
            && operator.description.output.changelog != Changelog::Input;
        for (column, origin) in out.columns.iter_mut().zip(&operator.description.output.columns) {
            let source = origin.input.zip(origin.column);
            match source.and_then(|(at, of)| Some((at, inputs[at].stream.columns.get(of)?))) {
                Some((input, source)) => {
                    column.copy(source);
                    column.varies = column.varies.take().filter(|_| !mends);
                    if effect.holds_rows[input] {
                        column.timeless = Some(Timeless::HeldBy(&node.id));
                    }
                }
                None if effect.computes_times => {}
                None => column.timeless = Some(Timeless::ComputedBy(&node.id)),
            }
        }
    }

    fn derive_keys(
        &mut self,
        node: &'a Node,
        operator: &OperatorNode,
        rows: Rows,
        input: &Input<'a>,
        out: &mut Stream<'a>,
    ) {
        let described = &operator.description.output;
        let own = described.unique_key.as_ref();
        match (rows, own.map(Vec::as_slice)) {
            (Rows::Unknown | Rows::Joined(_), _) => {}
            (Rows::Windows { starts_differ }, Some([keys @ .., start, _])) => {
                let window = self.values.free();
                let mut key = Key::of(&node.id, &pick(&out.columns, own.unwrap_or(&Vec::new())));
                key.values =
                    values_of(&pick(&out.columns, keys)).into_iter().chain([window]).collect();
                let first = start + usize::from(!starts_differ);
                for column in &mut out.columns[first..described.columns.len()] {
                    column.value = self.values.computed(Mapping::OneToOne, vec![window]);
                }
                out.keys = vec![key];
            }
            (Rows::WithWindows { may_overlap }, _) => {
                out.keys.clone_from(&input.stream.keys);
                let name = &operator.spec["time_column"];
                let time = Vec::from_iter(
                    input.stream.columns.iter().filter(|it| name == it.name).cloned(),
                );
                let place = may_overlap.then(|| self.repeat_rows(node, out));
                for column in &mut out.columns[input.stream.columns.len()..described.columns.len()]
                {
                    column.value = self.values.computed(Mapping::Free, Vec::from_iter(place));
                    column.inherit(&time);
                }
            }
            (Rows::Kept, None) => out.keys.clone_from(&input.stream.keys),
            (_, None) => drop(self.repeat_rows(node, out)),
            (_, Some(own)) => {
                let mut key = Key::of(&node.id, &pick(&out.columns, own));
                // An operator that passes changes on leaves them in the order in which they came.
                if described.changelog == Changelog::Input {
                    key.shuffles.clone_from(&input.stream.keys[0].shuffles);
                }
                out.keys = vec![key];
                if rows == Rows::Kept && !out.has_upserts() {
                    out.keys.extend(input.stream.keys.iter().cloned());
                }
            }
        }
    }

    /// The watermarks are now about the time column, and the columns that it is computed from.
    fn assign_watermarks(&mut self, node: &'a Node, input: &Input<'a>, out: &mut Stream<'a>) {
        let time = pick(&input.stream.columns, input.needs.time_column.as_slice());
        let related = self.values.determined_trusting(&[], &values_of(&time));
        // Watermarks that come from the clock may be meant for any column.
        let follows_clock = |time: &Column| {
            matches!(time.timeless, Some(Timeless::ComputedBy(_)))
                && self.values.has_no_source(time.value)
        };
        let is_for_all = time.iter().any(follows_clock);
        for column in &mut out.columns {
            let has_watermarks = is_for_all || related.has(column.value);
            column.timeless = (!has_watermarks).then_some(Timeless::NoWatermark(&node.id));
        }
    }
}

//! Makes the step of an operator, with the shuffle in front of it. The operator's own constructor
//! judges the spec, and tells what it needs and gives.

use std::collections::HashSet;

use arrow_schema::Schema;
use serde::Deserialize;
use serde_json::Value;

use super::{FlinkNode, Flow, Translator};
use crate::error::{Error, Result};
use crate::operator;
use crate::plan::description::{Description, InputNeeds};
use crate::plan::graph::{Reads, StepId, Work};
use crate::plan::job::{Changelog, Column, NodeKind, Partitioning, Stream};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "UPPERCASE", deny_unknown_fields)]
pub(super) enum Distribution {
    Unknown {},
    Any {},
    Singleton {},
    Hash { keys: Vec<usize> },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Exchange {}

impl FlinkNode for Exchange {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        if let [partial @ Flow::Partial(_)] = &translator.node.inputs[..] {
            return Ok(partial.clone());
        }
        let input = translator.input()?;
        let property = translator.node.common.input_properties.first();
        let keys = match property.map(|property| &property.required_distribution) {
            Some(Distribution::Hash { keys }) => translator.names(input, keys)?,
            Some(Distribution::Singleton {}) => Vec::new(),
            _ => return Err(Error::unsupported("it is neither by hash nor to a single subtask")),
        };
        translator.shuffle(input, keys).map(Flow::Rows)
    }
}

impl Translator<'_> {
    /// What an exchange reads, or else `step` itself.
    pub(super) fn unshuffled(&self, step: StepId) -> StepId {
        let at = &self.graph.steps[step];
        if matches!(at.work, Work::Exchange(_)) { at.inputs[0] } else { step }
    }

    /// Sends the rows of each key to one subtask, and with no keys all rows.
    pub(super) fn shuffle(&mut self, input: StepId, keys: Vec<String>) -> Result<StepId> {
        let input = self.prunable(input)?;
        let mut output = self.stream(input).clone();
        // The changes of another key may overtake each other.
        output.upsert_keys.retain(|upsert_key| {
            let upsert_key: HashSet<_> = upsert_key.iter().collect();
            keys.iter().all(|name| upsert_key.contains(name))
        });
        let partitioning = match keys.is_empty() {
            true => Partitioning::Single,
            false => Partitioning::Hash { columns: keys.clone() },
        };
        Ok(self.add(Work::Exchange(partitioning), &[input], output, Reads::PassingOn(keys)))
    }

    /// An operator. Each input that it wants by key is shuffled by just that key, in place of Flink's
    /// exchange, whose columns may have another order.
    pub(super) fn operator(&mut self, mut spec: Value, inputs: &[StepId]) -> Result<StepId> {
        if let Value::Object(fields) = &mut spec {
            fields.retain(|_, value| !value.is_null());
        }
        let streams = Vec::from_iter(inputs.iter().map(|&input| self.stream(input)));
        let (described, schema) = Description::of(&spec, &streams)?;

        let mut inputs = inputs.to_vec();
        for (input, needs) in inputs.iter_mut().zip(&described.inputs) {
            self.check_changelog(*input, needs.changelog)?;
            if let Some(keys) = &needs.partition_keys {
                let (keys, exchange) = (self.names(*input, keys)?, *input);
                let flink_node = self.graph.steps[exchange].flink_node;
                *input = self.shuffle(self.unshuffled(exchange), keys)?;
                if self.unshuffled(exchange) != exchange {
                    self.graph.steps[*input].flink_node = flink_node;
                }
            }
        }
        let output = self.output_of(&schema, &described, &inputs);
        let reads = match (&described.inputs[..], described.stateful) {
            ([InputNeeds { read_columns: Some(read), .. }], _) => {
                Reads::Only(self.names(inputs[0], read)?)
            }
            ([only], false) if only.partition_keys.is_none() => {
                Reads::PassingOn(self.names(inputs[0], &only.compared_columns)?)
            }
            _ => Reads::All,
        };
        let kind = NodeKind::Operator { spec, stateful: described.stateful, event_time: None };
        Ok(self.add_node(kind, &inputs, output, reads))
    }

    fn output_of(&self, schema: &Schema, described: &Description, inputs: &[StepId]) -> Stream {
        let output = &described.output;
        let fields = schema.fields().iter().zip(&output.columns);
        let columns = fields.map(|(field, origin)| {
            let origin = origin.input.zip(origin.column);
            let origin = origin.map(|(input, column)| &self.columns(inputs[input])[column]);
            let origin = origin.filter(|origin| &origin.name == field.name());
            let sql_type = origin.and_then(|origin| origin.sql_type.clone());
            Column { name: field.name().clone(), data_type: field.data_type().clone(), sql_type }
        });
        let columns = Vec::from_iter(columns);
        let changelog = match output.changelog {
            operator::Changelog::Append => Changelog::Append,
            operator::Changelog::Retract => Changelog::Retract,
            operator::Changelog::Upsert => Changelog::Upsert,
            operator::Changelog::Input => {
                let passing =
                    inputs.iter().zip(&described.inputs).filter(|(_, it)| !it.only_looked_up);
                self.common_changelog(&Vec::from_iter(passing.map(|(&input, _)| input)))
            }
        };
        let passes_rows_on = |input| columns.len() == self.columns(input).len();
        let upsert_keys = match (&output.unique_key, inputs) {
            (Some(key), _) => vec![key.iter().map(|&index| columns[index].name.clone()).collect()],
            (None, &[input]) if passes_rows_on(input) && changelog != Changelog::Append => {
                self.stream(input).upsert_keys.clone()
            }
            _ => Vec::new(),
        };
        Stream { columns, changelog, upsert_keys }
    }

    /// Refuses an input that is weaker than `needed`.
    pub(super) fn check_changelog(
        &self,
        input: StepId,
        needed: impl Into<operator::Changelog>,
    ) -> Result<()> {
        use operator::Changelog::{Append, Retract, Upsert};
        let cause = match (needed.into(), self.stream(input).changelog.into()) {
            (Append, Retract | Upsert) => "it takes only inserts, but gets updates",
            (Retract, Upsert) => "it needs each -U, but gets upserts",
            _ => return Ok(()),
        };
        Err(Error::invalid_argument(format!(
            "{cause}; check that the settings give each source the changelog that its connector told Flink"
        )))
    }

    /// The `input_changelog` of a spec that cannot take upserts.
    pub(super) fn input_changelog(&self, input: StepId) -> Changelog {
        match self.stream(input).changelog {
            Changelog::Append => Changelog::Append,
            _ => Changelog::Retract,
        }
    }
}

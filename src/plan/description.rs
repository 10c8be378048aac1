//! What [`Operator::describe`] tells of an operator. The translation and the check know no more of one.

use std::sync::Arc;

use arrow_schema::{Field, Schema, SchemaRef};
use serde::Deserialize;
use serde_json::Value;

use super::job::{Column, Stream};
use crate::error::Result;
use crate::operator::effect::Effect;
use crate::operator::{Changelog, Operator};

#[derive(Deserialize)]
pub(super) struct Description {
    pub stateful: bool,
    pub makes_watermarks: bool,
    pub effect: Effect,
    pub inputs: Vec<InputNeeds>,
    pub output: OutputDescription,
}

#[derive(Deserialize)]
pub(super) struct InputNeeds {
    pub partition_keys: Option<Vec<usize>>,
    pub compared_columns: Vec<usize>,
    pub read_columns: Option<Vec<usize>>,
    pub changelog: Changelog,
    pub upsert_key: Option<Vec<usize>>,
    pub takes_update_before: bool,
    pub time_column: Option<usize>,
    pub pre_aggregated: bool,
    #[serde(default)]
    pub only_looked_up: bool,
}

#[derive(Deserialize)]
pub(super) struct OutputDescription {
    pub changelog: Changelog,
    pub unique_key: Option<Vec<usize>>,
    pub columns: Vec<Origin>,
}

/// Both are none for a column that the operator computes.
#[derive(Deserialize)]
pub(super) struct Origin {
    pub input: Option<usize>,
    pub column: Option<usize>,
}

impl Description {
    /// Builds the operator of a spec, which judges it. Also gives the schema of its output.
    pub fn of(spec: &Value, inputs: &[&Stream]) -> Result<(Self, SchemaRef)> {
        let field = |column: &Column| Field::new(&column.name, column.data_type.clone(), true);
        let schema =
            |it: &&Stream| Arc::new(Schema::new(Vec::from_iter(it.columns.iter().map(field))));
        let operator =
            Operator::new(&spec.to_string(), &Vec::from_iter(inputs.iter().map(schema)))?;
        let description = crate::json::parse(operator.describe().as_bytes(), "a description")?;
        Ok((description, operator.output_schema().clone()))
    }

    /// Whether it reads the values of retractions although it has no state.
    pub fn pre_aggregates(&self) -> bool {
        self.inputs.iter().any(|input| input.pre_aggregated)
    }
}

//! A join's further condition that its spec holds as an expression, so that no host is asked.

use arrow_array::cast::AsArray;
use arrow_array::new_empty_array;
use arrow_schema::SchemaRef;
use serde::Deserialize;

use super::JoinCondition;
use crate::error::{Error, Result};
use crate::function::{Evaluator, Expression, HostFunctions, Settings, TypeKind};

/// The field `condition`. Its inputs are the left columns and then the right.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct ConditionSpec {
    expression: Expression,
    time_zone: Option<String>,
    #[serde(default)]
    legacy_cast: bool,
}

pub(in crate::operator) struct SpecCondition {
    /// The columns of each input that it reads.
    pub columns: [Vec<usize>; 2],
    /// What snapshots know it by. It names columns, so it stays the same when others are added.
    pub text: String,
    pub test: JoinCondition,
}

impl ConditionSpec {
    pub fn bind(self, inputs: &[SchemaRef]) -> Result<SpecCondition> {
        let Self { mut expression, time_zone, legacy_cast } = self;
        if expression.sql_type().kind != TypeKind::Boolean {
            return Err(Error::invalid_argument("it must be a BOOLEAN"));
        }
        if !expression.is_deterministic() {
            let cause = "it is not deterministic, so a retraction could miss the rows it joined";
            return Err(Error::unsupported(cause));
        }
        let (read, width) = (expression.inputs(), inputs[0].fields().len());
        let (mut columns, mut names, mut no_rows) = ([vec![], vec![]], vec![], vec![]);
        for &index in &read {
            let (side, column) = index.checked_sub(width).map_or((0, index), |it| (1, it));
            let Some(field) = inputs[side].fields().get(column) else {
                return Err(Error::invalid_argument(format!("the inputs have no column {index}")));
            };
            columns[side].push(column);
            names.push(format!("{}.{}", ["left", "right"][side], field.name()));
            no_rows.push(new_empty_array(field.data_type()));
        }
        expression.renumber(|index| read.partition_point(|&it| it < index));

        let mut settings = Settings { legacy_cast, ..Settings::default() };
        let mut text = expression.sql(&names);
        if let Some(zone) = time_zone.filter(|zone| *zone != settings.time_zone) {
            text = format!("{text} in the time zone {zone}");
            settings.time_zone = zone;
        }
        if legacy_cast {
            text.push_str(" with legacy casts");
        }
        let evaluator = Evaluator::new(&expression, &settings, &HostFunctions::default())?;
        let evaluator = evaluator.with_names(names);
        // This refuses a column whose type is not the one that the expression says.
        evaluator.evaluate(&no_rows, 0, 0)?;
        let test: JoinCondition = Box::new(move |pairs| {
            let answers = evaluator.evaluate(pairs.columns(), pairs.num_rows(), 0);
            // The number of a pair is not that of any row that the caller knows.
            let answers = answers.map_err(|error| error.without_row().within("the condition"))?;
            Ok(answers.as_boolean().clone())
        });
        Ok(SpecCondition { columns, text, test })
    }
}

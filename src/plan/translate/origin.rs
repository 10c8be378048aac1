//! What is known of a column from the step that makes its values.

use super::Translator;
use crate::function::{Expression, Literal};
use crate::plan::graph::{Reads, Step, StepId, Work};
use crate::plan::job::{NodeKind, Projection};

impl Translator<'_> {
    /// The step that makes the values of a column, and the column's place there.
    fn origin(&self, mut step: StepId, index: usize) -> Option<(&Step, usize)> {
        let mut name = &self.columns(step).get(index)?.name;
        loop {
            let at = &self.graph.steps[step];
            let place = at.column_names().position(|other| other == name)?;
            let from = match &at.work {
                Work::Node(NodeKind::Calc(calc), _) => calc.projections[place].column(),
                Work::Node(NodeKind::Expand { copies }, _) => Some(name)
                    .filter(|_| copies.iter().all(|copy| copy[place].as_ref() == Some(name))),
                _ if matches!(at.reads, Reads::PassingOn(_)) => {
                    Some(name).filter(|_| place < self.columns(at.inputs[0]).len())
                }
                _ => None,
            };
            let Some(from) = from else { return Some((at, place)) };
            (step, name) = (at.inputs[0], from);
        }
    }

    /// The literal that a column always holds. Flink puts an aggregate's constants into columns.
    pub(super) fn constant(&self, step: StepId, index: usize) -> Option<&Literal> {
        let (origin, place) = self.origin(step, index)?;
        match &origin.calc()?.projections[place] {
            Projection::Formula(formula) => match &formula.expression {
                Expression::Literal { value, .. } => Some(value),
                _ => None,
            },
            Projection::Column(_) => None,
        }
    }

    /// Whether a column holds counts, ranks or the bounds of windows. That its type says NOT NULL
    /// proves nothing, since a source may break that promise, and a decimal that overflows is null.
    pub(super) fn is_never_null(&self, step: StepId, index: usize) -> bool {
        let Some((origin, place)) = self.origin(step, index) else { return false };
        let Work::Node(NodeKind::Operator { spec, .. }, _) = &origin.work else { return false };
        let name = origin.output.columns[place].name.as_str();
        let mut calls = spec["aggregates"].as_array().into_iter().flatten();
        spec["row_number_column"] == name
            || spec.get("window").is_some()
                && ["window_start", "window_end", "window_time"].contains(&name)
            || calls.any(|call| call["output"] == name && call["function"] == "COUNT")
    }
}

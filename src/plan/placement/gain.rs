//! The nodes that could run natively, but are better off on Flink.

use serde::Deserialize;

use super::Placement;
use super::planned::family;
use crate::function::{Expression, Literal};
use crate::plan::compiled::CompiledNode;
use crate::plan::translate::plain_column;

const PLAIN_TESTS: [&str; 14] = [
    "AND",
    "OR",
    "NOT",
    "=",
    "<>",
    "<",
    "<=",
    ">",
    ">=",
    "SEARCH",
    "IS NULL",
    "IS NOT NULL",
    "IS TRUE",
    "IS NOT TRUE",
];

impl Placement<'_> {
    pub(super) fn keep_gainless(&mut self) {
        self.keep_narrowing();
        self.keep_stateless_parts();
    }

    /// Keeps the cheap nodes behind one on Flink that leave fewer rows or fields to cross.
    fn keep_narrowing(&mut self) {
        let mut narrows = vec![false; self.nodes.len()];
        for (place, node) in self.nodes.iter().enumerate().rev() {
            let readers_narrow = self.readers[place].iter().all(|&reader| narrows[reader]);
            narrows[place] = !node.is_sink()
                && match family(node) {
                    "calc" => plain_calc(node).is_some_and(|narrows| narrows || readers_narrow),
                    "watermark-assigner" | "mini-batch-assigner" => readers_narrow,
                    _ => false,
                };
        }
        for (place, narrows) in narrows.into_iter().enumerate() {
            if narrows && self.producers(place).iter().all(|&it| !self.is_native(it)) {
                self.keep(place, "fewer rows or fields cross behind it");
            }
        }
    }

    fn keep_stateless_parts(&mut self) {
        let mut is_seen = vec![false; self.nodes.len()];
        for start in 0..self.nodes.len() {
            if self.is_exchange(start) {
                continue;
            }
            let part = self.part(start, &mut is_seen, |node| self.is_native(node));
            let is_keyed = |&node: &usize| {
                self.is_sink(node) || self.nodes[node].inputs.iter().any(|&it| self.is_exchange(it))
            };
            if !part.iter().any(is_keyed) {
                for node in part {
                    self.keep(node, "with no state to keep, its rows would cross for no gain");
                }
            }
        }
    }
}

/// For a calc that only picks and compares, whether it drops rows or the other fields of a row.
fn plain_calc(node: &CompiledNode) -> Option<bool> {
    let projection = Vec::<Expression>::deserialize(node.field("projection")).ok()?;
    let condition = Option::<Expression>::deserialize(node.field("condition")).ok()?;
    // A native LISTAGG must see that its separator is a literal.
    let is_text =
        |it: &Expression| matches!(it, Expression::Literal { value: Literal::Text(_), .. });
    let is_plain = projection.iter().all(|it| is_picked(it) && !is_text(it))
        && condition.as_ref().is_none_or(is_plain_test);
    let mut parts = projection.iter().flat_map(Expression::walk);
    let picks_fields = parts.any(|part| matches!(part, Expression::Field { .. }));
    is_plain.then_some(condition.is_some() || picks_fields)
}

fn is_picked(expression: &Expression) -> bool {
    match expression {
        Expression::Literal { .. } => true,
        Expression::Field { row, .. } => is_picked(row),
        _ => {
            plain_column(expression).is_some()
                || matches!(expression.as_call(), Some(("PROCTIME", [])))
        }
    }
}

fn is_plain_test(expression: &Expression) -> bool {
    match expression.as_call() {
        Some((name, operands)) if PLAIN_TESTS.contains(&name) => operands.iter().all(is_plain_test),
        _ => is_picked(expression),
    }
}

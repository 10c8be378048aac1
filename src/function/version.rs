//! The calls whose values depend on the version of Flink that planned them.
//!
//! Such a call has the version in its name, as `CAST@2.3` has, so that it reaches every evaluator
//! with the expression. A name without one has the values of Flink 1.20.

use super::expression::{Expression, Function};
use super::kernel::{Result, SqlType, TypeKind, refuse};

/// The versions whose values are known.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    Flink1_20,
    Flink2_3,
}

/// The function's own name, and the version that follows it.
pub(super) fn split(name: &str) -> (&str, Option<&str>) {
    name.split_once('@').map_or((name, None), |(name, version)| (name, Some(version)))
}

/// The function's own name, and whose values it must give.
pub(super) fn read(name: &str) -> Result<(&str, Version)> {
    match split(name) {
        (name, None) => Ok((name, Version::Flink1_20)),
        (name, Some("2.3")) => Ok((name, Version::Flink2_3)),
        (_, Some(other)) => Err(refuse(format!(
            "this call differs between Flink 1.20 and 2.3, and its values in Flink {} are not \
             known; compile the plan with one of those two",
            super::shortened(other)
        ))),
    }
}

impl Expression {
    /// Says which Flink planned it. Each call whose values differ between Flink 1.20 and 2.3 gets
    /// the version in its name, and is then refused under any other version than those.
    pub fn set_flink_version(&mut self, (major, minor): (u32, u32)) {
        if (major, minor) == (1, 20) {
            return;
        }
        self.rewrite(&mut |it| {
            if let Self::Call { function: Function::BuiltIn(name), operands, sql_type } = it
                && call_differs(name, operands, sql_type)
            {
                *name = format!("{name}@{major}.{minor}");
            }
        });
    }
}

fn holds_fractions(of: &SqlType) -> bool {
    of.is_float() || of.is_decimal() || of.children().any(holds_fractions)
}

fn call_differs(name: &str, operands: &[Expression], result: &SqlType) -> bool {
    use TypeKind::*;
    match (name, operands) {
        ("JSON_QUERY", _) => true,
        ("JSON_VALUE", _) => !matches!(result.kind, Boolean | Int),
        ("JSON_STRING" | "JSON_ARRAY" | "JSON_OBJECT", _) => {
            operands.iter().any(|it| holds_fractions(it.sql_type()))
        }
        ("CAST" | "TRY_CAST", [value]) => super::cast::differs(value.sql_type(), result),
        ("TO_TIMESTAMP_LTZ", [number, ..]) => matches!(number.sql_type().kind, Float | Double),
        // A comparison casts text to the TIME on its other side.
        ("=" | "<>" | "<" | "<=" | ">" | ">=", [left, right]) => {
            let reads = |text: &SqlType, to: &SqlType| text.is_text() && matches!(to.kind, Time(_));
            reads(left.sql_type(), right.sql_type()) || reads(right.sql_type(), left.sql_type())
        }
        _ => false,
    }
}

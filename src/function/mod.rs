//! Flink's expressions, evaluated on Arrow columns with Flink's own values, types and failures.
//!
//! An [`Expression`] is read from a compiled plan. An [`Evaluator`] binds each of its calls to a
//! kernel, or refuses it. Each family of functions has a file with a table, which `catalog` lists.

mod bind;
mod cast;
mod catalog;
mod collection;
mod compare;
mod conform;
mod evaluator;
mod expression;
mod hash;
mod host;
mod json;
mod kernel;
mod literal;
mod logic;
mod node;
mod number;
mod object;
mod optional;
mod pattern;
mod random;
mod search;
mod sql_type;
mod string;
mod time;
mod url;
mod version;

pub use catalog::built_in_names;
pub use evaluator::{Evaluator, Refusals, Settings};
pub use expression::{Bound, Expression, Function, Literal, Sarg};
pub use host::{HostFunctions, ScalarFunction};
pub(crate) use pattern::{JavaRegex, Question};
pub use sql_type::{SqlType, TimeAttribute, TypeKind};

/// The start of a text that may be too long for a message.
fn shortened(text: &str) -> String {
    shortened_to(text, 200)
}

/// Keeps a message that quotes its input from growing with it.
pub(crate) fn shortened_to(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

//! `CAST` and `TRY_CAST`, and `IS_DECIMAL`, which reads text as they do.
//!
//! Only text that cannot be read gives null under `TRY_CAST` and the legacy behaviour. As in Flink,
//! any other failure stays one.

mod nested;
mod number;
pub(super) mod parse;
mod text;

use super::kernel::*;
use super::time;

pub(super) const FUNCTIONS: &[(&str, Bind)] = &[
    ("CAST", |call| cast(call, call.legacy_cast())),
    ("TRY_CAST", |call| cast(call, true)),
    ("IS_DECIMAL", parse::is_decimal),
];

/// The cast of an element, whose failure is that of the whole value under any settings.
const STRICT: &str = "STRICT_CAST";

pub(super) const INTERNAL: &[(&str, Bind)] = &[(STRICT, |call| cast(call, false))];

fn cast(call: &mut Call, is_lenient: bool) -> Result<Kernel> {
    call.arity(1..=1)?;
    let (from, to) = (&call.operand(0).clone(), call.result());
    let is_lenient = is_lenient && reads_text(from, to);
    let kernel = match (&from.kind, &to.kind) {
        (TypeKind::Null, _) => kernel(|it| it.all_null()).map(Kernel::total),
        _ if to.is_text() => text::to_text(call, from),
        _ if to.is_binary() => text::to_binary(call, from),
        _ if to.is_nested() => nested::cast(call, from, is_lenient),
        (a, b) if a == b => Ok(Kernel::identity()),
        _ if from.is_temporal() || to.is_temporal() => time::cast(call),
        _ if from.is_text() => parse::from_text(to),
        _ => number::cast(from, to),
    }?;
    Ok(if is_lenient { kernel.lenient() } else { kernel })
}

fn reads_text(from: &SqlType, to: &SqlType) -> bool {
    let mut inner = from.children().zip(to.children());
    from.is_text() && !to.is_text() && !to.is_binary() || inner.any(|(a, b)| reads_text(a, b))
}

/// Whether Flink 1.20 and 2.3 can give different values for a cast.
pub(super) fn differs(from: &SqlType, to: &SqlType) -> bool {
    use TypeKind::*;
    match (&from.kind, &to.kind) {
        (Char(_) | VarChar(_), Time(_)) => true,
        (Time(own), Time(digits)) => digits < own,
        (Timestamp(_) | TimestampLtz(_), Time(digits)) => *digits < 3,
        // Only these are held in a unit that has room for more digits than the type says.
        (Timestamp(digits) | TimestampLtz(digits), Char(_) | VarChar(_)) => digits % 3 != 0,
        _ if to.is_text() => from.children().any(|it| differs(it, to)),
        _ => from.children().zip(to.children()).any(|(a, b)| differs(a, b)),
    }
}

fn no_such_cast() -> Result<Kernel> {
    Err(refuse("there is no such cast"))
}

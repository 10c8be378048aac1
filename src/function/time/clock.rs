//! The functions that read the processing time.

use super::{Unit, zone};
use crate::function::kernel::*;

/// The time as the result's type has it, which for all but an instant is the local time.
pub fn now(call: &mut Call) -> Result<Kernel> {
    // The operand is a precision or the mark of `PROCTIME()`.
    call.arity(..=1)?;
    call.remove(0);
    let (zone, result) = (call.zone().clone(), call.result());
    let (unit, kind) = (Unit::of(result), result.kind.clone());
    kernel(move |it| {
        let instant = Unit::Milli.read(it.now());
        let local = instant.plus(zone::offset(&zone, instant.seconds));
        match kind {
            TypeKind::TimestampLtz(_) => constant(it, unit.count(instant)?),
            TypeKind::Timestamp(_) => constant(it, unit.count(local)?),
            TypeKind::Date => constant(it, local.days() as i32),
            TypeKind::Time(_) => constant(it, local.milli_of_day() as i32),
            TypeKind::BigInt => constant(it, instant.seconds),
            _ => Err(other_types()),
        }
    })
}

/// As in Flink, this only marks a column. A plan reads the time by `PROCTIME_MATERIALIZE`.
pub fn proctime(call: &mut Call) -> Result<Kernel> {
    call.arity(..=0)?;
    kernel(|it| it.all_null())
}

fn constant<T: arrow_buffer::ArrowNativeType>(
    operands: &Operands,
    value: T,
) -> Result<arrow_array::ArrayRef> {
    primitive_array(vec![value; operands.rows()], None, operands.result_type())
}

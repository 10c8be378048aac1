//! Three-valued logic, and the choice among values.
//!
//! As in Flink, `AND`, `OR`, `CASE` and `IF` guard their later operands, which see only the rows
//! that reach them. `COALESCE` and `IFNULL` are plain functions there, and guard nothing.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};
use arrow_select::interleave::interleave;

use super::kernel::*;
use super::node::{Node, Scope};

pub(super) const FUNCTIONS: &[(&str, Bind)] = &[
    ("AND", |call| connective(call, false)),
    ("OR", |call| connective(call, true)),
    ("NOT", not),
    ("IS TRUE", |call| is(call, true, false)),
    ("IS NOT TRUE", |call| is(call, true, true)),
    ("IS FALSE", |call| is(call, false, false)),
    ("IS NOT FALSE", |call| is(call, false, true)),
    ("IS NULL", |call| is_null(call, false)),
    ("IS NOT NULL", |call| is_null(call, true)),
    ("CASE", case),
    ("IF", case),
    ("COALESCE", coalesce),
    ("IFNULL", coalesce),
];

/// What a translated plan calls, and SQL does not have.
pub(super) const INTERNAL: &[(&str, Bind)] = &[("REQUIRE_NOT_NULL", require_not_null)];

/// The rows in which a boolean operand has this value.
pub(super) fn rows_with(value: bool, operand: &Operand, rows: usize) -> BooleanBuffer {
    let Some(array) = operand.array.as_boolean_opt() else { return repeated(false, rows) };
    if operand.is_scalar {
        return repeated(array.is_valid(0) && array.value(0) == value, rows);
    }
    let matches = if value { array.values().clone() } else { !array.values() };
    match array.nulls() {
        Some(nulls) if nulls.null_count() > 0 => &matches & nulls.inner(),
        _ => matches,
    }
}

fn check_boolean<'a>(types: impl IntoIterator<Item = &'a SqlType>) -> Result<()> {
    match types.into_iter().all(|it| matches!(it.kind, TypeKind::Boolean | TypeKind::Null)) {
        true => Ok(()),
        false => Err(refuse("it works on booleans")),
    }
}

fn booleans(values: BooleanBuffer, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(BooleanArray::new(values, nulls))
}

/// `AND` or `OR`. An operand with the value `decisive` settles its row.
fn connective(call: &mut Call, decisive: bool) -> Result<Kernel> {
    call.arity(1..)?;
    check_boolean(call.types())?;
    if call.result().kind != TypeKind::Boolean {
        return Err(refuse("it gives a boolean"));
    }
    let kernel = lazy_kernel(move |operands, scope| {
        // The rows that are not settled, and those in which no operand has been null.
        let (mut open, mut known) = (None::<BooleanBuffer>, None::<NullBuffer>);
        for operand in operands {
            let evaluated = match &open {
                Some(open) if open.count_set_bits() == 0 => break,
                open => Evaluated::of(operand, scope, open.as_ref())?,
            };
            let unsettled = !&evaluated.rows_with(decisive, scope.rows);
            known = NullBuffer::union(known.as_ref(), evaluated.nulls(scope.rows).as_ref());
            open = Some(open.map_or(unsettled.clone(), |open| &open & &unsettled));
        }
        let open = open.unwrap_or_else(|| repeated(true, scope.rows));
        let nulls = known.map(|known| NullBuffer::new(known.inner() | &!&open));
        Ok(Operand::column(booleans(if decisive { !&open } else { open }, nulls)))
    });
    kernel.map(Kernel::total)
}

fn not(call: &mut Call) -> Result<Kernel> {
    call.arity(1..=1).and_then(|()| check_boolean(call.types()))?;
    kernel(|it| it.booleans(rows_with(false, it.get(0), it.rows()))).map(Kernel::total)
}

fn is(call: &mut Call, value: bool, is_negated: bool) -> Result<Kernel> {
    call.arity(1..=1).and_then(|()| check_boolean(call.types()))?;
    let kernel = kernel(move |it| {
        let rows = rows_with(value, it.get(0), it.rows());
        Ok(booleans(if is_negated { !&rows } else { rows }, None))
    });
    kernel.map(Kernel::total)
}

fn is_null(call: &mut Call, is_negated: bool) -> Result<Kernel> {
    call.arity(1..=1)?;
    let kernel = kernel(move |it| {
        let valid = it.nulls().map_or_else(|| repeated(true, it.rows()), NullBuffer::into_inner);
        Ok(booleans(if is_negated { valid } else { !&valid }, None))
    });
    kernel.map(Kernel::total)
}

/// Fails a row whose first operand is null, with the second as the cause.
fn require_not_null(call: &mut Call) -> Result<Kernel> {
    call.arity(2..=2)?;
    let cause = call.constant::<&str>(1).ok_or_else(|| refuse("it needs a message"))?.to_owned();
    kernel(move |it| match it.nulls().and_then(|nulls| nulls.iter().position(|valid| !valid)) {
        Some(row) => Err(fail(&cause).at_row(row)),
        None => it.booleans(repeated(true, it.rows())),
    })
}

/// The operands are conditions and values in turn, and last the value for all other rows.
fn case(call: &mut Call) -> Result<Kernel> {
    if call.len().is_multiple_of(2) {
        return Err(other_count());
    }
    check_boolean(call.types().step_by(2).take(call.len() / 2))?;
    for value in (1..call.len()).step_by(2).chain([call.len() - 1]) {
        call.wrap(value, "TRY_CAST", call.result())?;
    }
    let kernel = lazy_kernel(|operands, scope| {
        let (mut open, mut choices) = (repeated(true, scope.rows), Vec::new());
        for branch in operands.chunks(2) {
            let (chosen, value) = match branch {
                [condition, value] => {
                    let holds =
                        Evaluated::of(condition, scope, Some(&open))?.rows_with(true, scope.rows);
                    (&holds & &open, value)
                }
                _ => (open.clone(), &branch[0]),
            };
            if chosen.count_set_bits() > 0 {
                open = &open ^ &chosen;
                choices.push((Evaluated::of(value, scope, Some(&chosen))?, chosen));
                if open.count_set_bits() == 0 {
                    break;
                }
            }
        }
        merge(&choices, scope.rows)
    });
    kernel.map(Kernel::total)
}

fn coalesce(call: &mut Call) -> Result<Kernel> {
    call.arity(1..)?;
    call.unify(call.result())?;
    let kernel = kernel(|operands| {
        let rows = operands.rows();
        let (mut open, mut choices) = (repeated(true, rows), Vec::new());
        for index in 0..operands.len() {
            let evaluated = Evaluated { value: operands.get(index).clone(), only: None };
            let Some(nulls) = evaluated.nulls(rows).filter(|_| index + 1 < operands.len()) else {
                choices.push((evaluated, open));
                break;
            };
            let chosen = &open & nulls.inner();
            open = &open ^ &chosen;
            choices.push((evaluated, chosen));
        }
        merge(&choices, rows)?.into_column(rows)
    });
    kernel.map(Kernel::total)
}

/// An operand's values for at least the rows that reach it.
struct Evaluated {
    value: Operand,
    /// The rows that it has values for, unless it has one for every row.
    only: Option<BooleanBuffer>,
}

impl Evaluated {
    fn of(node: &Node, scope: &Scope, wanted: Option<&BooleanBuffer>) -> Result<Self> {
        let only = wanted.filter(|rows| !node.is_total && rows.count_set_bits() < scope.rows);
        let value = match only {
            Some(rows) => node.evaluate_where(scope, rows)?,
            None => node.evaluate(scope)?,
        };
        Ok(Self { only: only.filter(|_| !value.is_scalar).cloned(), value })
    }

    fn rows_with(&self, value: bool, rows: usize) -> BooleanBuffer {
        self.spread(rows_with(value, &self.value, rows))
    }

    fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        self.value.nulls(rows).map(|nulls| self.spread(nulls.into_inner()).into())
    }

    /// Moves a bit for each value to that value's row.
    fn spread(&self, bits: BooleanBuffer) -> BooleanBuffer {
        let Some(rows) = &self.only else { return bits };
        let mut spread = BooleanBufferBuilder::new(rows.len());
        spread.append_n(rows.len(), false);
        rows.set_indices().zip(&bits).for_each(|(row, bit)| spread.set_bit(row, bit));
        spread.finish()
    }
}

/// One column from operands, each with the rows that it gives. Together they give each row once.
fn merge(choices: &[(Evaluated, BooleanBuffer)], rows: usize) -> Result<Operand> {
    if let [(evaluated, _)] = choices {
        return Ok(evaluated.value.clone());
    }
    let mut places = vec![(0, 0); rows];
    for (source, (evaluated, chosen)) in choices.iter().enumerate() {
        for (position, row) in chosen.set_indices().enumerate() {
            places[row] = (
                source,
                evaluated.value.index(if evaluated.only.is_some() { position } else { row }),
            );
        }
    }
    let sources: Vec<&dyn Array> = choices.iter().map(|it| it.0.value.array.as_ref()).collect();
    Ok(Operand::column(interleave(&sources, &places)?))
}

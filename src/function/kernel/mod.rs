//! What a function is written with.
//!
//! A function is a [`Bind`]: it looks at a [`Call`] once, and refuses it or gives a [`Kernel`].
//! The kernel then turns the [`Operands`] of each batch into a column.
//!
//! Every column here is flat, and exactly of its type's [`SqlType::view_type`]. Text from a foreign
//! host need not be UTF-8, so it is read only through [`Value`] or as bytes.

mod columns;
mod output;
mod read;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::DataType;

pub(super) use super::bind::Call;
use super::node::{Node, Scope};
pub(super) use super::sql_type::{SqlType, TypeKind};
pub(super) use crate::error::Result;
use crate::error::{Error, Status};
pub(super) use columns::{Number, repeated, test, test_pairs};
pub(super) use output::{Output, primitive_array};
pub(super) use read::{Arguments, Reader, Value, native_values};

/// Makes the kernel of a call, or refuses the call.
pub(super) type Bind = fn(&mut Call) -> Result<Kernel>;

/// Why a call cannot run.
pub(super) fn refuse(reason: impl Into<String>) -> Error {
    Error::unsupported(reason)
}

pub(super) fn other_types() -> Error {
    refuse("it does not take operands of these types")
}

pub(super) fn other_result() -> Error {
    refuse("it does not give a result of this type")
}

pub(super) fn other_count() -> Error {
    refuse("it has a wrong number of operands")
}

/// Why a row has no value, where Flink throws.
#[cold]
pub(super) fn fail(cause: impl Into<String>) -> Error {
    Error::invalid_data(cause)
}

/// A kernel that needs all its operands, for all rows.
pub(super) fn kernel(
    run: impl Fn(&Operands) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Kernel::new(Run::Eager(Box::new(run))))
}

/// A kernel that decides which operands are evaluated, and for which rows.
pub(super) fn lazy_kernel(
    run: impl Fn(&[Node], &Scope) -> Result<Operand> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Kernel::new(Run::Lazy(Box::new(run))))
}

/// A function that is ready to run.
pub(super) struct Kernel {
    pub run: Run,
    pub is_total: bool,
    pub is_lenient: bool,
}

type Eager = dyn Fn(&Operands) -> Result<ArrayRef> + Send + Sync;
type Lazy = dyn Fn(&[Node], &Scope) -> Result<Operand> + Send + Sync;

pub(super) enum Run {
    Eager(Box<Eager>),
    Lazy(Box<Lazy>),
    /// Gives its first operand.
    Identity,
}

impl Kernel {
    fn new(run: Run) -> Self {
        Self { run, is_total: false, is_lenient: false }
    }

    /// Gives its first operand, which must have the result's Arrow type. It costs nothing.
    pub fn identity() -> Self {
        Self::new(Run::Identity)
    }

    /// Promises that it is cheap and never fails, so that it may run on rows that a guard keeps out.
    pub fn total(self) -> Self {
        Self { is_total: true, ..self }
    }

    /// Gives null for a row that fails in [`Operands::each_row`] and its kin.
    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }
}

/// A column, or one value that stands for every row.
#[derive(Clone)]
pub(super) struct Operand {
    pub array: ArrayRef,
    pub is_scalar: bool,
}

impl Operand {
    pub fn column(array: ArrayRef) -> Self {
        Self { array, is_scalar: false }
    }

    pub fn scalar(array: ArrayRef) -> Self {
        Self { array, is_scalar: true }
    }

    /// Where the value of `row` lies in the array.
    #[inline(always)]
    pub fn index(&self, row: usize) -> usize {
        if self.is_scalar { 0 } else { row }
    }

    pub fn into_column(self, rows: usize) -> Result<ArrayRef> {
        if !self.is_scalar || rows == 1 {
            return Ok(self.array);
        }
        crate::column::take_rows(&[self.array], &UInt32Array::from_value(0, rows))
            .map(|mut columns| columns.remove(0))
    }
}

/// The operands of a call for one batch.
pub(super) struct Operands<'a> {
    pub(super) values: &'a [Operand],
    pub(super) rows: usize,
    pub(super) now: i64,
    pub(super) result: &'a DataType,
    pub(super) is_lenient: bool,
}

impl<'a> Operands<'a> {
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// The processing time, in milliseconds.
    pub fn now(&self) -> i64 {
        self.now
    }

    pub fn result_type(&self) -> &'a DataType {
        self.result
    }

    pub fn get(&self, index: usize) -> &'a Operand {
        &self.values[index]
    }

    /// An operand with a value for each row.
    pub fn column(&self, index: usize) -> Result<ArrayRef> {
        self.present(index)?.clone().into_column(self.rows)
    }

    pub fn reader<T: Value<'a>>(&self, index: usize) -> Result<Reader<'a, T>> {
        Reader::new(self.present(index)?)
    }

    fn present(&self, index: usize) -> Result<&'a Operand> {
        self.values.get(index).ok_or_else(|| refuse("it has too few operands"))
    }

    /// Computes each row from its operands' values. A null operand gives null with no call, unless
    /// `compute` takes an `Option` there.
    #[inline]
    pub fn map<T: Arguments<'a>, R: Output>(
        &self,
        mut compute: impl FnMut(T) -> Result<Option<R>>,
    ) -> Result<ArrayRef> {
        let readers = T::readers(self)?;
        self.each_row(|row| T::read(&readers, row)?.map_or(Ok(None), &mut compute))
    }

    /// As [`Self::map`], for text that is written into an empty buffer. `false` gives null.
    #[inline]
    pub fn map_text<T: Arguments<'a>>(
        &self,
        mut write: impl FnMut(T, &mut String) -> Result<bool>,
    ) -> Result<ArrayRef> {
        let readers = T::readers(self)?;
        let (mut column, mut text) = (<&str>::builder(self.rows), String::new());
        for row in 0..self.rows {
            text.clear();
            let written = T::read(&readers, row).and_then(|values| {
                Ok(values.map_or(Ok(false), |it| write(it, &mut text))?.then_some(()))
            });
            <&str>::push(&mut column, self.settle(written, row)?.map(|()| text.as_str()))?;
        }
        <&str>::finish(column, self.result)
    }

    /// Computes each row from its number.
    #[inline]
    pub fn each_row<R: Output>(
        &self,
        mut compute: impl FnMut(usize) -> Result<Option<R>>,
    ) -> Result<ArrayRef> {
        let mut column = R::builder(self.rows);
        for row in 0..self.rows {
            R::push(&mut column, self.settle(compute(row), row)?)?;
        }
        R::finish(column, self.result)
    }

    #[inline(always)]
    fn settle<R>(&self, value: Result<Option<R>>, row: usize) -> Result<Option<R>> {
        value.or_else(|error| match self.is_lenient && error.status() == Status::InvalidData {
            true => Ok(None),
            false => Err(error.at_row(row)),
        })
    }
}

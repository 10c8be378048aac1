//! The elements of several operands in one array, so that a function works on their indexes alone
//! and its result is one gather.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray, UInt32Array};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;

use crate::column::take_rows;
use crate::error::Error;
use crate::function::compare::{Order, ordering};
use crate::function::kernel::*;

/// The most elements that the arrays or maps of one result may have together.
const MAX_ELEMENTS: usize = 1 << 27;

/// What an operand adds to a pool.
#[derive(Clone, Copy)]
pub(super) enum Contribution {
    Itself,
    Elements,
    Keys,
    Values,
}

struct Source {
    operand: Operand,
    /// Where its elements start in the pool.
    start: usize,
    /// `None` if it is one element itself.
    offsets: Option<OffsetBuffer<i32>>,
}

pub(super) struct Pool {
    pub elements: ArrayRef,
    sources: Vec<Source>,
}

fn check_count(elements: usize) -> Result<()> {
    match elements > MAX_ELEMENTS {
        true => Err(Error::limit_exceeded(format!("a column has over {MAX_ELEMENTS} elements"))),
        false => Ok(()),
    }
}

impl Pool {
    /// `contributions` has the index of each operand to take. They become the sources, in that order.
    pub fn new(
        operands: &Operands,
        contributions: impl IntoIterator<Item = (usize, Contribution)>,
    ) -> Result<Self> {
        let (mut sources, mut arrays, mut start) = (Vec::new(), Vec::new(), 0);
        for (index, contribution) in contributions {
            let operand = operands.values.get(index).ok_or_else(other_types)?;
            let array = &operand.array;
            let (elements, offsets) = match (contribution, array.as_list_opt(), array.as_map_opt())
            {
                (Contribution::Itself, ..) => (array, None),
                (Contribution::Elements, Some(list), _) => (list.values(), Some(list.offsets())),
                (Contribution::Keys, _, Some(map)) => (map.keys(), Some(map.offsets())),
                (Contribution::Values, _, Some(map)) => (map.values(), Some(map.offsets())),
                _ => return Err(other_types()),
            };
            sources.push(Source { operand: operand.clone(), start, offsets: offsets.cloned() });
            arrays.push(elements.as_ref());
            start += elements.len();
        }
        check_count(start)?;
        let elements = arrow_select::concat::concat(&arrays).map_err(|_| other_types())?;
        Ok(Self { elements, sources })
    }

    /// The elements that a source has in a row. `None` for an array or a map that is null.
    pub fn span(&self, source: usize, row: usize) -> Option<Range<usize>> {
        let Source { operand, start, offsets } = &self.sources[source];
        let at = operand.index(row);
        match offsets {
            None => Some(start + at..start + at + 1),
            Some(_) if operand.array.is_null(at) => None,
            Some(offsets) => Some(start + offsets[at] as usize..start + offsets[at + 1] as usize),
        }
    }

    /// The element of a source that is one itself.
    pub fn single(&self, source: usize, row: usize) -> usize {
        self.sources[source].start + self.sources[source].operand.index(row)
    }

    /// Adds the elements of all sources in a row. `None` if a source is null.
    pub fn extend(&self, row: usize, out: &mut Vec<usize>) -> Option<()> {
        (0..self.sources.len())
            .try_for_each(|source| self.span(source, row).map(|it| out.extend(it)))
    }

    pub fn is_null(&self, element: usize) -> bool {
        self.elements.is_null(element) || self.elements.data_type().is_null()
    }

    pub fn gather(&self, elements: impl Into<UInt32Array>) -> Result<ArrayRef> {
        Ok(take_rows(std::slice::from_ref(&self.elements), &elements.into())?.remove(0))
    }

    /// A column with one of the elements, or null, for each row.
    pub fn pick(
        &self,
        operands: &Operands,
        mut choose: impl FnMut(usize) -> Result<Option<usize>>,
    ) -> Result<ArrayRef> {
        let chosen = (0..operands.rows()).map(|row| match choose(row) {
            Ok(element) => Ok(element.map(|it| it as u32)),
            Err(error) => Err(error.at_row(row)),
        });
        let chosen = chosen.collect::<Result<UInt32Array>>()?;
        match chosen.null_count() == chosen.len() {
            true => Ok(arrow_array::new_null_array(self.elements.data_type(), chosen.len())),
            false => self.gather(chosen),
        }
    }

    /// A column of arrays. `fill` lists a row's elements, or gives `None` for a null array.
    pub fn arrays(
        &self,
        operands: &Operands,
        mut fill: impl FnMut(usize, &mut Vec<usize>) -> Result<Option<()>>,
    ) -> Result<ArrayRef> {
        let (mut all, mut elements) = (Vec::<u32>::new(), Vec::new());
        let rows = Rows::build(operands, |row| {
            elements.clear();
            let filled = fill(row, &mut elements)?;
            Ok(filled.map(|()| {
                all.extend(elements.iter().map(|it| *it as u32));
                all.len()
            }))
        })?;
        rows.into_arrays(self.gather(all)?, operands.result_type())
    }

    pub fn comparer(&self) -> Result<Comparer<'_>> {
        let floats = self.elements.data_type().is_floating().then(|| f64::values(&self.elements));
        let order = ordering(&self.elements, &self.elements)?;
        Ok(Comparer { pool: self, order, floats: floats.flatten(), tells_zeros_apart: false })
    }
}

/// Compares the elements of a pool.
pub(super) struct Comparer<'a> {
    pool: &'a Pool,
    order: Order<'a>,
    floats: Option<ScalarBuffer<f64>>,
    /// Whether -0.0 differs from 0.0, as it does where Flink hashes the elements.
    pub tells_zeros_apart: bool,
}

impl Comparer<'_> {
    /// A total order, with nulls first and NaN last.
    pub fn order(&self, left: usize, right: usize) -> Ordering {
        match self.float(left) == Some(0.0) && self.float(right) == Some(0.0) {
            true if !self.tells_zeros_apart => Ordering::Equal,
            _ => (self.order)(left, right),
        }
    }

    fn float(&self, element: usize) -> Option<f64> {
        self.floats.as_ref().filter(|_| !self.pool.is_null(element)).map(|it| it[element])
    }

    /// As SQL's operators compare, for which NaN has no order. But null equals null.
    pub fn compare(&self, left: usize, right: usize) -> Option<Ordering> {
        let is_nan = |element| self.float(element).is_some_and(f64::is_nan);
        (!is_nan(left) && !is_nan(right)).then(|| self.order(left, right))
    }

    pub fn equal(&self, left: usize, right: usize) -> bool {
        self.compare(left, right) == Some(Ordering::Equal)
    }

    /// Whether each of `elements` equals none before it.
    pub fn firsts(&self, elements: &[usize]) -> Vec<bool> {
        let mut places: Vec<_> = (0..elements.len()).collect();
        places.sort_by(|left, right| self.order(elements[*left], elements[*right]));
        let mut firsts = vec![true; elements.len()];
        for pair in places.windows(2) {
            firsts[pair[1]] = !self.equal(elements[pair[0]], elements[pair[1]]);
        }
        firsts
    }
}

pub(super) fn retain<T>(items: &mut Vec<T>, kept: impl IntoIterator<Item = bool>) {
    let mut kept = kept.into_iter();
    items.retain(|_| kept.next() == Some(true));
}

/// Which elements each row of a column of arrays or maps has.
pub(super) struct Rows {
    pub offsets: OffsetBuffer<i32>,
    pub nulls: Option<NullBuffer>,
}

impl Rows {
    /// `fill` adds a row's elements and gives how many there are now, or `None` for a null row.
    pub fn build(
        operands: &Operands,
        mut fill: impl FnMut(usize) -> Result<Option<usize>>,
    ) -> Result<Self> {
        let (mut offsets, mut nulls) = (vec![0], NullBufferBuilder::new(operands.rows()));
        for row in 0..operands.rows() {
            let end = fill(row).map_err(|error| error.at_row(row))?;
            check_count(end.unwrap_or(0))?;
            offsets.push(end.map_or(offsets[row], |end| end as i32));
            nulls.append(end.is_some());
        }
        Ok(Self { offsets: OffsetBuffer::new(offsets.into()), nulls: nulls.finish() })
    }

    pub fn into_arrays(self, elements: ArrayRef, of: &DataType) -> Result<ArrayRef> {
        let DataType::List(field) = of else { return Err(other_result()) };
        let arrays = ListArray::try_new(field.clone(), self.offsets, elements, self.nulls);
        Ok(Arc::new(arrays.map_err(|_| other_result())?))
    }

    pub fn into_maps(self, keys: ArrayRef, values: ArrayRef, of: &DataType) -> Result<ArrayRef> {
        let DataType::Map(field, _) = of else { return Err(other_result()) };
        let count = keys.len();
        let entries = into_rows(vec![keys, values], count, field.data_type())?;
        Ok(Arc::new(MapArray::try_new(field.clone(), self.offsets, entries, self.nulls, false)?))
    }
}

pub(super) fn into_rows(
    columns: Vec<ArrayRef>,
    count: usize,
    of: &DataType,
) -> Result<StructArray> {
    let DataType::Struct(fields) = of else { return Err(other_result()) };
    StructArray::try_new_with_length(fields.clone(), columns, None, count)
        .map_err(|_| other_result())
}

//! Reads a group from a snapshot of format version 1, whose frame `state/persist` describes.
//!
//! A group is the number of its rows, then these words for each aggregate function:
//!
//! - COUNT of a column: the count. It counted null unions, and keeps that count after a restore.
//! - SUM, $SUM0 or AVG of integers: the count and the sum.
//! - The same of floats: the count, the sum as a double, and 1 once a value has come.
//! - The same of decimals: the count, the low and the high half of the sum, and 1 if it overflowed.
//!
//! Then each column that a MIN, MAX or DISTINCT reads, in the order in which the spec first names them,
//! has `[value, count…]` and `[minimum, maximum]`. An extreme is there only if the spec has it and the
//! group has a value. Each value is a row of one column.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::counted::Current;
use crate::error::Result;
use crate::state::group::{Bag, Operand};
use crate::state::{Columns, Loader, OwnedRow, Reader, Row, Rows, Value, Values, damaged};

pub(super) struct GroupOfVersion1 {
    rows: Value<u64>,
    /// Where each sum lies among the plain values, and the name of its values if it is DISTINCT.
    sums: Vec<(Range<usize>, Option<String>)>,
    counted: Vec<CountedValues>,
    by_name: HashMap<String, usize>,
}

/// What a group had for MIN, MAX and DISTINCT on one operand.
pub(super) struct CountedValues {
    values: Columns,
    /// With whether it holds the extremes.
    pub bag: Option<(Bag, bool)>,
    /// The least and the greatest.
    pub extremes: [Option<Current>; 2],
}

impl GroupOfVersion1 {
    pub fn new(rows: Value<u64>) -> Self {
        Self { rows, sums: Vec::new(), counted: Vec::new(), by_name: HashMap::new() }
    }

    pub fn add_sum(&mut self, place: Range<usize>, distinct: Option<String>) {
        self.sums.push((place, distinct));
    }

    pub fn values(&mut self, name: &str, operand: &Operand) -> &mut CountedValues {
        let index = *self.by_name.entry(name.into()).or_insert_with(|| {
            self.counted.push(CountedValues {
                values: operand.values.clone(),
                bag: None,
                extremes: [None; 2],
            });
            self.counted.len() - 1
        });
        &mut self.counted[index]
    }

    /// `values` are zeros, in which those of the group are put together.
    pub fn read(
        &self,
        mut values: Box<Values>,
        reader: &mut Reader,
        loader: &mut Loader,
    ) -> Result<()> {
        values[self.rows] = reader.u64()?;
        if !(1..1 << 62).contains(&values[self.rows]) {
            return Err(damaged("a group has no valid count of rows"));
        }
        self.sums.iter().try_for_each(|(place, _)| reader.words(&mut values[place.clone()]))?;
        for (index, counted) in self.counted.iter().enumerate() {
            let present = counted.read(reader, loader)?;
            counted.extremes.iter().flatten().for_each(|extreme| values[extreme.present] = present);
            // That version counted null unions among the distinct values. Only COUNT takes unions.
            if counted.values.layout().has_unions() {
                let sums = self
                    .sums
                    .iter()
                    .filter(|(_, name)| name.as_ref().map(|it| self.by_name[it]) == Some(index));
                sums.for_each(|(place, _)| values[place.start] = present);
            }
        }
        loader.values(&values);
        Ok(())
    }
}

impl CountedValues {
    /// Returns how many values have a positive count.
    fn read(&self, reader: &mut Reader, loader: &mut Loader) -> Result<u64> {
        let (mut counts, mut extremes, layout) =
            (reader.section()?, reader.section()?, self.values.layout());
        let (mut present, mut buffer) = (0, Rows::default());
        let mut add = |row: Row, count: i64| {
            present += u64::from(count > 0);
            let bag = self
                .bag
                .filter(|_| !row.is_null())
                .ok_or_else(|| damaged("a counted value is null"))?;
            bag.0.load(loader, row, count)
        };
        // Values with null unions were told apart by their chosen field, and may be equal now.
        let mut with_unions = BTreeMap::<_, (OwnedRow, i64)>::new();
        // The first and the last value, if they stand for the extremes.
        let mut ends = [None, None];
        while !counts.is_empty() {
            let (row, count) = (layout.read(&mut counts, &mut buffer)?, counts.i64()?);
            if !(1..1 << 62).contains(&count.unsigned_abs()) {
                return Err(damaged("a counted value has no valid count"));
            }
            if !layout.has_unions() {
                add(row, count)?;
                if self.bag.is_some_and(|(_, holds_extremes)| holds_extremes) {
                    ends[0].get_or_insert_with(|| row.to_owned());
                    ends[1] = counts.is_empty().then(|| row.to_owned());
                }
            } else if !row.is_null() {
                let (_, sum) =
                    with_unions.entry(row.bytes_in_order()).or_insert_with(|| (row.to_owned(), 0));
                *sum = sum.wrapping_add(count);
            }
        }
        with_unions
            .into_values()
            .filter(|it| it.1 != 0)
            .try_for_each(|(row, count)| add(row.get(), count))?;
        if self.bag.is_none() {
            present = u64::from(!extremes.is_empty());
        }
        for (extreme, end) in self.extremes.iter().zip(ends).filter(|_| present > 0) {
            let Some(extreme) = extreme else { continue };
            let row = layout.read(&mut extremes, &mut buffer)?;
            if end.is_none_or(|end| end.get() != row) {
                loader.row(extreme.row, row)?;
            }
        }
        Ok(present)
    }
}

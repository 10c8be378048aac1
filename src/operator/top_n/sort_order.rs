//! Compares rows by the columns of an `ORDER BY`.

use std::cmp::Ordering;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::column::logical_name;
use crate::error::{Error, Result};
use crate::operator::spec::Setup;
use crate::state::{Order, Row, RowLayout, is_ordered};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct SortSpec {
    column: String,
    #[serde(default)]
    descending: bool,
    #[serde(default)]
    nulls_last: bool,
}

impl SortSpec {
    pub fn ascending(column: &str) -> Self {
        Self { column: column.into(), descending: false, nulls_last: false }
    }

    /// The index in the input of each column of a spec's `order_by`.
    pub fn columns(setup: &Setup, order_by: &[Self]) -> Result<Vec<usize>> {
        let column = |Self { column: name, .. }: &Self| {
            let column = setup.column(0, "order_by", name)?;
            let data_type = setup.inputs[0].field(column).data_type();
            if !is_ordered(data_type) {
                let cause =
                    format!("cannot sort by {}, which has no order", logical_name(data_type));
                return Err(Error::invalid_argument(cause).in_column(name).within("order_by"));
            }
            Ok(column)
        };
        order_by.iter().map(column).collect()
    }
}

struct SortColumn {
    /// Its place among the columns of a stored row.
    place: usize,
    order: Order,
    descending: bool,
    nulls_last: bool,
}

pub(in crate::operator) struct SortOrder {
    layout: RowLayout,
    columns: Vec<SortColumn>,
}

impl SortOrder {
    /// The order of rows with this `layout`. Each sort column comes with its index in the input. One
    /// that the layout lacks is a key column, and so the same in all rows that are compared.
    pub fn new<'a>(
        layout: &RowLayout,
        order_by: impl Iterator<Item = (&'a SortSpec, usize)>,
    ) -> Self {
        let stored = layout.columns().zip(layout.fields().enumerate());
        let stored: HashMap<_, _> = stored.collect();
        let columns = order_by.filter_map(|(&SortSpec { descending, nulls_last, .. }, column)| {
            let &(place, field) = stored.get(&column)?;
            Some(SortColumn { place, order: Order::of(field.data_type()), descending, nulls_last })
        });
        Self { layout: layout.clone(), columns: columns.collect() }
    }

    #[inline(always)]
    fn value<'a>(&'a self, column: &SortColumn, row: Row<'a>) -> Option<&'a [u8]> {
        self.layout.value(row, column.place)
    }

    /// A number that never falls as the rank rises. It comes from the first sort column alone.
    #[inline(always)]
    pub fn sort_key(&self, row: Row) -> u64 {
        let Some(column) = self.columns.first() else { return 0 };
        match self.value(column, row) {
            None if column.nulls_last => u64::MAX,
            None => 0,
            Some(value) if column.descending => !column.order.sort_key_in_sql(value),
            Some(value) => column.order.sort_key_in_sql(value),
        }
    }

    /// `Less` if `a` ranks before `b`.
    pub fn compare(&self, a: Row, b: Row) -> Ordering {
        let by_column = |column: &SortColumn| match (self.value(column, a), self.value(column, b)) {
            (Some(a), Some(b)) if column.descending => column.order.compare_in_sql(b, a),
            (Some(a), Some(b)) => column.order.compare_in_sql(a, b),
            (a, b) if column.nulls_last => a.is_none().cmp(&b.is_none()),
            (a, b) => a.is_some().cmp(&b.is_some()),
        };
        self.columns.iter().map(by_column).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

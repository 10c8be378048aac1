//! What every operator is built from, and the columns that its spec names.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use arrow_schema::SchemaRef;

use crate::column::{logical_name, same_logical_type};
use crate::error::{Error, Result};

pub(in crate::operator) struct Setup {
    /// The data columns of each input.
    pub inputs: Vec<SchemaRef>,
    /// The number of key groups.
    pub max_parallelism: u32,
    /// The key groups that the operator owns, if the spec says so.
    pub key_groups: Option<RangeInclusive<u16>>,
    pub spill_directory: Option<PathBuf>,
    /// The format version whose state the operator declares. An older one is only built to read a snapshot.
    pub version: u64,
    /// For each input of a join, the columns that its condition reads, unless that may be all.
    pub(super) condition_columns: [Option<Vec<usize>>; 2],
    /// For each input, the column of each name, or none if there are several.
    pub(super) columns: Vec<HashMap<String, Option<usize>>>,
}

impl Setup {
    /// The index in `input` of the column `name`, which the spec's `field` gave.
    pub fn column(&self, input: usize, field: &str, name: &str) -> Result<usize> {
        let cause = match self.columns[input].get(name) {
            Some(&Some(index)) => return Ok(index),
            Some(None) => format!("the input has more than one column '{name}'"),
            None => {
                let fields = self.inputs[input].fields();
                let known: Vec<_> =
                    fields.iter().take(50).map(|field| field.name().as_str()).collect();
                let more = if fields.len() > known.len() { ", …" } else { "" };
                format!("unknown column '{name}'; the input has [{}{more}]", known.join(", "))
            }
        };
        Err(Error::invalid_argument(cause).within(field))
    }

    /// As [`Self::column`], for each of `names`.
    pub fn columns(&self, input: usize, field: &str, names: &[String]) -> Result<Vec<usize>> {
        names.iter().map(|name| self.column(input, field, name)).collect()
    }

    /// The columns of `input` that are not among `keys`, and how many of them are among `leading`.
    /// Those come first.
    pub fn other_columns(
        &self,
        input: usize,
        keys: &[usize],
        leading: &[usize],
    ) -> (Vec<usize>, usize) {
        let mut is_leading = vec![Some(false); self.inputs[input].fields().len()];
        leading.iter().for_each(|&column| is_leading[column] = Some(true));
        keys.iter().for_each(|&column| is_leading[column] = None);
        let is_leading = &is_leading;
        let those = |wanted| {
            (0..is_leading.len()).filter(move |&column| is_leading[column] == Some(wanted))
        };
        (those(true).chain(those(false)).collect(), those(true).count())
    }

    /// The columns of one input that a join's condition gets.
    pub fn condition_columns(&self, input: usize) -> Vec<usize> {
        let all = || Vec::from_iter(0..self.inputs[input].fields().len());
        self.condition_columns[input].clone().unwrap_or_else(all)
    }

    /// The key columns of a join's two inputs, which must have the same types.
    pub fn join_keys(&self, left: &[String], right: &[String]) -> Result<[Vec<usize>; 2]> {
        let keys = [
            self.columns(0, "left_key_columns", left)?,
            self.columns(1, "right_key_columns", right)?,
        ];
        if left.len() != right.len() {
            let (left, right) = (left.len(), right.len());
            let cause =
                format!("left_key_columns has {left} columns, but right_key_columns has {right}");
            return Err(Error::invalid_argument(cause));
        }
        for (&left, &right) in keys[0].iter().zip(&keys[1]) {
            let (left, right) = (self.inputs[0].field(left), self.inputs[1].field(right));
            if !same_logical_type(left.data_type(), right.data_type()) {
                let [left, right] = [left, right]
                    .map(|f| format!("'{}' ({})", f.name(), logical_name(f.data_type())));
                return Err(Error::invalid_argument(format!(
                    "the key columns {left} and {right} differ in type"
                )));
            }
        }
        Ok(keys)
    }
}

pub(super) fn columns_by_name(schema: &SchemaRef) -> HashMap<String, Option<usize>> {
    let mut columns = HashMap::new();
    for (index, field) in schema.fields().iter().enumerate() {
        columns
            .entry(field.name().clone())
            .and_modify(|known| *known = None)
            .or_insert(Some(index));
    }
    columns
}

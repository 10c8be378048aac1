//! Checks that a record fits the input that it is pushed to.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{Fields, SchemaRef};

use super::Operator;
use crate::column::{logical_name, same_logical_type};
use crate::element::StreamRecord;
use crate::error::{Error, Result};

impl Operator {
    #[inline]
    pub(super) fn check_fit(&mut self, input: usize, schema: &SchemaRef) -> Result<()> {
        if Arc::ptr_eq(schema, &self.fitting[input]) {
            return Ok(());
        }
        let (declared, given) = (self.setup.inputs[input].fields(), schema.fields());
        if declared.len() != given.len() {
            let (declared, given) = (declared.len(), given.len());
            return Err(Error::invalid_data(format!(
                "the record has {given} data columns, but the schema of input {input} has {declared}"
            )));
        }
        check_order(declared, given, input)?;
        for (declared, given) in declared.iter().zip(given) {
            if !same_logical_type(declared.data_type(), given.data_type()) {
                let [wanted, given] = [declared, given].map(|f| logical_name(f.data_type()));
                let cause =
                    format!("the record has {given}, but the schema of input {input} has {wanted}");
                return Err(Error::invalid_data(cause).in_column(declared.name()));
            }
        }
        self.fitting[input] = schema.clone();
        Ok(())
    }
}

pub(in crate::operator) fn check_inserts_only(record: &StreamRecord) -> Result<()> {
    let Some(row) = record.kinds().first_non_insert(record.num_rows()) else { return Ok(()) };
    let cause = format!(
        "its input is \"append\", which takes only +I, but a {} came; use \"retract\"",
        record.kinds().get(row)
    );
    Err(Error::invalid_data(cause).at_row(row))
}

/// Columns are taken by their position, and a record may name them as it likes. But a declared name
/// in another place shows that its values would be taken for those of another column.
fn check_order(declared: &Fields, given: &Fields, input: usize) -> Result<()> {
    let misplaced = || declared.iter().zip(given).filter(|(a, b)| a.name() != b.name());
    let missed: HashSet<_> = misplaced().map(|(declared, _)| declared.name()).collect();
    let Some((declared, given)) = misplaced().find(|(_, given)| missed.contains(given.name()))
    else {
        return Ok(());
    };
    let (declared, given) = (declared.name(), given.name());
    let cause = format!(
        "the record has its columns in another order than the schema of input {input}: '{given}' \
         stands in the place of '{declared}'"
    );
    Err(Error::invalid_data(cause).with_detail("column", given))
}

//! What Flink fails a job for: a second row in SINGLE_VALUE, and in JSON_OBJECTAGG a key that is null or comes
//! twice.

use std::collections::HashMap;

use super::json::text;
use super::partial::values_in;
use crate::error::{Error, Result};
use crate::operator::keyed::{Check, KEY_CHARS};
use crate::state::group::Operand;
use crate::state::{InputRow, KeyRef, ListState, OwnedRow, Row};

/// The key of an entry of JSON_OBJECTAGG, which may be null. SINGLE_VALUE has the same for every row.
fn key_of<'a>(operand: &'a Operand, value: Row<'a>) -> Option<&'a [u8]> {
    match operand.values.layout() {
        layout if layout.fields().len() == 1 => Some(&[]),
        layout => layout.value(value, 0),
    }
}

#[cold]
pub(super) fn repeated(operand: &Operand, value: Row) -> Error {
    let cause = match key_of(operand, value).unwrap_or_default() {
        [] => "SINGLE_VALUE has got more than one row".into(),
        key => {
            let key = String::from_iter(String::from_utf8_lossy(text(key)).chars().take(KEY_CHARS));
            format!("JSON_OBJECTAGG has got the key '{key}' twice")
        }
    };
    Error::invalid_data(cause).in_column(operand.field().name())
}

#[cold]
pub(super) fn null_key(operand: &Operand) -> Error {
    Error::invalid_data("a key of JSON_OBJECTAGG must not be null")
        .in_column(operand.field().name())
}

/// Refuses a record that has such a row, for groups that are keys.
pub(super) struct UniqueCheck {
    operand: Operand,
    list: ListState,
    /// For each slice, group and key that the record has had so far, whether it is there.
    changed: HashMap<(i64, OwnedRow, Vec<u8>), bool>,
}

impl UniqueCheck {
    pub fn new(operand: Operand, list: ListState) -> Self {
        Self { operand, list, changed: HashMap::new() }
    }

    pub fn check(&mut self, Check { batch, slices, table, .. }: &mut Check) -> Result<()> {
        if batch.first_row == 0 {
            self.changed.clear();
        }
        for slice in *slices {
            for (row, stored) in table.rows_of_slice(slice) {
                self.check_row(row, stored)
                    .map_err(|it| it.at_row(batch.row_from(slice, row.index)))?;
            }
        }
        if batch.is_last_of_record() {
            self.changed = HashMap::new();
        }
        Ok(())
    }

    fn check_row(&mut self, row: InputRow, stored: KeyRef) -> Result<()> {
        let Self { operand, list, changed } = self;
        let mut apply = |value: Row, adds: bool| {
            let key = key_of(operand, value).ok_or_else(|| null_key(operand))?;
            let was_there =
                changed.insert((row.batch.slice(), row.key().to_owned(), key.to_vec()), adds);
            match adds && was_there.unwrap_or_else(|| stored.find(*list, value).is_some()) {
                true => Err(repeated(operand, value)),
                false => Ok(()),
            }
        };
        match &operand.partial {
            Some(intermediate) => values_in(operand, row.get(intermediate.columns()))
                .try_for_each(|(value, copies)| apply(value.get(), copies > 0)),
            None => operand.value(row).map_or(Ok(()), |value| apply(value, !row.retracts())),
        }
    }
}

//! What an operator says about itself: to a planner, to a monitor, and in an error about a row.

use serde::Serialize;
use serde_json::json;

use super::Operator;
use crate::element::StreamRecord;
use crate::error::{Error, Result};
use crate::operator::keyed::{KEY_CHARS, Keyed, with_key};
use crate::print;
use crate::state::Table;

/// What an operator's state holds, in memory and on disk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct StateSize {
    /// The rows of each input. A value of an aggregate call and a slice of a window count as rows too,
    /// and a key that has only numbers counts as one.
    pub rows: Vec<u64>,
    /// The key that has the most rows, as `[1, a]`, unless there is none or it is not UTF-8.
    pub largest_key: Option<String>,
    /// The rows of that key, of all inputs together.
    pub largest_key_rows: u64,
}

impl Operator {
    /// JSON for a planner: what each input must be, and what the output is. `rk_operator_describe` lists it.
    pub fn describe(&self) -> String {
        let description = &self.description;
        let columns = self.schema.fields().iter().zip(&description.origins).map(|(field, origin)| {
            json!({"name": field.name(), "input": origin.map(|it| it.input), "column": origin.map(|it| it.column)})
        });
        let described = json!({
            "operator": self.name,
            "stateful": self.logic.table().is_some(),
            "needs_time": self.logic.needs_time(),
            "makes_watermarks": self.logic.makes_watermarks(),
            "waits_for_watermarks": self.logic.keyed().is_some_and(Keyed::waits_for_watermarks),
            "partitions": self.logic.partitions(),
            "effect": self.effect,
            "inputs": description.inputs,
            "output": {
                "changelog": description.changelog,
                "unique_key": description.unique_key,
                "columns": columns.collect::<Vec<_>>(),
            },
        });
        described.to_string()
    }

    /// Each counter with its name. docs/operators.md says what they count.
    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        let table = self.logic.table();
        let of_table = table.map(Table::counters).unwrap_or_default();
        let mut counters = self.context.counters.named();
        counters.extend([
            ("keys", table.map_or(0, Table::key_count)),
            ("expired_keys", of_table.expired_keys),
            ("expired_rows", of_table.expired_rows),
            ("spilled_keys", of_table.spilled_keys),
            ("spilled_bytes", of_table.spilled_bytes),
            ("disk_bytes", table.map_or(0, Table::disk_bytes)),
        ]);
        counters
    }

    /// Counts the rows in the state. This reads all of it, so it takes about as long as a snapshot.
    pub fn measure_state(&self) -> Result<StateSize> {
        let rows = vec![0; self.description.inputs.len()];
        let mut size = StateSize { rows, largest_key: None, largest_key_rows: 0 };
        if let Some(table) = self.logic.table() {
            let census = table.census()?;
            size.rows.iter_mut().zip(census.rows).for_each(|(rows, counted)| *rows = counted);
            size.largest_key_rows = census.most_rows;
            let key = census.largest_key(table).ok().filter(|key| key.num_rows() > 0);
            size.largest_key = key.and_then(|key| {
                print::values(&key, &Vec::from_iter(0..key.num_columns()), 0, KEY_CHARS)
            });
        }
        Ok(size)
    }

    /// Adds to an error about a row of `record` that row's key, if the input has one.
    #[cold]
    pub(super) fn with_key(&self, error: Error, input: usize, record: &StreamRecord) -> Error {
        let columns = self.description.inputs[input].partition_keys.as_deref();
        with_key(error, columns.unwrap_or_default(), record)
    }
}

//! Writes kinds into an operation column, which makes the stream append-only.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int8Array, Int16Array, Int64Array, StringArray};
use arrow_schema::{DataType, Field, FieldRef};
use arrow_select::take::take;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::codes::{CodeChoice, Codes, KindName, System};
use crate::changelog::{ChangelogBatch, ROW_KIND_COLUMN, batch_of};
use crate::column::taken_bytes;
use crate::element::StreamRecord;
use crate::error::{Error, Result};
use crate::kind::{Kinds, RowKind};
use crate::operator::context::Context;
use crate::operator::description::{Changelog, Description, InputDescription, Origin};
use crate::operator::effect::{Effect, Rows};
use crate::operator::logic::{Built, Logic, PendingRecords, Progress};
use crate::operator::selection::{KeptRow, SelectedBatch, Selection, edit_schema};
use crate::operator::spec::{Setup, Spec};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct ToChangelogSpec {
    codes: Option<System>,
    column: Option<String>,
    /// The code of each kind: all strings or all integers. Null drops the row.
    mapping: Option<BTreeMap<KindName, Json>>,
}

impl Spec for ToChangelogSpec {
    fn build(&self, setup: &Setup) -> Result<Built> {
        let choice = CodeChoice::new(self.codes, self.mapping.as_ref())?;
        let name = self.column.as_deref().unwrap_or(choice.default_column());
        if name == ROW_KIND_COLUMN || setup.inputs[0].column_with_name(name).is_some() {
            return Err(
                Error::invalid_argument(format!("the name '{name}' is taken")).within("column")
            );
        }
        let codes = match choice {
            CodeChoice::System(system) => system_codes(system),
            CodeChoice::Own(mapping) => {
                own_codes(mapping).map_err(|error| error.within("mapping"))?
            }
        };
        let field = Arc::new(Field::new(name, codes.data_type().clone(), false));
        let output = edit_schema(&setup.inputs[0], |fields| fields.push(field.clone()));
        let description = Description {
            inputs: vec![InputDescription::any()],
            changelog: Changelog::Append,
            unique_key: None,
            origins: Origin::all(0, &setup.inputs[0]).chain([None]).collect(),
        };
        let logic = Box::new(ToChangelog { codes, field, pending: PendingRecords::default() });
        Ok(Built { logic, schema: output, description })
    }

    fn effect(&self) -> Effect {
        Effect::of(Rows::Unknown)
    }
}

fn system_codes(system: System) -> ArrayRef {
    match system.written() {
        Codes::Text(codes) => Arc::new(StringArray::from_iter_values(codes)),
        Codes::Integer(DataType::Int8, codes) => {
            Arc::new(Int8Array::from_iter_values(codes.map(|code| code as i8)))
        }
        Codes::Integer(DataType::Int16, codes) => {
            Arc::new(Int16Array::from_iter_values(codes.map(|code| code as i16)))
        }
        Codes::Integer(_, codes) => Arc::new(Int64Array::from_iter_values(codes)),
    }
}

fn own_codes(mapping: &BTreeMap<KindName, Json>) -> Result<ArrayRef> {
    if let Some(kind) = KindName::ALL.iter().find(|kind| !mapping.contains_key(kind)) {
        return Err(Error::invalid_argument(format!(
            "{} has no code; null drops its rows",
            json!(kind)
        )));
    }
    let all = |is: fn(&Json) -> bool| mapping.values().all(|code| code.is_null() || is(code));
    if all(Json::is_string) {
        Ok(Arc::new(mapping.values().map(Json::as_str).collect::<StringArray>()))
    } else if all(Json::is_i64) {
        Ok(Arc::new(mapping.values().map(Json::as_i64).collect::<Int64Array>()))
    } else {
        Err(Error::invalid_argument("the codes must be all strings or all integers"))
    }
}

struct ToChangelog {
    /// The code of each kind, in their order. Null drops the kind's rows.
    codes: ArrayRef,
    field: FieldRef,
    pending: PendingRecords,
}

impl ToChangelog {
    /// Refuses a bad record at once. Each step then builds one output record of at most `max_rows`.
    fn convert(
        &self,
        record: &StreamRecord,
        max_rows: usize,
    ) -> Result<impl Iterator<Item = Result<StreamRecord>> + Send + use<>> {
        let has_code = RowKind::ALL.map(|kind| self.codes.is_valid(kind as usize));
        let kept = (0..record.num_rows())
            .map(|row| KeptRow { row: row as u32, times: 1, kind: record.kinds().get(row) })
            .filter(|kept| has_code[kept.kind as usize]);
        let code_bytes = (0..self.codes.len()).map(|at| taken_bytes(&self.codes, at..at + 1, None));
        let columns = record.value().columns().to_vec();
        let batches =
            Selection::new(columns, kept.collect(), max_rows, code_bytes.max().unwrap_or(0));
        let schema =
            edit_schema(record.value().schema_ref(), |fields| fields.push(self.field.clone()));
        let (input, codes) = (record.clone(), self.codes.clone());
        Ok(batches.map(move |batch| {
            let SelectedBatch { mut columns, kinds } = batch?;
            let rows = kinds.len();
            columns.push(take(&codes, &Int8Array::from(kinds), None)?);
            let value = batch_of(schema.clone(), columns, rows)?;
            Ok(input.with_batch(ChangelogBatch::from_checked(value, Kinds::AppendOnly)))
        }))
    }
}

impl Logic for ToChangelog {
    fn process(&mut self, _: usize, record: &StreamRecord, context: &mut Context) -> Result<()> {
        self.pending = PendingRecords::new(self.convert(record, context.max_output_rows)?);
        Ok(())
    }

    fn resume(&mut self, context: &mut Context) -> Result<Progress> {
        self.pending.resume(context)
    }
}

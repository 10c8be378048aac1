//! Turns an operation column into kinds, and drops the column.

use std::collections::BTreeMap;

use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::codes::{CodeChoice, CodeTable, KindName, System};
use crate::changelog::{ChangelogBatch, batch_of};
use crate::column::{Column, Value, logical_name, value_type};
use crate::element::StreamRecord;
use crate::error::{Error, Result};
use crate::kind::{Kinds, RowKind};
use crate::operator::context::Context;
use crate::operator::description::{Changelog, Description, InputDescription, Origin};
use crate::operator::effect::{Effect, Rows};
use crate::operator::logic::{Built, Logic, PendingRecords, Progress};
use crate::operator::selection::{KeptRow, SelectedBatch, Selection, edit_schema};
use crate::operator::spec::{Setup, Spec};

/// How many more rows than it has the weights of one batch may stand for.
const MAX_REPEATED_ROWS: usize = 1 << 22;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct FromChangelogSpec {
    codes: Option<System>,
    column: Option<String>,
    /// The kind of each code. Null drops the row.
    mapping: Option<BTreeMap<String, Option<KindName>>>,
}

impl Spec for FromChangelogSpec {
    fn build(&self, setup: &Setup) -> Result<Built> {
        let choice = CodeChoice::new(self.codes, self.mapping.as_ref())?;
        let name = self.column.as_deref().unwrap_or(choice.default_column());
        let index = setup.column(0, "column", name)?;
        let data_type = setup.inputs[0].field(index).data_type();
        let wrong_type = |wanted: &str| {
            Error::invalid_argument(format!("is {}, but {wanted}", logical_name(data_type)))
                .in_column(name)
        };
        let form = Form::of(value_type(data_type))
            .ok_or_else(|| wrong_type("must hold strings, integers or booleans"))?;
        let table = match choice {
            CodeChoice::System(System::Weight) if form == Form::Signed => None,
            CodeChoice::System(System::Weight) => {
                return Err(wrong_type("weights are signed integers"));
            }
            CodeChoice::System(system) => Some(system.read()),
            CodeChoice::Own(mapping) => Some(own_table(mapping)),
        };
        if let Some((code, _)) = table.iter().flatten().find(|(code, _)| form.parse(code).is_none())
        {
            return Err(wrong_type(&format!("cannot hold the code '{code}'")));
        }
        let output = edit_schema(&setup.inputs[0], |fields| drop(fields.remove(index)));
        let mut origins: Vec<_> = Origin::all(0, &setup.inputs[0]).collect();
        origins.remove(index);
        // Only codes for a -U, or weights, make a changelog in which every update has one.
        let has = |kind| {
            table.as_ref().is_some_and(|table| table.iter().any(|code| code.1 == Some(kind)))
        };
        let is_upsert = has(RowKind::UpdateAfter) && !has(RowKind::UpdateBefore);
        let description = Description {
            inputs: vec![InputDescription {
                changelog: Changelog::Append,
                ..InputDescription::any()
            }],
            changelog: Changelog::of_updates(!is_upsert),
            unique_key: None,
            origins,
        };
        let pending = PendingRecords::default();
        let logic = Box::new(FromChangelog { name: name.to_owned(), index, form, table, pending });
        Ok(Built { logic, schema: output, description })
    }

    fn effect(&self) -> Effect {
        Effect::of(Rows::Unknown)
    }
}

fn own_table(mapping: &BTreeMap<String, Option<KindName>>) -> CodeTable {
    mapping.iter().map(|(code, name)| (code.clone(), name.map(KindName::kind))).collect()
}

/// How the column holds its codes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Text,
    Signed,
    Unsigned,
    Boolean,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Code<'a> {
    Text(&'a [u8]),
    Integer(i128),
    Boolean(bool),
}

impl Form {
    fn of(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Some(Self::Text),
            DataType::Boolean => Some(Self::Boolean),
            other if other.is_signed_integer() => Some(Self::Signed),
            other => other.is_unsigned_integer().then_some(Self::Unsigned),
        }
    }

    fn parse(self, text: &str) -> Option<Code<'_>> {
        match self {
            Self::Text => Some(Code::Text(text.as_bytes())),
            Self::Signed | Self::Unsigned => text.parse().ok().map(Code::Integer),
            Self::Boolean => text.parse().ok().map(Code::Boolean),
        }
    }

    /// `None` for a null.
    fn read(self, value: Value<'_>) -> Option<Code<'_>> {
        match value {
            Value::Bytes(text) => Some(Code::Text(text)),
            Value::Boolean(flag) => Some(Code::Boolean(flag)),
            Value::Fixed(bytes) => {
                let negative = self == Self::Signed && *bytes.last()? >= 0x80;
                let number = bytes
                    .iter()
                    .rfold(-i128::from(negative), |sum, byte| sum << 8 | i128::from(*byte));
                Some(Code::Integer(number))
            }
            _ => None,
        }
    }
}

struct FromChangelog {
    name: String,
    index: usize,
    form: Form,
    /// `None` if the column holds weights.
    table: Option<CodeTable>,
    pending: PendingRecords,
}

impl FromChangelog {
    /// Refuses a bad record at once. Each step then builds one output record of at most `max_rows`.
    fn convert(
        &self,
        record: &StreamRecord,
        max_rows: usize,
    ) -> Result<impl Iterator<Item = Result<StreamRecord>> + Send + use<>> {
        let length = record.num_rows();
        if let Some(row) = record.kinds().first_non_insert(length) {
            let kind = record.kinds().get(row);
            let cause = format!("the input must be append-only, but already has the kind {kind}");
            return Err(Error::invalid_data(cause).at_row(row));
        }
        let mut columns = record.value().columns().to_vec();
        let codes = columns.remove(self.index);
        let kept = Column::new(&codes)
            .and_then(|column| self.read(&column, length))
            .map_err(|error| error.in_column(&self.name))?;
        let schema =
            edit_schema(record.value().schema_ref(), |fields| drop(fields.remove(self.index)));
        let input = record.clone();
        Ok(Selection::new(columns, kept, max_rows, 0).map(move |batch| {
            let SelectedBatch { columns, kinds } = batch?;
            let value = batch_of(schema.clone(), columns, kinds.len())?;
            Ok(input.with_batch(ChangelogBatch::from_checked(value, Kinds::PerRow(kinds.into()))))
        }))
    }

    fn read(&self, column: &Column<'_>, length: usize) -> Result<Vec<KeptRow>> {
        let table: Vec<_> = self
            .table
            .iter()
            .flatten()
            .map(|(text, kind)| (self.form.parse(text), *kind))
            .collect();
        let (mut kept, mut total) = (Vec::with_capacity(length), 0);
        for row in 0..length {
            let code = self.form.read(column.get(row));
            let (kind, times) = match (code, table.iter().find(|(known, _)| *known == code)) {
                (_, Some((_, None))) => continue,
                (_, Some((_, Some(kind)))) => (*kind, 1),
                (Some(Code::Integer(weight)), None) if self.table.is_none() => {
                    let room = (length + MAX_REPEATED_ROWS).saturating_sub(total);
                    weigh(weight, room).map_err(|error| error.at_row(row))?
                }
                _ => return Err(self.unknown(code).at_row(row)),
            };
            if times > 0 {
                kept.push(KeptRow { row: row as u32, times: times as u32, kind });
                total += times;
            }
        }
        Ok(kept)
    }

    fn unknown(&self, code: Option<Code<'_>>) -> Error {
        let shown = match code {
            None => return Error::invalid_data("is null"),
            Some(Code::Text(text)) => String::from_utf8_lossy(text).chars().take(48).collect(),
            Some(Code::Integer(number)) => number.to_string(),
            Some(Code::Boolean(flag)) => flag.to_string(),
        };
        let known: Vec<_> = self.table.iter().flatten().map(|(text, _)| text.as_str()).collect();
        Error::invalid_data(format!("unknown code '{shown}'; expected one of {}", known.join(", ")))
    }
}

/// The kind of a weight, and how many rows it stands for, which must be at most `room`.
fn weigh(weight: i128, room: usize) -> Result<(RowKind, usize)> {
    if weight.unsigned_abs() > room as u128 {
        return Err(Error::limit_exceeded(format!(
            "with the weight {weight}, one batch repeats more than the limit of {MAX_REPEATED_ROWS} rows"
        )));
    }
    let kind = if weight < 0 { RowKind::Delete } else { RowKind::Insert };
    Ok((kind, weight.unsigned_abs() as usize))
}

impl Logic for FromChangelog {
    fn process(&mut self, _: usize, record: &StreamRecord, context: &mut Context) -> Result<()> {
        self.pending = PendingRecords::new(self.convert(record, context.max_output_rows)?);
        Ok(())
    }

    fn resume(&mut self, context: &mut Context) -> Result<Progress> {
        self.pending.resume(context)
    }
}

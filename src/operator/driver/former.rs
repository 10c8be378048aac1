//! Matches the description of an operator in a snapshot to the present operator.

use arrow_schema::{Schema, SchemaRef};
use serde_json::{Map, Value};

use super::persistence::Persistence;
use crate::column::{same_logical_type, value_type};
use crate::error::{Error, Result};
use crate::operator::column_changes::rename_in_spec;
use crate::operator::condition::SavedCondition;
use crate::operator::description::{Description, InputDescription};
use crate::operator::logic::Logic;
use crate::operator::saved_schema::{self, SavedSchema};
use crate::operator::spec::{self, Setup};
use crate::state::damaged;
use crate::state::persist::{Former, Frame, VERSION};

/// The operator that wrote the snapshots that are being restored, where it differs from this one.
pub(super) struct FormerOperator {
    description: Vec<u8>,
    version: u64,
    pub logic: Box<dyn Logic>,
    pub state: Former,
    /// Release 0.1 saved none.
    condition: Option<SavedCondition>,
}

impl Persistence {
    /// The condition of the piece that [`Self::find_former`] saw last, if it tells of one.
    pub fn saved_condition(&self) -> Option<SavedCondition> {
        let own = self.condition.as_ref()?;
        self.former.as_ref().map_or_else(|| Some(own.own()), |former| former.condition.clone())
    }

    /// Refuses the first of `names` that is not the same in `saved`.
    fn check_fields<'a>(
        &self,
        saved: &Map<String, Value>,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<()> {
        for name in names {
            let [saved, own] =
                [saved, &self.fields].map(|fields| fields.get(name).unwrap_or(&Value::Null));
            // A global aggregate keeps what one in a single phase does, but a local one keeps nothing.
            let may_change = name == "generate_update_before"
                || name.ends_with("state_ttl_ms")
                || name == "phase" && saved != "local" && own != "local";
            if saved != own && !may_change && !self.may_change.contains(&name) {
                let [saved, own] = [saved, own]
                    .map(|value| value.to_string().chars().take(200).collect::<String>());
                return Err(Error::invalid_data(format!(
                    "the snapshot is from another operator: its \"{name}\" is {saved}, not {own}"
                )));
            }
        }
        Ok(())
    }

    /// Builds the operator that wrote `frame`, unless this one could have or has no table.
    pub fn find_former(
        &mut self,
        frame: &Frame,
        setup: &Setup,
        logic: &dyn Logic,
        own: &Description,
    ) -> Result<()> {
        let wrote_it = |it: &FormerOperator| {
            (&it.description[..], it.version) == (frame.description, frame.version)
        };
        if self.former.as_ref().is_some_and(wrote_it) {
            return Ok(());
        }
        self.former = None;
        let is_alike = frame.version > 1 && frame.description == self.description.as_bytes();
        if is_alike && frame.version == VERSION {
            return Ok(());
        }
        let mut saved: Map<String, Value> = serde_json::from_slice(frame.description)
            .map_err(|_| damaged("its description is not JSON"))?;
        self.check_fields(&saved, ["operator", "max_parallelism", "phase"])?;
        let Some(table) = logic.table() else { return Ok(()) };
        let inputs = saved
            .remove("inputs")
            .and_then(|inputs| serde_json::from_value::<Vec<SavedSchema>>(inputs).ok());
        let inputs = inputs.filter(|inputs| inputs.len() == setup.inputs.len());
        let inputs = inputs.ok_or_else(|| damaged("its description has no valid inputs"))?;
        let read = |(mut saved, own): (SavedSchema, &SchemaRef)| {
            let names = if is_alike {
                Default::default()
            } else {
                self.column_changes.rename(&mut saved, own)?
            };
            Ok((saved_schema::read(saved, own)?, names))
        };
        let (inputs, names): (Vec<_>, Vec<_>) =
            inputs.into_iter().zip(&setup.inputs).map(read).collect::<Result<_>>()?;
        saved.iter_mut().for_each(|(field, value)| rename_in_spec(field, value, &names));
        let condition = saved.remove("condition").map(serde_json::from_value).transpose();
        let condition = condition.map_err(|_| damaged("its description has no valid condition"))?;
        // Only what describes the state may come from the snapshot, and certainly not a directory.
        saved.retain(|name, _| self.fields.contains_key(name));
        let former = spec::parse(saved, &inputs, frame.version)
            .map_err(|error| {
                damaged(&format!("its description is not that of an operator: {error}"))
            })?
            .configured;
        self.check_fields(&former.fields, former.fields.keys().map(String::as_str))?;
        let logic = former.built.logic;
        let old_table = logic.table().ok_or_else(|| damaged("its operator has no keys"))?;
        for ((old, new), input) in inputs.iter().zip(&setup.inputs).zip(&own.inputs) {
            self.column_changes.check_drops((old, old_table), (new, table))?;
            check_compared(old, new, input)?;
        }
        let state = Former::new(old_table, table)?;
        self.former = Some(FormerOperator {
            description: frame.description.to_vec(),
            version: frame.version,
            logic,
            state,
            condition,
        });
        Ok(())
    }
}

/// A struct's fields decide how its values are ordered and when they are equal, so they must stay
/// in a column that is compared.
fn check_compared(old: &Schema, new: &Schema, input: &InputDescription) -> Result<()> {
    let compared = input.compared_columns.iter().map(|&column| new.field(column));
    for new in compared.filter(|field| value_type(field.data_type()).is_nested()) {
        let name = new.name();
        if old
            .field_with_name(name)
            .is_ok_and(|old| !same_logical_type(old.data_type(), new.data_type()))
        {
            let cause = format!(
                "the column '{name}' has another nested type in the snapshot. That cannot change \
                 in a key, or in a column that an aggregate function reads"
            );
            return Err(Error::invalid_data(cause).with_detail("column", name));
        }
    }
    Ok(())
}

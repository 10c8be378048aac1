//! Columns that have been renamed or replaced since a snapshot. The two look alike, so the spec has
//! to say which it is.

use std::collections::{BTreeMap, HashMap, HashSet};

use arrow_schema::{FieldRef, Schema};
use serde_json::Value;

use super::saved_schema::{SavedSchema, quoted};
use crate::error::{Error, Result};
use crate::state::{Table, widens};

/// How the name of a spec's field ends if its values are names of input columns.
const COLUMN_FIELDS: [&str; 6] = ["column", "columns", "filter", "_key", "_time", "_window_end"];

/// The new name of each renamed column of one input.
pub(super) type NewNames = HashMap<String, String>;

pub(super) struct ColumnChanges {
    renamed: BTreeMap<String, String>,
    dropped: HashSet<String>,
}

impl ColumnChanges {
    pub fn new(renamed: BTreeMap<String, String>, dropped: Vec<String>) -> Result<Self> {
        let (dropped, mut taken) = (HashSet::from_iter(dropped), HashSet::new());
        for (old, new) in &renamed {
            let cause = if dropped.contains(old) {
                format!("'{old}' is in dropped_columns too")
            } else if renamed.contains_key(new) {
                format!("'{new}' is both an old and a new name")
            } else if !taken.insert(new) {
                format!("two columns have the new name '{new}'")
            } else {
                continue;
            };
            return Err(Error::invalid_argument(cause).within("renamed_columns"));
        }
        Ok(Self { renamed, dropped })
    }

    /// Gives the saved columns of one input their present names. A rename that the snapshot already
    /// has does nothing, so it may stay in the spec.
    pub fn rename(&self, saved: &mut SavedSchema, present: &Schema) -> Result<NewNames> {
        let before: HashSet<_> = saved.iter().map(|(name, _)| name).collect();
        let now: HashSet<_> = present.fields().iter().map(|field| field.name()).collect();
        let mut names = NewNames::new();
        for (old, new) in &self.renamed {
            if !before.contains(old) || !now.contains(new) {
                continue;
            }
            let cause = match (before.contains(new), now.contains(old)) {
                (false, false) => {
                    names.insert(old.clone(), new.clone());
                    continue;
                }
                (true, true) => continue,
                (true, false) => "the snapshot has both",
                (false, true) => "the input still has both",
            };
            let cause = format!("cannot rename the column '{old}' to '{new}', because {cause}");
            return Err(Error::invalid_data(cause).with_detail("column", old));
        }
        for (name, _) in saved {
            match name.starts_with('$') && !names.contains_key(name) {
                true => rename_arguments(name, &names),
                false => rename_one(name, &names),
            }
        }
        Ok(names)
    }

    /// Refuses a stored column that is gone while a new one has its place and its type. Its place is
    /// its index, or its position among the columns that have stayed.
    pub fn check_drops(
        &self,
        (old, old_table): (&Schema, &Table),
        (new, new_table): (&Schema, &Table),
    ) -> Result<()> {
        let added = lacking_in(new, old, new_table);
        for gone in lacking_in(old, new, old_table) {
            let name = gone.field.name();
            let takes_place = |new: &&Placed| {
                (new.index == gone.index || new.kept_before == gone.kept_before)
                    && widens(gone.field.data_type(), new.field.data_type())
                    && !self.dropped.contains(name)
            };
            let Some(new) = added.iter().find(takes_place) else { continue };
            let new = new.field.name();
            let cause = format!(
                "the column '{name}' is gone, and '{new}' has its place and type. Name '{name}' in \
                 renamed_columns to keep its values, or in dropped_columns to lose them"
            );
            return Err(Error::invalid_data(cause).with_detail("column", name));
        }
        Ok(())
    }
}

struct Placed<'a> {
    field: &'a FieldRef,
    index: usize,
    /// How many of the columns before it are in both schemas.
    kept_before: usize,
}

/// The columns of `schema` that `table` stores and `other` lacks.
fn lacking_in<'a>(schema: &'a Schema, other: &Schema, table: &Table) -> Vec<Placed<'a>> {
    let known: HashSet<_> = other.fields().iter().map(|field| field.name()).collect();
    let (stored, mut lacking, mut kept_before) = (table.stored_columns(), Vec::new(), 0);
    for (index, field) in schema.fields().iter().enumerate() {
        if known.contains(field.name()) {
            kept_before += 1;
        } else if stored.contains(field.name().as_str()) {
            lacking.push(Placed { field, index, kept_before });
        }
    }
    lacking
}

fn rename_one(name: &mut String, names: &NewNames) {
    if let Some(new) = names.get(name) {
        name.clone_from(new);
    }
}

/// A column between the phases of an aggregate is named after its call, as `$SUM(v)#0` is.
fn rename_arguments(call: &mut String, names: &NewNames) {
    for (old, new) in names {
        let (old, new) = (quoted(old), quoted(new));
        for (before, after) in [('(', ')'), ('(', ','), (' ', ')')] {
            *call =
                call.replace(&format!("{before}{old}{after}"), &format!("{before}{new}{after}"));
        }
    }
}

/// Renames the columns that the `field` of a saved spec names. `names` has an entry for each input.
pub(super) fn rename_in_spec(field: &str, value: &mut Value, names: &[NewNames]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename_in_spec(field, item, names)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(field, value)| rename_in_spec(field, value, names))
        }
        Value::String(name) if COLUMN_FIELDS.iter().any(|end| field.ends_with(end)) => {
            let input = usize::from(field.starts_with("right_"));
            names.get(input).into_iter().for_each(|names| rename_one(name, names));
        }
        _ => {}
    }
}

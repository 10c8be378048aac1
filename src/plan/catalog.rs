//! The tables that a compiled plan describes.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::job::{Column, Table};
use super::names::digest;
use crate::ROW_KIND_COLUMN;
use crate::error::{Error, Result};
use crate::function::SqlType;

/// A table as the plan describes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct CatalogTable {
    identifier: Option<String>,
    /// Flink leaves it out for a temporary table.
    pub resolved_table: Option<ResolvedTable>,
}

/// The catalog's other facts about a table are the connector's concern, or are nodes of the plan.
#[derive(Deserialize)]
pub(super) struct ResolvedTable {
    pub schema: TableSchema,
    #[serde(default)]
    options: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TableSchema {
    pub columns: Vec<TableColumn>,
    primary_key: Option<PrimaryKey>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TableColumn {
    pub name: String,
    /// Absent for a physical column.
    pub kind: Option<String>,
    #[serde(default)]
    pub data_type: Value,
}

#[derive(Deserialize)]
struct PrimaryKey {
    columns: Vec<String>,
}

impl CatalogTable {
    pub fn has_primary_key(&self) -> bool {
        self.resolved_table.as_ref().is_some_and(|table| table.schema.primary_key.is_some())
    }

    /// The places of the primary key's columns among `names`, or none if one is missing.
    pub fn key_among(&self, names: &[&str]) -> Vec<usize> {
        let key = self.resolved_table.iter().flat_map(|table| &table.schema.primary_key);
        let places: HashMap<_, _> = names.iter().copied().zip(0..).collect();
        let place = |name: &String| places.get(name.as_str()).copied();
        key.flat_map(|key| &key.columns).map(place).collect::<Option<_>>().unwrap_or_default()
    }

    pub fn physical_names(&self) -> Vec<&str> {
        let columns = self.resolved_table.iter().flat_map(|table| &table.schema.columns);
        columns.filter(|it| it.kind.is_none()).map(|it| it.name.as_str()).collect()
    }

    /// The table, of which these columns cross between the host and the job.
    pub fn with_columns(&self, fields: &[(String, SqlType)]) -> Result<Table> {
        let resolved = self.resolved_table.as_ref();
        let options = resolved.map(|table| table.options.clone()).unwrap_or_default();
        // A table that the Table API describes in place is known only by its options.
        let by_options =
            || format!("{}.anonymous", digest(options.iter().flat_map(<[_; 2]>::from)));
        let identifier = self.identifier.clone().unwrap_or_else(by_options);
        let mut names = HashSet::from([ROW_KIND_COLUMN]);
        if let Some((name, _)) =
            fields.iter().find(|(name, _)| name.contains('\0') || !names.insert(name))
        {
            return Err(Error::unsupported(format!("a column cannot have the name '{name}'")));
        }
        let columns = fields.iter().map(|(name, sql_type)| Column::typed(name.clone(), sql_type));
        let key = self.key_among(&Vec::from_iter(fields.iter().map(|(name, _)| name.as_str())));
        Ok(Table {
            name: last_name(&identifier),
            identifier,
            options,
            columns: columns.collect::<Result<_>>()?,
            primary_key: key.into_iter().map(|place| fields[place].0.clone()).collect(),
        })
    }
}

/// The last part of `` `catalog`.`database`.`table` ``, in which a backquote is doubled.
fn last_name(identifier: &str) -> String {
    let (mut name, mut is_quoted) = (String::new(), false);
    let mut characters = identifier.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '`' if is_quoted && characters.next_if_eq(&'`').is_some() => name.push('`'),
            '`' => is_quoted = !is_quoted,
            '.' if !is_quoted => name.clear(),
            other => name.push(other),
        }
    }
    name
}

//! What a job says of the rows of a node, an edge or a table.

use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{DataType, TimeUnit};
use serde::ser::{Error as _, SerializeMap};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::function::{SqlType, TimeAttribute};
use crate::operator;

/// The kinds of change that a stream has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Changelog {
    /// Only `+I`.
    Append,
    /// Every update has its `-U`.
    Retract,
    /// A row replaces the one with its key.
    Upsert,
}

impl Changelog {
    /// That of the rows of several streams together.
    pub(super) fn of_all(changelogs: impl IntoIterator<Item = Self>) -> Self {
        changelogs.into_iter().fold(Self::Append, |so_far, next| match (so_far, next) {
            (Self::Upsert, _) | (_, Self::Append) => so_far,
            _ => next,
        })
    }
}

impl From<Changelog> for operator::Changelog {
    fn from(changelog: Changelog) -> Self {
        match changelog {
            Changelog::Append => Self::Append,
            Changelog::Retract => Self::Retract,
            Changelog::Upsert => Self::Upsert,
        }
    }
}

/// What is known of the rows of a node or an edge. Its JSON also has the `time_columns`.
#[derive(Clone, Debug)]
pub struct Stream {
    /// The data columns, whose names all differ.
    pub columns: Vec<Column>,
    /// Its kinds of change.
    pub changelog: Changelog,
    /// Sets of columns that each identify a row, and whose changes are in order.
    pub upsert_keys: Vec<Vec<String>>,
}

impl Stream {
    /// The columns that Flink marks as event time.
    pub fn time_columns(&self) -> impl Iterator<Item = &str> {
        let marked = |column: &&Column| column.time_attribute() == Some(TimeAttribute::Rowtime);
        self.columns.iter().filter(marked).map(|column| column.name.as_str())
    }
}

impl Serialize for Stream {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("columns", &self.columns)?;
        map.serialize_entry("changelog", &self.changelog)?;
        map.serialize_entry("upsert_keys", &self.upsert_keys)?;
        map.serialize_entry("time_columns", &Vec::from_iter(self.time_columns()))?;
        map.end()
    }
}

/// A column of a stream or a table. Its JSON has the `name`, Flink's `type`, the `arrow` format with any
/// `children`, and the `precision` of its timestamps.
#[derive(Clone, Debug)]
pub struct Column {
    /// Within a job it tells where the values come from, so that a restore can match state by it.
    pub name: String,
    /// Its type in Arrow.
    pub data_type: DataType,
    /// Its type in Flink. The columns of a partial aggregate have none.
    pub sql_type: Option<SqlType>,
}

impl Column {
    pub(super) fn typed(name: String, sql_type: &SqlType) -> crate::Result<Self> {
        let data_type = sql_type.arrow_type().map_err(|error| error.in_column(&name))?;
        Ok(Self { name, data_type, sql_type: Some(sql_type.clone()) })
    }

    /// Whether Flink marks it as event time or processing time.
    pub fn time_attribute(&self) -> Option<TimeAttribute> {
        self.sql_type.as_ref().and_then(|sql_type| sql_type.time_attribute)
    }
}

impl Serialize for Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &self.name)?;
        if let Some(sql_type) = &self.sql_type {
            map.serialize_entry("type", &sql_type.to_string())?;
        }
        let schema = FFI_ArrowSchema::try_from(&self.data_type).map_err(S::Error::custom)?;
        map.serialize_entry("arrow", &formats(&schema))?;
        if let Some(precision) = finest_precision(&self.data_type) {
            map.serialize_entry("precision", &precision)?;
        }
        map.end()
    }
}

fn formats(schema: &FFI_ArrowSchema) -> Value {
    let mut json = json!({"format": schema.format()});
    if let Some(name) = schema.name() {
        json["name"] = name.into();
    }
    if schema.format().starts_with('+') {
        json["children"] = schema.children().map(formats).collect();
    }
    json
}

/// The most digits after the second that a timestamp within the type has.
fn finest_precision(data_type: &DataType) -> Option<u8> {
    match data_type {
        DataType::Timestamp(TimeUnit::Second, _) => Some(0),
        DataType::Timestamp(TimeUnit::Millisecond, _) => Some(3),
        DataType::Timestamp(TimeUnit::Microsecond, _) => Some(6),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => Some(9),
        DataType::List(child) | DataType::Map(child, _) => finest_precision(child.data_type()),
        DataType::Struct(fields) => {
            fields.iter().filter_map(|field| finest_precision(field.data_type())).max()
        }
        _ => None,
    }
}

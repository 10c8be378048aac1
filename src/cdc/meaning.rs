//! What a message's own schema says that each value is: Kafka Connect's envelope, an Avro schema,
//! or Canal's `mysqlType`.

use std::sync::Arc;

use arrow_schema::{DataType, Fields, TimeUnit};
use foldhash::HashMap;
use serde_json::Value as Json;

use super::names::FieldNames;
use super::reader::DataColumns;
use super::value::{TypeId, WireValue};

/// A plain tag makes the test for each value cheaper.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Meaning {
    /// No schema describes the value: the options decide.
    Unknown,
    /// A plain number, boolean or string.
    Plain,
    /// Canal's TIMESTAMP: an instant, as local time in a zone that the message does not name.
    InstantInLocalTime,
    /// A string that is text, and not a spelling of bytes.
    Characters,
    Bytes,
    /// Kafka Connect's bytes, which JSON has in base64 whatever the connector's settings are.
    Base64Bytes,
    /// The unscaled value, as big-endian bytes.
    Decimal {
        scale: i32,
    },
    /// Debezium's struct of a scale and an unscaled value.
    VariableScaleDecimal,
    /// Debezium's string of bits, as little-endian bytes.
    Bits {
        length: Option<usize>,
    },
    /// Canal's string of bits, as the number that they make.
    BitsAsNumber {
        length: Option<usize>,
    },
    Year,
    Days,
    Time(TimeUnit),
    Duration(TimeUnit),
    Timestamp(TimeUnit),
    /// ISO 8601 text that ends in `Z` although the value has no zone.
    IsoText,
    /// Avro's twelve bytes of months, days and milliseconds.
    AvroDuration,
    /// Sixteen bytes.
    Uuid,
    /// The position of a label, from 1. Some producers do not list the labels.
    Enum(Vec<String>),
    /// One bit for each label.
    Set(Vec<String>),
    /// A type that no column can be filled from, in words.
    Unreadable(&'static str),
}

impl Meaning {
    /// The meaning of a type that Kafka Connect or Debezium has given this name and parameters.
    pub fn of_connect_type(name: &str, parameters: &Json) -> Option<Self> {
        let packages = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."];
        let parameter = |name: &str| match &parameters[name] {
            Json::String(text) => text.parse::<i32>().ok(),
            other => other.as_i64().and_then(|number| number.try_into().ok()),
        };
        Some(match packages.iter().find_map(|package| name.strip_prefix(package))? {
            "Decimal" => parameter("scale")
                .map_or(Self::Unreadable("a decimal with no scale"), |scale| Self::Decimal {
                    scale,
                }),
            "VariableScaleDecimal" => Self::VariableScaleDecimal,
            "Bits" => Self::Bits { length: parameter("length").and_then(|it| it.try_into().ok()) },
            "Year" => Self::Year,
            "Date" => Self::Days,
            "Time" => Self::Time(TimeUnit::Millisecond),
            "MicroTime" => Self::Time(TimeUnit::Microsecond),
            "NanoTime" => Self::Time(TimeUnit::Nanosecond),
            "MicroDuration" => Self::Duration(TimeUnit::Microsecond),
            "NanoDuration" => Self::Duration(TimeUnit::Nanosecond),
            "Timestamp" => Self::Timestamp(TimeUnit::Millisecond),
            "MicroTimestamp" => Self::Timestamp(TimeUnit::Microsecond),
            "NanoTimestamp" => Self::Timestamp(TimeUnit::Nanosecond),
            "IsoDate" | "IsoTime" | "IsoTimestamp" => Self::IsoText,
            "Enum" | "EnumSet" | "Json" | "Xml" | "Uuid" | "Ltree" | "Interval" | "ZonedTime"
            | "ZonedTimestamp" => Self::Characters,
            _ => return None,
        })
    }

    /// Whether a value can be read without knowing more of its type.
    #[inline]
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Unknown | Self::Plain | Self::InstantInLocalTime)
    }

    /// Whether an integer stands for itself in an integer column, and text in a string column.
    #[inline]
    pub fn is_literal(&self) -> bool {
        self.is_plain() || matches!(self, Self::Characters)
    }
}

/// A type in a writer's schema.
pub trait WriterType<'a>: Copy {
    fn meaning(self) -> Meaning;

    /// A struct's fields.
    fn fields(self) -> Vec<(&'a str, Self)> {
        Vec::new()
    }

    /// The type of an array's items.
    fn items(self) -> Option<Self> {
        None
    }

    /// The types of a map's keys and values.
    fn keys_and_values(self) -> [Option<Self>; 2] {
        [None; 2]
    }

    /// A union's types, each under the number that its values carry.
    fn branches(self) -> Vec<(TypeId, Self)> {
        Vec::new()
    }

    /// The name that Kafka Connect has for the type, or else that of the encoding.
    fn name(self) -> &'a str {
        ""
    }
}

/// Whether Debezium sends null, and not its placeholder, for an unchanged large value of a Postgres
/// type. So it does for a lone `numeric`, but a large one has thousands of digits.
fn lacks_placeholder<'a>(written: impl WriterType<'a>) -> bool {
    /// Postgres moves no value of less than about 2 kB out of its row.
    const LEAST_LARGE_BITS: usize = 16_000;
    let short_name = |name: &'a str| name.rsplit('.').next().unwrap_or(name);
    match written.items().map(|item| short_name(item.name())) {
        Some("string" | "bytes" | "int" | "long" | "int32" | "int64") => false,
        Some("date" | "Date" | "Json" | "Uuid" | "") => false,
        Some(_) => true,
        None => match written.meaning() {
            Meaning::Bits { length } => length.is_some_and(|length| length >= LEAST_LARGE_BITS),
            _ => matches!(
                short_name(written.name()),
                "SparseDoubleVector" | "Geometry" | "Geography"
            ),
        },
    }
}

/// The meaning of one value and of those within it, in the order of the column's own children.
#[derive(Debug)]
pub struct Meanings {
    pub own: Meaning,
    children: Vec<Meanings>,
    /// Stand in for the children, if the value's type is a union.
    branches: Vec<(TypeId, Arc<Meanings>)>,
    /// Whether each child [is literal](Meaning::is_literal), which saves a row a test for each value.
    pub has_literal_children: bool,
    /// As [`lacks_placeholder`] says of a field's type.
    pub lacks_placeholder: bool,
}

pub static UNKNOWN: Meanings = Meanings::of_leaf(Meaning::Unknown);

impl Meanings {
    pub const fn of_leaf(own: Meaning) -> Self {
        Self {
            own,
            children: Vec::new(),
            branches: Vec::new(),
            has_literal_children: true,
            lacks_placeholder: false,
        }
    }

    fn of_nested(children: Vec<Self>) -> Self {
        let has_literal_children = children.iter().all(|child| child.own.is_literal());
        Self { children, has_literal_children, ..Self::of_leaf(Meaning::Plain) }
    }

    #[inline]
    pub fn child(&self, index: usize) -> &Self {
        self.children.get(index).unwrap_or(&UNKNOWN)
    }

    /// Those of the branch that an array or an object has taken, if its type is a union.
    #[inline]
    pub fn of_branch(&self, value: &WireValue<'_>) -> &Self {
        let (WireValue::Array(nested) | WireValue::Object(nested)) = value else { return self };
        self.branches.iter().find(|(id, _)| *id == nested.type_id).map_or(self, |(_, it)| it)
    }

    /// The meanings of the columns in a row that a writer describes with `members`.
    pub fn of_row<'a>(members: &[(&'a str, impl WriterType<'a>)], columns: &DataColumns) -> Self {
        MeaningFinder::new(columns).in_row(members, &columns.fields)
    }

    /// The same for the type of a whole message or key: a row, an array of rows, or a bare key.
    pub fn of_part<'a, T: WriterType<'a>>(written: T, columns: &'a DataColumns) -> Self {
        let holds_rows = |it: &T| !(it.fields().is_empty() && it.branches().is_empty());
        let row = written.items().filter(holds_rows).unwrap_or(written);
        match columns.lone_key_field() {
            Some(key) if !holds_rows(&row) && row.keys_and_values()[1].is_none() => {
                Self::of_row(&[(&*columns.names.in_order()[key], row)], columns)
            }
            _ => MeaningFinder::new(columns)
                .find(Some(row), &DataType::Struct(columns.fields.clone())),
        }
    }
}

/// Walks a writer's type beside a column's.
struct MeaningFinder {
    ignore_case: bool,
    /// By a union's branch and a column's address. Nested unions lead to each pair in many ways.
    found: HashMap<(TypeId, *const DataType), Arc<Meanings>>,
}

impl MeaningFinder {
    fn new(columns: &DataColumns) -> Self {
        Self { ignore_case: columns.ignore_case, found: HashMap::default() }
    }

    fn in_row<'a>(
        &mut self,
        members: &[(&'a str, impl WriterType<'a>)],
        fields: &Fields,
    ) -> Meanings {
        // Names that are ambiguous here are ambiguous in the row too, which is then refused.
        let names = FieldNames::new(fields, self.ignore_case).ok();
        let (types, _) = names.and_then(|names| names.select(members).ok()).unwrap_or_default();
        let children = types.into_iter().zip(fields).map(|(it, field)| Meanings {
            lacks_placeholder: it.is_some_and(lacks_placeholder),
            ..self.find(it, field.data_type())
        });
        Meanings::of_nested(children.collect())
    }

    fn find<'a>(&mut self, written: Option<impl WriterType<'a>>, column: &DataType) -> Meanings {
        let Some(written) = written else {
            return Meanings::of_leaf(Meaning::Unknown);
        };
        let mut meanings = match column {
            DataType::Struct(fields) => match written.keys_and_values() {
                [_, None] => self.in_row(&written.fields(), fields),
                [_, values] => Meanings::of_nested(
                    fields.iter().map(|it| self.find(values, it.data_type())).collect(),
                ),
            },
            DataType::List(item) | DataType::LargeList(item) => {
                Meanings::of_nested(vec![self.find(written.items(), item.data_type())])
            }
            DataType::Map(entries, _) => {
                let DataType::Struct(pair) = entries.data_type() else {
                    return Meanings::of_leaf(Meaning::Unknown);
                };
                let halves = entry_types(written).into_iter().zip(pair);
                Meanings::of_nested(
                    halves.map(|(it, half)| self.find(it, half.data_type())).collect(),
                )
            }
            _ => return Meanings::of_leaf(written.meaning()),
        };
        for (id, branch) in written.branches() {
            let key = (id, std::ptr::from_ref(column));
            if !self.found.contains_key(&key) {
                let found = self.find(Some(branch), column);
                self.found.insert(key, found.into());
            }
            meanings.branches.push((id, self.found[&key].clone()));
        }
        meanings
    }
}

/// The types of the keys and the values of a map, which may be written as an array of entries.
fn entry_types<'a, T: WriterType<'a>>(written: T) -> [Option<T>; 2] {
    let Some(entry) = written.items() else { return written.keys_and_values() };
    let members = entry.fields();
    ["key", "value"].map(|name| members.iter().find(|it| it.0 == name).map(|it| it.1))
}

//! Flink's logical types, and the Arrow type that holds each.

mod json;
mod text;

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, IntervalUnit, TimeUnit};

use crate::error::{Error, Result};

/// How deep a type may nest.
const MAX_DEPTH: usize = 32;

/// A type of Flink SQL. It is parsed from, and shown as, SQL text. Its serde form is that of a
/// compiled plan: text, or an object where text cannot express it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SqlType {
    /// What the values are.
    pub kind: TypeKind,
    /// Whether a value may be null.
    pub nullable: bool,
    /// Marks a timestamp by which windows and timers may go.
    pub time_attribute: Option<TimeAttribute>,
}

/// The time that a timestamp column stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimeAttribute {
    /// Event time, which watermarks follow.
    Rowtime,
    /// Processing time.
    Proctime,
}

/// A [`SqlType`] without its nullability. A number is a length, or a precision and a scale.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are SQL's")]
pub enum TypeKind {
    Null,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal(u8, u8),
    Char(u32),
    VarChar(u32),
    Binary(u32),
    VarBinary(u32),
    Date,
    Time(u8),
    Timestamp(u8),
    TimestampLtz(u8),
    /// Counts months, whatever fields its SQL names.
    YearMonthInterval,
    /// Counts milliseconds, whatever fields its SQL names.
    DayTimeInterval,
    Array(Box<SqlType>),
    Multiset(Box<SqlType>),
    Map(Box<SqlType>, Box<SqlType>),
    Row(Vec<(String, SqlType)>),
    /// The type of a unit or a flag.
    Symbol,
    /// The name of a type that has no values here, such as `RAW`.
    Other(String),
}

impl TypeKind {
    /// The length of a type that has no limit.
    pub const MAX_LENGTH: u32 = i32::MAX as u32;
    /// Text of any length.
    pub const STRING: Self = Self::VarChar(Self::MAX_LENGTH);
    /// Binary data of any length.
    pub const BYTES: Self = Self::VarBinary(Self::MAX_LENGTH);

    /// Refuses a length or a precision that Flink does not have.
    fn checked(self) -> Result<Self> {
        let is_valid = match self {
            Self::Decimal(precision, scale) => (1..=38).contains(&precision) && scale <= precision,
            Self::Char(n) | Self::VarChar(n) | Self::Binary(n) | Self::VarBinary(n) => {
                n <= Self::MAX_LENGTH
            }
            Self::Time(digits) | Self::Timestamp(digits) | Self::TimestampLtz(digits) => {
                digits <= 9
            }
            _ => true,
        };
        match is_valid {
            true => Ok(self),
            false => Err(Error::invalid_argument(format!("Flink has no type {self}"))),
        }
    }
}

impl From<TypeKind> for SqlType {
    fn from(kind: TypeKind) -> Self {
        Self { kind, nullable: true, time_attribute: None }
    }
}

impl SqlType {
    /// The same type without nulls.
    #[must_use]
    pub fn not_null(self) -> Self {
        Self { nullable: false, ..self }
    }

    /// The fields of a ROW. Other types have none.
    pub fn fields(&self) -> &[(String, SqlType)] {
        match &self.kind {
            TypeKind::Row(fields) => fields,
            _ => &[],
        }
    }

    /// The types of an array's elements, of a map's keys and values, or of a row's fields.
    pub(crate) fn children(&self) -> impl Iterator<Item = &Self> {
        static COUNT: SqlType =
            SqlType { kind: TypeKind::Int, nullable: false, time_attribute: None };
        let own: [Option<&SqlType>; 2] = match &self.kind {
            TypeKind::Array(item) => [Some(item), None],
            TypeKind::Multiset(item) => [Some(item), Some(&COUNT)],
            TypeKind::Map(key, value) => [Some(key), Some(value)],
            _ => [None; 2],
        };
        own.into_iter().flatten().chain(self.fields().iter().map(|(_, field)| field))
    }

    /// TINYINT, SMALLINT, INT or BIGINT.
    pub fn is_integer(&self) -> bool {
        use TypeKind::*;
        matches!(self.kind, TinyInt | SmallInt | Int | BigInt)
    }

    /// FLOAT or DOUBLE.
    pub fn is_float(&self) -> bool {
        matches!(self.kind, TypeKind::Float | TypeKind::Double)
    }

    /// DECIMAL.
    pub fn is_decimal(&self) -> bool {
        matches!(self.kind, TypeKind::Decimal(..))
    }

    /// An integer, a float or a decimal.
    pub fn is_numeric(&self) -> bool {
        self.is_integer() || self.is_float() || self.is_decimal()
    }

    /// CHAR or VARCHAR.
    pub fn is_text(&self) -> bool {
        matches!(self.kind, TypeKind::Char(_) | TypeKind::VarChar(_))
    }

    /// BINARY or VARBINARY.
    pub fn is_binary(&self) -> bool {
        matches!(self.kind, TypeKind::Binary(_) | TypeKind::VarBinary(_))
    }

    /// A date, a time, a timestamp or an interval.
    pub fn is_temporal(&self) -> bool {
        use TypeKind::*;
        matches!(
            self.kind,
            Date | Time(_) | Timestamp(_) | TimestampLtz(_) | YearMonthInterval | DayTimeInterval
        )
    }

    /// ARRAY, MULTISET, MAP or ROW.
    pub fn is_nested(&self) -> bool {
        use TypeKind::*;
        matches!(self.kind, Array(_) | Multiset(_) | Map(..) | Row(_))
    }

    /// How many of a timestamp's stored units make a second. For other types it is 1,000, as for
    /// the milliseconds of a time or an interval.
    pub fn units_per_second(&self) -> i64 {
        match self.kind {
            TypeKind::Timestamp(digits) | TypeKind::TimestampLtz(digits) => {
                1000_i64.pow(digits.min(9).div_ceil(3).into())
            }
            _ => 1000,
        }
    }

    /// The Arrow type of its values, with plain strings. All fields but a map's key are nullable.
    pub fn arrow_type(&self) -> Result<DataType> {
        self.with_strings(&DataType::Utf8, &DataType::Binary)
    }

    /// As [`Self::arrow_type`], with strings as views. Expressions give this type.
    pub fn view_type(&self) -> Result<DataType> {
        self.with_strings(&DataType::Utf8View, &DataType::BinaryView)
    }

    fn with_strings(&self, text: &DataType, binary: &DataType) -> Result<DataType> {
        let field = |name: &str, of: &SqlType| -> Result<Field> {
            Ok(Field::new(name, of.with_strings(text, binary)?, true))
        };
        let map = |key, value| -> Result<DataType> {
            let both = vec![field("key", key)?.with_nullable(false), field("value", value)?];
            Ok(DataType::Map(Arc::new(Field::new_struct("entries", both, false)), false))
        };
        let unit = |digits: u8| match digits {
            0 => TimeUnit::Second,
            1..=3 => TimeUnit::Millisecond,
            4..=6 => TimeUnit::Microsecond,
            _ => TimeUnit::Nanosecond,
        };
        Ok(match &self.kind {
            TypeKind::Null | TypeKind::Symbol => DataType::Null,
            TypeKind::Boolean => DataType::Boolean,
            TypeKind::TinyInt => DataType::Int8,
            TypeKind::SmallInt => DataType::Int16,
            TypeKind::Int => DataType::Int32,
            TypeKind::BigInt => DataType::Int64,
            TypeKind::Float => DataType::Float32,
            TypeKind::Double => DataType::Float64,
            TypeKind::Decimal(precision, scale) => {
                self.kind.clone().checked()?;
                DataType::Decimal128(*precision, *scale as i8)
            }
            TypeKind::Char(_) | TypeKind::VarChar(_) => text.clone(),
            TypeKind::Binary(_) | TypeKind::VarBinary(_) => binary.clone(),
            TypeKind::Date => DataType::Date32,
            TypeKind::Time(_) => DataType::Time32(TimeUnit::Millisecond),
            TypeKind::Timestamp(digits) => DataType::Timestamp(unit(*digits), None),
            TypeKind::TimestampLtz(digits) => {
                DataType::Timestamp(unit(*digits), Some("UTC".into()))
            }
            TypeKind::YearMonthInterval => DataType::Interval(IntervalUnit::YearMonth),
            TypeKind::DayTimeInterval => DataType::Duration(TimeUnit::Millisecond),
            TypeKind::Array(item) => DataType::List(Arc::new(field("item", item)?)),
            TypeKind::Multiset(item) => map(item, &TypeKind::Int.into())?,
            TypeKind::Map(key, value) => map(key, value)?,
            TypeKind::Row(fields) => DataType::Struct(
                fields.iter().map(|(name, of)| field(name, of)).collect::<Result<Fields>>()?,
            ),
            TypeKind::Other(name) => {
                return Err(Error::unsupported(format!("the type {name} is not supported")));
            }
        })
    }
}

fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Error::limit_exceeded(format!("a type nests more than {MAX_DEPTH} deep")));
    }
    Ok(())
}

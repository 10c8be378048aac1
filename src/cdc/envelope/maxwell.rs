//! Maxwell's messages, each with one row. Flink and SeaTunnel write them too.

use arrow_schema::TimeUnit;

use super::filter::TableFilter;
use super::outcome::MessageOutcome;
use crate::cdc::columns::{MessageContext, MessageFacts, MetadataKeys, MetadataType, PendingTable};
use crate::cdc::fault::Decoded;
use crate::cdc::names::Matching;
use crate::cdc::options::DecoderSpec;
use crate::cdc::reader::{Destination, Envelope, EnvelopeReader, RowImage};
use crate::cdc::value::WireValue;
use crate::error::Result;
use crate::kind::RowKind;

pub const METADATA: &MetadataKeys = &[
    ("database", MetadataType::Text),
    ("table", MetadataType::Text),
    ("primary-key-columns", MetadataType::List),
    ("ingestion-timestamp", MetadataType::Instant(TimeUnit::Second)),
];

/// The types of message that hold a row.
const KINDS: [(&str, RowKind); 4] = [
    ("insert", RowKind::Insert),
    ("update", RowKind::UpdateAfter),
    ("delete", RowKind::Delete),
    ("bootstrap-insert", RowKind::Insert),
];

const WITHOUT_ROWS: [&str; 9] = [
    "bootstrap-start",
    "bootstrap-complete",
    "database-create",
    "database-alter",
    "database-drop",
    "table-create",
    "table-alter",
    "table-drop",
    "heartbeat",
];

/// As seconds this lies in the year 5138, and as milliseconds in 1973.
const LEAST_MILLISECONDS: i64 = 100_000_000_000;

pub struct Maxwell {
    filter: TableFilter<2>,
}

#[derive(Default)]
struct MaxwellMessage<'a> {
    data: RowImage<'a>,
    old: RowImage<'a>,
    operation: WireValue<'a>,
    /// In the order of `METADATA`.
    metadata: [WireValue<'a>; 4],
}

impl<'a> Envelope<'a> for MaxwellMessage<'a> {
    #[inline]
    fn member(&mut self, name: &str) -> Destination<'_, 'a> {
        Destination::Value(match name {
            "data" => return Destination::Row(&mut self.data),
            "old" => return Destination::Row(&mut self.old),
            "type" => &mut self.operation,
            "database" => &mut self.metadata[0],
            "table" => &mut self.metadata[1],
            // The second is for Maxwell's `output_naming_strategy`.
            "primary_key_columns" | "primaryKeyColumns" => &mut self.metadata[2],
            "ts" => &mut self.metadata[3],
            _ => return Destination::Nowhere,
        })
    }
}

impl Maxwell {
    pub fn new(spec: &mut DecoderSpec) -> Result<Self> {
        let parts = [("database.include", "database"), ("table.include", "table")];
        Ok(Self { filter: TableFilter::new(spec, parts)? })
    }

    pub fn read(
        &mut self,
        reader: &mut impl EnvelopeReader,
        bytes: &[u8],
        table: &mut PendingTable,
        context: &mut MessageContext<'_>,
    ) -> Decoded<MessageOutcome> {
        let mut message = MaxwellMessage::default();
        if reader.read_envelope(bytes, &mut message)?.is_none() {
            return Ok(MessageOutcome::Tombstone);
        }
        let MaxwellMessage { data, old, operation, metadata } = &mut message;
        let name = operation.text()?;
        // SeaTunnel has written the types in upper case.
        let is = |wanted: &str| name.eq_ignore_ascii_case(wanted);
        let kind = KINDS.into_iter().find_map(|(name, kind)| is(name).then_some(kind));
        match self.filter.includes([&metadata[0], &metadata[1]]) {
            Ok(false) => return Ok(MessageOutcome::Filtered),
            _ if kind.is_none() && WITHOUT_ROWS.into_iter().any(is) => {
                return Ok(MessageOutcome::NoRows);
            }
            included => included?,
        };
        let Some(kind) = kind else {
            let wanted = "one of Maxwell's types, such as insert, update or delete";
            return Err(operation.is_not(wanted).within("type"));
        };
        // SeaTunnel's `ts` counts milliseconds, where Maxwell's counts seconds.
        if let WireValue::Integer(time @ LEAST_MILLISECONDS..) = &mut metadata[3] {
            *time /= 1000;
        }
        let is_new_table = self.filter.check_table(&metadata[..2])?;
        let facts = MessageFacts { metadata, ..MessageFacts::default() };
        if kind == RowKind::UpdateAfter {
            update(old, data, &facts, table, context)?;
        } else {
            table.append(kind, table.row_in("data", data, context)?, &facts, context)?;
        }
        if is_new_table {
            self.filter.remember(&metadata[..2]);
        }
        Ok(MessageOutcome::Rows)
    }
}

fn update<'a>(
    old: &mut RowImage<'a>,
    data: &mut RowImage<'a>,
    facts: &MessageFacts<'_>,
    table: &mut PendingTable,
    context: &mut MessageContext<'_>,
) -> Decoded<()> {
    let WireValue::Object(old_row) = old.whole else {
        return Err(old.whole.is_not("an object that holds a row").within("old"));
    };
    table.row_in("data", data, context)?;
    if data.matching == Matching::IgnoringCase {
        let read = table.data_columns.names.read_as(data.matching, old_row, &mut old.values);
        read.map_err(|fault| fault.within("old"))?;
    }
    table.append_update(old, data, facts, context)
}

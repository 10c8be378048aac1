//! Canal's flat messages, each with the rows of one statement. TiCDC, Alibaba DTS, Flink, Flink CDC
//! and SeaTunnel write them too.

use arrow_schema::TimeUnit;
use smallvec::SmallVec;

use super::filter::TableFilter;
use super::mysql_type;
use super::outcome::{MessageOutcome, truncate};
use crate::cdc::columns::{MessageContext, MessageFacts, MetadataKeys, MetadataType, PendingTable};
use crate::cdc::fault::{Decoded, Fault};
use crate::cdc::meaning::{Meanings, UNKNOWN};
use crate::cdc::options::{BinaryEncoding, DecoderSpec};
use crate::cdc::reader::{DataColumns, Destination, Envelope, EnvelopeReader, RowImage};
use crate::cdc::recent_schemas::RecentSchemas;
use crate::cdc::value::{Nested, WireValue};
use crate::error::Result;
use crate::kind::RowKind;

pub const METADATA: &MetadataKeys = &[
    ("database", MetadataType::Text),
    ("table", MetadataType::Text),
    ("sql-type", MetadataType::Map),
    ("pk-names", MetadataType::List),
    ("ingestion-timestamp", MetadataType::Instant(TimeUnit::Millisecond)),
    ("event-timestamp", MetadataType::Instant(TimeUnit::Millisecond)),
];

/// The types of message that hold rows. Alibaba DTS writes `INIT` for the rows of its first copy.
const KINDS: [(&str, RowKind); 4] = [
    ("INSERT", RowKind::Insert),
    ("UPDATE", RowKind::UpdateAfter),
    ("DELETE", RowKind::Delete),
    ("INIT", RowKind::Insert),
];

/// The types of message that hold no row, even where `isDdl` does not say so.
const WITHOUT_ROWS: [&str; 13] = [
    "CREATE",
    "ALTER",
    "ERASE",
    "RENAME",
    "CINDEX",
    "DINDEX",
    "QUERY",
    "GTID",
    "XACOMMIT",
    "XAROLLBACK",
    "MHEARTBEAT",
    "DDL",
    "TIDB_WATERMARK",
];

pub struct Canal {
    filter: TableFilter<2>,
    skip_truncates: bool,
    types: RecentSchemas,
}

#[derive(Default)]
struct CanalMessage<'a> {
    data: WireValue<'a>,
    old: WireValue<'a>,
    operation: WireValue<'a>,
    is_ddl: WireValue<'a>,
    mysql_type: WireValue<'a>,
    tidb: WireValue<'a>,
    /// In the order of `METADATA`.
    metadata: [WireValue<'a>; 6],
}

impl<'a> Envelope<'a> for CanalMessage<'a> {
    #[inline]
    fn member(&mut self, name: &str) -> Destination<'_, 'a> {
        Destination::Value(match name {
            "data" => &mut self.data,
            "old" => &mut self.old,
            "type" => &mut self.operation,
            "isDdl" => &mut self.is_ddl,
            "mysqlType" => &mut self.mysql_type,
            "_tidb" => &mut self.tidb,
            "database" => &mut self.metadata[0],
            "table" => &mut self.metadata[1],
            "sqlType" => &mut self.metadata[2],
            "pkNames" => &mut self.metadata[3],
            "ts" => &mut self.metadata[4],
            "es" => &mut self.metadata[5],
            _ => return Destination::Nowhere,
        })
    }
}

impl CanalMessage<'_> {
    /// Canal and TiCDC write a character for each byte. Flink, Flink CDC and SeaTunnel write base64,
    /// and none of these members.
    fn has_latin1_bytes(&self) -> bool {
        let [_, _, sql_type, _, _, event_time] = &self.metadata;
        [&self.is_ddl, &self.mysql_type, sql_type, event_time].iter().any(|it| !it.is_missing())
    }

    /// TiCDC can send only the key of a row that is too large for the broker.
    fn check_is_whole(&self) -> Decoded<()> {
        let [only_key, location] = self.tidb.pick(["onlyHandleKey", "claimCheckLocation"])?;
        let member = match (only_key, location) {
            (WireValue::Boolean(true), _) => "onlyHandleKey",
            (_, WireValue::Missing | WireValue::Null | WireValue::Text("")) => return Ok(()),
            _ => "claimCheckLocation",
        };
        let cause = "says that TiCDC has cut the row down to its key; set its \
                     large-message-handle-option to none and raise max-message-bytes, or push the \
                     whole message from the claim-check storage";
        Err(Fault::new(cause).within(member))
    }
}

impl Canal {
    pub fn new(spec: &mut DecoderSpec) -> Result<Self> {
        let parts = [("database.include", "database"), ("table.include", "table")];
        Ok(Self {
            filter: TableFilter::new(spec, parts)?,
            skip_truncates: spec.switch("truncate", "error", "skip")?,
            types: RecentSchemas::default(),
        })
    }

    pub fn read(
        &mut self,
        reader: &mut impl EnvelopeReader,
        bytes: &[u8],
        table: &mut PendingTable,
        context: &mut MessageContext<'_>,
    ) -> Decoded<MessageOutcome> {
        let mut message = CanalMessage::default();
        if reader.read_envelope(bytes, &mut message)?.is_none() {
            return Ok(MessageOutcome::Tombstone);
        }
        let operation = message.operation.text()?;
        let is = |name: &str| operation.eq_ignore_ascii_case(name);
        let kind = KINDS.into_iter().find_map(|(name, kind)| is(name).then_some(kind));
        let holds_no_row = kind.is_none()
            && !is("TRUNCATE")
            && (matches!(message.is_ddl, WireValue::Boolean(true))
                || WITHOUT_ROWS.into_iter().any(is));
        match self.filter.includes([&message.metadata[0], &message.metadata[1]]) {
            Ok(false) => return Ok(MessageOutcome::Filtered),
            _ if holds_no_row => return Ok(MessageOutcome::NoRows),
            included => included?,
        };
        let Some(kind) = kind else {
            if is("TRUNCATE") {
                return truncate(self.skip_truncates, "empty the table with DELETE");
            }
            let wanted = "one of Canal's types, such as INSERT, UPDATE or DELETE";
            return Err(message.operation.is_not(wanted).within("type"));
        };
        let is_new_table = self.filter.check_table(&message.metadata[..2])?;
        message.check_is_whole().map_err(|fault| fault.within("_tidb"))?;
        if message.has_latin1_bytes() && context.options.binary_encoding.is_none() {
            context.binary_encoding = BinaryEncoding::Latin1;
        }
        let meanings = self.meanings(&message.mysql_type, &table.data_columns);
        let meanings = meanings.map_err(|fault| fault.within("mysqlType"))?;
        append_rows(kind, &message, meanings, table, context)?;
        if is_new_table {
            self.filter.remember(&message.metadata[..2]);
        }
        Ok(MessageOutcome::Rows)
    }

    fn meanings(&mut self, types: &WireValue<'_>, columns: &DataColumns) -> Decoded<&Meanings> {
        let WireValue::Object(types) = *types else {
            return Ok(&UNKNOWN);
        };
        let index = match self.types.find(types.bytes) {
            Some((index, _)) => index,
            None => self.types.add(types.bytes, mysql_type::meanings(types, columns)?),
        };
        Ok(self.types.meanings(index))
    }
}

fn append_rows<'a>(
    kind: RowKind,
    message: &CanalMessage<'a>,
    meanings: &'a Meanings,
    table: &mut PendingTable,
    context: &mut MessageContext<'_>,
) -> Decoded<()> {
    let facts = MessageFacts { metadata: &message.metadata, ..MessageFacts::default() };
    // Alibaba DTS has put a deleted row in `old`.
    let (member, rows) = match kind {
        RowKind::Delete if message.data.is_null() && !message.old.is_null() => ("old", message.old),
        _ => ("data", message.data),
    };
    let within_old = |fault: Fault| fault.within("old");
    let mut old_rows = SmallVec::<[_; 4]>::new();
    if kind == RowKind::UpdateAfter {
        let collect = |_, row: WireValue<'a>| {
            old_rows.push(row.object()?);
            context.admit(size_of::<Nested<'_>>())
        };
        message.old.array().and_then(|old| old.for_each(collect)).map_err(within_old)?;
    }
    let mut old_rows = old_rows.iter();
    let (mut data, mut old) = (RowImage { meanings, ..RowImage::default() }, RowImage::default());
    rows.array().map_err(|fault| fault.within(member))?.for_each(|_, row| {
        let names = &table.data_columns.names;
        data.whole = row;
        let matching = row.object().and_then(|object| names.read(object, &mut data.values));
        data.matching = matching.map_err(|fault| fault.within(member))?;
        let row = table.row_in(member, &mut data, context)?;
        if kind != RowKind::UpdateAfter {
            return table.append(kind, row, &facts, context);
        }
        let old_row = old_rows.next().ok_or_else(|| Fault::new("has fewer rows than 'data'"));
        old_row
            .and_then(|row| names.read_as(data.matching, *row, &mut old.values))
            .map_err(within_old)?;
        table.append_update(&mut old, &data, &facts, context)
    })
}

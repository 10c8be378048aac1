//! Debezium's change events. TiCDC, Flink and Flink CDC write them too.

use arrow_schema::TimeUnit;

use super::filter::TableFilter;
use super::outcome::{MessageOutcome, truncate};
use super::upserts::Upserts;
use crate::cdc::columns::{
    MessageContext, MessageFacts, MessageRow, MetadataKeys, MetadataType, PendingTable,
    Placeholder, not_whole,
};
use crate::cdc::fault::{Decoded, Fault};
use crate::cdc::options::{DecoderSpec, Encoding};
use crate::cdc::reader::{Destination, Envelope, EnvelopeReader, MessageKey, RowImage, Source};
use crate::cdc::value::WireValue;
use crate::error::Result;
use crate::kind::RowKind;

pub const METADATA: &MetadataKeys = &[
    ("schema", MetadataType::Text),
    ("ingestion-timestamp", MetadataType::Instant(TimeUnit::Millisecond)),
    ("source.properties", MetadataType::Map),
    ("source.timestamp", MetadataType::Instant(TimeUnit::Millisecond)),
    ("source.database", MetadataType::Text),
    ("source.schema", MetadataType::Text),
    ("source.table", MetadataType::Text),
];
/// The members of `source` that the last keys of `METADATA` stand for.
const SOURCE_MEMBERS: [&str; 4] = ["ts_ms", "db", "schema", "table"];

pub struct Debezium {
    needs_payload: bool,
    upserts: Option<Upserts>,
    skip_truncates: bool,
    filter: TableFilter<3>,
    /// For a column or for the filter.
    reads_metadata: bool,
    reads_source_members: bool,
    placeholder: Option<Placeholder>,
}

#[derive(Default)]
struct ChangeEvent<'a> {
    before: RowImage<'a>,
    after: RowImage<'a>,
    op: WireValue<'a>,
    source: Source<'a>,
    ts_ms: WireValue<'a>,
    /// That of a transaction's marker.
    status: WireValue<'a>,
    has_transaction_id: bool,
    has_event_counts: bool,
    has_schema_change: bool,
    has_logical_message: bool,
    is_from_mongodb: bool,
    /// It has a member that no marker or heartbeat has, as a flattened row does.
    has_other_members: bool,
}

impl<'a> Envelope<'a> for ChangeEvent<'a> {
    const FROM_CONNECT: bool = true;

    #[inline(always)]
    fn member(&mut self, name: &str) -> Destination<'_, 'a> {
        match name {
            "before" => return Destination::Row(&mut self.before),
            "after" => return Destination::Row(&mut self.after),
            "op" => return Destination::Value(&mut self.op),
            "source" => return Destination::Source(&mut self.source),
            "ts_ms" => return Destination::Value(&mut self.ts_ms),
            "status" => return Destination::Value(&mut self.status),
            "transaction" | "ts_us" | "ts_ns" | "transaction_epoch" | "transaction_rank" => {}
            "id" => self.has_transaction_id = true,
            "event_count" | "data_collections" => self.has_event_counts = true,
            "ddl" | "tableChanges" | "historyRecord" => self.has_schema_change = true,
            "message" => self.has_logical_message = true,
            "updateDescription" | "patch" => self.is_from_mongodb = true,
            _ => self.has_other_members = true,
        }
        Destination::Nowhere
    }
}

impl ChangeEvent<'_> {
    /// Whether it is a schema change, a transaction's marker or a heartbeat. A flattened row may have
    /// members of the same names, so each must have all that it should, and nothing else.
    fn is_notice(&self, table: &PendingTable, context: &MessageContext<'_>) -> bool {
        if !(self.op.is_null() && self.before.whole.is_null() && self.after.whole.is_null()) {
            return false;
        }
        if self.has_schema_change {
            return self.source.whole.is_object();
        }
        if self.has_other_members || self.has_logical_message || self.is_from_mongodb {
            return false;
        }
        if matches!(self.status, WireValue::Text("BEGIN" | "END")) {
            // The counts of a BEGIN are null.
            return self.has_event_counts || context.options.omitted_nulls;
        }
        self.ts_ms.is_number()
            && self.status.is_missing()
            && self.source.whole.is_missing()
            && !(self.has_transaction_id || self.has_event_counts)
            && table.data_columns.names.in_order() != ["ts_ms"]
    }

    /// Whether its members, `op` apart, are those of a row and not of an event.
    fn looks_flattened(&self) -> bool {
        let has_columns =
            self.has_other_members || self.has_transaction_id || !self.status.is_missing();
        has_columns
            && !self.source.whole.is_object()
            && self.before.whole.is_missing()
            && self.after.whole.is_missing()
    }

    fn holds_documents(&self) -> bool {
        let is_document = |image: &RowImage<'_>| {
            image.whole.is_text() && image.whole.text().is_ok_and(|text| text.starts_with('{'))
        };
        self.is_from_mongodb || is_document(&self.before) || is_document(&self.after)
    }
}

impl Debezium {
    pub fn new(
        spec: &mut DecoderSpec,
        table: &PendingTable,
        upserts: Option<Upserts>,
    ) -> Result<Self> {
        let parts = [
            ("database.include", "source.db"),
            ("schema.include", "source.schema"),
            ("table.include", "source.table"),
        ];
        let filter = TableFilter::new(spec, parts)?;
        let mut source_keys = METADATA.len() - SOURCE_MEMBERS.len()..METADATA.len();
        Ok(Self {
            needs_payload: spec.format.encoding == Encoding::Json
                && spec.switch("schema-include", "false", "true")?,
            upserts,
            skip_truncates: spec.switch("truncate", "error", "skip")?,
            reads_metadata: filter.is_set()
                || (0..METADATA.len()).any(|it| table.reads_metadata(it)),
            reads_source_members: filter.is_set() || source_keys.any(|it| table.reads_metadata(it)),
            filter,
            placeholder: Placeholder::new(spec)?,
        })
    }

    pub fn read(
        &mut self,
        reader: &mut impl EnvelopeReader,
        key: MessageKey<'_>,
        bytes: &[u8],
        table: &mut PendingTable,
        context: &mut MessageContext<'_>,
    ) -> Decoded<MessageOutcome> {
        let mut event = ChangeEvent::default();
        let Some(wrapping) = reader.read_envelope(bytes, &mut event)? else {
            // Compaction may have removed the delete before a tombstone. But a tombstone does not
            // name its table, and another table's must not delete a row of this one.
            return match self.upserts {
                Some(upserts) if !self.filter.is_set() => upserts.tombstone(key, table, context),
                _ => Ok(MessageOutcome::Tombstone),
            };
        };
        if self.needs_payload && !wrapping.has_payload {
            return Err(Fault::new(
                "the message has no 'payload' object, though the option \"schema-include\" is true",
            ));
        }
        if event.is_notice(table, context) {
            return Ok(MessageOutcome::NoRows);
        }
        if event.looks_flattened() {
            return Err(flattened());
        }
        let op = event.op.text()?;
        // A logical message, or TiCDC's watermark.
        if op == "m" {
            return Ok(MessageOutcome::NoRows);
        }
        let metadata;
        let mut facts =
            MessageFacts { placeholder: self.placeholder.as_ref(), ..MessageFacts::default() };
        if self.reads_metadata {
            let [time, database, namespace, name] = match self.reads_source_members {
                true => event
                    .source
                    .whole
                    .pick(SOURCE_MEMBERS)
                    .map_err(|fault| fault.within("source"))?,
                false => Default::default(),
            };
            if !self.filter.includes([&database, &namespace, &name])? {
                return Ok(MessageOutcome::Filtered);
            }
            metadata =
                [wrapping.schema, event.ts_ms, event.source.whole, time, database, namespace, name];
            facts.metadata = &metadata;
        }
        if event.holds_documents() {
            return Err(Fault::new(
                "the message is from Debezium's MongoDB connector, whose rows are documents within \
                 strings; apply its ExtractNewDocumentState transform, and read the result with the \
                 format json or avro-confluent and the option \"changelog-mode\": \"upsert\"",
            ));
        }
        if let Some(meanings) = wrapping.meanings {
            (event.before.meanings, event.after.meanings) = (meanings, meanings);
        }
        let is_new_table = op != "t" && self.filter.check_table(&event.source.table)?;
        let ChangeEvent { before, after, .. } = &mut event;
        let is_upsert = self.upserts.is_some();
        let mut append = |kind, member, image: &mut RowImage<'_>| {
            table.append(kind, table.row_in(member, image, context)?, &facts, context)
        };
        match &*op {
            "c" | "r" => append(RowKind::Insert, "after", after)?,
            "u" if is_upsert => {
                let old = if before.whole.is_object() { &before.values[..] } else { &[] };
                let facts = MessageFacts { before: Some(old), ..facts };
                let after = table.row_in("after", after, context)?;
                table.append(RowKind::UpdateAfter, after, &facts, context)?;
            }
            "d" if is_upsert => delete_upsert(before, key, facts, table, context)?,
            "u" if before.whole.is_null() => return Err(no_before("an update")),
            "d" if before.whole.is_null() => return Err(no_before("a delete")),
            "u" => update(before, after, &facts, table, context)?,
            "d" => append(RowKind::Delete, "before", before)?,
            "t" => return truncate(self.skip_truncates, "add t to Debezium's skipped.operations"),
            _ => {
                let wanted = "one of Debezium's operations c, r, u, d, t and m";
                return Err(event.op.is_not(wanted).within("op"));
            }
        }
        if is_new_table {
            self.filter.remember(&event.source.table);
        }
        Ok(MessageOutcome::Rows)
    }
}

fn update(
    before: &mut RowImage<'_>,
    after: &mut RowImage<'_>,
    facts: &MessageFacts<'_>,
    table: &mut PendingTable,
    context: &mut MessageContext<'_>,
) -> Decoded<()> {
    let before = table.row_in("before", before, context)?;
    let after = table.row_in("after", after, context)?;
    if let Some(column) = before.first_lacking(after).filter(|_| !context.options.omitted_nulls) {
        let name = &table.data_columns.names.in_order()[column];
        return Err(not_whole("'after' has it").within(name).within("before"));
    }
    table.append(RowKind::UpdateBefore, before, facts, context)?;
    table.append(RowKind::UpdateAfter, after, facts, context)
}

/// Among upserts a delete needs only its key's columns, from `before` or from the message's key.
fn delete_upsert(
    before: &mut RowImage<'_>,
    key: MessageKey<'_>,
    facts: MessageFacts<'_>,
    table: &mut PendingTable,
    context: &mut MessageContext<'_>,
) -> Decoded<()> {
    if !before.whole.is_null() {
        table.match_names("before", before)?;
        let row = MessageRow::new("before", before);
        if !row.has_no_column() {
            let facts = MessageFacts { only_key_matters: true, ..facts };
            return table.append(RowKind::Delete, row, &facts, context);
        }
    }
    if Upserts::delete_key(key, facts.metadata, table, context)? {
        return Ok(());
    }
    if before.whole.is_object() {
        table.row_in("before", before, context)?;
    }
    Err(Fault::new("a delete has neither 'before' nor a message key, so its row is unknown"))
}

fn flattened() -> Fault {
    Fault::new(
        "the message lacks a change event's 'op', 'source', 'before' or 'after'; if it is a row that \
         ExtractNewRecordState has flattened, read it with the format json or avro-confluent and \
         the option \"changelog-mode\": \"upsert\"; if it wraps an event, as CloudEvents do, push \
         that event",
    )
}

fn no_before(change: &str) -> Fault {
    Fault::new(format!(
        "is null or missing in {change}, as when a Postgres table lacks REPLICA IDENTITY FULL; set that \
         on the table, or read the stream as upserts for the normalize operator, with the option \
         \"changelog-mode\": \"upsert\""
    ))
    .within("before")
}

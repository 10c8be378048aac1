//! Decodes the messages of a broker into changelog records: those of Debezium, Canal and Maxwell,
//! and plain rows, in JSON or in Avro.
//!
//! A decoder has three parts. The reader of an encoding (`json`, `avro`) scans a message once,
//! checks its syntax and finds each column's value. The rules of an `envelope` say which rows the
//! message holds. The builders in `columns` put the values into Arrow buffers. No tree is built.

mod avro;
mod columns;
mod counters;
mod envelope;
mod fault;
mod json;
mod key;
mod meaning;
mod names;
mod options;
mod reader;
mod recent_schemas;
mod value;

use std::sync::Arc;

use arrow_schema::{Field, Schema, SchemaRef};

use crate::changelog::without_kind_column;
use crate::element::StreamRecord;
use crate::error::{Error, Result};
use avro::{AvroReader, MessagePart, Registry};
use columns::{FieldCounts, MessageContext, PendingTable};
use counters::DecoderCounters;
use envelope::canal::{self, Canal};
use envelope::debezium::{self, Debezium};
use envelope::maxwell::{self, Maxwell};
use envelope::plain::Plain;
use envelope::{MessageOutcome, Upserts};
use fault::Decoded;
use json::{JsonReader, pulsar};
use key::KeyFormat;
use options::{DecoderSpec, Encoding, EnvelopeKind, Format, ValueOptions};
use reader::{DataColumns, EnvelopeReader, MessageKey, RowReader};

/// With the limit on one message, this keeps every offset within 32 bits.
const MAX_PENDING_BYTES: usize = 1 << 30;

/// Gathers the rows of messages until it is flushed.
pub struct Decoder {
    format: Format,
    keys: KeyFormat,
    json: JsonReader,
    registry: Registry,
    /// The table's, for the Avro readers, which are at work while the table grows.
    columns: DataColumns,
    rules: EnvelopeRules,
    options: ValueOptions,
    table: PendingTable,
    pending_bytes: usize,
    counters: DecoderCounters,
}

/// The ids of Avro schemas that came beside a message, as in Kafka's headers. A part that has one
/// here is Avro alone, with no zero byte and no id in front.
#[derive(Clone, Copy, Debug, Default)]
pub struct SchemaIds {
    /// That of the message's key.
    pub key: Option<i32>,
    /// That of the message itself.
    pub message: Option<i32>,
}

impl SchemaIds {
    /// As C and C++ give them, where a negative one stands for none.
    pub(crate) fn unless_negative(key: i32, message: i32) -> Self {
        let [key, message] = [key, message].map(|id| (id >= 0).then_some(id));
        Self { key, message }
    }
}

enum EnvelopeRules {
    Debezium(Box<Debezium>),
    Canal(Box<Canal>),
    Maxwell(Box<Maxwell>),
    Plain(Plain),
}

impl Decoder {
    /// `spec_json` has Flink's format name and options, as in
    /// `{"format": "debezium-json", "ignore-parse-errors": "true"}`. `schema` has the columns to
    /// produce, with or without `$row_kind`.
    pub fn new(spec_json: &str, schema: SchemaRef) -> Result<Self> {
        let mut spec = DecoderSpec::parse(spec_json)?;
        let format = spec.format;
        let (metadata_keys, upserts) = match format.envelope {
            EnvelopeKind::Debezium => (debezium::METADATA, Upserts::new(&mut spec)?),
            EnvelopeKind::Canal => (canal::METADATA, None),
            EnvelopeKind::Maxwell => (maxwell::METADATA, None),
            EnvelopeKind::Plain => (&[][..], Upserts::new(&mut spec)?),
        };
        let mut schema = without_kind_column(&schema)?;
        if upserts.is_some() {
            // A delete may have nothing but its key.
            let fields = schema.fields().iter().map(|it| Field::clone(it).with_nullable(true));
            let fields: Vec<_> = fields.collect();
            schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        }
        let mut table = PendingTable::new(schema, &mut spec, metadata_keys)?;
        let rules = match format.envelope {
            EnvelopeKind::Debezium => {
                EnvelopeRules::Debezium(Debezium::new(&mut spec, &table, upserts)?.into())
            }
            EnvelopeKind::Canal => EnvelopeRules::Canal(Canal::new(&mut spec)?.into()),
            EnvelopeKind::Maxwell => EnvelopeRules::Maxwell(Maxwell::new(&mut spec)?.into()),
            EnvelopeKind::Plain => EnvelopeRules::Plain(Plain::new(&mut spec, &table, upserts)?),
        };
        let reads_keys = match &rules {
            EnvelopeRules::Plain(plain) => plain.reads_keys(),
            _ => upserts.is_some(),
        };
        let keys = KeyFormat::new(&mut spec, &mut table.data_columns, reads_keys)?;
        let avro_keys = reads_keys && matches!(keys, KeyFormat::Avro);
        let registry = Registry::new(&mut spec, avro_keys, format.encoding == Encoding::Avro)?;
        let options = spec.values()?;
        spec.refuse_unread()?;
        Ok(Self {
            format,
            keys,
            json: JsonReader::new(&table.data_columns),
            registry,
            columns: table.data_columns.clone(),
            rules,
            options,
            table,
            pending_bytes: 0,
            counters: DecoderCounters::default(),
        })
    }

    /// The columns of the records, without `$row_kind`.
    pub fn schema(&self) -> &SchemaRef {
        &self.table.schema
    }

    /// Adds an Avro writer's schema, as its JSON text, under the id that messages and keys carry.
    ///
    /// A schema may name the types of those that were added before it, and of several with one name
    /// it gets the last. Adding the same schema again only makes it the last. So add a schema's
    /// references just before it, whether they are known or not.
    pub fn add_schema(&mut self, id: i32, schema_json: &str) -> Result<()> {
        if self.format.encoding != Encoding::Avro && !matches!(self.keys, KeyFormat::Avro) {
            return Err(Error::invalid_argument(format!(
                "{} reads no Avro, so it takes no schema",
                self.format.name
            )));
        }
        self.registry.add(id, schema_json).map_err(|it| it.within(format_args!("schema {id}")))
    }

    /// Decodes one message. `key` may be empty, and so is the message of a tombstone.
    ///
    /// A refused message adds no row, and the decoder goes on. If it was refused because its Avro
    /// schema is unknown, the error has the detail `schema_id`: add that schema, and push it again.
    pub fn push(&mut self, key: &[u8], message: &[u8]) -> Result<()> {
        self.push_with_ids(key, message, SchemaIds::default())
    }

    /// The same for a message whose headers hold the ids of its schemas. JSON needs none.
    pub fn push_with_ids(&mut self, key: &[u8], message: &[u8], ids: SchemaIds) -> Result<()> {
        if self.pending_bytes > MAX_PENDING_BYTES {
            return Err(Error::limit_exceeded(format!(
                "the decoder holds more than the limit of {MAX_PENDING_BYTES} bytes; flush it, then push this message again"
            )));
        }
        let (key, message) = match self.format.encoding {
            Encoding::Json => pulsar::split_inline(message).unwrap_or((key, message)),
            Encoding::Avro => (key, message),
        };
        let (registry, columns) = (&self.registry, &self.columns);
        let mut avro =
            AvroReader { registry, columns, part: MessagePart::Value, header_id: ids.message };
        let mut avro_keys = AvroReader { part: MessagePart::Key, header_id: ids.key, ..avro };
        let reader: &mut dyn RowReader = match &mut self.keys {
            KeyFormat::Json(reader) => &mut **reader,
            KeyFormat::Avro => &mut avro_keys,
            KeyFormat::Raw(reader) => reader,
        };
        let key = MessageKey { bytes: key, reader };
        let (table, mut context) = (&mut self.table, MessageContext::new(&self.options));
        let start = table.len();
        let outcome = match self.format.encoding {
            Encoding::Json => self.rules.read(&mut self.json, key, message, table, &mut context),
            Encoding::Avro => self.rules.read(&mut avro, key, message, table, &mut context),
        };
        match outcome.and_then(|outcome| context.partial_row.map_or(Ok(outcome), Err)) {
            // The message will be pushed again, and is counted then.
            Err(fault) if fault.is_unknown_schema() => {
                table.truncate(start);
                return Err(fault.into_error(self.format.name));
            }
            Err(fault) if fault.needs_setup() || !self.options.ignore_parse_errors => {
                table.truncate(start);
                self.counters.refuse();
                return Err(fault.into_error(self.format.name));
            }
            Err(_) | Ok(MessageOutcome::Skipped) => {
                table.truncate(start);
                self.counters.accept(MessageOutcome::Skipped, 0, FieldCounts::default());
            }
            Ok(outcome) => {
                self.counters.accept(outcome, table.len() - start, context.counts);
                self.pending_bytes += context.decoded_bytes;
            }
        }
        Ok(())
    }

    /// How many rows the next flush would give.
    pub fn pending_rows(&self) -> usize {
        self.table.len()
    }

    /// Hands over the rows since the last flush, which may be none. The record always has a kind
    /// for each row, so that its merged form is the same from batch to batch.
    pub fn flush(&mut self) -> Result<StreamRecord> {
        self.pending_bytes = 0;
        Ok(StreamRecord::new(self.format.name, self.table.finish()?))
    }

    /// Totals since the decoder was made, by name.
    pub fn counters(&self) -> Vec<(&'static str, u64)> {
        self.counters.by_name()
    }
}

impl EnvelopeRules {
    fn read(
        &mut self,
        reader: &mut (impl EnvelopeReader + RowReader),
        key: MessageKey<'_>,
        message: &[u8],
        table: &mut PendingTable,
        context: &mut MessageContext<'_>,
    ) -> Decoded<MessageOutcome> {
        match self {
            Self::Debezium(rules) => rules.read(reader, key, message, table, context),
            Self::Canal(rules) => rules.read(reader, message, table, context),
            Self::Maxwell(rules) => rules.read(reader, message, table, context),
            Self::Plain(rules) => rules.read(reader, key, message, table, context),
        }
    }
}

//! Messages that are a row, or an array of rows: inserts, or the upserts of Flink's upsert-kafka.

use super::outcome::MessageOutcome;
use super::upserts::Upserts;
use crate::cdc::columns::{
    MessageContext, MessageFacts, MessageRow, PendingTable, Placeholder, boolean,
};
use crate::cdc::fault::{Decoded, Fault};
use crate::cdc::options::DecoderSpec;
use crate::cdc::reader::{DELETED, MessageKey, RowImage, RowReader};
use crate::cdc::value::WireValue;
use crate::error::Result;
use crate::kind::RowKind;

pub struct Plain {
    upserts: Option<Upserts>,
    /// The key's columns are not repeated in the message.
    except_key: bool,
    /// Upserts may be Debezium's, flattened.
    placeholder: Option<Placeholder>,
    deleted_column: Option<usize>,
}

/// A message's key, which all rows of an array share.
struct SharedKey<'a> {
    unread: Option<MessageKey<'a>>,
    read: Option<RowImage<'a>>,
}

impl<'a> SharedKey<'a> {
    /// `need` says why the message must have a key.
    fn get(&mut self, need: &str) -> Decoded<&mut RowImage<'a>> {
        if let Some(key) = self.unread.take() {
            self.read = key.read()?;
        }
        self.read
            .as_mut()
            .ok_or_else(|| Fault::new(format!("the message has no key, though {need}")))
    }
}

impl Plain {
    pub fn new(
        spec: &mut DecoderSpec,
        table: &PendingTable,
        upserts: Option<Upserts>,
    ) -> Result<Self> {
        Ok(Self {
            upserts,
            except_key: spec.switch("fields-include", "ALL", "EXCEPT_KEY")?,
            placeholder: if upserts.is_some() { Placeholder::new(spec)? } else { None },
            deleted_column: table.data_columns.names.position(DELETED, 0),
        })
    }

    pub fn reads_keys(&self) -> bool {
        self.upserts.is_some() || self.except_key
    }

    pub fn read(
        &self,
        reader: &mut impl RowReader,
        key: MessageKey<'_>,
        bytes: &[u8],
        table: &mut PendingTable,
        context: &mut MessageContext<'_>,
    ) -> Decoded<MessageOutcome> {
        let mut image = RowImage::default();
        reader.read_row(bytes, &mut image)?;
        if image.whole.is_null() {
            let tombstone = self.upserts.map(|upserts| upserts.tombstone(key, table, context));
            return tombstone.unwrap_or(Ok(MessageOutcome::Tombstone));
        }
        let mut key = SharedKey { unread: Some(key), read: None };
        let WireValue::Array(rows) = image.whole else {
            return self
                .append(&mut image, &mut key, table, context)
                .map(|()| MessageOutcome::Rows);
        };
        let (meanings, mut count) = (image.meanings, 0);
        rows.for_each(|_, row| {
            (image.whole, image.meanings) = (row, meanings.of_branch(&row));
            let mut append = || {
                image.matching = table.data_columns.names.read(row.object()?, &mut image.values)?;
                if self.upserts.is_some() {
                    [image.deleted] = row.pick([DELETED])?;
                }
                self.append(&mut image, &mut key, table, context)
            };
            append().map_err(|fault| fault.within(count))?;
            count += 1;
            Ok(())
        })?;
        Ok(if count == 0 { MessageOutcome::NoRows } else { MessageOutcome::Rows })
    }

    #[inline(always)]
    fn append(
        &self,
        image: &mut RowImage<'_>,
        key: &mut SharedKey<'_>,
        table: &mut PendingTable,
        context: &mut MessageContext<'_>,
    ) -> Decoded<()> {
        table.match_names("", image)?;
        let kind = self.kind(image)?;
        let only_key_matters = kind == RowKind::Delete;
        let holds_nothing = || {
            let mut values = image.values.iter().enumerate();
            values.all(|(column, value)| value.is_null() || Some(column) == self.deleted_column)
        };
        let key = if self.except_key {
            Some(key.get("the option \"fields-include\" is EXCEPT_KEY")?)
        } else if only_key_matters && holds_nothing() {
            // The row of a MongoDB delete is empty, or all null.
            image
                .values
                .iter_mut()
                .filter(|it| it.is_null())
                .for_each(|it| *it = WireValue::Missing);
            image.has_every_column = false;
            Some(key.get("it is a delete whose row has no values")?)
        } else {
            None
        };
        let key = key.map(|key| table.row_in_key(key, context)).transpose()?;
        let row = match only_key_matters || key.is_some_and(MessageRow::has_every_column) {
            true => MessageRow::new("", image),
            false => table.row_in("", image, context)?,
        };
        let placeholder = self.placeholder.as_ref();
        let facts = MessageFacts { key, only_key_matters, placeholder, ..MessageFacts::default() };
        table.append(kind, row, &facts, context)
    }

    fn kind(&self, image: &RowImage<'_>) -> Decoded<RowKind> {
        if self.upserts.is_none() {
            return Ok(RowKind::Insert);
        }
        let deleted = self.deleted_column.map_or(&image.deleted, |column| &image.values[column]);
        let is_deleted = !deleted.is_null() && boolean(deleted).map_err(|it| it.within(DELETED))?;
        Ok(if is_deleted { RowKind::Delete } else { RowKind::UpdateAfter })
    }
}

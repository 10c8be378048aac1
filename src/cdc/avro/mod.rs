//! Reads messages and keys in Avro, each with the id of its schema in a registry.

mod cursor;
mod registry;
mod resolve;
mod schema;
mod types;

use super::fault::{Decoded, Fault};
use super::meaning::Meanings;
use super::reader::{
    DELETED, DataColumns, Destination, Envelope, EnvelopeReader, RowImage, RowReader, Source,
    Wrapping, check_length,
};
use super::value::{TypeId, WireValue};
use cursor::{AvroCursor, malformed};
pub use registry::{MessagePart, Registry};
use types::{AvroField, AvroShape, AvroType, RowMapping};

/// Reads one part of one message.
pub struct AvroReader<'r> {
    pub registry: &'r Registry,
    pub columns: &'r DataColumns,
    pub part: MessagePart,
    /// The schema's id, if it came beside the message and not in front of it.
    pub header_id: Option<i32>,
}

impl AvroReader<'_> {
    /// A cursor at the start of the Avro, and its type. `None` for a tombstone.
    #[inline(always)]
    fn open<'a>(&'a self, bytes: &'a [u8]) -> Decoded<Option<(AvroCursor<'a>, TypeId)>> {
        check_length(bytes)?;
        if bytes.is_empty() {
            return Ok(None);
        }
        let (root, body) = self.registry.open(self.part, self.header_id, bytes)?;
        Ok(Some((AvroCursor::new(&self.registry.types, body), root)))
    }

    #[inline(never)]
    fn scan_row<'a>(
        &self,
        cursor: &mut AvroCursor<'a>,
        written: TypeId,
        row: &mut RowImage<'a>,
    ) -> Decoded<()> {
        let written = cursor.branch(written)?;
        let mapping = written.as_row.get_or_init(|| self.map_row(written).into());
        row.meanings = &mapping.meanings;
        match mapping.has_every_column && mapping.columns.is_some() {
            // Each value is about to be overwritten.
            true => self.columns.names.resize(&mut row.values),
            false => self.columns.names.reset(&mut row.values),
        }
        let (AvroShape::Record(fields), Some(columns)) = (&written.shape, &mapping.columns) else {
            return self.scan_other(cursor, written, row);
        };
        let (mut local, values) = (*cursor, row.values.as_mut_slice());
        for (field, column) in fields.iter().zip(columns) {
            match *column {
                Some(column) => local.read_field(field, &mut values[column]),
                None if field.name == DELETED => local.read_field(field, &mut row.deleted),
                None => local.skip_field(field),
            }
            .map_err(|fault| fault.within(&field.name))?;
        }
        row.whole = WireValue::Object(local.nested_since(cursor.rest, written));
        *cursor = local;
        (row.matching, row.has_every_column) = (mapping.matching, mapping.has_every_column);
        Ok(())
    }

    /// Reads what is no record, or one whose fields cannot be put straight into the columns.
    fn scan_other<'a>(
        &self,
        cursor: &mut AvroCursor<'a>,
        written: &'a AvroType,
        row: &mut RowImage<'a>,
    ) -> Decoded<()> {
        if matches!(written.shape, AvroShape::Null) {
            row.whole = WireValue::Null;
            return Ok(());
        }
        row.whole = cursor.value(written.id)?;
        if let WireValue::Object(object) = row.whole {
            row.matching = self.columns.names.read(object, &mut row.values)?;
            [row.deleted] = row.whole.pick([DELETED])?;
        }
        Ok(())
    }

    #[cold]
    fn map_row(&self, written: &AvroType) -> RowMapping {
        let fields: &[AvroField] = match &written.shape {
            AvroShape::Record(fields) => fields,
            _ => &[],
        };
        let members: Vec<_> = fields.iter().map(|field| field.name.as_str()).zip(0..).collect();
        let selected = self.columns.names.select::<usize>(&members).ok();
        let columns = selected.as_ref().and_then(|(field_of_column, _)| {
            let mut columns = vec![None; members.len()];
            let mut filled = field_of_column.iter().enumerate();
            filled
                .all(|(column, field)| field.is_none_or(|it| columns[it].replace(column).is_none()))
                .then_some(columns)
        });
        RowMapping {
            columns,
            has_every_column: selected.as_ref().is_some_and(|(it, _)| !it.contains(&None)),
            matching: selected.map(|(_, matching)| matching).unwrap_or_default(),
            meanings: Meanings::of_part(self.registry.types.written(written.id), self.columns),
        }
    }
}

/// Reads Debezium's `source`, and keeps the names of its table on the way.
#[inline(never)]
fn scan_source<'a>(
    cursor: &mut AvroCursor<'a>,
    written: TypeId,
    source: &mut Source<'a>,
) -> Decoded<()> {
    let written = cursor.branch(written)?;
    let AvroShape::Record(fields) = &written.shape else {
        source.whole = cursor.value(written.id)?;
        return source.find_table();
    };
    let mut local = *cursor;
    for field in fields {
        match field.table_part {
            Some(part) => local.read_field(field, &mut source.table[usize::from(part)]),
            None => local.skip_field(field),
        }
        .map_err(|fault| fault.within(&field.name))?;
    }
    source.whole = WireValue::Object(local.nested_since(cursor.rest, written));
    *cursor = local;
    Ok(())
}

impl EnvelopeReader for AvroReader<'_> {
    fn read_envelope<'a, E: Envelope<'a>>(
        &'a mut self,
        message: &'a [u8],
        envelope: &mut E,
    ) -> Decoded<Option<Wrapping<'a>>> {
        let Some((mut cursor, written)) = self.open(message)? else {
            return Ok(None);
        };
        let fields = match &cursor.branch(written)?.shape {
            AvroShape::Record(fields) => fields,
            AvroShape::Null => return check_end(&cursor).map(|()| None),
            _ => return Err(Fault::new("the message is not an Avro record")),
        };
        for field in fields {
            match envelope.member(&field.name) {
                Destination::Row(row) => self.scan_row(&mut cursor, field.written, row),
                Destination::Source(source) => scan_source(&mut cursor, field.written, source),
                Destination::Value(place) => cursor.read_field(field, place),
                Destination::Nowhere => cursor.skip_field(field),
            }
            .map_err(|fault| fault.within(&field.name))?;
        }
        check_end(&cursor).map(|()| Some(Wrapping::default()))
    }
}

impl RowReader for AvroReader<'_> {
    fn read_row<'a>(&'a mut self, bytes: &'a [u8], row: &mut RowImage<'a>) -> Decoded<()> {
        let Some((mut cursor, written)) = self.open(bytes)? else {
            return Ok(());
        };
        self.scan_row(&mut cursor, written, row)?;
        check_end(&cursor)
    }
}

fn check_end(cursor: &AvroCursor<'_>) -> Decoded<()> {
    match cursor.rest.len() {
        0 => Ok(()),
        left => Err(malformed(format!(
            "{left} bytes follow the last field, as when the schema is from another registry"
        ))),
    }
}

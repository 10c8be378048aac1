//! Reads messages and keys in JSON, with or without Kafka Connect's schema envelope.

mod connect;
pub mod pulsar;
mod scanner;
mod search;

use super::fault::{Decoded, Fault};
use super::names::count_missing;
use super::reader::{
    DELETED, DataColumns, Destination, Envelope, EnvelopeReader, RowImage, RowReader, Wrapping,
    check_length,
};
use super::recent_schemas::RecentSchemas;
use super::value::WireValue;
use scanner::{KnownName, Scanner};

pub struct JsonReader {
    columns: DataColumns,
    /// For each column.
    known_names: Vec<KnownName>,
    schemas: RecentSchemas,
}

impl JsonReader {
    pub fn new(columns: &DataColumns) -> Self {
        Self {
            columns: columns.clone(),
            known_names: columns.names.in_order().iter().map(|it| KnownName::new(it)).collect(),
            schemas: RecentSchemas::default(),
        }
    }

    #[inline(always)]
    fn read_member<'a>(
        &self,
        scanner: &mut Scanner<'a>,
        destination: Destination<'_, 'a>,
    ) -> Decoded<()> {
        let mut unwanted = WireValue::Missing;
        let place = match destination {
            Destination::Row(row) if scanner.peek() == Some(b'{') => {
                return self.scan_row(scanner, row);
            }
            Destination::Source(source) => return scanner.read_source(source),
            Destination::Row(RowImage { whole: value, .. }) | Destination::Value(value) => value,
            Destination::Nowhere => &mut unwanted,
        };
        scanner.read_into(place)
    }

    /// Reads an object, and finds the columns by their exact names on the way.
    #[inline(never)]
    fn scan_row<'a>(&self, scanner: &mut Scanner<'a>, row: &mut RowImage<'a>) -> Decoded<()> {
        self.columns.names.reset(&mut row.values);
        let values = row.values.as_mut_slice();
        let (mut next, mut has_gap) = (0, false);
        let mut local = *scanner;
        let mut has_more = local.open_object()?;
        while has_more {
            // Members nearly always come in the columns' order, which saves the scan and the hash.
            for (name, place) in self.known_names[next..].iter().zip(&mut values[next..]) {
                if !(has_more && local.skip_known_name(name)) {
                    break;
                }
                local.read_into(place)?;
                (next, has_more) = (next + 1, local.next_member()?);
            }
            if has_more {
                let (name, mut unwanted) = (local.name()?, WireValue::Missing);
                let place = match self.columns.names.position(&name, next) {
                    Some(position) => {
                        (has_gap, next) = (has_gap || position > next, position + 1);
                        &mut values[position]
                    }
                    None if name == DELETED => &mut row.deleted,
                    None => &mut unwanted,
                };
                local.read_into(place)?;
                has_more = local.next_member()?;
            }
        }
        row.has_every_column = next == values.len() && !has_gap;
        row.whole = WireValue::Object(local.nested_since(*scanner));
        *scanner = local;
        Ok(())
    }

    /// Reads the value of `schema`. If it is an object, gives its index among the recent ones too.
    fn read_schema<'a>(
        &mut self,
        scanner: &mut Scanner<'a>,
    ) -> Decoded<(WireValue<'a>, Option<usize>)> {
        scanner.peek();
        if let Some((index, length)) = self.schemas.find(scanner.rest()) {
            return Ok((scanner.skip_known_object(length), Some(index)));
        }
        let value = scanner.value()?;
        let WireValue::Object(schema) = value else {
            return Ok((value, None));
        };
        let meanings = connect::meanings(schema.bytes, &self.columns)?;
        Ok((value, Some(self.schemas.add(schema.bytes, meanings))))
    }

    /// Reads a message or a key that is one row, which may lie in Kafka Connect's envelope.
    /// `may_be_wrapped` gets the number of columns that the outer object lacks, and says whether to
    /// look for that.
    fn read_lone_row<'a>(
        &'a mut self,
        bytes: &'a [u8],
        row: &mut RowImage<'a>,
        is_key: bool,
        may_be_wrapped: impl Fn(usize) -> bool,
    ) -> Decoded<()> {
        let Some(mut scanner) = open(bytes)? else {
            return Ok(());
        };
        if scanner.peek() == Some(b'[') || is_key && scanner.peek() != Some(b'{') {
            return scanner.read_into(&mut row.whole).and_then(|()| scanner.end());
        }
        let mut again = scanner;
        self.scan_row(&mut scanner, row)?;
        scanner.end()?;
        if !may_be_wrapped(count_missing(&row.values)) {
            return Ok(());
        }
        let [mut schema, mut payload] = [None; 2];
        again.object(|scanner, name| {
            match name {
                "schema" => schema = Some(*scanner),
                "payload" => payload = Some(*scanner),
                _ => {}
            }
            scanner.value().map(drop)
        })?;
        let (Some(mut schema), Some(mut payload)) = (schema, payload) else { return Ok(()) };
        let is_wrapped = match (schema.peek(), payload.peek()) {
            (Some(b'{' | b'n'), Some(b'{' | b'n')) => true,
            (Some(b'{'), first) => is_key || first == Some(b'['),
            _ => false,
        };
        if is_wrapped {
            self.read_member(&mut payload, Destination::Row(row))?;
            if let (_, Some(index)) = self.read_schema(&mut schema)? {
                row.meanings = self.schemas.meanings(index);
            }
        }
        Ok(())
    }
}

impl EnvelopeReader for JsonReader {
    fn read_envelope<'a, E: Envelope<'a>>(
        &'a mut self,
        message: &'a [u8],
        envelope: &mut E,
    ) -> Decoded<Option<Wrapping<'a>>> {
        let Some(mut scanner) = open(message)? else {
            return Ok(None);
        };
        let (mut wrapping, mut schema_index) = (Wrapping::default(), None);
        let (mut has_null_payload, mut has_own_members) = (false, false);
        scanner.object(|scanner, name| match name {
            "schema" if E::FROM_CONNECT => {
                (wrapping.schema, schema_index) = self.read_schema(scanner)?;
                Ok(())
            }
            "payload" if E::FROM_CONNECT && scanner.peek() == Some(b'{') => {
                wrapping.has_payload = true;
                scanner.object(|scanner, name| self.read_member(scanner, envelope.member(name)))
            }
            "payload" if E::FROM_CONNECT && scanner.peek() == Some(b'n') => {
                has_null_payload = true;
                scanner.value().map(drop)
            }
            name => {
                has_own_members = true;
                self.read_member(scanner, envelope.member(name))
            }
        })?;
        scanner.end()?;
        wrapping.meanings = schema_index.map(|index| self.schemas.meanings(index));
        let is_tombstone = has_null_payload && !has_own_members && !wrapping.has_payload;
        Ok((!is_tombstone).then_some(wrapping))
    }
}

impl RowReader for JsonReader {
    fn read_row<'a>(&'a mut self, bytes: &'a [u8], row: &mut RowImage<'a>) -> Decoded<()> {
        // A table's own columns may be called `schema` and `payload`.
        let names = &self.columns.names;
        let namesakes = ["schema", "payload"].iter().filter_map(|it| names.position(it, 0)).count();
        let others = names.in_order().len() - namesakes;
        self.read_lone_row(bytes, row, false, |missing| {
            missing == others && others > 0 && namesakes < 2
        })
    }
}

/// Reads keys, which Pulsar's clients hand over in base64.
pub struct JsonKeyReader {
    reader: JsonReader,
    decoded: Vec<u8>,
}

impl JsonKeyReader {
    pub fn new(columns: &DataColumns) -> Self {
        Self { reader: JsonReader::new(columns), decoded: Vec::new() }
    }
}

impl RowReader for JsonKeyReader {
    fn read_row<'a>(&'a mut self, bytes: &'a [u8], row: &mut RowImage<'a>) -> Decoded<()> {
        check_length(bytes)?;
        // A key's own columns may be called `schema` and `payload`, but they hold no objects.
        self.reader.read_lone_row(pulsar::key(bytes, &mut self.decoded), row, true, |_| true)
    }
}

/// A scanner at the start of a message or key, or `None` if it is blank or `null`.
#[inline]
fn open(bytes: &[u8]) -> Decoded<Option<Scanner<'_>>> {
    check_length(bytes)?;
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, ..] | [0, b'{', ..] = bytes {
        return Err(Fault::new("the message is UTF-16 or UTF-32, but must be UTF-8"));
    }
    let json = if let [0, _, _, _, _, ..] = bytes { behind_schema_id(bytes)? } else { bytes };
    let scanner = Scanner::of_bytes(json)?;
    Ok(Some(scanner).filter(|it| !matches!(it.rest().trim_ascii(), b"" | b"null")))
}

/// A registry's serializer writes a zero byte and a schema's id of 4 or 8 bytes before the JSON.
fn behind_schema_id(bytes: &[u8]) -> Decoded<&[u8]> {
    let json = match bytes {
        [0, 0, 0, 0, 0, 0, _, _, _, json @ ..] => json,
        _ => &bytes[5..],
    };
    // An object or an array is checked as it is read, so only a bare key is checked here.
    let is_value = |mut it: Scanner<'_>| it.value().is_ok() && it.end().is_ok();
    if matches!(json.trim_ascii(), [b'{', .., b'}'] | [b'[', .., b']'])
        || Scanner::of_bytes(json).is_ok_and(is_value)
    {
        return Ok(json);
    }
    Err(Fault::new(
        "the message starts as those written for a schema registry do, but no JSON follows; Avro \
         needs the format debezium-avro-confluent or avro-confluent",
    ))
}

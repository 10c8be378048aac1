//! The schemas that the host has added, and how a message names one of them.

use foldhash::HashMap;

use super::cursor::AvroCursor;
use super::resolve::resolve;
use super::schema::{NamedTypes, add_types, parse_json};
use super::types::AvroTypes;
use crate::cdc::fault::{Decoded, Fault};
use crate::cdc::options::DecoderSpec;
use crate::cdc::value::{TypeId, WireValue};
use crate::error::{Error, Result};

/// How many of the newest schemas a message with no id is tried against, to explain its error.
const TRIED_SCHEMAS: usize = 16;

const HEADER_ADVICE: &str = "the likely cause is that the id travels in a header, as Apicurio's \
    and Confluent's can; push the message together with that id";

/// A part of a broker's message. Each has a schema of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MessagePart {
    Key,
    Value,
}

#[derive(Clone, Copy)]
enum IdLength {
    Four,
    Eight,
}

pub struct Registry {
    pub types: AvroTypes,
    schemas: HashMap<i32, AddedSchema>,
    /// The root of each writer's schema, the newest last.
    writers: Vec<TypeId>,
    /// What each name means in the schema that was added last of those that define it.
    named: NamedTypes,
    /// The reader's schema for each `MessagePart`.
    readers: [Option<TypeId>; 2],
    /// `None` unless an option states it. Four bytes are then tried, and doubted if they fail.
    id_length: Option<IdLength>,
}

struct AddedSchema {
    /// Tells a schema that is added again from another under the same id.
    json: String,
    /// For each `MessagePart`, with the reader's schema applied.
    roots: [TypeId; 2],
    named: NamedTypes,
}

impl Registry {
    /// Takes the options of the parts that are read as Avro.
    pub fn new(spec: &mut DecoderSpec, avro_keys: bool, avro_values: bool) -> Result<Self> {
        let mut types = AvroTypes::default();
        let mut reader = |option, is_read: bool| {
            let text = is_read.then(|| spec.text(option)).flatten();
            let added = text.map(|text| {
                parse_json(&text).and_then(|it| add_types(&it, &NamedTypes::default(), &mut types))
            });
            let root = added.transpose().map(|added| added.map(|(root, _)| root));
            root.map_err(|error| error.within(format_args!("option '{option}'")))
        };
        let readers =
            [reader("key.avro-confluent.schema", avro_keys)?, reader("schema", avro_values)?];
        let lengths = [("4", IdLength::Four), ("8", IdLength::Eight)];
        let id_length = match avro_keys || avro_values {
            true => spec.choice("schema-id-bytes", &lengths)?,
            false => None,
        };
        let (schemas, writers, named) = Default::default();
        Ok(Self { types, schemas, writers, named, readers, id_length })
    }

    pub fn add(&mut self, id: i32, text: &str) -> Result<()> {
        let parsed = parse_json(text)?;
        let json = parsed.to_string();
        match self.schemas.get(&id) {
            Some(known) if known.json == json => {}
            Some(_) => return Err(Error::invalid_argument("another schema has this id already")),
            None => {
                let start = self.types.len();
                let added = self.add_new(id, &parsed, json);
                added.inspect_err(|_| self.types.truncate(start))?;
            }
        }
        self.named.extend(self.schemas[&id].named.clone());
        Ok(())
    }

    fn add_new(&mut self, id: i32, parsed: &serde_json::Value, json: String) -> Result<()> {
        let (writer, named) = add_types(parsed, &self.named, &mut self.types)?;
        let [key, value] =
            self.readers.map(|it| it.map_or(Ok(writer), |it| resolve(&mut self.types, writer, it)));
        self.schemas.insert(id, AddedSchema { json, roots: [key?, value?], named });
        self.writers.push(writer);
        Ok(())
    }

    /// The type of a part that is not empty, and its Avro. `header_id` came beside the message.
    #[inline(always)]
    pub fn open<'a>(
        &self,
        part: MessagePart,
        header_id: Option<i32>,
        bytes: &'a [u8],
    ) -> Decoded<(TypeId, &'a [u8])> {
        let (id, body) = match (header_id, self.id_length, bytes) {
            (Some(id), ..) => (id, bytes),
            (_, None | Some(IdLength::Four), [0, a, b, c, d, body @ ..])
            | (_, Some(IdLength::Eight), [0, 0, 0, 0, 0, a @ ..0x80, b, c, d, body @ ..]) => {
                (i32::from_be_bytes([*a, *b, *c, *d]), body)
            }
            _ => return Err(self.no_id(part, bytes)),
        };
        match self.schemas.get(&id) {
            Some(schema) => Ok((schema.roots[part as usize], body)),
            None if header_id.is_none() && self.id_length.is_none() => Err(doubtful_id(id)),
            None => Err(Fault::unknown_schema(id)),
        }
    }

    #[cold]
    fn no_id(&self, part: MessagePart, bytes: &[u8]) -> Fault {
        if let (Some(IdLength::Eight), [0, _, _, _, _, ..]) = (self.id_length, bytes) {
            return Fault::of_setup(format!(
                "{} does not start with a zero byte and an 8-byte id of at most {}; if ids have 4 \
                 bytes, remove the option \"schema-id-bytes\"",
                WireValue::Bytes(bytes),
                i32::MAX
            ));
        }
        let text = std::str::from_utf8(bytes).ok();
        let cause = format!(
            "{} does not start with a zero byte and a schema's id",
            text.map_or(WireValue::Bytes(bytes), WireValue::Text)
        );
        let is_plain_text = text.is_some_and(|it| it.chars().all(|it| it >= ' ' || it == '\n'));
        let mut newest = self.writers.iter().rev().take(TRIED_SCHEMAS);
        let may_be_avro = match self.writers.is_empty() {
            true => !is_plain_text,
            false => newest.any(|root| self.fits(*root, bytes)),
        };
        match part {
            _ if may_be_avro && self.id_length.is_none() => {
                Fault::of_setup(cause).advising(HEADER_ADVICE)
            }
            MessagePart::Key => Fault::new(cause),
            MessagePart::Value => Fault::new(cause)
                .advising("if the id travels in a header, push the message together with that id"),
        }
    }

    fn fits(&self, root: TypeId, bytes: &[u8]) -> bool {
        let mut cursor = AvroCursor::new(&self.types, bytes);
        cursor.value(root).is_ok() && cursor.rest.is_empty()
    }
}

/// The bytes that were taken for an id may be something else.
#[cold]
fn doubtful_id(id: i32) -> Fault {
    match id {
        0 => Fault::of_setup(
            "four zero bytes stand where a schema's id should; the likely cause is that ids have 8 \
             bytes, as Apicurio's can, which the option \"schema-id-bytes\": \"8\" reads; if the id \
             travels in a header, push the message together with that id",
        ),
        ..0 => Fault::of_setup(format!("{id} is no schema's id")).advising(HEADER_ADVICE),
        _ => Fault::unknown_schema(id)
            .advising(&format!("if the registry has no such id, {HEADER_ADVICE}")),
    }
}

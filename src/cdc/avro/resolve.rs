//! Applies a reader's schema to a writer's. The result is laid out as the writer's, but its fields
//! have the reader's names, and those that the writer lacks have the reader's defaults.
//!
//! What only the writer has stays readable, and the columns decide which types convert.

use std::mem::discriminant;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

use super::schema::is_logical;
use super::types::{AvroField, AvroShape, AvroType, AvroTypes, MAX_DEPTH};
use crate::cdc::meaning::Meaning;
use crate::cdc::value::TypeId;
use crate::error::{Error, Result};

/// Bounds the fields, symbols and default values of the result. Each pair of a writer's and a
/// reader's type makes a type of its own, so two small schemas can have a large one.
const MAX_PARTS: usize = 1 << 20;

/// Adds the resolved types, and gives their root. After a failure the caller must truncate `types`.
pub fn resolve(types: &mut AvroTypes, writer: TypeId, reader: TypeId) -> Result<TypeId> {
    let mut resolver = Resolver { types, pairs: HashMap::default(), waiting: Vec::new(), parts: 0 };
    let root = resolver.pair(writer, reader)?;
    while let Some((id, reader)) = resolver.waiting.pop() {
        resolver.types[id].shape = resolver.shape(id, reader)?;
    }
    Ok(root)
}

struct Resolver<'a> {
    types: &'a mut AvroTypes,
    pairs: HashMap<(TypeId, TypeId), TypeId>,
    /// The types that are still copies of the writer's, each with the reader's.
    waiting: Vec<(TypeId, TypeId)>,
    parts: usize,
}

impl Resolver<'_> {
    /// The type that a writer's becomes.
    fn pair(&mut self, writer: TypeId, reader: TypeId) -> Result<TypeId> {
        let Some(reader) = counterpart(self.types, &self.types[writer], reader) else {
            return Ok(writer);
        };
        if let Some(id) = self.pairs.get(&(writer, reader)) {
            return Ok(*id);
        }
        self.count(1 + parts_of(&self.types[writer]) + parts_of(&self.types[reader]))?;
        let AvroType { shape, mut meaning, names, connect_name, .. } = self.types[writer].clone();
        // A writer's logical type says what the value is, and otherwise the reader's does.
        let is_union = matches!(shape, AvroShape::Union(_));
        if !is_union && !is_logical(&meaning) && is_logical(&self.types[reader].meaning) {
            meaning = self.types[reader].meaning.clone();
        }
        let id = self.types.add(shape, meaning, names);
        self.types[id].connect_name = connect_name;
        self.pairs.insert((writer, reader), id);
        self.waiting.push((id, reader));
        Ok(id)
    }

    fn shape(&mut self, id: TypeId, reader: TypeId) -> Result<AvroShape> {
        use AvroShape::*;
        Ok(match (self.types[id].shape.clone(), self.types[reader].shape.clone()) {
            (Union(branches), _) => {
                Union(branches.into_iter().map(|it| self.pair(it, reader)).collect::<Result<_>>()?)
            }
            (Array(written), Array(read)) => Array(self.pair(written, read)?),
            (Map(written), Map(read)) => Map(self.pair(written, read)?),
            (Record(written), Record(read)) => Record(self.fields(written, &read)?),
            (Enum { mut symbols, .. }, Enum { symbols: known, default: Some(default) }) => {
                let known: HashSet<_> = known.iter().collect();
                let unknown = symbols.iter_mut().filter(|symbol| !known.contains(&**symbol));
                unknown.for_each(|symbol| symbol.clone_from(&default));
                Enum { symbols, default: None }
            }
            (shape, _) => shape,
        })
    }

    fn fields(&mut self, written: Vec<AvroField>, read: &[AvroField]) -> Result<Vec<AvroField>> {
        let mut unclaimed: HashMap<_, _> =
            written.iter().enumerate().map(|(at, field)| (field.name.clone(), at)).collect();
        // A field's own name comes before another's alias.
        let by_name: Vec<_> = read.iter().map(|field| unclaimed.remove(&field.name)).collect();
        let mut fields = written;
        for (field, at) in read.iter().zip(by_name) {
            let name = field.name.clone();
            match at.or_else(|| field.fallbacks.aliases.iter().find_map(|it| unclaimed.remove(it)))
            {
                Some(at) => {
                    let id = self.pair(fields[at].written, field.written)?;
                    fields[at] = self.types.field(name, id, Arc::default());
                }
                None => {
                    let shape = self.default_of(field)?;
                    let id = self.types.add(shape, Meaning::Plain, Vec::new());
                    fields.push(self.types.field(name, id, Arc::default()));
                }
            }
        }
        Ok(fields)
    }

    fn default_of(&mut self, field: &AvroField) -> Result<AvroShape> {
        let Some(default) = &field.fallbacks.default else {
            return Ok(AvroShape::Unfilled("gives it no default"));
        };
        let mut encoder = Encoder { types: self.types, out: Vec::new(), steps: 0 };
        let fits = encoder.encode(default, field.written, 0).is_some();
        let Encoder { out, steps, .. } = encoder;
        self.count(steps + out.len())?;
        Ok(match fits {
            true => AvroShape::Default(field.written, out),
            false => AvroShape::Unfilled("gives it a default that does not fit its type"),
        })
    }

    fn count(&mut self, parts: usize) -> Result<()> {
        self.parts += parts;
        if self.parts > MAX_PARTS {
            return Err(Error::limit_exceeded(format!(
                "with the reader's schema, it has more than the limit of {MAX_PARTS} parts"
            )));
        }
        Ok(())
    }
}

fn parts_of(written: &AvroType) -> usize {
    match &written.shape {
        AvroShape::Record(fields) => fields.len(),
        AvroShape::Union(branches) => branches.len(),
        AvroShape::Enum { symbols, .. } => symbols.len(),
        _ => 0,
    }
}

/// The reader's type, or the branch of it, that reads a writer's type: the one of its name, or else
/// the only one of its layout.
fn counterpart(types: &AvroTypes, written: &AvroType, reader: TypeId) -> Option<TypeId> {
    if matches!(written.shape, AvroShape::Union(_)) {
        return Some(reader);
    }
    let is_alike = |read: &&AvroType| match (&written.shape, &read.shape) {
        (AvroShape::Fixed(written), AvroShape::Fixed(read)) => written == read,
        (written, read) => discriminant(written) == discriminant(read),
    };
    let alike = || types.choices(&types[reader]).filter(is_alike);
    let named = alike().find(|it| written.names.first().is_some_and(|own| it.names.contains(own)));
    named.or_else(|| alike().next().filter(|_| alike().count() == 1)).map(|it| it.id)
}

/// Writes a default, which a schema has as JSON, in Avro's binary encoding.
struct Encoder<'a> {
    types: &'a AvroTypes,
    out: Vec<u8>,
    steps: usize,
}

impl Encoder<'_> {
    /// `None` if the value does not fit the type.
    fn encode(&mut self, value: &Json, id: TypeId, depth: usize) -> Option<()> {
        self.steps += 1;
        // A record's own defaults fill what the value lacks, and they may never end.
        (depth <= MAX_DEPTH && self.steps + self.out.len() <= MAX_PARTS).then_some(())?;
        let bytes =
            || value.as_str()?.chars().map(|it| it.try_into().ok()).collect::<Option<Vec<u8>>>();
        let float = || value.as_f64().or_else(|| value.as_str()?.parse().ok());
        match &self.types[id].shape {
            AvroShape::Null => value.as_null()?,
            AvroShape::Boolean => self.out.push(value.as_bool()?.into()),
            AvroShape::Integer => self.integer(value.as_i64()?),
            AvroShape::Float => self.out.extend((float()? as f32).to_le_bytes()),
            AvroShape::Double => self.out.extend(float()?.to_le_bytes()),
            AvroShape::Text => self.sized(value.as_str()?.as_bytes()),
            AvroShape::Bytes => self.sized(&bytes()?),
            AvroShape::Fixed(size) => self.out.extend(bytes().filter(|it| it.len() == *size)?),
            AvroShape::Enum { symbols, .. } => {
                self.integer(symbols.iter().position(|symbol| value == symbol)? as i64);
            }
            AvroShape::Array(items) => {
                for item in value.as_array()? {
                    self.integer(1);
                    self.encode(item, *items, depth + 1)?;
                }
                self.integer(0);
            }
            AvroShape::Map(values) => {
                for (key, value) in value.as_object()? {
                    self.integer(1);
                    self.sized(key.as_bytes());
                    self.encode(value, *values, depth + 1)?;
                }
                self.integer(0);
            }
            AvroShape::Record(fields) => {
                let members = value.as_object()?;
                for field in fields {
                    let member = members.get(&field.name).or(field.fallbacks.default.as_ref())?;
                    self.encode(member, field.written, depth + 1)?;
                }
            }
            AvroShape::Union(branches) => {
                let start = self.out.len();
                (0..).zip(branches).find_map(|(index, branch)| {
                    self.out.truncate(start);
                    self.integer(index);
                    self.encode(value, *branch, depth)
                })?;
            }
            AvroShape::Default(..) | AvroShape::Unfilled(_) => return None,
        }
        Some(())
    }

    fn integer(&mut self, number: i64) {
        let mut bits = (number << 1 ^ number >> 63) as u64;
        while bits >= 0x80 {
            self.out.push(bits as u8 | 0x80);
            bits >>= 7;
        }
        self.out.push(bits as u8);
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.integer(bytes.len() as i64);
        self.out.extend_from_slice(bytes);
    }
}

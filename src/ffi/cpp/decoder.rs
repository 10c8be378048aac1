//! Behind `rowkind::Decoder`.

use super::bridge::Counter;
use super::convert::{text, to_counters};
use super::record::Record;
use crate::cdc::{Decoder, SchemaIds};
use crate::ffi::arrow::{ArrowSchema, import_schema};
use crate::ffi::guard::Guarded;
use crate::ffi::thrown::{Outcome, attempt};

pub struct GuardedDecoder(Guarded<Decoder>);

pub(super) unsafe fn new_decoder(
    spec_json: &[u8],
    schema: *const ArrowSchema,
) -> Outcome<Box<GuardedDecoder>> {
    attempt(|| {
        // SAFETY: the module's contract.
        let schema = unsafe { import_schema(schema) }?;
        let decoder = Decoder::new(text(spec_json, "the spec")?, schema)?;
        Ok(Box::new(GuardedDecoder(Guarded::new(decoder))))
    })
}

impl GuardedDecoder {
    pub(super) fn add_schema(&mut self, id: i32, schema_json: &[u8]) -> Outcome<()> {
        Ok(self.0.with(|decoder| decoder.add_schema(id, text(schema_json, "the schema")?))?)
    }

    pub(super) fn push(
        &mut self,
        key: &[u8],
        message: &[u8],
        key_id: i32,
        message_id: i32,
    ) -> Outcome<()> {
        let ids = SchemaIds::unless_negative(key_id, message_id);
        Ok(self.0.with(|decoder| decoder.push_with_ids(key, message, ids))?)
    }

    pub(super) fn pending_rows(&self) -> Outcome<usize> {
        Ok(self.0.with_ref(|decoder| Ok(decoder.pending_rows()))?)
    }

    pub(super) fn flush(&mut self) -> Outcome<Box<Record>> {
        Ok(self.0.with(|decoder| decoder.flush().map(Record::boxed))?)
    }

    pub(super) fn counters(&self) -> Outcome<Vec<Counter>> {
        Ok(self.0.with_ref(|decoder| Ok(to_counters(decoder.counters())))?)
    }
}

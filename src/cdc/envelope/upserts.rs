//! The rules of a stream whose deletes need only their keys.

use super::outcome::MessageOutcome;
use crate::cdc::columns::{MessageContext, MessageFacts, PendingTable};
use crate::cdc::fault::{Decoded, Fault};
use crate::cdc::options::DecoderSpec;
use crate::cdc::reader::{MessageKey, RowImage};
use crate::cdc::value::WireValue;
use crate::error::Result;
use crate::kind::RowKind;

const UNREADABLE_KEY: &str = "the option \"key.format\" says how keys are written, and is raw for \
    plain text, whose column \"key.fields\" names; \"bad-tombstone-key\": \"skip\" loses the delete";

#[derive(Clone, Copy)]
pub struct Upserts {
    skip_bad_tombstones: bool,
}

impl Upserts {
    /// `None` unless the spec asks for upserts.
    pub fn new(spec: &mut DecoderSpec) -> Result<Option<Self>> {
        let is_upsert = spec.switch("changelog-mode", "retract", "upsert")?;
        let skip_bad_tombstones = spec.switch("bad-tombstone-key", "error", "skip")?;
        Ok(is_upsert.then_some(Self { skip_bad_tombstones }))
    }

    /// Appends a delete with the key's columns, and says whether there was a key.
    pub fn delete_key(
        key: MessageKey<'_>,
        metadata: &[WireValue<'_>],
        table: &mut PendingTable,
        context: &mut MessageContext<'_>,
    ) -> Decoded<bool> {
        let Some(mut key) = key.read()? else {
            return Ok(false);
        };
        Self::delete(&mut key, metadata, table, context).map(|()| true)
    }

    fn delete(
        key: &mut RowImage<'_>,
        metadata: &[WireValue<'_>],
        table: &mut PendingTable,
        context: &mut MessageContext<'_>,
    ) -> Decoded<()> {
        let facts = MessageFacts { metadata, only_key_matters: true, ..MessageFacts::default() };
        table.append(RowKind::Delete, table.row_in_key(key, context)?, &facts, context)
    }

    /// A tombstone deletes its key, if it has one.
    pub fn tombstone(
        self,
        key: MessageKey<'_>,
        table: &mut PendingTable,
        context: &mut MessageContext<'_>,
    ) -> Decoded<MessageOutcome> {
        let (deleted, advice) = match key.read() {
            Ok(None) => return Ok(MessageOutcome::Tombstone),
            Ok(Some(mut key)) => (Self::delete(&mut key, &[], table, context), None),
            Err(fault) => (Err(fault), Some(UNREADABLE_KEY)),
        };
        match deleted {
            Ok(()) => Ok(MessageOutcome::Tombstone),
            Err(fault) if fault.is_limit() || fault.needs_setup() => Err(fault),
            Err(_) if self.skip_bad_tombstones => Ok(MessageOutcome::Skipped),
            Err(fault) => Err(advice.into_iter().fold(fault, Fault::advising)),
        }
    }
}

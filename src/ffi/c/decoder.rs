//! Decoders of change data messages.

use std::ffi::c_char;

use super::arguments::{borrow, borrow_mut, free, handle, items, text};
use super::bytes::rk_bytes;
use super::counters::{counter_named, counters_as_json};
use super::error::{deliver, rk_error, rk_status, status_of};
use super::record::rk_record;
use crate::Result;
use crate::cdc::{Decoder, SchemaIds};
use crate::ffi::arrow::{ArrowSchema, import_schema};
use crate::ffi::guard::Guarded;

/// Gathers the rows of messages into records. It belongs to one thread at a time.
pub struct rk_decoder(pub(super) Guarded<Decoder>);

impl rk_decoder {
    fn counters(&self) -> Result<Vec<(&'static str, u64)>> {
        self.0.with_ref(|decoder| Ok(decoder.counters()))
    }
}

/// Makes the decoder of a spec with Flink's format and option names, such as
/// {"format": "debezium-json", "ignore-parse-errors": "true"}. Borrows the table's `schema`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_decoder_new(
    spec_json: *const c_char,
    schema: *const ArrowSchema,
    out: *mut *mut rk_decoder,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            let decoder = Decoder::new(text(spec_json, "spec_json")?, import_schema(schema)?)?;
            Ok(handle(rk_decoder(Guarded::new(decoder))))
        })
    }
}

/// Adds an Avro writer's schema, as its JSON text, under the id that messages and keys carry. Borrows
/// the text. A schema may name the types of those added before it, and of several with one name it
/// gets the last. Adding the same schema again only makes it the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_decoder_add_schema(
    decoder: *mut rk_decoder,
    id: i32,
    schema_json: *const c_char,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        status_of(error, || {
            let schema_json = text(schema_json, "schema_json")?;
            borrow_mut(decoder, "decoder")?.0.with(|decoder| decoder.add_schema(id, schema_json))
        })
    }
}

/// Decodes one message, with its key if it has one. Borrows both. A refused message adds no row. If
/// its Avro schema is unknown, the error has the detail "schema_id": add that schema, and push again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_decoder_push(
    decoder: *mut rk_decoder,
    key: *const u8,
    key_len: usize,
    message: *const u8,
    len: usize,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        status_of(error, || {
            let (key, message) = (items(key, key_len, "key")?, items(message, len, "message")?);
            borrow_mut(decoder, "decoder")?.0.with(|decoder| decoder.push(key, message))
        })
    }
}

/// The same as `rk_decoder_push`, for a message whose headers hold the ids of its Avro schemas. A key
/// or a message with such an id has none in front. Give -1 for one whose id is in no header.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_decoder_push_with_ids(
    decoder: *mut rk_decoder,
    key: *const u8,
    key_len: usize,
    key_schema_id: i32,
    message: *const u8,
    len: usize,
    message_schema_id: i32,
    error: *mut *mut rk_error,
) -> rk_status {
    let ids = SchemaIds::unless_negative(key_schema_id, message_schema_id);
    // SAFETY: the header's rules.
    unsafe {
        status_of(error, || {
            let (key, message) = (items(key, key_len, "key")?, items(message, len, "message")?);
            borrow_mut(decoder, "decoder")?.0.with(|it| it.push_with_ids(key, message, ids))
        })
    }
}

/// Gives the rows since the last flush, as a record that may be empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_decoder_flush(
    decoder: *mut rk_decoder,
    out: *mut *mut rk_record,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            Ok(rk_record::handle(borrow_mut(decoder, "decoder")?.0.with(Decoder::flush)?))
        })
    }
}

/// Gives the number of rows that a flush would give.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_decoder_pending_rows(
    decoder: *const rk_decoder,
    out: *mut usize,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || borrow(decoder, "decoder")?.0.with_ref(|it| Ok(it.pending_rows())))
    }
}

/// Gives one counter, by a name that `rk_decoder_counters` lists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_decoder_counter(
    decoder: *const rk_decoder,
    name: *const c_char,
    out: *mut u64,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || {
            counter_named(&borrow(decoder, "decoder")?.counters()?, text(name, "name")?)
        })
    }
}

/// Writes all counters, as a JSON object from name to count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_decoder_counters(
    decoder: *const rk_decoder,
    out: *mut rk_bytes,
    error: *mut *mut rk_error,
) -> rk_status {
    // SAFETY: the header's rules.
    unsafe {
        deliver(out, error, || Ok(counters_as_json(&borrow(decoder, "decoder")?.counters()?)))
    }
}

/// Frees a decoder, with any rows that were not flushed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rk_decoder_free(decoder: *mut rk_decoder) {
    // SAFETY: the header's rules.
    unsafe { free(decoder) }
}

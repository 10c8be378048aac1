//! The bits of the `flags` arguments.

use crate::{Error, Merge, Result};

/// On import: also checks every offset, view, dictionary index, run end, union type id, null count and
/// UTF-8 sequence, in a pass over the data. Without it the caller vouches for those, except that text
/// may hold any bytes. Neither can check that a buffer is long enough, because Arrow gives no sizes.
pub const RK_VALIDATE_FULL: u32 = 1;
/// On import: copies the data and releases the array at once, for producers that reuse buffers.
pub const RK_COPY: u32 = 2;

/// On merging: gives an append-only record a constant `+I` column.
pub const RK_MERGE_ALWAYS: u32 = 1;
/// On merging: writes `$row_kind` as plain int8, for readers that know no other encoding.
pub const RK_MERGE_FLAT: u32 = 2;

/// Which of the `known` bits are set. Any other is refused, so that none is ignored in silence.
pub(super) fn read_flags<const N: usize>(flags: u32, known: [u32; N]) -> Result<[bool; N]> {
    match known.iter().fold(flags, |rest, bit| rest & !bit) {
        0 => Ok(known.map(|bit| flags & bit != 0)),
        unknown => Err(Error::invalid_argument(format!("unknown flags {unknown:#x}"))),
    }
}

pub(super) fn merge_of(flags: u32) -> Result<Merge> {
    let [always, flat] = read_flags(flags, [RK_MERGE_ALWAYS, RK_MERGE_FLAT])?;
    Ok(Merge { always, flat })
}

//! Copies and compares short runs of bytes. A call to `memcpy` or `memcmp` branches on the length,
//! which for strings is as good as random, and that costs more than the work itself.

/// How many bytes [`copy_with_overrun`] writes for a short string.
pub(super) const OVERRUN: usize = 48;

/// Copies the first `len` bytes, and perhaps some more.
#[inline(always)]
pub(super) fn copy_with_overrun(to: &mut [u8], from: &[u8], len: usize) {
    match (to.first_chunk_mut::<OVERRUN>(), from.first_chunk()) {
        (Some(to), Some(from)) if len <= OVERRUN => *to = *from,
        _ => copy_exactly(&mut to[..len], &from[..len]),
    }
}

/// Out of line, or the compiler joins both copies into one call with a varying length.
#[inline(never)]
fn copy_exactly(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}

#[inline(always)]
pub(super) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    /// Compares the first and the last `N` bytes, which may overlap.
    #[inline(always)]
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    match a.len() {
        len if len != b.len() => false,
        0 => true,
        8..16 => same_ends::<8>(a, b),
        16..=32 => same_ends::<16>(a, b),
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_copied_with_and_without_room_to_spare() {
        let from: Vec<u8> = (1..=200).collect();
        for (len, source) in (0..100).flat_map(|len| [(len, 7), (len, 200 - len)]) {
            for room in [len, len + OVERRUN] {
                let mut to = vec![0; room];
                copy_with_overrun(&mut to, &from[source..], len);
                assert_eq!(to[..len], from[source..source + len]);
            }
        }
    }

    #[test]
    fn a_difference_in_any_byte_is_seen() {
        for len in 0..70 {
            let a: Vec<u8> = (0..len).collect();
            assert!(same_bytes(&a, &a.clone()) && !same_bytes(&a, &[&a[..], &[0]].concat()));
            for at in 0..a.len() {
                let mut b = a.clone();
                b[at] ^= 0x40;
                assert!(!same_bytes(&a, &b), "byte {at} of {len}");
            }
        }
    }
}

//! All that depends on the processor: vector instructions and prefetching.
//!
//! A kernel is a plain loop, written once. [`Level::run`] has the compiler vectorise it for each
//! instruction set, and chooses among those at run time.
#![allow(unsafe_code)]

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Level(Set);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Set {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Level {
    /// What every processor of the target has.
    pub(crate) const PORTABLE: Self = Self(Set::Portable);

    /// The widest set of this processor.
    #[inline]
    pub(crate) fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") {
                return Self(Set::Avx512);
            }
            if has!("avx2") {
                return Self(Set::Avx2);
            }
        }
        Self::PORTABLE
    }

    /// Every set of this processor, the portable one first.
    #[cfg(test)]
    pub(crate) fn all() -> Vec<Self> {
        let mut levels = vec![Self::PORTABLE];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            levels.push(Self(Set::Avx2));
        }
        levels.push(Self::best());
        levels.dedup();
        levels
    }

    /// Runs `kernel`, compiled for this set. It and all that it calls must be `#[inline(always)]`.
    #[inline(always)]
    pub(crate) fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        match self.0 {
            Set::Portable => kernel(),
            // SAFETY: this level is made only after the processor reported AVX2.
            #[cfg(target_arch = "x86_64")]
            Set::Avx2 => unsafe { with_avx2(kernel) },
            // SAFETY: this level is made only after the processor reported all four features.
            #[cfg(target_arch = "x86_64")]
            Set::Avx512 => unsafe { with_avx512(kernel) },
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
fn with_avx512<R>(kernel: impl FnOnce() -> R) -> R {
    kernel()
}

/// Asks the processor to load the cache line of `value`, which will be read soon.
#[inline(always)]
pub(crate) fn prefetch<T>(value: &T) {
    prefetch_at(std::slice::from_ref(value), 0);
}

/// As [`prefetch`] for an item, which need not exist.
#[inline(always)]
pub(crate) fn prefetch_at<T>(items: &[T], index: usize) {
    let value = items.as_ptr().wrapping_add(index);
    // SAFETY: SSE is part of x86-64, and a prefetch has no effect that a program can see.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(value.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// As [`prefetch_at`] for `len` items from `start` on, of which there are some.
#[inline(always)]
pub(crate) fn prefetch_run<T>(items: &[T], start: usize, len: usize) {
    // Three lines are asked for blindly, since a loop over a varying count is mispredicted.
    let line = 64 / size_of::<T>();
    prefetch_at(items, start);
    prefetch_at(items, start + len / 2);
    prefetch_at(items, start + len - 1);
    if len > 2 * line {
        (line..len.min(12 * line)).step_by(line).for_each(|at| prefetch_at(items, start + at));
    }
}

/// As [`prefetch`] for all items. The processor's own prefetching is slow to start on each new page.
#[inline(always)]
pub(crate) fn prefetch_all<T>(items: &[T]) {
    (0..items.len()).step_by(64 / size_of::<T>()).for_each(|at| prefetch_at(items, at));
}

/// A mask whose bit `i` tells whether `bytes[i]` is `wanted`.
#[inline(always)]
pub(crate) fn matching_bytes(bytes: &[u8; 16], wanted: u8) -> u32 {
    // SAFETY: SSE2 is part of x86-64, and the load reads the 16 bytes that `bytes` has.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::*;
        let bytes = _mm_loadu_si128(bytes.as_ptr().cast());
        _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(wanted as i8))) as u32
    }
    #[cfg(not(target_arch = "x86_64"))]
    bytes.iter().rev().fold(0, |mask, &byte| mask << 1 | u32::from(byte == wanted))
}

/// A mask whose bit `i` tells whether `bytes[i]` is an ASCII digit.
#[inline(always)]
pub(crate) fn digit_bytes(bytes: &[u8; 16]) -> u32 {
    // SAFETY: as in `matching_bytes`.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::*;
        let bytes = _mm_loadu_si128(bytes.as_ptr().cast());
        let values = _mm_sub_epi8(bytes, _mm_set1_epi8(b'0' as i8));
        _mm_movemask_epi8(_mm_cmpeq_epi8(values, _mm_min_epu8(values, _mm_set1_epi8(9)))) as u32
    }
    #[cfg(not(target_arch = "x86_64"))]
    bytes.iter().rev().fold(0, |mask, byte| mask << 1 | u32::from(byte.is_ascii_digit()))
}

/// The number that the last `count` of `bytes` spell. They are ASCII digits.
#[inline(always)]
pub(crate) fn number_at_end(bytes: &[u8; 16], count: usize) -> u64 {
    // SAFETY: SSE2 is part of x86-64, and each load reads a slice of 16 bytes.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::*;
        // The mask clears the other bytes, and turns each digit into its value.
        let mask = &[[0u8; 16], [0xf; 16]].as_flattened()[count..][..16];
        let [bytes, mask] = [bytes, mask].map(|it| _mm_loadu_si128(it.as_ptr().cast()));
        let (digits, zero) = (_mm_and_si128(bytes, mask), _mm_setzero_si128());
        // Each step joins neighbours: into pairs, into fours, and into two halves of eight.
        let join = |numbers, weight: i32| _mm_madd_epi16(numbers, _mm_set1_epi32(1 << 16 | weight));
        let (first, second) = (_mm_unpacklo_epi8(digits, zero), _mm_unpackhi_epi8(digits, zero));
        let fours = join(_mm_packs_epi32(join(first, 10), join(second, 10)), 100);
        let halves = _mm_cvtsi128_si64(join(_mm_packs_epi32(fours, fours), 10_000)) as u64;
        (halves & 0xffff_ffff) * 100_000_000 + (halves >> 32)
    }
    #[cfg(not(target_arch = "x86_64"))]
    bytes[16 - count..].iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_digits_are_digits() {
        for byte in 0..=u8::MAX {
            assert_eq!(digit_bytes(&[byte; 16]), if byte.is_ascii_digit() { 0xffff } else { 0 });
        }
    }

    #[test]
    fn a_number_of_any_length_is_read_as_rust_reads_it() {
        for text in ["9999999999999999", "8070605040302019"] {
            let bytes = text.as_bytes().first_chunk().unwrap();
            for count in 1..=16 {
                assert_eq!(Ok(number_at_end(bytes, count)), text[16 - count..].parse());
            }
        }
    }
}

//! A copy that writes past the processor's caches.
//!
//! An ordinary store first reads the cache line that it writes to. For a destination that is too large for the cache,
//! that read is wasted. The C library avoids it only within one very large call, and not for a copy in many chunks.

use std::mem::MaybeUninit;

/// Copies `from` to `to`, which must be as long.
#[cfg(target_arch = "x86_64")]
pub fn copy_uncached(to: &mut [MaybeUninit<u8>], from: &[u8]) {
    use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    assert_eq!(to.len(), from.len());
    // SAFETY: any bytes are a `MaybeUninit` of any type.
    let (head, vectors, tail) = unsafe { to.align_to_mut::<MaybeUninit<__m128i>>() };
    let (from_head, rest) = from.split_at(head.len());
    let (from_vectors, from_tail) = rest.split_at(size_of_val(vectors));
    head.write_copy_of_slice(from_head);
    for (to, from) in vectors.iter_mut().zip(from_vectors.as_chunks::<16>().0) {
        // SAFETY: `from` has 16 bytes, and `to` is as many aligned bytes. Every x86-64 processor has SSE2.
        unsafe { _mm_stream_si128(to.as_mut_ptr(), _mm_loadu_si128(from.as_ptr().cast())) };
    }
    // SAFETY: every x86-64 processor has SSE. The fence orders the stores above before any later access.
    unsafe { _mm_sfence() };
    tail.write_copy_of_slice(from_tail);
}

/// Copies `from` to `to`, which must be as long.
#[cfg(not(target_arch = "x86_64"))]
pub fn copy_uncached(to: &mut [MaybeUninit<u8>], from: &[u8]) {
    to.write_copy_of_slice(from);
}

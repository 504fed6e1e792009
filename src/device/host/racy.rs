//! Copies to and from host "device" memory, on which a reader may race a writer.
//!
//! That memory is only ever touched as aligned 64-bit atomics, which makes the race defined. Its
//! allocations are whole words, so the words around a range exist. Each copy is fenced on both sides:
//! a reader that saw any of a write also sees, in its next copy, all that was written before it.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU64, fence};

/// Splits a range into the bytes before its first whole word, its whole words, and the bytes after.
fn split(address: u64, bytes: usize) -> (usize, usize, usize) {
    let head = ((address.wrapping_neg() % 8) as usize).min(bytes);
    (head, (bytes - head) / 8, (bytes - head) % 8)
}

/// # Safety
/// The `count` words from the one that holds `address` must be device memory.
unsafe fn words<'a>(address: u64, count: usize) -> &'a [AtomicU64] {
    // SAFETY: the caller's promise; the pointer is aligned.
    unsafe { std::slice::from_raw_parts((address & !7) as *const AtomicU64, count) }
}

/// # Safety
/// `from` must be `bytes` of device memory, and `to` as many bytes that nobody else uses.
pub unsafe fn load(to: *mut u8, from: u64, bytes: usize) {
    let (head, whole, tail) = split(from, bytes);
    fence(AcqRel);
    // SAFETY: the three parts add up to the caller's ranges.
    unsafe {
        for (at, count) in [(0, head), (bytes - tail, tail)]
            .into_iter()
            .filter(|part| part.1 > 0)
        {
            let address = from + at as u64;
            let word = words(address, 1)[0].load(Relaxed).to_ne_bytes();
            to.add(at)
                .copy_from_nonoverlapping(word[(address % 8) as usize..].as_ptr(), count);
        }
        let to = to.add(head).cast::<u64>();
        for (at, word) in words(from + head as u64, whole).iter().enumerate() {
            to.add(at).write_unaligned(word.load(Relaxed));
        }
    }
    fence(AcqRel);
}

/// Writes the `bytes` from `to`. `source(at, count)` gives the `count` of them, 8 at most, from byte `at`.
///
/// # Safety
/// `to` must be `bytes` of device memory.
#[inline(always)]
unsafe fn write(to: u64, bytes: usize, source: impl Fn(usize, usize) -> [u8; 8]) {
    let (head, whole, tail) = split(to, bytes);
    fence(AcqRel);
    for (at, count) in [(0, head), (bytes - tail, tail)]
        .into_iter()
        .filter(|part| part.1 > 0)
    {
        let (address, new) = (to + at as u64, source(at, count));
        // SAFETY: the word holds a part of the caller's range.
        let word = unsafe { &words(address, 1)[0] };
        let _ = word.fetch_update(Relaxed, Relaxed, |old| {
            let mut merged = old.to_ne_bytes();
            merged[(address % 8) as usize..][..count].copy_from_slice(&new[..count]);
            Some(u64::from_ne_bytes(merged))
        });
    }
    // SAFETY: these words lie within the caller's range.
    for (at, word) in unsafe { words(to + head as u64, whole) }.iter().enumerate() {
        word.store(u64::from_ne_bytes(source(head + at * 8, 8)), Relaxed);
    }
    fence(AcqRel);
}

/// # Safety
/// `to` must be `bytes` of device memory, and `from` as many bytes that nobody writes.
pub unsafe fn store(to: u64, from: *const u8, bytes: usize) {
    // SAFETY: the caller's promise; `write` asks only for bytes within the range.
    unsafe {
        write(to, bytes, |at, count| {
            let mut word = [0; 8];
            from.add(at)
                .copy_to_nonoverlapping(word.as_mut_ptr(), count);
            word
        });
    }
}

/// # Safety
/// `to` must be `bytes` of device memory, aligned to 4.
pub unsafe fn fill(to: u64, word: u32, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        write(to, bytes, |_, _| {
            (u64::from(word) * 0x1_0000_0001).to_ne_bytes()
        })
    };
}

/// # Safety
/// Both must be `bytes` of device memory.
pub unsafe fn copy(to: u64, from: u64, bytes: usize) {
    let aligned = if (to | from).is_multiple_of(8) {
        bytes & !7
    } else {
        0
    };
    fence(AcqRel);
    // SAFETY: every part lies within the caller's ranges.
    unsafe {
        for (to, from) in words(to, aligned / 8).iter().zip(words(from, aligned / 8)) {
            to.store(from.load(Relaxed), Relaxed);
        }
        let mut passing = [0u8; 256];
        for at in (aligned..bytes).step_by(passing.len()) {
            let count = passing.len().min(bytes - at);
            load(passing.as_mut_ptr(), from + at as u64, count);
            store(to + at as u64, passing.as_ptr(), count);
        }
    }
    fence(AcqRel);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alignment_and_length_copies_its_own_bytes_and_no_others() {
        let pattern: Vec<u8> = (1..=40).collect();
        for (first, second, bytes) in
            (0..9).flat_map(|a| (0..9).flat_map(move |b| (0..30).map(move |n| (a, b, n))))
        {
            let memory: [AtomicU64; 12] = Default::default();
            let (base, mut seen, mut expected) = (memory.as_ptr() as u64, [0u8; 96], [0u8; 96]);
            // SAFETY: all ranges lie within `memory`, `pattern` and `seen`.
            unsafe {
                store(base + first as u64, pattern.as_ptr(), bytes);
                copy(base + 48 + second as u64, base + first as u64, bytes);
                load(seen.as_mut_ptr(), base, 96);
            }
            expected[first..][..bytes].copy_from_slice(&pattern[..bytes]);
            expected[48 + second..][..bytes].copy_from_slice(&pattern[..bytes]);
            assert_eq!(seen, expected);
        }
    }
}

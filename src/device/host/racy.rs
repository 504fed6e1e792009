//! Copies to and from the host device's memory, on which a reader may race a writer.
//!
//! That memory is only ever accessed as aligned 64-bit atomics, called words in this file, so a race is not undefined
//! behaviour. Its allocations are whole words, so each word that holds a part of a range exists.
//!
//! Each copy has a fence on both sides. A reader that has seen any part of a write therefore sees, in its next copy,
//! everything that was written before that write.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU64, fence};

/// The bytes in a word.
const WORD: usize = 8;

/// Some bytes of a range that lie within one word, and do not fill it.
#[derive(Clone, Copy)]
struct Fragment {
    /// Where the bytes begin in the range.
    offset: usize,
    bytes: usize,
}

/// A range, divided at the boundaries of words.
struct Division {
    /// The bytes before the first whole word.
    head: Fragment,
    whole_words: usize,
    /// The bytes after the last whole word.
    tail: Fragment,
}

impl Division {
    fn new(address: u64, bytes: usize) -> Division {
        let to_next_word = address.wrapping_neg() as usize % WORD;
        let head_bytes = to_next_word.min(bytes);
        let tail_bytes = (bytes - head_bytes) % WORD;
        Division {
            head: Fragment {
                offset: 0,
                bytes: head_bytes,
            },
            whole_words: (bytes - head_bytes) / WORD,
            tail: Fragment {
                offset: bytes - tail_bytes,
                bytes: tail_bytes,
            },
        }
    }

    /// The head and the tail, unless they are empty.
    fn fragments(&self) -> impl Iterator<Item = Fragment> {
        [self.head, self.tail]
            .into_iter()
            .filter(|fragment| fragment.bytes > 0)
    }
}

/// Gives `count` words, beginning with the one that holds the byte at `address`.
///
/// # Safety
/// Those words must be memory of the host device for as long as the slice is used.
unsafe fn words<'a>(address: u64, count: usize) -> &'a [AtomicU64] {
    let first = address - address % WORD as u64;
    // SAFETY: `first` is aligned, the caller promises that the words exist, and they are only accessed as atomics.
    unsafe { std::slice::from_raw_parts(first as *const AtomicU64, count) }
}

/// Copies from the device's memory to ordinary memory.
///
/// # Safety
/// `from` must be `bytes` of the host device's memory, and `to` as many bytes that nobody else uses.
pub unsafe fn load(to: *mut u8, from: u64, bytes: usize) {
    let division = Division::new(from, bytes);
    fence(AcqRel);
    for fragment in division.fragments() {
        let address = from + fragment.offset as u64;
        // SAFETY: this word holds a part of the source.
        let word = unsafe { &words(address, 1)[0] };
        let content = word.load(Relaxed).to_ne_bytes();
        let wanted = &content[address as usize % WORD..][..fragment.bytes];
        // SAFETY: the fragment lies within the first `bytes` of `to`, and `wanted` is a local copy.
        unsafe {
            to.add(fragment.offset)
                .copy_from_nonoverlapping(wanted.as_ptr(), wanted.len())
        };
    }
    let start = division.head.bytes;
    // SAFETY: these are the whole words within the source.
    let source = unsafe { words(from + start as u64, division.whole_words) };
    for (index, word) in source.iter().enumerate() {
        let content = word.load(Relaxed);
        // SAFETY: the word lies within the source, so the same offset lies within `to`, which needs no alignment.
        unsafe {
            to.add(start + index * WORD)
                .cast::<u64>()
                .write_unaligned(content)
        };
    }
    fence(AcqRel);
}

/// Writes `bytes` at `to`. `source(offset, count)` must give the `count` bytes from `offset` at the start of its result.
/// It is asked for one word at most, and only for bytes within the range.
///
/// # Safety
/// `to` must be `bytes` of the host device's memory.
#[inline(always)]
unsafe fn write(to: u64, bytes: usize, source: impl Fn(usize, usize) -> [u8; WORD]) {
    let division = Division::new(to, bytes);
    fence(AcqRel);
    for fragment in division.fragments() {
        let address = to + fragment.offset as u64;
        let new = source(fragment.offset, fragment.bytes);
        // SAFETY: this word holds a part of the destination.
        let word = unsafe { &words(address, 1)[0] };
        // Another thread may be writing the rest of the word.
        let _ = word.fetch_update(Relaxed, Relaxed, |old| {
            let mut merged = old.to_ne_bytes();
            let replaced = &mut merged[address as usize % WORD..][..fragment.bytes];
            replaced.copy_from_slice(&new[..fragment.bytes]);
            Some(u64::from_ne_bytes(merged))
        });
    }
    let start = division.head.bytes;
    // SAFETY: these are the whole words within the destination.
    let destination = unsafe { words(to + start as u64, division.whole_words) };
    for (index, word) in destination.iter().enumerate() {
        let new = source(start + index * WORD, WORD);
        word.store(u64::from_ne_bytes(new), Relaxed);
    }
    fence(AcqRel);
}

/// Copies from ordinary memory to the device's memory.
///
/// # Safety
/// `to` must be `bytes` of the host device's memory, and `from` as many bytes that nobody writes.
pub unsafe fn store(to: u64, from: *const u8, bytes: usize) {
    let source = |offset: usize, count: usize| {
        let mut word = [0; WORD];
        // SAFETY: `write` asks for one word at most, and only for bytes within the first `bytes` of `from`.
        unsafe {
            from.add(offset)
                .copy_to_nonoverlapping(word.as_mut_ptr(), count)
        };
        word
    };
    // SAFETY: the caller promises that `to` is `bytes` of the device's memory.
    unsafe { write(to, bytes, source) };
}

/// Repeats a 32-bit value over a range of the device's memory.
///
/// # Safety
/// `to` must be `bytes` of the host device's memory, aligned to 4 bytes.
pub unsafe fn fill(to: u64, value: u32, bytes: usize) {
    let twice: [u8; WORD] = bytemuck::cast([value, value]);
    // SAFETY: the caller promises that `to` is `bytes` of the device's memory.
    unsafe { write(to, bytes, |_, _| twice) };
}

/// Copies within the device's memory.
///
/// # Safety
/// `to` and `from` must each be `bytes` of the host device's memory.
pub unsafe fn copy(to: u64, from: u64, bytes: usize) {
    let aligned = to.is_multiple_of(WORD as u64) && from.is_multiple_of(WORD as u64);
    let whole_words = if aligned { bytes / WORD } else { 0 };
    fence(AcqRel);
    // SAFETY: there are no words, or `to` is aligned and they are the start of the destination.
    let destination = unsafe { words(to, whole_words) };
    // SAFETY: there are no words, or `from` is aligned and they are the start of the source.
    let source = unsafe { words(from, whole_words) };
    for (to, from) in destination.iter().zip(source) {
        to.store(from.load(Relaxed), Relaxed);
    }
    // What cannot be copied word for word goes through a buffer.
    let mut buffer = [0u8; 256];
    for offset in (whole_words * WORD..bytes).step_by(buffer.len()) {
        let count = buffer.len().min(bytes - offset);
        // SAFETY: these `count` bytes lie within the source, and fit in the local buffer.
        unsafe { load(buffer.as_mut_ptr(), from + offset as u64, count) };
        // SAFETY: these `count` bytes lie within the destination, and the buffer has just been filled with as many.
        unsafe { store(to + offset as u64, buffer.as_ptr(), count) };
    }
    fence(AcqRel);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alignment_and_length_copies_its_own_bytes_and_no_others() {
        for first in 0..9 {
            for second in 48..57 {
                for bytes in 0..30 {
                    check_store_copy_and_load(first, second, bytes);
                }
            }
        }
    }

    /// Stores `bytes` at offset `first`, copies them to offset `second`, and checks all of the memory.
    fn check_store_copy_and_load(first: usize, second: usize, bytes: usize) {
        let pattern: Vec<u8> = (1..=40).collect();
        let memory: [AtomicU64; 12] = Default::default();
        let base = memory.as_ptr() as u64;
        let mut seen = [0u8; 96];
        // SAFETY: all ranges lie within `memory`, `pattern` and `seen`.
        unsafe {
            store(base + first as u64, pattern.as_ptr(), bytes);
            copy(base + second as u64, base + first as u64, bytes);
            load(seen.as_mut_ptr(), base, seen.len());
        }
        let mut expected = [0u8; 96];
        expected[first..][..bytes].copy_from_slice(&pattern[..bytes]);
        expected[second..][..bytes].copy_from_slice(&pattern[..bytes]);
        assert_eq!(seen, expected);
    }
}

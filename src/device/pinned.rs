//! Pinned host memory, which a device reads and writes by DMA.

use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::backend::PinnedBlock;
use super::connection::Connection;
use super::span::{HostSpan, OwnedHostSpan, Owner};
use crate::error::Result;
use crate::os::{check_memory, copy_uncached};

/// Pinned host memory of our own, aligned to words of 32 bits at least. Dropping it waits for the device's queues, and
/// leaks it if they do not drain.
pub struct Pinned {
    range: OwnedHostSpan,
}

impl Pinned {
    /// Allocates pinned memory that is filled with zeros.
    pub(super) fn new(connection: &Arc<Connection>, bytes: usize) -> Result<Pinned> {
        check_memory(bytes)?;
        let block = connection.backend().alloc_pinned(bytes)?;
        let allocation = PinnedAllocation {
            connection: connection.clone(),
            block,
            bytes,
        };
        let owner = Owner::new(connection.id(), allocation);
        // SAFETY: the block has just been allocated with this length, and only `allocation` frees it.
        let range = unsafe { OwnedHostSpan::new(owner, block.address, bytes) };
        // SAFETY: the range is `bytes` long, and neither a queue nor another thread knows of it yet.
        unsafe { range.span().pointer().write_bytes(0, bytes) };
        Ok(Pinned { range })
    }

    /// The first byte of the memory.
    pub fn pointer(&self) -> *mut u8 {
        self.span().pointer()
    }

    /// Borrows all of the memory.
    pub fn span(&self) -> HostSpan<'_> {
        self.range.span()
    }

    /// Borrows `count` words, beginning with word `first`.
    pub fn word_span(&self, first: usize, count: usize) -> HostSpan<'_> {
        self.span().part(first * 4, count * 4)
    }

    /// The memory as words.
    pub fn words(&self) -> &[AtomicU32] {
        let count = self.span().bytes() / 4;
        // SAFETY: the memory is aligned, initialised and alive while `self` is. Atomics may change under a reference.
        unsafe { std::slice::from_raw_parts(self.pointer().cast(), count) }
    }

    /// Fills `to` with the bytes from byte `first` on. No download to those bytes may be pending.
    pub fn copy_out(&self, first: usize, to: &mut [MaybeUninit<u8>]) {
        let from = self.span().part(first, to.len()).pointer();
        // SAFETY: `part` has checked that the source lies within the memory, and `to` is borrowed exclusively.
        unsafe { from.copy_to_nonoverlapping(to.as_mut_ptr().cast(), to.len()) };
    }

    /// Does the same as [`copy_out`](Self::copy_out), for a part of a destination that is larger than the caches.
    pub fn copy_out_uncached(&self, first: usize, to: &mut [MaybeUninit<u8>]) {
        let from = self.span().part(first, to.len()).pointer();
        // SAFETY: `part` has checked that the source lies within the memory, which is initialised, and no download to
        // it is pending.
        copy_uncached(to, unsafe { std::slice::from_raw_parts(from, to.len()) });
    }

    /// The memory as samples, to be filled.
    ///
    /// # Safety
    /// Nothing else, the device included, may use the memory while the slice lives.
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn samples_mut(&self) -> &mut [i16] {
        let count = self.span().bytes() / 2;
        // SAFETY: the memory is aligned and initialised, and the caller promises that nothing else uses it.
        unsafe { std::slice::from_raw_parts_mut(self.pointer().cast(), count) }
    }
}

/// Frees a pinned block when it is dropped.
struct PinnedAllocation {
    connection: Arc<Connection>,
    block: PinnedBlock,
    bytes: usize,
}

impl Drop for PinnedAllocation {
    fn drop(&mut self) {
        if let Some(_no_waits) = self.connection.prepare_to_free() {
            let backend = self.connection.backend();
            backend.free_pinned(self.block, self.bytes);
        }
    }
}

/// Lends `numbers` as the destination of a read. The borrower must write only initialised bytes to it.
pub fn as_room<T: bytemuck::Pod>(numbers: &mut [T]) -> &mut [MaybeUninit<u8>] {
    let bytes = size_of_val(numbers);
    // SAFETY: the result covers exactly `numbers`. Any initialised bytes are a `T`, and reads write no others.
    unsafe { std::slice::from_raw_parts_mut(numbers.as_mut_ptr().cast(), bytes) }
}

//! Ranges of device memory and of pinned host memory.
//!
//! [`Span`] and [`HostSpan`] borrow their memory. Where a borrow is not possible, as on the way to another thread,
//! [`OwnedSpan`] and [`OwnedHostSpan`] keep the memory alive instead. No range can outlive its memory.

use std::any::Any;
use std::sync::Arc;

use super::handle::MemoryHandle;

/// Tells one open device from another, so that memory is only used on the device that waits before freeing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DeviceId(pub usize);

/// A range of device memory that keeps its allocation alive. Cloning it allocates nothing.
#[derive(Clone, Debug)]
pub struct OwnedSpan {
    owner: Owner,
    memory: MemoryHandle,
    offset: usize,
    bytes: usize,
}

/// A range of pinned host memory that keeps its allocation alive. Cloning it allocates nothing.
#[derive(Clone, Debug)]
pub struct OwnedHostSpan {
    owner: Owner,
    address: u64,
    bytes: usize,
}

/// One reference to an allocation, which is freed with its last reference.
#[derive(Clone, Debug)]
pub(super) struct Owner {
    device: DeviceId,
    _allocation: Arc<dyn Any + Send + Sync>,
}

impl Owner {
    /// Takes over `allocation`, whose `Drop` frees memory of `device`.
    pub fn new(device: DeviceId, allocation: impl Any + Send + Sync) -> Owner {
        Owner {
            device,
            _allocation: Arc::new(allocation),
        }
    }
}

impl OwnedSpan {
    /// The first `bytes` of `memory`.
    ///
    /// # Safety
    /// `memory` must be at least that long, and stay allocated until `owner` and its clones have been dropped.
    pub(super) unsafe fn new(owner: Owner, memory: MemoryHandle, bytes: usize) -> OwnedSpan {
        OwnedSpan {
            owner,
            memory,
            offset: 0,
            bytes,
        }
    }

    /// Borrows the range.
    pub fn span(&self) -> Span<'_> {
        Span {
            owner: &self.owner,
            memory: self.memory,
            offset: self.offset,
            bytes: self.bytes,
        }
    }
}

impl OwnedHostSpan {
    /// The `bytes` from `address`.
    ///
    /// # Safety
    /// They must be pinned memory that stays allocated until `owner` and its clones have been dropped.
    pub(super) unsafe fn new(owner: Owner, address: u64, bytes: usize) -> OwnedHostSpan {
        OwnedHostSpan {
            owner,
            address,
            bytes,
        }
    }

    /// Borrows the range.
    pub fn span(&self) -> HostSpan<'_> {
        HostSpan {
            owner: &self.owner,
            address: self.address,
            bytes: self.bytes,
        }
    }
}

/// A borrowed range of device memory.
#[derive(Clone, Copy, Debug)]
pub struct Span<'a> {
    owner: &'a Owner,
    memory: MemoryHandle,
    offset: usize,
    bytes: usize,
}

impl<'a> Span<'a> {
    /// The length of the range.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// The address of the range. On OpenCL only a range at offset 0 has one, which is its `cl_mem`.
    pub fn address(self) -> u64 {
        self.memory.raw() + self.offset as u64
    }

    /// The `bytes` from `offset` within this range. Panics if they do not lie within it.
    pub fn part(self, offset: usize, bytes: usize) -> Span<'a> {
        assert!(
            lies_within(offset, bytes, self.bytes),
            "a range outside its device memory"
        );
        Span {
            offset: self.offset + offset,
            bytes,
            ..self
        }
    }

    /// The same range, as a value that keeps the memory alive.
    pub fn owned(self) -> OwnedSpan {
        OwnedSpan {
            owner: self.owner.clone(),
            memory: self.memory,
            offset: self.offset,
            bytes: self.bytes,
        }
    }

    /// The allocation that the range lies in.
    pub(super) fn memory(self) -> MemoryHandle {
        self.memory
    }

    /// Where the range begins in its allocation.
    pub(super) fn offset(self) -> usize {
        self.offset
    }

    /// Panics unless `device` allocated the memory.
    pub(super) fn assert_on(self, device: DeviceId) {
        assert!(self.owner.device == device, "memory of another device");
    }

    /// Panics unless the range is `count` aligned words of 32 bits, which `device` allocated.
    pub(super) fn assert_words_on(self, device: DeviceId, count: usize) {
        self.assert_on(device);
        assert!(
            self.offset.is_multiple_of(4) && self.bytes == 4 * count,
            "a range that is not {count} words"
        );
    }
}

/// A borrowed range of pinned host memory.
#[derive(Clone, Copy, Debug)]
pub struct HostSpan<'a> {
    owner: &'a Owner,
    address: u64,
    bytes: usize,
}

impl<'a> HostSpan<'a> {
    /// The length of the range.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// The `bytes` from `offset` within this range. Panics if they do not lie within it.
    pub fn part(self, offset: usize, bytes: usize) -> HostSpan<'a> {
        assert!(
            lies_within(offset, bytes, self.bytes),
            "a range outside its pinned memory"
        );
        HostSpan {
            owner: self.owner,
            address: self.address + offset as u64,
            bytes,
        }
    }

    /// The same range, as a value that keeps the memory alive.
    pub fn owned(self) -> OwnedHostSpan {
        OwnedHostSpan {
            owner: self.owner.clone(),
            address: self.address,
            bytes: self.bytes,
        }
    }

    /// The first byte of the range.
    pub(super) fn pointer(self) -> *mut u8 {
        self.address as *mut u8
    }

    /// Panics unless `device` allocated the memory.
    pub(super) fn assert_on(self, device: DeviceId) {
        assert!(
            self.owner.device == device,
            "pinned memory of another device"
        );
    }
}

/// Whether the `bytes` from `offset` lie within `length`. It avoids a sum, which could wrap around.
#[inline]
fn lies_within(offset: usize, bytes: usize, length: usize) -> bool {
    offset <= length && bytes <= length - offset
}

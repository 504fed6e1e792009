//! Device memory, pinned host memory, and views.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::{Block, Device, HostSpan, MemoryKind, Op, Span, Usage};
use crate::error::Result;
use crate::os::check_memory;

/// Memory on a device.
pub struct Memory {
    device: Arc<Device>,
    block: Block,
    bytes: usize,
}

impl Memory {
    /// Its address or `cl_mem`.
    pub fn raw(&self) -> u64 {
        self.block.start
    }

    /// Its length.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// All of it.
    pub fn span(&self) -> Span {
        Span {
            start: self.block.start,
            offset: 0,
            bytes: self.bytes,
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.device.settle() {
            self.device
                .backend
                .free(self.block, self.bytes.next_multiple_of(4));
        }
    }
}

/// Host memory that the device reads and writes by DMA. It is aligned to words at least.
pub struct Pinned {
    device: Arc<Device>,
    block: Block,
    bytes: usize,
}

impl Pinned {
    /// Its first byte.
    pub fn pointer(&self) -> *mut u8 {
        self.block.start as *mut u8
    }

    /// All of it.
    pub fn span(&self) -> HostSpan {
        HostSpan {
            address: self.block.start,
            bytes: self.bytes,
        }
    }

    /// Its words.
    pub fn words(&self) -> &[AtomicU32] {
        // SAFETY: the block is aligned, initialised and ours, and atomics may change under a reference.
        unsafe { std::slice::from_raw_parts(self.pointer().cast(), self.bytes / 4) }
    }

    /// The range of `count` words from word `first`.
    pub fn word_span(&self, first: usize, count: usize) -> HostSpan {
        self.span().part(first * 4, count * 4)
    }

    /// Copies its bytes from `first` on to `to`. No download to them may be pending.
    pub fn copy_out(&self, first: usize, to: &mut [std::mem::MaybeUninit<u8>]) {
        let from = self.span().part(first, to.len());
        // SAFETY: the range is within the block, and `to` is not part of it.
        unsafe {
            (from.address as *const u8).copy_to_nonoverlapping(to.as_mut_ptr().cast(), to.len())
        };
    }

    /// Its samples, to be filled.
    ///
    /// # Safety
    /// Nothing else, the device included, may use the memory while the slice lives.
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn samples_mut(&self) -> &mut [i16] {
        // SAFETY: the block is aligned and initialised, and the caller has it to itself.
        unsafe { std::slice::from_raw_parts_mut(self.pointer().cast(), self.bytes / 2) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if self.device.settle() {
            self.device.backend.free_pinned(self.block, self.bytes);
        }
    }
}

/// A part of some memory, as the application can use it.
pub struct View {
    device: Arc<Device>,
    /// Its address or sub-buffer.
    pub raw: u64,
}

impl Drop for View {
    fn drop(&mut self) {
        self.device.backend.free_view(self.raw);
    }
}

impl Device {
    /// Allocates memory and fills it with `word`. Drivers commit memory at its first use, so that is now.
    pub fn alloc(self: &Arc<Self>, bytes: usize, usage: Usage, word: u32) -> Result<Memory> {
        let whole_words = bytes.next_multiple_of(4);
        let memory = Memory {
            device: self.clone(),
            block: self.backend.alloc(whole_words, usage)?,
            bytes,
        };
        let fill = self.submit(
            self.service,
            &[Op::Fill(
                Span {
                    bytes: whole_words,
                    ..memory.span()
                },
                word,
            )],
        );
        let filled = fill.and_then(|event| event.wait());
        if filled.is_err() {
            let _ = self.drain(self.service);
        }
        filled.map(|()| memory)
    }

    /// Allocates pinned memory, zeroed.
    pub fn pinned(self: &Arc<Self>, bytes: usize) -> Result<Pinned> {
        check_memory(bytes)?;
        let pinned = Pinned {
            device: self.clone(),
            block: self.backend.alloc_pinned(bytes)?,
            bytes,
        };
        // SAFETY: the block is new, and of this length.
        unsafe { pinned.pointer().write_bytes(0, bytes) };
        Ok(pinned)
    }

    /// A handle for `span`, if the device can make one.
    pub fn view(self: &Arc<Self>, span: Span) -> Result<Option<View>> {
        Ok(self.backend.view(span)?.map(|raw| View {
            device: self.clone(),
            raw,
        }))
    }

    /// Whether the host can reach its memory.
    pub fn reachable(&self) -> bool {
        self.info().kind == MemoryKind::Host
    }

    /// Copies `from` to the start of `to` at once if the host can reach it, and says whether it could.
    pub fn read_in_place(&self, to: &mut [std::mem::MaybeUninit<u8>], from: Span) -> bool {
        let reachable = self.reachable();
        if reachable {
            // SAFETY: a span is a live range of its device, and `to` is cut to its length.
            unsafe {
                super::host::racy::load(
                    to[..from.bytes].as_mut_ptr().cast(),
                    from.address(),
                    from.bytes,
                )
            };
        }
        reachable
    }

    /// The same the other way.
    pub fn write_in_place(&self, to: Span, from: &[u8]) -> bool {
        let reachable = self.reachable();
        if reachable {
            // SAFETY: a span is a live range of its device, and it is cut to the length of `from`.
            unsafe {
                super::host::racy::store(
                    to.part(0, from.len()).address(),
                    from.as_ptr(),
                    from.len(),
                )
            };
        }
        reachable
    }
}

/// Numbers as bytes that a read may fill.
pub fn as_room<T: bytemuck::Pod>(numbers: &mut [T]) -> &mut [std::mem::MaybeUninit<u8>] {
    // SAFETY: any bytes are a `T`, and reads write only initialised ones.
    unsafe { std::slice::from_raw_parts_mut(numbers.as_mut_ptr().cast(), size_of_val(numbers)) }
}

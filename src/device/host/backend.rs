//! The backend for main memory.

use std::alloc::Layout;

use super::events;
use super::raw_op::RawOp;
use crate::device::backend::{Backend, Block, HelperQueue, PinnedBlock, Priority, Signal, Usage};
use crate::device::handle::{ContextHandle, EventHandle, MemoryHandle, QueueHandle};
use crate::device::info::{Info, KernelLimits, Listing, MemoryKind};
use crate::device::op::Op;
use crate::error::{Result, bail};
use crate::os::{available_memory, no_memory};

const NAME: &str = "host";
const MODEL: &str = "main memory";
const ALIGNMENT: usize = 128;

/// The host's entry in the list of devices.
pub fn listing() -> Listing {
    Listing {
        name: NAME.into(),
        model: MODEL.into(),
        bytes: available_memory().unwrap_or(0),
        gpu: false,
        direct_gma: false,
    }
}

/// The host. Its work is done when `submit` returns, so a signal without events counts as finished.
pub struct Host {
    info: Info,
}

impl Default for Host {
    fn default() -> Host {
        let info = Info {
            kind: MemoryKind::Host,
            name: NAME.into(),
            model: MODEL.into(),
            alignment: ALIGNMENT,
            context: ContextHandle::NULL,
            id: 0,
            limits: KernelLimits::default(),
        };
        Host { info }
    }
}

/// The layout of an allocation, which is never empty and is padded to the alignment. `None` if it is too large.
fn layout(bytes: usize) -> Option<Layout> {
    let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).ok()?;
    Some(layout.pad_to_align())
}

impl Backend for Host {
    fn info(&self) -> &Info {
        &self.info
    }

    fn free_memory(&self) -> Option<u64> {
        available_memory()
    }

    fn alloc(&self, bytes: usize, _: Usage) -> Result<Block> {
        let layout = layout(bytes).ok_or_else(|| no_memory(bytes))?;
        // SAFETY: the layout's size is not zero.
        let start = unsafe { std::alloc::alloc_zeroed(layout) };
        if start.is_null() {
            return Err(no_memory(bytes));
        }
        Ok(Block::whole(MemoryHandle::from_pointer(start.cast())))
    }

    fn free(&self, block: Block, bytes: usize) {
        if let Some(layout) = layout(bytes) {
            // SAFETY: `alloc` made the block from the same length, and so with this layout. Its owner frees it once.
            unsafe { std::alloc::dealloc(block.allocation.pointer().cast(), layout) };
        }
    }

    fn alloc_pinned(&self, bytes: usize) -> Result<PinnedBlock> {
        let allocation = self.alloc(bytes, Usage::Plain)?.allocation;
        Ok(PinnedBlock {
            allocation,
            address: allocation.raw(),
        })
    }

    fn free_pinned(&self, block: PinnedBlock, bytes: usize) {
        self.free(Block::whole(block.allocation), bytes);
    }

    /// No card writes to the host as a peer.
    fn orders_peer_writes(&self) -> bool {
        false
    }

    fn new_queue(&self, _: Priority) -> Result<QueueHandle> {
        Ok(QueueHandle::NULL)
    }

    fn free_queue(&self, _: QueueHandle) {}

    fn check_queue(&self, queue: QueueHandle) -> Result<()> {
        if queue != QueueHandle::NULL {
            bail!(
                Argument,
                "this stream is on the host, which has no queues; pass 0, or open it on your GPU"
            );
        }
        Ok(())
    }

    fn submit(&self, _: QueueHandle, ops: &[Op], _: &mut Signal) -> Result<()> {
        for op in ops {
            // SAFETY: `op` borrows its memory throughout, and the connection has checked its form and its device.
            // Whoever submits an operation leaves its pinned memory alone until the operation has finished.
            unsafe { RawOp::new(op).run() };
        }
        Ok(())
    }

    fn prepare(&self, signal: &mut Signal) -> Result<()> {
        for event in signal.drain(..) {
            events::free(event.raw())?;
        }
        Ok(())
    }

    fn retire(&self, signal: &mut Signal) {
        let _ = self.prepare(signal);
    }

    fn finished(&self, signal: &Signal) -> Result<bool> {
        match signal.last() {
            Some(event) => events::finished(event.raw()),
            None => Ok(true),
        }
    }

    fn adopt(&self, event: EventHandle, _: HelperQueue, signal: &mut Signal) -> Result<()> {
        let retained = events::retain(event.raw())?;
        signal.push(EventHandle::from_raw(retained));
        Ok(())
    }

    fn export(&self, signal: &Signal) -> Result<EventHandle> {
        let exported = match signal.last() {
            Some(event) => events::retain(event.raw())?,
            None => events::new_finished(),
        };
        Ok(EventHandle::from_raw(exported))
    }
}

//! The host as a device. Its queues do their work within the call that submits it.

pub mod events;
pub(super) mod racy;

use std::alloc::Layout;

use super::{Backend, Block, Info, MemoryKind, Op, Signal, Usage};
use crate::error::{Result, bail};
use crate::os::{available_memory, no_memory};

const ALIGNMENT: usize = 128;

/// The host.
pub struct Host(Info);

impl Default for Host {
    fn default() -> Host {
        let (name, model) = ("host".into(), "main memory".into());
        Host(Info {
            kind: MemoryKind::Host,
            name,
            model,
            alignment: ALIGNMENT,
            context: 0,
            id: 0,
            units: 0,
        })
    }
}

fn layout(bytes: usize) -> Option<Layout> {
    Some(
        Layout::from_size_align(bytes.max(1), ALIGNMENT)
            .ok()?
            .pad_to_align(),
    )
}

impl Backend for Host {
    fn info(&self) -> &Info {
        &self.0
    }

    fn free_memory(&self) -> Option<u64> {
        available_memory()
    }

    fn alloc(&self, bytes: usize, _: Usage) -> Result<Block> {
        // SAFETY: the layout's size is not zero.
        let start = layout(bytes).map(|layout| unsafe { std::alloc::alloc_zeroed(layout) } as u64);
        let block = start.filter(|&start| start != 0).map(|start| Block {
            token: start,
            start,
        });
        block.ok_or_else(|| no_memory(bytes))
    }

    fn free(&self, block: Block, bytes: usize) {
        if let Some(layout) = layout(bytes) {
            // SAFETY: `alloc` made the block with this layout.
            unsafe { std::alloc::dealloc(block.token as *mut u8, layout) };
        }
    }

    fn alloc_pinned(&self, bytes: usize) -> Result<Block> {
        self.alloc(bytes, Usage::Plain)
    }

    fn free_pinned(&self, block: Block, bytes: usize) {
        self.free(block, bytes);
    }

    /// No card writes to the host as a peer.
    fn orders_peer_writes(&self) -> bool {
        false
    }

    fn new_queue(&self, _: bool) -> Result<u64> {
        Ok(0)
    }

    fn free_queue(&self, _: u64) {}

    fn check_queue(&self, queue: u64) -> Result<()> {
        if queue != 0 {
            bail!(
                Argument,
                "this stream is on the host, which has no queues; pass 0, or open it on your GPU"
            );
        }
        Ok(())
    }

    fn submit(&self, _: u64, ops: &[Op], _: &mut Signal) -> Result<()> {
        for op in ops {
            // SAFETY: spans are live ranges, and both sides of an operation have one length.
            unsafe {
                match *op {
                    Op::Upload(to, from) | Op::Word(to, from) => {
                        racy::store(to.address(), from.address as *const u8, to.bytes)
                    }
                    Op::Download(to, from) => {
                        racy::load(to.address as *mut u8, from.address(), to.bytes)
                    }
                    Op::Copy(to, from) => racy::copy(to.address(), from.address(), to.bytes),
                    Op::Fill(to, word) => racy::fill(to.address(), word, to.bytes),
                }
            }
        }
        Ok(())
    }

    fn prepare(&self, signal: &mut Signal) -> Result<()> {
        signal.drain(..).try_for_each(events::free)
    }

    fn retire(&self, signal: &mut Signal) {
        let _ = self.prepare(signal);
    }

    fn finished(&self, signal: &Signal) -> Result<bool> {
        signal
            .last()
            .map_or(Ok(true), |&event| events::finished(event))
    }

    fn adopt(&self, event: u64, _: &dyn Fn() -> Result<u64>, signal: &mut Signal) -> Result<()> {
        signal.push(events::retain(event)?);
        Ok(())
    }

    fn export(&self, signal: &Signal) -> Result<u64> {
        signal
            .last()
            .map_or_else(|| Ok(events::new(true)), |&event| events::retain(event))
    }
}

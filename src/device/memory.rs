//! Memory on a device.

use std::sync::Arc;

use super::backend::{Block, Usage};
use super::connection::Connection;
use super::op::Op;
use super::span::{OwnedSpan, Owner, Span};
use crate::error::Result;

/// Memory on a device. Dropping it waits for the device's queues, and leaks it if they do not drain.
pub struct Memory {
    range: OwnedSpan,
}

impl Memory {
    /// Allocates memory, and fills it with `word`.
    pub(super) fn new(
        connection: &Arc<Connection>,
        bytes: usize,
        usage: Usage,
        word: u32,
    ) -> Result<Memory> {
        // A fill writes whole words.
        let padded_bytes = bytes.next_multiple_of(4);
        let block = connection.backend().alloc(padded_bytes, usage)?;
        let allocation = Allocation {
            connection: connection.clone(),
            block,
            bytes: padded_bytes,
        };
        let owner = Owner::new(connection.id(), allocation);
        // SAFETY: the block has just been allocated with this length, and only `allocation` frees it.
        let padded = unsafe { OwnedSpan::new(owner, block.start, padded_bytes) };
        connection.fill_new_memory(Op::Fill(padded.span(), word))?;
        Ok(Memory {
            range: padded.span().part(0, bytes).owned(),
        })
    }

    /// The address or the `cl_mem`, for the C ABI or a driver.
    pub fn raw(&self) -> u64 {
        self.span().address()
    }

    /// The length of the memory.
    pub fn bytes(&self) -> usize {
        self.span().bytes()
    }

    /// Borrows all of the memory.
    pub fn span(&self) -> Span<'_> {
        self.range.span()
    }
}

/// Frees a block when it is dropped.
struct Allocation {
    connection: Arc<Connection>,
    block: Block,
    bytes: usize,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(_no_waits) = self.connection.prepare_to_free() {
            self.connection.backend().free(self.block, self.bytes);
        }
    }
}

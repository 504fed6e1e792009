//! The pinned blocks in which the records of a route through the host wait for their upload.

use crate::device::{Device, Pinned};
use crate::error::Result;
use crate::source::piece::Piece;

/// The default size of a transfer buffer in host memory. The SDK's are physically contiguous, and must be under 4 MiB.
pub const HOST_TRANSFER_BYTES: usize = 1 << 20;

/// The blocks of each channel.
const BLOCKS: usize = 4;
/// A block has room for so many transfer buffers, so that a late host catches up in large copies.
const TRANSFERS_PER_BLOCK: usize = 8;
/// A block takes no further transfer buffers beyond this size.
const LARGEST_BATCH_BYTES: usize = 8 << 20;

/// The blocks of one channel.
pub struct HostBlocks {
    blocks: Vec<Pinned>,
}

impl HostBlocks {
    /// Allocates blocks for transfer buffers of `transfer_bytes`. Each has `extra_bytes` of room besides.
    pub fn new(device: &Device, transfer_bytes: usize, extra_bytes: usize) -> Result<HostBlocks> {
        let transfers = (LARGEST_BATCH_BYTES / transfer_bytes).clamp(1, TRANSFERS_PER_BLOCK);
        let mut blocks = Vec::new();
        for _ in 0..BLOCKS {
            blocks.push(device.pinned(transfers * transfer_bytes + extra_bytes)?);
        }
        Ok(HostBlocks { blocks })
    }

    /// The blocks, as an inbox takes them.
    pub fn pieces(&self) -> Vec<Piece> {
        let piece_of = |block: &Pinned| Piece::OnHost(block.span().owned());
        self.blocks.iter().map(piece_of).collect()
    }

    /// The number of samples that each block has room for.
    pub fn block_samples(&self) -> usize {
        self.blocks[0].span().bytes() / size_of::<i16>()
    }

    /// The memory of a block.
    pub fn block(&self, block: usize) -> &Pinned {
        &self.blocks[block]
    }
}

//! Uploads samples from the application's pinned memory, on the thread that pushes them.
//!
//! A push must be done with the application's memory when it returns, and a slot may not be free by then. So the
//! samples go to device memory that stands in for their chunk, and the card emulator copies them to a slot from there.

use std::ops::Range;
use std::sync::Arc;

use crate::device::{Device, HostSpan, Memory, Op, OwnedSpan, Priority, Queue, Usage};
use crate::error::Result;
use crate::source::staging::{Chunk, Staging};

/// A queue, and device memory for each chunk of the staging memory.
pub struct Uploader {
    queue: Queue,
    chunks_on_device: Vec<Memory>,
}

impl Uploader {
    /// Allocates device memory for `count` chunks of `chunk_bytes` each.
    pub fn new(device: &Arc<Device>, count: usize, chunk_bytes: usize) -> Result<Uploader> {
        device.check_room(count as u128 * chunk_bytes as u128)?;
        let mut chunks_on_device = Vec::new();
        for _ in 0..count {
            chunks_on_device.push(device.alloc(chunk_bytes, Usage::Plain, 0)?);
        }
        Ok(Uploader {
            queue: device.queue(Priority::Urgent)?,
            chunks_on_device,
        })
    }

    /// Uploads the bytes `earlier` of a `chunk` of `staging`, and then `pushed` as the bytes that follow those. It waits
    /// for both, and gives all of the chunk's bytes that are then on the device.
    pub fn upload(
        &self,
        staging: &Staging,
        chunk: &Chunk,
        earlier: Range<usize>,
        pushed: HostSpan,
    ) -> Result<OwnedSpan> {
        let on_device = self.chunks_on_device[chunk.index()].span();
        if !earlier.is_empty() {
            let from = staging.span(chunk).part(earlier.start, earlier.len());
            let to = on_device.part(earlier.start, earlier.len());
            self.queue.submit(&[Op::Upload(to, from)])?;
        }
        let to = on_device.part(earlier.end, pushed.bytes());
        self.queue.transfer(Op::Upload(to, pushed))?;
        Ok(on_device.part(0, earlier.end + pushed.bytes()).owned())
    }
}

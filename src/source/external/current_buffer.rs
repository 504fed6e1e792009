//! The buffer that the application's samples are being gathered in. It is queued for the card emulator once it is full.

use std::sync::Arc;

use super::uploader::Uploader;
use crate::device::{HostSpan, OwnedSpan};
use crate::error::Result;
use crate::protocol::Geometry;
use crate::source::metadata::SourceMetadata;
use crate::source::staging::{Chunk, FilledChunk, Staged, Staging};

/// The buffer that is being filled.
pub struct CurrentBuffer {
    staging: Arc<Staging>,
    geometry: Geometry,
    /// The buffer's memory, once it has any.
    chunk: Option<Chunk>,
    /// The samples that the buffer has so far.
    filled: usize,
    /// The first of those samples, if they have been uploaded already.
    on_device: Option<OwnedSpan>,
}

impl CurrentBuffer {
    /// An empty buffer, whose memory will be a chunk of `staging`.
    pub fn new(staging: Arc<Staging>, geometry: Geometry) -> CurrentBuffer {
        CurrentBuffer {
            staging,
            geometry,
            chunk: None,
            filled: 0,
            on_device: None,
        }
    }

    /// How many samples the buffer has.
    pub fn filled(&self) -> usize {
        self.filled
    }

    /// How many more samples the buffer has room for.
    pub fn room(&self) -> usize {
        self.geometry.samples() - self.filled
    }

    /// Whether any of the buffer's samples are on the device, and not in its chunk.
    pub fn has_uploaded_samples(&self) -> bool {
        self.on_device.is_some()
    }

    /// Whether the buffer has its memory.
    pub fn has_chunk(&self) -> bool {
        self.chunk.is_some()
    }

    /// Makes a free `chunk` the buffer's memory. If the buffer has its memory already, the chunk is free again.
    pub fn offer_chunk(&mut self, chunk: Chunk) {
        if self.has_chunk() {
            self.staging.release(chunk);
        } else {
            self.chunk = Some(chunk);
        }
    }

    /// Takes the buffer's memory, unless it has samples.
    pub fn take_unused_chunk(&mut self) -> Option<Chunk> {
        self.chunk.take_if(|_| self.filled == 0)
    }

    /// The part of the buffer's memory that has no samples yet.
    pub fn unfilled(&mut self) -> &mut [i16] {
        match &mut self.chunk {
            Some(chunk) => &mut self.staging.samples(chunk)[self.filled..],
            None => &mut [],
        }
    }

    /// Counts `count` more samples, and queues the buffer if it is full.
    pub fn advance(&mut self, count: usize) {
        self.filled += count;
        if self.room() == 0 {
            self.queue_unless_empty();
        }
    }

    /// Uploads `samples` as those that follow the buffer's. They must fit, and the caller must then count them.
    pub fn upload(&mut self, uploader: &Uploader, samples: HostSpan) -> Result<()> {
        let chunk = self
            .chunk
            .as_ref()
            .expect("a buffer has its chunk before it gets samples");
        let uploaded_bytes = self
            .on_device
            .as_ref()
            .map_or(0, |start| start.span().bytes());
        let only_in_chunk = uploaded_bytes..self.filled * size_of::<i16>();
        self.on_device = Some(uploader.upload(&self.staging, chunk, only_in_chunk, samples)?);
        Ok(())
    }

    /// Adds the first `count` samples of another `chunk`. They are copied only if they must fill up a buffer that has
    /// samples already. Otherwise that chunk becomes the buffer's memory.
    pub fn append_chunk(&mut self, mut chunk: Chunk, count: usize) {
        let mut remaining = count;
        if self.filled > 0 {
            let staging = self.staging.clone();
            let samples = &mut staging.samples(&mut chunk)[..count];
            let moved = count.min(self.room());
            self.unfilled()[..moved].copy_from_slice(&samples[..moved]);
            samples.copy_within(moved.., 0);
            remaining -= moved;
            self.advance(moved);
        }
        if remaining == 0 {
            self.staging.release(chunk);
            return;
        }
        if let Some(unused) = self.chunk.replace(chunk) {
            self.staging.release(unused);
        }
        self.advance(remaining);
    }

    /// Forgets the buffer's samples.
    pub fn discard(&mut self) {
        self.filled = 0;
        self.on_device = None;
    }

    /// Queues the buffer if it has any samples, and begins the next.
    pub fn queue_unless_empty(&mut self) {
        if let Some(chunk) = self.chunk.take_if(|_| self.filled > 0) {
            let on_device = self.on_device.take();
            self.queue_chunk(chunk, on_device);
            self.filled = 0;
        }
    }

    /// Queues a copy of the buffer's samples in the free chunk `copy`. None of them may have been uploaded. This does
    /// not touch the rest of the buffer, which may be lent.
    pub fn queue_copy(&self, mut copy: Chunk) {
        if let Some(chunk) = &self.chunk {
            self.staging.copy_start(&mut copy, chunk, self.filled);
        }
        self.queue_chunk(copy, None);
    }

    /// Queues a `chunk` that has the buffer's samples, with zeros for those that are missing.
    fn queue_chunk(&self, mut chunk: Chunk, on_device: Option<OwnedSpan>) {
        self.staging.samples(&mut chunk)[self.filled..].fill(0);
        self.staging.queue(Staged::Samples(FilledChunk {
            chunk,
            bytes: self.geometry.bytes(),
            on_device,
            metadata: Some(SourceMetadata::ending_at(self.filled, self.geometry)),
        }));
    }
}

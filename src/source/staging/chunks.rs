//! The staging memory, with its lists of free and of filled chunks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::device::{HostSpan, OwnedSpan, Pinned, as_room};
use crate::error::{Error, Result};
use crate::os::{Condvar, Mutex, MutexGuard, Wakeup, check_memory};
use crate::source::context::SourceContext;
use crate::source::metadata::SourceMetadata;

/// The exclusive right to one chunk of the staging memory. There is exactly one of these for each chunk.
pub struct Chunk {
    index: usize,
}

impl Chunk {
    /// The chunk's position among the chunks of its staging memory.
    pub fn index(&self) -> usize {
        self.index
    }
}

/// A chunk that has samples of one buffer.
pub struct FilledChunk {
    /// The chunk.
    pub chunk: Chunk,
    /// How many of its bytes are filled.
    pub bytes: usize,
    /// The first of those bytes, if they are on the device already. The chunk itself then lacks them.
    pub on_device: Option<OwnedSpan>,
    /// The buffer's metadata if this is the buffer's last chunk, and otherwise `None`.
    pub metadata: Option<SourceMetadata>,
}

/// What a producer queues for the card emulator.
pub enum Staged {
    /// Samples.
    Samples(FilledChunk),
    /// An overflow, between two buffers.
    Overflow,
    /// The end of the samples. The metadata says what was missing after the last buffer.
    End(SourceMetadata),
    /// The end of the samples, because of this error.
    Failure(Error),
}

/// What the staging's lock guards.
pub(super) struct ChunkLists {
    /// The chunks that the producer may take.
    pub free: VecDeque<Chunk>,
    /// What the producer has queued, the oldest first.
    pub queued: VecDeque<Staged>,
}

impl ChunkLists {
    /// Removes the oldest of what is queued, if that is samples.
    pub fn pop_samples(&mut self) -> Option<FilledChunk> {
        match self
            .queued
            .pop_front_if(|oldest| matches!(oldest, Staged::Samples(_)))
        {
            Some(Staged::Samples(filled)) => Some(filled),
            _ => None,
        }
    }
}

/// The staging memory, which the producer and the card emulator share.
pub struct Staging {
    memory: Vec<Pinned>,
    lists: Mutex<ChunkLists>,
    chunk_freed: Condvar,
    acquisition_wakeup: Arc<Wakeup>,
}

impl Staging {
    /// Allocates `count` chunks of `chunk_bytes` each.
    pub fn new(count: usize, chunk_bytes: usize, context: &SourceContext) -> Result<Arc<Staging>> {
        check_memory(count.saturating_mul(chunk_bytes))?;
        let mut memory = Vec::with_capacity(count);
        for _ in 0..count {
            memory.push(context.device.pinned(chunk_bytes)?);
        }
        let lists = ChunkLists {
            free: (0..count).map(|index| Chunk { index }).collect(),
            queued: VecDeque::new(),
        };
        Ok(Arc::new(Staging {
            memory,
            lists: Mutex::new(lists),
            chunk_freed: Condvar::default(),
            acquisition_wakeup: context.wakeup.clone(),
        }))
    }

    /// How many chunks there are.
    pub fn chunk_count(&self) -> usize {
        self.memory.len()
    }

    /// Takes a free chunk. If there is none, this waits until the timeout or [`wake_producer`](Self::wake_producer).
    pub fn take_free(&self, timeout: Duration) -> Option<Chunk> {
        let mut lists = self.lists.lock();
        if lists.free.is_empty() && !timeout.is_zero() {
            lists = self.chunk_freed.wait_timeout(lists, timeout);
        }
        lists.free.pop_front()
    }

    /// Makes a chunk free again.
    pub fn release(&self, chunk: Chunk) {
        self.lists.lock().free.push_back(chunk);
        self.wake_producer();
    }

    /// Ends any wait in [`take_free`](Self::take_free).
    pub fn wake_producer(&self) {
        self.chunk_freed.notify_all();
    }

    /// Queues something for the card emulator, and wakes the acquisition thread.
    pub fn queue(&self, staged: Staged) {
        let mut lists = self.lists.lock();
        // Overflows with nothing between them count as one. That also bounds the length of the list.
        let repeats_overflow = matches!(staged, Staged::Overflow)
            && matches!(lists.queued.back(), Some(Staged::Overflow));
        if !repeats_overflow {
            lists.queued.push_back(staged);
        }
        drop(lists);
        self.acquisition_wakeup.wake();
    }

    /// A chunk's samples.
    pub fn samples<'a>(&'a self, chunk: &'a mut Chunk) -> &'a mut [i16] {
        // SAFETY: the chunk's only `Chunk` is borrowed exclusively, and a chunk is not handed out while it is being uploaded.
        unsafe { self.memory[chunk.index].samples_mut() }
    }

    /// Copies the first `count` samples of one chunk to another.
    /// It does not touch the rest of `from`, which may be lent to the application.
    pub fn copy_start(&self, to: &mut Chunk, from: &Chunk, count: usize) {
        let destination = &mut self.samples(to)[..count];
        self.memory[from.index].copy_out(0, as_room(destination));
    }

    /// A chunk's memory, to upload from.
    pub fn span(&self, chunk: &Chunk) -> HostSpan<'_> {
        self.memory[chunk.index].span()
    }

    /// Locks the lists, for the card emulator's side.
    pub(super) fn lock(&self) -> MutexGuard<'_, ChunkLists> {
        self.lists.lock()
    }
}

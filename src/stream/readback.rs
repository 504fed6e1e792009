//! Copies from the device to the host, for the application's threads and the recorder.
//!
//! These copies have queues of their own, so they never delay the acquisition thread's work.

use std::mem::MaybeUninit;
use std::sync::Arc;

use crate::device::{Device, Event, HostSpan, Op, Pinned, Priority, Queue, Span};
use crate::error::Result;
use crate::os::{CopyThreads, Mutex, MutexGuard};
use crate::protocol::Snapshot;
use crate::source::{Slots, WORDS_BYTES};

/// So many threads can copy at the same time.
const DOWNLOADERS: usize = 2;
/// A read into ordinary memory passes through pinned memory in chunks of this size at most.
const LONGEST_CHUNK: usize = 512 << 10;

/// A read of so many bytes or more would not stay in a core's cache, so it is written past the caches.
const LEAST_UNCACHED_BYTES: usize = 2 << 20;

/// What one thread needs for a copy.
struct Downloader {
    queue: Queue,
    /// Room for two chunks for each part of a read. The device fills one while the host copies the other out.
    staging: Pinned,
}

/// The queues and the pinned memory for one stream's copies to the host.
pub struct Readback {
    device: Arc<Device>,
    downloaders: Vec<Mutex<Downloader>>,
    chunk_bytes: usize,
    copy_threads: CopyThreads,
}

impl Readback {
    /// Allocates all that is needed for reads of about this size.
    pub fn new(device: &Arc<Device>, read_bytes: usize) -> Result<Readback> {
        // Host memory is read in place, so there only snapshots are staged.
        let staged_bytes = if device.is_host() { 0 } else { read_bytes };
        let chunk_bytes = staged_bytes
            .clamp(WORDS_BYTES, LONGEST_CHUNK)
            .next_multiple_of(256);
        let mut downloaders = Vec::new();
        for _ in 0..DOWNLOADERS {
            let queue = device.queue(Priority::Urgent)?;
            let staging = device.pinned(CopyThreads::MOST_PARTS * 2 * chunk_bytes)?;
            downloaders.push(Mutex::new(Downloader { queue, staging }));
        }
        Ok(Readback {
            device: device.clone(),
            downloaders,
            chunk_bytes,
            copy_threads: CopyThreads::new(device.timeout()),
        })
    }

    /// Takes a free downloader, or else waits for the first one.
    fn downloader(&self) -> Result<MutexGuard<'_, Downloader>> {
        if let Some(free) = self.downloaders.iter().find_map(Mutex::try_lock) {
            return Ok(free);
        }
        let first = self.downloaders[0].try_lock_within(self.device.timeout());
        first.ok_or_else(|| self.device.timeout_error())
    }

    /// Takes a snapshot of the marker words now.
    pub fn snapshot(&self, slots: &Slots) -> Result<Snapshot> {
        let downloader = self.downloader()?;
        slots
            .take_snapshot(&downloader.queue, &downloader.staging, 0)?
            .wait()?;
        Ok(Slots::snapshot(&downloader.staging, 0))
    }

    /// Fills `to` from the start of `from`. The device never writes to `to` itself, so a read that
    /// fails leaves no work pending on the caller's memory.
    pub fn read(&self, to: &mut [MaybeUninit<u8>], from: Span) -> Result<()> {
        let from = from.part(0, to.len());
        if self.device.read_in_place(to, from) {
            return Ok(());
        }
        let downloader = self.downloader()?;
        let copy_out = if to.len() >= LEAST_UNCACHED_BYTES {
            Pinned::copy_out_uncached
        } else {
            Pinned::copy_out
        };
        self.copy_threads.fill(to, |part| {
            let from = from.part(part.start, part.elements.len());
            self.read_part(&downloader, part.number, part.elements, from, copy_out)
        })
    }

    /// Fills the application's pinned memory `to` from `from`, which is as long. The device writes to `to` itself.
    pub fn read_to_pinned(&self, to: HostSpan, from: Span) -> Result<()> {
        self.downloader()?.queue.transfer(Op::Download(to, from))
    }

    /// Fills `to` from `from`, through the staging memory of the read's part with this number.
    fn read_part(
        &self,
        downloader: &Downloader,
        part: usize,
        to: &mut [MaybeUninit<u8>],
        from: Span,
        copy_out: fn(&Pinned, usize, &mut [MaybeUninit<u8>]),
    ) -> Result<()> {
        let mut next_download = self.download_chunk(downloader, part, from, 0)?;
        for (chunk, destination) in to.chunks_mut(self.chunk_bytes).enumerate() {
            let this_download = next_download;
            next_download = self.download_chunk(downloader, part, from, chunk + 1)?;
            if let Some(download) = this_download {
                download.wait()?;
            }
            copy_out(
                &downloader.staging,
                self.staging_offset(part, chunk),
                destination,
            );
        }
        Ok(())
    }

    /// Submits the download of one chunk of `from`, unless that chunk lies beyond its end.
    fn download_chunk(
        &self,
        downloader: &Downloader,
        part: usize,
        from: Span,
        chunk: usize,
    ) -> Result<Option<Event>> {
        let offset = chunk * self.chunk_bytes;
        if offset >= from.bytes() {
            return Ok(None);
        }
        let bytes = self.chunk_bytes.min(from.bytes() - offset);
        let to = downloader
            .staging
            .span()
            .part(self.staging_offset(part, chunk), bytes);
        let event = downloader
            .queue
            .submit(&[Op::Download(to, from.part(offset, bytes))])?;
        Ok(Some(event))
    }

    fn staging_offset(&self, part: usize, chunk: usize) -> usize {
        (2 * part + chunk % 2) * self.chunk_bytes
    }
}

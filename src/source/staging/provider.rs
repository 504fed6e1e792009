//! Gives the chunks that a producer has queued to the card emulator.

use std::collections::VecDeque;
use std::sync::Arc;

use super::checksum::ChecksumVerifier;
use super::chunks::{Chunk, Staged, Staging};
use crate::device::OwnedSpan;
use crate::error::Result;
use crate::source::emulator::{Provided, SampleProvider};
use crate::source::metadata::SourceMetadata;
use crate::source::piece::Piece;

/// How the card emulator controls whoever fills the chunks.
pub trait Producer: Send {
    /// Ends the last run. After this, nothing more is queued.
    fn halt(&mut self) -> Result<()>;

    /// Begins a run.
    fn begin(&mut self) -> Result<()>;

    /// Called whenever the emulator wants samples. The producer can now queue what had to wait for a free chunk.
    fn queue_pending(&mut self) {}

    /// Asks the producer to queue the samples that it has accepted, and then the end. Says whether it will.
    fn finish(&mut self) -> bool {
        false
    }
}

/// The card emulator's side of the staging memory.
pub struct StagedProvider {
    producer: Box<dyn Producer>,
    staging: Arc<Staging>,
    /// The bytes of the oldest queued chunk that have been given out.
    given_bytes: usize,
    /// One entry for each piece in flight. A chunk's last piece has the chunk, which is free once it has been written.
    in_flight: VecDeque<Option<Chunk>>,
    /// The metadata of the current buffer, once its last piece has been given out.
    metadata: Option<SourceMetadata>,
    /// Set while the rest of an abandoned buffer is being discarded.
    discarding: bool,
    verifier: Option<ChecksumVerifier>,
}

impl StagedProvider {
    /// A provider of what `producer` queues in `staging`. With a `verifier`, a damaged buffer ends the run.
    pub fn new(
        producer: Box<dyn Producer>,
        staging: Arc<Staging>,
        verifier: Option<ChecksumVerifier>,
    ) -> StagedProvider {
        StagedProvider {
            producer,
            staging,
            given_bytes: 0,
            in_flight: VecDeque::new(),
            metadata: None,
            discarding: false,
            verifier,
        }
    }

    fn reset_checksum(&mut self) {
        if let Some(verifier) = &mut self.verifier {
            verifier.reset();
        }
    }
}

impl SampleProvider for StagedProvider {
    fn rewind(&mut self) -> Result<()> {
        self.producer.halt()?;
        let left_over = std::mem::take(&mut self.staging.lock().queued);
        for staged in left_over {
            if let Staged::Samples(filled) = staged {
                self.staging.release(filled.chunk);
            }
        }
        self.given_bytes = 0;
        self.metadata = None;
        self.discarding = false;
        self.reset_checksum();
        self.producer.begin()
    }

    fn begin_epoch(&mut self, _sequence: u64, abandoned_bytes: usize) {
        self.reset_checksum();
        let buffer_begun = self.given_bytes > 0 || abandoned_bytes > 0;
        let buffer_given_in_full = self.metadata.take().is_some();
        if buffer_begun && !buffer_given_in_full {
            self.discarding = true;
        }
    }

    fn next_piece(&mut self, _offset: usize, max_bytes: usize) -> Provided {
        self.producer.queue_pending();
        // One lock covers all three parts, or a chunk that was queued between them would miss the earlier ones.
        let mut lists = self.staging.lock();

        // Discard the rest of an abandoned buffer.
        while self.discarding
            && let Some(filled) = lists.pop_samples()
        {
            let ends_buffer = filled.metadata.is_some();
            self.discarding = !ends_buffer;
            self.given_bytes = 0;
            lists.free.push_back(filled.chunk);
            self.staging.wake_producer();
        }

        // Verify a chunk before its first piece. That is slow, so the chunk leaves the list and the lock is released.
        if self.given_bytes == 0
            && let Some(verifier) = &mut self.verifier
            && let Some(mut filled) = lists.pop_samples()
        {
            drop(lists);
            let bytes: &[u8] = bytemuck::cast_slice(self.staging.samples(&mut filled.chunk));
            let verified = verifier.add_chunk(&bytes[..filled.bytes], filled.metadata.as_ref());
            lists = self.staging.lock();
            lists.queued.push_front(Staged::Samples(filled));
            if let Err(damage) = verified {
                lists.queued.push_front(Staged::Failure(damage));
            }
        }

        // Give out the next piece of the oldest chunk.
        let oldest = match lists.queued.front() {
            Some(Staged::Samples(filled)) => filled,
            Some(Staged::Overflow) => return Provided::Overflow,
            Some(Staged::End(metadata)) => return Provided::End(metadata.clone()),
            Some(Staged::Failure(cause)) => return Provided::Failure(cause.clone()),
            None => return Provided::NotYet,
        };
        let piece = match oldest.on_device.as_ref().map(OwnedSpan::span) {
            Some(on_device) if self.given_bytes < on_device.bytes() => {
                let bytes = max_bytes.min(on_device.bytes() - self.given_bytes);
                Piece::OnDevice(on_device.part(self.given_bytes, bytes).owned())
            }
            _ => {
                let bytes = max_bytes.min(oldest.bytes - self.given_bytes);
                let on_host = self.staging.span(&oldest.chunk);
                Piece::OnHost(on_host.part(self.given_bytes, bytes).owned())
            }
        };
        self.given_bytes += piece.bytes();
        if self.given_bytes == oldest.bytes
            && let Some(filled) = lists.pop_samples()
        {
            self.given_bytes = 0;
            self.metadata = filled.metadata;
            self.in_flight.push_back(Some(filled.chunk));
        } else {
            self.in_flight.push_back(None);
        }
        Provided::Piece(piece)
    }

    fn piece_written(&mut self) {
        if let Some(Some(chunk)) = self.in_flight.pop_front() {
            self.staging.release(chunk);
        }
    }

    fn complete_buffer(&mut self) -> Option<SourceMetadata> {
        self.metadata.take()
    }

    fn acknowledge_overflow(&mut self) {
        self.staging.lock().queued.pop_front();
    }

    fn finish(&mut self) -> bool {
        self.producer.finish()
    }
}

//! Hands intact buffers and losses to the readers, in order.
//!
//! An intact buffer may still need device work: its valid flags, and its result. It waits in a
//! queue here until that work has finished, and so does everything behind it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::loss_warnings::LossWarnings;
use crate::device::{Event, Queue};
use crate::error::Result;
use crate::os::StallTimer;
use crate::pipeline::{BufferInput, PipelineRunner};
use crate::ring::{
    BufferMetadata, LossCause, ReaderId, RingMemory, Shared, SharedEvent, SharedState, share_event,
};

/// An intact buffer that waits to be published.
struct QueuedBuffer {
    entry: usize,
    metadata: BufferMetadata,
    /// Finishes after the last device work on the buffer.
    writing_event: SharedEvent,
    submitted: Instant,
}

/// Something that the readers have not been told yet.
enum Queued {
    Buffer(QueuedBuffer),
    Loss {
        first: u64,
        count: u64,
        cause: LossCause,
    },
}

/// The queue of buffers and losses on their way to the readers.
pub struct Publisher {
    /// This comes before `memory`, so that its work has stopped before the memory is freed.
    pipeline: Option<PipelineRunner>,
    shared: Arc<Shared>,
    memory: Arc<RingMemory>,
    device_queue: Queue,
    queued: VecDeque<Queued>,
    /// Counts what has been published, so that `stall_timer` can tell progress from a stall.
    published: u64,
    stall_timer: StallTimer,
    loss_warnings: LossWarnings,
}

impl Publisher {
    /// A publisher that submits its own work, and that of the `pipeline`, to `device_queue`.
    pub fn new(
        shared: Arc<Shared>,
        memory: Arc<RingMemory>,
        device_queue: Queue,
        pipeline: Option<PipelineRunner>,
    ) -> Publisher {
        Publisher {
            // Each entry can be queued once, with a loss before it and a loss after the last.
            queued: VecDeque::with_capacity(2 * memory.entry_count() + 1),
            loss_warnings: LossWarnings::new(memory.device().is_host()),
            pipeline,
            shared,
            memory,
            device_queue,
            published: 0,
            stall_timer: StallTimer::default(),
        }
    }

    /// Begins a run.
    pub fn begin_run(&mut self) {
        self.loss_warnings = LossWarnings::new(self.memory.device().is_host());
        if let Some(pipeline) = &mut self.pipeline {
            pipeline.begin_run();
        }
    }

    /// Queues the loss of `count` buffers from the sequence number `first` on. `count` may be 0.
    pub fn queue_loss(&mut self, first: u64, count: u64, cause: LossCause) {
        if count == 0 {
            return;
        }
        self.loss_warnings.note_loss(first, cause);
        if let Some(Queued::Loss {
            count: earlier_count,
            cause: earlier_cause,
            ..
        }) = self.queued.back_mut()
            && *earlier_cause == cause
        {
            *earlier_count += count;
        } else {
            self.queued.push_back(Queued::Loss {
                first,
                count,
                cause,
            });
        }
    }

    /// Queues the intact buffer in `entry`, and submits the device work that it still needs.
    /// `copied` is the event of its copy, which has finished.
    pub fn queue_buffer(
        &mut self,
        entry: usize,
        mut metadata: BufferMetadata,
        line_is_valid: impl Fn(usize) -> bool,
        copied: Event,
    ) -> Result<()> {
        let submitted = Instant::now();
        self.loss_warnings.note_intact_buffer();
        match self.submit_device_work(entry, &mut metadata, line_is_valid) {
            Ok(last_work) => {
                let writing_event = share_event(last_work.unwrap_or(copied));
                self.queued.push_back(Queued::Buffer(QueuedBuffer {
                    entry,
                    metadata,
                    writing_event,
                    submitted,
                }));
                Ok(())
            }
            Err(failure) => {
                self.discard(entry, metadata.sequence);
                Err(failure)
            }
        }
    }

    /// Submits the update of an entry's valid flags and the making of its result, as far as they
    /// are needed, and completes `metadata`. It returns the event of the last of that work.
    fn submit_device_work(
        &mut self,
        entry: usize,
        metadata: &mut BufferMetadata,
        line_is_valid: impl Fn(usize) -> bool,
    ) -> Result<Option<Event>> {
        let update = self.memory.set_valid_flags(entry, line_is_valid);
        metadata.invalid_lines = update.invalid_lines;
        let mut last_work = None;
        if let Some(op) = update.device_op {
            last_work = Some(self.device_queue.submit(&[op])?);
        }
        if let Some(pipeline) = &mut self.pipeline
            && let Some(samples) = self.memory.samples(entry, metadata.slot_marker.slot())
            && let Some(result) = self.memory.result(entry)
        {
            let geometry = self.memory.geometry();
            let valid_lines = geometry.lines as u64 - u64::from(update.invalid_lines);
            let input = BufferInput {
                entry,
                sequence: metadata.sequence,
                samples: samples.span(),
                valid_flags: self.memory.valid_flags(entry),
                valid_records: valid_lines * geometry.records as u64,
                result,
            };
            let submitted = pipeline.submit(&self.device_queue, input)?;
            metadata.calibration = submitted.calibration;
            metadata.result_records = submitted.result_records;
            last_work = Some(submitted.event);
        }
        Ok(last_work)
    }

    /// Gives up on an intact buffer whose device work has failed, and counts it as lost.
    fn discard(&mut self, entry: usize, sequence: u64) {
        self.memory.forget_valid_flags(entry);
        self.shared.lock().ring.cancel(entry);
        self.queue_loss(sequence, 1, LossCause::Device);
    }

    /// Publishes all that is ready, and waits for nothing. If a buffer's device work is unfinished,
    /// this returns for how long nothing could be published.
    pub fn publish_ready(&mut self, now: Duration) -> Result<Option<Duration>> {
        while let Some(next) = self.queued.front() {
            if let Queued::Buffer(buffer) = next {
                if !buffer.writing_event.finished()? {
                    return self.time_stalled(now).map(Some);
                }
                if let Some(pipeline) = &mut self.pipeline {
                    let BufferMetadata {
                        invalid_lines,
                        calibration,
                        ..
                    } = buffer.metadata;
                    pipeline.note_finished(invalid_lines, calibration, buffer.submitted.elapsed());
                }
            }
            if let Some(ready) = self.queued.pop_front() {
                self.published += 1;
                self.shared
                    .notify_readers(|state| self.publish(state, ready));
            }
        }
        Ok(None)
    }

    /// For how long nothing could be published. It is an error if that exceeds the timeout.
    fn time_stalled(&mut self, now: Duration) -> Result<Duration> {
        let device = self.memory.device();
        let waited = self
            .stall_timer
            .stalled_for(self.published, now, device.timeout());
        if waited > device.timeout() {
            return Err(device.timeout_error());
        }
        Ok(waited)
    }

    fn publish(&self, state: &mut SharedState, ready: Queued) {
        let buffer = match ready {
            Queued::Buffer(buffer) => buffer,
            Queued::Loss {
                first,
                count,
                cause,
            } => return state.ring.publish_loss(first, count, cause),
        };
        let epoch_has_ended = buffer.metadata.generation != state.overflow_check.generation();
        if self.memory.is_direct() && epoch_has_ended {
            // The buffer lies in a slot that the card has used again, so it could only be torn.
            let cause = state
                .overflow_check
                .invalidated_by()
                .unwrap_or(LossCause::Late);
            state.ring.cancel(buffer.entry);
            state.ring.publish_loss(buffer.metadata.sequence, 1, cause);
        } else {
            state
                .ring
                .publish(buffer.entry, buffer.metadata, buffer.writing_event);
        }
    }

    /// From now on no buffer of the present epoch that still lies in its slot is called intact.
    /// Those that wait for a direct reader are lost. Copies in the ring are not affected.
    pub fn invalidate_direct_buffers(&self, cause: LossCause) {
        self.shared.notify_readers(|state| {
            state.overflow_check.begin_generation(Some(cause));
            if self.memory.is_direct() {
                state.ring.drop_waiting(ReaderId::OWN.index(), Some(cause));
            }
        });
    }

    /// After a failure: publishes what is known to be ready, and counts the rest as lost.
    pub fn flush_after_failure(&mut self) {
        for item in std::mem::take(&mut self.queued) {
            match item {
                Queued::Buffer(buffer) if !buffer.writing_event.seen_finished() => {
                    self.discard(buffer.entry, buffer.metadata.sequence);
                }
                ready => self.queued.push_back(ready),
            }
        }
        let _ = self.publish_ready(Duration::ZERO);
    }
}

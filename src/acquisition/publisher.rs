//! Hands intact buffers and losses to the readers, in order.
//!
//! An intact buffer may still need device work: its valid flags, and its results. It waits in a
//! queue here until that work has finished, and so does everything behind it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::loss_warnings::LossWarnings;
use crate::device::{Event, Queue};
use crate::error::Result;
use crate::os::StallTimer;
use crate::pipeline::{BufferToProcess, PipelineRunner};
use crate::ring::{
    BufferMetadata, FlagUpdate, LossCause, ReaderId, RingMemory, Shared, SharedEvent, SharedState,
    share_event,
};

/// An intact buffer that waits to be published.
struct QueuedBuffer {
    entry: usize,
    metadata: BufferMetadata,
    /// Finishes after the last device work on the buffer. It is `None` until the pipeline's thread
    /// has submitted that work.
    writing_event: Option<SharedEvent>,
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

impl QueuedBuffer {
    fn is_seen_finished(&self) -> bool {
        self.writing_event
            .as_ref()
            .is_some_and(|event| event.seen_finished())
    }
}

/// Who submits the device work that an intact buffer still needs.
pub enum DeviceWork {
    /// The stream has no stages, so the publisher itself submits the valid flags to this queue.
    FlagsOnly(Queue),
    /// The pipeline's thread submits the valid flags and the stages.
    Pipeline(PipelineRunner),
}

/// The queue of buffers and losses on their way to the readers.
pub struct Publisher {
    /// This comes before `memory`, so that its work has stopped before the memory is freed.
    work: DeviceWork,
    shared: Arc<Shared>,
    memory: Arc<RingMemory>,
    queued: VecDeque<Queued>,
    /// Counts what has been published, so that `stall_timer` can tell progress from a stall.
    published: u64,
    stall_timer: StallTimer,
    loss_warnings: LossWarnings,
}

impl Publisher {
    /// A publisher for the ring with this `memory`.
    pub fn new(shared: Arc<Shared>, memory: Arc<RingMemory>, work: DeviceWork) -> Publisher {
        Publisher {
            // Each entry can be queued once, with a loss before it and a loss after the last.
            queued: VecDeque::with_capacity(2 * memory.entry_count() + 1),
            loss_warnings: LossWarnings::new(memory.device().is_host()),
            work,
            shared,
            memory,
            published: 0,
            stall_timer: StallTimer::default(),
        }
    }

    /// Begins a run.
    pub fn begin_run(&mut self) {
        self.loss_warnings = LossWarnings::new(self.memory.device().is_host());
        if let DeviceWork::Pipeline(pipeline) = &mut self.work {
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
        let flags = self.memory.set_valid_flags(entry, line_is_valid);
        metadata.invalid_lines = flags.invalid_lines;
        match self.submit_device_work(entry, &metadata, flags, copied) {
            Ok(last_work) => {
                let writing_event = last_work.map(share_event);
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

    /// Starts the update of an entry's valid flags and the making of its results, as far as they are
    /// needed. It returns the event of the last work on the buffer, unless the pipeline has yet to
    /// submit that.
    fn submit_device_work(
        &mut self,
        entry: usize,
        metadata: &BufferMetadata,
        flags: FlagUpdate,
        copied: Event,
    ) -> Result<Option<Event>> {
        match &mut self.work {
            DeviceWork::FlagsOnly(queue) => match self.memory.flags_op(entry, flags) {
                Some(op) => queue.submit(&[op]).map(Some),
                None => Ok(Some(copied)),
            },
            DeviceWork::Pipeline(pipeline) => {
                pipeline.request(BufferToProcess {
                    entry,
                    slot: metadata.slot_marker.slot(),
                    sequence: metadata.sequence,
                    first_line: metadata.first_line,
                    flags,
                })?;
                Ok(None)
            }
        }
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
        while let Some(next) = self.queued.front_mut() {
            if let Queued::Buffer(buffer) = next
                && !poll_device_work(buffer, &mut self.work)?
            {
                return self.time_stalled(now).map(Some);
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
        } else if let Some(writing_event) = buffer.writing_event {
            state
                .ring
                .publish(buffer.entry, buffer.metadata, writing_event);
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
        if let DeviceWork::Pipeline(pipeline) = &mut self.work {
            pipeline.abandon_requests();
        }
        for item in std::mem::take(&mut self.queued) {
            match item {
                Queued::Buffer(buffer) if !buffer.is_seen_finished() => {
                    self.discard(buffer.entry, buffer.metadata.sequence);
                }
                ready => self.queued.push_back(ready),
            }
        }
        let _ = self.publish_ready(Duration::ZERO);
    }
}

/// Whether the device has finished all work on `buffer`, which must be the oldest that is queued.
fn poll_device_work(buffer: &mut QueuedBuffer, work: &mut DeviceWork) -> Result<bool> {
    if buffer.writing_event.is_none()
        && let DeviceWork::Pipeline(pipeline) = work
        && let Some(answer) = pipeline.poll()
    {
        let submitted = answer?;
        buffer.metadata.calibration = submitted.calibration;
        buffer.metadata.result_records = submitted.result_records;
        buffer.writing_event = Some(share_event(submitted.event));
    }
    let Some(event) = &buffer.writing_event else {
        return Ok(false);
    };
    if !event.finished()? {
        return Ok(false);
    }
    if let DeviceWork::Pipeline(pipeline) = work {
        buffer.metadata.omissions = pipeline.omissions_of(buffer.entry);
        // Invalid lines take no time, so their buffers say nothing of the kernels' speed.
        if buffer.metadata.invalid_lines == 0 {
            pipeline.note_finished(buffer.metadata.calibration, buffer.submitted.elapsed());
        }
    }
    Ok(true)
}

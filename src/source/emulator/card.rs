//! The emulated card, as a state machine that is advanced one step at a time.

use std::sync::Arc;
use std::time::Duration;

use super::faults::{FaultSchedule, Overflow};
use super::pacer::Pacer;
use super::provider::{Provided, SampleProvider};
use super::status::CardStatus;
use super::writer::{BufferEnd, Payload, SlotWriter};
use crate::device::MemoryKind;
use crate::error::Result;
use crate::os::{Clock, Monotonic};
use crate::protocol::Marker;
use crate::settings::EmulatorSettings;
use crate::source::capabilities::Pace;
use crate::source::context::SourceContext;
use crate::source::slots::Slots;

/// When the card wants its next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextStep {
    /// At once.
    Now,
    /// Soon, when a transfer may have finished.
    AfterTransfer,
    /// When the provider has more samples.
    AfterSamples,
    /// After this time, or sooner if the card is started or told to go on.
    After(Duration),
}

/// A card that writes a provider's samples to two slots in turn. After each buffer it writes the buffer's marker.
pub struct EmulatedCard {
    writer: SlotWriter,
    provider: Box<dyn SampleProvider>,
    status: Arc<CardStatus>,
    context: SourceContext,
    pace: Pace,
    pacer: Pacer,
    faults: FaultSchedule,
    buffer_bytes: usize,
    running: bool,
    /// The marker of the buffer that is being written.
    marker: Marker,
    /// The bytes of that buffer that have been submitted.
    written: usize,
    /// The buffers that were completed in this run, with or without a marker.
    completed: u64,
    /// The buffer that the card may complete. A card that runs free ignores this.
    allowed: Option<Marker>,
    /// The overflow that has happened in this epoch.
    overflow: Option<Overflow>,
    /// When the latest marker was seen to reach the device.
    last_marker_at: Duration,
    /// When the marker before the latest was seen to reach the device.
    previous_marker_at: Duration,
}

impl EmulatedCard {
    /// Allocates a card, which is not armed.
    pub fn new(
        provider: Box<dyn SampleProvider>,
        pace: Pace,
        settings: &EmulatorSettings,
        context: &SourceContext,
    ) -> Result<EmulatedCard> {
        let geometry = settings.geometry;
        Ok(EmulatedCard {
            writer: SlotWriter::new(&context.device, geometry)?,
            provider,
            status: Arc::default(),
            context: context.clone(),
            pace,
            pacer: Pacer::new(settings.rate, geometry.bytes(), context.diagnostics.clone()),
            faults: FaultSchedule::new(settings.faults, geometry),
            buffer_bytes: geometry.bytes(),
            running: false,
            marker: Marker::FIRST,
            written: 0,
            completed: 0,
            allowed: None,
            overflow: None,
            last_marker_at: Duration::ZERO,
            previous_marker_at: Duration::ZERO,
        })
    }

    /// The slots that the card writes to.
    pub fn slots(&self) -> &Arc<Slots> {
        self.writer.slots()
    }

    /// What the acquisition thread sees of the card.
    pub fn status(&self) -> &Arc<CardStatus> {
        &self.status
    }

    /// Whether any transfer is in flight.
    pub fn busy(&self) -> bool {
        self.writer.busy()
    }

    /// Begins a run.
    pub fn rewind(&mut self) -> Result<()> {
        self.completed = 0;
        self.written = 0;
        self.marker = self.faults.first_marker();
        self.pacer.rewind();
        self.provider.rewind()
    }

    /// Prepares an epoch whose first buffer has this `sequence`, and gives that buffer's marker.
    pub fn set_up(&mut self, sequence: u64) -> Marker {
        self.provider.begin_epoch(sequence, self.written);
        self.written = 0;
        self.overflow = None;
        self.allowed = None;
        self.status.begin_epoch();
        self.marker
    }

    /// Arms the card.
    pub fn start(&mut self, now: Duration) {
        self.running = true;
        self.pacer.start(now);
    }

    /// Lets a card that does not run free complete the buffer with this marker.
    pub fn allow(&mut self, marker: Marker) {
        self.allowed = Some(marker);
    }

    /// Asks the provider to end once it has given the samples that it has accepted. Says whether it will.
    pub fn finish(&mut self) -> bool {
        self.provider.finish()
    }

    /// Stops the card, and blocks until its transfers have finished.
    pub fn stop(&mut self) -> Result<()> {
        self.running = false;
        self.marker = Marker::FIRST;
        self.writer.drain()?;
        while self.writer.busy() {
            self.writer.wait_for_oldest()?;
            self.reap()?;
        }
        // A piece whose submission failed was never in flight, and has still to be given back.
        self.provider.piece_written();
        Ok(())
    }

    /// Stops the card without waiting for its transfers.
    pub fn halt(&mut self) {
        self.running = false;
    }

    /// Makes the card overflow now. If it has overflowed in this epoch already, the earlier kind stays.
    pub fn overflow(&mut self, kind: Overflow) {
        self.overflow.get_or_insert(kind);
        self.status.set_overflowed();
    }

    /// Takes a step by the real clock. A step that leaves nothing in flight counts as progress.
    pub fn step_now(&mut self) -> Result<NextStep> {
        let next_step = self.step(Monotonic.now())?;
        if !self.busy() {
            self.status.count_progress();
        }
        Ok(next_step)
    }

    /// Does the next thing that is due, which is to write one piece of a buffer or its marker.
    pub fn step(&mut self, now: Duration) -> Result<NextStep> {
        if self.reap()? {
            self.previous_marker_at = self.last_marker_at;
            self.last_marker_at = now;
        }
        if !self.running || self.overflow == Some(Overflow::Halts) || self.writer.full() {
            return Ok(self.idle());
        }
        let until_due = self.pacer.due(self.written).saturating_sub(now);
        if !until_due.is_zero() {
            if self.writer.marker_in_flight() {
                return Ok(NextStep::AfterTransfer);
            }
            return Ok(NextStep::After(until_due));
        }
        if self.written < self.buffer_bytes {
            return self.write_next_piece();
        }
        if !self.may_complete() || self.must_delay_marker(now) {
            return Ok(self.idle());
        }
        self.complete_buffer(now)?;
        Ok(NextStep::Now)
    }

    /// Handles the transfers that have finished, and says whether a marker was among them.
    pub fn reap(&mut self) -> Result<bool> {
        let mut any_marker = false;
        while let Some(payload) = self.writer.pop_finished()? {
            match payload {
                Payload::Piece => self.provider.piece_written(),
                Payload::Marker(marker) => {
                    any_marker = true;
                    self.status.set_marker(marker);
                    self.context.wakeup.wake();
                }
            }
            self.status.count_progress();
        }
        Ok(any_marker)
    }

    /// The next step of a card that can write nothing now.
    fn idle(&self) -> NextStep {
        if self.busy() {
            NextStep::AfterTransfer
        } else {
            NextStep::After(Duration::MAX)
        }
    }

    fn may_complete(&self) -> bool {
        self.pace == Pace::Free || self.allowed == Some(self.marker)
    }

    /// An OpenCL driver may run all commands on one buffer in the order of their submission, across queues. A marker
    /// that was queued early would then be written before the acquisition thread's copy of the previous buffer.
    /// So the marker is held back for half a period, while the link is busy with its buffer's samples.
    fn must_delay_marker(&self, now: Duration) -> bool {
        if self.pace != Pace::Free || self.context.device.info().kind != MemoryKind::OpenCl {
            return false;
        }
        if self.writer.marker_in_flight() {
            return true;
        }
        let period = self.last_marker_at - self.previous_marker_at;
        self.busy() && now < self.last_marker_at + period / 2
    }

    /// Asks the provider for the next piece, and acts on its answer.
    fn write_next_piece(&mut self) -> Result<NextStep> {
        let start = self.written;
        let max_bytes = (self.buffer_bytes - start)
            .min(self.pacer.max_piece_bytes())
            .min(self.faults.max_piece_bytes());
        let may_complete = self.may_complete();
        let busy = self.busy();
        match self.provider.next_piece(start, max_bytes) {
            Provided::Piece(piece) => {
                self.written += piece.bytes();
                let spoilt_lines = self
                    .faults
                    .spoilt_lines(self.completed, start..self.written);
                self.writer
                    .write_piece(self.marker.slot(), start, &piece, spoilt_lines)?;
                return Ok(NextStep::Now);
            }
            Provided::NotYet if !busy => return Ok(NextStep::AfterSamples),
            // The buffer before an overflow or a failure is sound, so the acquisition thread gets to finish it first.
            Provided::Overflow if may_complete => {
                self.provider.acknowledge_overflow();
                self.overflow(Overflow::Halts);
                self.status.raise_alarm();
            }
            Provided::Failure(cause) if may_complete && !busy => return Err(cause),
            Provided::End(metadata) if !busy => {
                self.status.keep_metadata(self.marker, metadata);
                self.status.set_ended();
                self.running = false;
                self.context.wakeup.wake();
            }
            // The provider will give the same answer at a later step.
            Provided::NotYet | Provided::Overflow | Provided::Failure(_) | Provided::End(_) => {}
        }
        Ok(self.idle())
    }

    /// Ends the current buffer, all of whose samples have been submitted, and moves on to the next.
    fn complete_buffer(&mut self, now: Duration) -> Result<()> {
        if let Some(kind) = self.faults.overflow_at(self.completed) {
            self.overflow(kind);
        }
        let marker = self.marker;
        if let Some(metadata) = self.provider.complete_buffer() {
            self.status.keep_metadata(marker, metadata);
        }
        self.completed += 1;
        self.marker = marker.plus(1);
        self.written = 0;
        self.pacer.complete_buffer(now);

        let end = match self.overflow {
            None => BufferEnd::Sound,
            Some(Overflow::Garbles) => BufferEnd::Garbled,
            Some(Overflow::Swallows | Overflow::Halts) => BufferEnd::GarbledAndUnmarked,
        };
        self.writer.end_buffer(marker, self.completed, end)?;
        if self.overflow.is_some() && self.pace != Pace::Free {
            // A source that waits loses exactly one buffer to an overflow.
            self.overflow = Some(Overflow::Halts);
            self.status.raise_alarm();
        }
        Ok(())
    }
}

/// What tests compare the acquisition thread's conclusions with.
#[cfg(test)]
impl EmulatedCard {
    /// Whether the card is armed.
    pub fn running(&self) -> bool {
        self.running
    }

    /// The marker of the buffer that is being written.
    pub fn marker(&self) -> Marker {
        self.marker
    }

    /// The buffers that were completed in this run, with or without a marker.
    pub fn completed(&self) -> u64 {
        self.completed
    }

    /// Whether a missed trigger spoils this line of this buffer of the run.
    pub fn spoils(&self, buffer: u64, line: usize) -> bool {
        self.faults.spoils(buffer, line)
    }
}

//! The way of one buffer, from the card's notification to the readers. Read it from top to bottom.
//!
//! 1. `wait_for_notification`: the source says that the card has completed a buffer.
//! 2. `start_copy`: a ring entry is reserved. The device takes a snapshot of the marker words,
//!    copies the slot to the entry, resets the slot's valid flags, and takes another snapshot.
//! 3. `poll_pending_action`: that work is polled until it has finished.
//! 4. `verify_copy`: two rules of `protocol/rules.rs` give the verdict, and the third says whether
//!    the valid flags can be trusted. If the card began to overwrite the slot before the copy had
//!    ended, the second snapshot shows a newer marker.
//! 5. `queue_for_readers`: an intact buffer goes to the publisher, and any other is counted as
//!    lost. The publisher has the buffer's result made, and then wakes the readers.
//!
//! Each call of `step` does one piece of this, and returns. It never blocks on the device.
//!
//! In direct delivery step 2 copies no samples, and the verdict of step 4 only decides whether the
//! buffer is offered. `stream/direct_verdict.rs` gives the final verdict, after the reader's reads.

use std::time::Duration;

use super::active_run_state::ActiveRun;
use super::card_epoch::{CardEpoch, EpochEnd, PendingAction, Reservation, SequenceRange};
use super::components::Components;
use super::poll_timing::OtherDuties;
use crate::device::Event;
use crate::error::{Result, bail};
use crate::os::StallTimer;
use crate::protocol::{Action, SnapshotFinding, Verdict};
use crate::ring::{BufferMetadata, Health, LossCause};
use crate::source::{Flags, Pace, SourceMetadata};

/// Work on the device that takes longer than this shows in the stream's health.
const SLOW_DEVICE: Duration = Duration::from_millis(250);

/// What the acquisition thread should do before its next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Go on at once.
    None,
    /// Give the device a moment. Its work has been unfinished for this long.
    ForDevice(Duration),
    /// Sleep until the thread is woken, for this long at most.
    UntilWoken(Duration),
}

/// What the three rules say of a copied buffer.
struct Judgement {
    /// The buffer's index in its epoch.
    index: u64,
    verdict: Verdict,
    /// Whether the card left the slot alone during the copy.
    undisturbed: bool,
    /// Whether the reset rule has passed.
    flags_are_right: bool,
    /// Whether the verdict rests on snapshots, rather than on notifications alone.
    by_snapshots: bool,
}

/// Moves the buffers of the active epoch along their way.
pub struct BufferPath<'a> {
    epoch: &'a mut CardEpoch,
    run: &'a mut ActiveRun,
    parts: &'a mut Components,
    /// The time at which this step began.
    now: Duration,
}

impl<'a> BufferPath<'a> {
    /// Prepares one step at the time `now`.
    pub fn new(
        epoch: &'a mut CardEpoch,
        run: &'a mut ActiveRun,
        parts: &'a mut Components,
        now: Duration,
    ) -> BufferPath<'a> {
        BufferPath {
            epoch,
            run,
            parts,
            now,
        }
    }

    /// Does the next piece of work. `publisher_stalled` is for how long the publisher has been
    /// waiting for the device, if it is.
    pub fn step(
        &mut self,
        stop_requested: bool,
        publisher_stalled: Option<Duration>,
    ) -> Result<Pause> {
        if self.epoch.has_pending_action() {
            return self.poll_pending_action();
        }
        if self.epoch.end().is_some() {
            self.start_next_action()?;
        } else if let Some(end) = self.reason_to_stop_card(stop_requested) {
            self.epoch.stop_card(end, self.run, self.parts)?;
        } else if self.epoch.has_work() {
            self.start_next_action()?;
        } else {
            self.wait_for_notification(publisher_stalled)?;
        }
        Ok(Pause::None)
    }

    fn reason_to_stop_card(&mut self, stop_requested: bool) -> Option<EpochEnd> {
        if self.epoch.has_overflowed() {
            return Some(EpochEnd::Overflow);
        }
        if self.epoch.sequence() >= self.run.sequence_limit() {
            return Some(EpochEnd::Stop);
        }
        if stop_requested && !self.run.ask_source_to_finish(self.parts) {
            return Some(EpochEnd::Stop);
        }
        None
    }

    // Step 1: wait for the card.

    /// Waits for a notification, and starts on its buffer at once. No action is pending.
    fn wait_for_notification(&mut self, publisher_stalled: Option<Duration>) -> Result<()> {
        let readers_have_device_work = self.parts.reclaimer.free_finished_entries()?;
        let state = self.parts.shared.lock();
        let ring_has_room = state.ring.has_room();
        let slot_is_in_use = self.parts.memory.is_direct() && !state.ring.is_empty();
        let check_is_requested = state.overflow_check.open_request().is_some();
        drop(state);

        let readers_are_busy = slot_is_in_use || !ring_has_room;
        let source_must_wait = readers_are_busy && self.hold_back_source();
        if self.parts.capabilities.pace != Pace::Free && !source_must_wait {
            self.parts
                .source
                .allow(self.epoch.tracker().expected_marker())?;
        }
        self.report_health(publisher_stalled, source_must_wait || !ring_has_room);

        let timeout = if check_is_requested {
            Duration::ZERO
        } else {
            let duties = OtherDuties {
                polls_device: publisher_stalled.is_some()
                    || (source_must_wait && readers_have_device_work),
                serves_direct_reader: slot_is_in_use,
            };
            self.parts.timing.plan_wait(self.now, duties)
        };
        self.epoch
            .poll_notification(timeout, self.run, self.parts)?;
        self.start_next_action()?;

        if self.epoch.end().is_some() {
            return Ok(());
        }
        if check_is_requested {
            self.epoch.check_overflow(self.run, self.parts)?;
        } else if !self.epoch.has_pending_action() {
            self.check_on_silent_card()?;
        }
        Ok(())
    }

    /// The readers have no room. This decides whether the source must hold back its next buffer.
    fn hold_back_source(&self) -> bool {
        if self.parts.capabilities.pace != Pace::Readers {
            return false;
        }
        if !self.run.source_is_finishing() {
            return true;
        }
        // After a stop, a ring has entries for all that the source still has. Direct delivery has
        // none, so its reader goes on taking those buffers after the stop has returned, until a
        // start or a close gives them up.
        if !self.parts.memory.is_direct() || self.parts.capabilities.backlog == 0 {
            return false;
        }
        self.let_stop_return_before_backlog()
    }

    /// Lets a waiting stop return, and says whether the backlog is still wanted.
    fn let_stop_return_before_backlog(&self) -> bool {
        self.parts.shared.notify_readers(|state| {
            state.stream.note_delivering_backlog();
            !state.stream.is_closed() && !state.stream.start_is_waiting()
        })
    }

    fn report_health(&mut self, publisher_stalled: Option<Duration>, readers_are_full: bool) {
        let health = if publisher_stalled.is_some_and(|waited| waited > SLOW_DEVICE) {
            Health::DeviceSilent
        } else if readers_are_full {
            Health::ReaderHolds
        } else if self.parts.timing.card_is_silent(self.now) {
            Health::NoTriggers
        } else if self.run.overflows() > 0 && !self.epoch.had_intact_buffer() {
            Health::Overflowed
        } else {
            Health::Flowing
        };
        self.parts.health.report(health);
    }

    /// No buffer has come. An overflow may have halted the card, or its notifications may have
    /// stopped. If neither is so, the card simply gets no triggers.
    fn check_on_silent_card(&mut self) -> Result<()> {
        if !self
            .parts
            .timing
            .overflow_check_is_due(self.parts.clock.now())
        {
            return Ok(());
        }
        if self.epoch.check_overflow(self.run, self.parts)? {
            self.epoch.note_silent_overflow();
        } else if self.epoch.tracker().uses_snapshots()
            && self.parts.timing.marker_read_is_due(self.now)
        {
            self.epoch
                .tracker_mut()
                .set_next_action(Some(Action::ReadMarkers));
        }
        Ok(())
    }

    // Step 2: start the copy.

    /// Submits what the marker tracker asks for, if it asks for anything.
    fn start_next_action(&mut self) -> Result<()> {
        let Some(action) = self.epoch.tracker().next_action() else {
            return Ok(());
        };
        let began = self.parts.clock.now();
        let pending = match action {
            Action::CopySlot(index) => self.start_copy(index, began)?,
            Action::ReadMarkers => Some(PendingAction {
                action,
                event: self.parts.copier.read_markers(self.epoch.slots())?,
                entry: Err(LossCause::RingFull),
                source_metadata: None,
                began,
                stall_timer: StallTimer::default(),
            }),
        };
        self.epoch.tracker_mut().set_next_action(None);
        *self.epoch.pending_mut() = pending;
        Ok(())
    }

    /// Submits the copy of the buffer at `index`, which is the newest that the card has completed.
    /// It submits nothing if the buffer cannot be intact, or lies beyond the end of the run.
    fn start_copy(&mut self, index: u64, began: Duration) -> Result<Option<PendingAction>> {
        let older_buffers = index - self.epoch.tracker().accounted();
        if self.epoch.is_spoiled(self.parts) {
            self.lose_next_buffers(older_buffers + 1, LossCause::Overflow);
            return Ok(None);
        }
        // The card is overwriting the older buffers, or has done so. Their flags are left alone,
        // since a reset would be late.
        self.lose_next_buffers(older_buffers, LossCause::Late);

        let marker = self.epoch.tracker().marker(index);
        let source_metadata = self.parts.source.take_metadata(marker);
        if let Some(metadata) = &source_metadata {
            self.epoch
                .count_source_gap(metadata.gap_before(), self.run, self.parts);
        }
        if self.epoch.sequence() >= self.run.sequence_limit() {
            return Ok(None);
        }

        let entry = self.reserve_entry()?;
        let destination = entry
            .ok()
            .and_then(|entry| self.parts.memory.copied_samples(entry));
        let with_snapshots = self.epoch.tracker().uses_snapshots();
        let submitted = self.parts.copier.copy_slot(
            self.epoch.slots(),
            marker.slot(),
            destination,
            with_snapshots,
        );
        if submitted.is_err() {
            self.cancel_reservation(entry);
        }
        Ok(Some(PendingAction {
            action: Action::CopySlot(index),
            event: submitted?,
            entry,
            source_metadata,
            began,
            stall_timer: StallTimer::default(),
        }))
    }

    fn lose_next_buffers(&mut self, count: u64, cause: LossCause) {
        let lost = self.epoch.advance_sequence(count, self.run, self.parts);
        self.parts
            .publisher
            .queue_loss(lost.first, lost.count, cause);
    }

    /// Reserves a ring entry for the next buffer, if any reader has room.
    fn reserve_entry(&mut self) -> Result<Reservation> {
        let has_room = self.parts.shared.lock().ring.has_room();
        if !has_room {
            self.parts.reclaimer.free_finished_entries()?;
        }
        let mut state = self.parts.shared.lock();
        let Some(entry) = state.ring.reserve(self.epoch.sequence()) else {
            return Ok(Err(state.ring.cause_of_no_room()));
        };
        drop(state);
        if let Err(failure) = self.parts.memory.ensure_allocated(entry) {
            self.cancel_reservation(Ok(entry));
            self.parts.diagnostics.warn(format!(
                "buffers that were pushed before the stop are lost, since {failure}"
            ));
            return Ok(Err(LossCause::RingFull));
        }
        Ok(Ok(entry))
    }

    fn cancel_reservation(&self, entry: Reservation) {
        if let Ok(entry) = entry {
            self.parts.shared.lock().ring.cancel(entry);
        }
    }

    // Step 3: poll the device.

    /// Deals with the pending action if the device has finished it.
    fn poll_pending_action(&mut self) -> Result<Pause> {
        let Some(pending) = self.epoch.pending_mut() else {
            return Ok(Pause::None);
        };
        if !pending.event.finished()? {
            let device = self.parts.memory.device();
            let waited = pending
                .stall_timer
                .stalled_for(0, self.now, device.timeout());
            if waited > SLOW_DEVICE {
                self.parts.health.report(Health::DeviceSilent);
            }
            if waited > device.timeout() {
                return Err(device.timeout_error());
            }
            return Ok(Pause::ForDevice(waited));
        }
        let action = pending.action;
        if let Some(snapshot_event) = self
            .parts
            .copier
            .submit_missing_snapshot(self.epoch.slots())?
        {
            if let Some(pending) = self.epoch.pending_mut() {
                pending.event = snapshot_event;
            }
            return Ok(Pause::None);
        }
        match action {
            Action::CopySlot(index) => self.finish_copy(index)?,
            Action::ReadMarkers => {
                *self.epoch.pending_mut() = None;
                self.note_latest_snapshot()?;
            }
        }
        self.parts.publisher.publish_ready(self.now)?;
        Ok(Pause::None)
    }

    /// Takes the copied buffer at `index` through steps 4 and 5.
    fn finish_copy(&mut self, index: u64) -> Result<()> {
        // The copy stays pending while anything can fail, so that a failure frees its ring entry.
        let judgement = self.verify_copy(index)?;
        if let Some(copy) = self.epoch.pending_mut().take() {
            self.queue_for_readers(copy, &judgement)?;
        }
        if judgement.by_snapshots {
            self.note_latest_snapshot()?;
            // If that snapshot shows a newer buffer, the copy was late, and the snapshot may be out
            // of date too. Copying what it shows could keep the thread one buffer behind for good.
            if self.epoch.has_work() {
                self.epoch
                    .tracker_mut()
                    .set_next_action(Some(Action::ReadMarkers));
            }
        }
        Ok(())
    }

    /// Tells the marker tracker what the latest snapshot shows.
    fn note_latest_snapshot(&mut self) -> Result<()> {
        let snapshot = self.parts.copier.latest_snapshot();
        let finding = self.epoch.tracker_mut().note_snapshot(snapshot);
        if finding == SnapshotFinding::WrongFirstMarker
            && !self.epoch.check_overflow(self.run, self.parts)?
        {
            bail!(
                Card,
                "the card's marker words read {:?}, and its first marker should be {}; set adq7_first_marker as \
                 `gpustream check` advises",
                snapshot.0,
                self.epoch.tracker().marker(0).0
            );
        }
        if finding == SnapshotFinding::WordsNeverMove {
            // Later epochs need not find this out again.
            self.parts.capabilities.writes_marker_words = false;
            self.parts.diagnostics.warn(
                "the card does not write its marker words, so every buffer is GPUSTREAM_UNVERIFIED"
                    .into(),
            );
        }
        Ok(())
    }

    // Step 4: apply the three rules.

    /// Judges the buffer at `index`, whose copy has finished.
    fn verify_copy(&mut self, index: u64) -> Result<Judgement> {
        let rules = self.parts.rules;
        let by_snapshots = self.epoch.tracker().uses_snapshots();

        // The snapshot rule.
        let undisturbed = if by_snapshots {
            let snapshots = [
                self.parts.copier.snapshot_before_copy(),
                self.parts.copier.latest_snapshot(),
            ];
            (rules.snapshot_passes)(self.epoch.tracker().marker(index), &snapshots)
        } else {
            self.no_notification_came_after(index)?
        };

        // The overflow rule. The check comes after the last snapshot.
        let overflowed = self.epoch.check_overflow(self.run, self.parts)?;
        let verdict = rules.verdict(undisturbed, overflowed);

        // The reset rule, which judges the reset that was made two buffers ago.
        let tracker = self.epoch.tracker_mut();
        let flags_are_right = (rules.reset_passes)(index, tracker.reset_in_time_for(index));
        // This copy has reset the flags for the slot's next buffer. That was in time if the copy was.
        tracker.note_reset(index, undisturbed);

        Ok(Judgement {
            index,
            verdict,
            undisturbed,
            flags_are_right,
            by_snapshots,
        })
    }

    /// Where the marker words cannot be read, this takes the place of the snapshot rule: the source
    /// must have told of no later buffer, and must not have ended the epoch.
    fn no_notification_came_after(&mut self, index: u64) -> Result<bool> {
        let end_before = self.epoch.end();
        self.epoch
            .poll_notification(Duration::ZERO, self.run, self.parts)?;
        if self.epoch.tracker().known_complete() > index + 1 {
            return Ok(false);
        }
        // A repeated notification of this very buffer must not lead to a second copy.
        self.epoch.tracker_mut().set_next_action(None);
        Ok(self.epoch.end() == end_before)
    }

    // Step 5: hand the buffer, or its loss, to the readers.

    /// Accounts for a copied buffer, and queues it as intact or as lost.
    fn queue_for_readers(&mut self, copy: PendingAction, judgement: &Judgement) -> Result<()> {
        if judgement.verdict == Verdict::Intact {
            self.epoch.note_intact_buffer();
        }
        let buffer = if self.card_had_completed(judgement) {
            self.parts.timing.note_buffer(copy.began);
            self.epoch.advance_sequence(1, self.run, self.parts)
        } else {
            SequenceRange {
                first: self.epoch.sequence(),
                count: 0,
            }
        };
        let cause = match (judgement.verdict, copy.entry, &copy.source_metadata) {
            (Verdict::Intact, Ok(entry), Some(source_metadata)) => {
                let metadata = self.describe(buffer.first, copy.began, judgement, source_metadata);
                return self.queue_intact_buffer(entry, metadata, source_metadata, copy.event);
            }
            // No reader had room, or a stop could not extend the ring.
            (Verdict::Intact, Err(cause), _) => cause,
            // The source has gone so far ahead that it has forgotten the buffer.
            (Verdict::Intact, Ok(_), None) => LossCause::Late,
            (Verdict::Torn, ..) if self.epoch.has_overflowed() => LossCause::Overflow,
            (Verdict::Torn, ..) => LossCause::Late,
        };
        self.cancel_reservation(copy.entry);
        self.parts
            .publisher
            .queue_loss(buffer.first, buffer.count, cause);
        Ok(())
    }

    /// Whether the copied buffer existed at all. After a false notification it may be yet to come,
    /// and must not be counted as lost.
    fn card_had_completed(&self, judgement: &Judgement) -> bool {
        if judgement.undisturbed || !judgement.by_snapshots {
            return true;
        }
        let before = self.parts.copier.snapshot_before_copy();
        self.epoch.tracker().newest_in(before).is_some()
    }

    /// The metadata of an intact buffer. The publisher adds what follows from its flags and result.
    fn describe(
        &self,
        sequence: u64,
        noticed: Duration,
        judgement: &Judgement,
        source_metadata: &SourceMetadata,
    ) -> BufferMetadata {
        let slot_marker = self.epoch.tracker().marker(judgement.index);
        let lines_before = judgement.index * self.parts.memory.geometry().lines as u64;
        let (marker, first_line) = source_metadata
            .original_position()
            .unwrap_or((slot_marker, lines_before));
        let card_flags_uncertain = match self.parts.capabilities.flags {
            Flags::Off => false,
            Flags::Unknown => true,
            Flags::MarksInvalid | Flags::MarksValid => !judgement.flags_are_right,
        };
        BufferMetadata {
            sequence,
            timestamp_ns: noticed.as_nanos() as u64,
            marker,
            slot_marker,
            epoch: self.run.epochs() - 1,
            overflows: self.epoch.overflows_before(self.run),
            generation: self.epoch.generation(),
            first_line,
            flags_uncertain: card_flags_uncertain || source_metadata.flags_uncertain(),
            unverified: !judgement.by_snapshots || source_metadata.unverified(),
            judged_by_notifications: !judgement.by_snapshots,
            ..BufferMetadata::default()
        }
    }

    fn queue_intact_buffer(
        &mut self,
        entry: usize,
        metadata: BufferMetadata,
        source_metadata: &SourceMetadata,
        copied: Event,
    ) -> Result<()> {
        let copier = &self.parts.copier;
        let line_is_valid = |line: usize| {
            !metadata.flags_uncertain
                && copier.line_is_valid(line)
                && source_metadata.allows_line(line)
        };
        self.parts.memory.set_slots(entry, Some(self.epoch.slots()));
        self.parts
            .publisher
            .queue_buffer(entry, metadata, line_is_valid, copied)
    }
}

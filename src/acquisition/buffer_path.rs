//! The way of one buffer, from the card's notification to the readers. Read it from top to bottom.
//!
//! 1. `wait_for_notification`: the source says that the card has completed a buffer.
//! 2. `start_copy`: a ring entry is reserved. The device takes a snapshot of the marker words,
//!    copies the slot to the entry, resets the slot's valid flags, and takes another snapshot.
//! 3. `poll_pending_action`: that work is polled until it has finished.
//! 4. `finish_copy`: `copy_verdict.rs` applies the three rules, and hands the buffer or its loss to
//!    the readers.
//!
//! Each call of `step` does one piece of this, and returns. It never blocks on the device.
//!
//! In direct delivery step 2 copies no samples, and the verdict of step 4 only decides whether the
//! buffer is offered. `stream/direct_verdict.rs` gives the final verdict, after the reader's reads.
//!
//! With `engine_mode=ahead`, `ahead_path.rs` takes the place of steps 2 and 3 for most buffers.
//! For a card that holds its buffers, `held_path.rs` submits the copy of step 2, which needs no snapshots.

use std::time::Duration;

use super::active_run_state::ActiveRun;
use super::ahead_path::AheadPath;
use super::ahead_queue::AheadQueue;
use super::card_epoch::{CardEpoch, EpochEnd, PendingAction};
use super::components::{Components, Reservation};
use super::copy_verdict::{CopyJudge, FinishedCopy, Prospect};
use super::held_path::HeldPath;
use super::pause::{Pause, SLOW_DEVICE};
use super::poll_timing::OtherDuties;
use crate::device::Event;
use crate::error::{Result, bail};
use crate::os::StallTimer;
use crate::protocol::{Action, Marker, SnapshotFinding};
use crate::ring::{Health, LossCause};
use crate::source::Pace;

/// Moves the buffers of the active epoch along their way.
pub struct BufferPath<'a> {
    epoch: &'a mut CardEpoch,
    run: &'a mut ActiveRun,
    parts: &'a mut Components,
    /// The copies that are queued ahead, if the stream queues any.
    ahead: Option<&'a mut AheadQueue>,
    /// The time at which this step began.
    now: Duration,
}

impl<'a> BufferPath<'a> {
    /// Prepares one step at the time `now`.
    pub fn new(
        epoch: &'a mut CardEpoch,
        run: &'a mut ActiveRun,
        parts: &'a mut Components,
        ahead: Option<&'a mut AheadQueue>,
        now: Duration,
    ) -> BufferPath<'a> {
        BufferPath {
            epoch,
            run,
            parts,
            ahead,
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
        if self.epoch.end().is_none()
            && let Some(end) = self.reason_to_stop_card(stop_requested)
        {
            self.epoch.stop_card(end, self.run, self.parts)?;
            return Ok(Pause::None);
        }
        if let Some(queue) = &mut self.ahead
            && let Some(pause) =
                AheadPath::new(queue, self.epoch, self.run, self.parts, self.now).step()?
        {
            return Ok(pause);
        }
        if self.epoch.end().is_some() || self.epoch.has_work() {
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

    fn held_path(&mut self) -> HeldPath<'_> {
        HeldPath::new(self.epoch, self.run, self.parts)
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
        let source_must_wait = match self.parts.capabilities.pace {
            Pace::Free | Pace::AcquisitionThread => false,
            Pace::Readers => readers_are_busy && self.hold_back_source(),
            Pace::Held(limit) => {
                let now = self.now;
                self.held_path().must_wait(readers_are_busy, limit, now)
            }
        };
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
        let has_queued_copies = self.ahead.as_ref().is_some_and(|queue| !queue.is_idle());
        if !has_queued_copies {
            self.start_next_action()?;
        }
        if self.epoch.end().is_some() {
            return Ok(());
        }
        if has_queued_copies {
            self.epoch.tracker_mut().believe_last_notification();
        }
        if check_is_requested {
            self.epoch.check_overflow(self.run, self.parts)?;
        } else if !self.epoch.has_work() {
            self.epoch
                .check_on_silent_card(self.now, self.run, self.parts)?;
        }
        Ok(())
    }

    /// The readers have no room. This decides whether a source that waits for them must hold back its next buffer.
    fn hold_back_source(&self) -> bool {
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
        self.held_path().look_for_buffer_after_stop()
    }

    /// Submits the copy of the buffer at `index`, which is the newest that the card has completed.
    /// It submits nothing if the buffer cannot be intact, or lies beyond the end of the run.
    fn start_copy(&mut self, index: u64, began: Duration) -> Result<Option<PendingAction>> {
        let mut judge = CopyJudge::new(self.epoch, self.run, self.parts);
        let Prospect::Wanted(source_metadata) = judge.account_for_older_buffers(index) else {
            self.held_path().drop_buffer()?;
            return Ok(None);
        };
        let marker = self.epoch.tracker().marker(index);
        let entry = self.reserve_entry()?;
        let submitted = if self.parts.capabilities.holds_buffers() {
            self.held_path().copy_buffer(marker, entry)
        } else {
            self.copy_slot(marker, entry)
        };
        if submitted.is_err() {
            self.parts.cancel_reservation(entry);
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

    /// Submits the copy of the slot that has the buffer with this `marker`.
    fn copy_slot(&mut self, marker: Marker, entry: Reservation) -> Result<Event> {
        let destination = entry
            .ok()
            .and_then(|entry| self.parts.memory.copied_samples(entry));
        let with_snapshots = self.epoch.tracker().uses_snapshots();
        self.parts.copier.copy_slot(
            self.epoch.slots(),
            marker.slot(),
            destination,
            with_snapshots,
        )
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
            self.parts.cancel_reservation(Ok(entry));
            self.parts.diagnostics.warn(format!(
                "buffers that were pushed before the stop are lost, since {failure}"
            ));
            return Ok(Err(LossCause::RingFull));
        }
        Ok(Ok(entry))
    }

    // Step 3: poll the device.

    /// Deals with the pending action if the device has finished it.
    fn poll_pending_action(&mut self) -> Result<Pause> {
        let Some(pending) = self.epoch.pending_mut() else {
            return Ok(Pause::None);
        };
        if !pending.event.finished()? {
            return Pause::for_unfinished_work(
                &mut pending.stall_timer,
                self.now,
                self.parts.memory.device(),
                &mut self.parts.health,
            );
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

    // Step 4: have the copy judged.

    /// Has the copied buffer at `index` judged, and queued as intact or as lost.
    fn finish_copy(&mut self, index: u64) -> Result<()> {
        // The copy stays pending while anything can fail, so that a failure frees its ring entry.
        let readings = self.parts.copier.readings().clone();
        let judgement =
            CopyJudge::new(self.epoch, self.run, self.parts).verify_copy(index, readings)?;
        if let Some(copy) = self.epoch.pending_mut().take() {
            let finished = FinishedCopy {
                entry: copy.entry,
                source_metadata: copy.source_metadata,
                noticed: copy.began,
                event: copy.event,
            };
            CopyJudge::new(self.epoch, self.run, self.parts)
                .queue_for_readers(finished, &judgement)?;
        }
        if judgement.is_by_snapshots() {
            self.note_latest_snapshot()?;
            // If that snapshot shows a newer buffer, the copy was late, and the snapshot may be out
            // of date too. Copying what it shows could keep the thread one buffer behind for good.
            if self.epoch.has_work() {
                self.epoch
                    .tracker_mut()
                    .set_next_action(Some(Action::ReadMarkers));
            }
        }
        self.held_path().look_for_buffer_after_stop()
    }

    /// Tells the marker tracker what the latest snapshot shows.
    fn note_latest_snapshot(&mut self) -> Result<()> {
        let snapshot = self.parts.copier.readings().latest_snapshot();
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
}

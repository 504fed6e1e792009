//! The way of a buffer with `engine_mode=ahead`, as far as it differs from `buffer_path.rs`.
//!
//! 1. `queue_next_copy`: a free ring entry is set aside for a coming buffer, and its copy is queued behind a wait for
//!    its marker.
//! 2. The card writes the marker, and the device runs the copy. The host takes no part in that.
//! 3. `finish_copy`: the buffer's readers are chosen, and `copy_verdict.rs` applies the three rules.
//!
//! Notifications only tell the thread when to look. While no copy is queued, as when the ring is full, buffers take the
//! way of `buffer_path.rs`.

use std::time::Duration;

use super::active_run_state::ActiveRun;
use super::ahead_queue::{AheadQueue, QueuedCopy};
use super::card_epoch::CardEpoch;
use super::components::{Components, Reservation};
use super::copy_verdict::{CopyJudge, FinishedCopy, Prospect};
use super::pause::Pause;
use crate::error::Result;
use crate::os::StallTimer;
use crate::protocol::Action;

/// With at least so many copies queued, a buffer that has come is dealt with before another copy is queued.
const ENOUGH_COPIES: usize = 3;
/// A spinning thread looks so many times at the readings of a copy that is due, before it takes a whole step again.
const LOOKS_AT_DUE_COPY: usize = 500;

/// Serves the queued copies of the active epoch.
pub struct AheadPath<'a> {
    queue: &'a mut AheadQueue,
    epoch: &'a mut CardEpoch,
    run: &'a mut ActiveRun,
    parts: &'a mut Components,
    /// The time at which this step began.
    now: Duration,
}

impl<'a> AheadPath<'a> {
    /// Prepares one step at the time `now`.
    pub fn new(
        queue: &'a mut AheadQueue,
        epoch: &'a mut CardEpoch,
        run: &'a mut ActiveRun,
        parts: &'a mut Components,
        now: Duration,
    ) -> AheadPath<'a> {
        AheadPath {
            queue,
            epoch,
            run,
            parts,
            now,
        }
    }

    /// Does the next piece of work. It returns `None` if the next thing to do is one that `buffer_path.rs` does: to
    /// wait for a notification, to take a snapshot, or to copy a buffer whose copy could not be queued.
    pub fn step(&mut self) -> Result<Option<Pause>> {
        if self.queue.is_withdrawing() {
            return self.withdraw().map(Some);
        }
        let is_due = self.note_if_oldest_is_due();
        if is_due {
            self.spin_for_oldest_copy();
        }
        if let Some(copy) = self.queue.take_finished()? {
            self.finish_copy(copy)?;
            return Ok(Some(Pause::None));
        }
        if self
            .queue
            .oldest()
            .is_some_and(|oldest| oldest.is_withdrawn)
        {
            // Nothing holds that copy up any more, so only the device can be slow.
            return self.pause_for_device().map(Some);
        }
        // Queuing a copy takes longer than the device takes for one, so a copy that is due is dealt with first.
        let may_queue = !is_due || self.queue.len() < ENOUGH_COPIES;
        if may_queue && self.queue_next_copy()? {
            return Ok(Some(Pause::None));
        }
        if self.queue.oldest().is_none() {
            return Ok(None);
        }
        match self.epoch.tracker().next_action() {
            // The card has turned out not to write its marker words.
            _ if !self.epoch.tracker().uses_snapshots() => self.withdraw().map(Some),
            Some(Action::ReadMarkers) => Ok(None),
            Some(Action::CopySlot(_)) if is_due => self.wait_for_due_copy().map(Some),
            // A buffer has come that is older than all that have a copy.
            Some(Action::CopySlot(_)) => self.withdraw().map(Some),
            None => {
                *self.queue.stall_timer() = StallTimer::default();
                if self.must_withdraw() {
                    return self.withdraw().map(Some);
                }
                Ok(None)
            }
        }
    }

    // Step 1: queue the copy.

    /// Queues the copy of one more buffer, if that is possible, and says whether it has.
    pub fn queue_next_copy(&mut self) -> Result<bool> {
        if !self.epoch.allows_copies_ahead() || !self.queue.has_room(self.epoch.slots()) {
            return Ok(false);
        }
        // If the card has got past the queued copies, they go on at its newest buffer.
        let tracker = self.epoch.tracker();
        let card_index = match tracker.next_action() {
            Some(Action::CopySlot(index)) => index,
            Some(Action::ReadMarkers) if self.queue.is_idle() => return Ok(false),
            Some(Action::ReadMarkers) | None => tracker.accounted(),
        };
        let index = match self.queue.newest_index() {
            Some(newest) => card_index.max(newest + 1),
            None => card_index,
        };
        let marker = tracker.marker(index);

        let Some(entry) = self.set_entry_aside()? else {
            return Ok(false);
        };
        let destination = self.parts.memory.copied_samples(entry);
        let queued = self
            .queue
            .queue_copy(self.epoch.slots(), index, marker, entry, destination);
        if queued != Ok(true) {
            self.parts.shared.lock().ring.free_set_aside(entry);
        }
        queued
    }

    fn set_entry_aside(&mut self) -> Result<Option<usize>> {
        let entry = self.parts.shared.lock().ring.set_aside();
        if entry.is_some() {
            return Ok(entry);
        }
        self.parts.reclaimer.free_finished_entries()?;
        Ok(self.parts.shared.lock().ring.set_aside())
    }

    // Step 2: the device runs the copy.

    /// Says whether the buffer of the oldest copy is known to have come, and notes when that was learned.
    fn note_if_oldest_is_due(&mut self) -> bool {
        let known_complete = self.epoch.tracker().known_complete();
        match self.queue.oldest() {
            Some(oldest) if oldest.index < known_complete => {
                oldest.noticed.get_or_insert(self.now);
                true
            }
            _ => false,
        }
    }

    fn spin_for_oldest_copy(&mut self) {
        if let Some(oldest) = self.queue.oldest()
            && self.parts.shared.wakeup().spins()
        {
            for _ in 0..LOOKS_AT_DUE_COPY {
                if oldest.readings.have_arrived() {
                    return;
                }
                std::hint::spin_loop();
            }
        }
    }

    /// The oldest copy has not finished, though its buffer is said to have come.
    fn wait_for_due_copy(&mut self) -> Result<Pause> {
        let pause = self.pause_for_device()?;
        // Only a snapshot can tell a slow device from a false notification.
        self.epoch
            .check_on_silent_card(self.now, self.run, self.parts)?;
        Ok(pause)
    }

    fn pause_for_device(&mut self) -> Result<Pause> {
        Pause::for_unfinished_work(
            self.queue.stall_timer(),
            self.now,
            self.parts.memory.device(),
            &mut self.parts.health,
        )
    }

    /// Whether to withdraw the copies now. None of them is due.
    fn must_withdraw(&self) -> bool {
        if !self.epoch.allows_copies_ahead() {
            return true;
        }
        // A buffer that comes during a withdrawal may be lost. Where buffers come fast, they use up the copies instead.
        self.queue.is_recalled() && self.parts.timing.next_buffer_is_far(self.now)
    }

    fn withdraw(&mut self) -> Result<Pause> {
        if self.queue.withdraw()? {
            return Ok(Pause::None);
        }
        self.pause_for_device()
    }

    // Step 3: deal with the finished copy.

    fn finish_copy(&mut self, copy: QueuedCopy) -> Result<()> {
        let is_withdrawn = copy.is_withdrawn;
        let marker = self.epoch.tracker().marker(copy.index);
        let before = copy.readings.snapshot_before_copy();
        let after = copy.readings.latest_snapshot();

        if before.shows(marker) {
            self.judge(copy)?;
        } else {
            // The copy has done nothing. Its buffer, if it has come, is counted as lost along with a later one.
            self.parts.shared.lock().ring.free_set_aside(copy.entry);
            let was_late = self.epoch.tracker().newest_in(before) > Some(copy.index);
            if !was_late && !is_withdrawn {
                // The words hold numbers that are no markers, and would let any number of waits pass.
                self.epoch.forbid_copies_ahead();
            }
        }

        let tracker = self.epoch.tracker_mut();
        tracker.note_old_snapshot(after);
        // The overridden words may have hidden a buffer, and what the tracker knows may rest on a notification alone.
        // So once no copy is queued, a new snapshot decides what to do next.
        let needs_snapshot = is_withdrawn || tracker.next_action().is_some();
        if self.queue.is_idle() && needs_snapshot && tracker.uses_snapshots() {
            tracker.set_next_action(Some(Action::ReadMarkers));
        }
        self.parts.publisher.publish_ready(self.now)?;
        Ok(())
    }

    /// Applies the three rules to a copy that has run, and queues its buffer as intact or as lost.
    fn judge(&mut self, copy: QueuedCopy) -> Result<()> {
        let prospect = self.copy_judge().account_for_older_buffers(copy.index);
        let Prospect::Wanted(source_metadata) = prospect else {
            self.parts.shared.lock().ring.free_set_aside(copy.entry);
            return Ok(());
        };
        // If the overflow check fails, the run ends, and counts as lost what the tracker knows of.
        let before = copy.readings.snapshot_before_copy();
        self.epoch.tracker_mut().note_old_snapshot(before);
        let verified = self.copy_judge().verify_copy(copy.index, copy.readings);
        if verified.is_err() {
            self.parts.shared.lock().ring.free_set_aside(copy.entry);
        }
        let judgement = verified?;
        let finished = FinishedCopy {
            entry: self.reserve(copy.entry),
            source_metadata,
            noticed: copy.noticed.unwrap_or(self.now),
            event: copy.event,
        };
        self.copy_judge().queue_for_readers(finished, &judgement)
    }

    fn copy_judge(&mut self) -> CopyJudge<'_> {
        CopyJudge::new(self.epoch, self.run, self.parts)
    }

    /// Reserves the `entry` that has the next buffer, for the readers that have room.
    fn reserve(&mut self, entry: usize) -> Reservation {
        let mut state = self.parts.shared.lock();
        match state.ring.reserve_set_aside(entry, self.epoch.sequence()) {
            Some(entry) => Ok(entry),
            None => Err(state.ring.cause_of_no_room()),
        }
    }
}

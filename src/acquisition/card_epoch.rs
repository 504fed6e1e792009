//! The epoch that is under way: one run of the card, from arming it to stopping it.
//!
//! This file talks to the card. It arms it, takes its notifications, checks it for an overflow, and
//! stops it. It also numbers the epoch's buffers within the run.

use std::sync::Arc;
use std::time::Duration;

use super::active_run_state::ActiveRun;
use super::components::{Components, Reservation};
use crate::device::Event;
use crate::error::Result;
use crate::os::StallTimer;
use crate::protocol::{Action, MarkerTracker};
use crate::recording::index::Gap;
use crate::ring::{Health, LossCause};
use crate::source::{Notification, Slots, SourceMetadata};

/// Why an epoch ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpochEnd {
    /// The source needs a restart, though it has not overflowed.
    Restart,
    /// The card has overflowed.
    Overflow,
    /// The run is being stopped, or has reached its number of buffers.
    Stop,
    /// The source has no more buffers.
    SourceEnded,
}

/// An action on the slots that has been submitted to the device, and has not been dealt with.
pub struct PendingAction {
    /// What was submitted.
    pub action: Action,
    /// Finishes after the action.
    pub event: Event,
    /// For a copy: the ring entry that was reserved for the buffer. Other actions have none.
    pub entry: Reservation,
    /// For a copy: what the source knows of the buffer. Without it, the buffer is not delivered.
    pub source_metadata: Option<SourceMetadata>,
    /// When the action was decided on, which is the buffer's timestamp.
    pub began: Duration,
    /// Measures for how long the action has not finished.
    pub stall_timer: StallTimer,
}

/// A run of consecutive buffers.
#[derive(Clone, Copy)]
pub struct SequenceRange {
    /// The sequence number of the first buffer.
    pub first: u64,
    /// How many buffers there are. This may be 0.
    pub count: u64,
}

/// The state of the epoch that is under way.
pub struct CardEpoch {
    tracker: MarkerTracker,
    slots: Arc<Slots>,
    pending: Option<PendingAction>,
    /// A buffer's sequence number is its index in the epoch plus this.
    sequence_offset: u64,
    /// The generation at the epoch's start. See `ring/overflow_check_requests.rs`.
    generation: u64,
    /// Set once the card has been stopped. The buffers that it completed before are still dealt with.
    end: Option<EpochEnd>,
    has_overflowed: bool,
    had_intact_buffer: bool,
    /// Set once the marker words have been seen to hold numbers that would end waits too early.
    forbids_copies_ahead: bool,
    /// The sequence number at which an overflow was found while no buffers came.
    silent_overflow_at: Option<u64>,
}

// The card.
impl CardEpoch {
    /// Sets the card up, and presets its marker words and flags. The card is not started yet.
    pub fn set_up(run: &mut ActiveRun, parts: &mut Components) -> Result<CardEpoch> {
        let (slots, first_marker) = parts.source.set_up(run.next_sequence())?;
        let tracker = MarkerTracker::new(
            first_marker,
            parts.capabilities.writes_marker_words,
            parts.capabilities.stale_notifications,
        );
        parts.copier.preset(&slots, tracker.preset())?;
        run.begin_epoch(&parts.shared);
        Ok(CardEpoch {
            tracker,
            slots,
            pending: None,
            sequence_offset: run.next_sequence(),
            generation: parts.shared.lock().overflow_check.generation(),
            end: None,
            has_overflowed: false,
            had_intact_buffer: false,
            forbids_copies_ahead: false,
            silent_overflow_at: None,
        })
    }

    /// Takes the source's next notification, and waits up to `timeout` for it. If the notification
    /// ends the epoch, this stops the card.
    pub fn poll_notification(
        &mut self,
        timeout: Duration,
        run: &mut ActiveRun,
        parts: &mut Components,
    ) -> Result<()> {
        let expected = self.tracker.marker(self.known_complete());
        match parts.source.wait(expected, timeout)? {
            Notification::Nothing => {}
            Notification::Alarm => parts.timing.hasten_overflow_check(),
            Notification::Marker(marker) => {
                if !self.tracker.note_notification(marker) {
                    run.log_restart("the card's notifications went backwards, so it is restarted");
                    self.stop_card(EpochEnd::Restart, run, parts)?;
                }
            }
            Notification::Restart(why) if self.end.is_none() => {
                run.log_restart(&format!("{why}, so the card is restarted"));
                self.stop_card(EpochEnd::Restart, run, parts)?;
            }
            Notification::Restart(_) => {}
            Notification::End => self.stop_card(EpochEnd::SourceEnded, run, parts)?,
        }
        Ok(())
    }

    /// Asks the card whether it has overflowed in this epoch. A clean check also answers the
    /// requests that a direct reader has made so far.
    pub fn check_overflow(&mut self, run: &mut ActiveRun, parts: &mut Components) -> Result<bool> {
        if self.has_overflowed {
            return Ok(true);
        }
        let request = parts.shared.lock().overflow_check.open_request();
        if request.is_some() && !self.tracker.uses_snapshots() && self.pending.is_none() {
            // Without snapshots, the answer must say how far the notifications have got. If this
            // notification ends the epoch, `stop_card` makes checks of its own. Those cannot stop
            // the card again, because `stop_card` acts only once.
            self.poll_notification(Duration::ZERO, run, parts)?;
            if self.has_overflowed {
                return Ok(true);
            }
        }
        if parts.source.overflowed()? {
            self.note_overflow(run, parts);
            return Ok(true);
        }
        if let Some(request) = request {
            let first_unknown = self.first_unknown_sequence();
            parts
                .shared
                .notify_readers(|state| state.overflow_check.answer(request, first_unknown));
        }
        Ok(false)
    }

    /// No buffer has come. An overflow may have halted the card, or its notifications may have
    /// stopped. If neither is so, the card simply gets no triggers.
    pub fn check_on_silent_card(
        &mut self,
        now: Duration,
        run: &mut ActiveRun,
        parts: &mut Components,
    ) -> Result<()> {
        if !parts.timing.overflow_check_is_due(parts.clock.now()) {
            return Ok(());
        }
        if self.check_overflow(run, parts)? {
            self.silent_overflow_at = Some(self.sequence());
        } else if self.tracker.uses_snapshots() && parts.timing.marker_read_is_due(now) {
            self.tracker.set_next_action(Some(Action::ReadMarkers));
        }
        Ok(())
    }

    fn note_overflow(&mut self, run: &mut ActiveRun, parts: &mut Components) {
        self.has_overflowed = true;
        run.count_overflow(self.sequence(), &parts.shared);
        parts.health.report(Health::Overflowed);
        if self.is_spoiled(parts) {
            parts
                .publisher
                .invalidate_direct_buffers(LossCause::Overflow);
        }
    }

    /// Whether the overflow rule has failed, so that no buffer without a verdict can be intact.
    pub fn is_spoiled(&self, parts: &Components) -> bool {
        !(parts.rules.overflow_passes)(self.has_overflowed)
    }

    /// Stops the card, unless it has been stopped, and then looks for the buffers that it
    /// completed meanwhile.
    pub fn stop_card(
        &mut self,
        end: EpochEnd,
        run: &mut ActiveRun,
        parts: &mut Components,
    ) -> Result<()> {
        if self.end.is_some() {
            return Ok(());
        }
        self.end = Some(end);
        // It is not known whether the card's overflow flag outlasts a stop, so it is read before
        // and after. It no longer matters once the run's last buffer has been copied to the ring.
        let overflow_matters = parts.memory.is_direct() || self.sequence() < run.sequence_limit();
        if overflow_matters {
            self.check_overflow(run, parts)?;
        }
        parts.source.stop()?;
        parts.shared.heartbeat().beat();
        if overflow_matters {
            self.check_overflow(run, parts)?;
        }
        if self.tracker.uses_snapshots() {
            self.tracker.set_next_action(Some(Action::ReadMarkers));
            Ok(())
        } else {
            self.poll_notification(Duration::ZERO, run, parts)
        }
    }
}

// Sequence numbers.
impl CardEpoch {
    /// The sequence number of the first buffer that has not been accounted for.
    pub fn sequence(&self) -> u64 {
        self.sequence_offset + self.tracker.accounted()
    }

    /// The sequence number of the first buffer that is not known to be complete.
    pub fn first_unknown_sequence(&self) -> u64 {
        self.sequence_offset + self.known_complete()
    }

    /// How many buffers the card is known to have completed, the one being copied included.
    fn known_complete(&self) -> u64 {
        let mut known = self.tracker.known_complete();
        if let Some(PendingAction {
            action: Action::CopySlot(index),
            ..
        }) = self.pending
        {
            known = known.max(index + 1);
        }
        known
    }

    /// Accounts for the next `count` buffers, or for fewer if the run ends among them. The caller
    /// must queue each buffer of the returned range as intact or as lost.
    pub fn advance_sequence(
        &mut self,
        count: u64,
        run: &ActiveRun,
        parts: &Components,
    ) -> SequenceRange {
        let first = self.sequence();
        let count = count.min(run.sequence_limit() - first);
        self.tracker.account_for(count);
        if count > 0 && self.sequence() == run.sequence_limit() {
            // This comes before the last buffer is published, so that a start that follows that
            // buffer is not refused.
            parts.shared.lock().stream.begin_stopping();
        }
        SequenceRange { first, count }
    }

    /// Counts the buffers that the source itself lacks before the next one as lost.
    pub fn count_source_gap(&mut self, gap: Gap, run: &mut ActiveRun, parts: &mut Components) {
        if gap == Gap::default() {
            return;
        }
        let first = self.sequence();
        let lost = gap.lost.min(run.sequence_limit() - first);
        parts.publisher.queue_loss(first, lost, LossCause::Recorded);
        self.sequence_offset += lost;
        run.count_source_gap(gap, &parts.shared);
    }
}

// Plain access.
impl CardEpoch {
    /// What is known of the epoch's markers.
    pub fn tracker(&self) -> &MarkerTracker {
        &self.tracker
    }

    /// What is known of the epoch's markers, to be updated.
    pub fn tracker_mut(&mut self) -> &mut MarkerTracker {
        &mut self.tracker
    }

    /// The memory that the card writes to in this epoch.
    pub fn slots(&self) -> &Arc<Slots> {
        &self.slots
    }

    /// The action that has been submitted and not dealt with, if there is one.
    pub fn pending_mut(&mut self) -> &mut Option<PendingAction> {
        &mut self.pending
    }

    /// The generation at the epoch's start. See `ring/overflow_check_requests.rs`.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Why the card has been stopped. It is `None` while the card runs.
    pub fn end(&self) -> Option<EpochEnd> {
        self.end
    }

    /// Whether an action has been submitted and not dealt with.
    pub fn has_pending_action(&self) -> bool {
        self.pending.is_some()
    }

    /// Whether an action is pending, or due to be submitted.
    pub fn has_work(&self) -> bool {
        self.pending.is_some() || self.tracker.next_action().is_some()
    }

    /// Whether a check has found an overflow.
    pub fn has_overflowed(&self) -> bool {
        self.has_overflowed
    }

    /// How many overflows the run had before this epoch.
    pub fn overflows_before(&self, run: &ActiveRun) -> u64 {
        if self.has_overflowed {
            run.overflows() - 1
        } else {
            run.overflows()
        }
    }

    /// Whether any buffer of the epoch was intact.
    pub fn had_intact_buffer(&self) -> bool {
        self.had_intact_buffer
    }

    /// Notes that a buffer of the epoch was intact.
    pub fn note_intact_buffer(&mut self) {
        self.had_intact_buffer = true;
    }

    /// Whether copies may be queued behind waits for the markers of coming buffers.
    pub fn allows_copies_ahead(&self) -> bool {
        let words_can_be_awaited = self.tracker.uses_snapshots() && self.tracker.knows_markers();
        self.end.is_none() && words_can_be_awaited && !self.forbids_copies_ahead
    }

    /// For the rest of the epoch, each copy must wait for its notification.
    pub fn forbid_copies_ahead(&mut self) {
        self.forbids_copies_ahead = true;
    }

    /// Whether an overflow has silenced the card: no buffer has come since it was found.
    pub fn has_halted(&self) -> bool {
        self.silent_overflow_at == Some(self.sequence())
    }
}

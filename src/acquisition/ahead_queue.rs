//! The copies that are queued on the device ahead of their markers, with `engine_mode=ahead`.
//!
//! Each copy is a wait for its marker, and then the same three steps as after a notification. The device runs them
//! whatever the host is doing. A copy whose first snapshot does not show its own marker does nothing, so one that runs
//! too late, or too early, neither takes time nor resets any flags.
//!
//! A wait cannot be cancelled. To withdraw the copies, both marker words are overridden with values that let every
//! wait pass, and that are no markers. Afterwards the card's values are put back. The card may run on meanwhile.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::copy_readings::CopyReadings;
use crate::device::{
    Chain, Device, Event, Memory, OverridePhase, Span, Step, Usage, WaitPermit, WordOverride,
};
use crate::error::Result;
use crate::os::{StallTimer, poll_until};
use crate::protocol::{Marker, Slot};
use crate::source::{Flags, Slots, WORDS_BYTES};

/// The most copies on one slot's queue. A CUDA stream holds about 1020 waits and kernels, and a further submission
/// blocks. A copy is one wait and three kernels.
const MOST_COPIES_FOR_SLOT: usize = 250;
/// The most copies that are queued ahead, however large the ring is.
pub const MOST_COPIES_AHEAD: usize = 2 * MOST_COPIES_FOR_SLOT;
/// The bytes of device memory that each slot has for its first snapshot and, in the last word, its saved marker word.
const SCRATCH_BYTES: usize = 128;

/// A copy that has been queued, and has not been dealt with.
pub struct QueuedCopy {
    /// The index of its buffer in the epoch.
    pub index: u64,
    /// The ring entry that was set aside for the buffer.
    pub entry: usize,
    /// What the copy reads besides the samples.
    pub readings: CopyReadings,
    /// Finishes after the copy.
    pub event: Event,
    /// When the acquisition thread learned that the buffer had come, if it has.
    pub noticed: Option<Duration>,
    /// Whether the marker words were overridden before the copy was seen to finish.
    pub is_withdrawn: bool,
}

/// What is held for as long as any wait may be pending.
struct PendingWaits {
    permit: WaitPermit,
    slots: Arc<Slots>,
    /// No wait is for a later marker than this.
    newest: Marker,
}

/// How far the withdrawal of the copies has got.
enum Withdrawal {
    /// The words are being overridden, so that the copies can finish.
    Overriding {
        /// Finishes once the words have been overridden.
        overridden: Event,
        /// For each slot, finishes after its last copy.
        copies: [Event; 2],
    },
    /// The card's values are back once the event has finished.
    Restoring(Event),
}

/// The queues for copies ahead of their markers.
pub struct AheadQueue {
    device: Arc<Device>,
    /// The queue of each slot.
    chains: [Chain; 2],
    /// The queue that overrides the marker words. It never waits.
    override_chain: Chain,
    scratch: Memory,
    /// One for each copy that can be queued at once. They are used in turn.
    readings: Vec<CopyReadings>,
    next_readings: usize,
    /// The oldest first.
    copies: VecDeque<QueuedCopy>,
    waits: Option<PendingWaits>,
    withdrawal: Option<Withdrawal>,
    /// Measures for how long the device has not finished work that is due.
    stall_timer: StallTimer,
}

// Queuing copies, and taking them when they have finished.
impl AheadQueue {
    /// Allocates the queues for a ring with so many `entries`, and for buffers of so many `lines` from a card that
    /// treats its valid flags as `flags` says.
    pub fn new(
        device: &Arc<Device>,
        entries: usize,
        lines: usize,
        flags: Flags,
    ) -> Result<AheadQueue> {
        let capacity = entries.min(MOST_COPIES_AHEAD);
        Ok(AheadQueue {
            device: device.clone(),
            chains: [Chain::new(device)?, Chain::new(device)?],
            override_chain: Chain::new(device)?,
            scratch: device.alloc(2 * SCRATCH_BYTES, Usage::Plain, 0)?,
            readings: CopyReadings::allocate(device, capacity, lines, flags)?,
            next_readings: 0,
            copies: VecDeque::with_capacity(capacity),
            waits: None,
            withdrawal: None,
            stall_timer: StallTimer::default(),
        })
    }

    /// Whether no copy is queued, and no wait is pending.
    pub fn is_idle(&self) -> bool {
        self.copies.is_empty() && self.waits.is_none()
    }

    /// How many copies are queued.
    pub fn len(&self) -> usize {
        self.copies.len()
    }

    /// The oldest copy, to be looked at or updated.
    pub fn oldest(&mut self) -> Option<&mut QueuedCopy> {
        self.copies.front_mut()
    }

    /// The index of the buffer whose copy was queued last, if that copy is still queued.
    pub fn newest_index(&self) -> Option<u64> {
        self.copies.back().map(|copy| copy.index)
    }

    /// The timer for work that is due. It begins anew when copies are taken or abandoned. The caller resets it
    /// while no work is due.
    pub fn stall_timer(&mut self) -> &mut StallTimer {
        &mut self.stall_timer
    }

    /// Whether another thread needs the device to be free of waits.
    pub fn is_recalled(&self) -> bool {
        self.waits
            .as_ref()
            .is_some_and(|waits| waits.permit.is_recalled())
    }

    /// Whether another copy can be queued for these `slots`.
    pub fn has_room(&self, slots: &Slots) -> bool {
        let mut capacity = self.readings.len();
        if !slots.ordered() {
            // Each copy takes two waits and two chains there.
            capacity = capacity.min(MOST_COPIES_FOR_SLOT);
        }
        let has_withdrawn = self.copies.back().is_some_and(|copy| copy.is_withdrawn);
        self.copies.len() < capacity && !has_withdrawn && !self.is_recalled()
    }

    /// Queues the copy of the buffer at `index`, which has this `marker`, to a ring `entry` whose memory is
    /// `destination`. It queues nothing and returns false if the device must be free of waits at present.
    pub fn queue_copy(
        &mut self,
        slots: &Arc<Slots>,
        index: u64,
        marker: Marker,
        entry: usize,
        destination: Option<Span>,
    ) -> Result<bool> {
        if self.waits.is_none() {
            self.waits = self.device.permit_word_waits().map(|permit| PendingWaits {
                permit,
                slots: slots.clone(),
                newest: marker,
            });
        }
        let Some(waits) = &mut self.waits else {
            return Ok(false);
        };
        waits.newest = marker;

        let slot = marker.slot();
        let readings = &self.readings[self.next_readings];
        readings.clear();
        let kept_snapshot = scratch_of(&self.scratch, slot).part(0, WORDS_BYTES);
        let kept_marker = kept_snapshot.part(Slots::word_offset(slot), size_of::<u32>());
        let before = Step {
            keep_at: Some(kept_snapshot),
            ..readings.step_before(slots)
        };
        let copy = Step {
            only_if: Some((kept_marker, marker.0)),
            ..readings.copy_step(slots, slot, destination)
        };
        let after = readings.step_after(slots);

        let chain = &mut self.chains[slot.index()];
        let flushes = !slots.ordered();
        chain.wait_for_word(&waits.permit, slots.word(slot), marker.0, flushes)?;
        let event = if flushes {
            // A GPU that does not order the card's writes might show new samples to the copy, and an old marker to the
            // snapshot after it. The second wait passes at once, and is there for its flush.
            chain.submit(&[before, copy, Step::default()])?;
            chain.wait_for_word(&waits.permit, slots.word(slot), marker.0, flushes)?;
            chain.submit(&[Step::default(), Step::default(), after])?
        } else {
            chain.submit(&[before, copy, after])?
        };
        self.copies.push_back(QueuedCopy {
            index,
            entry,
            readings: readings.clone(),
            event,
            noticed: None,
            is_withdrawn: false,
        });
        self.next_readings = (self.next_readings + 1) % self.readings.len();
        Ok(true)
    }

    /// Takes the oldest copy if it has finished. Its readings last until the next copy is queued.
    pub fn take_finished(&mut self) -> Result<Option<QueuedCopy>> {
        let Some(oldest) = self.copies.front() else {
            return Ok(None);
        };
        if oldest.readings.have_arrived() {
            oldest.event.note_work_finished();
        }
        if !oldest.event.finished()? {
            return Ok(None);
        }
        let finished = self.copies.pop_front();
        self.stall_timer = StallTimer::default();
        if self.copies.is_empty() {
            self.waits = None;
        }
        Ok(finished)
    }

    /// Gives up on all copies, and gives their ring entries. Their waits must still be ended.
    pub fn abandon_copies(&mut self) -> impl Iterator<Item = usize> {
        self.stall_timer = StallTimer::default();
        self.copies.drain(..).map(|copy| copy.entry)
    }
}

// Ending the waits.
impl AheadQueue {
    /// Whether a withdrawal has begun and has not ended.
    pub fn is_withdrawing(&self) -> bool {
        self.withdrawal.is_some()
    }

    /// Takes the withdrawal of all copies one step further, and returns whether it is complete. All copies have then
    /// finished, and the marker words are the card's again. This does not block.
    pub fn withdraw(&mut self) -> Result<bool> {
        if self.waits.is_none() {
            return Ok(true);
        }
        // After an error, the next call begins again. That does no harm at any point.
        self.withdrawal = match self.withdrawal.take() {
            None => Some(self.begin_withdrawal()?),
            Some(Withdrawal::Overriding { overridden, copies }) if overridden.finished()? => {
                Some(self.restore_if_finished(copies)?)
            }
            Some(Withdrawal::Restoring(restored)) if restored.finished()? => {
                self.waits = None;
                None
            }
            unfinished => unfinished,
        };
        Ok(self.waits.is_none())
    }

    fn begin_withdrawal(&mut self) -> Result<Withdrawal> {
        for copy in &mut self.copies {
            copy.is_withdrawn = true;
        }
        let overridden = self.submit_override(OverridePhase::Begin)?;
        let [first, second] = &self.chains;
        let copies = [first.queue().submit(&[])?, second.queue().submit(&[])?];
        Ok(Withdrawal::Overriding { overridden, copies })
    }

    /// Puts the card's values back if the `copies` of both slots have finished.
    fn restore_if_finished(&mut self, copies: [Event; 2]) -> Result<Withdrawal> {
        if copies[0].finished()? && copies[1].finished()? {
            let restored = self.submit_override(OverridePhase::End)?;
            return Ok(Withdrawal::Restoring(restored));
        }
        // A marker that the card has written meanwhile would hold up the later waits.
        let overridden = self.submit_override(OverridePhase::Begin)?;
        Ok(Withdrawal::Overriding { overridden, copies })
    }

    fn submit_override(&mut self, phase: OverridePhase) -> Result<Event> {
        let mut steps = [Step::default(); 3];
        if let Some(waits) = &self.waits {
            for slot in Slot::BOTH {
                let saved_offset = SCRATCH_BYTES - size_of::<u32>();
                steps[slot.index()].word_override = Some(WordOverride {
                    word: waits.slots.word(slot),
                    saved: scratch_of(&self.scratch, slot).part(saved_offset, size_of::<u32>()),
                    value: waits.newest.next_of_other_slot(slot).0,
                    phase,
                });
            }
        }
        self.override_chain.submit(&steps)
    }

    /// Withdraws all copies, and waits for that. It is an error if that takes longer than `timeout`.
    pub fn withdraw_within(&mut self, timeout: Duration) -> Result<()> {
        // One failure of the driver must not leave waits behind.
        let mut withdraw = || self.withdraw().or_else(|_| self.withdraw());
        if !poll_until(timeout, &mut withdraw)? {
            return Err(self.device.timeout_error());
        }
        Ok(())
    }
}

impl Drop for AheadQueue {
    fn drop(&mut self) {
        if let Err(cause) = self.withdraw_within(self.device.timeout()) {
            self.device.abandon(
                cause.kind,
                &format!("the queued copies did not end ({cause})"),
            );
        }
        self.waits = None;
    }
}

/// The part of the `scratch` memory that belongs to a slot.
fn scratch_of(scratch: &Memory, slot: Slot) -> Span<'_> {
    scratch
        .span()
        .part(slot.index() * SCRATCH_BYTES, SCRATCH_BYTES)
}

//! Submits the work on the card's slots that follows a notification: snapshots, copies of buffers, and resets of flags.
//!
//! The work goes to one in-order queue, so the snapshots around a copy really come before and after
//! it. One piece of work is pending at a time.

use std::sync::Arc;

use super::copy_readings::CopyReadings;
use crate::device::{Chain, Device, Event, Op, Span, Step};
use crate::error::Result;
use crate::protocol::{Slot, Snapshot};
use crate::source::{Flags, Slots};

/// The queue for work on the slots, and the host memory for what that work reads.
pub struct SlotCopier {
    chain: Chain,
    readings: CopyReadings,
    /// The last copy still lacks the snapshot after it.
    lacks_last_snapshot: bool,
}

impl SlotCopier {
    /// Allocates a copier for buffers of so many `lines`, from a card that treats its valid flags
    /// as `flags` says.
    pub fn new(device: &Arc<Device>, lines: usize, flags: Flags) -> Result<SlotCopier> {
        Ok(SlotCopier {
            chain: Chain::new(device)?,
            readings: CopyReadings::allocate(device, 1, lines, flags)?.remove(0),
            lacks_last_snapshot: false,
        })
    }

    /// What the last piece of work has read, once it has finished.
    pub fn readings(&self) -> &CopyReadings {
        &self.readings
    }

    /// Sets the marker words and resets the flags of a card that has stopped. This waits for all
    /// work on the queue.
    pub fn preset(&mut self, slots: &Slots, words: Snapshot) -> Result<()> {
        self.lacks_last_snapshot = false;
        let fills = Slot::BOTH.map(|slot| {
            [
                Op::Fill(slots.word(slot), words.0[slot.index()]),
                Op::Fill(slots.flags(slot), self.readings.reset_value()),
            ]
        });
        self.chain.queue().submit(fills.as_flattened())?.wait()?;
        // A thread's first chain takes ten times as long to submit as later ones, which would make
        // a small buffer late. So that chain is submitted now.
        let snapshot = self.readings.step_before(slots);
        self.chain
            .submit(&[snapshot, Step::default(), Step::default()])?
            .wait()
    }

    /// Submits a snapshot. The readings have it as their latest, after the event.
    pub fn read_markers(&self, slots: &Slots) -> Result<Event> {
        self.readings.take_snapshot(slots, self.chain.queue())
    }

    /// Submits three steps: a snapshot; the copy of a slot's samples to `destination`, with the
    /// download and the reset of its valid flags; and another snapshot.
    pub fn copy_slot(
        &mut self,
        slots: &Slots,
        slot: Slot,
        destination: Option<Span>,
        with_snapshots: bool,
    ) -> Result<Event> {
        slots.flush()?;
        // A GPU that does not order the card's writes might show new samples to the copy, and an
        // old marker to the snapshot after it. There, that snapshot is submitted separately.
        self.lacks_last_snapshot = with_snapshots && !slots.ordered();

        let mut before = Step::default();
        if with_snapshots {
            before = self.readings.step_before(slots);
        }
        let copy = self.readings.copy_step(slots, slot, destination);
        let mut after = Step::default();
        if with_snapshots && !self.lacks_last_snapshot {
            after = self.readings.step_after(slots);
        }
        self.chain.submit(&[before, copy, after])
    }

    /// Submits the snapshot after a copy that has finished, if the copy had to go without it.
    pub fn submit_missing_snapshot(&mut self, slots: &Slots) -> Result<Option<Event>> {
        if !self.lacks_last_snapshot {
            return Ok(None);
        }
        self.lacks_last_snapshot = false;
        self.read_markers(slots).map(Some)
    }
}

//! Submits all device work on the card's slots: snapshots, copies of buffers, and resets of flags.
//!
//! The work goes to one in-order queue, so the snapshots around a copy really come before and after
//! it. One piece of work is pending at a time.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::device::{Chain, Device, Event, Op, Pinned, Span, Step};
use crate::error::Result;
use crate::protocol::{Slot, Snapshot};
use crate::source::{Flags, Slots};

/// Where the snapshot before a copy is downloaded to, in words.
const SNAPSHOT_BEFORE: usize = 0;
/// Where the latest snapshot is downloaded to, in words.
const SNAPSHOT_AFTER: usize = 32;
/// Where a buffer's valid flags are downloaded to, in words.
const VALID_FLAGS: usize = 64;

/// The queue for work on the slots, and the host memory for what that work reads.
pub struct SlotCopier {
    chain: Chain,
    downloads: Pinned,
    flags: Flags,
    lines: usize,
    /// The last copy still lacks the snapshot after it.
    lacks_last_snapshot: bool,
}

impl SlotCopier {
    /// Allocates a copier for buffers of so many `lines`, from a card that treats its valid flags
    /// as `flags` says.
    pub fn new(device: &Arc<Device>, lines: usize, flags: Flags) -> Result<SlotCopier> {
        let chain = Chain::new(device)?;
        let downloads = device.pinned((VALID_FLAGS + lines) * size_of::<u32>())?;
        Ok(SlotCopier {
            chain,
            downloads,
            flags,
            lines,
            lacks_last_snapshot: false,
        })
    }

    /// What a reset fills the valid flags with.
    fn reset_value(&self) -> u32 {
        match self.flags {
            Flags::MarksValid => 0,
            Flags::MarksInvalid | Flags::Unknown | Flags::Off => 1,
        }
    }

    /// Sets the marker words and resets the flags of a card that has stopped. This waits for all
    /// work on the queue.
    pub fn preset(&mut self, slots: &Slots, words: Snapshot) -> Result<()> {
        self.lacks_last_snapshot = false;
        let fills = Slot::BOTH.map(|slot| {
            [
                Op::Fill(slots.word(slot), words.0[slot.index()]),
                Op::Fill(slots.flags(slot), self.reset_value()),
            ]
        });
        self.chain.queue().submit(fills.as_flattened())?.wait()?;
        // A thread's first chain takes ten times as long to submit as later ones, which would make
        // a small buffer late. So that chain is submitted now.
        let snapshot = slots.snapshot_step(&self.downloads, SNAPSHOT_BEFORE);
        self.chain
            .submit(&[snapshot, Step::default(), Step::default()])?
            .wait()
    }

    /// Submits a snapshot. [`latest_snapshot`](Self::latest_snapshot) has it after the event.
    pub fn read_markers(&self, slots: &Slots) -> Result<Event> {
        slots.take_snapshot(self.chain.queue(), &self.downloads, SNAPSHOT_AFTER)
    }

    /// Submits three steps: a snapshot; the copy of a slot's samples to `destination`, with the
    /// download and the reset of its valid flags; and another snapshot.
    ///
    /// Without a `destination` the samples are not copied, but the flags must still be reset.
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
            before = slots.snapshot_step(&self.downloads, SNAPSHOT_BEFORE);
        }
        let flags_on_host = self.downloads.word_span(VALID_FLAGS, self.lines);
        let copy = Step {
            copy: destination.map(|destination| (destination, slots.samples(slot))),
            download: (self.flags != Flags::Off).then_some((flags_on_host, slots.flags(slot))),
            refill: Some(self.reset_value()),
        };
        let mut after = Step::default();
        if with_snapshots && !self.lacks_last_snapshot {
            after = slots.snapshot_step(&self.downloads, SNAPSHOT_AFTER);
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

    /// The snapshot before the last copy.
    pub fn snapshot_before_copy(&self) -> Snapshot {
        Slots::snapshot(&self.downloads, SNAPSHOT_BEFORE)
    }

    /// The latest snapshot, which may be the one after a copy.
    pub fn latest_snapshot(&self) -> Snapshot {
        Slots::snapshot(&self.downloads, SNAPSHOT_AFTER)
    }

    /// Whether the card's flags call a line of the last copied buffer valid.
    pub fn line_is_valid(&self, line: usize) -> bool {
        self.flags == Flags::Off
            || self.downloads.words()[VALID_FLAGS + line].load(Ordering::Relaxed) == 1
    }
}

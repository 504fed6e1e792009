//! The engine's work on the slots, all on one in-order queue: presets, snapshots, copies and resets.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::device::{Chain, Device, Event, Op, Pinned, Span, Step};
use crate::error::Result;
use crate::protocol::{Geometry, Slot, Snapshot};
use crate::source::{Capabilities, Flags, Slots};

/// Where the results land, in words.
const BEFORE: usize = 0;
const AFTER: usize = 32;
const FLAGS: usize = 64;

/// One piece of work is pending at a time.
pub struct Probe {
    chain: Chain,
    results: Pinned,
    capabilities: Capabilities,
    lines: usize,
    /// The last inspection still lacks its second snapshot.
    unfinished: bool,
}

impl Probe {
    /// Allocates the queue, and the room for its results.
    pub fn new(
        device: &Arc<Device>,
        geometry: Geometry,
        capabilities: Capabilities,
    ) -> Result<Probe> {
        let (chain, results) = (
            Chain::new(device)?,
            device.pinned((FLAGS + geometry.lines) * 4)?,
        );
        Ok(Probe {
            chain,
            results,
            capabilities,
            lines: geometry.lines,
            unfinished: false,
        })
    }

    /// What a reset fills the flags with.
    fn clean(&self) -> u32 {
        u32::from(self.capabilities.flags != Flags::MarksValid)
    }

    /// Readies the slots of a card that has stopped. This also drains the queue.
    pub fn preset(&mut self, slots: &Slots, words: Snapshot) -> Result<()> {
        self.unfinished = false;
        let ops = Slot::BOTH.map(|slot| {
            [
                Op::Fill(slots.word(slot), words.0[slot.index()]),
                Op::Fill(slots.flags(slot), self.clean()),
            ]
        });
        self.chain.queue().submit(ops.as_flattened())?.wait()?;
        // A thread's first chain takes ten times as long to submit, which would cost a small buffer its verdict.
        self.chain
            .submit(&[
                slots.snapshot_step(&self.results, BEFORE),
                Step::default(),
                Step::default(),
            ])?
            .wait()
    }

    /// Takes a snapshot, as [`after`](Self::after).
    pub fn look(&self, slots: &Slots) -> Result<Event> {
        slots.take_snapshot(self.chain.queue(), &self.results, AFTER)
    }

    /// Between two snapshots: copies the slot's samples to `place`, and copies and resets its flags.
    pub fn inspect(
        &mut self,
        slots: &Slots,
        slot: Slot,
        place: Option<Span>,
        snapshots: bool,
    ) -> Result<Event> {
        slots.flush()?;
        self.unfinished = snapshots && !slots.ordered();
        let flags = (self.results.word_span(FLAGS, self.lines), slots.flags(slot));
        let reads = Step {
            copy: place.map(|place| (place, slots.samples(slot))),
            download: (self.capabilities.flags != Flags::Off).then_some(flags),
            refill: Some(self.clean()),
        };
        let snapshot = |wanted: bool, at: usize| {
            if wanted {
                slots.snapshot_step(&self.results, at)
            } else {
                Step::default()
            }
        };
        self.chain.submit(&[
            snapshot(snapshots, BEFORE),
            reads,
            snapshot(snapshots && !self.unfinished, AFTER),
        ])
    }

    /// Once the last work has finished: what is left of it. A GPU that does not order the card's writes might show
    /// the copy new samples and the next snapshot an old marker, so there that snapshot is submitted only now.
    pub fn follow_up(&mut self, slots: &Slots) -> Result<Option<Event>> {
        std::mem::take(&mut self.unfinished)
            .then(|| self.look(slots))
            .transpose()
    }

    /// The first snapshot of the last inspection.
    pub fn before(&self) -> Snapshot {
        Slots::snapshot(&self.results, BEFORE)
    }

    /// The latest snapshot.
    pub fn after(&self) -> Snapshot {
        Slots::snapshot(&self.results, AFTER)
    }

    /// A line's flag in the last inspection.
    pub fn valid(&self, line: usize) -> bool {
        self.capabilities.flags == Flags::Off
            || self.results.words()[FLAGS + line].load(Ordering::Relaxed) == 1
    }
}

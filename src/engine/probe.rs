//! The engine's work on the slots, all on one in-order queue: presets, snapshots, copies and resets.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::device::{Device, Event, Op, Pinned, Queue, Span};
use crate::error::Result;
use crate::protocol::{Geometry, Slot, Snapshot};
use crate::source::{Flags, Manner, Slots, WORDS_BYTES};

/// Where the results land, in words.
const BEFORE: usize = 0;
const AFTER: usize = 32;
const FLAGS: usize = 64;

/// The copy of both marker words to word `at` of `to`.
pub fn take_snapshot(slots: &Slots, to: &Pinned, at: usize) -> Op {
    Op::Download(to.word_span(at, WORDS_BYTES / 4), slots.words())
}

/// What that copy brought.
pub fn snapshot(from: &Pinned, at: usize) -> Snapshot {
    Snapshot(Slot::BOTH.map(|slot| from.words()[at + Slots::word_offset(slot) / 4].load(Ordering::Relaxed)))
}

/// One piece of work is pending at a time.
pub struct Probe {
    device: Arc<Device>,
    queue: Queue,
    results: Pinned,
    manner: Manner,
    lines: usize,
}

impl Probe {
    /// Allocates the queue, and the room for its results.
    pub fn new(device: &Arc<Device>, geometry: Geometry, manner: Manner) -> Result<Probe> {
        let (queue, results) = (device.queue(true)?, device.pinned((FLAGS + geometry.lines) * 4)?);
        Ok(Probe { device: device.clone(), queue, results, manner, lines: geometry.lines })
    }

    fn reset(&self, slots: &Slots, slot: Slot) -> Op {
        Op::Fill(slots.flags(slot), u32::from(self.manner.flags != Flags::MarksValid))
    }

    /// Readies the slots of a card that has stopped. Waiting for this also drains the queue.
    pub fn preset(&self, slots: &Slots, words: Snapshot) -> Result<Event> {
        let ops = Slot::BOTH.map(|slot| [Op::Fill(slots.word(slot), words.0[slot.index()]), self.reset(slots, slot)]);
        self.queue.submit(ops.as_flattened())
    }

    /// Takes a snapshot, as [`after`](Self::after).
    pub fn look(&self, slots: &Slots) -> Result<Event> {
        self.queue.submit(&[take_snapshot(slots, &self.results, AFTER)])
    }

    /// Between two snapshots: copies the slot's samples to `place`, then copies and resets its flags.
    pub fn inspect(&self, slots: &Slots, slot: Slot, place: Option<Span>, snapshots: bool) -> Result<Event> {
        if self.manner.peer {
            self.device.flush_peer_writes()?;
        }
        let flags = self.manner.flags != Flags::Off;
        let ops = [
            snapshots.then(|| take_snapshot(slots, &self.results, BEFORE)),
            place.map(|place| Op::Copy(place, slots.samples(slot))),
            flags.then(|| Op::Download(self.results.word_span(FLAGS, self.lines), slots.flags(slot))),
            flags.then(|| self.reset(slots, slot)),
            snapshots.then(|| take_snapshot(slots, &self.results, AFTER)),
        ];
        let mut packed = [self.reset(slots, slot); 5];
        let count = packed.iter_mut().zip(ops.into_iter().flatten()).map(|(to, op)| *to = op).count();
        self.queue.submit(&packed[..count])
    }

    /// The first snapshot of the last inspection.
    pub fn before(&self) -> Snapshot {
        snapshot(&self.results, BEFORE)
    }

    /// The latest snapshot.
    pub fn after(&self) -> Snapshot {
        snapshot(&self.results, AFTER)
    }

    /// A line's flag in the last inspection.
    pub fn valid(&self, line: usize) -> bool {
        self.manner.flags == Flags::Off || self.results.words()[FLAGS + line].load(Ordering::Relaxed) == 1
    }
}

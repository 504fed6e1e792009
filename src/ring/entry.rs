//! The bookkeeping for one ring entry: which readers own it, and which events are pending on it.

use super::buffer_metadata::BufferMetadata;
use super::reader_bit_mask::ReaderSet;
use crate::error::{Result, bail};

/// The most unfinished events that one reader may have on one buffer.
const MAX_EVENTS: usize = 256;

/// What the ring needs to know of an event.
pub trait RingEvent: Clone {
    /// Whether somebody has seen the event finish. This calls no driver.
    fn seen_finished(&self) -> bool;
}

/// What a reader's work does with a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It reads the buffer.
    Read,
    /// It changes the buffer in place.
    Write,
}

/// An event that finishes after a reader's work on the buffer.
struct ReaderEvent<E> {
    reader: usize,
    access: Access,
    event: E,
}

/// The state of one ring entry. It is free when it has no owners.
pub struct RingEntry<E> {
    /// The readers whose quotas the entry counts against.
    owners: ReaderSet,
    /// The owners that have released the entry, and whose events may still be unfinished.
    released: ReaderSet,
    /// The readers that are no owners because their quotas were full of unpublished buffers.
    waiting_for_results: ReaderSet,
    /// Tells this use of the entry from all others.
    reservation: u64,
    metadata: BufferMetadata,
    /// The event that finishes after the latest write to the buffer.
    writing_event: Option<E>,
    reader_events: Vec<ReaderEvent<E>>,
}

impl<E: RingEvent> RingEntry<E> {
    /// A free entry.
    pub fn new() -> RingEntry<E> {
        RingEntry {
            owners: ReaderSet::default(),
            released: ReaderSet::default(),
            waiting_for_results: ReaderSet::default(),
            reservation: 0,
            metadata: BufferMetadata::default(),
            writing_event: None,
            reader_events: Vec::with_capacity(2),
        }
    }

    /// The readers whose quotas the entry counts against.
    pub fn owners(&self) -> ReaderSet {
        self.owners
    }

    /// The number that tells this use of the entry from all others.
    pub fn reservation(&self) -> u64 {
        self.reservation
    }

    /// The facts about the buffer that was last published in the entry.
    pub fn metadata(&self) -> BufferMetadata {
        self.metadata
    }

    /// Whether a reader had no room for the entry because its quota was full of unpublished buffers.
    pub fn was_waiting_for_results(&self, reader: usize) -> bool {
        self.waiting_for_results.contains(reader)
    }

    /// Reserves the free entry for these `owners`. The quotas of those `waiting_for_results` have no room for it.
    pub fn reserve(&mut self, owners: ReaderSet, waiting_for_results: ReaderSet, reservation: u64) {
        self.owners = owners;
        self.waiting_for_results = waiting_for_results;
        self.reservation = reservation;
    }

    /// Notes the buffer that the entry now holds.
    pub fn fill(&mut self, metadata: BufferMetadata, writing_event: E) {
        self.metadata = metadata;
        self.writing_event = Some(writing_event);
    }

    /// Takes a reader off the owners.
    pub fn remove_owner(&mut self, reader: usize) {
        self.owners.remove(reader);
        self.released.remove(reader);
        if self.owners.is_empty() {
            self.writing_event = None;
        }
    }

    /// Whether a reader owns the entry under this reservation, and has not released it.
    pub fn is_held_by(&self, reader: usize, reservation: u64) -> bool {
        self.reservation == reservation && self.owners.without(self.released).contains(reader)
    }

    /// Notes that a reader has released the entry.
    pub fn mark_released(&mut self, reader: usize) {
        self.released.insert(reader);
    }

    /// Whether any reader has released the entry and still owns it.
    pub fn has_released_owners(&self) -> bool {
        !self.released.is_empty()
    }

    /// The owners that have released the entry and have no event left on it.
    pub fn finished_owners(&self) -> ReaderSet {
        let mut finished = self.released;
        for pending in &self.reader_events {
            finished.remove(pending.reader);
        }
        finished
    }

    /// Forgets the readers' events that have been seen to finish.
    pub fn forget_finished_events(&mut self) {
        self.reader_events
            .retain(|pending| !pending.event.seen_finished());
    }

    /// Keeps the entry a reader's own until `event` has finished.
    pub fn add_event(&mut self, reader: usize, access: Access, event: E) -> Result<()> {
        let of_this_reader = self
            .reader_events
            .iter()
            .filter(|pending| pending.reader == reader);
        if of_this_reader.count() >= MAX_EVENTS {
            bail!(
                Limit,
                "the buffer has {MAX_EVENTS} unfinished events; add only the last one of each queue"
            );
        }
        if access == Access::Write {
            self.writing_event = Some(event.clone());
        }
        self.reader_events.push(ReaderEvent {
            reader,
            access,
            event,
        });
        Ok(())
    }

    /// The event that finishes after the latest write to the buffer.
    pub fn writing_event(&self) -> Option<E> {
        self.writing_event.clone()
    }

    /// The events of all readers' reads.
    pub fn reading_events(&self) -> impl Iterator<Item = E> {
        let reads = self
            .reader_events
            .iter()
            .filter(|pending| pending.access == Access::Read);
        reads.map(|pending| pending.event.clone())
    }

    /// The events of all readers' reads and writes.
    pub fn reader_events(&self) -> impl Iterator<Item = E> {
        self.reader_events
            .iter()
            .map(|pending| pending.event.clone())
    }

    /// Moves every event of the entry to `events`.
    pub fn move_events_to(&mut self, events: &mut Vec<E>) {
        events.extend(self.reader_events.drain(..).map(|pending| pending.event));
        events.extend(self.writing_event.take());
    }
}

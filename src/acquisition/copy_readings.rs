//! What the copy of a slot reads besides the samples: a snapshot before, the valid flags, and a snapshot after.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::device::{Device, Event, Pinned, Queue, Span, Step};
use crate::error::Result;
use crate::protocol::{Slot, Snapshot};
use crate::source::{Flags, Slots};

/// Where the snapshot before a copy is downloaded to, in words.
const SNAPSHOT_BEFORE: usize = 0;
/// Where the latest snapshot is downloaded to, in words.
const SNAPSHOT_AFTER: usize = 32;
/// Where a buffer's valid flags are downloaded to, in words.
const VALID_FLAGS: usize = 64;
/// The readings of each copy begin at a multiple of so many words.
const ALIGNMENT_WORDS: usize = 32;

/// What a word holds until its reading has arrived.
const NOT_ARRIVED: u32 = u32::MAX;

/// The host memory for the readings of one copy, and the steps that fill it. Cloning it allocates nothing.
#[derive(Clone)]
pub struct CopyReadings {
    memory: Arc<Pinned>,
    /// Where these readings begin in `memory`, in words.
    start: usize,
    lines: usize,
    flags: Flags,
}

impl CopyReadings {
    /// Allocates the readings of `count` copies of buffers with so many `lines`, from a card that treats its valid
    /// flags as `flags` says.
    pub fn allocate(
        device: &Device,
        count: usize,
        lines: usize,
        flags: Flags,
    ) -> Result<Vec<CopyReadings>> {
        let words = (VALID_FLAGS + lines).next_multiple_of(ALIGNMENT_WORDS);
        let memory = Arc::new(device.pinned(count * words * size_of::<u32>())?);
        let readings = (0..count).map(|number| CopyReadings {
            memory: memory.clone(),
            start: number * words,
            lines,
            flags,
        });
        Ok(readings.collect())
    }

    /// What a reset fills the valid flags with.
    pub fn reset_value(&self) -> u32 {
        match self.flags {
            Flags::MarksValid => 0,
            Flags::MarksInvalid | Flags::Unknown | Flags::Off => 1,
        }
    }

    /// The step that takes the snapshot before the copy.
    pub fn step_before<'a>(&'a self, slots: &'a Slots) -> Step<'a> {
        slots.snapshot_step(&self.memory, self.start + SNAPSHOT_BEFORE)
    }

    /// The step that copies a slot's samples to `destination`, and downloads and resets its valid flags.
    ///
    /// Without a `destination` the samples are not copied, but the flags must still be reset.
    pub fn copy_step<'a>(
        &'a self,
        slots: &'a Slots,
        slot: Slot,
        destination: Option<Span<'a>>,
    ) -> Step<'a> {
        let flags_on_host = self.memory.word_span(self.start + VALID_FLAGS, self.lines);
        Step {
            copy: destination.map(|destination| (destination, slots.samples(slot))),
            download: (self.flags != Flags::Off).then_some((flags_on_host, slots.flags(slot))),
            refill: Some(self.reset_value()),
            ..Step::default()
        }
    }

    /// The step that takes the snapshot after the copy.
    pub fn step_after<'a>(&'a self, slots: &'a Slots) -> Step<'a> {
        slots.snapshot_step(&self.memory, self.start + SNAPSHOT_AFTER)
    }

    /// Submits a snapshot by itself. [`latest_snapshot`](Self::latest_snapshot) has it after the event.
    pub fn take_snapshot(&self, slots: &Slots, queue: &Queue) -> Result<Event> {
        slots.take_snapshot(queue, &self.memory, self.start + SNAPSHOT_AFTER)
    }

    /// The words that a whole copy writes, beginning with those that it writes last.
    fn written_words(&self) -> impl Iterator<Item = &AtomicU32> {
        let words = &self.memory.words()[self.start..];
        let snapshot_at = |at: usize| {
            Slot::BOTH.map(|slot| &words[at + Slots::word_offset(slot) / size_of::<u32>()])
        };
        let lines = if self.flags == Flags::Off {
            0
        } else {
            self.lines
        };
        snapshot_at(SNAPSHOT_AFTER)
            .into_iter()
            .chain(snapshot_at(SNAPSHOT_BEFORE))
            .chain(&words[VALID_FLAGS..][..lines])
    }

    /// Prepares for [`have_arrived`](Self::have_arrived). This must come before the copy is submitted.
    pub fn clear(&self) {
        for word in self.written_words() {
            word.store(NOT_ARRIVED, Ordering::Relaxed);
        }
    }

    /// Whether all readings have arrived. The last is taken after the copy, so the copy has then finished.
    ///
    /// This shows 2 µs sooner than the copy's event. It stays false if the copy did nothing, or if a reading happens to
    /// be the value that stands for none, so the event must be polled too.
    pub fn have_arrived(&self) -> bool {
        self.written_words()
            .all(|word| word.load(Ordering::Acquire) != NOT_ARRIVED)
    }

    /// The snapshot before the copy.
    pub fn snapshot_before_copy(&self) -> Snapshot {
        Slots::snapshot(&self.memory, self.start + SNAPSHOT_BEFORE)
    }

    /// The snapshot after the copy, or a later one that was taken by itself.
    pub fn latest_snapshot(&self) -> Snapshot {
        Slots::snapshot(&self.memory, self.start + SNAPSHOT_AFTER)
    }

    /// Whether the card's flags call a line of the copied buffer valid.
    pub fn line_is_valid(&self, line: usize) -> bool {
        let flag = &self.memory.words()[self.start + VALID_FLAGS + line];
        self.flags == Flags::Off || flag.load(Ordering::Relaxed) == 1
    }
}

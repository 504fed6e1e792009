//! The device memory that a card writes to.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::device::{Device, Event, Memory, Pinned, Queue, Span, Step, Usage};
use crate::error::Result;
use crate::protocol::{Geometry, Slot, Snapshot};

/// The bytes from one marker word to the next. They lie apart because a card may write a marker as 32 bytes.
const WORD_STRIDE: usize = 64;
/// The bytes from the first marker word to the end of the second.
pub const WORDS_BYTES: usize = WORD_STRIDE + 4;
const PAGE_BYTES: usize = 4096;
/// Spare bytes after a slot's last flag, because a card may write a flag as 32 bytes.
const FLAGS_SLACK: usize = 28;
/// The number of allocations in [`Slots`].
pub const ALLOCATIONS: usize = 5;

/// Both slots, with their marker words and valid flags.
///
/// One queue may read the marker words while another resets a slot's flags. OpenCL leaves it undefined what happens when
/// one queue writes to an allocation that another uses, so each of these parts has an allocation of its own.
pub struct Slots {
    /// The samples, by slot.
    samples: [Memory; 2],
    /// One page with both marker words.
    words: Memory,
    /// The valid flags, by slot. Each has whole pages.
    flags: [Memory; 2],
    lines: usize,
    /// The device, if a card writes to the slots without the knowledge of the device's driver.
    peer_device: Option<Arc<Device>>,
}

/// The bytes that a card may write for the flags of one slot.
fn flags_area_bytes(lines: usize) -> usize {
    4 * lines + FLAGS_SLACK
}

impl Slots {
    /// Allocates the slots, filled with zeros.
    pub fn new(device: &Arc<Device>, geometry: Geometry, usage: Usage) -> Result<Slots> {
        let samples = [
            device.alloc(geometry.bytes(), usage, 0)?,
            device.alloc(geometry.bytes(), usage, 0)?,
        ];
        let words = device.alloc(PAGE_BYTES, usage, 0)?;
        let flags_bytes = flags_area_bytes(geometry.lines).next_multiple_of(PAGE_BYTES);
        let flags = [
            device.alloc(flags_bytes, usage, 0)?,
            device.alloc(flags_bytes, usage, 0)?,
        ];
        Ok(Slots {
            samples,
            words,
            flags,
            lines: geometry.lines,
            peer_device: (usage == Usage::Peer).then(|| device.clone()),
        })
    }

    /// Makes what the card has written visible to work that is submitted from now on.
    pub fn flush(&self) -> Result<()> {
        match &self.peer_device {
            Some(device) => device.flush_peer_writes(),
            None => Ok(()),
        }
    }

    /// Whether work that is under way sees the card's writes in the order in which they were made.
    pub fn ordered(&self) -> bool {
        match &self.peer_device {
            Some(device) => device.orders_peer_writes(),
            None => true,
        }
    }

    /// A slot's samples.
    pub fn samples(&self, slot: Slot) -> Span<'_> {
        self.sample_memory(slot).span()
    }

    /// A slot's marker word.
    pub fn word(&self, slot: Slot) -> Span<'_> {
        self.words.span().part(Slots::word_offset(slot), 4)
    }

    /// A slot's valid flags, one word for each line.
    pub fn flags(&self, slot: Slot) -> Span<'_> {
        self.flags[slot.index()].span().part(0, 4 * self.lines)
    }

    /// The step that downloads both marker words into `to`, from its word `at` on.
    pub fn snapshot_step<'a>(&'a self, to: &'a Pinned, at: usize) -> Step<'a> {
        let words = self.words.span().part(0, WORDS_BYTES);
        Step {
            download: Some((to.word_span(at, WORDS_BYTES / 4), words)),
            ..Step::default()
        }
    }

    /// Flushes the card's writes, and submits the download of [`snapshot_step`](Self::snapshot_step) by itself.
    pub fn take_snapshot(&self, queue: &Queue, to: &Pinned, at: usize) -> Result<Event> {
        self.flush()?;
        let download = self.snapshot_step(to, at).ops().next();
        queue.submit(download.as_slice())
    }

    /// Reads the marker words that a finished download has put into `from`, from its word `at` on.
    pub fn snapshot(from: &Pinned, at: usize) -> Snapshot {
        let word_of = |slot: Slot| {
            let index = at + Slots::word_offset(slot) / 4;
            from.words()[index].load(Ordering::Relaxed)
        };
        Snapshot(Slot::BOTH.map(word_of))
    }

    /// The bytes of one slot's samples.
    pub(super) fn slot_bytes(&self) -> usize {
        self.samples[0].bytes()
    }

    /// Every allocation that a card writes to: the samples by slot, the marker words, and the flags by slot.
    pub(super) fn allocations(&self) -> [&Memory; ALLOCATIONS] {
        [
            &self.samples[0],
            &self.samples[1],
            &self.words,
            &self.flags[0],
            &self.flags[1],
        ]
    }

    /// The allocation that has a slot's samples.
    pub(super) fn sample_memory(&self, slot: Slot) -> &Memory {
        &self.samples[slot.index()]
    }

    /// The offset of a slot's marker word in the allocation of the marker words.
    pub fn word_offset(slot: Slot) -> usize {
        slot.index() * WORD_STRIDE
    }

    /// The bytes that a card may write for the flags of one slot.
    pub(super) fn flags_area_bytes(&self) -> usize {
        flags_area_bytes(self.lines)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::device::testing::Host;

    #[test]
    fn the_marker_words_and_each_slots_flags_have_allocations_of_their_own() {
        let device = Device::new(Box::new(Host::default()), Duration::from_secs(60)).unwrap();
        let geometry = Geometry {
            record_len: 32,
            records: 2,
            lines: 3,
            channels: 1,
        };
        let slots = Slots::new(&device, geometry, Usage::Plain).unwrap();
        let [first, second] = Slot::BOTH;
        let spans = [slots.word(first), slots.flags(first), slots.flags(second)];
        // Each part begins an allocation, and no two allocations begin at one address.
        let beginnings = slots.allocations().map(Memory::raw);
        assert_eq!(spans.map(|span| span.address()), beginnings[2..]);
    }
}

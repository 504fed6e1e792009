//! The device memory that a card writes to.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::device::{Device, Event, Memory, Pinned, Queue, Span, Step, Usage};
use crate::error::Result;
use crate::protocol::{Geometry, Slot, Snapshot};

/// A card may write a marker as 32 bytes, so the words lie apart.
const WORD_STRIDE: usize = 64;
/// From the first marker word to the end of the second.
pub const WORDS_BYTES: usize = WORD_STRIDE + 4;
const PAGE: usize = 4096;
/// The card may write a flag as 32 bytes too.
const FLAGS_SLACK: usize = 28;

/// Both slots, with their marker words and flags.
pub struct Slots {
    /// The samples, by slot.
    pub data: [Memory; 2],
    /// A page with both marker words, then each slot's flags.
    pub control: Memory,
    lines: usize,
    /// Their device, if a card writes to them behind its driver's back.
    peer: Option<Arc<Device>>,
}

fn flags_stride(lines: usize) -> usize {
    (FLAGS_SLACK + 4 * lines).next_multiple_of(PAGE)
}

impl Slots {
    /// Allocates them.
    pub fn new(device: &Arc<Device>, geometry: Geometry, usage: Usage) -> Result<Slots> {
        let data = [
            device.alloc(geometry.bytes(), usage, 0)?,
            device.alloc(geometry.bytes(), usage, 0)?,
        ];
        let control = device.alloc(PAGE + 2 * flags_stride(geometry.lines), usage, 0)?;
        Ok(Slots {
            data,
            control,
            lines: geometry.lines,
            peer: (usage == Usage::Peer).then(|| device.clone()),
        })
    }

    /// Makes what the card has written visible to work that is submitted from now on.
    pub fn flush(&self) -> Result<()> {
        self.peer
            .as_ref()
            .map_or(Ok(()), |device| device.flush_peer_writes())
    }

    /// Whether work that is under way sees the card's writes in their order.
    pub fn ordered(&self) -> bool {
        self.peer
            .as_ref()
            .is_none_or(|device| device.orders_peer_writes())
    }

    /// A slot's samples.
    pub fn samples(&self, slot: Slot) -> Span<'_> {
        self.data[slot.index()].span()
    }

    /// Where in `control` a slot's marker word is.
    pub fn word_offset(slot: Slot) -> usize {
        slot.index() * WORD_STRIDE
    }

    /// A slot's marker word.
    pub fn word(&self, slot: Slot) -> Span<'_> {
        self.control.span().part(Slots::word_offset(slot), 4)
    }

    /// The download of both words to word `at` of `to`.
    pub fn snapshot_step<'a>(&'a self, to: &'a Pinned, at: usize) -> Step<'a> {
        let words = self.control.span().part(0, WORDS_BYTES);
        Step {
            download: Some((to.word_span(at, WORDS_BYTES / 4), words)),
            ..Step::default()
        }
    }

    /// Submits that alone.
    pub fn take_snapshot(&self, queue: &Queue, to: &Pinned, at: usize) -> Result<Event> {
        self.flush()?;
        queue.submit(self.snapshot_step(to, at).ops().next().as_slice())
    }

    /// What it brought.
    pub fn snapshot(from: &Pinned, at: usize) -> Snapshot {
        Snapshot(
            Slot::BOTH.map(|slot| {
                from.words()[at + Slots::word_offset(slot) / 4].load(Ordering::Relaxed)
            }),
        )
    }

    /// Where in `control` a slot's flags are, and how many bytes the card may use there.
    pub fn flags_room(&self, slot: Slot) -> (usize, usize) {
        (
            PAGE + slot.index() * flags_stride(self.lines),
            FLAGS_SLACK + 4 * self.lines,
        )
    }

    /// A slot's flags.
    pub fn flags(&self, slot: Slot) -> Span<'_> {
        self.control
            .span()
            .part(self.flags_room(slot).0, 4 * self.lines)
    }
}

//! Submits the emulated card's transfers to the device, and tracks those that are in flight.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::device::{Device, Event, Op, Pinned, Priority, Queue, Span, SpareOps, Usage};
use crate::error::Result;
use crate::protocol::{Geometry, Marker, Slot};
use crate::source::piece::Piece;
use crate::source::slots::Slots;

/// Enough transfers to keep the link busy, and too few for a burst of several buffers after a stall.
const MAX_IN_FLIGHT: usize = 6;
/// The pinned word that stays 0, and clears a flag.
const ZERO_WORD: usize = 0;
/// The pinned words that garble a buffer.
const JUNK_WORDS: Range<usize> = 16..32;
const JUNK: u32 = 0x7fff_8000;
/// The pinned words that markers are sent from. They are used in turn, and outnumber the transfers in flight.
const MARKER_WORDS: Range<usize> = 32..48;

/// What a transfer writes.
#[derive(Clone, Copy)]
pub enum Payload {
    /// A piece of a buffer's samples.
    Piece,
    /// A buffer's marker.
    Marker(Marker),
}

/// How a buffer ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BufferEnd {
    /// Its marker is written.
    Sound,
    /// Junk is written into its samples, and then its marker.
    Garbled,
    /// Junk is written into its samples, and its marker is not written.
    GarbledAndUnmarked,
}

struct Transfer {
    event: Event,
    payload: Payload,
}

/// Owns the emulated card's slots, and writes to them through one queue, in order.
pub struct SlotWriter {
    slots: Arc<Slots>,
    geometry: Geometry,
    queue: Queue,
    /// The host memory that flags, junk and markers are uploaded from.
    words: Pinned,
    in_flight: VecDeque<Transfer>,
    /// The list of a transfer's operations. It is kept, so that no transfer allocates.
    ops: SpareOps,
}

impl SlotWriter {
    /// Allocates the slots and the queue.
    pub fn new(device: &Arc<Device>, geometry: Geometry) -> Result<SlotWriter> {
        let words = device.pinned(MARKER_WORDS.end * 4)?;
        for word in &words.words()[JUNK_WORDS] {
            word.store(JUNK, Ordering::Relaxed);
        }
        Ok(SlotWriter {
            slots: Arc::new(Slots::new(device, geometry, Usage::Plain)?),
            geometry,
            queue: device.queue(Priority::Urgent)?,
            words,
            in_flight: VecDeque::with_capacity(MAX_IN_FLIGHT),
            ops: SpareOps::default(),
        })
    }

    /// The slots that are written to.
    pub fn slots(&self) -> &Arc<Slots> {
        &self.slots
    }

    /// Whether any transfer is in flight.
    pub fn busy(&self) -> bool {
        !self.in_flight.is_empty()
    }

    /// Whether the next transfer has to wait until one has finished.
    pub fn full(&self) -> bool {
        self.in_flight.len() >= MAX_IN_FLIGHT
    }

    /// Whether a marker is in flight.
    pub fn marker_in_flight(&self) -> bool {
        let is_marker = |transfer: &Transfer| matches!(transfer.payload, Payload::Marker(_));
        self.in_flight.iter().any(is_marker)
    }

    /// Removes the oldest transfer if it has finished, and says what it wrote.
    pub fn pop_finished(&mut self) -> Result<Option<Payload>> {
        let Some(oldest) = self.in_flight.front() else {
            return Ok(None);
        };
        if !oldest.event.finished()? {
            return Ok(None);
        }
        Ok(self.in_flight.pop_front().map(|transfer| transfer.payload))
    }

    /// Blocks until the oldest transfer has finished.
    pub fn wait_for_oldest(&self) -> Result<()> {
        match self.in_flight.front() {
            Some(oldest) => oldest.event.wait(),
            None => Ok(()),
        }
    }

    /// Blocks until the queue has done all its work.
    pub fn drain(&self) -> Result<()> {
        self.queue.drain()
    }

    /// Writes `piece` to a slot, from its byte `start` on.
    ///
    /// Each of the `spoilt_lines` is one record short, so its last record keeps its old samples, and its flag is cleared.
    pub fn write_piece(
        &mut self,
        slot: Slot,
        start: usize,
        piece: &Piece,
        spoilt_lines: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let end = start + piece.bytes();
        let record_bytes = self.geometry.record_samples() * 2;
        let line_bytes = self.geometry.line_samples() * 2;
        let samples = self.slots.samples(slot);
        let upload = |bytes: Range<usize>| {
            let to = samples.part(bytes.start, bytes.len());
            piece.write_op(to, bytes.start - start..bytes.end - start)
        };

        let mut ops = self.ops.take();
        let mut next_byte = start;
        for line in spoilt_lines {
            let line_end = (line + 1) * line_bytes;
            let missing_record_start = (line_end - record_bytes).min(end);
            if next_byte < missing_record_start {
                ops.push(upload(next_byte..missing_record_start));
            }
            if line_end <= end {
                let flag = self.slots.flags(slot).part(line * 4, 4);
                ops.push(Op::Upload(flag, self.words.word_span(ZERO_WORD, 1)));
            }
            next_byte = line_end;
        }
        if next_byte < end {
            ops.push(upload(next_byte..end));
        }
        let event = self.queue.submit(&ops)?;
        self.ops.put_back(ops);
        self.in_flight.push_back(Transfer {
            event,
            payload: Payload::Piece,
        });
        Ok(())
    }

    /// Ends the buffer with this marker. `completed` counts the run's buffers, and chooses the word to send from.
    pub fn end_buffer(&mut self, marker: Marker, completed: u64, end: BufferEnd) -> Result<()> {
        let slot = marker.slot();
        let mut ops = self.ops.take();
        if end != BufferEnd::Sound {
            ops.push(junk_upload(self.slots.samples(slot), &self.words));
        }
        if end != BufferEnd::GarbledAndUnmarked {
            let word = MARKER_WORDS.start + completed as usize % MARKER_WORDS.len();
            self.words.words()[word].store(marker.0, Ordering::Relaxed);
            ops.push(Op::Word(
                self.slots.word(slot),
                self.words.word_span(word, 1),
            ));
        }
        let event = self.queue.submit(&ops)?;
        self.ops.put_back(ops);
        if end == BufferEnd::GarbledAndUnmarked {
            // Nobody is to be told of this transfer, so it is not tracked.
            return event.wait();
        }
        self.in_flight.push_back(Transfer {
            event,
            payload: Payload::Marker(marker),
        });
        Ok(())
    }
}

/// The upload that overwrites the middle of a slot's `samples` with the junk in `words`.
fn junk_upload<'a>(samples: Span<'a>, words: &'a Pinned) -> Op<'a> {
    let junk = words.word_span(JUNK_WORDS.start, JUNK_WORDS.len());
    let bytes = junk.bytes().min(samples.bytes());
    let samples_before = (samples.bytes() - bytes) / 4;
    let middle = samples.part(samples_before * 2, bytes);
    Op::Upload(middle, junk.part(0, bytes))
}

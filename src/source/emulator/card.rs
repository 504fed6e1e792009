//! The model of the card, one step at a time. It is as unkind as the card.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::pacer::Pacer;
use super::{Feed, Mailbox, Next};
use crate::device::{Event, HostSpan, MemoryKind, Op, Pinned, Priority, Queue, SpareOps, Usage};
use crate::error::Result;
use crate::protocol::{Geometry, Marker};
use crate::settings::{EmulatorSettings, SourceRate};
use crate::source::{Pace, Slots, SourceContext};

/// Enough batches to keep the link busy, and too few for a burst of several buffers after a stall.
const MAX_IN_FLIGHT: usize = 6;
/// The pinned words: a zero, some junk, and the markers that are in flight.
const ZERO: usize = 0;
const JUNK: Range<usize> = 16..32;
const MARKERS: Range<usize> = 32..48;
/// Bounds the copies in one batch when lines are being spoilt.
const MAX_SPOILT_LINES: usize = 32;

/// What an overflow does until the restart, besides garbling every buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// Nothing more.
    Garbles,
    /// No marker is written.
    Swallows,
    /// Nothing is written.
    Halts,
}

/// When the card wants its next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextStep {
    /// At once.
    Now,
    /// Soon: the link is at work.
    Link,
    /// When its feed has more.
    Starved,
    /// After so long, or when its wakeup rings.
    After(Duration),
}

struct Batch {
    event: Event,
    /// The marker that it writes; if none, it is a piece of the feed's.
    marker: Option<Marker>,
}

/// The card.
pub struct EmulatedCard {
    /// Where it writes.
    pub slots: Arc<Slots>,
    /// What it plays.
    pub feed: Box<dyn Feed>,
    /// What the engine sees of it.
    pub mailbox: Arc<Mailbox>,
    /// The buffer that it may complete, unless it runs free.
    pub allowed: Option<Marker>,
    /// The marker of the buffer that it is writing.
    pub marker: Marker,
    /// The buffers that it has completed in this run, swallowed ones too.
    pub made: u64,
    context: SourceContext,
    geometry: Geometry,
    pace: Pace,
    pacer: Pacer,
    first_marker: Marker,
    overflow_every: u64,
    drop_every: u64,
    queue: Queue,
    words: Pinned,
    in_flight: VecDeque<Batch>,
    /// Kept, so that no batch allocates.
    ops: SpareOps,
    written: usize,
    /// When the last two markers were seen to land, the latest first.
    landings: [Duration; 2],
    running: bool,
    overflow: Option<Overflow>,
}

impl EmulatedCard {
    /// Allocates a card.
    pub fn new(
        feed: Box<dyn Feed>,
        pace: Pace,
        settings: &EmulatorSettings,
        context: &SourceContext,
    ) -> Result<EmulatedCard> {
        let (geometry, device) = (settings.geometry, &context.device);
        let words = device.pinned(MARKERS.end * 4)?;
        words.words()[JUNK]
            .iter()
            .for_each(|word| word.store(0x7fff_8000, Ordering::Relaxed));
        let overflow_every = settings.faults.overflow_every.unwrap_or(0);
        let drop_every = settings.faults.drop_trigger_every.unwrap_or(0);
        Ok(EmulatedCard {
            slots: Arc::new(Slots::new(device, geometry, Usage::Plain)?),
            feed,
            mailbox: Arc::default(),
            allowed: None,
            marker: Marker::FIRST,
            made: 0,
            context: context.clone(),
            geometry,
            pace,
            pacer: Pacer::new(
                match settings.rate {
                    SourceRate::BytesPerSecond(rate) => rate,
                    _ => 0.0,
                },
                geometry.bytes(),
                context.diagnostics.clone(),
            ),
            first_marker: settings.faults.first_marker,
            overflow_every,
            drop_every,
            queue: device.queue(Priority::Urgent)?,
            words,
            in_flight: VecDeque::with_capacity(MAX_IN_FLIGHT),
            ops: SpareOps::default(),
            written: 0,
            landings: Default::default(),
            running: false,
            overflow: None,
        })
    }

    /// Where the card writes.
    #[cfg(test)]
    pub fn slots(&self) -> &Arc<Slots> {
        &self.slots
    }

    /// What the acquisition thread sees of the card.
    #[cfg(test)]
    pub fn status(&self) -> &Arc<Mailbox> {
        &self.mailbox
    }

    /// The marker of the buffer that is being written.
    #[cfg(test)]
    pub fn marker(&self) -> Marker {
        self.marker
    }

    /// The buffers that were completed in this run.
    #[cfg(test)]
    pub fn completed(&self) -> u64 {
        self.made
    }

    /// Begins a run.
    pub fn rewind(&mut self) -> Result<()> {
        (self.made, self.written, self.marker) = (0, 0, self.first_marker);
        self.pacer.rewind();
        self.feed.rewind()
    }

    /// Readies an epoch, and gives its first marker. A notice that nobody has taken stays.
    pub fn set_up(&mut self, sequence: u64) -> Marker {
        self.feed.resume(sequence, self.written);
        (self.written, self.overflow, self.allowed) = (0, None, None);
        self.mailbox.set_up();
        self.marker
    }

    /// Arms it.
    pub fn start(&mut self, now: Duration) {
        self.running = true;
        self.pacer.start(now);
    }

    /// Stops it, and waits for its writes.
    pub fn stop(&mut self) -> Result<()> {
        (self.running, self.marker) = (false, Marker::FIRST);
        self.queue.drain()?;
        while let Some(batch) = self.in_flight.front() {
            batch.event.wait()?;
            self.reap()?;
        }
        // For a piece that could not be submitted.
        self.feed.done();
        Ok(())
    }

    /// Writes no more, without waiting for anything.
    pub fn halt(&mut self) {
        self.running = false;
    }

    /// Overflows now.
    pub fn overflow(&mut self, kind: Overflow) {
        self.overflow.get_or_insert(kind);
        self.mailbox.lock().overflowed = true;
    }

    /// Whether a missed trigger spoils this line of the run's buffer `made`.
    pub fn spoils(&self, made: u64, line: usize) -> bool {
        let records = self.geometry.records as u64;
        let first = (made * self.geometry.lines as u64 + line as u64) * records;
        self.drop_every > 0 && (first + records) / self.drop_every > first / self.drop_every
    }

    /// Does the next thing that is due: one piece of a buffer, or its marker.
    pub fn step(&mut self, now: Duration) -> Result<NextStep> {
        if self.reap()? {
            self.landings = [now, self.landings[0]];
        }
        let idle = if self.in_flight.is_empty() {
            NextStep::After(Duration::MAX)
        } else {
            NextStep::Link
        };
        if !self.running
            || self.overflow == Some(Overflow::Halts)
            || self.in_flight.len() >= MAX_IN_FLIGHT
        {
            return Ok(idle);
        }
        let early = self.pacer.due(self.written).saturating_sub(now);
        if !early.is_zero() {
            return Ok(if self.marker_in_flight() {
                NextStep::Link
            } else {
                NextStep::After(early)
            });
        }
        let allowed = self.pace == Pace::Free || self.allowed == Some(self.marker);
        if self.written == self.geometry.bytes() {
            return if allowed && !self.too_far_ahead(now) {
                self.complete(now).map(|()| NextStep::Now)
            } else {
                Ok(idle)
            };
        }
        let spoilable = if self.drop_every > 0 {
            MAX_SPOILT_LINES * self.geometry.line_samples() * 2
        } else {
            usize::MAX
        };
        let most = self
            .pacer
            .piece()
            .min(spoilable)
            .min(self.geometry.bytes() - self.written);
        match self.feed.next(self.written, most) {
            Next::Piece(piece) => return self.write(piece.span()).map(|()| NextStep::Now),
            Next::Overflow if allowed => {
                self.feed.overflowed();
                self.overflow(Overflow::Halts);
                self.mailbox.lock().alarm = true;
            }
            Next::End(note) if self.in_flight.is_empty() => {
                self.mailbox.keep_note(self.marker, note);
                self.mailbox.lock().ended = true;
                self.running = false;
                self.context.wakeup.wake();
            }
            // The buffer before it is sound, so the engine gets to settle that first.
            Next::Failure(cause) if allowed && !self.busy() => return Err(cause),
            Next::NotYet if !self.busy() => return Ok(NextStep::Starved),
            _ => {}
        }
        Ok(idle)
    }

    /// Whether it is armed.
    #[cfg(test)]
    pub fn running(&self) -> bool {
        self.running
    }

    /// Whether it has work on the link.
    pub fn busy(&self) -> bool {
        !self.in_flight.is_empty()
    }

    fn marker_in_flight(&self) -> bool {
        self.in_flight.iter().any(|batch| batch.marker.is_some())
    }

    /// An OpenCL driver may run all commands on one buffer in the order of their submission, across queues. A marker
    /// that was queued early would then land before the engine's copy of the buffer before it, so it is kept back
    /// for half a period, while the link is busy with its samples.
    fn too_far_ahead(&self, now: Duration) -> bool {
        let [last, before] = self.landings;
        self.pace == Pace::Free
            && self.context.device.info().kind == MemoryKind::OpenCl
            && (self.marker_in_flight() || self.busy() && now < last + (last - before) / 2)
    }

    /// Takes note of what has landed, and says whether a marker has.
    pub fn reap(&mut self) -> Result<bool> {
        let mut marked = false;
        while self
            .in_flight
            .front()
            .map(|batch| batch.event.finished())
            .transpose()?
            == Some(true)
        {
            match self.in_flight.pop_front().and_then(|batch| batch.marker) {
                Some(marker) => {
                    (self.mailbox.lock().notice, marked) = (Some(marker), true);
                    self.context.wakeup.wake();
                }
                None => self.feed.done(),
            }
            self.mailbox.landed.fetch_add(1, Ordering::Relaxed);
        }
        Ok(marked)
    }

    /// Writes a piece. A spoilt line is a record short, so that record stays stale, and its flag is cleared.
    fn write(&mut self, piece: HostSpan) -> Result<()> {
        let mut ops = self.ops.take();
        let (slot, start, end) = (
            self.marker.slot(),
            self.written,
            self.written + piece.bytes(),
        );
        let (record, line) = (
            self.geometry.record_samples() * 2,
            self.geometry.line_samples() * 2,
        );
        let upload = |range: Range<usize>| {
            let to = (!range.is_empty())
                .then(|| self.slots.samples(slot).part(range.start, range.len()))?;
            Some(Op::Upload(to, piece.part(range.start - start, range.len())))
        };
        let mut from = start;
        let touched = if self.drop_every > 0 {
            start / line..end.div_ceil(line)
        } else {
            0..0
        };
        for spoilt in touched.filter(|&line| self.spoils(self.made, line)) {
            let line_end = (spoilt + 1) * line;
            ops.extend(upload(from..(line_end - record).min(end)));
            from = line_end;
            if line_end <= end {
                ops.push(Op::Upload(
                    self.slots.flags(slot).part(spoilt * 4, 4),
                    self.words.word_span(ZERO, 1),
                ));
            }
        }
        ops.extend(upload(from..end));
        self.written = end;
        self.in_flight.push_back(Batch {
            event: self.queue.submit(&ops)?,
            marker: None,
        });
        self.ops.put_back(ops);
        Ok(())
    }

    fn complete(&mut self, now: Duration) -> Result<()> {
        self.made += 1;
        if self.overflow_every > 0 && self.made.is_multiple_of(self.overflow_every) {
            let kinds = [Overflow::Garbles, Overflow::Swallows, Overflow::Halts];
            self.overflow(kinds[((self.made / self.overflow_every - 1) % 3) as usize]);
        }
        let (marker, bytes) = (self.marker, self.geometry.bytes());
        if let Some(note) = self.feed.note() {
            self.mailbox.keep_note(marker, note);
        }
        (self.marker, self.written) = (marker.plus(1), 0);
        self.pacer.complete(now);

        let mut ops = self.ops.take();
        if self.overflow.is_some() {
            let junk = (JUNK.len() * 4).min(bytes);
            let middle = self
                .slots
                .samples(marker.slot())
                .part((bytes - junk) / 4 * 2, junk);
            ops.push(Op::Upload(
                middle,
                self.words.word_span(JUNK.start, JUNK.len()).part(0, junk),
            ));
        }
        if matches!(self.overflow, None | Some(Overflow::Garbles)) {
            let word = MARKERS.start + self.made as usize % MARKERS.len();
            self.words.words()[word].store(marker.0, Ordering::Relaxed);
            ops.push(Op::Word(
                self.slots.word(marker.slot()),
                self.words.word_span(word, 1),
            ));
            self.in_flight.push_back(Batch {
                event: self.queue.submit(&ops)?,
                marker: Some(marker),
            });
        } else {
            self.queue.submit(&ops)?.wait()?;
        }
        self.ops.put_back(ops);
        if self.overflow.is_some() && self.pace != Pace::Free {
            // A source that waits loses exactly one buffer to an overflow.
            self.overflow = Some(Overflow::Halts);
            self.mailbox.lock().alarm = true;
        }
        Ok(())
    }
}

//! `Rig`: the card streaming slowly into slots that are marked beforehand, with no acquisition thread in between.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use gpustream::internal::{
    Marker, Notification, Op, Pinned, Priority, Queue, Result, Settings, Slot, Slots, Snapshot,
    Source, SourceContext, Span, teledyne,
};

use super::trial_settings::GEOMETRY;

/// The word that memory is marked with, so that the card's writes show.
///
/// No test pattern has these two samples side by side, and no flag or early marker has this value.
pub const UNTOUCHED: u32 = 0x5a3c_a5c3;

/// How long a trial waits for something that the card should do at once.
pub const CARD_TIMEOUT: Duration = Duration::from_secs(3);

/// The card counts as quiet when it has written nothing for this long.
const QUIET: Duration = Duration::from_millis(300);
/// How long a stopped card is watched at most.
const MAX_QUIET_WAIT: Duration = Duration::from_secs(10);

const WORD_BYTES: usize = size_of::<u32>();

/// The card and one epoch's slots.
pub struct Rig {
    source: Box<dyn Source>,
    slots: Arc<Slots>,
    queue: Queue,
    /// The host memory that slots are read into.
    download: Pinned,
    /// Set from a start until the card has been seen to fall quiet.
    may_be_writing: bool,
}

impl Rig {
    /// Sets the card up with `settings`, and leaves it stopped.
    pub fn new(
        card: &Arc<teledyne::Card>,
        settings: &Settings,
        context: &SourceContext,
    ) -> Result<Rig> {
        let mut source = teledyne::open(card.clone(), settings, context)?;
        let (slots, _) = source.set_up(0)?;
        let queue = context.device.queue(Priority::Urgent)?;
        let download = context.device.pinned(GEOMETRY.bytes())?;
        Ok(Rig {
            source,
            slots,
            queue,
            download,
            may_be_writing: false,
        })
    }

    /// Sets up a new epoch with blank marker words and with all else marked as untouched, and starts the card.
    pub fn start(&mut self) -> Result<()> {
        let (slots, _) = self.source.set_up(0)?;
        self.slots = slots;

        let mut fills = Vec::new();
        for slot in Slot::BOTH {
            fills.push(Op::Fill(
                self.slots.word(slot),
                Snapshot::BLANK.0[slot.index()],
            ));
        }
        for slot in Slot::BOTH {
            fills.push(Op::Fill(self.slots.flags(slot), UNTOUCHED));
        }
        self.queue.submit(&fills)?.wait()?;
        self.mark_samples()?;

        self.may_be_writing = true;
        self.source.start()
    }

    /// Stops the card and waits until it is quiet. Returns how long it went on writing after the stop.
    pub fn stop(&mut self) -> Result<Duration> {
        self.source.stop()?;
        let stopped_at = Instant::now();
        let mut last_write = Duration::ZERO;
        self.mark_samples()?;
        while stopped_at.elapsed() < (last_write + QUIET).min(MAX_QUIET_WAIT) {
            if self.any_sample_written()? {
                last_write = stopped_at.elapsed();
                self.mark_samples()?;
            }
        }
        self.may_be_writing = false;
        Ok(last_write)
    }

    /// Waits for the card's next notification, and returns its marker if it comes in time.
    pub fn wait_for_notice(
        &mut self,
        expected: Marker,
        timeout: Duration,
    ) -> Result<Option<Marker>> {
        let began = Instant::now();
        while began.elapsed() < timeout {
            if let Notification::Marker(marker) =
                self.source.wait(expected, Duration::from_millis(1))?
            {
                return Ok(Some(marker));
            }
        }
        Ok(None)
    }

    /// Reads the card's overflow flag.
    pub fn overflowed(&mut self) -> Result<bool> {
        self.source.overflowed()
    }

    /// Reads both marker words.
    pub fn read_markers(&self) -> Result<Snapshot> {
        let mut words = [0; 2];
        for slot in Slot::BOTH {
            words[slot.index()] = self.read(self.slots.word(slot))?[0];
        }
        Ok(Snapshot(words))
    }

    /// Reads the samples in `slot`, two to a word.
    pub fn read_samples(&self, slot: Slot) -> Result<Vec<u32>> {
        self.read(self.slots.samples(slot))
    }

    /// Reads the valid flags of one slot, and then those of the other.
    pub fn read_flags(&self) -> Result<Vec<u32>> {
        let mut flags = Vec::new();
        for slot in Slot::BOTH {
            flags.extend(self.read(self.slots.flags(slot))?);
        }
        Ok(flags)
    }

    /// Whether the card has written the first samples of `slot` since they were marked.
    pub fn first_samples_written(&self, slot: Slot) -> Result<bool> {
        self.word_written(slot, 0)
    }

    /// Whether the card has written the last samples of `slot` since they were marked.
    pub fn last_samples_written(&self, slot: Slot) -> Result<bool> {
        self.word_written(slot, GEOMETRY.bytes() - WORD_BYTES)
    }

    fn word_written(&self, slot: Slot, byte_offset: usize) -> Result<bool> {
        let word = self.slots.samples(slot).part(byte_offset, WORD_BYTES);
        Ok(self.read(word)? != [UNTOUCHED])
    }

    /// Whether the card has written to either slot since they were marked.
    fn any_sample_written(&self) -> Result<bool> {
        for slot in Slot::BOTH {
            let words = self.read_samples(slot)?;
            if words.iter().any(|&word| word != UNTOUCHED) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn mark_samples(&self) -> Result<()> {
        let fills = Slot::BOTH.map(|slot| Op::Fill(self.slots.samples(slot), UNTOUCHED));
        self.queue.submit(&fills)?.wait()
    }

    fn read(&self, from: Span) -> Result<Vec<u32>> {
        let count = from.bytes() / WORD_BYTES;
        self.slots.flush()?;
        let download = Op::Download(self.download.word_span(0, count), from);
        self.queue.submit(&[download])?.wait()?;
        let words = &self.download.words()[..count];
        Ok(words
            .iter()
            .map(|word| word.load(Ordering::Relaxed))
            .collect())
    }
}

impl Drop for Rig {
    /// A trial's settings have no quiet interval, so this waits one out before the slots are freed.
    fn drop(&mut self) {
        if self.may_be_writing && self.source.stop().is_ok() {
            thread::sleep(QUIET);
        }
    }
}

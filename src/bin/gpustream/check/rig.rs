//! `Rig`: the card streaming slowly into slots that are marked beforehand, with no acquisition thread in between.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use gpustream::internal::{
    Marker, Notification, Result, Settings, Slot, Slots, Snapshot, Source, Span,
};

use super::hardware::Hardware;
use super::probe::{MemoryProbe, QUIET, UNTOUCHED};
use super::trial_settings::GEOMETRY;

const WORD_BYTES: usize = size_of::<u32>();

/// The card and one epoch's slots.
pub struct Rig {
    source: Box<dyn Source>,
    slots: Arc<Slots>,
    probe: MemoryProbe,
    /// Set from a start until the card has been seen to fall quiet.
    may_be_writing: bool,
}

impl Rig {
    /// Sets the card up with `settings`, and leaves it stopped.
    pub fn new(hardware: &Hardware, settings: &Settings) -> Result<Rig> {
        let mut source = hardware.open_source(settings)?;
        let (slots, _) = source.set_up(0)?;
        Ok(Rig {
            source,
            slots,
            probe: MemoryProbe::new(&hardware.context.device)?,
            may_be_writing: false,
        })
    }

    /// Sets up a new epoch with blank marker words and with all else marked as untouched, and starts the card.
    pub fn start(&mut self) -> Result<()> {
        let (slots, _) = self.source.set_up(0)?;
        self.slots = slots;

        for slot in Slot::BOTH {
            let blank = Snapshot::BLANK.0[slot.index()];
            self.probe.fill(&[self.slots.word(slot)], blank)?;
            self.probe.fill(
                &[self.slots.flags(slot), self.slots.samples(slot)],
                UNTOUCHED,
            )?;
        }

        self.may_be_writing = true;
        self.source.start()
    }

    /// Stops the card and waits until it is quiet. Returns how long it went on writing after the stop.
    pub fn stop(&mut self) -> Result<Duration> {
        self.source.stop()?;
        let samples = Slot::BOTH.map(|slot| self.slots.samples(slot));
        let last_write = self.probe.wait_until_quiet(&samples)?;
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

    fn read(&self, from: Span) -> Result<Vec<u32>> {
        self.probe.read(from)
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

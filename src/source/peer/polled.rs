//! The route to an AMD GPU that does without DirectGMA's waits.
//!
//! The card writes its markers to the slots' own marker words, as it does on NVIDIA, and the words are polled.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::resident::make_resident;
use super::route::{MarkerDriver, Route};
use super::targets::{GpuMaker, Targets};
use crate::device::{Device, Pinned, Priority, Queue, Usage};
use crate::error::Result;
use crate::os::back_off;
use crate::protocol::{Geometry, Marker, Snapshot};
use crate::source::interface::Notification;
use crate::source::slots::{Slots, WORDS_BYTES};

/// AMD DirectGMA with polled marker words. One pair of slots serves every epoch.
pub struct PolledWords {
    slots: Arc<Slots>,
    targets: Targets,
    queue: Queue,
    /// Receives the marker words at each poll.
    host_words: Pinned,
    /// The marker words as they were last seen.
    last_seen: Snapshot,
    /// When the words were last seen to change.
    changed_at: Instant,
}

impl PolledWords {
    /// Allocates the slots, and makes them resident.
    pub fn new(device: &Arc<Device>, geometry: Geometry) -> Result<PolledWords> {
        let slots = Arc::new(Slots::new(device, geometry, Usage::Peer)?);
        let queue = device.queue(Priority::Urgent)?;
        let resident = make_resident(device, queue.handle().raw(), &slots, 0)?;
        let targets = Targets::new(&slots, resident.memory, GpuMaker::Amd);
        Ok(PolledWords {
            slots,
            targets,
            queue,
            host_words: device.pinned(WORDS_BYTES)?,
            last_seen: Snapshot::BLANK,
            changed_at: Instant::now(),
        })
    }

    fn read_words(&self) -> Result<Snapshot> {
        let download = self.slots.take_snapshot(&self.queue, &self.host_words, 0)?;
        download.wait()?;
        Ok(Slots::snapshot(&self.host_words, 0))
    }

    fn remember(&mut self, words: Snapshot) {
        self.last_seen = words;
        self.changed_at = Instant::now();
    }
}

impl Route for PolledWords {
    fn slots_for_epoch(&mut self) -> Result<(Arc<Slots>, Targets)> {
        Ok((self.slots.clone(), self.targets))
    }

    fn before_start(&mut self) -> Result<()> {
        let preset = self.read_words()?;
        self.remember(preset);
        Ok(())
    }

    fn wait(&mut self, _: &dyn MarkerDriver, _: Marker, timeout: Duration) -> Result<Notification> {
        let began = Instant::now();
        loop {
            let words = self.read_words()?;
            if words != self.last_seen {
                self.remember(words);
                return Ok(words
                    .newest()
                    .map_or(Notification::Nothing, Notification::Marker));
            }
            if began.elapsed() >= timeout {
                return Ok(Notification::Nothing);
            }
            back_off(self.changed_at.elapsed());
        }
    }
}

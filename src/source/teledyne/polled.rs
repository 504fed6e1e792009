//! AMD DirectGMA without its waits: the card writes its markers to our own words, as on NVIDIA, and those are polled.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::card::Targets;
use super::resident::make_resident;
use super::{Card, Route, targets};
use crate::device::{Device, Pinned, Priority, Queue, Usage};
use crate::error::Result;
use crate::os::back_off;
use crate::protocol::{Geometry, Marker, Snapshot};
use crate::source::{Notice, Slots, WORDS_BYTES};

/// The route. One pair of slots serves every epoch.
pub struct Polled {
    slots: Arc<Slots>,
    targets: Targets,
    queue: Queue,
    copy: Pinned,
    /// The words as they were last seen, and since when.
    seen: (Snapshot, Instant),
}

impl Polled {
    /// Allocates the slots, and makes them resident.
    pub fn new(device: &Arc<Device>, geometry: Geometry) -> Result<Polled> {
        let (slots, queue) = (
            Arc::new(Slots::new(device, geometry, Usage::Peer)?),
            device.queue(Priority::Urgent)?,
        );
        let targets = targets(
            &slots,
            make_resident(device, queue.handle().raw(), &slots, 0)?.0,
            None,
            1,
        );
        Ok(Polled {
            slots,
            targets,
            queue,
            copy: device.pinned(WORDS_BYTES)?,
            seen: (Snapshot::BLANK, Instant::now()),
        })
    }

    fn look(&self) -> Result<Snapshot> {
        self.slots
            .take_snapshot(&self.queue, &self.copy, 0)?
            .wait()
            .map(|()| Slots::snapshot(&self.copy, 0))
    }
}

impl Route for Polled {
    fn slots(&mut self) -> Result<(Arc<Slots>, Targets)> {
        Ok((self.slots.clone(), self.targets))
    }

    fn starting(&mut self) -> Result<()> {
        self.look()
            .map(|preset| self.seen = (preset, Instant::now()))
    }

    fn wait(&mut self, _: &Card, _: Marker, timeout: Duration) -> Result<Notice> {
        let began = Instant::now();
        loop {
            let words = self.look()?;
            if words != self.seen.0 {
                self.seen = (words, Instant::now());
                return Ok(words.newest().map_or(Notice::Nothing, Notice::Marker));
            }
            if began.elapsed() >= timeout {
                return Ok(Notice::Nothing);
            }
            back_off(self.seen.1.elapsed());
        }
    }
}

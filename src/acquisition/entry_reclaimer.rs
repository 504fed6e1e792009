//! Frees the ring entries that readers have released, once their work on the device has finished.

use std::sync::Arc;

use crate::error::Result;
use crate::ring::{Shared, SharedEvent};

/// Polls the readers' events, which must be done outside the shared lock.
pub struct EntryReclaimer {
    shared: Arc<Shared>,
    /// Room for the events that are being polled, so that polling allocates nothing.
    events: Vec<SharedEvent>,
}

impl EntryReclaimer {
    /// A reclaimer for a ring with so many entries.
    pub fn new(shared: Arc<Shared>, entries: usize) -> EntryReclaimer {
        EntryReclaimer {
            shared,
            events: Vec::with_capacity(entries),
        }
    }

    /// Frees every released entry whose events have finished, and waits for none. It returns
    /// whether any released entry still has an unfinished event.
    pub fn free_finished_entries(&mut self) -> Result<bool> {
        self.events
            .extend(self.shared.lock().ring.events_on_released_entries());
        if self.events.is_empty() {
            return Ok(false);
        }
        let mut any_unfinished = false;
        let mut first_failure = None;
        // A queue that fails takes all its events with it, so a failure does not end this loop.
        for event in self.events.drain(..) {
            match event.finished_or_failed() {
                Ok(true) => {}
                Ok(false) => any_unfinished = true,
                Err(failure) => first_failure = first_failure.or(Some(failure)),
            }
        }
        self.shared.lock().ring.free_finished_entries();
        match first_failure {
            Some(failure) => Err(failure),
            None => Ok(any_unfinished),
        }
    }
}

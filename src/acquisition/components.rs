//! The list of what the acquisition thread works with. All of it lasts from open to close.

use std::sync::Arc;

use super::entry_reclaimer::EntryReclaimer;
use super::health_status_updates::HealthReporter;
use super::poll_timing::PollTiming;
use super::publisher::Publisher;
use super::slot_copier::SlotCopier;
use crate::os::Clock;
use crate::protocol::Rules;
use crate::ring::{LossCause, RingMemory, Shared};
use crate::source::{Capabilities, Diagnostics, Source};

/// The ring entry that was reserved for a buffer, or why no reader had room for it.
pub type Reservation = std::result::Result<usize, LossCause>;

/// What the acquisition thread works with.
pub struct Components {
    /// The card, or what stands in for it. It comes first, so that it is dropped first: the card
    /// must have stopped before any memory is freed.
    pub source: Box<dyn Source>,
    /// What the source can do.
    pub capabilities: Capabilities,
    /// The rules that decide whether a buffer is intact.
    pub rules: Rules,
    /// The state that is shared with the application's threads.
    pub shared: Arc<Shared>,
    /// The memory of the ring's entries.
    pub memory: Arc<RingMemory>,
    /// The clock. Tests move it by hand.
    pub clock: Arc<dyn Clock>,
    /// Copies buffers out of the slots.
    pub copier: SlotCopier,
    /// Hands buffers and losses to the readers.
    pub publisher: Publisher,
    /// Frees the entries that the readers have finished with.
    pub reclaimer: EntryReclaimer,
    /// Decides how long to wait, and when to check on a silent card.
    pub timing: PollTiming,
    /// Tells the application how the stream is doing.
    pub health: HealthReporter,
    /// Takes warnings for the application.
    pub diagnostics: Arc<Diagnostics>,
}

impl Components {
    /// Gives back the ring entry of a buffer that will not be published, if it has one.
    pub(super) fn cancel_reservation(&self, entry: Reservation) {
        if let Ok(entry) = entry {
            self.shared.lock().ring.cancel(entry);
        }
    }
}

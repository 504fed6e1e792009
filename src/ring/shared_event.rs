//! Device events that the ring and its readers hold together.

use super::entry::RingEvent;

use crate::device::Event;
use crate::recycled::{Recycled, Spares};

/// A device event with several owners.
pub type SharedEvent = Recycled<Event>;

static SPARE_ALLOCATIONS: Spares<Event> = Spares::new();

/// Gives an event several owners. This allocates nothing while the stock lasts.
pub fn share_event(event: Event) -> SharedEvent {
    SPARE_ALLOCATIONS.share(event)
}

/// Allocates room for `count` shared events now, so that none is allocated while streaming.
pub fn stock_shared_events(count: usize) {
    SPARE_ALLOCATIONS.stock(count);
}

impl RingEvent for SharedEvent {
    fn seen_finished(&self) -> bool {
        Event::seen_finished(self)
    }
}

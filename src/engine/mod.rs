//! One engine for every source and device: delivery, the ring, events, recovery and the watchdog.
//!
//! A [`Stream`] is the application's side, and `machine::Engine` runs on the stream's thread. They meet in
//! `hub`, whose `ledger` keeps the books.

mod buffer;
mod delivery;
mod disk;
mod exit;
mod flow;
mod hub;
mod lanes;
mod lap;
mod ledger;
mod machine;
mod mill;
mod pool;
mod ports;
mod post;
mod probe;
mod pulse;
mod recorded_settings;
mod recorder;
mod recordings;
mod report;
#[cfg(test)]
mod stepped;
mod stream;
mod thread;

pub use buffer::Buffer;
pub use delivery::{Mode, ReaderId};
pub use hub::Outcome;
pub use recorder::Extent;
pub use report::REPORTS;
pub use stream::Stream;

use crate::device::Event;
use crate::recycled::{Recycled, Spares};

type SharedEvent = Recycled<Event>;
static EVENTS: Spares<Event> = Spares::new();
type Hub = hub::Hub<SharedEvent>;

impl ledger::Finish for SharedEvent {
    fn seen_finished(&self) -> bool {
        Event::seen_finished(self)
    }
}

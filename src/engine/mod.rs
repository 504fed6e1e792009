//! One engine for every source and device: delivery, the ring, events, recovery and the watchdog.
//!
//! A [`Stream`] is the application's side, and `machine::Engine` runs on the stream's thread. They meet in
//! `hub`, whose `ledger` keeps the books.

mod buffer;
mod delivery;
mod flow;
mod hub;
mod lanes;
mod lap;
mod ledger;
mod machine;
mod mill;
mod pool;
mod post;
mod probe;
mod pulse;
mod recorder;
mod report;
#[cfg(test)]
mod stepped;
mod stream;
mod thread;

use std::sync::Arc;

pub use buffer::Buffer;
pub use hub::Outcome;
pub use ledger::{Mode, ReaderId};
pub use recorder::Request;
pub use report::REPORTS;
pub use stream::Stream;

use crate::device::Event;

type SharedEvent = Arc<Event>;
type Hub = hub::Hub<SharedEvent>;

impl ledger::Finish for SharedEvent {
    fn seen_finished(&self) -> bool {
        Event::seen_finished(self)
    }
}

//! The card emulator. It writes samples from the host to the two slots as the ADQ7 does, and reproduces the card's
//! faults: overwrites, overflows, stale notifications and lost markers.
//!
//! An emulator that runs free has a thread of its own. One that waits is stepped by the acquisition thread.

mod card;
mod faults;
mod pacer;
mod provider;
mod source;
mod status;
mod thread;
mod writer;

#[cfg(test)]
pub use card::{EmulatedCard, NextStep};
#[cfg(test)]
pub use faults::Overflow;
pub use provider::{Provided, SampleProvider};
pub use source::{capabilities, open, open_as};

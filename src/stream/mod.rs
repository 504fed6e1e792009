//! The application's side of a stream. Everything here may be called from any thread.
//!
//! `open.rs` builds a stream and its acquisition thread. `lifecycle.rs` has the stream that the
//! application then starts, stops and closes, and `buffer.rs` is a buffer that it has acquired.

mod acquisition_thread;
mod buffer;
mod card_lock;
mod counters_and_facts;
mod direct_verdict;
mod disk_timeout;
mod exit_handler;
mod float_conversion;
mod lent_handles;
mod lifecycle;
mod open;
mod push;
mod readback;
mod recorder;
mod resources;
mod run_requests;
#[cfg(test)]
mod stepped_tests;
mod stream_facts;

pub use buffer::{Buffer, ReadingEvents};
pub use card_lock::{lock_card, unlock_card};
pub use counters_and_facts::REPORTS;
pub use lifecycle::Stream;
pub use open::open;
pub use push::Pusher;
pub use recorder::Extent;

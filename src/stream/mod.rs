//! The application's side of a stream. Everything here may be called from any thread.
//!
//! `open.rs` builds a stream and its acquisition thread. `stream_object.rs` has the stream that the
//! application then starts, stops and closes, and `buffer.rs` is a buffer that it has acquired.

mod acquisition_thread;
mod buffer;
mod buffer_views_and_events;
mod direct_verdict;
mod disk_calls;
mod engine_mode;
mod exit_handler;
mod exported_array;
mod lend_card_for_sdk_calls;
mod open;
mod open_source;
mod pinned_memory;
mod push_samples;
mod queryable_keys;
mod readback;
mod recorder;
mod resources_used_by_calls;
mod results_as_floats;
mod run_requests;
pub mod settings_file;
#[cfg(test)]
mod stepped_tests;
mod stream_facts;
mod stream_object;

pub use buffer::{Buffer, ReadingEvents};
pub use exported_array::ExportedArray;
pub use lend_card_for_sdk_calls::{lock_card, trigger_card, unlock_card};
pub use open::open;
pub use push_samples::Pusher;
pub use queryable_keys::REPORTS;
pub use recorder::Extent;
pub use stream_facts::BufferArray;
pub use stream_object::Stream;

//! The ring: where buffers wait between the acquisition thread and the readers.
//!
//! The ring is a fixed set of entries, each with the memory for one buffer. The acquisition thread
//! reserves an entry, has it filled, and publishes it. Each reader then acquires and releases it.
//! A reader has a quota of entries. When its quota is full, new buffers are dropped for that reader
//! alone, and counted.
//!
//! `ring_state.rs` does the bookkeeping, and `shared.rs` has the one lock around it.

mod buffer_metadata;
mod counters;
mod delivery;
mod entry;
mod entry_memory;
mod free_entries;
mod overflow_check;
mod reader_set;
mod reader_state;
mod ring_state;
mod run_state;
mod shared;
mod shared_event;
mod wait_outcome;

pub use buffer_metadata::BufferMetadata;
pub use counters::{Counters, LossCause, RunTotals};
pub use delivery::Delivery;
pub use entry_memory::{EntrySamples, RingMemory};

pub use overflow_check::CheckProgress;
pub use reader_set::MAX_READERS;
pub use reader_state::{ReaderId, ReaderMode};
pub use ring_state::{ReaderRole, RingState};
pub use run_state::{Health, Phase};
pub use shared_event::{Shared, SharedEvent, SharedState, share_event, stock_shared_events};
pub use wait_outcome::Outcome;

//! The ring: where buffers wait between the acquisition thread and the readers.
//!
//! The ring is a fixed set of entries, each with the memory for one buffer. The acquisition thread
//! reserves an entry, has it filled, and publishes it. Each reader then acquires and releases it.
//! A reader has a quota of entries. When its quota is full, new buffers are dropped for that reader
//! alone, and counted.
//!
//! `ring_state.rs` does the bookkeeping, and `shared_lock.rs` has the one lock around it. Other
//! folders know that lock as [`Shared`].

mod acquired_entry;
mod buffer_metadata;
mod counters;
mod entry;
mod entry_memory;
mod free_entries;
mod overflow_check_requests;
mod reader_bit_mask;
mod reader_state;
mod ring_state;
mod shared_event;
mod shared_lock;
mod stream_state;
mod type_aliases;
mod wait_outcome;

pub use acquired_entry::Delivery;
pub use buffer_metadata::{BufferMetadata, Omissions};
pub use counters::{Counters, LossCause, RunTotals};
pub use entry_memory::{FlagUpdate, RingMemory};

pub use overflow_check_requests::CheckProgress;
pub use reader_bit_mask::MAX_READERS;
pub use reader_state::{ReaderId, ReaderMode};
pub use ring_state::{ReaderRole, RingState};
pub use shared_event::{SharedEvent, share_event, stock_shared_events};
pub use stream_state::{Health, Phase, stream_closed};
pub use type_aliases::{Shared, SharedState};
pub use wait_outcome::Outcome;

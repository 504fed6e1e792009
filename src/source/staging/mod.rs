//! A few chunks of pinned memory between a producer of samples on the host and the card emulator.
//!
//! The producer takes a free chunk, fills it and queues it. The emulator uploads it, which makes it free again.

mod checksum;
mod chunks;
mod provider;

pub use checksum::ChecksumVerifier;
pub use chunks::{Chunk, FilledChunk, Staged, Staging};
pub use provider::{Producer, StagedProvider};

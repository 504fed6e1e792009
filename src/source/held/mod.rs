//! The second kind of source: a card that holds its records until they are given back, and so overwrites nothing.
//!
//! Such a card sends each channel by itself, in blocks that have nothing to do with our buffers. A record's way is:
//!
//! 1. A [`RecordFeed`], which knows the card's calls, puts it into its channel's [`Inbox`].
//! 2. The `Assembler` copies it to the place that its number gives it, on the device. Its block is then given back.
//! 3. Once a buffer is complete, the acquisition thread has it copied to a ring entry, with the channels interleaved.
//!
//! All of this happens on the acquisition thread. While that thread is late, the records wait in the card's own memory.

mod assembler;
mod feed;
mod headers;
mod host_blocks;
mod inbox;
mod source;
mod transfer_size;

pub use feed::{RecordFeed, check_geometry};
pub use headers::{HEADER_DAMAGED, HEADER_FIELDS, HEADER_MISSING, RecordHeader};
pub use host_blocks::{HOST_TRANSFER_BYTES, HostBlocks};
pub use inbox::Inbox;
pub use source::open;
pub use transfer_size::TransferSize;

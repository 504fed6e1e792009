//! What a reader gets when it acquires a buffer.

use super::buffer_metadata::BufferMetadata;
use super::reader_state::ReaderId;
use crate::protocol::flags;

/// One reader's hold on one ring entry.
#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    /// The reader that holds the entry.
    pub reader: ReaderId,
    /// The index of the ring entry.
    pub entry: usize,
    /// The facts about the buffer in the entry.
    pub metadata: BufferMetadata,
    /// How many buffers this reader has lost since its last.
    pub lost_before: u64,
    /// Whether the card has overflowed since this reader's last buffer.
    pub after_overflow: bool,
    /// Whether the card has been restarted since this reader's last buffer.
    pub after_restart: bool,
    /// The number of the run that the buffer belongs to.
    pub(super) run_number: u64,
    /// Tells this use of the entry from all others, so that a second release can be refused.
    pub(super) reservation: u64,
}

impl Delivery {
    /// The buffer's flags, as the C ABI and recordings have them.
    pub fn flags(&self) -> u32 {
        let mut bits = 0;
        if self.after_overflow {
            bits |= flags::AFTER_OVERFLOW;
        }
        if self.after_restart {
            bits |= flags::AFTER_RESTART;
        }
        if self.metadata.flags_uncertain {
            bits |= flags::VALID_UNCERTAIN;
        }
        if self.metadata.unverified {
            bits |= flags::UNVERIFIED;
        }
        bits
    }
}

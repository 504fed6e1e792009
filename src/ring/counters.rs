//! What is counted for each reader, and for a run as a whole.

use super::buffer_metadata::Omissions;

/// Why a reader did not get a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossCause {
    /// The reader's quota was full.
    RingFull,
    /// The reader takes only the newest buffer, and a newer one came.
    Skipped,
    /// An overflow may have garbled the buffer.
    Overflow,
    /// The card began to overwrite the buffer before it had been copied.
    Late,
    /// The device or the card failed.
    Device,
    /// The source lacked the buffer, because it is missing from a recording that is being replayed.
    Recorded,
    /// The reader's quota was full, and most of it held buffers whose results were not ready.
    Processing,
}

impl LossCause {
    /// How many causes there are.
    pub const COUNT: usize = 7;
}

/// Counts of lost buffers, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses([u64; LossCause::COUNT]);

impl Losses {
    /// Counts `count` more buffers under `cause`.
    pub fn add(&mut self, cause: LossCause, count: u64) {
        self.0[cause as usize] += count;
    }

    /// The buffers that were lost for one cause.
    pub fn of(&self, cause: LossCause) -> u64 {
        self.0[cause as usize]
    }

    /// The buffers that were lost for any cause.
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }
}

/// One reader's counters. At every moment, completed = delivered + lost + waiting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Buffers that the card has completed.
    pub completed: u64,
    /// Buffers that the reader has acquired.
    pub delivered: u64,
    /// Buffers that the reader can acquire now.
    pub waiting: u64,
    /// Buffers that the reader will never get.
    pub lost: Losses,
    /// Delivered buffers that were torn.
    pub torn: u64,
    /// Delivered buffers that the reader has not released.
    pub held: u64,
    /// The ring entries that the reader may occupy.
    pub quota: u64,
    /// Invalid lines in the delivered buffers.
    pub invalid_lines: u64,
    /// What the stages have left out of the results of the delivered buffers.
    pub omissions: Omissions,
}

/// The counters of a run that are the same for all readers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunTotals {
    /// The card's overflows.
    pub overflows: u64,
    /// The overflows that silenced the card.
    pub halts: u64,
    /// The card's restarts, for any cause.
    pub restarts: u64,
}

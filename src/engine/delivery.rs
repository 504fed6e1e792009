//! What a reader is told: of a buffer, of its losses, and of itself.

use crate::protocol::{Marker, flags};

/// Why a reader did not get a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Its share of the ring was full.
    RingFull,
    /// It takes the newest only, and a newer one came.
    Skipped,
    /// An overflow may have garbled it.
    Overflow,
    /// The card was overwriting it before the engine had it.
    Late,
    /// The device or the card failed.
    Device,
    /// It is missing from the recording that is being replayed.
    Recorded,
}

/// Which buffers a reader gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// All that fit in its share.
    InOrder,
    /// The newest.
    Newest,
}

/// Names a reader. The serial number tells it from an earlier one in the same seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReaderId {
    /// Its place among the stream's readers.
    pub seat: usize,
    pub(super) serial: u64,
}

impl ReaderId {
    /// The stream's own reader.
    pub const OWN: ReaderId = ReaderId { seat: 0, serial: 0 };
}

/// What is the same about a buffer for every reader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Arrival {
    /// Its number in the run.
    pub sequence: u64,
    /// When its marker was noticed.
    pub timestamp_ns: u64,
    /// Its marker.
    pub marker: Marker,
    /// Its epoch's number in the run.
    pub epoch: u64,
    /// The run's overflows before it.
    pub overflows: u64,
    /// Tells its epoch from all others of the stream.
    pub generation: u64,
    /// Its first line's number in the epoch.
    pub first_line: u64,
    /// How many of its lines read as invalid.
    pub invalid_lines: u32,
    /// Whether that is all of them, because its flags cannot be trusted.
    pub uncertain: bool,
    /// Whether it was judged by notices alone, now or when it was recorded.
    pub unverified: bool,
    /// Whether it was now.
    pub by_notices: bool,
    /// Its marker in the slots. In a replay, `marker` is the recorded one.
    pub live_marker: Marker,
    /// The number of the calibration that its result was made with.
    pub calibration: u64,
    /// The valid records that went into its result.
    pub result_records: u64,
}

/// A reader's hold on a place.
#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    /// The place.
    pub place: usize,
    /// Its buffer.
    pub arrival: Arrival,
    /// The buffers that this reader lost since its last.
    pub lost_before: u64,
    /// Whether an overflow came since its last.
    pub after_overflow: bool,
    /// Whether a restart came since its last.
    pub after_restart: bool,
    /// The reader.
    pub reader: ReaderId,
    pub(super) run: u64,
    pub(super) stamp: u64,
}

impl Delivery {
    /// Its flags.
    pub fn flags(&self) -> u32 {
        let all = [
            (self.after_overflow, flags::AFTER_OVERFLOW),
            (self.arrival.uncertain, flags::VALID_UNCERTAIN),
            (self.arrival.unverified, flags::UNVERIFIED),
            (self.after_restart, flags::AFTER_RESTART),
        ];
        all.iter().filter(|flag| flag.0).map(|flag| flag.1).sum()
    }
}

/// One reader's counters. Always: completed = delivered + lost + waiting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Buffers that the card completed.
    pub completed: u64,
    /// Those that the reader acquired.
    pub delivered: u64,
    /// Those that it can acquire.
    pub waiting: u64,
    /// Those that it never will, by [`Cause`].
    pub lost: [u64; 6],
    /// Delivered ones that were torn.
    pub torn: u64,
    /// Delivered ones that it has not released.
    pub held: u64,
    /// Invalid lines in the delivered ones.
    pub invalid_lines: u64,
}

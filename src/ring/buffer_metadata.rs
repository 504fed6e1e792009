//! The facts about a buffer that are the same for every reader.

use crate::protocol::Marker;

/// What is known of a published buffer, besides its samples, valid flags and result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BufferMetadata {
    /// The buffer's number in the run. Lost buffers have numbers too.
    pub sequence: u64,
    /// When the acquisition thread learned of the buffer, on the monotonic clock.
    pub timestamp_ns: u64,
    /// The marker that the application is told. In a replay it is the recorded one.
    pub marker: Marker,
    /// The marker that the buffer had in the slots just now.
    pub slot_marker: Marker,
    /// The number of the buffer's epoch in the run.
    pub epoch: u64,
    /// How many overflows the run had before the buffer.
    pub overflows: u64,
    /// In direct delivery, the buffer can be intact only while this generation lasts.
    pub generation: u64,
    /// The number of the buffer's first line in its epoch.
    pub first_line: u64,
    /// How many of the buffer's lines read as invalid.
    pub invalid_lines: u32,
    /// Whether all lines read as invalid because the valid flags cannot be trusted.
    pub flags_uncertain: bool,
    /// Whether the buffer was judged without snapshots, now or when it was recorded.
    pub unverified: bool,
    /// Whether the buffer was judged without snapshots just now.
    pub judged_by_notifications: bool,
    /// The number of the calibration that the buffer's result was made with.
    pub calibration: u64,
    /// How many valid records went into the buffer's result.
    pub result_records: u64,
    /// What the stages could not put into the buffer's results.
    pub omissions: Omissions,
}

/// What stages have had to leave out of their results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Omissions {
    /// The pulses beyond `max_pulses`.
    pub pulses_dropped: u64,
    /// The sweeps in valid lines whose clock could not be used.
    pub bad_sweeps: u64,
}

impl Omissions {
    /// Adds `more` to these.
    pub fn add(&mut self, more: Omissions) {
        self.pulses_dropped += more.pulses_dropped;
        self.bad_sweeps += more.bad_sweeps;
    }
}

/// A point in a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunPosition {
    /// The sequence number of the next buffer.
    pub sequence: u64,
    /// The number of the epoch.
    pub epoch: u64,
    /// How many overflows have happened.
    pub overflows: u64,
}

impl BufferMetadata {
    /// The point in the run just after this buffer.
    pub fn position_after(&self) -> RunPosition {
        RunPosition {
            sequence: self.sequence + 1,
            epoch: self.epoch,
            overflows: self.overflows,
        }
    }
}

//! How a source behaves, as far as the acquisition thread needs to know.

use std::time::Duration;

/// What a source waits for before it completes a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// The source waits for nothing, like an ADQ7 that writes to the GPU, and overwrites the slots.
    Free,
    /// The source waits for the acquisition thread, so buffers are lost only when the ring is full.
    AcquisitionThread,
    /// The source waits for the readers, so no buffer is lost.
    Readers,
    /// The source is a card that holds its buffers until they have been copied. It waits for the acquisition thread,
    /// and for this long for the readers. If its own memory fills meanwhile, it overflows.
    Held(Duration),
}

/// What a source does with the valid flags. A flag of 1 always means that the line is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flags {
    /// The source writes no flags.
    Off,
    /// The source changes the flags of invalid lines.
    MarksInvalid,
    /// The source sets the flags of valid lines.
    MarksValid,
    /// It is not known which flags the source writes.
    Unknown,
}

/// How a source behaves. The acquisition thread knows nothing else about the kind of source that it serves.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// What the source waits for before it completes a buffer.
    pub pace: Pace,
    /// What the source does with the valid flags.
    pub flags: Flags,
    /// Whether the marker words can be read and trusted.
    pub writes_marker_words: bool,
    /// Whether an epoch's first notification may be left over from the epoch before.
    pub stale_notifications: bool,
    /// The least time that a stop takes.
    pub quiet: Duration,
    /// The most buffers that the source may have accepted and not yet passed on. A stop must deliver them all.
    pub backlog: usize,
    /// Whether each buffer comes with the array `headers`.
    pub has_headers: bool,
}

impl Capabilities {
    /// Whether the source holds its buffers, rather than writing them to the slots.
    pub fn holds_buffers(&self) -> bool {
        matches!(self.pace, Pace::Held(_))
    }
}

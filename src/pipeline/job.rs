//! The work on one buffer.

use crate::device::{HostSpan, Memory, Span};

/// What is known of the job before this one in the same run.
#[derive(Clone, Copy, Debug)]
pub struct PreviousJob {
    /// The number of its buffer in the run.
    pub sequence: u64,
    /// The number of the calibration that it had.
    pub calibration: u64,
}

/// One buffer's work. Each span is a whole allocation, sized for the plan.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The buffer's samples.
    pub samples: Span<'a>,
    /// The valid flag of each line. Work that is already on the queue may still be writing the flags.
    pub valid: Span<'a>,
    /// The memory of each delivered result.
    pub results: &'a [Memory],
    /// The buffer's number in the run.
    pub sequence: u64,
    /// The number of the buffer's first line in its epoch.
    pub first_line: u64,
    /// The job before this one, unless this is the first of its run.
    pub previous: Option<PreviousJob>,
    /// Where the steps' counts of what they have left out go, if those are wanted. It has room for one for each step.
    pub counts: Option<HostSpan<'a>>,
}

/// Where a buffer lies in a block of buffers that a step reduces over.
#[derive(Clone, Copy, Debug)]
pub struct BlockPosition {
    /// The buffer's index in its block. Lost buffers have indices too.
    pub index: u64,
    /// Whether the step adds to what it has kept from the job before. Otherwise it starts afresh.
    pub continues: bool,
    /// Whether the step has had an earlier job in this run, with the same keys, in whichever block.
    pub follows_job: bool,
}

/// The buffers that have gone into a step's result: those of its block so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlockCoverage {
    /// The number of the first of them in the run.
    pub first_sequence: u64,
    /// How many they are.
    pub buffers: u64,
    /// How many valid records they have.
    pub records: u64,
}

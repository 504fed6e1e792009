//! The work on one buffer.

use crate::device::Span;

/// One buffer's work. Each span is a whole allocation, sized for the geometry and the plan of the processor.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The buffer's samples.
    pub samples: Span<'a>,
    /// The valid flag of each line. Work that is already on the queue may still be writing the flags.
    pub valid: Span<'a>,
    /// Where the result goes.
    pub result: Span<'a>,
    /// The number of valid records that go into the result.
    pub records: u64,
    /// Whether this job adds to the sums of the job before it.
    pub continues: bool,
}

//! One step's work on one buffer, on the host.

use super::input::HostInput;
use super::output::HostOutput;
use crate::device::{Device, Span};
use crate::pipeline::arrays::{ArrayId, StepArrays};
use crate::pipeline::job::BlockPosition;

/// The means to read a step's input and to write its output. Any number of threads may use them at once.
pub struct HostJob<'a> {
    /// The array that the step reads.
    pub input: HostInput<'a>,
    /// The array that the step writes.
    pub output: HostOutput<'a>,
    /// Where the buffer lies in the block that the step reduces over.
    pub block: BlockPosition,
}

impl<'a> HostJob<'a> {
    /// The job of the buffer whose first line has the number `first_line`. Its memory belongs to the host `device`.
    pub fn new(
        device: &'a Device,
        arrays: &'a StepArrays,
        find_memory: &dyn Fn(ArrayId) -> Span<'a>,
        first_line: u64,
        block: BlockPosition,
    ) -> HostJob<'a> {
        HostJob {
            input: HostInput::new(device, &arrays.input, find_memory, first_line),
            output: HostOutput::new(device, &arrays.output, find_memory),
            block,
        }
    }
}

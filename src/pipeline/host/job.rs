//! Placeholder.
use crate::device::{Device, Span};
use crate::pipeline::arrays::{ArrayId, StepArrays};
use crate::pipeline::job::BlockPosition;
pub struct HostJob<'a>(&'a Device);
impl<'a> HostJob<'a> {
    pub fn new(
        device: &'a Device,
        _arrays: &'a StepArrays,
        _find_memory: &dyn Fn(ArrayId) -> Span<'a>,
        _first_line: u64,
        _block: BlockPosition,
    ) -> HostJob<'a> {
        HostJob(device)
    }
}

//! Placeholder.
use super::executor::*;
use crate::error::{Result, bail};
use std::sync::Arc;
pub struct GpuFactory;
impl GpuFactory {
    pub fn new(
        _: &Arc<crate::device::Device>,
        _: super::step_memory::StepMemory,
        _: crate::settings::ExecutorSettings,
    ) -> Result<GpuFactory> {
        Ok(GpuFactory)
    }
}
impl ExecutorFactory for GpuFactory {
    fn prepare(&mut self, _: &Arc<crate::pipeline::plan::Plan>) -> Result<Box<dyn Executor>> {
        bail!(Internal, "not written yet")
    }
}

//! What one kind of processing provides on CUDA and OpenCL.

use std::sync::Arc;

use super::launcher::{LaunchMode, Launcher};
use crate::device::Queue;
use crate::error::Result;
use crate::pipeline::calibration::Tables;
use crate::pipeline::job::Job;

/// The kernels and the device memory of one kind of processing.
pub trait GpuStage: Send {
    /// Launches the kernels of one job. When `mode` measures, this runs every kernel that any later job may need.
    fn run(&mut self, mode: &mut LaunchMode, job: Job) -> Result<()>;

    /// Uses `tables` from the next job on. If it returns `false`, it cannot take them yet.
    fn calibrate(&mut self, _queue: &Queue, _tables: &Arc<Tables>) -> Result<bool> {
        Ok(true)
    }

    /// Calls `visit` with the launcher of each of the stage's kernels.
    fn for_each_launcher(&mut self, visit: &mut dyn FnMut(&mut Launcher));

    /// The most launches that a job takes.
    fn launches(&self) -> usize;
}

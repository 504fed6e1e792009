//! What the rest of the library asks of the stages, on any device.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::device::{Event, Queue};
use crate::error::Result;
use crate::pipeline::job::Job;
use crate::pipeline::plan::Plan;

/// Does the steps of one plan on one device, one job after another.
pub trait Executor: Send {
    /// The plan whose steps it does.
    fn plan(&self) -> &Arc<Plan>;

    /// Gives the device the plan's tables, after the work that is already on `queue`. Call this before the first job,
    /// and give no job to an earlier executor afterwards. It waits for the device.
    fn activate(&mut self, _queue: &Queue) -> Result<()> {
        Ok(())
    }

    /// Times the kernels on a `trial` job, to find how much work fits in one launch. It waits for the device.
    fn measure(&mut self, _queue: &Queue, _trial: &Job) -> Result<()> {
        Ok(())
    }

    /// Does these `steps` of a job, after the work that is already on `queue`. The event finishes when they have.
    fn submit(&mut self, queue: &Queue, job: &Job, steps: Range<usize>) -> Result<Event>;

    /// Reports that a whole job, whose lines were all valid, took no longer than `time`.
    fn job_took(&mut self, _time: Duration) {}

    /// The number of kernel launches that a job takes.
    fn launches(&self) -> usize {
        0
    }
}

/// Makes the executor of each of a stream's calibrations. It keeps the memory and the code that they share, so a
/// calibration that changes only numbers allocates nothing on the device.
pub trait ExecutorFactory: Send {
    /// Makes the executor of `plan`. An earlier executor may be at work meanwhile.
    fn prepare(&mut self, plan: &Arc<Plan>) -> Result<Box<dyn Executor>>;
}

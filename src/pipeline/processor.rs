//! What the rest of the library asks of the processing, on any device.

use std::sync::Arc;
use std::time::Duration;

use super::calibration::Tables;
use super::job::Job;
use crate::device::{Event, Queue};
use crate::error::Result;

/// Does a plan's work on one device, one job after another.
pub trait Processor: Send {
    /// Starts a job after the work that is already on `queue`. The event finishes when the job does.
    fn submit(&mut self, queue: &Queue, job: Job) -> Result<Event>;

    /// Uses `tables` from the next job on. If it returns `false`, it cannot take them yet and must be asked again.
    fn calibrate(&mut self, queue: &Queue, tables: &Arc<Tables>) -> Result<bool>;

    /// Reports that the last job, whose lines were all valid, took no longer than `time`.
    fn job_took(&mut self, _time: Duration) {}

    /// The most kernel launches that a job takes.
    fn launches(&self) -> usize {
        0
    }
}

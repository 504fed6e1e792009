//! Runs a stage on a GPU, or on any other OpenCL device.

use std::sync::Arc;
use std::time::Duration;

use super::launcher::LaunchMode;
use super::programs::Programs;
use super::stage::GpuStage;
use crate::device::{Event, Queue};
use crate::error::Result;
use crate::pipeline::calibration::Tables;
use crate::pipeline::job::Job;
use crate::pipeline::processor::Processor;

/// Submits each job's kernels to the caller's queue.
pub struct GpuProcessor {
    stage: Box<dyn GpuStage>,
    /// The longest that a launch may take.
    budget: Duration,
    /// The programs of the stage's kernels, which are dropped after the stage.
    _programs: Programs,
}

impl GpuProcessor {
    /// Times the kernels of `stage` on `trial`, to find how much work fits in a launch. This waits for the device.
    pub fn new(
        stage: Box<dyn GpuStage>,
        programs: Programs,
        budget: Duration,
        queue: &Queue,
        trial: Job,
    ) -> Result<GpuProcessor> {
        let mut processor = GpuProcessor {
            stage,
            budget,
            _programs: programs,
        };
        processor
            .stage
            .run(&mut LaunchMode::Measure { queue, budget }, trial)?;
        Ok(processor)
    }
}

impl Processor for GpuProcessor {
    fn submit(&mut self, queue: &Queue, job: Job) -> Result<Event> {
        let mut batch = queue.batch()?;
        self.stage.run(&mut LaunchMode::Enqueue(&mut batch), job)?;
        batch.finish()
    }

    fn calibrate(&mut self, queue: &Queue, tables: &Arc<Tables>) -> Result<bool> {
        self.stage.calibrate(queue, tables)
    }

    fn job_took(&mut self, time: Duration) {
        let budget = self.budget;
        self.stage
            .for_each_launcher(&mut |launcher| launcher.widen_launches(time, budget));
    }

    fn launches(&self) -> usize {
        self.stage.launches()
    }
}

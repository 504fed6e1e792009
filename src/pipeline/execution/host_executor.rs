//! Runs a plan on the host. The calling thread takes the steps in turn, and shares each out to a pool of threads.

use std::ops::Range;
use std::sync::Arc;

use super::executor::{Executor, ExecutorFactory};
use super::step_memory::StepMemory;
use crate::device::{Device, Event, Queue};
use crate::error::Result;
use crate::os::Mutex;
use crate::os::Pool;
use crate::pipeline::host::{HostJob, HostStage};
use crate::pipeline::job::Job;
use crate::pipeline::plan::{Plan, in_stage};

/// The host's code for one step. Calibrations that leave the step as it is share this, and so keep its sums.
#[derive(Clone)]
struct SharedStage {
    changed_in: u64,
    stage: Arc<Mutex<Box<dyn HostStage>>>,
}

/// Makes executors for the host.
pub struct HostFactory {
    device: Arc<Device>,
    pool: Arc<Pool>,
    memory: Arc<StepMemory>,
    /// The stages of the latest executor.
    stages: Vec<SharedStage>,
}

impl HostFactory {
    /// Starts a pool of so many `threads`, or of one for each core if that is 0.
    pub fn new(device: &Arc<Device>, memory: StepMemory, threads: usize) -> Result<HostFactory> {
        Ok(HostFactory {
            device: device.clone(),
            pool: Arc::new(Pool::start(threads, device.timeout())?),
            memory: Arc::new(memory),
            stages: Vec::new(),
        })
    }
}

impl ExecutorFactory for HostFactory {
    fn prepare(&mut self, plan: &Arc<Plan>) -> Result<Box<dyn Executor>> {
        let mut stages = Vec::new();
        for (index, step) in plan.steps().iter().enumerate() {
            if let Some(earlier) = self.stages.get(index)
                && earlier.changed_in == step.changed_in
            {
                stages.push(earlier.clone());
                continue;
            }
            let stage = step
                .operation
                .on_host(&step.arrays, self.pool.threads())
                .map_err(|cause| in_stage(step.name(), cause))?;
            stages.push(SharedStage {
                changed_in: step.changed_in,
                stage: Arc::new(Mutex::new(stage)),
            });
        }
        self.stages = stages.clone();
        Ok(Box::new(HostExecutor {
            plan: plan.clone(),
            device: self.device.clone(),
            pool: self.pool.clone(),
            memory: self.memory.clone(),
            stages,
        }))
    }
}

struct HostExecutor {
    plan: Arc<Plan>,
    device: Arc<Device>,
    pool: Arc<Pool>,
    memory: Arc<StepMemory>,
    stages: Vec<SharedStage>,
}

impl Executor for HostExecutor {
    fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// The host's queue does its work at submission, so the job's flags are ready. The job is done when this returns.
    fn submit(&mut self, queue: &Queue, job: &Job, steps: Range<usize>) -> Result<Event> {
        let find_memory = |array| self.memory.span(array, job);
        self.pool.run(|| {
            for index in steps.clone() {
                let step = &self.plan.steps()[index];
                let block = step.block_position(job);
                let host_job = HostJob::new(
                    &self.device,
                    &step.arrays,
                    &find_memory,
                    job.first_line,
                    block,
                );
                self.stages[index].stage.lock().run(&host_job);
            }
        });
        for index in steps {
            if let Some(download) = self.memory.count_download(&self.plan, index, job) {
                queue.submit(&[download])?;
            }
        }
        queue.submit(&[])
    }
}

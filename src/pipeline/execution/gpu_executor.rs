//! Submits the kernels of a plan to a GPU, or to any other OpenCL device.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::executor::Executor;
use super::launcher::Launcher;
use super::step_memory::StepMemory;
use crate::device::{Arg, Event, Memory, Op, Pinned, Queue};
use crate::error::Result;
use crate::pipeline::gpu::Argument;
use crate::pipeline::job::Job;
use crate::pipeline::plan::{Plan, in_stage};

/// The kernels of one step, and the memory that only they use.
pub struct GpuStep {
    pub launchers: Vec<Launcher>,
    pub own_memory: Vec<Arc<Memory>>,
}

/// A table that the device has yet to get.
pub struct Upload {
    pub to: Arc<Memory>,
    pub words: Vec<u32>,
}

/// The kernels of one calibration.
pub struct GpuExecutor {
    pub plan: Arc<Plan>,
    pub steps: Vec<GpuStep>,
    pub memory: Arc<StepMemory>,
    pub uploads: Vec<Upload>,
    /// The memory that tables pass through. Only the active executor uses it.
    pub staging: Arc<Pinned>,
    /// The longest that a launch may take.
    pub budget: Duration,
}

impl GpuExecutor {
    /// The value of an `argument` of the step with this index.
    fn find_argument<'a>(&'a self, step: usize, job: &Job<'a>, argument: Argument) -> Arg<'a> {
        let block = self.plan.steps()[step].block_position(job);
        match argument {
            Argument::Array(array) => Arg::Memory(self.memory.span(array, job)),
            Argument::Own(memory) => Arg::Memory(self.steps[step].own_memory[memory.0].span()),
            Argument::Number { bits, .. } => Arg::Narrow(bits),
            Argument::FirstLineParity => Arg::Narrow((job.first_line % 2) as u32),
            Argument::BlockIndex => Arg::Narrow(block.index as u32),
            Argument::Continues => Arg::Narrow(block.continues.into()),
            Argument::FollowsJob => Arg::Narrow(block.follows_job.into()),
            Argument::FirstItem | Argument::EndItem => {
                unreachable!("the launcher gives the range of items")
            }
        }
    }

    fn launchers(&self) -> impl Iterator<Item = &Launcher> {
        self.steps.iter().flat_map(|step| &step.launchers)
    }

    /// Panics unless the memory of `job` is as large as the plan says.
    fn check_sizes(&self, job: &Job) {
        let geometry = self.plan.geometry();
        // The array `headers` may follow the results of the stages.
        let of_stages = job.results.iter().take(self.plan.results().count());
        let results = of_stages.map(Memory::bytes);
        assert!(
            job.samples.bytes() >= geometry.bytes()
                && job.valid.bytes() >= geometry.lines * size_of::<u32>()
                && results.eq(self.plan.results().map(|stage| stage.shape.bytes())),
            "a job's memory does not fit its plan"
        );
    }
}

impl Executor for GpuExecutor {
    fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// The queue runs in order, so the jobs before this still see the tables of the calibration before.
    fn activate(&mut self, queue: &Queue) -> Result<()> {
        let staged_words = self.staging.words();
        for upload in &self.uploads {
            for (number, chunk) in upload.words.chunks(staged_words.len()).enumerate() {
                for (staged, &word) in staged_words.iter().zip(chunk) {
                    staged.store(word, Ordering::Relaxed);
                }
                let to = upload
                    .to
                    .span()
                    .part(number * size_of_val(staged_words), size_of_val(chunk));
                queue
                    .submit(&[Op::Upload(to, self.staging.word_span(0, chunk.len()))])?
                    .wait()?;
            }
        }
        self.uploads = Vec::new();
        Ok(())
    }

    fn measure(&mut self, queue: &Queue, trial: &Job) -> Result<()> {
        self.check_sizes(trial);
        for (index, step) in self.steps.iter().enumerate() {
            for launcher in &step.launchers {
                // SAFETY: the job's sizes have been checked, and all other memory was allocated for this plan. Only the
                // active executor launches kernels, and `&mut self` keeps other threads from using it.
                unsafe {
                    launcher.measure(queue, self.budget, &|argument| {
                        self.find_argument(index, trial, argument)
                    })
                }
                .map_err(|cause| in_stage(self.plan.steps()[index].name(), cause))?;
            }
        }
        Ok(())
    }

    fn submit(&mut self, queue: &Queue, job: &Job, steps: Range<usize>) -> Result<Event> {
        self.check_sizes(job);
        let mut batch = queue.batch()?;
        for index in steps.clone() {
            for launcher in &self.steps[index].launchers {
                // SAFETY: the job's sizes have been checked, and all other memory was allocated for this plan. Only the
                // active executor launches kernels, and `&mut self` keeps other threads from using it.
                unsafe {
                    launcher.enqueue(&mut batch, &|argument| {
                        self.find_argument(index, job, argument)
                    })
                }?;
            }
        }
        // The downloads come last, so that no kernel waits for one.
        for index in steps {
            if let Some(download) = self.memory.count_download(&self.plan, index, job) {
                batch.submit(download)?;
            }
        }
        batch.finish()
    }

    fn job_took(&mut self, time: Duration) {
        for launcher in self.launchers() {
            launcher.widen_launches(time, self.budget);
        }
    }

    fn launches(&self) -> usize {
        self.launchers().map(Launcher::launches).sum()
    }
}

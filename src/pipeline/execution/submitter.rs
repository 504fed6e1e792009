//! The work of the pipeline's thread: it submits each intact buffer's valid flags and steps to the device.

use std::sync::Arc;
use std::time::Duration;

use super::calibrator::NextExecutor;
use super::executor::Executor;
use super::omission_counts::OmissionCounts;
use super::status::PipelineStatus;
use crate::device::{Event, Queue};
use crate::error::{Result, bail};
use crate::pipeline::job::{BlockCoverage, Job, PreviousJob};
use crate::protocol::Slot;
use crate::ring::{FlagUpdate, RingMemory};

/// An intact buffer whose results are to be made.
#[derive(Clone, Copy, Debug)]
pub struct BufferToProcess {
    /// The index of the buffer's ring entry.
    pub entry: usize,
    /// The slot that the card wrote the buffer to.
    pub slot: Slot,
    /// The buffer's number in the run.
    pub sequence: u64,
    /// The number of the buffer's first line in its epoch.
    pub first_line: u64,
    /// What the device has yet to learn of the buffer's valid flags.
    pub flags: FlagUpdate,
}

/// How long a job whose lines were all valid took at most.
#[derive(Clone, Copy, Debug)]
pub struct JobTime {
    /// The number of the job's calibration.
    pub calibration: u64,
    /// The time from its request until its results were seen to be ready.
    pub time: Duration,
}

/// A buffer whose results are being made.
pub struct SubmittedResults {
    /// Finishes when the results have been made.
    pub event: Event,
    /// The number of the calibration that they are made with.
    pub calibration: u64,
    /// How many valid records go into the result named `result`, those of earlier buffers of its block included.
    pub result_records: u64,
}

/// The state of the pipeline's thread.
pub struct Submitter {
    /// This comes before `memory`, so that its work has stopped before the memory is freed.
    executor: Box<dyn Executor>,
    next_executor: NextExecutor,
    queue: Queue,
    memory: Arc<RingMemory>,
    status: Arc<PipelineStatus>,
    counts: Option<Arc<OmissionCounts>>,
    previous: Option<PreviousJob>,
    /// For each step, the buffers that went into its latest result.
    coverage: Vec<BlockCoverage>,
}

impl Submitter {
    /// A submitter whose `executor` is active on `queue`.
    pub fn new(
        executor: Box<dyn Executor>,
        next_executor: NextExecutor,
        queue: Queue,
        memory: Arc<RingMemory>,
        status: Arc<PipelineStatus>,
        counts: Option<Arc<OmissionCounts>>,
    ) -> Submitter {
        status.set_launches(executor.launches());
        Submitter {
            coverage: vec![BlockCoverage::default(); executor.plan().steps().len()],
            executor,
            next_executor,
            queue,
            memory,
            status,
            counts,
            previous: None,
        }
    }

    /// Begins a run, in which no sum continues from the run before.
    pub fn begin_run(&mut self) {
        self.previous = None;
    }

    /// Lets the executor adjust the size of its launches to the time that an earlier job took.
    pub fn note_time(&mut self, job: JobTime) {
        // Another calibration may have had other kernels.
        if job.calibration == self.executor.plan().number() {
            self.executor.job_took(job.time);
        }
        self.status.set_launches(self.executor.launches());
    }

    /// Submits the making of a buffer's results.
    pub fn submit(&mut self, buffer: BufferToProcess) -> Result<SubmittedResults> {
        self.take_up_new_calibration()?;
        if let Some(op) = self.memory.flags_op(buffer.entry, buffer.flags) {
            self.queue.submit(&[op])?;
        }
        let Some(samples) = self.memory.samples(buffer.entry, buffer.slot) else {
            bail!(
                State,
                "the buffer was given up before its results were made"
            );
        };
        let job = Job {
            samples: samples.span(),
            valid: self.memory.valid_flags(buffer.entry),
            results: self.memory.results(buffer.entry),
            sequence: buffer.sequence,
            first_line: buffer.first_line,
            // If this job fails, the next one must not continue its sums.
            previous: self.previous.take(),
            counts: self
                .counts
                .as_ref()
                .map(|counts| counts.destination(buffer.entry)),
        };
        let plan = self.executor.plan().clone();
        let event = self
            .executor
            .submit(&self.queue, &job, 0..plan.steps().len())?;

        let geometry = self.memory.geometry();
        let valid_lines = geometry.lines as u64 - u64::from(buffer.flags.invalid_lines);
        let valid_records = valid_lines * geometry.records as u64;
        for (step, coverage) in plan.steps().iter().zip(&mut self.coverage) {
            if !step.block_position(&job).continues {
                *coverage = BlockCoverage {
                    first_sequence: buffer.sequence,
                    ..BlockCoverage::default()
                };
            }
            coverage.buffers += 1;
            coverage.records += valid_records;
        }
        let result_records = match plan.step_of_process() {
            Some(step) => self.coverage[step].records,
            None => valid_records,
        };
        self.status.set_coverage_of(buffer.entry, &self.coverage);

        let calibration = plan.number();
        self.previous = Some(PreviousJob {
            sequence: buffer.sequence,
            calibration,
        });
        self.status.set_plan_of(buffer.entry, plan);
        Ok(SubmittedResults {
            event,
            calibration,
            result_records,
        })
    }

    fn take_up_new_calibration(&mut self) -> Result<()> {
        let Some(mut next) = self.next_executor.lock().take() else {
            return Ok(());
        };
        if let Err(failure) = next.activate(&self.queue) {
            // The device may now have parts of both calibrations, so the next job must try again.
            self.next_executor.lock().get_or_insert(next);
            return Err(failure);
        }
        self.executor = next;
        self.status.set_launches(self.executor.launches());
        Ok(())
    }
}

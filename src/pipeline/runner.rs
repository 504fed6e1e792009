//! Submits the processing of each intact buffer: it decides which calibration applies, and which
//! buffers share a mean.

use std::sync::Arc;
use std::time::Duration;

use super::calibration::Tables;
use super::job::Job;
use super::plan::Plan;
use super::processor::Processor;
use super::status::PipelineStatus;
use crate::device::{Event, Queue, Span};
use crate::error::Result;

/// An intact buffer whose result is to be made.
pub struct BufferInput<'a> {
    /// The index of the buffer's ring entry.
    pub entry: usize,
    /// The buffer's number in the run.
    pub sequence: u64,
    /// The buffer's samples.
    pub samples: Span<'a>,
    /// The buffer's valid flags.
    pub valid_flags: Span<'a>,
    /// How many records its valid lines have.
    pub valid_records: u64,
    /// Where the result goes.
    pub result: Span<'a>,
}

/// A result that is being made.
pub struct SubmittedResult {
    /// Finishes when the result has been made.
    pub event: Event,
    /// The number of the calibration that it is made with.
    pub calibration: u64,
    /// How many valid records go into it, those of earlier buffers of its block included.
    pub result_records: u64,
}

/// A block of buffers that share a mean.
#[derive(Clone, Copy)]
struct AveragingBlock {
    number: u64,
    /// The valid records of the block's buffers so far.
    records: u64,
}

/// The processing of one stream, on the acquisition thread.
pub struct PipelineRunner {
    processor: Box<dyn Processor>,
    status: Arc<PipelineStatus>,
    /// The calibration that the processor has.
    calibration: Option<Arc<Tables>>,
    /// How many buffers share a mean. It is 1 if each buffer has a result of its own.
    buffers_per_block: u64,
    /// The block of the last buffer.
    block: Option<AveragingBlock>,
}

impl PipelineRunner {
    /// A runner for a `processor` that was opened with this `plan`.
    pub fn new(
        plan: &Plan,
        processor: Box<dyn Processor>,
        status: Arc<PipelineStatus>,
    ) -> PipelineRunner {
        status.set_launches(processor.launches());
        PipelineRunner {
            processor,
            calibration: status.latest_calibration(),
            status,
            buffers_per_block: match plan {
                Plan::Average(buffers) => *buffers,
                _ => 1,
            },
            block: None,
        }
    }

    /// Begins a run.
    pub fn begin_run(&mut self) {
        self.block = None;
    }

    fn calibration_number(&self) -> u64 {
        self.calibration
            .as_ref()
            .map_or(0, |tables| tables.number())
    }

    /// Gives the processor the application's latest calibration, if that is new and the processor
    /// can take it now.
    fn update_calibration(&mut self, queue: &Queue) -> Result<()> {
        if let Some(latest) = self.status.latest_calibration()
            && latest.number() != self.calibration_number()
            && self.processor.calibrate(queue, &latest)?
        {
            self.calibration = Some(latest);
        }
        Ok(())
    }

    /// Submits the making of a buffer's result to `queue`.
    pub fn submit(&mut self, queue: &Queue, input: BufferInput) -> Result<SubmittedResult> {
        self.update_calibration(queue)?;
        self.status
            .set_calibration_of(input.entry, self.calibration.clone());

        let number = input.sequence / self.buffers_per_block;
        let begun_block = self.block.filter(|block| block.number == number);
        let records = begun_block.map_or(0, |block| block.records) + input.valid_records;
        self.block = Some(AveragingBlock { number, records });

        let job = Job {
            samples: input.samples,
            valid: input.valid_flags,
            result: input.result,
            records,
            continues: begun_block.is_some(),
        };
        Ok(SubmittedResult {
            event: self.processor.submit(queue, job)?,
            calibration: self.calibration_number(),
            result_records: records,
        })
    }

    /// Notes that a buffer's result was ready `time` after it was submitted, so that the processor
    /// can adjust the size of its launches.
    pub fn note_finished(&mut self, invalid_lines: u32, calibration: u64, time: Duration) {
        // Invalid lines take no time, and another calibration may use other kernels.
        if invalid_lines == 0 && calibration == self.calibration_number() {
            self.processor.job_took(time);
        }
        self.status.set_launches(self.processor.launches());
    }
}

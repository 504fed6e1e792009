//! Gives each sound buffer its result: which calibration applies, and which buffers share a mean.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::os::Mutex;

use super::delivery::Arrival;
use super::pool::Pool;
use crate::device::{Event, Queue, Span};
use crate::error::Result;
use crate::pipeline::{self, Job, Plan, Processor, Tables};
use crate::settings::Settings;

/// The latest calibration that the application has given, if the stream makes spectra.
pub type Latest = Arc<Mutex<Option<Arc<Tables>>>>;

/// The processing of one stream.
pub struct Mill {
    processor: Box<dyn Processor>,
    latest: Latest,
    /// The calibration in use.
    calibration: Option<Arc<Tables>>,
    /// The most launches that a buffer takes, for the application.
    launches: Arc<AtomicUsize>,
    /// The buffers in a block that shares a mean.
    block_len: u64,
    /// The block of the last buffer, and its records so far.
    block: Option<(u64, u64)>,
}

impl Mill {
    /// Allocates it. It times itself on the first place, which in direct delivery has no samples of its own.
    pub fn new(
        plan: &Plan,
        pool: &Pool,
        queue: &Queue,
        settings: &Settings,
        latest: Latest,
    ) -> Result<Mill> {
        let spare = pool
            .direct
            .then(|| {
                pool.device
                    .alloc(pool.geometry.bytes(), crate::device::Usage::Plain, 0)
            })
            .transpose()?;
        let samples = pool
            .own_samples(0)
            .or(spare.as_ref().map(|spare| spare.span()));
        let trial = samples.zip(pool.result(0)).map(|(samples, result)| Job {
            samples,
            valid: pool.valid(0).span(),
            result,
            records: 0,
            continues: false,
        });
        let processor = pipeline::open(
            plan,
            &pool.device,
            settings,
            queue,
            trial.expect("a stream that processes has results"),
        )?;
        let block_len = if let &Plan::Average(buffers) = plan {
            buffers
        } else {
            1
        };
        let calibration = latest.lock().clone();
        let launches = Arc::new(AtomicUsize::new(processor.launches()));
        Ok(Mill {
            processor,
            latest,
            calibration,
            launches,
            block_len,
            block: None,
        })
    }

    /// The most launches that a buffer takes.
    pub fn launches(&self) -> Arc<AtomicUsize> {
        self.launches.clone()
    }

    /// The calibration in use.
    pub fn calibration(&self) -> Option<Arc<Tables>> {
        self.calibration.clone()
    }

    fn calibration_number(&self) -> u64 {
        self.calibration
            .as_ref()
            .map_or(0, |tables| tables.number())
    }

    /// A buffer's result has been made, `time` after it was submitted.
    pub fn finished(&mut self, arrival: &Arrival, time: Duration) {
        // Invalid lines take no time, and another calibration may use other kernels.
        if arrival.invalid_lines == 0 && arrival.calibration == self.calibration_number() {
            self.processor.job_took(time);
        }
        self.launches
            .store(self.processor.launches(), Ordering::Relaxed);
    }

    /// Begins a run.
    pub fn begin(&mut self) {
        self.block = None;
    }

    /// Starts on a buffer, and notes in `arrival` what goes into its result.
    pub fn submit(
        &mut self,
        queue: &Queue,
        [samples, valid, result]: [Span; 3],
        records: u64,
        arrival: &mut Arrival,
    ) -> Result<Event> {
        let latest = self
            .latest
            .lock()
            .clone()
            .filter(|tables| tables.number() != self.calibration_number());
        if let Some(tables) = latest
            && self.processor.calibrate(queue, &tables)?
        {
            self.calibration = Some(tables);
        }
        let block = arrival.sequence / self.block_len;
        let before = self.block.filter(|last| last.0 == block).map(|last| last.1);
        let records = self.block.insert((block, before.unwrap_or(0) + records)).1;
        (arrival.calibration, arrival.result_records) = (self.calibration_number(), records);
        self.processor.submit(
            queue,
            Job {
                samples,
                valid,
                result,
                records,
                continues: before.is_some(),
            },
        )
    }
}

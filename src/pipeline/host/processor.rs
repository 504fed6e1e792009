//! Runs a stage on the host. One thread takes the jobs in turn, and shares each job out to a pool of threads.

use std::sync::{Arc, mpsc};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::job::HostJob;
use super::stage::HostStage;
use crate::device::host::events;
use crate::device::{Device, Event, OwnedSpan, Queue};
use crate::error::{Kind, Result, contain, error};
use crate::os::Worker;
use crate::pipeline::calibration::Tables;
use crate::pipeline::job::Job;
use crate::pipeline::processor::Processor;
use crate::protocol::Geometry;
use crate::settings::ProcessorSettings;

const THREAD_NAME: &str = "gpustream-work";

/// A job on its way to the dispatching thread. It keeps the job's memory alive.
struct Request {
    samples: OwnedSpan,
    valid: OwnedSpan,
    result: OwnedSpan,
    records: u64,
    continues: bool,
    /// The calibration that held when the job was submitted.
    tables: Option<Arc<Tables>>,
    /// The event to end when the job is done.
    event: u64,
}

impl Request {
    fn job(&self) -> Job<'_> {
        Job {
            samples: self.samples.span(),
            valid: self.valid.span(),
            result: self.result.span(),
            records: self.records,
            continues: self.continues,
        }
    }
}

/// Hands each job to threads of its own.
pub struct HostProcessor {
    device: Arc<Device>,
    /// This is `None` only during the drop. Closing the channel ends the threads.
    requests: Option<mpsc::Sender<Request>>,
    /// The dispatching thread, and then the threads of the pool.
    workers: Vec<Worker>,
    tables: Option<Arc<Tables>>,
}

impl HostProcessor {
    /// Starts the threads. `make_stage` is given the number of threads in the pool.
    pub fn new(
        device: &Arc<Device>,
        settings: ProcessorSettings,
        make_stage: impl FnOnce(usize) -> Result<Box<dyn HostStage>>,
    ) -> Result<HostProcessor> {
        let mut workers = Vec::new();
        let pool = start_pool(settings.host_threads, &mut workers)?;
        let stage = make_stage(pool.current_num_threads())?;

        let (sender, receiver) = mpsc::channel();
        let threads_device = device.clone();
        let dispatcher = Worker::spawn(THREAD_NAME, move || {
            dispatch(receiver, &pool, stage, &threads_device, settings.geometry);
        })?;
        workers.insert(0, dispatcher);
        Ok(HostProcessor {
            device: device.clone(),
            requests: Some(sender),
            workers,
            tables: None,
        })
    }
}

/// Starts a pool, and adds its threads to `workers` so that they can be joined.
fn start_pool(threads: usize, workers: &mut Vec<Worker>) -> Result<ThreadPool> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .spawn_handler(|thread| {
            let worker = Worker::spawn(THREAD_NAME, || thread.run());
            workers.push(worker.map_err(std::io::Error::other)?);
            Ok(())
        })
        .build()
        .map_err(|cause| error!(Memory, "{cause}; or lower host_threads"))
}

/// Runs the requested jobs until the channel closes. A panic in a job becomes the error of that job's event.
fn dispatch(
    requests: mpsc::Receiver<Request>,
    pool: &ThreadPool,
    mut stage: Box<dyn HostStage>,
    device: &Device,
    geometry: Geometry,
) {
    for mut request in requests {
        if let Some(tables) = request.tables.take() {
            stage.calibrate(tables);
        }
        let job = HostJob::new(request.job(), device, geometry);
        let outcome = contain(|| {
            pool.install(|| stage.run(&job));
            Ok(())
        });
        // The memory is given up before the event ends, so that this thread is not the one that frees it.
        let event = request.event;
        drop(request);
        let _ = events::end(event, outcome);
        let _ = events::free(event);
    }
}

impl Processor for HostProcessor {
    fn submit(&mut self, _queue: &Queue, job: Job) -> Result<Event> {
        let event = events::new_pending();
        let callers_event = self.device.adopt_host_event(event)?;
        let request = Request {
            samples: job.samples.owned(),
            valid: job.valid.owned(),
            result: job.result.owned(),
            records: job.records,
            continues: job.continues,
            tables: self.tables.clone(),
            event,
        };
        match &self.requests {
            Some(requests) if requests.send(request).is_ok() => Ok(callers_event),
            _ => Err(self.device.timeout_error()),
        }
    }

    fn calibrate(&mut self, _queue: &Queue, tables: &Arc<Tables>) -> Result<bool> {
        self.tables = Some(tables.clone());
        Ok(true)
    }
}

impl Drop for HostProcessor {
    fn drop(&mut self) {
        self.requests = None;
        for worker in self.workers.drain(..) {
            if !worker.join(self.device.timeout()) {
                self.device
                    .abandon(Kind::Hung, "the processing of a buffer has not finished");
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{self, Priority, Usage};
    use crate::settings::{DeviceSettings, Settings};

    /// Reads a whole record.
    struct ReadRecord;

    impl HostStage for ReadRecord {
        fn run(&mut self, job: &HostJob) {
            job.read_samples(0, &mut vec![0; job.geometry().record_samples()]);
        }
    }

    #[test]
    fn a_panic_in_a_job_is_that_jobs_error_and_not_a_hung_device() {
        let mut settings = Settings::default();
        settings.set("device", "host").unwrap();
        let device = device::open(&DeviceSettings::new(&settings)).unwrap();
        let settings = ProcessorSettings::new(&settings).unwrap();
        let mut processor =
            HostProcessor::new(&device, settings, |_| Ok(Box::new(ReadRecord))).unwrap();
        // The memory is far too short for the geometry, so reading it panics.
        let memory = device.alloc(16, Usage::Plain, 1).unwrap();
        let span = memory.span();
        let job = Job {
            samples: span,
            valid: span,
            result: span,
            records: 1,
            continues: false,
        };
        let queue = device.queue(Priority::Normal).unwrap();
        let event = processor.submit(&queue, job).unwrap();
        let failure = event.wait().unwrap_err();
        assert_eq!(failure.kind, Kind::Internal);
        assert!(failure.text.contains("a range outside"), "{failure}");
    }
}

//! Processing on the host: a pool of threads, and loops that the compiler turns into vector instructions.

mod gather;
mod reduce;
mod spectrum;

use std::sync::{Arc, mpsc};

use crate::os::Mutex;

use super::{Job, Plan, Processor, Tables};
use crate::device::host::events;
use crate::device::{Device, Event, OwnedSpan, Queue, as_room};
use crate::error::{Kind, Result, contain, error};
use crate::os::Worker;
use crate::protocol::Geometry;
use crate::settings::{Key, Settings};

/// Runs `work` as compiled for AVX2 where the processor has that. The results are the same either way.
#[inline(always)]
fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has it.
        return unsafe { wide(work) };
    }
    work()
}

/// A job, with the means to read and write its memory. A direct slot may change meanwhile, so it is only ever copied.
struct Task<'a> {
    job: Job<'a>,
    device: &'a Device,
    geometry: Geometry,
}

impl Task<'_> {
    fn valid(&self, line: usize) -> bool {
        let mut flag = [0u32];
        self.device
            .read_in_place(as_room(&mut flag), self.job.valid.part(line * 4, 4));
        flag == [1]
    }

    fn read(&self, first: usize, to: &mut [i16]) {
        let from = self.job.samples.part(first * 2, to.len() * 2);
        self.device.read_in_place(as_room(to), from);
    }

    fn write<T: bytemuck::Pod>(&self, first: usize, values: &[T]) {
        self.device.write_in_place(
            self.job
                .result
                .part(first * size_of::<T>(), size_of_val(values)),
            bytemuck::cast_slice(values),
        );
    }
}

struct Order {
    samples: OwnedSpan,
    valid: OwnedSpan,
    result: OwnedSpan,
    records: u64,
    continues: bool,
    tables: Option<Arc<Tables>>,
    event: u64,
}

/// A plan on the host. One thread takes the jobs in turn, and shares each out to the pool.
pub struct OnHost {
    device: Arc<Device>,
    orders: Option<mpsc::Sender<Order>>,
    workers: Vec<Worker>,
    tables: Option<Arc<Tables>>,
}

impl OnHost {
    /// Starts its threads.
    pub fn new(plan: &Plan, device: &Arc<Device>, settings: &Settings) -> Result<OnHost> {
        let (geometry, workers) = (settings.geometry()?, Mutex::new(Vec::new()));
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(settings.count(Key::HostThreads))
            .spawn_handler(|thread| {
                workers.lock().push(
                    Worker::spawn("gpustream-work", || thread.run())
                        .map_err(std::io::Error::other)?,
                );
                Ok(())
            });
        let pool = pool
            .build()
            .map_err(|cause| error!(Memory, "{cause}; or lower host_threads"))?;
        let spectra = if let Plan::Spectrum(transform, _) = plan {
            Some(spectrum::Spectra::new(
                *transform,
                geometry,
                pool.current_num_threads(),
            )?)
        } else {
            None
        };
        let mut totals = crate::os::filled(
            0,
            if matches!(plan, Plan::Average(_)) {
                geometry.record_samples()
            } else {
                0
            },
        )?;

        let (orders, inbox) = mpsc::channel::<Order>();
        let (plan, theirs) = (plan.clone(), device.clone());
        let foreman = Worker::spawn("gpustream-work", move || {
            for order in inbox {
                let job = Job {
                    samples: order.samples.span(),
                    valid: order.valid.span(),
                    result: order.result.span(),
                    records: order.records,
                    continues: order.continues,
                };
                let task = Task {
                    job,
                    device: &theirs,
                    geometry,
                };
                let work = || match (&plan, &spectra, &order.tables) {
                    (&Plan::Levels(limits), ..) => reduce::levels(&task, limits),
                    (Plan::LineAverage, ..) => reduce::line_averages(&task),
                    (_, Some(spectra), Some(tables)) => spectra.run(&task, tables),
                    _ => reduce::average(&task, &mut totals),
                };
                let outcome = contain(|| {
                    pool.install(work);
                    Ok(())
                });
                // The memory is given up before the event ends, so that this thread is not the one that frees it.
                let event = order.event;
                drop(order);
                let _ = events::end(event, outcome);
                let _ = events::free(event);
            }
        })?;
        let workers = std::iter::once(foreman)
            .chain(std::mem::take(&mut *workers.lock()))
            .collect();
        Ok(OnHost {
            device: device.clone(),
            orders: Some(orders),
            workers,
            tables: None,
        })
    }
}

impl Processor for OnHost {
    fn submit(&mut self, _: &Queue, job: Job) -> Result<Event> {
        let event = events::new_pending();
        let ours = self.device.adopt_host_event(event)?;
        let sent = self.orders.as_ref().and_then(|orders| {
            orders
                .send(Order {
                    samples: job.samples.owned(),
                    valid: job.valid.owned(),
                    result: job.result.owned(),
                    records: job.records,
                    continues: job.continues,
                    tables: self.tables.clone(),
                    event,
                })
                .ok()
        });
        sent.map(|()| ours)
            .ok_or_else(|| self.device.timeout_error())
    }

    fn calibrate(&mut self, _: &Queue, tables: &Arc<Tables>) -> Result<bool> {
        self.tables = Some(tables.clone());
        Ok(true)
    }
}

impl Drop for OnHost {
    fn drop(&mut self) {
        self.orders = None;
        if !self
            .workers
            .drain(..)
            .all(|worker| worker.join(self.device.timeout()))
        {
            self.device
                .abandon(Kind::Hung, "the processing of a buffer has not finished");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{self, Priority, Usage};
    use crate::settings::DeviceSettings;

    #[test]
    fn a_panic_in_a_job_is_that_jobs_error_and_not_a_hung_device() {
        let mut settings = Settings::default();
        settings.set("device", "host").unwrap();
        let device = device::open(&DeviceSettings::new(&settings)).unwrap();
        let mut processor = OnHost::new(&Plan::LineAverage, &device, &settings).unwrap();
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
        let event = processor
            .submit(&device.queue(Priority::Normal).unwrap(), job)
            .unwrap();
        let failure = event.wait().unwrap_err();
        assert_eq!(failure.kind, Kind::Internal);
        assert!(failure.text.contains("a range outside"), "{failure}");
    }
}

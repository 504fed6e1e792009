//! `gpustream bench --kernels`: times the processing alone, and a plain copy to compare it with.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use gpustream::internal::{
    Device, DeviceSettings, Event, Geometry, Job, Key, KnownSamples, Memory, Op, Pinned, Plan,
    Priority, Queue, Result, Settings, Usage, open_device, open_processor,
};
use serde_json::{Value, json};

use super::warnings::warn_of_unused_keys;

/// How many sets of buffers are used in turn. They are enough that no cache holds them.
const BUFFER_SETS: usize = 4;
/// How many jobs are kept under way, so that the device never waits for the host.
const JOBS_UNDER_WAY: usize = 8;
/// A time is the median of this many rounds.
const ROUNDS: usize = 5;
const ROUND_DURATION: Duration = Duration::from_millis(60);

/// How fast the kernels are.
pub struct KernelTiming {
    /// The value of the key `process`.
    process: String,
    device_model: String,
    /// Each channel of a record counts as one record.
    records_per_second: f64,
    sample_bytes_per_second: f64,
    /// The samples that the kernels read, plus the results that they write.
    bytes_moved_per_second: f64,
    /// What a plain copy reads, plus what it writes.
    copy_bytes_moved_per_second: f64,
}

impl KernelTiming {
    pub fn to_text(&self) -> String {
        format!(
            "{} on {}: {:.2} M records/s, {:.1} GB/s of samples; it moves {:.2} of the {:.0} GB/s that a plain copy does",
            self.process,
            self.device_model,
            self.records_per_second / 1e6,
            self.sample_bytes_per_second / 1e9,
            self.bytes_moved_per_second / self.copy_bytes_moved_per_second,
            self.copy_bytes_moved_per_second / 1e9
        )
    }

    pub fn to_json(&self) -> Value {
        json!({
            "records_per_second": self.records_per_second,
            "bytes_moved_per_second": self.bytes_moved_per_second,
            "copy_bytes_moved_per_second": self.copy_bytes_moved_per_second,
        })
    }
}

/// The memory that is worked on. Each list has one buffer for each set.
struct Workspace {
    /// The samples that every input is filled with.
    noise: Pinned,
    /// Flags that mark every line as valid.
    valid: Memory,
    results: Vec<Memory>,
    copies: Vec<Memory>,
    inputs: Vec<Memory>,
    records_per_buffer: usize,
}

impl Workspace {
    fn new(device: &Arc<Device>, geometry: Geometry, result_bytes: usize) -> Result<Workspace> {
        let allocate_for_each_set = |bytes: usize| -> Result<Vec<Memory>> {
            (0..BUFFER_SETS)
                .map(|_| device.alloc(bytes, Usage::Plain, 0))
                .collect()
        };
        Ok(Workspace {
            inputs: allocate_for_each_set(geometry.bytes())?,
            copies: allocate_for_each_set(geometry.bytes())?,
            results: allocate_for_each_set(result_bytes)?,
            valid: device.alloc(geometry.lines * size_of::<u32>(), Usage::Plain, 1)?,
            noise: device.pinned(geometry.bytes())?,
            records_per_buffer: geometry.lines * geometry.records,
        })
    }

    fn fill_inputs_with_noise(&self, queue: &Queue) -> Result<()> {
        for (word, position) in self.noise.words().iter().zip(1..) {
            word.store(noise_word(position), Ordering::Relaxed);
        }
        for input in &self.inputs {
            let upload = Op::Upload(input.span(), self.noise.span());
            queue.submit(&[upload])?.wait()?;
        }
        Ok(())
    }

    fn job(&self, set: usize) -> Job<'_> {
        Job {
            samples: self.inputs[set].span(),
            valid: self.valid.span(),
            result: self.results[set].span(),
            records: self.records_per_buffer as u64,
            continues: false,
        }
    }

    fn submit_copy(&self, queue: &Queue, set: usize) -> Result<Event> {
        queue.submit(&[Op::Copy(self.copies[set].span(), self.inputs[set].span())])
    }
}

/// Two pseudo-random samples: a multiplicative hash of the square of `position`.
fn noise_word(position: u64) -> u32 {
    let square = position.wrapping_mul(position);
    (square.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

/// The mean time of a job in one round, in seconds. `submit` enqueues a job on the set of buffers that it is given.
fn time_round(submit: &mut impl FnMut(usize) -> Result<Event>) -> Result<f64> {
    let began = Instant::now();
    let mut under_way = VecDeque::new();
    let mut jobs = 0;
    while began.elapsed() < ROUND_DURATION {
        under_way.push_back(submit(jobs % BUFFER_SETS)?);
        jobs += 1;
        if under_way.len() > JOBS_UNDER_WAY
            && let Some(oldest) = under_way.pop_front()
        {
            oldest.wait()?;
        }
    }
    for event in &under_way {
        event.wait()?;
    }
    Ok(began.elapsed().as_secs_f64() / jobs as f64)
}

/// The time of a job in the median round, in seconds.
fn seconds_per_job(mut submit: impl FnMut(usize) -> Result<Event>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        times.push(time_round(&mut submit)?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[ROUNDS / 2])
}

/// Times the kernels that `settings` choose, or by default the spectrum's. Returns `None` for `process=none`.
pub fn measure(mut settings: Settings) -> Result<Option<KernelTiming>> {
    settings.supply(Key::Process, "spectrum")?;
    warn_of_unused_keys(&settings)?;
    let Some(plan) = Plan::new(&mut settings, KnownSamples::default())? else {
        return Ok(None);
    };
    let device = open_device(&DeviceSettings::new(&settings))?;
    let geometry = settings.geometry()?;
    let queue = device.queue(Priority::Normal)?;
    let workspace = Workspace::new(&device, geometry, plan.shape(geometry).bytes())?;
    workspace.fill_inputs_with_noise(&queue)?;
    let mut processor = open_processor(&plan, &device, &settings, &queue, workspace.job(0))?;

    let kernel_seconds = seconds_per_job(|set| processor.submit(&queue, workspace.job(set)))?;
    let copy_seconds = seconds_per_job(|set| workspace.submit_copy(&queue, set))?;

    let records = (workspace.records_per_buffer * geometry.channels) as f64;
    let sample_bytes = geometry.bytes() as f64;
    let result_bytes = workspace.results[0].bytes() as f64;
    Ok(Some(KernelTiming {
        process: settings.text(Key::Process),
        device_model: device.info().model.clone(),
        records_per_second: records / kernel_seconds,
        sample_bytes_per_second: sample_bytes / kernel_seconds,
        bytes_moved_per_second: (sample_bytes + result_bytes) / kernel_seconds,
        copy_bytes_moved_per_second: 2.0 * sample_bytes / copy_seconds,
    }))
}

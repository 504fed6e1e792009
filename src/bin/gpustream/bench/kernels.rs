//! `gpustream bench --kernels`: times each stage alone, the whole pipeline, and a plain copy to compare them with.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use gpustream::internal::{
    Device, DeviceSettings, Event, Geometry, Job, Key, KnownSamples, Memory, Op, Pinned, Plan,
    Priority, Queue, Result, Settings, Usage, make_plan, open_device, open_executor,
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

/// How fast one step, or the whole pipeline, is.
struct Timing {
    /// The stages that are timed, with a plus between them.
    name: String,
    seconds_per_buffer: f64,
    /// What is read of each buffer, plus what is written.
    bytes_moved: usize,
}

/// How fast the kernels are.
pub struct KernelTiming {
    device_model: String,
    geometry: Geometry,
    /// A `select` is timed with the stage after it, and a `convert` with the stage before it.
    steps: Vec<Timing>,
    /// The bytes that it moves are the samples and the delivered results.
    whole: Timing,
    /// What a plain copy reads, plus what it writes.
    copy_bytes_moved_per_second: f64,
}

impl KernelTiming {
    /// Each channel of a record counts as one record.
    fn records_per_second(&self) -> f64 {
        let records = self.geometry.samples() / self.geometry.record_len;
        records as f64 / self.whole.seconds_per_buffer
    }

    fn sample_bytes_per_second(&self, timing: &Timing) -> f64 {
        self.geometry.bytes() as f64 / timing.seconds_per_buffer
    }

    fn fraction_of_copy(&self, timing: &Timing) -> f64 {
        timing.bytes_moved as f64 / timing.seconds_per_buffer / self.copy_bytes_moved_per_second
    }

    pub fn to_text(&self) -> String {
        let mut text = format!(
            "Stages on {}, where a plain copy moves {:.0} GB/s:\n",
            self.device_model,
            self.copy_bytes_moved_per_second / 1e9
        );
        let width = self
            .steps
            .iter()
            .map(|step| step.name.len())
            .max()
            .unwrap_or(0);
        for step in &self.steps {
            text += &format!(
                "  {:<width$}  {:>9.1} us a buffer, {:>8.3} GB/s of samples, {:.2} of a copy's bandwidth\n",
                step.name,
                step.seconds_per_buffer * 1e6,
                self.sample_bytes_per_second(step) / 1e9,
                self.fraction_of_copy(step)
            );
        }
        text + &format!(
            "The whole pipeline keeps up with {:.3} GB/s of samples, which is {:.2} M records/s.",
            self.sample_bytes_per_second(&self.whole) / 1e9,
            self.records_per_second() / 1e6
        )
    }

    pub fn to_json(&self) -> Value {
        let describe_step = |step: &Timing| {
            json!({
                "name": step.name,
                "seconds_per_buffer": step.seconds_per_buffer,
                "fraction_of_copy": self.fraction_of_copy(step),
            })
        };
        json!({
            "records_per_second": self.records_per_second(),
            "sample_bytes_per_second": self.sample_bytes_per_second(&self.whole),
            "bytes_moved_per_second": self.whole.bytes_moved as f64 / self.whole.seconds_per_buffer,
            "copy_bytes_moved_per_second": self.copy_bytes_moved_per_second,
            "stages": self.steps.iter().map(describe_step).collect::<Vec<Value>>(),
        })
    }
}

/// The memory that is worked on. Each list has one buffer for each set.
struct Workspace {
    /// The samples that every input is filled with.
    noise: Pinned,
    /// Flags that mark every line as valid.
    valid: Memory,
    results: Vec<Vec<Memory>>,
    copies: Vec<Memory>,
    inputs: Vec<Memory>,
}

impl Workspace {
    fn new(device: &Arc<Device>, geometry: Geometry, plan: &Plan) -> Result<Workspace> {
        let result_bytes: usize = plan.result_bytes().iter().sum();
        device.check_room(BUFFER_SETS as u128 * (2 * geometry.bytes() + result_bytes) as u128)?;
        let mut results = Vec::new();
        for _ in 0..BUFFER_SETS {
            let sizes = plan.result_bytes().into_iter();
            results.push(
                sizes
                    .map(|bytes| device.alloc(bytes, Usage::Plain, 0))
                    .collect::<Result<_>>()?,
            );
        }
        let allocate_for_each_set = |bytes: usize| -> Result<Vec<Memory>> {
            (0..BUFFER_SETS)
                .map(|_| device.alloc(bytes, Usage::Plain, 0))
                .collect()
        };
        Ok(Workspace {
            inputs: allocate_for_each_set(geometry.bytes())?,
            copies: allocate_for_each_set(geometry.bytes())?,
            results,
            valid: device.alloc(geometry.lines * size_of::<u32>(), Usage::Plain, 1)?,
            noise: device.pinned(geometry.bytes())?,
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
            results: &self.results[set],
            sequence: 0,
            first_line: 0,
            previous: None,
            counts: None,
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

/// Times the stages that `settings` choose, or by default a spectrum. Returns `None` for `process=none` alone.
pub fn measure(mut settings: Settings) -> Result<Option<KernelTiming>> {
    if settings.stages.is_empty() {
        settings.supply(Key::Process, "spectrum")?;
    }
    warn_of_unused_keys(&settings)?;
    let Some(plan) = make_plan(&mut settings, KnownSamples::default())? else {
        return Ok(None);
    };
    let plan = Arc::new(plan);
    let device = open_device(&DeviceSettings::new(&settings))?;
    let geometry = settings.geometry()?;
    let queue = device.queue(Priority::Normal)?;
    let workspace = Workspace::new(&device, geometry, &plan)?;
    workspace.fill_inputs_with_noise(&queue)?;
    let mut executor = open_executor(&plan, &device, &queue, &workspace.job(0))?;
    let mut time_steps = |steps: Range<usize>| {
        seconds_per_job(|set| executor.submit(&queue, &workspace.job(set), steps.clone()))
    };

    // The whole pipeline comes first, so that each step then finds its input ready.
    let result_bytes: usize = plan.result_bytes().iter().sum();
    let whole = Timing {
        name: String::new(),
        seconds_per_buffer: time_steps(0..plan.steps().len())?,
        bytes_moved: geometry.bytes() + result_bytes,
    };
    let mut steps = Vec::new();
    for (index, step) in plan.steps().iter().enumerate() {
        let seconds_per_buffer = match plan.steps().len() {
            1 => whole.seconds_per_buffer,
            _ => time_steps(index..index + 1)?,
        };
        steps.push(Timing {
            name: step.names.join("+"),
            seconds_per_buffer,
            bytes_moved: step.arrays.input.shape.bytes() + step.arrays.output.shape.bytes(),
        });
    }
    let copy_seconds = seconds_per_job(|set| workspace.submit_copy(&queue, set))?;
    Ok(Some(KernelTiming {
        device_model: device.info().model.clone(),
        geometry,
        steps,
        whole,
        copy_bytes_moved_per_second: 2.0 * geometry.bytes() as f64 / copy_seconds,
    }))
}

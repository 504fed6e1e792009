//! Processing on CUDA and OpenCL: each plan as a few stages of kernels, split into launches of bounded time.

use std::f64::consts::TAU;
use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::calibration::Background;
use super::programs::{ANY_LENGTH, FUSED, REDUCE, THREADS};
use super::{Job, LevelLimits, Output, Plan, Processor, Tables, Transform};
use crate::device::Arg::{self, Narrow, Wide};
use crate::device::{
    Batch, Device, Event, Kernel, MAX_ARGS, Memory, Op, Pinned, Program, Queue, Usage,
};
use crate::error::{Result, bail, error};
use crate::protocol::Geometry;
use crate::settings::{Key, Settings};

/// How many groups a compute unit should get, where the work can be cut at will.
const GROUPS_A_UNIT: usize = 4;
/// The most samples that one group of `levels_partial` takes, and rows one of `average_partial`.
const LONGEST_CHUNK: usize = 1 << 20;
const LONGEST_SLAB: usize = 1 << 13;
/// The sums that a group of `levels_partial` leaves, and how many of those `levels_total` takes in a round.
const LEVELS_FIELDS: usize = 16;
const LEVELS_ROUND: usize = 32 * THREADS;

/// What `average_total` does with its sums.
#[derive(Clone, Copy)]
enum Total {
    OfLines,
    AsBackground,
    OfBuffer,
    OntoTotals,
}

fn narrow(count: usize) -> Arg<'static> {
    Narrow(count as u32)
}

/// A kernel over all its items.
struct Stage {
    kernel: Kernel,
    items: usize,
    /// The most groups in a launch. With fewer groups than items, each takes several.
    groups: usize,
    /// The most items in a launch.
    step: usize,
    /// Whether a job has used it since the last calibration.
    in_use: bool,
}

/// Where a stage's launches go: to a batch, or one at a time to a queue, to find how many items fit in the budget.
enum Sink<'a, 'b> {
    Run(&'a mut Batch<'b>),
    Measure(&'a Queue, Duration),
}

impl Stage {
    fn new(program: &mut Program, name: &CStr, items: usize) -> Result<Stage> {
        let unfit = || {
            error!(
                NoDevice,
                "the device cannot run groups of {THREADS} threads; use device=host"
            )
        };
        Stage::of(
            program.kernel(name, THREADS)?.ok_or_else(unfit)?,
            items,
            items,
        )
    }

    fn of(kernel: Kernel, items: usize, groups: usize) -> Result<Stage> {
        if items >= 1 << 31 {
            bail!(
                Value,
                "a buffer makes {items} pieces of work, and a kernel takes fewer than 2^31; use smaller buffers"
            );
        }
        Ok(Stage {
            kernel,
            items,
            groups,
            step: items,
            in_use: false,
        })
    }

    fn launch(&self, batch: &mut Batch, first: usize, count: usize, rest: &[Arg]) -> Result<()> {
        let mut args = [narrow(first); MAX_ARGS];
        args[1] = narrow(count);
        args[2..][..rest.len()].copy_from_slice(rest);
        // SAFETY: the callers below pass each kernel its own arguments, with memory that was sized for its items.
        unsafe {
            batch.launch(
                &self.kernel,
                count.min(self.groups),
                &args[..rest.len() + 2],
            )
        }
    }

    fn run(&mut self, sink: &mut Sink, args: &[Arg]) -> Result<()> {
        let (queue, budget) = match sink {
            Sink::Run(batch) => {
                self.in_use = true;
                let mut firsts = (0..self.items).step_by(self.step);
                return firsts.try_for_each(|first| {
                    self.launch(batch, first, self.step.min(self.items - first), args)
                });
            }
            Sink::Measure(queue, budget) => (*queue, *budget),
        };
        let time = |count: usize| -> Result<Duration> {
            let (began, mut batch) = (Instant::now(), queue.batch()?);
            self.launch(&mut batch, 0, count, args)?;
            batch.finish()?.wait().map(|()| began.elapsed())
        };
        // Twice the items take twice the time at most, which leaves half the budget for a busier GPU. A first launch
        // may compile, and any may be held up, so a slow one gets two more tries.
        let mut step = 1;
        while (0..3)
            .map(|_| time(step))
            .find(|took| took.as_ref().is_ok_and(|&took| took < budget / 4) || took.is_err())
            .transpose()?
            .is_some()
            && step < self.items
        {
            step = self.items.min(step * 2);
        }
        self.step = step;
        Ok(())
    }

    /// The GPU may have been busy at open, which makes launches far too small. A whole job that took `job_time` shows
    /// how many items fit in half the budget at least.
    fn widen_launches(&mut self, job_time: Duration, budget: Duration) {
        if self.in_use {
            let fitting = self.items as f64 * (budget / 2).div_duration_f64(job_time);
            self.step = (fitting as usize).clamp(self.step, self.items);
        }
    }
}

struct Levels {
    stages: [Stage; 2],
    partials: Memory,
    chunk: usize,
    limits: LevelLimits,
}

impl Levels {
    fn new(
        device: &Arc<Device>,
        program: &mut Program,
        geometry: Geometry,
        limits: LevelLimits,
    ) -> Result<Levels> {
        let share = geometry
            .samples()
            .div_ceil(device.info().units.max(1) * GROUPS_A_UNIT);
        // With short lines a few threads do all the work, so a chunk must not have too many.
        let chunk = share
            .min(geometry.line_samples().saturating_mul(4096))
            .next_multiple_of(8 * THREADS)
            .clamp(32 * THREADS, LONGEST_CHUNK);
        let items = geometry.samples().div_ceil(chunk);
        let stages = [
            Stage::new(program, c"levels_partial", items)?,
            Stage::new(program, c"levels_total", 1)?,
        ];
        let partials = device.alloc(
            (items * LEVELS_FIELDS).next_multiple_of(LEVELS_ROUND) * 4,
            Usage::Plain,
            0,
        )?;
        Ok(Levels {
            stages,
            partials,
            chunk,
            limits,
        })
    }

    fn run(&mut self, sink: &mut Sink, geometry: Geometry, job: Job) -> Result<()> {
        let [samples, valid, result, partials] =
            [job.samples, job.valid, job.result, self.partials.span()].map(Arg::Memory);
        let (total, line) = (
            Wide(geometry.samples() as u64),
            Wide(geometry.line_samples() as u64),
        );
        let threshold_squared = Narrow(self.limits.threshold.pow(2));
        let clip_low = Narrow(i32::from(self.limits.clip_low).cast_unsigned());
        let clip_high = Narrow(i32::from(self.limits.clip_high).cast_unsigned());
        self.stages[0].run(
            sink,
            &[
                samples,
                valid,
                partials,
                total,
                line,
                narrow(self.chunk),
                threshold_squared,
                clip_low,
                clip_high,
            ],
        )?;
        let rounds = narrow(self.partials.bytes() / 4 / LEVELS_ROUND);
        let each_channel = Wide(job.records * geometry.record_len as u64);
        self.stages[1].run(
            sink,
            &[
                partials,
                result,
                rounds,
                narrow(geometry.channels),
                each_channel,
            ],
        )
    }
}

struct Average {
    stages: [Stage; 2],
    partials: Memory,
    totals: Memory,
    slab_rows: usize,
}

impl Average {
    fn new(
        device: &Arc<Device>,
        program: &mut Program,
        geometry: Geometry,
        of_lines: bool,
    ) -> Result<Average> {
        let (width, Geometry { records, lines, .. }) = (geometry.record_samples(), geometry);
        let wanted = (device.info().units * GROUPS_A_UNIT / (width.div_ceil(128) * lines)).max(1);
        let slab_rows = records
            .div_ceil(wanted)
            .next_multiple_of(128)
            .min(LONGEST_SLAB);
        let slabs = records.div_ceil(slab_rows) * lines;
        let partial = Stage::new(program, c"average_partial", slabs * width.div_ceil(128))?;
        let total = Stage::new(
            program,
            c"average_total",
            width.div_ceil(16) * if of_lines { lines } else { 1 },
        )?;
        let (partials, totals) = (
            device.alloc(slabs * width * 4, Usage::Plain, 0)?,
            device.alloc(width * 8, Usage::Plain, 0)?,
        );
        Ok(Average {
            stages: [partial, total],
            partials,
            totals,
            slab_rows,
        })
    }

    fn run(&mut self, sink: &mut Sink, geometry: Geometry, job: Job, kind: Total) -> Result<()> {
        let spans = [
            job.samples,
            job.valid,
            job.result,
            self.partials.span(),
            self.totals.span(),
        ];
        let [samples, valid, result, partials, totals] = spans.map(Arg::Memory);
        let (width, slabs) = (
            narrow(geometry.record_samples()),
            geometry.records.div_ceil(self.slab_rows),
        );
        self.stages[0].run(
            sink,
            &[
                samples,
                valid,
                partials,
                width,
                narrow(geometry.records),
                narrow(slabs),
                narrow(self.slab_rows),
            ],
        )?;
        let (slabs, records) = match kind {
            Total::OfLines | Total::AsBackground => (slabs, geometry.records as u64),
            Total::OfBuffer | Total::OntoTotals => (slabs * geometry.lines, job.records),
        };
        self.stages[1].run(
            sink,
            &[
                partials,
                valid,
                totals,
                result,
                width,
                narrow(slabs),
                Wide(records),
                Narrow(kind as u32),
            ],
        )
    }
}

struct Spectrum {
    stage: Stage,
    /// A faster kernel for calibrations that are plain enough, if the geometry and the output are.
    plain: Option<Stage>,
    line_means: Average,
    transform: Transform,
    tables: Arc<Tables>,
    /// The curve, the weights, the backgrounds, the turns and the workspace.
    memory: [Memory; 5],
    /// The first three on their way, until `uploaded`.
    staging: Pinned,
    uploaded: Option<Event>,
}

impl Spectrum {
    fn new(
        device: &Arc<Device>,
        programs: &mut Vec<Program>,
        geometry: Geometry,
        transform: Transform,
        tables: &Arc<Tables>,
    ) -> Result<Spectrum> {
        let (length, items) = (
            transform.fft_len,
            geometry.lines * geometry.records * geometry.channels,
        );
        let line_means = Average::new(device, &mut programs[0], geometry, true)?;
        let (mut tuned, mut plain) = (None, None);
        let usual = geometry.channels == 1
            && geometry.record_len.is_multiple_of(8)
            && transform.output == Output::Decibels
            && transform.bins == length / 2;
        if let Some((_, code)) = FUSED
            .iter()
            .find(|fused| fused.0 == length && (2..=length).contains(&geometry.record_len))
        {
            // A device with too little local memory may refuse even to build it.
            if let Ok(mut program) = device.load(code) {
                tuned = program.kernel(c"spectrum_fused", length / 16)?;
                plain = if usual {
                    program.kernel(c"spectrum_plain", length / 16)?
                } else {
                    None
                };
                programs.push(program);
            }
        }
        let (stage, workspace) = match tuned {
            Some(kernel) => (
                Stage::of(kernel.clone(), items, kernel.facts().resident)?,
                8,
            ),
            None => {
                let mut program = device.load(&ANY_LENGTH)?;
                let groups = (device.info().units * GROUPS_A_UNIT).clamp(1, items);
                let stage = Stage {
                    groups,
                    ..Stage::new(&mut program, c"spectrum_any", items)?
                };
                programs.push(program);
                (stage, groups * length * 16)
            }
        };
        let plain = plain
            .map(|kernel| Stage::of(kernel.clone(), items, kernel.facts().resident))
            .transpose()?;
        let alloc = |bytes: usize| device.alloc(bytes, Usage::Plain, 0);
        let backgrounds = alloc(geometry.lines * geometry.record_samples() * 8)?;
        let memory = [
            alloc(length * 8)?,
            alloc(length * 8)?,
            backgrounds,
            alloc(length * 8)?,
            alloc(workspace)?,
        ];
        let staging = device.pinned(length * 16 + geometry.record_samples() * 8)?;
        Ok(Spectrum {
            stage,
            plain,
            line_means,
            transform,
            tables: tables.clone(),
            memory,
            staging,
            uploaded: None,
        })
    }

    /// Copies `words` to the staging memory from word `first`, and gives their upload to `self.memory[to]`.
    fn stage_words(
        &self,
        first: usize,
        to: usize,
        words: impl Iterator<Item = [u32; 2]>,
    ) -> Op<'_> {
        let count = self.staging.words()[first..]
            .iter()
            .zip(words.flatten())
            .map(|(to, word)| to.store(word, Ordering::Relaxed))
            .count()
            .max(1);
        Op::Upload(
            self.memory[to].span().part(0, count * 4),
            self.staging.word_span(first, count),
        )
    }

    fn upload_turns(&self, queue: &Queue) -> Result<()> {
        let length = self.transform.fft_len;
        let angles = (0..length).map(|n| -TAU * n as f64 / length as f64);
        queue
            .submit(&[self.stage_words(
                0,
                3,
                angles.map(|angle| [angle.cos(), angle.sin()].map(|part| (part as f32).to_bits())),
            )])?
            .wait()
    }

    /// The queue is in order, so the jobs before this still see the old tables.
    fn calibrate(&mut self, queue: &Queue, tables: &Arc<Tables>) -> Result<bool> {
        if self.uploaded.as_ref().map(Event::finished).transpose()? == Some(false) {
            return Ok(false);
        }
        let words = self.transform.fft_len * 2;
        let ops = [
            self.stage_words(
                0,
                0,
                tables
                    .curve
                    .iter()
                    .map(|point| [point.sample, point.beyond.to_bits()]),
            ),
            self.stage_words(
                words,
                1,
                tables.weights.iter().map(|weight| weight.map(f32::to_bits)),
            ),
            self.stage_words(
                2 * words,
                2,
                tables.given.iter().map(|value| value.map(f32::to_bits)),
            ),
        ];
        (self.uploaded, self.tables) = (Some(queue.submit(&ops)?), tables.clone());
        Ok(true)
    }

    fn run(&mut self, sink: &mut Sink, geometry: Geometry, job: Job) -> Result<()> {
        let (
            tables,
            Transform {
                fft_len,
                first_bin,
                bins,
                output,
            },
        ) = (&self.tables, self.transform);
        if tables.background == Background::Line || matches!(sink, Sink::Measure(..)) {
            self.line_means.run(
                sink,
                geometry,
                Job {
                    result: self.memory[2].span(),
                    ..job
                },
                Total::AsBackground,
            )?;
        }
        let [curve, weights, backgrounds, turns, workspace] =
            self.memory.each_ref().map(Memory::span);
        let spans = [
            job.samples,
            job.valid,
            job.result,
            curve,
            weights,
            turns,
            backgrounds,
            workspace,
        ];
        let modes = [
            tables.background as usize,
            tables.cubic.into(),
            output as usize,
        ];
        let counts = [
            geometry.record_len,
            geometry.records,
            geometry.channels,
            fft_len,
            modes[0],
            modes[1],
            modes[2],
            first_bin,
            bins,
        ];
        let mut all = spans
            .map(Arg::Memory)
            .into_iter()
            .chain(counts.map(narrow))
            .chain(tables.display.map(|x| Narrow(x.to_bits())));
        let args = [(); 19].map(|()| all.next().unwrap_or(Narrow(0)));
        match &mut self.plain {
            Some(plain) if matches!(sink, Sink::Measure(..)) => plain
                .run(sink, &args)
                .and_then(|()| self.stage.run(sink, &args)),
            Some(plain)
                if !tables.cubic
                    && matches!(tables.background, Background::None | Background::Mean) =>
            {
                plain.run(sink, &args)
            }
            _ => self.stage.run(sink, &args),
        }
    }
}

enum Work {
    Levels(Levels),
    Average(Average, bool),
    Spectrum(Box<Spectrum>),
}

/// A plan on a GPU, or on any OpenCL device.
pub struct OnGpu {
    work: Work,
    geometry: Geometry,
    /// The longest that a launch may take.
    budget: Duration,
    _programs: Vec<Program>,
}

impl OnGpu {
    /// Builds the kernels, and times them on `trial`.
    pub fn new(
        plan: &Plan,
        device: &Arc<Device>,
        settings: &Settings,
        queue: &Queue,
        trial: Job,
    ) -> Result<OnGpu> {
        let (geometry, mut programs) = (settings.geometry()?, vec![device.load(&REDUCE)?]);
        let work = match plan {
            &Plan::Levels(limits) => {
                Work::Levels(Levels::new(device, &mut programs[0], geometry, limits)?)
            }
            Plan::LineAverage => Work::Average(
                Average::new(device, &mut programs[0], geometry, true)?,
                true,
            ),
            Plan::Average(_) => Work::Average(
                Average::new(device, &mut programs[0], geometry, false)?,
                false,
            ),
            Plan::Spectrum(transform, tables) => {
                let spectrum = Spectrum::new(device, &mut programs, geometry, *transform, tables)?;
                spectrum.upload_turns(queue)?;
                Work::Spectrum(Box::new(spectrum))
            }
        };
        let budget = Duration::from_secs_f64(settings.real(Key::LaunchBudgetMs) / 1e3);
        let mut processor = OnGpu {
            work,
            geometry,
            budget,
            _programs: programs,
        };
        processor.run(&mut Sink::Measure(queue, budget), trial)?;
        Ok(processor)
    }

    fn for_each_stage(&mut self, mut change: impl FnMut(&mut Stage)) {
        match &mut self.work {
            Work::Levels(Levels { stages, .. }) | Work::Average(Average { stages, .. }, _) => {
                stages.iter_mut().for_each(change);
            }
            Work::Spectrum(spectrum) => {
                change(&mut spectrum.stage);
                spectrum
                    .plain
                    .iter_mut()
                    .chain(&mut spectrum.line_means.stages)
                    .for_each(change);
            }
        }
    }

    fn run(&mut self, sink: &mut Sink, job: Job) -> Result<()> {
        match &mut self.work {
            Work::Levels(levels) => levels.run(sink, self.geometry, job),
            Work::Average(average, true) => average.run(sink, self.geometry, job, Total::OfLines),
            Work::Average(average, false) => average.run(
                sink,
                self.geometry,
                job,
                if job.continues {
                    Total::OntoTotals
                } else {
                    Total::OfBuffer
                },
            ),
            Work::Spectrum(spectrum) => spectrum.run(sink, self.geometry, job),
        }
    }
}

impl Processor for OnGpu {
    fn submit(&mut self, queue: &Queue, job: Job) -> Result<Event> {
        let mut batch = queue.batch()?;
        self.run(&mut Sink::Run(&mut batch), job)?;
        batch.finish()
    }

    fn calibrate(&mut self, queue: &Queue, tables: &Arc<Tables>) -> Result<bool> {
        let Work::Spectrum(spectrum) = &mut self.work else {
            return Ok(true);
        };
        let changed = spectrum.calibrate(queue, tables)?;
        if changed {
            self.for_each_stage(|stage| stage.in_use = false);
        }
        Ok(changed)
    }

    fn job_took(&mut self, time: Duration) {
        let budget = self.budget;
        self.for_each_stage(|stage| stage.widen_launches(time, budget));
    }

    fn launches(&self) -> usize {
        let count = |stages: &[Stage]| {
            stages
                .iter()
                .map(|stage| stage.items.div_ceil(stage.step))
                .sum::<usize>()
        };
        match &self.work {
            Work::Levels(Levels { stages, .. }) | Work::Average(Average { stages, .. }, _) => {
                count(stages)
            }
            Work::Spectrum(spectrum) => {
                let transform = spectrum
                    .plain
                    .as_ref()
                    .filter(|plain| plain.in_use)
                    .unwrap_or(&spectrum.stage);
                let uses_means = spectrum.tables.background == Background::Line;
                count(std::slice::from_ref(transform))
                    + if uses_means {
                        count(&spectrum.line_means.stages)
                    } else {
                        0
                    }
            }
        }
    }
}

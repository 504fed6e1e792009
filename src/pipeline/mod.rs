//! Built-in processing: one result for each buffer, alike on every device.

mod calibration;
mod gpu;
mod host;
mod programs;

use std::sync::Arc;

pub use calibration::Tables;
pub use programs::describe_kernels;

use crate::device::{Device, Event, MemoryKind, Queue, Span};
use crate::error::{Result, bail};
use crate::protocol::{CodeRange, Geometry, KnownSamples};
use crate::settings::{Key, Settings, Value};

/// The numbers that `levels` gives for each channel.
pub const LEVELS: usize = 10;

/// What a result is made of. The numbers are those of the C ABI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Element {
    /// There is no result.
    #[default]
    None = 0,
    /// `float`.
    F32 = 1,
    /// `double`.
    F64 = 2,
    /// Two floats: real, then imaginary.
    Complex = 3,
    /// A byte.
    U8 = 4,
}

impl Element {
    /// Its size.
    pub fn bytes(self) -> usize {
        [0, 4, 8, 8, 1][self as usize]
    }
}

/// The type and shape of a result.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// Its type.
    pub element: Element,
    /// The length of each axis, the slowest first.
    pub axes: Vec<usize>,
}

impl Shape {
    /// Its length in bytes.
    pub fn bytes(&self) -> usize {
        self.axes.iter().product::<usize>() * self.element.bytes()
    }

    /// Its length in floats, once converted.
    pub fn floats(&self) -> usize {
        self.bytes()
            / if self.element == Element::Complex {
                4
            } else {
                self.element.bytes().max(1)
            }
    }
}

/// What is given of each bin. The numbers are those of the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// 20 log10 of its magnitude.
    Decibels,
    /// Its magnitude.
    Magnitude,
    /// The bin itself.
    Complex,
    /// Decibels, scaled to a byte.
    Display,
}

/// What a spectrum keeps through every calibration.
#[derive(Clone, Copy, Debug)]
pub struct Transform {
    /// A power of two.
    pub fft_len: usize,
    /// The first bin that is given.
    pub first_bin: usize,
    /// How many are.
    pub bins: usize,
    /// What is given of them.
    pub output: Output,
}

/// Which samples `levels` counts.
#[derive(Clone, Copy, Debug)]
pub struct LevelLimits {
    /// Samples of this magnitude or more are beyond the threshold.
    pub threshold: u32,
    /// Samples at or below this code are clipped.
    pub clip_low: i16,
    /// Samples at or above this code are clipped.
    pub clip_high: i16,
}

impl LevelLimits {
    /// The limits that `settings` give. Those that they leave open are filled in from the `range` of the source.
    fn new(settings: &mut Settings, range: CodeRange) -> Result<LevelLimits> {
        settings.supply(Key::ClipZero, Value::Int(range.midpoint.into()))?;
        let zero = settings.int(Key::ClipZero);
        settings.supply(Key::ClipLow, Value::Int(i64::from(range.lowest) + zero))?;
        settings.supply(Key::ClipHigh, Value::Int(i64::from(range.highest) + zero))?;
        let low = settings.int(Key::ClipLow);
        let high = settings.int(Key::ClipHigh);
        match (i16::try_from(low - zero), i16::try_from(high - zero)) {
            (Ok(clip_low), Ok(clip_high)) if low < high => Ok(LevelLimits {
                threshold: settings.int(Key::Threshold) as u32,
                clip_low,
                clip_high,
            }),
            _ => bail!(
                Value,
                "clip_low {low} and clip_high {high} are no range of this source's codes; choose them from {} to {}, or \
                 set clip_zero",
                zero - 32768,
                zero + 32767
            ),
        }
    }
}

/// The work on each buffer.
#[derive(Clone, Debug)]
pub enum Plan {
    /// Levels, with these limits.
    Levels(LevelLimits),
    /// The mean record of each line.
    LineAverage,
    /// The mean record over blocks of so many buffers.
    Average(u64),
    /// Spectra, with their first calibration.
    Spectrum(Transform, Arc<Tables>),
}

impl Plan {
    /// The plan of `settings`, if they ask for one. It fills in what they leave open.
    pub fn new(settings: &mut Settings, samples: KnownSamples) -> Result<Option<Plan>> {
        // A recording keeps the limits of its source, whatever is done with its samples now.
        let limits = LevelLimits::new(settings, samples.range)?;
        let (buffers, of_lines) = (
            settings.int(Key::AverageBuffers).unsigned_abs(),
            settings.text(Key::AverageOver) == "line",
        );
        Ok(Some(match &*settings.text(Key::Process) {
            "levels" => Plan::Levels(limits),
            "average" if buffers > 1 && of_lines => {
                bail!(
                    Value,
                    "average_over=line contradicts average_buffers={buffers}; leave one out"
                )
            }
            "average" if buffers > 1 && settings.int(Key::RingBuffers) == 0 => {
                bail!(
                    Value,
                    "with average_buffers, one torn buffer would spoil the next results too; use a ring, not ring_buffers=0"
                )
            }
            "average" if of_lines => Plan::LineAverage,
            "average" => Plan::Average(buffers),
            "spectrum" => Plan::spectrum(settings, samples)?,
            _ => return Ok(None),
        }))
    }

    fn spectrum(settings: &mut Settings, samples: KnownSamples) -> Result<Plan> {
        let tables = Tables::new(settings.clone(), samples, 0)?;
        let (fft_len, first_bin) = (tables.curve.len(), settings.count(Key::FirstBin));
        let bins = Some(settings.count(Key::Bins))
            .filter(|&bins| bins > 0)
            .unwrap_or((fft_len / 2).saturating_sub(first_bin).max(1));
        if first_bin + bins > fft_len / 2 {
            bail!(
                Value,
                "{bins} bins from first_bin {first_bin} go beyond the {} of fft_len {fft_len}; ask for fewer",
                fft_len / 2
            );
        }
        settings
            .set("fft_len", fft_len as u64)
            .and(settings.set("bins", bins as u64))?;
        let output = match &*settings.text(Key::SpectrumOutput) {
            "magnitude" => Output::Magnitude,
            "complex" => Output::Complex,
            "u8" => Output::Display,
            _ => Output::Decibels,
        };
        Ok(Plan::Spectrum(
            Transform {
                fft_len,
                first_bin,
                bins,
                output,
            },
            Arc::new(tables),
        ))
    }

    /// The shape of its results.
    pub fn shape(&self, geometry: Geometry) -> Shape {
        let Geometry {
            record_len,
            records,
            lines,
            channels,
        } = geometry;
        let (element, axes) = match self {
            Plan::Levels(_) => (Element::F64, vec![channels, LEVELS]),
            Plan::LineAverage => (Element::F32, vec![lines, record_len, channels]),
            Plan::Average(_) => (Element::F32, vec![1, record_len, channels]),
            Plan::Spectrum(transform, _) => {
                let element = [Element::F32, Element::F32, Element::Complex, Element::U8]
                    [transform.output as usize];
                (element, vec![lines, records, channels, transform.bins])
            }
        };
        Shape { element, axes }
    }
}

/// One buffer's work. Each span is a whole allocation.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Its samples.
    pub samples: Span<'a>,
    /// Its flags, which work that is already on the queue may still be writing.
    pub valid: Span<'a>,
    /// Where the result goes.
    pub result: Span<'a>,
    /// The valid records that go into the result.
    pub records: u64,
    /// Whether it adds to the sums of the job before.
    pub continues: bool,
}

/// Does a plan's work on one device, job after job.
pub trait Processor: Send {
    /// Starts a job behind what is on `queue`. The event finishes with it.
    fn submit(&mut self, queue: &Queue, job: Job) -> Result<Event>;
    /// Uses `tables` from the next job on, unless it says that it cannot yet.
    fn calibrate(&mut self, queue: &Queue, tables: &Arc<Tables>) -> Result<bool>;
    /// Tells it that the last job, whose lines were all valid, took no longer than `time`.
    fn job_took(&mut self, _time: std::time::Duration) {}
    /// The most launches that a job takes.
    fn launches(&self) -> usize {
        0
    }
}

/// Allocates a processor. `trial` is memory that it may time itself on.
pub fn open(
    plan: &Plan,
    device: &Arc<Device>,
    settings: &Settings,
    queue: &Queue,
    trial: Job,
) -> Result<Box<dyn Processor>> {
    let mut processor: Box<dyn Processor> = match device.info().kind {
        MemoryKind::Host => Box::new(host::OnHost::new(plan, device, settings)?),
        _ => Box::new(gpu::OnGpu::new(plan, device, settings, queue, trial)?),
    };
    if let Plan::Spectrum(_, tables) = plan {
        processor.calibrate(queue, tables)?;
    }
    Ok(processor)
}

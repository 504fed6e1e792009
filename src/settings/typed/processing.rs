//! The settings of the built-in processing, apart from a spectrum's calibration.

use std::time::Duration;

use crate::error::Result;
use crate::protocol::{CodeRange, Geometry};
use crate::settings::store::Settings;
use crate::settings::table::Key;
use crate::settings::value::Value;

/// The result that comes with each buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessKind {
    /// There is no result.
    None,
    /// Statistics of each channel's samples.
    Levels,
    /// Mean records.
    Average,
    /// The spectrum of each record.
    Spectrum,
}

impl ProcessKind {
    /// Reads the key `process`.
    pub fn new(settings: &Settings) -> ProcessKind {
        match &*settings.text(Key::Process) {
            "levels" => ProcessKind::Levels,
            "average" => ProcessKind::Average,
            "spectrum" => ProcessKind::Spectrum,
            _ => ProcessKind::None,
        }
    }
}

/// The settings of `process=levels`.
#[derive(Clone, Copy, Debug)]
pub struct LevelsSettings {
    /// Samples of this magnitude or more are counted.
    pub threshold: u32,
    /// The code that stands for 0 in `clip_low` and `clip_high`.
    pub clip_zero: i64,
    /// Samples at or below this code are clipped.
    pub clip_low: i64,
    /// Samples at or above this code are clipped.
    pub clip_high: i64,
}

impl LevelsSettings {
    /// Reads the keys of the levels. Those that were not given are first filled in from the `range` of the source.
    pub fn complete(settings: &mut Settings, range: CodeRange) -> Result<LevelsSettings> {
        settings.supply(Key::ClipZero, Value::Int(range.midpoint.into()))?;
        let clip_zero = settings.int(Key::ClipZero);
        settings.supply(
            Key::ClipLow,
            Value::Int(i64::from(range.lowest) + clip_zero),
        )?;
        settings.supply(
            Key::ClipHigh,
            Value::Int(i64::from(range.highest) + clip_zero),
        )?;
        Ok(LevelsSettings {
            threshold: settings.int(Key::Threshold) as u32,
            clip_zero,
            clip_low: settings.int(Key::ClipLow),
            clip_high: settings.int(Key::ClipHigh),
        })
    }
}

/// Which records go into one mean record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AverageOver {
    /// All the records of one or more buffers.
    Buffer,
    /// The records of one line.
    Line,
}

/// The settings of `process=average`.
#[derive(Clone, Copy, Debug)]
pub struct AverageSettings {
    /// Which records go into one mean record.
    pub over: AverageOver,
    /// The number of buffers in a block that is averaged.
    pub buffers: u64,
    /// Whether buffers are copied into a ring, rather than read in the card's slots.
    pub has_ring: bool,
}

impl AverageSettings {
    /// Reads the keys of the average.
    pub fn new(settings: &Settings) -> AverageSettings {
        AverageSettings {
            over: match &*settings.text(Key::AverageOver) {
                "line" => AverageOver::Line,
                _ => AverageOver::Buffer,
            },
            buffers: settings.int(Key::AverageBuffers).unsigned_abs(),
            has_ring: settings.int(Key::RingBuffers) != 0,
        }
    }
}

/// What is given of each bin. The numbers are those that the kernels use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpectrumOutput {
    /// 20 log10 of the bin's magnitude.
    Decibels = 0,
    /// The bin's magnitude.
    Magnitude = 1,
    /// The bin itself.
    Complex = 2,
    /// Decibels, scaled to a byte.
    Display = 3,
}

/// The settings of `process=spectrum` that no calibration changes.
#[derive(Clone, Copy, Debug)]
pub struct SpectrumSettings {
    /// The first bin of the result.
    pub first_bin: usize,
    /// The number of bins in the result. `None` is all up to half the FFT's length.
    pub bins: Option<usize>,
    /// What is given of each bin.
    pub output: SpectrumOutput,
}

impl SpectrumSettings {
    /// Reads the keys of the spectrum.
    pub fn new(settings: &Settings) -> SpectrumSettings {
        let bins = settings.count(Key::Bins);
        SpectrumSettings {
            first_bin: settings.count(Key::FirstBin),
            bins: (bins > 0).then_some(bins),
            output: match &*settings.text(Key::SpectrumOutput) {
                "magnitude" => SpectrumOutput::Magnitude,
                "complex" => SpectrumOutput::Complex,
                "u8" => SpectrumOutput::Display,
                _ => SpectrumOutput::Decibels,
            },
        }
    }

    /// Stores the lengths that were chosen, so that the application can read them back.
    pub fn store_lengths(settings: &mut Settings, fft_len: usize, bins: usize) -> Result<()> {
        settings.set(Key::FftLen.name(), fft_len as u64)?;
        settings.set(Key::Bins.name(), bins as u64)
    }
}

/// The settings that say how the processing is run, whatever its kind.
#[derive(Clone, Copy, Debug)]
pub struct ProcessorSettings {
    /// The geometry of the buffers.
    pub geometry: Geometry,
    /// The number of threads that process on the host. 0 is one for each core.
    pub host_threads: usize,
    /// The longest that one launch of a kernel may take.
    pub launch_budget: Duration,
}

impl ProcessorSettings {
    /// Reads the keys of a processor.
    pub fn new(settings: &Settings) -> Result<ProcessorSettings> {
        Ok(ProcessorSettings {
            geometry: settings.geometry()?,
            host_threads: settings.count(Key::HostThreads),
            launch_budget: Duration::from_secs_f64(settings.real(Key::LaunchBudgetMs) / 1e3),
        })
    }
}

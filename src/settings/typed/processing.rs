//! The settings that all stages share. The keys of each kind are read in that kind's own folder.

use std::time::Duration;

use crate::error::Result;
use crate::protocol::CodeRange;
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

/// Fills in the keys that say where the source clips, as far as they were not given, from the `range` of the source.
pub fn supply_clip_limits(settings: &mut Settings, range: CodeRange) -> Result<()> {
    settings.supply(Key::ClipZero, Value::Int(range.midpoint.into()))?;
    let zero = settings.int(Key::ClipZero);
    settings.supply(Key::ClipLow, Value::Int(i64::from(range.lowest) + zero))?;
    settings.supply(Key::ClipHigh, Value::Int(i64::from(range.highest) + zero))
}

/// What the user has said of the signal's time and voltage.
#[derive(Clone, Copy, Debug)]
pub struct SignalSettings {
    /// The samples a second in each channel, if that is known.
    pub sample_rate: Option<f64>,
    /// The time from the trigger to a record's first sample, in seconds.
    pub trigger_delay: f64,
    /// The volts for each code, if they are known.
    pub volts_per_code: Option<f64>,
    /// The volts at code 0.
    pub volts_offset: f64,
}

impl SignalSettings {
    /// Reads the keys of the signal.
    pub fn new(settings: &Settings) -> SignalSettings {
        let sample_rate = settings.real(Key::SampleRate);
        SignalSettings {
            sample_rate: (sample_rate > 0.0).then_some(sample_rate),
            trigger_delay: settings.real(Key::TriggerDelay),
            volts_per_code: settings.given(Key::VoltsPerCode).and_then(Value::real),
            volts_offset: settings.real(Key::VoltsOffset),
        }
    }
}

/// The settings that say how the stages are run, whatever their kinds.
#[derive(Clone, Debug)]
pub struct ExecutorSettings {
    /// The number of threads that process on the host. 0 is one for each core.
    pub host_threads: usize,
    /// The longest that one launch of a kernel may take.
    pub launch_budget: Duration,
    /// The file of NVRTC, if the user has named one.
    pub nvrtc_library: Option<String>,
}

impl ExecutorSettings {
    /// Reads the keys of an executor.
    pub fn new(settings: &Settings) -> ExecutorSettings {
        ExecutorSettings {
            host_threads: settings.count(Key::HostThreads),
            launch_budget: Duration::from_secs_f64(settings.real(Key::LaunchBudgetMs) / 1e3),
            nvrtc_library: settings.given(Key::NvrtcLibrary).map(Value::to_string),
        }
    }
}

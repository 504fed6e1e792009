//! The settings of a recording, and of a stream that takes its settings from one.

use crate::error::{Result, bail};
use crate::settings::stage_texts::SAMPLES;
use crate::settings::store::Settings;
use crate::settings::table::Key;
use crate::settings::value::Value;

/// What a recording holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordedContent {
    /// The samples.
    Samples,
    /// The results.
    Results,
    /// The samples and the results.
    Both,
}

impl RecordedContent {
    /// The value of `recording_what` that chooses this.
    pub fn name(self) -> &'static str {
        match self {
            RecordedContent::Samples => "samples",
            RecordedContent::Results => "results",
            RecordedContent::Both => "both",
        }
    }
}

/// The settings of a stream's recordings.
pub struct RecordingSettings {
    /// Where each run is recorded, if every run is.
    pub path: Option<String>,
    /// The recording at `path` ends after so many buffers. 0 is the end of the run.
    pub buffers: u64,
    /// What a recording holds.
    pub content: RecordedContent,
    /// The names that `recording_results` lists. If there are none, the results are all that are delivered.
    pub named_arrays: Vec<String>,
    /// A recording is split into parts of at most this size. 0 is no split.
    pub part_bytes: u64,
    /// Whether a recording may replace existing files.
    pub overwrite: bool,
    /// The file that the stream replays, which no recording may replace.
    pub replayed_file: Option<String>,
    /// The user's own text for the index.
    pub text: String,
    /// The sample rate for the index, if it is known.
    pub sample_rate: Option<f64>,
    /// The volts for each code, if they are known.
    pub volts_per_code: Option<f64>,
    /// The volts at code 0, if they are known.
    pub volts_offset: Option<f64>,
    /// The delay after a trigger, if it is known.
    pub trigger_delay: Option<f64>,
}

impl RecordingSettings {
    /// Reads the keys of a recording.
    pub fn new(settings: &Settings) -> RecordingSettings {
        let given_text = |key: Key| settings.given(key).map(Value::to_string);
        let given_number = |key: Key| settings.given(key).and_then(Value::real);
        RecordingSettings {
            path: given_text(Key::Record),
            buffers: settings.int(Key::RecordBuffers).unsigned_abs(),
            content: match &*settings.text(Key::RecordWhat) {
                "samples" => RecordedContent::Samples,
                "results" => RecordedContent::Results,
                _ => RecordedContent::Both,
            },
            named_arrays: named_arrays(settings),
            part_bytes: settings.int(Key::RecordPartBytes).unsigned_abs(),
            overwrite: settings.on(Key::RecordOverwrite),
            replayed_file: given_text(Key::File),
            text: settings.text(Key::RecordText),
            sample_rate: given_number(Key::SampleRate),
            volts_per_code: given_number(Key::VoltsPerCode),
            volts_offset: given_number(Key::VoltsOffset),
            trigger_delay: given_number(Key::TriggerDelay),
        }
    }
}

fn named_arrays(settings: &Settings) -> Vec<String> {
    let text = settings.text(Key::RecordResults);
    let names = text.split([',', ' ']).filter(|name| !name.is_empty());
    names.map(String::from).collect()
}

/// Makes `recording_what` follow from `recording_results`. It is an error if the two contradict each other.
fn supply_recorded_content(settings: &mut Settings) -> Result<()> {
    let names = named_arrays(settings);
    if names.is_empty() {
        return Ok(());
    }
    let names_samples = names.iter().any(|name| name == SAMPLES);
    let names_result = names.iter().any(|name| name != SAMPLES);
    let named = match (names_samples, names_result) {
        (true, true) => RecordedContent::Both,
        (true, false) => RecordedContent::Samples,
        (false, _) => RecordedContent::Results,
    };
    settings.supply(Key::RecordWhat, named.name())?;
    let content = RecordingSettings::new(settings).content;
    let adds_samples = content == RecordedContent::Both && named == RecordedContent::Results;
    if content != named && !adds_samples {
        bail!(
            Value,
            "recording_what={} contradicts recording_results={}; leave recording_what out",
            content.name(),
            settings.get(Key::RecordResults).abridged()
        );
    }
    Ok(())
}

/// Fills in the keys of a recording that follow from others: `recording_what`, and `recording_ring`.
/// A stream that records every run gives its recorder as many entries as its ring has.
pub fn supply_recording_keys(settings: &mut Settings) -> Result<()> {
    supply_recorded_content(settings)?;
    if settings.given(Key::Record).is_some() && settings.int(Key::RecordRing) == 0 {
        settings.set(Key::RecordRing.name(), settings.get(Key::RingBuffers))?;
    }
    Ok(())
}

/// The recording that a stream takes its settings from.
pub struct SettingsFrom {
    /// The recording's path.
    pub path: String,
    /// The number of the calibration to take, if not the recording's first.
    pub calibration: Option<u64>,
}

impl SettingsFrom {
    /// Reads `settings_from`, and returns `None` if it names no recording.
    pub fn new(settings: &Settings) -> Result<Option<SettingsFrom>> {
        let path = settings.text(Key::SettingsFrom);
        let calibration = settings
            .given(Key::SettingsFromCalibration)
            .and_then(Value::int)
            .map(i64::unsigned_abs);
        if !path.is_empty() {
            return Ok(Some(SettingsFrom { path, calibration }));
        }
        if calibration.is_some() {
            bail!(
                Value,
                "settings_from_calibration needs a recording; set settings_from too"
            );
        }
        Ok(None)
    }
}

//! `Summary`: what `gpustream run` prints at the end, as text or as JSON.

use gpustream::internal::Error;
use serde_json::{Value, json};

use super::levels::Levels;
use super::losses::describe_losses;
use crate::readings::Readings;

/// The counters of what stages have left out, and what each means.
const OMISSIONS: [(&str, &str); 2] = [
    (
        "pulses_dropped",
        "pulses were not measured; raise max_pulses or the threshold",
    ),
    (
        "bad_sweeps",
        "sweeps are NaN, because their clock is missing or not monotonic; check clock_channel, or select the samples in which the clock runs",
    ),
];

/// A rate in GB/s or MB/s, whichever suits it.
pub fn format_rate(bytes_per_second: f64) -> String {
    if bytes_per_second >= 1e9 {
        format!("{:.2} GB/s", bytes_per_second / 1e9)
    } else {
        format!("{:.1} MB/s", bytes_per_second / 1e6)
    }
}

/// The facts of a finished run.
pub struct Summary {
    /// Every setting and counter.
    pub readings: Readings,
    /// How long the run took.
    pub seconds: f64,
    /// For each `levels` stage, the levels of the whole run.
    pub levels: Vec<Levels>,
    /// Why the run failed, if it did.
    pub failure: Option<Error>,
}

impl Summary {
    pub fn to_json(&self) -> Value {
        let mut object = self.readings.to_json();
        object.insert("seconds".into(), json!(self.seconds));
        object.insert("bytes_per_second".into(), json!(self.bytes_per_second()));
        if let Some(failure) = &self.failure {
            object.insert("error".into(), json!(failure.text));
        }
        if let Some(levels) = self.levels.first() {
            object.insert("levels".into(), levels.to_json());
        }
        for levels in &self.levels {
            let key = format!("stage.{}.levels", levels.stage_name());
            object.insert(key, levels.to_json());
        }
        Value::Object(object)
    }

    pub fn to_text(&self) -> String {
        let mut text = format!("{}\n{}", self.describe_rate(), self.describe_buffers());
        for (counter, meaning) in OMISSIONS {
            let count = self.readings.count(counter);
            if count > 0 {
                text += &format!("\n{count} {meaning}");
            }
        }
        let recording = self.readings.text("record");
        if !recording.is_empty() {
            text += &format!(
                "\nrecorded {} buffers to {recording}, with {} missing",
                self.readings.count("recorded_buffers"),
                self.readings.count("recording_lost")
            );
        }
        for levels in &self.levels {
            if self.levels.len() > 1 {
                text += &format!("\nstage {}:", levels.stage_name());
            }
            text += &levels.summary();
        }
        text
    }

    fn bytes_per_second(&self) -> f64 {
        let buffers = self.readings.count("buffers_delivered") as f64;
        let buffer_bytes = self.readings.count("buffer_bytes") as f64;
        buffers * buffer_bytes / self.seconds
    }

    fn describe_rate(&self) -> String {
        format!(
            "{} to {} ({}): {} for {:.2} s",
            self.readings.text("source"),
            self.readings.text("device"),
            self.readings.text("device_name"),
            format_rate(self.bytes_per_second()),
            self.seconds
        )
    }

    fn describe_buffers(&self) -> String {
        let count = |name| self.readings.count(name);
        format!(
            "{} buffers of {} bytes: {} delivered, {}, {} torn; {} invalid lines; {} overflows",
            count("buffers_completed"),
            count("buffer_bytes"),
            count("buffers_delivered"),
            describe_losses(&self.readings),
            count("buffers_torn"),
            count("invalid_lines"),
            count("overflows"),
        )
    }
}

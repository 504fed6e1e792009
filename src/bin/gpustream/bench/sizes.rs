//! `SizeSearch`: finds the least buffer size that sustains a rate, and the ring that goes with it.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::time::Duration;

use gpustream::internal::{Geometry, Key, Result, Settings, Value};
use serde_json::json;

use super::resizing::{resize, set_geometry};
use super::trial::{self, Trial};
use super::warnings::warn_of_unused_keys;

/// The buffer size with which the link's top rate is measured.
const LINK_BUFFER_BYTES: usize = 16 << 20;
/// The buffer sizes that are tried, as powers of two: from 128 KiB to 64 MiB.
const SIZE_EXPONENTS: RangeInclusive<u32> = 17..=26;
/// A size is tried only if a trial has time for more than this many buffers.
const MIN_TRIAL_BUFFERS: f64 = 20.0;

/// The ring of a trial lasts this long, so that only the acquisition thread's own lateness loses buffers.
const TRIAL_RING_DURATION: Duration = Duration::from_millis(50);
const MIN_TRIAL_RING: u64 = 8;
const MAX_TRIAL_RING: u64 = 2048;

/// A buffer size that sustained the rate, and the ring that outlasts a stall with it.
struct Recommendation {
    buffer_bytes: usize,
    ring_buffers: u64,
}

/// The outcome of a search.
pub struct Findings {
    /// The trial of the link's top rate.
    link: Trial,
    /// The trials at the wanted rate, from the largest buffers to the smallest.
    trials: Vec<Trial>,
    /// The smallest size that sustained the rate, if any did.
    smallest: Option<Recommendation>,
}

impl Findings {
    /// The mode that the trials ran in.
    pub fn engine_mode(&self) -> &str {
        &self.link.engine_mode
    }

    /// The smallest size that sustained the rate, if any did.
    pub fn least_buffer_bytes(&self) -> Option<usize> {
        Some(self.smallest.as_ref()?.buffer_bytes)
    }

    pub fn to_json(&self) -> serde_json::Value {
        let smallest = self.smallest.as_ref();
        json!({
            "link": self.link,
            "trials": self.trials,
            "least_buffer_bytes": self.least_buffer_bytes(),
            "ring_buffers": smallest.map(|smallest| smallest.ring_buffers),
        })
    }
}

#[derive(Clone)]
pub struct SizeSearch {
    /// The user's settings, from which each trial's are made.
    settings: Settings,
    geometry: Geometry,
    /// The wanted rate in bytes a second. It is infinite with `rate=max`.
    rate: f64,
    trial_duration: Duration,
    /// The longest that the user's program may leave the ring alone.
    stall: Duration,
}

impl SizeSearch {
    pub fn new(
        mut settings: Settings,
        trial_duration: Duration,
        stall: Duration,
    ) -> Result<SizeSearch> {
        warn_of_unused_keys(&settings)?;
        settings.supply(Key::Rate, "7e9")?;
        Ok(SizeSearch {
            geometry: settings.geometry()?,
            rate: settings.real(Key::Rate),
            settings,
            trial_duration,
            stall,
        })
    }

    /// The same search with this value of `engine_mode`.
    pub fn with_engine_mode(&self, mode: &str) -> Result<SizeSearch> {
        let mut search = self.clone();
        search.settings.set(Key::EngineMode.name(), mode)?;
        Ok(search)
    }

    /// The user's settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The wanted rate in bytes a second.
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// The longest that the user's program may leave the ring alone.
    pub fn stall(&self) -> Duration {
        self.stall
    }

    /// Measures the link, and then tries sizes from large to small, until one fails after a larger one has not.
    ///
    /// `show_progress` is given a line of text after each trial.
    pub fn run(&self, show_progress: impl Fn(&str)) -> Result<Findings> {
        let link = self.run_trial(self.resize(LINK_BUFFER_BYTES), f64::INFINITY)?;
        let link_rate = link.bytes_per_second / 1e9;
        show_progress(&format!(
            "{}, engine_mode={}: {link_rate:.2} GB/s flat out",
            link.device, link.engine_mode
        ));

        let mut trials = Vec::new();
        let mut smallest = None;
        for geometry in self.geometries_to_try() {
            let trial = self.run_trial(geometry, self.rate)?;
            show_progress(&self.describe_trial(&trial));
            let sustained = trial.buffers_lost == 0 && self.simulator_kept_rate(&trial);
            if sustained {
                smallest = Some(self.recommend(&trial));
            }
            trials.push(trial);
            if !sustained && smallest.is_some() {
                break;
            }
        }
        Ok(Findings {
            link,
            trials,
            smallest,
        })
    }

    /// Tells the user which settings `findings` call for.
    pub fn advice(&self, findings: &Findings) -> String {
        let rate = self.rate;
        let Some(smallest) = &findings.smallest else {
            let mut text = format!(
                "No buffer size held {rate:e} bytes a second here. Give a lower --rate, or use a faster device."
            );
            if findings
                .trials
                .iter()
                .any(|trial| trial.lost_processing > 0)
            {
                text += " The stages were too slow, and --kernels shows which.";
            }
            return text;
        };
        format!(
            "At {rate:e} bytes a second, use buffers of {} bytes or more. \
             With those, a stall of {} ms needs ring_buffers={}.\n\
             A night has worse moments than a trial: buffers four times as large leave a margin.",
            smallest.buffer_bytes,
            self.stall.as_millis(),
            smallest.ring_buffers
        )
    }

    fn resize(&self, buffer_bytes: usize) -> Geometry {
        resize(&self.settings, self.geometry, buffer_bytes)
    }

    /// The shapes of the buffers, the largest first. With `rate=max` there is no rate to sustain, so there are none.
    fn geometries_to_try(&self) -> Vec<Geometry> {
        if !self.rate.is_finite() {
            return Vec::new();
        }
        let size_limit = self.rate * self.trial_duration.as_secs_f64() / MIN_TRIAL_BUFFERS;
        let mut geometries: Vec<Geometry> = SIZE_EXPONENTS
            .map(|exponent| 1 << exponent)
            .filter(|&bytes| (bytes as f64) < size_limit)
            .map(|bytes| self.resize(bytes))
            .collect();
        geometries.sort_by_key(|geometry| Reverse(geometry.bytes()));
        geometries.dedup();
        geometries
    }

    /// Runs a trial at `rate`, with buffers of this shape.
    fn run_trial(&self, geometry: Geometry, rate: f64) -> Result<Trial> {
        let ring_buffers = if rate.is_finite() {
            let buffers = rate * TRIAL_RING_DURATION.as_secs_f64() / geometry.bytes() as f64;
            (buffers as u64).clamp(MIN_TRIAL_RING, MAX_TRIAL_RING)
        } else {
            MIN_TRIAL_RING
        };

        let mut settings = self.settings.clone();
        set_geometry(&mut settings, geometry)?;
        settings.supply(Key::RingBuffers, ring_buffers)?;
        // As text, an infinite rate is "max".
        settings.set("rate", Value::Real(rate).to_string().as_str())?;
        trial::run(settings, self.trial_duration)
    }

    /// Whether the simulator produced the wanted rate. If it did not, a trial without losses proves nothing.
    fn simulator_kept_rate(&self, trial: &Trial) -> bool {
        let delivered = trial.buffers_delivered as f64;
        let produced = delivered + trial.buffers_lost as f64;
        let least_delivered_rate = 0.9 * self.rate * delivered / produced;
        trial.rate_kept == 1 && trial.bytes_per_second > least_delivered_rate
    }

    fn describe_trial(&self, trial: &Trial) -> String {
        let mut text = format!(
            "{:>8} KiB: {} of {} lost, longest lag {:.2} ms",
            trial.buffer_bytes >> 10,
            trial.buffers_lost,
            trial.buffers_lost + trial.buffers_delivered,
            trial.longest_lag_ms
        );
        if trial.lost_processing > 0 {
            text += "; the stages were too slow";
        }
        if !self.simulator_kept_rate(trial) {
            text += "; the simulator could not keep the rate";
        }
        text
    }

    /// The ring has room for all that arrives during a stall and the trial's longest lag, and for two buffers more.
    fn recommend(&self, trial: &Trial) -> Recommendation {
        let seconds = (self.stall.as_millis() as f64 + trial.longest_lag_ms) / 1e3;
        let arriving_buffers = seconds * self.rate / trial.buffer_bytes as f64;
        Recommendation {
            buffer_bytes: trial.buffer_bytes,
            ring_buffers: arriving_buffers.ceil() as u64 + 2,
        }
    }
}

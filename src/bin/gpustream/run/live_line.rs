//! `LiveLine`: the line on the terminal that shows a run's progress.

use std::time::{Duration, Instant};

use gpustream::internal::{Level, Result, Stream, poll_log};
use indicatif::{ProgressBar, ProgressStyle};

use super::levels::Levels;
use super::losses::{cause_counters, describe_losses};
use super::summary::format_rate;
use crate::output::print_diagnostic;
use crate::readings::Readings;

/// How often the line is redrawn.
pub const REFRESH_INTERVAL: Duration = Duration::from_millis(100);
/// How long the rate is averaged over.
const RATE_INTERVAL: Duration = Duration::from_millis(500);

/// The counters that the line needs, besides those of the causes of loss.
const COUNTERS: [&str; 5] = [
    "buffers_completed",
    "buffers_delivered",
    "buffers_lost",
    "overflows",
    "health",
];

/// Measures the recent rate of delivery.
struct RateMeter {
    buffer_bytes: usize,
    measured_at: Instant,
    /// How many buffers had been delivered at `measured_at`.
    delivered_before: u64,
    bytes_per_second: f64,
}

impl RateMeter {
    fn new(buffer_bytes: usize) -> RateMeter {
        RateMeter {
            buffer_bytes,
            measured_at: Instant::now(),
            delivered_before: 0,
            bytes_per_second: 0.0,
        }
    }

    /// Returns the rate in bytes a second. It is measured anew if the last figure is old or was zero.
    fn update(&mut self, delivered: u64) -> f64 {
        let elapsed = self.measured_at.elapsed();
        if elapsed > RATE_INTERVAL || self.bytes_per_second == 0.0 {
            let bytes = (delivered - self.delivered_before) as f64 * self.buffer_bytes as f64;
            self.bytes_per_second = bytes / elapsed.as_secs_f64();
            self.measured_at = Instant::now();
            self.delivered_before = delivered;
        }
        self.bytes_per_second
    }
}

/// A bar with the time left if the number of buffers is known, and otherwise the time so far.
fn progress_bar(total_buffers: Option<u64>) -> ProgressBar {
    let style =
        |template| ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
    match total_buffers {
        Some(total) => {
            ProgressBar::new(total).with_style(style("{bar:20} {percent:>3}% {msg}, {eta} left"))
        }
        None => ProgressBar::no_length().with_style(style("{elapsed_precise} {msg}")),
    }
}

/// The live line, with the library's log printed above it.
pub struct LiveLine {
    bar: ProgressBar,
    rate: RateMeter,
    refreshed_at: Instant,
}

impl LiveLine {
    pub fn new(stream: &Stream) -> LiveLine {
        LiveLine {
            bar: progress_bar(stream.facts().run_length),
            rate: RateMeter::new(stream.facts().geometry.bytes()),
            refreshed_at: Instant::now(),
        }
    }

    /// Prints the lines that wait in the library's log.
    pub fn print_log(&self) {
        while let Some((level, line)) = poll_log() {
            // An error is printed once, at the end of the command.
            if level != Level::Error {
                self.bar.suspend(|| print_diagnostic(&line));
            }
        }
    }

    /// Prints the log and redraws the line, unless that was done less than `REFRESH_INTERVAL` ago.
    pub fn refresh(&mut self, stream: &Stream, levels: Option<&Levels>) -> Result<()> {
        if self.refreshed_at.elapsed() < REFRESH_INTERVAL {
            return Ok(());
        }
        self.refreshed_at = Instant::now();
        self.print_log();

        let mut names = cause_counters();
        names.extend(COUNTERS);
        let counters = Readings::take(stream, &names)?;
        let delivered = counters.count("buffers_delivered");
        let losses = describe_losses(&counters);
        let overflows = counters.count("overflows");
        let health = counters.text("health");
        let rate = format_rate(self.rate.update(delivered));

        let mut message = format!("{rate}, {delivered} buffers, {losses}, {overflows} overflows");
        if health != "flowing" {
            message += &format!(" ({health})");
        }
        if let Some(levels) = levels {
            message += &levels.live_text();
        }
        self.bar.set_message(message);
        self.bar.set_position(counters.count("buffers_completed"));
        Ok(())
    }

    /// Removes the line from the terminal.
    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

//! `Trial`: streams for a while with one buffer size, and takes every buffer as soon as it comes.

use std::time::{Duration, Instant};

use gpustream::internal::{
    Buffer, Deadline, Key, Outcome, ReaderId, Result, Settings, now_ns, open_stream,
};
use serde::Serialize;

use crate::readings::Readings;

/// What one trial measured. The fields' names are those in the JSON output.
#[derive(Serialize)]
pub struct Trial {
    /// The device's name and model.
    pub device: String,
    pub engine_mode: String,
    pub buffer_bytes: usize,
    /// The rate at which buffers were delivered.
    pub bytes_per_second: f64,
    pub buffers_delivered: u64,
    pub buffers_lost: u64,
    /// How many of the lost buffers were lost because the stages were too slow.
    pub lost_processing: u64,
    /// The counter `rate_kept`, which is 1 if the simulator kept the rate that was asked of it.
    pub rate_kept: u64,
    /// The longest time from a buffer's timestamp until it was acquired.
    pub longest_lag_ms: f64,
}

/// Opens a stream with `settings`, and streams for `duration`.
pub fn run(settings: Settings, duration: Duration) -> Result<Trial> {
    let stream = open_stream(settings)?;
    stream.start()?;
    let began = Instant::now();
    let mut longest_lag_ns = 0;
    while began.elapsed() < duration {
        let deadline = Deadline::after(duration / 10);
        if let Outcome::Got(buffer) = Buffer::acquire(&stream, ReaderId::OWN, deadline)? {
            let lag_ns = now_ns() - buffer.delivery().metadata.timestamp_ns;
            longest_lag_ns = longest_lag_ns.max(lag_ns);
            buffer.release()?;
        }
    }
    let seconds = began.elapsed().as_secs_f64();

    let counters = Readings::take(
        &stream,
        &[
            "buffers_delivered",
            "buffers_lost",
            "lost_processing",
            "rate_kept",
        ],
    )?;
    let buffers_delivered = counters.count("buffers_delivered");
    let buffer_bytes = stream.facts().geometry.bytes();
    let trial = Trial {
        device: format!(
            "{} ({})",
            stream.facts().device.name,
            stream.facts().device.model
        ),
        engine_mode: stream.facts().settings.text(Key::EngineMode),
        buffer_bytes,
        bytes_per_second: buffers_delivered as f64 * buffer_bytes as f64 / seconds,
        buffers_delivered,
        buffers_lost: counters.count("buffers_lost"),
        lost_processing: counters.count("lost_processing"),
        rate_kept: counters.count("rate_kept"),
        longest_lag_ms: longest_lag_ns as f64 / 1e6,
    };
    stream.close()?;
    Ok(trial)
}

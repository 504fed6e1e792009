//! `gpustream run --process levels`: adds up the levels of every buffer, and shows them.

use gpustream::internal::{Buffer, LEVELS, Result, Verdict, as_room};
use serde_json::{Value, json};

const CHANNEL_NAMES: [&str; 2] = ["A", "B"];

/// The levels of one channel over any number of buffers.
#[derive(Clone, Copy)]
struct ChannelLevels {
    least: f64,
    greatest: f64,
    clipped: u64,
    beyond: u64,
    samples: u64,
    sum: i128,
    squares: u128,
}

impl ChannelLevels {
    const NONE: ChannelLevels = ChannelLevels {
        least: f64::NAN,
        greatest: f64::NAN,
        clipped: 0,
        beyond: 0,
        samples: 0,
        sum: 0,
        squares: 0,
    };

    /// From one channel's part of a result, which is in the order of the `GPUSTREAM_LEVEL_` constants.
    fn from_result(result: [f64; LEVELS]) -> ChannelLevels {
        let [
            least,
            greatest,
            _,
            _,
            clipped,
            beyond,
            samples,
            sum,
            squares_high,
            squares_low,
        ] = result;
        ChannelLevels {
            least,
            greatest,
            clipped: clipped as u64,
            beyond: beyond as u64,
            samples: samples as u64,
            sum: sum as i128,
            squares: ((squares_high as u128) << 32) + squares_low as u128,
        }
    }

    /// The minimum and the maximum of no samples are NaN, which `min` and `max` pass over.
    fn add(&mut self, other: ChannelLevels) {
        self.least = self.least.min(other.least);
        self.greatest = self.greatest.max(other.greatest);
        self.clipped += other.clipped;
        self.beyond += other.beyond;
        self.samples += other.samples;
        self.sum += other.sum;
        self.squares += other.squares;
    }

    fn mean(&self) -> f64 {
        self.sum as f64 / self.samples as f64
    }

    fn rms(&self) -> f64 {
        (self.squares as f64 / self.samples as f64).sqrt()
    }
}

/// The levels of a run.
pub struct Levels {
    /// For each channel, the levels of the latest buffer that had a valid line.
    latest: Vec<ChannelLevels>,
    total: Vec<ChannelLevels>,
}

impl Levels {
    pub fn new(channels: usize) -> Levels {
        Levels {
            latest: vec![ChannelLevels::NONE; channels],
            total: vec![ChannelLevels::NONE; channels],
        }
    }

    /// Adds a buffer's levels, unless it was torn.
    pub fn add(&mut self, buffer: &Buffer) -> Result<()> {
        let mut result = vec![[0.0; LEVELS]; self.total.len()];
        if buffer.read_result(as_room(result.as_flattened_mut()))? == Verdict::Torn {
            return Ok(());
        }
        for (channel, levels) in result
            .into_iter()
            .map(ChannelLevels::from_result)
            .enumerate()
        {
            self.total[channel].add(levels);
            if levels.samples > 0 {
                self.latest[channel] = levels;
            }
        }
        Ok(())
    }

    /// The latest buffer's levels and the run's clipping, for the live line.
    pub fn live_text(&self) -> String {
        let mut text = String::new();
        for ((name, latest), total) in CHANNEL_NAMES.iter().zip(&self.latest).zip(&self.total) {
            let ChannelLevels {
                least, greatest, ..
            } = latest;
            text += &format!(
                "; {name} {least} to {greatest}, rms {:.1}, {} clipped",
                latest.rms(),
                total.clipped
            );
        }
        text
    }

    /// A line for each channel, over the whole run.
    pub fn summary(&self) -> String {
        let mut text = String::new();
        for (name, levels) in CHANNEL_NAMES.iter().zip(&self.total) {
            let ChannelLevels {
                least,
                greatest,
                clipped,
                beyond,
                samples,
                ..
            } = levels;
            text += &format!(
                "\nchannel {name}: min {least}, max {greatest}, mean {:.2}, rms {:.2}; of {samples} samples, {clipped} \
                 clipped and {beyond} beyond the threshold",
                levels.mean(),
                levels.rms()
            );
        }
        text
    }

    /// An object for each channel, over the whole run.
    pub fn to_json(&self) -> Value {
        let object = |levels: &ChannelLevels| {
            json!({
                "min": levels.least,
                "max": levels.greatest,
                "mean": levels.mean(),
                "rms": levels.rms(),
                "clipped": levels.clipped,
                "beyond": levels.beyond,
                "samples": levels.samples,
                "sum": levels.sum as f64,
            })
        };
        self.total.iter().map(object).collect()
    }
}

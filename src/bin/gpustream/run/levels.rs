//! `Levels`: adds up the results of a `levels` stage over a run, and shows them.

use gpustream::internal::{
    Buffer, BufferArray, LEVELS, PROCESS_STAGE, Result, Stage, Stream, Verdict, as_room,
};
use serde_json::{Value, json};

use crate::channels::{channel_name, is_levels, level};

/// The live line has room for the levels of so many channels. It shows more channels together.
const MOST_CHANNELS_SHOWN_APART: usize = 2;

/// The levels of one channel over any number of buffers.
#[derive(Clone, Copy)]
struct ChannelLevels {
    min: f64,
    max: f64,
    clipped: u64,
    /// How many samples have a magnitude of `threshold` or more.
    beyond: u64,
    samples: u64,
    sum: i128,
    squares: u128,
}

impl ChannelLevels {
    const EMPTY: ChannelLevels = ChannelLevels {
        min: f64::NAN,
        max: f64::NAN,
        clipped: 0,
        beyond: 0,
        samples: 0,
        sum: 0,
        squares: 0,
    };

    /// Reads one channel's part of a buffer's result.
    fn from_result(result: [f64; LEVELS]) -> ChannelLevels {
        let squares_high = result[level::SQUARES_HIGH] as u128;
        let squares_low = result[level::SQUARES_LOW] as u128;
        ChannelLevels {
            min: result[level::MIN],
            max: result[level::MAX],
            clipped: result[level::CLIPPED] as u64,
            beyond: result[level::BEYOND] as u64,
            samples: result[level::SAMPLES] as u64,
            sum: result[level::SUM] as i128,
            squares: (squares_high << 32) + squares_low,
        }
    }

    /// The minimum and the maximum of no samples are NaN, which `min` and `max` pass over.
    fn add(&mut self, other: ChannelLevels) {
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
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

    fn describe(&self) -> String {
        format!(
            "min {}, max {}, mean {:.2}, rms {:.2}; of {} samples, {} clipped and {} beyond the threshold",
            self.min,
            self.max,
            self.mean(),
            self.rms(),
            self.samples,
            self.clipped,
            self.beyond
        )
    }

    fn to_json(self) -> Value {
        json!({
            "min": self.min,
            "max": self.max,
            "mean": self.mean(),
            "rms": self.rms(),
            "clipped": self.clipped,
            "beyond": self.beyond,
            "samples": self.samples,
            "sum": self.sum as f64,
        })
    }
}

/// The levels that one stage gives over a run.
pub struct Levels {
    stage_name: String,
    array: BufferArray,
    channel_names: Vec<&'static str>,
    /// For each channel, the levels of the latest buffer that had a valid line.
    latest: Vec<ChannelLevels>,
    /// For each channel, the levels of all the buffers so far.
    total: Vec<ChannelLevels>,
}

impl Levels {
    /// The levels of each delivered `levels` stage of `stream`. The stage named `result` comes first.
    pub fn of_each_stage(stream: &Stream) -> Vec<Levels> {
        let mut all = Vec::new();
        for (index, stage) in stream.facts().results().enumerate() {
            if is_levels(stage) {
                all.push(Levels::new(stage, BufferArray::Result(index)));
            }
        }
        all.sort_by_key(|levels| levels.stage_name != PROCESS_STAGE);
        all
    }

    fn new(stage: &Stage, array: BufferArray) -> Levels {
        let channels = &stage.shape.axes[0];
        let names = (0..channels.len).map(|index| channel_name(channels, index).unwrap_or("?"));
        Levels {
            stage_name: stage.name.clone(),
            array,
            channel_names: names.collect(),
            latest: vec![ChannelLevels::EMPTY; channels.len],
            total: vec![ChannelLevels::EMPTY; channels.len],
        }
    }

    pub fn stage_name(&self) -> &str {
        &self.stage_name
    }

    /// Adds a buffer's levels, unless it was torn.
    pub fn add(&mut self, buffer: &Buffer) -> Result<()> {
        let mut result = vec![[0.0; LEVELS]; self.total.len()];
        let verdict = buffer.read_bytes(self.array, 0, as_room(result.as_flattened_mut()))?;
        if verdict == Verdict::Torn {
            return Ok(());
        }
        for (channel, channel_result) in result.into_iter().enumerate() {
            let levels = ChannelLevels::from_result(channel_result);
            self.total[channel].add(levels);
            if levels.samples > 0 {
                self.latest[channel] = levels;
            }
        }
        Ok(())
    }

    /// The latest buffer's levels and the run's clipping, for the live line.
    pub fn live_text(&self) -> String {
        if self.latest.len() > MOST_CHANNELS_SHOWN_APART {
            self.live_text_of_all_channels()
        } else {
            self.live_text_of_each_channel()
        }
    }

    /// The levels of all channels together, and the names of those that have clipped.
    fn live_text_of_all_channels(&self) -> String {
        let mut latest = ChannelLevels::EMPTY;
        for &levels in &self.latest {
            latest.add(levels);
        }
        let mut clipped = 0;
        let mut clipped_names = Vec::new();
        for (&name, levels) in self.channel_names.iter().zip(&self.total) {
            if levels.clipped > 0 {
                clipped += levels.clipped;
                clipped_names.push(name);
            }
        }
        let mut text = format!(
            "; {} channels {} to {}, rms {:.1}, {clipped} clipped",
            self.latest.len(),
            latest.min,
            latest.max,
            latest.rms()
        );
        if clipped > 0 {
            text += &format!(" in {}", clipped_names.join(" "));
        }
        text
    }

    fn live_text_of_each_channel(&self) -> String {
        let mut text = String::new();
        for (channel, latest) in self.latest.iter().enumerate() {
            text += &format!(
                "; {} {} to {}, rms {:.1}, {} clipped",
                self.channel_names[channel],
                latest.min,
                latest.max,
                latest.rms(),
                self.total[channel].clipped
            );
        }
        text
    }

    /// A line for each channel, over the whole run.
    pub fn summary(&self) -> String {
        let mut text = String::new();
        for (name, levels) in self.channel_names.iter().zip(&self.total) {
            text += &format!("\nchannel {name}: {}", levels.describe());
        }
        text
    }

    /// An object for each channel, over the whole run.
    pub fn to_json(&self) -> Value {
        self.total
            .iter()
            .copied()
            .map(ChannelLevels::to_json)
            .collect()
    }
}

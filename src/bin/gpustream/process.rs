//! What a stream's results are, and how they are laid out.

use gpustream::internal::{Result, Stream};

use crate::readings::Readings;

/// The digitizer's names for its channels.
pub const CHANNEL_NAMES: [&str; 2] = ["A", "B"];

/// The positions within one channel's levels, as in the `GPUSTREAM_LEVEL_` constants of the header.
pub mod level {
    pub const MIN: usize = 0;
    pub const MAX: usize = 1;
    pub const MEAN: usize = 2;
    pub const RMS: usize = 3;
    pub const CLIPPED: usize = 4;
    pub const BEYOND: usize = 5;
    pub const SAMPLES: usize = 6;
    pub const SUM: usize = 7;
    pub const SQUARES_HIGH: usize = 8;
    pub const SQUARES_LOW: usize = 9;
}

/// What a spectrum gives for each bin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SpectrumOutput {
    Decibels,
    Magnitude,
    Complex,
    U8,
}

/// The result that comes with each buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Process {
    None,
    Levels,
    Average,
    Spectrum {
        output: SpectrumOutput,
        first_bin: u64,
    },
}

impl Process {
    /// Asks `stream` which result it makes.
    pub fn of(stream: &Stream) -> Result<Process> {
        let readings = Readings::take(stream, &["process", "spectrum_output", "first_bin"])?;
        let output = match readings.text("spectrum_output").as_str() {
            "magnitude" => SpectrumOutput::Magnitude,
            "complex" => SpectrumOutput::Complex,
            "u8" => SpectrumOutput::U8,
            _ => SpectrumOutput::Decibels,
        };
        let first_bin = readings.count("first_bin");
        Ok(match readings.text("process").as_str() {
            "levels" => Process::Levels,
            "average" => Process::Average,
            "spectrum" => Process::Spectrum { output, first_bin },
            _ => Process::None,
        })
    }
}

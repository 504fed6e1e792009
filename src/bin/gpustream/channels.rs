//! The names of the channels, and the layout of their levels in a result.

use gpustream::internal::{Axis, Geometry, Stage};

use crate::axes::{CHANNEL, position};

/// The names of the channels, in the order in which a buffer has them.
const CHANNEL_NAMES: [&str; Geometry::MAX_CHANNELS] = ["A", "B", "C", "D", "E", "F", "G", "H"];

/// The name of the channel that has this index along `axis`. It is `None` if that element is none of the stream's channels.
pub fn channel_name(axis: &Axis, index: usize) -> Option<&'static str> {
    let channel = position(axis, index);
    if axis.name != CHANNEL || channel < 0.0 || channel.fract() != 0.0 {
        return None;
    }
    CHANNEL_NAMES.get(channel as usize).copied()
}

/// Whether the result of `stage` has the levels of each channel.
pub fn is_levels(stage: &Stage) -> bool {
    stage.kind.name == "levels"
}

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

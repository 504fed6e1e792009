//! The names of the channels, and the layout of their levels in a result.

use gpustream::internal::Geometry;

/// The names of the channels, in the order in which a buffer has them.
pub const CHANNEL_NAMES: [&str; Geometry::MAX_CHANNELS] = ["A", "B", "C", "D", "E", "F", "G", "H"];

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

//! `levels`: the extremes, the mean, the RMS and some counts of each channel's samples.

mod gpu;
mod host;
mod plan;

pub use plan::{KIND, LEVELS, LevelLimits};

//! `process=levels`: the extremes, the mean, the RMS and some counts of each channel's samples.

mod gpu;
mod host;
mod plan;

pub use gpu::{CODE, GpuLevels, KERNELS};
pub use host::HostLevels;
pub use plan::{LEVELS, LevelLimits, shape};

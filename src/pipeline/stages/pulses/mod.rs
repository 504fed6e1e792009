//! `pulses`: the time, the height, the area and the width of each run of samples beyond a threshold.

mod gpu;
mod gpu_edges;
mod gpu_measure;
mod gpu_signal;
mod host;
mod plan;

pub use plan::KIND;

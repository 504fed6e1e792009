//! `kclock`: resamples each sweep at even steps of its own clock's phase.

mod gpu;
mod gpu_grid;
mod gpu_phases;
mod gpu_resample;
mod host;
mod host_grid;
mod plan;

pub use plan::KIND;

//! `psd`: the power spectral density of each record, by Welch's method.

mod gpu;
mod gpu_slabs;
mod host;
mod plan;

pub use plan::KIND;

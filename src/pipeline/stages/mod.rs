//! The kinds of stage. In each folder, `plan.rs` checks the settings and gives the result's shape, `host.rs` does the
//! work on the host, and `gpu.rs` generates the kernels for CUDA and OpenCL.

mod average;
mod convert;
mod demodulate;
mod doppler;
mod fft;
mod filter;
mod histogram;
mod kclock;
mod kernel;
mod levels;
mod psd;
mod pulses;
mod reduce;
mod select;
mod spectrum;
mod table;

pub use levels::{LEVELS, LevelLimits};
pub use select::CopyElements;
pub use table::KINDS;

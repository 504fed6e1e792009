//! `filter`: a convolution along the samples of each record. `demodulate` builds on the same work.

mod convolution;
mod gpu;
mod gpu_direct;
mod gpu_fft;
mod host;
mod plan;
mod taps;

pub use convolution::{Convolution, Weights};
pub use plan::KIND;
pub use taps::read_taps;

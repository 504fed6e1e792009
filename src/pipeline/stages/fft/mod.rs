//! `fft`: the complex FFT along any axis.

mod gpu;
mod host;
mod plan;

pub use plan::KIND;

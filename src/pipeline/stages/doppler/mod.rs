//! `doppler`: the mean step of the phase from each element to the next.

mod gpu;
mod host;
mod plan;

pub use plan::KIND;

//! `histogram`: how many elements lie in each of some equal ranges.

mod gpu;
mod host;
mod plan;

pub use plan::KIND;

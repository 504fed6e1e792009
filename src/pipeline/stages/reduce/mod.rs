//! `reduce`: a sum, a mean, an extreme or a variance over some axes, and over blocks of buffers.

mod gpu;
mod host;
mod plan;

pub use gpu::Sums;
pub use plan::{KIND, Reduce, Statistic};

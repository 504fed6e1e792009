//! `reduce`: a sum, a mean, an extreme or a variance over some axes, and over blocks of buffers.

mod gpu;
mod gpu_sums;
mod host;
mod host_reduction;
mod host_rows;
mod host_tiles;
mod host_totals;
mod plan;

pub use gpu::Sums;
pub use gpu_sums::{SumWriter, add_sums};
pub use host_reduction::Reduction;
pub use host_totals::{Sum, Term};
pub use plan::{KIND, Reduce, Statistic};

//! `process=average`: the mean record of each line, or of a block of buffers.
//!
//! The spectrum also uses this code, for a background that is the mean record of each line.

mod gpu;
mod host;
mod plan;

pub use gpu::{CODE, GpuAverage, KERNELS};
pub use host::{HostBufferAverage, HostLineAverage, STRIP, line_means};
pub use plan::{check, shape};

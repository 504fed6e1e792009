//! What all kinds of processing share on CUDA and OpenCL: loading kernels, and running them in launches of bounded time.

mod launcher;
mod processor;
mod programs;
mod stage;

pub use launcher::{GROUPS_PER_UNIT, LaunchMode, Launcher, THREADS, count_arg};
pub use processor::GpuProcessor;
pub use programs::Programs;
pub(super) use programs::include_code;
pub use stage::GpuStage;

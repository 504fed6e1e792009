//! Runs the steps of a plan for each buffer.
//!
//! An `ExecutorFactory` makes an [`Executor`] for each calibration. The [`PipelineRunner`] hands each intact buffer to
//! the pipeline's thread, which gives it to the present executor.

mod calibrator;
mod executor;
mod gpu_executor;
mod gpu_factory;
mod host_executor;
mod kernel_report;
mod launcher;
mod omission_counts;
mod open;
mod runner;
mod status;
mod step_memory;
mod submitter;

pub use calibrator::Calibrator;
pub use executor::Executor;
pub use kernel_report::describe_kernels;
pub use open::{check_room_for_results, open_executor, open_runner};
pub use runner::PipelineRunner;
pub use status::PipelineStatus;
pub use submitter::BufferToProcess;

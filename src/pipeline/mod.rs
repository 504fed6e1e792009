//! The stages that make each buffer's results, alike on every device.
//!
//! Each part imports only from those below it:
//!
//! - `execution` runs the steps of a plan for each buffer, on a thread of its own.
//! - `plan` turns the settings into steps, before anything is allocated.
//! - `stages` has a folder for each kind of stage, and `operation.rs` says what a kind provides.
//! - `host` and `gpu` hold what the kinds share on each type of device, and `calibration` makes a spectrum's tables.
//! - `arrays` describes what a step reads and writes.

mod arrays;
mod calibration;
mod execution;
mod gpu;
mod host;
mod job;
mod operation;
mod plan;
mod stages;

pub use arrays::{Axis, Element, Shape, Unit};
pub use execution::{
    BufferToProcess, Calibrator, Executor, PipelineRunner, PipelineStatus, check_room_for_results,
    describe_kernels, open_executor, open_runner,
};
pub use job::{BlockCoverage, Job};
pub use plan::{ARRAY_FACTS, AXIS_FACTS, Plan, Stage, make_plan, revise_plan, stage_fact};
pub use stages::{KINDS, LEVELS};

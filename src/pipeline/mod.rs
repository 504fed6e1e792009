//! Built-in processing, which gives one result for each buffer and works alike on every device.
//!
//! A [`Plan`] is made from the settings before anything is allocated. [`open`] makes a [`Processor`] for the plan, which
//! then takes one [`Job`] for each buffer. Each kind of processing has a folder in `stages`. The folders `host` and `gpu`
//! hold what the kinds share on each type of device, and `calibration` makes the tables of a spectrum.

mod calibration;
mod gpu;
mod host;
mod job;
mod kernel_report;
mod open;
mod plan;
mod processor;
mod runner;
mod shape;
mod stages;
mod status;

pub use calibration::Tables;
pub use job::Job;
pub use kernel_report::describe_kernels;
pub use open::open;
pub use plan::Plan;
pub use processor::Processor;
pub use runner::{BufferInput, PipelineRunner};
pub use shape::{Element, Shape};
pub use stages::levels::LEVELS;
pub use status::PipelineStatus;

//! `gpustream run`: streams, takes every buffer, and reports.

mod consumer;
mod levels;
mod live_line;
mod losses;
mod standard_input;
mod subcommand;
mod summary;

pub use subcommand::{command, run};

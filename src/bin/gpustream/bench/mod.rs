//! `gpustream bench`: what this machine can do, and the buffers and the ring that a rate needs on it.

mod kernels;
mod modes;
mod resizing;
mod sizes;
mod subcommand;
mod trial;
mod warnings;

pub use subcommand::{command, run};

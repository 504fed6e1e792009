//! NVIDIA GPUs through the CUDA driver, in the primary context, in the application's, or in one of our own.

mod backend;
mod check;
mod context;
mod copies;
mod discover;
mod driver;
mod events;
mod graph;
mod kernels;
mod nvrtc;
mod other_contexts;
mod registration;
mod step_arguments;
mod word_waits;

pub use backend::{open_in_context, open_in_own_context, open_primary};
pub use discover::list;

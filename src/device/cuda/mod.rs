//! NVIDIA GPUs through the CUDA driver, in the primary context or in the application's own.

mod backend;
mod check;
mod context;
mod copies;
mod discover;
mod driver;
mod graph;
mod kernels;
mod nvrtc;

pub use backend::{open_in_context, open_primary};
pub use discover::list;

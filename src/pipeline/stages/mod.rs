//! The kinds of processing. In each folder, `plan.rs` checks the settings and gives the result's shape, `host.rs` does
//! the work on the host, and `gpu.rs` launches the kernels of `kernels.cl` on CUDA and OpenCL.

pub mod average;
pub mod levels;
pub mod spectrum;

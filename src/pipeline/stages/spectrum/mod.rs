//! `spectrum`: each record has its background taken off, and is then resampled, weighted and transformed.

mod gpu;
mod gpu_background;
mod gpu_fused;
mod gpu_records;
mod gpu_registers;
mod host;
mod host_background;
mod host_steps;
#[cfg(target_arch = "x86_64")]
mod linear_avx2;
mod plan;

pub use plan::KIND;

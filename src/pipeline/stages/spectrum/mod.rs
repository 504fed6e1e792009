//! `process=spectrum`: each record has its background taken off, and is then resampled, weighted and transformed.

mod gpu;
mod gpu_kernels;
mod gpu_tables;
mod host;
mod host_steps;
#[cfg(target_arch = "x86_64")]
mod linear_avx2;
mod plan;

pub use gpu::GpuSpectrum;
pub use gpu_kernels::{FUSED_KERNEL, GENERAL_CODE, GENERAL_KERNEL, PLAIN_KERNEL, TUNED_PROGRAMS};
pub use host::HostSpectrum;
pub use plan::Transform;

//! Placeholder.
pub trait GpuOperation {}

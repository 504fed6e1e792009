//! Placeholder.
impl crate::pipeline::gpu::GpuOperation for super::plan::Levels {}

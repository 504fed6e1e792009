//! Placeholder.
/// Placeholder.
pub fn describe_kernels(_: &std::sync::Arc<crate::device::Device>) -> crate::error::Result<String> {
    Ok(String::new())
}

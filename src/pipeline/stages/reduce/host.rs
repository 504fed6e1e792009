//! Placeholder.
impl crate::pipeline::host::HostOperation for super::plan::Reduce {
    fn on_host(
        &self,
        _: &crate::pipeline::arrays::StepArrays,
        _: usize,
    ) -> crate::error::Result<Box<dyn crate::pipeline::host::HostStage>> {
        crate::error::bail!(Internal, "not written yet")
    }
}

//! The host has no compiler, and so refuses a user's kernel.

use super::plan::UserKernel;
use crate::error::{Result, bail};
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::host::{HostOperation, HostStage};

impl HostOperation for UserKernel {
    fn on_host(&self, _arrays: &StepArrays, _threads: usize) -> Result<Box<dyn HostStage>> {
        bail!(
            NoDevice,
            "a kernel cannot run on the host; use device=cuda, or device=opencl, which also runs on a CPU with a \
             driver such as PoCL"
        )
    }
}

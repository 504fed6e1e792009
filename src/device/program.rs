//! Programs and their kernels.

use std::ffi::CStr;
use std::sync::Arc;

use super::{Code, Device, KernelFacts};
use crate::error::Result;

/// A kernel. It can be launched for as long as its program lives.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub(super) raw: u64,
    /// The threads in each of its groups.
    pub threads: usize,
    /// What the device says of it.
    pub facts: KernelFacts,
}

/// Kernels that were compiled together.
pub struct Program {
    device: Arc<Device>,
    raw: u64,
    kernels: Vec<u64>,
}

impl Program {
    /// Compiles or loads it.
    pub fn load(device: &Arc<Device>, code: &Code) -> Result<Program> {
        Ok(Program {
            device: device.clone(),
            raw: device.backend.load(code)?,
            kernels: Vec::new(),
        })
    }

    /// The kernel `name`, unless the device cannot run it in groups of so many `threads`.
    pub fn kernel(&mut self, name: &CStr, threads: usize) -> Result<Option<Kernel>> {
        let found = self.device.backend.kernel(self.raw, name, threads)?;
        self.kernels.extend(found.map(|kernel| kernel.0));
        Ok(found.map(|(raw, facts)| Kernel {
            raw,
            threads,
            facts,
        }))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if self.device.settle() {
            self.device.backend.unload(self.raw, &self.kernels);
        }
    }
}

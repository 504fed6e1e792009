//! Includes the kernels' code in the library, and keeps it loaded on a device.

use std::sync::Arc;

use crate::device::{Code, Device, Program};
use crate::error::Result;

/// The [`Code`] of the `kernels.cl` beside the calling file. `ptx` and `define` must be as `PROGRAMS` in `build.rs` has them.
macro_rules! include_code {
    (ptx: $ptx:literal, define: $define:literal, registers: $registers:literal) => {
        $crate::device::Code {
            source: concat!(include_str!("../common.h"), include_str!("kernels.cl")),
            define: $define,
            registers: $registers,
            ptx: concat!(
                include_str!(concat!(env!("OUT_DIR"), "/", $ptx, ".ptx")),
                "\0"
            ),
        }
    };
}
pub(crate) use include_code;

/// The programs that one processor has loaded. They are unloaded together, after the processor's memory is freed.
pub struct Programs {
    loaded: Vec<Program>,
    device: Arc<Device>,
}

impl Programs {
    /// Starts with no program loaded.
    pub fn new(device: &Arc<Device>) -> Programs {
        Programs {
            loaded: Vec::new(),
            device: device.clone(),
        }
    }

    /// Compiles or loads `code`, and keeps the program.
    pub fn load(&mut self, code: &Code) -> Result<&mut Program> {
        let index = self.loaded.len();
        self.loaded.push(self.device.load(code)?);
        Ok(&mut self.loaded[index])
    }
}

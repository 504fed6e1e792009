//! Describes what the kernels of the usual settings need of a device.

use std::sync::Arc;

use super::gpu_factory::{code_for, generate};
use crate::codegen::KERNEL_NAME;
use crate::device::Device;
use crate::error::Result;
use crate::pipeline::plan::make_plan;
use crate::protocol::KnownSamples;
use crate::settings::{Key, Settings};

/// A line for each kernel of each `process`, with its registers and its scratch memory on this device.
pub fn describe_kernels(device: &Arc<Device>) -> Result<String> {
    let mut text = String::new();
    for process in ["levels", "average", "spectrum"] {
        let mut settings = Settings::default();
        settings.set_key(Key::Process, process)?;
        let plan = make_plan(&mut settings, KnownSamples::default())?;
        for step in plan.iter().flat_map(|plan| plan.steps()) {
            for kernel in generate(step, device.info())?.0 {
                let code = code_for(&kernel.body, device.info(), None);
                let facts = device.compile(&code, KERNEL_NAME)?.facts();
                let title = format!("{process}: {}", kernel.name);
                let registers = facts.registers.map(|count| format!("{count} registers, ")).unwrap_or_default();
                text += &format!("  {title:<21}{registers}{} bytes of scratch\n", facts.scratch);
            }
        }
    }
    Ok(text)
}

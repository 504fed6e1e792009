//! Describes what each kernel needs of a device.

use std::ffi::CStr;
use std::sync::Arc;

use super::gpu::THREADS;
use super::stages::{average, levels, spectrum};
use crate::device::{Code, Device, Kernel};
use crate::error::Result;

/// A line for each kernel, with its registers and its scratch memory on this device.
pub fn describe_kernels(device: &Arc<Device>) -> Result<String> {
    let mut text = String::new();
    let mut add_program =
        |code: &Code, names: &[&CStr], threads: usize, fft_len: &str| -> Result<()> {
            let mut program = device.load(code)?;
            for name in names {
                let title = format!("{} {fft_len}", name.to_string_lossy());
                let needs = describe_needs(program.kernel(name, threads)?);
                text += &format!("  {title:<21}{needs}\n");
            }
            Ok(())
        };
    add_program(&levels::CODE, &levels::KERNELS, THREADS, "")?;
    add_program(&average::CODE, &average::KERNELS, THREADS, "")?;
    add_program(
        &spectrum::GENERAL_CODE,
        &[spectrum::GENERAL_KERNEL],
        THREADS,
        "",
    )?;
    for tuned in &spectrum::TUNED_PROGRAMS {
        let names = [spectrum::FUSED_KERNEL, spectrum::PLAIN_KERNEL];
        add_program(
            &tuned.code,
            &names,
            tuned.threads(),
            &tuned.fft_len.to_string(),
        )?;
    }
    Ok(text)
}

fn describe_needs(kernel: Option<Kernel>) -> String {
    let Some(kernel) = kernel else {
        return "too large for this device".into();
    };
    let scratch = kernel.facts().scratch;
    match kernel.facts().registers {
        Some(registers) => format!("{registers} registers, {scratch} bytes of scratch"),
        None => format!("{scratch} bytes of scratch"),
    }
}

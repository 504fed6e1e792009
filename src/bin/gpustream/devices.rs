//! `gpustream devices`: lists the devices, and what their kernels need.

use std::process::ExitCode;

use clap::Command;
use gpustream::internal::{
    DeviceSettings, Result, Settings, describe_all, describe_kernels, open_device,
};

use crate::output::print_line;

pub fn command() -> Command {
    Command::new("devices")
        .about("Lists the devices and what their kernels need, and says why a kind has none")
}

/// The name, such as `cuda:0`, that a line of the list begins with, if the line is about a GPU.
fn gpu_name(line: &str) -> Option<&str> {
    let first_word = line.split(' ').next()?;
    first_word.contains(':').then_some(first_word)
}

fn describe_kernels_of(device_name: &str) -> Result<String> {
    let mut settings = Settings::default();
    settings.set("device", device_name)?;
    let device = open_device(&DeviceSettings::new(&settings))?;
    describe_kernels(&device)
}

pub fn run() -> ExitCode {
    for line in describe_all().lines() {
        print_line(line);
        if let Some(name) = gpu_name(line) {
            match describe_kernels_of(name) {
                Ok(kernels) => print_line(&kernels),
                Err(failure) => print_line(&format!("  no kernels: {failure}")),
            }
        }
    }
    ExitCode::SUCCESS
}

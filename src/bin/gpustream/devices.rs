//! `gpustream devices`: lists the devices with what their kernels need, and the cards with their routes.

use std::process::ExitCode;
use std::sync::Arc;

use clap::{ArgMatches, Command};
use gpustream::internal::{
    Device, DeviceSettings, Result, Settings, describe_all, describe_kernels, open_device,
};

use crate::cards::print_cards;
use crate::options;
use crate::output::print_line;

pub fn command() -> Command {
    let command = Command::new("devices").about(
        "Lists the devices and what their kernels need, and the cards and their routes. It says why a kind has none",
    );
    let names_vendor_library = |key: &str| {
        key.starts_with("adq") && (key.ends_with("_library") || key.ends_with("_gdrcopy"))
    };
    options::with_settings(command, names_vendor_library)
}

/// The name, such as `cuda:0`, that a line of the list begins with, if the line is about a GPU.
fn gpu_name(line: &str) -> Option<&str> {
    let first_word = line.split(' ').next()?;
    first_word.contains(':').then_some(first_word)
}

fn open_named(device_name: &str) -> Result<Arc<Device>> {
    let mut settings = Settings::default();
    settings.set("device", device_name)?;
    open_device(&DeviceSettings::new(&settings))
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let settings = options::settings(matches)?;
    let mut gpus = Vec::new();
    for line in describe_all().lines() {
        print_line(line);
        let Some(name) = gpu_name(line) else {
            continue;
        };
        let opened = open_named(name);
        gpus.extend(opened.clone().ok());
        match opened.and_then(|gpu| describe_kernels(&gpu)) {
            Ok(kernels) => print_line(&kernels),
            Err(failure) => print_line(&format!("  no kernels: {failure}")),
        }
    }
    print_cards(&settings, &gpus);
    Ok(ExitCode::SUCCESS)
}

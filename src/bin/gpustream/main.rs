//! The `gpustream` command.

mod bench;
mod check;
mod options;
mod picture;
mod recordings;
mod run;

use std::io::Write;
use std::process::ExitCode;

use clap::Command;
use gpustream::internal::{Result, Settings, describe_all, describe_kernels, open_device, version};

/// Prints to standard output. A reader that has gone, such as `head`, is no reason to panic.
fn say(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
}

/// Prints to standard error.
fn tell(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

fn devices() -> ExitCode {
    for line in describe_all().lines() {
        say(line);
        if let Some(name) = line.split(' ').next().filter(|name| name.contains(':')) {
            let mut settings = Settings::default();
            let kernels = settings.set("device", name).and_then(|()| describe_kernels(&open_device(&settings)?));
            say(&kernels.unwrap_or_else(|failure| format!("  no kernels: {failure}")));
        }
    }
    ExitCode::SUCCESS
}

fn main() -> ExitCode {
    let matches = Command::new("gpustream")
        .about("Streams digitizer records into GPU memory, and tells the truth about every buffer")
        .version(version())
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(run::command())
        .subcommand(
            Command::new("devices")
                .about("Lists the devices and what their kernels need, and says why a kind has none"),
        )
        .subcommand(check::command())
        .subcommand(bench::command())
        .subcommands(recordings::commands())
        .get_matches();
    let outcome: Result<ExitCode> = match matches.subcommand() {
        Some(("run", matches)) => run::run(matches),
        Some(("check", matches)) => check::run(matches),
        Some(("bench", matches)) => bench::run(matches),
        Some(("info", matches)) => recordings::info(matches),
        Some(("recover", matches)) => recordings::recover(matches),
        _ => Ok(devices()),
    };
    outcome.unwrap_or_else(|failure| {
        tell(&format!("gpustream: {failure}"));
        ExitCode::FAILURE
    })
}

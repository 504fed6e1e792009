//! The `gpustream` command.

mod bench;
mod check;
mod interrupt;
mod levels;
mod options;
mod picture;
mod recordings;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{ArgMatches, Command};
use gpustream::internal::{
    DeviceSettings, Result, Settings, describe_all, describe_kernels, open_device, version,
};

/// The first failure to write to standard output. It fails the command once that has done its work.
static OUTPUT_FAILURE: OnceLock<io::Error> = OnceLock::new();

/// Keeps the failure of a write to standard output. A reader that has gone, such as `head`, is no failure.
fn note_output(written: io::Result<()>) {
    if let Err(cause) = written
        && cause.kind() != io::ErrorKind::BrokenPipe
    {
        OUTPUT_FAILURE.get_or_init(|| cause);
    }
}

/// Prints to standard output.
fn say(text: &str) {
    note_output(writeln!(io::stdout(), "{}", text.trim_end()));
}

/// Prints to standard error.
fn tell(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

fn devices() -> ExitCode {
    for line in describe_all().lines() {
        say(line);
        if let Some(name) = line.split(' ').next().filter(|name| name.contains(':')) {
            let mut settings = Settings::default();
            let kernels = settings
                .set("device", name)
                .and_then(|()| describe_kernels(&open_device(&DeviceSettings::new(&settings))?));
            say(&kernels.unwrap_or_else(|failure| format!("  no kernels: {failure}")));
        }
    }
    ExitCode::SUCCESS
}

fn command() -> Command {
    Command::new("gpustream")
        .about("Streams digitizer records into GPU memory, and tells the truth about every buffer")
        .version(version())
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(run::command())
        .subcommand(
            Command::new("devices").about(
                "Lists the devices and what their kernels need, and says why a kind has none",
            ),
        )
        .subcommand(check::command())
        .subcommand(bench::command())
        .subcommands(recordings::commands())
}

fn run_subcommand(matches: &ArgMatches) -> ExitCode {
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

fn main() -> ExitCode {
    let status = match command().try_get_matches() {
        Ok(matches) => run_subcommand(&matches),
        Err(misuse) if misuse.use_stderr() => misuse.exit(),
        Err(help_or_version) => {
            note_output(help_or_version.print());
            ExitCode::SUCCESS
        }
    };
    note_output(io::stdout().flush());
    let Some(cause) = OUTPUT_FAILURE.get() else {
        return status;
    };
    tell(&format!(
        "gpustream: cannot write to standard output ({cause}); make room, or send it elsewhere"
    ));
    if status == ExitCode::SUCCESS {
        ExitCode::FAILURE
    } else {
        status
    }
}

//! The `gpustream` command.

mod check;
mod options;
mod run;

use std::io::Write;
use std::process::ExitCode;

use clap::Command;
use gpustream::internal::{Result, describe_all, version};

/// Prints to standard output. A reader that has gone, such as `head`, is no reason to panic.
fn say(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
}

/// Prints to standard error.
fn tell(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

fn main() -> ExitCode {
    let matches = Command::new("gpustream")
        .about("Streams digitizer records into GPU memory, and tells the truth about every buffer")
        .version(version())
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(run::command())
        .subcommand(Command::new("devices").about("Lists the devices, and says why a kind has none"))
        .subcommand(check::command())
        .get_matches();
    let outcome: Result<ExitCode> = match matches.subcommand() {
        Some(("run", matches)) => run::run(matches),
        Some(("check", matches)) => check::run(matches),
        _ => {
            say(&describe_all());
            Ok(ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|failure| {
        tell(&format!("gpustream: {failure}"));
        ExitCode::FAILURE
    })
}

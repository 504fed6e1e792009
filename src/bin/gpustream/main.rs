//! The `gpustream` command.

mod axes;
mod bench;
mod calibrate;
mod cards;
mod channels;
mod check;
mod devices;
mod hardware_queues;
mod interrupt;
mod options;
mod output;
mod picture;
mod readings;
mod recordings;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgMatches, Command};
use gpustream::internal::{Result, version};

fn command() -> Command {
    Command::new("gpustream")
        .about("Streams digitizer records into GPU memory, and tells the truth about every buffer")
        .version(version())
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(run::command())
        .subcommand(calibrate::command())
        .subcommand(devices::command())
        .subcommand(check::command())
        .subcommand(bench::command())
        .subcommand(recordings::info_command())
        .subcommand(recordings::recover_command())
}

fn run_subcommand(matches: &ArgMatches) -> Result<ExitCode> {
    match matches.subcommand() {
        Some(("run", matches)) => run::run(matches),
        Some(("calibrate", matches)) => calibrate::run(matches),
        Some(("devices", matches)) => devices::run(matches),
        Some(("check", matches)) => check::run(matches),
        Some(("bench", matches)) => bench::run(matches),
        Some(("info", matches)) => recordings::info(matches),
        Some(("recover", matches)) => recordings::recover(matches),
        _ => unreachable!("clap requires one of the subcommands above"),
    }
}

/// Does what the command line asks for, and prints the error if that fails.
fn run_command_line() -> ExitCode {
    let matches = match command().try_get_matches() {
        Ok(matches) => matches,
        Err(misuse) if misuse.use_stderr() => misuse.exit(),
        Err(help_or_version) => {
            output::remember_failure(help_or_version.print());
            return ExitCode::SUCCESS;
        }
    };
    // SAFETY: only the command line has been parsed so far, which starts no thread.
    unsafe { hardware_queues::raise_limit_for(matches.subcommand_name()) };
    match run_subcommand(&matches) {
        Ok(status) => status,
        Err(failure) => {
            output::print_diagnostic(&failure.text);
            ExitCode::FAILURE
        }
    }
}

fn main() -> ExitCode {
    let status = run_command_line();

    output::remember_failure(io::stdout().flush());
    if let Some(cause) = output::first_failure() {
        output::print_diagnostic(&format!(
            "cannot write to standard output ({cause}); make room, or send it elsewhere"
        ));
        if status == ExitCode::SUCCESS {
            return ExitCode::FAILURE;
        }
    }
    status
}

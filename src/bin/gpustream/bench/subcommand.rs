//! The flags of `gpustream bench`, and the choice between its two benchmarks.

use std::process::ExitCode;
use std::time::Duration;

use clap::{Arg, ArgMatches, Command, value_parser};
use gpustream::internal::{Result, Settings};

use super::kernels;
use super::modes::ModeComparison;
use super::sizes::SizeSearch;
use crate::options::{self, switch};
use crate::output::print_line;

/// Keys that begin like this have no flag, since the benchmark sets up its own source and reader, and records nothing.
const PREFIXES_WITHOUT_FLAGS: [&str; 11] = [
    "source",
    "file",
    "adq",
    "external_",
    "sim_",
    "record",
    "buffers",
    "reader",
    "on_overflow",
    "volts_",
    "trigger_",
];

fn has_flag(key: &str) -> bool {
    key == "record_len"
        || !PREFIXES_WITHOUT_FLAGS
            .iter()
            .any(|prefix| key.starts_with(prefix))
}

fn milliseconds_flag(name: &'static str, default: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .value_name("MS")
        .value_parser(value_parser!(u32).range(1..))
        .default_value(default)
        .help(help)
}

fn milliseconds(matches: &ArgMatches, name: &str) -> Duration {
    let value: u32 = *matches.get_one(name).expect("the flag has a default");
    Duration::from_millis(value.into())
}

pub fn command() -> Command {
    const ABOUT: &str = "Measures this machine with the simulator, and finds the least buffer, the ring and the engine_mode for --rate (default 7e9)";
    let trial = milliseconds_flag("trial-ms", "2000", "How long each buffer size is tried.");
    let stall = milliseconds_flag(
        "stall-ms",
        "100",
        "The longest that your program may leave the ring alone.",
    );
    let kernels = switch(
        "kernels",
        "Times each stage alone, and all together, against a plain copy.",
    );
    let json = switch("json", "Prints one JSON object.");
    let command = Command::new("bench")
        .about(ABOUT)
        .args([trial, stall, kernels, json]);
    options::with_settings(command, has_flag)
}

fn time_kernels(settings: Settings, matches: &ArgMatches) -> Result<()> {
    let as_json = matches.get_flag("json");
    match kernels::measure(settings)? {
        Some(timing) if as_json => print_line(&timing.to_json().to_string()),
        Some(timing) => print_line(&timing.to_text()),
        None if as_json => print_line("{}"),
        None => print_line("process=none has no kernels"),
    }
    Ok(())
}

fn search_sizes(settings: Settings, matches: &ArgMatches) -> Result<()> {
    let trial_duration = milliseconds(matches, "trial-ms");
    let stall = milliseconds(matches, "stall-ms");
    let search = SizeSearch::new(settings, trial_duration, stall)?;
    if matches.get_flag("json") {
        let comparison = ModeComparison::run(search, |_| {})?;
        print_line(&comparison.to_json().to_string());
    } else {
        let comparison = ModeComparison::run(search, print_line)?;
        print_line(&comparison.advice());
    }
    Ok(())
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let settings = options::settings(matches)?;
    if matches.get_flag("kernels") {
        time_kernels(settings, matches)?;
    } else {
        search_sizes(settings, matches)?;
    }
    Ok(ExitCode::SUCCESS)
}

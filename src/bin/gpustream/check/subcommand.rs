//! The flags of `gpustream check`, and the beginning and the end of its report.

use std::env::consts::{ARCH, OS};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command};
use gpustream::internal::{Adq7Settings, Result, teledyne, version};

use super::assumptions;
use super::prerequisites;
use super::report::{Report, Step};
use crate::options;
use crate::output::print_line;

const AFTER_HELP: &str = "It streams the card's test pattern on the internal trigger, and provokes one overflow, \
    so close other programs that use the card.\n\n\
    Exit status: 0 all is well, 10 SDK, 11 card, 12 firmware, 13 link, 14 GPU, 15 BAR1, 16 IOMMU, 17 gdrcopy, \
    18 no data came, 19 a setting is advised.";

/// The keys that have a flag although they are not the ADQ7's own.
const GENERAL_KEYS: [&str; 6] = [
    "device",
    "record_len",
    "nof_rec_line",
    "nof_lines_buf",
    "stream_channels",
    "watchdog_ms",
];

/// The ADQ7's keys that have no flag, since the trials choose the trigger and the signal themselves.
const TRIAL_KEYS: [&str; 6] = [
    "adq7_trigger",
    "adq7_edge",
    "adq7_level",
    "adq7_period",
    "adq7_sample_skip",
    "adq7_test_pattern",
];

fn has_flag(key: &str) -> bool {
    if key.starts_with("adq7_") {
        !TRIAL_KEYS.contains(&key)
    } else {
        GENERAL_KEYS.contains(&key)
    }
}

pub fn command() -> Command {
    let sysfs = Arg::new("sysfs")
        .long("sysfs")
        .value_name("DIR")
        .default_value("/sys")
        .help("Where sysfs is mounted.");
    let command = Command::new("check")
        .about("Checks the way from an ADQ7 to the GPU, and prints a report to send us")
        .after_help(AFTER_HELP)
        .arg(sysfs);
    options::with_settings(command, has_flag)
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let sysfs: &String = matches.get_one("sysfs").expect("the flag has a default");
    let mut settings = options::settings(matches)?;
    settings.set("source", "adq7")?;
    teledyne::check_channels(Adq7Settings::new(&settings).channels)?;

    print_line(&format!("gpustream {} on {OS} {ARCH}", version()));
    let mut report = Report::new(&settings);
    match prerequisites::check(&mut report, &settings, sysfs) {
        Some(hardware) => {
            if let Err(failure) = assumptions::check(&mut report, &settings, &hardware) {
                report.failed(Step::Streaming, "streaming", &failure.text);
            }
        }
        None => report.not_tried("assumptions", "they need a card that can stream"),
    }
    Ok(report.conclude())
}

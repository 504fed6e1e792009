//! `gpustream info` and `gpustream recover`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command};
use gpustream::internal::{self, Result, Survey};

use crate::options::switch;
use crate::say;

/// The most gaps that are shown as text.
const SHOWN: usize = 20;

pub fn commands() -> [Command; 2] {
    let file = Arg::new("file").value_name("FILE.npy").required(true);
    [
        Command::new("info")
            .about("Shows a recording's geometry, duration and gaps")
            .args([
                file.clone(),
                switch(
                    "verify",
                    "Checks every buffer's checksum, and fails if one is wrong.",
                ),
                switch(
                    "json",
                    "Prints one JSON object, or one on a line for each part.",
                ),
            ]),
        Command::new("recover")
            .about("Takes in the sound buffers that a crash left beyond a recording's count")
            .arg(file),
    ]
}

/// The .npy file of the recording that the command line names, or those of all its parts.
fn main_files(matches: &ArgMatches) -> Result<Vec<PathBuf>> {
    let named = matches.get_one::<String>("file").map_or("", String::as_str);
    Ok(internal::file_or_parts(&internal::main_file(named)?))
}

/// Whether the recording passed its verification, if it was verified.
fn verified(survey: &Survey) -> Option<bool> {
    let damaged = survey.damaged.as_ref()?;
    Some(
        damaged.is_empty()
            && survey.unindexed == 0
            && survey.absent == 0
            && survey.index_damaged_at.is_none(),
    )
}

fn describe_contents(survey: &Survey) -> Vec<String> {
    let holds = &survey.start.holds;
    let axes = if holds == "results" {
        ""
    } else {
        " (buffer, line, record, sample, channel)"
    };
    let missing = survey.missing;
    let mut lines = vec![
        format!(
            "{}, shape {:?}{axes}",
            holds.replace("both", "samples and results"),
            survey.shape
        ),
        format!(
            "{} buffers over {:.3} s, with {} invalid lines",
            survey.buffers, survey.seconds, survey.invalid_lines
        ),
        format!(
            "missing: {} buffers, {} restarts, {} overflows",
            missing.lost, missing.restarts, missing.overflows
        ),
    ];
    for (buffer, gap) in survey.gaps.iter().take(SHOWN) {
        let place = if *buffer == survey.buffers {
            "at the end".into()
        } else {
            format!("before buffer {buffer}")
        };
        lines.push(format!(
            "  {place}: {} buffers, {} restarts, {} overflows",
            gap.lost, gap.restarts, gap.overflows
        ));
    }
    if survey.gaps.len() > SHOWN {
        lines.push("  and more: see --json, or the index".into());
    }
    if !survey.start.text.is_empty() {
        lines.push(format!("text: {:?}", survey.start.text));
    }
    if let Some(part) = survey.start.part {
        lines.push(format!(
            "it is part {part}{}",
            if survey.continues {
                ", and the next goes on from it"
            } else {
                ""
            }
        ));
    }
    lines
}

fn describe_faults(survey: &Survey) -> Vec<String> {
    let mut lines = Vec::new();
    if survey.cut_short {
        lines.push("it was cut short, so what came after its last buffer is unknown".into());
    }
    if let Some(cause) = &survey.error {
        lines.push(format!("its run failed: {cause:?}"));
    }
    if survey.absent > 0 {
        lines.push(format!(
            "it is truncated: the last {} buffers that were recorded are gone",
            survey.absent
        ));
    }
    if let Some(buffer) = survey.index_damaged_at {
        lines.push(format!(
            "its index is damaged at buffer {buffer}, so the gaps from there on are unknown"
        ));
    } else if survey.unindexed > 0 {
        lines.push(format!(
            "the index lacks its last {} buffers",
            survey.unindexed
        ));
    }
    if survey.recoverable > 0 {
        lines.push(format!(
            "`gpustream recover` would take in {} more buffers",
            survey.recoverable
        ));
    }
    if let Some(damaged) = survey
        .damaged
        .as_ref()
        .filter(|damaged| !damaged.is_empty())
    {
        lines.push(format!("damaged buffers: {damaged:?}"));
    }
    if verified(survey) == Some(true) {
        lines.push("every checksum is right".into());
    }
    lines
}

pub fn info(matches: &ArgMatches) -> Result<ExitCode> {
    let files = main_files(matches)?;
    let mut status = ExitCode::SUCCESS;
    for file in &files {
        let survey = internal::survey(file, matches.get_flag("verify"))?;
        if matches.get_flag("json") {
            say(&serde_json::to_string(&survey).expect("a survey has only text and numbers"));
        } else {
            if files.len() > 1 {
                say(&format!("{}:", file.display()));
            }
            say(&[describe_contents(&survey), describe_faults(&survey)]
                .concat()
                .join("\n"));
        }
        if verified(&survey) == Some(false) {
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

pub fn recover(matches: &ArgMatches) -> Result<ExitCode> {
    let mut before = 0;
    let mut after = 0;
    for file in main_files(matches)? {
        let (counted, recovered) = internal::recover(&file)?;
        before += counted;
        after += recovered;
    }
    say(&match after.checked_sub(before) {
        Some(more) => format!("took in {more} more buffers; it now has {after}"),
        None => format!(
            "the file was truncated: its count went down from {before} to the {after} buffers that it has"
        ),
    });
    Ok(ExitCode::SUCCESS)
}

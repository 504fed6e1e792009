//! `gpustream info` and `gpustream recover`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command};
use gpustream::internal::{self, Result, Survey};

use crate::options::switch;
use crate::output::print_line;

/// The most gaps that are shown as text.
const MAX_GAPS_SHOWN: usize = 20;

fn file_argument() -> Arg {
    Arg::new("file").value_name("FILE.npy").required(true)
}

pub fn info_command() -> Command {
    let verify = switch(
        "verify",
        "Checks every checksum, and fails if one is wrong.",
    );
    let json = switch(
        "json",
        "Prints one JSON object, or one on a line for each part.",
    );
    Command::new("info")
        .about("Shows a recording's geometry, duration and gaps")
        .args([file_argument(), verify, json])
}

pub fn recover_command() -> Command {
    Command::new("recover")
        .about("Takes in the sound buffers that a crash left beyond a recording's count")
        .arg(file_argument())
}

/// The name of the recording that the command line names, or those of all its parts.
fn main_files(matches: &ArgMatches) -> Result<Vec<PathBuf>> {
    let named = matches.get_one::<String>("file").map_or("", String::as_str);
    let main_file = internal::main_file(named)?;
    Ok(internal::file_or_parts(&main_file))
}

/// What `--verify` found.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verification {
    NotRequested,
    Passed,
    Failed,
}

fn verification(survey: &Survey) -> Verification {
    let Some(damaged) = &survey.damaged else {
        return Verification::NotRequested;
    };
    let is_complete =
        survey.unindexed == 0 && survey.absent == 0 && survey.index_damaged_at.is_none();
    let blocks_are_sound = survey.block_arrays.iter().all(|array| array.is_sound());
    if damaged.is_empty() && is_complete && blocks_are_sound {
        Verification::Passed
    } else {
        Verification::Failed
    }
}

/// The line for a recording whose index does not describe its arrays.
fn describe_shape(survey: &Survey) -> String {
    const SAMPLE_AXES: &str = "(buffer, line, record, sample, channel)";
    let shape = &survey.shape;
    match survey.start.holds.as_str() {
        "results" => format!("results, shape {shape:?}"),
        "both" => format!("samples and results, shape {shape:?} {SAMPLE_AXES}"),
        holds => format!("{holds}, shape {shape:?} {SAMPLE_AXES}"),
    }
}

/// A line for each array, and one for each of its axes that does more than count from 0.
fn describe_arrays(survey: &Survey) -> Vec<String> {
    let mut lines = Vec::new();
    for array in &survey.start.arrays {
        let mut line = format!("{}: {}", array.name, array.element);
        if !array.unit.is_empty() {
            line += &format!(" in {}", array.unit);
        }
        let mut blocks = survey.block_arrays.iter();
        let mut shape = match blocks.find(|blocks| blocks.name == array.name) {
            Some(blocks) => vec![blocks.rows],
            None => vec![survey.buffers],
        };
        shape.extend(array.row_shape());
        let mut names = match array.buffers_per_row {
            1 => "buffer".into(),
            buffers => format!("block of {buffers} buffers"),
        };
        for axis in &array.axes {
            names += &format!(", {}", axis.name);
        }
        lines.push(format!("{line}, shape {shape:?} ({names})"));

        for axis in &array.axes {
            if let (Some(start), Some(step)) = (axis.start, axis.step)
                && (start != 0.0 || step != 1.0 || !axis.unit.is_empty())
            {
                let line = format!(
                    "  {}: from {start:?} in steps of {step:?} {}",
                    axis.name, axis.unit
                );
                lines.push(line.trim_end().into());
            }
        }
    }
    lines
}

fn describe_gaps(survey: &Survey) -> Vec<String> {
    let missing = survey.missing;
    let mut lines = vec![format!(
        "missing: {} buffers, {} restarts, {} overflows",
        missing.lost, missing.restarts, missing.overflows
    )];
    for (buffer, gap) in survey.gaps.iter().take(MAX_GAPS_SHOWN) {
        let position = if *buffer == survey.buffers {
            "at the end".into()
        } else {
            format!("before buffer {buffer}")
        };
        lines.push(format!(
            "  {position}: {} buffers, {} restarts, {} overflows",
            gap.lost, gap.restarts, gap.overflows
        ));
    }
    if survey.gaps.len() > MAX_GAPS_SHOWN {
        lines.push("  and more: see --json, or the index".into());
    }
    lines
}

fn describe_contents(survey: &Survey) -> Vec<String> {
    let mut lines = describe_arrays(survey);
    if lines.is_empty() {
        lines.push(describe_shape(survey));
    }
    lines.push(format!(
        "{} buffers over {:.3} s, with {} invalid lines",
        survey.buffers, survey.seconds, survey.invalid_lines
    ));
    lines.extend(describe_gaps(survey));
    for array in &survey.block_arrays {
        if array.partial > 0 {
            lines.push(format!(
                "{}: {} of its {} rows cover only a part of their block; see the index",
                array.name, array.partial, array.rows
            ));
        }
    }
    if !survey.start.text.is_empty() {
        lines.push(format!("text: {:?}", survey.start.text));
    }
    if let Some(part) = survey.start.part {
        let mut line = format!("it is part {part}");
        if survey.continues {
            line += ", and the next goes on from it";
        }
        lines.push(line);
    }
    lines
}

fn describe_faults_of_blocks(survey: &Survey) -> Vec<String> {
    let mut lines = Vec::new();
    for array in &survey.block_arrays {
        let name = &array.name;
        if array.absent > 0 {
            lines.push(format!(
                "{name} is truncated: the last {} rows that were recorded are gone",
                array.absent
            ));
        }
        if array.unindexed > 0 && survey.index_damaged_at.is_none() {
            lines.push(format!(
                "the index lacks the last {} rows of {name}",
                array.unindexed
            ));
        }
        if array.recoverable > 0 {
            lines.push(format!(
                "`gpustream recover` would take in {} more rows of {name}",
                array.recoverable
            ));
        }
        if let Some(damaged) = &array.damaged
            && !damaged.is_empty()
        {
            lines.push(format!("damaged rows of {name}: {damaged:?}"));
        }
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
    if let Some(damaged) = &survey.damaged
        && !damaged.is_empty()
    {
        lines.push(format!("damaged buffers: {damaged:?}"));
    }
    lines.extend(describe_faults_of_blocks(survey));
    if verification(survey) == Verification::Passed {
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
            let json = serde_json::to_string(&survey).expect("a survey has only text and numbers");
            print_line(&json);
        } else {
            if files.len() > 1 {
                print_line(&format!("{}:", file.display()));
            }
            let mut lines = describe_contents(&survey);
            lines.extend(describe_faults(&survey));
            print_line(&lines.join("\n"));
        }
        if verification(&survey) == Verification::Failed {
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

/// A count before and after `recover`, over all parts.
#[derive(Default)]
struct TotalCount {
    before: u64,
    after: u64,
}

/// What `recover` did to the count of these `things`.
fn describe_recovery(things: &str, count: TotalCount) -> String {
    let TotalCount { before, after } = count;
    match after.checked_sub(before) {
        Some(more) => format!("took in {more} more {things}; it now has {after}"),
        None => format!(
            "the file was truncated: its count went down from {before} to the {after} {things} that it has"
        ),
    }
}

pub fn recover(matches: &ArgMatches) -> Result<ExitCode> {
    let mut totals: BTreeMap<Option<String>, TotalCount> = BTreeMap::new();
    for file in main_files(matches)? {
        for recount in internal::recover(&file)? {
            let total = totals.entry(recount.array).or_default();
            total.before += recount.before;
            total.after += recount.after;
        }
    }
    for (array, total) in totals {
        match array {
            Some(name) => print_line(&format!("{name}: {}", describe_recovery("rows", total))),
            None => print_line(&describe_recovery("buffers", total)),
        }
    }
    Ok(ExitCode::SUCCESS)
}

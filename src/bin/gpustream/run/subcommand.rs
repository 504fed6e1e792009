//! The flags of `gpustream run`, and its course from opening the stream to the summary.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Arg, ArgMatches, Command};
use gpustream::internal::{
    Deadline, KINDS, Key, Level, Result, Stream, open_stream, set_log_level,
};
use serde_json::json;

use super::consumer::Consumer;
use super::summary::Summary;
use crate::interrupt;
use crate::options::{self, switch};
use crate::output::print_line;
use crate::picture::{Picture, PngFile};
use crate::readings::Readings;

fn after_help() -> String {
    let kinds: Vec<&str> = KINDS.iter().map(|kind| kind.name).collect();
    format!(
        "Stages compute results from the samples, or from each other. Give each a name and a kind, with --set or in a \
         table [stage.NAME] of the --config file:\n  \
         --set stage.bscan.kind=spectrum --set stage.bscan.background=line\n\
         The kinds are {}. The manual's page keys.md lists the keys of each.\n\n\
         With --source external, the samples come from standard input.\n\n\
         Ctrl-C or SIGTERM stops the stream and finishes its recording. \
         Another, a second or more later, ends the command at once with status 130.",
        kinds.join(", ")
    )
}

fn parse_seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    const CURE: &str = "give 0 or more";
    let seconds: f64 = text.parse().map_err(|_| CURE)?;
    Duration::try_from_secs_f64(seconds).map_err(|_| CURE)
}

pub fn command() -> Command {
    let json = switch(
        "json",
        "Prints one JSON object, with every setting and counter, and nothing else on standard output.",
    );
    let verbose = switch("verbose", "Also says what was chosen, and why.").short('v');
    let image = Arg::new("image").long("image").value_name("FILE.png").help(
        "Draws a recent result at the end: as an image, as traces, or as its history over the run.",
    );
    let show = Arg::new("show")
        .long("show")
        .value_name("NAME")
        .requires("image")
        .help(
            "The stage that --image draws, or samples. The default is the result of --process, or else the first \
             result in alphabetical order, or else the samples.",
        );
    let seconds = Arg::new("seconds")
        .long("seconds")
        .value_name("S")
        .value_parser(parse_seconds)
        .help("Stops after so long.");
    let command = Command::new("run")
        .about("Streams until the source ends or Ctrl-C, and counts every buffer")
        .after_help(after_help())
        .args([json, verbose, image, show, seconds]);
    options::with_settings(command, |_| true)
}

/// What has to succeed before a run can begin.
struct Opened {
    stream: Arc<Stream>,
    picture: Option<Picture>,
}

/// Checks the picture's path, and then opens the stream.
fn open(matches: &ArgMatches) -> Result<Opened> {
    let image_path = matches.get_one::<String>("image");
    let file = image_path.map(|path| PngFile::new(path)).transpose()?;
    let mut settings = options::settings(matches)?;
    // The command runs no kernels in another context, so queuing copies ahead costs it nothing.
    settings.supply(Key::EngineMode, "auto")?;
    let stream = open_stream(settings)?;

    let shown_name = matches.get_one::<String>("show").map(String::as_str);
    let picture = file
        .map(|file| Picture::new(file, &stream, shown_name))
        .transpose()
        .inspect_err(|_| drop(stream.close()))?;
    Ok(Opened { stream, picture })
}

/// Streams until the source ends, a signal comes or `time_limit` is over, and then closes the stream.
///
/// A failure of the run is returned inside the summary, which is printed all the same.
fn stream_to_end(opened: Opened, time_limit: Option<Duration>) -> Result<Summary> {
    let stream = opened.stream;
    let mut consumer = Consumer::new(&stream, opened.picture);

    let began = Instant::now();
    let deadline = time_limit.map_or(Deadline::NEVER, Deadline::after);
    // Each of these steps is taken even if an earlier one has failed. The first failure is the one to report.
    let streamed = consumer.take_all(deadline);
    let stopped = stream.stop();
    let recorded = stream.stop_recording();
    let seconds = began.elapsed().as_secs_f64();
    let readings = Readings::take_all(&stream)?;
    let closed = stream.close();
    let outcome = streamed.and(stopped).and(recorded).and(closed);

    let levels = consumer.finish();
    Ok(Summary {
        readings,
        seconds,
        levels,
        failure: outcome.err(),
    })
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let log_level = if matches.get_flag("verbose") {
        Level::Info
    } else {
        Level::Warning
    };
    set_log_level(log_level as u32);
    interrupt::catch();
    let as_json = matches.get_flag("json");

    let opened = open(matches);
    if as_json && let Err(failure) = &opened {
        print_line(&json!({ "error": failure.text }).to_string());
    }
    let time_limit = matches.get_one::<Duration>("seconds").copied();
    let summary = stream_to_end(opened?, time_limit)?;

    if as_json {
        print_line(&summary.to_json().to_string());
    } else {
        print_line(&summary.to_text());
    }
    match summary.failure {
        Some(failure) => Err(failure),
        None => Ok(ExitCode::SUCCESS),
    }
}

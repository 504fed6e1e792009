//! The flags of `gpustream run`, and its course from opening the stream to the summary.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Arg, ArgMatches, Command};
use gpustream::internal::{Deadline, Level, Result, Stream, open_stream, set_log_level};
use serde_json::json;

use super::consumer::Consumer;
use super::summary::Summary;
use crate::interrupt;
use crate::options::{self, switch};
use crate::output::print_line;
use crate::picture::Picture;
use crate::readings::Readings;

const AFTER_HELP: &str = "With --source external, the samples come from standard input.\n\n\
    Ctrl-C or SIGTERM stops the stream and finishes its recording. \
    Another, a second or more later, ends the command at once with status 130.";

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
    let image = Arg::new("image")
        .long("image")
        .value_name("FILE.png")
        .help("Draws a recent result at the end: a B-scan, or a trace.");
    let seconds = Arg::new("seconds")
        .long("seconds")
        .value_name("S")
        .value_parser(parse_seconds)
        .help("Stops after so long.");
    let command = Command::new("run")
        .about("Streams until the source ends or Ctrl-C, and counts every buffer")
        .after_help(AFTER_HELP)
        .args([json, verbose, image, seconds]);
    options::with_settings(command, |_| true)
}

/// What has to succeed before a run can begin.
struct Opened {
    stream: Arc<Stream>,
    picture: Option<Picture>,
}

/// Checks the picture's path, and then opens the stream.
fn open(matches: &ArgMatches) -> Result<Opened> {
    let picture = match matches.get_one::<String>("image") {
        Some(path) => Some(Picture::new(path)?),
        None => None,
    };
    let stream = open_stream(options::settings(matches)?)?;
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

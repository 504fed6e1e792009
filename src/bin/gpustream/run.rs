//! `gpustream run`: streams, takes every buffer, and reports.

use std::io::Read;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Arg, ArgMatches, Command};
use gpustream::internal::{
    Deadline, Error, Key, Kind, Outcome, REPORTS, ReaderId, Result, SETTINGS, Samples, Stream,
    poll_log, set_log_level,
};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Map, json};

use crate::levels::Levels;
use crate::options::{self, switch};
use crate::picture::Picture;
use crate::{interrupt, say, tell};

const REFRESH: Duration = Duration::from_millis(100);

pub fn command() -> Command {
    let seconds = |text: &str| {
        text.parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .ok_or("give 0 or more")
    };
    let command = Command::new("run")
        .about("Streams until the source ends or Ctrl-C, and counts every buffer")
        .after_help(
            "With --source external, the samples come from standard input.\n\nCtrl-C or SIGTERM stops the stream and finishes \
             its recording. Another, a second or more later, ends the command at once with status 130.",
)
        .arg(switch(
            "json",
            "Prints one JSON object, with every setting and counter, and nothing else on standard output.",
        ))
        .arg(switch("verbose", "Also says what was chosen, and why.").short('v'))
        .arg(
            Arg::new("image")
                .long("image")
                .value_name("FILE.png")
                .help("Draws a recent result at the end: a B-scan, or a trace."),
        )
        .arg(Arg::new("seconds").long("seconds").value_name("S").value_parser(seconds).help("Stops after so long."));
    options::with_settings(command, |_| true)
}

/// Every setting and counter, from one moment.
fn moment(stream: &Stream) -> Result<Map<String, serde_json::Value>> {
    let names: Vec<&str> = SETTINGS
        .iter()
        .map(|setting| setting.name)
        .chain(REPORTS.iter().map(|report| report.name))
        .collect();
    let values = stream
        .get(ReaderId::OWN, &names)?
        .into_iter()
        .map(|value| value.to_json());
    Ok(names.iter().map(|&name| name.into()).zip(values).collect())
}

/// The live line.
struct Display {
    bar: ProgressBar,
    /// When the rate was last worked out, the buffers by then, and the rate.
    measured: (Instant, u64, f64),
    refreshed: Instant,
    /// With `process=levels`, those of the run so far.
    levels: Option<Levels>,
}

fn rate_text(rate: f64) -> String {
    if rate >= 1e9 {
        format!("{:.2} GB/s", rate / 1e9)
    } else {
        format!("{:.1} MB/s", rate / 1e6)
    }
}

impl Display {
    fn new(stream: &Stream) -> Display {
        let (bar, template) = match stream.length {
            Some(length) => (
                ProgressBar::new(length),
                "{bar:20} {percent:>3}% {msg}, {eta} left",
            ),
            None => (ProgressBar::no_length(), "{elapsed_precise} {msg}"),
        };
        bar.set_style(
            ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar()),
        );
        let makes_levels = stream.settings.text(Key::Process) == "levels";
        let levels = makes_levels.then(|| Levels::new(stream.geometry.channels));
        Display {
            bar,
            measured: (Instant::now(), 0, 0.0),
            refreshed: Instant::now(),
            levels,
        }
    }

    fn print_log(&self) {
        while let Some((level, line)) = poll_log() {
            // An error is printed once, at the end.
            if level != gpustream::internal::Level::Error {
                self.bar.suspend(|| tell(&format!("gpustream: {line}")));
            }
        }
    }

    fn refresh(&mut self, stream: &Stream) -> Result<()> {
        if self.refreshed.elapsed() < REFRESH {
            return Ok(());
        }
        self.refreshed = Instant::now();
        self.print_log();
        let names = [
            "buffers_completed",
            "buffers_delivered",
            "buffers_lost",
            "overflows",
            "health",
        ];
        let values = stream.get(ReaderId::OWN, &names)?;
        let [completed, delivered, lost, overflows] =
            [0, 1, 2, 3].map(|at| values[at].int().unwrap_or(0).unsigned_abs());
        let (since, before, rate) = self.measured;
        if since.elapsed() > REFRESH * 5 || rate == 0.0 {
            let rate = (delivered - before) as f64 * stream.geometry.bytes() as f64
                / since.elapsed().as_secs_f64();
            self.measured = (Instant::now(), delivered, rate);
        }
        let health = Some(values[4].to_string())
            .filter(|health| health != "flowing")
            .map(|health| format!(" ({health})"));
        let (rate, health) = (rate_text(self.measured.2), health.unwrap_or_default());
        let levels = self
            .levels
            .as_ref()
            .map(Levels::live_text)
            .unwrap_or_default();
        self.bar.set_message(format!(
            "{rate}, {delivered} buffers, {lost} lost, {overflows} overflows{health}{levels}"
        ));
        self.bar.set_position(completed);
        Ok(())
    }
}

/// Pushes standard input, which is little-endian, until it ends.
fn push_input(stream: &Stream) -> Result<()> {
    let (mut bytes, mut kept) = (vec![0; 1 << 20], 0);
    loop {
        let read = std::io::stdin().read(&mut bytes[kept..]);
        let read = read.map_err(|cause| Error {
            kind: Kind::File,
            text: format!("cannot read standard input ({cause}); pipe raw samples into it"),
        })?;
        let (pairs, odd) = bytes[..kept + read].as_chunks::<2>();
        let samples: Vec<i16> = pairs.iter().map(|&pair| i16::from_le_bytes(pair)).collect();
        if read == 0
            || !matches!(
                stream.push(Samples::Interleaved(&samples), Deadline::NEVER, &mut 0)?,
                Outcome::Got(())
            )
        {
            return Ok(());
        }
        (bytes[0], kept) = (odd.first().copied().unwrap_or(0), odd.len());
    }
}

fn take_all(
    stream: &Arc<Stream>,
    end: Deadline,
    display: &mut Display,
    picture: &mut Option<Picture>,
) -> Result<()> {
    stream.start()?;
    let (failed, failure) = std::sync::mpsc::channel();
    if stream.settings.text(Key::Source) == "external" {
        let stream = stream.clone();
        std::thread::spawn(move || {
            let _ = push_input(&stream).map_err(|cause| failed.send(cause));
            stream.report(false)
        });
    }
    let mut stopped = false;
    loop {
        if !stopped && (end.passed() || interrupt::requested()) {
            // A failure comes again from acquire, after the buffers that are sound.
            let _ = stream.stop();
            stopped = true;
        }
        match stream.acquire(ReaderId::OWN, Deadline::after(REFRESH.min(end.left())))? {
            Outcome::Got(buffer) => {
                picture
                    .iter_mut()
                    .try_for_each(|picture| picture.see(&buffer))?;
                if let Some(levels) = &mut display.levels {
                    levels.add(&buffer)?;
                }
                buffer.release()?;
            }
            Outcome::Timeout => {}
            Outcome::End | Outcome::Cancelled => {
                failure.try_recv().map_or(Ok(()), Err)?;
                return picture.iter().try_for_each(|picture| picture.save(stream));
            }
        }
        display.refresh(stream)?;
    }
}

fn summary(facts: &Map<String, serde_json::Value>) -> String {
    let count = |key: &str| facts[key].as_u64().unwrap_or(0);
    let word = |key: &str| facts[key].as_str().unwrap_or_default();
    let causes = facts
        .keys()
        .filter(|key| key.starts_with("lost_") && count(key) > 0);
    let causes: Vec<String> = causes
        .map(|key| format!("{} {}", count(key), key[5..].replace('_', " ")))
        .collect();
    let recorded = format!(
        "\nrecorded {} buffers to {}, with {} missing",
        count("recorded_buffers"),
        word("record"),
        count("recording_lost")
    );
    let recorded = if word("record").is_empty() {
        ""
    } else {
        &recorded
    };
    format!(
        "{} to {} ({}): {} for {:.2} s\n{} buffers of {} bytes: {} delivered, {} lost{}, {} torn; {} invalid lines; {} overflows{recorded}",
        word("source"),
        word("device"),
        word("device_name"),
        rate_text(facts["bytes_per_second"].as_f64().unwrap_or(0.0)),
        facts["seconds"].as_f64().unwrap_or(0.0),
        count("buffers_completed"),
        count("buffer_bytes"),
        count("buffers_delivered"),
        count("buffers_lost"),
        if causes.is_empty() {
            String::new()
        } else {
            format!(" ({})", causes.join(", "))
        },
        count("buffers_torn"),
        count("invalid_lines"),
        count("overflows"),
    )
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode> {
    set_log_level(if matches.get_flag("verbose") { 3 } else { 2 });
    interrupt::catch();
    let json = matches.get_flag("json");
    let picture = matches
        .get_one::<String>("image")
        .map(|path| Picture::new(path))
        .transpose();
    let opened =
        picture.and_then(|picture| Ok((picture, Stream::open(options::settings(matches)?)?)));
    if let (true, Err(failure)) = (json, &opened) {
        say(&json!({ "error": failure.text }).to_string());
    }
    let (mut picture, stream) = opened?;

    let mut display = Display::new(&stream);
    display.print_log();
    let (began, end) = (
        Instant::now(),
        matches
            .get_one("seconds")
            .map_or(Deadline::NEVER, |&seconds| Deadline::after(seconds)),
    );
    let outcome = take_all(&stream, end, &mut display, &mut picture);
    let outcome = outcome.and(stream.stop()).and(stream.stop_recording());
    let seconds = began.elapsed().as_secs_f64();
    let mut facts = moment(&stream)?;
    let outcome = outcome.and(stream.close());
    display.print_log();
    display.bar.finish_and_clear();

    let bytes = facts["buffers_delivered"].as_f64().unwrap_or(0.0) * stream.geometry.bytes() as f64;
    facts.extend([
        ("seconds".into(), json!(seconds)),
        ("bytes_per_second".into(), json!(bytes / seconds)),
    ]);
    facts.extend(
        outcome
            .as_ref()
            .err()
            .map(|failure| ("error".into(), json!(failure.text))),
    );
    let mut text = summary(&facts);
    if let Some(levels) = &display.levels {
        facts.insert("levels".into(), levels.to_json());
        text += &levels.summary();
    }
    say(&if json { json!(facts).to_string() } else { text });
    outcome.map(|()| ExitCode::SUCCESS)
}

//! `gpustream bench`: what this machine can do, and the buffers and the ring that a rate needs on it.

use std::collections::VecDeque;
use std::process::ExitCode;

use std::time::{Duration, Instant};

use clap::{Arg, ArgMatches, Command, value_parser};
use gpustream::internal::{
    Deadline, DeviceSettings, Event, Job, Key, KnownSamples, Op, Outcome, Plan, Priority, ReaderId,
    Result, Settings, Stream, Usage, now_ns, open_device, open_processor, unused_keys,
};
use serde_json::{Value, json};

use crate::options::{self, switch};
use crate::{say, tell};

/// Enough inputs in turn that no cache holds them.
const INPUTS: usize = 4;
/// The ring of a trial lasts this long, so that only the engine's own lateness loses buffers.
const TRIAL_RING: Duration = Duration::from_millis(50);

pub fn command() -> Command {
    let number = |name: &'static str, default: &'static str| {
        Arg::new(name)
            .long(name)
            .value_parser(value_parser!(u32).range(1..))
            .default_value(default)
    };
    let command = Command::new("bench")
        .about("Measures this machine with the simulator, and finds the least buffer and ring for --rate (default 7e9)")
        .arg(number("trial-ms", "2000").value_name("MS").help("How long each buffer size is tried."))
        .arg(number("stall-ms", "100").value_name("MS").help("The longest that your program may leave the ring alone."))
        .arg(switch("kernels", "Times --process alone, against a plain copy."))
        .arg(switch("json", "Prints one JSON object."));
    let elsewhere = [
        "source",
        "file",
        "adq7_",
        "external_",
        "sim_",
        "record",
        "buffers",
        "reader",
        "on_overflow",
        "volts_",
        "sample_rate",
        "trigger_",
    ];
    options::with_settings(command, |name| {
        name == "record_len" || !elsewhere.iter().any(|start| name.starts_with(start))
    })
}

/// The median time of one piece of work, with several always under way.
fn seconds_each(mut submit: impl FnMut(usize) -> Result<Event>) -> Result<f64> {
    let mut round = || {
        let (began, mut pending, mut count) = (Instant::now(), VecDeque::new(), 0);
        while began.elapsed() < Duration::from_millis(60) {
            pending.push_back(submit(count % INPUTS)?);
            count += 1;
            if pending.len() > 8 {
                pending
                    .pop_front()
                    .map_or(Ok(()), |event: Event| event.wait())?;
            }
        }
        pending
            .iter()
            .try_for_each(Event::wait)
            .map(|()| began.elapsed().as_secs_f64() / count as f64)
    };
    let mut times = (0..5).map(|_| round()).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[2])
}

/// Warns once of the settings that every trial would ignore.
fn warn_of_unused_keys(settings: &Settings) -> Result<()> {
    let mut settings = settings.clone();
    if settings.given(Key::File).is_some() {
        settings.supply(Key::Source, "file")?;
    }
    if let Some(warning) = unused_keys(&settings) {
        tell(&format!("gpustream: {warning}"));
    }
    Ok(())
}

fn kernels(mut settings: Settings) -> Result<(Value, String)> {
    settings.supply(Key::Process, "spectrum")?;
    warn_of_unused_keys(&settings)?;
    let Some(plan) = Plan::new(&mut settings, KnownSamples::default())? else {
        return Ok((json!({}), "process=none has no kernels".into()));
    };
    let (device, geometry) = (
        open_device(&DeviceSettings::new(&settings))?,
        settings.geometry()?,
    );
    let (queue, bytes, records) = (
        device.queue(Priority::Normal)?,
        geometry.bytes(),
        geometry.lines * geometry.records,
    );
    let several = |bytes: usize| {
        (0..INPUTS)
            .map(|_| device.alloc(bytes, Usage::Plain, 0))
            .collect::<Result<Vec<_>>>()
    };
    let (inputs, copies, results) = (
        several(bytes)?,
        several(bytes)?,
        several(plan.shape(geometry).bytes())?,
    );
    let (valid, noise) = (
        device.alloc(geometry.lines * 4, Usage::Plain, 1)?,
        device.pinned(bytes)?,
    );
    for (word, at) in noise.words().iter().zip(1u64..) {
        word.store(
            (at.wrapping_mul(at).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32,
            std::sync::atomic::Ordering::Relaxed,
        );
    }
    inputs.iter().try_for_each(|input| {
        queue
            .submit(&[Op::Upload(input.span(), noise.span())])?
            .wait()
    })?;
    let job = |at: usize| Job {
        samples: inputs[at].span(),
        valid: valid.span(),
        result: results[at].span(),
        records: records as u64,
        continues: false,
    };
    let mut processor = open_processor(&plan, &device, &settings, &queue, job(0))?;

    let work = seconds_each(|at| processor.submit(&queue, job(at)))?;
    let copy = seconds_each(|at| queue.submit(&[Op::Copy(copies[at].span(), inputs[at].span())]))?;
    let (rate, moved) = (
        (records * geometry.channels) as f64 / work,
        (bytes + results[0].bytes()) as f64 / work,
    );
    let bandwidth = 2.0 * bytes as f64 / copy;
    let text = format!(
        "{} on {}: {:.2} M records/s, {:.1} GB/s of samples; it moves {:.2} of the {:.0} GB/s that a plain copy does",
        settings.text(Key::Process),
        device.info().model,
        rate / 1e6,
        bytes as f64 / work / 1e9,
        moved / bandwidth,
        bandwidth / 1e9
    );
    Ok((
        json!({ "records_per_second": rate, "bytes_moved_per_second": moved, "copy_bytes_moved_per_second": bandwidth }),
        text,
    ))
}

/// Streams for a while, and takes every buffer at once.
fn trial(settings: Settings, duration: Duration) -> Result<Value> {
    let stream = Stream::open(settings)?;
    stream.start()?;
    let (began, mut lag) = (Instant::now(), 0);
    while began.elapsed() < duration {
        if let Outcome::Got(buffer) =
            stream.acquire(ReaderId::OWN, Deadline::after(duration / 10))?
        {
            lag = lag.max(now_ns() - buffer.delivery.arrival.timestamp_ns);
            buffer.release()?;
        }
    }
    let (seconds, bytes) = (began.elapsed().as_secs_f64(), stream.geometry.bytes());
    let counts = stream.get(
        ReaderId::OWN,
        &["buffers_delivered", "buffers_lost", "rate_kept"],
    )?;
    let [delivered, lost, kept] = [0, 1, 2].map(|at| counts[at].int().unwrap_or(0));
    let (rate, device) = (
        delivered as f64 * bytes as f64 / seconds,
        format!("{} ({})", stream.info.name, stream.info.model),
    );
    stream.close()?;
    Ok(json!({
        "device": device, "buffer_bytes": bytes, "bytes_per_second": rate, "buffers_delivered": delivered, "buffers_lost": lost,
        "rate_kept": kept, "longest_lag_ms": lag as f64 / 1e6,
    }))
}

fn sizes(
    mut settings: Settings,
    duration: Duration,
    stall_ms: f64,
    mut progress: impl FnMut(String),
) -> Result<(Value, String)> {
    warn_of_unused_keys(&settings)?;
    settings.supply(Key::Rate, "7e9")?;
    let (rate, geometry, number) = (
        settings.real(Key::Rate),
        settings.geometry()?,
        |of: &Value, key: &str| of[key].as_f64().unwrap_or(0.0),
    );
    let sized = |bytes: usize, rate: f64| {
        let (mut settings, ring) = (
            settings.clone(),
            (rate * TRIAL_RING.as_secs_f64() / bytes as f64).clamp(8.0, 2048.0),
        );
        settings.set(
            "nof_rec_line",
            bytes.div_ceil(geometry.bytes() / geometry.records) as u64,
        )?;
        settings.supply(
            Key::RingBuffers,
            if rate.is_finite() { ring as u64 } else { 8 },
        )?;
        settings
            .set("rate", &*gpustream::internal::Value::Real(rate).to_string())
            .map(|()| settings)
    };
    let link = trial(sized(16 << 20, f64::INFINITY)?, duration)?;
    progress(format!(
        "{}: {:.2} GB/s flat out",
        link["device"].as_str().unwrap_or_default(),
        number(&link, "bytes_per_second") / 1e9
    ));

    // From large to small, until one loses buffers after a larger one has not.
    let (mut trials, mut least) = (Vec::new(), None);
    for bytes in (17..=26)
        .rev()
        .map(|power| 1usize << power)
        .filter(|&bytes| (bytes as f64) < rate * duration.as_secs_f64() / 20.0 && rate.is_finite())
    {
        let tried = trial(sized(bytes, rate)?, duration)?;
        let [lost, delivered, lag] =
            ["buffers_lost", "buffers_delivered", "longest_lag_ms"].map(|key| number(&tried, key));
        let kept = tried["rate_kept"] == 1
            && number(&tried, "bytes_per_second") > 0.9 * rate * delivered / (delivered + lost);
        let remark = if kept {
            ""
        } else {
            "; the simulator could not keep the rate"
        };
        progress(format!(
            "{:>8} KiB: {lost} of {} lost, longest lag {lag:.2} ms{remark}",
            bytes >> 10,
            lost + delivered
        ));
        let (sound, bytes) = (lost == 0.0 && kept, number(&tried, "buffer_bytes"));
        trials.push(tried);
        match sound {
            true => least = Some((bytes, ((stall_ms + lag) / 1e3 * rate / bytes).ceil() + 2.0)),
            false if least.is_some() => break,
            false => {}
        }
    }
    let text = match least {
        Some((bytes, ring)) => format!(
            "At {rate:e} bytes a second, use buffers of {bytes} bytes or more. With those, a stall of {stall_ms} ms needs \
             ring_buffers={ring}.\nA night has worse moments than a trial: buffers four times as large leave a margin."
        ),
        None => {
            format!(
                "No buffer size held {rate:e} bytes a second here. Give a lower --rate, or use a faster device."
            )
        }
    };
    let (bytes, ring) = least
        .map(|(bytes, ring)| (bytes as u64, ring as u64))
        .unzip();
    Ok((
        json!({ "link": link, "trials": trials, "least_buffer_bytes": bytes, "ring_buffers": ring }),
        text,
    ))
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let (settings, json) = (options::settings(matches)?, matches.get_flag("json"));
    let [trial_ms, stall_ms] =
        ["trial-ms", "stall-ms"].map(|name| matches.get_one::<u32>(name).copied().unwrap_or(1));
    let (figures, text) = match matches.get_flag("kernels") {
        true => kernels(settings)?,
        false => sizes(
            settings,
            Duration::from_millis(trial_ms.into()),
            stall_ms.into(),
            if json {
                drop
            } else {
                |line: String| say(&line)
            },
        )?,
    };
    say(&if json { figures.to_string() } else { text });
    Ok(ExitCode::SUCCESS)
}

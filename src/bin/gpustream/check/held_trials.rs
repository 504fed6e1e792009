//! Tries the assumptions about a card that holds its buffers: the ADQ3 series, or an ADQ7 through the host.

use std::thread;
use std::time::{Duration, Instant};

use gpustream::internal::{Adq3Settings, CardRoute, Geometry, Result, Settings};

use super::hardware::Hardware;
use super::held_rig::{HeldBuffer, HeldRig, card_error};
use super::probe::{CARD_TIMEOUT, wait_for_overflow};
use super::report::{Report, Step};
use super::trial_settings::{self, GEOMETRY, set_card_key};
use super::{layout, verdicts};

/// Each channel of a trial's buffer comes in so many transfer buffers.
const TRANSFERS_PER_BUFFER: usize = 4;
/// An epoch takes so many buffers. By then the card has used each of its 16 transfer buffers, and some twice.
const BUFFERS: usize = 6;
/// The period of the internal trigger, in samples.
const TRIGGER_PERIOD: u64 = 250_000;

/// How long a buffer that should not come is waited for.
const WAIT_FOR_SURPLUS: Duration = Duration::from_millis(100);

/// What one epoch showed.
struct Observation {
    buffers: Vec<HeldBuffer>,
    first_record_number: Option<u32>,
    /// How long the card went on writing to the device after the stop, if it writes there.
    wrote_after_stop: Option<Duration>,
}

/// Runs the trials, and lists what cannot be tried.
pub fn run(report: &mut Report, user: &Settings, hardware: &Hardware) -> Result<()> {
    let geometry = Geometry {
        channels: user.geometry()?.channels.min(GEOMETRY.channels),
        ..GEOMETRY
    };
    let mut settings = trial_settings::for_trial(user, geometry)?;
    let transfer_bytes = geometry.bytes() / geometry.channels / TRANSFERS_PER_BUFFER;
    settings.set("adq_transfer_bytes", transfer_bytes as u64)?;
    set_card_key(&mut settings, "period", TRIGGER_PERIOD)?;

    let epochs = observe_two_epochs(report, hardware, &settings)?;
    report_samples(report, &epochs, geometry);
    if geometry.channels == 1 {
        let untried =
            "the layout of several; if you will use them, check again with --stream-channels 2";
        report.not_tried("channels", untried);
    }
    report_first_record(report, &epochs);
    if let Some(longest) = epochs
        .iter()
        .filter_map(|epoch| epoch.wrote_after_stop)
        .max()
    {
        let allowed = Adq3Settings::new(user).quiet;
        verdicts::quiet_interval(report, longest, allowed, "adq3_quiet_ms");
    }
    try_software_trigger(report, hardware, settings.clone())?;
    try_overflow_flag(report, hardware, settings)?;
    report.not_tried(
        "overflow timing",
        "that the overflow flag is set before garbled samples come",
    );
    Ok(())
}

fn observe_two_epochs(
    report: &Report,
    hardware: &Hardware,
    settings: &Settings,
) -> Result<[Observation; 2]> {
    let is_peer = CardRoute::of_stream(settings) == Some(CardRoute::Peer);
    let mut rig = HeldRig::new(hardware, settings)?;
    let Some(first) = observe(&mut rig)? else {
        let cure = if is_peer {
            verdicts::NO_PEER_WRITES_CURE
        } else {
            "look for the SDK's kernel driver in the system log"
        };
        return Err(card_error(&format!(
            "no buffers came on the internal trigger; {cure}"
        )));
    };
    report.ok("streaming", "the card's records reach the device, in turn");

    let Some(second) = observe(&mut rig)? else {
        return Err(card_error(
            "no buffers came after a restart, so a start does not free the transfer buffers",
        ));
    };
    report.ok("restart", "a start frees all transfer buffers");
    Ok([first, second])
}

/// Starts the card, takes some buffers, and stops it while it holds others. Returns `None` if they do not come.
fn observe(rig: &mut HeldRig) -> Result<Option<Observation>> {
    rig.start()?;
    let began = Instant::now();
    let mut buffers = Vec::new();
    for _ in 0..BUFFERS {
        match rig.next_buffer(CARD_TIMEOUT)? {
            Some(buffer) => buffers.push(buffer),
            None => return Ok(None),
        }
    }
    // In the time of one buffer, the card fills some transfer buffers and still has others to write to.
    thread::sleep(began.elapsed() / BUFFERS as u32);
    Ok(Some(Observation {
        buffers,
        first_record_number: rig.first_record_number(),
        wrote_after_stop: rig.stop()?,
    }))
}

fn report_samples(report: &mut Report, epochs: &[Observation; 2], geometry: Geometry) {
    const TOPIC: &str = "samples";
    let mut buffers = epochs.iter().flat_map(|epoch| &epoch.buffers);
    if !buffers.all(|buffer| buffer.is_whole) {
        let found =
            "records were missing or damaged at a low rate; check the card's link and its cooling";
        report.failed(Step::Assumption, TOPIC, found);
    } else if epochs
        .iter()
        .all(|epoch| is_test_pattern(&epoch.buffers, geometry))
    {
        report.ok(
            TOPIC,
            "each record was whole and in its place when it was reported",
        );
    } else {
        let found = "they are not the counting test pattern: the card may lay them out otherwise, or report a transfer \
                     buffer before its samples have landed; do not use this route";
        report.failed(Step::Assumption, TOPIC, found);
    }
}

/// Whether each channel counts up within each record, and each record begins a constant step after the one before it.
fn is_test_pattern(buffers: &[HeldBuffer], geometry: Geometry) -> bool {
    let records: Vec<&[u16]> = buffers
        .iter()
        .flat_map(|buffer| buffer.samples.chunks(geometry.record_samples()))
        .collect();
    let step_of = |pair: &[&[u16]]| pair[1][0].wrapping_sub(pair[0][0]);
    let first_step = step_of(&records);
    let counts_up = |record: &&[u16]| layout::counts_up(record, geometry.channels);
    records.iter().all(counts_up) && records.windows(2).all(|pair| step_of(pair) == first_step)
}

fn report_first_record(report: &mut Report, epochs: &[Observation; 2]) {
    const TOPIC: &str = "first record";
    match (epochs[0].first_record_number, epochs[1].first_record_number) {
        (Some(0), Some(0)) => report.ok(TOPIC, "numbers begin at 0 after each start"),
        (Some(first), Some(next)) if first == next => {
            let found = format!("numbers begin at {first}");
            report.advise(TOPIC, &found, "adq_first_record", first);
        }
        (Some(first), Some(next)) => {
            let found = format!("numbers began at {first}, then at {next}");
            report.advise(TOPIC, &found, "adq_first_record", -1);
        }
        _ => report.not_tried("headers", "they are off with these settings"),
    }
}

/// Fires as many triggers as one buffer has records. That buffer must come, and no other.
fn try_software_trigger(
    report: &mut Report,
    hardware: &Hardware,
    mut settings: Settings,
) -> Result<()> {
    const TOPIC: &str = "triggers";
    set_card_key(&mut settings, "trigger", "software")?;
    let mut rig = HeldRig::new(hardware, &settings)?;
    rig.start()?;
    for _ in 0..GEOMETRY.buffer_records() {
        hardware.card.trigger(CARD_TIMEOUT)?;
    }
    if rig.next_buffer(CARD_TIMEOUT)?.is_none() {
        let found = "the last records of a buffer did not come without more triggers";
        report.failed(Step::Assumption, TOPIC, found);
    } else if rig.next_buffer(WAIT_FOR_SURPLUS)?.is_some() {
        let found = "more records came than were triggered; do not use this route";
        report.failed(Step::Assumption, TOPIC, found);
    } else {
        report.ok(
            TOPIC,
            "each gives one record, and a buffer comes after its last",
        );
    }
    rig.stop()?;
    Ok(())
}

/// Lets the card's memory fill with records back to back, which nobody takes.
fn try_overflow_flag(report: &Report, hardware: &Hardware, mut settings: Settings) -> Result<()> {
    const TOPIC: &str = "overflow flag";
    set_card_key(&mut settings, "period", GEOMETRY.record_len as u64)?;
    let mut rig = HeldRig::new(hardware, &settings)?;
    rig.start()?;
    if wait_for_overflow(|| rig.overflowed())? {
        report.ok(TOPIC, "it is set when the card's memory is full");
    } else {
        report.not_tried(
            TOPIC,
            "that it is set when the card's memory is full: the card would not overflow",
        );
    }
    rig.stop()?;
    Ok(())
}

//! Tries the assumptions about an ADQ7 that writes to the GPU, and lists those that cannot be tried.

use std::time::Duration;

use gpustream::internal::teledyne::{Card, adq7};
use gpustream::internal::{Adq7Settings, Error, Kind, Marker, MemoryKind, Result, Settings};

use super::epoch::{self, Observation};
use super::hardware::Hardware;
use super::probe::wait_for_overflow;
use super::report::Report;
use super::rig::Rig;
use super::trial_settings::{self, GEOMETRY};
use super::verdicts;

/// The status of a marker wait that has brought a marker.
const WAIT_SUCCEEDED: u32 = 1;

/// Runs the trials, and leaves the card stopped.
pub fn run(report: &mut Report, user: &Settings, hardware: &Hardware) -> Result<()> {
    if !adq7::has_words(&hardware.context.device, user) {
        report.note(
            "DirectGMA waits",
            "if this report hangs, a pending wait holds up the driver: check again with --adq7-directgma words",
        );
    }
    let tried = run_trials(report, user, hardware);
    report_what_cannot_be_tried(report);
    tried
}

fn report_what_cannot_be_tried(report: &Report) {
    report.not_tried(
        "early overwrite",
        "that a marker lands before any of the next buffer's samples",
    );
    report.not_tried(
        "overflow timing",
        "that the overflow flag is set before garbled samples land",
    );
    report.not_tried(
        "threads",
        "that the SDK takes only one call at a time; gpustream never makes two for one card",
    );
    report.not_tried(
        "adq_num",
        "that it counts the cards in the order of their opening; with several, use adq7_serial",
    );
    report.not_tried(
        "DirectGMA waits",
        "that they pass early after a wrap or a restart; gpustream avoids both",
    );
}

/// Changes one of the card's settings, and leaves the others as they are.
fn configure(card: &Card, key: &str, value: &str) -> Result<()> {
    let mut settings = Settings::default();
    settings.set(key, value)?;
    adq7::configure(card, &settings)
}

/// A set-up with which the card has streamed, and what two epochs of it showed.
struct WorkingSetUp {
    rig: Rig,
    has_valid_flags: bool,
    epochs: [Observation; 2],
}

/// Streams with valid flags, or else without. With them, the card may wait for a B-scan trigger that is not connected.
fn find_working_set_up(user: &Settings, hardware: &Hardware) -> Result<WorkingSetUp> {
    for has_valid_flags in [true, false] {
        let mut settings = trial_settings::for_trial(user, GEOMETRY)?;
        settings.set("valid_flags", u64::from(has_valid_flags))?;
        let mut rig = Rig::new(hardware, &settings)?;
        let Some(first) = epoch::observe(&mut rig)? else {
            continue;
        };
        let Some(second) = epoch::observe(&mut rig)? else {
            break;
        };
        return Ok(WorkingSetUp {
            rig,
            has_valid_flags,
            epochs: [first, second],
        });
    }
    let cure = verdicts::NO_PEER_WRITES_CURE;
    Err(Error {
        kind: Kind::Card,
        text: format!("no buffers came on the internal trigger; {cure}"),
    })
}

fn run_trials(report: &mut Report, user: &Settings, hardware: &Hardware) -> Result<()> {
    let device = &hardware.context.device;
    let WorkingSetUp {
        mut rig,
        has_valid_flags,
        epochs,
    } = find_working_set_up(user, hardware)?;
    report.ok(
        "streaming",
        "the card's samples reach the GPU, and its notices the host",
    );

    if adq7::has_words(device, user) {
        verdicts::first_marker(report, &epochs);
        verdicts::marker_words(report, &epochs);
    } else {
        verdicts::unreadable_markers(report);
    }
    verdicts::write_order(report, &epochs);
    verdicts::record_layout(report, &epochs[1]);
    if has_valid_flags {
        verdicts::valid_flags(report, &epochs);
    } else {
        report.not_tried(
            "valid flags",
            "no buffer came with valid_flags=1; connect the B-scan trigger, or set valid_flags=0",
        );
    }
    let longest = epochs[0].wrote_after_stop.max(epochs[1].wrote_after_stop);
    let allowed = Adq7Settings::new(user).quiet;
    verdicts::quiet_interval(report, longest, allowed, "adq7_quiet_ms");

    // The SDK's marker wait is used only with NVIDIA's GPUs.
    if device.info().kind == MemoryKind::Cuda {
        try_timeout_status(report, &hardware.card, &mut rig)?;
        try_zero_timeout(report, &hardware.card, &mut rig)?;
    }
    try_overflow_flag(report, &hardware.card, &mut rig)
}

/// Finds the status of a marker wait that times out. With the software trigger, which nothing fires, every wait does.
fn try_timeout_status(report: &Report, card: &Card, rig: &mut Rig) -> Result<()> {
    const TOPIC: &str = "timeout status";
    const TIMEOUT: Duration = Duration::from_millis(20);
    configure(card, "adq7_trigger", "software")?;
    rig.start()?;
    // The first wait may bring the last epoch's notification.
    adq7::wait_for_marker(card, Marker::FIRST, TIMEOUT);
    let status = match adq7::wait_for_marker(card, Marker::FIRST, TIMEOUT) {
        Some((status, _)) => status,
        None => 0,
    };
    rig.stop()?;

    let found = format!("a wait that times out gives {status}");
    match status {
        0 | 2 => report.ok(TOPIC, &found),
        _ => report.differs_harmlessly(TOPIC, &found),
    }
    configure(card, "adq7_trigger", "internal")
}

/// Makes a marker wait with a timeout of 0, and returns the marker if it brings one.
fn poll_marker(card: &Card) -> Option<Marker> {
    match adq7::wait_for_marker(card, Marker::FIRST, Duration::ZERO) {
        Some((WAIT_SUCCEEDED, marker)) => Some(marker),
        _ => None,
    }
}

/// Finds whether a marker wait with a timeout of 0 blocks.
///
/// A buffer comes every 50 ms, so waits that return at once cannot each bring a new marker.
fn try_zero_timeout(report: &mut Report, card: &Card, rig: &mut Rig) -> Result<()> {
    const TOPIC: &str = "timeout of 0";
    const FURTHER_WAITS: usize = 5;
    rig.start()?;
    let mut previous = poll_marker(card);
    let mut new_markers = 0;
    for _ in 0..FURTHER_WAITS {
        let marker = poll_marker(card);
        if marker.is_some() && marker != previous {
            new_markers += 1;
        }
        previous = marker;
    }

    if new_markers == FURTHER_WAITS {
        let found = "the wait goes on until a marker comes";
        report.advise(TOPIC, found, "adq7_least_wait_ms", 1);
    } else {
        report.ok(TOPIC, "the wait returns at once");
    }
    rig.stop()?;
    Ok(())
}

/// Finds whether reading the overflow flag clears it. Records back to back are more than the link can carry.
fn try_overflow_flag(report: &Report, card: &Card, rig: &mut Rig) -> Result<()> {
    const TOPIC: &str = "overflow flag";
    configure(card, "adq7_period", &GEOMETRY.record_len.to_string())?;
    rig.start()?;
    if !wait_for_overflow(|| rig.overflowed())? {
        report.not_tried(TOPIC, "that it stays set: the card would not overflow");
    } else if rig.overflowed()? {
        report.ok(TOPIC, "it stays set once it has been read");
    } else {
        let found = "reading it clears it, so never read it under gpustream_card_lock";
        report.differs_harmlessly(TOPIC, found);
    }
    rig.stop()?;
    Ok(())
}

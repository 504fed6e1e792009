//! Compares what the card was seen to do with what is assumed of it, and reports the outcome.

use std::time::Duration;

use super::epoch::Observation;
use super::layout::{ChannelOrder, RecordLayout};
use super::probe::UNTOUCHED;
use super::report::Report;
use super::trial_settings::GEOMETRY;

/// What to do if a card's writes do not reach the GPU.
pub const NO_PEER_WRITES_CURE: &str = "put the card and the GPU behind one PCIe switch, since a root complex only \
    sometimes passes such writes on, and turn off ACS";

/// The most that the keys `adq7_quiet_ms` and `adq3_quiet_ms` take.
const MAX_QUIET_MS: u64 = 10_000;

pub fn first_marker(report: &mut Report, epochs: &[Observation; 2]) {
    const TOPIC: &str = "first marker";
    let first = epochs[0].first_marker.0;
    let next = epochs[1].first_marker.0;
    if first != next {
        let found = format!("markers began at {first}, then at {next}");
        report.advise(TOPIC, &found, "adq7_first_marker", -1);
    } else if first != 1 {
        let found = format!("markers begin at {first}");
        report.advise(TOPIC, &found, "adq7_first_marker", first);
    } else {
        report.ok(TOPIC, "markers begin at 1 again after each set-up");
    }
}

pub fn marker_words(report: &mut Report, epochs: &[Observation; 2]) {
    const TOPIC: &str = "marker words";
    if epochs.iter().all(|epoch| epoch.wrote_marker_words) {
        report.ok(TOPIC, "the card writes its markers to the GPU");
    } else {
        let found = "the card does not write its markers to the GPU";
        report.advise(TOPIC, found, "adq7_verify", 0);
    }
}

/// Takes the place of `first_marker` and `marker_words` where the markers go to DirectGMA's own addresses.
pub fn unreadable_markers(report: &Report) {
    report.not_tried(
        "first marker",
        "DirectGMA cannot read a marker, only wait for it",
    );
    report.not_tried(
        "marker words",
        "so every buffer is GPUSTREAM_UNVERIFIED; check again with --adq7-directgma words",
    );
}

pub fn write_order(report: &mut Report, epochs: &[Observation; 2]) {
    const TOPIC: &str = "write order";
    if epochs.iter().any(|epoch| epoch.marker_came_early) {
        report.differs_incurably(TOPIC, "a marker came before its buffer's last samples");
    } else {
        report.ok(TOPIC, "a buffer's samples were there when its marker came");
    }
}

pub fn record_layout(report: &mut Report, epoch: &Observation) {
    let Some(layout) = RecordLayout::detect(&epoch.samples) else {
        let found = "they have headers or padding, or are not the counting test pattern";
        report.differs_incurably("records", found);
        return;
    };

    let header_bytes = layout.header_samples * size_of::<i16>();
    if header_bytes == 0 {
        report.ok("records", "no headers or padding");
    } else {
        let found = format!("each begins with a header of {header_bytes} bytes");
        report.differs_incurably("records", &found);
    }

    match layout.channel_order {
        ChannelOrder::Interleaved => report.ok("channels", "they alternate sample by sample"),
        ChannelOrder::Planar => {
            let found = "a record holds all of A, then all of B";
            report.advise("channels", found, "stream_channels", 1);
        }
    }
}

/// The flags that the card has written.
fn written(flags: &[u32]) -> Vec<u32> {
    flags
        .iter()
        .copied()
        .filter(|&flag| flag != UNTOUCHED)
        .collect()
}

/// Whether the flags that the card has written in one slot, if any, are a 0 and then only zeros and ones.
///
/// A write of 32 bytes may put a 0 in one flag, and 1 in those after it.
fn begins_with_zero(slot_flags: &[u32]) -> bool {
    match written(slot_flags).as_slice() {
        [] => true,
        [first, rest @ ..] => *first == 0 && rest.iter().all(|&flag| flag <= 1),
    }
}

pub fn valid_flags(report: &mut Report, epochs: &[Observation; 2]) {
    const TOPIC: &str = "valid flags";
    let flags: Vec<u32> = epochs
        .iter()
        .flat_map(|epoch| &epoch.flags)
        .copied()
        .collect();
    let written = written(&flags);
    if written.is_empty() {
        report.ok(TOPIC, "the card leaves the flags of valid lines alone");
        report.not_tried(
            "invalid flags",
            "that it writes a 32-bit 0 for a short line: none came; check again with early B-scan triggers",
        );
    } else if written.iter().all(|&flag| flag == 0) {
        report.ok(
            TOPIC,
            "the card writes a 32-bit 0 for a short line, and leaves the others",
        );
    } else if flags.chunks(GEOMETRY.lines).all(begins_with_zero) {
        report.ok(
            TOPIC,
            "the card writes a 32-bit 0 for a short line, and 1 for the lines after it",
        );
    } else if written.iter().all(|&flag| flag == 1) {
        let found = "the card writes 1 for each valid line";
        report.advise(TOPIC, found, "adq7_flags", "marks_valid");
    } else {
        let found = format!("they are not a 32-bit 0 or 1 a line: {flags:08x?}");
        report.advise(TOPIC, &found, "adq7_flags", "unknown");
    }
}

/// The card wrote for `longest` after a stop, and the user's `key` allows it `allowed`. If that is too short, twice the
/// time that was seen is advised.
pub fn quiet_interval(report: &mut Report, longest: Duration, allowed: Duration, key: &str) {
    const TOPIC: &str = "quiet interval";
    let found = format!("the card wrote for {longest:.1?} after a stop");
    if longest <= allowed {
        report.ok(TOPIC, &format!("{found}, and {key} allows {allowed:?}"));
    } else {
        let doubled_ms = longest.as_millis() as u64 * 2;
        let advised_ms = doubled_ms.next_multiple_of(50).min(MAX_QUIET_MS);
        report.advise(TOPIC, &found, key, advised_ms);
    }
}

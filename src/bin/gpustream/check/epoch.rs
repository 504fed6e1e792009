//! Watches one epoch of the card, from its start until it is quiet again.

use std::time::{Duration, Instant};

use gpustream::internal::{Marker, Result, Snapshot};

use super::probe::CARD_TIMEOUT;
use super::rig::Rig;

/// What one epoch showed.
pub struct Observation {
    /// The first marker. It is taken from the marker words if the card wrote them, and otherwise from the notification.
    pub first_marker: Marker,
    /// Whether the card wrote to the marker words.
    pub wrote_marker_words: bool,
    /// Whether the first buffer's last samples came only after its marker.
    pub marker_came_early: bool,
    /// The samples of a slot that the card had completed, two to a word.
    pub samples: Vec<u32>,
    /// The valid flags of both slots.
    pub flags: Vec<u32>,
    /// How long the card went on writing after the stop.
    pub wrote_after_stop: Duration,
}

/// The first sign that the card has completed a buffer.
struct FirstSign {
    /// The marker that was seen, in the marker words or else in a notification.
    marker: Marker,
    /// The marker words at that time.
    words: Snapshot,
}

fn wait_for_first_buffer(rig: &mut Rig) -> Result<Option<FirstSign>> {
    let began = Instant::now();
    loop {
        let notice = rig.wait_for_notice(Marker::FIRST, Duration::from_millis(1))?;
        let words = rig.read_markers()?;
        if let Some(marker) = words.markers().next().or(notice) {
            // A notification that comes before any sample is left over from the last epoch.
            if words != Snapshot::BLANK || rig.first_samples_written(marker.slot())? {
                return Ok(Some(FirstSign { marker, words }));
            }
        }
        if began.elapsed() > CARD_TIMEOUT {
            return Ok(None);
        }
    }
}

/// Starts the card, watches three buffers arrive, and stops it. Returns `None` if they do not come.
pub fn observe(rig: &mut Rig) -> Result<Option<Observation>> {
    rig.start()?;
    let Some(sign) = wait_for_first_buffer(rig)? else {
        return Ok(None);
    };
    let first_marker = sign.words.oldest().unwrap_or(sign.marker);
    let first_slot = first_marker.slot();
    let was_incomplete = !rig.last_samples_written(first_slot)?;

    // After two more buffers, both slots have been filled. Only a line can then hold parts of two buffers, not every record.
    let mut marker_came_early = false;
    let mut latest = sign.marker;
    while latest.since(first_marker).is_none_or(|ahead| ahead < 2) {
        let Some(marker) = rig.wait_for_notice(latest.plus(1), CARD_TIMEOUT)? else {
            return Ok(None);
        };
        latest = marker;
        // Samples that never come belong to a short line, so only those that have come by now were late.
        if was_incomplete
            && latest == first_marker.plus(1)
            && rig.last_samples_written(first_slot)?
        {
            marker_came_early = true;
        }
    }

    let samples = rig.read_samples(latest.slot())?;
    let flags = rig.read_flags()?;
    let wrote_marker_words = rig.read_markers()? != Snapshot::BLANK;
    let wrote_after_stop = rig.stop()?;
    Ok(Some(Observation {
        first_marker,
        wrote_marker_words,
        marker_came_early,
        samples,
        flags,
        wrote_after_stop,
    }))
}

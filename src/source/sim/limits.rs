//! The limits on a stream's geometry that several of the simulator's signals share.

use crate::error::{Result, bail};
use crate::protocol::Geometry;

/// The most samples after which a signal repeats. It limits the time and the pinned memory that an open takes.
const LONGEST_PERIOD: usize = 16 << 20;

/// How many records fit in one period of the `signal`. The geometry is refused if that is fewer than `least`.
pub fn records_that_fit(signal: &str, geometry: Geometry, least: usize) -> Result<usize> {
    let records = LONGEST_PERIOD / geometry.record_samples();
    if records < least {
        bail!(
            Value,
            "sim_signal={signal} takes a record_len of up to {} with stream_channels={}, and not {}; shorten the \
             records",
            LONGEST_PERIOD / least / geometry.channels,
            geometry.channels,
            geometry.record_len
        );
    }
    Ok(records)
}

/// How many lines fit in one period of the `signal`. The geometry is refused if that is fewer than two.
pub fn lines_that_fit(signal: &str, geometry: Geometry) -> Result<usize> {
    let lines = LONGEST_PERIOD / geometry.line_samples();
    if lines < 2 {
        bail!(
            Value,
            "sim_signal={signal} takes lines of up to {} samples, and record_len x nof_rec_line x stream_channels is \
             {}; make one of them smaller",
            LONGEST_PERIOD / 2,
            geometry.line_samples()
        );
    }
    Ok(lines)
}

/// Refuses records of fewer than `least` samples, which have no room for the `signal`.
pub fn require_record_len(signal: &str, geometry: Geometry, least: usize) -> Result<()> {
    if geometry.record_len < least {
        bail!(
            Value,
            "sim_signal={signal} does not fit in a record_len of {}; use {least} or more",
            geometry.record_len
        );
    }
    Ok(())
}

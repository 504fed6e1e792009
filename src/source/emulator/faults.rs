//! Decides which buffers overflow, and which lines are spoilt by a missed trigger.

use std::ops::Range;

use crate::protocol::{Geometry, Marker};
use crate::settings::FaultSettings;

/// A piece has at most this many lines while lines are being spoilt. That bounds the copies in one transfer.
const MAX_SPOILT_LINES: usize = 32;

/// What an overflow does until the next epoch. Each kind also garbles the buffers that are still completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// The card goes on writing samples and markers.
    Garbles,
    /// The card goes on writing samples, but writes no markers.
    Swallows,
    /// The card writes nothing more.
    Halts,
}

/// The faults of a run. Buffers are numbered from 0 within the run.
pub struct FaultSchedule {
    settings: FaultSettings,
    geometry: Geometry,
}

impl FaultSchedule {
    /// The schedule for buffers of this geometry.
    pub fn new(settings: FaultSettings, geometry: Geometry) -> FaultSchedule {
        FaultSchedule { settings, geometry }
    }

    /// The marker of a run's first buffer.
    pub fn first_marker(&self) -> Marker {
        self.settings.first_marker
    }

    /// The overflow that happens as this buffer is completed, if any. The three kinds take turns.
    pub fn overflow_at(&self, buffer: u64) -> Option<Overflow> {
        let every = self.settings.overflow_every?;
        if !(buffer + 1).is_multiple_of(every) {
            return None;
        }
        let earlier_overflows = buffer / every;
        Some(match earlier_overflows % 3 {
            0 => Overflow::Garbles,
            1 => Overflow::Swallows,
            _ => Overflow::Halts,
        })
    }

    /// Whether a missed trigger spoils this line of this buffer.
    pub fn spoils(&self, buffer: u64, line: usize) -> bool {
        let Some(every) = self.settings.drop_trigger_every else {
            return false;
        };
        let records = self.geometry.records as u64;
        let first_record = (buffer * self.geometry.lines as u64 + line as u64) * records;
        (first_record + records) / every > first_record / every
    }

    /// The spoilt lines that overlap these bytes of this buffer, in order.
    pub fn spoilt_lines(&self, buffer: u64, bytes: Range<usize>) -> impl Iterator<Item = usize> {
        let line_bytes = self.geometry.line_samples() * 2;
        let candidates = match self.settings.drop_trigger_every {
            Some(_) => bytes.start / line_bytes..bytes.end.div_ceil(line_bytes),
            None => 0..0,
        };
        candidates.filter(move |&line| self.spoils(buffer, line))
    }

    /// The most bytes that one piece may have.
    pub fn max_piece_bytes(&self) -> usize {
        match self.settings.drop_trigger_every {
            Some(_) => MAX_SPOILT_LINES * self.geometry.line_samples() * 2,
            None => usize::MAX,
        }
    }
}

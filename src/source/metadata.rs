//! What a source hands over together with a buffer.

use std::sync::Arc;

use crate::protocol::{Geometry, Marker};
use crate::recording::index::Gap;

/// Where a buffer was in the run that recorded it.
#[derive(Clone, Copy, Debug)]
pub struct RecordedPosition {
    /// The buffer's marker.
    pub marker: Marker,
    /// The number of the buffer's first line.
    pub first_line: u64,
}

/// What a recording says about one of its buffers.
#[derive(Clone, Debug, Default)]
pub struct RecordedFacts {
    /// All that was missing before the buffer, since the replay began.
    pub total_missing: Gap,
    /// Where the buffer was, if the index says.
    pub position: Option<RecordedPosition>,
    /// The character `1` for each line that was valid, if the index says.
    pub valid_lines: Option<Arc<[u8]>>,
    /// The checksum that the buffer's samples must have.
    pub crc32: Option<u32>,
    /// Whether the buffer's valid flags could not be trusted.
    pub flags_uncertain: bool,
    /// Whether the buffer was judged by notifications alone.
    pub unverified: bool,
}

/// What a source knows of a buffer beyond its samples and the card's valid flags.
#[derive(Clone, Debug, Default)]
pub struct SourceMetadata {
    /// The first line that lacks samples, if the buffer is not full.
    first_incomplete_line: Option<usize>,
    /// For each line, whether it has a missing or damaged record. It is `None` if no line has.
    invalid_lines: Option<Arc<[bool]>>,
    /// Set in the replay of a recording.
    recorded: Option<RecordedFacts>,
    gap_before: Gap,
}

impl SourceMetadata {
    /// The metadata of a buffer that has only its first `present` samples.
    pub(super) fn ending_at(present: usize, geometry: Geometry) -> SourceMetadata {
        let is_short = present < geometry.samples();
        SourceMetadata {
            first_incomplete_line: is_short.then(|| present / geometry.line_samples()),
            ..SourceMetadata::default()
        }
    }

    /// The metadata of a buffer whose lines are invalid where `invalid_lines` is true.
    pub(super) fn with_invalid_lines(invalid_lines: &[bool]) -> SourceMetadata {
        SourceMetadata {
            invalid_lines: invalid_lines.contains(&true).then(|| invalid_lines.into()),
            ..SourceMetadata::default()
        }
    }

    /// Adds what a recording says about the buffer.
    pub(super) fn set_recorded(&mut self, facts: RecordedFacts) {
        self.recorded = Some(facts);
    }

    /// The checksum that the samples must have. A buffer that lacks samples cannot be checked, and has none.
    pub(super) fn expected_crc32(&self) -> Option<u32> {
        if self.first_incomplete_line.is_some() {
            return None;
        }
        self.recorded.as_ref()?.crc32
    }

    /// Works out the gap before this buffer. `reported` is the sum of the run's earlier gaps, and is updated.
    ///
    /// A recording's gaps travel as a running total, so that none is lost together with a buffer.
    pub(super) fn compute_gap(&mut self, reported: &mut Gap) {
        if let Some(recorded) = &self.recorded {
            self.gap_before = recorded.total_missing.since(*reported);
            *reported = recorded.total_missing;
        }
    }

    /// What the source itself lacks between the last buffer whose metadata was taken and this one.
    pub fn gap_before(&self) -> Gap {
        self.gap_before
    }

    /// The marker and the first line that the buffer had when it was recorded, if it was.
    pub fn original_position(&self) -> Option<(Marker, u64)> {
        let position = self.recorded.as_ref()?.position?;
        Some((position.marker, position.first_line))
    }

    /// Whether the source knows that the buffer's valid flags cannot be trusted.
    pub fn flags_uncertain(&self) -> bool {
        self.recorded
            .as_ref()
            .is_some_and(|recorded| recorded.flags_uncertain)
    }

    /// Whether the source knows that the buffer was once judged by notifications alone.
    pub fn unverified(&self) -> bool {
        self.recorded
            .as_ref()
            .is_some_and(|recorded| recorded.unverified)
    }

    /// Whether a line can be valid. If not, the line is invalid whatever its flag says.
    pub fn allows_line(&self, line: usize) -> bool {
        if self
            .first_incomplete_line
            .is_some_and(|first| line >= first)
        {
            return false;
        }
        if let Some(invalid_lines) = &self.invalid_lines {
            return !invalid_lines[line];
        }
        let valid_lines = self
            .recorded
            .as_ref()
            .and_then(|recorded| recorded.valid_lines.as_ref());
        match valid_lines {
            Some(flags) => flags.get(line) == Some(&b'1'),
            None => true,
        }
    }
}

//! What a source hands over together with a buffer.

use std::sync::Arc;

use crate::protocol::{Geometry, Marker};
use crate::recording::index::Gap;

/// What a source knows of a buffer beyond its samples and the card's valid flags.
#[derive(Clone, Debug, Default)]
pub struct SourceMetadata {
    /// The first line that lacks samples, if the buffer is not full.
    pub(super) first_incomplete_line: Option<usize>,
    /// In a replay, the character `1` for each line that was valid.
    pub(super) recorded_valid: Option<Arc<[u8]>>,
    /// In a replay, what had happened when the buffer was recorded.
    pub(super) past: Option<Past>,
    /// The checksum that the buffer's samples must have.
    pub(super) crc32: Option<u32>,
    /// See [`gap_before`](Self::gap_before).
    pub(super) gap_before: Gap,
}

/// What had happened up to a recorded buffer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Past {
    /// All that was missing before the buffer, since the replay began.
    pub missing: Gap,
    /// The buffer's marker and its first line.
    pub place: Option<(u32, u64)>,
    /// Whether the buffer's valid flags could not be trusted.
    pub uncertain: bool,
    /// Whether the buffer was judged by notices alone.
    pub unverified: bool,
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

    /// Works out the gap before this buffer. `reported` is the sum of the run's earlier gaps, and is updated.
    pub(super) fn settle_gap(&mut self, reported: &mut Gap) {
        if let Some(past) = self.past {
            self.gap_before = past.missing.since(*reported);
            *reported = past.missing;
        }
    }

    /// What the source itself lacks between the last metadata that was taken and this buffer.
    pub fn gap_before(&self) -> Gap {
        self.gap_before
    }

    /// The marker and the first line that the buffer had when it was recorded, if it was.
    pub fn original_position(&self) -> Option<(Marker, u64)> {
        let (marker, first_line) = self.past?.place?;
        Some((Marker(marker), first_line))
    }

    /// Whether the source knows that the buffer's valid flags cannot be trusted.
    pub fn flags_uncertain(&self) -> bool {
        self.past.is_some_and(|past| past.uncertain)
    }

    /// Whether the source knows that the buffer was once judged by notices alone.
    pub fn unverified(&self) -> bool {
        self.past.is_some_and(|past| past.unverified)
    }

    /// Whether a line can be valid, whatever its flag says.
    pub fn allows_line(&self, line: usize) -> bool {
        let complete = self.first_incomplete_line.is_none_or(|first| line < first);
        let was_valid = self
            .recorded_valid
            .as_ref()
            .is_none_or(|flags| flags.get(line) == Some(&b'1'));
        complete && was_valid
    }
}

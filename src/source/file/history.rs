//! Follows a recording's index through a replay, for each buffer's invalid lines, gaps, checksum and time.

use std::time::Duration;

use crate::error::Result;
use crate::protocol::Marker;
use crate::protocol::flags::{UNVERIFIED, VALID_UNCERTAIN};
use crate::recording::index::{Entry, Gap, Index, Line};
use crate::source::metadata::{RecordedFacts, RecordedPosition, SourceMetadata};

/// What the index says about one buffer.
pub struct RecordedBuffer {
    /// What goes into the buffer's metadata.
    pub facts: RecordedFacts,
    /// How long after the first buffer of this pass the buffer came.
    pub time: Duration,
}

/// The numbers that a buffer had when it was recorded.
#[derive(Clone, Copy)]
struct RecordedNumbers {
    sequence: u64,
    epoch: u64,
}

/// The state of one run's replay, through all parts of the recording and all passes over them.
#[derive(Default)]
pub struct ReplayHistory {
    /// All that was missing so far in this run.
    total_missing: Gap,
    /// The timestamp of the first buffer of this pass.
    first_timestamp_ns: Option<u64>,
    /// The numbers of the latest buffer of this pass.
    previous: Option<RecordedNumbers>,
}

impl ReplayHistory {
    /// Begins a pass through the recording.
    pub fn begin_pass(&mut self) {
        self.first_timestamp_ns = None;
        self.previous = None;
    }

    /// Reads the index's next line, which must be about the file's buffer number `buffer`, with `lines` lines.
    pub fn next_buffer(
        &mut self,
        index: &mut Index,
        buffer: u64,
        lines: usize,
    ) -> Result<RecordedBuffer> {
        match index.next_line_skipping_rows()? {
            Line::Buffer(entry) if entry.valid.len() == lines => Ok(self.indexed_buffer(&entry)),
            Line::CutShort => Ok(self.unindexed_buffer()),
            _ => Err(index.damage(buffer)),
        }
    }

    fn indexed_buffer(&mut self, entry: &Entry) -> RecordedBuffer {
        self.total_missing = self.total_missing.and(self.gap_before(entry));
        self.previous = Some(RecordedNumbers {
            sequence: entry.sequence,
            epoch: entry.epoch,
        });
        let first_timestamp_ns = *self.first_timestamp_ns.get_or_insert(entry.timestamp_ns);
        RecordedBuffer {
            facts: RecordedFacts {
                total_missing: self.total_missing,
                position: Some(RecordedPosition {
                    marker: Marker(entry.marker),
                    first_line: entry.first_line,
                }),
                valid_lines: Some(entry.valid.as_bytes().into()),
                crc32: entry.crc32.first().copied(),
                flags_uncertain: entry.flags & VALID_UNCERTAIN != 0,
                unverified: entry.flags & UNVERIFIED != 0,
            },
            time: Duration::from_nanos(entry.timestamp_ns.saturating_sub(first_timestamp_ns)),
        }
    }

    /// Nothing is known of a buffer beyond the end of an index that was cut short.
    fn unindexed_buffer(&mut self) -> RecordedBuffer {
        if let Some(previous) = &mut self.previous {
            previous.sequence = previous.sequence.saturating_add(1);
        }
        RecordedBuffer {
            facts: RecordedFacts {
                total_missing: self.total_missing,
                flags_uncertain: true,
                ..RecordedFacts::default()
            },
            time: Duration::ZERO,
        }
    }

    /// The gap that an entry states. Where a part is missing or was cut short, its numbers show a larger one.
    fn gap_before(&self, entry: &Entry) -> Gap {
        let mut gap = entry.before;
        if let Some(previous) = self.previous {
            let skipped_buffers = entry
                .sequence
                .saturating_sub(previous.sequence)
                .saturating_sub(1);
            let new_epochs = entry.epoch.saturating_sub(previous.epoch);
            gap.lost = gap.lost.max(skipped_buffers);
            gap.restarts = gap.restarts.max(new_epochs);
        }
        gap
    }

    /// Adds what was missing after a file's last buffer.
    pub fn end_file(&mut self, index: &mut Index) -> Result<()> {
        if let Line::End(ending) = index.next_line_skipping_rows()? {
            self.total_missing = self.total_missing.and(ending.after);
        }
        Ok(())
    }

    /// The metadata that tells the acquisition thread what was missing after the last buffer.
    pub fn end_metadata(&self) -> SourceMetadata {
        let mut metadata = SourceMetadata::default();
        metadata.set_recorded(RecordedFacts {
            total_missing: self.total_missing,
            ..RecordedFacts::default()
        });
        metadata
    }
}

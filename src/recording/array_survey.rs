//! What `gpustream info` and `recover` find of an array that has a row for each block of buffers.

use serde::Serialize;

use super::array::ArrayDescription;
use super::lines::BlockRow;
use super::stored_array::StoredArray;
use crate::error::Result;

/// The most gaps, and the most damaged buffers or rows, that are listed.
pub const MAX_LISTED: usize = 1000;

/// What an array with a row for each block holds.
#[derive(Debug, Serialize)]
pub struct BlockArraySurvey {
    /// The array's name.
    pub name: String,
    /// The rows that the header counts and the file holds.
    pub rows: u64,
    /// How many of those rows do not cover every buffer of their block.
    pub partial: u64,
    /// The rows that were recorded and that the file lacks.
    pub absent: u64,
    /// The rows that the file holds and the index lacks.
    pub unindexed: u64,
    /// The sound rows beyond the header's count.
    pub recoverable: u64,
    /// The first rows whose checksums are wrong, if they were verified.
    pub damaged: Option<Vec<u64>>,
    #[serde(skip)]
    buffers_per_row: u64,
    /// The rows whose lines have been added.
    #[serde(skip)]
    indexed: u64,
}

impl BlockArraySurvey {
    /// What is known of an `array` before any line of the index has been added.
    pub(super) fn new(
        description: &ArrayDescription,
        array: &StoredArray,
        verify: bool,
    ) -> BlockArraySurvey {
        let rows = array.counted().min(array.present());
        BlockArraySurvey {
            name: description.name.clone(),
            rows,
            partial: 0,
            absent: array.counted() - rows,
            unindexed: rows,
            recoverable: 0,
            damaged: verify.then(Vec::new),
            buffers_per_row: description.buffers_per_row,
            indexed: 0,
        }
    }

    /// Whether `line` is about the next row of this array.
    pub(super) fn expects(&self, line: &BlockRow) -> bool {
        line.array == self.name && line.row == self.indexed
    }

    /// Adds the `line` of the next row. The row is read through `scratch`, if it must be read.
    pub(super) fn add_row(
        &mut self,
        line: &BlockRow,
        array: &StoredArray,
        scratch: &mut [u8],
    ) -> Result<()> {
        self.indexed += 1;
        if line.row >= self.rows {
            let follows_sound_rows = line.row == self.rows + self.recoverable;
            if follows_sound_rows && array.has_row(line.row, line.crc32, scratch)? {
                self.recoverable += 1;
            }
            return Ok(());
        }
        self.unindexed -= 1;
        if line.buffers != self.buffers_per_row {
            self.partial += 1;
        }
        if let Some(damaged) = &mut self.damaged
            && damaged.len() < MAX_LISTED
            && !array.has_row(line.row, line.crc32, scratch)?
        {
            damaged.push(line.row);
        }
        Ok(())
    }

    /// Notes that the writer finished the recording, so that the file once held every row that the index has.
    pub(super) fn note_finished_recording(&mut self) {
        let lost_from_file = self.indexed.saturating_sub(self.rows + self.recoverable);
        self.absent = self.absent.max(lost_from_file);
    }

    /// Whether the file and the index have the same rows, and no checksum was found to be wrong.
    pub fn is_sound(&self) -> bool {
        let has_damage = self.damaged.as_ref().is_some_and(|rows| !rows.is_empty());
        self.absent == 0 && self.unindexed == 0 && !has_damage
    }
}

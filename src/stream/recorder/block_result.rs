//! Follows a result that spans blocks of buffers, so that only its last value in each block is recorded.

use crate::device::as_room;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::{BlockCoverage, PipelineStatus};
use crate::recording::Array;
use crate::recording::index::BlockRow;
use crate::ring::{Delivery, RingMemory};
use crate::stream::readback::Readback;

/// What a block's row will be, unless a later buffer of the block arrives.
struct Candidate {
    last_sequence: u64,
    calibration: u64,
    /// It includes the buffers that only other readers got.
    coverage: BlockCoverage,
    is_fetched: bool,
}

/// A recorded result that has a row for each block.
pub struct BlockResult {
    name: String,
    /// The position of the array among those of the recording.
    position: usize,
    /// The index of the result in a ring entry.
    result: usize,
    /// The index of the step that reduces over the blocks.
    step: usize,
    block: u64,
    candidate: Option<Candidate>,
    /// The candidate's bytes, once it has been fetched.
    bytes: Vec<u8>,
}

impl BlockResult {
    /// Follows the `array` that has this `position` in the recording, and the index `result` in a ring entry.
    /// The `step` with this index reduces over its blocks.
    pub fn new(array: &Array, position: usize, result: usize, step: usize) -> Result<BlockResult> {
        Ok(BlockResult {
            name: array.description.name.clone(),
            position,
            result,
            step,
            block: array.description.buffers_per_row,
            candidate: None,
            bytes: filled(0, array.row_bytes)?,
        })
    }

    /// The position of the array among those of the recording.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Makes a buffer's result the candidate for its block's row. The row of any earlier block must have been taken.
    pub fn note_buffer(&mut self, delivery: &Delivery, pipeline: &PipelineStatus) {
        let metadata = delivery.metadata;
        self.candidate = Some(Candidate {
            last_sequence: metadata.sequence,
            calibration: metadata.calibration,
            coverage: pipeline.coverage_of(delivery.entry, self.step),
            is_fetched: false,
        });
    }

    /// Whether there is a candidate whose block ends before the buffer with this `sequence` number.
    pub fn ends_before(&self, sequence: u64) -> bool {
        let is_earlier = |row: &Candidate| row.last_sequence / self.block < sequence / self.block;
        self.candidate.as_ref().is_some_and(is_earlier)
    }

    /// Whether there is a candidate that is still only on the device.
    pub fn is_unfetched(&self) -> bool {
        self.candidate.as_ref().is_some_and(|row| !row.is_fetched)
    }

    /// Copies the candidate to the host from the ring `entry` of its buffer, unless that has been done.
    pub fn fetch(&mut self, entry: usize, memory: &RingMemory, readback: &Readback) -> Result<()> {
        if let Some(candidate) = &mut self.candidate
            && !candidate.is_fetched
        {
            let from = memory.results(entry)[self.result].span();
            readback.read(as_room(&mut self.bytes), from)?;
            candidate.is_fetched = true;
        }
        Ok(())
    }

    /// Makes the candidate, which must have been fetched, its block's row. This exchanges the row's bytes for `room` of
    /// the same length, and gives the row's line of the index, still without its number.
    pub fn take_row(&mut self, room: &mut Vec<u8>) -> Option<BlockRow> {
        let row = self.candidate.take()?;
        std::mem::swap(&mut self.bytes, room);
        Some(BlockRow {
            row: 0,
            array: self.name.clone(),
            first_sequence: row.coverage.first_sequence,
            last_sequence: row.last_sequence,
            buffers: row.coverage.buffers,
            records: row.coverage.records,
            calibration: row.calibration,
            crc32: crc32fast::hash(room),
        })
    }
}

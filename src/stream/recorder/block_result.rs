//! Follows a result that spans blocks of buffers, so that only its last value in each block is recorded.

use crate::device::as_room;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::Plan;
use crate::recording::Array;
use crate::recording::index::BlockRow;
use crate::ring::{Delivery, RingMemory};
use crate::settings::Key;
use crate::stream::readback::Readback;

/// The buffers that went into a result.
#[derive(Clone, Copy)]
struct Coverage {
    first_sequence: u64,
    buffers: u64,
    records: u64,
}

/// What a block's row will be, unless a later buffer of the block arrives.
struct Candidate {
    last_sequence: u64,
    calibration: u64,
    /// It is `None` if buffers that the recorder never got may have gone into the result.
    coverage: Option<Coverage>,
    is_fetched: bool,
}

/// A buffer that the recorder has got.
pub struct Arrival<'a> {
    /// The buffer.
    pub delivery: &'a Delivery,
    /// The plan that the buffer's results were made with.
    pub plan: &'a Plan,
    /// The number of records in the buffer's valid lines.
    pub valid_records: u64,
    /// Whether the buffers that were lost just before it may have been processed for another reader.
    pub others_may_have_lost_less: bool,
}

/// A recorded result that has a row for each block.
pub struct BlockResult {
    name: String,
    /// The position of the array among those of the recording.
    position: usize,
    /// The index of the result in a ring entry.
    result: usize,
    block: u64,
    candidate: Option<Candidate>,
    /// The candidate's bytes, once it has been fetched.
    bytes: Vec<u8>,
}

impl BlockResult {
    /// Follows the `array` that has this `position` in the recording, and the index `result` in a ring entry.
    pub fn new(array: &Array, position: usize, result: usize) -> Result<BlockResult> {
        Ok(BlockResult {
            name: array.description.name.clone(),
            position,
            result,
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
    pub fn note_buffer(&mut self, arrival: &Arrival) {
        let metadata = arrival.delivery.metadata;
        self.candidate = Some(Candidate {
            last_sequence: metadata.sequence,
            calibration: metadata.calibration,
            coverage: self.coverage_after(arrival),
            is_fetched: false,
        });
    }

    fn coverage_after(&self, arrival: &Arrival) -> Option<Coverage> {
        let sequence = arrival.delivery.metadata.sequence;
        let lost_before = arrival.delivery.lost_before;
        let earlier_in_block = sequence % self.block;
        let joined_within_block = self.candidate.is_none() && earlier_in_block > lost_before;
        let lost_within_block = earlier_in_block > 0 && lost_before > 0;
        if joined_within_block || (lost_within_block && arrival.others_may_have_lost_less) {
            return None;
        }
        let changed_in = self.sums_changed_in(arrival.plan)?;
        let before = match &self.candidate {
            Some(earlier) if earlier.calibration >= changed_in => earlier.coverage?,
            _ => Coverage {
                first_sequence: sequence,
                buffers: 0,
                records: 0,
            },
        };
        Some(Coverage {
            buffers: before.buffers + 1,
            records: before.records + arrival.valid_records,
            ..before
        })
    }

    /// The number of the last calibration that made the sums behind the result start afresh.
    fn sums_changed_in(&self, plan: &Plan) -> Option<u64> {
        let mut stage = plan.stage(&self.name)?;
        while let Some(input) = plan.stage(&stage.keys.values().text(Key::Input))
            && input.block > 1
        {
            stage = input;
        }
        Some(stage.changed_in)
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
            first_sequence: row.coverage.map(|covered| covered.first_sequence),
            last_sequence: row.last_sequence,
            buffers: row.coverage.map(|covered| covered.buffers),
            records: row.coverage.map(|covered| covered.records),
            calibration: row.calibration,
            crc32: crc32fast::hash(room),
        })
    }
}

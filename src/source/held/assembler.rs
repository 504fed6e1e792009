//! Puts each record at its place in the buffer that is being assembled, and copies complete buffers out.
//!
//! The buffer lies on the device, with its channels one after another. All work goes to one in-order queue. So the
//! records of the next buffer can be submitted as soon as the copy of this one has been.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::feed::RecordFeed;
use super::headers::HeaderArray;
use super::inbox::{BlockPosition, Inbox, Records};
use crate::device::{Device, Event, Interleaver, Memory, Op, Priority, Queue, SpareOps, Usage};
use crate::error::Result;
use crate::protocol::Geometry;
use crate::source::interface::Destination;
use crate::source::metadata::SourceMetadata;
use crate::source::piece::Piece;

/// A number for each channel.
type ByChannel<T> = [T; Geometry::MAX_CHANNELS];

/// Consecutive bytes of the assembled buffer, and what they are written from.
struct Write {
    channel: usize,
    bytes: Range<usize>,
    /// `None` stands for zeros.
    from: Option<BlockPosition>,
}

impl Write {
    /// Whether `next` goes on where this write ends, on both sides.
    fn is_continued_by(&self, next: &Write) -> bool {
        let end_of_source = self.from.map(|start| BlockPosition {
            offset: start.offset + self.bytes.len(),
            ..start
        });
        next.channel == self.channel
            && next.bytes.start == self.bytes.end
            && next.from == end_of_source
    }
}

/// Writes that have been submitted.
struct Submitted {
    event: Event,
    /// How many of each channel's blocks are no longer needed after the event.
    emptied_blocks: ByChannel<u64>,
}

/// Assembles one buffer after another.
pub struct Assembler {
    geometry: Geometry,
    queue: Queue,
    interleaver: Interleaver,
    assembled: Memory,
    /// The blocks of each channel.
    blocks: Vec<Vec<Piece>>,
    /// One array is uploaded while the other is filled. There are none if the records have no headers.
    headers: Vec<HeaderArray>,
    /// The index of the buffer in its epoch.
    buffer_index: u64,
    /// How many of each channel's records have been placed in the buffer.
    placed: ByChannel<usize>,
    invalid_lines: Vec<bool>,
    /// The writes that have not been submitted yet.
    writes: Vec<Write>,
    submitted: VecDeque<Submitted>,
    /// The `emptied_blocks` of the latest submission.
    last_emptied: ByChannel<u64>,
    spare_ops: SpareOps,
}

impl Assembler {
    /// Allocates all that is needed for the records of `feed`.
    pub fn new(device: &Arc<Device>, geometry: Geometry, feed: &dyn RecordFeed) -> Result<Self> {
        let mut headers = Vec::new();
        if feed.has_headers() {
            headers.push(HeaderArray::new(device, geometry)?);
            headers.push(HeaderArray::new(device, geometry)?);
        }
        let blocks = (0..geometry.channels).map(|channel| feed.blocks(channel));
        Ok(Assembler {
            geometry,
            queue: device.queue(Priority::Urgent)?,
            interleaver: Interleaver::new(device, geometry)?,
            assembled: device.alloc(geometry.bytes(), Usage::Plain, 0)?,
            blocks: blocks.collect(),
            headers,
            buffer_index: 0,
            placed: ByChannel::default(),
            invalid_lines: vec![false; geometry.lines],
            writes: Vec::new(),
            submitted: VecDeque::new(),
            last_emptied: ByChannel::default(),
            spare_ops: SpareOps::default(),
        })
    }

    /// An empty inbox for each channel. `first_number` is the number of an epoch's first record, if that is known.
    pub fn new_inboxes(&self, first_number: Option<u32>) -> Vec<Inbox> {
        let inbox_for =
            |blocks: &Vec<Piece>| Inbox::new(blocks.len(), self.record_bytes(), first_number);
        self.blocks.iter().map(inbox_for).collect()
    }

    fn record_bytes(&self) -> usize {
        self.geometry.record_len * size_of::<i16>()
    }

    /// Waits until the device reads no block any more, and begins with an empty buffer.
    pub fn begin_epoch(&mut self) -> Result<()> {
        self.queue.drain()?;
        self.submitted.clear();
        self.last_emptied = ByChannel::default();
        self.begin_buffer(0);
        Ok(())
    }

    fn begin_buffer(&mut self, index: u64) {
        self.buffer_index = index;
        self.placed = ByChannel::default();
        self.invalid_lines.fill(false);
    }

    /// Goes on to the next buffer. The present one must be complete, and is gone unless it has been copied.
    pub fn next_buffer(&mut self) {
        self.begin_buffer(self.buffer_index + 1);
    }

    /// The index in its epoch of the buffer that is being assembled.
    pub fn buffer_index(&self) -> u64 {
        self.buffer_index
    }

    /// Whether every record of the buffer has its place, as samples or as missing.
    pub fn is_complete(&self) -> bool {
        let placed = &self.placed[..self.geometry.channels];
        placed
            .iter()
            .all(|&count| count == self.geometry.buffer_records())
    }

    /// Whether the device has not been seen to finish all writes.
    pub fn has_unfinished_writes(&self) -> bool {
        !self.submitted.is_empty()
    }

    /// Submits the writes of all records in the `inboxes` that belong to the buffer.
    pub fn place_records(&mut self, inboxes: &mut [Inbox]) -> Result<()> {
        self.writes.clear();
        let mut emptied_blocks = ByChannel::default();
        for (channel, inbox) in inboxes.iter_mut().enumerate() {
            let all_records = self.geometry.buffer_records();
            while let Some(records) = inbox.take(all_records - self.placed[channel]) {
                self.place(channel, records);
            }
            emptied_blocks[channel] = inbox.emptied_blocks();
        }
        if self.writes.is_empty() && emptied_blocks == self.last_emptied {
            return Ok(());
        }
        let event = self.submit_writes()?;
        self.last_emptied = emptied_blocks;
        self.submitted.push_back(Submitted {
            event,
            emptied_blocks,
        });
        Ok(())
    }

    /// Gives `records` the next places in a `channel`.
    fn place(&mut self, channel: usize, records: Records) {
        let first = self.placed[channel];
        let end = first + records.count;
        self.placed[channel] = end;

        if let Some(headers) = self.header_array() {
            let records_before = self.buffer_index * self.geometry.buffer_records() as u64;
            for record in first..end {
                let number = records_before + record as u64;
                headers.set(record, channel, number, records.fields);
            }
        }
        if records.samples.is_none() {
            let lines = first / self.geometry.records..end.div_ceil(self.geometry.records);
            self.invalid_lines[lines].fill(true);
        }

        let earlier_channels = channel * self.geometry.buffer_records();
        let offset_of = |record: usize| (earlier_channels + record) * self.record_bytes();
        let write = Write {
            channel,
            bytes: offset_of(first)..offset_of(end),
            from: records.samples,
        };
        match self.writes.last_mut() {
            Some(last) if last.is_continued_by(&write) => last.bytes.end = write.bytes.end,
            _ => self.writes.push(write),
        }
    }

    fn header_array(&self) -> Option<&HeaderArray> {
        self.headers.get((self.buffer_index % 2) as usize)
    }

    fn submit_writes(&mut self) -> Result<Event> {
        let mut ops = self.spare_ops.take();
        for write in &self.writes {
            let bytes = write.bytes.len();
            let to = self.assembled.span().part(write.bytes.start, bytes);
            ops.push(match write.from {
                Some(BlockPosition { block, offset }) => {
                    self.blocks[write.channel][block].write_op(to, offset..offset + bytes)
                }
                None => Op::Fill(to, 0),
            });
        }
        let event = self.queue.submit(&ops);
        self.spare_ops.put_back(ops);
        event
    }

    /// If the oldest writes have finished, this gives how many of each channel's blocks are no longer needed.
    pub fn pop_finished(&mut self) -> Result<Option<ByChannel<u64>>> {
        match self.submitted.front() {
            Some(oldest) if oldest.event.finished()? => {}
            _ => return Ok(None),
        }
        Ok(self
            .submitted
            .pop_front()
            .map(|oldest| oldest.emptied_blocks))
    }

    /// Which lines of the complete buffer are valid.
    pub fn metadata(&self) -> SourceMetadata {
        SourceMetadata::with_invalid_lines(&self.invalid_lines)
    }

    /// Submits the copy of the complete buffer. The copy of the buffer before it must have finished.
    pub fn copy_out(&mut self, destination: Option<Destination>) -> Result<Event> {
        let Some(Destination { samples, headers }) = destination else {
            return self.queue.submit(&[]);
        };
        if let (Some(to), Some(from)) = (headers, self.header_array()) {
            self.queue.submit(&[Op::Upload(to, from.span())])?;
        }
        self.interleaver
            .submit(&self.queue, samples, self.assembled.span())
    }
}

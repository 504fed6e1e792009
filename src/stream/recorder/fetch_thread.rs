//! The thread that copies a recording's buffers from the ring to the host, and describes each for
//! the index.

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};

use super::block_result::BlockResult;
use super::recorded_arrays::describe_arrays;
use super::ring_reader::{NextToRecord, Recorder, Skipped};
use super::write_thread::{HostBuffer, ToWrite, write_all};
use crate::device::as_room;
use crate::error::{Error, Result, contain, error};
use crate::os::{Task, filled, now_ns};
use crate::pipeline::PipelineStatus;
use crate::recording::index::{Ending, Entry, Gap};
use crate::recording::{Array, Calibration, Layout, Writer};
use crate::ring::{Delivery, RingMemory};
use crate::settings::recorded::calibration_to_json;
use crate::stream::readback::Readback;
use crate::stream::resources_used_by_calls::Resources;
use crate::stream::stream_facts::{BufferArray, StreamFacts};

/// So many buffers can be on the host at once, so that one is fetched while another is written.
const HOST_BUFFERS: usize = 3;
/// With at least this quota, the recorder keeps a buffer in the ring until it knows whether that was the last of its
/// block. With a smaller one it cannot spare an entry, and fetches the results of every buffer.
const LEAST_QUOTA_FOR_HOLDING: usize = 3;

/// The fetching thread's ends of the channels to the writing thread.
struct WriterChannels {
    empty: mpsc::Receiver<HostBuffer>,
    full: mpsc::Sender<ToWrite>,
}

/// What the threads of a recording work with. It is allocated before the recording joins the ring.
pub struct Fetcher {
    memory: Arc<RingMemory>,
    readback: Arc<Readback>,
    pipeline: Arc<PipelineStatus>,
    arrays: Vec<Array>,
    /// The arrays that have a row for each buffer: the position of each in the recording, and where a buffer has it.
    buffer_arrays: Vec<(usize, BufferArray)>,
    block_results: Vec<BlockResult>,
    /// The latest buffer, until it is released.
    held: Option<Delivery>,
    host_buffers: Vec<HostBuffer>,
    /// The monotonic time that the index counts from.
    origin_ns: u64,
    /// The losses, restarts and overflows of the run that the index has accounted for.
    accounted: Gap,
    /// The latest buffer's calibration.
    calibration: Option<Arc<Calibration>>,
}

impl Fetcher {
    /// Allocates the host's buffers for a recording of this `stream` with this `layout`.
    pub fn new(
        resources: &Resources,
        pipeline: Arc<PipelineStatus>,
        stream: &StreamFacts,
        layout: &Layout,
    ) -> Result<Fetcher> {
        let origin_ns = now_ns();
        let arrays = layout.arrays();
        let mut buffer_arrays = Vec::new();
        let mut block_results = Vec::new();
        for (position, array) in arrays.iter().enumerate() {
            let name = &array.description.name;
            let step = stream
                .plan
                .as_ref()
                .and_then(|plan| plan.step_of_blocks(name));
            match (stream.find_array(name)?, step) {
                (BufferArray::Result(index), Some(step)) if array.description.has_blocks() => {
                    block_results.push(BlockResult::new(array, position, index, step)?);
                }
                (found, _) => buffer_arrays.push((position, found)),
            }
        }
        let host_buffer = |_| {
            arrays
                .iter()
                .map(|array| filled(0, array.row_bytes))
                .collect()
        };
        Ok(Fetcher {
            memory: resources.memory().clone(),
            readback: resources.readback().clone(),
            pipeline,
            arrays: arrays.to_vec(),
            buffer_arrays,
            block_results,
            held: None,
            host_buffers: (0..HOST_BUFFERS).map(host_buffer).collect::<Result<_>>()?,
            origin_ns,
            accounted: Gap::default(),
            calibration: None,
        })
    }

    /// Makes the whole recording on the calling thread and one more. `before` is what the run had lost when it joined.
    /// It gives false if the recording was ended before its files were published.
    pub fn record(
        mut self,
        recorder: &Arc<Recorder>,
        mut writer: Writer,
        before: Gap,
    ) -> Result<bool> {
        self.accounted = before;
        if !recorder.wait_for_publishing() {
            return Ok(false);
        }
        let (return_empty, empty) = mpsc::channel();
        let (send_full, full) = mpsc::channel();
        for host_buffer in std::mem::take(&mut self.host_buffers) {
            let _ = return_empty.send(host_buffer);
        }
        writer.publish()?;
        let writers_recorder = recorder.clone();
        let writing = Task::spawn("gpustream-write", move || {
            write_all(writer, full, return_empty, &writers_recorder)
        })?;
        recorder.note_published();
        let channels = WriterChannels {
            empty,
            full: send_full,
        };
        let fetched = contain(|| self.fetch_all(recorder, &channels));
        let released = self.release_held(recorder);
        // The disk may yet take long, and the stream's ring and memory need not wait for it.
        recorder.leave_ring();
        drop(self);
        drop(channels.full);
        fetched
            .and(released)
            .and(writing.wait())
            .map_err(|cause| Error {
                text: format!("the recording has ended, with what was written kept: {cause}"),
                ..cause
            })?;
        Ok(true)
    }

    /// Passes every buffer of the recording to the writing thread. This ends early, without an error of its own, if the writing thread has failed.
    fn fetch_all(&mut self, recorder: &Recorder, channels: &WriterChannels) -> Result<()> {
        let mut ending = Ending::default();
        let mut fetched = 0;
        let wanted = recorder.extent().buffers;
        while wanted == 0 || fetched < wanted {
            let Ok(data) = channels.empty.recv() else {
                return Ok(());
            };
            let delivery = match self.next_wanted(recorder)? {
                NextToRecord::Buffer(delivery) => delivery,
                NextToRecord::End { totals, error } => {
                    ending = Ending {
                        after: totals.since(self.accounted),
                        error,
                        ..ending
                    };
                    break;
                }
            };
            let earlier_blocks = self.send_rows_before(delivery.metadata.sequence, channels);
            let released = self.release_held(recorder);
            self.held = Some(delivery);
            earlier_blocks.and(released)?;
            self.send_buffer(&delivery, data, recorder, channels)?;
            fetched += 1;
        }
        self.send_rows_before(u64::MAX, channels)?;
        let _ = channels.full.send(ToWrite::End(ending));
        Ok(())
    }

    /// Passes the held buffer to the writing thread, and then the rows of the blocks that it completes.
    fn send_buffer(
        &mut self,
        delivery: &Delivery,
        mut data: HostBuffer,
        recorder: &Recorder,
        channels: &WriterChannels,
    ) -> Result<()> {
        let entry = self.fetch(delivery, &mut data)?;
        let calibration = self.calibration_of(delivery)?;

        let next_sequence = delivery.metadata.sequence + 1;
        let may_hold = recorder.quota() >= LEAST_QUOTA_FOR_HOLDING;
        for result in &mut self.block_results {
            result.note_buffer(delivery, &self.pipeline);
            if !may_hold || result.ends_before(next_sequence) {
                result.fetch(delivery.entry, &self.memory, &self.readback)?;
            }
        }
        if !self.block_results.iter().any(BlockResult::is_unfetched) {
            self.release_held(recorder)?;
        }
        let _ = channels.full.send(ToWrite::Buffer {
            data,
            entry,
            calibration,
        });
        self.send_rows_before(next_sequence, channels)
    }

    /// Passes on the row of each block that ends before the buffer with this `sequence` number.
    fn send_rows_before(&mut self, sequence: u64, channels: &WriterChannels) -> Result<()> {
        for result in &mut self.block_results {
            if !result.ends_before(sequence) {
                continue;
            }
            if let Some(held) = &self.held {
                result.fetch(held.entry, &self.memory, &self.readback)?;
            }
            // The writing thread reports its own failure.
            let Ok(mut data) = channels.empty.recv() else {
                return Ok(());
            };
            let position = result.position();
            if let Some(line) = result.take_row(&mut data[position]) {
                let _ = channels.full.send(ToWrite::Row {
                    data,
                    position,
                    line,
                });
            }
        }
        Ok(())
    }

    fn release_held(&mut self, recorder: &Recorder) -> Result<()> {
        match self.held.take() {
            Some(held) => recorder.release(&held),
            None => Ok(()),
        }
    }

    /// The next buffer or the end, after skipping the buffers before the first volume.
    fn next_wanted(&mut self, recorder: &Recorder) -> Result<NextToRecord> {
        if !recorder.waits_for_volume() {
            return recorder.next();
        }
        let mut delivered = 0;
        loop {
            match recorder.next()? {
                NextToRecord::Buffer(early)
                    if !early
                        .metadata
                        .first_line
                        .is_multiple_of(recorder.extent().volume_lines) =>
                {
                    self.account_for(&early);
                    recorder.release(&early)?;
                    delivered += 1;
                }
                wanted => {
                    recorder.note_volume_begun(Skipped {
                        delivered,
                        lost: self.accounted.lost,
                    });
                    return Ok(wanted);
                }
            }
        }
    }

    /// Gives what is missing between the last buffer and this one.
    fn account_for(&mut self, delivery: &Delivery) -> Gap {
        let totals = Gap {
            lost: self.accounted.lost + delivery.lost_before,
            restarts: delivery.metadata.epoch,
            overflows: delivery.metadata.overflows,
        };
        let gap = totals.since(self.accounted);
        self.accounted = totals;
        gap
    }

    /// Copies a buffer's row of each array that has a row for each buffer to `data`, and gives its line of the index.
    fn fetch(&mut self, delivery: &Delivery, data: &mut HostBuffer) -> Result<Entry> {
        let mut crc32 = Vec::new();
        for &(position, array) in &self.buffer_arrays {
            let from = match array {
                BufferArray::Samples => self.memory.copied_samples(delivery.entry),
                BufferArray::Result(index) => {
                    Some(self.memory.results(delivery.entry)[index].span())
                }
            };
            let from = from
                .ok_or_else(|| error!(Internal, "a buffer lacks its samples; please report it"))?;
            self.readback.read(as_room(&mut data[position]), from)?;
            crc32.push(crc32fast::hash(&data[position]));
        }
        let metadata = delivery.metadata;
        let before = self.account_for(delivery);
        let flags = self.memory.host_valid_flags(delivery.entry).iter();
        Ok(Entry {
            sequence: metadata.sequence,
            epoch: metadata.epoch,
            marker: metadata.marker.0,
            first_line: metadata.first_line,
            timestamp_ns: metadata.timestamp_ns.saturating_sub(self.origin_ns),
            flags: delivery.flags(),
            before,
            valid: flags
                .map(|flag| {
                    if flag.load(Ordering::Relaxed) == 1 {
                        '1'
                    } else {
                        '0'
                    }
                })
                .collect(),
            calibration: metadata.calibration,
            result_records: metadata.result_records,
            pulses_dropped: metadata.omissions.pulses_dropped,
            bad_sweeps: metadata.omissions.bad_sweeps,
            crc32,
            settings: None,
            arrays: None,
        })
    }

    /// The calibration that a buffer's results were made with.
    fn calibration_of(&mut self, delivery: &Delivery) -> Result<Option<Arc<Calibration>>> {
        let Some(plan) = self.pipeline.plan_of(delivery.entry) else {
            return Ok(None);
        };
        let latest_number = self.calibration.as_ref().map(|latest| latest.number);
        if latest_number != Some(plan.number()) {
            self.calibration = Some(Arc::new(Calibration {
                number: plan.number(),
                settings: calibration_to_json(plan.settings())?,
                arrays: describe_arrays(&self.arrays, Some(&plan)),
            }));
        }
        Ok(self.calibration.clone())
    }
}

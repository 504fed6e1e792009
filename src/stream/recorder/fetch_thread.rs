//! The thread that copies a recording's buffers from the ring to the host, and describes each for
//! the index.

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};

use serde_json::value::RawValue;

use super::ring_reader::{NextToRecord, Recorder, Skipped};
use super::write_thread::{HostBuffer, ToWrite, write_all};
use crate::device::as_room;
use crate::error::{Error, Result, contain, error};
use crate::os::{Task, filled, now_ns};
use crate::pipeline::PipelineStatus;
use crate::recording::index::{Ending, Entry, Gap};
use crate::recording::{Array, Content, Writer};
use crate::ring::{Delivery, RingMemory};
use crate::settings::recorded::calibration_to_json;
use crate::stream::readback::Readback;
use crate::stream::resources_used_by_calls::Resources;

/// So many buffers can be on the host at once, so that one is fetched while another is written.
const HOST_BUFFERS: usize = 3;

/// What the threads of a recording work with. It is allocated before the recording joins the ring.
pub struct Fetcher {
    memory: Arc<RingMemory>,
    readback: Arc<Readback>,
    pipeline: Arc<PipelineStatus>,
    contents: Vec<Content>,
    host_buffers: Vec<HostBuffer>,
    /// The monotonic time that the index counts from.
    origin_ns: u64,
    /// The losses, restarts and overflows of the run that the index has accounted for.
    accounted: Gap,
    /// The number and the keys of the latest buffer's calibration.
    calibration: Option<(u64, Arc<RawValue>)>,
}

impl Fetcher {
    /// Allocates the host's buffers for these `arrays`.
    pub fn new(
        resources: &Resources,
        pipeline: Arc<PipelineStatus>,
        arrays: &[Array],
    ) -> Result<Fetcher> {
        let origin_ns = now_ns();
        let host_buffer = |_| arrays.iter().map(|array| filled(0, array.bytes)).collect();
        Ok(Fetcher {
            memory: resources.memory().clone(),
            readback: resources.readback().clone(),
            pipeline,
            contents: arrays.iter().map(|array| array.content).collect(),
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
        let fetched = contain(|| self.fetch_all(recorder, &empty, &send_full));
        // The disk may yet take long, and the stream's ring and memory need not wait for it.
        recorder.leave_ring();
        drop(self);
        drop(send_full);
        fetched.and(writing.wait()).map_err(|cause| Error {
            text: format!("the recording has ended, with what was written kept: {cause}"),
            ..cause
        })?;
        Ok(true)
    }

    /// Passes every buffer of the recording to the writing thread. This ends early, without an error of its own, if the writing thread has failed.
    fn fetch_all(
        &mut self,
        recorder: &Recorder,
        empty: &mpsc::Receiver<HostBuffer>,
        full: &mpsc::Sender<ToWrite>,
    ) -> Result<()> {
        let mut ending = Ending::default();
        let mut fetched = 0;
        let wanted = recorder.extent().buffers;
        while wanted == 0 || fetched < wanted {
            let Ok(mut data) = empty.recv() else {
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
            let entry = self.fetch(&delivery, &mut data);
            let calibration = self.calibration_of(&delivery);
            recorder.release(&delivery)?;
            let _ = full.send(ToWrite::Buffer {
                data,
                entry: entry?,
                calibration: calibration?,
            });
            fetched += 1;
        }
        let _ = full.send(ToWrite::End(ending));
        Ok(())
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

    /// Copies a buffer to `data`, and gives its line of the index.
    fn fetch(&mut self, delivery: &Delivery, data: &mut HostBuffer) -> Result<Entry> {
        for (bytes, content) in data.iter_mut().zip(&self.contents) {
            let from = match content {
                Content::Samples => self.memory.copied_samples(delivery.entry),
                Content::Results => self
                    .memory
                    .results(delivery.entry)
                    .first()
                    .map(|memory| memory.span()),
            };
            let from = from.ok_or_else(|| {
                error!(Internal, "a buffer lacks its {content:?}; please report it")
            })?;
            self.readback.read(as_room(bytes), from)?;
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
            crc32: data.iter().map(|bytes| crc32fast::hash(bytes)).collect(),
            settings: None,
        })
    }

    /// The keys of the calibration that a buffer's result was made with.
    fn calibration_of(&mut self, delivery: &Delivery) -> Result<Option<Arc<RawValue>>> {
        let Some(tables) = self.pipeline.plan_of(delivery.entry) else {
            return Ok(None);
        };
        if self
            .calibration
            .as_ref()
            .is_none_or(|(number, _)| *number != tables.number())
        {
            self.calibration = Some((
                tables.number(),
                calibration_to_json(tables.settings())?.into(),
            ));
        }
        Ok(self.calibration.as_ref().map(|(_, keys)| keys.clone()))
    }
}

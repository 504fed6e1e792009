//! One recording as a reader of the ring: a thread fetches each buffer from the device, and a second thread writes it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use serde_json::value::RawValue;

use super::delivery::{Delivery, ReaderId};
use super::hub::{Phase, State, Totals};
use super::lanes::Lanes;
use super::pool::Pool;
use super::recorded_settings::calibration_json;
use super::{Hub, SharedEvent};
use crate::device::as_room;
use crate::error::{Error, Result, contain, error};
use crate::os::{Deadline, Mutex, Task, filled};
use crate::protocol::rules::Verdict;
use crate::recording::index::{Ending, Entry, Gap};
use crate::recording::{Array, Content, Writer};

/// So many buffers can be on the host at once, so that one is fetched while another is written.
const HOST_BUFFERS: usize = 3;

/// Which buffers a recording holds.
#[derive(Clone, Copy)]
pub struct Extent {
    /// The recording ends after so many buffers. 0 is the end of the run.
    pub buffers: u64,
    /// It begins with a buffer that begins a volume of so many lines. 0 is any buffer.
    pub volume_lines: u64,
}

/// Where a recording has got to.
#[derive(Clone, Debug, Default)]
pub enum Stage {
    /// Its files have hidden names, and any old recording is untouched.
    #[default]
    Drafted,
    /// Its files have their names.
    Writing,
    /// Its files are closed.
    Ended(Result<()>),
}

/// What the application has told a recording.
#[derive(Clone, Copy, Default)]
struct Orders {
    publish: bool,
    /// The run's totals at the moment when it was told to stop.
    stop: Option<Totals>,
}

/// The buffers that came before the first volume began, and are no part of the recording.
#[derive(Clone, Copy, Default)]
struct Skipped {
    delivered: u64,
    lost: u64,
}

/// A recording, running or ended, as the application's threads see it.
pub struct Recorder {
    hub: Arc<Hub>,
    reader: ReaderId,
    /// The number of the run that it records.
    run: u64,
    extent: Extent,
    orders: Mutex<Orders>,
    stage: Mutex<Stage>,
    /// `None` while it waits for a volume to begin.
    skipped: Mutex<Option<Skipped>>,
    published: AtomicBool,
    written: AtomicU64,
    lost: AtomicU64,
}

impl Recorder {
    /// A recording of the run with this number, by a `reader` that has joined the ring.
    pub fn new(hub: Arc<Hub>, reader: ReaderId, run: u64, extent: Extent) -> Recorder {
        let skipped = if extent.volume_lines > 1 {
            None
        } else {
            Some(Skipped::default())
        };
        Recorder {
            hub,
            reader,
            run,
            extent,
            orders: Mutex::default(),
            stage: Mutex::default(),
            skipped: Mutex::new(skipped),
            published: AtomicBool::new(false),
            written: AtomicU64::new(0),
            lost: AtomicU64::new(0),
        }
    }

    /// Lets the recording give its files their names, and replace an old recording.
    pub fn allow_publishing(&self) {
        self.hub.announce(|_| self.orders.lock().publish = true);
    }

    /// Ends the recording after the buffers that are waiting for it.
    pub fn request_stop(&self) {
        self.hub.order(|state| {
            state.ledger.seal(self.reader);
            self.orders.lock().stop.get_or_insert(state.totals);
        });
    }

    /// Whether the run that it records is over.
    pub fn run_has_ended(&self) -> bool {
        let state = self.hub.lock();
        state.phase == Phase::Ended && state.ledger.run() >= self.run
    }

    /// Where it has got to.
    pub fn stage(&self) -> Stage {
        self.stage.lock().clone()
    }

    /// Whether its files got their names.
    pub fn was_published(&self) -> bool {
        self.published.load(Ordering::Relaxed)
    }

    /// The buffers that it has written.
    pub fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    /// The buffers that are missing from it, including those whose gap has not been written yet.
    pub fn lost(&self) -> u64 {
        let counters = {
            let mut state = self.hub.lock();
            state
                .ledger
                .counters(self.reader)
                .ok()
                .filter(|_| state.ledger.run() == self.run)
        };
        if let Some(counters) = counters
            && let Some(skipped) = *self.skipped.lock()
        {
            let received =
                (counters.delivered + counters.waiting).saturating_sub(skipped.delivered);
            // Losses after the last buffer that it wants are no part of it.
            if self.extent.buffers == 0 || received < self.extent.buffers {
                let lost = counters
                    .lost
                    .iter()
                    .sum::<u64>()
                    .saturating_sub(skipped.lost);
                self.lost.fetch_max(lost, Ordering::Relaxed);
            }
        }
        self.lost.load(Ordering::Relaxed)
    }

    /// Leaves the ring, and notes how the recording ended.
    pub fn end(&self, outcome: Result<()>) {
        self.leave_ring();
        *self.stage.lock() = Stage::Ended(outcome);
    }

    fn leave_ring(&self) {
        let _ = self
            .hub
            .order(|state| state.ledger.remove_reader(self.reader));
    }

    /// Waits until the files may be published, and says false if the recording was ended first.
    fn wait_for_publishing(&self) -> bool {
        let decided = |state: &mut State<SharedEvent>| {
            let orders = *self.orders.lock();
            (orders.publish || orders.stop.is_some() || state.closed).then_some(orders.publish)
        };
        self.hub.wait(Deadline::NEVER, decided) == Some(true)
    }

    /// Waits for the next buffer or the end. A cancel is for the application's waiters, and ends no recording.
    fn next(&self) -> Result<Next> {
        let found = self
            .hub
            .wait(Deadline::NEVER, |state| self.poll(state).transpose());
        found.unwrap_or_else(|| {
            Err(error!(
                Internal,
                "a wait without a deadline has ended; please report it"
            ))
        })
    }

    fn poll(&self, state: &mut State<SharedEvent>) -> Result<Option<Next>> {
        let stop = self.orders.lock().stop;
        if state.ledger.run() < self.run {
            let ended = stop.is_some() || state.closed;
            return Ok(ended.then_some(Next::End {
                totals: Gap::default(),
                error: None,
            }));
        }
        if state.ledger.run() > self.run {
            return Err(error!(
                Internal,
                "a new run began before the last was recorded; please report it"
            ));
        }
        if let Some(delivery) = state.ledger.take(self.reader)? {
            return Ok(Some(Next::Buffer(delivery)));
        }
        if stop.is_none() && !state.closed && state.phase != Phase::Ended {
            return Ok(None);
        }
        let Totals {
            restarts,
            overflows,
            ..
        } = stop.unwrap_or(state.totals);
        let lost = state.ledger.counters(self.reader)?.lost.iter().sum();
        let error = state.fault.as_ref().map(|fault| fault.text.clone());
        Ok(Some(Next::End {
            totals: Gap {
                lost,
                restarts,
                overflows,
            },
            error,
        }))
    }

    fn release(&self, delivery: &Delivery) -> Result<()> {
        self.hub
            .order(|state| state.ledger.release(delivery, Verdict::Intact))
    }
}

enum Next {
    Buffer(Delivery),
    End { totals: Gap, error: Option<String> },
}

/// One buffer on the host: its bytes for each .npy file.
type HostBuffer = Vec<Vec<u8>>;

/// What the fetching thread passes to the writing thread.
enum ToWrite {
    Buffer {
        data: HostBuffer,
        entry: Entry,
        calibration: Option<Arc<RawValue>>,
    },
    End(Ending),
}

/// What the threads of a recording work with. It is allocated before the recording joins the ring.
pub struct Fetcher {
    pool: Arc<Pool>,
    lanes: Arc<Lanes>,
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
        pool: Arc<Pool>,
        lanes: Arc<Lanes>,
        arrays: &[Array],
        origin_ns: u64,
    ) -> Result<Fetcher> {
        let host_buffer = |_| arrays.iter().map(|array| filled(0, array.bytes)).collect();
        Ok(Fetcher {
            pool,
            lanes,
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
        let theirs = recorder.clone();
        let writing = Task::spawn("gpustream-write", move || {
            write_all(writer, full, return_empty, &theirs)
        })?;
        recorder.published.store(true, Ordering::Relaxed);
        *recorder.stage.lock() = Stage::Writing;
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

    /// This ends early, without an error of its own, if the writing thread has failed.
    fn fetch_all(
        &mut self,
        recorder: &Recorder,
        empty: &mpsc::Receiver<HostBuffer>,
        full: &mpsc::Sender<ToWrite>,
    ) -> Result<()> {
        let mut ending = Ending::default();
        let mut fetched = 0;
        while fetched < recorder.extent.buffers || recorder.extent.buffers == 0 {
            let Ok(mut data) = empty.recv() else {
                return Ok(());
            };
            let delivery = match self.next_wanted(recorder)? {
                Next::Buffer(delivery) => delivery,
                Next::End { totals, error } => {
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
    fn next_wanted(&mut self, recorder: &Recorder) -> Result<Next> {
        if recorder.skipped.lock().is_some() {
            return recorder.next();
        }
        let mut delivered = 0;
        loop {
            match recorder.next()? {
                Next::Buffer(early)
                    if !early
                        .arrival
                        .first_line
                        .is_multiple_of(recorder.extent.volume_lines) =>
                {
                    self.account_for(&early);
                    recorder.release(&early)?;
                    delivered += 1;
                }
                wanted => {
                    *recorder.skipped.lock() = Some(Skipped {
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
            restarts: delivery.arrival.epoch,
            overflows: delivery.arrival.overflows,
        };
        let gap = totals.since(self.accounted);
        self.accounted = totals;
        gap
    }

    /// Copies a buffer to `data`, and gives its line of the index.
    fn fetch(&mut self, delivery: &Delivery, data: &mut HostBuffer) -> Result<Entry> {
        for (bytes, content) in data.iter_mut().zip(&self.contents) {
            let from = match content {
                Content::Samples => self.pool.own_samples(delivery.place),
                Content::Results => self.pool.result(delivery.place),
            };
            let from = from.ok_or_else(|| {
                error!(Internal, "a buffer lacks its {content:?}; please report it")
            })?;
            self.lanes.read(as_room(bytes), from)?;
        }
        let arrival = delivery.arrival;
        let before = self.account_for(delivery);
        let flags = self.pool.valid_words(delivery.place).iter();
        Ok(Entry {
            sequence: arrival.sequence,
            epoch: arrival.epoch,
            marker: arrival.marker.0,
            first_line: arrival.first_line,
            timestamp_ns: arrival.timestamp_ns.saturating_sub(self.origin_ns),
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
            calibration: arrival.calibration,
            result_records: arrival.result_records,
            crc32: data.iter().map(|bytes| crc32fast::hash(bytes)).collect(),
            settings: None,
        })
    }

    /// The keys of the calibration that a buffer's result was made with.
    fn calibration_of(&mut self, delivery: &Delivery) -> Result<Option<Arc<RawValue>>> {
        let Some(tables) = self.pool.calibration(delivery.place) else {
            return Ok(None);
        };
        if self
            .calibration
            .as_ref()
            .is_none_or(|(number, _)| *number != tables.number())
        {
            self.calibration = Some((tables.number(), calibration_json(&tables)?.into()));
        }
        Ok(self.calibration.as_ref().map(|(_, keys)| keys.clone()))
    }
}

/// The writing thread. Whatever fails, it keeps the buffers that were written whole.
fn write_all(
    mut writer: Writer,
    full: mpsc::Receiver<ToWrite>,
    return_empty: mpsc::Sender<HostBuffer>,
    recorder: &Recorder,
) -> Result<()> {
    let written = contain(|| {
        let mut lost = 0;
        for item in full {
            match item {
                ToWrite::Buffer {
                    data,
                    entry,
                    calibration,
                } => {
                    lost += entry.before.lost;
                    recorder.lost.fetch_max(lost, Ordering::Relaxed);
                    writer.append(&data, entry, calibration.as_deref())?;
                    recorder.written.fetch_add(1, Ordering::Relaxed);
                    let _ = return_empty.send(data);
                }
                ToWrite::End(ending) => {
                    recorder
                        .lost
                        .fetch_max(lost + ending.after.lost, Ordering::Relaxed);
                    return Ok(Some(ending));
                }
            }
        }
        Ok(None)
    });
    drop(return_empty);
    match written {
        Ok(ending) => writer.finish(ending),
        Err(failure) => {
            let _ = writer.finish(None);
            Err(failure)
        }
    }
}

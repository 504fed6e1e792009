//! Begins and ends a stream's recordings, one at a time. No wait for the disk is without a time limit.

use std::path::Path;
use std::sync::Arc;

use super::Hub;
use super::delivery::Mode;
use super::disk::DiskTimeout;
use super::ledger::Role;
use super::recorder::{Extent, Fetcher, Recorder, Stage};
use crate::error::{Error, Result, bail, contain, error};
use crate::os::{Clock, Monotonic, Mutex, StallTimer, Worker, back_off};
use crate::pipeline::{Element, Shape};
use crate::protocol::Geometry;
use crate::recording::index::{Gap, Start};
use crate::recording::{Array, Content, Layout, Writer};
use crate::settings::{Key, Settings};
use crate::source::Diagnostics;

/// The files of a recording at `path` of a stream with these settings and results. It refuses what cannot be recorded.
pub fn layout(path: &str, settings: &Settings, results: &Shape) -> Result<Layout> {
    if settings.int(Key::RingBuffers) == 0 {
        bail!(
            State,
            "the recorder is a second reader, and direct delivery has only one; set ring_buffers to 2 or more"
        );
    }
    let what = settings.text(Key::RecordWhat);
    let mut arrays = Vec::new();
    if what != "results" {
        let geometry = settings.geometry()?;
        let Geometry {
            lines,
            records,
            record_len,
            channels,
        } = geometry;
        let shape = [lines, records, record_len, channels]
            .map(|axis| axis as u64)
            .into();
        arrays.push(Array {
            content: Content::Samples,
            descr: "<i2",
            shape,
            bytes: geometry.bytes(),
        });
    }
    if what != "samples" {
        let descr = match results.element {
            Element::None => bail!(
                Value,
                "recording_what={what} needs results; set the key process"
            ),
            Element::F32 => "<f4",
            Element::F64 => "<f8",
            Element::Complex => "<c8",
            Element::U8 => "|u1",
        };
        let shape = results.axes.iter().map(|&axis| axis as u64).collect();
        arrays.push(Array {
            content: Content::Results,
            descr,
            shape,
            bytes: results.bytes(),
        });
    }
    let replayed = settings.given(Key::File).map(ToString::to_string);
    Layout::new(
        Path::new(path),
        arrays,
        settings.int(Key::RecordPartBytes).unsigned_abs(),
        settings.on(Key::RecordOverwrite),
        replayed.as_deref().map(Path::new),
    )
}

/// Who asks for a recording.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The key `record`, at a start. Nothing is left on the disk if that start fails.
    Key,
    /// A call of `gpustream_recording_start`.
    Call,
}

/// A recording that is about to begin.
pub struct Request {
    /// Who asks for it.
    pub origin: Origin,
    /// Its files.
    pub layout: Layout,
    /// The first line of its index.
    pub start: Start,
    /// Which buffers it holds.
    pub extent: Extent,
    /// Its memory on the host.
    pub fetcher: Fetcher,
}

/// The recordings of one stream.
pub struct Recordings {
    hub: Arc<Hub>,
    diagnostics: Arc<Diagnostics>,
    disk: DiskTimeout,
    /// Held while a recording is being begun.
    beginning: Mutex<()>,
    latest: Mutex<Option<Arc<Recorder>>>,
    /// The failures of recordings that no call has returned yet, the oldest first.
    unreported: Arc<Mutex<Vec<Failure>>>,
}

/// A recording, and why it failed.
type Failure = (Arc<Recorder>, Error);

impl Recordings {
    /// A stream that has not been recorded yet.
    pub fn new(hub: Arc<Hub>, diagnostics: Arc<Diagnostics>, disk: DiskTimeout) -> Recordings {
        Recordings {
            hub,
            diagnostics,
            disk,
            beginning: Mutex::default(),
            latest: Mutex::default(),
            unreported: Arc::default(),
        }
    }

    /// The latest recording, running or ended.
    pub fn latest(&self) -> Option<Arc<Recorder>> {
        self.latest.lock().clone()
    }

    /// Whether a recording has begun and not ended.
    pub fn is_active(&self) -> bool {
        self.latest()
            .is_some_and(|recorder| !matches!(recorder.stage(), Stage::Ended(_)))
    }

    /// Begins a recording of this run or, if none is under way, of the next.
    pub fn begin(&self, request: Request) -> Result<()> {
        let turn = self.beginning.try_lock();
        if turn.is_none() || self.is_active() {
            bail!(
                State,
                "the stream is being recorded; call gpustream_recording_stop first"
            );
        }
        // A refusal should come before the disk is touched.
        self.hub.lock().ledger.recorder_share()?;
        let Request {
            origin,
            layout,
            start,
            extent,
            fetcher,
        } = request;
        let still_open = || self.hub.lock().check_open();
        let writer = self.disk.run_while("the recording", still_open, move || {
            Writer::create(layout, start)
        })?;
        let replaces_nothing = origin == Origin::Call && !writer.replaces_files();

        // A start reads `latest` to learn what it must wait for, so the recorder joins the ring under this lock.
        let mut latest = self.latest.lock();
        let joined = self.join_ring(extent)?;
        *latest = Some(joined.recorder.clone());
        drop(latest);

        self.spawn(&joined, fetcher, writer)?;
        if joined.card_armed || replaces_nothing {
            self.publish(&joined.recorder)?;
        }
        Ok(())
    }

    fn join_ring(&self, extent: Extent) -> Result<Joined> {
        self.hub.order(|state| {
            state.check_open()?;
            let share = state.ledger.recorder_share()?;
            let reader = state
                .ledger
                .add_reader(Mode::InOrder, share, Role::Recorder)?;
            let recorder_of =
                |run: u64| Arc::new(Recorder::new(self.hub.clone(), reader, run, extent));
            if state.phase.idle() {
                let recorder = recorder_of(state.ledger.run() + 1);
                return Ok(Joined {
                    recorder,
                    before: Gap::default(),
                    card_armed: false,
                });
            }
            let (restarts, overflows) = state.ledger.latest_epoch();
            let before = Gap {
                lost: 0,
                restarts,
                overflows,
            };
            Ok(Joined {
                recorder: recorder_of(state.ledger.run()),
                before,
                card_armed: state.armed,
            })
        })
    }

    fn spawn(&self, joined: &Joined, fetcher: Fetcher, writer: Writer) -> Result<()> {
        let recorder = joined.recorder.clone();
        let before = joined.before;
        let diagnostics = self.diagnostics.clone();
        let unreported = self.unreported.clone();
        let record = move || match contain(|| fetcher.record(&recorder, writer, before)) {
            Ok(true) => recorder.end(Ok(())),
            Ok(false) => recorder.end(Err(error!(
                State,
                "no run began, so nothing was recorded or replaced"
            ))),
            Err(failure) => {
                diagnostics.warn(failure.text.clone());
                unreported.lock().push((recorder.clone(), failure.clone()));
                recorder.end(Err(failure));
            }
        };
        if let Err(failure) = Worker::spawn("gpustream-record", record) {
            joined.recorder.end(Err(failure.clone()));
            return Err(failure);
        }
        Ok(())
    }

    /// Lets a recording give its files their names, and waits for that.
    fn publish(&self, recorder: &Arc<Recorder>) -> Result<()> {
        recorder.allow_publishing();
        self.wait_for(recorder, |stage| !matches!(stage, Stage::Drafted))?;
        if recorder.was_published() {
            Ok(())
        } else {
            self.take_failure_of(recorder)
        }
    }

    /// The recording that waits for a start to succeed, if there is one.
    fn drafted(&self) -> Option<Arc<Recorder>> {
        self.latest()
            .filter(|recorder| matches!(recorder.stage(), Stage::Drafted))
    }

    /// A start has armed the card, so a recording that waited for that may now replace old files.
    pub fn start_succeeded(&self) -> Result<()> {
        match self.drafted() {
            Some(recorder) => self.publish(&recorder),
            None => Ok(()),
        }
    }

    /// A start has failed, so a recording that waited for it leaves the disk as it was.
    pub fn start_failed(&self) {
        if let Some(recorder) = self.drafted() {
            recorder.request_stop();
            let _ = self.wait_for_end(&recorder);
        }
    }

    /// Waits for the recording of a run that has ended.
    pub fn wait_for_ended_run(&self) -> Result<()> {
        match self.latest() {
            Some(recorder) if recorder.run_has_ended() => self.wait_for_end(&recorder),
            _ => Ok(()),
        }
    }

    /// Ends the latest recording, and waits until it is whole. If it has failed, this gives the cause, once.
    pub fn stop(&self) -> Result<()> {
        let Some(recorder) = self.latest() else {
            return Ok(());
        };
        recorder.request_stop();
        self.wait_for_end(&recorder)?;
        self.take_failure_of(&recorder)
    }

    /// The first failure of any recording that no call has returned yet.
    pub fn take_unreported_failure(&self) -> Result<()> {
        let failures = std::mem::take(&mut *self.unreported.lock());
        match failures.into_iter().next() {
            Some((_, failure)) => Err(failure),
            None => Ok(()),
        }
    }

    fn take_failure_of(&self, recorder: &Arc<Recorder>) -> Result<()> {
        match self
            .unreported
            .lock()
            .pop_if(|(failed, _)| Arc::ptr_eq(failed, recorder))
        {
            Some((_, failure)) => Err(failure),
            None => Ok(()),
        }
    }

    fn wait_for_end(&self, recorder: &Recorder) -> Result<()> {
        self.wait_for(recorder, |stage| matches!(stage, Stage::Ended(_)))
    }

    /// Waits for as long as the recording goes on writing buffers.
    fn wait_for(&self, recorder: &Recorder, reached: impl Fn(&Stage) -> bool) -> Result<()> {
        let mut stall_timer = StallTimer::default();
        while !reached(&recorder.stage()) {
            let waited =
                stall_timer.stalled_for(recorder.written(), Monotonic.now(), self.disk.duration());
            if waited > self.disk.duration() {
                let mut hung = self.disk.error("the recording");
                hung.text += ", then run `gpustream recover`";
                return Err(hung);
            }
            back_off(waited);
        }
        Ok(())
    }
}

/// A recorder that has just joined the ring.
struct Joined {
    recorder: Arc<Recorder>,
    /// The restarts and overflows of the run before it joined.
    before: Gap,
    card_armed: bool,
}

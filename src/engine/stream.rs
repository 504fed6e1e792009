//! A stream, as the application's threads see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

use super::delivery::{Mode, ReaderId};
use super::hub::{Outcome, Phase};
use super::lanes::Lanes;
use super::ledger::{Ledger, MAX_READERS};
use super::machine::Engine;
use super::mill::{Latest, Mill};
use super::pool::Pool;
use super::post::Post;
use super::probe::Probe;
use super::recorder::{Recorder, Request};
use super::{Buffer, EVENTS, Hub, thread};
use crate::device::{self, Info, Queue};
use crate::error::{Error, Result, bail, error};
use crate::os::{Clock, Deadline, Monotonic, Patience, Worker, nap};
use crate::process::{self, Plan, Shape};
use crate::protocol::Geometry;
use crate::settings::{Key, Settings, Value, unused_keys};
use crate::source::{Ports, Prepared, Remarks, Source, Wiring};

/// Events that are made at open, beyond those for each place.
const SPARE_EVENTS: usize = 64;

/// All that holds a device or a card. Calls borrow it, and the engine's thread frees it.
pub(super) struct Rig {
    pub pool: Arc<Pool>,
    pub lanes: Lanes,
    /// For each reader, the queue that follows its CUDA events.
    pub helpers: [Mutex<Option<Queue>>; MAX_READERS],
    pub ports: Ports,
}

impl Rig {
    /// The engine cannot stop a card that the application has locked.
    fn take_back_card(&self) {
        self.ports.card.iter().for_each(|card| _ = card.take_back());
    }
}

/// An open stream. Any thread may call anything.
pub struct Stream {
    /// Its settings, with all that was left open filled in.
    pub settings: Settings,
    /// The shape of its buffers.
    pub geometry: Geometry,
    /// Its device.
    pub info: Info,
    /// How many buffers a run has, if that is known.
    pub length: Option<u64>,
    /// The type and shape of its results.
    pub shape: Shape,
    /// The most launches that a result takes.
    pub launches: usize,
    pub(super) latest: Latest,
    /// Held while a calibration or a recording is being prepared.
    pub(super) changing: Mutex<()>,
    pub(super) recorder: Mutex<Option<Arc<Recorder>>>,
    /// The failure of an earlier recording, which no call has returned yet.
    pub(super) unreported: Mutex<Option<Error>>,
    /// Set as a close begins, which is before its recording has been finished.
    pub(super) closing: AtomicBool,
    /// Room for results on their way to floats: one for each thread that has read at the same time.
    pub(super) scratch: Mutex<Vec<Vec<u8>>>,
    pub(super) hub: Arc<Hub>,
    pub(super) remarks: Arc<Remarks>,
    rig: Mutex<Option<Arc<Rig>>>,
    freed: Arc<AtomicU64>,
    worker: Mutex<Option<Worker>>,
}

/// The ring's depth, the recorder's places included.
fn ring(settings: &Settings) -> usize {
    Some(settings.count(Key::RingBuffers)).filter(|&own| own > 0).map_or(0, |own| own + settings.count(Key::RecordRing))
}

impl Stream {
    /// Allocates and checks everything, and arms nothing.
    pub fn open(mut settings: Settings) -> Result<Stream> {
        let remarks = Arc::new(Remarks::default());
        let prepared = Prepared::new(&mut settings, &remarks)?;
        let (geometry, length) = (settings.geometry()?, prepared.length(&settings)?);
        let plan = Plan::new(&mut settings)?;
        if let Some(unused) = unused_keys(&settings) {
            let about_source = remarks.warning.lock().clone();
            remarks.warn(unused.clone());
            if !about_source.is_empty() {
                *remarks.warning.lock() = format!("{about_source}; {unused}");
            }
        }
        let result_bytes = plan.as_ref().map_or(0, |plan| plan.shape(geometry).bytes());
        if settings.given(Key::Record).is_some() && settings.int(Key::RecordRing) == 0 {
            settings.set("recording_ring", settings.get(Key::RingBuffers))?;
        }
        let device = device::open(&settings)?;
        device.check_room(Pool::bytes_needed(geometry, ring(&settings), result_bytes))?;
        let wiring = Wiring { device, bell: Arc::default(), remarks };
        let (source, ports) = prepared.open(&settings, &wiring)?;
        let (mut stream, engine) = Stream::assemble(settings, plan, wiring, source, ports, Arc::new(Monotonic))?;
        stream.length = length.into_iter().chain(stream.length).min();
        let (worker, tuned) = thread::spawn(engine, stream.rig()?, &stream.settings)?;
        stream.worker = Some(worker).into();
        stream.settings.given(Key::Record).map(|path| stream.plan_recording(&path.to_string())).transpose()?;
        tuned.map(|()| stream)
    }

    /// A stream and its engine, which nothing steps yet.
    pub(super) fn assemble(
        mut settings: Settings,
        plan: Option<Plan>,
        wiring: Wiring,
        source: Box<dyn Source>,
        ports: Ports,
        clock: Arc<dyn Clock>,
    ) -> Result<(Stream, Engine)> {
        let (Wiring { device, bell, remarks }, geometry) = (wiring, settings.geometry()?);
        let info = device.info().clone();
        settings.set("device", Value::from(&*info.name))?;
        let shape = plan.as_ref().map(|plan| plan.shape(geometry)).unwrap_or_default();
        let pool = Arc::new(Pool::new(&device, geometry, ring(&settings), shape.bytes())?);
        let mode = if pool.direct || settings.text(Key::Reader) == "newest" { Mode::Newest } else { Mode::InOrder };
        // Longer than the engine's own bounded waits, which name a better cause.
        let bound = device.bound * 3 / 2 + source.manner().quiet;
        let hub = Arc::new(Hub::new(Ledger::new(pool.places(), mode), bell, bound));
        let latest =
            Arc::new(Mutex::new(if let Some(Plan::Spectrum(_, tables)) = &plan { Some(tables.clone()) } else { None }));
        let probe = Probe::new(&device, geometry, source.manner())?;
        let post = Post::new(hub.clone(), pool.clone(), plan.as_ref(), &settings, latest.clone())?;
        let launches = post.mill.as_ref().map_or(0, Mill::launches);
        let engine = Engine::new(source, probe, post, clock, remarks.clone(), &settings);
        let lanes = Lanes::new(&device, geometry.bytes().max(shape.bytes()))?;
        let events = pool.places() * 3 + SPARE_EVENTS;
        device.stock_events(events)?;
        EVENTS.stock(events);
        let rig = Mutex::new(Some(Arc::new(Rig { pool, lanes, helpers: Default::default(), ports })));
        let length = Some(engine.limit).filter(|&limit| limit < u64::MAX);
        let (freed, worker) = (device.freed.clone(), Mutex::default());
        Ok((
            Stream {
                settings,
                geometry,
                info,
                length,
                shape,
                launches,
                latest,
                changing: ().into(),
                recorder: None.into(),
                unreported: None.into(),
                closing: false.into(),
                scratch: Mutex::default(),
                hub,
                remarks,
                rig,
                freed,
                worker,
            },
            engine,
        ))
    }

    pub(super) fn rig(&self) -> Result<Arc<Rig>> {
        self.rig.lock().clone().ok_or_else(|| error!(Handle, "the stream has been closed"))
    }

    /// Begins a run, and returns once the card is armed.
    pub fn start(&self) -> Result<()> {
        let phase = self.hub.wait(Deadline::NEVER, |state| Some(state.phase).filter(|&phase| phase != Phase::Stopping));
        // A start drops what is waiting, so the last run's recorder must have had it.
        self.finish_recording(false)?;
        if let Some(path) = self.settings.given(Key::Record).filter(|_| phase.is_some_and(Phase::idle)) {
            self.record(Request {
                path: path.to_string(),
                buffers: self.settings.int(Key::RecordBuffers).unsigned_abs(),
                volume_lines: 0,
            })?;
        }
        self.hub.start()
    }

    /// Ends the run. What is waiting can still be acquired.
    pub fn stop(&self) -> Result<()> {
        self.hub.stop().and(self.finish_recording(false))
    }

    /// Wakes every waiter, and turns away later ones until the next start.
    pub fn cancel(&self) {
        self.hub.announce(|state| state.cancelled = true);
    }

    /// Stops, wakes every waiter, and frees everything. An error says what had to be leaked, and why.
    pub fn close(&self) -> Result<()> {
        self.closing.store(true, Ordering::SeqCst);
        self.cancel();
        self.rig().into_iter().for_each(|rig| rig.take_back_card());
        if self.recorder.lock().is_some() && !self.closed() {
            let _ = self.hub.stop();
        }
        let recorded = self.finish_recording(true);
        self.shut_down().and(recorded).and(self.unreported.lock().take().map_or(Ok(()), Err))
    }

    fn shut_down(&self) -> Result<()> {
        let (rig, worker) = (self.rig.lock().take(), self.worker.lock().take());
        rig.into_iter().for_each(|rig| rig.take_back_card());
        let hung = self.hub.order(|state| {
            state.closed = true;
            state.wind_down();
            state.fault.clone().filter(|_| state.dead)
        });
        let Some(worker) = worker else { return Ok(()) };
        // An engine that was given up for dead gets a moment, in case its call has returned since.
        let bound = if hung.is_some() { self.hub.bound / 10 } else { self.hub.bound };
        let mut patience = Patience::default();
        while !worker.finished() {
            let waited = patience.stalled_for(self.hub.beats() + self.freed.load(Ordering::Relaxed), Monotonic.now());
            if waited > bound {
                return Err(hung.unwrap_or_else(|| self.hub.hung()));
            }
            nap(waited);
        }
        worker.join(bound);
        self.hub.lock().fault.clone().map_or(Ok(()), Err)
    }

    /// Whether it has been closed.
    pub fn closed(&self) -> bool {
        self.rig.lock().is_none()
    }

    /// Changes the spectrum's calibration from one of the next buffers on, and gives the new one's number.
    pub fn calibrate(&self, changes: &Settings) -> Result<u64> {
        let _turn = self.changing.lock();
        let old = self
            .latest
            .lock()
            .clone()
            .ok_or_else(|| error!(State, "only spectra have a calibration; open with process=spectrum"))?;
        let new = Arc::new(process::revise(&old, changes)?);
        Ok(self.latest.lock().insert(new).number)
    }

    /// Adds a reader with a share of the ring.
    pub fn add_reader(&self, mode: Mode, share: usize) -> Result<ReaderId> {
        if self.rig()?.pool.direct {
            bail!(State, "direct delivery has one reader; for more, set ring_buffers to 2 or more");
        }
        self.hub.order(|state| state.ledger.add_reader(mode, share))
    }

    /// Closes a reader. The buffers that it holds stay good until they are released.
    pub fn remove_reader(&self, reader: ReaderId) -> Result<()> {
        self.hub.order(|state| state.ledger.remove_reader(reader))
    }

    /// Refuses a queue of the application's that cannot be used.
    pub fn check_queue(&self, queue: u64) -> Result<()> {
        self.rig()?.pool.device.check_queue(queue)
    }

    /// A reader's next buffer. Its writing event has finished.
    pub fn acquire(self: &Arc<Self>, reader: ReaderId, deadline: Deadline) -> Result<Outcome<Buffer>> {
        Ok(match self.hub.acquire(reader, deadline)? {
            Outcome::Got(delivery) => Buffer::new(self.clone(), delivery).map_or(Outcome::Cancelled, Outcome::Got),
            Outcome::Timeout => Outcome::Timeout,
            Outcome::End => Outcome::End,
            Outcome::Cancelled => Outcome::Cancelled,
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

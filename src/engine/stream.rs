//! A stream, as the application's threads see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crate::os::Mutex;

use super::delivery::{Mode, ReaderId};
use super::disk::DiskTimeout;
use super::exit::{self, StopsAtExit};
use super::hub::Outcome;
use super::lanes::Lanes;
use super::ledger::{Ledger, MAX_READERS, Role, Sizes};
use super::machine::Engine;
use super::mill::{Latest, Mill};
use super::pool::Pool;
use super::post::Post;
use super::probe::Probe;
use super::recorded_settings::{first_line, supply_from_recording};
use super::recorder::{Extent, Fetcher};
use super::recordings::{self, Origin, Recordings, Request};
use super::{Buffer, EVENTS, Hub, thread};
use crate::device::{self, Info, Queue};
use crate::error::{Result, bail, error};
use crate::os::{Clock, Deadline, Monotonic, StallTimer, Worker, back_off, now_ns};
use crate::pipeline::{Plan, Shape};
use crate::protocol::Geometry;
use crate::settings::{DeviceSettings, Key, Settings, Value, unused_keys};
use crate::source::{Diagnostics, Ports, Prepared, Source, SourceContext};

/// Events that are made at open, beyond those for each place.
const SPARE_EVENTS: usize = 64;

/// All that holds a device or a card. Calls borrow it, and the engine's thread frees it.
pub(super) struct Rig {
    pub pool: Arc<Pool>,
    pub lanes: Arc<Lanes>,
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
    pub launches: Arc<AtomicUsize>,
    pub(super) latest: Latest,
    /// Held while a calibration is being prepared.
    calibrating: Mutex<()>,
    /// Held by a start. Only a start leaves the idle phases, so what it has checked stays true.
    starting: Mutex<()>,
    pub(super) recordings: Recordings,
    disk: DiskTimeout,
    /// Room for results on their way to floats: one for each thread that has read at the same time.
    pub(super) scratch: Mutex<Vec<Vec<u8>>>,
    pub(super) hub: Arc<Hub>,
    pub(super) diagnostics: Arc<Diagnostics>,
    rig: Mutex<Option<Arc<Rig>>>,
    freed: Arc<AtomicU64>,
    worker: Mutex<Option<Worker>>,
}

/// Reads the files that the settings name, opens the source, and fills in the settings that follow from them.
fn prepare(
    settings: Settings,
    diagnostics: &Arc<Diagnostics>,
    disk: DiskTimeout,
) -> Result<(Settings, Prepared, Option<Plan>)> {
    let mut settings = disk.run("settings_from", move || supply_from_recording(settings))?;
    let prepared;
    if settings.given(Key::File).is_some() {
        let diagnostics = diagnostics.clone();
        (prepared, settings) = disk.run("the file", move || {
            Ok((Prepared::new(&mut settings, &diagnostics)?, settings))
        })?;
    } else {
        prepared = Prepared::new(&mut settings, diagnostics)?;
    }
    let samples = prepared.known_samples(&settings);
    let (plan, settings) = disk.run("a calibration file", move || {
        Ok((Plan::new(&mut settings, samples)?, settings))
    })?;
    if let Some(Plan::Spectrum(_, tables)) = &plan {
        for warning in tables.warnings() {
            diagnostics.add_warning(warning.clone());
        }
    }
    Ok((settings, prepared, plan))
}

/// The ring's depth, the recorder's places included.
fn ring(settings: &Settings) -> usize {
    Some(settings.count(Key::RingBuffers))
        .filter(|&own| own > 0)
        .map_or(0, |own| own + settings.count(Key::RecordRing))
}

impl Stream {
    /// Allocates and checks everything, and arms nothing.
    pub fn open(settings: Settings) -> Result<Arc<Stream>> {
        let diagnostics = Arc::new(Diagnostics::default());
        let disk = DiskTimeout::new(settings.millis(Key::WatchdogMs));
        let (mut settings, prepared, plan) = prepare(settings, &diagnostics, disk)?;
        let geometry = settings.geometry()?;
        let length = prepared.length(&settings);
        if let Some(unused) = unused_keys(&settings) {
            diagnostics.add_warning(unused);
        }
        let result_bytes = plan.as_ref().map_or(0, |plan| plan.shape(geometry).bytes());
        if settings.given(Key::Record).is_some() && settings.int(Key::RecordRing) == 0 {
            settings.set("recording_ring", settings.get(Key::RingBuffers))?;
        }
        let device = device::open(&DeviceSettings::new(&settings))?;
        device.check_room(Pool::bytes_needed(geometry, ring(&settings), result_bytes))?;
        let context = SourceContext {
            device,
            wakeup: Arc::default(),
            heartbeat: Arc::default(),
            diagnostics,
        };
        let (source, ports) = prepared.open(&settings, &context)?;
        let (mut stream, engine) =
            Stream::assemble(settings, plan, context, source, ports, Arc::new(Monotonic))?;
        stream.length = length.into_iter().chain(stream.length).min();
        let (worker, tuned) = thread::spawn(engine, stream.rig()?, &stream.settings)?;
        stream.worker = Mutex::new(Some(worker));
        tuned?;
        if let Some(path) = stream.settings.given(Key::Record) {
            let layout = recordings::layout(&path.to_string(), &stream.settings, &stream.shape)?;
            disk.run("the recording", move || layout.check())?;
        }
        let driver = format!("{} {}", stream.settings.text(Key::Source), stream.info.name);
        let stream = Arc::new(stream);
        exit::register(Arc::<Stream>::downgrade(&stream), driver);
        Ok(stream)
    }

    /// A stream and its engine, which nothing steps yet.
    pub(super) fn assemble(
        mut settings: Settings,
        plan: Option<Plan>,
        context: SourceContext,
        source: Box<dyn Source>,
        ports: Ports,
        clock: Arc<dyn Clock>,
    ) -> Result<(Stream, Engine)> {
        let (
            SourceContext {
                device,
                wakeup,
                heartbeat,
                diagnostics,
            },
            geometry,
        ) = (context, settings.geometry()?);
        let info = device.info().clone();
        settings.set("device", Value::from(&*info.name))?;
        let shape = plan
            .as_ref()
            .map(|plan| plan.shape(geometry))
            .unwrap_or_default();
        let own = Pool::places_in(settings.count(Key::RingBuffers));
        let sizes = match ring(&settings) {
            0 => Sizes {
                own,
                ..Sizes::default()
            },
            depth => Sizes {
                own,
                for_recorder: depth - own,
                for_stop: source.capabilities().backlog,
            },
        };
        let pool = Arc::new(Pool::new(
            &device,
            geometry,
            ring(&settings),
            sizes.for_stop,
            shape.bytes(),
        )?);
        let mode = if pool.direct || settings.text(Key::Reader) == "newest" {
            Mode::Newest
        } else {
            Mode::InOrder
        };
        // Longer than the engine's own bounded waits, which name a better cause.
        let bound = device.timeout() * 3 / 2 + source.capabilities().quiet;
        let hub = Arc::new(Hub::new(Ledger::new(sizes, mode), wakeup, heartbeat, bound));
        let latest = Arc::new(Mutex::new(if let Some(Plan::Spectrum(_, tables)) = &plan {
            Some(tables.clone())
        } else {
            None
        }));
        let probe = Probe::new(&device, geometry, source.capabilities())?;
        let post = Post::new(
            hub.clone(),
            pool.clone(),
            plan.as_ref(),
            &settings,
            latest.clone(),
        )?;
        let launches = post.mill.as_ref().map(Mill::launches).unwrap_or_default();
        let engine = Engine::new(source, probe, post, clock, diagnostics.clone(), &settings);
        let lanes = Arc::new(Lanes::new(&device, geometry.bytes().max(shape.bytes()))?);
        let disk = DiskTimeout::new(device.timeout());
        let events = pool.places() * 3 + SPARE_EVENTS;
        device.stock_events(events)?;
        EVENTS.stock(events);
        let rig = Mutex::new(Some(Arc::new(Rig {
            pool,
            lanes,
            helpers: Default::default(),
            ports,
        })));
        let length = Some(engine.limit).filter(|&limit| limit < u64::MAX);
        let (freed, worker) = (device.free_count(), Mutex::default());
        Ok((
            Stream {
                settings,
                geometry,
                info,
                length,
                shape,
                launches,
                latest,
                calibrating: Mutex::default(),
                starting: Mutex::default(),
                recordings: Recordings::new(hub.clone(), diagnostics.clone(), disk),
                disk,
                scratch: Mutex::default(),
                hub,
                diagnostics,
                rig,
                freed,
                worker,
            },
            engine,
        ))
    }

    pub(super) fn rig(&self) -> Result<Arc<Rig>> {
        self.rig
            .lock()
            .clone()
            .ok_or_else(|| error!(Handle, "the stream has been closed"))
    }

    /// For a wait for the engine: gives an error once the application has kept the card from it for too long.
    fn card_watch(&self) -> impl FnMut() -> Result<()> {
        let rig = self.rig().ok();
        let mut stall_timer = StallTimer::default();
        move || match rig.as_ref().and_then(|rig| rig.ports.card.as_ref()) {
            Some(card) => card.check_not_kept(&mut stall_timer),
            None => Ok(()),
        }
    }

    /// Begins a run, and returns once the card is armed.
    pub fn start(&self) -> Result<()> {
        let _turn = self.starting.lock();
        self.hub.wait_until_startable(self.card_watch())?;
        // A start drops what is waiting, so the last run's recorder must have had it.
        self.recordings.wait_for_ended_run()?;
        if let Some(path) = self.settings.given(Key::Record) {
            let extent = Extent {
                buffers: self.settings.int(Key::RecordBuffers).unsigned_abs(),
                volume_lines: 0,
            };
            self.begin_recording(&path.to_string(), extent, Origin::Key)?;
        }
        if let Err(failure) = self.hub.start(self.card_watch()) {
            self.recordings.start_failed();
            return Err(failure);
        }
        if let Err(failure) = self.recordings.start_succeeded() {
            let _ = self.stop_run();
            return Err(failure);
        }
        Ok(())
    }

    fn stop_run(&self) -> Result<()> {
        self.hub.request_stop();
        self.hub.wait_until_stopped(self.card_watch())
    }

    /// Ends the run. What is waiting can still be acquired.
    pub fn stop(&self) -> Result<()> {
        let stopped = self.stop_run();
        stopped.and(self.recordings.wait_for_ended_run())
    }

    /// Begins a recording of this run or, if none is under way, of the next.
    pub fn start_recording(&self, path: &str, extent: Extent) -> Result<()> {
        self.begin_recording(path, extent, Origin::Call)
    }

    fn begin_recording(&self, path: &str, extent: Extent, origin: Origin) -> Result<()> {
        let layout = recordings::layout(path, &self.settings, &self.shape)?;
        let calibration = self.latest.lock().clone();
        let start = first_line(&self.settings, calibration.as_deref())?;
        let origin_ns = now_ns();
        let fetcher = {
            let rig = self.rig()?;
            Fetcher::new(
                rig.pool.clone(),
                rig.lanes.clone(),
                layout.arrays(),
                origin_ns,
            )?
        };
        self.recordings.begin(Request {
            origin,
            layout,
            start,
            extent,
            fetcher,
        })
    }

    /// Ends the recording, and returns once it is whole on the disk. If it has failed, this gives the cause, once.
    pub fn stop_recording(&self) -> Result<()> {
        self.recordings.stop()
    }

    /// Wakes every waiter, and turns away later ones until the next start.
    pub fn cancel(&self) {
        self.hub.announce(|state| state.cancelled = true);
    }

    /// Stops, wakes every waiter, and frees everything. An error says what had to be leaked, and why.
    pub fn close(&self) -> Result<()> {
        if self.closed() {
            return Ok(());
        }
        self.hub.announce(|state| {
            state.cancelled = true;
            state.closing = true;
        });
        self.take_back_card();
        if self.recordings.is_active() {
            let _ = self.stop_run();
        }
        let recorded = self.recordings.stop();
        self.shut_down()
            .and(recorded)
            .and(self.recordings.take_unreported_failure())
    }

    fn take_back_card(&self) {
        if let Ok(rig) = self.rig() {
            rig.take_back_card();
        }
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
        let bound = if hung.is_some() {
            self.hub.bound / 10
        } else {
            self.hub.bound
        };
        let mut stall_timer = StallTimer::default();
        while !worker.finished() {
            let waited = stall_timer.stalled_for(
                self.hub.beats() + self.freed.load(Ordering::Relaxed),
                Monotonic.now(),
                bound,
            );
            if waited > bound {
                return Err(hung.unwrap_or_else(|| self.hub.hung()));
            }
            back_off(waited);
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
        let _turn = self.calibrating.lock();
        let old = self.latest.lock().clone().ok_or_else(|| {
            error!(
                State,
                "only spectra have a calibration; open with process=spectrum"
            )
        })?;
        let changes = changes.clone();
        let new = Arc::new(
            self.disk
                .run("a calibration file", move || old.revise(&changes))?,
        );
        if !new.warnings().is_empty() {
            self.diagnostics.warn(new.warnings().join(". Also: "));
        }
        Ok(self.latest.lock().insert(new).number())
    }

    /// Adds a reader with a share of the ring.
    pub fn add_reader(&self, mode: Mode, share: usize) -> Result<ReaderId> {
        if self.rig()?.pool.direct {
            bail!(
                State,
                "direct delivery has one reader; for more, set ring_buffers to 2 or more"
            );
        }
        self.hub
            .order(|state| state.ledger.add_reader(mode, share, Role::Application))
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
    pub fn acquire(
        self: &Arc<Self>,
        reader: ReaderId,
        deadline: Deadline,
    ) -> Result<Outcome<Buffer>> {
        Ok(match self.hub.acquire(reader, deadline)? {
            Outcome::Got(delivery) => {
                Buffer::new(self.clone(), delivery).map_or(Outcome::Cancelled, Outcome::Got)
            }
            Outcome::Timeout => Outcome::Timeout,
            Outcome::End => Outcome::End,
            Outcome::Cancelled => Outcome::Cancelled,
        })
    }
}

impl StopsAtExit for Stream {
    fn begin_exit(&self) {
        // From now on the card cannot be locked again.
        self.hub.lock().closing = true;
        self.take_back_card();
        self.hub.request_stop();
    }

    fn finish_exit(&self, deadline: Deadline) {
        let deadline = if self.recordings.is_active() {
            Deadline::NEVER
        } else {
            deadline
        };
        self.hub
            .wait(deadline, |state| state.stopped().then_some(()));
        let _ = self.recordings.stop();
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

//! The engine: one state machine for every source and device. It never asks which ones it has.
//!
//! This file has the life of a run and its epochs. `flow.rs` has what happens to each buffer.

use std::sync::Arc;
use std::time::Duration;

use super::Hub;
use super::delivery::{Cause, ReaderId};
use super::flow::Job;
use super::hub::{Checks, Health, Phase};
use super::lap::{Ending, Lap, Task};

use super::pool::Pool;
use super::post::Post;
use super::probe::Probe;
use super::pulse::Pulse;
use crate::error::{Error, Result, bail, contain, error};
use crate::log::{Throttle, log};
use crate::os::Clock;

use crate::settings::{Key, Settings};
use crate::source::{Capabilities, Diagnostics, Slots, Source};

const LONGEST_BACK_OFF: Duration = Duration::from_secs(1);
/// After this many epochs without one sound buffer, the user is told.
const FRUITLESS_WARNING: u32 = 5;

/// What the engine's thread should do before the next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Nothing.
    None,
    /// Let the device work. It has done so for this long.
    Device(Duration),
    /// Wait for the wakeup, for this long at most.
    Wakeup(Duration),
}

/// An armed epoch.
pub(super) struct Armed {
    pub lap: Lap,
    pub slots: Arc<Slots>,
    pub job: Option<Job>,
    pub generation: u64,
    /// Set once the card has been stopped. What it completed before is still dealt with.
    pub ending: Option<Ending>,
    pub overflowed: bool,
    pub fruitful: bool,
    /// The sequence at which an overflow was found in a silence.
    pub silent_at: Option<u64>,
}

impl Armed {
    /// The newest buffer that is known to be complete, the job's included, as a count from the epoch's start.
    pub fn known(&self) -> u64 {
        self.lap.known().max(
            self.job
                .as_ref()
                .and_then(Job::index)
                .map_or(0, |index| index + 1),
        )
    }
}

/// From a start to its end.
#[derive(Default)]
pub(super) struct Run {
    /// The sequence at which the next epoch begins.
    pub sequence: u64,
    pub epochs: u64,
    pub overflows: u64,

    /// The source has been asked to end by itself.
    pub finishing: bool,
    /// When an overflow, and a restart for another cause, were last logged.
    pub overflow_log: Throttle,
    pub restart_log: Throttle,
    fruitless: u32,
    resume_at: Duration,
    /// Set when only the post is left: why the run ends.
    over: Option<Option<Error>>,
}

/// The engine of one stream.
pub struct Engine {
    // The source goes first, so that the card has stopped before anything is freed.
    pub(super) source: Box<dyn Source>,
    pub(super) capabilities: Capabilities,
    pub(super) hub: Arc<Hub>,
    pub(super) pool: Arc<Pool>,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) probe: Probe,
    pub(super) post: Post,
    pub(super) pulse: Pulse,
    pub(super) diagnostics: Arc<Diagnostics>,
    /// The run ends at this sequence.
    pub(super) limit: u64,
    stop_on_overflow: bool,
    pub(super) run: Run,
    /// Room for the events that a sweep asks about.
    pub(super) draining: Vec<super::SharedEvent>,
    running: bool,
    armed: Option<Armed>,
}

impl Engine {
    /// Puts the parts together.
    pub fn new(
        source: Box<dyn Source>,
        probe: Probe,
        post: Post,
        clock: Arc<dyn Clock>,
        diagnostics: Arc<Diagnostics>,
        settings: &Settings,
    ) -> Engine {
        let (capabilities, hub, pool) =
            (source.capabilities(), post.hub.clone(), post.pool.clone());
        Engine {
            probe,
            post,
            pulse: Pulse::new(settings, hub.wakeup.clone()),
            limit: Some(settings.int(Key::Buffers).unsigned_abs())
                .filter(|&limit| limit > 0)
                .unwrap_or(u64::MAX),
            stop_on_overflow: settings.text(Key::OnOverflow) == "stop",
            run: Run::default(),
            draining: Vec::with_capacity(pool.places()),
            running: false,
            armed: None,
            source,
            capabilities,
            hub,
            pool,
            clock,
            diagnostics,
        }
    }

    /// Whether a run is under way.
    pub fn running(&self) -> bool {
        self.running
    }

    /// Does the next thing. Only arming and stopping the card, and waiting for its news, take any time.
    pub fn step(&mut self) -> Pause {
        self.hub.beat();
        contain(|| self.try_step()).unwrap_or_else(|fault| {
            self.fail(fault);
            Pause::None
        })
    }

    fn try_step(&mut self) -> Result<Pause> {
        let phase = self.hub.lock().phase;
        if !self.running {
            match phase {
                Phase::Starting => self.begin()?,
                Phase::Stopping => self.stop_idle_card(),
                _ => return Ok(Pause::Wakeup(Duration::from_secs(1))),
            }
            return Ok(Pause::None);
        }
        let now = self.clock.now();
        let posting = self.post.advance(now)?;
        if let Some(mut armed) = self.armed.take() {
            let pause = self.flow(&mut armed, phase != Phase::Running, posting, now);
            match armed.ending {
                Some(ending)
                    if pause.is_ok() && armed.job.is_none() && armed.lap.task.is_none() =>
                {
                    self.close_epoch(armed, ending)
                }
                _ => self.armed = Some(armed),
            }
            return pause;
        }
        if phase != Phase::Running && self.run.over.is_none() && !self.finishing() {
            self.run.over = Some(None);
        }
        match (&self.run.over, posting) {
            (Some(fault), None) => self.end(fault.clone()),
            (Some(_), Some(waited)) => return Ok(Pause::Device(waited)),
            (None, Some(waited)) if now < self.run.resume_at => return Ok(Pause::Device(waited)),
            (None, None) if now < self.run.resume_at => {
                return Ok(Pause::Wakeup(
                    (self.run.resume_at - now).min(Pulse::LONGEST_WAIT),
                ));
            }
            (None, _) => self.arm()?,
        }
        Ok(Pause::None)
    }

    /// Answers a stop that came with no run under way. If the card would not stop earlier, this tries again.
    fn stop_idle_card(&mut self) {
        let stopped = !self.hub.lock().card_may_write || self.source.stop().is_ok();
        self.hub.announce(|state| {
            state.card_may_write = !stopped;
            state.end(None);
        });
    }

    fn begin(&mut self) -> Result<()> {
        (self.run, self.running) = (Run::default(), true);
        if let Some(why) = self.pool.device.abandoned() {
            bail!(State, "{why}; close the stream, and open a new one");
        }
        // The application's work that failed on an earlier run's buffers is no fault of this one.
        let _ = self.sweep();
        self.post.begin();
        self.source.rewind()?;
        self.arm()?;
        self.hub.announce(|state| {
            state.armed = true;
            state.card_may_write = false;
            if state.phase == Phase::Starting {
                state.phase = Phase::Running;
            }
        });
        Ok(())
    }

    /// Set up, preset, start: with the stop before it, this is the guide's order.
    fn arm(&mut self) -> Result<()> {
        if self.pool.direct {
            let unused = |place: &usize| !self.hub.lock().ledger.in_use(*place);
            (0..self.pool.places())
                .filter(unused)
                .for_each(|place| self.pool.borrow(place, None));
        }
        let (slots, first) = self.source.set_up(self.run.sequence)?;
        let lap = Lap::new(first, self.run.sequence, self.capabilities);
        self.probe.preset(&slots, lap.preset)?;
        let generation = {
            let mut state = self.hub.lock();
            state.totals.restarts = self.run.epochs;
            state.checks.generation
        };
        self.armed = Some(Armed {
            lap,
            slots,
            job: None,
            generation,
            ending: None,
            overflowed: false,
            fruitful: false,
            silent_at: None,
        });
        self.run.epochs += 1;
        self.source.start()?;
        self.pulse.armed(self.clock.now());
        Ok(())
    }

    /// From now on no direct buffer of this epoch is called intact.
    pub(super) fn disavow(&self, cause: Cause) {
        self.hub.announce(|state| {
            state.checks = Checks {
                generation: state.checks.generation + 1,
                ended_by: Some(cause),
                ..Checks::default()
            };
            if self.pool.direct {
                state.ledger.drop_waiting(ReaderId::OWN.seat, Some(cause));
            }
        });
    }

    /// Stops the card. A last look then finds what it completed meanwhile.
    pub(super) fn stop_card(&mut self, armed: &mut Armed, ending: Ending) -> Result<()> {
        if armed.ending.replace(ending).is_some() {
            return Ok(());
        }
        // Nobody knows whether the flag outlasts a stop, so it is read on both sides.
        let matters = self.pool.direct || armed.lap.sequence() < self.limit;
        if matters {
            self.check_overflow(armed)?;
        }
        self.source.stop()?;
        self.hub.beat();
        if matters {
            self.check_overflow(armed)?;
        }
        if armed.lap.words {
            armed.lap.task = Some(Task::Look);
        } else {
            self.hear(armed, Duration::ZERO)?;
        }
        Ok(())
    }

    fn close_epoch(&mut self, mut armed: Armed, ending: Ending) {
        if ending == Ending::End && !armed.overflowed {
            let note = self.source.take_metadata(armed.lap.epoch.expected());
            self.relive(&mut armed, note.as_ref());
        }
        self.run.sequence = armed.lap.sequence();
        self.hub.lock().totals.halts += u64::from(armed.silent_at == Some(self.run.sequence));
        if armed.overflowed && self.stop_on_overflow {
            self.run.over = Some(Some(error!(
                Overflow,
                "the card overflowed after {} buffers, and on_overflow is stop; lower the data rate, or use on_overflow=restart",
                self.run.sequence
            )));
        } else if ending >= Ending::Stop || self.run.sequence >= self.limit {
            self.run.over = Some(None);
        }
        if self.run.over.is_some() {
            // A card that stopped clean cannot overflow, so every later question has its answer.
            let noticed = armed.lap.base + armed.lap.known();
            return self.hub.announce(|state| {
                (state.checks.answered, state.checks.noticed) = (u64::MAX, noticed);
                state.wind_down();
            });
        }
        if !armed.overflowed {
            self.disavow(Cause::Late);
        }
        self.run.fruitless = if armed.fruitful {
            0
        } else {
            self.run.fruitless + 1
        };
        let back_off =
            Duration::from_millis((1 << self.run.fruitless.min(16)) - 1).min(LONGEST_BACK_OFF);
        self.run.resume_at = self.clock.now() + back_off;
        if self.run.fruitless == FRUITLESS_WARNING {
            self.diagnostics.warn(
                "the card overflows before it completes a sound buffer, so restarts are slowing to one a second; lower the \
                 trigger rate or the record length, or check the PCIe link with `gpustream check`"
                    .into(),
            );
        }
    }

    fn end(&mut self, fault: Option<Error>) {
        self.running = false;
        self.pulse.rest();
        if let Some(fault) = &fault {
            log!(Error, "{fault}");
        }
        self.hub.announce(|state| state.end(fault));
    }

    /// Ends the run at once. What was under way is counted as lost.
    fn fail(&mut self, mut fault: Error) {
        self.hub.beat();
        self.disavow(Cause::Device);
        let stopped = contain(|| self.source.stop());
        self.hub.lock().card_may_write = stopped.is_err();
        if let Err(worse) = stopped
            && worse != fault
        {
            fault.text += &format!(". Then: {worse}");
        }
        if let Some(armed) = self.armed.take() {
            let (known, first) = (armed.known(), armed.lap.sequence());
            armed
                .job
                .and_then(|job| job.place)
                .into_iter()
                .for_each(|place| self.hub.lock().ledger.cancel(place));
            self.post.lost(
                first,
                (armed.lap.base + known)
                    .min(self.limit)
                    .saturating_sub(first),
                Cause::Device,
            );
        }
        self.post.give_up();
        self.end(Some(fault));
    }

    pub(super) fn set_health(&mut self, health: Health) {
        if self.pulse.changed(health) {
            self.hub.lock().health = health;
        }
    }
}

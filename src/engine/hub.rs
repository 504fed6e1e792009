//! The hand-over between the engine and the application's threads. No driver is called under its lock.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use super::delivery::{Cause, Delivery, ReaderId};
use super::ledger::{Finish, Ledger};
use crate::error::{Error, Kind, Result, bail, error};
use crate::os::{Clock, Deadline, Heartbeat, Monotonic, StallTimer, Wakeup};
use crate::sync::{Condvar, Mutex, MutexGuard};

const LONGEST_SPIN: Duration = Duration::from_millis(10);

/// Where a stream is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Never started.
    Ready,
    /// The engine is to arm the card.
    Starting,
    /// The card is armed.
    Running,
    /// The engine is to stop it, or is doing so.
    Stopping,
    /// Nothing more will be published in this run.
    Ended,
}

impl Phase {
    /// Whether no run is under way.
    pub fn idle(self) -> bool {
        matches!(self, Phase::Ready | Phase::Ended)
    }
}

/// What the watchdog makes of a running stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// Buffers come and are taken.
    Flowing,
    /// None come, and the card has not overflowed.
    NoTriggers,
    /// The card has overflowed, and no sound buffer has come since.
    Overflowed,
    /// A reader's share is full.
    ReaderHolds,
    /// The engine's work on the device is not finishing.
    DeviceSilent,
}

/// What an acquire brings.
#[derive(Clone, Copy, Debug)]
pub enum Outcome<T> {
    /// What was asked for.
    Got(T),
    /// Nothing in time.
    Timeout,
    /// Nothing more in this run.
    End,
    /// The stream was cancelled or closed.
    Cancelled,
}

/// The run's totals, which are the same for all readers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Overflows.
    pub overflows: u64,
    /// Those of them that were found in a silence.
    pub halts: u64,
    /// Restarts, for any cause.
    pub restarts: u64,
}

/// The overflow checks behind direct verdicts. A reader asks after its snapshot, and the engine answers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checks {
    /// The epoch whose slots can still be vouched for.
    pub generation: u64,
    /// The latest question.
    pub asked: u64,
    /// The latest that a clean check came after. `u64::MAX` once the card has stopped clean.
    pub answered: u64,
    /// By then, the notices had gone no further than this buffer.
    pub noticed: u64,
    /// Why the epoch before can no longer be vouched for.
    pub ended_by: Option<Cause>,
}

/// All that the engine and the application share.
pub struct State<E> {
    /// The ring.
    pub ledger: Ledger<E>,
    /// The stream's phase.
    pub phase: Phase,
    /// Whether the latest start armed the card.
    pub armed: bool,
    /// Why the run ended early.
    pub fault: Option<Error>,
    /// The engine's thread no longer answers, or has gone.
    pub dead: bool,
    /// Set by `cancel`, until the next start.
    pub cancelled: bool,
    /// Set by `close`.
    pub closed: bool,
    /// Set as a close begins, which is before its recording has been finished.
    pub closing: bool,
    /// The last stop of the card failed, so the next stop must try again.
    pub card_may_write: bool,
    /// The run has been stopped, and a direct reader is still taking what had been pushed.
    pub handing_out_backlog: bool,
    /// A start is waiting for the run to end.
    pub start_wanted: bool,
    /// The run's totals.
    pub totals: Totals,
    /// The watchdog's opinion.
    pub health: Health,
    /// For direct verdicts.
    pub checks: Checks,
    stall_timer: StallTimer,
}

impl<E> State<E> {
    /// Ends the run. The first cause stands.
    pub fn end(&mut self, fault: Option<Error>) {
        self.fault = self.fault.take().or(fault);
        self.phase = Phase::Ended;
    }

    /// Begins the end of a run that is under way.
    pub fn wind_down(&mut self) {
        if !self.phase.idle() {
            self.phase = Phase::Stopping;
        }
    }

    /// Whether a stop has nothing more to wait for.
    pub fn stopped(&self) -> bool {
        self.phase != Phase::Stopping || self.handing_out_backlog
    }

    /// Refuses a stream whose close has begun.
    pub fn check_open(&self) -> Result<()> {
        if self.closing || self.closed {
            bail!(Handle, "the stream has been closed");
        }
        Ok(())
    }

    /// Refuses a stream that has never been started.
    pub fn check_started(&self) -> Result<()> {
        if self.phase == Phase::Ready {
            bail!(
                State,
                "the stream has not been started; call gpustream_start, or its method start, first"
            );
        }
        Ok(())
    }

    /// What a call that needs a running stream gets instead, if anything.
    pub fn obstacle<T>(&self) -> Result<Option<Outcome<T>>> {
        match self.phase {
            _ if self.cancelled || self.closed => Ok(Some(Outcome::Cancelled)),
            Phase::Ended => self.fault.clone().map_or(Ok(Some(Outcome::End)), Err),
            _ => self.check_started().map(|()| None),
        }
    }
}

/// The hand-over.
pub struct Hub<E> {
    state: Mutex<State<E>>,
    changed: Condvar,
    /// Counts the changes, for waiters that spin.
    news: AtomicU64,
    heartbeat: Arc<Heartbeat>,
    /// Wakes the engine.
    pub wakeup: Arc<Wakeup>,
    /// How long the engine may go without a step.
    pub bound: Duration,
}

impl<E: Finish> Hub<E> {
    /// The hub of a stream that has not started.
    pub fn new(
        ledger: Ledger<E>,
        wakeup: Arc<Wakeup>,
        heartbeat: Arc<Heartbeat>,
        bound: Duration,
    ) -> Hub<E> {
        let state = State {
            ledger,
            phase: Phase::Ready,
            armed: false,
            fault: None,
            dead: false,
            cancelled: false,
            closed: false,
            closing: false,
            card_may_write: false,
            handing_out_backlog: false,
            start_wanted: false,
            totals: Totals::default(),
            health: Health::Flowing,
            checks: Checks::default(),
            stall_timer: StallTimer::default(),
        };
        Hub {
            state: Mutex::new(state),
            changed: Condvar::new(),
            news: 0.into(),
            heartbeat,
            wakeup,
            bound,
        }
    }

    /// The state, for changes that no waiter needs to hear of.
    pub fn lock(&self) -> MutexGuard<'_, State<E>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, and wakes the application's waiters.
    pub fn announce<T>(&self, change: impl FnOnce(&mut State<E>) -> T) -> T {
        let result = change(&mut self.lock());
        self.news.fetch_add(1, Ordering::Relaxed);
        self.changed.notify_all();
        result
    }

    /// Changes the state, and wakes the engine too.
    pub fn order<T>(&self, change: impl FnOnce(&mut State<E>) -> T) -> T {
        let result = self.announce(change);
        self.wakeup.wake();
        result
    }

    /// The engine lives.
    pub fn beat(&self) {
        self.heartbeat.beat();
    }

    /// How often it has said so.
    pub fn beats(&self) -> u64 {
        self.heartbeat.count()
    }

    /// The engine cannot report that it hangs, so those who wait for it keep the watch.
    pub fn watch(&self, state: &mut State<E>) {
        if state.phase.idle() {
            state.stall_timer = StallTimer::default();
        } else if state
            .stall_timer
            .stalled_for(self.beats(), Monotonic.now(), self.bound)
            > self.bound
        {
            state.dead = true;
            state.end(Some(self.hung()));
        }
    }

    /// The error for an engine that hangs.
    pub fn hung(&self) -> Error {
        error!(
            Hung,
            "a driver or SDK call on the engine's thread has not returned for {:.1?}; close the stream, which will leak \
             its memory, and look for a fault of the GPU or the card in the system log",
            self.bound
        )
    }

    /// Waits until `answer` gives one; `None` at the deadline. It must give one once the run has ended.
    pub fn wait<T>(
        &self,
        deadline: Deadline,
        mut answer: impl FnMut(&mut State<E>) -> Option<T>,
    ) -> Option<T> {
        let (began, mut state) = (Instant::now(), self.lock());
        loop {
            self.watch(&mut state);
            let found = answer(&mut state);
            if found.is_some() || deadline.passed() {
                return found;
            }
            if self.wakeup.spins() && began.elapsed() < LONGEST_SPIN {
                let news = self.news.load(Ordering::Relaxed);
                drop(state);
                while self.news.load(Ordering::Relaxed) == news
                    && began.elapsed() < LONGEST_SPIN
                    && !deadline.passed()
                {
                    std::hint::spin_loop();
                }
                state = self.lock();
            } else {
                let woken = self.changed.wait_timeout(
                    state,
                    deadline.left().min(StallTimer::look_interval(self.bound)),
                );
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
            }
        }
    }

    /// A reader's next buffer.
    pub fn acquire(&self, reader: ReaderId, deadline: Deadline) -> Result<Outcome<Delivery>> {
        let mut waited = false;
        let answer = |state: &mut State<E>| match std::mem::replace(&mut waited, true) {
            _ if state.cancelled || state.closed => Some(Ok(Outcome::Cancelled)),
            waited => match state.ledger.take(reader) {
                Ok(Some(delivery)) => Some(Ok(Outcome::Got(delivery))),
                Ok(None) => state.obstacle().transpose(),
                Err(_) if waited => Some(Ok(Outcome::Cancelled)),
                Err(closed) => Some(Err(closed)),
            },
        };
        self.wait(deadline, answer).unwrap_or(Ok(Outcome::Timeout))
    }

    /// Waits for the engine until `done` gives an answer, or `keep_waiting` an error.
    fn wait_for_engine(
        &self,
        mut keep_waiting: impl FnMut() -> Result<()>,
        mut done: impl FnMut(&mut State<E>) -> Option<Result<()>>,
    ) -> Result<()> {
        let answer = |state: &mut State<E>| done(state).or_else(|| keep_waiting().err().map(Err));
        self.wait(Deadline::NEVER, answer)
            .unwrap_or_else(|| Err(self.hung()))
    }

    /// Waits for a run that is ending, and refuses a stream that cannot be started.
    pub fn wait_until_startable(&self, keep_waiting: impl FnMut() -> Result<()>) -> Result<()> {
        self.wait_for_engine(keep_waiting, |state| {
            if state.phase == Phase::Stopping && !state.closed {
                state.start_wanted = true;
                self.wakeup.wake();
                return None;
            }
            Some(self.check_startable(state))
        })
    }

    fn check_startable(&self, state: &State<E>) -> Result<()> {
        state.check_open()?;
        if state.dead {
            return Err(state.fault.clone().unwrap_or_else(|| self.hung()));
        }
        if !state.phase.idle() {
            bail!(State, "the stream is running; stop it before you start it");
        }
        Ok(())
    }

    /// Asks the engine for a new run.
    pub fn request_start(&self) -> Result<()> {
        self.order(|state| {
            self.check_startable(state)?;
            state.ledger.begin();
            state.phase = Phase::Starting;
            state.armed = false;
            state.fault = None;
            state.cancelled = false;
            state.handing_out_backlog = false;
            state.start_wanted = false;
            state.totals = Totals::default();
            state.health = Health::Flowing;
            state.checks = Checks {
                generation: state.checks.generation + 1,
                ..Checks::default()
            };
            Ok(())
        })
    }

    /// Starts a run, and returns once the card is armed. If the caller gives up waiting, the run is stopped.
    pub fn start(&self, keep_waiting: impl FnMut() -> Result<()>) -> Result<()> {
        self.request_start()?;
        let started = self.wait_for_engine(keep_waiting, |state| match state.phase {
            _ if state.armed => Some(Ok(())),
            Phase::Ended => Some(state.fault.clone().map_or(Ok(()), Err)),
            _ => None,
        });
        if started.is_err() {
            self.order(State::wind_down);
        }
        started
    }

    /// Asks the engine to stop, if it runs or its card may.
    pub fn request_stop(&self) {
        self.order(|state| {
            if !state.phase.idle() || state.card_may_write && !state.dead {
                state.phase = Phase::Stopping;
            }
        });
    }

    /// Waits for a stop. An overflow that ended the run is for `acquire` to report, after the sound buffers.
    pub fn wait_until_stopped(&self, keep_waiting: impl FnMut() -> Result<()>) -> Result<()> {
        self.wait_for_engine(keep_waiting, |state| match &state.fault {
            _ if !state.stopped() => None,
            Some(fault) if fault.kind != Kind::Overflow => Some(Err(fault.clone())),
            _ => Some(Ok(())),
        })
    }
}

//! The life cycle of a stream, as the application's threads and the acquisition thread both see it.

use super::counters::RunTotals;
use super::wait_outcome::Outcome;
use crate::error::{Error, Kind, Result, bail, error};

/// Where a stream is in its life. A run goes from `Starting` to `Ended`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// The stream has never been started.
    #[default]
    Ready,
    /// The acquisition thread has been asked to arm the card.
    Starting,
    /// The card is armed.
    Running,
    /// The acquisition thread has been asked to stop the card, or is doing so.
    Stopping,
    /// Nothing more will be published in this run.
    Ended,
}

impl Phase {
    /// Whether no run is under way.
    pub fn is_idle(self) -> bool {
        matches!(self, Phase::Ready | Phase::Ended)
    }
}

/// How a running stream is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// Buffers come, and the readers take them.
    #[default]
    Flowing,
    /// No buffers come, and the card has not overflowed.
    NoTriggers,
    /// The card has overflowed, and no intact buffer has come since.
    Overflowed,
    /// A reader's quota is full.
    ReaderHolds,
    /// The acquisition thread's work on the device is not finishing.
    DeviceSilent,
}

/// The phase of a stream, what has been asked of it, and how its latest run has gone.
#[derive(Default)]
pub struct StreamState {
    phase: Phase,
    /// Whether the latest start has armed the card.
    card_was_armed: bool,
    /// The last attempt to stop the card failed, so the next stop must try again.
    card_may_write: bool,
    /// Why the run ended early.
    fault: Option<Error>,
    /// The acquisition thread no longer answers, or has ended.
    thread_is_gone: bool,
    /// Set by a cancel, until the next start.
    cancelled: bool,
    /// Set as a close begins, which is before the stream's recording has been finished.
    closing: bool,
    /// Set once the acquisition thread has been told to end.
    closed: bool,
    /// The run has been stopped, and a direct reader is still taking what had been pushed.
    delivering_backlog: bool,
    /// A start is waiting for the run to end.
    start_is_waiting: bool,
    totals: RunTotals,
    health: Health,
}

// What the application's threads ask for.
impl StreamState {
    /// Asks for a new run.
    pub fn request_start(&mut self) {
        self.phase = Phase::Starting;
        self.card_was_armed = false;
        self.fault = None;
        self.cancelled = false;
        self.delivering_backlog = false;
        self.start_is_waiting = false;
        self.totals = RunTotals::default();
        self.health = Health::Flowing;
    }

    /// Notes that a start is waiting for the present run to end.
    pub fn note_waiting_start(&mut self) {
        self.start_is_waiting = true;
    }

    /// Asks for the card to be stopped, if a run is under way or the last stop failed.
    pub fn request_stop(&mut self) {
        let must_try_again = self.card_may_write && !self.thread_is_gone && !self.closed;
        if !self.phase.is_idle() || must_try_again {
            self.phase = Phase::Stopping;
        }
    }

    /// Begins the end of the run, if one is under way.
    pub fn begin_stopping(&mut self) {
        if !self.phase.is_idle() {
            self.phase = Phase::Stopping;
        }
    }

    /// Turns away every waiter until the next start.
    pub fn cancel(&mut self) {
        self.cancelled = true;
    }

    /// Notes that a close has begun. No start, recording or lock of the card can follow.
    pub fn begin_closing(&mut self) {
        self.closing = true;
    }

    /// Asks the acquisition thread to stop the card, free everything and end.
    pub fn close(&mut self) {
        self.closed = true;
        self.begin_stopping();
    }
}

// What the acquisition thread reports.
impl StreamState {
    /// Notes that the start has armed the card.
    pub fn note_card_armed(&mut self) {
        self.card_was_armed = true;
        self.card_may_write = false;
        if self.phase == Phase::Starting {
            self.phase = Phase::Running;
        }
    }

    /// Notes whether an attempt to stop the card has succeeded.
    pub fn note_card_stop(&mut self, succeeded: bool) {
        self.card_may_write = !succeeded;
    }

    /// Notes that the run has been stopped, and goes on only for a direct reader to take the
    /// buffers that had been pushed.
    pub fn note_delivering_backlog(&mut self) {
        self.delivering_backlog = true;
    }

    /// Ends the run. If there are several faults, the first one is kept.
    pub fn end(&mut self, fault: Option<Error>) {
        if self.fault.is_none() {
            self.fault = fault;
        }
        self.phase = Phase::Ended;
    }

    /// Ends the run because the acquisition thread no longer answers.
    pub fn note_thread_hung(&mut self, fault: Error) {
        self.thread_is_gone = true;
        self.end(Some(fault));
    }

    /// Notes that the acquisition thread has ended. `fault` says what it could not free.
    pub fn note_thread_ended(&mut self, fault: Option<Error>) {
        self.thread_is_gone = true;
        self.fault = fault;
        self.phase = Phase::Ended;
    }

    /// The run's totals, to be updated.
    pub fn totals_mut(&mut self) -> &mut RunTotals {
        &mut self.totals
    }

    /// Notes how the stream is doing.
    pub fn set_health(&mut self, health: Health) {
        self.health = health;
    }
}

// What any thread can ask.
impl StreamState {
    /// Where the stream is in its life.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// Whether the application should see the stream as running.
    pub fn is_running(&self) -> bool {
        !self.phase.is_idle() && !self.delivering_backlog
    }

    /// Whether a stop has nothing more to wait for.
    pub fn has_stopped(&self) -> bool {
        self.phase != Phase::Stopping || self.delivering_backlog
    }

    /// Whether the latest start has armed the card.
    pub fn card_was_armed(&self) -> bool {
        self.card_was_armed
    }

    /// Whether the last attempt to stop the card failed.
    pub fn card_may_write(&self) -> bool {
        self.card_may_write
    }

    /// Whether a start is waiting for the present run to end.
    pub fn start_is_waiting(&self) -> bool {
        self.start_is_waiting
    }

    /// Whether waiters must return at once, because of a cancel or a close.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled || self.closed
    }

    /// Whether a close has begun.
    pub fn is_closing(&self) -> bool {
        self.closing
    }

    /// Whether the acquisition thread has been told to end.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Whether the acquisition thread no longer answers, or has ended.
    pub fn thread_is_gone(&self) -> bool {
        self.thread_is_gone
    }

    /// Why the run ended early, if it did.
    pub fn fault(&self) -> Option<&Error> {
        self.fault.as_ref()
    }

    /// The error of an acquisition thread that is stuck in a call, if it is.
    pub fn hang(&self) -> Option<&Error> {
        self.fault()
            .filter(|fault| self.thread_is_gone && fault.kind == Kind::Hung)
    }

    /// The run's totals.
    pub fn totals(&self) -> RunTotals {
        self.totals
    }

    /// How the stream is doing, if it is running.
    pub fn health(&self) -> Health {
        self.health
    }

    /// Refuses a stream whose close has begun.
    pub fn check_open(&self) -> Result<()> {
        if self.closing || self.closed {
            return Err(stream_closed());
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

    /// What a call that needs a running stream must return instead. It is `None` while the run
    /// goes on.
    pub fn outcome_unless_running<T>(&self) -> Result<Option<Outcome<T>>> {
        if self.is_cancelled() {
            return Ok(Some(Outcome::Cancelled));
        }
        self.check_started()?;
        match (self.phase, &self.fault) {
            (Phase::Ended, Some(fault)) => Err(fault.clone()),
            (Phase::Ended, None) => Ok(Some(Outcome::End)),
            _ => Ok(None),
        }
    }
}

/// The error of a call on a stream that has been closed.
pub fn stream_closed() -> Error {
    error!(Handle, "the stream has been closed")
}

//! Asks the acquisition thread to start or stop a run, and waits until it has done so.

use std::sync::Arc;

use super::resources_used_by_calls::Resources;
use crate::error::{Kind, Result, bail};
use crate::os::{Deadline, StallTimer};
use crate::ring::{Phase, Shared, SharedState};

/// Makes requests to one stream's acquisition thread.
pub struct RunRequests<'a> {
    shared: &'a Shared,
    /// `None` once the stream has been closed.
    resources: Option<Arc<Resources>>,
}

impl<'a> RunRequests<'a> {
    /// Prepares one request.
    pub fn new(shared: &'a Shared, resources: Option<Arc<Resources>>) -> RunRequests<'a> {
        RunRequests { shared, resources }
    }

    /// Waits for a run that is ending, and refuses a stream that cannot be started.
    pub fn wait_until_startable(&self) -> Result<()> {
        self.wait(|state| {
            if state.stream.phase() == Phase::Stopping && !state.stream.is_closed() {
                state.stream.note_waiting_start();
                self.shared.wakeup().wake();
                return None;
            }
            Some(self.check_startable(state))
        })
    }

    fn check_startable(&self, state: &SharedState) -> Result<()> {
        state.stream.check_open()?;
        if state.stream.thread_is_gone() {
            return Err(state
                .stream
                .fault()
                .cloned()
                .unwrap_or_else(|| self.shared.hang_error()));
        }
        if !state.stream.phase().is_idle() {
            bail!(State, "the stream is running; stop it before you start it");
        }
        Ok(())
    }

    /// Asks for a new run, and does not wait.
    pub fn request_start(&self) -> Result<()> {
        self.shared.notify_all(|state| {
            self.check_startable(state)?;
            state.ring.begin_run();
            state.stream.request_start();
            state.overflow_check.begin_generation(None);
            Ok(())
        })
    }

    /// Starts a run, and returns once the card is armed. If the wait fails, the run is stopped.
    pub fn start(&self) -> Result<()> {
        self.request_start()?;
        let started = self.wait(|state| {
            if state.stream.card_was_armed() {
                return Some(Ok(()));
            }
            match (state.stream.phase(), state.stream.fault()) {
                (Phase::Ended, Some(fault)) => Some(Err(fault.clone())),
                (Phase::Ended, None) => Some(Ok(())),
                _ => None,
            }
        });
        if started.is_err() {
            self.shared
                .notify_all(|state| state.stream.begin_stopping());
        }
        started
    }

    /// Asks for the run to be stopped, and does not wait.
    pub fn request_stop(&self) {
        self.shared.notify_all(|state| state.stream.request_stop());
    }

    /// Stops the run, and returns once the card has stopped.
    pub fn stop(&self) -> Result<()> {
        self.request_stop();
        self.wait(|state| {
            if !state.stream.has_stopped() {
                return None;
            }
            match state.stream.fault() {
                // An overflow that ended the run is reported by an acquire, after the intact buffers.
                Some(fault) if fault.kind != Kind::Overflow => Some(Err(fault.clone())),
                _ => Some(Ok(())),
            }
        })
    }

    /// Waits until `poll` gives a result. The acquisition thread can do nothing while the
    /// application has the card locked, so it is an error if that goes on for too long.
    fn wait(&self, mut poll: impl FnMut(&mut SharedState) -> Option<Result<()>>) -> Result<()> {
        let card = self
            .resources
            .as_ref()
            .and_then(|resources| resources.ports().card.as_ref());
        let mut card_lock_timer = StallTimer::default();
        let result = self.shared.wait(Deadline::NEVER, |state| {
            if let Some(result) = poll(state) {
                return Some(result);
            }
            if let Some(card) = card
                && let Err(kept_too_long) = card.check_not_kept(&mut card_lock_timer)
            {
                return Some(Err(kept_too_long));
            }
            None
        });
        result.unwrap_or_else(|| Err(self.shared.hang_error()))
    }
}

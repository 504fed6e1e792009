//! The calls by which an application feeds its own samples into a stream with `source=external`.

use std::sync::Arc;
use std::time::Duration;

use super::resources_used_by_calls::Resources;
use super::stream_object::Stream;
use crate::device::OwnedHostSpan;
use crate::error::{Result, error};
use crate::os::Deadline;
use crate::ring::{Outcome, Phase, Shared};
use crate::source::external::{Attempt, ExternalInput, Samples};

/// A wait for room is cut into pieces of this length, between which a cancel or a failure is seen.
const LONGEST_ATTEMPT: Duration = Duration::from_millis(20);

/// Access to a stream's input for the length of one call.
pub struct Pusher<'a> {
    shared: &'a Shared,
    resources: Arc<Resources>,
}

impl<'a> Pusher<'a> {
    /// Prepares a call. It is an error if the stream has been closed.
    pub fn new(stream: &'a Stream) -> Result<Pusher<'a>> {
        Ok(Pusher {
            shared: stream.shared(),
            resources: stream.resources()?,
        })
    }

    fn input(&self) -> Result<&ExternalInput> {
        let input = self.resources.ports().external_input.as_deref();
        input.ok_or_else(|| {
            error!(
                State,
                "this stream takes no samples; open it with source=external"
            )
        })
    }

    /// Pushes `samples`, and waits for room until the deadline. Whatever the outcome, `taken` says
    /// how many samples the stream has accepted.
    pub fn push(
        &self,
        samples: Samples,
        deadline: Deadline,
        taken: &mut usize,
    ) -> Result<Outcome<()>> {
        let pinned = match samples {
            Samples::Interleaved(samples) => self.resources.find_pinned(samples),
            Samples::Planar(..) => None,
        };
        let pinned = pinned.as_ref().map(OwnedHostSpan::span);
        loop {
            let first = *taken;
            match self.retry_until_room(deadline, |input, timeout| {
                input.push(samples, pinned, first, timeout)
            })? {
                Outcome::Got(count) => *taken += count,
                Outcome::Timeout if samples.count() == 0 => {}
                Outcome::Timeout => return Ok(Outcome::Timeout),
                Outcome::End => return Ok(Outcome::End),
                Outcome::Cancelled => return Ok(Outcome::Cancelled),
            }
            if *taken == samples.count() {
                return Ok(Outcome::Got(()));
            }
        }
    }

    /// Lends pinned memory for the application to fill. It returns the address, and the length in
    /// samples.
    pub fn lend(&self, deadline: Deadline) -> Result<Outcome<(u64, usize)>> {
        self.retry_until_room(deadline, ExternalInput::lend)
    }

    /// Takes back the memory that was lent first, with `count` samples in it. It returns whether the run goes on.
    pub fn commit(&self, count: usize) -> Result<bool> {
        let input_is_open = self.input()?.commit(count)?;
        Ok(input_is_open && self.shared.lock().stream.phase() != Phase::Ended)
    }

    /// Tells the stream that the application's digitizer has overflowed. It returns whether the
    /// run was going on.
    pub fn report_overflow(&self) -> Result<bool> {
        self.report(true)
    }

    /// Tells the stream that no more samples will come. It returns whether the run was going on.
    pub fn report_end(&self) -> Result<bool> {
        self.report(false)
    }

    fn report(&self, overflow: bool) -> Result<bool> {
        let input = self.input()?;
        let state = self.shared.lock();
        state.stream.check_started()?;
        let run_had_ended = state.stream.phase() == Phase::Ended;
        drop(state);
        Ok(input.report(overflow)? && !run_had_ended)
    }

    /// Repeats `attempt` until the input has room, the run ends, or the deadline passes.
    fn retry_until_room<T>(
        &self,
        deadline: Deadline,
        attempt: impl Fn(&ExternalInput, Duration) -> Result<Attempt<T>>,
    ) -> Result<Outcome<T>> {
        let input = self.input()?;
        loop {
            if let Some(outcome) = self.outcome_unless_running(deadline)? {
                return Ok(outcome);
            }
            match attempt(input, deadline.left().min(LONGEST_ATTEMPT))? {
                Attempt::Done(value) => return Ok(Outcome::Got(value)),
                Attempt::RunEnded => return Ok(Outcome::End),
                Attempt::TimedOut if deadline.passed() => return Ok(Outcome::Timeout),
                Attempt::TimedOut => {}
            }
        }
    }

    /// Waits for a start that is under way. It returns `None` if the stream is then running, and
    /// otherwise what the call must return.
    fn outcome_unless_running<T>(&self, deadline: Deadline) -> Result<Option<Outcome<T>>> {
        let after_start = self
            .shared
            .wait(deadline, |state| match state.stream.phase() {
                Phase::Starting => None,
                _ => Some(state.stream.outcome_unless_running()),
            });
        after_start.unwrap_or(Ok(Some(Outcome::Timeout)))
    }
}

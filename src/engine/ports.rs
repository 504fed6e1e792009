//! The application's ways into a source: pushing its own samples, and borrowing the card.

use std::time::Duration;

use super::Stream;
use super::hub::{Outcome, Phase};
use crate::error::{Error, Kind, Result, bail, error};
use crate::os::Deadline;
use crate::settings::CardAddress;
use crate::source::external::{Attempt, ExternalInput, Samples};

/// A wait on a source's port is cut into slices, between which a cancel or a failure is noticed.
const SLICE: Duration = Duration::from_millis(20);

impl Stream {
    fn with_inlet<T>(&self, work: impl FnOnce(&ExternalInput) -> Result<T>) -> Result<T> {
        let rig = self.rig()?;
        work(rig.ports.inlet.as_ref().ok_or_else(|| {
            error!(
                State,
                "this stream takes no samples; open it with source=external"
            )
        })?)
    }

    /// Tries `offer` until the inlet has room.
    fn offer<T>(
        &self,
        deadline: Deadline,
        offer: impl Fn(&ExternalInput, Duration) -> Result<Attempt<T>>,
    ) -> Result<Outcome<T>> {
        self.with_inlet(|inlet| {
            loop {
                let starting = |state: &mut super::hub::State<_>| {
                    (state.phase != Phase::Starting).then(|| state.obstacle())
                };
                if let Some(outcome) = self
                    .hub
                    .wait(deadline, starting)
                    .unwrap_or(Ok(Some(Outcome::Timeout)))?
                {
                    return Ok(outcome);
                }
                match offer(inlet, deadline.left().min(SLICE))? {
                    Attempt::Done(got) => return Ok(Outcome::Got(got)),
                    Attempt::RunEnded => return Ok(Outcome::End),
                    Attempt::TimedOut if deadline.passed() => return Ok(Outcome::Timeout),
                    Attempt::TimedOut => {}
                }
            }
        })
    }

    /// Pushes samples of the application's. `taken` says how many, whatever the outcome.
    pub fn push(
        &self,
        samples: Samples,
        deadline: Deadline,
        taken: &mut usize,
    ) -> Result<Outcome<()>> {
        loop {
            let first = *taken;
            match self.offer(deadline, |inlet, timeout| {
                inlet.push(samples, first, timeout)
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

    /// Lends pinned memory to fill: its address, and its length in samples.
    pub fn lend(&self, deadline: Deadline) -> Result<Outcome<(u64, usize)>> {
        self.offer(deadline, ExternalInput::lend)
    }

    /// Takes back what was lent, and says whether the run still goes on.
    pub fn commit(&self, count: usize) -> Result<bool> {
        let open = self.with_inlet(|inlet| inlet.commit(count))?;
        Ok(open && self.hub.lock().phase != Phase::Ended)
    }

    /// The application's digitizer has overflowed, or has ended. Says whether the run was going on.
    pub fn report(&self, overflow: bool) -> Result<bool> {
        self.with_inlet(|inlet| {
            let phase = {
                let state = self.hub.lock();
                state.check_started().map(|()| state.phase)?
            };
            Ok(inlet.report(overflow)? && phase != Phase::Ended)
        })
    }

    fn no_card() -> Error {
        error!(State, "this stream has no card; open it with source=adq7")
    }

    /// Keeps the engine off the SDK, so that the application can call it.
    pub fn lock_card(&self, deadline: Deadline) -> Result<Outcome<CardAddress>> {
        let rig = self.rig()?;
        let card = rig.ports.card.as_ref().ok_or_else(Stream::no_card)?;
        loop {
            let locked = card.lend(deadline.left().min(SLICE));
            let (closed, cancelled, dead) = {
                let mut state = self.hub.lock();
                self.hub.watch(&mut state);
                (
                    state.closing,
                    state.cancelled,
                    state
                        .fault
                        .clone()
                        .filter(|fault| state.dead && fault.kind == Kind::Hung),
                )
            };
            if locked && closed {
                card.take_back();
            }
            match dead {
                _ if locked && !closed => return Ok(Outcome::Got(card.address())),
                _ if closed || cancelled => return Ok(Outcome::Cancelled),
                Some(fault) => return Err(fault),
                None if deadline.passed() => return Ok(Outcome::Timeout),
                None => {}
            }
        }
    }

    /// Gives the card back to the engine.
    pub fn unlock_card(&self) -> Result<()> {
        if !self
            .rig()?
            .ports
            .card
            .as_ref()
            .ok_or_else(Stream::no_card)?
            .take_back()
        {
            bail!(
                State,
                "the card is not locked; call gpustream_card_unlock once for each gpustream_card_lock"
            );
        }
        Ok(())
    }
}

//! What happens to each buffer: its notice, its inspection, and its verdict by the protocol's rules.

use std::time::Duration;

use super::delivery::{Arrival, Cause};
use super::hub::Health;
use super::lap::{Ending, Task};
use super::machine::{Armed, Engine, Pause};
use crate::device::Event;
use crate::error::{Result, bail};
use crate::log::log;
use crate::os::StallTimer;

use crate::protocol::rules::{self, Verdict};
use crate::source::{Flags, Notice, Pace, SourceMetadata};

/// Work on the device that takes longer than this shows in the stream's health.
const SLOW_DEVICE: Duration = Duration::from_millis(250);

/// A task on the device.
pub(super) struct Job {
    task: Task,
    event: Event,
    /// Reserved for the buffer, if a reader has room.
    pub place: Option<usize>,
    /// What the source knows of the buffer. Without that, the buffer is not delivered.
    note: Option<SourceMetadata>,
    noticed: Duration,
    stall_timer: StallTimer,
}

impl Job {
    pub fn index(&self) -> Option<u64> {
        match self.task {
            Task::Inspect(index) => Some(index),
            Task::Look => None,
        }
    }
}

impl Engine {
    /// One step of an armed epoch.
    pub(super) fn flow(
        &mut self,
        armed: &mut Armed,
        stop: bool,
        posting: Option<Duration>,
        now: Duration,
    ) -> Result<Pause> {
        if let Some(job) = &mut armed.job {
            if !job.event.finished()? {
                let waited = job
                    .stall_timer
                    .stalled_for(0, now, self.pool.device.timeout());
                if waited > SLOW_DEVICE {
                    self.set_health(Health::DeviceSilent);
                }
                return if waited > self.pool.device.timeout() {
                    Err(self.pool.device.timeout_error())
                } else {
                    Ok(Pause::Device(waited))
                };
            }
            if let Some(rest) = self.probe.follow_up(&armed.slots)? {
                job.event = rest;
                return Ok(Pause::None);
            }
            self.conclude(armed)?;
            self.post.advance(now)?;
        } else if armed.overflowed && armed.ending.is_none() {
            self.stop_card(armed, Ending::Overflow)?;
        } else if armed.ending.is_none()
            && (armed.lap.sequence() >= self.limit || stop && !self.finishing())
        {
            self.stop_card(armed, Ending::Stop)?;
        } else if armed.lap.task.is_none() && armed.ending.is_none() {
            self.listen(armed, posting, now)?;
        } else {
            self.launch(armed)?;
        }
        Ok(Pause::None)
    }

    /// Whether the source, asked to stop, will end by itself.
    pub(super) fn finishing(&mut self) -> bool {
        if !self.run.finishing && !self.hub.lock().closed && self.source.finish() {
            self.run.finishing = true;
            if self.capabilities.backlog > 0 {
                self.hub.lock().ledger.extend_for_stop();
            }
        }
        self.run.finishing
    }

    /// Whether a source that waits for the readers must wait now. `blocked` says that they have no room.
    ///
    /// After a stop, a ring has places for all that the source still has. Direct delivery has none, so its reader goes
    /// on taking those buffers after the stop has returned, until a start or a close gives them up.
    fn waits_for_readers(&mut self, blocked: bool) -> bool {
        if self.capabilities.pace != Pace::Readers || !blocked {
            return false;
        }
        if !self.run.finishing {
            return true;
        }
        if !self.pool.direct || self.capabilities.backlog == 0 {
            return false;
        }
        self.hub.announce(|state| {
            state.handing_out_backlog = true;
            !state.closed && !state.start_wanted
        })
    }

    /// Reserves a place for a buffer, if any reader has room.
    fn reserve(&mut self, sequence: u64) -> Result<Option<usize>> {
        if !self.hub.lock().ledger.has_room() {
            self.sweep()?;
        }
        let Some(place) = self.hub.lock().ledger.reserve(sequence) else {
            return Ok(None);
        };
        if let Err(failure) = self.pool.ensure_allocated(place) {
            self.hub.lock().ledger.cancel(place);
            self.diagnostics.warn(format!(
                "buffers that were pushed before the stop are lost, since {failure}"
            ));
            return Ok(None);
        }
        Ok(Some(place))
    }

    /// Waits for news, with nothing of ours on the slots.
    fn listen(
        &mut self,
        armed: &mut Armed,
        posting: Option<Duration>,
        now: Duration,
    ) -> Result<()> {
        let draining = self.sweep()?;
        let (room, out, question) = {
            let state = self.hub.lock();
            let out = self.pool.direct && !state.ledger.is_empty();
            (
                state.ledger.has_room(),
                out,
                state.checks.asked > state.checks.answered,
            )
        };
        let held_up = self.waits_for_readers(out || !room);
        if self.capabilities.pace != Pace::Free && !held_up {
            self.source.allow(armed.lap.epoch.expected())?;
        }
        let health = match posting {
            Some(waited) if waited > SLOW_DEVICE => Health::DeviceSilent,
            _ if held_up || !room => Health::ReaderHolds,
            _ if self.run.overflows > 0 && !armed.fruitful && !self.pulse.silent(now) => {
                Health::Overflowed
            }
            _ if self.pulse.silent(now) => Health::NoTriggers,
            _ => Health::Flowing,
        };
        self.set_health(health);

        let polling = posting.is_some() || held_up && draining;
        self.hear(
            armed,
            if question {
                Duration::ZERO
            } else {
                self.pulse.patience(now, polling, out)
            },
        )?;
        if armed.lap.task.is_some() {
            self.launch(armed)?;
        }
        if question && armed.ending.is_none() {
            self.check_overflow(armed)?;
        } else if armed.job.is_none()
            && armed.ending.is_none()
            && self.pulse.check_due(self.clock.now())
        {
            // An overflow can halt the card. Silence with a clean check only means that no triggers come.
            if self.check_overflow(armed)? {
                armed.silent_at = Some(armed.lap.sequence());
            } else if armed.lap.words && self.pulse.look_due(now) {
                armed.lap.task = Some(Task::Look);
            }
        }
        Ok(())
    }

    /// Takes the source's next notice.
    pub(super) fn hear(&mut self, armed: &mut Armed, timeout: Duration) -> Result<()> {
        let expected = armed.lap.epoch.marker(armed.lap.known());
        let ending = match self.source.wait(expected, timeout)? {
            Notice::Marker(marker) if armed.lap.notice(marker) => None,
            Notice::Marker(_) => {
                if self.run.restart_log.allows() {
                    log!(
                        Warning,
                        "the card's notices went backwards, so it is restarted"
                    );
                }
                Some(Ending::Restart)
            }
            Notice::Nothing => None,
            Notice::Alarm => {
                self.pulse.alarm();
                None
            }
            Notice::End => Some(Ending::End),
            Notice::Restart(why) => {
                if armed.ending.is_none() && self.run.restart_log.allows() {
                    log!(Warning, "{why}, so the card is restarted");
                }
                Some(Ending::Restart)
            }
        };
        ending
            .filter(|_| armed.ending.is_none())
            .map_or(Ok(()), |ending| self.stop_card(armed, ending))
    }

    /// Frees the places whose readers have finished, and says whether any are left. It never waits for one.
    pub(super) fn sweep(&mut self) -> Result<bool> {
        self.draining
            .extend(self.hub.lock().ledger.draining_events());
        if self.draining.is_empty() {
            return Ok(false);
        }
        // A queue that fails takes all its events with it, so each is asked, whatever the others say.
        let (mut all, mut failure) = (true, None);
        for event in self.draining.drain(..) {
            all &= event
                .finished_or_failed()
                .map_err(|cause| _ = failure.get_or_insert(cause))
                != Ok(false);
        }
        self.hub.lock().ledger.sweep();
        failure.map_or(Ok(!all), Err)
    }

    /// Whether the epoch has overflowed. A clean check answers the direct reader's questions so far.
    pub(super) fn check_overflow(&mut self, armed: &mut Armed) -> Result<bool> {
        if armed.overflowed {
            return Ok(true);
        }
        let checks = self.hub.lock().checks;
        let open = checks.asked > checks.answered;
        if open && !armed.lap.words && armed.job.is_none() {
            self.hear(armed, Duration::ZERO)?;
        }
        if !armed.overflowed && self.source.overflowed()? {
            armed.overflowed = true;
            self.run.overflows += 1;
            if self.run.overflow_log.allows() {
                log!(
                    Warning,
                    "the card overflowed after {} buffers",
                    armed.lap.sequence()
                );
            }
            self.hub.lock().totals.overflows = self.run.overflows;
            self.set_health(Health::Overflowed);
            if rules::spoils(true) {
                self.disavow(Cause::Overflow);
            }
        } else if open && !armed.overflowed {
            let known = armed.known();
            self.hub.announce(|state| {
                (state.checks.answered, state.checks.noticed) =
                    (checks.asked, armed.lap.base + known)
            });
        }
        Ok(armed.overflowed)
    }

    /// Accounts for the epoch's next `count` buffers, as far as the run goes. Gives their first sequence and number.
    fn settle(&mut self, armed: &mut Armed, count: u64) -> (u64, u64) {
        let first = armed.lap.sequence();
        let count = count.min(self.limit - first);
        armed.lap.epoch.settled += count;
        if count > 0 && first + count == self.limit {
            // Before the last buffer is out, so that a start that follows it is not refused.
            self.hub.lock().wind_down();
        }
        (first, count)
    }

    /// In a replay: counts what the recording lacks before the next buffer, as if it had been lost now.
    pub(super) fn relive(&mut self, armed: &mut Armed, note: Option<&SourceMetadata>) {
        let Some(gap) = note
            .map(SourceMetadata::gap_before)
            .filter(|gap| *gap != Default::default())
        else {
            return;
        };
        let first = armed.lap.sequence();
        let lost = gap.lost.min(self.limit - first);
        self.post.lost(first, lost, Cause::Recorded);
        armed.lap.base += lost;
        self.run.epochs += gap.restarts;
        self.run.overflows += gap.overflows;
        let totals = &mut self.hub.lock().totals;
        (totals.restarts, totals.overflows) = (self.run.epochs - 1, self.run.overflows);
    }

    /// Submits the next task. Buffers before the newest are being overwritten, so their resets would be late.
    fn launch(&mut self, armed: &mut Armed) -> Result<()> {
        let Some(task) = armed.lap.task else {
            return Ok(());
        };
        let noticed = self.clock.now();
        let mut place = None;
        let mut note = None;
        let event = match task {
            Task::Look => self.probe.look(&armed.slots),
            Task::Inspect(index) => {
                let doomed = rules::spoils(armed.overflowed);
                let (first, count) =
                    self.settle(armed, index + u64::from(doomed) - armed.lap.epoch.settled);
                self.post.lost(
                    first,
                    count,
                    if doomed { Cause::Overflow } else { Cause::Late },
                );
                if !doomed {
                    note = self.source.take_metadata(armed.lap.epoch.marker(index));
                    self.relive(armed, note.as_ref());
                }
                if doomed || armed.lap.sequence() >= self.limit {
                    armed.lap.task = None;
                    return Ok(());
                }
                place = self.reserve(armed.lap.sequence())?;
                let to = place.and_then(|place| self.pool.own_samples(place));
                self.probe.inspect(
                    &armed.slots,
                    armed.lap.epoch.marker(index).slot(),
                    to,
                    armed.lap.words,
                )
            }
        };
        let event = event.inspect_err(|_| {
            place
                .into_iter()
                .for_each(|place| self.hub.lock().ledger.cancel(place))
        })?;
        (armed.lap.task, armed.job) = (
            None,
            Some(Job {
                task,
                event,
                place,
                note,
                noticed,
                stall_timer: StallTimer::default(),
            }),
        );
        Ok(())
    }

    /// Takes in the latest snapshot.
    fn sighted(&mut self, armed: &mut Armed) -> Result<()> {
        let snapshot = self.probe.after();
        if !armed.lap.sighted(snapshot) && !self.check_overflow(armed)? {
            bail!(
                Card,
                "the card's marker words read {:?}, and its first marker should be {}; set adq7_first_marker as \
                 `gpustream check` advises",
                snapshot.0,
                armed.lap.epoch.first.0
            );
        }
        if !armed.lap.words {
            self.capabilities.words = false;
            self.diagnostics.warn(
                "the card does not write its marker words, so every buffer is GPUSTREAM_UNVERIFIED"
                    .into(),
            );
        }
        Ok(())
    }

    /// Judges the job that has finished. It stays in `armed` while anything can fail, so that its place is not lost.
    fn conclude(&mut self, armed: &mut Armed) -> Result<()> {
        let Some(index) = armed.job.as_ref().and_then(Job::index) else {
            armed.job = None;
            return self.sighted(armed);
        };
        let (marker, words) = (armed.lap.epoch.marker(index), armed.lap.words);
        let snapshots = [self.probe.before(), self.probe.after()];
        let undisturbed = if words {
            rules::undisturbed(marker, &snapshots)
        } else {
            // Only a quiet source vouches for it: no later notice, and no call for a restart.
            let ending = armed.ending;
            armed.lap.task = Some(Task::Inspect(index));
            self.hear(armed, Duration::ZERO)?;
            armed
                .lap
                .task
                .take_if(|task| *task == Task::Inspect(index))
                .is_some()
                && armed.ending == ending
        };
        let verdict = rules::verdict(undisturbed, self.check_overflow(armed)?);
        let flags_right = armed.lap.resets.note(index, undisturbed);
        let Some(Job {
            event,
            place,
            note,
            noticed,
            ..
        }) = armed.job.take()
        else {
            return Ok(());
        };

        let complete = undisturbed || !words || armed.lap.epoch.newest(snapshots[0]).is_some();
        let (sequence, count) = self.settle(armed, complete.into());
        if complete {
            self.pulse.buffer(noticed);
        }
        armed.fruitful |= verdict == Verdict::Intact;
        match (verdict, place, note) {
            (Verdict::Intact, Some(place), Some(note)) => {
                let (shown, first_line) = note
                    .original_position()
                    .unwrap_or((marker, index * self.pool.geometry.lines as u64));
                let uncertain = note.flags_uncertain()
                    || self.capabilities.flags == Flags::Unknown
                    || self.capabilities.flags != Flags::Off && !flags_right;
                let arrival = Arrival {
                    sequence,
                    timestamp_ns: noticed.as_nanos() as u64,
                    marker: shown,
                    live_marker: marker,
                    epoch: self.run.epochs - 1,
                    overflows: self.run.overflows - u64::from(armed.overflowed),
                    generation: armed.generation,
                    first_line,
                    uncertain,
                    unverified: !words || note.unverified(),
                    by_notices: !words,
                    ..Arrival::default()
                };
                let valid =
                    |line: usize| !uncertain && self.probe.valid(line) && note.allows_line(line);
                self.pool.borrow(place, Some(&armed.slots));
                self.post.sound(place, arrival, valid, event)?;
            }
            (Verdict::Intact, None, _) => self.post.lost(sequence, count, Cause::RingFull),
            (Verdict::Torn, ..) | (Verdict::Intact, Some(_), None) => {
                place
                    .into_iter()
                    .for_each(|place| self.hub.lock().ledger.cancel(place));
                self.post.lost(
                    sequence,
                    count,
                    if armed.overflowed {
                        Cause::Overflow
                    } else {
                        Cause::Late
                    },
                );
            }
        }
        if words {
            self.sighted(armed)?;
            // A late job's snapshot may be old news too. Acting on it could keep the engine one buffer behind for good.
            armed.lap.task = armed.lap.task.map(|_| Task::Look);
        }
        Ok(())
    }
}

//! The acquisition thread's state machine: it begins runs, restarts the card, and ends runs.
//!
//! A run lasts from a start to its end, and has one epoch for each time that the card is armed.

use std::time::Duration;

use super::active_run_state::ActiveRun;
use super::ahead_path::AheadPath;
use super::ahead_queue::AheadQueue;
use super::buffer_path::BufferPath;
use super::card_epoch::{CardEpoch, EpochEnd};
use super::components::Components;
use super::pause::Pause;
use super::poll_timing::PollTiming;
use crate::error::{Error, Result, bail, contain, error};
use crate::log::log;
use crate::ring::{LossCause, Phase};
use crate::settings::{AcquisitionSettings, OnOverflow};

/// With no run under way, the thread wakes this often.
const IDLE_WAIT: Duration = Duration::from_secs(1);
/// After a failure, the thread waits this long for the copies that were queued ahead to end. If they do not, it tries
/// again whenever it wakes.
const WITHDRAWAL_AFTER_FAILURE: Duration = Duration::from_millis(20);

/// The state machine of one stream's acquisition thread.
pub struct RunLoop {
    /// The copies that are queued ahead, if the stream queues any. It comes first, so that it is dropped first: no
    /// memory can be freed while a wait is pending.
    ahead: Option<AheadQueue>,
    parts: Components,
    settings: AcquisitionSettings,
    is_running: bool,
    /// The present run, or the last.
    run: ActiveRun,
    /// The epoch that is under way. There is none between a stop of the card and its restart.
    epoch: Option<CardEpoch>,
}

impl RunLoop {
    /// A state machine that waits for a start.
    pub fn new(
        parts: Components,
        ahead: Option<AheadQueue>,
        settings: AcquisitionSettings,
    ) -> RunLoop {
        RunLoop {
            ahead,
            parts,
            settings,
            is_running: false,
            run: ActiveRun::default(),
            epoch: None,
        }
    }

    /// Whether the stream has been closed, and nothing is left to do. A start that came just before
    /// the close must still be answered, because its caller keeps the stream from being freed.
    pub fn is_finished(&self) -> bool {
        if self.is_running {
            return false;
        }
        let state = self.parts.shared.lock();
        state.stream.is_closed() && state.stream.phase().is_idle()
    }

    /// Does the next piece of work. Only arming the card, stopping it and waiting for its
    /// notification take any time. An error or a panic ends the run.
    pub fn step(&mut self) -> Pause {
        self.parts.shared.heartbeat().beat();
        match contain(|| self.try_step()) {
            Ok(pause) => pause,
            Err(fault) => {
                self.fail(fault);
                Pause::None
            }
        }
    }

    fn try_step(&mut self) -> Result<Pause> {
        let phase = self.parts.shared.lock().stream.phase();
        if !self.is_running {
            return self.step_without_run(phase);
        }
        let stop_requested = phase != Phase::Running;
        let now = self.parts.clock.now();
        let publisher_stalled = self.parts.publisher.publish_ready(now)?;

        let Some(epoch) = &mut self.epoch else {
            return self.step_between_epochs(stop_requested, publisher_stalled, now);
        };
        let pause = BufferPath::new(
            epoch,
            &mut self.run,
            &mut self.parts,
            self.ahead.as_mut(),
            now,
        )
        .step(stop_requested, publisher_stalled)?;
        if let Some(end) = epoch.end()
            && self.ahead.as_ref().is_none_or(AheadQueue::is_idle)
            && let Some(finished) = self.epoch.take_if(|epoch| !epoch.has_work())
        {
            self.finish_epoch(finished, end);
        }
        Ok(pause)
    }

    fn step_without_run(&mut self, phase: Phase) -> Result<Pause> {
        match phase {
            Phase::Starting => self.begin_run()?,
            Phase::Stopping => self.stop_idle_card(),
            _ => {
                self.give_up_queued_copies();
                return Ok(Pause::UntilWoken(IDLE_WAIT));
            }
        }
        Ok(Pause::None)
    }

    /// The card has stopped. This ends the run once all is published, or restarts the card once
    /// that is due.
    fn step_between_epochs(
        &mut self,
        stop_requested: bool,
        publisher_stalled: Option<Duration>,
        now: Duration,
    ) -> Result<Pause> {
        if stop_requested
            && self.run.outcome().is_none()
            && !self.run.ask_source_to_finish(&mut self.parts)
        {
            self.run.set_outcome(Ok(()));
        }
        if let Some(outcome) = self.run.outcome() {
            if let Some(waited) = publisher_stalled {
                return Ok(Pause::ForDevice(waited));
            }
            self.end_run(outcome.clone().err());
            return Ok(Pause::None);
        }
        let delay = self.run.time_until_restart(now);
        if delay.is_zero() {
            self.begin_epoch()?;
            return Ok(Pause::None);
        }
        Ok(match publisher_stalled {
            Some(waited) => Pause::ForDevice(waited),
            None => Pause::UntilWoken(delay.min(PollTiming::LONGEST_WAIT)),
        })
    }

    /// Answers a stop that came with no run under way. If the card could not be stopped earlier,
    /// this tries again.
    fn stop_idle_card(&mut self) {
        let card_may_write = self.parts.shared.lock().stream.card_may_write();
        let has_stopped = !card_may_write || self.parts.source.stop().is_ok();
        self.parts.shared.notify_readers(|state| {
            state.stream.note_card_stop(has_stopped);
            state.stream.end(None);
        });
    }

    fn begin_run(&mut self) -> Result<()> {
        self.run = ActiveRun::new(self.settings.buffer_limit);
        self.is_running = true;
        if let Some(why) = self.parts.memory.device().abandoned() {
            bail!(State, "{why}; close the stream, and open a new one");
        }
        // The application's work that failed on an earlier run's buffers is no fault of this run.
        let _ = self.parts.reclaimer.free_finished_entries();
        self.parts.publisher.begin_run();
        self.parts.source.rewind()?;
        self.begin_epoch()?;
        self.parts
            .shared
            .notify_readers(|state| state.stream.note_card_armed());
        Ok(())
    }

    /// Arms the card. The vendor's guide asks for this order: stop, set up, preset, start.
    fn begin_epoch(&mut self) -> Result<()> {
        self.drop_unused_slots();
        if let Some(queue) = &mut self.ahead {
            // A failed run may have left waits behind.
            queue.withdraw_within(self.parts.memory.device().timeout())?;
        }
        let epoch = self
            .epoch
            .insert(CardEpoch::set_up(&mut self.run, &mut self.parts)?);
        if let Some(queue) = &mut self.ahead {
            let now = self.parts.clock.now();
            let mut path = AheadPath::new(queue, epoch, &mut self.run, &mut self.parts, now);
            while path.queue_next_copy()? {}
        }
        self.parts.source.start()?;
        self.parts.timing.note_armed(self.parts.clock.now());
        Ok(())
    }

    /// In direct delivery, a free entry must not keep the slots of an old epoch allocated.
    fn drop_unused_slots(&self) {
        let memory = &self.parts.memory;
        if !memory.is_direct() {
            return;
        }
        for entry in 0..memory.entry_count() {
            let is_in_use = self.parts.shared.lock().ring.is_in_use(entry);
            if !is_in_use {
                memory.set_slots(entry, None);
            }
        }
    }

    /// The card has stopped, and all its buffers are accounted for. This decides whether the run
    /// ends or the card is restarted.
    fn finish_epoch(&mut self, mut epoch: CardEpoch, end: EpochEnd) {
        if end == EpochEnd::SourceEnded
            && !epoch.has_overflowed()
            && let Some(metadata) = self
                .parts
                .source
                .take_metadata(epoch.tracker().expected_marker())
        {
            // The source may lack buffers after its last one, too.
            epoch.count_source_gap(metadata.gap_before(), &mut self.run, &mut self.parts);
        }
        self.run.end_epoch(epoch.sequence());
        if epoch.has_halted() {
            self.parts.shared.lock().stream.totals_mut().halts += 1;
        }

        if let Some(outcome) = self.outcome_after(&epoch, end) {
            self.run.set_outcome(outcome);
            self.parts.shared.notify_readers(|state| {
                state
                    .overflow_check
                    .answer_all(epoch.first_unknown_sequence());
                state.stream.begin_stopping();
            });
            return;
        }
        if !epoch.has_overflowed() {
            // The restart will overwrite the slots. After an overflow this has been done already.
            self.parts
                .publisher
                .invalidate_direct_buffers(LossCause::Late);
        }
        self.run
            .schedule_restart(epoch.had_intact_buffer(), &self.parts);
    }

    /// How the run ends after this epoch, or `None` if it goes on.
    fn outcome_after(&self, epoch: &CardEpoch, end: EpochEnd) -> Option<Result<()>> {
        if epoch.has_overflowed() && self.settings.on_overflow == OnOverflow::Stop {
            return Some(Err(error!(
                Overflow,
                "the card overflowed after {} buffers, and on_overflow is stop; lower the data rate, or use on_overflow=restart",
                epoch.sequence()
            )));
        }
        let was_last_epoch = matches!(end, EpochEnd::Stop | EpochEnd::SourceEnded);
        if was_last_epoch || epoch.sequence() >= self.run.sequence_limit() {
            return Some(Ok(()));
        }
        None
    }

    fn end_run(&mut self, fault: Option<Error>) {
        self.is_running = false;
        self.parts.timing.end_run();
        self.parts.health.end_run();
        if let Some(fault) = &fault {
            log!(Error, "{fault}");
        }
        self.parts
            .shared
            .notify_readers(|state| state.stream.end(fault));
    }

    /// Ends the run at once. The buffers that were under way are counted as lost.
    fn fail(&mut self, mut fault: Error) {
        self.parts.shared.heartbeat().beat();
        self.parts
            .publisher
            .invalidate_direct_buffers(LossCause::Device);
        let stopped = contain(|| self.parts.source.stop());
        self.parts
            .shared
            .lock()
            .stream
            .note_card_stop(stopped.is_ok());
        if let Err(second_fault) = stopped
            && second_fault != fault
        {
            fault.text += &format!(". Then: {second_fault}");
        }
        if let Some(epoch) = self.epoch.take() {
            self.lose_buffers_under_way(epoch);
        }
        self.give_up_queued_copies();
        self.parts.publisher.flush_after_failure();
        self.end_run(Some(fault));
    }

    /// Frees the ring entries of the copies that a failed run had queued ahead, and tries to end their waits.
    fn give_up_queued_copies(&mut self) {
        let Some(queue) = &mut self.ahead else {
            return;
        };
        for entry in queue.abandon_copies() {
            self.parts.shared.lock().ring.free_set_aside(entry);
        }
        let _ = contain(|| queue.withdraw_within(WITHDRAWAL_AFTER_FAILURE));
    }

    fn lose_buffers_under_way(&mut self, mut epoch: CardEpoch) {
        let first = epoch.sequence();
        let mut end = epoch.first_unknown_sequence();
        // A snapshot that never finished may have taken the place of what the tracker knew.
        let oldest_copy = self.ahead.as_mut().and_then(AheadQueue::oldest);
        if oldest_copy.is_some_and(|copy| copy.noticed.is_some()) {
            end = end.max(first + 1);
        }
        let end = end.min(self.run.sequence_limit());
        if let Some(pending) = epoch.pending_mut()
            && let Ok(entry) = pending.entry
        {
            self.parts.shared.lock().ring.cancel(entry);
        }
        self.parts
            .publisher
            .queue_loss(first, end.saturating_sub(first), LossCause::Device);
    }
}

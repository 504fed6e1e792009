//! How far one run has got, from a start to its end, across all restarts of the card.

use std::time::Duration;

use super::components::Components;
use super::reader_grace::ReaderGrace;
use crate::error::Result;
use crate::log::{Throttle, log};
use crate::recording::index::Gap;
use crate::ring::Shared;

const LONGEST_RESTART_DELAY: Duration = Duration::from_secs(1);
/// After this many epochs in a row without an intact buffer, the user is warned.
const FAILED_EPOCHS_WARNING: u32 = 5;

/// The acquisition thread's own record of one run.
#[derive(Default)]
pub struct ActiveRun {
    /// The run ends at this sequence number.
    sequence_limit: u64,
    /// The sequence number at which the next epoch begins.
    next_sequence: u64,
    /// How many epochs have begun.
    epochs: u64,
    overflows: u64,
    /// How many epochs in a row have ended without an intact buffer.
    failed_epochs: u32,
    /// The next epoch must not begin before this time.
    restart_at: Duration,
    /// The source has been asked to stop, and will end by itself once it has passed on its backlog.
    source_is_finishing: bool,
    /// Set once the card has stopped for good, while finished buffers are still being published.
    outcome: Option<Result<()>>,
    reader_grace: ReaderGrace,
    overflow_log: Throttle,
    restart_log: Throttle,
}

impl ActiveRun {
    /// A run that ends after `buffer_limit` buffers, if there is a limit.
    pub fn new(buffer_limit: Option<u64>) -> ActiveRun {
        ActiveRun {
            sequence_limit: buffer_limit.unwrap_or(u64::MAX),
            ..ActiveRun::default()
        }
    }

    /// The sequence number at which the run ends.
    pub fn sequence_limit(&self) -> u64 {
        self.sequence_limit
    }

    /// The sequence number at which the next epoch begins.
    pub fn next_sequence(&self) -> u64 {
        self.next_sequence
    }

    /// How many epochs have begun.
    pub fn epochs(&self) -> u64 {
        self.epochs
    }

    /// How often the card has overflowed.
    pub fn overflows(&self) -> u64 {
        self.overflows
    }

    /// Counts an epoch that begins.
    pub fn begin_epoch(&mut self, shared: &Shared) {
        shared.lock().stream.totals_mut().restarts = self.epochs;
        self.epochs += 1;
    }

    /// Notes that an epoch has ended before the buffer with this sequence number.
    pub fn end_epoch(&mut self, next_sequence: u64) {
        self.next_sequence = next_sequence;
    }

    /// Counts and logs an overflow that was found after `sequence` buffers.
    pub fn count_overflow(&mut self, sequence: u64, shared: &Shared) {
        self.overflows += 1;
        if self.overflow_log.allows() {
            log!(Warning, "the card overflowed after {sequence} buffers");
        }
        shared.lock().stream.totals_mut().overflows = self.overflows;
    }

    /// Counts the restarts and overflows in a gap that the source reports.
    pub fn count_source_gap(&mut self, gap: Gap, shared: &Shared) {
        self.epochs += gap.restarts;
        self.overflows += gap.overflows;
        let mut state = shared.lock();
        state.stream.totals_mut().restarts = self.epochs - 1;
        state.stream.totals_mut().overflows = self.overflows;
    }

    /// Logs a restart that has another cause than an overflow.
    pub fn log_restart(&mut self, why: &str) {
        if self.restart_log.allows() {
            log!(Warning, "{why}");
        }
    }

    /// Sets the time of the next restart. While epochs bring no intact buffer, the delay doubles.
    pub fn schedule_restart(&mut self, epoch_had_intact_buffer: bool, parts: &Components) {
        if epoch_had_intact_buffer {
            self.failed_epochs = 0;
        } else {
            self.failed_epochs += 1;
        }
        let delay = Duration::from_millis((1 << self.failed_epochs.min(16)) - 1);
        self.restart_at = parts.clock.now() + delay.min(LONGEST_RESTART_DELAY);
        if self.failed_epochs == FAILED_EPOCHS_WARNING {
            parts.diagnostics.warn(
                "the card overflows before it completes an intact buffer, so restarts are slowing to one a second; lower the \
                 trigger rate or the record length, or check the PCIe link with `gpustream check`"
                    .into(),
            );
        }
    }

    /// How long the next restart must still wait.
    pub fn time_until_restart(&self, now: Duration) -> Duration {
        self.restart_at.saturating_sub(now)
    }

    /// For a stop: asks the source to pass on what it has accepted, and then to end by itself. This
    /// returns whether the source will. If not, the card must be stopped now.
    pub fn ask_source_to_finish(&mut self, parts: &mut Components) -> bool {
        if self.source_is_finishing {
            return true;
        }
        let is_closed = parts.shared.lock().stream.is_closed();
        if is_closed || !parts.source.finish() {
            return false;
        }
        self.source_is_finishing = true;
        if parts.capabilities.backlog > 0 {
            parts.shared.lock().ring.lift_quotas_for_stop();
        }
        true
    }

    /// The time that the readers have left in which to hold back a card that holds its buffers.
    pub fn reader_grace(&mut self) -> &mut ReaderGrace {
        &mut self.reader_grace
    }

    /// Whether the source has agreed to end by itself.
    pub fn source_is_finishing(&self) -> bool {
        self.source_is_finishing
    }

    /// How the run ends, once the card has stopped for good.
    pub fn outcome(&self) -> Option<&Result<()>> {
        self.outcome.as_ref()
    }

    /// Notes that the card has stopped for good, and how the run will end.
    pub fn set_outcome(&mut self, outcome: Result<()>) {
        self.outcome = Some(outcome);
    }
}

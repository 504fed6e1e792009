//! Decides how long the acquisition thread waits, when it spins, and when it checks a silent card.

use std::sync::Arc;
use std::time::Duration;

use crate::os::Wakeup;
use crate::settings::WaitPolicy;

/// While no buffers come, the card is checked for an overflow this often.
const OVERFLOW_CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// While no buffers come, the marker words are read this often, in case notifications have stopped.
const MARKER_READ_INTERVAL: Duration = Duration::from_millis(200);
/// The card counts as silent after this long without a buffer, at the least.
const SILENT_AFTER: Duration = Duration::from_millis(500);
/// While the card is silent, the thread wakes and reads the markers this many times less often.
const SILENT_SLOWDOWN: u32 = 4;
/// The shortest wait while a direct reader may ask for an overflow check. Not every source's wait
/// can be interrupted, so the check may have to wait for it to end.
const SHORTEST_WAIT_FOR_READER: Duration = Duration::from_millis(1);
/// The shortest wait while device work is being polled.
const SHORTEST_WAIT_FOR_DEVICE: Duration = Duration::from_micros(20);
/// Buffers that come at least this far apart leave time to withdraw the queued copies between two of them.
const ROOMY_INTERVAL: Duration = Duration::from_millis(4);
/// With `engine_wait=auto`, the thread spins only on a computer with at least so many cores.
const CORES_FOR_SPINNING: usize = 4;

/// What the thread must attend to besides the card, while it waits for the card.
#[derive(Clone, Copy)]
pub struct OtherDuties {
    /// Work on the device is unfinished. Its end wakes nobody, so it must be polled.
    pub polls_device: bool,
    /// A direct reader has a buffer, and may ask for an overflow check at any moment.
    pub serves_direct_reader: bool,
}

/// The timing of one stream's acquisition thread.
pub struct PollTiming {
    wakeup: Arc<Wakeup>,
    /// The thread spins while buffers come closer together than this.
    spin_below: Duration,
    last_buffer: Duration,
    /// The time between the last two buffers.
    buffer_interval: Duration,
    /// `None` makes the next overflow check due at once.
    last_overflow_check: Option<Duration>,
    last_marker_read: Duration,
}

impl PollTiming {
    /// The longest wait while the card is not silent.
    pub const LONGEST_WAIT: Duration = OVERFLOW_CHECK_INTERVAL;

    /// The timing of a thread that sleeps or spins on `wakeup`.
    pub fn new(policy: WaitPolicy, wakeup: Arc<Wakeup>) -> PollTiming {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let spin_below = match policy {
            WaitPolicy::Spin => Duration::from_millis(200),
            WaitPolicy::Auto if cores >= CORES_FOR_SPINNING => Duration::from_millis(10),
            WaitPolicy::Auto | WaitPolicy::Sleep => Duration::ZERO,
        };
        PollTiming {
            wakeup,
            spin_below,
            last_buffer: Duration::ZERO,
            buffer_interval: Duration::ZERO,
            last_overflow_check: None,
            last_marker_read: Duration::ZERO,
        }
    }

    /// Notes that the card has been armed.
    pub fn note_armed(&mut self, now: Duration) {
        self.restart_timers(now);
    }

    /// Notes that a buffer has come.
    pub fn note_buffer(&mut self, now: Duration) {
        self.buffer_interval = self.since_last_buffer(now);
        self.restart_timers(now);
    }

    fn restart_timers(&mut self, now: Duration) {
        self.last_buffer = now;
        self.last_overflow_check = Some(now);
        self.last_marker_read = now;
    }

    /// Notes that the run has ended, and stops all spinning.
    pub fn end_run(&mut self) {
        self.wakeup.set_spin(false);
        self.buffer_interval = Duration::ZERO;
    }

    fn since_last_buffer(&self, now: Duration) -> Duration {
        now.saturating_sub(self.last_buffer)
    }

    /// Whether buffers have stayed away for much longer than they used to.
    pub fn card_is_silent(&self, now: Duration) -> bool {
        self.since_last_buffer(now) > SILENT_AFTER.max(self.buffer_interval * 4)
    }

    /// Whether the next buffer is unlikely to come within a few milliseconds: buffers have stopped
    /// coming, or they come far apart and one has just come.
    pub fn next_buffer_is_far(&self, now: Duration) -> bool {
        let waited = self.since_last_buffer(now);
        let has_just_come =
            self.buffer_interval >= ROOMY_INTERVAL && waited < self.buffer_interval / 4;
        has_just_come || waited >= Self::LONGEST_WAIT
    }

    /// Chooses between spinning and sleeping, and returns how long to wait for a notification.
    pub fn plan_wait(&self, now: Duration, duties: OtherDuties) -> Duration {
        let waited = self.since_last_buffer(now);
        let spins = self.buffer_interval.max(waited) < self.spin_below;
        self.wakeup.set_spin(spins);
        // The longer nothing has happened, the less a short delay matters.
        let in_proportion = waited / 16;
        if duties.polls_device {
            in_proportion.clamp(SHORTEST_WAIT_FOR_DEVICE, Self::LONGEST_WAIT)
        } else if self.card_is_silent(now) {
            Self::LONGEST_WAIT * SILENT_SLOWDOWN
        } else if duties.serves_direct_reader || spins {
            in_proportion.clamp(SHORTEST_WAIT_FOR_READER, Self::LONGEST_WAIT)
        } else {
            Self::LONGEST_WAIT
        }
    }

    /// Makes the next overflow check due at once.
    pub fn hasten_overflow_check(&mut self) {
        self.last_overflow_check = None;
    }

    /// Whether to check for an overflow now. If so, the interval begins again.
    pub fn overflow_check_is_due(&mut self, now: Duration) -> bool {
        let is_due = self
            .last_overflow_check
            .is_none_or(|last| now.saturating_sub(last) >= OVERFLOW_CHECK_INTERVAL);
        if is_due {
            self.last_overflow_check = Some(now);
        }
        is_due
    }

    /// Whether to read the marker words now. If so, the interval begins again.
    pub fn marker_read_is_due(&mut self, now: Duration) -> bool {
        let interval = if self.card_is_silent(now) {
            MARKER_READ_INTERVAL * SILENT_SLOWDOWN
        } else {
            MARKER_READ_INTERVAL
        };
        let is_due = now.saturating_sub(self.last_marker_read) >= interval;
        if is_due {
            self.last_marker_read = now;
        }
        is_due
    }
}

//! Measures how long something has made no progress.

use std::time::Duration;

/// Measures how long a count of progress has stayed the same.
///
/// A long gap between two looks counts only in part. A process that was suspended, or held in a debugger, therefore
/// does not report a stall when it goes on.
#[derive(Clone, Copy, Debug, Default)]
pub struct StallTimer {
    last_look: Option<Duration>,
    stalled: Duration,
    progress: u64,
}

impl StallTimer {
    /// The most that one gap between two looks counts for.
    const LONGEST_GAP: Duration = Duration::from_millis(250);
    const USUAL_INTERVAL: Duration = Duration::from_millis(100);

    /// How often to look, so that a stall of `timeout` is found in about that time.
    pub fn look_interval(timeout: Duration) -> Duration {
        Self::USUAL_INTERVAL.min(timeout / 4)
    }

    /// Takes a look, and gives how long `progress` has had this value. The gap since the last look counts for a quarter
    /// of `timeout` at most.
    pub fn stalled_for(&mut self, progress: u64, now: Duration, timeout: Duration) -> Duration {
        match self.last_look {
            Some(last_look) if progress == self.progress => {
                let longest_gap = Self::LONGEST_GAP.min(timeout / 4);
                self.stalled += now.saturating_sub(last_look).min(longest_gap);
            }
            _ => {
                self.progress = progress;
                self.stalled = Duration::ZERO;
            }
        }
        self.last_look = Some(now);
        self.stalled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspended_process_is_not_taken_for_a_stall() {
        for timeout in [100, 240, 10_000].map(Duration::from_millis) {
            let mut stall_timer = StallTimer::default();
            stall_timer.stalled_for(7, Duration::ZERO, timeout);
            let after_a_pause = stall_timer.stalled_for(7, Duration::from_secs(3600), timeout);
            assert!(!after_a_pause.is_zero() && after_a_pause <= timeout / 4);
            assert_eq!(
                stall_timer.stalled_for(8, Duration::from_secs(3601), timeout),
                Duration::ZERO
            );
        }
    }
}

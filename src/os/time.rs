//! The clock, and bounds on waiting.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// Nanoseconds on the monotonic clock.
#[cfg(unix)]
pub fn now_ns() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Nanoseconds on the monotonic clock, from its first use.
#[cfg(not(unix))]
pub fn now_ns() -> u64 {
    static ORIGIN: once_cell::sync::Lazy<Instant> = once_cell::sync::Lazy::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

/// Where an engine takes its time from. Tests step it by hand.
pub trait Clock: Send + Sync {
    /// The time since some fixed moment.
    fn now(&self) -> Duration;
}

/// The real clock.
pub struct Monotonic;

impl Clock for Monotonic {
    fn now(&self) -> Duration {
        Duration::from_nanos(now_ns())
    }
}

/// When a caller stops waiting.
#[derive(Clone, Copy, Debug)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    /// The caller waits for good.
    pub const NEVER: Deadline = Deadline(None);

    /// So long from now.
    pub fn after(wait: Duration) -> Deadline {
        Deadline(Instant::now().checked_add(wait))
    }

    /// A timeout of the C ABI: `u32::MAX` is never.
    pub fn from_ms(timeout_ms: u32) -> Deadline {
        if timeout_ms == u32::MAX {
            Deadline::NEVER
        } else {
            Deadline::after(Duration::from_millis(timeout_ms.into()))
        }
    }

    /// The time that is left.
    pub fn left(self) -> Duration {
        self.0.map_or(Duration::MAX, |at| {
            at.saturating_duration_since(Instant::now())
        })
    }

    /// Whether it has passed.
    pub fn passed(self) -> bool {
        self.left().is_zero()
    }
}

/// Measures how long something has not moved. Only time during which we were looking counts, so
/// a process that was suspended, or held in a debugger, does not wake up to a false alarm.
#[derive(Clone, Copy, Debug, Default)]
pub struct StallTimer {
    last_look: Option<Duration>,
    waited: Duration,
    progress: u64,
}

impl StallTimer {
    const LONGEST_LOOK: Duration = Duration::from_millis(250);
    const USUAL_LOOK: Duration = Duration::from_millis(100);

    /// How often to look, so that a stall of `bound` is found in about that time.
    pub fn look_interval(bound: Duration) -> Duration {
        Self::USUAL_LOOK.min(bound / 4)
    }

    /// How long `progress` has had this value. The time between two looks counts for a quarter of `bound` at most.
    pub fn stalled_for(&mut self, progress: u64, now: Duration, bound: Duration) -> Duration {
        let longest = Self::LONGEST_LOOK.min(bound / 4);
        match self.last_look.replace(now) {
            Some(last) if progress == self.progress => {
                self.waited += now.saturating_sub(last).min(longest)
            }
            _ => (self.progress, self.waited) = (progress, Duration::ZERO),
        }
        self.waited
    }
}

/// Shows that a thread lives. Whoever waits for that thread watches the count.
#[derive(Debug, Default)]
pub struct Heartbeat(AtomicU64);

impl Heartbeat {
    /// Says that the thread lives.
    pub fn beat(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    /// How often it has said so.
    pub fn count(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// Passes a little time between two polls of something that has been pending for `waited`.
pub fn back_off(waited: Duration) {
    // The shortest sleep is longer than most device work takes.
    if waited < Duration::from_micros(500) {
        std::thread::yield_now();
    } else {
        std::thread::sleep((waited / 16).min(Duration::from_millis(2)));
    }
}

/// Polls `done` until it holds, or until it has not for `bound`.
pub fn poll_until<E>(
    bound: Duration,
    mut done: impl FnMut() -> Result<bool, E>,
) -> Result<bool, E> {
    let mut stall_timer = StallTimer::default();
    while !done()? {
        let waited = stall_timer.stalled_for(0, Monotonic.now(), bound);
        if waited >= bound {
            return Ok(false);
        }
        back_off(waited);
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspended_process_is_not_taken_for_a_stall() {
        for bound in [100, 240, 10_000].map(Duration::from_millis) {
            let mut stall_timer = StallTimer::default();
            stall_timer.stalled_for(7, Duration::ZERO, bound);
            let after_a_pause = stall_timer.stalled_for(7, Duration::from_secs(3600), bound);
            assert!(!after_a_pause.is_zero() && after_a_pause <= bound / 4);
            assert_eq!(
                stall_timer.stalled_for(8, Duration::from_secs(3601), bound),
                Duration::ZERO
            );
        }
    }
}

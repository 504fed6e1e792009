//! The monotonic clock.

use std::time::Duration;

/// Nanoseconds on the monotonic clock.
#[cfg(unix)]
pub fn now_ns() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call writes one `timespec`, and `time` is one.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Nanoseconds on the monotonic clock, counted from the first call.
#[cfg(not(unix))]
pub fn now_ns() -> u64 {
    use std::time::Instant;

    static ORIGIN: once_cell::sync::Lazy<Instant> = once_cell::sync::Lazy::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

/// A source of time. Tests use one that they advance by hand.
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

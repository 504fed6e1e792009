//! Waits by polling, for things that offer no wait with a time limit.

use std::time::Duration;

use super::clock::{Clock, Monotonic};
use super::stall_timer::StallTimer;

/// For this long a wait only yields, because the shortest sleep is longer than most work on a device takes.
const YIELD_PHASE: Duration = Duration::from_micros(500);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);

/// Passes a little time between two polls of something that has been pending for `waited`.
pub fn back_off(waited: Duration) {
    if waited < YIELD_PHASE {
        std::thread::yield_now();
    } else {
        std::thread::sleep((waited / 16).min(LONGEST_SLEEP));
    }
}

/// Polls `done` until it gives true or an error, and passes that on. Gives false after the timeout.
pub fn poll_until<E>(
    timeout: Duration,
    mut done: impl FnMut() -> Result<bool, E>,
) -> Result<bool, E> {
    let mut stall_timer = StallTimer::default();
    while !done()? {
        let waited = stall_timer.stalled_for(0, Monotonic.now(), timeout);
        if waited >= timeout {
            return Ok(false);
        }
        back_off(waited);
    }
    Ok(true)
}

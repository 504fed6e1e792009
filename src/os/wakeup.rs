//! Wakes one thread that waits for news.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::lock::{Condvar, Mutex};

/// A ring is kept until it is heard, so none is missed.
#[derive(Default)]
pub struct Wakeup {
    rung: AtomicBool,
    spin: AtomicBool,
    /// Whether the thread is asleep. A notification is a system call, so it is made only then.
    sleeping: Mutex<bool>,
    sleeper: Condvar,
}

impl Wakeup {
    /// Ends the present wait, or the next.
    pub fn wake(&self) {
        self.rung.store(true, Ordering::Release);
        // Taking the lock keeps the notification from falling between the sleeper's check and its sleep.
        let sleeping = *self.sleeping.lock();
        if sleeping {
            self.sleeper.notify_all();
        }
    }

    /// Chooses between spinning and sleeping.
    pub fn set_spin(&self, spin: bool) {
        self.spin.store(spin, Ordering::Relaxed);
    }

    /// Whether waits spin at present.
    pub fn spins(&self) -> bool {
        self.spin.load(Ordering::Relaxed)
    }

    /// Returns after a ring or the timeout.
    pub fn wait(&self, timeout: Duration) {
        if self.spins() {
            let start = Instant::now();
            while !self.rung.load(Ordering::Relaxed) && start.elapsed() < timeout {
                std::hint::spin_loop();
            }
        } else if !timeout.is_zero() {
            let mut sleeping = self.sleeping.lock();
            *sleeping = true;
            sleeping = self
                .sleeper
                .wait_timeout_while(sleeping, timeout, |_| !self.rung.load(Ordering::Relaxed));
            *sleeping = false;
        }
        // A swap, so that whatever preceded a ring that is cleared here is visible afterwards.
        self.rung.swap(false, Ordering::Acquire);
    }
}

//! Wakes one thread that waits for news.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// A ring is kept until it is heard, so none is missed.
#[derive(Default)]
pub struct Bell {
    rung: AtomicBool,
    spin: AtomicBool,
    lock: Mutex<()>,
    sleeper: Condvar,
}

impl Bell {
    /// Ends the present wait, or the next.
    pub fn ring(&self) {
        self.rung.store(true, Ordering::Release);
        // Taking the lock keeps the notification from falling between the sleeper's check and its sleep.
        drop(self.lock.lock());
        self.sleeper.notify_one();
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
            self.sleeper.wait_while_for(&mut self.lock.lock(), |()| !self.rung.load(Ordering::Relaxed), timeout);
        }
        // A swap, so that whatever preceded a ring that is cleared here is visible afterwards.
        self.rung.swap(false, Ordering::Acquire);
    }
}

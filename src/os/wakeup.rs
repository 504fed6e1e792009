//! Lets any thread wake one waiting thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::lock::{Condvar, Mutex};

/// Wakes one thread. A wakeup stays pending until a wait has ended on it, so none is missed.
#[derive(Default)]
pub struct Wakeup {
    pending: AtomicBool,
    spin: AtomicBool,
    /// Whether the thread is asleep. A notification is a system call, so it is made only then.
    sleeping: Mutex<bool>,
    woken: Condvar,
}

impl Wakeup {
    /// Ends the present wait, or the next one if the thread is not waiting.
    pub fn wake(&self) {
        self.pending.store(true, Ordering::Release);
        // Taking the lock keeps the notification from falling between the thread's check and its sleep.
        let sleeping = *self.sleeping.lock();
        if sleeping {
            self.woken.notify_all();
        }
    }

    /// Chooses whether waits spin or sleep.
    pub fn set_spin(&self, spin: bool) {
        self.spin.store(spin, Ordering::Relaxed);
    }

    /// Whether waits spin at present.
    pub fn spins(&self) -> bool {
        self.spin.load(Ordering::Relaxed)
    }

    /// Waits for a wakeup or the timeout.
    pub fn wait(&self, timeout: Duration) {
        if self.spins() {
            self.wait_spinning(timeout);
        } else if !timeout.is_zero() {
            self.wait_sleeping(timeout);
        }
        // This is a swap and not a store, so that what another thread did before a wakeup that is cleared here is
        // visible afterwards.
        self.pending.swap(false, Ordering::Acquire);
    }

    fn is_pending(&self) -> bool {
        self.pending.load(Ordering::Relaxed)
    }

    fn wait_spinning(&self, timeout: Duration) {
        let start = Instant::now();
        while !self.is_pending() && start.elapsed() < timeout {
            std::hint::spin_loop();
        }
    }

    fn wait_sleeping(&self, timeout: Duration) {
        let mut sleeping = self.sleeping.lock();
        *sleeping = true;
        sleeping = self
            .woken
            .wait_timeout_while(sleeping, timeout, |_| !self.is_pending());
        *sleeping = false;
    }
}

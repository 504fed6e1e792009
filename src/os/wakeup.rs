//! Lets any thread wake one waiting thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::lock::{Condvar, Mutex};
#[cfg(windows)]
use super::{deadline::Deadline, timed_event::TimedEvent};

/// Wakes one thread. A wakeup stays pending until a wait has ended on it, so none is missed.
pub struct Wakeup {
    pending: AtomicBool,
    spin: AtomicBool,
    /// Whether the thread is asleep. A notification is a system call, so it is made only then.
    sleeping: Mutex<bool>,
    woken: Condvar,
    /// Takes the place of `woken`, whose timeouts are too coarse on Windows.
    #[cfg(windows)]
    event: Option<TimedEvent>,
}

impl Default for Wakeup {
    fn default() -> Wakeup {
        Wakeup {
            pending: AtomicBool::new(false),
            spin: AtomicBool::new(false),
            sleeping: Mutex::new(false),
            woken: Condvar::default(),
            #[cfg(windows)]
            event: TimedEvent::new(),
        }
    }
}

impl Wakeup {
    /// Ends the present wait, or the next one if the thread is not waiting.
    pub fn wake(&self) {
        self.pending.store(true, Ordering::Release);
        // Taking the lock keeps the notification from falling between the thread's check and its sleep.
        let sleeping = *self.sleeping.lock();
        if sleeping {
            self.end_sleep();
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

    fn end_sleep(&self) {
        #[cfg(windows)]
        if let Some(event) = &self.event {
            return event.set();
        }
        self.woken.notify_all();
    }

    fn wait_sleeping(&self, timeout: Duration) {
        #[cfg(windows)]
        if let Some(event) = &self.event {
            return self.wait_for_event(event, timeout);
        }
        let mut sleeping = self.sleeping.lock();
        *sleeping = true;
        sleeping = self
            .woken
            .wait_timeout_while(sleeping, timeout, |_| !self.is_pending());
        *sleeping = false;
    }

    #[cfg(windows)]
    fn wait_for_event(&self, event: &TimedEvent, timeout: Duration) {
        let deadline = Deadline::after(timeout);
        *self.sleeping.lock() = true;
        // The event may still be set from a wakeup that came as an earlier wait timed out.
        while !self.is_pending() && !deadline.passed() {
            event.wait(deadline.left());
        }
        *self.sleeping.lock() = false;
    }
}

//! Lets one thread see that another is still running.

use std::sync::atomic::{AtomicU64, Ordering};

/// A count that a thread raises while it runs. A thread cannot report its own hang, so those who wait for it watch this.
#[derive(Debug, Default)]
pub struct Heartbeat(AtomicU64);

impl Heartbeat {
    /// Raises the count.
    pub fn beat(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    /// The number of beats so far.
    pub fn count(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

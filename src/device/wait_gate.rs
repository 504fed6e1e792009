//! Keeps waits for words apart from the driver calls that would block behind them.
//!
//! While a queue waits for a word, CUDA blocks every call that loads or unloads a kernel, or frees memory, in that
//! context. The word may never come. So whoever queues waits holds a [`WaitPermit`], and gives it up when another
//! thread asks for [`NoWaits`].

use std::sync::Arc;

use crate::os::Mutex;

#[derive(Default)]
struct Counts {
    /// The permits that exist.
    permits: usize,
    /// The requests that the device be free of waits.
    requests: usize,
}

/// The gate of one device.
#[derive(Default)]
pub(super) struct WaitGate {
    counts: Arc<Mutex<Counts>>,
}

impl WaitGate {
    /// Gives a permit, unless a thread needs the device to be free of waits.
    pub fn permit(&self) -> Option<WaitPermit> {
        let mut counts = self.counts.lock();
        if counts.requests > 0 {
            return None;
        }
        counts.permits += 1;
        Some(WaitPermit {
            counts: self.counts.clone(),
        })
    }

    /// Asks for all permits to be given up. No new one is given while the result lives.
    pub fn request_no_waits(&self) -> NoWaits<'_> {
        self.counts.lock().requests += 1;
        NoWaits {
            counts: &self.counts,
        }
    }
}

/// The right to have waits pending on a device. Drop it only when they have all ended.
pub struct WaitPermit {
    counts: Arc<Mutex<Counts>>,
}

impl WaitPermit {
    /// Whether another thread is waiting for this permit to be dropped.
    pub fn is_recalled(&self) -> bool {
        self.counts.lock().requests > 0
    }
}

impl Drop for WaitPermit {
    fn drop(&mut self) {
        self.counts.lock().permits -= 1;
    }
}

/// A request that the device be free of waits.
pub struct NoWaits<'a> {
    counts: &'a Mutex<Counts>,
}

impl NoWaits<'_> {
    /// Whether the device is free of waits. It then stays so while this lives.
    pub fn is_granted(&self) -> bool {
        self.counts.lock().permits == 0
    }
}

impl Drop for NoWaits<'_> {
    fn drop(&mut self) {
        self.counts.lock().requests -= 1;
    }
}

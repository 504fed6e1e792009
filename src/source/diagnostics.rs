//! What a stream tells the application about things that are no errors.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::log::log;
use crate::os::Mutex;

/// The card emulator has kept its rate if it was never further behind than this.
const TOLERATED_LAG_MS: u64 = 250;
/// Nothing more is appended to a warning that has this many bytes.
const LONGEST_WARNING: usize = 600;

/// A stream's latest warning, and how well the card emulator keeps its rate.
#[derive(Default)]
pub struct Diagnostics {
    warning: Mutex<String>,
    behind_ms: AtomicU64,
}

impl Diagnostics {
    /// The latest warning, or empty text if there is none.
    pub fn warning(&self) -> String {
        self.warning.lock().clone()
    }

    /// Logs a warning, and keeps it in place of the last one.
    pub fn warn(&self, text: String) {
        log!(Warning, "{text}");
        *self.warning.lock() = text;
    }

    /// Logs a warning, and appends it to the one that is kept. Opening a stream may give several.
    pub fn add_warning(&self, text: String) {
        log!(Warning, "{text}");
        let mut warning = self.warning.lock();
        if warning.is_empty() {
            *warning = text;
        } else if warning.len() < LONGEST_WARNING {
            *warning += &format!(". Also: {text}");
        }
    }

    /// The most that the card emulator has been behind its rate in this run, in milliseconds.
    pub fn behind_ms(&self) -> u64 {
        self.behind_ms.load(Ordering::Relaxed)
    }

    /// Whether the card emulator has stayed within 250 ms of its rate in this run.
    pub fn rate_kept(&self) -> bool {
        self.behind_ms() <= TOLERATED_LAG_MS
    }

    /// Records how far the card emulator is behind its rate now.
    pub(super) fn record_lag(&self, lag: Duration) {
        self.behind_ms
            .fetch_max(lag.as_millis() as u64, Ordering::Relaxed);
    }

    /// Forgets the last run's lag. If that run did not keep its rate, the warning is cleared too.
    pub(super) fn reset_lag(&self) {
        if !self.rate_kept() {
            self.warning.lock().clear();
        }
        self.behind_ms.store(0, Ordering::Relaxed);
    }
}

//! The card model's clock: it spreads each buffer's writes over its period.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::source::Diagnostics;

/// The least share of its period that a buffer takes while the model catches up. A card never bursts.
const CATCH_UP: f64 = 0.8;

pub struct Pacer {
    rate: f64,
    /// Zero if there is no rate to keep.
    period: Duration,
    bytes: usize,
    /// When the present buffer began, and when it should end.
    began: Duration,
    ideal_end: Duration,
    diagnostics: Arc<Diagnostics>,
}

impl Pacer {
    pub fn new(rate: f64, bytes: usize, diagnostics: Arc<Diagnostics>) -> Pacer {
        let period = if rate.is_normal() {
            Duration::from_secs_f64((bytes as f64 / rate).max(1e-9))
        } else {
            Duration::ZERO
        };
        Pacer {
            rate,
            period,
            bytes,
            began: Duration::ZERO,
            ideal_end: Duration::ZERO,
            diagnostics,
        }
    }

    pub fn rewind(&mut self) {
        if !self.diagnostics.rate_kept() {
            self.diagnostics.warning.lock().clear();
        }
        self.diagnostics.behind_ms.store(0, Ordering::Relaxed);
    }

    pub fn start(&mut self, now: Duration) {
        (self.began, self.ideal_end) = (now, now + self.period);
    }

    /// The most bytes to write at once. Without a rate, the link itself spreads them.
    pub fn piece(&self) -> usize {
        let pieces = if self.period.is_zero() {
            1
        } else {
            (self.period.as_micros() as usize / 100).clamp(2, 8)
        };
        self.bytes
            .div_ceil(pieces)
            .next_multiple_of(if self.bytes > 4096 { 256 } else { 2 })
    }

    /// When to write what follows the first `written` bytes: a piece, or the marker.
    pub fn due(&self, written: usize) -> Duration {
        let span = self
            .ideal_end
            .saturating_sub(self.began)
            .clamp(self.period.mul_f64(CATCH_UP), self.period);
        self.began + span.mul_f64(written as f64 / self.bytes as f64)
    }

    /// A marker was written.
    pub fn complete(&mut self, now: Duration) {
        let behind = now.saturating_sub(self.ideal_end);
        if !self.period.is_zero() {
            let kept = self.diagnostics.rate_kept();
            self.diagnostics
                .behind_ms
                .fetch_max(behind.as_millis() as u64, Ordering::Relaxed);
            if kept && !self.diagnostics.rate_kept() {
                let rate = self.rate;
                self.diagnostics.warn(format!(
                    "the source cannot keep its rate of {rate:.3e} bytes a second; lower rate, or use larger buffers"
                ));
            }
        }
        (self.began, self.ideal_end) = (now, self.ideal_end + self.period);
    }
}

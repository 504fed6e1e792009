//! Keeps the card emulator to its rate, by spreading each buffer's writes over the buffer's period.

use std::sync::Arc;
use std::time::Duration;

use crate::settings::SourceRate;
use crate::source::diagnostics::Diagnostics;

/// The least share of its period that a buffer takes while the emulator catches up. A real card never bursts.
const CATCH_UP_SHARE: f64 = 0.8;
/// A buffer is cut into pieces of about this many microseconds, within the next two limits.
const PIECE_MICROS: usize = 100;
const MIN_PIECES: usize = 2;
const MAX_PIECES: usize = 8;

/// Says when each write is due. Times are those of the clock that steps the card.
pub struct Pacer {
    /// Bytes a second, or `None` if there is no rate to keep.
    rate: Option<f64>,
    /// The time that one buffer takes. It is zero if there is no rate to keep.
    period: Duration,
    buffer_bytes: usize,
    /// When the current buffer began.
    began: Duration,
    /// When the current buffer would end if the emulator had never been late.
    ideal_end: Duration,
    diagnostics: Arc<Diagnostics>,
}

impl Pacer {
    /// A pacer for buffers of `buffer_bytes`, which reports its lag to `diagnostics`.
    pub fn new(rate: SourceRate, buffer_bytes: usize, diagnostics: Arc<Diagnostics>) -> Pacer {
        let rate = match rate {
            SourceRate::BytesPerSecond(rate) => Some(rate),
            SourceRate::WaitForReaders | SourceRate::Max => None,
        };
        let period = match rate {
            Some(rate) => Duration::from_secs_f64((buffer_bytes as f64 / rate).max(1e-9)),
            None => Duration::ZERO,
        };
        Pacer {
            rate,
            period,
            buffer_bytes,
            began: Duration::ZERO,
            ideal_end: Duration::ZERO,
            diagnostics,
        }
    }

    /// Begins a run.
    pub fn rewind(&mut self) {
        self.diagnostics.reset_lag();
    }

    /// Begins an epoch's first buffer.
    pub fn start(&mut self, now: Duration) {
        self.began = now;
        self.ideal_end = now + self.period;
    }

    /// The most bytes to write at once. Without a rate that is a whole buffer, which the link itself spreads out.
    pub fn max_piece_bytes(&self) -> usize {
        let pieces = match self.rate {
            Some(_) => {
                (self.period.as_micros() as usize / PIECE_MICROS).clamp(MIN_PIECES, MAX_PIECES)
            }
            None => 1,
        };
        let alignment = if self.buffer_bytes > 4096 { 256 } else { 2 };
        self.buffer_bytes
            .div_ceil(pieces)
            .next_multiple_of(alignment)
    }

    /// When to write what follows the buffer's first `written` bytes, which is a piece or the marker.
    pub fn due(&self, written: usize) -> Duration {
        let shortest = self.period.mul_f64(CATCH_UP_SHARE);
        let available = self.ideal_end.saturating_sub(self.began);
        let duration = available.clamp(shortest, self.period);
        self.began + duration.mul_f64(written as f64 / self.buffer_bytes as f64)
    }

    /// Ends the current buffer and begins the next. Warns the first time that a run falls too far behind.
    pub fn complete_buffer(&mut self, now: Duration) {
        if let Some(rate) = self.rate {
            let was_kept = self.diagnostics.rate_kept();
            self.diagnostics
                .record_lag(now.saturating_sub(self.ideal_end));
            if was_kept && !self.diagnostics.rate_kept() {
                self.diagnostics.warn(format!(
                    "the source cannot keep its rate of {rate:.3e} bytes a second; lower rate, or use larger buffers"
                ));
            }
        }
        self.began = now;
        self.ideal_end += self.period;
    }
}

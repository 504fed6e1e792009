//! `MemoryProbe`: marks and reads the device memory that a card writes to.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use gpustream::internal::{Device, Op, Pinned, Priority, Queue, Result, Span};

use super::trial_settings::GEOMETRY;

/// The word that memory is marked with, so that the card's writes show.
///
/// No test pattern has these two samples side by side, and no flag or early marker has this value.
pub const UNTOUCHED: u32 = 0x5a3c_a5c3;

/// How long a trial waits for something that the card should do at once.
pub const CARD_TIMEOUT: Duration = Duration::from_secs(3);

/// The card counts as quiet when it has written nothing for this long.
pub const QUIET: Duration = Duration::from_millis(300);
/// How long a stopped card is watched at most.
const MAX_QUIET_WAIT: Duration = Duration::from_secs(10);

/// A queue and host memory, for spans of up to a trial's buffer in size.
pub struct MemoryProbe {
    device: Arc<Device>,
    queue: Queue,
    download: Pinned,
}

impl MemoryProbe {
    pub fn new(device: &Arc<Device>) -> Result<MemoryProbe> {
        Ok(MemoryProbe {
            device: device.clone(),
            queue: device.queue(Priority::Urgent)?,
            download: device.pinned(GEOMETRY.bytes())?,
        })
    }

    /// Fills each of the `spans` with `word`.
    pub fn fill(&self, spans: &[Span], word: u32) -> Result<()> {
        let fills: Vec<Op> = spans.iter().map(|&span| Op::Fill(span, word)).collect();
        self.queue.submit(&fills)?.wait()
    }

    /// Reads a span as words.
    pub fn read(&self, from: Span) -> Result<Vec<u32>> {
        let count = from.bytes() / size_of::<u32>();
        self.device.flush_peer_writes()?;
        let download = Op::Download(self.download.word_span(0, count), from);
        self.queue.submit(&[download])?.wait()?;
        let words = &self.download.words()[..count];
        Ok(words
            .iter()
            .map(|word| word.load(Ordering::Relaxed))
            .collect())
    }

    /// Watches the `spans` of a card that has just been stopped until it is quiet. Returns how long it went on writing.
    pub fn wait_until_quiet(&self, spans: &[Span]) -> Result<Duration> {
        let stopped_at = Instant::now();
        let mut last_write = Duration::ZERO;
        self.fill(spans, UNTOUCHED)?;
        while stopped_at.elapsed() < (last_write + QUIET).min(MAX_QUIET_WAIT) {
            if self.any_is_written(spans)? {
                last_write = stopped_at.elapsed();
                self.fill(spans, UNTOUCHED)?;
            }
        }
        Ok(last_write)
    }

    /// Whether the card has written to any of the `spans` since they were marked.
    fn any_is_written(&self, spans: &[Span]) -> Result<bool> {
        for &span in spans {
            if self.read(span)?.iter().any(|&word| word != UNTOUCHED) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Polls the card's overflow flag until it is set. Returns false if that does not happen in time.
pub fn wait_for_overflow(mut overflowed: impl FnMut() -> Result<bool>) -> Result<bool> {
    let began = Instant::now();
    while began.elapsed() < CARD_TIMEOUT {
        std::thread::sleep(Duration::from_millis(5));
        if overflowed()? {
            return Ok(true);
        }
    }
    Ok(false)
}

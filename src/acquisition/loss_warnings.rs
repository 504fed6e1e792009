//! Logs why buffers are being lost, without flooding the log.

use crate::log::{Throttle, log};
use crate::ring::LossCause;

/// Logs the first loss of each series with one cause, and each cause only every so often.
pub struct LossWarnings {
    /// Whether the buffers are in host memory, where no GPU can be the reason for lateness.
    on_host: bool,
    /// The cause of the present series of losses.
    present_cause: Option<LossCause>,
    throttles: [Throttle; LossCause::COUNT],
}

impl LossWarnings {
    /// A log for a run that has lost nothing yet.
    pub fn new(on_host: bool) -> LossWarnings {
        LossWarnings {
            on_host,
            present_cause: None,
            throttles: Default::default(),
        }
    }

    /// Notes that buffers from the sequence number `first` on are lost.
    pub fn note_loss(&mut self, first: u64, cause: LossCause) {
        if self.present_cause == Some(cause) {
            return;
        }
        self.present_cause = Some(cause);
        if self.throttles[cause as usize].allows() {
            let why = self.explain(cause);
            log!(
                Warning,
                "buffers are lost from {first} on: {why}. The counters have all losses, which are logged every 10 s at most"
            );
        }
    }

    /// Notes a buffer that is not lost, which ends a series of losses.
    pub fn note_intact_buffer(&mut self) {
        self.present_cause = None;
    }

    fn explain(&self, cause: LossCause) -> &'static str {
        match cause {
            LossCause::RingFull | LossCause::Skipped => {
                "the ring is full; release buffers sooner, or raise ring_buffers"
            }
            LossCause::Overflow => "the card overflowed",
            LossCause::Late if self.on_host => {
                "the engine was late; use larger buffers or a lower rate, and leave it a free core"
            }
            LossCause::Late => {
                "the engine was late; use larger buffers, keep allocations and long kernels off the GPU, and on CUDA use \
                 engine_mode=ahead with a ring that outlasts the delay"
            }
            LossCause::Processing => {
                "the stages are too slow for the rate; `gpustream bench --kernels` shows which, and what rate they keep up with"
            }
            LossCause::Device => "the stream failed",
            LossCause::Recorded => "they are missing from the recording",
        }
    }
}

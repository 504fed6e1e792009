//! Applies the rules to a buffer that the application has read in the card's own slot.
//!
//! In direct delivery the card may overwrite a buffer while it is being read. So after the reads,
//! the reader takes a snapshot, and then has the acquisition thread check for an overflow. The
//! snapshot before the reads was checked by the acquisition thread, before it offered the buffer.

use super::resources_used_by_calls::Resources;
use crate::error::Result;
use crate::os::Deadline;
use crate::protocol::{Rules, Verdict};
use crate::ring::{BufferMetadata, CheckProgress, Delivery, Phase, Shared, SharedState};

/// What the snapshot after the application's reads has shown.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SnapshotResult {
    Passed,
    Failed,
    /// The marker words cannot be used, so notifications decide.
    NotTaken,
}

/// A verdict that waits for its overflow check.
pub struct PendingVerdict {
    buffer: BufferMetadata,
    snapshot: SnapshotResult,
    /// The number of the request for an overflow check.
    request: u64,
}

impl PendingVerdict {
    /// Takes the snapshot that follows the application's reads, and then asks for an overflow check.
    pub fn request(
        delivery: &Delivery,
        resources: &Resources,
        shared: &Shared,
        rules: &Rules,
    ) -> Result<PendingVerdict> {
        let buffer = delivery.metadata;
        let snapshot = match resources.memory().slots(delivery.entry) {
            // Another thread has released the buffer, and the card has been restarted since.
            None => SnapshotResult::Failed,
            Some(_) if buffer.judged_by_notifications => SnapshotResult::NotTaken,
            Some(slots) => {
                let words = resources.readback().snapshot(&slots)?;
                if (rules.snapshot_passes)(buffer.slot_marker, &[words]) {
                    SnapshotResult::Passed
                } else {
                    SnapshotResult::Failed
                }
            }
        };
        let request = shared.lock().overflow_check.request();
        Ok(PendingVerdict {
            buffer,
            snapshot,
            request,
        })
    }

    /// The verdict, once there is one.
    pub fn poll(&self, state: &SharedState) -> Option<Verdict> {
        if self.snapshot == SnapshotResult::Failed {
            return Some(Verdict::Torn);
        }
        match state
            .overflow_check
            .progress(self.request, self.buffer.generation)
        {
            CheckProgress::Invalidated => Some(Verdict::Torn),
            CheckProgress::Pending if state.stream.phase() == Phase::Ended => Some(Verdict::Torn),
            CheckProgress::Pending => None,
            CheckProgress::Clean { first_unknown } => {
                // Once the card has completed the next buffer, it overwrites this one.
                let next_is_complete = first_unknown > self.buffer.sequence + 1;
                if self.snapshot == SnapshotResult::NotTaken && next_is_complete {
                    Some(Verdict::Torn)
                } else {
                    Some(Verdict::Intact)
                }
            }
        }
    }

    /// Waits for the verdict. If no check comes in time, the buffer is torn.
    pub fn wait(&self, shared: &Shared) -> Verdict {
        shared.wakeup().wake();
        let verdict = shared.wait(Deadline::after(shared.timeout()), |state| self.poll(state));
        verdict.unwrap_or(Verdict::Torn)
    }
}

//! Applies the rules to a buffer that the application has read in the card's own slot.
//!
//! In direct delivery the card may overwrite a buffer while it is being read. So after the reads,
//! the reader takes a snapshot, and then has the acquisition thread check for an overflow.

use super::resources::Resources;
use crate::error::Result;
use crate::os::Deadline;
use crate::protocol::{Rules, Verdict};
use crate::ring::{BufferMetadata, CheckProgress, Delivery, Phase, Shared, SharedState};

/// A verdict that waits for its overflow check.
pub struct PendingVerdict {
    buffer: BufferMetadata,
    /// The result of the snapshot rule. Without snapshots it is true, and notifications decide.
    undisturbed: bool,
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
        let undisturbed = match resources.memory().slots(delivery.entry) {
            None => false,
            Some(_) if buffer.judged_by_notifications => true,
            Some(slots) => {
                let snapshot = resources.readback().snapshot(&slots)?;
                (rules.snapshot_passes)(buffer.slot_marker, &[snapshot])
            }
        };
        let request = shared.lock().overflow_check.request();
        Ok(PendingVerdict {
            buffer,
            undisturbed,
            request,
        })
    }

    /// The verdict, once there is one.
    pub fn poll(&self, state: &SharedState) -> Option<Verdict> {
        if !self.undisturbed {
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
                if self.buffer.judged_by_notifications && next_is_complete {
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

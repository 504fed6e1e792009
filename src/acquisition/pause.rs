//! What the acquisition thread does between two steps.

use std::time::Duration;

use super::health_status_updates::HealthReporter;
use crate::device::Device;
use crate::error::Result;
use crate::os::StallTimer;
use crate::ring::Health;

/// Work on the device that takes longer than this shows in the stream's health.
pub const SLOW_DEVICE: Duration = Duration::from_millis(250);

/// What the acquisition thread should do before its next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Go on at once.
    None,
    /// Give the device a moment. Its work has been unfinished for this long.
    ForDevice(Duration),
    /// Sleep until the thread is woken, for this long at most.
    UntilWoken(Duration),
}

impl Pause {
    /// The pause for work on the slots that is unfinished at the time `now`, and whose wait `stall_timer` measures.
    /// It is an error if the wait has exceeded the device's timeout.
    pub(super) fn for_unfinished_work(
        stall_timer: &mut StallTimer,
        now: Duration,
        device: &Device,
        health: &mut HealthReporter,
    ) -> Result<Pause> {
        let waited = stall_timer.stalled_for(0, now, device.timeout());
        if waited > SLOW_DEVICE {
            health.report(Health::DeviceSilent);
        }
        if waited > device.timeout() {
            return Err(device.timeout_error());
        }
        Ok(Pause::ForDevice(waited))
    }
}

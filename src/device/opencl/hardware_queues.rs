//! Counts the queues that this process holds on each device, so that none shares a hardware queue with a signal wait.
//!
//! AMD's runtime gives a new queue a hardware queue of its own while the device has fewer than `GPU_MAX_HW_QUEUES`.
//! After that, queues share. A pending DirectGMA signal wait holds up every queue that shares its hardware queue.
//! So while a device has a queue for such waits, the count of all its queues must stay within that limit.
//!
//! The application's own queues cannot be counted. `probe.rs` finds out whether they have done harm.

use std::sync::OnceLock;

use crate::device::info::Info;
use crate::error::{Error, Result, error};
use crate::os::Mutex;

/// The environment variable that tells AMD's runtime how many hardware queues a device may have.
pub const HARDWARE_QUEUES_VARIABLE: &str = "GPU_MAX_HW_QUEUES";

/// The runtime's limit if the variable is not set.
const DEFAULT_LIMIT: usize = 4;

/// What a queue is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueuePurpose {
    /// Copies, fills and kernels.
    Work,
    /// DirectGMA's signal waits, which may never pass.
    SignalWaits,
}

/// One queue that the process holds.
#[derive(Clone, Copy, PartialEq, Eq)]
struct HeldQueue {
    /// The `cl_device_id`.
    device: u64,
    purpose: QueuePurpose,
}

static HELD_QUEUES: Mutex<Vec<HeldQueue>> = Mutex::new(Vec::new());

/// How many hardware queues a device may have. The runtime reads the variable only once, and so does this.
fn limit() -> usize {
    static LIMIT: OnceLock<usize> = OnceLock::new();
    *LIMIT.get_or_init(|| {
        let text = std::env::var(HARDWARE_QUEUES_VARIABLE).unwrap_or_default();
        text.trim().parse().unwrap_or(DEFAULT_LIMIT)
    })
}

fn count(held: &[HeldQueue], device: u64, purpose: QueuePurpose) -> usize {
    let wanted = HeldQueue { device, purpose };
    held.iter().filter(|&&queue| queue == wanted).count()
}

/// Whether the process holds a queue for signal waits on the device, be it in use or parked.
pub fn has_signal_queues(device: &Info) -> bool {
    count(&HELD_QUEUES.lock(), device.id, QueuePurpose::SignalWaits) > 0
}

/// The right to hold one queue. Drop it only after the queue has been released.
pub struct QueuePermit {
    queue: HeldQueue,
}

impl QueuePermit {
    /// Counts one more queue, unless that could make a signal wait share its hardware queue.
    pub fn new(device: &Info, purpose: QueuePurpose) -> Result<QueuePermit> {
        let limit = limit();
        let mut held = HELD_QUEUES.lock();
        let for_waits = count(&held, device.id, QueuePurpose::SignalWaits);
        let for_work = count(&held, device.id, QueuePurpose::Work);
        let would_share = for_waits + for_work >= limit;
        let involves_waits = for_waits > 0 || purpose == QueuePurpose::SignalWaits;
        if would_share && involves_waits {
            return Err(none_left(device, for_waits, for_work));
        }
        let queue = HeldQueue {
            device: device.id,
            purpose,
        };
        held.push(queue);
        Ok(QueuePermit { queue })
    }
}

impl Drop for QueuePermit {
    fn drop(&mut self) {
        let mut held = HELD_QUEUES.lock();
        if let Some(position) = held.iter().position(|&queue| queue == self.queue) {
            held.swap_remove(position);
        }
    }
}

fn none_left(device: &Info, for_waits: usize, for_work: usize) -> Error {
    error!(
        Limit,
        "{} has no hardware queue left: AMD's driver allows {}, and this process holds {for_waits} for DirectGMA waits \
         and {for_work} for the work of its open streams. A wait needs one to itself and cannot be cancelled, so each \
         start or restart of the card uses one up; restart the program, and either set adq7_directgma=words or \
         adq_route=host, or raise {HARDWARE_QUEUES_VARIABLE} before it starts",
        device.name,
        limit()
    )
}

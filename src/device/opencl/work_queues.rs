//! The queues on which an open OpenCL device does its work.

use std::sync::OnceLock;
use std::time::Duration;

use super::hardware_queues::QueuePurpose;
use super::owned_queue::OwnedQueue;
use crate::device::backend::Priority;
use crate::device::handle::QueueHandle;
use crate::device::info::Info;
use crate::error::Result;
use crate::os::Mutex;

/// The queues of one open device.
pub enum WorkQueues {
    /// Each user has a queue of its own. OpenCL 1.2 has no priorities, so they are all alike.
    Separate(Mutex<Vec<OwnedQueue>>),
    /// All users of one priority share a queue, which is made for the first of them. This leaves as many hardware queues
    /// as possible for DirectGMA's signal waits.
    Shared {
        urgent: OnceLock<OwnedQueue>,
        normal: OnceLock<OwnedQueue>,
    },
}

impl WorkQueues {
    /// Each user will have a queue of its own.
    pub fn separate() -> WorkQueues {
        WorkQueues::Separate(Mutex::default())
    }

    /// All users of one priority will share a queue.
    pub fn shared() -> WorkQueues {
        WorkQueues::Shared {
            urgent: OnceLock::new(),
            normal: OnceLock::new(),
        }
    }

    /// Gives a queue for one more user.
    pub fn take(
        &self,
        device: &Info,
        priority: Priority,
        timeout: Duration,
    ) -> Result<QueueHandle> {
        let make_queue = || OwnedQueue::new(device, QueuePurpose::Work, timeout);
        match self {
            WorkQueues::Separate(queues) => {
                let queue = make_queue()?;
                let handle = queue.handle();
                queues.lock().push(queue);
                Ok(handle)
            }
            WorkQueues::Shared { urgent, normal } => {
                let shared = match priority {
                    Priority::Urgent => urgent,
                    Priority::Normal => normal,
                };
                if let Some(queue) = shared.get() {
                    return Ok(queue.handle());
                }
                let queue = make_queue()?;
                Ok(shared.get_or_init(|| queue).handle())
            }
        }
    }

    /// Takes back what `take` gave. A shared queue stays until the device is closed.
    pub fn give_back(&self, handle: QueueHandle) {
        let WorkQueues::Separate(queues) = self else {
            return;
        };
        let mut queues = queues.lock();
        let position = queues.iter().position(|queue| queue.handle() == handle);
        let queue = position.map(|position| queues.swap_remove(position));
        // The driver is not called under the lock.
        drop(queues);
        drop(queue);
    }

    /// The shared queues that have been made so far.
    pub fn shared_handles(&self) -> Vec<QueueHandle> {
        let WorkQueues::Shared { urgent, normal } = self else {
            return Vec::new();
        };
        let made = [urgent.get(), normal.get()].into_iter().flatten();
        made.map(OwnedQueue::handle).collect()
    }
}

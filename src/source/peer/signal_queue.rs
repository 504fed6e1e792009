//! An OpenCL queue for DirectGMA's marker waits.
//!
//! Such a wait cannot be cancelled, and releasing its queue could block. A queue that is dropped with a wait pending
//! is therefore parked: the process keeps it, and its hardware queue, until the wait has passed, which may be never.

use std::ptr::null;
use std::time::Instant;

use cl3::command_queue;

use super::resident::{ClPointer, extension_function};
use crate::device::Device;
use crate::device::opencl::{OwnedQueue, QueuePurpose, event_finished, failed, release_event};
use crate::error::Result;
use crate::os::Mutex;
use crate::protocol::Marker;
use crate::source::slots::Slots;

/// `clEnqueueWaitSignalAMD`.
pub type WaitSignal = unsafe extern "C" fn(
    queue: ClPointer,
    buffer: ClPointer,
    value: u32,
    wait_count: u32,
    wait_list: *const ClPointer,
    event: *mut u64,
) -> i32;

/// Looks up `clEnqueueWaitSignalAMD`.
pub fn find_wait_signal(device: &Device) -> Result<WaitSignal> {
    // SAFETY: `WaitSignal` is the signature in the extension's specification.
    unsafe { extension_function(device, c"clEnqueueWaitSignalAMD") }
}

/// A queue whose wait may never pass.
struct ParkedQueue {
    _queue: OwnedQueue,
    event: u64,
}

static PARKED: Mutex<Vec<ParkedQueue>> = Mutex::new(Vec::new());

/// Releases the parked queues whose waits have passed, and gives the number that stay parked.
pub fn sweep_parked() -> usize {
    // The list is taken out, so that the driver is not called under the lock.
    let mut queues = std::mem::take(&mut *PARKED.lock());
    for passed in queues.extract_if(.., |parked| event_finished(parked.event) == Ok(true)) {
        release_event(passed.event);
    }
    let mut parked = PARKED.lock();
    parked.append(&mut queues);
    parked.len()
}

/// A wait that has been submitted.
#[derive(Clone, Copy)]
pub struct PendingWait {
    /// The event that finishes when the marker has been written.
    pub event: u64,
    /// When the wait was submitted.
    pub submitted_at: Instant,
}

/// Waits for one marker after another. At most one wait is pending at a time.
pub struct SignalQueue {
    /// It is `None` only once the queue has been parked.
    queue: Option<OwnedQueue>,
    wait_signal: WaitSignal,
    next_marker: Marker,
    /// The wait for `next_marker`, once it has been submitted.
    pending: Option<PendingWait>,
}

impl SignalQueue {
    /// Makes a queue whose first wait will be for `first_marker`.
    pub fn new(
        device: &Device,
        wait_signal: WaitSignal,
        first_marker: Marker,
    ) -> Result<SignalQueue> {
        let queue = OwnedQueue::new(device.info(), QueuePurpose::SignalWaits, device.timeout())?;
        Ok(SignalQueue {
            queue: Some(queue),
            wait_signal,
            next_marker: first_marker,
            pending: None,
        })
    }

    /// The `cl_command_queue`.
    pub fn raw(&self) -> u64 {
        self.queue.as_ref().map_or(0, |queue| queue.handle().raw())
    }

    /// The marker that is waited for next.
    pub fn next_marker(&self) -> Marker {
        self.next_marker
    }

    /// The wait for the next marker, which is submitted unless it is pending already. `slots` must be resident.
    pub fn pending_wait(&mut self, slots: &Slots) -> Result<PendingWait> {
        if let Some(wait) = self.pending {
            return Ok(wait);
        }
        let marker = self.next_marker;
        let buffer = slots.sample_memory(marker.slot()).raw();
        let mut event = 0;
        // SAFETY: the queue and the buffer are live, the wait list is empty, and `event` has room for a handle.
        let code = unsafe {
            (self.wait_signal)(
                self.raw() as _,
                buffer as _,
                marker.0,
                0,
                null(),
                &mut event,
            )
        };
        if code != 0 {
            return Err(failed("clEnqueueWaitSignalAMD")(code));
        }
        let wait = PendingWait {
            event,
            submitted_at: Instant::now(),
        };
        // The wait is pending even if the flush fails.
        self.pending = Some(wait);
        command_queue::flush(self.raw() as _).map_err(failed("clFlush"))?;
        Ok(wait)
    }

    /// Releases the pending wait, which must have passed, and gives its marker.
    pub fn advance(&mut self) -> Marker {
        if let Some(wait) = self.pending.take() {
            release_event(wait.event);
        }
        let passed = self.next_marker;
        self.next_marker = passed.plus(1);
        passed
    }
}

impl Drop for SignalQueue {
    fn drop(&mut self) {
        if let Some(wait) = self.pending
            && let Some(queue) = self.queue.take()
        {
            PARKED.lock().push(ParkedQueue {
                _queue: queue,
                event: wait.event,
            });
        }
        sweep_parked();
    }
}

//! The one place where gpustream makes and releases OpenCL queues.

use std::time::Duration;

use cl3::command_queue as cl;

use super::errors::failed;
use super::hardware_queues::{QueuePermit, QueuePurpose, has_signal_queues};
use super::probe::{held_up_error, queues_answer};
use crate::device::handle::QueueHandle;
use crate::device::info::Info;
use crate::error::Result;

/// A queue that counts against its device's hardware queues. Dropping it may block if a signal wait holds it up.
pub struct OwnedQueue {
    handle: QueueHandle,
    _permit: QueuePermit,
}

impl OwnedQueue {
    /// Makes a queue on an open device, which may fail to answer for `timeout`. No earlier signal wait holds it up.
    pub fn new(device: &Info, purpose: QueuePurpose, timeout: Duration) -> Result<OwnedQueue> {
        let may_be_held_up = has_signal_queues(device);
        let permit = QueuePermit::new(device, purpose)?;
        // SAFETY: an open device is one of its context's, and holds a reference to that context.
        let queue =
            unsafe { cl::create_command_queue(device.context.pointer(), device.id as _, 0) };
        let queue = queue.map_err(failed("clCreateCommandQueue"))?;
        let queue = OwnedQueue {
            handle: QueueHandle::from_pointer(queue),
            _permit: permit,
        };
        if may_be_held_up && !queues_answer(&[queue.handle], timeout)? {
            // Releasing the queue would block, so it is leaked, and stays counted.
            std::mem::forget(queue);
            return Err(held_up_error(device, timeout));
        }
        Ok(queue)
    }

    /// The `cl_command_queue`.
    pub fn handle(&self) -> QueueHandle {
        self.handle
    }
}

impl Drop for OwnedQueue {
    fn drop(&mut self) {
        // SAFETY: `new` made this reference, and nothing else releases it.
        let _ = unsafe { cl::release_command_queue(self.handle.pointer()) };
    }
}

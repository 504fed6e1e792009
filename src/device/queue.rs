//! Queues, which run copies and kernels in the order of their submission.

use std::sync::Arc;

use super::backend::Priority;
use super::code::Arg;
use super::connection::{Connection, TrackedQueue};
use super::event::Event;
use super::handle::QueueHandle;
use super::kernel::Kernel;
use super::op::Op;
use crate::error::Result;

/// A long transfer is cut into parts of this size. A wait that lasts much longer than such a part takes would begin to
/// sleep, and would notice the end late.
const TRANSFER_PART_BYTES: usize = 8 << 20;

/// A queue of our own. No memory of its device is freed while it has work.
pub struct Queue {
    connection: Arc<Connection>,
    tracked: Arc<TrackedQueue>,
}

impl Queue {
    pub(super) fn new(connection: &Arc<Connection>, priority: Priority) -> Result<Queue> {
        Ok(Queue {
            connection: connection.clone(),
            tracked: connection.new_queue(priority)?,
        })
    }

    /// Submits `ops`, and gives the event that finishes after them. This does not wait.
    pub fn submit(&self, ops: &[Op]) -> Result<Event> {
        let event = Event::after_ops(&self.connection, self.handle(), ops);
        self.tracked.mark_used();
        event
    }

    /// Runs an upload or a download, and waits for it.
    pub fn transfer(&self, transfer: Op) -> Result<()> {
        let mut previous: Option<Event> = None;
        let mut offset = 0;
        while let Some(part) = transfer.transfer_part(offset, TRANSFER_PART_BYTES) {
            // Each part is submitted before the wait for the one before it, so that the link is never idle.
            if let Some(event) = previous.replace(self.submit(&[part])?) {
                event.wait()?;
            }
            offset += TRANSFER_PART_BYTES;
        }
        previous.map_or(Ok(()), |event| event.wait())
    }

    /// Notes work that was put on the queue by its handle.
    pub(super) fn mark_used(&self) {
        self.tracked.mark_used();
    }

    /// Begins a batch of kernels.
    pub fn batch(&self) -> Result<Batch<'_>> {
        Ok(Batch {
            queue: self,
            event: Event::new(&self.connection)?,
        })
    }

    /// Waits for all the work on the queue. If that fails, the device's memory is never freed.
    pub fn drain(&self) -> Result<()> {
        if let Some(reason) = self.connection.abandoned() {
            return Err(reason.clone());
        }
        self.connection.drain(self.handle())
    }

    /// The driver's handle of the queue.
    pub fn handle(&self) -> QueueHandle {
        self.tracked.handle()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.connection.drain_if_used(&self.tracked);
        if self.connection.abandoned().is_none() {
            self.connection.backend().free_queue(self.handle());
        }
    }
}

/// Launches of kernels on one queue that share one event.
pub struct Batch<'a> {
    queue: &'a Queue,
    event: Event,
}

impl Batch<'_> {
    /// Submits so many groups of a kernel. This does not wait.
    ///
    /// # Safety
    /// The kernel must be one of the queue's device, and no other thread may launch it at the same time. The arguments
    /// must be those that the kernel takes, and keep it within memory of that device.
    pub unsafe fn launch(&mut self, kernel: &Kernel, groups: usize, args: &[Arg]) -> Result<()> {
        let backend = self.queue.connection.backend();
        let queue = self.queue.handle();
        let grid = kernel.grid(groups);
        let signal = self.event.signal_mut();
        // SAFETY: the caller vouches for the arguments and has the kernel to itself, which is all the backend asks.
        let launched = unsafe { backend.launch(queue, kernel.handle(), grid, args, signal) };
        self.queue.tracked.mark_used();
        launched
    }

    /// Submits a copy or a fill, which runs after the launches so far. This does not wait.
    pub fn submit(&mut self, op: Op) -> Result<()> {
        let connection = &self.queue.connection;
        connection.check_ops(&[op]);
        let signal = self.event.signal_mut();
        let submitted = connection
            .backend()
            .submit(self.queue.handle(), &[op], signal);
        self.queue.tracked.mark_used();
        submitted
    }

    /// Gives the event that finishes after all the work of the batch.
    pub fn finish(mut self) -> Result<Event> {
        let backend = self.queue.connection.backend();
        backend.submit(self.queue.handle(), &[], self.event.signal_mut())?;
        Ok(self.event)
    }
}

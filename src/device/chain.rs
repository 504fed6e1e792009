//! Three steps that are submitted together again and again, at the least cost that the device allows.

use std::sync::Arc;

use super::backend::{Priority, Shortcut};
use super::connection::Connection;
use super::event::Event;
use super::op::{SpareOps, Step};
use super::open_device::Device;
use super::queue::Queue;
use crate::error::Result;

/// An urgent queue that takes three steps at a time.
pub struct Chain {
    shortcut: Option<Box<dyn Shortcut>>,
    spare_ops: SpareOps,
    queue: Queue,
    connection: Arc<Connection>,
}

impl Chain {
    /// Makes the queue, and the device's shortcut if it has one.
    pub fn new(device: &Device) -> Result<Chain> {
        let connection = device.connection();
        let queue = device.queue(Priority::Urgent)?;
        let shortcut = connection.backend().new_shortcut()?;
        let mut chain = Chain {
            shortcut,
            spare_ops: SpareOps::with_capacity(3 * Step::MAX_OPS),
            queue,
            connection: connection.clone(),
        };
        // A driver loads and allocates at the first launch, which must not happen while streaming.
        chain.submit(&[Step::default(); 3])?.wait()?;
        Ok(chain)
    }

    /// The chain's queue, which takes other work too.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// Submits `steps`. Each begins when the one before has ended, and the event finishes after the last.
    pub fn submit(&mut self, steps: &[Step; 3]) -> Result<Event> {
        let mut ops = self.spare_ops.take();
        ops.extend(steps.iter().flat_map(Step::ops));
        let event = match &mut self.shortcut {
            None => self.queue.submit(&ops),
            Some(shortcut) => {
                self.connection.check_ops(&ops);
                let submitted = shortcut.submit(self.queue.handle(), steps);
                // This also notes that the queue has work, which it may have even after a failure.
                let event = self.queue.submit(&[]);
                submitted.and(event)
            }
        };
        self.spare_ops.put_back(ops);
        event
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        if !self.connection.prepare_to_free() {
            std::mem::forget(self.shortcut.take());
        }
    }
}

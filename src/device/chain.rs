//! Three steps that are submitted together again and again, at the least cost that the device allows.

use std::sync::Arc;

use super::{Device, Event, Op, Queue, Shortcut, Step};
use crate::error::Result;

/// A queue for chains of steps.
pub struct Chain {
    shortcut: Option<Box<dyn Shortcut>>,
    /// Without a shortcut, the operations of the latest steps. Kept, so that no chain allocates.
    ops: Vec<Op>,
    /// It takes other work too.
    pub queue: Queue,
    device: Arc<Device>,
}

impl Chain {
    /// Makes an urgent queue, and the device's shortcut if it has one.
    pub fn new(device: &Arc<Device>) -> Result<Chain> {
        let (queue, shortcut) = (device.queue(true)?, device.backend.new_shortcut()?);
        let mut chain = Chain {
            shortcut,
            ops: Vec::with_capacity(9),
            queue,
            device: device.clone(),
        };
        // A driver loads and allocates at the first launch, which must not happen while streaming.
        chain.submit(&Default::default())?.wait().map(|()| chain)
    }

    /// Submits `steps`. Each begins when the one before has ended, and the event finishes after the last.
    pub fn submit(&mut self, steps: &[Step; 3]) -> Result<Event> {
        self.ops.clear();
        self.ops.extend(steps.iter().flat_map(Step::ops));
        assert!(
            self.ops.iter().all(Op::fits),
            "a step between ranges of different lengths"
        );
        let Some(shortcut) = &mut self.shortcut else {
            return self.queue.submit(&self.ops);
        };
        // The mark also notes that the queue has work, which it may have even after a failure.
        shortcut
            .submit(self.queue.raw(), steps)
            .and(self.queue.submit(&[]))
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        if !self.device.settle() {
            std::mem::forget(self.shortcut.take());
        }
    }
}

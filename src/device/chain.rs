//! Three steps that are submitted together again and again, at the least cost that the device allows.

use std::sync::Arc;

use super::backend::{Priority, Shortcut};
use super::connection::Connection;
use super::event::Event;
use super::op::SpareOps;
use super::open_device::Device;
use super::queue::Queue;
use super::span::Span;
use super::step::Step;
use super::wait_gate::WaitPermit;
use crate::error::{Result, bail};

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

    /// Makes the later steps wait until `word` has `value` or a later one, in the order of numbers that wrap. With
    /// `flushes`, they also see all that another card wrote before. Keep the permit until the wait has ended.
    pub fn wait_for_word(
        &self,
        _permit: &WaitPermit,
        word: Span,
        value: u32,
        flushes: bool,
    ) -> Result<()> {
        let backend = self.connection.backend();
        let Some(waits) = backend.word_waits() else {
            bail!(Internal, "{} cannot wait for words", backend.info().name);
        };
        word.assert_words_on(self.connection.id(), 1);
        let submitted = waits.wait(self.queue.handle(), word, value, flushes);
        self.queue.mark_used();
        submitted
    }

    /// Submits `steps`. Each begins when the one before has ended, and the event finishes after the last.
    pub fn submit(&mut self, steps: &[Step; 3]) -> Result<Event> {
        let mut ops = self.spare_ops.take();
        ops.extend(steps.iter().flat_map(Step::ops));
        let event = match &mut self.shortcut {
            None => {
                assert!(
                    steps.iter().all(Step::has_only_ops),
                    "a step that this device cannot run"
                );
                self.queue.submit(&ops)
            }
            Some(shortcut) => {
                self.connection.check_ops(&ops);
                for step in steps {
                    step.check_other_parts(self.connection.id());
                }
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
        let shortcut = self.shortcut.take();
        match self.connection.prepare_to_free() {
            Some(_no_waits) => drop(shortcut),
            None => std::mem::forget(shortcut),
        }
    }
}

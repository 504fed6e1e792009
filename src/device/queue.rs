//! Queues and events.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Arg, Device, Kernel, Op, Signal};
use crate::error::{Error, Result, error};
use crate::os::poll_until;

/// A point in a queue. Dropping one makes no driver call, so it may be done under a lock.
pub struct Event {
    device: Arc<Device>,
    signal: Signal,
    seen: AtomicBool,
}

impl Event {
    /// Whether it has finished. Once it has, the driver is not asked again.
    pub fn finished(&self) -> Result<bool> {
        if !self.seen_finished() && self.device.backend.finished(&self.signal)? {
            // Release and acquire: whoever relies on this sighting also sees the work's results.
            self.seen.store(true, Ordering::Release);
        }
        Ok(self.seen_finished())
    }

    /// Whether [`finished`](Self::finished) has said so.
    pub fn seen_finished(&self) -> bool {
        self.seen.load(Ordering::Acquire)
    }

    /// Like [`finished`](Self::finished), but work that has failed gives its error once, and then counts as over.
    pub fn over(&self) -> Result<bool> {
        // One failed query proves nothing of the work.
        self.finished().inspect_err(|_| {
            _ = self
                .seen
                .fetch_or(self.finished().is_err(), Ordering::Release)
        })
    }

    /// Waits for it, within the device's bound.
    pub fn wait(&self) -> Result<()> {
        if poll_until(self.device.bound, || self.finished())? {
            Ok(())
        } else {
            Err(self.device.silent())
        }
    }

    /// As an event for the application.
    pub fn export(&self) -> Result<u64> {
        self.device.backend.export(&self.signal)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.device
            .spare_signals
            .lock()
            .push(std::mem::take(&mut self.signal));
    }
}

pub(super) struct Raw {
    device: Arc<Device>,
    queue: u64,
    used: AtomicBool,
    /// Two threads that free memory must both wait, whichever of them cleared `used`.
    settling: crate::os::Mutex<()>,
}

impl Raw {
    pub(super) fn settle(&self) {
        let _settling = self.settling.lock();
        if self.device.abandoned().is_none() && self.used.swap(false, Ordering::AcqRel) {
            let _ = self.device.drain(self.queue);
        }
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        self.settle();
        if self.device.abandoned().is_none() {
            self.device.backend.free_queue(self.queue);
        }
    }
}

/// An in-order queue of ours. No memory of its device is freed while it has work.
pub struct Queue(Arc<Raw>);

/// Kernels on their way to a queue.
pub struct Batch<'a>(&'a Raw, Event);

impl Batch<'_> {
    /// Submits so many groups of a kernel.
    ///
    /// # Safety
    /// The arguments must be those that the kernel takes, and keep it within memory of this device.
    pub unsafe fn launch(&mut self, kernel: &Kernel, groups: usize, args: &[Arg]) -> Result<()> {
        let launched = self.0.device.backend.launch(
            self.0.queue,
            kernel.raw,
            [groups, kernel.threads],
            args,
            &mut self.1.signal,
        );
        self.0.used.store(true, Ordering::Release);
        launched
    }

    /// The event that finishes after them all.
    pub fn finish(mut self) -> Result<Event> {
        self.0
            .device
            .backend
            .submit(self.0.queue, &[], &mut self.1.signal)
            .map(|()| self.1)
    }
}

impl Queue {
    /// Begins a batch of kernels.
    pub fn batch(&self) -> Result<Batch<'_>> {
        Ok(Batch(&self.0, self.0.device.event()?))
    }

    /// Submits `ops`. The event finishes after them.
    pub fn submit(&self, ops: &[Op]) -> Result<Event> {
        let event = self.0.device.submit(self.0.queue, ops);
        self.0.used.store(true, Ordering::Release);
        event
    }

    /// Waits for all its work. If that cannot be done, the device's memory is never freed.
    pub fn drain(&self) -> Result<()> {
        self.0
            .device
            .abandoned()
            .cloned()
            .map_or_else(|| self.0.device.drain(self.0.queue), Err)
    }

    /// The `CUstream` or `cl_command_queue`.
    pub fn raw(&self) -> u64 {
        self.0.queue
    }
}

impl Device {
    /// Makes a queue. An urgent one overtakes the application's work where it can.
    pub fn queue(self: &Arc<Self>, urgent: bool) -> Result<Queue> {
        let queue = self.backend.new_queue(urgent)?;
        let raw = Arc::new(Raw {
            device: self.clone(),
            queue,
            used: false.into(),
            settling: Default::default(),
        });
        self.queues.lock().push(Arc::downgrade(&raw));
        Ok(Queue(raw))
    }

    /// Makes `count` events now, so that none is made while streaming.
    pub fn stock_events(self: &Arc<Self>, count: usize) -> Result<()> {
        (0..count)
            .map(|_| self.event())
            .collect::<Result<Vec<_>>>()
            .map(drop)
    }

    fn event(self: &Arc<Self>) -> Result<Event> {
        let signal = self.spare_signals.lock().pop().unwrap_or_default();
        let mut event = Event {
            device: self.clone(),
            signal,
            seen: false.into(),
        };
        self.backend.prepare(&mut event.signal)?;
        Ok(event)
    }

    pub(super) fn submit(self: &Arc<Self>, queue: u64, ops: &[Op]) -> Result<Event> {
        assert!(
            ops.iter().all(Op::fits),
            "a copy between ranges of different lengths"
        );
        let mut event = self.event()?;
        self.backend.submit(queue, ops, &mut event.signal)?;
        Ok(event)
    }

    /// An event that finishes when a queue of the application's gets to where it now ends.
    pub fn mark(self: &Arc<Self>, queue: u64) -> Result<Event> {
        self.check_queue(queue)?;
        self.backend.check_marking(queue)?;
        self.submit(queue, &[])
    }

    /// An event that finishes no sooner than the application's `event`.
    pub fn adopt(self: &Arc<Self>, event: u64, helper: &dyn Fn() -> Result<u64>) -> Result<Event> {
        let mut ours = self.event()?;
        self.backend.adopt(event, helper, &mut ours.signal)?;
        Ok(ours)
    }

    /// The error for work that has not finished within the bound.
    pub fn silent(&self) -> Error {
        error!(
            Hung,
            "{} has not answered for {:?}; if long kernels keep it busy, raise watchdog_ms, or else close the stream \
             and look for a GPU fault in the system log",
            self.info().name,
            self.bound
        )
    }
}

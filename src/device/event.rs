//! Events, which tell when submitted work has finished. They are always polled, so no wait is without a time limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::backend::{HelperQueue, Signal};
use super::connection::Connection;
use super::handle::{EventHandle, QueueHandle};
use super::op::Op;
use crate::error::Result;

/// A point in a queue. Dropping an event makes no driver call, so it may be done under a lock.
pub struct Event {
    connection: Arc<Connection>,
    signal: Signal,
    seen_finished: AtomicBool,
    /// The work is known to have finished, though the driver may not say so yet.
    finished_early: AtomicBool,
}

impl Event {
    /// An event that has not been put on a queue yet.
    pub(super) fn new(connection: &Arc<Connection>) -> Result<Event> {
        Ok(Event {
            connection: connection.clone(),
            signal: connection.take_signal()?,
            seen_finished: AtomicBool::new(false),
            finished_early: AtomicBool::new(false),
        })
    }

    /// Submits `ops` to `queue`, and gives the event that finishes after them.
    pub(super) fn after_ops(
        connection: &Arc<Connection>,
        queue: QueueHandle,
        ops: &[Op],
    ) -> Result<Event> {
        connection.check_ops(ops);
        let mut event = Event::new(connection)?;
        connection.backend().submit(queue, ops, &mut event.signal)?;
        Ok(event)
    }

    /// An event that finishes after the work that is now on a `queue` of the application's.
    pub(super) fn after_application_work(
        connection: &Arc<Connection>,
        queue: QueueHandle,
    ) -> Result<Event> {
        let mut event = Event::new(connection)?;
        connection.backend().mark(queue, &mut event.signal)?;
        Ok(event)
    }

    /// An event that finishes no sooner than `other`.
    pub(super) fn after_event(
        connection: &Arc<Connection>,
        other: EventHandle,
        helper: HelperQueue,
    ) -> Result<Event> {
        let mut event = Event::new(connection)?;
        let backend = connection.backend();
        backend.adopt(other, helper, &mut event.signal)?;
        Ok(event)
    }

    /// The driver's events behind this one, for a submission to add to.
    pub(super) fn signal_mut(&mut self) -> &mut Signal {
        &mut self.signal
    }

    /// Whether the work has finished. Work that failed gives an error. After the first true, the driver is not asked.
    pub fn finished(&self) -> Result<bool> {
        if !self.seen_finished() && self.connection.backend().finished(&self.signal)? {
            // Release and acquire: a thread that relies on this flag also sees the results of the work.
            self.seen_finished.store(true, Ordering::Release);
        }
        Ok(self.seen_finished())
    }

    /// Notes that the last of the work before the event has been seen to take effect. The driver need not be asked.
    pub fn note_work_finished(&self) {
        self.finished_early.store(true, Ordering::Relaxed);
        self.seen_finished.store(true, Ordering::Release);
    }

    /// Whether some thread has already found the event finished. This makes no driver call.
    pub fn seen_finished(&self) -> bool {
        self.seen_finished.load(Ordering::Acquire)
    }

    /// Whether the work has ended. Work that failed gives its error once, and counts as finished from then on.
    pub fn finished_or_failed(&self) -> Result<bool> {
        let answer = self.finished();
        // One error may be the query's own, so the work counts as failed only if a second query fails too.
        if answer.is_err() && self.finished().is_err() {
            self.seen_finished.store(true, Ordering::Release);
        }
        answer
    }

    /// Waits until the work has finished, for the device's timeout at most.
    pub fn wait(&self) -> Result<()> {
        self.connection.wait_until(|| self.finished())
    }

    /// The event as the C ABI hands it to the application. It is retained, where the driver can retain events.
    pub fn export(&self) -> Result<u64> {
        let backend = self.connection.backend();
        if self.finished_early.load(Ordering::Relaxed) {
            // The application must find the event as finished as we have said it is.
            self.connection
                .wait_until(|| backend.finished(&self.signal))?;
        }
        let event = backend.export(&self.signal)?;
        Ok(event.raw())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let signal = std::mem::take(&mut self.signal);
        self.connection.return_signal(signal);
    }
}

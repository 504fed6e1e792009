//! The state that a device shares with everything that is made from it. This file decides when memory may be freed.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use super::backend::{Backend, Priority, Signal};
use super::handle::QueueHandle;
use super::op::Op;
use super::span::DeviceId;
use super::wait_gate::{NoWaits, WaitGate};
use crate::error::{Error, Kind, Result, error};
use crate::log::log;
use crate::os::{Mutex, poll_until};

/// The holder of a wait permit may take this long to give it up, besides the device's timeout.
const LONGEST_RECALL: Duration = Duration::from_secs(3);

/// A queue whose work must finish before any memory of its device is freed.
pub struct TrackedQueue {
    handle: QueueHandle,
    /// Whether work has been submitted since the queue was last drained.
    used: AtomicBool,
    /// Two threads that free memory must both wait for the queue, whichever of them cleared `used`.
    draining: Mutex<()>,
}

impl TrackedQueue {
    /// The driver's handle of the queue.
    pub fn handle(&self) -> QueueHandle {
        self.handle
    }

    /// Notes that the queue may have work. Call this after each submission, even one that failed.
    pub fn mark_used(&self) {
        self.used.store(true, Ordering::Release);
    }
}

/// An open backend. Each allocation, queue, event and program holds a reference to it.
pub struct Connection {
    backend: Arc<dyn Backend>,
    timeout: Duration,
    /// The queue on which new memory is filled.
    fill_queue: QueueHandle,
    queues: Mutex<Vec<Weak<TrackedQueue>>>,
    /// The signals of dropped events, which new events use again.
    spare_signals: Mutex<Vec<Signal>>,
    /// Why nothing is freed any more.
    abandoned: OnceLock<Error>,
    free_count: Arc<AtomicU64>,
    wait_gate: WaitGate,
}

impl Connection {
    /// Takes over a backend, which may fail to answer for `timeout`.
    pub fn new(backend: Box<dyn Backend>, timeout: Duration) -> Result<Connection> {
        let fill_queue = backend.new_fill_queue()?;
        Ok(Connection {
            backend: backend.into(),
            timeout,
            fill_queue,
            queues: Mutex::default(),
            spare_signals: Mutex::default(),
            abandoned: OnceLock::new(),
            free_count: Arc::default(),
            wait_gate: WaitGate::default(),
        })
    }

    /// The backend.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// The identity of this connection. It is unique while any memory of the connection is alive.
    pub fn id(&self) -> DeviceId {
        DeviceId(Arc::as_ptr(&self.backend).addr())
    }

    /// How long the device may fail to answer.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// The error for work that has not finished within the timeout.
    pub fn timeout_error(&self) -> Error {
        error!(
            Hung,
            "{} has not answered for {:?}; if long kernels keep it busy, raise watchdog_ms, and see that the code of \
             each kernel stage ends; or else close the stream and look for a GPU fault in the system log",
            self.backend.info().name,
            self.timeout
        )
    }

    /// Counts the calls of [`prepare_to_free`](Self::prepare_to_free).
    pub fn free_count(&self) -> &Arc<AtomicU64> {
        &self.free_count
    }

    /// Gives a signal that is ready for a submission.
    pub fn take_signal(&self) -> Result<Signal> {
        let mut signal = self.spare_signals.lock().pop().unwrap_or_default();
        if let Err(failure) = self.backend.prepare(&mut signal) {
            self.return_signal(signal);
            return Err(failure);
        }
        Ok(signal)
    }

    /// Keeps a signal for later use. This makes no driver call.
    pub fn return_signal(&self, signal: Signal) {
        self.spare_signals.lock().push(signal);
    }

    /// Polls `finished` until it gives true. It is an error if that takes longer than the timeout.
    pub fn wait_until(&self, finished: impl FnMut() -> Result<bool>) -> Result<()> {
        if poll_until(self.timeout, finished)? {
            Ok(())
        } else {
            Err(self.timeout_error())
        }
    }

    /// Panics unless the backend may be given these operations.
    pub fn check_ops(&self, ops: &[Op]) {
        for op in ops {
            assert!(
                op.is_well_formed(),
                "a copy between ranges of different lengths"
            );
            op.assert_on(self.id());
        }
    }

    /// Runs the operation that fills new memory, and waits for it.
    pub fn fill_new_memory(&self, fill: Op) -> Result<()> {
        let filled = self.submit_and_wait(self.fill_queue, &[fill]);
        if filled.is_err() {
            // The caller will free the memory, and the fill may still be under way.
            let _ = self.drain(self.fill_queue);
        }
        filled
    }

    fn submit_and_wait(&self, queue: QueueHandle, ops: &[Op]) -> Result<()> {
        self.check_ops(ops);
        let mut signal = self.take_signal()?;
        let outcome = match self.backend.submit(queue, ops, &mut signal) {
            Ok(()) => self.wait_until(|| self.backend.finished(&signal)),
            Err(failure) => Err(failure),
        };
        self.return_signal(signal);
        outcome
    }

    /// Makes a queue, which [`prepare_to_free`](Self::prepare_to_free) waits for from now on.
    pub fn new_queue(&self, priority: Priority) -> Result<Arc<TrackedQueue>> {
        let queue = Arc::new(TrackedQueue {
            handle: self.backend.new_queue(priority)?,
            used: AtomicBool::new(false),
            draining: Mutex::default(),
        });
        self.queues.lock().push(Arc::downgrade(&queue));
        Ok(queue)
    }

    /// Waits for all the work on `queue`. If that fails twice or times out, the device is abandoned.
    pub fn drain(&self, queue: QueueHandle) -> Result<()> {
        let drained = match self.submit_and_wait(queue, &[]) {
            Err(failure) if failure.kind != Kind::Hung => self.submit_and_wait(queue, &[]),
            outcome => outcome,
        };
        if let Err(cause) = &drained {
            self.abandon(cause.kind, &format!("a queue did not drain ({cause})"));
        }
        drained
    }

    /// Drains `queue`, unless it has had no work since it was last drained, or the device has been abandoned.
    pub fn drain_if_used(&self, queue: &TrackedQueue) {
        let _draining = queue.draining.lock();
        if self.abandoned().is_none() && queue.used.swap(false, Ordering::AcqRel) {
            let _ = self.drain(queue.handle);
        }
    }

    /// The gate between waits for words and the calls that would block behind them.
    pub(super) fn wait_gate(&self) -> &WaitGate {
        &self.wait_gate
    }

    /// Waits until no queue waits for a word. None does while the result lives.
    pub(super) fn end_word_waits(&self) -> Result<NoWaits<'_>> {
        let request = self.wait_gate.request_no_waits();
        let is_granted = || Ok::<bool, Error>(request.is_granted());
        if !poll_until(self.timeout + LONGEST_RECALL, is_granted)? {
            return Err(error!(
                Hung,
                "the copies that are queued ahead on {} could not be ended; unlock the card if you have locked it, or \
                 stop the stream first",
                self.backend.info().name
            ));
        }
        Ok(request)
    }

    /// Waits for all the work that has been submitted so far. What that work used may be freed while the result lives.
    /// If there is no result, it must be leaked.
    #[must_use]
    pub(super) fn prepare_to_free(&self) -> Option<NoWaits<'_>> {
        self.free_count.fetch_add(1, Ordering::Relaxed);
        if self.abandoned().is_some() {
            return None;
        }
        let no_waits = match self.end_word_waits() {
            Ok(no_waits) => no_waits,
            Err(cause) => {
                self.abandon(
                    cause.kind,
                    &format!("the queued copies did not end ({cause})"),
                );
                return None;
            }
        };
        for queue in &self.live_queues() {
            self.drain_if_used(queue);
        }
        self.abandoned().is_none().then_some(no_waits)
    }

    fn live_queues(&self) -> Vec<Arc<TrackedQueue>> {
        let queues = self.queues.lock();
        queues.iter().filter_map(Weak::upgrade).collect()
    }

    /// From now on nothing is freed, because something may still use it. Only the first reason is kept and logged.
    pub fn abandon(&self, kind: Kind, why: &str) {
        let text = format!(
            "{why}, so the stream's memory on {} is leaked rather than freed",
            self.backend.info().name
        );
        let reason = Error {
            kind,
            text: text.clone(),
        };
        if self.abandoned.set(reason).is_ok() {
            log!(Error, "{text}");
        }
    }

    /// Why the device has been abandoned, if it has.
    pub fn abandoned(&self) -> Option<&Error> {
        self.abandoned.get()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.abandoned().is_some() {
            // Dropping the backend would release its context, and that would free the leaked memory.
            std::mem::forget(self.backend.clone());
            return;
        }
        for signal in self.spare_signals.lock().iter_mut() {
            self.backend.retire(signal);
        }
        self.backend.free_queue(self.fill_queue);
    }
}

//! The one lock between the acquisition thread and the application's threads, and waiting on it.
//!
//! No driver is ever called under this lock, so a driver that hangs cannot block a thread here.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use super::acquired_entry::Delivery;
use super::entry::RingEvent;
use super::overflow_check_requests::OverflowCheck;
use super::reader_state::ReaderId;
use super::ring_state::RingState;
use super::stream_state::StreamState;
use super::wait_outcome::Outcome;
use crate::error::{Error, Result, error};
use crate::os::{Clock, Deadline, Heartbeat, Monotonic, StallTimer, Wakeup};
use crate::sync::{Condvar, Mutex, MutexGuard};

/// While the acquisition thread spins, a waiter spins too, but for no longer than this.
const LONGEST_SPIN: Duration = Duration::from_millis(10);

/// What the lock guards.
pub struct Guarded<E> {
    /// Who owns which entry of the ring.
    pub ring: RingState<E>,
    /// The stream's life cycle.
    pub stream: StreamState,
    /// The overflow checks that a direct reader has asked for.
    pub overflow_check: OverflowCheck,
    /// Measures for how long the acquisition thread has shown no sign of life.
    heartbeat_timer: StallTimer,
}

/// The lock, and the means to wake the threads on both sides of it.
pub struct SharedLock<E> {
    state: Mutex<Guarded<E>>,
    /// Wakes the waiters that sleep.
    changed: Condvar,
    /// Counts the changes, for the waiters that spin.
    changes: AtomicU64,
    /// Wakes the acquisition thread.
    wakeup: Arc<Wakeup>,
    /// Shows that the acquisition thread is alive.
    heartbeat: Arc<Heartbeat>,
    /// How long the acquisition thread may go without a sign of life.
    timeout: Duration,
}

impl<E: RingEvent> SharedLock<E> {
    /// The shared state of a stream that has not been started.
    pub fn new(
        ring: RingState<E>,
        wakeup: Arc<Wakeup>,
        heartbeat: Arc<Heartbeat>,
        timeout: Duration,
    ) -> SharedLock<E> {
        let state = Guarded {
            ring,
            stream: StreamState::default(),
            overflow_check: OverflowCheck::default(),
            heartbeat_timer: StallTimer::default(),
        };
        SharedLock {
            state: Mutex::new(state),
            changed: Condvar::new(),
            changes: AtomicU64::new(0),
            wakeup,
            heartbeat,
            timeout,
        }
    }

    /// Locks the state, to read it or to make a change that no waiter needs to learn of.
    pub fn lock(&self) -> MutexGuard<'_, Guarded<E>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, and then wakes the application's threads that wait on it.
    pub fn notify_readers<T>(&self, change: impl FnOnce(&mut Guarded<E>) -> T) -> T {
        let result = change(&mut self.lock());
        self.changes.fetch_add(1, Ordering::Relaxed);
        self.changed.notify_all();
        result
    }

    /// Changes the state, and then wakes the application's threads and the acquisition thread.
    pub fn notify_all<T>(&self, change: impl FnOnce(&mut Guarded<E>) -> T) -> T {
        let result = self.notify_readers(change);
        self.wakeup.wake();
        result
    }

    /// What the acquisition thread sleeps on.
    pub fn wakeup(&self) -> &Arc<Wakeup> {
        &self.wakeup
    }

    /// The acquisition thread's sign of life.
    pub fn heartbeat(&self) -> &Heartbeat {
        &self.heartbeat
    }

    /// How long the acquisition thread may go without a sign of life.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Ends the run if the acquisition thread has shown no sign of life for too long. That thread
    /// cannot report its own hang, so the threads that wait for it call this.
    pub fn check_heartbeat(&self, state: &mut Guarded<E>) {
        if state.stream.phase().is_idle() {
            state.heartbeat_timer = StallTimer::default();
            return;
        }
        let beats = self.heartbeat.count();
        let silent_for = state
            .heartbeat_timer
            .stalled_for(beats, Monotonic.now(), self.timeout);
        if silent_for > self.timeout {
            state.stream.note_thread_hung(self.hang_error());
        }
    }

    /// The error for an acquisition thread that hangs.
    pub fn hang_error(&self) -> Error {
        error!(
            Hung,
            "a driver or SDK call on the acquisition thread has not returned for {:.1?}; close the stream, which will leak \
             its memory, and look for a fault of the GPU or the card in the system log",
            self.timeout
        )
    }

    /// Calls `poll` after each change until it returns a value, and returns `None` at the deadline.
    /// Without a deadline, `poll` must return a value once the run has ended.
    pub fn wait<T>(
        &self,
        deadline: Deadline,
        mut poll: impl FnMut(&mut Guarded<E>) -> Option<T>,
    ) -> Option<T> {
        let began = Instant::now();
        let mut state = self.lock();
        loop {
            self.check_heartbeat(&mut state);
            let found = poll(&mut state);
            if found.is_some() || deadline.passed() {
                return found;
            }
            if self.wakeup.spins() && began.elapsed() < LONGEST_SPIN {
                let seen = self.changes.load(Ordering::Relaxed);
                drop(state);
                self.spin_until_change(seen, began, deadline);
                state = self.lock();
            } else {
                let longest = deadline.left().min(StallTimer::look_interval(self.timeout));
                let woken = self.changed.wait_timeout(state, longest);
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
            }
        }
    }

    fn spin_until_change(&self, seen: u64, began: Instant, deadline: Deadline) {
        while self.changes.load(Ordering::Relaxed) == seen
            && began.elapsed() < LONGEST_SPIN
            && !deadline.passed()
        {
            std::hint::spin_loop();
        }
    }

    /// Waits for a reader's next buffer.
    pub fn acquire(&self, reader: ReaderId, deadline: Deadline) -> Result<Outcome<Delivery>> {
        let mut has_waited = false;
        let found = self.wait(deadline, |state| {
            let outcome = poll_for_buffer(state, reader, has_waited);
            has_waited = true;
            outcome.transpose()
        });
        found.unwrap_or(Ok(Outcome::Timeout))
    }
}

/// What an acquire can return now, if anything.
fn poll_for_buffer<E: RingEvent>(
    state: &mut Guarded<E>,
    reader: ReaderId,
    has_waited: bool,
) -> Result<Option<Outcome<Delivery>>> {
    if state.stream.is_cancelled() {
        return Ok(Some(Outcome::Cancelled));
    }
    match state.ring.take(reader) {
        Ok(Some(delivery)) => Ok(Some(Outcome::Got(delivery))),
        Ok(None) => state.stream.outcome_unless_running(),
        // Another thread has closed the reader while this one was waiting.
        Err(_) if has_waited => Ok(Some(Outcome::Cancelled)),
        Err(closed) => Err(closed),
    }
}

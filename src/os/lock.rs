//! The locks of the library.
//!
//! They are built on the standard library's, which keep all their state inside each lock. A forked child can therefore
//! use new locks whatever the parent's threads were doing. Locks with a process-wide table of waiters, such as
//! parking_lot's, cannot promise that. A panic does not poison these locks, since the caller reports it as an error.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::ops::{Deref, DerefMut};
pub use std::sync::MutexGuard;
use std::sync::{PoisonError, TryLockError};
use std::time::Duration;

use super::time::{Clock, Monotonic, StallTimer, poll_until};

/// A mutex that a panic does not poison.
#[derive(Debug, Default)]
pub struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    /// Makes an unlocked mutex.
    pub const fn new(value: T) -> Mutex<T> {
        Mutex(std::sync::Mutex::new(value))
    }

    /// Waits for the mutex, without a time limit.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Locks the mutex if it is free.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Polls for the mutex, and gives `None` after the timeout.
    pub fn try_lock_within(&self, timeout: Duration) -> Option<MutexGuard<'_, T>> {
        let mut guard = None;
        let Ok(_) = poll_until::<Infallible>(timeout, || {
            guard = self.try_lock();
            Ok(guard.is_some())
        });
        guard
    }
}

/// A condition variable for [`Mutex`]. Each wait may also end for no reason.
#[derive(Default)]
pub struct Condvar(std::sync::Condvar);

impl Condvar {
    /// Wakes every waiter.
    pub fn notify_all(&self) {
        self.0.notify_all();
    }

    /// Waits for a notification.
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.0.wait(guard).unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a notification or the timeout.
    pub fn wait_timeout<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Duration,
    ) -> MutexGuard<'a, T> {
        let woken = self.0.wait_timeout(guard, timeout);
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Waits until `waiting` is false or the timeout has passed.
    pub fn wait_timeout_while<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Duration,
        waiting: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        let woken = self.0.wait_timeout_while(guard, timeout, waiting);
        woken.unwrap_or_else(PoisonError::into_inner).0
    }
}

#[derive(Default)]
struct FairState {
    locked: bool,
    /// The tickets of the threads that wait, in the order of their arrival.
    queue: VecDeque<u64>,
    next_ticket: u64,
}

/// A lock that serves its waiters in the order of their arrival, so that a thread that locks it in a loop starves
/// nobody. It guards no data, and any thread may unlock it.
#[derive(Default)]
pub struct FairLock {
    state: Mutex<FairState>,
    changed: Condvar,
}

impl FairLock {
    /// Waits for the lock, and says whether it came within the timeout.
    pub fn lock_within(&self, timeout: Duration) -> bool {
        let mut state = self.state.lock();
        if !state.locked && state.queue.is_empty() {
            state.locked = true;
            return true;
        }
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        state.queue.push_back(ticket);
        let mut stall_timer = StallTimer::default();
        while state.locked || state.queue.front() != Some(&ticket) {
            if stall_timer.stalled_for(0, Monotonic.now(), timeout) >= timeout {
                state.queue.retain(|&waiting| waiting != ticket);
                self.changed.notify_all();
                return false;
            }
            state = self
                .changed
                .wait_timeout(state, StallTimer::look_interval(timeout));
        }
        state.queue.pop_front();
        state.locked = true;
        true
    }

    /// Hands the lock to the first waiter.
    pub fn unlock(&self) {
        let mut state = self.state.lock();
        state.locked = false;
        if !state.queue.is_empty() {
            self.changed.notify_all();
        }
    }
}

/// A mutex with the order and the timeout of a [`FairLock`].
pub struct FairMutex<T> {
    turn: FairLock,
    value: Mutex<T>,
}

impl<T> FairMutex<T> {
    /// Makes an unlocked mutex.
    pub fn new(value: T) -> FairMutex<T> {
        FairMutex {
            turn: FairLock::default(),
            value: Mutex::new(value),
        }
    }

    /// Waits for the mutex, and gives `None` after the timeout.
    pub fn lock_within(&self, timeout: Duration) -> Option<FairGuard<'_, T>> {
        if !self.turn.lock_within(timeout) {
            return None;
        }
        Some(FairGuard {
            value: self.value.lock(),
            turn: &self.turn,
        })
    }
}

/// Keeps a [`FairMutex`] locked.
pub struct FairGuard<'a, T> {
    value: MutexGuard<'a, T>,
    turn: &'a FairLock,
}

impl<T> Deref for FairGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for FairGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T> Drop for FairGuard<'_, T> {
    fn drop(&mut self) {
        self.turn.unlock();
    }
}

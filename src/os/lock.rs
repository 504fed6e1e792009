//! The mutex and the condition variable of the library.
//!
//! They are built on the standard library's, which keep all their state inside each lock. A forked child can therefore
//! use new locks whatever the parent's threads were doing. Locks with a process-wide table of waiters, such as
//! parking_lot's, cannot promise that. A panic does not poison these locks, since the caller reports it as an error.

use std::convert::Infallible;
pub use std::sync::MutexGuard;
use std::sync::{PoisonError, TryLockError};
use std::time::Duration;

use super::poll::poll_until;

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
        let (guard, _) = woken.unwrap_or_else(PoisonError::into_inner);
        guard
    }

    /// Waits until `waiting` is false or the timeout has passed.
    pub fn wait_timeout_while<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Duration,
        waiting: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        let woken = self.0.wait_timeout_while(guard, timeout, waiting);
        let (guard, _) = woken.unwrap_or_else(PoisonError::into_inner);
        guard
    }
}

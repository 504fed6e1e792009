//! Locks that serve their waiters in order, and whose waits have a time limit.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use super::clock::{Clock, Monotonic};
use super::lock::{Condvar, Mutex, MutexGuard};
use super::stall_timer::StallTimer;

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
    /// Waits for the lock, and gives false if it is not free within the timeout.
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

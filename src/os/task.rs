//! Work with a result, on a thread of ours. The caller decides how long to wait for it.

use std::sync::mpsc;
use std::time::Duration;

use super::clock::{Clock, Monotonic};
use super::stall_timer::StallTimer;
use super::worker::Worker;
use crate::error::{Result, bail, contain};

/// Work that is under way. Dropping it lets the work run on, and drops its result on its own thread.
pub struct Task<T> {
    worker: Worker,
    result: mpsc::Receiver<Result<T>>,
}

impl<T: Send + 'static> Task<T> {
    /// Starts `work` on a new thread with this name.
    pub fn spawn(name: &str, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<Task<T>> {
        let (sender, result) = mpsc::channel();
        let worker = Worker::spawn(name, move || {
            let _ = sender.send(contain(work));
        })?;
        Ok(Task { worker, result })
    }

    /// Waits for the result, without a time limit.
    pub fn wait(self) -> Result<T> {
        self.wait_while(|_| Ok(()), Duration::MAX)
    }

    /// Waits for the result until `keep_waiting` gives an error. `keep_waiting` is called now and then with the
    /// time waited so far. A pause of the whole process counts for no more than a quarter of `timeout`.
    pub fn wait_while(
        self,
        mut keep_waiting: impl FnMut(Duration) -> Result<()>,
        timeout: Duration,
    ) -> Result<T> {
        let mut stall_timer = StallTimer::default();
        loop {
            match self.result.recv_timeout(StallTimer::look_interval(timeout)) {
                Ok(result) => {
                    self.worker.join(timeout);
                    return result;
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    let waited = stall_timer.stalled_for(0, Monotonic.now(), timeout);
                    keep_waiting(waited)?;
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    bail!(Internal, "a thread has gone; please report it")
                }
            }
        }
    }
}

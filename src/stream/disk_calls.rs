//! Uses the disk on behalf of an application's call, on a thread of ours.
//!
//! A disk or a network share can stall for ever, and the caller must still return. Our threads also take no signals, so
//! a write beyond the limit on file sizes is an error there, where it would end the host on its own thread.

use std::time::Duration;

use crate::error::{Error, Result, error};
use crate::os::Task;

/// A disk may take this much longer than `watchdog_ms` to answer.
const DISK_GRACE: Duration = Duration::from_secs(30);

/// How long calls wait for a disk that does not answer.
#[derive(Clone, Copy)]
pub struct DiskTimeout(Duration);

impl DiskTimeout {
    /// The timeout of a stream with this `watchdog_ms`.
    pub fn new(watchdog: Duration) -> DiskTimeout {
        DiskTimeout(watchdog + DISK_GRACE)
    }

    /// The length of the timeout.
    pub fn duration(self) -> Duration {
        self.0
    }

    /// The error for a disk that has not answered for so long. `what` is what it holds.
    pub fn error(self, what: &str) -> Error {
        error!(
            Hung,
            "the disk of {what} has not answered for {:.0?}; check that disk or network share",
            self.0
        )
    }

    /// Runs `work` on another thread, and waits for it until the timeout.
    pub fn run<T: Send + 'static>(
        self,
        what: &str,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_while(what, || Ok(()), work)
    }

    /// Runs `work` on another thread, and waits for it until the timeout or until `wanted` gives an error.
    pub fn run_while<T: Send + 'static>(
        self,
        what: &str,
        wanted: impl Fn() -> Result<()>,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let keep_waiting = |waited: Duration| {
            if waited > self.0 {
                Err(self.error(what))
            } else {
                wanted()
            }
        };
        Task::spawn("gpustream-disk", work)?.wait_while(keep_waiting, self.0)
    }
}

//! Refuses a vendor's driver in a child process if the parent has already started it.

use std::sync::atomic::{AtomicU32, Ordering};

use super::fork::fork_depth;
use crate::error::{Result, bail};

/// Remembers which process started a vendor's driver. A driver's threads and locks do not survive a fork.
pub struct DriverOwner {
    name: &'static str,
    /// The fork depth of that process plus one, or 0 while the driver has not been started.
    owner: AtomicU32,
}

impl DriverOwner {
    /// A driver that has not been started. Errors call it `name`.
    pub const fn new(name: &'static str) -> DriverOwner {
        DriverOwner {
            name,
            owner: AtomicU32::new(0),
        }
    }

    /// Call this before the first call into the driver. It refuses a driver that a parent process started.
    pub fn claim(&self) -> Result<()> {
        let this_process = fork_depth() + 1;
        let claimed =
            self.owner
                .compare_exchange(0, this_process, Ordering::SeqCst, Ordering::SeqCst);
        if let Err(owner) = claimed
            && owner != this_process
        {
            bail!(
                NoDevice,
                "{} was started before this process was forked, and does not work in a child; start the worker as a \
                 new program (in Python, with the start method \"spawn\"), or use device=host",
                self.name
            );
        }
        Ok(())
    }
}

//! The library's threads. They take none of the host program's signals, and each wait for one has a time limit.

use std::convert::Infallible;
use std::thread::{JoinHandle, ThreadId};
use std::time::Duration;

use super::poll::poll_until;
use super::scheduling::on_former_cores;
use super::signals::with_signals_blocked;
use crate::error::{Result, bail};

/// One of the library's threads. Dropping this lets the thread run on.
pub struct Worker {
    thread: JoinHandle<()>,
}

impl Worker {
    /// Starts `work` on a new thread with this name.
    pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<Worker> {
        #[cfg(windows)]
        keep_library_loaded();
        let work = on_former_cores(work);
        let builder = std::thread::Builder::new().name(name.into());
        // A new thread inherits the mask, so there is no moment at which it could take a signal.
        match with_signals_blocked(|| builder.spawn(work)) {
            Ok(thread) => Ok(Worker { thread }),
            Err(cause) => bail!(
                Memory,
                "cannot start a thread ({cause}); raise the limit on threads or memory"
            ),
        }
    }

    /// The thread's identity.
    pub fn id(&self) -> ThreadId {
        self.thread.thread().id()
    }

    /// Whether the thread has ended.
    pub fn finished(&self) -> bool {
        self.thread.is_finished()
    }

    /// Waits for the thread to end. Gives false if it has not ended within the timeout, or if it panicked.
    pub fn join(self, timeout: Duration) -> bool {
        let Ok(ended) = poll_until::<Infallible>(timeout, || Ok(self.finished()));
        ended && self.thread.join().is_ok()
    }
}

/// Keeps this library loaded until the process ends, since a thread may still run when the host program unloads it. On
/// other systems a flag of the linker does that.
#[cfg(windows)]
fn keep_library_loaded() {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, address: *const (), module: *mut *mut ()) -> i32;
    }
    const PIN: u32 = 0x1;
    const FROM_ADDRESS: u32 = 0x4;
    let address = keep_library_loaded as *const ();
    let mut module = std::ptr::null_mut();
    // SAFETY: `address` lies within this library, and the call writes one handle to `module`.
    unsafe { GetModuleHandleExW(PIN | FROM_ADDRESS, address, &mut module) };
}

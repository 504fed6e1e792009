//! Threads that are good guests: they take none of the host's signals, and nobody waits for one for good.

use std::thread::{JoinHandle, ThreadId};
use std::time::Duration;

use super::signals::with_signals_blocked;
use super::time::poll_until;
use crate::error::{Error, Result, bail, error};

/// A thread of ours. Dropping it lets it run on.
pub struct Worker(JoinHandle<()>);

impl Worker {
    /// Starts a thread.
    pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<Worker> {
        pin_this_library();
        #[cfg(target_os = "linux")]
        let work = on_former_cores(work);
        // A new thread inherits the mask, so there is no moment at which it could take a signal.
        let thread =
            with_signals_blocked(|| std::thread::Builder::new().name(name.into()).spawn(work));
        thread.map(Worker).map_err(|cause| {
            error!(
                Memory,
                "cannot start a thread ({cause}); raise the limit on threads or memory"
            )
        })
    }

    /// The thread's identity.
    pub fn id(&self) -> ThreadId {
        self.0.thread().id()
    }

    /// Whether the thread has ended.
    pub fn finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Waits for the thread to end, and says whether it did within `bound`.
    pub fn join(self, bound: Duration) -> bool {
        poll_until::<Error>(bound, || Ok(self.finished())) == Ok(true) && self.0.join().is_ok()
    }
}

/// Keeps the library loaded for good, since a thread may outlive the host's unloading it. Elsewhere the linker does.
fn pin_this_library() {
    #[cfg(windows)]
    {
        #[link(name = "kernel32")]
        unsafe extern "system" {
            fn GetModuleHandleExW(flags: u32, address: *const (), module: *mut *mut ()) -> i32;
        }
        const PIN_FROM_ADDRESS: u32 = 0x1 | 0x4;
        // SAFETY: the address is within this library, and the result has a place.
        unsafe {
            GetModuleHandleExW(
                PIN_FROM_ADDRESS,
                pin_this_library as *const (),
                &mut std::ptr::null_mut(),
            )
        };
    }
}

#[cfg(target_os = "linux")]
thread_local! {
    /// The cores that this thread had before it was bound to one.
    static FORMER_CORES: std::cell::Cell<Option<libc::cpu_set_t>> = const { std::cell::Cell::new(None) };
}

/// A thread that the engine starts must not share the core that the engine spins on.
#[cfg(target_os = "linux")]
fn on_former_cores(work: impl FnOnce() + Send) -> impl FnOnce() + Send {
    let former = FORMER_CORES.get();
    move || {
        // SAFETY: the set outlives the call; 0 is the calling thread.
        former.map(|cores| unsafe { libc::sched_setaffinity(0, size_of_val(&cores), &cores) });
        work();
    }
}

/// Gives the calling thread a real-time priority (0: leave it) and a core.
#[cfg(target_os = "linux")]
pub fn tune_this_thread(priority: i32, core: Option<usize>) -> Result<()> {
    if let Some(core) = core {
        // SAFETY: an all-zero set is an empty one, and `core` is checked against its size.
        let bound = unsafe {
            let [mut set, mut former]: [libc::cpu_set_t; 2] = std::mem::zeroed();
            FORMER_CORES.set(
                (libc::sched_getaffinity(0, size_of_val(&former), &mut former) == 0)
                    .then_some(former),
            );
            core < libc::CPU_SETSIZE as usize && {
                libc::CPU_SET(core, &mut set);
                libc::sched_setaffinity(0, size_of_val(&set), &set) == 0
            }
        };
        if !bound {
            bail!(
                Value,
                "engine_core {core} is not a core that this process may use; choose another, or -1 for any"
            );
        }
    }
    // Threads that the engine starts go back to the normal priority.
    let policy = libc::SCHED_FIFO | libc::SCHED_RESET_ON_FORK;
    let parameter = libc::sched_param {
        sched_priority: priority,
    };
    // SAFETY: the parameter outlives the call; 0 is the calling thread.
    if priority > 0 && unsafe { libc::sched_setscheduler(0, policy, &parameter) } != 0 {
        let cause = std::io::Error::last_os_error();
        bail!(
            Value,
            "engine_priority {priority} was refused ({cause}); raise rtprio in limits.conf, or use 0"
        );
    }
    Ok(())
}

/// Gives the calling thread a real-time priority (0: leave it) and a core.
#[cfg(not(target_os = "linux"))]
pub fn tune_this_thread(priority: i32, core: Option<usize>) -> Result<()> {
    if priority > 0 || core.is_some() {
        bail!(
            Value,
            "engine_priority and engine_core work on Linux only; leave them out"
        );
    }
    Ok(())
}

/// Runs `handler` when the process exits, before the handlers that were registered earlier.
pub fn at_exit(handler: extern "C" fn()) {
    // Windows ends all other threads before it runs a library's handlers, so there is nobody to wait for.
    if cfg!(unix) {
        // SAFETY: the library is never unloaded, so the handler stays valid.
        unsafe { libc::atexit(handler) };
    }
}

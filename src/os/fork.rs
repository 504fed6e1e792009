//! Counts forks, so that a child process can tell its own state from the copy of its parent's.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

/// The number of forks between the process that first used the library and this process.
static FORK_DEPTH: AtomicU32 = AtomicU32::new(0);

/// Gives [`FORK_DEPTH`], and makes sure that later forks are counted.
pub fn fork_depth() -> u32 {
    static COUNTING: AtomicBool = AtomicBool::new(false);
    // Two threads may both register the handler. That does no harm, since only a change of the depth matters.
    if !COUNTING.load(Ordering::Acquire) {
        count_forks();
        COUNTING.store(true, Ordering::Release);
    }
    FORK_DEPTH.load(Ordering::Relaxed)
}

#[cfg(unix)]
fn count_forks() {
    extern "C" fn in_child() {
        FORK_DEPTH.fetch_add(1, Ordering::Relaxed);
    }
    // SAFETY: the handler only changes an atomic, which a child may do, and the library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

#[cfg(not(unix))]
fn count_forks() {}

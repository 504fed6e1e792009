//! Leaves signals to the host program. Our threads take no signals, and no handler of a driver stays installed.

use super::lock::Mutex;
use super::per_process::PerProcess;

/// Runs a call that may start a vendor's driver or its compiler, and then puts back every signal handler of the host.
///
/// Threads that the driver starts meanwhile take no signals. One such call runs at a time, since a second would
/// otherwise save the handlers that the first is about to undo.
pub fn keeping_signals<T>(work: impl FnOnce() -> T) -> T {
    static ONE_AT_A_TIME: PerProcess<Mutex<()>> = PerProcess::new();
    let _turn = ONE_AT_A_TIME.lock();
    with_signals_blocked(|| {
        #[cfg(target_os = "linux")]
        let _handlers = linux::SavedHandlers::save();
        work()
    })
}

/// Runs `work` with all signals blocked except those of faults. A thread that it starts inherits that mask.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "linux")]
    let _mask = linux::SavedMask::block_all();
    work()
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ptr::{null, null_mut};

    fn empty_set() -> libc::sigset_t {
        // SAFETY: a signal set is an array of integers, and all zeros is the empty set.
        unsafe { std::mem::zeroed() }
    }

    /// The calling thread's signal mask, which is put back when this is dropped.
    pub struct SavedMask(libc::sigset_t);

    impl SavedMask {
        /// Blocks every signal except those that report a fault of the thread itself.
        pub fn block_all() -> SavedMask {
            let mut blocked = empty_set();
            let mut saved = empty_set();
            // SAFETY: each call reads or writes only the two sets, which are initialised and outlive it.
            unsafe {
                libc::sigfillset(&mut blocked);
                for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
                    libc::sigdelset(&mut blocked, fault);
                }
                libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut saved);
            }
            SavedMask(saved)
        }
    }

    impl Drop for SavedMask {
        /// A driver that wrote its cache beyond the limit on file sizes has raised SIGXFSZ, which would end the host
        /// once it is unblocked. That signal is taken first.
        fn drop(&mut self) {
            let mut file_too_large = empty_set();
            let no_wait = libc::timespec {
                tv_sec: 0,
                tv_nsec: 0,
            };
            // SAFETY: the sets and the timeout outlive the calls, and both null pointers stand for optional results.
            unsafe {
                if libc::sigismember(&self.0, libc::SIGXFSZ) == 0 {
                    libc::sigaddset(&mut file_too_large, libc::SIGXFSZ);
                    libc::sigtimedwait(&file_too_large, null_mut(), &no_wait);
                }
                libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, null_mut());
            }
        }
    }

    fn action_of(signal: i32) -> Option<libc::sigaction> {
        // SAFETY: an action holds integers and an optional function pointer, so all zeros is valid.
        let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
        // SAFETY: without a new action the call changes nothing, and only writes the present one to `action`.
        let status = unsafe { libc::sigaction(signal, null(), &mut action) };
        (status == 0).then_some(action)
    }

    /// The process's signal handlers and this thread's signal stack, which are put back when this is dropped.
    pub struct SavedHandlers {
        actions: Vec<(i32, libc::sigaction)>,
        stack: libc::stack_t,
    }

    impl SavedHandlers {
        pub fn save() -> SavedHandlers {
            let mut actions = Vec::new();
            for signal in 1..=libc::SIGRTMAX() {
                if let Some(action) = action_of(signal) {
                    actions.push((signal, action));
                }
            }
            let mut stack = libc::stack_t {
                ss_sp: null_mut(),
                ss_flags: libc::SS_DISABLE,
                ss_size: 0,
            };
            // SAFETY: without a new stack the call changes nothing, and only writes the present one to `stack`.
            unsafe { libc::sigaltstack(null(), &mut stack) };
            SavedHandlers { actions, stack }
        }
    }

    impl Drop for SavedHandlers {
        fn drop(&mut self) {
            for (signal, saved) in &self.actions {
                // Setting an action that has not changed could discard a pending signal.
                if action_of(*signal).is_some_and(|now| now.sa_sigaction != saved.sa_sigaction) {
                    // SAFETY: this is the action that the host had installed.
                    unsafe { libc::sigaction(*signal, saved, null_mut()) };
                }
            }
            // SAFETY: this is the stack that the host had given this thread.
            unsafe { libc::sigaltstack(&self.stack, null_mut()) };
        }
    }
}

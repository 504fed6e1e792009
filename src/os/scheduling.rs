//! Binds a thread to a core and gives it a real-time priority, without passing either on to the threads that it starts.

#[cfg(target_os = "linux")]
pub use linux::{on_former_cores, tune_this_thread};
#[cfg(not(target_os = "linux"))]
pub use other_systems::{on_former_cores, tune_this_thread};

#[cfg(target_os = "linux")]
mod linux {
    use std::cell::Cell;

    use libc::cpu_set_t;

    use crate::error::{Result, bail};

    /// The process ID that means the calling thread.
    const THIS_THREAD: libc::pid_t = 0;

    thread_local! {
        /// The cores that this thread had before it was bound to one.
        static FORMER_CORES: Cell<Option<cpu_set_t>> = const { Cell::new(None) };
    }

    /// Binds the calling thread to `core`, and gives it a real-time `priority`. A priority of 0 leaves it as it is.
    pub fn tune_this_thread(priority: i32, core: Option<usize>) -> Result<()> {
        if let Some(core) = core {
            bind_to_core(core)?;
        }
        if priority > 0 {
            set_real_time_priority(priority)?;
        }
        Ok(())
    }

    /// Wraps the work of a new thread, so that it runs on the cores that the calling thread had before it was bound.
    /// The new thread would otherwise share the one core on which the calling thread spins.
    pub fn on_former_cores(work: impl FnOnce() + Send) -> impl FnOnce() + Send {
        let former_cores = FORMER_CORES.get();
        move || {
            if let Some(cores) = former_cores {
                set_cores(&cores);
            }
            work();
        }
    }

    fn bind_to_core(core: usize) -> Result<()> {
        FORMER_CORES.set(present_cores());
        let bound = match only_core(core) {
            Some(cores) => set_cores(&cores),
            None => false,
        };
        if !bound {
            bail!(
                Value,
                "engine_core {core} is not a core that this process may use; choose another, or -1 for any"
            );
        }
        Ok(())
    }

    fn no_cores() -> cpu_set_t {
        // SAFETY: a set of cores is an array of integers, and all zeros is the empty set.
        unsafe { std::mem::zeroed() }
    }

    /// The set that holds only `core`, or `None` if no set can hold so high a number.
    fn only_core(core: usize) -> Option<cpu_set_t> {
        if core >= libc::CPU_SETSIZE as usize {
            return None;
        }
        let mut cores = no_cores();
        // SAFETY: `core` has just been checked against the size of the set.
        unsafe { libc::CPU_SET(core, &mut cores) };
        Some(cores)
    }

    /// The cores on which the calling thread may run.
    fn present_cores() -> Option<cpu_set_t> {
        let mut cores = no_cores();
        // SAFETY: the call writes no more than the size that it is given, which is that of `cores`.
        let status =
            unsafe { libc::sched_getaffinity(THIS_THREAD, size_of_val(&cores), &mut cores) };
        (status == 0).then_some(cores)
    }

    /// Restricts the calling thread to `cores`, and gives whether that was allowed.
    fn set_cores(cores: &cpu_set_t) -> bool {
        // SAFETY: the call reads no more than the size that it is given, which is that of `cores`.
        unsafe { libc::sched_setaffinity(THIS_THREAD, size_of_val(cores), cores) == 0 }
    }

    fn set_real_time_priority(priority: i32) -> Result<()> {
        // With the second flag, the threads that this thread starts have the normal priority.
        let policy = libc::SCHED_FIFO | libc::SCHED_RESET_ON_FORK;
        let parameter = libc::sched_param {
            sched_priority: priority,
        };
        // SAFETY: the call only reads `parameter`, which outlives it.
        let status = unsafe { libc::sched_setscheduler(THIS_THREAD, policy, &parameter) };
        if status != 0 {
            let cause = std::io::Error::last_os_error();
            bail!(
                Value,
                "engine_priority {priority} was refused ({cause}); raise rtprio in limits.conf, or use 0"
            );
        }
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
mod other_systems {
    use crate::error::{Result, bail};

    /// Refuses any real-time priority and any core.
    pub fn tune_this_thread(priority: i32, core: Option<usize>) -> Result<()> {
        if priority > 0 || core.is_some() {
            bail!(
                Value,
                "engine_priority and engine_core work on Linux only; leave them out"
            );
        }
        Ok(())
    }

    /// Gives `work` as it is, since no thread is ever bound to a core.
    pub fn on_former_cores(work: impl FnOnce() + Send) -> impl FnOnce() + Send {
        work
    }
}

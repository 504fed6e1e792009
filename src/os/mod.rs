//! What gpustream needs of the operating system: a clock, threads, locks, and ways to leave the host program as it was.

mod clock;
mod copy_threads;
mod deadline;
mod driver_owner;
mod exit;
mod fair_lock;
mod float_mode;
mod fork;
mod heartbeat;
mod library;
mod lock;
mod memory;
mod per_process;
mod poll;
mod pool;
mod scheduling;
mod signals;
mod stall_timer;
mod task;
#[cfg(windows)]
mod timed_event;
mod uncached_copy;
mod wakeup;
mod worker;

pub use clock::{Clock, Monotonic, now_ns};
pub use copy_threads::{CopyPart, CopyThreads};
pub use deadline::Deadline;
pub use driver_owner::DriverOwner;
pub use exit::at_exit;
pub use fair_lock::{FairGuard, FairLock, FairMutex};
pub use float_mode::in_default_float_mode;
pub use heartbeat::Heartbeat;
pub use library::Library;
pub use lock::{Condvar, Mutex, MutexGuard};
pub use memory::{available_memory, check_memory, filled, no_memory};
pub use per_process::PerProcess;
pub use poll::{back_off, poll_until};
pub use pool::Pool;
pub use scheduling::tune_this_thread;
pub use signals::keeping_signals;
pub use stall_timer::StallTimer;
pub use task::Task;
pub use uncached_copy::copy_uncached;
pub use wakeup::Wakeup;
pub use worker::Worker;

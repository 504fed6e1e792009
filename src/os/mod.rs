//! What gpustream needs of the operating system: a clock, threads, locks, and ways to leave the host as it was.

mod float_mode;
mod fork;
mod library;
mod lock;
mod memory;
mod signals;
mod task;
mod time;
mod wakeup;
mod worker;

pub use float_mode::in_default_float_mode;
pub use fork::{DriverOwner, PerProcess};
pub use library::Library;
pub use lock::{Condvar, FairGuard, FairLock, FairMutex, Mutex, MutexGuard};
pub use memory::{available_memory, check_memory, filled, no_memory};
pub use signals::keeping_signals;
pub use task::Task;
pub use time::{Clock, Deadline, Heartbeat, Monotonic, StallTimer, back_off, now_ns, poll_until};
pub use wakeup::Wakeup;
pub use worker::{Worker, at_exit, tune_this_thread};

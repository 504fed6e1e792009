//! Process-wide state that stays sound across a `fork`.
//!
//! A child has a copy of its parent's memory and none of its threads, so any lock may be held there for ever. The
//! child therefore never waits for its parent's state: it makes its own.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use once_cell::race::OnceBox;

use crate::error::{Result, bail};

/// The number of forks between the process that first used the library and this process.
static FORK_DEPTH: AtomicU32 = AtomicU32::new(0);

/// Gives [`FORK_DEPTH`], and makes sure that later forks are counted.
fn fork_depth() -> u32 {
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

/// The value of one process, and a link to that of its child, which only the child fills in.
struct Generation<T> {
    depth: u32,
    value: T,
    child: OnceBox<Generation<T>>,
}

/// A static of which each process has its own value. Making the value takes no lock.
pub struct PerProcess<T> {
    first: OnceBox<Generation<T>>,
    make: fn(Option<&T>) -> T,
}

impl<T: Default> PerProcess<T> {
    /// Each process begins with the default value.
    pub const fn new() -> PerProcess<T> {
        PerProcess::from_parent(|_| T::default())
    }
}

impl<T> PerProcess<T> {
    /// Each process begins with what `make` gives for its parent's value. `make` must not wait for any lock in that.
    pub const fn from_parent(make: fn(Option<&T>) -> T) -> PerProcess<T> {
        PerProcess {
            first: OnceBox::new(),
            make,
        }
    }
}

impl<T> std::ops::Deref for PerProcess<T> {
    type Target = T;

    fn deref(&self) -> &T {
        let depth = fork_depth();
        let mut link = &self.first;
        let mut parent = None;
        loop {
            let make = || {
                Box::new(Generation {
                    depth,
                    value: (self.make)(parent),
                    child: OnceBox::new(),
                })
            };
            let generation = link.get_or_init(make);
            if generation.depth == depth {
                return &generation.value;
            }
            parent = Some(&generation.value);
            link = &generation.child;
        }
    }
}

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
        match self
            .owner
            .compare_exchange(0, this_process, Ordering::SeqCst, Ordering::SeqCst)
        {
            Err(owner) if owner != this_process => bail!(
                NoDevice,
                "{} was started before this process was forked, and does not work in a child; start the worker as a \
                 new program (in Python, with the start method \"spawn\"), or use device=host",
                self.name
            ),
            _ => Ok(()),
        }
    }
}

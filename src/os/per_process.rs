//! Process-wide state that stays sound across a `fork`.
//!
//! A child has a copy of its parent's memory and none of its threads, so any lock may be held there for ever. The
//! child therefore never waits for its parent's state, and makes its own.

use once_cell::race::OnceBox;

use super::fork::fork_depth;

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
    /// Each process begins with what `make` gives for its parent's value. `make` must not wait for any lock in that value.
    pub const fn from_parent(make: fn(Option<&T>) -> T) -> PerProcess<T> {
        PerProcess {
            first: OnceBox::new(),
            make,
        }
    }
}

impl<T> std::ops::Deref for PerProcess<T> {
    type Target = T;

    /// Follows the links from the first process to this one, and makes this process's value if there is none yet.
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

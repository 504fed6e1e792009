//! Opaque handles. They are looked up, never dereferenced, and never used twice.

use std::collections::HashMap;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::{Error, error};
use crate::os::PerProcess;
use crate::sync::{Mutex, MutexGuard};

/// Shared by all tables, so that a handle of one is foreign to every other. It starts high, so
/// that a count passed by mistake is no handle. At a million a second it passes 2^53 in 285 years.
static NEXT: AtomicU64 = AtomicU64::new(FIRST);
const FIRST: u64 = 1 << 20;

/// The first handle that this process made. Lower ones were made by a parent, before a fork.
static FIRST_OWN: PerProcess<u64> = PerProcess::from_parent(|_| NEXT.load(Ordering::Relaxed));

/// The error for a handle that a parent process made, if `handle` is one.
pub fn inherited(what: &str, handle: u64) -> Option<Error> {
    if !(FIRST..*FIRST_OWN).contains(&handle) {
        return None;
    }
    Some(error!(
        Handle,
        "the {what} handle {handle} is from before a fork, and works only in the parent; open a new stream in the child"
    ))
}

/// Objects by handle. No entry is dropped under the table's lock.
pub struct Table<T> {
    entries: Mutex<HashMap<u64, T>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table {
            entries: Mutex::new(HashMap::new()),
        }
    }
}

impl<T> Table<T> {
    fn lock(&self) -> MutexGuard<'_, HashMap<u64, T>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A table for a forked child, with what `copy` gives for each entry. It is empty if the fork found this one locked.
    pub fn copy_for_child(&self, copy: impl Fn(&T) -> Option<T>) -> Table<T> {
        let Ok(entries) = self.entries.try_lock() else {
            return Table::default();
        };
        let copies = entries
            .iter()
            .filter_map(|(&handle, entry)| Some((handle, copy(entry)?)));
        Table {
            entries: Mutex::new(copies.collect()),
        }
    }

    /// Gives `entry` a new handle.
    pub fn insert(&self, entry: T) -> u64 {
        let first_own = *FIRST_OWN;
        let handle = NEXT.fetch_add(1, Ordering::Relaxed);
        debug_assert!(handle >= first_own);
        self.lock().insert(handle, entry);
        handle
    }

    /// Runs `quick` on the entry, under the table's lock.
    pub fn with<R>(&self, handle: u64, quick: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.lock().get_mut(&handle).map(quick)
    }

    /// Takes the entry out if `now` agrees. Of several callers, one gets it.
    pub fn remove_if(&self, handle: u64, now: impl FnOnce(&mut T) -> bool) -> Option<T> {
        let mut entries = self.lock();
        if now(entries.get_mut(&handle)?) {
            entries.remove(&handle)
        } else {
            None
        }
    }

    /// Takes out every entry that `chosen` picks.
    pub fn remove_all(&self, chosen: impl Fn(&T) -> bool) -> Vec<T> {
        self.lock()
            .extract_if(|_, entry| chosen(entry))
            .map(|(_, entry)| entry)
            .collect()
    }
}

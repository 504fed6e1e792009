//! The opaque handles of the C ABI. A handle is a number that is looked up in a table, and is never given out twice.

use std::collections::HashMap;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::{Error, error};
use crate::os::PerProcess;
use crate::sync::{Mutex, MutexGuard};

/// The lowest handle. It is high, so that a count that is passed by mistake is no handle.
const FIRST: u64 = 1 << 20;

/// The next handle. All tables share it, so a handle of one table is unknown to every other. At a million handles a
/// second it takes 285 years to pass 2^53, beyond which a double could not hold a handle.
static NEXT: AtomicU64 = AtomicU64::new(FIRST);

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

/// A table of objects by handle. Entries are handed out on removal, so none is dropped under the table's lock.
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

    /// Makes the table for a forked child, with what `copy` gives for each entry. That table is empty if this one was
    /// locked at the moment of the fork.
    pub fn copy_for_child(&self, copy: impl Fn(&T) -> Option<T>) -> Table<T> {
        let Ok(entries) = self.entries.try_lock() else {
            return Table::default();
        };
        let mut copies = HashMap::new();
        for (&handle, entry) in entries.iter() {
            if let Some(copied) = copy(entry) {
                copies.insert(handle, copied);
            }
        }
        Table {
            entries: Mutex::new(copies),
        }
    }

    /// Adds `entry`, and gives its new handle.
    pub fn insert(&self, entry: T) -> u64 {
        // The first use of `FIRST_OWN` in a process sets it, which must happen before this handle is taken.
        let first_own = *FIRST_OWN;
        let handle = NEXT.fetch_add(1, Ordering::Relaxed);
        debug_assert!(handle >= first_own);
        self.lock().insert(handle, entry);
        handle
    }

    /// Runs `work` on an entry, or gives `None` for an unknown handle. The table is locked, so `work` must be quick.
    pub fn with<R>(&self, handle: u64, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.lock().get_mut(&handle).map(work)
    }

    /// Removes an entry if `should_remove` gives true for it. Of several callers, only one gets the entry.
    pub fn remove_if(&self, handle: u64, should_remove: impl FnOnce(&mut T) -> bool) -> Option<T> {
        let mut entries = self.lock();
        let entry = entries.get_mut(&handle)?;
        if should_remove(entry) {
            entries.remove(&handle)
        } else {
            None
        }
    }

    /// Removes every entry for which `should_remove` gives true.
    pub fn remove_all(&self, should_remove: impl Fn(&T) -> bool) -> Vec<T> {
        self.lock()
            .extract_if(|_, entry| should_remove(entry))
            .map(|(_, entry)| entry)
            .collect()
    }
}

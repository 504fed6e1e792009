//! Opaque handles. They are looked up, never dereferenced, and never used twice.

use std::collections::HashMap;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::sync::{Mutex, MutexGuard};

/// Shared by all tables, so that a handle of one is foreign to every other. It starts high, so
/// that a count passed by mistake is no handle. At a million a second it passes 2^53 in 285 years.
static NEXT: AtomicU64 = AtomicU64::new(1 << 20);

/// Objects by handle. No entry is dropped under the table's lock.
pub struct Table<T> {
    entries: Mutex<HashMap<u64, T>>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { entries: Mutex::new(HashMap::new()) }
    }
}

impl<T> Table<T> {
    fn lock(&self) -> MutexGuard<'_, HashMap<u64, T>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives `entry` a new handle.
    pub fn insert(&self, entry: T) -> u64 {
        let handle = NEXT.fetch_add(1, Ordering::Relaxed);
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
        if now(entries.get_mut(&handle)?) { entries.remove(&handle) } else { None }
    }

    /// Takes out every entry that `chosen` picks.
    pub fn remove_all(&self, chosen: impl Fn(&T) -> bool) -> Vec<T> {
        self.lock().extract_if(|_, entry| chosen(entry)).map(|(_, entry)| entry).collect()
    }
}

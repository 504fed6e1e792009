//! A shared pointer whose allocations are used again, so that sharing an object for each buffer allocates nothing.

use std::ops::Deref;
use std::sync::Arc;

use crate::os::{Mutex, PerProcess};

/// The allocation behind a [`Recycled`]. It holds `None` while it is spare.
type SharedCell<T> = Arc<Option<T>>;

/// The spare allocations for one type. There are never more than were once stocked or in use together.
pub struct Spares<T> {
    cells: PerProcess<Mutex<Vec<SharedCell<T>>>>,
}

impl<T> Spares<T> {
    /// Makes an empty stock of spares.
    pub const fn new() -> Spares<T> {
        Spares {
            cells: PerProcess::new(),
        }
    }

    /// Allocates spares until there are at least `count`.
    pub fn stock(&self, count: usize) {
        let mut spares = self.cells.lock();
        let count = count.max(spares.len());
        spares.resize_with(count, Arc::default);
    }

    /// Shares `value`, as `Arc::new` would. This allocates only if there is no spare.
    pub fn share(&'static self, value: T) -> Recycled<T> {
        let mut cell = self.cells.lock().pop().unwrap_or_default();
        *Arc::get_mut(&mut cell).expect("a spare has one owner") = Some(value);
        Recycled {
            cell: Some(cell),
            spares: self,
        }
    }
}

/// A shared pointer. Its last owner drops the value, and returns the allocation to the spares.
pub struct Recycled<T: 'static> {
    /// This is `None` only while the pointer is being dropped.
    cell: Option<SharedCell<T>>,
    spares: &'static Spares<T>,
}

impl<T> Clone for Recycled<T> {
    fn clone(&self) -> Self {
        Recycled {
            cell: self.cell.clone(),
            spares: self.spares,
        }
    }
}

impl<T> Deref for Recycled<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.cell
            .as_deref()
            .and_then(Option::as_ref)
            .expect("it has its value until it is dropped")
    }
}

impl<T> Drop for Recycled<T> {
    fn drop(&mut self) {
        let Some(mut cell) = self.cell.take() else {
            return;
        };
        // Each owner gives up its reference under the lock, so that of the last two owners one sees that it is alone.
        let mut spares = self.spares.cells.lock();
        let Some(content) = Arc::get_mut(&mut cell) else {
            drop(cell);
            return;
        };
        let value = content.take();
        spares.push(cell);
        // The value's own `Drop` may take locks, so it runs after this one is released.
        drop(spares);
        drop(value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_goes_with_its_last_owner_and_the_next_takes_its_place() {
        static SPARES: Spares<Arc<()>> = Spares::new();
        let counted = Arc::new(());
        let first = SPARES.share(counted.clone());
        let second = first.clone();
        let place = &raw const *first;
        drop(first);
        assert_eq!(Arc::strong_count(&second), 2);
        drop(second);
        assert_eq!(Arc::strong_count(&counted), 1);
        assert_eq!(SPARES.cells.lock().len(), 1);
        assert!(std::ptr::eq(place, &*SPARES.share(counted)));
    }
}

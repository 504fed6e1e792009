//! Shared objects that are made for each buffer, in allocations that are used again.

use std::ops::Deref;
use std::sync::Arc;

use crate::os::{Mutex, PerProcess};

/// The empty allocations for one type. There are never more than were once stocked or in use together.
pub struct Spares<T>(PerProcess<Mutex<Vec<Arc<Option<T>>>>>);

impl<T> Spares<T> {
    /// None yet.
    pub const fn new() -> Spares<T> {
        Spares(PerProcess::new())
    }

    /// Has at least `count` ready.
    pub fn stock(&self, count: usize) {
        let mut spares = self.0.lock();
        let count = count.max(spares.len());
        spares.resize_with(count, Arc::default);
    }

    /// Shares `value`, as `Arc::new` would.
    pub fn share(&'static self, value: T) -> Recycled<T> {
        let mut cell = self.0.lock().pop().unwrap_or_default();
        *Arc::get_mut(&mut cell).expect("a spare has one owner") = Some(value);
        Recycled {
            cell: Some(cell),
            spares: self,
        }
    }
}

/// Like an `Arc`. Its value is dropped with its last owner.
pub struct Recycled<T: 'static> {
    cell: Option<Arc<Option<T>>>,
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
        // Under the lock, so that of two last owners one sees that it is alone.
        let (Some(mut cell), mut spares) = (self.cell.take(), self.spares.0.lock()) else {
            return;
        };
        let value = Arc::get_mut(&mut cell).map(Option::take);
        if value.is_some() {
            spares.push(cell);
        } else {
            drop(cell);
        }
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
        let (second, place) = (first.clone(), &raw const *first);
        drop(first);
        assert_eq!(Arc::strong_count(&second), 2);
        drop(second);
        assert_eq!((Arc::strong_count(&counted), SPARES.0.lock().len()), (1, 1));
        assert!(std::ptr::eq(place, &*SPARES.share(counted)));
    }
}

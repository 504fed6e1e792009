//! Shares a large copy on the host among a few threads. One core copies only a fraction of what a PCIe link carries.

use std::time::Duration;

use once_cell::sync::OnceCell;
use rayon::prelude::*;

use super::pool::Pool;
use crate::error::Result;

/// A copy is shared only if it has at least so many bytes, because waking the threads takes time.
const LEAST_SHARED_BYTES: usize = 1 << 20;
/// Each thread's part is a multiple of so many elements, so that no two threads write to one cache line.
const PART_MULTIPLE: usize = 64;

/// The threads for large copies. They are started by the first such copy.
pub struct CopyThreads {
    /// It is `None` if the process may have no more threads.
    pool: OnceCell<Option<Pool>>,
    timeout: Duration,
}

/// One thread's part of the destination of a copy.
pub struct CopyPart<'a, T> {
    /// The part's number, which is less than [`CopyThreads::MOST_PARTS`].
    pub number: usize,
    /// The index of the part's first element in the whole destination.
    pub start: usize,
    /// The elements to fill.
    pub elements: &'a mut [T],
}

impl CopyThreads {
    /// The most parts that a copy is cut into.
    pub const MOST_PARTS: usize = 6;

    /// Starts no thread yet. A drop waits `timeout` for each thread at most.
    pub fn new(timeout: Duration) -> CopyThreads {
        CopyThreads {
            pool: OnceCell::new(),
            timeout,
        }
    }

    /// Cuts `destination` into parts, and calls `fill` for each. A small destination is one part, on this thread.
    pub fn fill<T: Send>(
        &self,
        destination: &mut [T],
        fill: impl Fn(CopyPart<T>) -> Result<()> + Sync,
    ) -> Result<()> {
        let Some(pool) = self.pool_for(size_of_val(destination)) else {
            return fill(CopyPart {
                number: 0,
                start: 0,
                elements: destination,
            });
        };
        let part_length = destination
            .len()
            .div_ceil(pool.threads())
            .next_multiple_of(PART_MULTIPLE);
        let mut outcome = Ok(());
        pool.run(|| {
            let parts = destination.par_chunks_mut(part_length).enumerate();
            outcome = parts.try_for_each(|(number, elements)| {
                fill(CopyPart {
                    number,
                    start: number * part_length,
                    elements,
                })
            });
        });
        outcome
    }

    /// The threads that should share a copy of so many `bytes`, if any.
    fn pool_for(&self, bytes: usize) -> Option<&Pool> {
        if bytes < LEAST_SHARED_BYTES {
            return None;
        }
        let start = || {
            // Half of the cores are left to the application and to the acquisition thread, where there are that many.
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            Pool::start((cores / 2).clamp(2, Self::MOST_PARTS), self.timeout).ok()
        };
        self.pool.get_or_init(start).as_ref()
    }
}

//! A pool of threads, for processing on the host and for large copies.

use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::worker::Worker;
use crate::error::{Result, error};

/// A pool of threads. Dropping it waits for them to end.
pub struct Pool {
    /// This is `None` only during the drop.
    pool: Option<ThreadPool>,
    workers: Vec<Worker>,
    timeout: Duration,
}

impl Pool {
    /// Starts so many `threads`, or one for each core if that is 0. A drop waits `timeout` for each at most.
    pub fn start(threads: usize, timeout: Duration) -> Result<Pool> {
        let mut workers = Vec::new();
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .spawn_handler(|thread| {
                let worker = Worker::spawn("gpustream-work", || thread.run());
                workers.push(worker.map_err(std::io::Error::other)?);
                Ok(())
            })
            .build()
            .map_err(|cause| error!(Memory, "{cause}; or lower host_threads"))?;
        Ok(Pool {
            pool: Some(pool),
            workers,
            timeout,
        })
    }

    /// The number of threads.
    pub fn threads(&self) -> usize {
        self.workers.len()
    }

    /// Runs `work` in the pool, and returns when it is done. A panic in it goes on in the caller.
    pub fn run(&self, work: impl FnOnce() + Send) {
        if let Some(pool) = &self.pool {
            pool.install(work);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.pool = None;
        for worker in self.workers.drain(..) {
            worker.join(self.timeout);
        }
    }
}

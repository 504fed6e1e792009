//! Starts and ends the thread that reads the file. Each run has a thread of its own.

use std::sync::Arc;
use std::time::Duration;

use super::reader::FileReader;
use crate::error::{Result, bail};
use crate::os::Worker;
use crate::source::staging::Producer;

/// The reading thread as a producer of samples. Dropping this ends the thread.
pub struct ReaderThread {
    reader: Arc<FileReader>,
    worker: Option<Worker>,
    join_timeout: Duration,
}

impl ReaderThread {
    /// No thread is started until a run begins. A thread that takes longer than `join_timeout` to end counts as hung.
    pub fn new(reader: FileReader, join_timeout: Duration) -> ReaderThread {
        ReaderThread {
            reader: Arc::new(reader),
            worker: None,
            join_timeout,
        }
    }

    /// Ends the thread, and says whether it has gone.
    fn end_thread(&mut self) -> bool {
        // Only a new run withdraws a request to quit. One that is still there is from a thread that hung.
        let hung_before = self.reader.request_quit();
        if hung_before {
            return false;
        }
        match self.worker.take() {
            Some(worker) => worker.join(self.join_timeout),
            None => true,
        }
    }
}

impl Producer for ReaderThread {
    fn halt(&mut self) -> Result<()> {
        if !self.end_thread() {
            bail!(
                Hung,
                "a read of the file has not returned; check its disk or network share, and open the stream anew"
            );
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        self.reader.withdraw_quit();
        let reader = self.reader.clone();
        self.worker = Some(Worker::spawn("gpustream-file", move || reader.run())?);
        Ok(())
    }
}

impl Drop for ReaderThread {
    fn drop(&mut self) {
        self.end_thread();
    }
}

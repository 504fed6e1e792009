//! The error texts of one config or stream, kept apart by thread.
//!
//! A thread gets the text of its own last error, even if another thread has failed since. LabVIEW may make the failing
//! call on one thread and ask on another, so a thread that has no unread error of its own gets the latest of any thread.

use std::collections::VecDeque;
use std::thread::ThreadId;

use crate::os::Mutex;

/// The most threads whose errors are kept. The oldest error makes room for a new one.
const MAX_THREADS: usize = 64;

/// The last error of one thread.
struct ThreadError {
    thread: ThreadId,
    text: String,
    /// How many errors there had been when this text was first read.
    read_after: Option<u64>,
}

#[derive(Default)]
struct Errors {
    /// The last error of each thread, the oldest first.
    by_thread: VecDeque<ThreadError>,
    /// How many errors there have been, on all threads.
    count: u64,
}

/// The texts that `gpustream_last_error` gives for one handle.
#[derive(Default)]
pub struct LastError(Mutex<Errors>);

impl LastError {
    /// Keeps the text of an error of the calling thread.
    pub fn set(&self, text: String) {
        let thread = std::thread::current().id();
        let mut errors = self.0.lock();
        errors.by_thread.retain(|error| error.thread != thread);
        if errors.by_thread.len() == MAX_THREADS {
            errors.by_thread.pop_front();
        }
        errors.by_thread.push_back(ThreadError {
            thread,
            text,
            read_after: None,
        });
        errors.count += 1;
    }

    /// The text of the calling thread's own last error. If the thread has none, or that text has been read and a newer
    /// error has come since, this returns the text of the latest error of any thread.
    pub fn get(&self) -> String {
        let thread = std::thread::current().id();
        let mut errors = self.0.lock();
        let count = errors.count;
        let is_current = |error: &ThreadError| {
            error
                .read_after
                .is_none_or(|read_after| read_after == count)
        };
        let own = errors
            .by_thread
            .iter()
            .position(|error| error.thread == thread && is_current(error));
        let chosen = match own {
            Some(position) => errors.by_thread.get_mut(position),
            None => errors.by_thread.back_mut(),
        };
        let Some(error) = chosen else {
            return String::new();
        };
        error.read_after.get_or_insert(count);
        error.text.clone()
    }
}

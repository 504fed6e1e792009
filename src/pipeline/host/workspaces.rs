//! Shares a job's tasks out to the pool's threads, each of which has working memory of its own.

use std::ops::Range;

use rayon::prelude::*;

use crate::error::Result;
use crate::os::{Mutex, check_memory};

/// About so many elements make a task. They fit in a core's cache, and take far longer than handing the task out does.
pub const TASK_ELEMENTS: usize = 1 << 14;
/// The workspaces of one step have no more bytes than this together, unless a single one has.
const MOST_BYTES: usize = 1 << 31;
/// The most bytes that planning an FFT takes for each point, which it does for a large prime.
const PLANNING_BYTES_PER_POINT: usize = 96;

/// The working memory of the threads that do one step.
pub struct Workspaces<W> {
    workspaces: Vec<W>,
}

impl<W: Send> Workspaces<W> {
    /// Makes a workspace of about so many `bytes` for each of the `threads`. It makes fewer if a job has fewer `tasks`,
    /// or if the workspaces are very large.
    pub fn new(
        threads: usize,
        tasks: usize,
        bytes: usize,
        make: impl Fn() -> Result<W>,
    ) -> Result<Workspaces<W>> {
        let count = threads.min(tasks).min(MOST_BYTES / bytes.max(1)).max(1);
        let workspaces = (0..count).map(|_| make()).collect::<Result<_>>()?;
        Ok(Workspaces { workspaces })
    }

    /// Does the `work` for each of the `tasks`, and returns when all are done. Any workspace may get any task, so the
    /// result must not depend on which one does.
    pub fn share<T>(
        &mut self,
        tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(&mut W, T) + Sync,
    ) {
        let tasks = Mutex::new(tasks);
        let next_task = || tasks.lock().next();
        let workspaces = self.workspaces.par_iter_mut().with_max_len(1);
        workspaces.for_each(|workspace| {
            while let Some(task) = next_task() {
                work(workspace, task);
            }
        });
    }

    /// Each workspace in turn.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut W> {
        self.workspaces.iter_mut()
    }
}

/// The numbers below `count`, in ranges of `len`. The last range may be shorter.
pub fn ranges(count: usize, len: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    (0..count)
        .step_by(len)
        .map(move |first| first..count.min(first + len))
}

/// Refuses an FFT of `len` points whose tables may not fit in memory. The planner would end the process instead.
pub fn check_room_for_fft(len: usize) -> Result<()> {
    check_memory(len * PLANNING_BYTES_PER_POINT)
}

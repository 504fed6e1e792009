//! Runs one kernel over all its items, in launches that each fit in a budget of time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::device::{Arg, Batch, Kernel, MAX_ARGS, Queue};
use crate::error::Result;
use crate::pipeline::gpu::Argument;

/// How often a launch is timed before it counts as slow. A first launch may compile, and any launch may be held up.
const TIMING_TRIES: usize = 3;
/// A kernel that could not be timed begins with so many launches. They grow once a job has shown its speed.
const UNTIMED_LAUNCHES: usize = 16;

/// A compiled kernel, and what is known of its speed. All calibrations that generate the same kernel share this.
pub struct CompiledKernel {
    pub kernel: Kernel,
    /// How many items fit in one launch. It is 0 until that is known.
    pub items_per_launch: AtomicUsize,
}

/// Gives the value of each argument but the range of items.
pub type FindArgument<'a, 'm> = &'a dyn Fn(Argument) -> Arg<'m>;

/// A kernel of one step, with its arguments.
pub struct Launcher {
    pub compiled: Arc<CompiledKernel>,
    pub arguments: Vec<Argument>,
    pub items: usize,
    /// The most groups in a launch. With fewer groups than items, each group takes several.
    pub most_groups: usize,
}

impl Launcher {
    fn items_per_launch(&self) -> usize {
        match self.compiled.items_per_launch.load(Ordering::Relaxed) {
            0 => self.items.div_ceil(UNTIMED_LAUNCHES),
            known => known.min(self.items),
        }
    }

    /// The number of launches that cover all items.
    pub fn launches(&self) -> usize {
        self.items.div_ceil(self.items_per_launch())
    }

    /// # Safety
    /// As for [`Launcher::enqueue`]. The items from `first` on must be among the launcher's.
    unsafe fn launch(
        &self,
        batch: &mut Batch,
        first: usize,
        count: usize,
        find: FindArgument,
    ) -> Result<()> {
        let mut args = [Arg::Narrow(0); MAX_ARGS];
        let args = &mut args[..self.arguments.len()];
        for (arg, &argument) in args.iter_mut().zip(&self.arguments) {
            *arg = match argument {
                Argument::FirstItem => Arg::Narrow(first as u32),
                Argument::EndItem => Arg::Narrow((first + count) as u32),
                _ => find(argument),
            };
        }
        // SAFETY: the kernel was generated with one parameter for each of these arguments, and the caller vouches for
        // their memory, and has the kernel to itself.
        unsafe { batch.launch(&self.compiled.kernel, count.min(self.most_groups), args) }
    }

    /// Adds the launches for all items to `batch`.
    ///
    /// # Safety
    /// `find` must give memory of the kernel's device, as large as the plan that the kernel was generated from says.
    /// No other thread may launch the kernel meanwhile.
    pub unsafe fn enqueue(&self, batch: &mut Batch, find: FindArgument) -> Result<()> {
        let items_per_launch = self.items_per_launch();
        for first in (0..self.items).step_by(items_per_launch) {
            // SAFETY: the caller vouches for the memory, and the range lies within the launcher's items.
            unsafe { self.launch(batch, first, items_per_launch.min(self.items - first), find) }?;
        }
        Ok(())
    }

    /// Times single launches on `queue`, to find how many items fit in the `budget`.
    ///
    /// # Safety
    /// As for [`Launcher::enqueue`].
    pub unsafe fn measure(
        &self,
        queue: &Queue,
        budget: Duration,
        find: FindArgument,
    ) -> Result<()> {
        let time_launch = |count: usize| {
            let began = Instant::now();
            let mut batch = queue.batch()?;
            // SAFETY: the caller vouches for the memory, and `count` is at most the launcher's items.
            unsafe { self.launch(&mut batch, 0, count, find) }?;
            batch.finish()?.wait()?;
            Ok(began.elapsed())
        };
        let fitting = items_within_budget(self.items, budget, time_launch)?;
        self.compiled
            .items_per_launch
            .store(fitting, Ordering::Relaxed);
        Ok(())
    }

    /// Makes the launches larger, if a whole job that took `job_time` shows that more items fit in half the budget.
    /// The GPU may have been busy when it was measured at open, which makes the launches far too small.
    pub fn widen_launches(&self, job_time: Duration, budget: Duration) {
        let fitting = self.items as f64 * (budget / 2).div_duration_f64(job_time);
        let widened = (fitting as usize).clamp(self.items_per_launch(), self.items);
        self.compiled
            .items_per_launch
            .store(widened, Ordering::Relaxed);
    }
}

/// Doubles the items of a launch for as long as the launch takes under a quarter of the budget. Twice the items take
/// twice the time at most, which leaves half the budget for a busier GPU.
fn items_within_budget(
    items: usize,
    budget: Duration,
    time_launch: impl Fn(usize) -> Result<Duration>,
) -> Result<usize> {
    let is_fast = |count: usize| -> Result<bool> {
        for _ in 0..TIMING_TRIES {
            if time_launch(count)? < budget / 4 {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let mut count = 1;
    while is_fast(count)? && count < items {
        count = items.min(count * 2);
    }
    Ok(count)
}

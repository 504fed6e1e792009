//! Runs one kernel over all its items, in launches that each fit in a budget of time.
//!
//! An item is the piece of work that one group of threads does at a time. Each kernel's source says what its items are.

use std::ffi::CStr;
use std::time::{Duration, Instant};

use crate::device::{Arg, Batch, Kernel, MAX_ARGS, Program, Queue};
use crate::error::{Result, bail};

/// The threads in a group, for every kernel but the tuned spectra. `common.h` has the same number.
pub const THREADS: usize = 256;
/// How many groups a compute unit should get, where the work can be divided at will.
pub const GROUPS_PER_UNIT: usize = 4;
/// How often a launch is timed before it counts as slow. A first launch may compile, and any launch may be held up.
const TIMING_TRIES: usize = 3;

/// The argument for a kernel's `uint` parameter.
pub fn count_arg(count: usize) -> Arg<'static> {
    Arg::Narrow(count as u32)
}

/// What a launcher does when it is run.
pub enum LaunchMode<'a, 'b> {
    /// It adds the launches for all its items to this batch.
    Enqueue(&'a mut Batch<'b>),
    /// It times single launches on `queue`, to find how many items fit in the `budget`.
    Measure { queue: &'a Queue, budget: Duration },
}

/// A kernel, and how its items are divided into launches.
pub struct Launcher {
    kernel: Kernel,
    items: usize,
    /// The most groups in a launch. With fewer groups than items, each group takes several.
    most_groups: usize,
    items_per_launch: usize,
    /// Whether a job has used the kernel since the last calibration.
    used: bool,
}

impl Launcher {
    /// A launcher for the kernel `name`, which has one group of [`THREADS`] threads for each item.
    pub fn load(program: &mut Program, name: &CStr, items: usize) -> Result<Launcher> {
        Launcher::load_with_groups(program, name, items, items)
    }

    /// A launcher for the kernel `name`, which has at most `most_groups` groups of [`THREADS`] threads.
    pub fn load_with_groups(
        program: &mut Program,
        name: &CStr,
        items: usize,
        most_groups: usize,
    ) -> Result<Launcher> {
        let Some(kernel) = program.kernel(name, THREADS)? else {
            bail!(
                NoDevice,
                "the device cannot run groups of {THREADS} threads; use device=host"
            );
        };
        Launcher::new(kernel, items, most_groups)
    }

    /// A launcher for `kernel`, which has as many groups as the device runs at once.
    pub fn filling_device(kernel: Kernel, items: usize) -> Result<Launcher> {
        let most_groups = kernel.facts().resident;
        Launcher::new(kernel, items, most_groups)
    }

    fn new(kernel: Kernel, items: usize, most_groups: usize) -> Result<Launcher> {
        if items >= 1 << 31 {
            bail!(
                Value,
                "a buffer makes {items} pieces of work, and a kernel takes fewer than 2^31; use smaller buffers"
            );
        }
        Ok(Launcher {
            kernel,
            items,
            most_groups,
            items_per_launch: items,
            used: false,
        })
    }

    /// The number of launches that cover all items.
    pub fn launches(&self) -> usize {
        self.items.div_ceil(self.items_per_launch)
    }

    /// Whether a job has used the kernel since [`Launcher::mark_unused`].
    pub fn is_used(&self) -> bool {
        self.used
    }

    /// Forgets that jobs have used the kernel, because a new calibration may need other kernels.
    pub fn mark_unused(&mut self) {
        self.used = false;
    }

    /// Enqueues or measures the kernel, as `mode` says.
    ///
    /// # Safety
    /// `args` must be the kernel's parameters after `first` and `count`. The memory among them must be large enough for
    /// all the launcher's items. That memory and the queue of `mode` must belong to the kernel's device.
    pub unsafe fn run(&mut self, mode: &mut LaunchMode, args: &[Arg]) -> Result<()> {
        let launch = |batch: &mut Batch, first: usize, count: usize| {
            let mut all_args = [count_arg(0); MAX_ARGS];
            let all_args = &mut all_args[..2 + args.len()];
            all_args[0] = count_arg(first);
            all_args[1] = count_arg(count);
            all_args[2..].copy_from_slice(args);
            // SAFETY: the caller vouches for `args` over all items, and both modes below launch only a part of those items.
            // The kernel is this launcher's own, so `&mut self` keeps other threads from launching it.
            unsafe { batch.launch(&self.kernel, count.min(self.most_groups), all_args) }
        };
        match mode {
            LaunchMode::Enqueue(batch) => {
                self.used = true;
                for first in (0..self.items).step_by(self.items_per_launch) {
                    launch(batch, first, self.items_per_launch.min(self.items - first))?;
                }
            }
            LaunchMode::Measure { queue, budget } => {
                let time_launch = |count: usize| {
                    let began = Instant::now();
                    let mut batch = queue.batch()?;
                    launch(&mut batch, 0, count)?;
                    let event = batch.finish()?;
                    event.wait()?;
                    Ok(began.elapsed())
                };
                self.items_per_launch = items_within_budget(self.items, *budget, time_launch)?;
            }
        }
        Ok(())
    }

    /// Makes the launches larger, if a whole job that took `job_time` shows that more items fit in half the budget.
    /// The GPU may have been busy when it was measured at open, which makes the launches far too small.
    pub fn widen_launches(&mut self, job_time: Duration, budget: Duration) {
        if self.used {
            let fitting = self.items as f64 * (budget / 2).div_duration_f64(job_time);
            self.items_per_launch = (fitting as usize).clamp(self.items_per_launch, self.items);
        }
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

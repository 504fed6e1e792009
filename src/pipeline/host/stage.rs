//! What a kind of stage provides on the host.

use super::job::HostJob;
use crate::error::Result;
use crate::pipeline::arrays::StepArrays;

/// Work that the host can do.
pub trait HostOperation {
    /// Allocates all that the work on these `arrays` needs, for a pool of so many `threads`. A later calibration may
    /// change the output's conversions without calling this again, so take those from each job.
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>>;
}

/// The code and the working memory of one step.
pub trait HostStage: Send {
    /// Does one job, and returns when its output is written. Parallel iterators here run on the stream's own pool.
    fn run(&mut self, job: &HostJob);
}

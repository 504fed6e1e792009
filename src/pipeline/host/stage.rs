//! What one kind of processing provides on the host.

use std::sync::Arc;

use super::job::HostJob;
use crate::pipeline::calibration::Tables;

/// The code and the working memory of one kind of processing.
pub trait HostStage: Send {
    /// Does one job, and returns when its result is written. Parallel iterators here run on the processor's own pool.
    fn run(&mut self, job: &HostJob);

    /// Uses `tables` from the next job on.
    fn calibrate(&mut self, _tables: Arc<Tables>) {}
}

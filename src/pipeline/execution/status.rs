//! What a stream's processing shares with the application's threads: its calibrations, and its
//! count of launches.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::os::Mutex;
use crate::pipeline::job::BlockCoverage;
use crate::pipeline::plan::Plan;

/// The state of a stream's processing that any thread may use.
pub struct PipelineStatus {
    /// The plan of the latest calibration that the application has given, if the stream has stages.
    latest_plan: Mutex<Option<Arc<Plan>>>,
    /// For each ring entry, the plan that its results were made with. The recorder needs it.
    plan_by_entry: Vec<Mutex<Option<Arc<Plan>>>>,
    /// For each ring entry and each step, the buffers that went into the result. The recorder needs them.
    coverage_by_entry: Vec<Mutex<Vec<BlockCoverage>>>,
    launches: AtomicUsize,
}

impl PipelineStatus {
    /// The status of a stream with this `plan`, if it has one, and with so many ring entries.
    pub fn new(plan: Option<Arc<Plan>>, entries: usize) -> PipelineStatus {
        let steps = plan.as_ref().map_or(0, |plan| plan.steps().len());
        let no_coverage = |_| Mutex::new(vec![BlockCoverage::default(); steps]);
        PipelineStatus {
            coverage_by_entry: (0..entries).map(no_coverage).collect(),
            latest_plan: Mutex::new(plan),
            plan_by_entry: (0..entries).map(|_| Mutex::default()).collect(),
            launches: AtomicUsize::new(0),
        }
    }

    /// The plan of the latest calibration that the application has given, if the stream has stages.
    pub fn latest_plan(&self) -> Option<Arc<Plan>> {
        self.latest_plan.lock().clone()
    }

    pub(super) fn set_latest_plan(&self, plan: Arc<Plan>) {
        *self.latest_plan.lock() = Some(plan);
    }

    /// The plan that the results in a ring entry were made with.
    pub fn plan_of(&self, entry: usize) -> Option<Arc<Plan>> {
        self.plan_by_entry[entry].lock().clone()
    }

    pub(super) fn set_plan_of(&self, entry: usize, plan: Arc<Plan>) {
        *self.plan_by_entry[entry].lock() = Some(plan);
    }

    /// The buffers that went into the result of the `step` with this index, for the buffer in a ring `entry`.
    pub fn coverage_of(&self, entry: usize, step: usize) -> BlockCoverage {
        self.coverage_by_entry[entry].lock()[step]
    }

    pub(super) fn set_coverage_of(&self, entry: usize, coverage: &[BlockCoverage]) {
        self.coverage_by_entry[entry]
            .lock()
            .copy_from_slice(coverage);
    }

    /// The number of kernel launches that the results of one buffer take.
    pub fn launches(&self) -> usize {
        self.launches.load(Ordering::Relaxed)
    }

    pub(super) fn set_launches(&self, launches: usize) {
        self.launches.store(launches, Ordering::Relaxed);
    }
}

//! Prepares a new calibration on the application's thread, and leaves it for the pipeline's thread to take up.

use std::sync::Arc;

use super::executor::{Executor, ExecutorFactory};
use super::status::PipelineStatus;
use crate::error::Result;
use crate::os::Mutex;
use crate::pipeline::plan::Plan;

/// Holds the executor of the latest calibration, until the pipeline's thread takes it.
pub type NextExecutor = Arc<Mutex<Option<Box<dyn Executor>>>>;

/// The application's way to change the stages of an open stream.
pub struct Calibrator {
    next: NextExecutor,
    factory: Mutex<Box<dyn ExecutorFactory>>,
    status: Arc<PipelineStatus>,
}

impl Calibrator {
    pub(super) fn new(
        factory: Box<dyn ExecutorFactory>,
        next: NextExecutor,
        status: Arc<PipelineStatus>,
    ) -> Calibrator {
        Calibrator {
            next,
            factory: Mutex::new(factory),
            status,
        }
    }

    /// Makes `plan` apply from one of the next buffers on. This compiles any kernel that the stream has not had yet.
    pub fn apply(&self, plan: Plan) -> Result<()> {
        let plan = Arc::new(plan);
        let executor = self.factory.lock().prepare(&plan)?;
        let unused = self.next.lock().replace(executor);
        drop(unused);
        self.status.set_latest_plan(plan);
        Ok(())
    }
}

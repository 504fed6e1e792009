//! The plan of a stream's stages: what the user sees of each stage, and the steps that compute them.

use std::sync::Arc;

use crate::pipeline::arrays::{Omitted, Shape, StepArrays};
use crate::pipeline::job::{BlockPosition, Job, PreviousJob};
use crate::pipeline::operation::{Operation, StageKind, StreamContext};
use crate::protocol::Geometry;
use crate::settings::{Key, PROCESS_STAGE, Settings, StageKeys};

/// A stage as the user sees it.
#[derive(Clone)]
pub struct Stage {
    /// The stage's name.
    pub name: String,
    /// The stage's kind.
    pub kind: &'static StageKind,
    /// The stage's keys, with all that was left open filled in.
    pub keys: StageKeys,
    /// The shape of the stage's result.
    pub shape: Shape,
    /// The number of buffers in the blocks that the result spans. It is 1 if each buffer has a result of its own.
    pub block: u64,
    /// The number of the last calibration that changed this stage, or one that it depends on.
    pub changed_in: u64,
}

/// One pass over memory. It computes one stage, together with any `select` before it and any `convert` after it.
#[derive(Clone)]
pub struct Step {
    /// The name of the stage that the step computes, and then those of the conversions that it also does.
    pub names: Vec<String>,
    /// The work.
    pub operation: Arc<dyn Operation>,
    /// What the step reads and writes.
    pub arrays: StepArrays,
    /// The number of buffers in the blocks that the step itself reduces over. It is 1 if there are no blocks.
    pub block: u64,
    /// What the step may have to leave out of its output, and counts.
    pub omits: Option<Omitted>,
    /// The number of the last calibration that changed what the step computes, not counting its conversions.
    pub changed_in: u64,
}

impl Step {
    /// The name of the stage that the step computes.
    pub fn name(&self) -> &str {
        &self.names[0]
    }

    /// Where the buffer of `job` lies in its block. A new calibration of the step starts its sums afresh.
    pub fn block_position(&self, job: &Job) -> BlockPosition {
        let alike = job
            .previous
            .filter(|previous| previous.calibration >= self.changed_in);
        let is_in_same_block =
            |previous: PreviousJob| previous.sequence / self.block == job.sequence / self.block;
        BlockPosition {
            index: job.sequence % self.block,
            continues: alike.is_some_and(is_in_same_block),
            follows_job: alike.is_some(),
        }
    }
}

/// All of a stream's stages, under one calibration.
pub struct Plan {
    pub(super) number: u64,
    pub(super) stream: Arc<StreamContext>,
    /// Each stage comes after those that it reads.
    pub(super) stages: Vec<Stage>,
    /// The indices in `stages` of those that are delivered, in the order of their names.
    pub(super) results: Vec<usize>,
    pub(super) steps: Vec<Step>,
    pub(super) settings: Settings,
    pub(super) warnings: Vec<String>,
}

impl Plan {
    /// The number of the calibration, which is 0 for the one at open.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The shape of the buffers that the plan is for.
    pub fn geometry(&self) -> Geometry {
        self.stream.geometry
    }

    /// The settings that make this plan again, with the content of each file in place of its name.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// What the user should know about this calibration.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The stage with this name, if there is one.
    pub fn stage(&self, name: &str) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.name == name)
    }

    /// All stages. Each comes after those that it reads.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The stages that are delivered, in the order in which a ring entry has their results.
    pub fn results(&self) -> impl Iterator<Item = &Stage> {
        self.results.iter().map(|&stage| &self.stages[stage])
    }

    /// The size in bytes of each delivered result.
    pub fn result_bytes(&self) -> Vec<usize> {
        self.results().map(|stage| stage.shape.bytes()).collect()
    }

    /// The steps, in the order in which they run. All calibrations of a stream have steps with the same names.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The index of the step whose blocks decide a buffer's `result_records`: that of the stage named `result`, if there
    /// is one.
    pub fn step_of_process(&self) -> Option<usize> {
        self.steps
            .iter()
            .position(|step| step.name() == PROCESS_STAGE)
    }

    /// The index of the step that reduces over the blocks that the stage `name` spans. Of two inputs, this follows the
    /// first.
    pub fn step_of_blocks(&self, name: &str) -> Option<usize> {
        let mut stage = self.stage(name)?;
        while let Some(input) = self.stage(&stage.keys.values().text(Key::Input))
            && input.block > 1
        {
            stage = input;
        }
        self.steps.iter().position(|step| step.name() == stage.name)
    }
}

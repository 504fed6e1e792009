//! The device memory that lies between the steps of a plan. One job after another uses it.

use std::sync::Arc;

use crate::device::{Device, Memory, Op, Span, Usage};
use crate::error::Result;
use crate::pipeline::arrays::{ArrayId, COUNT_BYTES, LINE};
use crate::pipeline::job::Job;
use crate::pipeline::plan::{Plan, Step, in_stage};

/// What one step writes, apart from a delivered result.
struct StepOutputs {
    intermediate: Option<Memory>,
    flags: Memory,
    count: Memory,
}

/// The outputs of all steps that are not delivered. Its sizes suit every calibration of a stream.
pub struct StepMemory {
    steps: Vec<StepOutputs>,
}

impl StepMemory {
    /// Allocates the memory for the steps of `plan`.
    pub fn new(device: &Arc<Device>, plan: &Plan) -> Result<StepMemory> {
        let mut steps = Vec::new();
        for step in plan.steps() {
            let outputs = allocate(device, step).map_err(|cause| in_stage(step.name(), cause))?;
            steps.push(outputs);
        }
        Ok(StepMemory { steps })
    }

    /// The download of what the step with this `index` has counted, if it counts and the `job` wants that.
    pub fn count_download<'a>(
        &'a self,
        plan: &Plan,
        index: usize,
        job: &Job<'a>,
    ) -> Option<Op<'a>> {
        let count = plan.steps()[index].arrays.output.count?;
        let to = job.counts?.part(index * COUNT_BYTES, COUNT_BYTES);
        Some(Op::Download(to, self.span(count, job)))
    }

    /// The memory that `array` names in this `job`.
    pub fn span<'a>(&'a self, array: ArrayId, job: &Job<'a>) -> Span<'a> {
        match array {
            ArrayId::Samples => job.samples,
            ArrayId::ValidFlags => job.valid,
            ArrayId::Result(index) => job.results[index].span(),
            ArrayId::FlagsOfStep(step) => self.steps[step].flags.span(),
            ArrayId::CountOfStep(step) => self.steps[step].count.span(),
            ArrayId::Scratch(_) => {
                unreachable!("a kernel takes scratch arrays as its step's own memory")
            }
            ArrayId::Intermediate(step) => {
                let memory = self.steps[step].intermediate.as_ref();
                memory.expect("the step's output is not delivered").span()
            }
        }
    }
}

fn allocate(device: &Arc<Device>, step: &Step) -> Result<StepOutputs> {
    let output = &step.arrays.output;
    let mut intermediate = None;
    if matches!(output.array, ArrayId::Intermediate(_)) {
        device.check_room(output.shape.bytes() as u128)?;
        intermediate = Some(device.alloc(output.shape.bytes(), Usage::Plain, 0)?);
    }
    let lines = output
        .shape
        .find_axis(LINE)
        .map_or(1, |axis| output.shape.axes[axis].len);
    Ok(StepOutputs {
        intermediate,
        flags: device.alloc(lines * size_of::<u32>(), Usage::Plain, 1)?,
        count: device.alloc(COUNT_BYTES, Usage::Plain, 0)?,
    })
}

//! Plans each stage in turn, decides which results are delivered, and fuses stages into steps.

use std::sync::Arc;

use super::graph::{Node, find_stages, in_stage, is_process};
use super::planned::{Plan, Stage, Step};
use crate::error::{Result, bail};
use crate::pipeline::arrays::{
    ArrayId, Conversion, Element, Input, Output, Shape, StepArrays, Validity,
};
use crate::pipeline::operation::{
    ComputedStage, PlannedStage, StageRequest, StreamContext, ValidLines,
};
use crate::pipeline::stages::{CopyElements, LevelLimits};
use crate::protocol::KnownSamples;
use crate::settings::{
    Key, PROCESS_STAGE, RingSettings, SAMPLES, Settings, SignalSettings, StageKeys,
    supply_clip_limits,
};

/// The most bytes in the result of one stage.
const LARGEST_RESULT: usize = 1 << 36;

/// The plan that `settings` ask for, if they name any stage. This fills in the keys that they leave open.
pub fn make_plan(settings: &mut Settings, samples: KnownSamples) -> Result<Option<Plan>> {
    // The limits are filled in even if no stage uses them, so that a recording keeps those of its source.
    supply_clip_limits(settings, samples.range)?;
    LevelLimits::new(settings)?;

    let nodes = find_stages(settings)?;
    if nodes.is_empty() {
        return Ok(None);
    }
    let stream = StreamContext {
        settings: settings.clone(),
        geometry: settings.geometry()?,
        signal: SignalSettings::new(settings),
        samples,
        is_direct: RingSettings::new(settings).is_direct(),
    };
    let mut plan = plan_nodes(nodes, Arc::new(stream), 0)?;
    if let Some(process) = plan.stage(PROCESS_STAGE)
        && is_process(PROCESS_STAGE, settings)
    {
        // The application can read back the lengths that a spectrum has chosen.
        for key in [Key::FftLen, Key::Bins] {
            if process.keys.values().given(key).is_some() {
                settings.copy(key, process.keys.values());
            }
        }
    }
    plan.settings = settings_of(&plan.stages, settings);
    Ok(Some(plan))
}

/// `base` with the completed keys of each of the `stages`.
pub fn settings_of(stages: &[Stage], base: &Settings) -> Settings {
    let mut settings = base.clone();
    for stage in stages {
        if is_process(&stage.name, base) {
            stage.keys.store_as_process(&mut settings);
        } else {
            settings.stages.replace(&stage.name, stage.keys.to_given());
        }
    }
    settings
}

/// Plans `nodes` as the calibration with this `number`. Each node must come after those that it reads.
pub fn plan_nodes(nodes: Vec<Node>, stream: Arc<StreamContext>, number: u64) -> Result<Plan> {
    let mut planner = Planner::new(&nodes, &stream);
    for node in nodes {
        let name = node.name.clone();
        planner.add(node).map_err(|cause| in_stage(&name, cause))?;
    }
    let position_of = |name: &String| planner.stages.iter().position(|stage| stage.name == *name);
    Ok(Plan {
        number,
        results: planner.delivered.iter().filter_map(position_of).collect(),
        stages: planner.stages,
        steps: planner.steps,
        warnings: planner.warnings,
        settings: Settings::default(),
        stream: stream.clone(),
    })
}

/// The samples or a stage's result, as later stages find it.
#[derive(Clone)]
struct Readable {
    name: String,
    input: Input,
    /// The step that writes exactly this array, if there is one.
    step: Option<usize>,
    block: u64,
    changed_in: u64,
}

/// A plan that is being made.
struct Planner<'a> {
    stream: &'a StreamContext,
    /// The name of each input of each stage.
    read_names: Vec<String>,
    /// The names of the delivered stages, sorted.
    delivered: Vec<String>,
    readable: Vec<Readable>,
    stages: Vec<Stage>,
    steps: Vec<Step>,
    warnings: Vec<String>,
}

impl<'a> Planner<'a> {
    fn new(nodes: &[Node], stream: &'a StreamContext) -> Planner<'a> {
        let read_names: Vec<String> = nodes.iter().flat_map(Node::inputs).collect();
        let mut delivered = Vec::new();
        for node in nodes {
            let is_kept = match node.keys.values().given(Key::Keep) {
                Some(_) => node.keys.values().on(Key::Keep),
                None => is_process(&node.name, &stream.settings),
            };
            if is_kept || !read_names.contains(&node.name) {
                delivered.push(node.name.clone());
            }
        }
        delivered.sort();

        let shape = Shape::of_samples(stream.geometry, stream.signal);
        let validity = Validity::each_line(ArrayId::ValidFlags);
        let samples = Readable {
            name: SAMPLES.into(),
            input: Input::whole(ArrayId::Samples, shape, Some(validity)),
            step: None,
            block: 1,
            changed_in: 0,
        };
        Planner {
            stream,
            read_names,
            delivered,
            readable: vec![samples],
            stages: Vec::new(),
            steps: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn find_readable(&self, name: &str) -> Readable {
        let found = self.readable.iter().find(|readable| readable.name == name);
        found.expect("a stage comes after its inputs").clone()
    }

    /// The memory in a ring entry for the stage with this name, if the stage is delivered.
    fn result_array(&self, name: &str) -> Option<ArrayId> {
        let index = self.delivered.iter().position(|result| result == name)?;
        Some(ArrayId::Result(index))
    }

    /// Plans one stage.
    fn add(&mut self, mut node: Node) -> Result<()> {
        let sources: Vec<Readable> = node
            .inputs()
            .iter()
            .map(|name| self.find_readable(name))
            .collect();
        for source in &sources {
            node.changed_in = node.changed_in.max(source.changed_in);
        }
        let planned = self.ask_kind(&mut node, &sources)?;

        let first = &sources[0];
        let mut result = Readable {
            name: node.name.clone(),
            input: first.input.clone(),
            step: None,
            block: common_block(&sources),
            changed_in: node.changed_in,
        };
        match planned {
            PlannedStage::View(view) => {
                result.input = view;
                if self.result_array(&node.name).is_some() {
                    let copy = copy_with(&result.input, Vec::new());
                    self.add_step(&mut result.clone(), copy, None)?;
                }
            }
            PlannedStage::Conversions(conversions) => match self.step_that_can_convert(first) {
                Some(step) => self.fuse_conversions(&mut result, step, &conversions),
                None => self.add_step(&mut result, copy_with(&first.input, conversions), None)?,
            },
            PlannedStage::Computed(computed) => {
                let second_input = sources.get(1).map(|second| second.input.clone());
                self.add_step(&mut result, computed, second_input)?;
            }
        }
        self.stages.push(Stage {
            name: node.name,
            kind: node.kind,
            keys: node.keys,
            shape: result.input.shape.clone(),
            block: result.block,
            changed_in: result.changed_in,
        });
        self.readable.push(result);
        Ok(())
    }

    /// Has the kind of `node` check its keys against its `sources`.
    fn ask_kind(&mut self, node: &mut Node, sources: &[Readable]) -> Result<PlannedStage> {
        let mut warnings = Vec::new();
        let planned = (node.kind.plan)(&mut StageRequest {
            name: &node.name,
            keys: &mut node.keys,
            changes: node.changes.as_ref().map(StageKeys::values),
            input: &sources[0].input,
            second_input: sources.get(1).map(|second| &second.input),
            input_block: sources.iter().map(|source| source.block).fold(1, u64::max),
            stream: self.stream,
            warnings: &mut warnings,
        })?;
        for warning in warnings {
            if is_process(&node.name, &self.stream.settings) {
                self.warnings.push(warning);
            } else {
                self.warnings
                    .push(format!("stage \"{}\": {warning}", node.name));
            }
        }
        Ok(planned)
    }

    /// Adds a step that reads `result.input`, and makes `result` describe the step's output instead.
    fn add_step(
        &mut self,
        result: &mut Readable,
        computed: ComputedStage,
        second_input: Option<Input>,
    ) -> Result<()> {
        let index = self.steps.len();
        let own_flags = ArrayId::FlagsOfStep(index);
        let mut output = Output {
            array: self
                .result_array(&result.name)
                .unwrap_or(ArrayId::Intermediate(index)),
            computed: computed.shape.element,
            conversions: Vec::new(),
            shape: computed.shape,
            flags: (computed.lines == ValidLines::OwnFlags).then_some(own_flags),
            count: computed.omits.map(|_| ArrayId::CountOfStep(index)),
        };
        output.convert(&computed.conversions);
        check_size(&output.shape)?;

        let validity = match computed.lines {
            ValidLines::AsInput => result.input.validity,
            ValidLines::OwnFlags => Some(Validity::each_line(own_flags)),
            ValidLines::All => None,
        };
        let written = Input::whole(output.array, output.shape.clone(), validity);
        self.steps.push(Step {
            names: vec![result.name.clone()],
            operation: computed.operation,
            arrays: StepArrays {
                input: std::mem::replace(&mut result.input, written),
                second_input,
                output,
            },
            block: computed.block,
            omits: computed.omits,
            changed_in: result.changed_in,
        });
        result.step = Some(index);
        result.block = result.block.max(computed.block);
        Ok(())
    }

    /// The step that writes `source`, if nothing but one conversion needs what it writes now.
    fn step_that_can_convert(&self, source: &Readable) -> Option<usize> {
        let readers = self.read_names.iter().filter(|name| **name == source.name);
        // A byte has forgotten that its line was invalid, and doubles are written as their bits.
        let holds_floats = matches!(source.input.shape.element, Element::F32 | Element::Complex);
        let is_private = readers.count() == 1 && self.result_array(&source.name).is_none();
        source.step.filter(|_| holds_floats && is_private)
    }

    /// Makes `step` do the `conversions` of the stage that `result` describes.
    fn fuse_conversions(&mut self, result: &mut Readable, step: usize, conversions: &[Conversion]) {
        let result_array = self.result_array(&result.name);
        self.steps[step].names.push(result.name.clone());
        let output = &mut self.steps[step].arrays.output;
        output.convert(conversions);
        output.array = result_array.unwrap_or(output.array);
        result.input = Input::whole(output.array, output.shape.clone(), result.input.validity);
        result.step = Some(step);
    }
}

/// The stage that copies `input` with these `conversions`.
fn copy_with(input: &Input, conversions: Vec<Conversion>) -> ComputedStage {
    let mut shape = input.shape.clone();
    if !conversions.is_empty() && shape.element != Element::Complex {
        shape.element = Element::F32;
    }
    ComputedStage {
        conversions,
        ..ComputedStage::line_by_line(CopyElements, shape)
    }
}

/// The length of the blocks that all `sources` span, or 1 if they differ.
fn common_block(sources: &[Readable]) -> u64 {
    let block = sources[0].block;
    if sources.iter().all(|source| source.block == block) {
        block
    } else {
        1
    }
}

fn check_size(shape: &Shape) -> Result<()> {
    if shape.bytes() > LARGEST_RESULT {
        bail!(
            Memory,
            "its result of {} {} elements is larger than {} GiB, which is the limit for memory of one array; \
             shorten an axis, or use smaller buffers",
            shape.lengths_text().replace(',', " x "),
            shape.element.name(),
            LARGEST_RESULT >> 30
        );
    }
    Ok(())
}

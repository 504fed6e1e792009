//! `Subject`: the array that a picture shows.

use gpustream::internal::{
    BufferArray, Element, Key, PROCESS_STAGE, Plan, Result, SAMPLES, Shape, Stage, Stream, Unit,
};

use crate::channels::is_levels;

/// The samples, or one of the delivered results.
pub struct Subject {
    pub name: String,
    pub array: BufferArray,
    pub shape: Shape,
    /// The number of buffers in the blocks that the array spans. It is 1 if each buffer has an array of its own.
    pub block: u64,
    /// Whether the array is the result of a `levels` stage.
    pub is_levels: bool,
    /// Whether only the buffer's valid flags tell which of the array's lines are invalid. Floats tell it by being NaN.
    pub needs_valid_flags: bool,
}

impl Subject {
    /// The array with this `name`. The default is the result named `result`, or else the first, or else the samples.
    pub fn choose(stream: &Stream, name: Option<&str>) -> Result<Subject> {
        let facts = stream.facts();
        let name = match name {
            Some(name) => name,
            None if facts.process_result().is_some() => PROCESS_STAGE,
            None => facts.results().next().map_or(SAMPLES, |first| &first.name),
        };
        let array = facts.find_array(name)?;
        let shape = facts.shape_of(array).clone();

        let plan = facts.plan.as_deref();
        let stage = plan.and_then(|plan| plan.stage(name));
        let has_joined_lines = plan.is_some_and(|plan| has_joined_lines(plan, name));
        Ok(Subject {
            name: name.into(),
            array,
            block: stage.map_or(1, |stage| stage.block),
            is_levels: stage.is_some_and(is_levels),
            needs_valid_flags: shape.element.is_integer() && !has_joined_lines,
            shape,
        })
    }

    /// The unit of the values as they are drawn. A complex number is drawn as its magnitude in decibels.
    pub fn drawn_unit(&self) -> Unit {
        match self.shape.element {
            Element::Complex => Unit::Decibels,
            _ => self.shape.unit,
        }
    }

    /// What the values are called on their scale.
    pub fn drawn_quantity(&self) -> &'static str {
        match self.shape.element {
            Element::Complex => "magnitude",
            _ => "value",
        }
    }
}

/// Whether the stage with this name, or one before it, makes each of its lines from several lines or buffers.
fn has_joined_lines(plan: &Plan, name: &str) -> bool {
    let input_of = |stage: &&Stage| plan.stage(&stage.keys.values().text(Key::Input));
    for stage in std::iter::successors(plan.stage(name), input_of) {
        let step = plan.steps().iter().find(|step| step.name() == stage.name);
        if step.is_some_and(|step| step.arrays.output.flags.is_some()) {
            return true;
        }
    }
    false
}

//! Checks the settings of `doppler`, and gives the shape of its result.

use crate::error::{Result, bail};
use crate::pipeline::arrays::{Element, RECORD, Unit};
use crate::pipeline::operation::{
    ComputedStage, PlannedStage, StageKind, StageRequest, ValidLines,
};
use crate::settings::{Key, KindKeys};

/// The row of `doppler` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "doppler",
    keys: KindKeys {
        keys: &[Key::Along, Key::Group],
        takes_axes: false,
    },
    plan,
};

/// The fewest elements in a run, and the number that a run has by default.
const SHORTEST_RUN: usize = 2;

/// For each run of elements along one axis, the angle of the sum of each element times the conjugate of the one before.
/// A pair with an element in an invalid line is left out, and a run without any other pair gives NaN.
#[derive(Clone, Copy, Debug)]
pub struct Doppler {
    /// The position of the axis.
    pub axis: usize,
    /// The elements in each run.
    pub run: usize,
}

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let input = request.input;
    if input.shape.element != Element::Complex {
        bail!(
            Value,
            "doppler compares phases, and its input is {}; give it a complex input, such as a spectrum with \
             spectrum_output=complex",
            input.shape.element.name()
        );
    }
    let keys = request.keys.values_mut();
    keys.supply(Key::Along, RECORD)?;
    keys.supply(Key::Group, SHORTEST_RUN as u64)?;
    let axis = input.shape.require_axis(keys.text(Key::Along).trim())?;
    let run = keys.count(Key::Group);
    if run < SHORTEST_RUN {
        bail!(
            Value,
            "group={run} leaves no two elements to compare; set it to {SHORTEST_RUN} or more"
        );
    }
    input.shape.axes[axis].check_group(run)?;

    let mut shape = input.shape.clone();
    shape.element = Element::F32;
    shape.unit = Unit::Radians;
    shape.axes[axis] = input.shape.axes[axis].of_runs(run);
    let mut stage = ComputedStage::line_by_line(Doppler { axis, run }, shape);
    if input.line_axis() == Some(axis) && input.validity.is_some() {
        stage.lines = ValidLines::OwnFlags;
    }
    Ok(PlannedStage::Computed(stage))
}

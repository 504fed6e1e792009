//! Checks the settings of the average, and gives the shape of its result.

use crate::error::{Result, bail};
use crate::pipeline::arrays::RECORD;
use crate::pipeline::operation::{PlannedStage, StageKind, StageRequest};
use crate::pipeline::stages::reduce::{Reduce, Statistic};
use crate::settings::{Key, KindKeys};

/// The row of `average` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "average",
    keys: KindKeys {
        keys: &[Key::AverageOver, Key::AverageBuffers],
        takes_axes: false,
    },
    plan,
};

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let keys = request.keys.values();
    let is_for_each_line = keys.text(Key::AverageOver) == "line";
    let buffers = keys.int(Key::AverageBuffers).unsigned_abs();
    if buffers > 1 && is_for_each_line {
        bail!(
            Value,
            "average_over=line contradicts average_buffers={buffers}; leave one out"
        );
    }
    request.check_block(Key::AverageBuffers.name(), buffers)?;

    let input = request.input;
    let record_axis = input.shape.require_axis(RECORD)?;
    let mut runs = vec![1; input.shape.axes.len()];
    runs[record_axis] = input.shape.axes[record_axis].len;
    if !is_for_each_line && let Some(line_axis) = input.line_axis() {
        // The axis of lines stays, with a length of 1.
        runs[line_axis] = input.shape.axes[line_axis].len;
    }
    let mean = Reduce {
        statistic: Statistic::Mean,
        runs,
        buffers,
    };
    Ok(PlannedStage::Computed(
        mean.into_stage(input, &[record_axis]),
    ))
}

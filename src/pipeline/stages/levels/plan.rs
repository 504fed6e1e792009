//! Checks the settings of the levels, and gives the shape of their result.

use crate::error::{Result, bail};
use crate::pipeline::arrays::{Axis, CHANNEL, Element, Shape, Unit};
use crate::pipeline::operation::{
    ComputedStage, PlannedStage, StageKind, StageRequest, ValidLines,
};
use crate::settings::{Key, KindKeys, Settings, Value};

/// The row of `levels` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "levels",
    keys: KindKeys {
        keys: &[Key::Threshold, Key::ClipLow, Key::ClipHigh, Key::ClipZero],
        takes_axes: false,
    },
    plan,
};

/// How many numbers `levels` gives for each channel.
pub const LEVELS: usize = 10;

/// Which samples `levels` counts, in the int16 codes that the stream delivers.
#[derive(Clone, Copy, Debug)]
pub struct LevelLimits {
    /// Samples of this magnitude or more are beyond the threshold.
    pub threshold: u32,
    /// Samples at or below this code are clipped.
    pub clip_low: i16,
    /// Samples at or above this code are clipped.
    pub clip_high: i16,
}

impl LevelLimits {
    /// Reads the limits, and converts them from the source's own codes.
    pub fn new(keys: &Settings) -> Result<LevelLimits> {
        let zero = keys.int(Key::ClipZero);
        let low = keys.int(Key::ClipLow);
        let high = keys.int(Key::ClipHigh);
        if low < high
            && let Ok(clip_low) = i16::try_from(low - zero)
            && let Ok(clip_high) = i16::try_from(high - zero)
        {
            return Ok(LevelLimits {
                threshold: keys.int(Key::Threshold) as u32,
                clip_low,
                clip_high,
            });
        }
        bail!(
            Value,
            "clip_low {low} and clip_high {high} are no range of this source's codes; choose them from {} to {}, or \
             set clip_zero",
            zero + i64::from(i16::MIN),
            zero + i64::from(i16::MAX)
        )
    }
}

/// The levels of an int16 input: [`LEVELS`] doubles for each channel, over all other axes. Invalid lines are left out.
#[derive(Clone, Copy, Debug)]
pub struct Levels {
    /// Which samples are counted.
    pub limits: LevelLimits,
    /// The position of the axis of channels in the input.
    pub channel_axis: usize,
}

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let input = &request.input.shape;
    if input.element != Element::I16 {
        bail!(
            Value,
            "levels takes int16 samples, and the input is {}; read samples or a select of them, or use reduce",
            input.element.name()
        );
    }
    let channel_axis = input.require_axis(CHANNEL)?;

    // The stream's own limits are those of the source. They are in its codes, whichever zero the stage has.
    let stream = &request.stream.settings;
    let mut keys = request.keys.values().clone();
    keys.supply(Key::ClipZero, stream.get(Key::ClipZero))?;
    let change_of_zero = keys.int(Key::ClipZero) - stream.int(Key::ClipZero);
    for key in [Key::ClipLow, Key::ClipHigh] {
        keys.supply(key, Value::Int(stream.int(key) + change_of_zero))?;
    }
    let levels = Levels {
        limits: LevelLimits::new(&keys)?,
        channel_axis,
    };

    let shape = Shape {
        element: Element::F64,
        axes: vec![
            input.axes[channel_axis].clone(),
            Axis::counting("level", LEVELS),
        ],
        unit: Unit::None,
    };
    Ok(PlannedStage::Computed(ComputedStage {
        lines: ValidLines::All,
        ..ComputedStage::line_by_line(levels, shape)
    }))
}

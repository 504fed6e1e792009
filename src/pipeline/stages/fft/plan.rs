//! Checks the settings of an FFT, and gives the shape of its result.

use crate::error::{Result, bail};
use crate::pipeline::arrays::Element;
use crate::pipeline::calibration::{LONGEST_FFT, read_window};
use crate::pipeline::operation::{
    ComputedStage, PlannedStage, StageKind, StageRequest, ValidLines,
};
use crate::settings::{CalibrationSettings, Key, KindKeys};

/// The row of `fft` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "fft",
    keys: KindKeys {
        keys: &[
            Key::Along,
            Key::Shift,
            Key::Window,
            Key::WindowFile,
            Key::WindowValues,
            Key::WindowPoly,
            Key::WindowFormat,
        ],
        takes_axes: false,
    },
    plan,
};

/// The forward FFT along one axis, without scaling. The input's elements are NaN in an invalid line.
#[derive(Clone, Debug)]
pub struct Fft {
    /// The position of the axis.
    pub axis: usize,
    /// The factor of each element along the axis. With `None`, every factor is 1.
    pub window: Option<Vec<f32>>,
    /// Bin k is written at index k plus this, modulo the axis's length.
    pub shift: usize,
}

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let input = request.input;
    let keys = request.keys.values_mut();
    let name = keys.text(Key::Along);
    if name.is_empty() {
        bail!(
            Value,
            "fft needs the key along; set it to one of the axes {}",
            input.shape.names_text()
        );
    }
    let axis = input.shape.require_axis(name.trim())?;
    let len = input.shape.axes[axis].len;
    if len > LONGEST_FFT {
        bail!(
            Value,
            "the axis has {len} elements, and the longest FFT takes {LONGEST_FFT}; select fewer first"
        );
    }
    let shift = if keys.on(Key::Shift) { len / 2 } else { 0 };

    let mut calibration = CalibrationSettings::new(keys);
    calibration.default_to_no_window()?;
    let factors: Vec<f32> = read_window(&mut calibration, len)?
        .into_iter()
        .map(|factor| factor as f32)
        .collect();
    let is_flat = factors.iter().all(|&factor| factor == 1.0);
    let window = (!is_flat).then_some(factors);

    let mut shape = input.shape.clone();
    shape.element = Element::Complex;
    let mut bins = shape.axes[axis].of_fft(name.trim(), len);
    bins.start -= shift as f64 * bins.step;
    shape.axes[axis] = bins;

    let mut stage = ComputedStage::line_by_line(
        Fft {
            axis,
            window,
            shift,
        },
        shape,
    );
    if input.line_axis() == Some(axis) {
        stage.lines = ValidLines::All;
    }
    Ok(PlannedStage::Computed(stage))
}

//! Checks the settings of `filter`, and gives the shape of its result.

use super::convolution::{Convolution, Weights};
use super::taps::read_taps;
use crate::error::{Result, bail};
use crate::pipeline::arrays::{Element, SAMPLE};
use crate::pipeline::operation::{ComputedStage, PlannedStage, StageKind, StageRequest};
use crate::settings::{Key, KindKeys};

/// The row of `filter` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "filter",
    keys: KindKeys {
        keys: &[
            Key::FilterValues,
            Key::FilterImagValues,
            Key::FilterFile,
            Key::Matched,
        ],
        takes_axes: false,
    },
    plan,
};

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let mut shape = request.input.shape.clone();
    let sample_axis = shape.require_axis(SAMPLE)?;
    let record_len = shape.axes[sample_axis].len;
    let keys = request.keys.values_mut();
    let Some(mut taps) = read_taps(keys)? else {
        bail!(
            Value,
            "filter has no taps; set filter_values or filter_file"
        );
    };
    if keys.on(Key::Matched) {
        taps = taps.iter().rev().map(|tap| tap.conj()).collect();
    }
    let has_complex_taps = keys.given(Key::FilterImagValues).is_some();
    if has_complex_taps {
        shape.element = Element::Complex;
    } else if shape.element != Element::Complex {
        shape.element = Element::F32;
    }

    let convolution = Convolution {
        sample_axis,
        output_axis: sample_axis,
        record_len,
        weights: Weights::of_taps(taps, record_len),
        decimation: 1,
        tones: vec![0.0],
    };
    Ok(PlannedStage::Computed(ComputedStage::line_by_line(
        convolution,
        shape,
    )))
}

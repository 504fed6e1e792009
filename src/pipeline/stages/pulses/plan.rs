//! Checks the settings of `pulses`, and gives the shape of its result.

use crate::error::{Result, bail};
use crate::pipeline::arrays::{Axis, Element, Omitted, SAMPLE, Unit};
use crate::pipeline::operation::{ComputedStage, PlannedStage, StageKind, StageRequest};
use crate::settings::{Key, KindKeys, Settings};

/// The row of `pulses` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "pulses",
    keys: KindKeys {
        keys: &[
            Key::PulseThreshold,
            Key::Baseline,
            Key::BaselineSamples,
            Key::MaxPulses,
        ],
        takes_axes: false,
    },
    plan,
};

/// The numbers that describe a pulse: its time, its height, its area and its width.
pub const FIELDS: usize = 4;
/// A float holds each index of a record this long exactly.
const LONGEST_RECORD: usize = 1 << 24;

/// The level from which pulses are measured.
#[derive(Clone, Copy, Debug)]
pub enum Baseline {
    /// The same level for all records.
    Fixed(f64),
    /// The mean of so many samples at the start of each record.
    MeanOfFirst(usize),
}

/// The pulses of each record. The result has the input's other axes in their order, then the pulses, then the fields.
#[derive(Clone, Copy, Debug)]
pub struct Pulses {
    /// The position of the axis of samples in the input.
    pub sample_axis: usize,
    /// 1 for pulses that rise above the baseline, and -1 for those that fall below it.
    pub polarity: f64,
    /// How far from the baseline a sample must lie. It is above 0.
    pub threshold: f64,
    /// The level from which pulses are measured.
    pub baseline: Baseline,
    /// The pulses that the result has room for in each record.
    pub max_pulses: usize,
}

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let input = &request.input.shape;
    input.require_real(KIND.name)?;
    let sample_axis = input.require_axis(SAMPLE)?;
    let record_len = input.axes[sample_axis].len;
    if record_len > LONGEST_RECORD {
        bail!(
            Limit,
            "the records have {record_len} samples, and a pulse's time is exact only up to {LONGEST_RECORD}; select fewer first"
        );
    }
    let keys = request.keys.values();
    let threshold = keys.real(Key::PulseThreshold);
    if threshold == 0.0 {
        bail!(
            Value,
            "pulses needs a threshold that is not 0; set it above 0 for pulses that rise, or below 0 for pulses that fall"
        );
    }
    let pulses = Pulses {
        sample_axis,
        polarity: threshold.signum(),
        threshold: threshold.abs(),
        baseline: read_baseline(keys, record_len)?,
        max_pulses: keys.count(Key::MaxPulses),
    };

    let mut shape = input.clone();
    shape.element = Element::F32;
    shape.unit = Unit::None;
    shape.axes.remove(sample_axis);
    shape.add_axis(Axis::counting("pulse", pulses.max_pulses))?;
    shape.add_axis(Axis::counting("field", FIELDS))?;
    Ok(PlannedStage::Computed(ComputedStage {
        omits: Some(Omitted::Pulses),
        ..ComputedStage::line_by_line(pulses, shape)
    }))
}

fn read_baseline(keys: &Settings, record_len: usize) -> Result<Baseline> {
    if keys.given(Key::BaselineSamples).is_none() {
        return Ok(Baseline::Fixed(keys.real(Key::Baseline)));
    }
    if keys.given(Key::Baseline).is_some() {
        bail!(
            Value,
            "baseline and baseline_samples are both set; leave one out"
        );
    }
    let samples = keys.count(Key::BaselineSamples);
    if samples > record_len {
        bail!(
            Value,
            "baseline_samples={samples} is more than the {record_len} samples of a record; set it to those before the first pulse"
        );
    }
    Ok(Baseline::MeanOfFirst(samples))
}

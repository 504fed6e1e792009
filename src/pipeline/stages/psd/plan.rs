//! Checks the settings of `psd`, and gives the shape of its result.

use std::f64::consts::TAU;

use crate::error::{Result, bail};
use crate::pipeline::arrays::{BIN, Element, SAMPLE, Unit};
use crate::pipeline::operation::{ComputedStage, PlannedStage, StageKind, StageRequest};
use crate::settings::{Key, KindKeys, Settings};

/// The row of `psd` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "psd",
    keys: KindKeys {
        keys: &[Key::SegmentLen, Key::SegmentOverlap],
        takes_axes: false,
    },
    plan,
};

/// The length of a segment unless the record is shorter, as in SciPy.
const DEFAULT_SEGMENT_LEN: usize = 256;

/// The mean power in each bin of a record's segments. The result has the input's other axes, and then the bins.
#[derive(Clone, Copy, Debug)]
pub struct Psd {
    /// The position of the axis of samples in the input.
    pub sample_axis: usize,
    /// The samples in each segment.
    pub segment_len: usize,
    /// How many samples lie from the start of one segment to that of the next.
    pub segment_step: usize,
    /// The segments in each record.
    pub segments: usize,
    /// Whether the input is real, so that each negative frequency is added to its positive one.
    pub is_one_sided: bool,
    /// The samples a second, or 1 if that is not known.
    pub sample_rate: f64,
}

impl Psd {
    /// The number of bins in the result.
    pub fn bins(&self) -> usize {
        if self.is_one_sided {
            self.segment_len / 2 + 1
        } else {
            self.segment_len
        }
    }

    /// The factor of a segment's sample with this `index`. The window is Hann's, in its periodic form.
    pub fn window(&self, index: usize) -> f64 {
        0.5 - 0.5 * (TAU * index as f64 / self.segment_len as f64).cos()
    }

    /// For each bin, what its sum of powers over all segments is multiplied by.
    pub fn bin_factors(&self) -> impl Iterator<Item = f64> {
        let window_power: f64 = (0..self.segment_len)
            .map(|index| self.window(index).powi(2))
            .sum();
        let factor = 1.0 / (self.sample_rate * window_power * self.segments as f64);
        (0..self.bins()).map(move |bin| {
            let has_negative_twin = self.is_one_sided && bin > 0 && 2 * bin < self.segment_len;
            if has_negative_twin {
                2.0 * factor
            } else {
                factor
            }
        })
    }
}

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let mut shape = request.input.shape.clone();
    let sample_axis = shape.require_axis(SAMPLE)?;
    let samples = shape.axes.remove(sample_axis);
    let (segment_len, overlap) = read_segments(request.keys.values(), samples.len)?;
    let knows_rate = samples.unit == Unit::Seconds;
    let psd = Psd {
        sample_axis,
        segment_len,
        segment_step: segment_len - overlap,
        segments: (samples.len - overlap) / (segment_len - overlap),
        is_one_sided: shape.element != Element::Complex,
        sample_rate: if knows_rate {
            1.0 / samples.step.abs()
        } else {
            1.0
        },
    };

    let mut bins = samples.of_fft(BIN, segment_len);
    bins.len = psd.bins();
    shape.add_axis(bins)?;
    shape.element = Element::F32;
    shape.unit = if knows_rate {
        shape.unit.squared_per_hertz()
    } else {
        shape.unit.squared()
    };
    Ok(PlannedStage::Computed(ComputedStage::line_by_line(
        psd, shape,
    )))
}

/// The length of the segments, and their overlap.
fn read_segments(keys: &Settings, record_len: usize) -> Result<(usize, usize)> {
    let segment_len = match keys.given(Key::SegmentLen) {
        Some(_) => keys.count(Key::SegmentLen),
        None => record_len.clamp(2, DEFAULT_SEGMENT_LEN),
    };
    if segment_len > record_len {
        bail!(
            Value,
            "segment_len={segment_len} is more than the {record_len} samples of a record; lower it, or use longer records"
        );
    }
    let overlap = match keys.given(Key::SegmentOverlap) {
        Some(_) => keys.count(Key::SegmentOverlap),
        None => segment_len / 2,
    };
    if overlap >= segment_len {
        bail!(
            Value,
            "segment_overlap={overlap} is not less than segment_len={segment_len}; lower it"
        );
    }
    Ok((segment_len, overlap))
}

//! Checks the settings of `kclock`, and gives the shape of its result.

use std::cmp::Ordering;
use std::ops::Range;

use crate::error::{Result, bail};
use crate::pipeline::arrays::{Axis, CHANNEL, Element, Omitted, SAMPLE};
use crate::pipeline::calibration::LONGEST_FFT;
use crate::pipeline::operation::{ComputedStage, PlannedStage, StageKind, StageRequest};
use crate::settings::{Key, KindKeys};

/// The row of `kclock` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "kclock",
    keys: KindKeys {
        keys: &[Key::Channel, Key::ClockChannel, Key::Points],
        takes_axes: false,
    },
    plan,
};

/// Each point is the value of the polynomial through so many samples around it.
pub const NODES: usize = 8;
/// So many of those samples lie before the last one that is not after the point.
pub const NODES_BEFORE: usize = NODES / 2 - 1;

const SHORTEST_RECORD: usize = 32;
/// The clock's phase is not used in one part in so many at each end of a record, where its Hilbert transform is poor.
const MARGINS_PER_RECORD: usize = 128;
const SHORTEST_MARGIN: usize = 4;

/// Resamples one channel of each record, which is a sweep, by the phase of another channel.
///
/// A clock gives its phase only up to whole turns. Each sweep is therefore counted in the turn that puts its middle
/// nearest to the middle of the sweeps before it. All sweeps share one grid of phases, which the first buffer with a
/// good sweep decides.
#[derive(Clone, Copy, Debug)]
pub struct Kclock {
    /// The position of the axis of samples, in the input and in the result.
    pub sample_axis: usize,
    /// The position of the axis of channels.
    pub channel_axis: usize,
    /// The channel that is resampled.
    pub channel: usize,
    /// The channel of the clock.
    pub clock_channel: usize,
    /// The samples in each record of the input.
    pub record_len: usize,
    /// The points in each record of the result.
    pub points: usize,
}

impl Kclock {
    /// The samples at which the clock's phase is used.
    pub fn used_samples(&self) -> Range<usize> {
        let margin = (self.record_len / MARGINS_PER_RECORD).max(SHORTEST_MARGIN);
        margin..self.record_len - margin
    }

    /// The factor of a `bin` that turns the FFT of a clock into that of its analytic signal, without its mean.
    pub fn analytic_factor(&self, bin: usize) -> f64 {
        match (2 * bin).cmp(&self.record_len) {
            _ if bin == 0 => 0.0,
            Ordering::Less => 2.0,
            Ordering::Equal => 1.0,
            Ordering::Greater => 0.0,
        }
    }
}

/// What the weight of a `node` is divided by: the product of its distances from all other nodes.
pub fn node_divisor(node: usize) -> f64 {
    let others = (0..NODES).filter(|&other| other != node);
    others.map(|other| node as f64 - other as f64).product()
}

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let mut shape = request.input.shape.clone();
    shape.require_real(KIND.name)?;
    let sample_axis = shape.require_axis(SAMPLE)?;
    let channel_axis = shape.require_axis(CHANNEL)?;
    let record_len = shape.axes[sample_axis].len;
    if !(SHORTEST_RECORD..=LONGEST_FFT).contains(&record_len) {
        bail!(
            Limit,
            "the records have {record_len} samples, and kclock takes from {SHORTEST_RECORD} to {LONGEST_FFT}; change record_len"
        );
    }
    let keys = request.keys.values_mut();
    keys.supply(Key::Points, record_len as u64)?;
    let channels = shape.axes[channel_axis].len;
    for key in [Key::Channel, Key::ClockChannel] {
        if keys.count(key) >= channels {
            bail!(
                Value,
                "{}={} is not among the input's {channels} channels, which count from 0; choose another, or raise stream_channels",
                key.name(),
                keys.count(key)
            );
        }
    }
    let kclock = Kclock {
        sample_axis,
        channel_axis,
        channel: keys.count(Key::Channel),
        clock_channel: keys.count(Key::ClockChannel),
        record_len,
        points: keys.count(Key::Points),
    };
    if kclock.channel == kclock.clock_channel {
        request.warnings.push(format!(
            "channel and clock_channel are both {}, so the clock itself is resampled",
            kclock.channel
        ));
    }

    shape.element = Element::F32;
    shape.axes[sample_axis] = Axis::counting(SAMPLE, kclock.points);
    shape.axes[channel_axis] = request
        .input
        .part(channel_axis, kclock.channel, 1)
        .shape
        .axes[channel_axis]
        .clone();
    Ok(PlannedStage::Computed(ComputedStage {
        omits: Some(Omitted::Sweeps),
        ..ComputedStage::line_by_line(kclock, shape)
    }))
}

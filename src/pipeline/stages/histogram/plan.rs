//! Checks the settings of a histogram, and finds the edges of its bins.

use crate::error::{Result, bail};
use crate::pipeline::arrays::{
    Axis, BIN, Element, Shape, Unit, least_float_from, split_into_floats,
};
use crate::pipeline::operation::{
    ComputedStage, PlannedStage, StageKind, StageRequest, ValidLines,
};
use crate::settings::{Key, KindKeys, Settings};

/// The row of `histogram` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "histogram",
    keys: KindKeys {
        keys: &[Key::Bins, Key::Min, Key::Max, Key::BlockBuffers],
        takes_axes: false,
    },
    plan,
};

const DEFAULT_BINS: usize = 256;
/// With no more bins than this, arithmetic on floats finds the nearest edge to within half a bin.
const MOST_BINS: usize = 1 << 20;
/// A bin is at least this wide, so that a float holds the inverse of its width.
const LEAST_WIDTH: f64 = 1e-30;
/// A bin is at least this wide relative to its edges, so that doubles tell those apart well.
const LEAST_RELATIVE_WIDTH: f64 = 1e-12;

/// A histogram of all valid elements that are not NaN.
///
/// An element's bin is found in two steps. Arithmetic finds the nearest edge, and a comparison with that edge then says
/// exactly on which side the element lies.
#[derive(Clone, Debug)]
pub struct Histogram {
    /// For each bin, the least float that lies in it or above it. One more is the least float above the last bin.
    pub edges: Vec<f32>,
    /// The lowest edge as the sum of two floats, which keeps its digits when both are subtracted.
    pub lowest: [f32; 2],
    /// The inverse of a bin's width.
    pub bins_per_unit: f32,
    /// Whether each job's counts include those of the earlier jobs of its block.
    pub spans_buffers: bool,
}

impl Histogram {
    /// The number of bins.
    pub fn bins(&self) -> usize {
        self.edges.len() - 1
    }
}

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let input = &request.input.shape;
    input.require_real(KIND.name)?;
    let keys = request.keys.values();
    let buffers = keys.int(Key::BlockBuffers).unsigned_abs();
    request.check_block(Key::BlockBuffers.name(), buffers)?;
    let bins = read_bins(keys)?;
    let (lowest, highest) = read_range(keys, bins)?;
    let width = (highest - lowest) / bins as f64;

    let mut edges: Vec<f32> = (0..bins)
        .map(|bin| least_float_from(lowest + bin as f64 * width))
        .collect();
    // The last bin includes its upper edge, as in NumPy.
    edges.push(least_float_from(highest.next_up()));
    let histogram = Histogram {
        edges,
        lowest: split_into_floats(lowest),
        bins_per_unit: (1.0 / width) as f32,
        spans_buffers: buffers > 1,
    };
    let middles = Axis {
        start: lowest + width / 2.0,
        step: width,
        unit: input.unit,
        ..Axis::counting(BIN, bins)
    };
    let shape = Shape {
        element: Element::F64,
        axes: vec![middles],
        unit: Unit::None,
    };
    Ok(PlannedStage::Computed(ComputedStage {
        lines: ValidLines::All,
        block: buffers,
        ..ComputedStage::line_by_line(histogram, shape)
    }))
}

fn read_bins(keys: &Settings) -> Result<usize> {
    match keys.count(Key::Bins) {
        0 => Ok(DEFAULT_BINS),
        bins @ ..=MOST_BINS => Ok(bins),
        bins => bail!(
            Limit,
            "a histogram has at most {MOST_BINS} bins, and not {bins}; ask for fewer"
        ),
    }
}

fn read_range(keys: &Settings, bins: usize) -> Result<(f64, f64)> {
    let lowest = keys.real(Key::Min);
    let highest = keys.real(Key::Max);
    if keys.given(Key::Min).is_none() || keys.given(Key::Max).is_none() || highest <= lowest {
        bail!(
            Value,
            "a histogram needs a max that is above its min; set both"
        );
    }
    let width = (highest - lowest) / bins as f64;
    if width < LEAST_WIDTH.max(LEAST_RELATIVE_WIDTH * lowest.abs()) {
        bail!(
            Value,
            "{bins} bins from {lowest:e} to {highest:e} are too narrow to tell apart; ask for fewer, or widen the range"
        );
    }
    Ok((lowest, highest))
}

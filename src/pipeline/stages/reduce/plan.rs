//! Checks the settings of a reduction, and gives the shape of its result.

use std::sync::Arc;

use crate::error::{Result, bail};
use crate::pipeline::arrays::{Element, Input, Unit};
use crate::pipeline::operation::{
    ComputedStage, PlannedStage, StageKind, StageRequest, ValidLines,
};
use crate::settings::{Key, KindKeys, Settings};

/// The row of `reduce` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "reduce",
    keys: KindKeys {
        keys: &[Key::Op, Key::Over, Key::Group, Key::BlockBuffers],
        takes_axes: false,
    },
    plan,
};

/// A float holds every whole number up to this one exactly, and so every index that `argmax` may give.
const MOST_INDICES: u128 = 1 << 24;
/// The most samples in one variance of integers. The sum of their squares then fits in 63 bits.
const MOST_SQUARES: u128 = 1 << 32;
/// The most elements in one sum. A sum of so many samples fits in 63 bits.
const MOST_TERMS: u128 = 1 << 47;

/// What is computed of the elements. NaN in a valid line gives NaN, as in NumPy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// Their sum.
    Sum,
    /// Their mean.
    Mean,
    /// The least of them.
    Min,
    /// The greatest of them.
    Max,
    /// The index of the first greatest one, or of the first NaN. The elements are numbered in C order, invalid lines
    /// included, with the buffers of a block as the slowest axis.
    ArgMax,
    /// The mean of their squared distances from their mean.
    Variance,
}

/// A reduction. Invalid lines are left out, and a result that has no valid elements is NaN.
#[derive(Clone, Debug)]
pub struct Reduce {
    /// What is computed.
    pub statistic: Statistic,
    /// For each axis of the input, how many consecutive indices go into one result. It is 1 for an axis that is not
    /// reduced, and the axis's length for one that is reduced whole.
    pub runs: Vec<usize>,
    /// The number of buffers in a block.
    pub buffers: u64,
}

impl Reduce {
    /// The stage that does this reduction of `input`. Its result lacks the `removed_axes`.
    pub fn into_stage(self, input: &Input, removed_axes: &[usize]) -> ComputedStage {
        let mut shape = input.shape.clone();
        shape.axes.clear();
        for (position, axis) in input.shape.axes.iter().enumerate() {
            if removed_axes.contains(&position) {
                continue;
            }
            shape.axes.push(axis.of_runs(self.runs[position]));
        }
        if shape.element != Element::Complex || self.statistic == Statistic::Variance {
            shape.element = Element::F32;
        }
        shape.unit = match self.statistic {
            Statistic::ArgMax => Unit::None,
            Statistic::Variance => shape.unit.squared(),
            _ => shape.unit,
        };

        let lines = match input.validity {
            Some(_) => ValidLines::OwnFlags,
            None => ValidLines::All,
        };
        let keeps_each_line = input
            .line_axis()
            .is_none_or(|axis| self.runs[axis] == 1 && !removed_axes.contains(&axis));
        ComputedStage {
            shape,
            conversions: Vec::new(),
            lines: if keeps_each_line && self.buffers == 1 {
                ValidLines::AsInput
            } else {
                lines
            },
            block: self.buffers,
            omits: None,
            operation: Arc::new(self),
        }
    }

    /// Refuses a reduction of so many `elements` of this type that its result could not be exact.
    fn check_count(&self, element: Element) -> Result<()> {
        let in_a_buffer: u128 = self.runs.iter().map(|&run| run as u128).product();
        let elements = in_a_buffer * u128::from(self.buffers);
        let most = match self.statistic {
            Statistic::ArgMax => MOST_INDICES,
            Statistic::Variance if element.is_integer() => MOST_SQUARES,
            _ => MOST_TERMS,
        };
        if elements > most {
            bail!(
                Limit,
                "each result would be of {elements} elements, and this op takes at most {most}; reduce over fewer \
                 axes or buffers"
            );
        }
        Ok(())
    }
}

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let keys = request.keys.values();
    let input = request.input;
    let statistic = read_statistic(keys, input.shape.element)?;
    let buffers = keys.int(Key::BlockBuffers).unsigned_abs();
    request.check_block(Key::BlockBuffers.name(), buffers)?;
    let axes = read_axes(keys, input)?;
    if axes.is_empty() && keys.given(Key::BlockBuffers).is_none() {
        bail!(
            Value,
            "reduce has nothing to work over; set over to some of the axes {}, or set buffers",
            input.shape.names_text()
        );
    }

    let mut runs = vec![1; input.shape.axes.len()];
    let mut removed_axes = Vec::new();
    if keys.given(Key::Group).is_some() {
        let group = keys.count(Key::Group);
        runs[grouped_axis(&axes, group, input)?] = group;
    } else {
        for &axis in &axes {
            runs[axis] = input.shape.axes[axis].len;
        }
        removed_axes = axes;
    }
    let reduce = Reduce {
        statistic,
        runs,
        buffers,
    };
    reduce.check_count(input.shape.element)?;
    Ok(PlannedStage::Computed(
        reduce.into_stage(input, &removed_axes),
    ))
}

fn read_statistic(keys: &Settings, element: Element) -> Result<Statistic> {
    let word = keys.text(Key::Op);
    let statistic = match word.as_str() {
        "sum" => Statistic::Sum,
        "mean" => Statistic::Mean,
        "min" => Statistic::Min,
        "max" => Statistic::Max,
        "argmax" => Statistic::ArgMax,
        "var" => Statistic::Variance,
        _ => bail!(
            Value,
            "reduce needs the key op; set it to {}",
            Key::Op.setting().kind
        ),
    };
    let compares = matches!(
        statistic,
        Statistic::Min | Statistic::Max | Statistic::ArgMax
    );
    if compares && element == Element::Complex {
        bail!(
            Value,
            "op={word} cannot compare complex numbers; put a convert with to=magnitude before this stage"
        );
    }
    Ok(statistic)
}

/// The positions of the axes that the key `over` names.
fn read_axes(keys: &Settings, input: &Input) -> Result<Vec<usize>> {
    let mut axes = Vec::new();
    for name in keys.text(Key::Over).split([',', ' ']) {
        if name.is_empty() {
            continue;
        }
        let axis = input.shape.require_axis(name)?;
        if axes.contains(&axis) {
            bail!(Value, "over names the axis \"{name}\" twice; name it once");
        }
        axes.push(axis);
    }
    Ok(axes)
}

/// The one of the `axes` along which runs of `group` elements are reduced.
fn grouped_axis(axes: &[usize], group: usize, input: &Input) -> Result<usize> {
    let [position] = *axes else {
        bail!(
            Value,
            "group works along one axis, and over names {}; set over to one axis",
            axes.len()
        );
    };
    input.shape.axes[position].check_group(group)?;
    Ok(position)
}

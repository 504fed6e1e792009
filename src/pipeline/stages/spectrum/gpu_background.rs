//! A spectrum's background in device memory: a table that the user gave, or means that a reduction writes first.

use super::plan::Spectrum;
use crate::codegen::{Complex, Item, Type, Value, weighted_digits};
use crate::error::Result;
use crate::pipeline::arrays::{CHANNEL, Input, RECORD};
use crate::pipeline::gpu::reduction::{Reducer, Term, Total, add_reduction};
use crate::pipeline::gpu::{GpuProgram, OwnId, StepKernel};
use crate::pipeline::stages::reduce::Sums;
use crate::settings::Background;

/// Each plane begins at a multiple of this many floats, so that wide loads can read it.
const PLANE_ALIGNMENT: usize = 4;

/// The values that are taken off the samples. Each value is split into two floats, as a `SplitValue` is. The memory
/// has one plane for each of those two, and two more for the imaginary part of a complex mean.
pub struct GpuBackground {
    memory: OwnId,
    plane_len: usize,
    /// 1 for real values, and 2 for complex ones.
    parts: usize,
    /// For each axis of the input, its length and the stride of its values within a plane.
    axes: Vec<(usize, i64)>,
    sample_axis: usize,
}

impl GpuBackground {
    /// The background of `spectrum`, unless it has none. This adds any kernels that compute it to `program`.
    pub fn new(spectrum: &Spectrum, input: &Input, program: &GpuProgram) -> Result<Option<GpuBackground>> {
        let sample_axis = spectrum.sample_axis;
        let record_axis = input.shape.find_axis(RECORD);
        let channel_axis = input.shape.find_axis(CHANNEL);
        let kind = spectrum.tables.background();
        let varies_along = |axis: usize| match kind {
            Background::Mean => axis != sample_axis,
            Background::Line => Some(axis) != record_axis,
            _ => axis == sample_axis || Some(axis) == channel_axis,
        };
        if kind == Background::None {
            return Ok(None);
        }

        // The samples of one record lie side by side, whatever the order of the input's axes.
        let mut axes: Vec<(usize, i64)> = input.shape.lengths().into_iter().map(|len| (len, 0)).collect();
        let others = (0..axes.len()).rev().filter(|&axis| axis != sample_axis);
        let mut values = 1;
        for axis in [sample_axis].into_iter().chain(others).filter(|&axis| varies_along(axis)) {
            axes[axis].1 = values as i64;
            values *= axes[axis].0;
        }
        let plane_len = values.next_multiple_of(PLANE_ALIGNMENT);

        if kind == Background::Given {
            let given = spectrum.tables.given_background();
            let word_at = |index: usize| given.get(index % plane_len).map_or(0, |value| value.parts()[index / plane_len].to_bits());
            return Ok(Some(GpuBackground {
                memory: program.add_table((0..2 * plane_len).map(word_at)),
                plane_len,
                parts: 1,
                axes,
                sample_axis,
            }));
        }
        let parts = input.shape.element.floats();
        let background = GpuBackground {
            memory: program.add_scratch(2 * parts * plane_len * size_of::<f32>()),
            plane_len,
            parts,
            axes,
            sample_axis,
        };
        let run_of = |(axis, &(len, _)): (usize, &(usize, i64))| if varies_along(axis) { 1 } else { len };
        let runs: Vec<usize> = background.axes.iter().enumerate().map(run_of).collect();
        let means = MeanWriter {
            background: &background,
            sums: Sums::new(input, program),
        };
        add_reduction(program, input, &runs, false, &means)?;
        Ok(Some(background))
    }

    /// Takes the background off the `values` of these `samples` of one `record`.
    pub fn subtract<'k>(&self, kernel: &'k StepKernel<'k>, record: Value<'k>, samples: &[Value<'k>], values: &mut [Complex<'k>]) {
        let mut other_axes = self.axes.clone();
        let (_, sample_stride) = other_axes.remove(self.sample_axis);
        let index_type = kernel.program().index_type();
        let first = weighted_digits(record, &other_axes, index_type);
        let memory = kernel.read_own(self.memory, Item::Number(Type::F32));
        for plane in 0..2 * self.parts {
            let index_of = |sample: &Value<'k>| first + sample.to(index_type) * sample_stride + plane * self.plane_len;
            let loaded = memory.load_many(&samples.iter().map(index_of).collect::<Vec<Value>>());
            for (value, offset) in values.iter_mut().zip(loaded) {
                let part = if plane < 2 { &mut value.re } else { &mut value.im };
                *part = *part - offset.to(Type::F32);
            }
        }
    }
}

/// Writes the means of a reduction as a background.
struct MeanWriter<'a> {
    background: &'a GpuBackground,
    sums: Sums<'a>,
}

impl Reducer for MeanWriter<'_> {
    fn empty<'k>(&self, kernel: &'k StepKernel<'k>) -> Vec<Value<'k>> {
        self.sums.empty(kernel)
    }

    fn summarise<'k>(&'k self, kernel: &'k StepKernel<'k>, terms: &[Term<'k>]) -> Vec<Value<'k>> {
        self.sums.of(kernel, terms)
    }

    fn join<'k>(&self, first: &[Value<'k>], second: &[Value<'k>]) -> Vec<Value<'k>> {
        Sums::join(first, second)
    }

    fn finish<'k>(&'k self, kernel: &'k StepKernel<'k>, totals: &[Total<'k>]) {
        let background = self.background;
        let kept_axes: Vec<(usize, i64)> = background.axes.iter().copied().filter(|&(_, stride)| stride != 0).collect();
        let memory = kernel.write_own(background.memory, Item::Number(Type::F32));
        for total in totals {
            let index = weighted_digits(total.index, &kept_axes, total.index.kind());
            let planes = total.fields.iter().flat_map(|&sum| self.sums.split_mean(sum, total.count));
            for (plane, value) in planes.enumerate() {
                memory.store(index + plane * background.plane_len, value);
            }
        }
    }
}

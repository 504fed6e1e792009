//! A spectrum's background in device memory: a table that the user gave, or means that a reduction writes first.

use super::plan::Spectrum;
use crate::codegen::{Complex, Item, Loaded, Type, Value, weighted_digits};
use crate::error::Result;
use crate::pipeline::arrays::{CHANNEL, Input, RECORD};
use crate::pipeline::gpu::reduction::Total;
use crate::pipeline::gpu::{GpuProgram, OwnId, Reader, StepKernel};
use crate::pipeline::stages::reduce::{SumWriter, Sums, add_sums};
use crate::settings::Background;

/// Each plane begins at a multiple of this many floats, so that wide loads can read it.
const PLANE_ALIGNMENT: usize = 4;

/// The most integers whose sum, and one of which times their number, fit in 32 bits together.
pub const MOST_SUMMED_INTEGERS: usize = 1 << 15;

/// How a background's values lie in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// Each value is split into two floats, as a `SplitValue` is. There is one plane for each of those two, and two
    /// more for the imaginary part of a complex mean.
    Split { planes: usize },
    /// Each value is the sum of so many integers, in one plane. A sample is multiplied by that number before the sum is
    /// taken off, which is exact and needs only one load.
    Sums { count: usize },
}

/// The values that are taken off the samples.
pub struct GpuBackground {
    memory: OwnId,
    plane_len: usize,
    form: Form,
    /// For each axis of the input, its length and the stride of its values within a plane.
    axes: Vec<(usize, i64)>,
    sample_axis: usize,
}

impl GpuBackground {
    /// The background of `spectrum`, unless it has none. This adds any kernels that compute it to `program`.
    pub fn new(
        spectrum: &Spectrum,
        input: &Input,
        program: &GpuProgram,
    ) -> Result<Option<GpuBackground>> {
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
        let mut axes: Vec<(usize, i64)> = input
            .shape
            .lengths()
            .into_iter()
            .map(|len| (len, 0))
            .collect();
        let others = (0..axes.len()).rev().filter(|&axis| axis != sample_axis);
        let mut values = 1;
        for axis in [sample_axis]
            .into_iter()
            .chain(others)
            .filter(|&axis| varies_along(axis))
        {
            axes[axis].1 = values as i64;
            values *= axes[axis].0;
        }
        let plane_len = values.next_multiple_of(PLANE_ALIGNMENT);

        if kind == Background::Given {
            let given = spectrum.tables.given_background();
            let word_at = |index: usize| {
                given
                    .get(index % plane_len)
                    .map_or(0, |value| value.parts()[index / plane_len].to_bits())
            };
            return Ok(Some(GpuBackground {
                memory: program.add_table((0..2 * plane_len).map(word_at)),
                plane_len,
                form: Form::Split { planes: 2 },
                axes,
                sample_axis,
            }));
        }
        let run_of =
            |(axis, &(len, _)): (usize, &(usize, i64))| if varies_along(axis) { 1 } else { len };
        let runs: Vec<usize> = axes.iter().enumerate().map(run_of).collect();
        let count = runs.iter().product();
        let mut planes = 2 * input.shape.element.floats();
        let mut form = Form::Split { planes };
        if input.shape.element.is_integer() && count <= MOST_SUMMED_INTEGERS {
            planes = 1;
            form = Form::Sums { count };
        }
        let background = GpuBackground {
            memory: program.add_scratch(planes * plane_len * size_of::<f32>()),
            plane_len,
            form,
            axes,
            sample_axis,
        };
        let means = MeanWriter {
            background: &background,
        };
        add_sums(program, input, &runs, &means)?;
        Ok(Some(background))
    }

    /// The factor by which [`subtract`](Self::subtract) gives values that are too large.
    pub fn scale(&self) -> usize {
        match self.form {
            Form::Sums { count } => count,
            Form::Split { .. } => 1,
        }
    }

    /// The `loaded` values of these `samples` of one `record`, minus the background.
    pub fn subtract<'k>(
        &self,
        kernel: &'k StepKernel<'k>,
        reader: &Reader<'k>,
        record: Value<'k>,
        samples: &[Value<'k>],
        loaded: &[Loaded<'k>],
    ) -> Vec<Complex<'k>> {
        let mut other_axes = self.axes.clone();
        let (_, sample_stride) = other_axes.remove(self.sample_axis);
        let index_type = kernel.program().index_type();
        let first = weighted_digits(record, &other_axes, index_type);
        let load_plane = |plane: usize, kind: Type| {
            let index_of = |sample: &Value<'k>| {
                first + sample.to(index_type) * sample_stride + plane * self.plane_len
            };
            let indices: Vec<Value> = samples.iter().map(index_of).collect();
            let offsets = kernel
                .read_own(self.memory, Item::Number(kind))
                .load_many(&indices);
            offsets.into_iter().map(move |offset| offset.to(kind))
        };

        match self.form {
            Form::Sums { count } => {
                let difference =
                    |(sample, sum): (&Loaded<'k>, Value<'k>)| sample.to(Type::I32) * count - sum;
                let differences = loaded.iter().zip(load_plane(0, Type::I32)).map(difference);
                differences
                    .map(|difference| Complex::real(difference.to(Type::F32)))
                    .collect()
            }
            Form::Split { planes } => {
                let mut values: Vec<Complex> = loaded
                    .iter()
                    .map(|&sample| reader.to_floats(sample))
                    .collect();
                for plane in 0..planes {
                    for (value, offset) in values.iter_mut().zip(load_plane(plane, Type::F32)) {
                        let part = if plane < 2 {
                            &mut value.re
                        } else {
                            &mut value.im
                        };
                        *part = *part - offset;
                    }
                }
                values
            }
        }
    }
}

/// Writes the means of a reduction as a background.
struct MeanWriter<'a> {
    background: &'a GpuBackground,
}

impl SumWriter for MeanWriter<'_> {
    fn write<'k>(&'k self, kernel: &'k StepKernel<'k>, sums: &Sums, totals: &[Total<'k>]) {
        let background = self.background;
        let kept_axes: Vec<(usize, i64)> = background
            .axes
            .iter()
            .copied()
            .filter(|&(_, stride)| stride != 0)
            .collect();
        for total in totals {
            let index = weighted_digits(total.index, &kept_axes, total.index.kind());
            let planes: Vec<Value> = match background.form {
                Form::Sums { .. } => vec![total.fields[0].to(Type::I32)],
                Form::Split { .. } => total
                    .fields
                    .iter()
                    .flat_map(|&sum| sums.split_mean(sum, total.count))
                    .collect(),
            };
            for (plane, value) in planes.into_iter().enumerate() {
                let memory = kernel.write_own(background.memory, Item::Number(value.kind()));
                memory.store(index + plane * background.plane_len, value);
            }
        }
    }
}

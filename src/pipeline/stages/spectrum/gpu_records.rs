//! The steps of the spectrum before and after its FFT, for any of its kernels. A record here is one channel of one
//! record, and records are numbered in the order of the result.

use super::gpu_background::GpuBackground;
use super::plan::Spectrum;
use crate::codegen::{Complex, Item, Loaded, Type, Value};
use crate::error::Result;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::calibration::Resampling;
use crate::pipeline::gpu::fft::Recipe;
use crate::pipeline::gpu::{GpuProgram, InputRecords, OwnId, Place, StepKernel, Writer};

/// A resampled point, as a sample and the rise beyond it. A mean is taken off the sample first, which loses no digits.
#[derive(Clone, Copy)]
pub struct Resampled<'k> {
    /// The sample, in the type in which it was given.
    pub sample: Complex<'k>,
    /// The rise, as floats.
    pub rise: Complex<'k>,
}

/// How a kernel copies records to shared memory.
#[derive(Clone, Copy)]
pub struct Staging {
    /// What a sample is there.
    pub item: Item,
    /// Whether the kernel sums each record on the way, and takes its mean off by itself.
    pub sums_records: bool,
}

/// The records of a spectrum's input.
pub struct Records<'a> {
    spectrum: &'a Spectrum,
    arrays: &'a StepArrays,
    /// Where the records lie.
    pub input: InputRecords<'a>,
    background: Option<GpuBackground>,
    /// For each point, the index of the sample before it times `curve_scale`, and the fraction beyond that sample.
    curve: Option<OwnId>,
    curve_scale: usize,
}

impl<'a> Records<'a> {
    /// Adds the tables to `program`, and any kernels that compute the background. The weights of `recipe` are
    /// scaled to suit that background. `staging` is given by a kernel that
    /// copies the records to shared memory.
    pub fn new(
        spectrum: &'a Spectrum,
        arrays: &'a StepArrays,
        recipe: &Recipe,
        program: &GpuProgram,
        staging: Option<Staging>,
    ) -> Result<Records<'a>> {
        let input = InputRecords::along(&arrays.input, spectrum.sample_axis);
        let mut background = None;
        let mut scale = input.len();
        if !staging.is_some_and(|staging| staging.sums_records) {
            background = GpuBackground::new(spectrum, &arrays.input, program)?;
            scale = background.as_ref().map_or(1, GpuBackground::scale);
        }
        recipe.scale_weights(program, 1.0 / scale as f64);
        let points = spectrum.tables.curve();
        // A curve that counts bytes saves an instruction for each point.
        let curve_scale = staging.map_or(1, |staging| staging.item.bytes());
        let words = points
            .iter()
            .flat_map(|point| [point.sample * curve_scale as u32, point.fraction.to_bits()]);
        Ok(Records {
            spectrum,
            arrays,
            input,
            background,
            curve: (!points.is_empty()).then(|| program.add_table(words)),
            curve_scale,
        })
    }

    /// The number of records.
    pub fn count(&self) -> usize {
        self.input.count()
    }

    /// The samples in each record.
    pub fn len(&self) -> usize {
        self.input.len()
    }

    /// Loads these `samples` of a `record`.
    pub fn load<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        record: Value<'k>,
        samples: &[Value<'k>],
    ) -> Vec<Loaded<'k>> {
        let start = self.input.start_of(kernel, record);
        let places: Vec<Place> = samples
            .iter()
            .map(|&sample| start.moved(sample, &[self.input.along]))
            .collect();
        self.input.reader(kernel).load(&places)
    }

    /// The `loaded` values of these `samples` of a `record`, as floats, minus the background. They may be too
    /// large by a factor, which the weights undo.
    pub fn without_background<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        record: Value<'k>,
        samples: &[Value<'k>],
        loaded: &[Loaded<'k>],
    ) -> Vec<Complex<'k>> {
        let reader = self.input.reader(kernel);
        match &self.background {
            Some(background) => background.subtract(kernel, &reader, record, samples, loaded),
            None => loaded
                .iter()
                .map(|&sample| reader.to_floats(sample))
                .collect(),
        }
    }

    /// Makes a `point` of a `record` NaN if its line is invalid. One such point makes all bins of the record NaN.
    pub fn mark_if_invalid<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        record: Value<'k>,
        point: Complex<'k>,
    ) -> Complex<'k> {
        self.input
            .reader(kernel)
            .mark_if_invalid(point, self.input.start_of(kernel, record))
    }

    /// The point at `index` of the curve. `sample_at` gives the record's samples, as floats or as integers, and must
    /// take any index from one before the record to two after it. The rise is multiplied by `scale`. With `keeps`, a kernel that takes items in turn has the curve in registers.
    pub fn resample<'k>(
        &self,
        kernel: &'k StepKernel<'k>,
        index: Value<'k>,
        scale: f64,
        keeps: bool,
        sample_at: &dyn Fn(Value<'k>) -> Complex<'k>,
    ) -> Resampled<'k> {
        let Some(curve) = self.curve else {
            return Resampled {
                sample: sample_at(index),
                rise: Complex::real(kernel.float(0.0)),
            };
        };
        let entry = kernel
            .read_own(curve, Item::Complex)
            .kept_in_registers(keeps)
            .load(index)
            .complex();
        let position = entry
            .re
            .reinterpret(Type::I32)
            .divide_exactly(self.curve_scale);
        let fraction = entry.im;
        let sample = sample_at(position);
        // Differences are taken first, so that an offset costs no digits.
        let above_sample =
            |offset: i32| (sample_at(position + offset) - sample).map(|part| part.to(Type::F32));
        let next = above_sample(1);
        if self.spectrum.tables.resampling() == Resampling::Linear {
            let rise = next.map(|part| part * (fraction * scale));
            return Resampled { sample, rise };
        }
        let before = above_sample(-1);
        let after = above_sample(2);
        let spline = |before, next, after| {
            doubled_spline_slope(before, next, after, fraction) * (fraction * (scale / 2.0))
        };
        let rise = Complex {
            re: spline(before.re, next.re, after.re),
            im: spline(before.im, next.im, after.im),
        };
        Resampled { sample, rise }
    }

    /// Stores the `value` of a `record` that has this position among the result's bins.
    pub fn store<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        record: Value<'k>,
        bin: Value<'k>,
        value: Complex<'k>,
    ) {
        let index_type = kernel.program().index_type();
        let index = record.to(index_type) * self.spectrum.bins + bin.to(index_type);
        Writer::new(kernel, &self.arrays.output).store(index, value);
    }
}

/// Twice the mean slope of a Catmull-Rom spline from a sample up to this `fraction` of the way to the next. The other
/// three arguments are how far the sample before it, the next one, and the one after that lie above it.
fn doubled_spline_slope<'k>(
    before: Value<'k>,
    next: Value<'k>,
    after: Value<'k>,
    fraction: Value<'k>,
) -> Value<'k> {
    let linear = next - before;
    let cubic = (after - before) - next * 3.0;
    // The three coefficients add up to twice `next`.
    let quadratic = (next + before) - cubic;
    linear + fraction * (quadratic + fraction * cubic)
}

//! The FFT along any axis, on CUDA and OpenCL.

use rustfft::num_complex::Complex64;

use super::plan::Fft;
use crate::codegen::{Complex, Value};
use crate::error::Result;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::gpu::fft::{Endpoints, Recipe, Transform, add_transform};
use crate::pipeline::gpu::{
    GpuOperation, GpuProgram, InputRecords, Reader, StepKernel, Writer, product_of_lengths,
};

/// Transforms lie across each other if at least so many elements lie between two points of one.
const FEWEST_NEIGHBOURS: usize = 4;

impl GpuOperation for Fft {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        Reader::check_type(&arrays.input, program.limits().has_doubles)?;
        let records = InputRecords::along(&arrays.input, self.axis);
        let weight = self
            .window
            .as_ref()
            .map(|window| |point: usize| Complex64::from(f64::from(window[point])));
        let transform = Transform {
            fft_len: records.len(),
            points: records.len(),
            weight: weight.as_ref().map(|weight| weight as _),
            first_bin: 0,
            bins: records.len(),
            needs_phase: arrays.output.needs_phase(),
        };
        let endpoints = AlongAxis {
            arrays,
            records,
            axis: self.axis,
            shift: self.shift,
        };
        add_transform(program, &Recipe::new(program, &transform)?, &endpoints)
    }
}

/// The transforms along one axis. They are numbered in C order through the other axes.
struct AlongAxis<'a> {
    arrays: &'a StepArrays,
    records: InputRecords<'a>,
    axis: usize,
    shift: usize,
}

impl Endpoints for AlongAxis<'_> {
    fn transforms(&self) -> usize {
        self.records.count()
    }

    fn lies_across(&self) -> bool {
        product_of_lengths(&self.records.others[self.axis..]) >= FEWEST_NEIGHBOURS
    }

    fn point<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        transform: Value<'k>,
        index: Value<'k>,
    ) -> Complex<'k> {
        let reader = self.records.reader(kernel);
        let start = self.records.start_of(kernel, transform);
        let place = start.moved(index, &[self.records.along]);
        reader.mark_if_invalid(reader.to_floats(reader.load(&[place])[0]), place)
    }

    fn store_bin<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        transform: Value<'k>,
        bin: Value<'k>,
        value: Complex<'k>,
    ) {
        let shifted = match self.shift {
            0 => bin,
            shift => (bin + shift) % self.records.len(),
        };
        // The parts of a bin that is known to be real must both be NaN in an invalid line.
        let value = Complex {
            re: value.re,
            im: if value.is_real() {
                value.re.is_nan().select(value.re, 0.0)
            } else {
                value.im
            },
        };
        let writer = Writer::new(kernel, &self.arrays.output);
        writer.store(writer.index_along(self.axis, transform, shifted), value);
    }
}

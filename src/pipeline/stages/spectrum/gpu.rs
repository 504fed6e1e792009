//! Spectra on CUDA and OpenCL. One kernel does all the steps, if a record and its transform fit in one group.

use rustfft::num_complex::Complex64;

use super::gpu_fused::add_fused_kernel;
use super::gpu_records::Records;
use super::plan::Spectrum;
use crate::codegen::{Complex, Value};
use crate::error::Result;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::gpu::fft::{Endpoints, Recipe, Transform, add_transform};
use crate::pipeline::gpu::{GpuOperation, GpuProgram, Reader, StepKernel};

impl GpuOperation for Spectrum {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        Reader::check_type(&arrays.input, program.limits().has_doubles)?;
        let weights = self.tables.weights();
        let weight =
            |point: usize| Complex64::new(weights[point].re.into(), weights[point].im.into());
        let transform = Transform {
            fft_len: self.tables.fft_len(),
            points: self.tables.points(),
            weight: Some(&weight),
            first_bin: self.first_bin,
            bins: self.bins,
            needs_phase: arrays.output.needs_phase(),
        };
        let recipe = Recipe::new(program, &transform)?;
        if add_fused_kernel(self, arrays, &recipe, program)? {
            return Ok(());
        }
        add_transform(
            program,
            &recipe,
            &Records::new(self, arrays, &recipe, program, None)?,
        )
    }
}

/// The points of a long transform are interpolated straight from device memory.
impl Endpoints for Records<'_> {
    fn transforms(&self) -> usize {
        self.count()
    }

    fn lies_across(&self) -> bool {
        false
    }

    fn point<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        record: Value<'k>,
        index: Value<'k>,
    ) -> Complex<'k> {
        let sample_at = |sample: Value<'k>| {
            let sample = sample.max(0).min(self.len() - 1);
            let loaded = self.load(kernel, record, &[sample]);
            self.without_background(kernel, record, &[sample], &loaded)[0]
        };
        let point = self.resample(kernel, index, 1.0, false, &sample_at);
        self.mark_if_invalid(kernel, record, point.sample + point.rise)
    }

    fn store_bin<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        record: Value<'k>,
        bin: Value<'k>,
        value: Complex<'k>,
    ) {
        self.store(kernel, record, bin, value);
    }
}

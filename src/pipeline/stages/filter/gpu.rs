//! Convolutions on CUDA and OpenCL: term by term for short filters, and by FFT for long ones.

use super::convolution::Convolution;
use super::gpu_direct::add_direct_kernel;
use super::gpu_fft::add_fft_kernels;
use crate::error::Result;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::gpu::{GpuOperation, GpuProgram, Reader};

impl GpuOperation for Convolution {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        Reader::check_type(&arrays.input, program.limits().has_doubles)?;
        if self.is_direct() {
            add_direct_kernel(self, arrays, program)
        } else {
            add_fft_kernels(self, arrays, program)
        }
    }
}

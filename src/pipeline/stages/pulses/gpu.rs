//! `pulses` on CUDA and OpenCL, in three passes, so that noise and long pulses cost little more than a quiet record.
//!
//! The first pass makes a bit of each sample, which says whether it lies in a pulse. The second finds the edges of the
//! pulses in those bits. The third reads the samples of the pulses that the result has room for, and measures them.

use super::gpu_edges::Edges;
use super::gpu_measure::add_measuring_kernel;
use super::gpu_signal::Signal;
use super::plan::Pulses;
use crate::error::Result;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::gpu::{GpuOperation, GpuProgram, Reader};

impl GpuOperation for Pulses {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        Reader::check_type(&arrays.input, program.limits().has_doubles)?;
        let signal = Signal::new(*self, &arrays.input, program)?;
        let edges = Edges::find(&signal, program)?;
        add_measuring_kernel(&signal, &edges, &arrays.output, program)?;
        edges.dropped.add_up_as_count(program, &arrays.output)
    }
}

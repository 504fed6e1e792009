//! `kclock` on CUDA and OpenCL: first the phases of all sweeps, then their common grid, and then the points.

use super::gpu_grid::Grid;
use super::gpu_phases::Phases;
use super::gpu_resample::add_resampling_kernel;
use super::plan::Kclock;
use crate::error::Result;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::gpu::{GpuOperation, GpuProgram, InputRecords, Reader};

impl GpuOperation for Kclock {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        Reader::check_type(&arrays.input, program.limits().has_doubles)?;
        let clock = arrays.input.part(self.channel_axis, self.clock_channel, 1);
        let signal = arrays.input.part(self.channel_axis, self.channel, 1);

        let phases = Phases::find(
            self,
            &InputRecords::along(&clock, self.sample_axis),
            program,
        )?;
        let grid = Grid::update(&phases, self.points, program)?;
        let sweeps = InputRecords::along(&signal, self.sample_axis);
        add_resampling_kernel(self, &sweeps, &phases, grid, &arrays.output, program)?;
        phases.bad_sweeps.add_up_as_count(program, &arrays.output)
    }
}

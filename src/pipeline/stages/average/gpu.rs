//! Averages on CUDA and OpenCL.
//!
//! The buffer is taken as a table with a row for each record, and each line is cut into slabs of rows. One kernel sums
//! the columns of each slab, and a second joins those partial sums into means.

use std::ffi::CStr;
use std::sync::Arc;

use super::plan::mean_records;
use crate::device::{Arg, Code, Device, Memory, Span, Usage};
use crate::error::Result;
use crate::pipeline::gpu::{
    GROUPS_PER_UNIT, GpuStage, LaunchMode, Launcher, Programs, count_arg, include_code,
};
use crate::pipeline::job::Job;
use crate::protocol::Geometry;
use crate::settings::AverageOver;

/// The program of the averages.
pub static CODE: Code = include_code!(ptx: "average", define: "AVERAGE", registers: 128);
/// The kernels in [`CODE`].
pub const KERNELS: [&CStr; 2] = [PARTIAL_KERNEL, TOTAL_KERNEL];
const PARTIAL_KERNEL: &CStr = c"average_partial";
const TOTAL_KERNEL: &CStr = c"average_total";

/// The columns in one item of `average_partial`.
const PARTIAL_COLUMNS: usize = 128;
/// The columns in one item of `average_total`.
const TOTAL_COLUMNS: usize = 16;
/// The rows that a group of `average_partial` loads at once. A slab has a multiple of this.
const ROWS_PER_LOAD: usize = 128;
/// The most rows in a slab.
const LONGEST_SLAB: usize = 1 << 13;

/// What `average_total` makes of the partial sums. The numbers are those that the kernel uses.
#[derive(Clone, Copy)]
enum MeanKind {
    /// The mean record of each line, as floats.
    OfLines = 0,
    /// The mean record of each line, as an integer and a fraction for each sample.
    AsBackground = 1,
    /// The mean record of this buffer. Its sums replace the running totals.
    OfBuffer = 2,
    /// The mean record of the block so far. This buffer's sums are added to the running totals.
    OntoTotals = 3,
}

/// Mean records, on a GPU.
pub struct GpuAverage {
    partial: Launcher,
    total: Launcher,
    /// The 32-bit sum of each column of each slab.
    partial_sums: Memory,
    /// The 64-bit sum of each column over the block's buffers so far.
    totals: Memory,
    slab_rows: usize,
    slabs_per_line: usize,
    geometry: Geometry,
    over: AverageOver,
}

impl GpuAverage {
    /// Loads the kernels and allocates their memory.
    pub fn new(
        device: &Arc<Device>,
        programs: &mut Programs,
        geometry: Geometry,
        over: AverageOver,
    ) -> Result<GpuAverage> {
        let width = geometry.record_samples();
        let slab_rows = choose_slab_rows(geometry, device.info().units);
        let slabs_per_line = geometry.records.div_ceil(slab_rows);
        let slabs = slabs_per_line * geometry.lines;
        let partial_items = slabs * width.div_ceil(PARTIAL_COLUMNS);
        let total_items = mean_records(geometry, over) * width.div_ceil(TOTAL_COLUMNS);
        let program = programs.load(&CODE)?;
        Ok(GpuAverage {
            partial: Launcher::load(program, PARTIAL_KERNEL, partial_items)?,
            total: Launcher::load(program, TOTAL_KERNEL, total_items)?,
            partial_sums: device.alloc(slabs * width * size_of::<i32>(), Usage::Plain, 0)?,
            totals: device.alloc(width * size_of::<i64>(), Usage::Plain, 0)?,
            slab_rows,
            slabs_per_line,
            geometry,
            over,
        })
    }

    /// Writes the mean record of each of the job's lines to `backgrounds`, as an integer and a fraction for each sample.
    /// The average must have been made with [`AverageOver::Line`].
    pub fn run_as_background(
        &mut self,
        mode: &mut LaunchMode,
        job: Job,
        backgrounds: Span,
    ) -> Result<()> {
        self.sum_slabs(mode, job)?;
        self.write_means(mode, job, backgrounds, MeanKind::AsBackground)
    }

    fn sum_slabs(&mut self, mode: &mut LaunchMode, job: Job) -> Result<()> {
        let args = [
            Arg::Memory(job.samples),
            Arg::Memory(job.valid),
            Arg::Memory(self.partial_sums.span()),
            count_arg(self.geometry.record_samples()),
            count_arg(self.geometry.records),
            count_arg(self.slabs_per_line),
            count_arg(self.slab_rows),
        ];
        // SAFETY: these are the parameters of `average_partial`. It reads the samples and flags of this geometry, which
        // a job has, and `partial_sums` has a row for every slab.
        unsafe { self.partial.run(mode, &args) }
    }

    fn write_means(
        &mut self,
        mode: &mut LaunchMode,
        job: Job,
        to: Span,
        kind: MeanKind,
    ) -> Result<()> {
        let slabs_per_mean = match self.over {
            AverageOver::Line => self.slabs_per_line,
            AverageOver::Buffer => self.slabs_per_line * self.geometry.lines,
        };
        let records_per_mean = match self.over {
            AverageOver::Line => self.geometry.records as u64,
            AverageOver::Buffer => job.records,
        };
        let args = [
            Arg::Memory(self.partial_sums.span()),
            Arg::Memory(job.valid),
            Arg::Memory(self.totals.span()),
            Arg::Memory(to),
            count_arg(self.geometry.record_samples()),
            count_arg(slabs_per_mean),
            Arg::Wide(records_per_mean),
            Arg::Narrow(kind as u32),
        ];
        // SAFETY: these are the parameters of `average_total`. Its items cover exactly the slabs in `partial_sums`, and
        // `totals` has a sum for each column. `to` is a job's result or the spectrum's backgrounds, and each of those has
        // room for the mean records in the form that `kind` gives them.
        unsafe { self.total.run(mode, &args) }
    }
}

/// The rows in a slab, such that a device with so many compute `units` gets enough groups.
fn choose_slab_rows(geometry: Geometry, units: usize) -> usize {
    let groups_without_slabs = geometry.record_samples().div_ceil(PARTIAL_COLUMNS) * geometry.lines;
    let slabs_wanted = (units * GROUPS_PER_UNIT / groups_without_slabs).max(1);
    geometry
        .records
        .div_ceil(slabs_wanted)
        .next_multiple_of(ROWS_PER_LOAD)
        .min(LONGEST_SLAB)
}

impl GpuStage for GpuAverage {
    fn run(&mut self, mode: &mut LaunchMode, job: Job) -> Result<()> {
        let kind = match self.over {
            AverageOver::Line => MeanKind::OfLines,
            AverageOver::Buffer if job.continues => MeanKind::OntoTotals,
            AverageOver::Buffer => MeanKind::OfBuffer,
        };
        self.sum_slabs(mode, job)?;
        self.write_means(mode, job, job.result, kind)
    }

    fn for_each_launcher(&mut self, visit: &mut dyn FnMut(&mut Launcher)) {
        visit(&mut self.partial);
        visit(&mut self.total);
    }

    fn launches(&self) -> usize {
        self.partial.launches() + self.total.launches()
    }
}

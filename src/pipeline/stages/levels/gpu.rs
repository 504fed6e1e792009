//! Levels on CUDA and OpenCL. One kernel sums chunks of the buffer, and a second joins those partial sums.

use std::ffi::CStr;
use std::sync::Arc;

use super::plan::LevelLimits;
use crate::device::{Arg, Code, Device, Memory, Usage};
use crate::error::Result;
use crate::pipeline::gpu::{
    GROUPS_PER_UNIT, GpuStage, LaunchMode, Launcher, Programs, THREADS, count_arg, include_code,
};
use crate::pipeline::job::Job;
use crate::protocol::Geometry;

/// The program of the levels.
pub static CODE: Code = include_code!(ptx: "levels", define: "LEVELS", registers: 128);
/// The kernels in [`CODE`].
pub const KERNELS: [&CStr; 2] = [PARTIAL_KERNEL, TOTAL_KERNEL];
const PARTIAL_KERNEL: &CStr = c"levels_partial";
const TOTAL_KERNEL: &CStr = c"levels_total";

/// The fewest samples in a chunk.
const SHORTEST_CHUNK: usize = 32 * THREADS;
/// The most samples in a chunk.
const LONGEST_CHUNK: usize = 1 << 20;
/// With short lines a few threads do all the work, so a chunk should have no more lines than this.
const MOST_LINES_PER_CHUNK: usize = 4096;
/// The 32-bit sums that `levels_partial` leaves for each chunk.
const SUMS_PER_CHUNK: usize = 16;
/// The sums that `levels_total` reads in one round.
const SUMS_PER_ROUND: usize = 32 * THREADS;

/// The levels of each buffer, on a GPU.
pub struct GpuLevels {
    partial: Launcher,
    total: Launcher,
    /// The sums of each chunk, padded with zeros to whole rounds.
    partial_sums: Memory,
    chunk_len: usize,
    rounds: usize,
    geometry: Geometry,
    limits: LevelLimits,
}

impl GpuLevels {
    /// Loads the kernels and allocates their memory.
    pub fn new(
        device: &Arc<Device>,
        programs: &mut Programs,
        geometry: Geometry,
        limits: LevelLimits,
    ) -> Result<GpuLevels> {
        let chunk_len = choose_chunk_len(geometry, device.info().units);
        let chunks = geometry.samples().div_ceil(chunk_len);
        let rounds = (chunks * SUMS_PER_CHUNK).div_ceil(SUMS_PER_ROUND);
        let program = programs.load(&CODE)?;
        Ok(GpuLevels {
            partial: Launcher::load(program, PARTIAL_KERNEL, chunks)?,
            total: Launcher::load(program, TOTAL_KERNEL, 1)?,
            partial_sums: device.alloc(
                rounds * SUMS_PER_ROUND * size_of::<i32>(),
                Usage::Plain,
                0,
            )?,
            chunk_len,
            rounds,
            geometry,
            limits,
        })
    }
}

/// The samples that one group sums, on a device with so many compute `units`.
fn choose_chunk_len(geometry: Geometry, units: usize) -> usize {
    let groups = units.max(1) * GROUPS_PER_UNIT;
    let even_share = geometry.samples().div_ceil(groups);
    even_share
        .min(geometry.line_samples().saturating_mul(MOST_LINES_PER_CHUNK))
        .next_multiple_of(8 * THREADS)
        .clamp(SHORTEST_CHUNK, LONGEST_CHUNK)
}

/// The argument for a kernel's `int` parameter.
fn code_arg(code: i16) -> Arg<'static> {
    Arg::Narrow(i32::from(code).cast_unsigned())
}

impl GpuStage for GpuLevels {
    fn run(&mut self, mode: &mut LaunchMode, job: Job) -> Result<()> {
        let geometry = self.geometry;
        let partial_args = [
            Arg::Memory(job.samples),
            Arg::Memory(job.valid),
            Arg::Memory(self.partial_sums.span()),
            Arg::Wide(geometry.samples() as u64),
            Arg::Wide(geometry.line_samples() as u64),
            count_arg(self.chunk_len),
            Arg::Narrow(self.limits.threshold.pow(2)),
            code_arg(self.limits.clip_low),
            code_arg(self.limits.clip_high),
        ];
        // SAFETY: these are the parameters of `levels_partial`. It reads the samples and flags of this geometry, which
        // a job has, and `partial_sums` has room for the sums of every chunk.
        unsafe { self.partial.run(mode, &partial_args) }?;

        let channel_samples = job.records * geometry.record_len as u64;
        let total_args = [
            Arg::Memory(self.partial_sums.span()),
            Arg::Memory(job.result),
            count_arg(self.rounds),
            count_arg(geometry.channels),
            Arg::Wide(channel_samples),
        ];
        // SAFETY: these are the parameters of `levels_total`. `partial_sums` holds exactly `rounds` rounds, and a job's
        // result has room for the levels of each channel.
        unsafe { self.total.run(mode, &total_args) }
    }

    fn for_each_launcher(&mut self, visit: &mut dyn FnMut(&mut Launcher)) {
        visit(&mut self.partial);
        visit(&mut self.total);
    }

    fn launches(&self) -> usize {
        self.partial.launches() + self.total.launches()
    }
}

//! Resamples the sweeps. Each thread searches the phases for the position of one point, and interpolates there.

use super::gpu_grid::Grid;
use super::gpu_phases::Phases;
use super::plan::{Kclock, NODES, NODES_BEFORE, node_divisor};
use crate::codegen::{Complex, Type, Value};
use crate::error::Result;
use crate::pipeline::arrays::Output;
use crate::pipeline::gpu::{
    GpuProgram, InputRecords, StepKernel, Team, TeamSize, USUAL_THREADS, Writer, register_limit,
};

/// The search is a chain of loads, so a compute unit needs many groups to stay busy.
const GROUPS_PER_UNIT: usize = 6;

/// A position in a record.
struct Position<'k> {
    /// The last sample that is not after it.
    sample: Value<'k>,
    /// How far it lies beyond that sample.
    fraction: Value<'k>,
}

/// Adds the kernel that writes all of `output` to `program`.
pub fn add_resampling_kernel(
    kclock: &Kclock,
    sweeps: &InputRecords,
    phases: &Phases,
    grid: Grid,
    output: &Output,
    program: &GpuProgram,
) -> Result<()> {
    let size = TeamSize::new(sweeps.count() * kclock.points, 1);
    let kernel = size.new_kernel(program)?;
    {
        let kernel = &kernel;
        let team = Team::own(kernel, size);
        let (sweep, point) = team.task().divide(kclock.points);
        let phase = grid.phase_of(kernel, point, phases.middle_of(kernel, sweep));
        let position = find_position(kernel, kclock, phases, sweep, phase);
        let value = interpolate(kernel, sweeps, sweep, position);
        kernel.when(team.has_task(), || {
            let writer = Writer::new(kernel, output);
            let index = writer.index_along(kclock.sample_axis, sweep, point);
            writer.store_or_nan(index, Complex::real(value), phases.is_good(kernel, sweep));
        });
    }
    program.add_kernel(kernel.finish("resample", register_limit(USUAL_THREADS, GROUPS_PER_UNIT)));
    Ok(())
}

/// Where a `sweep` has this `phase`. Beyond the used samples, the phase goes on at the slope that it has at their end.
fn find_position<'k>(
    kernel: &'k StepKernel<'k>,
    kclock: &Kclock,
    phases: &Phases,
    sweep: Value<'k>,
    phase: Value<'k>,
) -> Position<'k> {
    // This is a binary search for the last interval that does not begin above the phase.
    let mut index = kernel.int(0);
    let mut candidates = phases.len - 1;
    while candidates > 1 {
        let later = index + candidates / 2;
        index = phase
            .is_at_least(phases.at(kernel, sweep, later))
            .select(later, index);
        candidates -= candidates / 2;
    }
    let below = phases.at(kernel, sweep, index);
    let above = phases.at(kernel, sweep, index + 1);
    let beyond = (phase - below).to(Type::F32) / (above - below).to(Type::F32);

    let sample = index + kclock.used_samples().start;
    let to_start = -sample.to(Type::F32);
    let beyond = beyond
        .max(to_start)
        .min(to_start + (kclock.record_len - 1) as f64);
    let truncated = beyond.to(Type::I32);
    let whole = beyond
        .is_below(truncated.to(Type::F32))
        .select(truncated - 1, truncated);
    Position {
        sample: sample + whole,
        fraction: beyond - whole.to(Type::F32),
    }
}

/// The value of the polynomial through the samples around a `position` of a `sweep`.
fn interpolate<'k>(
    kernel: &'k StepKernel<'k>,
    sweeps: &'k InputRecords,
    sweep: Value<'k>,
    position: Position<'k>,
) -> Value<'k> {
    let sample_at = |node: usize| {
        let index = sweeps.nearest_index(position.sample + node - NODES_BEFORE);
        sweeps.element(kernel, sweep, index).re
    };
    let distance_from = |node: usize| position.fraction - (node as f64 - NODES_BEFORE as f64);
    let multiply = |product: Value<'k>, node: usize| product * distance_from(node);
    // The weights add up to 1, so the differences from one sample suffice. An offset then costs no digits.
    let own_sample = sample_at(NODES_BEFORE);
    let mut rise = kernel.float(0.0);
    for node in (0..NODES).filter(|&node| node != NODES_BEFORE) {
        // Products in these orders share their factors from one node to the next.
        let of_earlier_nodes = (0..node).fold(kernel.float(1.0), multiply);
        let of_later_nodes = (node + 1..NODES).rev().fold(kernel.float(1.0), multiply);
        let weight = of_earlier_nodes * of_later_nodes * (1.0 / node_divisor(node));
        rise = rise + weight * (sample_at(node) - own_sample);
    }
    own_sample + rise
}

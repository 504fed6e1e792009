//! Finds the unwrapped phase of each sweep's clock. A float cannot hold thousands of turns finely enough, so the
//! unwrapped phases are integers of 64 bits.

use std::f64::consts::TAU;

use num_complex::Complex64;
use rustfft::FftPlanner;

use super::plan::Kclock;
use crate::codegen::{Complex, Item, Type, Value};
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::Element;
use crate::pipeline::gpu::fft::{Endpoints, Recipe, add_transform};
use crate::pipeline::gpu::{
    Counts, GpuProgram, InputRecords, OwnId, StepKernel, Team, TeamSize, USUAL_THREADS,
    register_limit,
};

/// An unwrapped phase has so many bits for the fraction of a turn.
pub const FRACTION_BITS: usize = 38;
/// How an unwrapped phase lies in memory.
pub const PHASE: Item = Item::Number(Type::I64);

const ANGLE: Item = Item::Number(Type::F32);
/// The neighbouring samples that a thread unwraps at once.
const RUN_SAMPLES: usize = 4;
/// A thread unwraps about so many samples, unless a whole group shares its sweep.
const SAMPLES_PER_THREAD: usize = 128;
/// A team has at least so many lanes, so that it reads whole lines of the cache.
const FEWEST_LANES: usize = 8;

/// The phases of all sweeps, at their used samples.
pub struct Phases {
    /// The number of sweeps.
    pub sweeps: usize,
    /// The used samples in each sweep.
    pub len: usize,
    /// How far each sweep lies from the one before it, in both arrays.
    pitch: usize,
    /// The wrapped phases, from -0.5 to 0.5 turns.
    angles: OwnId,
    unwrapped: OwnId,
    /// For each sweep, 1 if its line is valid and its phase always rises, and otherwise 0.
    good_sweeps: Counts,
    /// For each sweep, 1 if its line is valid and it is not good, and otherwise 0.
    pub bad_sweeps: Counts,
}

impl Phases {
    /// Adds the kernels that find the phases of these `clocks` to `program`.
    pub fn find(kclock: &Kclock, clocks: &InputRecords, program: &GpuProgram) -> Result<Phases> {
        let sweeps = clocks.count();
        let len = kclock.used_samples().len();
        let pitch = len.next_multiple_of(RUN_SAMPLES);
        let phases = Phases {
            sweeps,
            len,
            pitch,
            angles: program
                .add_scratch_array(Element::F32, &[sweeps, pitch])
                .memory,
            unwrapped: program.add_scratch(sweeps * pitch * PHASE.bytes()),
            good_sweeps: Counts::new(program, sweeps, 1),
            bad_sweeps: Counts::new(program, sweeps, 1),
        };
        let recipe =
            Recipe::of_convolution(program, &analytic_taps(kclock)?, kclock.used_samples())?;
        add_transform(
            program,
            &recipe,
            &AngleWriter {
                clocks,
                phases: &phases,
            },
        )?;

        let size = TeamSize::new(sweeps, len.div_ceil(SAMPLES_PER_THREAD).max(FEWEST_LANES));
        let kernel = size.new_kernel(program)?;
        phases.unwrap(&kernel, size, clocks);
        program.add_kernel(kernel.finish("unwrap phases", register_limit(USUAL_THREADS, 2)));
        Ok(phases)
    }

    /// The unwrapped phase of a `sweep` at the used sample with this `index`.
    pub fn at<'k>(
        &self,
        kernel: &'k StepKernel<'k>,
        sweep: Value<'k>,
        index: Value<'k>,
    ) -> Value<'k> {
        let phases = kernel.read_own(self.unwrapped, PHASE);
        phases
            .load(sweep * self.pitch + index.to(sweep.kind()))
            .to(Type::I64)
    }

    /// The unwrapped phase in the middle of a `sweep`.
    pub fn middle_of<'k>(&self, kernel: &'k StepKernel<'k>, sweep: Value<'k>) -> Value<'k> {
        self.at(kernel, sweep, kernel.int(self.len / 2))
    }

    /// Whether a `sweep` lies in a valid line, and its phase rises from each sample to the next.
    pub fn is_good<'k>(&self, kernel: &'k StepKernel<'k>, sweep: Value<'k>) -> Value<'k> {
        self.good_sweeps
            .readable(kernel)
            .load(sweep)
            .to(Type::I32)
            .equals(1)
    }

    /// Unwraps the phases of a team's sweep. In each turn of the loop, each lane takes one run of samples.
    fn unwrap<'k>(&self, kernel: &'k StepKernel<'k>, size: TeamSize, clocks: &'k InputRecords) {
        let team = Team::own(kernel, size);
        let sweep = team.task();
        let runs = self.pitch / RUN_SAMPLES;
        let angles = kernel.read_own(self.angles, ANGLE);
        let earlier_turns = kernel.variable(kernel.int(0));
        let bad_steps = kernel.variable(kernel.int(0));
        kernel.repeat(kernel.int(0), runs, size.lanes(), |first_run| {
            let run = first_run + team.lane();
            let first_sample = run.clamp_below(runs) * RUN_SAMPLES;
            let index_of = |sample: Value<'k>| sweep * self.pitch + sample.to(sweep.kind());
            let indices: Vec<Value> = (0..RUN_SAMPLES)
                .map(|offset| index_of(first_sample + offset))
                .collect();
            let own_angles: Vec<Value> = angles
                .load_many(&indices)
                .iter()
                .map(|angle| angle.to(Type::F32))
                .collect();

            let mut angle_before = angles
                .load(index_of((first_sample - 1).max(0)))
                .to(Type::F32);
            let mut turns = kernel.int(0);
            let mut turns_within_run = Vec::new();
            for (offset, &angle) in own_angles.iter().enumerate() {
                let sample = run * RUN_SAMPLES + offset;
                let has_step = sample.is_at_least(1).and(sample.is_below(self.len));
                let difference = angle - angle_before;
                let wraps = difference.is_below(0.0);
                let step = wraps.select(difference + 1.0, difference);
                let rises = kernel.float(0.0).is_below(step).and(step.is_below(0.5));
                bad_steps.set(
                    has_step
                        .and(rises.negated())
                        .select(kernel.int(1), bad_steps.get()),
                );
                turns = has_step.and(wraps).select(turns + 1, turns);
                turns_within_run.push(turns);
                angle_before = angle;
            }

            let (turns_of_earlier_lanes, turns_of_team) = team.sum_before(turns);
            let turns_before = earlier_turns.get() + turns_of_earlier_lanes;
            let unwrap = |(&angle, &turns): (&Value<'k>, &Value<'k>)| {
                // `max` turns NaN into a number.
                let fraction =
                    (angle.max(-1.0).min(1.0) * 2f64.powi(FRACTION_BITS as i32)).to(Type::I64);
                Complex::real(
                    (turns_before + turns)
                        .to(Type::I64)
                        .shift_left(FRACTION_BITS)
                        + fraction,
                )
            };
            let unwrapped: Vec<Complex> = own_angles
                .iter()
                .zip(&turns_within_run)
                .map(unwrap)
                .collect();
            kernel.when(team.has_task().and(run.is_below(runs)), || {
                kernel
                    .write_own(self.unwrapped, PHASE)
                    .store_many(&indices, &unwrapped);
            });
            earlier_turns.set(earlier_turns.get() + turns_of_team);
            kernel.barrier();
        });

        let always_rises = team.sum(bad_steps.get()).equals(0);
        kernel.when(team.leads(), || {
            let is_valid = clocks.is_valid(kernel, sweep);
            for (counts, holds) in [
                (&self.good_sweeps, always_rises),
                (&self.bad_sweeps, always_rises.negated()),
            ] {
                counts
                    .writable(kernel)
                    .store(sweep, is_valid.and(holds).select(kernel.int(1), 0));
            }
        });
    }
}

/// The taps of the circular convolution that gives a clock's analytic signal.
fn analytic_taps(kclock: &Kclock) -> Result<Vec<Complex64>> {
    let len = kclock.record_len;
    let mut taps = filled(Complex64::ZERO, len)?;
    for (bin, tap) in taps.iter_mut().enumerate() {
        tap.re = kclock.analytic_factor(bin) / len as f64;
    }
    FftPlanner::new().plan_fft_inverse(len).process(&mut taps);
    Ok(taps)
}

/// Gives the clocks to a convolution, and stores the angles of what comes out.
struct AngleWriter<'a> {
    clocks: &'a InputRecords<'a>,
    phases: &'a Phases,
}

impl Endpoints for AngleWriter<'_> {
    fn transforms(&self) -> usize {
        self.clocks.count()
    }

    fn lies_across(&self) -> bool {
        false
    }

    fn point<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        sweep: Value<'k>,
        index: Value<'k>,
    ) -> Complex<'k> {
        self.clocks.element(kernel, sweep, index)
    }

    fn store_bin<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        sweep: Value<'k>,
        index: Value<'k>,
        analytic: Complex<'k>,
    ) {
        let angles = kernel.write_own(self.phases.angles, ANGLE);
        angles.store(
            sweep * self.phases.pitch + index,
            analytic.phase() * (1.0 / TAU),
        );
    }
}

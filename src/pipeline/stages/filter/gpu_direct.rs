//! Computes the sums of a convolution term by term.
//!
//! The phase of a weight is its index modulo the decimation. The weights of one phase meet every so-manyth sample, and
//! neighbouring outputs use nearly the same of those samples. So a team of threads takes a few neighbouring outputs of
//! one tone, and each lane takes some phases for all of them. Neighbouring lanes then read neighbouring samples.

use super::convolution::Convolution;
use crate::codegen::{Complex, Item, Type, Value};
use crate::error::Result;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::gpu::fft::to_words;
use crate::pipeline::gpu::{
    GpuProgram, InputRecords, OwnId, RunningSum, StepKernel, Team, TeamSize, USUAL_THREADS, Writer,
    register_limit, sum_of,
};

/// The most outputs that a team takes.
const MOST_OUTPUTS_PER_TEAM: usize = 8;
/// A thread should load about so many samples before it uses the first.
const LOADS_PER_BATCH: usize = 8;
/// Up to this decimation, each phase has a lane of its own.
const MOST_SINGLE_PHASES: usize = 32;
/// With a greater decimation, each lane takes about so many phases.
const PHASES_PER_LANE: usize = 16;

/// All that is decided before the kernel is written.
struct DirectSums<'a> {
    convolution: &'a Convolution,
    arrays: &'a StepArrays,
    records: InputRecords<'a>,
    size: TeamSize,
    outputs_per_team: usize,
    weights_per_phase: usize,
    /// The phases that a lane takes in one turn of its loop.
    phases_per_batch: usize,
    /// The number of phases, rounded up to whole batches of the team.
    padded_phases: usize,
    /// For each tone and each weight of a phase, that weight of every padded phase.
    weights: OwnId,
    /// For each tone, the factor of each output, if there is any mixing.
    output_factors: Option<OwnId>,
}

/// Adds the kernel and its tables to `program`.
pub fn add_direct_kernel(
    convolution: &Convolution,
    arrays: &StepArrays,
    program: &GpuProgram,
) -> Result<()> {
    let records = InputRecords::along(&arrays.input, convolution.sample_axis);
    let tones = convolution.tones.len();
    let outputs = convolution.outputs();
    let outputs_per_team = outputs.min(MOST_OUTPUTS_PER_TEAM);
    let phases = convolution.decimation.min(convolution.taps());
    let lanes = phases.min(MOST_SINGLE_PHASES).max(phases / PHASES_PER_LANE);
    let size = TeamSize::new(
        records.count() * tones * outputs.div_ceil(outputs_per_team),
        lanes,
    );

    let weights_per_phase = convolution.taps().div_ceil(convolution.decimation);
    let loads_per_phase = outputs_per_team + weights_per_phase - 1;
    let phases_per_batch =
        (LOADS_PER_BATCH / loads_per_phase).clamp(1, phases.div_ceil(size.lanes()));
    let padded_phases = phases.next_multiple_of(phases_per_batch * size.lanes());

    let weights = program.add_table([]);
    for tone in 0..tones {
        for position in 0..weights_per_phase {
            let weight_of = |phase: usize| {
                if phase < phases {
                    to_words(
                        convolution.mixed_weight(tone, position * convolution.decimation + phase),
                    )
                } else {
                    [0; 2]
                }
            };
            program.extend_table(weights, (0..padded_phases).flat_map(weight_of));
        }
    }
    let factor_of =
        |index: usize| to_words(convolution.output_factor(index / outputs, index % outputs));
    let sums = DirectSums {
        convolution,
        arrays,
        records,
        size,
        outputs_per_team,
        weights_per_phase,
        phases_per_batch,
        padded_phases,
        weights,
        output_factors: convolution
            .mixes()
            .then(|| program.add_table((0..tones * outputs).flat_map(factor_of))),
    };

    let kernel = size.new_kernel(program)?;
    sums.store(&kernel, &sums.of_own_phases(&kernel));
    program.add_kernel(kernel.finish("filter", register_limit(USUAL_THREADS, 2)));
    Ok(())
}

/// The outputs that one team computes.
struct Task<'k> {
    record: Value<'k>,
    tone: Value<'k>,
    first_output: Value<'k>,
}

impl DirectSums<'_> {
    fn task_of<'k>(&self, team: Team<'k>) -> Task<'k> {
        let (row, part) = team
            .task()
            .divide(self.convolution.outputs().div_ceil(self.outputs_per_team));
        let (record, tone) = row.divide(self.convolution.tones.len());
        Task {
            record,
            tone: tone.to(Type::I32),
            first_output: part.to(Type::I32) * self.outputs_per_team,
        }
    }

    fn has_complex_sums(&self) -> bool {
        self.convolution.has_complex_factors() || self.arrays.input.shape.element.floats() == 2
    }

    /// For each output of the thread's team, the sum over the thread's own phases.
    fn of_own_phases<'k>(&'k self, kernel: &'k StepKernel<'k>) -> Vec<Complex<'k>> {
        let team = Team::own(kernel, self.size);
        let task = self.task_of(team);
        let step = self.phases_per_batch * self.size.lanes();
        let sum_batch = |first_phase: Value<'k>| {
            let mut sums = vec![Complex::real(kernel.float(0.0)); self.outputs_per_team];
            for turn in 0..self.phases_per_batch {
                self.add_phase(
                    kernel,
                    &task,
                    first_phase + turn * self.size.lanes(),
                    &mut sums,
                );
            }
            sums
        };
        let batches = self.padded_phases / step;
        if batches == 1 {
            return sum_batch(team.lane());
        }
        let new_total = |_| RunningSum::new(kernel, self.has_complex_sums(), batches);
        let totals: Vec<RunningSum> = (0..self.outputs_per_team).map(new_total).collect();
        kernel.repeat(team.lane(), self.padded_phases, step, |first_phase| {
            for (total, sum) in totals.iter().zip(sum_batch(first_phase)) {
                total.add(sum);
            }
        });
        totals.iter().map(RunningSum::get).collect()
    }

    /// Adds the terms of one `phase` to the `sums` of a task's outputs.
    fn add_phase<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        task: &Task<'k>,
        phase: Value<'k>,
        sums: &mut [Complex<'k>],
    ) {
        let convolution = self.convolution;
        let first_sample =
            task.first_output * convolution.decimation + phase - convolution.weights.lead;
        let load_sample = |position: usize| {
            let index = first_sample + position * convolution.decimation;
            let nearest = self.records.nearest_index(index);
            let sample = self.records.element(kernel, task.record, nearest);
            sample.or_zero_unless(nearest.equals(index))
        };
        let samples: Vec<Complex> = (0..sums.len() + self.weights_per_phase - 1)
            .map(load_sample)
            .collect();

        let table = kernel.read_own(self.weights, Item::Complex);
        for position in 0..self.weights_per_phase {
            let row = task.tone * self.weights_per_phase + position;
            let mut weight = table.load(row * self.padded_phases + phase).complex();
            if !convolution.has_complex_factors() {
                weight = Complex::real(weight.re);
            }
            for (sum, &sample) in sums.iter_mut().zip(&samples[position..]) {
                *sum = sum.plus_product(weight, sample);
            }
        }
    }

    /// Adds up the lanes' `sums` and stores them. Neighbouring threads take neighbouring outputs, of whichever team.
    fn store<'k>(&'k self, kernel: &'k StepKernel<'k>, sums: &[Complex<'k>]) {
        let own_team = Team::own(kernel, self.size);
        let mut parts: Vec<Value> = sums.iter().map(|sum| sum.re).collect();
        if self.has_complex_sums() {
            parts.extend(sums.iter().map(|sum| sum.im));
        }
        let rows = own_team.share_rows(&parts);

        let outputs = self.convolution.outputs();
        let outputs_of_group = self.size.teams() * sums.len();
        for first in (0..outputs_of_group).step_by(USUAL_THREADS) {
            let number = kernel.thread() + first;
            let (team_position, row) = number.clamp_below(outputs_of_group).divide(sums.len());
            let team = own_team.other(team_position);
            let task = self.task_of(team);
            let output = task.first_output + row;
            let exists = number
                .is_below(outputs_of_group)
                .and(team.has_task())
                .and(output.is_below(outputs));
            kernel.when(exists, || {
                let mut sum = Complex::real(sum_of(team.lanes_in_row(rows, row)));
                if self.has_complex_sums() {
                    sum.im = sum_of(team.lanes_in_row(rows, row + sums.len()));
                }
                if let Some(factors) = self.output_factors {
                    let table = kernel.read_own(factors, Item::Complex);
                    sum = sum * table.load(task.tone * outputs + output).complex();
                }
                let writer = Writer::new(kernel, &self.arrays.output);
                let result_row =
                    task.record * self.convolution.tones.len() + task.tone.to(task.record.kind());
                let index = writer.index_along(self.convolution.output_axis, result_row, output);
                writer.store_or_nan(index, sum, self.records.is_valid(kernel, task.record));
            });
        }
    }
}

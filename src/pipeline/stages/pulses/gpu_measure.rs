//! Measures each pulse between its edges. A team of threads takes each pulse, and most teams are a single thread.

use super::gpu_edges::Edges;
use super::gpu_signal::Signal;
use super::plan::FIELDS;
use crate::codegen::{Complex, Type, Value};
use crate::error::Result;
use crate::pipeline::arrays::Output;
use crate::pipeline::gpu::{
    GpuProgram, RunningSum, StepKernel, Team, TeamSize, USUAL_THREADS, Writer, register_limit,
};

/// The samples that a thread loads at once.
const BATCH_SAMPLES: usize = 8;
/// A thread should have no more samples than this, even if a pulse fills its whole record.
const MOST_SAMPLES_PER_THREAD: usize = 2048;

/// The first highest sample among some.
#[derive(Clone, Copy)]
struct Peak<'k> {
    /// The sample times the polarity. Comparing these needs no rounding.
    level: Value<'k>,
    index: Value<'k>,
}

impl<'k> Peak<'k> {
    /// `other` where it `wins`, and otherwise this one.
    fn replaced_by(self, other: Peak<'k>, wins: Value<'k>) -> Peak<'k> {
        Peak {
            level: wins.select(other.level, self.level),
            index: wins.select(other.index, self.index),
        }
    }

    /// The first highest sample of a whole `team`.
    fn of_team(self, team: Team<'k>) -> Peak<'k> {
        let levels = team.gather(self.level);
        let indices = team.gather(self.index);
        let mut best = Peak {
            level: levels[0],
            index: indices[0],
        };
        for (&level, &index) in levels.iter().zip(&indices).skip(1) {
            let is_equal_and_earlier = level.equals(best.level).and(index.is_below(best.index));
            best = best.replaced_by(
                Peak { level, index },
                best.level.is_below(level).or(is_equal_and_earlier),
            );
        }
        best
    }
}

/// Adds the kernel that writes all of `output` to `program`.
pub fn add_measuring_kernel(
    signal: &Signal,
    edges: &Edges,
    output: &Output,
    program: &GpuProgram,
) -> Result<()> {
    let records = &signal.records;
    let max_pulses = signal.pulses.max_pulses;
    // All teams of a record together have fewer threads than it has samples, since most of them find no pulse.
    let lanes = records.len() / MOST_SAMPLES_PER_THREAD.max(max_pulses * BATCH_SAMPLES);
    let size = TeamSize::new(records.count() * max_pulses, lanes);
    let kernel = size.new_kernel(program)?;
    measure(&kernel, size, signal, edges, output);
    program.add_kernel(kernel.finish("measure pulses", register_limit(USUAL_THREADS, 2)));
    Ok(())
}

fn measure<'k>(
    kernel: &'k StepKernel<'k>,
    size: TeamSize,
    signal: &'k Signal,
    edges: &Edges,
    output: &'k Output,
) {
    let team = Team::own(kernel, size);
    let records = &signal.records;
    let (record, pulse) = team.task().divide(signal.pulses.max_pulses);
    let [start, end] = edges.of_pulse(kernel, record, pulse);
    let sample_at = |index: Value<'k>| {
        records
            .element(kernel, record, records.nearest_index(index))
            .re
    };

    let step = BATCH_SAMPLES * size.lanes();
    let area = RunningSum::new(kernel, false, records.len().div_ceil(step));
    let peak_level = kernel.variable(kernel.float(f64::NEG_INFINITY));
    let peak_index = kernel.variable(start);
    let peak_so_far = || Peak {
        level: peak_level.get(),
        index: peak_index.get(),
    };
    kernel.repeat(start + team.lane() * BATCH_SAMPLES, end, step, |first| {
        let samples: Vec<Value> = (0..BATCH_SAMPLES)
            .map(|offset| sample_at(first + offset))
            .collect();
        let mut peak = peak_so_far();
        let mut heights = kernel.float(0.0);
        for (offset, &sample) in samples.iter().enumerate() {
            let index = first + offset;
            let is_inside = index.is_below(end);
            let level = sample * signal.pulses.polarity;
            peak = peak.replaced_by(
                Peak { level, index },
                is_inside.and(peak.level.is_below(level)),
            );
            heights = heights + is_inside.select(signal.height_of(kernel, record, sample), 0.0);
        }
        area.add(Complex::real(heights));
        peak_level.set(peak.level);
        peak_index.set(peak.index);
    });
    let peak = peak_so_far().of_team(team).index;
    let area = team.sum(area.get().re);

    kernel.when(team.leads(), || {
        let highest = sample_at(peak);
        let rise = highest - sample_at(peak - 1);
        let fall = highest - sample_at(peak + 1);
        let has_neighbours = peak.is_at_least(1).and(peak.is_below(records.len() - 1));
        let time =
            peak.to(Type::F32) + has_neighbours.select((rise - fall) / (rise + fall) * 0.5, 0.0);
        let height = signal.height_of(kernel, record, highest);
        let width = (end - start).to(Type::F32);

        let exists = start.is_below(end);
        let fields =
            [time, height, area, width].map(|field| Complex::real(field.or_nan_unless(exists)));
        let indices: Vec<Value> = (0..FIELDS)
            .map(|field| team.task() * FIELDS + field)
            .collect();
        Writer::new(kernel, output).store_many(&indices, &fields);
    });
}

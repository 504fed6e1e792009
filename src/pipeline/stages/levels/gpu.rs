//! Levels on CUDA and OpenCL. Only integers are summed, so all counts and sums are exact.

use super::plan::{LEVELS, Levels};
use crate::codegen::{Complex, Type, Value};
use crate::error::Result;
use crate::pipeline::arrays::{Output, StepArrays};
use crate::pipeline::gpu::reduction::{Reducer, Term, Total, add_reduction};
use crate::pipeline::gpu::{GpuOperation, GpuProgram, StepKernel, Writer};

/// The sum of the squares is kept in two fields, which are split at this bit.
const SPLIT: usize = 32;
const LOW_BITS: i64 = (1 << SPLIT) - 1;

/// So many samples share one check for clipping.
const SAMPLES_PER_CLIP_CHECK: usize = 8;

impl GpuOperation for Levels {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        let mut runs = arrays.input.shape.lengths();
        runs[self.channel_axis] = 1;
        let reducer = LevelsReducer {
            levels: *self,
            output: &arrays.output,
        };
        add_reduction(program, &arrays.input, &runs, false, &reducer)
    }
}

/// What is known of some samples of one channel.
#[derive(Clone, Copy)]
struct Summary<'k> {
    least: Value<'k>,
    greatest: Value<'k>,
    clipped: Value<'k>,
    beyond_threshold: Value<'k>,
    sum: Value<'k>,
    squares_high: Value<'k>,
    squares_low: Value<'k>,
}

impl<'k> Summary<'k> {
    fn from_fields(fields: &[Value<'k>]) -> Summary<'k> {
        Summary {
            least: fields[0],
            greatest: fields[1],
            clipped: fields[2],
            beyond_threshold: fields[3],
            sum: fields[4],
            squares_high: fields[5],
            squares_low: fields[6],
        }
    }

    fn to_fields(self) -> Vec<Value<'k>> {
        vec![
            self.least,
            self.greatest,
            self.clipped,
            self.beyond_threshold,
            self.sum,
            self.squares_high,
            self.squares_low,
        ]
    }
}

struct LevelsReducer<'a> {
    levels: Levels,
    output: &'a Output,
}

impl LevelsReducer<'_> {
    /// How many of the `samples` are clipped. They are counted only if their extremes show that some are.
    fn count_clipped<'k>(
        &self,
        kernel: &'k StepKernel<'k>,
        samples: &[Value<'k>],
        extremes: [Value<'k>; 2],
    ) -> Value<'k> {
        let clip_low = kernel.int_setting("clip_low", self.levels.limits.clip_low.into());
        let clip_high = kernel.int_setting("clip_high", self.levels.limits.clip_high.into());
        let is_clipped = |sample: Value<'k>| {
            clip_low
                .is_at_least(sample)
                .or(sample.is_at_least(clip_high))
        };
        let clipped = kernel.variable(kernel.int(0));
        kernel.when(
            clip_low
                .is_at_least(extremes[0])
                .or(extremes[1].is_at_least(clip_high)),
            || {
                let counts = samples
                    .iter()
                    .map(|&sample| is_clipped(kernel.only_here(sample)).select(kernel.int(1), 0));
                clipped.set(counts.fold(kernel.int(0), |count, one| count + one));
            },
        );
        clipped.get()
    }

    /// The result for one channel, in the order of the header's `GPUSTREAM_LEVEL_` constants, as the bits of doubles.
    fn result_of<'k>(&self, kernel: &'k StepKernel<'k>, total: &Total<'k>) -> [Value<'k>; LEVELS] {
        let summary = Summary::from_fields(&total.fields);
        let precise = |number: Value<'k>| number.to(kernel.program().precise_float());
        let squares_high = summary.squares_high + summary.squares_low.shift_right(SPLIT);
        let squares_low = summary.squares_low.and(LOW_BITS);
        let squares = precise(squares_high) * 2f64.powi(SPLIT as i32) + precise(squares_low);
        let count = precise(total.count);
        let nan_if_empty = |number: Value<'k>| {
            let nan = f64::NAN.to_bits().cast_signed();
            total
                .count
                .equals(0)
                .select(total.count.constant(nan), number.bits_of_double())
        };
        [
            nan_if_empty(summary.least),
            nan_if_empty(summary.greatest),
            nan_if_empty(precise(summary.sum) / count),
            nan_if_empty((squares / count).sqrt()),
            summary.clipped.bits_of_double(),
            summary.beyond_threshold.bits_of_double(),
            total.count.bits_of_double(),
            summary.sum.bits_of_double(),
            squares_high.bits_of_double(),
            squares_low.bits_of_double(),
        ]
    }
}

impl Reducer for LevelsReducer<'_> {
    fn empty<'k>(&self, kernel: &'k StepKernel<'k>) -> Vec<Value<'k>> {
        let zero = kernel.constant(0.0, Type::I64);
        let empty = Summary {
            least: kernel.constant(i16::MAX.into(), Type::I32),
            greatest: kernel.constant(i16::MIN.into(), Type::I32),
            clipped: zero,
            beyond_threshold: zero,
            sum: zero,
            squares_high: zero,
            squares_low: zero,
        };
        empty.to_fields()
    }

    fn summarise<'k>(&'k self, kernel: &'k StepKernel<'k>, terms: &[Term<'k>]) -> Vec<Value<'k>> {
        let less_threshold_squared =
            kernel.int_setting("threshold", -(self.levels.limits.threshold.pow(2) as i32));
        let mut least = kernel.int(i16::MAX as usize);
        let mut greatest = kernel.constant(i16::MIN.into(), Type::I32);
        let mut clipped = kernel.int(0);
        let mut beyond_threshold = kernel.int(terms.len());
        let mut sum = kernel.int(0);
        let mut squares = kernel.constant(0.0, Type::I64);
        for some_terms in terms.chunks(SAMPLES_PER_CLIP_CHECK) {
            let samples: Vec<Value> = some_terms
                .iter()
                .map(|term| term.element.to(Type::I32))
                .collect();
            let mut extremes = [samples[0]; 2];
            for &sample in &samples {
                extremes = [extremes[0].min(sample), extremes[1].max(sample)];
                // The shift gives -1 for a sample below the threshold, and 0 for any other.
                beyond_threshold =
                    beyond_threshold + (sample * sample + less_threshold_squared).shift_right(31);
                sum = sum + sample;
                squares = squares + sample.multiply_wide(sample);
            }
            least = least.min(extremes[0]);
            greatest = greatest.max(extremes[1]);
            clipped = clipped + self.count_clipped(kernel, &samples, extremes);
        }
        let summary = Summary {
            least,
            greatest,
            clipped: clipped.to(Type::I64),
            beyond_threshold: beyond_threshold.to(Type::I64),
            sum: sum.to(Type::I64),
            squares_high: squares.shift_right(SPLIT),
            squares_low: squares.and(LOW_BITS),
        };
        summary.to_fields()
    }

    fn join<'k>(&self, first: &[Value<'k>], second: &[Value<'k>]) -> Vec<Value<'k>> {
        let first = Summary::from_fields(first);
        let second = Summary::from_fields(second);
        let joined = Summary {
            least: first.least.min(second.least),
            greatest: first.greatest.max(second.greatest),
            clipped: first.clipped + second.clipped,
            beyond_threshold: first.beyond_threshold + second.beyond_threshold,
            sum: first.sum + second.sum,
            squares_high: first.squares_high + second.squares_high,
            squares_low: first.squares_low + second.squares_low,
        };
        joined.to_fields()
    }

    fn finish<'k>(&'k self, kernel: &'k StepKernel<'k>, totals: &[Total<'k>]) {
        let writer = Writer::new(kernel, self.output);
        for total in totals {
            for (level, bits) in self.result_of(kernel, total).into_iter().enumerate() {
                writer.store(total.index * LEVELS + level, Complex::real(bits));
            }
        }
    }
}

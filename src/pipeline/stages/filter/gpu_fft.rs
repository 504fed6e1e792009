//! Computes the sums of a convolution by FFT, in blocks that overlap by the filter's length.

use num_complex::Complex64;

use super::convolution::Convolution;
use crate::codegen::{Complex, Item, Type, Value};
use crate::device::KernelLimits;
use crate::error::Result;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::gpu::fft::{
    Endpoints, Recipe, add_transform, convenient_lengths, convolution_cost, to_words,
};
use crate::pipeline::gpu::{GpuProgram, InputRecords, OwnId, StepKernel, Writer};

/// Blocks are tried up to so many times the filter's length.
const MOST_TAPS_PER_BLOCK: usize = 8;
/// Blocks longer than this have fewer threads at work, and are tried only for filters that need them.
const USUAL_LONGEST_BLOCK: usize = 4096;

/// The blocks of all records. They are numbered by record, then by tone, and then by their place in the record.
struct Blocks<'a> {
    convolution: &'a Convolution,
    arrays: &'a StepArrays,
    records: InputRecords<'a>,
    sums_per_block: usize,
    blocks_per_tone: usize,
    /// For each tone, the factor of each sample, if there is any mixing.
    oscillators: Option<OwnId>,
}

/// Adds the kernels and their tables to `program`.
pub fn add_fft_kernels(
    convolution: &Convolution,
    arrays: &StepArrays,
    program: &GpuProgram,
) -> Result<()> {
    let block_len = choose_block_len(convolution, program.limits());
    let sums_per_block = convolution.sums_per_block(block_len);
    let record_len = convolution.record_len;
    let factor_of = |index: usize| {
        to_words(convolution.oscillator(index / record_len, (index % record_len) as i64))
    };
    let factors = (0..convolution.tones.len() * record_len).flat_map(factor_of);
    let blocks = Blocks {
        convolution,
        arrays,
        records: InputRecords::along(&arrays.input, convolution.sample_axis),
        sums_per_block,
        blocks_per_tone: convolution.span().div_ceil(sums_per_block),
        oscillators: convolution.mixes().then(|| program.add_table(factors)),
    };
    let taps: Vec<Complex64> = convolution.circular_taps(block_len).collect();
    add_transform(
        program,
        &Recipe::of_convolution(program, &taps, 0..sums_per_block)?,
        &blocks,
    )
}

/// The length of block at which a record costs least.
fn choose_block_len(convolution: &Convolution, limits: KernelLimits) -> usize {
    let taps = convolution.taps();
    let whole_record = convolution.span() + taps - 1;
    let longest = (MOST_TAPS_PER_BLOCK * taps)
        .min(USUAL_LONGEST_BLOCK)
        .max(3 * taps);
    let mut lengths = convenient_lengths(whole_record.min(longest / 2)).to_vec();
    if whole_record <= longest {
        lengths.extend(convenient_lengths(whole_record));
    }
    let cost_of = |&len: &usize| {
        convolution.span().div_ceil(convolution.sums_per_block(len)) * convolution_cost(len, limits)
    };
    lengths.into_iter().min_by_key(cost_of).unwrap_or(longest)
}

impl Blocks<'_> {
    /// The record and the tone of a `block`, and the sample that its first sum belongs to.
    fn locate<'k>(&self, block: Value<'k>) -> (Value<'k>, Value<'k>, Value<'k>) {
        let (row, position) = block.divide(self.blocks_per_tone);
        let (record, tone) = row.divide(self.convolution.tones.len());
        (record, tone, position.to(Type::I32) * self.sums_per_block)
    }
}

impl Endpoints for Blocks<'_> {
    fn transforms(&self) -> usize {
        self.records.count() * self.convolution.tones.len() * self.blocks_per_tone
    }

    fn lies_across(&self) -> bool {
        false
    }

    fn point<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        block: Value<'k>,
        index: Value<'k>,
    ) -> Complex<'k> {
        let (record, tone, first_sum) = self.locate(block);
        let sample = first_sum + index.to(Type::I32) - self.convolution.weights.lead;
        let nearest = self.records.nearest_index(sample);
        let point = self
            .records
            .element(kernel, record, nearest)
            .or_zero_unless(nearest.equals(sample));
        let Some(oscillators) = self.oscillators else {
            return point;
        };
        let table = kernel.read_own(oscillators, Item::Complex);
        point
            * table
                .load(tone.to(Type::I32) * self.records.len() + nearest)
                .complex()
    }

    fn store_bin<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        block: Value<'k>,
        position: Value<'k>,
        sum: Complex<'k>,
    ) {
        let convolution = self.convolution;
        let (record, tone, first_sum) = self.locate(block);
        let (output, beyond_output) =
            (first_sum + position.to(Type::I32)).divide(convolution.decimation);
        kernel.when(
            beyond_output
                .equals(0)
                .and(output.is_below(convolution.outputs())),
            || {
                let writer = Writer::new(kernel, &self.arrays.output);
                let row = record * convolution.tones.len() + tone;
                let index = writer.index_along(convolution.output_axis, row, output);
                writer.store_or_nan(index, sum, self.records.is_valid(kernel, record));
            },
        );
    }
}

//! Convolutions on the host. A thread gathers a batch of records, and filters each for each tone.

use std::sync::Arc;

use num_complex::{Complex32, Complex64};
use rustfft::{Fft, FftPlanner};

use super::convolution::Convolution;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::{Element, StepArrays};
use crate::pipeline::host::{
    HostJob, HostOperation, HostStage, Records, Workspaces, check_room_for_fft, narrowed,
    vectorised, widened,
};

/// A block is at least so many times as long as the filter, unless one holds the whole record.
const LEAST_TAPS_PER_BLOCK: usize = 4;
/// So many sums are kept side by side, which lets the compiler use vector instructions.
const SUMS_SIDE_BY_SIDE: usize = 8;
/// After so many terms, the sums of floats are added to a double.
const TERMS_PER_FLOAT_SUM: usize = 256;

/// One thread's working memory.
struct Workspace {
    records: Vec<Complex32>,
    /// The outputs of each tone of each of those records.
    outputs: Vec<Complex32>,
    /// The same outputs, if the result is real.
    real_outputs: Vec<f32>,
    /// One block of an FFT, and then the FFT's own scratch memory.
    block: Vec<Complex32>,
}

/// The tables of a way to compute the sums. Those that differ by tone have one row for each.
enum Method {
    Direct {
        mixed_weights: Vec<Complex32>,
        output_factors: Vec<Complex32>,
    },
    ByFft(BlockFilter),
}

/// A circular convolution of a block of mixed samples.
struct BlockFilter {
    oscillators: Vec<Complex32>,
    /// The FFT of the taps, divided by its length.
    bins: Vec<Complex32>,
    transform: Arc<dyn Fft<f32>>,
}

struct HostConvolution {
    convolution: Convolution,
    inputs: Records,
    outputs: Records,
    method: Method,
    workspaces: Workspaces<Workspace>,
}

/// A table with a row for each tone, and so many `columns`.
fn table_by_tone(
    convolution: &Convolution,
    columns: usize,
    entry: impl Fn(usize, usize) -> Complex64,
) -> Result<Vec<Complex32>> {
    let mut table = filled(Complex32::ZERO, convolution.tones.len() * columns)?;
    for (index, number) in table.iter_mut().enumerate() {
        *number = narrowed(entry(index / columns, index % columns));
    }
    Ok(table)
}

impl HostOperation for Convolution {
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>> {
        let mut block_room = 0;
        let method = if self.is_direct() {
            Method::Direct {
                mixed_weights: table_by_tone(self, self.taps(), |tone, index| {
                    self.mixed_weight(tone, index)
                })?,
                output_factors: table_by_tone(self, self.outputs(), |tone, output| {
                    self.output_factor(tone, output)
                })?,
            }
        } else {
            let filter = BlockFilter::new(self)?;
            block_room = filter.bins.len() + filter.transform.get_inplace_scratch_len();
            Method::ByFft(filter)
        };

        let inputs = Records::along(&arrays.input.shape, self.sample_axis);
        let samples = inputs.batch_len() * inputs.len();
        let outputs = inputs.batch_len() * self.tones.len() * self.outputs();
        let real_outputs = if arrays.output.computed == Element::F32 {
            outputs
        } else {
            0
        };
        let bytes = (samples + outputs + block_room) * size_of::<Complex32>();
        let workspaces = Workspaces::new(threads, inputs.batches().len(), bytes, || {
            Ok(Workspace {
                records: filled(Complex32::ZERO, samples)?,
                outputs: filled(Complex32::ZERO, outputs)?,
                real_outputs: filled(0.0, real_outputs)?,
                block: filled(Complex32::ZERO, block_room)?,
            })
        })?;
        Ok(Box::new(HostConvolution {
            convolution: self.clone(),
            inputs,
            outputs: Records::along(&arrays.output.shape, self.output_axis),
            method,
            workspaces,
        }))
    }
}

impl HostStage for HostConvolution {
    fn run(&mut self, job: &HostJob) {
        let convolution = &self.convolution;
        let tones = convolution.tones.len();
        self.workspaces
            .share(self.inputs.batches(), |workspace, batch| {
                let records = &mut workspace.records[..batch.len() * self.inputs.len()];
                let outputs = &mut workspace.outputs[..batch.len() * tones * self.outputs.len()];
                self.inputs.read(&job.input, batch.start, records);
                for (row, sums) in outputs.chunks_mut(self.outputs.len()).enumerate() {
                    let record = &records[row / tones * self.inputs.len()..][..self.inputs.len()];
                    self.method.filter(
                        convolution,
                        record,
                        row % tones,
                        &mut workspace.block,
                        sums,
                    );
                }

                if workspace.real_outputs.is_empty() {
                    self.outputs
                        .write(&job.output, batch.start * tones, outputs);
                    return;
                }
                let real_outputs = &mut workspace.real_outputs[..outputs.len()];
                for (real, output) in real_outputs.iter_mut().zip(outputs.iter()) {
                    *real = output.re;
                }
                self.outputs
                    .write(&job.output, batch.start * tones, real_outputs);
            });
    }
}

impl Method {
    /// Fills `sums` with the outputs of one `tone` of a `record`.
    fn filter(
        &self,
        convolution: &Convolution,
        record: &[Complex32],
        tone: usize,
        block: &mut [Complex32],
        sums: &mut [Complex32],
    ) {
        match self {
            Method::ByFft(filter) => filter.filter(convolution, record, tone, block, sums),
            Method::Direct {
                mixed_weights,
                output_factors,
            } => {
                let weights = &mixed_weights[tone * convolution.taps()..][..convolution.taps()];
                let factors = &output_factors[tone * sums.len()..];
                let lead = convolution.weights.lead;
                vectorised(
                    #[inline(always)]
                    || {
                        for (output, sum) in sums.iter_mut().enumerate() {
                            let own_sample = output * convolution.decimation;
                            let samples = &record[own_sample.saturating_sub(lead)..];
                            *sum = sum_of_products(
                                &weights[lead.saturating_sub(own_sample)..],
                                samples,
                            ) * factors[output];
                        }
                    },
                );
            }
        }
    }
}

/// The sum of each weight times its sample, as far as both last.
#[inline(always)]
fn sum_of_products(weights: &[Complex32], samples: &[Complex32]) -> Complex32 {
    let terms = weights.len().min(samples.len());
    let pieces = weights[..terms]
        .chunks(TERMS_PER_FLOAT_SUM)
        .zip(samples[..terms].chunks(TERMS_PER_FLOAT_SUM));
    let mut total = Complex64::ZERO;
    for (weights, samples) in pieces {
        let mut sums = [Complex32::ZERO; SUMS_SIDE_BY_SIDE];
        for (weights, samples) in weights
            .chunks(SUMS_SIDE_BY_SIDE)
            .zip(samples.chunks(SUMS_SIDE_BY_SIDE))
        {
            for (sum, (weight, sample)) in sums.iter_mut().zip(weights.iter().zip(samples)) {
                *sum += weight * sample;
            }
        }
        total += widened(sums.iter().sum());
    }
    narrowed(total)
}

impl BlockFilter {
    fn new(convolution: &Convolution) -> Result<BlockFilter> {
        let whole_record = convolution.span() + convolution.taps() - 1;
        let len = whole_record
            .min(LEAST_TAPS_PER_BLOCK * convolution.taps())
            .next_power_of_two();
        check_room_for_fft(len)?;
        let mut bins: Vec<Complex64> = convolution.circular_taps(len).collect();
        FftPlanner::new().plan_fft_forward(len).process(&mut bins);
        let oscillator = |tone: usize, index: usize| convolution.oscillator(tone, index as i64);
        Ok(BlockFilter {
            oscillators: table_by_tone(convolution, convolution.record_len, oscillator)?,
            bins: bins
                .into_iter()
                .map(|bin| narrowed(bin / len as f64))
                .collect(),
            transform: FftPlanner::new().plan_fft_forward(len),
        })
    }

    fn filter(
        &self,
        convolution: &Convolution,
        record: &[Complex32],
        tone: usize,
        room: &mut [Complex32],
        sums: &mut [Complex32],
    ) {
        let (block, scratch) = room.split_at_mut(self.bins.len());
        let oscillator = &self.oscillators[tone * record.len()..][..record.len()];
        let lead = convolution.weights.lead;
        let sums_per_block = convolution.sums_per_block(block.len());
        for first_sum in (0..convolution.span()).step_by(sums_per_block) {
            let first_sample = first_sum.saturating_sub(lead);
            let samples = record[first_sample..]
                .iter()
                .zip(&oscillator[first_sample..]);
            block.fill(Complex32::ZERO);
            for (point, (sample, factor)) in block[lead.saturating_sub(first_sum)..]
                .iter_mut()
                .zip(samples)
            {
                *point = sample * factor;
            }

            // A forward FFT between two conjugations is an inverse one.
            self.transform.process_with_scratch(block, scratch);
            for (bin, factor) in block.iter_mut().zip(&self.bins) {
                *bin = (*bin * factor).conj();
            }
            self.transform.process_with_scratch(block, scratch);

            let first_output = first_sum.div_ceil(convolution.decimation);
            let skipped = first_output * convolution.decimation - first_sum;
            let kept = block[..sums_per_block]
                .iter()
                .skip(skipped)
                .step_by(convolution.decimation);
            for (sum, point) in sums[first_output..].iter_mut().zip(kept) {
                *sum = point.conj();
            }
        }
    }
}

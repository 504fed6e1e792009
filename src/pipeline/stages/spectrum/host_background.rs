//! Takes the background off a record, on the host. A complex record is handled as two real parts.

use num_complex::{Complex32, Complex64};
use rayon::prelude::*;

use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::{CHANNEL, Input, RECORD};
use crate::pipeline::calibration::{SplitValue, Tables};
use crate::pipeline::host::{HostInput, Records, TASK_ELEMENTS};
use crate::pipeline::job::BlockPosition;
use crate::pipeline::stages::reduce::{Reduction, Sum, Term};
use crate::settings::Background;

/// Integers are summed in blocks of so many, which is few enough for a sum to fit in 32 bits.
const BLOCK_SAMPLES: usize = 1 << 15;
/// Floats are summed in so many sums side by side, so that the loop vectorises.
const LANES: usize = 16;

/// A type that the samples of a spectrum are read as.
pub trait Sample: Term {
    /// The number of real parts: 2 for a complex number, and otherwise 1.
    const PARTS: usize = 1;

    /// The real part if `part` is 0, and the imaginary part if it is 1.
    #[inline(always)]
    fn part(self, part: usize) -> f32 {
        let value: Complex32 = self.cast();
        if part == 0 { value.re } else { value.im }
    }

    /// The sum of one `part` of each sample of a `record`.
    #[inline(always)]
    fn sum(record: &[Self], part: usize) -> f64 {
        let mut lanes = [0.0; LANES];
        let (groups, rest) = record.as_chunks::<LANES>();
        for group in groups {
            for (lane, sample) in lanes.iter_mut().zip(group) {
                *lane += f64::from(sample.part(part));
            }
        }
        let of_rest = rest.iter().map(|sample| f64::from(sample.part(part)));
        lanes.into_iter().chain(of_rest).sum()
    }
}

impl Sample for f32 {}

impl Sample for Complex32 {
    const PARTS: usize = 2;
}

impl Sample for i16 {
    #[inline(always)]
    fn sum(record: &[i16], _part: usize) -> f64 {
        let mut sum = 0;
        for block in record.chunks(BLOCK_SAMPLES) {
            let block_sum: i32 = block.iter().map(|&sample| i32::from(sample)).sum();
            sum += i64::from(block_sum);
        }
        sum as f64
    }
}

/// Finds the index along one axis from the number of a record.
#[derive(Clone, Copy)]
struct AxisOfRecords {
    len: usize,
    /// How many records lie from one index to the next.
    step: usize,
}

impl AxisOfRecords {
    /// The axis with this `name`, for the records along `sample_axis`. An axis that `input` lacks has one index.
    fn new(input: &Input, sample_axis: usize, name: &str) -> AxisOfRecords {
        let axes = &input.shape.axes;
        let Some(position) = input.shape.find_axis(name) else {
            return AxisOfRecords { len: 1, step: 1 };
        };
        let later_axes = (position + 1..axes.len()).filter(|&axis| axis != sample_axis);
        AxisOfRecords {
            len: axes[position].len,
            step: later_axes.map(|axis| axes[axis].len).product(),
        }
    }

    fn index_of(self, record: usize) -> usize {
        record / self.step % self.len
    }

    /// The number that a `record` would have if the array lacked this axis.
    fn number_without(self, record: usize) -> usize {
        record / (self.step * self.len) * self.step + record % self.step
    }
}

/// The means over the axis of records.
struct MeanRecords<T: Sample> {
    record_axis: AxisOfRecords,
    sums: Reduction<Sum<T, false>>,
    /// Where the samples of each mean record lie among the sums.
    records: Records,
    /// Each part of each mean record, one after another.
    means: Vec<SplitValue>,
}

impl<T: Sample> MeanRecords<T> {
    fn new(input: &Input, sample_axis: usize, threads: usize) -> Result<MeanRecords<T>> {
        let position = input.shape.require_axis(RECORD)?;
        let mut runs = vec![1; input.shape.axes.len()];
        runs[position] = input.shape.axes[position].len;
        let mut shape_of_sums = input.shape.clone();
        shape_of_sums.axes[position].len = 1;
        Ok(MeanRecords {
            record_axis: AxisOfRecords::new(input, sample_axis, RECORD),
            sums: Reduction::new(input, &runs, true, threads)?,
            records: Records::along(&shape_of_sums, sample_axis),
            means: filled(SplitValue::default(), shape_of_sums.elements() * T::PARTS)?,
        })
    }

    fn find(&mut self, input: &HostInput) {
        let alone = BlockPosition {
            follows_job: false,
            index: 0,
            continues: false,
        };
        // The results are rounded to floats, so the means are made from the totals instead.
        self.sums.run(input, alone, &|_, _| {});
        let sums = self.sums.totals();
        let records = self.records;
        let count = self.record_axis.len as f64;
        let parts = self.means.par_chunks_mut(records.len()).enumerate();
        let parts = parts.with_min_len(TASK_ELEMENTS.div_ceil(records.len()));
        parts.for_each(|(number, means)| {
            let first = records.first_element(number / T::PARTS);
            for (mean, sum) in means
                .iter_mut()
                .zip(sums[first..].iter().step_by(records.step()))
            {
                let Complex64 { re, im } = sum.value();
                let part = if number.is_multiple_of(T::PARTS) {
                    re
                } else {
                    im
                };
                *mean = SplitValue::new(part / count);
            }
        });
    }

    /// One `part` of the mean that belongs to the `record` with this number.
    fn of(&self, record: usize, part: usize) -> &[SplitValue] {
        let number = self.record_axis.number_without(record) * T::PARTS + part;
        &self.means[number * self.records.len()..][..self.records.len()]
    }
}

/// The background of each record of an input.
pub struct HostBackground<T: Sample> {
    channel_axis: AxisOfRecords,
    /// This is set if the background is the mean record of each line.
    mean_records: Option<MeanRecords<T>>,
}

impl<T: Sample> HostBackground<T> {
    /// Allocates what the background that `tables` name needs, for the records along `sample_axis` of `input`.
    pub fn new(
        tables: &Tables,
        input: &Input,
        sample_axis: usize,
        threads: usize,
    ) -> Result<HostBackground<T>> {
        let mut mean_records = None;
        if tables.background() == Background::Line {
            mean_records = Some(MeanRecords::new(input, sample_axis, threads)?);
        }
        Ok(HostBackground {
            channel_axis: AxisOfRecords::new(input, sample_axis, CHANNEL),
            mean_records,
        })
    }

    /// Finds what depends on the whole of a buffer. Call this before any of its records.
    pub fn prepare(&mut self, input: &HostInput) {
        if let Some(mean_records) = &mut self.mean_records {
            mean_records.find(input);
        }
    }

    /// Fills `to` with one `part` of the `samples` of the record with this `number`, minus their background.
    #[inline(always)]
    pub fn subtract(
        &self,
        tables: &Tables,
        number: usize,
        samples: &[T],
        part: usize,
        to: &mut [f32],
    ) {
        let len = samples.len();
        if let Some(mean_records) = &self.mean_records {
            subtract_record(samples, part, mean_records.of(number, part), to);
        } else if tables.background() == Background::Given && part == 0 {
            let first = self.channel_axis.index_of(number) * len;
            subtract_record(
                samples,
                part,
                &tables.given_background()[first..][..len],
                to,
            );
        } else if tables.background() == Background::Mean {
            subtract_value(samples, part, T::sum(samples, part) / len as f64, to);
        } else {
            subtract_value(samples, part, 0.0, to);
        }
    }
}

#[inline(always)]
fn subtract_record<T: Sample>(
    samples: &[T],
    part: usize,
    background: &[SplitValue],
    to: &mut [f32],
) {
    for (value, (sample, offset)) in to.iter_mut().zip(samples.iter().zip(background)) {
        *value = offset.subtract_from(sample.part(part));
    }
}

#[inline(always)]
fn subtract_value<T: Sample>(samples: &[T], part: usize, background: f64, to: &mut [f32]) {
    let offset = SplitValue::new(background);
    for (value, sample) in to.iter_mut().zip(samples) {
        *value = offset.subtract_from(sample.part(part));
    }
}

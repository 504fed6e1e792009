//! Averages on the host. Only integers are summed, so the order of the threads does not change the result.
//!
//! The buffer is taken as a table with a row for each record. Each thread sums a strip of neighbouring columns.

use std::ops::Range;

use rayon::prelude::*;

use crate::error::Result;
use crate::os::filled;
use crate::pipeline::host::{HostJob, HostStage, vectorised};
use crate::protocol::Geometry;

/// The most columns in a strip.
pub const STRIP: usize = 512;
/// Records are first summed in blocks of so many, which is few enough for a sum to fit in 32 bits.
const BLOCK_RECORDS: usize = 256;

/// Adds the records of the valid ones among `lines` to `sums`, which is a strip that begins at `first_column`.
fn add_records(job: &HostJob, lines: Range<usize>, first_column: usize, sums: &mut [i64]) {
    let records = job.geometry().records;
    let width = job.geometry().record_samples();
    let samples = &mut [0; STRIP][..sums.len()];
    let block_sums = &mut [0; STRIP][..sums.len()];
    for line in lines {
        if !job.is_valid(line) {
            continue;
        }
        for first_record in (0..records).step_by(BLOCK_RECORDS) {
            for record in first_record..records.min(first_record + BLOCK_RECORDS) {
                job.read_samples((line * records + record) * width + first_column, samples);
                vectorised(
                    #[inline(always)]
                    || add_samples(block_sums, samples),
                );
            }
            for (sum, block_sum) in sums.iter_mut().zip(block_sums.iter_mut()) {
                *sum += i64::from(*block_sum);
                *block_sum = 0;
            }
        }
    }
}

#[inline(always)]
fn add_samples(sums: &mut [i32], samples: &[i16]) {
    for (sum, &sample) in sums.iter_mut().zip(samples) {
        *sum += i32::from(sample);
    }
}

/// The mean of each column of one line, for the strip that begins at `first_column`. The means of an invalid line are NaN.
pub fn line_means(
    job: &HostJob,
    line: usize,
    first_column: usize,
) -> impl ExactSizeIterator<Item = f64> {
    let geometry = job.geometry();
    let columns = STRIP.min(geometry.record_samples() - first_column);
    let mut sums = [0; STRIP];
    add_records(job, line..line + 1, first_column, &mut sums[..columns]);
    let records = if job.is_valid(line) {
        geometry.records as f64
    } else {
        f64::NAN
    };
    (0..columns).map(move |column| sums[column] as f64 / records)
}

/// Writes the means of one strip to the result as floats, from index `first` on.
fn write_means(job: &HostJob, first: usize, means: impl ExactSizeIterator<Item = f64>) {
    let floats = &mut [0f32; STRIP][..means.len()];
    for (float, mean) in floats.iter_mut().zip(means) {
        *float = mean as f32;
    }
    job.write_result(first, floats);
}

/// The mean record of each line, on the host.
pub struct HostLineAverage;

impl HostStage for HostLineAverage {
    fn run(&mut self, job: &HostJob) {
        let width = job.geometry().record_samples();
        let strips_per_line = width.div_ceil(STRIP);
        let strips = strips_per_line * job.geometry().lines;
        (0..strips).into_par_iter().for_each(|strip| {
            let line = strip / strips_per_line;
            let first_column = strip % strips_per_line * STRIP;
            let means = line_means(job, line, first_column);
            write_means(job, line * width + first_column, means);
        });
    }
}

/// The mean record of a block of buffers, on the host.
pub struct HostBufferAverage {
    /// The sum of each column over the block's buffers so far.
    totals: Vec<i64>,
}

impl HostBufferAverage {
    /// Allocates the sums.
    pub fn new(geometry: Geometry) -> Result<HostBufferAverage> {
        Ok(HostBufferAverage {
            totals: filled(0, geometry.record_samples())?,
        })
    }
}

impl HostStage for HostBufferAverage {
    fn run(&mut self, job: &HostJob) {
        let records = job.valid_records() as f64;
        let strips = self.totals.par_chunks_mut(STRIP).enumerate();
        strips.for_each(|(strip, sums)| {
            if !job.continues() {
                sums.fill(0);
            }
            let first_column = strip * STRIP;
            add_records(job, 0..job.geometry().lines, first_column, sums);
            let means = sums.iter().map(|&sum| sum as f64 / records);
            write_means(job, first_column, means);
        });
    }
}

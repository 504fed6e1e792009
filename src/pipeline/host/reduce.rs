//! Levels and averages on the host. Only integers are summed, so the order does not matter.

use std::ops::Range;

use rayon::prelude::*;

use super::{Task, vectorised};
use crate::pipeline::LevelLimits;

/// The samples that a thread copies and takes at once. It is even, so channels keep their turn.
const PIECE: usize = 8192;
/// Few enough records for their sum to fit in 32 bits.
const ROWS: usize = 256;

#[derive(Clone, Copy)]
struct Levels {
    least: i16,
    greatest: i16,
    clipped: u64,
    beyond: u64,
    sum: i64,
    squares: u128,
}

impl Levels {
    const NONE: Levels = Levels {
        least: i16::MAX,
        greatest: i16::MIN,
        clipped: 0,
        beyond: 0,
        sum: 0,
        squares: 0,
    };

    #[inline(always)]
    fn of(samples: &[i16], limits: LevelLimits) -> Levels {
        let count = |chosen: &dyn Fn(i16) -> bool| {
            u64::from(
                samples
                    .iter()
                    .map(|&sample| u16::from(chosen(sample)))
                    .sum::<u16>(),
            )
        };
        Levels {
            least: samples
                .iter()
                .fold(i16::MAX, |least, &sample| least.min(sample)),
            greatest: samples
                .iter()
                .fold(i16::MIN, |greatest, &sample| greatest.max(sample)),
            clipped: count(&|sample| sample <= limits.clip_low || sample >= limits.clip_high),
            beyond: count(&|sample| sample.unsigned_abs() >= limits.threshold as u16),
            sum: samples
                .iter()
                .map(|&sample| i32::from(sample))
                .sum::<i32>()
                .into(),
            squares: samples
                .iter()
                .map(|&sample| u64::from(i32::from(sample).pow(2).cast_unsigned()))
                .sum::<u64>()
                .into(),
        }
    }

    fn and(self, other: Levels) -> Levels {
        Levels {
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            clipped: self.clipped + other.clipped,
            beyond: self.beyond + other.beyond,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        }
    }
}

pub(super) fn levels(task: &Task, limits: LevelLimits) {
    let (line_len, channels) = (task.geometry.line_samples(), task.geometry.channels);
    let pieces = line_len.div_ceil(PIECE);
    let piece = |at: usize| {
        let (first, mut copy, mut one) = (at % pieces * PIECE, [0; PIECE], [0; PIECE / 2]);
        let samples = &mut copy[..PIECE.min(line_len - first)];
        task.read(at / pieces * line_len + first, samples);
        vectorised(
            #[inline(always)]
            || match channels {
                1 => [Levels::of(samples, limits), Levels::NONE],
                _ => {
                    let mut both = [Levels::NONE; 2];
                    for (channel, levels) in both.iter_mut().enumerate() {
                        one.iter_mut()
                            .zip(samples.as_chunks::<2>().0)
                            .for_each(|(to, pair)| *to = pair[channel]);
                        *levels = Levels::of(&one[..samples.len() / 2], limits);
                    }
                    both
                }
            },
        )
    };
    let all = (0..pieces * task.geometry.lines)
        .into_par_iter()
        .filter(|at| task.valid(at / pieces))
        .map(piece);
    let totals = all.reduce(
        || [Levels::NONE; 2],
        |a, b| [a[0].and(b[0]), a[1].and(b[1])],
    );

    let count = (task.job.records * task.geometry.record_len as u64) as f64;
    for (
        channel,
        Levels {
            least,
            greatest,
            clipped,
            beyond,
            sum,
            squares,
        },
    ) in totals.into_iter().enumerate().take(channels)
    {
        let shape = [
            least.into(),
            greatest.into(),
            sum as f64 / count,
            (squares as f64 / count).sqrt(),
        ];
        let counts = [
            clipped as f64,
            beyond as f64,
            count,
            sum as f64,
            (squares >> 32) as f64,
            (squares as u32).into(),
        ];
        task.write(
            channel * crate::pipeline::LEVELS,
            &if count > 0.0 { shape } else { [f64::NAN; 4] },
        );
        task.write(channel * crate::pipeline::LEVELS + shape.len(), &counts);
    }
}

/// Adds the records of the valid ones among `lines` to `sums`, which begin at column `left`.
fn add_columns(task: &Task, lines: Range<usize>, left: usize, sums: &mut [i64]) {
    let (records, width) = (task.geometry.records, task.geometry.record_samples());
    let (mut copy, mut partial) = ([0; STRIP], [0i32; STRIP]);
    let (copy, partial) = (&mut copy[..sums.len()], &mut partial[..sums.len()]);
    for line in lines.filter(|&line| task.valid(line)) {
        for top in (0..records).step_by(ROWS) {
            for record in top..records.min(top + ROWS) {
                task.read((line * records + record) * width + left, copy);
                vectorised(
                    #[inline(always)]
                    || {
                        partial
                            .iter_mut()
                            .zip(&*copy)
                            .for_each(|(sum, &sample)| *sum += i32::from(sample))
                    },
                );
            }
            sums.iter_mut()
                .zip(&mut *partial)
                .for_each(|(sum, partial)| *sum += i64::from(std::mem::take(partial)));
        }
    }
}

/// The columns that a thread sums at once.
pub(super) const STRIP: usize = 512;

/// Calls `take` with the mean of each strip of a line's columns from `left`; NaN if the line is invalid.
pub(super) fn line_means(task: &Task, line: usize, left: usize, take: impl FnOnce(&[f64])) {
    let (mut sums, count) = ([0; STRIP], STRIP.min(task.geometry.record_samples() - left));
    add_columns(task, line..line + 1, left, &mut sums[..count]);
    let records = if task.valid(line) {
        task.geometry.records as f64
    } else {
        f64::NAN
    };
    take(&sums.map(|sum| sum as f64 / records)[..count]);
}

fn write_floats(task: &Task, first: usize, means: impl Iterator<Item = f64>) {
    let mut floats = [0f32; STRIP];
    let count = floats
        .iter_mut()
        .zip(means)
        .map(|(to, mean)| *to = mean as f32)
        .count();
    task.write(first, &floats[..count]);
}

pub(super) fn line_averages(task: &Task) {
    let width = task.geometry.record_samples();
    let strips = width.div_ceil(STRIP);
    (0..strips * task.geometry.lines)
        .into_par_iter()
        .map(|at| (at / strips, at % strips * STRIP))
        .for_each(|(line, left)| {
            line_means(task, line, left, |means| {
                write_floats(task, line * width + left, means.iter().copied())
            });
        });
}

pub(super) fn average(task: &Task, totals: &mut [i64]) {
    totals
        .par_chunks_mut(STRIP)
        .enumerate()
        .for_each(|(strip, sums)| {
            if !task.job.continues {
                sums.fill(0);
            }
            add_columns(task, 0..task.geometry.lines, strip * STRIP, sums);
            write_floats(
                task,
                strip * STRIP,
                sums.iter().map(|&sum| sum as f64 / task.job.records as f64),
            );
        });
}

//! Levels on the host. Only integers are summed, so the order of the threads does not change the result.

use rayon::prelude::*;

use super::plan::{LEVELS, LevelLimits};
use crate::pipeline::host::{HostJob, HostStage, vectorised};

/// The samples that a thread copies and sums at once. The number is even, so each piece begins with channel A, and it
/// is small enough for a piece's counts to fit in 16 bits and its sum in 32.
const PIECE: usize = 8192;

/// What is known of some samples of one channel.
#[derive(Clone, Copy)]
struct Summary {
    least: i16,
    greatest: i16,
    clipped: u64,
    beyond_threshold: u64,
    sum: i64,
    sum_of_squares: u128,
}

impl Summary {
    /// The summary of no samples.
    const EMPTY: Summary = Summary {
        least: i16::MAX,
        greatest: i16::MIN,
        clipped: 0,
        beyond_threshold: 0,
        sum: 0,
        sum_of_squares: 0,
    };

    /// Summarises at most [`PIECE`] samples. Each field has a loop of its own in the narrowest type that holds it, so
    /// that the compiler can vectorise it.
    #[inline(always)]
    fn of(samples: &[i16], limits: LevelLimits) -> Summary {
        let is_clipped = |sample: i16| sample <= limits.clip_low || sample >= limits.clip_high;
        let is_beyond = |sample: i16| sample.unsigned_abs() >= limits.threshold as u16;
        let square = |sample: i16| u64::from(i32::from(sample).pow(2).cast_unsigned());

        let least = samples
            .iter()
            .fold(i16::MAX, |least, &sample| least.min(sample));
        let greatest = samples
            .iter()
            .fold(i16::MIN, |greatest, &sample| greatest.max(sample));
        let clipped: u16 = samples
            .iter()
            .map(|&sample| u16::from(is_clipped(sample)))
            .sum();
        let beyond_threshold: u16 = samples
            .iter()
            .map(|&sample| u16::from(is_beyond(sample)))
            .sum();
        let sum: i32 = samples.iter().map(|&sample| i32::from(sample)).sum();
        let sum_of_squares: u64 = samples.iter().map(|&sample| square(sample)).sum();
        Summary {
            least,
            greatest,
            clipped: clipped.into(),
            beyond_threshold: beyond_threshold.into(),
            sum: sum.into(),
            sum_of_squares: sum_of_squares.into(),
        }
    }

    fn join(self, other: Summary) -> Summary {
        Summary {
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            clipped: self.clipped + other.clipped,
            beyond_threshold: self.beyond_threshold + other.beyond_threshold,
            sum: self.sum + other.sum,
            sum_of_squares: self.sum_of_squares + other.sum_of_squares,
        }
    }

    /// The result for a channel that has so many valid `samples`, in the order of the header's `GPUSTREAM_LEVEL_` constants.
    fn to_result(self, samples: u64) -> [f64; LEVELS] {
        let count = samples as f64;
        let nan_if_empty = |value: f64| if samples == 0 { f64::NAN } else { value };
        let mean = self.sum as f64 / count;
        let rms = (self.sum_of_squares as f64 / count).sqrt();
        let squares_high = (self.sum_of_squares >> 32) as f64;
        let squares_low = f64::from(self.sum_of_squares as u32);
        [
            nan_if_empty(self.least.into()),
            nan_if_empty(self.greatest.into()),
            nan_if_empty(mean),
            nan_if_empty(rms),
            self.clipped as f64,
            self.beyond_threshold as f64,
            count,
            self.sum as f64,
            squares_high,
            squares_low,
        ]
    }
}

/// The levels of each buffer, on the host.
pub struct HostLevels {
    limits: LevelLimits,
}

impl HostLevels {
    /// Counts samples by these limits.
    pub fn new(limits: LevelLimits) -> HostLevels {
        HostLevels { limits }
    }

    /// The summary of each channel, for one piece of one line.
    fn summarise_piece(&self, job: &HostJob, line: usize, piece: usize) -> [Summary; 2] {
        let limits = self.limits;
        let geometry = job.geometry();
        let line_len = geometry.line_samples();
        let first = piece * PIECE;
        let mut samples = [0; PIECE];
        let samples = &mut samples[..PIECE.min(line_len - first)];
        job.read_samples(line * line_len + first, samples);
        vectorised(
            #[inline(always)]
            || match geometry.channels {
                1 => [Summary::of(samples, limits), Summary::EMPTY],
                _ => summarise_two_channels(samples, limits),
            },
        )
    }
}

#[inline(always)]
fn summarise_two_channels(samples: &[i16], limits: LevelLimits) -> [Summary; 2] {
    let pairs = samples.as_chunks::<2>().0;
    let mut one_channel = [0; PIECE / 2];
    let mut summaries = [Summary::EMPTY; 2];
    for (channel, summary) in summaries.iter_mut().enumerate() {
        for (sample, pair) in one_channel.iter_mut().zip(pairs) {
            *sample = pair[channel];
        }
        *summary = Summary::of(&one_channel[..pairs.len()], limits);
    }
    summaries
}

impl HostStage for HostLevels {
    fn run(&mut self, job: &HostJob) {
        let geometry = job.geometry();
        let pieces_per_line = geometry.line_samples().div_ceil(PIECE);
        let summaries = (0..pieces_per_line * geometry.lines)
            .into_par_iter()
            .filter(|piece| job.is_valid(piece / pieces_per_line))
            .map(|piece| {
                self.summarise_piece(job, piece / pieces_per_line, piece % pieces_per_line)
            })
            .reduce(
                || [Summary::EMPTY; 2],
                |left, right| std::array::from_fn(|channel| left[channel].join(right[channel])),
            );

        let channel_samples = job.valid_records() * geometry.record_len as u64;
        for (channel, summary) in summaries[..geometry.channels].iter().enumerate() {
            job.write_result(channel * LEVELS, &summary.to_result(channel_samples));
        }
    }
}

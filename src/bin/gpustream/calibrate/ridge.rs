//! `Ridge`: the path of a mirror's frequency through a spectrogram.

use super::numbers::{greatest, index_of_greatest, interpolate_peak, median, significance};
use super::spectrogram::{FRAMES, Spectrogram};

/// Below this frequency, a frame cannot tell a fringe from the source's envelope.
pub const LOWEST_FREQUENCY: f64 = 18.0;
/// The fixed pattern may have this many times its usual power without being taken for a mirror.
const FIXED_PATTERN_MARGIN: f64 = 3.0;
/// A frame is used if it has this fraction of the power of the strongest frame.
const LEAST_RELATIVE_POWER: f64 = 0.02;
/// A ridge needs this many frames that reach `LEAST_SIGNIFICANCE`.
const LEAST_FRAMES: usize = 6;
const LEAST_SIGNIFICANCE: f64 = 3.0;
/// What the longest step between two frames costs a path. The best bin of a spectrogram gains it 1.
const LONGEST_STEP_COST: f64 = 0.5;

/// The mirror in one frame.
pub struct RidgePoint {
    frame: usize,
    bin: usize,
    /// The power above the noise.
    power: f64,
    pub position: f64,
    pub frequency: f64,
    /// The power above the noise and the fixed pattern, over the power of those two.
    pub signal_to_noise: f64,
}

pub struct Ridge {
    pub points: Vec<RidgePoint>,
}

impl Ridge {
    /// Finds the strongest ridge above `common`, which has the power in each frame and bin that is not the mirror's.
    pub fn find(spectrogram: &Spectrogram, common: &[Vec<f64>]) -> Option<Ridge> {
        let first_bin = (LOWEST_FREQUENCY / spectrogram.bin_width).ceil() as usize;
        let bins = common[0].len();
        let mut excess = vec![vec![0.0; bins]; FRAMES];
        let mut ratios = vec![vec![0.0; bins]; FRAMES];
        for frame in 0..FRAMES {
            let noise = spectrogram.noise[frame];
            for bin in first_bin..bins {
                let fixed = (common[frame][bin] - noise).max(0.0);
                let rest = spectrogram.above_noise(frame, bin) - FIXED_PATTERN_MARGIN * fixed;
                excess[frame][bin] = rest.max(0.0);
                ratios[frame][bin] = rest.max(0.0) / (noise + fixed);
            }
        }

        let path = best_path(&ratios);
        let powers: Vec<f64> = (0..FRAMES)
            .map(|frame| excess[frame][path[frame]])
            .collect();
        let least_power = LEAST_RELATIVE_POWER * greatest(&powers);
        let mut points = Vec::new();
        for (frame, &bin) in path.iter().enumerate() {
            let signal_to_noise = ratios[frame][bin];
            let is_significant =
                significance(1.0 + signal_to_noise, spectrogram.records) >= LEAST_SIGNIFICANCE;
            if is_significant && powers[frame] >= least_power {
                points.push(RidgePoint {
                    frame,
                    bin,
                    power: spectrogram.above_noise(frame, bin),
                    position: spectrogram.positions[frame],
                    frequency: interpolate_peak(&excess[frame], bin) * spectrogram.bin_width,
                    signal_to_noise,
                });
            }
        }
        (points.len() >= LEAST_FRAMES).then_some(Ridge { points })
    }

    /// The fraction of this ridge's power that another `spectrogram` has along it.
    /// It is the median over the frames, so a fixed pattern that crosses the ridge does not count.
    pub fn share_in(&self, spectrogram: &Spectrogram) -> f64 {
        let share =
            |point: &RidgePoint| spectrogram.above_noise(point.frame, point.bin) / point.power;
        median(self.points.iter().map(share).collect())
    }

    /// The mean frequency, in which the stronger frames count more.
    pub fn frequency(&self) -> f64 {
        let weighted = self
            .points
            .iter()
            .map(|point| point.frequency * point.signal_to_noise);
        weighted.sum::<f64>() / self.strength()
    }

    /// The sum of the frames' signal-to-noise ratios.
    pub fn strength(&self) -> f64 {
        self.points.iter().map(|point| point.signal_to_noise).sum()
    }
}

/// The bin in each frame of the smooth path with the most amplitude. This is Viterbi's algorithm.
fn best_path(ratios: &[Vec<f64>]) -> Vec<usize> {
    let bins = ratios[0].len();
    let longest_step = (bins / 32).clamp(6, 32);
    let highest = greatest(&ratios.concat()).max(f64::MIN_POSITIVE);

    // These hold the score of the best path that ends at each bin, and the bin before it on that path.
    let mut scores = vec![0.0; bins];
    let mut origins = vec![vec![0; bins]; FRAMES];
    for frame in 0..FRAMES {
        let mut next_scores = vec![f64::MIN; bins];
        for bin in 0..bins {
            let first_origin = bin.saturating_sub(longest_step);
            let end = (bin + longest_step + 1).min(bins);
            for (origin, earlier_score) in (first_origin..).zip(&scores[first_origin..end]) {
                let step = origin.abs_diff(bin) as f64 / longest_step as f64;
                let score = earlier_score - LONGEST_STEP_COST * step * step;
                if score > next_scores[bin] {
                    next_scores[bin] = score;
                    origins[frame][bin] = origin;
                }
            }
            next_scores[bin] += (ratios[frame][bin] / highest).sqrt();
        }
        scores = next_scores;
    }

    let mut path = vec![index_of_greatest(&scores); FRAMES];
    for frame in (1..FRAMES).rev() {
        path[frame - 1] = origins[frame][path[frame]];
    }
    path
}

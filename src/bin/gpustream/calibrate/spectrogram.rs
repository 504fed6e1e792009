//! `Spectrogram`: the power at each frequency in overlapping parts of a record, averaged over a block of records.
//!
//! Power does not depend on a fringe's phase, so records average well even if the mirror vibrates. Within one short
//! part, a chirped fringe has nearly one frequency.

use realfft::RealFftPlanner;

use super::numbers::{hann, noise_power, position};
use super::records::Record;

/// The number of parts, which are called frames.
pub const FRAMES: usize = 29;
/// A frame is as long as the record divided by this.
const FRAME_DIVISOR: usize = 8;
/// The variance that rounding to whole codes adds. No record has less noise.
pub const ROUNDING_NOISE: f64 = 1.0 / 12.0;

pub struct Spectrogram {
    /// For each frame, the power in each bin.
    pub powers: Vec<Vec<f64>>,
    /// For each frame, the power of the noise in one bin.
    pub noise: Vec<f64>,
    /// For each frame, the position of its middle.
    pub positions: Vec<f64>,
    /// The step in frequency between two bins.
    pub bin_width: f64,
    /// How many records were averaged.
    pub records: usize,
}

impl Spectrogram {
    pub fn new(records: &[Record], planner: &mut RealFftPlanner<f64>) -> Spectrogram {
        let record_len = records[0].samples.len();
        let frame_len = record_len / FRAME_DIVISOR;
        let window = hann(frame_len);
        let least_noise = ROUNDING_NOISE * window.iter().map(|value| value * value).sum::<f64>();
        let fft = planner.plan_fft_forward((2 * frame_len).next_power_of_two());
        let mut input = fft.make_input_vec();
        let mut output = fft.make_output_vec();
        let mut scratch = fft.make_scratch_vec();

        let mut spectrogram = Spectrogram {
            powers: Vec::new(),
            noise: Vec::new(),
            positions: Vec::new(),
            bin_width: (record_len - 1) as f64 / fft.len() as f64,
            records: records.len(),
        };
        for frame in 0..FRAMES {
            let start = frame * (record_len - frame_len) / (FRAMES - 1);
            let mut powers = vec![0.0; output.len()];
            for record in records {
                let samples = &record.samples[start..start + frame_len];
                let sum: f64 = samples.iter().copied().map(f64::from).sum();
                let mean = sum / frame_len as f64;
                input.fill(0.0);
                for index in 0..frame_len {
                    input[index] = (f64::from(samples[index]) - mean) * window[index];
                }
                fft.process_with_scratch(&mut input, &mut output, &mut scratch)
                    .expect("the FFT made these arrays itself");
                for (power, bin) in powers.iter_mut().zip(&output) {
                    *power += bin.norm_sqr() / records.len() as f64;
                }
            }
            let noise = noise_power(powers.clone(), records.len());
            spectrogram.noise.push(noise.max(least_noise));
            spectrogram
                .positions
                .push(position(start + frame_len / 2, record_len));
            spectrogram.powers.push(powers);
        }
        spectrogram
    }

    /// The power in one bin of one frame, less that of the noise.
    pub fn above_noise(&self, frame: usize, bin: usize) -> f64 {
        self.powers[frame][bin] - self.noise[frame]
    }
}

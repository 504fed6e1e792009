//! The work that `filter` and `demodulate` share: mixing with tones, filtering, and keeping every so many samples.

use std::f64::consts::TAU;

use num_complex::Complex64;

/// A filter with more taps than this for each kept sample is faster by FFT.
const MOST_DIRECT_TAPS: usize = 32;

/// The weights of the samples that make one output.
#[derive(Clone, Debug)]
pub struct Weights {
    /// The weight of each sample, the earliest first.
    pub values: Vec<Complex64>,
    /// How many of those samples lie before the output's own.
    pub lead: usize,
}

impl Weights {
    /// The weights of `scipy.signal.convolve(x, taps, "same")`, without those that reach no sample of a record.
    pub fn of_taps(mut taps: Vec<Complex64>, record_len: usize) -> Weights {
        let lead = taps.len() / 2;
        taps.reverse();
        taps.truncate(lead + record_len);
        let unused = lead.saturating_sub(record_len - 1);
        taps.drain(..unused);
        Weights {
            values: taps,
            lead: lead - unused,
        }
    }
}

/// Output m of a record x is the sum over j of weight j × x(n) × exp(-2πi × tone × n), with n = m × `decimation` - lead + j.
/// Samples outside the record are 0.
#[derive(Clone, Debug)]
pub struct Convolution {
    /// The position of the axis of samples in the input.
    pub sample_axis: usize,
    /// The position of the axis of samples in the result. Its other axes are the input's, and then any tones.
    pub output_axis: usize,
    /// The samples in each record of the input.
    pub record_len: usize,
    /// The weights of the samples that make one output.
    pub weights: Weights,
    /// How many samples of the input lie from one output to the next.
    pub decimation: usize,
    /// The frequency of each tone, in cycles for each sample. A plain filter has the one tone 0.
    pub tones: Vec<f64>,
}

impl Convolution {
    /// The outputs for each tone of a record.
    pub fn outputs(&self) -> usize {
        self.record_len.div_ceil(self.decimation)
    }

    /// The number of weights.
    pub fn taps(&self) -> usize {
        self.weights.values.len()
    }

    /// The samples from the first output's own to the last one's.
    pub fn span(&self) -> usize {
        (self.outputs() - 1) * self.decimation + 1
    }

    /// Whether any tone is not 0.
    pub fn mixes(&self) -> bool {
        self.tones.iter().any(|&tone| tone != 0.0)
    }

    /// Whether a real input gives complex sums.
    pub fn has_complex_factors(&self) -> bool {
        self.mixes() || self.weights.values.iter().any(|weight| weight.im != 0.0)
    }

    /// Whether the sums are computed term by term, rather than by FFT.
    pub fn is_direct(&self) -> bool {
        self.taps().div_ceil(self.decimation) <= MOST_DIRECT_TAPS
    }

    /// The factor with which a `tone` multiplies the sample at this `index`.
    pub fn oscillator(&self, tone: usize, index: i64) -> Complex64 {
        Complex64::cis(-TAU * (self.tones[tone] * index as f64).fract())
    }

    /// In a direct sum, the factor of the sample that has the weight with this `index`. It is 0 beyond the weights.
    pub fn mixed_weight(&self, tone: usize, index: usize) -> Complex64 {
        match self.weights.values.get(index) {
            Some(weight) => weight * self.oscillator(tone, index as i64),
            None => Complex64::ZERO,
        }
    }

    /// The factor of a whole direct sum, which does the rest of the mixing for one `output`.
    pub fn output_factor(&self, tone: usize, output: usize) -> Complex64 {
        self.oscillator(
            tone,
            (output * self.decimation) as i64 - self.weights.lead as i64,
        )
    }

    /// The taps of a circular convolution of `len` points, whose element o is the sum that begins at point o.
    pub fn circular_taps(&self, len: usize) -> impl Iterator<Item = Complex64> {
        (0..len).map(move |lag| {
            self.weights
                .values
                .get((len - lag) % len)
                .copied()
                .unwrap_or_default()
        })
    }

    /// The sums that one circular convolution of `len` points gives, before its points wrap around.
    pub fn sums_per_block(&self, len: usize) -> usize {
        len + 1 - self.taps()
    }
}

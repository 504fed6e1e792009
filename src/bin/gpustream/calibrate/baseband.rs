//! `Baseband`: records with an estimate of the mirror's phase taken off, each reduced to a few complex numbers.
//!
//! If the estimate is right, the mirror has frequency 0 here, and everything at other depths is filtered out.

use std::f64::consts::PI;

use num_complex::Complex64;
use rustfft::FftPlanner;

use super::numbers::{hann, index_of_greatest, interpolate_peak, noise_power, position};
use super::polynomial::Polynomial;
use super::records::Record;

/// The number of evenly spaced positions, called nodes, at which a record is kept.
pub const NODES: usize = 128;
/// The spectra have this many bins for each cycle in a record.
const OVERSAMPLING: usize = 2;
/// The spectra reach this far to either side of frequency 0.
const SPECTRUM_REACH: usize = 32;
/// A mirror is looked for this far to either side of frequency 0.
const DRIFT_REACH: usize = 4;
/// A record is centred on its own peak if that has this many times the power of the noise.
const LEAST_OWN_PEAK: f64 = 15.0;

/// The position of each node.
pub fn node_positions() -> Vec<f64> {
    (0..NODES).map(|node| position(node, NODES)).collect()
}

/// A Gaussian filter over the nodes.
pub struct Smoother {
    taps: Vec<f64>,
}

impl Smoother {
    /// A filter whose standard deviation is `width` nodes.
    pub fn new(width: f64) -> Smoother {
        let reach = (3.0 * width) as i32;
        let tap = |offset: i32| (-0.5 * (f64::from(offset) / width).powi(2)).exp();
        let sum: f64 = (-reach..=reach).map(tap).sum();
        let taps = (-reach..=reach).map(|offset| tap(offset) / sum).collect();
        Smoother { taps }
    }

    /// The fraction of the noise's power that passes the filter.
    pub fn noise_gain(&self) -> f64 {
        self.taps.iter().map(|tap| tap * tap).sum()
    }

    pub fn apply(&self, values: &[Complex64]) -> Vec<Complex64> {
        let reach = self.taps.len() / 2;
        let mut smoothed = vec![Complex64::ZERO; NODES];
        for (node, sum) in smoothed.iter_mut().enumerate() {
            let first = node.saturating_sub(reach);
            let taps = &self.taps[first + reach - node..];
            for (value, tap) in values[first..].iter().zip(taps) {
                *sum += value * tap;
            }
        }
        smoothed
    }
}

pub struct Baseband {
    /// For each record, its value at each node.
    records: Vec<Vec<Complex64>>,
}

impl Baseband {
    /// Takes the `background` and the `phase` off each record.
    pub fn new(records: &[Record], background: &[f64], phase: &Polynomial) -> Baseband {
        let record_len = background.len();
        // Each sample is shared between the node before it and the node after it.
        let mut shares = Vec::new();
        for sample in 0..record_len {
            let x = position(sample, record_len);
            let place = (x + 1.0) / 2.0 * (NODES - 1) as f64;
            let node = (place as usize).min(NODES - 2);
            let fraction = place - node as f64;
            let rotation = Complex64::cis(-phase.value(x));
            shares.push((node, rotation * (1.0 - fraction), rotation * fraction));
        }

        let mut baseband = Baseband {
            records: Vec::new(),
        };
        for record in records {
            let mut values = vec![Complex64::ZERO; NODES];
            for (sample, &(node, before, after)) in shares.iter().enumerate() {
                let value = f64::from(record.samples[sample]) - background[sample];
                values[node] += before * value;
                values[node + 1] += after * value;
            }
            baseband.records.push(values);
        }
        baseband
    }

    pub fn records(&self) -> &[Vec<Complex64>] {
        &self.records
    }

    /// Takes the phase `new` off the records in place of `old`.
    pub fn change_phase(&mut self, old: &Polynomial, new: &Polynomial) {
        for (node, x) in node_positions().into_iter().enumerate() {
            let rotation = Complex64::cis(old.value(x) - new.value(x));
            for record in &mut self.records {
                record[node] *= rotation;
            }
        }
    }

    /// The power of each record near frequency 0, scaled so that noise has the power that it has at one node.
    fn spectra(&self, planner: &mut FftPlanner<f64>) -> Vec<Vec<f64>> {
        let fft = planner.plan_fft_forward(OVERSAMPLING * NODES);
        let window = hann(NODES);
        let window_power: f64 = window.iter().map(|value| value * value).sum();
        let reach = OVERSAMPLING * SPECTRUM_REACH;
        let mut spectra = Vec::new();
        for record in &self.records {
            let mut bins: Vec<Complex64> = record
                .iter()
                .zip(&window)
                .map(|(value, weight)| value * weight)
                .collect();
            bins.resize(fft.len(), Complex64::ZERO);
            fft.process(&mut bins);
            bins.rotate_right(reach);
            let powers = bins[..=2 * reach]
                .iter()
                .map(|bin| bin.norm_sqr() / window_power);
            spectra.push(powers.collect());
        }
        spectra
    }

    /// The power of the noise at one node of one record.
    pub fn noise(&self, planner: &mut FftPlanner<f64>) -> f64 {
        let mean = mean_spectrum(&self.spectra(planner));
        // Noise may rise steeply towards one side. The louder side counts, so that such noise is not taken for a peak.
        let (below, above) = mean.split_at(mean.len() / 2);
        let noise_below = noise_power(below.to_vec(), self.records.len());
        let noise_above = noise_power(above.to_vec(), self.records.len());
        noise_below.max(noise_above).max(f64::EPSILON)
    }

    /// The power of the highest peak near frequency 0, averaged over the records.
    pub fn peak_power(&self, planner: &mut FftPlanner<f64>) -> f64 {
        let (_, power) = central_peak(&mean_spectrum(&self.spectra(planner)));
        power
    }

    /// Moves each record's mirror to the frequency of the block's mean spectrum, if it is strong enough to be found
    /// alone. This removes drift between the records.
    pub fn remove_drift(&mut self, noise: f64, planner: &mut FftPlanner<f64>) {
        let spectra = self.spectra(planner);
        let (common_frequency, _) = central_peak(&mean_spectrum(&spectra));
        let positions = node_positions();
        for (record, spectrum) in self.records.iter_mut().zip(&spectra) {
            let (frequency, power) = central_peak(spectrum);
            if power < LEAST_OWN_PEAK * noise {
                continue;
            }
            for (value, x) in record.iter_mut().zip(&positions) {
                *value *= Complex64::cis(PI * (common_frequency - frequency) * x);
            }
        }
    }
}

fn mean_spectrum(spectra: &[Vec<f64>]) -> Vec<f64> {
    let mean = |bin: usize| {
        spectra.iter().map(|spectrum| spectrum[bin]).sum::<f64>() / spectra.len() as f64
    };
    (0..spectra[0].len()).map(mean).collect()
}

/// The frequency and the power of the highest bin within `DRIFT_REACH` of frequency 0.
fn central_peak(spectrum: &[f64]) -> (f64, f64) {
    let middle = spectrum.len() / 2;
    let reach = OVERSAMPLING * DRIFT_REACH;
    let near = &spectrum[middle - reach..=middle + reach];
    let highest = index_of_greatest(near);
    let frequency = (interpolate_peak(near, highest) - reach as f64) / OVERSAMPLING as f64;
    (frequency, near[highest])
}

//! `Fringe`: the phase of a mirror along the record, measured from one block of records.
//!
//! The phase is estimated three times, each time more exactly: from the ridge, from the change in phase between
//! neighbouring nodes, and from the sum of the records once they have been brought into phase.

use std::f64::consts::PI;

use num_complex::Complex64;
use rustfft::FftPlanner;

use super::background::Background;
use super::baseband::{Baseband, NODES, Smoother, node_positions};
use super::least_squares::LeastSquares;
use super::numbers::{fit_line, greatest, mean, median, significance};
use super::polynomial::{Polynomial, TERMS, decaying_sizes, term_slopes, term_values};
use super::records::Record;
use super::ridge::{LOWEST_FREQUENCY, Ridge};

/// A point of the ridge that misses the fit by this frequency gets half its weight.
const OUTLIER_FREQUENCY: f64 = 5.0;
/// The widths of the filters, in nodes, with which the frequency is measured. A wider one passes less noise, but
/// needs a better estimate to begin with.
const FILTER_WIDTHS: [f64; 4] = [2.5, 3.0, 4.0, 6.0];
/// The width of the filter, in nodes, that gives the fringe's envelope.
const ENVELOPE_WIDTH: f64 = 3.0;
const PHASE_ITERATIONS: usize = 8;
/// A clear mirror has this significance. Noise stays below it, even though the phase is fitted to the noise.
const LEAST_SIGNIFICANCE: f64 = 45.0;
/// With its fitted phase taken off, a clear mirror reaches this fraction of the height that its envelope allows.
const LEAST_SHARPNESS: f64 = 0.85;
/// A clear mirror covers this many nodes.
const LEAST_LIT_NODES: usize = NODES / 5;
/// A node counts as lit if its weight is this fraction of the greatest.
const LEAST_LIT_WEIGHT: f64 = 0.01;
/// A record whose peak has this many times the power of the noise can be shown alone.
const LEAST_SHOWN_ALONE: f64 = 200.0;

pub struct Fringe<'a> {
    /// The index of the file that the records are from.
    pub file: usize,
    /// The records that show the peak: a typical one, or the whole block if one would be too noisy.
    pub shown: &'a [Record],
    /// The phase, as a smooth function.
    pub smooth_phase: Polynomial,
    /// The measured phase at each node, with its noise.
    pub phases: Vec<f64>,
    /// The inverse of each measured phase's variance.
    pub weights: Vec<f64>,
    /// The mean frequency.
    pub frequency: f64,
}

impl<'a> Fringe<'a> {
    /// Measures the mirror that `ridge` found in `records`. Returns `None` if it is no clear mirror at one depth.
    pub fn measure(
        file: usize,
        records: &'a [Record],
        ridge: &Ridge,
        background: &Background,
        planner: &mut FftPlanner<f64>,
    ) -> Option<Fringe<'a>> {
        let sizes = expected_sizes(ridge.frequency(), 0.25);
        let mut phase = fit_ridge(ridge, records.len(), &sizes);
        let mut baseband = Baseband::new(records, &background.samples, &phase);
        let noise = baseband.noise(planner);
        for width in FILTER_WIDTHS {
            let better = fit_frequencies(&baseband, &phase, width, noise, &sizes);
            baseband.change_phase(&phase, &better);
            phase = better;
        }

        let sizes = expected_sizes(ridge.frequency(), 0.35);
        let mut baseband = Baseband::new(records, &background.samples, &phase);
        let noise = baseband.noise(planner);
        baseband.remove_drift(noise, planner);
        let mut sum = AlignedSum::new(&baseband, &[Complex64::ONE; NODES], noise);
        for _ in 0..PHASE_ITERATIONS {
            let better = fit_phases(&sum.phases(&phase), &sum.weights(), &sizes);
            baseband.change_phase(&phase, &better);
            phase = better;
            sum = AlignedSum::new(&baseband, &sum.magnitudes(), noise);
        }
        if !sum.is_clear_mirror(background) || !sum.is_in_whole_block() {
            return None;
        }

        let weights = sum.weights();
        let positions = node_positions();
        let fringe = Fringe {
            file,
            shown: sum
                .typical_record()
                .map_or(records, |index| &records[index..=index]),
            frequency: fit_line(&positions, &phase.values(&positions), &weights).slope / PI,
            phases: sum.phases(&phase),
            smooth_phase: phase,
            weights,
        };
        // Near the Nyquist frequency, as near 0, a fringe overlaps its own image.
        let highest_frequency = (background.samples.len() as f64 - LOWEST_FREQUENCY) / 2.0;
        let is_in_range = (LOWEST_FREQUENCY..=highest_frequency).contains(&fringe.frequency);
        let is_usable = is_in_range && fringe.lit_positions().len() >= LEAST_LIT_NODES;
        is_usable.then_some(fringe)
    }

    /// The sum of the weights, which is about twice the signal-to-noise ratio of the whole block.
    pub fn strength(&self) -> f64 {
        self.weights.iter().sum()
    }

    /// The positions of the nodes at which the source has enough light for a phase to be measured.
    pub fn lit_positions(&self) -> Vec<f64> {
        let least_weight = LEAST_LIT_WEIGHT * greatest(&self.weights);
        let nodes = node_positions().into_iter().zip(&self.weights);
        nodes
            .filter(|(_, weight)| **weight > least_weight)
            .map(|(x, _)| x)
            .collect()
    }
}

/// The expected size of each term of the phase of a mirror at this `frequency`.
fn expected_sizes(frequency: f64, decay: f64) -> Vec<f64> {
    const UNRESTRICTED: f64 = 1e5;
    let quadratic = 50.0 + 0.1 * PI * frequency;
    [vec![UNRESTRICTED; 2], decaying_sizes(quadratic, decay)].concat()
}

/// The signal-to-noise ratio of a power or a product that is averaged over so many `records`, each with this `ratio`.
fn averaged_ratio(ratio: f64, records: usize) -> f64 {
    records as f64 * ratio * ratio / (1.0 + ratio)
}

/// The phase whose frequency follows the `ridge`. Points that stray from the rest lose their weight step by step.
fn fit_ridge(ridge: &Ridge, records: usize, sizes: &[f64]) -> Polynomial {
    let median_frequency = median(ridge.points.iter().map(|point| point.frequency).collect());
    let mut phase = Polynomial::new(vec![0.0, PI * median_frequency]);
    for tolerance in [64.0, 8.0, 4.0, 2.0, 1.0, 1.0] {
        let mut fit = LeastSquares::new(TERMS);
        for point in &ridge.points {
            // The variance of the frequency has a part from the width of a bin, and a part from the noise.
            let variance = 1.0 + 100.0 / averaged_ratio(point.signal_to_noise, records);
            let miss = point.frequency - phase.slope(point.position) / PI;
            let distrust = 1.0 + (miss / (tolerance * OUTLIER_FREQUENCY)).powi(2);
            let weight = 1.0 / (PI * PI * variance * distrust);
            fit.observe(&term_slopes(point.position), PI * point.frequency, weight);
        }
        phase = Polynomial::new(fit.solve(sizes).unknowns);
    }
    phase
}

/// Improves `phase` from the change in phase between neighbouring nodes, which is the same in every record.
fn fit_frequencies(
    baseband: &Baseband,
    phase: &Polynomial,
    width: f64,
    noise: f64,
    sizes: &[f64],
) -> Polynomial {
    /// Greater ratios are not believed, as the filter itself distorts the frequency a little.
    const GREATEST_RATIO: f64 = 1e4;
    let smoother = Smoother::new(width);
    let count = baseband.records().len();
    let mut products = vec![Complex64::ZERO; NODES - 1];
    for record in baseband.records() {
        let smoothed = smoother.apply(record);
        for (product, pair) in products.iter_mut().zip(smoothed.windows(2)) {
            *product += pair[1] * pair[0].conj() / count as f64;
        }
    }

    let smoothed_noise = noise * smoother.noise_gain();
    let ratios: Vec<f64> = products
        .iter()
        .map(|product| averaged_ratio((product.re / smoothed_noise - 1.0).max(0.0), count))
        .collect();
    let scale = (GREATEST_RATIO / greatest(&ratios)).min(1.0);
    let node_step = 2.0 / (NODES - 1) as f64;
    let mut fit = LeastSquares::new(TERMS);
    for (node, product) in products.iter().enumerate() {
        let x = -1.0 + (node as f64 + 0.5) * node_step;
        // Smoothed noise is nearly the same at two neighbours, so it adds its power to the product.
        let slope = phase.slope(x) + (product - smoothed_noise).arg() / node_step;
        let weight = scale * ratios[node] * width * node_step * node_step;
        fit.observe(&term_slopes(x), slope, weight);
    }
    Polynomial::new(fit.solve(sizes).unknowns)
}

fn fit_phases(phases: &[f64], weights: &[f64], sizes: &[f64]) -> Polynomial {
    let mut fit = LeastSquares::new(TERMS);
    for (node, x) in node_positions().into_iter().enumerate() {
        fit.observe(&term_values(x), phases[node], weights[node]);
    }
    Polynomial::new(fit.solve(sizes).unknowns)
}

/// The sum of a block's records, after each has been turned to the same phase. Its noise has a power of 1 at each node.
struct AlignedSum {
    values: Vec<Complex64>,
    /// The values, smoothed.
    envelope: Vec<Complex64>,
    /// For each record, the power of its peak over that of the noise.
    peak_ratios: Vec<f64>,
}

impl AlignedSum {
    /// Aligns the records with a `template`. Each counts in proportion to how much of the template it has.
    fn new(baseband: &Baseband, template: &[Complex64], noise: f64) -> AlignedSum {
        let template_power: f64 = template.iter().map(Complex64::norm_sqr).sum();
        let mut values = vec![Complex64::ZERO; NODES];
        let mut peak_ratios = Vec::new();
        for record in baseband.records() {
            let overlap: Complex64 = record
                .iter()
                .zip(template)
                .map(|(value, weight)| value * weight)
                .sum();
            let peak = overlap / (template_power * noise).sqrt();
            peak_ratios.push(peak.norm_sqr());
            for (sum, value) in values.iter_mut().zip(record) {
                *sum += value * peak.conj();
            }
        }
        let scale = (noise * peak_ratios.iter().sum::<f64>()).sqrt();
        for value in &mut values {
            *value /= scale;
        }
        let envelope = Smoother::new(ENVELOPE_WIDTH).apply(&values);
        AlignedSum {
            values,
            envelope,
            peak_ratios,
        }
    }

    fn magnitudes(&self) -> Vec<Complex64> {
        self.envelope
            .iter()
            .map(|value| value.norm().into())
            .collect()
    }

    /// The inverse of the variance of the phase at each node. It is 0 where the envelope is no higher than noise.
    fn weights(&self) -> Vec<f64> {
        let noise_level = 2.0 * Smoother::new(ENVELOPE_WIDTH).noise_gain();
        let weight = |value: &Complex64| 2.0 * (value.norm_sqr() - noise_level).max(0.0);
        self.envelope.iter().map(weight).collect()
    }

    /// The whole phase at each node, given the phase that was `taken_off` the records.
    fn phases(&self, taken_off: &Polynomial) -> Vec<f64> {
        let mut phases = taken_off.values(&node_positions());
        for (node, phase) in phases.iter_mut().enumerate() {
            // The angle of a noisy value could be wrong by a whole turn. This linear estimate cannot be.
            let detail = (self.values[node] / self.envelope[node]).im;
            *phase += self.envelope[node].arg() + detail;
        }
        phases
    }

    fn is_clear_mirror(&self, background: &Background) -> bool {
        let records = self.peak_ratios.len();
        // The background's own noise is the same in every record, so it can make a small peak that averaging keeps.
        let from_background = 20.0 / background.records as f64;
        let ratio = mean(&self.peak_ratios) - from_background;

        let mut aligned = Complex64::ZERO;
        let mut ideal = 0.0;
        for value in &self.envelope {
            aligned += value * value.norm();
            ideal += value.norm_sqr();
        }
        significance(ratio, records) >= LEAST_SIGNIFICANCE
            && aligned.norm() >= LEAST_SHARPNESS * ideal
    }

    /// Whether each quarter of the block has the mirror. A block in which the mirror moves to another depth fails.
    fn is_in_whole_block(&self) -> bool {
        let least_signal = 0.4 * (mean(&self.peak_ratios) - 1.0);
        let quarter_len = self.peak_ratios.len().div_ceil(4);
        self.peak_ratios
            .chunks(quarter_len)
            .all(|quarter| mean(quarter) - 1.0 >= least_signal)
    }

    /// The index of the record with the median peak among those that have the mirror, if it can be shown alone.
    fn typical_record(&self) -> Option<usize> {
        let least_ratio = 0.25 * mean(&self.peak_ratios);
        let with_mirror = self
            .peak_ratios
            .iter()
            .copied()
            .filter(|&ratio| ratio >= least_ratio);
        let typical = median(with_mirror.collect());
        if typical < LEAST_SHOWN_ALONE {
            return None;
        }
        self.peak_ratios.iter().position(|&ratio| ratio == typical)
    }
}

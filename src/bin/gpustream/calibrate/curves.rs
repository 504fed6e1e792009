//! `Curves`: the numbers of the two calibration files.

use std::f64::consts::PI;

use super::baseband::NODES;
use super::fringe::Fringe;
use super::model::{LEAST_SLOPE, Model};
use super::numbers::{fit_line, greatest, least, position};

/// Where the source is dark, the wavenumber has at least this slope, so that the curve skips no samples there.
const LEAST_DARK_SLOPE: f64 = 0.6;
/// The shifts of the even steps that are tried, as fractions of a step.
const SHIFTS: [f64; 8] = [0.0, 0.125, -0.125, 0.25, -0.25, 0.375, -0.375, 0.5];

pub struct Curves {
    /// The positions in samples at which the wavenumber passes even steps. They rise, and lie within the record.
    pub resample: Vec<f64>,
    /// The phase to subtract at each of those positions, in radians.
    pub dispersion: Vec<f64>,
}

impl Curves {
    /// The curves of a `model`, whose `strongest` fringe shows where the source has light.
    pub fn new(model: &Model, strongest: &Fringe, record_len: usize) -> Curves {
        let lit_positions = strongest.lit_positions();
        let first_lit = least(&lit_positions);
        let last_lit = greatest(&lit_positions);

        // A polynomial is not to be trusted beyond its data, so both functions go on as straight lines there.
        let step = 2.0 / (record_len - 1) as f64;
        let mut wavenumbers = vec![0.0; record_len];
        let mut phases = vec![0.0; record_len];
        for sample in 1..record_len {
            let x = position(sample, record_len) - step / 2.0;
            let nearest_lit = x.clamp(first_lit, last_lit);
            let least_slope = if nearest_lit == x {
                LEAST_SLOPE
            } else {
                LEAST_DARK_SLOPE
            };
            let slope = model.wavenumber.slope(nearest_lit).max(least_slope);
            wavenumbers[sample] = wavenumbers[sample - 1] + step * slope;
            phases[sample] = phases[sample - 1] + step * model.dispersion.slope(nearest_lit);
        }

        let nodes_per_sample = (NODES - 1) as f64 / (record_len - 1) as f64;
        let weight = |place: &f64| interpolate(&strongest.weights, place * nodes_per_sample);

        // Linear interpolation weakens a deep fringe most halfway between two samples. The even steps may begin
        // anywhere, so they are shifted to where the brightest points lie nearest to samples.
        let interpolation_loss = |positions: &[f64]| -> f64 {
            let loss = |place: &f64| weight(place) * place.fract() * (1.0 - place.fract());
            positions.iter().map(loss).sum()
        };
        let resample = SHIFTS
            .into_iter()
            .map(|shift| invert(&wavenumbers, shift))
            .min_by(|one, other| interpolation_loss(one).total_cmp(&interpolation_loss(other)))
            .expect("there is a curve for each shift");

        // A straight line in the phase would only move every peak, so it is removed.
        let resampled_phases: Vec<f64> = resample
            .iter()
            .map(|&place| interpolate(&phases, place))
            .collect();
        let weights: Vec<f64> = resample.iter().map(weight).collect();
        let points: Vec<f64> = (0..record_len).map(|point| point as f64).collect();
        let dispersion = fit_line(&points, &resampled_phases, &weights).residuals;
        Curves {
            resample,
            dispersion,
        }
    }

    /// Curves that change nothing.
    pub fn neutral(record_len: usize) -> Curves {
        Curves {
            resample: (0..record_len).map(|sample| sample as f64).collect(),
            dispersion: vec![0.0; record_len],
        }
    }

    /// The lowest and the highest frequency of `fringe`, once these curves have been applied.
    pub fn frequency_range(&self, fringe: &Fringe) -> (f64, f64) {
        let last = self.resample.len() - 1;
        let phase = |point: usize| {
            let x = 2.0 * self.resample[point] / last as f64 - 1.0;
            fringe.smooth_phase.value(x) - self.dispersion[point]
        };
        let mut frequencies = Vec::new();
        for x in fringe.lit_positions() {
            let place = (x + 1.0) / 2.0 * last as f64;
            let point = self
                .resample
                .partition_point(|&other| other < place)
                .clamp(1, last);
            frequencies.push((phase(point) - phase(point - 1)) * last as f64 / (2.0 * PI));
        }
        (least(&frequencies), greatest(&frequencies))
    }
}

/// The value at a fractional index, by linear interpolation.
fn interpolate(values: &[f64], place: f64) -> f64 {
    let index = (place as usize).min(values.len() - 2);
    values[index] + (place - index as f64) * (values[index + 1] - values[index])
}

/// The positions at which `wavenumbers`, which rise from 0, pass even steps up to their last.
/// Each step is moved by the fraction `shift`, but not beyond the ends.
fn invert(wavenumbers: &[f64], shift: f64) -> Vec<f64> {
    let last = wavenumbers.len() - 1;
    let mut positions = Vec::new();
    for point in 0..=last {
        let progress = ((point as f64 + shift) / last as f64).clamp(0.0, 1.0);
        let wanted = wavenumbers[last] * progress;
        let after = wavenumbers
            .partition_point(|&wavenumber| wavenumber <= wanted)
            .clamp(1, last);
        let before = after - 1;
        let fraction = (wanted - wavenumbers[before]) / (wavenumbers[after] - wavenumbers[before]);
        positions.push(before as f64 + fraction);
    }
    positions
}

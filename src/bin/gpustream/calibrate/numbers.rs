//! Small calculations on lists of numbers.

use std::f64::consts::TAU;

/// The position, from -1 to 1, of the element with this `index` among `count` evenly spaced ones.
pub fn position(index: usize, count: usize) -> f64 {
    2.0 * index as f64 / (count - 1) as f64 - 1.0
}

/// The Hann window of this length.
pub fn hann(length: usize) -> Vec<f64> {
    let value = |index| 0.5 - 0.5 * (TAU * (index as f64 + 0.5) / length as f64).cos();
    (0..length).map(value).collect()
}

/// The mean of `values`.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The middle one of `values`, or the lower of the middle two. There must be at least one.
pub fn median(mut values: Vec<f64>) -> f64 {
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// The mean power of noise, from the `powers` of some bins, each averaged over so many `records`.
/// A few bins with a signal do not affect it.
pub fn noise_power(powers: Vec<f64>, records: usize) -> f64 {
    // This is Wilson and Hilferty's approximation for a chi-squared distribution.
    let median_over_mean = (1.0 - 1.0 / (9.0 * records as f64)).powi(3);
    median(powers) / median_over_mean
}

/// How unlikely it is that noise, averaged over so many `records`, has `ratio` times its mean power.
/// The result is about the negative logarithm of that probability.
pub fn significance(ratio: f64, records: usize) -> f64 {
    if ratio <= 1.0 {
        return 0.0;
    }
    records as f64 * (ratio - 1.0 - ratio.ln())
}

/// The greatest of `values`.
pub fn greatest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN, f64::max)
}

/// The least of `values`.
pub fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MAX, f64::min)
}

/// The index of the greatest of `values`.
pub fn index_of_greatest(values: &[f64]) -> usize {
    let mut best = 0;
    for (index, &value) in values.iter().enumerate() {
        if value > values[best] {
            best = index;
        }
    }
    best
}

/// The position of the top of the parabola through the value at `index` and its two neighbours.
pub fn interpolate_peak(values: &[f64], index: usize) -> f64 {
    if index == 0 || index + 1 == values.len() {
        return index as f64;
    }
    let before = values[index - 1];
    let after = values[index + 1];
    let curvature = before - 2.0 * values[index] + after;
    if curvature >= 0.0 {
        return index as f64;
    }
    let offset = 0.5 * (before - after) / curvature;
    index as f64 + offset.clamp(-0.5, 0.5)
}

/// Up to `most` of the indices below `count`, evenly spread, with the first and the last among them.
pub fn spread_indices(count: usize, most: usize) -> Vec<usize> {
    if count <= most {
        return (0..count).collect();
    }
    let steps = (most - 1).max(1);
    (0..most).map(|step| step * (count - 1) / steps).collect()
}

/// The mean of `values`, with these `weights`.
pub fn weighted_mean(values: &[f64], weights: &[f64]) -> f64 {
    let products = values
        .iter()
        .zip(weights)
        .map(|(value, weight)| value * weight);
    products.sum::<f64>() / weights.iter().sum::<f64>()
}

/// The straight line that fits some points best.
pub struct LineFit {
    pub slope: f64,
    /// How far each point lies above the line.
    pub residuals: Vec<f64>,
}

/// Fits a line to the points with these `xs` and `ys`, by weighted least squares.
pub fn fit_line(xs: &[f64], ys: &[f64], weights: &[f64]) -> LineFit {
    let mean_x = weighted_mean(xs, weights);
    let mean_y = weighted_mean(ys, weights);
    let mut covariance = 0.0;
    let mut variance = 0.0;
    for (index, weight) in weights.iter().enumerate() {
        covariance += weight * (xs[index] - mean_x) * (ys[index] - mean_y);
        variance += weight * (xs[index] - mean_x).powi(2);
    }
    let slope = covariance / variance;
    let residual = |(x, y): (&f64, &f64)| y - mean_y - slope * (x - mean_x);
    let residuals = xs.iter().zip(ys).map(residual).collect();
    LineFit { slope, residuals }
}

//! `LeastSquares`: a weighted linear fit that keeps each unknown near 0 where the observations do not determine it.

/// The normal equations of the observations so far.
pub struct LeastSquares {
    /// Only the lower triangle is filled, as the matrix is symmetric.
    matrix: Vec<Vec<f64>>,
    right_side: Vec<f64>,
}

pub struct Solution {
    pub unknowns: Vec<f64>,
    /// The logarithm of the observations' probability, less a constant. It compares choices of the expected sizes.
    pub evidence: f64,
}

impl LeastSquares {
    pub fn new(unknowns: usize) -> LeastSquares {
        LeastSquares {
            matrix: vec![vec![0.0; unknowns]; unknowns],
            right_side: vec![0.0; unknowns],
        }
    }

    /// Adds the observation that the unknowns, times their `factors`, sum to `value`.
    /// The `weight` is the inverse of the observation's variance.
    pub fn observe(&mut self, factors: &[f64], value: f64, weight: f64) {
        for (row, factor) in factors.iter().enumerate() {
            let weighted = weight * factor;
            self.right_side[row] += weighted * value;
            for (element, other) in self.matrix[row].iter_mut().zip(&factors[..=row]) {
                *element += weighted * other;
            }
        }
    }

    /// Solves by Cholesky's method. `expected_sizes` has each unknown's standard deviation before any observation.
    pub fn solve(&self, expected_sizes: &[f64]) -> Solution {
        let count = expected_sizes.len();
        // Each unknown is measured in its expected size. That adds 1 to the diagonal, so the matrix is never singular.
        let mut lower = vec![vec![0.0; count]; count];
        for row in 0..count {
            for column in 0..=row {
                let scaled =
                    self.matrix[row][column] * expected_sizes[row] * expected_sizes[column];
                let rest = scaled - dot(&lower[row][..column], &lower[column][..column]);
                lower[row][column] = if row == column {
                    (rest.max(0.0) + 1.0).sqrt()
                } else {
                    rest / lower[column][column]
                };
            }
        }

        let mut unknowns = vec![0.0; count];
        let mut evidence = 0.0;
        for row in 0..count {
            let known = dot(&lower[row][..row], &unknowns[..row]);
            unknowns[row] = (self.right_side[row] * expected_sizes[row] - known) / lower[row][row];
            evidence += 0.5 * unknowns[row].powi(2) - lower[row][row].ln();
        }
        for row in (0..count).rev() {
            let known: f64 = (row + 1..count)
                .map(|later| lower[later][row] * unknowns[later])
                .sum();
            unknowns[row] = (unknowns[row] - known) / lower[row][row];
        }
        for (unknown, size) in unknowns.iter_mut().zip(expected_sizes) {
            *unknown *= size;
        }
        Solution { unknowns, evidence }
    }
}

/// The sum of the products of two lists' elements.
pub fn dot(first: &[f64], second: &[f64]) -> f64 {
    first
        .iter()
        .zip(second)
        .map(|(one, other)| one * other)
        .sum()
}
